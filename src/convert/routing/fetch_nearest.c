/*
 * fetch_nearest.c
 *		Fetching a cell's rows in the order of their distance from a shape.
 *
 * This is the best-first search of an index scan that is ordered by <-> or <#>.
 * That calls PostGIS for each entry of each page that it reads, and queues them
 * all.  Here the keys give lower bounds without a call, and the queue holds
 * pages.  Every distance by which rows are ordered is still PostGIS's.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/gist_private.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "utils/float.h"
#include "utils/memutils.h"

#include "convert/routing/fetch.h"
#include "geometry/box_index.h"
#include "geometry/geom.h"
#include "nearest/nearest.h"

struct NearestFetch
{
	RowFetch rows;
	ExprState *origin;
	ExprState *distance;
};

/* A downlink, or a row. */
typedef struct RankedEntry
{
	double distance; /* a lower bound, until a row has been measured */
	ItemPointerData tid;
	bool is_measured;
} RankedEntry;

/* The entries of an index page that are still to be visited, at least one. */
typedef struct RankedPage
{
	pairingheap_node node;
	bool is_leaf;
	GistNSN lsn; /* when it was read */
	int count;
	RankedEntry entries[FLEXIBLE_ARRAY_MEMBER]; /* the nearest comes first */
} RankedPage;

struct NearestRows
{
	NearestFetch *fetch;
	MemoryContext context;
	FetchCell cell;
	IndexFetchTableData *heap;
	ItemPointerData fetched; /* the entry whose row is in the cell's slot */
	TupleTableSlot *output;

	Rect origin;
	double slack; /* how much nearer a row may be than its key */
	pairingheap *pages;
};

/*
 * Prepare to do the work of a stand-in's plan, or return NULL if that is more
 * than a scan of all rows by a geometry's distance.  The caller has made sure
 * that the plan's first sort key is the distance of the table's shapes from
 * another.
 */
NearestFetch *
nearest_fetch_prepare(Derived *table, const Plan *plan, EState *estate)
{
	const IndexScan *scan = (const IndexScan *) plan;
	NearestFetch *fetch;
	Relation index;
	bool is_readable;

	if (!fetch_suits(plan) || scan->indexqual != NIL ||
		list_length(scan->indexorderby) != 1)
		return NULL;
	index = index_open(scan->indexid, AccessShareLock);
	is_readable =
		index->rd_index->indnatts == 1 && box_index_is_readable(index);
	index_close(index, AccessShareLock);
	if (!is_readable)
		return NULL;

	fetch = palloc(sizeof(NearestFetch));
	fetch->rows = fetch_prepare(table, plan, estate, NULL);
	fetch->origin = ExecInitExpr(
		lsecond(linitial_node(OpExpr, scan->indexorderby)->args), NULL);
	fetch->distance = ExecInitExpr(linitial(scan->indexorderbyorig), NULL);
	return fetch;
}

/* How close a page's nearest entry is to being returned. */
static int
readiness(const RankedPage *page)
{
	return page->is_leaf + page->entries[0].is_measured;
}

/*
 * The queue has its greatest member first.  Ties go depth first, because a
 * large origin is at no distance from many keys.
 */
static int
compare_pages(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	const RankedPage *left = (const RankedPage *) a;
	const RankedPage *right = (const RankedPage *) b;

	if (left->entries[0].distance == right->entries[0].distance)
		return readiness(left) - readiness(right);
	return left->entries[0].distance < right->entries[0].distance ? 1 : -1;
}

/* Queue a page under its nearest entry, or free it if it has none left. */
static void
queue_page(NearestRows *rows, RankedPage *page)
{
	RankedEntry *entries = page->entries;
	RankedEntry nearest;
	int place = 0;

	if (page->count == 0)
	{
		pfree(page);
		return;
	}
	nearest = entries[0];
	for (int i = 1; i < page->count; i++)
	{
		if (entries[i].distance < nearest.distance)
			nearest = entries[place = i];
	}
	entries[place] = entries[0];
	entries[0] = nearest;
	pairingheap_add(rows->pages, &page->node);
}

/* The shapes outside cell 0 all have a box, but a key may still be odd. */
static double
bound_for(const NearestRows *rows, IndexTuple entry)
{
	Rect key;
	double bound;

	if (IndexTupleHasNulls(entry))
		return 0;
	key = box_index_key(entry);
	bound = plane_distance_at_least(&key, &rows->origin) - rows->slack;
	return bound > 0 ? bound : 0;
}

static RankedPage *
rank_entries(const NearestRows *rows, Buffer buffer)
{
	Page page = BufferGetPage(buffer);
	int count = GistPageIsDeleted(page) ? 0 : PageGetMaxOffsetNumber(page);
	bool skips_dead =
		!rows->fetch->rows.estate->es_snapshot->takenDuringRecovery;
	RankedPage *ranked =
		palloc(offsetof(RankedPage, entries) + count * sizeof(RankedEntry));

	ranked->is_leaf = GistPageIsLeaf(page);
	ranked->lsn = BufferGetLSNAtomic(buffer);
	ranked->count = 0;
	for (int i = 0; i < count; i++)
	{
		ItemId item = PageGetItemId(page, FirstOffsetNumber + i);
		IndexTuple entry = (IndexTuple) PageGetItem(page, item);

		if (!(skips_dead && ItemIdIsDead(item)))
			ranked->entries[ranked->count++] =
				(RankedEntry){bound_for(rows, entry), entry->t_tid, false};
	}
	return ranked;
}

static void
read_page(NearestRows *rows, BlockNumber block, GistNSN parent_lsn)
{
	while (block != InvalidBlockNumber)
	{
		Buffer buffer =
			box_index_lock_page(rows->cell.index, block, parent_lsn,
								cell_read_snapshot(&rows->cell.read), &block);
		RankedPage *page = rank_entries(rows, buffer);

		UnlockReleaseBuffer(buffer);
		queue_page(rows, page);
	}
}

/*
 * Start on a cell, for the parameters' present values.  Returns NULL to leave
 * it to the plan, as is due for cell 0 and for an origin without a box.
 */
NearestRows *
nearest_rows_open(NearestFetch *fetch, int position)
{
	ExprContext *context = fetch->rows.context;
	MemoryContext caller =
		MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	NearestRows start = {.fetch = fetch};
	NearestRows *rows;
	bool isnull;
	Datum shape;
	Geom origin;
	bool has_box = false;

	ResetExprContext(context);
	shape = ExecEvalExpr(fetch->origin, context, &isnull);
	if (position > 0 && !isnull)
	{
		geom_open(&origin, shape);
		has_box =
			geom_box(&origin, &start.origin) && rect_is_finite(&start.origin);
	}
	MemoryContextSwitchTo(caller);
	if (!has_box)
		return NULL;

	/* A stored box may be off on both axes, and <#> goes by the origin's too.
	 */
	start.slack = 2 * (grid_leeway(fetch->rows.table).drift +
					   geom_drift(&origin, &start.origin));
	start.origin = (Rect){float_at_or_below(start.origin.xmin),
						  float_at_or_below(start.origin.ymin),
						  float_at_or_above(start.origin.xmax),
						  float_at_or_above(start.origin.ymax)};
	start.context =
		AllocSetContextCreate(fetch->rows.estate->es_query_cxt,
							  "gridindex nearest rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(start.context);
	rows = memcpy(palloc(sizeof(NearestRows)), &start, sizeof(NearestRows));
	rows->cell = fetch_open_cell(&fetch->rows, position);
	rows->heap = table_index_fetch_begin(rows->cell.table);
	rows->output = MakeSingleTupleTableSlot(
		fetch->rows.output->pi_state.resultslot->tts_tupleDescriptor,
		&TTSOpsVirtual);
	rows->pages = pairingheap_allocate(compare_pages, NULL);
	cell_read_will_search(&rows->cell.read, rows->cell.index);
	pgstat_count_index_scan(rows->cell.index);
	read_page(rows, GIST_ROOT_BLKNO, InvalidXLogRecPtr);
	MemoryContextSwitchTo(caller);
	return rows;
}

/* Put an entry's row in the cell's slot.  Returns false if it is invisible. */
static bool
fetch_row(NearestRows *rows, ItemPointerData entry)
{
	if (ItemPointerIsValid(&rows->fetched) &&
		ItemPointerEquals(&rows->fetched, &entry))
		return true;
	ItemPointerSetInvalid(&rows->fetched);
	if (!cell_read_fetch(&rows->cell.read, rows->heap, entry, rows->cell.row))
		return false;
	rows->fetched = entry;
	return true;
}

/*
 * Replace an entry's bound by its row's distance.  Returns false if the row is
 * invisible, or the plan's filter rejects it.
 */
static bool
measure(NearestRows *rows, RankedEntry *entry)
{
	ExprContext *context = rows->fetch->rows.context;
	bool isnull;
	Datum distance;

	pgstat_count_index_tuples(rows->cell.index, 1);
	if (!fetch_row(rows, entry->tid))
		return false;
	pgstat_count_heap_fetch(rows->cell.index);
	ResetExprContext(context);
	context->ecxt_scantuple = rows->cell.row;
	if (!ExecQual(rows->fetch->rows.filter, context))
		return false;
	distance =
		ExecEvalExprSwitchContext(rows->fetch->distance, context, &isnull);
	entry->distance = isnull || isnan(DatumGetFloat8(distance))
						  ? get_float8_infinity()
						  : DatumGetFloat8(distance);
	entry->is_measured = true;
	return true;
}

/* The plan's next row, deformed, or NULL.  It lasts until the next call. */
TupleTableSlot *
nearest_rows_next(NearestRows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->context);
	TupleTableSlot *output = NULL;

	while (output == NULL && !pairingheap_is_empty(rows->pages))
	{
		RankedPage *page = (RankedPage *) pairingheap_remove_first(rows->pages);
		RankedEntry entry = page->entries[0];

		CHECK_FOR_INTERRUPTS();
		if (!page->is_leaf)
			read_page(rows, ItemPointerGetBlockNumber(&entry.tid), page->lsn);
		if (!page->is_leaf || entry.is_measured ||
			!measure(rows, &page->entries[0]))
			page->entries[0] = page->entries[--page->count];
		queue_page(rows, page);
		if (entry.is_measured && fetch_row(rows, entry.tid))
			output = fetch_project(&rows->fetch->rows, rows->cell.row);
	}
	MemoryContextSwitchTo(caller);

	/* The other cells share the RowFetch, so its output is copied. */
	return output ? ExecCopySlot(rows->output, output) : NULL;
}

/* Close and unlock the cell, and free the search. */
void
nearest_rows_close(NearestRows *rows)
{
	ExecDropSingleTupleTableSlot(rows->output);
	table_index_fetch_end(rows->heap);
	fetch_close_cell(&rows->cell);
	MemoryContextDelete(rows->context);
}
