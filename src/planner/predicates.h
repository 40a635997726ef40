/*
 * predicates.h
 *		Recognizing PostGIS's spatial predicates in a query.
 */
#ifndef GRIDINDEX_PREDICATES_H
#define GRIDINDEX_PREDICATES_H

#include "nodes/primnodes.h"

/*
 * Each is strict, and true only if the boxes of its arguments meet (within the
 * distance, for PREDICATE_DWITHIN) or if neither argument has a box.  The
 * exceptions are @ and ~, which can be true whenever either argument has none.
 */
typedef enum Predicate
{
	PREDICATE_NONE,
	PREDICATE_BOXES_OVERLAP, /* && */
	PREDICATE_BOX_WITHIN,	 /* @ */
	PREDICATE_BOX_CONTAINS,	 /* ~ */
	PREDICATE_INTERSECTS,
	PREDICATE_CONTAINS,
	PREDICATE_CONTAINS_PROPERLY,
	PREDICATE_WITHIN,
	PREDICATE_COVERS,
	PREDICATE_COVERED_BY,
	PREDICATE_TOUCHES,
	PREDICATE_CROSSES,
	PREDICATE_OVERLAPS,
	PREDICATE_EQUALS,
	PREDICATE_DWITHIN
} Predicate;

typedef struct SpatialClause
{
	Predicate predicate;
	Oid function; /* that PostGIS would call */
	Expr *left;
	Expr *right;
	Expr *distance; /* NULL except for PREDICATE_DWITHIN */
} SpatialClause;

extern void predicates_init(void);
extern Oid predicate_function(Predicate predicate);
extern bool match_spatial_clause(Node *clause, SpatialClause *match);

#endif
