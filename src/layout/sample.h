/*
 * sample.h
 *		A repeatable sample of bounding boxes.
 */
#ifndef GRIDINDEX_SAMPLE_H
#define GRIDINDEX_SAMPLE_H

#include "geometry/rect.h"

typedef struct Sample
{
	int32 count;
	Rect *boxes; /* not empty, but perhaps infinite */
} Sample;

typedef struct Sampler Sampler;

extern int32 sample_size_for(int64 cell_count);
extern Sampler *sampler_begin(int32 size);
extern void sampler_add(Sampler *sampler, const Rect *box);
extern Sample sampler_finish(Sampler *sampler);

#endif
