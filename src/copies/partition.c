/*
 * partition.c
 *		grid_partition(): checking its arguments and reporting its result.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/arguments.h"
#include "base/citus.h"
#include "base/query.h"
#include "base/relation.h"
#include "build/scan.h"
#include "copies/copies.h"
#include "derived/access.h"
#include "derived/source.h"
#include "geometry/columns.h"
#include "sync/calls.h"

/* A uniform grid earns a hint if its largest cell is over both of these. */
#define BAD_SKEW 4
#define LARGE_CELL 1000

enum
{
	ARG_SOURCE,
	ARG_COLUMNS,
	ARG_ROWS,
	ARG_GEOM_COLUMN,
	ARG_EXTENT,
	ARG_METHOD,
	ARG_CELLS,
	ARG_LAYOUT,
	ARG_NAME,
	ARG_REPLACE,
	ARG_DISTRIBUTED,
	ARG_WITH_DATA
};

static void
refuse_arguments(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s", message));
}

/* The layout that was passed, or NULL. */
static const Layout *
layout_argument(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(ARG_LAYOUT))
		return NULL;
	if (!PG_ARGISNULL(ARG_COLUMNS) || !PG_ARGISNULL(ARG_ROWS) ||
		!PG_ARGISNULL(ARG_EXTENT) || !PG_ARGISNULL(ARG_METHOD) ||
		!PG_ARGISNULL(ARG_CELLS))
		refuse_arguments("layout cannot be combined with columns, rows, "
						 "extent, method or cells");
	return PG_GETARG_LAYOUT(ARG_LAYOUT);
}

static LayoutShape
shape_arguments(FunctionCallInfo fcinfo)
{
	bool has_columns = !PG_ARGISNULL(ARG_COLUMNS);
	bool has_cells = !PG_ARGISNULL(ARG_CELLS);
	LayoutShape shape = {.method = has_columns ? LAYOUT_UNIFORM : LAYOUT_KD};
	char *method = optional_text(fcinfo, ARG_METHOD);

	if (PG_ARGISNULL(ARG_COLUMNS) != PG_ARGISNULL(ARG_ROWS))
		refuse_arguments("columns and rows must be given together");
	if (method && !layout_method_from_name(method, &shape.method))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown method \"%s\"", method),
			errhint(
				"The methods are \"uniform\", \"str\", \"kd\" and \"quad\"."));

	if (layout_has_columns(shape.method))
	{
		if (!has_columns || has_cells)
			refuse_arguments(psprintf("method \"%s\" takes columns and rows",
									  layout_method_name(shape.method)));
		shape.columns = PG_GETARG_INT32(ARG_COLUMNS);
		shape.rows = PG_GETARG_INT32(ARG_ROWS);
		if (shape.columns < 1 || shape.rows < 1)
			refuse_arguments("columns and rows must be at least 1");
	}
	else if (has_columns)
		refuse_arguments(
			psprintf("method \"%s\" takes cells, not columns and rows",
					 layout_method_name(shape.method)));
	else if (has_cells)
	{
		shape.cells = PG_GETARG_INT32(ARG_CELLS);
		if (shape.cells < 1)
			refuse_arguments("cells must be at least 1");
	}
	return shape;
}

static LayoutRequest
layout_request(FunctionCallInfo fcinfo)
{
	LayoutRequest request = {.shape = shape_arguments(fcinfo)};

	if (!PG_ARGISNULL(ARG_EXTENT))
	{
		Geom extent;

		geom_open(&extent, PG_GETARG_DATUM(ARG_EXTENT));
		request.has_extent = true;
		request.extent = layout_extent_of(&extent);
		request.extent_srid = extent.srid;
	}
	return request;
}

/* The grid whose _cells or _grid relation was passed as the source, or NULL. */
static Derived *
grid_passed_as_source(Oid relid)
{
	Derived *derived = derived_with_relation(relid);

	if (derived == NULL || (relid != derived_part(derived, CELLS_PART) &&
							relid != derived_part(derived, GRID_VIEW_PART)))
		return NULL;
	derived_check_owner(derived);
	return derived;
}

/* For use within ereport(). */
static int
hint_if_skewed(const Layout *layout, const CellCount *counts)
{
	int64 largest = 0;
	int64 total = 0;

	for (int32 cell = 1; cell <= layout->cell_count; cell++)
	{
		largest = Max(largest, counts[cell].copies);
		total += counts[cell].copies;
	}
	if (layout->method != LAYOUT_UNIFORM || largest <= LARGE_CELL ||
		largest * layout->cell_count <= BAD_SKEW * total)
		return 0;
	return errhint(
		"The largest cell holds %.1f times the mean. For even cells, "
		"use method => 'kd' with cells => %d.",
		(double) largest * layout->cell_count / (double) total,
		layout->cell_count);
}

static void
report_result(const Derived *grid, const Layout *layout,
			  const CellCount *counts)
{
	CellCount total = {0};
	int32 occupied = 0;

	for (int32 cell = 0; cell <= layout->cell_count; cell++)
	{
		total.copies += counts[cell].copies;
		total.homes += counts[cell].homes;
		occupied += cell != BOXLESS_CELL && counts[cell].copies > 0;
	}
	ereport(
		NOTICE,
		errmsg("%s: %lld row%s as %lld record%s in %d of %d cells%s",
			   relation_sql_name(derived_part(grid, GRID_VIEW_PART)),
			   (long long) total.homes, total.homes == 1 ? "" : "s",
			   (long long) total.copies, total.copies == 1 ? "" : "s", occupied,
			   layout->cell_count,
			   grid->live ? "" : ", as a snapshot that grid_refresh renews"),
		hint_if_skewed(layout, counts));
}

/* Rows without coordinates suggest that the wrong column was chosen. */
static void
check_is_empty(Oid relid)
{
	if (query_rows(psprintf("SELECT FROM %s LIMIT 1",
							relation_sql_name(relid))) != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has no finite coordinates, so its extent is unknown",
					   relation_sql_name(relid)),
				errhint("Pass extent => ST_MakeEnvelope(...)."));
}

static void
report_uncut(const Derived *grid)
{
	ereport(
		NOTICE,
		errmsg("%s: no rows yet, so its cells are not cut",
			   relation_sql_name(derived_part(grid, GRID_VIEW_PART))),
		errdetail("It answers rightly, but keeps all rows in one cell."),
		errhint(
			"Once there are rows, grid_refresh or grid_refresh_concurrently cuts better cells."));
}

/*
 * A new grid is distributed if its source is, unless the caller says otherwise.
 */
static void
choose_storage(Derived *grid, FunctionCallInfo fcinfo)
{
	const DerivedKind *before = grid->kind;
	bool exists = grid->parts != NIL;
	bool wanted = !PG_ARGISNULL(ARG_DISTRIBUTED)
					  ? PG_GETARG_BOOL(ARG_DISTRIBUTED)
				  : exists ? derived_setting(grid, DISTRIBUTED_SETTING) != NULL
						   : table_is_distributed(grid->source);

	derived_set_setting(grid, DISTRIBUTED_SETTING, wanted ? "true" : NULL);
	grid->kind = derived_kind_named(COPIES_STORED_NAME, grid);
	if (cell_storage(grid)->check_source)
		cell_storage(grid)->check_source(grid->source);
	if (exists && grid->kind != before)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("replace cannot change whether grid %s is distributed",
					   derived_sql_name(grid)),
				errhint("Use grid_drop first."));
}

PG_FUNCTION_INFO_V1(grid_partition);
Datum
grid_partition(PG_FUNCTION_ARGS)
{
	Oid source = required_relation(fcinfo, ARG_SOURCE, "source");
	Derived *other = grid_passed_as_source(source);
	const char *name = optional_text(fcinfo, ARG_NAME);
	const char *column = optional_text(fcinfo, ARG_GEOM_COLUMN);
	const Layout *layout = layout_argument(fcinfo);
	LayoutRequest request =
		layout ? (LayoutRequest){0} : layout_request(fcinfo);
	Oid rows_from = source;
	Derived *grid;
	Progress *progress;
	Maintenance saved;
	CellCount *counts;

	PreventCommandIfReadOnly("grid_partition()");

	/* A grid made from a grid answers for the same source, by its rules. */
	if (other)
	{
		source = other->source;
		name = name ? name : other->name;
		column = column ? column : grid_geom_column(other);
		rows_from = strcmp(name, other->name) == 0
						? source
						: derived_part(other, GRID_VIEW_PART);
	}
	check_source(source);
	grid = derived_for_build(derived_kind_named(COPIES_STORED_NAME, NULL),
							 source, name ? name : get_rel_name(source),
							 rows_from == source &&
								 relation_can_be_followed(source),
							 optional_flag(fcinfo, ARG_REPLACE),
							 flag_unless_false(fcinfo, ARG_WITH_DATA));

	choose_storage(grid, fcinfo);
	if (grid->live)
		rows_from = source;
	check_name_is_free(grid, GRID_VIEW_PART);
	check_name_is_free(grid, CELLS_PART);
	check_name_is_free(grid, MASTER_VIEW_PART);
	if (column == NULL && grid_geom_column(grid) &&
		get_attnum(rows_from, grid_geom_column(grid)) != InvalidAttrNumber)
		column = grid_geom_column(grid);
	grid_check_columns(rows_from);
	column = NameStr(geometry_column(rows_from, column)->attname);
	grid_check_cell_count(grid, layout ? layout->cell_count
									   : layout_shape_cells(&request.shape));

	progress = progress_begin(derived_sql_name(grid));
	saved = derived_build_begin(grid, owner_for_build(source));
	derived_set_setting(grid, GEOM_COLUMN_SETTING, column);
	grid_remember_request(grid, layout ? NULL : &request);
	if (layout)
		grid_check_srid(layout, rows_from, column);
	else if (derived_is_unfilled(grid))
		request_srid(&request, rows_from, column);
	else if ((layout = grid_make_layout(grid, rows_from, progress)) == NULL)
		check_is_empty(rows_from);
	counts = grid_build(grid, layout, rows_from, progress);
	build_end(saved);

	if (derived_is_unfilled(grid))
		report_unfilled(grid);
	else if (layout == NULL)
		report_uncut(grid);
	else
		report_result(grid, layout, counts);
	PG_RETURN_OID(derived_part(grid, GRID_VIEW_PART));
}
