/*
 * kernels.c
 *		Deciding a spatial predicate for a pair of shapes without PostGIS.
 *
 * This file reads shapes and settles the commonest pairs, those of a point with
 * a point or an area.  The others go to relate.c and distance.c.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/compat.h"
#include "kernels/distance.h"
#include "kernels/globe.h"
#include "kernels/kernels.h"
#include "kernels/measure.h"
#include "kernels/relate.h"
#include "sphere/shape.h"

static inline float
clamp_to_finite(float value)
{
	return Max(Min(value, FLT_MAX), -FLT_MAX);
}

/* What float_box() gives, for ordinates that are known to be in range. */
static inline FloatBox
point_box(Vertex point)
{
#ifdef __SSE2__
	__m128d exact = _mm_set_pd(point.y, point.x);
	__m128 nearest = _mm_cvtpd_ps(exact);
	__m128d rounded = _mm_cvtps_pd(nearest);
	__m128i bits = _mm_castps_si128(_mm_movelh_ps(nearest, nearest));

	/* Sides that were rounded inward go one float outward. */
	__m128i is_inward = _mm_castps_si128(_mm_shuffle_ps(
		_mm_castpd_ps(_mm_cmpgt_pd(rounded, exact)),
		_mm_castpd_ps(_mm_cmplt_pd(rounded, exact)), _MM_SHUFFLE(2, 0, 2, 0)));
	__m128i step = _mm_or_si128(
		_mm_xor_si128(_mm_srai_epi32(bits, 31), _mm_set_epi32(0, 0, -1, -1)),
		_mm_set1_epi32(1));
	FloatBox box;

	_mm_storeu_si128((__m128i *) &box,
					 _mm_add_epi32(bits, _mm_and_si128(step, is_inward)));
	return box;
#else
	return float_box(&(Rect){point.x, point.y, point.x, point.y});
#endif
}

/*
 * The box that PostGIS goes by for a predicate.  All of them first compare the
 * cached boxes, except that a distance is measured between the vertices.
 */
static bool
predicate_box(const Geom *geom, const PredicateInfo *predicate, Rect *box)
{
	if (geom->cached_box == NULL || predicate->comparison)
		return geom_box(geom, box);
	if (predicate->takes_distance && geom_box(geom, box))
		return true;
	*box = geom_cached_box(geom);
	return !rect_is_empty(box);
}

static pg_noinline bool
point_has_drift(const Geom *geom, Vertex point)
{
	return geom_drift(geom, &(Rect){point.x, point.y, point.x, point.y}) > 0;
}

/* kernel_read_shape() for any value. */
static pg_noinline bool
read_any_shape(JoinShape *shape, FloatBox *box, Datum value,
			   const PredicateInfo *predicate, double distance)
{
	Vertex point;
	Geom geom;
	Rect rect;

	if (predicate->surface != SURFACE_PLANE)
		return globe_read_shape(shape, box, value, predicate, distance);

	geom_open(&geom, value);
	*shape = (JoinShape){
		.value = geom.value, .srid = geom.srid, .kind = SHAPE_UNEXAMINED};
	if (geom_point(&geom, &point.x, &point.y) &&
		fabs(point.x) + fabs(point.y) < MAX_ORDINATE &&
		likely(geom.cached_box == NULL || !point_has_drift(&geom, point)))
	{
		shape->kind = SHAPE_POINT;
		shape->point = point;
		rect = (Rect){point.x, point.y, point.x, point.y};
	}
	else if (!predicate_box(&geom, predicate, &rect))
	{
		shape->kind = SHAPE_OTHER;

		/*
		 * In PostGIS 3.6, @ and ~ hold between an empty shape and any other.
		 * ST_Distance measures whatever edges have no NaN.
		 */
		if (predicate->accepts_boxless ||
			(predicate->comparison && !geom_is_empty(&geom)))
		{
			*box = EVERY_FLOAT;
			return true;
		}

		/* Empty shapes equal each other, so they meet in a far corner. */
		*box = (FloatBox){FLT_MAX, FLT_MAX, FLT_MAX, FLT_MAX};
		return predicate->matches_two_empties;
	}

	if (distance != 0)
	{
		rect = rect_widened(&rect, distance);
		if (rect_is_empty(&rect))
			rect = WHOLE_PLANE;
	}
	*box = float_box(&rect);
	if (shape->kind != SHAPE_POINT)
		*box =
			(FloatBox){clamp_to_finite(box->xmin), clamp_to_finite(box->ymin),
					   clamp_to_finite(box->xmax), clamp_to_finite(box->ymax)};
	return true;
}

/*
 * Read a value that is not null, and find the box within which it can have
 * partners.  Returns false if it can have none.  Pass the distance for one side
 * only, and 0 for the other.
 *
 * A toasted value is expanded into the current memory context.  Any other is
 * not copied, and must outlive the shape.
 */
bool
kernel_read_shape(JoinShape *shape, FloatBox *box, Datum value,
				  const PredicateInfo *predicate, double distance)
{
	Vertex point;
	int32 srid;

	if (predicate->surface != SURFACE_PLANE || distance != 0 ||
		!geom_plain_point(value, &srid, &point.x, &point.y) ||
		!(fabs(point.x) + fabs(point.y) < MAX_ORDINATE))
		return read_any_shape(shape, box, value, predicate, distance);
	*shape = (JoinShape){
		.value = value, .point = point, .srid = srid, .kind = SHAPE_POINT};
	*box = point_box(point);
	return true;
}

/*
 * The memory that kernel_decide() may take for a shape that has just been read,
 * apart from bands and rasters.
 */
Size
kernel_outline_size(PredicateKernel kernel, const JoinShape *shape)
{
	Geom geom;
	Size size;

	if (shape->kind != SHAPE_UNEXAMINED || kernel == KERNEL_NONE ||
		kernel == KERNEL_BOXES_MEET)
		return 0;
	geom_open(&geom, shape->value);
	size = shape->surface == SURFACE_PLANE ? outline_size(&geom)
										   : arc_tree_size(&geom);

	/* palloc() rounds small sizes up to a power of two. */
	return size + Min(size / 2, ALLOCSET_SEPARATE_THRESHOLD / 2);
}

/* Try to build a shape's outline. */
static pg_noinline void
examine(JoinShape *shape, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Geom geom;

	geom_open(&geom, shape->value);
	shape->outline = outline_create(&geom);
	shape->kind = shape->outline ? SHAPE_OUTLINED : SHAPE_OTHER;
	MemoryContextSwitchTo(caller);
}

/* A shape's outline, built on first use, or NULL if it can have none. */
static inline Outline *
outline_of(KernelOperand operand)
{
	JoinShape *shape = operand.shape;

	if (unlikely(shape->kind == SHAPE_UNEXAMINED))
		examine(shape, operand.memory->context);
	return shape->kind == SHAPE_OUTLINED ? shape->outline : NULL;
}

/* An operand's figure, whose outline may be NULL.  A point's is in "room". */
static inline Figure
figure_of(KernelOperand operand, PointOutline *room)
{
	return (Figure){operand.shape->kind == SHAPE_POINT
						? outline_of_point(room, operand.shape->point)
						: outline_of(operand),
					operand.memory};
}

/* PostGIS takes shapes that are stored alike to be equal, valid or not. */
static bool
are_stored_alike(const JoinShape *a, const JoinShape *b)
{
	const struct varlena *x = (struct varlena *) DatumGetPointer(a->value);
	const struct varlena *y = (struct varlena *) DatumGetPointer(b->value);

	return VARSIZE_ANY_EXHDR(x) == VARSIZE_ANY_EXHDR(y) &&
		   memcmp(VARDATA_ANY(x), VARDATA_ANY(y), VARSIZE_ANY_EXHDR(x)) == 0;
}

/* Does the cached box of one shape reach out of the other's? */
static bool
sticks_out(const JoinShape *part, const JoinShape *whole)
{
	Geom geoms[2];
	Rect inner;
	Rect outer;

	geom_open(&geoms[0], part->value);
	geom_open(&geoms[1], whole->value);
	if (geoms[0].cached_box == NULL || geoms[1].cached_box == NULL)
		return false;
	inner = geom_cached_box(&geoms[0]);
	outer = geom_cached_box(&geoms[1]);
	return inner.xmin < outer.xmin || inner.ymin < outer.ymin ||
		   inner.xmax > outer.xmax || inner.ymax > outer.ymax;
}

/* PostGIS's own first test, which spares building the outlines. */
static bool
boxes_refute(PredicateKernel kernel, const JoinShape *left,
			 const JoinShape *right)
{
	bool left_holds = kernel == KERNEL_EQUALS || kernel == KERNEL_CONTAINS ||
					  kernel == KERNEL_COVERS ||
					  kernel == KERNEL_CONTAINS_PROPERLY;
	bool right_holds = kernel == KERNEL_EQUALS || kernel == KERNEL_WITHIN ||
					   kernel == KERNEL_COVERED_BY;

	return (left_holds && sticks_out(right, left)) ||
		   (right_holds && sticks_out(left, right));
}

static pg_noinline Verdict
decide_by_outlines(PredicateKernel kernel, KernelOperand left,
				   KernelOperand right, double distance)
{
	PointOutline rooms[2];
	Figure a;
	Figure b;

	if ((left.shape->kind == SHAPE_UNEXAMINED ||
		 right.shape->kind == SHAPE_UNEXAMINED) &&
		boxes_refute(kernel, left.shape, right.shape))
		return VERDICT_NO;
	a = figure_of(left, &rooms[0]);
	b = figure_of(right, &rooms[1]);
	if (a.outline == NULL || b.outline == NULL)
		return VERDICT_ASK_POSTGIS;
	if (kernel == KERNEL_DISTANCE)
		return distance_decide(a, b, distance);
	if (kernel == KERNEL_EQUALS && are_stored_alike(left.shape, right.shape))
		return VERDICT_YES;
	return relate_decide(kernel, a, b);
}

static inline Verdict
decide_for_points(PredicateKernel kernel, Vertex a, Vertex b, double distance)
{
	if (kernel == KERNEL_DISTANCE)
	{
		Threshold threshold = threshold_of(distance, 0);

		return threshold_verdict(&threshold, squared_distance(a, b));
	}
	return verdict_of(same_vertex(a, b) && kernel != KERNEL_TOUCHES &&
					  kernel != KERNEL_CROSSES && kernel != KERNEL_OVERLAPS);
}

/* For a point off an area's boundary, does the kernel ask if it is inside? */
static inline bool
asks_if_inside(PredicateKernel kernel, bool point_is_left)
{
	if (kernel == KERNEL_INTERSECTS)
		return true;
	if (point_is_left)
		return kernel == KERNEL_WITHIN || kernel == KERNEL_COVERED_BY;
	return kernel == KERNEL_CONTAINS || kernel == KERNEL_COVERS ||
		   kernel == KERNEL_CONTAINS_PROPERLY;
}

/*
 * The refine step: say whether a predicate holds, or that PostGIS must be
 * asked.  For KERNEL_BOXES_MEET, the boxes from kernel_read_shape() must meet.
 * This may build outlines and rasters in the operands' memory.
 */
Verdict
kernel_decide(PredicateKernel kernel, KernelOperand left, KernelOperand right,
			  double distance)
{
	bool point_is_left = left.shape->kind == SHAPE_POINT;
	const JoinShape *point = point_is_left ? left.shape : right.shape;
	KernelOperand other = point_is_left ? right : left;
	Outline *outline;

	if (kernel == KERNEL_BOXES_MEET)
		return VERDICT_YES;
	if (kernel == KERNEL_NONE || left.shape->srid != right.shape->srid ||
		(kernel == KERNEL_DISTANCE &&
		 !(distance >= 0 && distance < MAX_DISTANCE)))
		return VERDICT_ASK_POSTGIS;
	if (left.shape->surface != SURFACE_PLANE)
		return globe_decide(kernel, left, right, distance);

	if (point->kind != SHAPE_POINT)
		return decide_by_outlines(kernel, left, right, distance);
	if (other.shape->kind == SHAPE_POINT)
		return decide_for_points(kernel, point->point, other.shape->point,
								 distance);
	if ((outline = outline_of(other)) == NULL)
		return VERDICT_ASK_POSTGIS;
	if (kernel == KERNEL_DISTANCE)
		return distance_decide_point((Figure){outline, other.memory},
									 point->point, distance);
	if (outline->dimension == DIMENSION_AREA &&
		asks_if_inside(kernel, point_is_left))
	{
		Location location = locate_point(outline, point->point, other.memory);

		if (likely(location == LOCATION_INSIDE || location == LOCATION_OUTSIDE))
			return verdict_of(location == LOCATION_INSIDE);
	}
	return decide_by_outlines(kernel, left, right, distance);
}

/*
 * Filter and refine for many points on the plane at once.  This fills an empty
 * list with the points that may be partners of a shape, whose box is from
 * kernel_read_shape().  The predicate holds for those that are LOCATION_INSIDE,
 * and the others need kernel_decide().  Pass KERNEL_NONE if the SRIDs differ.
 */
void
kernel_find_points(PredicateKernel kernel, bool points_are_left,
				   const PointGrid *grid, KernelOperand other,
				   const FloatBox *box, FoundPoints *found)
{
	/* The points whose boxes meet it once they are rounded outward to floats */
	Rect reach = {nextafter(float_step_down(box->xmin), INFINITY),
				  nextafter(float_step_down(box->ymin), INFINITY),
				  nextafter(float_step_up(box->xmax), -INFINITY),
				  nextafter(float_step_up(box->ymax), -INFINITY)};
	PointCursor cursor;
	Outline *outline;

	if (rect_is_empty(&reach))
		return;
	if (!asks_if_inside(kernel, points_are_left) ||
		other.shape->kind == SHAPE_POINT)
	{
		bulk_find_in_box(grid, &reach, found);
		return;
	}

	/* A shape gets no outline before its first candidate. */
	if (other.shape->kind == SHAPE_UNEXAMINED)
	{
		point_cursor_begin(&cursor, grid, &reach);
		if (!point_cursor_next(&cursor, found->numbers,
							   Min(grid->points.count, 16)))
			return;
	}
	outline = outline_of(other);
	if (outline && outline->dimension == DIMENSION_AREA)
		bulk_locate(grid, outline, found);
	else
		bulk_find_in_box(grid, &reach, found);
}

/*
 * Does a shape's box bound its distance from any other?  That is not so of an
 * empty shape, or one with a NaN or a huge coordinate.  And PostGIS 3.3 may
 * give no distance for a geometry with an empty part.  The shape was read for a
 * predicate that takes a distance.
 */
bool
kernel_box_bounds_distance(const JoinShape *shape)
{
	const Rect usual = {-MAX_ORDINATE, -MAX_ORDINATE, MAX_ORDINATE,
						MAX_ORDINATE};
	Geom geom;
	Rect box;

	if (shape->kind == SHAPE_POINT)
		return true;
	geom_open(&geom, shape->value);
	if (shape->surface != SURFACE_PLANE)
		return !geom_is_empty(&geom);
	return geom_box(&geom, &box) && rect_contains(&usual, &box) &&
		   !geom_has_empty_part(&geom);
}

/*
 * Bound the distance between two shapes of one SRID.  The upper bound is 0 only
 * if PostGIS's distance is exactly that.  Memory is used as by kernel_decide().
 */
DistanceRange
kernel_measure(KernelOperand left, KernelOperand right)
{
	bool point_is_left = left.shape->kind == SHAPE_POINT;
	KernelOperand first = point_is_left ? right : left;
	KernelOperand second = point_is_left ? left : right;
	Figure figure;

	Assert(left.shape->srid == right.shape->srid);
	if (left.shape->surface != SURFACE_PLANE)
		return globe_measure(left, right);
	if (first.shape->kind == SHAPE_POINT)
		return measure_points(left.shape->point, right.shape->point);

	figure = (Figure){outline_of(first), first.memory};
	if (figure.outline == NULL || figure.outline->has_empty_polygon)
		return ANY_DISTANCE;
	if (second.shape->kind == SHAPE_POINT)
		return measure_from_point(figure, second.shape->point);
	if (outline_of(second) == NULL || second.shape->outline->has_empty_polygon)
		return ANY_DISTANCE;
	return measure_between(figure,
						   (Figure){second.shape->outline, second.memory});
}
