/*
 * geography.c
 *		What a geography has beyond a geometry: a spheroid, and curved edges.
 *
 * A box here is a Rect of longitudes and latitudes, in degrees.  It never wraps
 * round.  One that reaches the antimeridian or a pole spans all longitudes, so
 * shapes that meet there have boxes that meet, however their coordinates are
 * written.  Code that compares boxes thus needs no case for the globe.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/float.h"

#include "base/compat.h"
#include "geometry/geography.h"
#include "geometry/postgis.h"

/*
 * PostGIS counts crossings on the way to a point that it takes to be outside a
 * polygon.  It seeks one beyond the corners of the geocentric box, and is sure
 * to succeed if a side of that box is nearer to the centre than this.
 */
#define SHORT_SIDE 0.4

/* In degrees */
#define HEMISPHERE_MARGIN 0.001

typedef struct KnownSpheroid
{
	TimestampTz statement;
	int32 srid;
	Spheroid sphere;
	Spheroid spheroid;
} KnownSpheroid;

typedef struct GlobeBoxState
{
	Rect box;			/* of the vertices */
	double widest_edge; /* in degrees of longitude, the short way round */
	bool wraps;			/* an edge crosses the antimeridian */
	bool has_polygon;
	bool is_off_globe;
} GlobeBoxState;

static void
extend_globe_box(const Vertices *vertices, void *arg)
{
	GlobeBoxState state = *(GlobeBoxState *) arg;

	for (uint32 i = 0; i < vertices->count; i++)
	{
		double x = vertex_x(vertices, i);
		double y = vertex_y(vertices, i);
		double width = i == 0 ? 0 : fabs(x - vertex_x(vertices, i - 1));

		if (unlikely(width >= 180))
		{
			state.wraps = true;
			width = 360 - width;
		}
		state.widest_edge = Max(state.widest_edge, width);
		state.is_off_globe |= !is_on_globe(x, y);
		rect_extend(&state.box, &(Rect){x, y, x, y});
	}
	state.has_polygon |= vertices->type == GEOM_POLYGON;
	*(GlobeBoxState *) arg = state;
}

/*
 * Does a shape keep well to one side of the equator, or of a plane through the
 * poles and an axis?  If so, find the middle of the other side.
 */
static bool
keeps_to_hemisphere(const Geom *geom, AxisEnd *opposite)
{
	static const struct
	{
		Rect box;
		AxisEnd opposite;
	} hemispheres[] = {
		{{-180, 0, 180, 90}, {2, -1}}, {{-180, -90, 180, 0}, {2, 1}},
		{{0, -90, 180, 90}, {1, -1}},  {{-180, -90, 0, 90}, {1, 1}},
		{{-90, -90, 90, 90}, {0, -1}},
	};
	GlobeBoxState state = {.box = EMPTY_RECT};

	if (geom->type > GEOM_MULTIPOLYGON ||
		!geom_walk(geom, extend_globe_box, &state) || state.is_off_globe ||
		state.wraps || rect_is_empty(&state.box))
		return false;
	state.box = rect_widened(&state.box, HEMISPHERE_MARGIN);
	for (size_t i = 0; i < lengthof(hemispheres); i++)
	{
		*opposite = hemispheres[i].opposite;
		if (rect_contains(&hemispheres[i].box, &state.box))
			return true;
	}
	return false;
}

static Datum
cast_to_geography(Datum geometry)
{
	return OidFunctionCall1(postgis_geography_cast(), geometry);
}

/*
 * Like geom_open(), for a geography, or for a geometry that stands for its cast
 * to geography.  The cast's errors and notices are raised here, and its result
 * goes in the current memory context.
 *
 * The cast costs more than all else that a join does with most shapes.  So a
 * shape stays a geometry if the cast would only add a geocentric box that we
 * can do without.  To hand geom->value to PostGIS, pass it through
 * geography_value().
 */
void
geography_open(Geom *geom, Datum value)
{
	AxisEnd unused;
	double x;
	double y;

	geom_open(geom, value);
	if (geom->is_geography)
		return;
	if (geom_point(geom, &x, &y) ? !is_on_globe(x, y)
								 : !keeps_to_hemisphere(geom, &unused))
		geom_open(geom, cast_to_geography(geom->value));
	else if (geom->srid == 0)
		geom->srid = DEFAULT_SRID;
	else if (geom->srid != DEFAULT_SRID)
		geography_spheroid(geom->srid, true); /* for its error */
}

/*
 * A geography as it is, or the cast of a geometry, in the current memory
 * context.  A toasted geography stays so, since PostGIS spares itself the
 * expanding of a value that it has just seen.
 */
Datum
geography_value(Datum value)
{
	Geom geom;

	geom_open_header(&geom, value);
	return geom.is_geography ? value : cast_to_geography(value);
}

/* The radius of the equator, on PostGIS's spheroid or on its sphere. */
static double
equator_radius(int32 srid, bool use_spheroid)
{
	Oid geography = postgis_geography_type();
	Datum quarter = OidFunctionCall3(
		postgis_function("st_distance", 3,
						 (Oid[]){geography, geography, BOOLOID}),
		cast_to_geography(geom_with_box(&(Rect){-1, 0, 0, 0}, srid)),
		cast_to_geography(geom_with_box(&(Rect){90, 0, 91, 0}, srid)),
		BoolGetDatum(use_spheroid));

	return DatumGetFloat8(quarter) / M_PI_2;
}

static Spheroid
spheroid_with_axes(double major, double minor)
{
	return (Spheroid){major, minor, minor * minor / major,
					  major * major / minor};
}

/*
 * The spheroid of an SRID, or the sphere that PostGIS puts in its place.  The
 * result is valid until the next call.  Raises PostGIS's error if the SRID is
 * not one of longitudes and latitudes.
 *
 * We learn the axes by having PostGIS measure the equator, so they are those
 * that it uses.  As spatial_ref_sys may change, they are kept for one
 * statement, except for those of WGS 84, which would cost small queries too
 * much.
 */
const Spheroid *
geography_spheroid(int32 srid, bool use_spheroid)
{
	static KnownSpheroid cache[31];
	KnownSpheroid *entry = &cache[(uint32) srid % lengthof(cache)];
	TimestampTz statement =
		srid == DEFAULT_SRID ? 0 : GetCurrentStatementStartTimestamp();

	if (unlikely(entry->srid != srid || entry->statement != statement))
	{
		double major = equator_radius(srid, true);
		double mean = equator_radius(srid, false);

		/* The sphere's radius is the mean of the three axes. */
		entry->sphere = spheroid_with_axes(mean, mean);
		entry->spheroid = spheroid_with_axes(major, 3 * mean - 2 * major);
		entry->srid = srid;
		entry->statement = statement;
	}
	return use_spheroid ? &entry->spheroid : &entry->sphere;
}

/* How far the geocentric box reaches towards the end of an axis, up to 1. */
static double
geocentric_reach(const Geom *geom, AxisEnd end)
{
	float sides[3][2];

	if (geom->geocentric_box == NULL)
		return 1;
	memcpy(sides, geom->geocentric_box, sizeof(sides));
	return end.sign * (double) sides[end.axis][end.sign > 0];
}

/*
 * Find a point that is far outside all of a geography's polygons.
 *
 * A ring divides the globe in two, and PostGIS ignores its direction.  If this
 * returns true, each polygon fits in a hemisphere, and PostGIS takes it to be
 * the smaller side.  Otherwise it may take either, and not always the same.
 */
bool
geography_outside_point(const Geom *geom, AxisEnd *outside)
{
	double least = SHORT_SIDE;

	if (!geom->is_geography)
		return keeps_to_hemisphere(geom, outside);
	for (int i = 0; i < 6; i++)
	{
		AxisEnd end = {i / 2, i % 2 == 0 ? 1 : -1};
		double reach = geocentric_reach(geom, end);

		if (reach < least)
		{
			least = reach;
			*outside = end;
		}
	}
	return least < SHORT_SIDE;
}

/*
 * The farthest north that an edge can go, if its ends are no farther north than
 * a latitude, and no more than "width" apart in longitude.
 */
static double
highest_latitude(double latitude, double width)
{
	double angle = latitude * RADIANS_PER_DEGREE + EDGE_SLACK;

	if (angle > 0)
		angle =
			atan2(sin(angle), cos(angle) * cos(width / 2 * RADIANS_PER_DEGREE));
	return Min(angle / RADIANS_PER_DEGREE, 90);
}

/*
 * A box that holds the edges whose ends are in "box", and no more than "width"
 * apart in longitude.  The caller allows for any that cross the antimeridian.
 */
Rect
geography_box_of_edges(const Rect *box, double width)
{
	return (Rect){box->xmin, -highest_latitude(-box->ymin, width), box->xmax,
				  highest_latitude(box->ymax, width)};
}

/* A box that holds all points within an angle of those in another. */
static inline Rect
widened_by_angle(const Rect *box, double angle)
{
	double rise = angle / RADIANS_PER_DEGREE;
	Rect wide = {-180, Max(box->ymin - rise, -90), 180,
				 Min(box->ymax + rise, 90)};

	/*
	 * The reach in longitude is the arcsine of sin(angle) / cos(latitude).
	 * These few terms of the series err on the wide side.
	 */
	double from_pole = (90 - Max(-box->ymin, box->ymax)) * RADIANS_PER_DEGREE;
	double square = from_pole * from_pole;
	double parallel =
		from_pole * (1 - square / 6 * (1 - square / 20 * (1 - square / 42)));

	if (angle < parallel)
	{
		double run = rise / sqrt((parallel - angle) * (parallel + angle));

		if (box->xmin - run > -180 && box->xmax + run < 180)
		{
			wide.xmin = box->xmin - run;
			wide.xmax = box->xmax + run;
		}
	}
	return wide;
}

/*
 * Find a box that holds every point which PostGIS could take to be in a shape
 * from geography_open().  It is not the smallest such box.  Returns false if
 * the shape is empty.
 */
bool
geography_box(const Geom *geom, Rect *box)
{
	GlobeBoxState state = {.box = EMPTY_RECT};
	AxisEnd outside;
	double x;
	double y;

	if (geom_point(geom, &x, &y) && is_on_globe(x, y))
	{
		*box = widened_by_angle(&(Rect){x, y, x, y}, POINT_SLACK);
		return true;
	}

	*box = WHOLE_GLOBE;
	if (!geom_walk(geom, extend_globe_box, &state) || state.is_off_globe)
		return true;
	if (rect_is_empty(&state.box))
		return false;
	if (state.has_polygon && !geography_outside_point(geom, &outside))
		return true;

	state.box = geography_box_of_edges(&state.box, state.widest_edge);
	if (state.wraps)
	{
		state.box.xmin = -180;
		state.box.xmax = 180;

		/* A ring round a pole crosses every meridian. */
		if (state.has_polygon && geocentric_reach(geom, (AxisEnd){2, 1}) >= 1)
			state.box.ymax = 90;
		if (state.has_polygon && geocentric_reach(geom, (AxisEnd){2, -1}) >= 1)
			state.box.ymin = -90;
	}
	*box = widened_by_angle(&state.box, PARALLEL_SLACK);
	return true;
}

/*
 * A box that holds every point which PostGIS could find within a distance of
 * one in "box", which is on the globe.  A negative distance counts as 0.  NaN
 * gives the whole globe, since SQL sorts it above all numbers.
 *
 * The box for an SRID's spheroid serves for its sphere too.  For a distance of
 * 0, the spheroid may be NULL.
 */
Rect
geography_box_widened(const Rect *box, double metres, const Spheroid *spheroid)
{
	Assert(rect_contains(&WHOLE_GLOBE, box));
	if (isnan(metres))
		return WHOLE_GLOBE;
	return widened_by_angle(
		box, POINT_SLACK + (metres > 0 ? metres / spheroid->least_radius : 0));
}
