/*
 * nearest.h
 *		The rows nearest to a geometry, among tables that each cover a region.
 */
#ifndef GRIDINDEX_NEAREST_H
#define GRIDINDEX_NEAREST_H

#include "nodes/execnodes.h"

#include "geometry/rect.h"

typedef struct NearestTable
{
	Oid relid;
	Rect region; /* empty for a table of rows that have no usable box */
} NearestTable;

typedef struct NearestQuery
{
	Datum geometry; /* of the column's type, which may be geography */
	int32 k;
	const char *geom_column;
	const NearestTable *tables;
	int table_count;
	double drift; /* the greatest geom_drift() among the rows */

	/*
	 * If true, the regions are half-open and tile the plane, and a row is in
	 * every table that its box touches.  If false, a row is in one table,
	 * whose region contains its box.
	 */
	bool has_copies;
} NearestQuery;

extern bool nearest_bounds(Datum geometry, const NearestTable *tables,
						   int count, double *bounds);
extern void nearest_search(const NearestQuery *query, ReturnSetInfo *result);

#endif
