/*
 * outline.h
 *		The edges of a line or polygon, indexed.
 */
#ifndef GRIDINDEX_OUTLINE_H
#define GRIDINDEX_OUTLINE_H

#include "geometry/geom.h"
#include "join/box_tree.h"

/* Products of coordinates must not overflow. */
#define MAX_ORDINATE 1e30

typedef struct Vertex
{
	double x;
	double y;
} Vertex;

/* A line or a ring. */
typedef struct Stroke
{
	Vertices vertices;
	uint32 polygon; /* counts from 0 */
} Stroke;

/* A few edges in a row, which share a box. */
typedef struct Chain
{
	uint32 stroke;
	uint32 first_vertex;
} Chain;

#define EDGES_PER_CHAIN 8

typedef enum Location
{
	LOCATION_OUTSIDE = 1,
	LOCATION_INSIDE,
	LOCATION_UNSURE /* at an edge, or where an invalid polygon is ambiguous */
} Location;

typedef struct Outline
{
	/* Remembers the Location of squares that no edge comes near. */
	uint8 *raster;
	int32 raster_side;
	uint32 slow_tests; /* since the raster last grew */
	double columns_per_unit;
	double rows_per_unit;
	Rect box;

	MemoryContext context;
	bool is_area;
	double margin; /* far more than any rounding error in its coordinates */
	Stroke *strokes;
	uint32 stroke_count;
	Chain *chains;
	BoxTree tree; /* of the chains */
} Outline;

typedef enum Contact
{
	CONTACT_NONE,
	CONTACT_CERTAIN, /* edges cross, or share a vertex */
	CONTACT_UNSURE
} Contact;

/* outline.c */
extern Outline *outline_create(const Geom *geom);
extern Contact outlines_contact(const Outline *a, const Outline *b);
extern bool outline_comes_near(const Outline *outline, const Rect *rect);

/* locate.c */
extern Location locate_by_edges(Outline *area, Vertex point,
								Size *spare_memory);

/* For a point in the box of an area that has a raster. */
static inline void
find_square(const Outline *area, Vertex point, int32 *column, int32 *row)
{
	int32 last = area->raster_side - 1;

	*column =
		(int32) Min((point.x - area->box.xmin) * area->columns_per_unit, last);
	*row = (int32) Min((point.y - area->box.ymin) * area->rows_per_unit, last);
}

/* The raster may take from "spare_memory". */
static pg_attribute_always_inline Location
locate_point(Outline *area, Vertex point, Size *spare_memory)
{
	if (!rect_contains(&area->box, &(Rect){point.x, point.y, point.x, point.y}))
		return LOCATION_OUTSIDE;
	if (area->raster)
	{
		int32 column;
		int32 row;
		uint8 known;

		find_square(area, point, &column, &row);
		known = area->raster[row * area->raster_side + column];
		if (known == LOCATION_OUTSIDE || known == LOCATION_INSIDE)
			return (Location) known;
	}
	return locate_by_edges(area, point, spare_memory);
}

static inline Vertex
vertex_at(const Vertices *vertices, uint32 index)
{
	return (Vertex){vertex_x(vertices, index), vertex_y(vertices, index)};
}

static inline const Vertices *
chain_vertices(const Outline *outline, const Chain *chain)
{
	return &outline->strokes[chain->stroke].vertices;
}

/* The index of its last vertex. */
static inline uint32
chain_end(const Outline *outline, const Chain *chain)
{
	return Min(chain->first_vertex + EDGES_PER_CHAIN,
			   chain_vertices(outline, chain)->count - 1);
}

/*
 * 1 if the point is left of the line from a to b, -1 if it is right of it, and
 * 0 if rounding could decide.  The bound is 30 times the greatest error.
 */
static inline int
side_of(Vertex a, Vertex b, Vertex point)
{
	double left = (b.x - a.x) * (point.y - a.y);
	double right = (point.x - a.x) * (b.y - a.y);
	double bound = 1e-14 * (fabs(left) + fabs(right)) + DBL_MIN;

	return (left - right > bound) - (right - left > bound);
}

#endif
