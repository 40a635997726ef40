/*
 * window.c
 *		The box within which a spatial predicate can be true.
 */
#include "postgres.h"

#include "utils/float.h"

#include "geometry/geocentric.h"
#include "geometry/geography.h"
#include "geometry/window.h"

/*
 * Every window on a cast allows for edges this wide, whose arcs leave their
 * boxes by 120 m at most.  So most tables have no edge width to record.
 */
#define USUAL_EDGE_WIDTH 1

/* Beyond this width, PostGIS may take a polygon's outside for its inside. */
#define WIDEST_EDGE 90

/* The cast moves a coordinate that is this near the globe's rim on to it. */
#define RIM_TOLERANCE 1e-11

typedef struct EdgeSearch
{
	const Rect *box;
	bool is_narrow; /* no edge in the box is wider than usual */
	double width;
} EdgeSearch;

static void
find_widest_edge(const Vertices *vertices, void *arg)
{
	EdgeSearch *search = arg;
	const Rect *box = search->box;

	if (search->is_narrow && vertices->ring == 0)
		return;
	if (vertices->type == GEOM_POLYGON && box->xmax - box->xmin > WIDEST_EDGE)
		search->width = ANY_EDGE_WIDTH;
	for (uint32 i = 0; i < vertices->count; i++)
	{
		double x = vertex_x(vertices, i);
		double y = vertex_y(vertices, i);

		/* The box leaves out holes, but a geography's distances do not. */
		if (!rect_contains(box, &(Rect){x, y, x, y}))
			search->width = ANY_EDGE_WIDTH;
		else if (i > 0)
			search->width =
				Max(search->width, fabs(x - vertex_x(vertices, i - 1)));
	}
}

/* A geometry's Leeway.edge_width.  It takes few values, so it seldom rises. */
static double
edge_width(const Geom *geom, const Rect *box)
{
	EdgeSearch search = {box, box->xmax - box->xmin <= USUAL_EDGE_WIDTH, 0};

	/* The cast wraps other coordinates round. */
	if (Max(-box->xmin, box->xmax) > 180 + RIM_TOLERANCE ||
		Max(-box->ymin, box->ymax) > 90 + RIM_TOLERANCE)
		return ANY_EDGE_WIDTH;
	if (geom->type != GEOM_POINT)
		geom_walk(geom, find_widest_edge, &search);
	if (search.width > WIDEST_EDGE)
		return ANY_EDGE_WIDTH;
	return search.width <= USUAL_EDGE_WIDTH
			   ? 0
			   : Min(exp2(ceil(log2(search.width))), WIDEST_EDGE);
}

/* Raise a leeway to allow for one more row, which has this geom_box(). */
void
leeway_add(Leeway *leeway, const Geom *geom, const Rect *box)
{
	if (geom->cached_box)
		leeway->drift = fmax(leeway->drift, geom_drift(geom, box));
	if (leeway->edge_width < ANY_EDGE_WIDTH && !geom->is_geography)
		leeway->edge_width = fmax(leeway->edge_width, edge_width(geom, box));
}

/* A box that holds the casts to geography of the rows in another. */
Rect
leeway_around_casts(const Leeway *leeway, const Rect *box)
{
	if (leeway->edge_width == ANY_EDGE_WIDTH || !rect_is_finite(box))
		return WHOLE_GLOBE;
	return geography_box_of_edges(box,
								  Max(leeway->edge_width, USUAL_EDGE_WIDTH));
}

/* The box of all within a distance of a shape.  False if the shape has none. */
static bool
find_reach(const Geom *geom, int flags, double distance, Rect *box)
{
	const Spheroid *spheroid;

	if (!geom->is_geography)
	{
		if (!geom_box(geom, box))
			return false;
		*box = rect_widened(box, fabs(distance) + geom_drift(geom, box));
		return true;
	}
	if (flags & WINDOW_GEOCENTRIC)
		return geocentric_shadow(geom, box);
	if (!geography_box(geom, box))
		return false;

	/* The slack is for the rows' edges. */
	spheroid = geography_spheroid(geom->srid, true);
	*box = geography_box_widened(
		box, fabs(distance) + EDGE_SLACK * spheroid->least_radius, spheroid);
	return true;
}

static WindowBox
window_of_shape(const Geom *geom, int flags, double distance)
{
	Rect box;

	if (!find_reach(geom, flags, distance, &box))
		return geom_is_empty(geom) && !(flags & WINDOW_ACCEPTS_BOXLESS)
				   ? (WindowBox){.kind = WINDOW_EMPTY, .box = EMPTY_RECT}
				   : UNBOUNDED_WINDOW;
	if (rect_is_empty(&box))
		return UNBOUNDED_WINDOW;

	/*
	 * PostGIS compares boxes whose sides are rounded outward to floats.  The
	 * window's rounding takes one step outward, and the row's another.
	 */
	return (WindowBox){
		.kind = WINDOW_BOX,
		.box = {float_step_down(box.xmin), float_step_down(box.ymin),
				float_step_up(box.xmax), float_step_up(box.ymax)}};
}

/*
 * The box outside which no row can satisfy a predicate with this shape as its
 * other argument.  Pass it to window_allow_for() before leaving out any row.
 *
 * Pass NO_DISTANCE if the predicate takes none.  For a geography the distance
 * is in metres, and the box in degrees.  A toasted shape is expanded into the
 * current memory context.
 */
WindowBox
window_value(int flags, NullableDatum shape, NullableDatum distance)
{
	Geom geom;
	WindowBox window;

	if (shape.isnull || distance.isnull)
		return (WindowBox){.kind = WINDOW_NULL, .box = EMPTY_RECT};
	geom_open(&geom, shape.value);
	window = window_of_shape(&geom, flags, DatumGetFloat8(distance.value));
	window.has_srid = (flags & WINDOW_CHECKS_SRID) != 0;
	window.is_on_cast = (flags & WINDOW_ON_CAST) != 0;
	window.is_geography = geom.is_geography;
	window.srid = geom.srid;
	return window;
}

/*
 * An arc bends towards its pole.  If one of this width reaches a northern
 * latitude, this is how far north an end of it must be.
 */
static double
lowest_end(double latitude, double width)
{
	if (latitude <= 0)
		return latitude;
	width = Max(width, USUAL_EDGE_WIDTH);
	return float_step_down(atan(tan(Min(latitude, 90) * RADIANS_PER_DEGREE) *
								cos(width / 2 * RADIANS_PER_DEGREE)) /
						   RADIANS_PER_DEGREE);
}

/*
 * Widen a window by the rows' leeway.  One in another SRID than theirs leaves
 * out no row, so that PostGIS gets to raise its error.
 */
void
window_allow_for(WindowBox *window, const WindowedRows *rows)
{
	double width = rows->leeway.edge_width;
	int32 srid =
		window->is_on_cast && rows->srid == 0 ? DEFAULT_SRID : rows->srid;

	if ((window->has_srid && rows->has_srid && window->srid != srid) ||
		(window->is_on_cast && width == ANY_EDGE_WIDTH))
	{
		window->kind = WINDOW_UNBOUNDED;
		window->box = WHOLE_PLANE;
	}
	if (window->kind != WINDOW_BOX)
		return;
	if (window->is_on_cast)
	{
		window->box.ymin = lowest_end(window->box.ymin, width);
		window->box.ymax = -lowest_end(-window->box.ymax, width);
	}
	window->box = rect_widened(&window->box, rows->leeway.drift);
}

/*
 * A value of the column's type, such that && is true of it and of every row in
 * a window; or 0 if the window has no bounds.  "shape" and "distance" are what
 * window_value() was given.  The result is in the current memory context.
 */
Datum
window_index_key(const WindowBox *window, Datum shape, Datum distance)
{
	Geom geom;

	if (window->kind != WINDOW_BOX)
		return 0;
	if (!window->is_geography || window->is_on_cast)
		return geom_with_box(&window->box, 0);
	if (rect_contains(&window->box, &WHOLE_GLOBE))
		return 0;
	geom_open(&geom, shape);
	return geocentric_widened(
		geom.value, fabs(DatumGetFloat8(distance)) /
							geography_spheroid(geom.srid, true)->least_radius +
						2 * EDGE_SLACK);
}
