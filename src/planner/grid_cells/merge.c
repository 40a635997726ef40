/*
 * merge.c
 *		Merging the ordered rows of a GridCells node's cells.
 *
 * Each cell is in a heap, under the sort key of its next row.  If the cell is
 * not started yet, that key may be any lower bound.  If the order is that of a
 * converted table's key, a cell stays out until the keys table has named it.
 *
 * Only a few cells stay open.  Each of the others is opened for a batch of rows
 * at a time, and skips those that it gave before.  A batch ends where the sort
 * key changes, so those are the same rows even if the cell was rewritten in the
 * meantime.  Batches double in size, so the skipping at most doubles the work.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "optimizer/tlist.h"
#include "utils/datum.h"
#include "utils/sortsupport.h"
#include "utils/tuplestore.h"

#include "derived/access.h"
#include "planner/grid_cells/node.h"

#define MOST_OPEN_CELLS 8
#define LEAST_BATCH_ROWS 16

/* Reading this many keys takes nearly as long as a cell's first row does. */
#define KEYS_PER_PEEK 16

/* A cell that is being merged, by its run or else in batches. */
typedef struct CellStream
{
	TupleTableSlot *row; /* its next; NULL until it is started */
	CellRun *run;

	Tuplestorestate *batch;
	TupleTableSlot *batch_row;
	int64 rows_batched;
	bool is_last_batch;
} CellStream;

struct CellsMerge
{
	CellsScan *scan;
	TupleDesc columns;
	int key_count;
	SortSupport order;
	NullableDatum *keys;  /* by position and then by sort key */
	CellStream **streams; /* by position */
	binaryheap *heap;

	/* If the order is by distance, and the cells' bounds are known */
	ExprState *origin;
	NearestCells *nearest;

	/* The current scan, in the memory of its key_context */
	List *started;
	int open_count;
	bool lists_nearest; /* the heap has only the next of the unstarted cells */
	bool has_returned;	/* the row of the heap's first cell */
	Bitmapset *unnamed; /* the cells that wait for one of their keys */
	int next_named;		/* the cell of the next key */
	int64 keys_left;	/* before we peek at those cells instead */
};

static int
compare_cells(Datum a, Datum b, void *arg)
{
	const CellsMerge *merge = arg;
	const NullableDatum *left =
		&merge->keys[DatumGetInt32(a) * merge->key_count];
	const NullableDatum *right =
		&merge->keys[DatumGetInt32(b) * merge->key_count];
	int order = 0;

	/* The heap has its greatest member first. */
	for (int i = 0; order == 0 && i < merge->key_count; i++)
		order =
			ApplySortComparator(right[i].value, right[i].isnull, left[i].value,
								left[i].isnull, &merge->order[i]);
	return order;
}

/*
 * A search of the keys in the order of a merge's first sort key, or NULL.  The
 * arguments are as for key_order_begin(), and "columns" are those of the rows.
 */
KeyLookup *
find_ordered_keys(Derived *table, Relation parent, KeyLookup *search,
				  List *columns, List *order)
{
	List *first = linitial(order);
	Expr *key = list_nth(columns, (int) list_nth_oid(first, ORDER_POSITION));

	while (IsA(key, RelabelType))
		key = ((RelabelType *) key)->arg;
	if (!IsA(key, Var) || ((Var *) key)->varattno <= 0 ||
		!table->kind->partitions_source)
		return NULL;
	return key_order_begin(table, parent, search,
						   &(KeyOrder){((Var *) key)->varattno,
									   list_nth_oid(first, ORDER_OPERATOR),
									   list_nth_oid(first, ORDER_COLLATION),
									   list_nth_oid(first, ORDER_NULLS_FIRST)});
}

/* Prepare to merge by the members of a node's CELLS_ORDER and CELLS_ORIGIN. */
CellsMerge *
merge_create(CellsScan *scan, List *order, List *origin)
{
	const CustomScan *plan = (CustomScan *) scan->node.ss.ps.plan;
	CellsMerge *merge = palloc0(sizeof(CellsMerge));
	int count = scan->cells.count;
	ListCell *cell;

	merge->scan = scan;
	merge->columns = scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	merge->key_count = list_length(order);
	merge->order = palloc0(merge->key_count * sizeof(SortSupportData));
	foreach(cell, order)
	{
		SortSupport key = &merge->order[foreach_current_index(cell)];

		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_attno =
			(AttrNumber) (list_nth_oid(lfirst(cell), ORDER_POSITION) + 1);
		key->ssup_collation = list_nth_oid(lfirst(cell), ORDER_COLLATION);
		key->ssup_nulls_first = list_nth_oid(lfirst(cell), ORDER_NULLS_FIRST);
		PrepareSortSupportFromOrderingOp(
			list_nth_oid(lfirst(cell), ORDER_OPERATOR), key);
	}
	merge->keys =
		palloc((Size) count * merge->key_count * sizeof(NullableDatum));
	merge->streams = palloc0(count * sizeof(CellStream *));
	merge->heap = binaryheap_allocate(count, compare_cells, merge);
	scan->ordered_keys = find_ordered_keys(
		scan->table, scan->parent, scan->search,
		get_tlist_exprs(plan->custom_scan_tlist, true), order);
	if (origin != NIL && derived_staleness(scan->table) == NULL)
	{
		merge->origin = ExecInitExpr(linitial(origin), &scan->node.ss.ps);
		merge->nearest = nearest_cells_begin(
			scan->table, linitial(origin), scan->node.ss.ps.state->es_snapshot);
	}
	return merge;
}

static NullableDatum
key_of(const CellsMerge *merge, const TupleTableSlot *row, int key)
{
	int column = merge->order[key].ssup_attno - 1;

	return (NullableDatum){row->tts_values[column], row->tts_isnull[column]};
}

static bool
have_equal_keys(const CellsMerge *merge, const TupleTableSlot *a,
				const TupleTableSlot *b)
{
	for (int i = 0; i < merge->key_count; i++)
	{
		NullableDatum left = key_of(merge, a, i);
		NullableDatum right = key_of(merge, b, i);

		if (ApplySortComparator(left.value, left.isnull, right.value,
								right.isnull, &merge->order[i]) != 0)
			return false;
	}
	return true;
}

static void
read_batch(CellsMerge *merge, int position)
{
	CellStream *stream = merge->streams[position];
	CellRun *run = cell_run_start(merge->scan, position);
	int64 enough = Max(2 * stream->rows_batched, LEAST_BATCH_ROWS);
	int64 count = 0;
	TupleTableSlot *row;

	ExecClearTuple(stream->batch_row);
	tuplestore_clear(stream->batch);
	while ((row = cell_run_next(run)) &&
		   (count < enough || have_equal_keys(merge, row, stream->batch_row)))
	{
		if (++count > stream->rows_batched)
			tuplestore_puttupleslot(stream->batch, row);
		if (count == enough)
			slot_getallattrs(ExecCopySlot(stream->batch_row, row));
	}
	stream->rows_batched = count;
	stream->is_last_batch = row == NULL;
	if (count > 0)
		hold_cell(merge->scan, position);
	cell_run_finish(merge->scan, run);
}

static TupleTableSlot *
next_in_batches(CellsMerge *merge, int position)
{
	CellStream *stream = merge->streams[position];

	while (
		!tuplestore_gettupleslot(stream->batch, true, false, stream->batch_row))
	{
		if (stream->is_last_batch)
			return NULL;
		read_batch(merge, position);
	}
	slot_getallattrs(stream->batch_row);
	return stream->batch_row;
}

static CellStream *
start_stream(CellsMerge *merge, int position)
{
	CellsScan *scan = merge->scan;
	MemoryContext caller =
		MemoryContextSwitchTo(scan->key_context->ecxt_per_tuple_memory);
	CellStream *stream = merge->streams[position] = palloc0(sizeof(CellStream));

	merge->started = lappend_int(merge->started, position);
	if (merge->open_count < MOST_OPEN_CELLS)
	{
		stream->run = cell_run_start(scan, position);
		merge->open_count++;
	}
	else
	{
		stream->batch = tuplestore_begin_heap(
			false, false, Max(work_mem / scan->cells.count, 64));
		stream->batch_row =
			MakeSingleTupleTableSlot(merge->columns, &TTSOpsMinimalTuple);
	}
	MemoryContextSwitchTo(caller);
	return stream;
}

static void
end_stream(CellsMerge *merge, int position)
{
	CellStream *stream = merge->streams[position];

	if (stream == NULL)
		return;
	if (stream->run)
	{
		cell_run_finish(merge->scan, stream->run);
		merge->open_count--;
	}
	else
	{
		ExecDropSingleTupleTableSlot(stream->batch_row);
		tuplestore_end(stream->batch);
	}
	merge->streams[position] = NULL;
}

/* Take a cell's sort key from its next row.  Returns false if it has none. */
static bool
advance_cell(CellsMerge *merge, int position)
{
	CellStream *stream = merge->streams[position]
							 ? merge->streams[position]
							 : start_stream(merge, position);

	stream->row = stream->run ? cell_run_next(stream->run)
							  : next_in_batches(merge, position);
	if (stream->row == NULL)
	{
		end_stream(merge, position);
		return false;
	}
	for (int i = 0; i < merge->key_count; i++)
		merge->keys[position * merge->key_count + i] =
			key_of(merge, stream->row, i);
	return true;
}

/* Enter a cell in the heap under its first row, and close it again. */
static void
peek_at_cell(CellsMerge *merge, int position)
{
	NullableDatum *keys = &merge->keys[position * merge->key_count];

	if (!advance_cell(merge, position))
		return;
	for (int i = 0; i < merge->key_count; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(merge->columns, merge->order[i].ssup_attno - 1);

		if (!keys[i].isnull && column->attlen == -1)
			keys[i].value =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(keys[i].value));
		else if (!keys[i].isnull)
			keys[i].value =
				datumCopy(keys[i].value, column->attbyval, column->attlen);
	}
	end_stream(merge, position);
	binaryheap_add_unordered(merge->heap, Int32GetDatum(position));
}

static void
peek_at_cells(CellsMerge *merge, const Bitmapset *positions)
{
	MemoryContext caller =
		MemoryContextSwitchTo(merge->scan->key_context->ecxt_per_tuple_memory);

	for (int i = -1; (i = bms_next_member(positions, i)) >= 0;)
		peek_at_cell(merge, i);
	binaryheap_build(merge->heap);
	MemoryContextSwitchTo(caller);
}

/* Could the row of the next key come before that of the heap's first cell? */
static bool
next_key_is_due(const CellsMerge *merge)
{
	NullableDatum key = key_order_value(merge->scan->ordered_keys);
	NullableDatum first;

	if (binaryheap_empty(merge->heap))
		return true;
	first = merge->keys[DatumGetInt32(binaryheap_first(merge->heap)) *
						merge->key_count];
	return ApplySortComparator(key.value, key.isnull, first.value, first.isnull,
							   &merge->order[0]) <= 0;
}

/* Read the keys up to the heap's first row, and start the cells they name. */
static void
follow_keys(CellsMerge *merge)
{
	while (!bms_is_empty(merge->unnamed) && merge->next_named >= 0 &&
		   next_key_is_due(merge))
	{
		int position = merge->next_named;

		if (--merge->keys_left < 0)
		{
			peek_at_cells(merge, merge->unnamed);
			merge->unnamed = NULL;
			return;
		}
		if (bms_is_member(position, merge->unnamed))
		{
			merge->unnamed = bms_del_member(merge->unnamed, position);
			if (advance_cell(merge, position))
				binaryheap_add(merge->heap, Int32GetDatum(position));
		}
		merge->next_named = key_search_next(merge->scan->ordered_keys);
	}
}

static void
begin_keys(CellsMerge *merge)
{
	CellsScan *scan = merge->scan;

	if (!key_search_start(scan->ordered_keys, scan->key_values,
						  scan->key_context,
						  scan->node.ss.ps.state->es_snapshot))
		return;
	merge->unnamed = bms_copy(scan->wanted);
	merge->keys_left = (int64) bms_num_members(scan->wanted) * KEYS_PER_PEEK;
	merge->next_named = key_search_next(scan->ordered_keys);
	follow_keys(merge);
}

static void
add_next_nearest(CellsMerge *merge)
{
	double bound;
	int position = nearest_cells_next(merge->nearest, &bound);

	if (position < 0)
		return;
	merge->keys[position] = (NullableDatum){Float8GetDatum(bound), false};
	binaryheap_add(merge->heap, Int32GetDatum(position));
}

/* Start on the node's wanted cells, in the memory of its key_context. */
void
merge_begin(CellsMerge *merge)
{
	CellsScan *scan = merge->scan;
	bool isnull = true;
	Datum origin = merge->nearest && !bms_is_empty(scan->wanted)
					   ? ExecEvalExpr(merge->origin, scan->key_context, &isnull)
					   : 0;

	merge->lists_nearest =
		!isnull &&
		nearest_cells_start(merge->nearest, origin,
							scan->search || scan->window != NIL ? scan->wanted
																: NULL);
	if (merge->lists_nearest)
		add_next_nearest(merge);
	else if (scan->ordered_keys)
		begin_keys(merge);
	else
		peek_at_cells(merge, scan->wanted);
}

/* The next row in order, deformed, or NULL. */
TupleTableSlot *
merge_next(CellsMerge *merge)
{
	while (!binaryheap_empty(merge->heap))
	{
		int first = DatumGetInt32(binaryheap_first(merge->heap));
		bool is_new = merge->streams[first] == NULL;

		if (!is_new && !merge->has_returned)
		{
			merge->has_returned = true;
			hold_cell(merge->scan, first);
			return merge->streams[first]->row;
		}
		merge->has_returned = false;
		if (advance_cell(merge, first))
			binaryheap_replace_first(merge->heap, Int32GetDatum(first));
		else
			binaryheap_remove_first(merge->heap);
		if (is_new && merge->lists_nearest)
			add_next_nearest(merge);
		follow_keys(merge);
	}
	return NULL;
}

/* Stop the current scan, if any, before its memory is reset. */
void
merge_end(CellsMerge *merge)
{
	ListCell *cell;

	foreach(cell, merge->started)
		end_stream(merge, lfirst_int(cell));
	merge->started = NIL;
	merge->unnamed = NULL;
	merge->has_returned = false;
	binaryheap_reset(merge->heap);
}
