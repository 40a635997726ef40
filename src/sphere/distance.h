/*
 * distance.h
 *		Bounds on the distance that PostGIS finds between two geographies.
 */
#ifndef GRIDINDEX_SPHERE_DISTANCE_H
#define GRIDINDEX_SPHERE_DISTANCE_H

#include "sphere/shape.h"

/*
 * ST_DWithin trusts the sphere for a pair that is 5% within the limit.  That is
 * sound only on a spheroid whose radii of curvature differ by less.
 */
#define ROUND_ENOUGH 1.04

/* A range of metres, ends included. */
typedef struct MetreRange
{
	double low;
	double high;
} MetreRange;

#define ANY_METRES ((MetreRange){0, INFINITY})

extern MetreRange sphere_distance_bounds(const SphereShape *a,
										 const SphereShape *b,
										 const Spheroid *spheroid,
										 MetreRange wanted);
extern double sphere_distance_at_most(Vector a, Vector b,
									  const Spheroid *spheroid);
extern double sphere_distance_at_least(const Geom *geom, Vector point,
									   const Spheroid *spheroid);
extern bool sphere_edges_are_apart(const SphereShape *a, const SphereShape *b);

#endif
