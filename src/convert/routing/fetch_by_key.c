/*
 * fetch_by_key.c
 *		Fetching the row of each key that the keys table has found.
 *
 * The stand-in's plan would look for all of a list of keys in each cell that
 * has one of them.  This looks for each key in its own cell alone.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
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
	 * search there finds both.  So the cell is listed here for the second.
	 */
	List *searched;
};

/* Is a cell's index one on the columns of the key, for all rows? */
static bool
is_index_of_key(const KeyLookup *search, Relation cell, Relation index)
{
	Relation key = search->index;

	if (index->rd_index->indnkeyatts != key->rd_index->indnkeyatts ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	for (int i = 0; i < key->rd_index->indnkeyatts; i++)
	{
		AttrNumber own = index->rd_index->indkey.values[i];
		AttrNumber other = key->rd_index->indkey.values[i];

		if (own == 0 || index->rd_opfamily[i] != key->rd_opfamily[i] ||
			index->rd_indcollation[i] != key->rd_indcollation[i] ||
			strcmp(NameStr(TupleDescAttr(cell->rd_att, own - 1)->attname),
				   NameStr(TupleDescAttr(search->keys->rd_att, other - 1)
							   ->attname)) != 0)
			return false;
	}
	return true;
}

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

/* Would the plan's index scan find just the rows of the keys that are found? */
static bool
finds_same_rows(const KeyLookup *search, List *values, const IndexScan *plan,
				EState *estate)
{
	Relation cell = table_open(
		exec_rt_fetch(plan->scan.scanrelid, estate)->relid, AccessShareLock);
	Relation index = index_open(plan->indexid, AccessShareLock);
	bool result = is_index_of_key(search, cell, index);
	ListCell *condition;

	foreach(condition, plan->indexqualorig)
		result =
			result && is_tested(search, values, plan, index, lfirst(condition));
	index_close(index, AccessShareLock);
	table_close(cell, AccessShareLock);
	return result;
}

/*
 * Prepare to do the work of a stand-in's plan, or return NULL if it is no scan
 * by the whole key of a search.  "values" are the search's expressions.
 */
KeyFetch *
key_fetch_prepare(KeyLookup *search, List *values, const Plan *plan,
				  EState *estate)
{
	Relation key = search->index;
	KeyFetch *fetch;

	if (!search->is_exact || !fetch_suits(plan) ||
		!finds_same_rows(search, values, (const IndexScan *) plan, estate))
		return NULL;
	fetch = palloc0(sizeof(KeyFetch));
	fetch->rows = fetch_prepare(search->table, plan, estate);
	fetch->search = search;
	fetch->column_count = key->rd_index->indnkeyatts;
	fetch->scan_keys = palloc(fetch->column_count * sizeof(ScanKeyData));
	for (int i = 0; i < fetch->column_count; i++)
	{
		Oid type = key->rd_opcintype[i];
		Oid equality = get_opfamily_member(key->rd_opfamily[i], type, type,
										   BTEqualStrategyNumber);

		ScanKeyEntryInitialize(&fetch->scan_keys[i], 0, (AttrNumber) (i + 1),
							   BTEqualStrategyNumber, type,
							   key->rd_indcollation[i], get_opcode(equality),
							   0);
	}
	return fetch;
}

/* Start on some values, as for key_search_start(). */
void
key_fetch_start(KeyFetch *fetch, List *values, ExprContext *context)
{
	fetch->has_more_keys = key_search_start(fetch->search, values, context,
											fetch->rows.estate->es_snapshot);
	fetch->has_more_rows = false;
	list_free(fetch->searched);
	fetch->searched = NIL;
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
									   fetch->rows.estate->es_snapshot,
									   fetch->column_count, 0);
	}
	for (int i = 0; i < fetch->column_count; i++)
	{
		bool isnull;

		fetch->scan_keys[i].sk_argument = slot_getattr(
			search->row, search->index->rd_index->indkey.values[i], &isnull);
		Assert(!isnull);
	}
	index_rescan(fetch->scan, fetch->scan_keys, fetch->column_count, NULL, 0);
	fetch->has_more_rows = true;
	fetch->has_found_row = false;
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
		else if (list_member_int(fetch->searched, position))
			fetch->searched = list_delete_int(fetch->searched, position);
		else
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
		fetch->has_more_rows = index_getnext_slot(
			fetch->scan, ForwardScanDirection, fetch->cell.row);
		if (!fetch->has_more_rows)
			continue;
		if (fetch->has_found_row)
			fetch->searched =
				lappend_int(fetch->searched, fetch->cell.position);
		fetch->has_found_row = true;
		output = fetch_output(&fetch->rows, fetch->cell.row);
	}
	MemoryContextSwitchTo(caller);
	return output;
}
