/*
 * curve.c
 *		The partition key of a converted table.
 *
 * A row whose box meets a window has its centre within half the margin of it.
 * So the key alone says which cells a window needs.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "port/pg_bitutils.h"

#include "convert/curve.h"
#include "geometry/geom.h"
#include "layout/hilbert.h"

#define OVERFLOW_SHARE 0.01
#define LONLAT_SRID 4326
#define PROJECTED_RADIUS 2.1e7
#define SQUARES_PER_RANGE 4096

/* The least margin, as a share of a mean cell's side, for rows yet to come. */
#define MIN_MARGIN_SHARE 0.01

static int
compare_doubles(const void *a, const void *b)
{
	return (*(const double *) a > *(const double *) b) -
		   (*(const double *) a < *(const double *) b);
}

static int
compare_keys(const void *a, const void *b)
{
	return (*(const int64 *) a > *(const int64 *) b) -
		   (*(const int64 *) a < *(const int64 *) b);
}

static double
size_of(const Rect *box)
{
	return rect_is_finite(box)
			   ? Max(box->xmax - box->xmin, box->ymax - box->ymin)
			   : INFINITY;
}

/* Such a geography belongs in the overflow, however many there are. */
static bool
spans_all_longitudes(const Rect *box)
{
	return box->xmin == -180 && box->xmax == 180;
}

/* Leaves out the few values that would take all of the curve's resolution. */
static void
central_range(double *values, int count, double *low, double *high)
{
	double reach;

	qsort(values, count, sizeof(double), compare_doubles);
	reach = (values[count - 1 - count / 100] - values[count / 100]) * 16;
	*low = Max(values[0], values[count / 100] - reach);
	*high = Min(values[count - 1], values[count - 1 - count / 100] + reach);
}

/* Choose a frame and a margin that suit a sample of a table's boxes. */
Curve
curve_for(const Sample *sample, int32 srid, int32 cell_count)
{
	double radius = srid == LONLAT_SRID ? 180 : PROJECTED_RADIUS;
	double *xs = palloc(sample->count * sizeof(double));
	double *ys = palloc(sample->count * sizeof(double));
	double *sizes = palloc(sample->count * sizeof(double));
	Curve curve = {EMPTY_RECT, 0};
	int count = 0;
	double side;

	for (int i = 0; i < sample->count; i++)
	{
		if (!isfinite(size_of(&sample->boxes[i])) ||
			spans_all_longitudes(&sample->boxes[i]))
			continue;
		xs[count] = rect_center_x(&sample->boxes[i]);
		ys[count] = rect_center_y(&sample->boxes[i]);
		sizes[count++] = size_of(&sample->boxes[i]);
	}
	if (count > 0)
	{
		central_range(xs, count, &curve.frame.xmin, &curve.frame.xmax);
		central_range(ys, count, &curve.frame.ymin, &curve.frame.ymax);
		qsort(sizes, count, sizeof(double), compare_doubles);
		curve.margin = sizes[(int) ((count - 1) * (1 - OVERFLOW_SHARE) + 0.5)];
	}

	/* A square with room to grow, or without data the whole earth. */
	side = size_of(&curve.frame);
	if (side > 0 && isfinite(4 * side))
		curve.frame =
			(Rect){curve.frame.xmin - 2 * side, curve.frame.ymin - 2 * side,
				   curve.frame.xmin + 2 * side, curve.frame.ymin + 2 * side};
	else
	{
		side = radius;
		curve.frame = (Rect){-radius, -radius, radius, radius};
	}
	curve.margin =
		Max(curve.margin, side / sqrt(cell_count) * MIN_MARGIN_SHARE);
	return curve;
}

/* Tables are partitioned by the result, so it must never change. */
static int64
curve_key(const Curve *curve, const Rect *box)
{
	return size_of(box) <= curve->margin
			   ? (int64) hilbert_code(&curve->frame, box)
			   : OVERFLOW_KEY;
}

/* Also gives the value's box, which is empty if it has none. */
int64
curve_key_of(const Curve *curve, Datum geometry, bool isnull, Rect *box)
{
	Geom geom;

	if (!isnull)
		geom_open(&geom, geometry);
	if (isnull || !geom_box(&geom, box))
		*box = EMPTY_RECT;
	return curve_key(curve, box);
}

/* A float8 constant for an expression. */
static Expr *
float_constant(double value)
{
	return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(double),
							  Float8GetDatum(value), false, FLOAT8PASSBYVAL);
}

/* SQL functions take a curve as their last CURVE_ARGUMENTS arguments. */
List *
curve_to_arguments(const Curve *curve)
{
	return list_make5(
		float_constant(curve->frame.xmin), float_constant(curve->frame.ymin),
		float_constant(curve->frame.xmax), float_constant(curve->frame.ymax),
		float_constant(curve->margin));
}

/* The reverse of curve_to_arguments(). */
static Curve
curve_from_arguments(FunctionCallInfo fcinfo)
{
	int first = PG_NARGS() - CURVE_ARGUMENTS;

	return (Curve){{PG_GETARG_FLOAT8(first), PG_GETARG_FLOAT8(first + 1),
					PG_GETARG_FLOAT8(first + 2), PG_GETARG_FLOAT8(first + 3)},
				   PG_GETARG_FLOAT8(first + 4)};
}

PG_FUNCTION_INFO_V1(gridindex_cell_key);
Datum
gridindex_cell_key(PG_FUNCTION_ARGS)
{
	Curve curve = curve_from_arguments(fcinfo);
	Rect box;

	PG_RETURN_INT64(
		curve_key_of(&curve, PG_GETARG_DATUM(0), PG_ARGISNULL(0), &box));
}

/* Cut at quantiles.  Too few distinct keys give fewer cells. */
KeyRanges
curve_cut(const Curve *curve, const Sample *sample, int32 cell_count)
{
	KeyRanges ranges = {2, palloc((cell_count + 1) * sizeof(int64))};
	int64 *keys = palloc(sample->count * sizeof(int64));
	int64 count = 0;

	for (int i = 0; i < sample->count; i++)
	{
		keys[count] = curve_key(curve, &sample->boxes[i]);
		count += keys[count] != OVERFLOW_KEY;
	}
	qsort(keys, count, sizeof(int64), compare_keys);

	ranges.starts[0] = OVERFLOW_KEY;
	ranges.starts[1] = 0;
	for (int64 next = 1, cell = 1; cell < cell_count; cell++, next++)
	{
		next = Max(next, count * cell / cell_count);
		while (next < count && keys[next] == keys[next - 1])
			next++;
		if (next < count)
			ranges.starts[ranges.count++] = keys[next];
	}
	return ranges;
}

/* The position of the range that holds a key. */
int
range_of_key(const KeyRanges *ranges, int64 key)
{
	int first = 0;

	Assert(ranges->count > 0);
	for (int last = ranges->count - 1; first < last;)
	{
		int middle = last - (last - first) / 2;

		if (ranges->starts[middle] <= key)
			first = middle;
		else
			last = middle - 1;
	}
	return first;
}

/* On the curve's axes, where the rows that meet a window have their centres. */
typedef struct Reach
{
	uint32 xmin, ymin, xmax, ymax;
} Reach;

typedef struct Descent
{
	const KeyRanges *ranges;
	Reach window;
	Bitmapset *found;
} Descent;

static Reach
reach_of(const Curve *curve, const Rect *window)
{
	const Rect *frame = &curve->frame;
	double half = curve->margin / 2 * (1 + FLT_EPSILON);

	return (Reach){
		hilbert_scale(window->xmin - half, frame->xmin, frame->xmax),
		hilbert_scale(window->ymin - half, frame->ymin, frame->ymax),
		hilbert_scale(window->xmax + half, frame->xmin, frame->xmax),
		hilbert_scale(window->ymax + half, frame->ymin, frame->ymax)};
}

/* An aligned square of 2^bits on a side is one stretch of the curve. */
static void
descend(Descent *descent, uint32 x, uint32 y, int bits)
{
	const Reach *window = &descent->window;
	uint32 reach = (1U << bits) - 1;
	uint64 low_bits = (UINT64CONST(1) << 2 * bits) - 1;
	uint64 code;
	int first;
	int last;

	if (x > window->xmax || x + reach < window->xmin || y > window->ymax ||
		y + reach < window->ymin)
		return;
	code = hilbert_encode(x, y);
	first = range_of_key(descent->ranges, (int64) (code & ~low_bits));
	last = range_of_key(descent->ranges, (int64) (code | low_bits));

	if (first == last || (x >= window->xmin && x + reach <= window->xmax &&
						  y >= window->ymin && y + reach <= window->ymax))
	{
		descent->found = bms_add_range(descent->found, first, last);
		return;
	}
	for (uint32 quadrant = 0; quadrant < 4; quadrant++)
		descend(descent, x + ((quadrant & 1) << (bits - 1)),
				y + ((quadrant >> 1) << (bits - 1)), bits - 1);
}

/* The first range, and all that can hold a row whose box meets a window. */
Bitmapset *
ranges_near(const Curve *curve, const KeyRanges *ranges, const Rect *window)
{
	Descent descent = {ranges, reach_of(curve, window), bms_make_singleton(0)};

	if (!rect_is_empty(window))
		descend(&descent, 0, 0, HILBERT_AXIS_BITS);
	return descent.found;
}

/* The key after a range's last. */
static int64
range_end(const KeyRanges *ranges, int range)
{
	return range + 1 < ranges->count ? ranges->starts[range + 1]
									 : INT64CONST(1) << HILBERT_CODE_BITS;
}

/* A search for the part of a range of keys that is nearest to a box. */
typedef struct Approach
{
	int64 start;
	int64 end;
	Reach box;
	double best; /* squared, in steps of the curve's axes */
} Approach;

/* One less, since a place is anywhere within its step. */
static double
steps_between(uint32 low, uint32 high, uint32 other_low, uint32 other_high)
{
	int64 gap = Max((int64) low - other_high, (int64) other_low - high);

	return (double) Max(gap - 1, 0);
}

static void
approach(Approach *search, uint32 x, uint32 y, int bits)
{
	const Reach *box = &search->box;
	uint32 reach = (1U << bits) - 1;
	uint64 low_bits = (UINT64CONST(1) << 2 * bits) - 1;
	double dx = steps_between(x, x + reach, box->xmin, box->xmax);
	double dy = steps_between(y, y + reach, box->ymin, box->ymax);
	int64 first;
	int64 last;
	uint32 nearest;

	if (dx * dx + dy * dy >= search->best)
		return;
	first = (int64) (hilbert_encode(x, y) & ~low_bits);
	last = first | (int64) low_bits;
	if (last < search->start || first >= search->end)
		return;

	/* A square that is small beside the range is taken to be within it. */
	if ((first >= search->start && last < search->end) ||
		(int64) low_bits <= (search->end - search->start) / SQUARES_PER_RANGE)
	{
		search->best = dx * dx + dy * dy;
		return;
	}
	nearest = (box->xmin > x + reach / 2) | (box->ymin > y + reach / 2) << 1;
	for (uint32 i = 0; i < 4; i++)
		approach(search, x + (((nearest ^ i) & 1) << (bits - 1)),
				 y + (((nearest ^ i) >> 1) << (bits - 1)), bits - 1);
}

/*
 * A lower bound on the distance in the plane from a box to the rows of a range
 * other than the first.  Ranges do not overlap, as the boxes of their rows do.
 */
double
range_distance(const Curve *curve, const KeyRanges *ranges, int range,
			   const Rect *box)
{
	const Rect *frame = &curve->frame;
	Approach search = {ranges->starts[range], range_end(ranges, range),
					   reach_of(curve, box), INFINITY};

	Assert(range > 0);
	approach(&search, 0, 0, HILBERT_AXIS_BITS);
	return sqrt(search.best) * (1 - FLT_EPSILON) *
		   ldexp(fmin(frame->xmax - frame->xmin, frame->ymax - frame->ymin),
				 -HILBERT_AXIS_BITS);
}

/* Where a step of an axis begins.  The outermost steps have no end. */
static double
start_of_step(uint32 step, double low, double high)
{
	if (step == 0)
		return -INFINITY;
	if (step == 1U << HILBERT_AXIS_BITS)
		return INFINITY;
	return low + ldexp(high - low, -HILBERT_AXIS_BITS) * step;
}

/* Extend the box of each range that has keys in an aligned square. */
static void
cover_square(const Rect *frame, const KeyRanges *ranges, Rect *boxes, uint32 x,
			 uint32 y, int bits)
{
	uint32 side = 1U << bits;
	int64 low_bits = (INT64CONST(1) << 2 * bits) - 1;
	int64 code = (int64) hilbert_encode(x, y);
	int first = range_of_key(ranges, code & ~low_bits);
	int last = range_of_key(ranges, code | low_bits);
	int64 shortest = Min(range_end(ranges, first) - ranges->starts[first],
						 range_end(ranges, last) - ranges->starts[last]);

	/* A square that is small beside its ranges is taken to be in them all. */
	if (first == last || low_bits <= shortest / SQUARES_PER_RANGE)
	{
		Rect square = {start_of_step(x, frame->xmin, frame->xmax),
					   start_of_step(y, frame->ymin, frame->ymax),
					   start_of_step(x + side, frame->xmin, frame->xmax),
					   start_of_step(y + side, frame->ymin, frame->ymax)};

		for (int i = first; i <= last; i++)
			rect_extend(&boxes[i], &square);
		return;
	}
	for (uint32 quadrant = 0; quadrant < 4; quadrant++)
		cover_square(frame, ranges, boxes, x + (quadrant & 1) * (side / 2),
					 y + (quadrant >> 1) * (side / 2), bits - 1);
}

/*
 * For each range, a box around all the rows that it could ever hold.  A row
 * reaches half the margin from its centre, and the rest allows for rounding.
 */
Rect *
range_boxes(const Curve *curve, const KeyRanges *ranges)
{
	Rect *boxes = palloc(ranges->count * sizeof(Rect));

	boxes[0] = WHOLE_PLANE;
	for (int i = 1; i < ranges->count; i++)
		boxes[i] = EMPTY_RECT;
	cover_square(&curve->frame, ranges, boxes, 0, 0, HILBERT_AXIS_BITS);
	for (int i = 1; i < ranges->count; i++)
		boxes[i] = rect_widened(&boxes[i], curve->margin);
	return boxes;
}
