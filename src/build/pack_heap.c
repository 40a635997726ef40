/*
 * pack_heap.c
 *		Writing the pages of a table that no one else can see yet.
 *
 * A parallel worker may not insert rows, but it may write pages, as CLUSTER
 * does.  They go past shared buffers, so each is written once and none waits
 * for a flush of the WAL.  Logical decoding does not see them.
 *
 * The rows are frozen, as by COPY FREEZE, so no reader has to set hint bits.
 * That is safe because an abort discards the table's storage, and a snapshot
 * that is older than a build is turned away by the state row.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "access/xlogrecord.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "build/pack.h"

/* As many as one WAL record takes. */
#define BATCH_PAGES XLR_MAX_BLOCK_ID

struct HeapPacker
{
	Relation table;
	XLogRecPtr checkpoint; /* the latest one when we began */
	BlockNumber written;

	/* The last page of the batch is being filled. */
	int count;
	BlockNumber blocks[BATCH_PAGES];
	Page pages[BATCH_PAGES];
};

/*
 * Start on a table that was created or truncated in this subtransaction and has
 * no pages.  The packer goes with the current memory context.
 */
HeapPacker *
pack_heap_begin(Relation table)
{
	HeapPacker *packer = palloc0(sizeof(HeapPacker));

	/* Direct I/O needs aligned pages. */
	char *space =
		(char *) TYPEALIGN(BLCKSZ, palloc((Size) (BATCH_PAGES + 1) * BLCKSZ));

	if (RelationGetNumberOfBlocks(table) > 0)
		elog(ERROR, "table \"%s\" already has pages",
			 RelationGetRelationName(table));
	packer->table = table;
	packer->checkpoint = GetRedoRecPtr();
	for (int i = 0; i < BATCH_PAGES; i++)
		packer->pages[i] = space + (Size) i * BLCKSZ;
	return packer;
}

static void
write_batch(HeapPacker *packer)
{
	CHECK_FOR_INTERRUPTS();
	if (RelationNeedsWAL(packer->table))
		log_newpages(storage_of(packer->table), MAIN_FORKNUM, packer->count,
					 packer->blocks, packer->pages, true);
	for (int i = 0; i < packer->count; i++)
	{
		PageSetChecksumInplace(packer->pages[i], packer->blocks[i]);
		smgrextend(RelationGetSmgr(packer->table), MAIN_FORKNUM,
				   packer->blocks[i], packer->pages[i], false);
	}
	packer->written += packer->count;
	packer->count = 0;
}

static Page
page_with_room(HeapPacker *packer, Size size)
{
	Page page;

	if (packer->count > 0 &&
		PageGetHeapFreeSpace(packer->pages[packer->count - 1]) >= size)
		return packer->pages[packer->count - 1];

	if (packer->count == BATCH_PAGES)
		write_batch(packer);
	packer->blocks[packer->count] = packer->written + packer->count;
	page = packer->pages[packer->count++];
	PageInit(page, BLCKSZ, 0);
	PageSetAllVisible(page);
	return page;
}

/*
 * Add a newly formed row, and set its t_self.  Any toasted value must be in the
 * table's own TOAST table.
 */
void
pack_heap_add(HeapPacker *packer, HeapTuple row)
{
	HeapTupleHeader header = row->t_data;
	Size size = MAXALIGN(row->t_len);
	Page page;

	if (size > MaxHeapTupleSize)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row is too big: size %zu, maximum size %zu", size,
					   MaxHeapTupleSize));
	page = page_with_room(packer, size);
	ItemPointerSet(&row->t_self, packer->blocks[packer->count - 1],
				   OffsetNumberNext(PageGetMaxOffsetNumber(page)));

	header->t_choice.t_heap = (HeapTupleFields){.t_xmin = FrozenTransactionId};
	header->t_infomask &= ~HEAP_XACT_MASK;
	header->t_infomask |= HEAP_XMIN_FROZEN | HEAP_XMAX_INVALID;
	header->t_ctid = row->t_self;
	if (PageAddItem(page, (Item) header, row->t_len, InvalidOffsetNumber, false,
					true) == InvalidOffsetNumber)
		elog(ERROR, "could not add a row to a page");
}

/* Write the pages that are left. */
void
pack_heap_end(HeapPacker *packer)
{
	if (packer->count == 0)
		return;
	write_batch(packer);

	/*
	 * The next checkpoint syncs what we wrote.  But one that began meanwhile
	 * may have missed a page whose WAL record recovery will no longer replay.
	 */
	if (GetRedoRecPtr() != packer->checkpoint)
		smgrimmedsync(RelationGetSmgr(packer->table), MAIN_FORKNUM);
}
