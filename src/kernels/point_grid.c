/*
 * point_grid.c
 *		An index of many points that is quick to build.
 *
 * One counting sort puts the points in the squares of a grid.  Its columns and
 * rows are cut at the quantiles of a sample, so they are narrow where points
 * crowd, and a few distant points do no harm.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "base/compat.h"
#include "kernels/point_grid.h"

#define MIN_POINTS_PER_SQUARE 2
#define SAMPLES_PER_CUT 4
#define SLOTS_PER_CUT 8
#define MAX_COLUMNS 1024

/* A search pays for each row that it meets, but not for each column. */
#define COLUMNS_PER_ROW 2

#define PREFETCH_POINTS 32

#define ST_SORT sort_ordinates
#define ST_ELEMENT_TYPE double
#define ST_COMPARE(a, b) (*(a) < *(b) ? -1 : *(a) > *(b))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Choose how many columns and rows so many points get, and return the squares.
 */
static uint32
choose_size(PointGrid *grid, uint32 points)
{
	uint32 columns = 1;
	uint32 rows = 1;

	while (columns < MAX_COLUMNS &&
		   2 * columns * rows * MIN_POINTS_PER_SQUARE <= points)
	{
		if (columns > rows * COLUMNS_PER_ROW)
			rows *= 2;
		else
			columns *= 2;
	}
	grid->columns.count = columns;
	grid->rows.count = rows;
	return columns * rows;
}

static void
allocate_axis(GridAxis *axis)
{
	/* A search may look past the last cut. */
	axis->cuts = palloc(2 * axis->count * sizeof(double));
	axis->slots = palloc(axis->count * SLOTS_PER_CUT * sizeof(uint16));
}

/* Make room for grids of up to so many points, in the current context. */
void
point_grid_allocate(PointGrid *grid, uint32 capacity)
{
	grid->starts = palloc((choose_size(grid, capacity) + 1) * sizeof(uint32));
	allocate_axis(&grid->columns);
	allocate_axis(&grid->rows);
	grid->order = palloc(capacity * sizeof(uint32));
	grid->scratch = palloc(capacity * sizeof(uint32));
}

static inline int32
slot_at(const GridAxis *axis, double ordinate)
{
	double slot = (ordinate - axis->cuts[0]) * axis->slots_per_unit;

	return (int32) clamp(slot, 0, axis->last_slot);
}

/* Give each slot the last cut that is in an earlier one. */
static void
fill_slots(GridAxis *axis)
{
	int32 slot_count = (int32) axis->count * SLOTS_PER_CUT;
	double length = axis->cuts[axis->count - 1] - axis->cuts[0];
	uint32 most_cuts = 0;
	uint32 cut = 0;

	axis->last_slot = slot_count - 1;
	axis->slots_per_unit = slot_count / Max(length, FLT_MIN);
	for (int32 slot = 0; slot < slot_count; slot++)
	{
		axis->slots[slot] = (uint16) cut;
		while (cut + 1 < axis->count &&
			   slot_at(axis, axis->cuts[cut + 1]) == slot)
			cut++;
		most_cuts = Max(most_cuts, cut - axis->slots[slot]);
	}
	axis->first_step = pg_nextpower2_32(most_cuts + 1) / 2;
}

static void
choose_cuts(GridAxis *axis, const Vertices *points, int ordinate)
{
	double samples[MAX_COLUMNS * SAMPLES_PER_CUT];
	uint32 count = axis->count * SAMPLES_PER_CUT;

	for (uint32 i = 0; i < count; i++)
		samples[i] = vertex_ordinate(
			points, (uint32) ((uint64) i * points->count / count), ordinate);
	sort_ordinates(samples, count);
	for (uint32 i = 0; i < axis->count; i++)
	{
		axis->cuts[i] = samples[i * SAMPLES_PER_CUT];
		axis->cuts[axis->count + i] = INFINITY;
	}
	fill_slots(axis);
}

/* The column or row of a finite ordinate. */
static inline uint32
search_axis(const GridAxis *axis, double ordinate)
{
	uint32 cut = axis->slots[slot_at(axis, ordinate)];

	for (uint32 step = axis->first_step; step > 0; step /= 2)
		cut += -(uint32) (axis->cuts[cut + step] <= ordinate) & step;
	return cut;
}

/* Set the extent, and put each point's square in the scratch. */
static void
find_squares(PointGrid *grid)
{
	const PointGrid copy = *grid; /* which the stores cannot change */
	Rect extent = EMPTY_RECT;

	for (uint32 i = 0; i < copy.points.count; i++)
	{
		Rect spot = vertex_box(vertex_at(&copy.points, i));

		rect_extend(&extent, &spot);
		copy.scratch[i] =
			search_axis(&copy.rows, spot.ymin) * copy.columns.count +
			search_axis(&copy.columns, spot.xmin);
	}
	grid->extent = extent;
}

/*
 * Index some finite points, of which there is at least one.  They must stay in
 * place while the grid is used.
 */
void
point_grid_build(PointGrid *grid, Vertices points)
{
	uint32 square_count = choose_size(grid, points.count);
	const uint32 *squares = grid->scratch;
	uint32 *starts = grid->starts;

	Assert(points.count > 0);
	grid->points = points;
	choose_cuts(&grid->columns, &points, 0);
	choose_cuts(&grid->rows, &points, 1);
	find_squares(grid);
	CHECK_FOR_INTERRUPTS();

	/* Each square is filled backward from its end. */
	memset(starts, 0, (square_count + 1) * sizeof(uint32));
	for (uint32 i = 0; i < points.count; i++)
		starts[squares[i]]++;
	for (uint32 square = 0, sum = 0; square <= square_count; square++)
		starts[square] = sum += starts[square];
	for (uint32 i = points.count; i-- > 0;)
		grid->order[--starts[squares[i]]] = i;
}

/* Start a search of a finite rectangle that is not empty. */
void
point_cursor_begin(PointCursor *cursor, const PointGrid *grid, const Rect *rect)
{
	uint32 left = search_axis(&grid->columns, rect->xmin);
	uint32 right = search_axis(&grid->columns, rect->xmax);
	uint32 bottom = search_axis(&grid->rows, rect->ymin);
	uint32 top = search_axis(&grid->rows, rect->ymax);

	Assert(rect_is_finite(rect) && !rect_is_empty(rect));
	*cursor = (PointCursor){.grid = grid,
							.rect = *rect,
							.square = bottom * grid->columns.count + left,
							.last_square = top * grid->columns.count + left,
							.columns = right - left + 1};
}

/*
 * Fetch up to "limit" further points of the squares that the rectangle meets.
 */
static inline uint32
fetch_squares(PointCursor *cursor, uint32 *numbers, uint32 limit)
{
	const PointGrid *grid = cursor->grid;
	uint32 count = 0;

	while (count < limit)
	{
		uint32 length;

		if (cursor->place == cursor->end)
		{
			if (cursor->square > cursor->last_square)
				break;
			cursor->place = grid->starts[cursor->square];
			cursor->end = grid->starts[cursor->square + cursor->columns];
			cursor->square += grid->columns.count;
		}
		length = Min(cursor->end - cursor->place, limit - count);
		memcpy(numbers + count, grid->order + cursor->place,
			   length * sizeof(uint32));
		cursor->place += length;
		count += length;
	}
	return count;
}

/*
 * Fetch the numbers of up to "limit" further points, from lower rows to higher
 * ones.  Returns how many, which is 0 only at the end.
 */
uint32
point_cursor_next(PointCursor *cursor, uint32 *numbers, uint32 limit)
{
	Vertices points = cursor->grid->points;
	Rect rect = cursor->rect;
	uint32 count = 0;
	uint32 end;

	/* Reading the points in a loop of their own lets cache misses overlap. */
	while (count == 0 && (end = fetch_squares(cursor, numbers, limit)) > 0)
	{
		for (uint32 i = 0; i < end; i++)
		{
			uint32 number = numbers[i];
			Vertex point = vertex_at(&points, number);

			if (i + PREFETCH_POINTS < end)
				prefetch(points.data +
						 (Size) numbers[i + PREFETCH_POINTS] * points.stride);
			numbers[count] = number;
			count += (rect.xmin <= point.x) & (point.x <= rect.xmax) &
					 (rect.ymin <= point.y) & (point.y <= rect.ymax);
		}
	}
	return count;
}
