/*
 * batches.h
 *		Joining an inner side that does not fit in memory.
 */
#ifndef GRIDINDEX_BATCHES_H
#define GRIDINDEX_BATCHES_H

#include "join/table.h"

/* Of a join's memory, inner rows may take this share. */
#define ROW_MEMORY_SHARE 0.6

typedef struct Batches Batches;

extern Batches *batches_create(Side *inner, Side *outer, JoinTable *full,
							   Size memory);
extern void batches_add_inner(Batches *batches, Size packed_size);
extern void batches_sort(Batches *batches);
extern uint32 batches_cut(Batches *batches, Size *unneeded);
extern JoinTable *batches_next_table(Batches *batches);
extern bool batches_defer_outer(Batches *batches, bool has_matched);
extern bool batches_next_outer(Batches *batches, bool *has_matched);
extern void batches_free(Batches *batches);

#endif
