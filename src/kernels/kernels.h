/*
 * kernels.h
 *		Settling the clear cases of a spatial predicate without PostGIS.
 */
#ifndef GRIDINDEX_KERNELS_H
#define GRIDINDEX_KERNELS_H

#include "clauses/predicates.h"
#include "kernels/bulk.h"
#include "kernels/locate.h"
#include "kernels/verdict.h"

/* A box that meets every other. */
#define EVERY_FLOAT ((FloatBox){-FLT_MAX, -FLT_MAX, FLT_MAX, FLT_MAX})

typedef enum ShapeKind
{
	SHAPE_POINT,	  /* with ordinates below MAX_ORDINATE, and no drift */
	SHAPE_UNEXAMINED, /* becomes one of the following at its first test */
	SHAPE_ARCS,		  /* a geography that has an ArcTree */
	SHAPE_OUTLINED,	  /* a geometry that has an Outline */
	SHAPE_OTHER		  /* only PostGIS's box is of use */
} ShapeKind;

/* A geometry as the kernels see it. */
typedef struct JoinShape
{
	Datum value; /* not toasted */
	union
	{
		Vertex point;
		Outline *outline;
		struct ArcTree *arcs;
	};
	int32 srid;
	uint8 kind; /* a ShapeKind */

	/* Of the predicate for which it was read */
	uint8 surface;
	bool excludes_limit; /* it is ST_Distance < d; set only for a geography */

	bool defers_tree; /* a large geography, whose first test may not need one */
} JoinShape;

/* One argument of a predicate. */
typedef struct KernelOperand
{
	JoinShape *shape;
	ShapeMemory *memory;
} KernelOperand;

/* A range that holds the distance which PostGIS finds, ends included. */
typedef struct DistanceRange
{
	double low;
	double high;
} DistanceRange;

#define ANY_DISTANCE ((DistanceRange){0, INFINITY})

extern bool kernel_read_shape(JoinShape *shape, FloatBox *box, Datum value,
							  const PredicateInfo *predicate, double distance);
extern Size kernel_outline_size(PredicateKernel kernel, const JoinShape *shape);
extern bool kernel_box_bounds_distance(const JoinShape *shape);
extern DistanceRange kernel_measure(KernelOperand left, KernelOperand right);
extern Verdict kernel_decide(PredicateKernel kernel, KernelOperand left,
							 KernelOperand right, double distance);
extern void kernel_find_points(PredicateKernel kernel, bool points_are_left,
							   const PointGrid *grid, KernelOperand other,
							   const FloatBox *box, FoundPoints *found);

/* Does kernel_read_shape() go by the vertices, and not by the cached box? */
static inline bool
kernel_reads_vertices(const PredicateInfo *predicate)
{
	return predicate->takes_distance || predicate->surface != SURFACE_PLANE;
}

#endif
