/*
 * bulk.h
 *		Locating many points in an area at once.
 */
#ifndef GRIDINDEX_BULK_H
#define GRIDINDEX_BULK_H

#include "kernels/outline.h"
#include "kernels/point_grid.h"

/* Points of a grid that may be partners of one shape.  None is listed twice. */
typedef struct FoundPoints
{
	uint32 *numbers; /* with room for all of the grid's */
	uint32 count;

	/* By number: LOCATION_INSIDE or LOCATION_UNSURE if listed, or else 0 */
	uint8 *locations;

	uint32 settled; /* candidates that are known to be inside or outside */
} FoundPoints;

extern void bulk_forget(FoundPoints *found);
extern void bulk_find_in_box(const PointGrid *grid, const Rect *box,
							 FoundPoints *found);
extern void bulk_locate(const PointGrid *grid, const Outline *area,
						FoundPoints *found);

#endif
