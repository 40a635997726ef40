/*
 * hilbert.h
 *		Positions along a Hilbert curve.
 */
#ifndef GRIDINDEX_HILBERT_H
#define GRIDINDEX_HILBERT_H

#include "geometry/rect.h"

#define HILBERT_AXIS_BITS 24
#define HILBERT_CODE_BITS (2 * HILBERT_AXIS_BITS)

extern void hilbert_init(void);
extern uint32 hilbert_scale(double value, double lo, double hi);
extern uint64 hilbert_encode(uint32 x, uint32 y);
extern uint64 hilbert_code(const Rect *frame, const Rect *box);

#endif
