/*
 * nearest.c
 *		The C function behind every grid's _nearest().
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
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

/* The result type names the grid, through any rename, dump or upgrade. */
PG_FUNCTION_INFO_V1(grid_nearest);
Datum
grid_nearest(PG_FUNCTION_ARGS)
{
	Derived *grid = derived_open_for_query(
		get_typ_typrelid(get_func_rettype(fcinfo->flinfo->fn_oid)));
	const Layout *layout = grid_layout(grid);
	NearestQuery query = {.geometry = PG_GETARG_DATUM(0),
						  .k = PG_GETARG_INT32(1),
						  .geom_column = grid_geom_column(grid),
						  .has_copies = true};
	Rect box;

	InitMaterializedSRF(fcinfo, 0);

	/* The function's owner can take STRICT away. */
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		return (Datum) 0;

	/* Refuse another SRID even if there is no row to compare with. */
	if (layout)
		layout_box_of(layout, query.geometry, false, &box);
	list_cells(grid, layout, &query);
	nearest_search(&query, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
