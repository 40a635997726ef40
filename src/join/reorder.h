/*
 * reorder.h
 *		Bringing a join's outer points into spatial order, a block at a time.
 */
#ifndef GRIDINDEX_REORDER_H
#define GRIDINDEX_REORDER_H

#include "join/side.h"

typedef struct Reorder Reorder;

/* Its part of a join's memory. */
static inline Size
reorder_memory(Size memory)
{
	return Min(memory / 8, (Size) 32 * 1024 * 1024);
}

extern Reorder *reorder_create(Side *side, Size memory);
extern bool reorder_next(Reorder *reorder, MemoryContext row_context);
extern void reorder_restart(Reorder *reorder);

#endif
