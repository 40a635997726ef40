/*
 * shape.h
 *		A prepared geography: its edges as arcs, in a tree of boxes.
 */
#ifndef GRIDINDEX_SPHERE_SHAPE_H
#define GRIDINDEX_SPHERE_SHAPE_H

#include "geometry/geography.h"
#include "sphere/vector.h"

#define ARCS_PER_LEAF 8

/* A point, a line, or one ring of a polygon. */
typedef struct SpherePart
{
	GeomType type;
	uint32 ring; /* 0, except for a hole, which follows its shell */
	uint32 first_vertex;
} SpherePart;

/*
 * A node of the tree.  Its first child is the next node.  A leaf holds some
 * consecutive vertices of one part, of which the last is the next leaf's first.
 */
typedef struct ArcNode
{
	float low[3]; /* a geocentric box round the arcs, and EDGE_SLACK more */
	float high[3];
	uint32 vertex_count; /* 0 unless it is a leaf */
	uint32 first_vertex;
	union
	{
		uint32 part;		 /* of a leaf */
		uint32 second_child; /* of any other node */
	};
} ArcNode;

/* The arcs of any shape but a single point.  It is one piece of memory. */
typedef struct ArcTree
{
	Vector *vertices;
	SpherePart *parts;
	ArcNode *nodes; /* the root comes first */
	uint32 vertex_count;
	uint32 part_count;
	uint32 polygon_count;
	uint32 ring_count;	 /* of all the polygons */
	AxisEnd outside;	 /* set if there is a polygon */
	bool repeats_vertex; /* it has an edge of no length */
} ArcTree;

/* A geography that is ready to be measured. */
typedef struct SphereShape
{
	const ArcTree *arcs; /* NULL for a single point */
	Vector point;		 /* set only then */
} SphereShape;

extern ArcTree *arc_tree_create(const Geom *geom);
extern Size arc_tree_size(const Geom *geom);
extern bool sphere_first_vertex(const Geom *geom, Vector *vertex);
extern bool sphere_shape_prepare(SphereShape *shape, const Geom *geom);

/* The shape of a single point, in degrees that are on the globe. */
static inline SphereShape
sphere_shape_of_point(double longitude, double latitude)
{
	return (SphereShape){NULL, vector_on_globe(longitude, latitude)};
}

/* The position after a part's last vertex. */
static inline uint32
arc_part_end(const ArcTree *tree, uint32 part)
{
	return part + 1 < tree->part_count ? tree->parts[part + 1].first_vertex
									   : tree->vertex_count;
}

/* The square of the distance from a point to a node's box. */
static inline double
arc_node_gap_squared(const ArcNode *node, Vector point)
{
	return chord_squared(point,
						 (Vector){clamp(point.x, node->low[0], node->high[0]),
								  clamp(point.y, node->low[1], node->high[1]),
								  clamp(point.z, node->low[2], node->high[2])});
}

#endif
