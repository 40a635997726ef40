/*
 * curve.h
 *		The partition key of a converted table.
 */
#ifndef GRIDINDEX_CURVE_H
#define GRIDINDEX_CURVE_H

#include "fmgr.h"
#include "nodes/primnodes.h"

#include "layout/sample.h"

/* The key of shapes that are wider than the margin or have no usable box. */
#define OVERFLOW_KEY (-1)

/* A Hilbert curve through the centres of boxes. */
typedef struct Curve
{
	Rect frame;	   /* centres beyond it count as on its edge */
	double margin; /* the greatest width or height outside the overflow */
} Curve;

#define CURVE_ARGUMENTS 5

/* The first range has OVERFLOW_KEY alone, and the next starts at 0. */
typedef struct KeyRanges
{
	int count;
	int64 *starts;
} KeyRanges;

extern Curve curve_for(const Sample *sample, int32 srid, int32 cell_count);
extern int64 curve_key_of(const Curve *curve, Datum geometry, bool isnull,
						  Rect *box);
extern List *curve_to_arguments(const Curve *curve);
extern KeyRanges curve_cut(const Curve *curve, const Sample *sample,
						   int32 cell_count);
extern int range_of_key(const KeyRanges *ranges, int64 key);
extern Bitmapset *ranges_near(const Curve *curve, const KeyRanges *ranges,
							  const Rect *window);
extern double range_distance(const Curve *curve, const KeyRanges *ranges,
							 int range, const Rect *box);
extern Rect *range_boxes(const Curve *curve, const KeyRanges *ranges);

#endif
