/*
 * fetch_by_key.c
 *		Fetching the row of each key that the keys table has found.
 *
 * The stand-in's plan would look for all of a list of keys in each cell that
 * has one of them.  This looks for each key in its own cell alone.
 *
 * Under row-level security that is also what makes the key's index safe to use:
 * no cell is asked for a key that the policies have not passed.  The rows come
 * in the order of the plan.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "convert/routing/fetch.h"

struct KeyFetch
{
	RowFetch rows;
	KeyLookup *search;
	int column_count;
	ScanKey scan_keys; /* an equality for each column of the key */

	/* The current search */
	bool has_more_keys;
	FetchCell cell;
	IndexScanDesc scan;
	bool has_more_rows; /* for the current key */
	bool has_found_row;

	/*
	 * A snapshot may see a key twice: in a row that another transaction has
	 * since deleted, and in one of our own.  If both are in one cell, the first
	 * search there finds both.  Then this is a copy of the key, to pass over it
	 * if it comes again.
	 */
	HeapTuple repeated;
};

/* Does the search of the keys test this condition of a scan of that index? */
static bool
is_tested(const KeyLookup *search, List *values, const IndexScan *plan,
		  Relation index, Expr *condition)
{
	Comparison test;

	if (!comparison_match(condition, plan->scan.scanrelid, &test))
		return false;
	for (int i = 0; i < search->key_count; i++)
	{
		const ScanKeyData *key = &search->scan_keys[i];

		if (index->rd_index->indkey.values[key->sk_attno - 1] == test.column &&
			key->sk_func.fn_oid == get_opcode(test.opno) &&
			equal(list_nth(values, search->positions[i]), test.value))
			return true;
	}
	return false;
}

/* A plan like this one that has as filters what the search does not test. */
static Plan *
with_untested_conditions(const KeyLookup *search, List *values,
						 const IndexScan *plan)
{
	IndexScan *copy =
		memcpy(palloc(sizeof(IndexScan)), plan, sizeof(IndexScan));
	Relation index = index_open(plan->indexid, AccessShareLock);
	List *untested = NIL;
	ListCell *condition;

	foreach(condition, plan->indexqualorig)
	{
		if (!is_tested(search, values, plan, index, lfirst(condition)))
			untested = lappend(untested, lfirst(condition));
	}
	index_close(index, AccessShareLock);
	copy->scan.plan.qual = list_concat(untested, plan->scan.plan.qual);
	return &copy->scan.plan;
}

/*
 * Prepare to do the work of a stand-in's plan for a node.  The plan scans a
 * twin of the search's index, and the search finds no nulls.  "values" are the
 * search's expressions.
 */
KeyFetch *
key_fetch_prepare(KeyLookup *search, List *values, const IndexScan *plan,
				  PlanState *node)
{
	KeyFetch *fetch = palloc0(sizeof(KeyFetch));

	/* Subplans need a node, which then must not promise them its own slot. */
	node->scanopsfixed = false;
	fetch->rows = fetch_prepare(search->table,
								with_untested_conditions(search, values, plan),
								node->state, node);
	fetch->search = search;
	search->is_backward = ScanDirectionIsBackward(plan->indexorderdir);
	fetch->column_count = search->index->rd_index->indnkeyatts;
	fetch->scan_keys = key_search_equalities(search);
	return fetch;
}

static void
forget_repeated_key(KeyFetch *fetch)
{
	if (fetch->repeated)
		heap_freetuple(fetch->repeated);
	fetch->repeated = NULL;
}

/* Start on some values, as for key_search_start(). */
void
key_fetch_start(KeyFetch *fetch, List *values, ExprContext *context)
{
	fetch->has_more_keys = key_search_start(fetch->search, values, context,
											fetch->rows.estate->es_snapshot);
	fetch->has_more_rows = false;
	forget_repeated_key(fetch);
}

/* The cell of the row that was fetched last. */
const FetchCell *
key_fetch_cell(const KeyFetch *fetch)
{
	return &fetch->cell;
}

/* Close the cell that is open, if any. */
void
key_fetch_stop(KeyFetch *fetch)
{
	if (fetch->cell.table == NULL)
		return;
	index_endscan(fetch->scan);
	fetch_close_cell(&fetch->cell);
}

/* Search a cell for the key that has just been found. */
static void
search_cell(KeyFetch *fetch, int position)
{
	const KeyLookup *search = fetch->search;

	if (position != fetch->cell.position)
		key_fetch_stop(fetch);
	if (fetch->cell.table == NULL)
	{
		fetch->cell = fetch_open_cell(&fetch->rows, position);
		fetch->scan = begin_index_scan(fetch->cell.table, fetch->cell.index,
									   cell_read_snapshot(&fetch->cell.read),
									   fetch->column_count, 0);
	}
	for (int i = 0; i < fetch->column_count; i++)
	{
		bool isnull;

		fetch->scan_keys[i].sk_argument = slot_getattr(
			search->row, search->index->rd_index->indkey.values[i], &isnull);
		Assert(!isnull);
	}
	cell_read_will_look_up(&fetch->cell.read);
	index_rescan(fetch->scan, fetch->scan_keys, fetch->column_count, NULL, 0);
	fetch->has_more_rows = true;
	fetch->has_found_row = false;
	forget_repeated_key(fetch);
}

/* Have the rows of the key that has just been found been fetched already? */
static bool
is_repeated_key(KeyFetch *fetch)
{
	const KeyLookup *search = fetch->search;
	bool result = fetch->repeated != NULL;

	for (int i = 0; result && i < fetch->column_count; i++)
	{
		AttrNumber column = search->index->rd_index->indkey.values[i];
		ScanKey equality = &fetch->scan_keys[i];
		bool isnull;

		result = DatumGetBool(
			FunctionCall2Coll(&equality->sk_func, equality->sk_collation,
							  heap_getattr(fetch->repeated, column,
										   search->keys->rd_att, &isnull),
							  slot_getattr(search->row, column, &isnull)));
	}
	return result;
}

/* Go on to the next key.  Returns false if there is none. */
static bool
search_next_key(KeyFetch *fetch)
{
	while (fetch->has_more_keys)
	{
		int position = key_search_next(fetch->search);

		if (position < 0)
			fetch->has_more_keys = false;
		else if (!is_repeated_key(fetch))
		{
			search_cell(fetch, position);
			return true;
		}
	}
	return false;
}

/*
 * The plan's next row, deformed, or NULL.  Unless "cell_ids" is NULL, this adds
 * the cells that it searches, in the query's memory.
 */
TupleTableSlot *
key_fetch_next(KeyFetch *fetch, Bitmapset **cell_ids)
{
	MemoryContext caller =
		MemoryContextSwitchTo(fetch->rows.estate->es_query_cxt);
	TupleTableSlot *output = NULL;

	while (output == NULL && (fetch->has_more_rows || search_next_key(fetch)))
	{
		if (cell_ids)
			*cell_ids = bms_add_member(
				*cell_ids,
				cells_of(fetch->rows.table)->ids[fetch->cell.position]);
		fetch->has_more_rows =
			cell_read_index_next(&fetch->cell.read, fetch->scan,
								 ForwardScanDirection, fetch->cell.row);
		if (!fetch->has_more_rows)
			continue;
		if (fetch->has_found_row)
			fetch->repeated = ExecCopySlotHeapTuple(fetch->search->row);
		fetch->has_found_row = true;
		output = fetch_output(&fetch->rows, fetch->cell.row);
	}
	MemoryContextSwitchTo(caller);
	return output;
}
