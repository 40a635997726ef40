/*
 * predicates.h
 *		Recognizing PostGIS's spatial predicates in a query.
 */
#ifndef GRIDINDEX_PREDICATES_H
#define GRIDINDEX_PREDICATES_H

#include "fmgr.h"
#include "nodes/primnodes.h"

/* The rows of predicate_table.  Their order means nothing. */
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
	PREDICATE_DWITHIN,
	PREDICATE_DISTANCE_BELOW,	/* ST_Distance(a, b) < d */
	PREDICATE_DISTANCE_AT_MOST, /* ST_Distance(a, b) <= d */

	/* Those of geography */
	PREDICATE_SPHEROID_INTERSECTS,
	PREDICATE_SPHEROID_COVERS,
	PREDICATE_SPHEROID_COVERED_BY,
	PREDICATE_SPHEROID_DWITHIN,
	PREDICATE_SPHEROID_DISTANCE_BELOW,
	PREDICATE_SPHEROID_DISTANCE_AT_MOST,
	PREDICATE_SPHERE_DWITHIN,
	PREDICATE_SPHERE_DISTANCE_BELOW,
	PREDICATE_SPHERE_DISTANCE_AT_MOST
} Predicate;

/* Where a predicate's shapes lie.  Off the plane, a distance is in metres. */
typedef enum Surface
{
	SURFACE_PLANE,	  /* geometry */
	SURFACE_SPHEROID, /* geography */
	SURFACE_SPHERE	  /* geography, with use_spheroid false */
} Surface;

/* The test in src/kernels that decides a predicate. */
typedef enum PredicateKernel
{
	KERNEL_NONE, /* GridJoin asks PostGIS about every candidate */
	KERNEL_BOXES_MEET,
	KERNEL_INTERSECTS,
	KERNEL_CONTAINS,
	KERNEL_CONTAINS_PROPERLY,
	KERNEL_WITHIN,
	KERNEL_COVERS,
	KERNEL_COVERED_BY,
	KERNEL_TOUCHES,
	KERNEL_CROSSES,
	KERNEL_OVERLAPS,
	KERNEL_EQUALS,
	KERNEL_DISTANCE
} PredicateKernel;

/*
 * All that we know of a predicate.
 *
 * Every predicate is strict.  Unless a field here says otherwise, it is true
 * only if both arguments have a box, and the two boxes meet.
 */
typedef struct PredicateInfo
{
	const char *function_name; /* in PostGIS's schema */
	PredicateKernel kernel;
	Surface surface;

	/*
	 * The clause says how far apart the shapes may be.  Such predicates differ
	 * for a pair at just that distance, even if it is 0, and for a negative
	 * one.
	 */
	bool takes_distance;

	/*
	 * If set, the function takes only the shapes and measures their distance,
	 * which this compares with the clause's.  So only predicate_call() may call
	 * it.  PostGIS has no index for such a clause, and never looks at the
	 * boxes, so it can be true of a shape that has a NaN among its vertices.
	 */
	PGFunction comparison;

	/*
	 * It looks only at the cached boxes, which PostGIS rounds outward to
	 * floats. Any other predicate raises an error for shapes in two SRIDs.
	 */
	bool compares_boxes;

	/* It is true only of shapes that have a point in common, or of empties. */
	bool implies_contact;

	/* It can be true of two empty shapes. */
	bool matches_two_empties;

	/* It can be true of a shape without a box and any other shape. */
	bool accepts_boxless;

	/*
	 * It is true if that argument is a point in the interior of the other,
	 * which is a polygon.  False promises nothing.
	 */
	bool holds_for_left_inside;
	bool holds_for_right_inside;
} PredicateInfo;

extern const PredicateInfo predicate_table[];

/* A call of a predicate, taken apart. */
typedef struct SpatialClause
{
	Predicate predicate;
	Oid function; /* that PostGIS would call */
	Expr *left;
	Expr *right;
	Expr *distance; /* NULL unless the predicate takes one */
} SpatialClause;

extern void predicate_init(void);
extern Oid predicate_function(Predicate predicate);
extern bool predicate_match(Node *clause, SpatialClause *match);
extern Expr *predicate_operand(Predicate predicate, Expr *argument);

/* Are the shapes geographies, and not geometries? */
static inline bool
spatial_is_geography(const SpatialClause *spatial)
{
	return predicate_table[spatial->predicate].surface != SURFACE_PLANE;
}

#endif
