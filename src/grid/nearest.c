/*
 * nearest.c
 *		The C function behind every grid's _nearest().
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "cluster/cluster.h"
#include "convert/convert.h"
#include "grid/grid.h"
#include "nearest/nearest.h"

/* Without a layout, BOXLESS_CELL has every row and so covers the plane. */
static void
list_cells(const Derived *grid, const Layout *layout, NearestQuery *query)
{
	List *relids = grid_cell_tables(grid);
	const Rect *regions = layout ? layout_cell_regions(layout) : &WHOLE_PLANE;
	int count = layout ? layout->cell_count + 1 : 1;
	NearestTable *tables = palloc(count * sizeof(NearestTable));

	if (list_length(relids) < count || list_member_oid(relids, InvalidOid))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("grid %s has lost a cell", derived_sql_name(grid)),
				errhint("Run grid_refresh."));
	for (int cell = 0; cell < count; cell++)
		tables[cell] =
			(NearestTable){list_nth_oid(relids, cell), regions[cell]};
	query->tables = tables;
	query->table_count = count;
}

/* The overflow comes first, and may hold a row anywhere, or nowhere. */
static void
list_converted_cells(Derived *table, NearestQuery *query)
{
	List *summaries = converted_summaries(table);
	NearestTable *tables =
		palloc(list_length(summaries) * sizeof(NearestTable));
	ListCell *cell;

	foreach(cell, summaries)
	{
		const CellSummary *summary = lfirst(cell);

		tables[foreach_current_index(cell)] =
			(NearestTable){summary->table, summary->bounds};
	}
	tables[0].region = WHOLE_PLANE;
	query->tables = tables;
	query->table_count = list_length(summaries);
}

/* The result type names the grid, through any rename, dump or upgrade. */
static Derived *
open_grid(Oid function)
{
	Oid relid = get_typ_typrelid(get_func_rettype(function));
	Derived *table;

	if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
	{
		/* Keeps a split or a revert away. */
		LockRelationOid(relid, AccessShareLock);
		if ((table = converted_table(relid)))
			relid = derived_part(table, STATE_PART);
	}
	return derived_open_for_query(relid);
}

PG_FUNCTION_INFO_V1(grid_nearest);
Datum
grid_nearest(PG_FUNCTION_ARGS)
{
	Derived *grid = open_grid(fcinfo->flinfo->fn_oid);
	NearestQuery query = {.geometry = PG_GETARG_DATUM(0),
						  .k = PG_GETARG_INT32(1),
						  .geom_column = grid_geom_column(grid),
						  .has_copies = !grid->kind->is_in_place};

	InitMaterializedSRF(fcinfo, 0);

	/* The function's owner can take STRICT away. */
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return (Datum) 0;

	if (grid_is_distributed(grid))
	{
		cluster_nearest(grid, query.geometry, query.k,
						(ReturnSetInfo *) fcinfo->resultinfo);
		return (Datum) 0;
	}
	if (grid->kind->is_in_place)
		list_converted_cells(grid, &query);
	else
	{
		const Layout *layout = grid_layout(grid);
		Rect box;

		/* Refuse another SRID even if there is no row to compare with. */
		if (layout)
			layout_box_of(layout, query.geometry, false, &box);
		list_cells(grid, layout, &query);
	}
	nearest_search(&query, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
