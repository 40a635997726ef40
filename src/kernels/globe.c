/*
 * globe.c
 *		The kernels for geography.
 *
 * A shape's box is in longitudes and latitudes, so callers filter geographies
 * just as they do geometries.  The measuring is done in ../sphere.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/fmgrprotos.h"

#include "kernels/globe.h"
#include "sphere/distance.h"
#include "sphere/inside.h"

/* The tree of a smaller shape takes little longer than a try without it. */
#define MIN_DEFERRED_BYTES 2048

static inline const Spheroid *
spheroid_of(const JoinShape *shape)
{
	return geography_spheroid(shape->srid, shape->surface == SURFACE_SPHEROID);
}

/*
 * kernel_read_shape() for a geography, or for a geometry that stands for its
 * cast to one.
 */
bool
globe_read_shape(JoinShape *shape, FloatBox *box, Datum value,
				 const PredicateInfo *predicate, double distance)
{
	Vertex point;
	Geom geom;
	Rect rect;

	geography_open(&geom, value);
	*shape = (JoinShape){.value = geom.value,
						 .srid = geom.srid,
						 .kind = SHAPE_UNEXAMINED,
						 .surface = predicate->surface,
						 .excludes_limit = predicate->comparison == float8lt};
	if (geom_point(&geom, &point.x, &point.y) && is_on_globe(point.x, point.y))
	{
		shape->kind = SHAPE_POINT;
		shape->point = point;
		rect = (Rect){point.x, point.y, point.x, point.y};
	}
	else if (!geography_box(&geom, &rect))
	{
		shape->kind = SHAPE_OTHER;
		*box = (FloatBox){FLT_MAX, FLT_MAX, FLT_MAX, FLT_MAX};
		return false;
	}

	/* The whole globe is the box of a shape that only PostGIS can judge. */
	shape->defers_tree =
		VARSIZE_ANY(DatumGetPointer(geom.value)) >= MIN_DEFERRED_BYTES &&
		!rect_contains(&rect, &WHOLE_GLOBE);

	/* Even by 0, this gives a point at a pole or the antimeridian its box. */
	rect = geography_box_widened(&rect, distance,
								 distance == 0 ? NULL : spheroid_of(shape));
	*box = float_box(&rect);
	return true;
}

static pg_noinline void
examine(JoinShape *shape, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	Geom geom;

	geom_open(&geom, shape->value);
	shape->arcs = arc_tree_create(&geom);
	shape->kind = shape->arcs ? SHAPE_ARCS : SHAPE_OTHER;
	shape->defers_tree = false;
	MemoryContextSwitchTo(caller);
}

/* Get an operand ready to be measured, or return false if it cannot be. */
static inline bool
prepare(KernelOperand operand, SphereShape *prepared)
{
	JoinShape *shape = operand.shape;

	if (unlikely(shape->kind == SHAPE_UNEXAMINED))
		examine(shape, operand.memory->context);
	if (shape->kind == SHAPE_OTHER)
		return false;
	*prepared = shape->kind == SHAPE_POINT
					? sphere_shape_of_point(shape->point.x, shape->point.y)
					: (SphereShape){.arcs = shape->arcs};
	return true;
}

static inline Vector
start_of(const SphereShape *shape)
{
	return shape->arcs ? shape->arcs->vertices[0] : shape->point;
}

static inline bool
has_only_polygons(const SphereShape *shape)
{
	return shape->arcs && shape->arcs->ring_count == shape->arcs->part_count;
}

static inline Verdict
area_holds_point(const SphereShape *area, Vector point)
{
	Inclusion inclusion = sphere_locate(area->arcs, point);

	if (inclusion == INCLUSION_UNSURE)
		return VERDICT_ASK_POSTGIS;
	return verdict_of(inclusion == INCLUSION_INSIDE);
}

/* PostGIS says that geographies intersect if their distance is all but 0. */
static Verdict
intersects(const SphereShape *a, const SphereShape *b, const Spheroid *spheroid)
{
	MetreRange range;

	if (b->arcs == NULL && has_only_polygons(a))
		return area_holds_point(a, b->point);
	if (a->arcs == NULL && has_only_polygons(b))
		return area_holds_point(b, a->point);
	range = sphere_distance_bounds(a, b, spheroid, (MetreRange){0, 0});
	if (range.high == 0)
		return VERDICT_YES;
	return range.low > 0 ? VERDICT_NO : VERDICT_ASK_POSTGIS;
}

/* Is a vertex of a shape clearly outside an area?  Holes do not count. */
static bool
has_vertex_outside(const ArcTree *shape, const ArcTree *area)
{
	for (uint32 i = 0; i < shape->part_count; i++)
	{
		uint32 end = shape->parts[i].ring == 0 ? arc_part_end(shape, i) : 0;

		for (uint32 j = shape->parts[i].first_vertex; j < end; j++)
		{
			CHECK_FOR_INTERRUPTS();
			if (sphere_locate(area, shape->vertices[j]) == INCLUSION_OUTSIDE)
				return true;
		}
	}
	return false;
}

/*
 * PostGIS asks whether any one member of the first shape covers all the second,
 * and its versions differ on holes in the second.  So yes is certain only for a
 * shape of one part.  It may also take an edge of no length to cross others.
 */
static Verdict
covers(const SphereShape *area, const SphereShape *part,
	   const Spheroid *spheroid)
{
	if (!has_only_polygons(area))
	{
		SphereShape start = {NULL, start_of(part)};

		return intersects(area, &start, spheroid) == VERDICT_NO
				   ? VERDICT_NO
				   : VERDICT_ASK_POSTGIS;
	}
	if (part->arcs == NULL)
		return area_holds_point(area, part->point);

	if (part->arcs->part_count == 1 && !part->arcs->repeats_vertex &&
		!area->arcs->repeats_vertex &&
		sphere_locate_parts(area->arcs, part) == INCLUSION_INSIDE &&
		sphere_edges_are_apart(area, part) &&
		sphere_locate_parts(part->arcs, area) == INCLUSION_OUTSIDE)
		return VERDICT_YES;
	return has_vertex_outside(part->arcs, area->arcs) ? VERDICT_NO
													  : VERDICT_ASK_POSTGIS;
}

/* The dimension of a shape's type, or -1 for a collection. */
static int
dimension_of(const JoinShape *shape)
{
	Geom geom;

	geom_open(&geom, shape->value);
	return geom.type <= GEOM_MULTIPOLYGON ? (int) (geom.type - GEOM_POINT) % 3
										  : -1;
}

/* No shape covers one of a higher dimension, even if that has collapsed. */
static bool
is_too_thin(const JoinShape *area, const JoinShape *part)
{
	return part->kind != SHAPE_POINT && dimension_of(area) >= 0 &&
		   dimension_of(area) < dimension_of(part);
}

/* A pair is known to be at just the limit only if that is 0. */
static inline Verdict
is_within_distance(const SphereShape *a, const SphereShape *b,
				   const Spheroid *spheroid, double limit, bool excludes_limit)
{
	MetreRange range;

	if (limit == 0)
		return excludes_limit ? VERDICT_NO : intersects(a, b, spheroid);
	range = sphere_distance_bounds(a, b, spheroid, (MetreRange){limit, limit});
	if (range.high < limit)
		return VERDICT_YES;
	return range.low > limit ? VERDICT_NO : VERDICT_ASK_POSTGIS;
}

/*
 * Find an operand's first vertex, or return false if only PostGIS can judge it.
 * This walks the parts of a shape without a tree, so it spares that only once.
 */
static bool
find_start(KernelOperand operand, Vector *start)
{
	SphereShape prepared;
	Geom geom;

	if (operand.shape->defers_tree)
	{
		operand.shape->defers_tree = false;
		geom_open(&geom, operand.shape->value);
		return sphere_first_vertex(&geom, start);
	}
	if (!prepare(operand, &prepared))
		return false;
	*start = start_of(&prepared);
	return true;
}

/* Does the header of a shape without a tree show a point to be out of reach? */
static bool
is_out_of_reach(const JoinShape *shape, Vector point, double distance)
{
	Geom geom;

	if (!shape->defers_tree)
		return false;
	geom_open(&geom, shape->value);
	return sphere_distance_at_least(&geom, point, spheroid_of(shape)) >
		   distance;
}

/* Does the first vertex of "part" show that "area" does not cover it? */
static bool
starts_outside(KernelOperand area, KernelOperand part)
{
	SphereShape start = {0};
	SphereShape prepared;

	return find_start(part, &start.point) &&
		   (is_out_of_reach(area.shape, start.point, 0) ||
			(prepare(area, &prepared) &&
			 intersects(&prepared, &start, spheroid_of(area.shape)) ==
				 VERDICT_NO));
}

/*
 * PostGIS settles some pairs by a header or by their first vertices, in far
 * less time than a large shape's tree takes.  Try the same.
 */
static pg_noinline Verdict
decide_early(PredicateKernel kernel, KernelOperand left, KernelOperand right,
			 double distance)
{
	Vector a;
	Vector b;
	double most;

	if (kernel == KERNEL_COVERS)
		return starts_outside(left, right) ? VERDICT_NO : VERDICT_ASK_POSTGIS;
	if (kernel != KERNEL_DISTANCE && kernel != KERNEL_INTERSECTS)
		return VERDICT_ASK_POSTGIS;
	if (left.shape->kind == SHAPE_POINT)
		return decide_early(kernel, right, left, distance);

	if (!find_start(right, &b))
		return VERDICT_ASK_POSTGIS;
	if (right.shape->kind == SHAPE_POINT &&
		is_out_of_reach(left.shape, b, distance))
		return VERDICT_NO;
	if (!find_start(left, &a))
		return VERDICT_ASK_POSTGIS;
	most = sphere_distance_at_most(a, b, spheroid_of(left.shape));
	return most < distance || (most == 0 && !left.shape->excludes_limit)
			   ? VERDICT_YES
			   : VERDICT_ASK_POSTGIS;
}

/*
 * kernel_decide() for two shapes from globe_read_shape().  They have one SRID,
 * and the distance is finite and not negative.
 */
Verdict
globe_decide(PredicateKernel kernel, KernelOperand left, KernelOperand right,
			 double distance)
{
	const Spheroid *spheroid = spheroid_of(left.shape);
	SphereShape a;
	SphereShape b;

	Assert(left.shape->srid == right.shape->srid);
	if (kernel == KERNEL_COVERED_BY)
		return globe_decide(KERNEL_COVERS, right, left, distance);
	if (kernel == KERNEL_COVERS && is_too_thin(left.shape, right.shape))
		return VERDICT_NO;
	if (unlikely(left.shape->defers_tree || right.shape->defers_tree))
	{
		Verdict verdict = decide_early(kernel, left, right, distance);

		if (verdict != VERDICT_ASK_POSTGIS)
			return verdict;
	}

	if (!prepare(left, &a) || !prepare(right, &b))
		return VERDICT_ASK_POSTGIS;
	switch (kernel)
	{
		case KERNEL_DISTANCE:
			return is_within_distance(&a, &b, spheroid, distance,
									  left.shape->excludes_limit);
		case KERNEL_INTERSECTS:
			return intersects(&a, &b, spheroid);
		case KERNEL_COVERS:
			return covers(&a, &b, spheroid);
		default:
			return VERDICT_ASK_POSTGIS;
	}
}

/* kernel_measure() for two shapes from globe_read_shape(). */
DistanceRange
globe_measure(KernelOperand left, KernelOperand right)
{
	const Spheroid *spheroid = spheroid_of(left.shape);
	SphereShape a;
	SphereShape b;
	MetreRange range;

	if (!prepare(left, &a) || !prepare(right, &b))
		return ANY_DISTANCE;
	range = sphere_distance_bounds(&a, &b, spheroid, ANY_METRES);

	/* PostGIS may find a trace of a distance between shapes that intersect. */
	return (DistanceRange){
		range.low, Max(range.high, EDGE_SLACK * spheroid->greatest_radius)};
}
