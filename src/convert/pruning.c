/*
 * pruning.c
 *		From a window to the cells of a table partitioned in place.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "partitioning/partdesc.h"

#include "base/relation.h"
#include "convert/convert.h"

/* CellStorage.visits.  The overflow cell is always among them. */
List *
converted_visits(Derived *table, const WindowBox *window)
{
	const Cells *cells = cells_of(table);
	Bitmapset *near = ranges_near(&cells->curve, &cells->ranges, &window->box);
	List *visits = NIL;

	for (int i = -1; (i = bms_next_member(near, i)) >= 0;)
	{
		CellVisit *visit = palloc(sizeof(CellVisit));

		*visit = (CellVisit){.cell = cells->ids[i],
							 .table = cells->tables[i],
							 .key = Int64GetDatum(cells->ranges.starts[i])};
		visits = lappend(visits, visit);
	}
	return visits;
}

static double
rows_in_partitions(PlannerInfo *root, Oid relid)
{
	Relation table = table_open(relid, NoLock);
	PartitionDesc partitions =
		PartitionDirectoryLookup(root->glob->partition_directory, table);
	double rows = 0;

	for (int i = 0; i < partitions->nparts; i++)
		rows += (double) estimated_rows(partitions->oids[i]);
	table_close(table, NoLock);
	return rows;
}

/*
 * The cells are analyzed in full, so their sum stands.  But a GridScan may read
 * any cell, and not only those that were planned.  Adding them all up anew is
 * worth its time only in a join, or if none had rows at the last count.
 */
void
converted_estimate_rows(Derived *table, PlannerInfo *root, RelOptInfo *rel,
						bool any_window)
{
	double counted = cells_of(table)->size.rows;

	if (any_window || rel->joininfo)
		rel->tuples = counted > 0 && root->parent_root == NULL &&
							  bms_equal(root->all_baserels, rel->relids)
						  ? counted
						  : rows_in_partitions(root, table->source);
	if (any_window)
		rel->rows = clamp_row_est(
			rel->tuples * clauselist_selectivity(root, rel->baserestrictinfo, 0,
												 JOIN_INNER, NULL));
}

/*
 * The script of version 0.1.0 names these two, so they must exist for as long
 * as that can be installed.  No plan calls them, and the update drops them.
 */
PG_FUNCTION_INFO_V1(gridindex_window_meets_keys);
Datum
gridindex_window_meets_keys(PG_FUNCTION_ARGS)
{
	elog(ERROR, "this function is no longer used");
}

PG_FUNCTION_INFO_V1(gridindex_window_corner_key);
Datum
gridindex_window_corner_key(PG_FUNCTION_ARGS)
{
	return gridindex_window_meets_keys(fcinfo);
}
