/*
 * reorder.h
 *		Bringing a join's outer points into spatial order, a block at a time.
 */
#ifndef GRIDINDEX_REORDER_H
#define GRIDINDEX_REORDER_H

#include "join/side.h"

#define REORDER_MEMORY_SHARE 0.125

typedef struct Reorder Reorder;

extern Reorder *reorder_create(Side *side, MemoryContext context, Size memory);
extern bool reorder_next(Reorder *reorder, MemoryContext row_context);
extern void reorder_restart(Reorder *reorder);

#endif
