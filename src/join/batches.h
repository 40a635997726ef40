/*
 * batches.h
 *		Joining an inner side that does not fit in memory.
 */
#ifndef GRIDINDEX_BATCHES_H
#define GRIDINDEX_BATCHES_H

#include "join/table.h"

/* Of a join's memory, inner rows may take this share. */
#define ROW_MEMORY_SHARE 0.6

typedef struct JoinBatches JoinBatches;

extern JoinBatches *batches_create(JoinSide *inner, JoinSide *outer,
								   JoinTable *full, Size memory);
extern void batches_add_inner(JoinBatches *batches, Size packed_size);
extern void batches_sort(JoinBatches *batches);
extern uint32 batches_cut(JoinBatches *batches, Size *unneeded);
extern JoinTable *batches_next_table(JoinBatches *batches, bool needs_all);
extern uint64 batches_row_count(const JoinBatches *batches);
extern double batches_bytes(const JoinBatches *batches);
extern void batches_keep_matches(JoinBatches *batches, const JoinTable *table);
extern void batches_rewind(JoinBatches *batches);
extern bool batches_defer_outer(JoinBatches *batches, bool has_matched);
extern bool batches_next_outer(JoinBatches *batches, bool *has_matched);
extern void batches_free(JoinBatches *batches);

#endif
