/*
 * advice.c
 *		Telling when a refresh would cut better cells.
 *
 * Uneven counts alone prove nothing, as the method may do no better on these
 * rows.  So we cut a layout from a sample, and see whether it would.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "copies/copies.h"
#include "geometry/columns.h"
#include "sync/reading.h"

/* A recut is advised if it would shrink the largest cell by this factor. */
#define WORTHWHILE_GAIN 2

/* A cell of so few rows is never too large. */
#define SMALL_CELL 100

/* About as many rows as ANALYZE reads. */
#define SAMPLED_ROWS 30000

typedef struct Trial
{
	Sampler *sampler;
	Survey survey;
} Trial;

static void
take_box(TupleTableSlot *row, void *arg)
{
	Trial *trial = arg;
	const Datum *sides = row->tts_values;
	Rect box = {DatumGetFloat8(sides[0]), DatumGetFloat8(sides[1]),
				DatumGetFloat8(sides[2]), DatumGetFloat8(sides[3])};

	sampler_add(trial->sampler, &box);
	rect_extend(&trial->survey.extent, &box);
}

/*
 * Sample the pages of a grid that has so many rows.  A live grid's source has
 * the same rows as its cells, and takes fewer locks.
 */
static Survey
sample_rows(const Derived *grid, int64 rows)
{
	Oid table = grid->live ? grid->source : derived_part(grid, CELLS_PART);
	Trial trial = {sampler_begin(SAMPLED_ROWS),
				   {.rows = rows, .extent = EMPTY_RECT}};

	visit_query(
		psprintf(
			"SELECT b.x1, b.y1, b.x2, b.y2 FROM %s AS source TABLESAMPLE pg_catalog.system (%f) REPEATABLE (0), "
			"%s.finite_box(%s) AS b WHERE b.x1 IS NOT NULL AND b.y1 IS NOT NULL%s",
			relation_sql_name(table),
			Min(100.0 * SAMPLED_ROWS / (double) rows, 100.0), INTERNAL_SCHEMA,
			geometry_column_box_sql(table, grid_geom_column(grid)),
			grid->live ? "" : " AND starts_x AND starts_y"),
		take_box, &trial);
	trial.survey.sample = sampler_finish(trial.sampler);
	return trial.survey;
}

/* How many of the sampled boxes the fullest cell would hold. */
static int32
largest_cell(const Layout *layout, const Sample *sample)
{
	int32 *counts = palloc0((layout->cell_count + 1) * sizeof(int32));
	int32 largest = 0;

	for (int32 i = 0; i < sample->count; i++)
	{
		PlacementCursor cursor;
		Placement place;

		for (placements_begin(&cursor, layout, &sample->boxes[i]);
			 placements_next(&cursor, &place);)
		{
			counts[place.cell]++;
			largest = Max(largest, counts[place.cell]);
		}
	}
	return largest;
}

/*
 * A recut must take in the outliers too, which a sample misses but the counts
 * show.
 */
static Rect
likely_extent(const Layout *layout, const CellCount *counts, Rect sampled)
{
	Rect extent = sampled;

	for (int32 cell = 1; cell <= layout->cell_count; cell++)
	{
		Rect bounds = layout_cell_bounds(layout, cell);

		if (counts[cell].copies > 0 &&
			(bounds.xmin > sampled.xmax || bounds.xmax < sampled.xmin ||
			 bounds.ymin > sampled.ymax || bounds.ymax < sampled.ymin))
			rect_extend(&extent, &bounds);
	}
	return extent;
}

static bool
recut_would_help(const Derived *grid, const Layout *layout,
				 const CellCount *counts)
{
	LayoutShape shape = grid_recall_request(grid).shape;
	int64 cells = layout_shape_cells(&shape);
	int64 largest = 0;
	int64 rows = counts[BOXLESS_CELL].homes;
	Survey survey;
	Rect extent;

	for (int32 cell = 1; cell <= layout->cell_count; cell++)
	{
		largest = Max(largest, counts[cell].copies);
		rows += counts[cell].homes;
	}
	if (cells == 0)
		cells = layout_default_cell_count(rows);
	if (largest <= SMALL_CELL ||
		largest * cells <=
			WORTHWHILE_GAIN * (rows - counts[BOXLESS_CELL].homes))
		return false;

	survey = sample_rows(grid, rows);
	if (survey.sample.count == 0)
		return false;
	extent = likely_extent(layout, counts, survey.extent);

	/* A refresh would refuse to divide this. */
	if (!isfinite((extent.xmax - extent.xmin + extent.ymax - extent.ymin) *
				  (double) cells))
		return false;
	return largest_cell(layout, &survey.sample) >
		   WORTHWHILE_GAIN * largest_cell(layout_for_shape(shape, layout->srid,
														   &extent, &survey),
										  &survey.sample);
}

static bool
has_poor_cells(Derived *grid)
{
	const Layout *layout = grid_layout(grid);
	CellCount *counts = counts_read(grid, layout ? layout->cell_count + 1 : 1,
									GetActiveSnapshot());
	int64 boxless = counts[BOXLESS_CELL].homes;

	if (layout)
		return recut_would_help(grid, layout, counts);
	return boxless > 0 && sample_rows(grid, boxless).sample.count > 0;
}

/* The column "advice" of grid_tables.  It reads as the caller. */
PG_FUNCTION_INFO_V1(grid_advice);
Datum
grid_advice(PG_FUNCTION_ARGS)
{
	Derived *grid = derived_open_target(&grid_family, PG_GETARG_OID(0));
	Maintenance saved = maintenance_begin(GetUserId());
	bool is_poor = cell_storage(grid)->holds_copies && has_poor_cells(grid);

	maintenance_end(saved);
	if (!is_poor)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(
		psprintf("CALL grid_refresh_concurrently(%s, recut => true)",
				 quote_literal_cstr(
					 relation_sql_name(derived_part(grid, GRID_VIEW_PART))))));
}
