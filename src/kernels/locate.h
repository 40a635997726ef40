/*
 * locate.h
 *		Where a point is in a shape.
 */
#ifndef GRIDINDEX_LOCATE_H
#define GRIDINDEX_LOCATE_H

#include "kernels/outline.h"

/* Where a point is.  In a raster, 0 marks a square that is not yet known. */
typedef enum Location
{
	LOCATION_OUTSIDE = 1,
	LOCATION_INSIDE,
	LOCATION_BOUNDARY,
	LOCATION_UNSURE /* within rounding of an edge, or ambiguous */
} Location;

/* Where the outlines of one side's shapes go. */
typedef struct ShapeMemory
{
	MemoryContext context;
	Size spare;			 /* bytes that their bands and rasters may still take */
	uint64 band_answers; /* how many points the bands have located */
} ShapeMemory;

/* An outline, and the memory that it is in. */
typedef struct Figure
{
	Outline *outline;
	ShapeMemory *memory;
} Figure;

extern Location locate_by_ray(const Outline *area, Vertex point,
							  const Polyline *ignored, uint32 *polygon);
extern Location locate_by_edges(Outline *area, Vertex point,
								ShapeMemory *memory);
extern Location locate_in_figure(Figure figure, Vertex point);

/*
 * Locate a point from which so many edges of lines lead away.  It is on their
 * boundary if an odd number of them end there.
 */
static inline Location
location_on_lines(int spokes)
{
	if (spokes == 0)
		return LOCATION_OUTSIDE;
	return spokes % 2 == 1 ? LOCATION_BOUNDARY : LOCATION_INSIDE;
}

/* Find the raster's square for a point in the area's box. */
static inline void
locate_square(const Outline *area, Vertex point, int32 *column, int32 *row)
{
	int32 last = area->raster_side - 1;

	*column =
		(int32) Min((point.x - area->box.xmin) * area->columns_per_unit, last);
	*row = (int32) Min((point.y - area->box.ymin) * area->rows_per_unit, last);
}

/*
 * Locate a point against the outline of a polygon or multipolygon.  Its bands
 * and raster may grow in the outline's memory context, by bytes that are taken
 * off the spare ones of "memory".
 */
static pg_attribute_always_inline Location
locate_point(Outline *area, Vertex point, ShapeMemory *memory)
{
	Rect spot = vertex_box(point);

	if (!rect_contains(&area->box, &spot))
	{
		/* Rounding may let PostGIS take a point beside a corner for inside. */
		bool is_beside = point.x >= area->box.xmin - area->margin &&
						 point.x <= area->box.xmax + area->margin &&
						 point.y >= area->box.ymin && point.y <= area->box.ymax;
		uint32 polygon;

		return unlikely(is_beside) ? locate_by_ray(area, point, NULL, &polygon)
								   : LOCATION_OUTSIDE;
	}
	if (area->raster)
	{
		int32 column;
		int32 row;
		uint8 known;

		locate_square(area, point, &column, &row);
		known = area->raster[row * area->raster_side + column];
		if (known == LOCATION_OUTSIDE || known == LOCATION_INSIDE)
			return (Location) known;
	}
	return locate_by_edges(area, point, memory);
}

#endif
