/*
 * pack_page.c
 *		Writing the pages of an index that no one else can see yet.
 *
 * They go through shared buffers and WAL, so that a grid of a thousand cells
 * does not wait for a thousand calls of fsync().
 */
#include "postgres.h"

#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "build/pack.h"

/* Is it a plain one-column index with no pages beyond an empty index's one? */
bool
index_is_blank(Relation index)
{
	return index->rd_index->indnatts == 1 &&
		   RelationGetIndexPredicate(index) == NIL &&
		   index->rd_rel->relpersistence == RELPERSISTENCE_PERMANENT &&
		   RelationGetNumberOfBlocks(index) <= 1;
}

/* Write a page to a block, or for P_NEW to the end.  Returns the block. */
BlockNumber
write_index_page(Relation index, Page page, BlockNumber block)
{
	Buffer buffer = ReadBuffer(index, block);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	memcpy(BufferGetPage(buffer), page, BLCKSZ);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(index))
		log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();

	block = BufferGetBlockNumber(buffer);
	UnlockReleaseBuffer(buffer);
	return block;
}
