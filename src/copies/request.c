/*
 * request.c
 *		What a grid's layout was asked to be, and cutting one accordingly.
 *
 * The request is kept in the grid's settings, because a layout may be cut long
 * after grid_partition(): by the first refresh, a recut or a restore.
 */
#include "postgres.h"

#include "common/shortest_dec.h"
#include "utils/builtins.h"

#include "base/citus.h"
#include "copies/copies.h"
#include "derived/access.h"
#include "geometry/columns.h"
#include "geometry/postgis.h"

static void
set_count(Derived *grid, const char *setting, bool is_set, int32 count)
{
	derived_set_setting(grid, setting, is_set ? psprintf("%d", count) : NULL);
}

static void
remember_shape(Derived *grid, const LayoutShape *shape)
{
	bool has_columns = layout_has_columns(shape->method);

	derived_set_setting(grid, METHOD_SETTING,
						layout_method_name(shape->method));
	set_count(grid, COLUMNS_SETTING, has_columns, shape->columns);
	set_count(grid, ROWS_SETTING, has_columns, shape->rows);
	set_count(grid, CELL_COUNT_SETTING, shape->cells > 0 && !has_columns,
			  shape->cells);
}

/*
 * Note the arguments of grid_partition() in a private copy, which is then
 * uncut. NULL means that a ready layout was passed.
 */
void
grid_remember_request(Derived *grid, const LayoutRequest *request)
{
	derived_set_setting(grid, CELLS_WANTED_SETTING, NULL);
	derived_set_setting(grid, GIVEN_SETTING,
						request == NULL		  ? "layout"
						: request->has_extent ? "extent"
											  : NULL);
	if (request == NULL)
		return;
	remember_shape(grid, &request->shape);
	set_count(grid, CELLS_WANTED_SETTING,
			  !layout_has_columns(request->shape.method), request->shape.cells);
	derived_set_setting(grid, UNCUT_SETTING, "true");
	derived_set_setting(grid, EXTENT_SETTING,
						request->has_extent
							? layout_to_text(layout_uniform(
								  request->extent_srid, &request->extent, 1, 1))
							: NULL);
}

/* Note what it would take to make a like layout, with nothing of the data. */
void
grid_remember_layout(Derived *grid, const Layout *layout)
{
	remember_shape(grid, &(LayoutShape){layout->method, layout->columns,
										layout->rows, layout->cell_count});
	derived_set_setting(grid, UNCUT_SETTING, NULL);
	derived_set_setting(grid, EXTENT_SETTING, NULL);
}

static int32
recall_count(const Derived *grid, const char *setting, int32 least)
{
	const char *value = derived_setting(grid, setting);
	int32 count = value ? pg_strtoint32(value) : -1;

	if (count < least)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("grid %s has no valid setting \"%s\"",
					   derived_sql_name(grid), setting));
	return count;
}

/* How to cut a grid's next layout. */
LayoutRequest
grid_recall_request(const Derived *grid)
{
	const char *extent = derived_setting(grid, EXTENT_SETTING);
	LayoutRequest request = {.has_extent = extent != NULL};
	LayoutShape *shape = &request.shape;

	layout_method_from_name(derived_setting(grid, METHOD_SETTING),
							&shape->method);
	if (layout_has_columns(shape->method))
	{
		shape->columns = recall_count(grid, COLUMNS_SETTING, 1);
		shape->rows = recall_count(grid, ROWS_SETTING, 1);
	}
	else if (derived_setting(grid, CELLS_WANTED_SETTING))
		shape->cells = recall_count(grid, CELLS_WANTED_SETTING, 0);
	else
		shape->cells = recall_count(grid, CELL_COUNT_SETTING, 1);

	if (extent)
	{
		const Layout *whole = layout_from_text(extent);

		request.extent = whole->extent;
		request.extent_srid = whole->srid;
	}
	return request;
}

static char *
request_arguments(const LayoutRequest *request)
{
	const LayoutShape *shape = &request->shape;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "method => '%s'", layout_method_name(shape->method));
	if (layout_has_columns(shape->method))
		appendStringInfo(&sql, ", columns => %d, rows => %d", shape->columns,
						 shape->rows);
	else if (shape->cells > 0)
		appendStringInfo(&sql, ", cells => %d", shape->cells);
	if (request->has_extent)
		appendStringInfo(&sql,
						 ", extent => %s.ST_MakeEnvelope(%s, %s, %s, %s, %d)",
						 postgis_schema_name(),
						 double_to_shortest_decimal(request->extent.xmin),
						 double_to_shortest_decimal(request->extent.ymin),
						 double_to_shortest_decimal(request->extent.xmax),
						 double_to_shortest_decimal(request->extent.ymax),
						 request->extent_srid);
	return sql.data;
}

/* A role may be able to drop a grid whose layout it may not read. */
static char *
layout_arguments(Derived *grid)
{
	const char *given = derived_setting(grid, GIVEN_SETTING);
	const Layout *layout =
		given && derived_is_readable(grid) ? grid_layout(grid) : NULL;
	LayoutRequest request = grid_recall_request(grid);

	if (layout && strcmp(given, "layout") == 0)
		return psprintf("layout => %s",
						quote_literal_cstr(layout_to_text(layout)));
	if (layout)
		request = (LayoutRequest){.shape = request.shape,
								  .has_extent = true,
								  .extent_srid = layout->srid,
								  .extent = layout->extent};
	return request_arguments(&request);
}

/* DerivedKind.creation_call. */
char *
copies_creation_call(Derived *grid)
{
	bool is_distributed = derived_setting(grid, DISTRIBUTED_SETTING) != NULL;
	char *arguments = layout_arguments(grid);

	if (is_distributed || table_is_distributed(grid->source))
		arguments = psprintf("%s, distributed => %s", arguments,
							 is_distributed ? "true" : "false");
	return derived_call_sql(grid, "grid_partition", arguments);
}

/*
 * Does it lack a layout for being unfilled or for want of rows, and not by
 * loss?
 */
bool
grid_is_uncut(const Derived *grid)
{
	return derived_setting(grid, UNCUT_SETTING) != NULL;
}

/* The number of cells of a grid that has no layout. */
int64
grid_planned_cells(const Derived *grid)
{
	LayoutRequest request = grid_recall_request(grid);
	int64 cells = layout_shape_cells(&request.shape);

	return cells > 0 ? cells : layout_default_cell_count(0);
}

static int32
agreed_srid(const LayoutRequest *request, int32 srid, const char *column)
{
	if (request->extent_srid != 0 && request->extent_srid != srid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("extent has SRID %d, but column \"%s\" has SRID %d",
					   request->extent_srid, column, srid));
	return srid;
}

/* The SRID that a column's type or the extent gives, which must not differ. */
int32
request_srid(const LayoutRequest *request, Oid relid, const char *column)
{
	int32 srid = declared_srid(relid, column);

	return srid == 0 ? request->extent_srid
					 : agreed_srid(request, srid, column);
}

/* Cut an extent.  The survey gives the sample and the number of rows. */
Layout *
layout_for_shape(LayoutShape shape, int32 srid, const Rect *extent,
				 const Survey *survey)
{
	if (shape.method == LAYOUT_UNIFORM)
		return layout_uniform(srid, extent, shape.columns, shape.rows);
	if (layout_shape_cells(&shape) == 0)
		shape.cells = layout_default_cell_count(survey->rows);
	return layout_balanced(&shape, srid, extent, &survey->sample);
}

/*
 * Cut the layout that a grid asks for, between build_begin() and build_end().
 * It reads a relation that has the source's rows, unless the request and the
 * column's type say it all.  NULL if neither gives an extent.
 */
Layout *
grid_make_layout(const Derived *grid, Oid relid, Progress *progress)
{
	const char *column = grid_geom_column(grid);
	LayoutRequest request = grid_recall_request(grid);
	int64 cells = layout_shape_cells(&request.shape);
	int32 srid = request_srid(&request, relid, column);
	Survey survey = {.extent = EMPTY_RECT};

	grid_check_cell_count(grid, cells);
	if (request.shape.method != LAYOUT_UNIFORM)
		survey = survey_source(
			relid, column,
			sample_size_for(cells > 0 ? cells : MAX_DEFAULT_CELLS), progress);
	else if (!request.has_extent || declared_srid(relid, column) == 0)
		survey = survey_source(relid, column, 0, progress);
	if (survey.has_srid)
		srid = agreed_srid(&request, survey.srid, column);

	if (!request.has_extent && rect_is_empty(&survey.extent))
		return NULL;
	return layout_for_shape(
		request.shape, srid,
		request.has_extent ? &request.extent : &survey.extent, &survey);
}
