/*
 * geography.h
 *		What a geography has beyond a geometry: a spheroid, and curved edges.
 */
#ifndef GRIDINDEX_GEOGRAPHY_H
#define GRIDINDEX_GEOGRAPHY_H

#include "geometry/geom.h"

/* The SRID that the cast gives to a geometry that has none. */
#define DEFAULT_SRID 4326

#define WHOLE_GLOBE ((Rect){-180, -90, 180, 90})

/*
 * How far PostGIS may misplace an edge, in radians.  This is 38 cm on the
 * Earth.  PostGIS compares cosines to tell where an edge ends, and near 1 a
 * cosine holds only half the digits of its angle.
 */
#define EDGE_SLACK 6e-8

/*
 * PostGIS 3.3 takes parallel edges to intersect if they are this near, which is
 * 2.5 m on the Earth.  Later versions go by less.
 */
#define PARALLEL_SLACK 4e-7

/* How far it may misplace a single point, which is 6 micrometres. */
#define POINT_SLACK 1e-12

/* The surface on which PostGIS measures, in metres. */
typedef struct Spheroid
{
	double major_axis; /* from the centre to the equator */
	double minor_axis; /* to a pole; the same on a sphere */

	/*
	 * The extreme radii of curvature.  A distance on the spheroid lies between
	 * these multiples of the angle between the same coordinates on a sphere.
	 */
	double least_radius;
	double greatest_radius;
} Spheroid;

/* One of the six points where the geocentric axes meet the unit sphere. */
typedef struct AxisEnd
{
	int axis; /* 0 to 2, for x to z */
	int sign; /* 1 or -1 */
} AxisEnd;

extern void geography_open(Geom *geom, Datum value);
extern Datum geography_value(Datum value);
extern const Spheroid *geography_spheroid(int32 srid, bool use_spheroid);
extern bool geography_outside_point(const Geom *geom, AxisEnd *outside);
extern bool geography_box(const Geom *geom, Rect *box);
extern Rect geography_box_of_edges(const Rect *box, double width);
extern Rect geography_box_widened(const Rect *box, double metres,
								  const Spheroid *spheroid);

/* Are these a longitude and a latitude?  NaN is neither. */
static inline bool
is_on_globe(double x, double y)
{
	return fabs(x) <= 180 && fabs(y) <= 90;
}

#endif
