/*
 * box_search.c
 *		Searching a heap table by PostGIS's default index on a geometry.
 *
 * This finds the rows that an index scan for && would.  But it compares the
 * keys itself, which spares two function calls for each, and tells which rows
 * lie well inside the window.  And a cell's rows are in the order of its index,
 * so it locks each heap page once for all of them.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "geometry/box_index.h"
#include "planner/box_search.h"

typedef struct PendingPage
{
	BlockNumber block;
	GistNSN parent_lsn; /* when its downlink was read */
} PendingPage;

typedef struct BoxHit
{
	ItemPointerData tid; /* invalid once it has proved invisible */
	bool is_sure;
} BoxHit;

struct BoxSearch
{
	CellRead *read;
	Relation index;
	Rect box;
	SureArea sure;

	PendingPage *pending; /* a stack */
	int pending_count;
	int pending_capacity;

	/* Those from "next" up to "checked" are on the pinned heap page. */
	BoxHit hits[MaxIndexTuplesPerPage];
	int hit_count;
	int next;
	int checked;
	Buffer buffer;
	HeapTupleData row;
};

/* "index" must be of PostGIS's default kind, for geometry or geography. */
bool
box_search_is_possible(Relation table, Relation index)
{
	return table->rd_tableam == GetHeapamTableAmRoutine() &&
		   box_index_is_readable(index);
}

/* One serves any number of searches in turn. */
BoxSearch *
box_search_create(void)
{
	BoxSearch *search = palloc(sizeof(BoxSearch));

	search->pending_capacity = 32;
	search->pending = palloc(search->pending_capacity * sizeof(PendingPage));
	search->buffer = InvalidBuffer;
	return search;
}

static void
push_page(BoxSearch *search, BlockNumber block, GistNSN parent_lsn)
{
	if (search->pending_count == search->pending_capacity)
	{
		search->pending_capacity *= 2;
		search->pending = repalloc(search->pending, search->pending_capacity *
														sizeof(PendingPage));
	}
	search->pending[search->pending_count++] = (PendingPage){block, parent_lsn};
}

/* Look for rows whose cached boxes meet a box.  The caller has both locked. */
void
box_search_start(BoxSearch *search, CellRead *read, Relation index,
				 const Rect *box, const SureArea *sure)
{
	Assert(!BufferIsValid(search->buffer));
	cell_read_will_search(read, index);
	search->read = read;
	search->index = index;
	search->box = *box;
	search->sure = *sure;
	search->row.t_tableOid = RelationGetRelid(read->cell);
	search->pending_count = search->hit_count = 0;
	search->next = search->checked = 0;
	push_page(search, GIST_ROOT_BLKNO, InvalidXLogRecPtr);
	pgstat_count_index_scan(index);
}

/* Let go of the last row's page. */
void
box_search_stop(BoxSearch *search)
{
	if (BufferIsValid(search->buffer))
		ReleaseBuffer(search->buffer);
	search->buffer = InvalidBuffer;
}

/* Does an entry's key meet the box?  An empty one does not. */
static inline bool
entry_meets(IndexTuple entry, const Rect *box, Rect *key)
{
	if (IndexTupleHasNulls(entry))
		return false;
	*key = box_index_key(entry);
	return (key->xmin <= box->xmax) & !(key->xmax < box->xmin) &
		   !(key->ymin > box->ymax) & !(key->ymax < box->ymin);
}

static void
read_leaf(BoxSearch *search, Page page)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	bool skips_dead = !search->read->snapshot->takenDuringRecovery;
	const Rect box = search->box;
	const SureArea sure = search->sure;
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		IndexTuple entry = (IndexTuple) PageGetItem(page, item);
		Rect key;

		if (entry_meets(entry, &box, &key) &&
			!(skips_dead && ItemIdIsDead(item)))
			search->hits[count++] =
				(BoxHit){entry->t_tid, sure.meeting_suffices
										   ? rects_intersect(&sure.box, &key)
										   : rect_contains(&sure.box, &key)};
	}
	search->hit_count = count;
	search->next = search->checked = 0;
	pgstat_count_index_tuples(search->index, count);
}

/* The last goes on the stack first, so that the heap is read forward. */
static void
read_downlinks(BoxSearch *search, Page page, GistNSN lsn)
{
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page);
		 offset >= FirstOffsetNumber; offset--)
	{
		IndexTuple entry =
			(IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
		Rect key;

		if (entry_meets(entry, &search->box, &key))
			push_page(search, ItemPointerGetBlockNumber(&entry->t_tid), lsn);
	}
}

static void
read_index_page(BoxSearch *search)
{
	PendingPage wanted = search->pending[--search->pending_count];
	BlockNumber missed;
	Buffer buffer =
		box_index_lock_page(search->index, wanted.block, wanted.parent_lsn,
							cell_read_snapshot(search->read), &missed);
	Page page = BufferGetPage(buffer);

	if (missed != InvalidBlockNumber)
		push_page(search, missed, wanted.parent_lsn);
	if (!GistPageIsLeaf(page))
		read_downlinks(search, page, BufferGetLSNAtomic(buffer));
	else if (!GistPageIsDeleted(page))
		read_leaf(search, page);
	UnlockReleaseBuffer(buffer);
}

/*
 * Pin the next hit's heap page, and find the visible version for each of the
 * hits that follow on that page.
 */
static void
check_heap_page(BoxSearch *search)
{
	BlockNumber block =
		ItemPointerGetBlockNumber(&search->hits[search->next].tid);
	Buffer previous = search->buffer;
	Page page;
	bool is_all_visible;

	cell_read_will_fetch(search->read, block);
	search->buffer = ReleaseAndReadBuffer(previous, search->read->cell, block);
	page = BufferGetPage(search->buffer);
	if (search->buffer != previous)
		heap_page_prune_opt(search->read->cell, search->buffer);

	LockBuffer(search->buffer, BUFFER_LOCK_SHARE);

	/* A standby cannot trust the mark, and SERIALIZABLE locks each row. */
	is_all_visible = PageIsAllVisible(page) &&
					 !search->read->snapshot->takenDuringRecovery &&
					 !IsolationIsSerializable();
	for (; search->checked < search->hit_count; search->checked++)
	{
		ItemPointer tid = &search->hits[search->checked].tid;
		OffsetNumber offset = ItemPointerGetOffsetNumber(tid);

		if (ItemPointerGetBlockNumber(tid) != block)
			break;
		if (!(is_all_visible && offset <= PageGetMaxOffsetNumber(page) &&
			  ItemIdIsNormal(PageGetItemId(page, offset))) &&
			!cell_read_hot_search(search->read, tid, search->buffer,
								  &search->row))
			ItemPointerSetInvalid(tid);
	}
	LockBuffer(search->buffer, BUFFER_LOCK_UNLOCK);
}

/*
 * The next visible row, or NULL.  It lasts until the next call, and "is_sure"
 * says whether it is in the SureArea.
 */
HeapTuple
box_search_next(BoxSearch *search, bool *is_sure)
{
	for (;;)
	{
		while (search->next < search->checked)
		{
			const BoxHit *hit = &search->hits[search->next++];
			Page page = BufferGetPage(search->buffer);
			ItemId item;

			if (!ItemPointerIsValid(&hit->tid))
				continue;
			item = PageGetItemId(page, ItemPointerGetOffsetNumber(&hit->tid));
			search->row.t_data = (HeapTupleHeader) PageGetItem(page, item);
			search->row.t_len = ItemIdGetLength(item);
			search->row.t_self = hit->tid;
			*is_sure = hit->is_sure;
			pgstat_count_heap_fetch(search->index);
			return &search->row;
		}
		CHECK_FOR_INTERRUPTS();
		if (search->next < search->hit_count)
			check_heap_page(search);
		else if (search->pending_count > 0)
			read_index_page(search);
		else
			return NULL;
	}
}
