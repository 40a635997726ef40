/*
 * master.c
 *		The functions behind the metadata views.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/source.h"
#include "cluster/cluster.h"
#include "compat.h"
#include "convert/convert.h"

/* Four float8 columns; all null for an empty rectangle. */
static void
set_bounds(Datum *values, bool *nulls, Rect bounds)
{
	double sides[] = {bounds.xmin, bounds.ymin, bounds.xmax, bounds.ymax};

	for (size_t i = 0; i < lengthof(sides); i++)
	{
		values[i] = Float8GetDatum(sides[i]);
		nulls[i] = rect_is_empty(&bounds);
	}
}

static void
put_row(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* A CellSummary for each cell, in the active snapshot. */
List *
grid_summaries(Derived *grid)
{
	const Layout *layout;
	List *tables;
	CellCount *counts;
	List *summaries = NIL;

	if (grid->kind->is_in_place)
		return converted_summaries(grid);
	layout = grid_layout(grid);
	tables = grid_cell_tables(grid);
	counts = counts_read(grid, list_length(tables), GetActiveSnapshot());
	for (int32 cell = 0; cell < list_length(tables); cell++)
	{
		CellSummary *summary = palloc(sizeof(CellSummary));

		*summary = (CellSummary){cell, list_nth_oid(tables, cell),
								 layout && cell != BOXLESS_CELL
									 ? layout_cell_bounds(layout, cell)
									 : EMPTY_RECT,
								 counts[cell]};
		summaries = lappend(summaries, summary);
	}
	return summaries;
}

PG_FUNCTION_INFO_V1(grid_master_rows);
Datum
grid_master_rows(PG_FUNCTION_ARGS)
{
	List *summaries =
		grid_summaries(derived_open_target(&grid_kind, PG_GETARG_OID(0)));
	ListCell *item;

	InitMaterializedSRF(fcinfo, 0);
	foreach(item, summaries)
	{
		CellSummary *cell = lfirst(item);
		Datum values[9] = {Int32GetDatum(cell->id)};
		bool nulls[lengthof(values)] = {0};

		if (cell->count.copies == 0)
			continue;
		set_bounds(values + 1, nulls + 1, cell->bounds);
		values[5] = Int64GetDatum(cell->count.copies);
		values[6] = Int64GetDatum(cell->count.homes);
		values[7] = ObjectIdGetDatum(cell->table);
		values[8] = CStringGetTextDatum(relation_sql_name(cell->table));
		put_row(fcinfo, values, nulls);
	}
	return (Datum) 0;
}

typedef struct MeasuredShards
{
	Oid cells;
	NullableDatum *sizes;
} MeasuredShards;

/* Apart from the master's rows, so that only a query that asks for it pays. */
PG_FUNCTION_INFO_V1(grid_cell_size);
Datum
grid_cell_size(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	int32 cell = PG_GETARG_INT32(1);
	MeasuredShards *shards = fcinfo->flinfo->fn_extra;

	if (get_rel_relispartition(table) || !distributed_grid_of(table))
		return pg_table_size(fcinfo);
	if (cell < 0 || cell > MAX_STORED_CELLS)
		PG_RETURN_NULL();
	if (shards == NULL || shards->cells != table)
	{
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);

		shards = palloc(sizeof(MeasuredShards));
		*shards = (MeasuredShards){
			table, cluster_cell_sizes(derived_open_for_query(table))};
		fcinfo->flinfo->fn_extra = shards;
		MemoryContextSwitchTo(caller);
	}
	fcinfo->isnull = shards->sizes[cell].isnull;
	return shards->sizes[cell].value;
}

/* What grid_tables says of a grid's cells. */
typedef struct Tiling
{
	const char *method;
	int32 cell_count;
	bool has_srid;
	int32 srid;
	Rect extent;
} Tiling;

static Tiling
tiling_of(Derived *grid)
{
	const Layout *layout = grid->kind->is_in_place ? NULL : grid_layout(grid);
	Tiling tiling = {"hilbert", 0, true, 0, EMPTY_RECT};
	List *summaries;
	ListCell *cell;

	if (!grid->kind->is_in_place)
		return (Tiling){derived_setting(grid, METHOD_SETTING),
						list_length(grid_cell_tables(grid)) - 1, layout != NULL,
						layout ? layout->srid : 0,
						layout ? layout->extent : EMPTY_RECT};

	summaries = grid_summaries(grid);
	tiling.cell_count = list_length(summaries) - 1;
	tiling.srid = pg_strtoint32(derived_setting(grid, SRID_SETTING));
	foreach(cell, summaries)
		rect_extend(&tiling.extent, &((CellSummary *) lfirst(cell))->bounds);
	return tiling;
}

/* The grids that the caller may read and that its snapshot includes. */
PG_FUNCTION_INFO_V1(grid_list);
Datum
grid_list(PG_FUNCTION_ARGS)
{
	List *grids = derived_list_for_query(&grid_kind);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, grids)
	{
		Derived *grid = lfirst(cell);
		Tiling tiling = tiling_of(grid);
		Datum values[12] = {
			ObjectIdGetDatum(derived_part(grid, STATE_PART)),
			CStringGetTextDatum(derived_sql_name(grid)),
			CStringGetTextDatum(relation_sql_name(grid->source)),
			CStringGetTextDatum(tiling.method),
			Int32GetDatum(tiling.cell_count),
			Int32GetDatum(tiling.srid),
		};
		bool nulls[lengthof(values)] = {
			[0] = derived_is_adrift(grid), [5] = !tiling.has_srid};

		set_bounds(values + 6, nulls + 6, tiling.extent);
		values[10] = BoolGetDatum(grid->kind->is_in_place);
		values[11] = BoolGetDatum(grid->live && !derived_is_adrift(grid));
		put_row(fcinfo, values, nulls);
	}
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(grid_layout_of);
Datum
grid_layout_of(PG_FUNCTION_ARGS)
{
	Derived *grid = derived_open_target(&grid_kind, PG_GETARG_OID(0));
	const Layout *layout;

	if (grid->kind->is_in_place)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg(
				"%s is partitioned in place, along a curve, and has no layout",
				relation_sql_name(grid->source)));
	if ((layout = grid_layout(grid)) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("grid %s was restored without its layout",
					   derived_sql_name(grid)),
				errhint("Run grid_refresh once its source has rows."));
	PG_RETURN_BYTEA_P(PG_DETOAST_DATUM_COPY(PointerGetDatum(layout)));
}

/* With partitions and children; 0 for a relation that stores nothing. */
static int64
table_size(Oid relid)
{
	List *tables = find_all_inheritors(relid, AccessShareLock, NULL);
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, tables)
		bytes += DatumGetInt64(DirectFunctionCall1(
			pg_table_size, ObjectIdGetDatum(lfirst_oid(cell))));
	return bytes;
}

/* Reads as the caller, who sees what a query would show. */
PG_FUNCTION_INFO_V1(grid_extent);
Datum
grid_extent(PG_FUNCTION_ARGS)
{
	Oid source = required_relation(fcinfo, 0, "source");
	Form_pg_attribute column =
		geometry_column(source, optional_text(fcinfo, 1));
	Survey survey = survey_geometry(source, NameStr(column->attname), 0,
									progress_begin(relation_sql_name(source)));
	Datum values[6] = {[4] = Int64GetDatum(survey.rows),
					   [5] = Int64GetDatum(table_size(source))};
	bool nulls[lengthof(values)] = {0};
	TupleDesc result;

	set_bounds(values, nulls, survey.extent);
	get_call_result_type(fcinfo, NULL, &result);
	return HeapTupleGetDatum(heap_form_tuple(result, values, nulls));
}
