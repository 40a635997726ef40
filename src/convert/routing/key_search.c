/*
 * key_search.c
 *		From conditions on a converted table's key to the cells of its rows.
 *
 * The keys table has each row's cell, and is written in the same transaction as
 * the row.  So under one snapshot it names exactly the cells in which a scan
 * would find something, whatever has moved since.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/indexes.h"
#include "base/relation.h"
#include "convert/routing/routing.h"
#include "derived/access.h"
#include "serializable/predicate_locks.h"

/* After this many keys for each cell, it is cheaper to read all the cells. */
#define MOST_KEYS_PER_CELL 4

/* How many KeyMatches are remembered for a table. */
#define MOST_MATCHES 8

/* The index that was chosen for some tests, which each statement asks anew. */
typedef struct KeyMatch
{
	List *tests;
	Oid twin;
	Oid index;
	KeyLookup search; /* with nothing open */
} KeyMatch;

/* Add a scan key, if a test suits a column of the index.  Is it an equality? */
static bool
add_scan_key(KeyLookup *search, int column, List *test, int position)
{
	Relation index = search->index;
	Oid opno = list_nth_oid(test, KEY_TEST_OPERATOR);
	Oid collation = index->rd_indcollation[column];
	int strategy;
	Oid left;
	Oid right;

	if (!op_in_opfamily(opno, index->rd_opfamily[column]) ||
		(OidIsValid(collation) &&
		 collation != list_nth_oid(test, KEY_TEST_COLLATION)))
		return false;
	get_op_opfamily_properties(opno, index->rd_opfamily[column], false,
							   &strategy, &left, &right);
	ScanKeyEntryInitialize(&search->scan_keys[search->key_count],
						   list_nth_oid(test, KEY_TEST_IS_ANY) ? SK_SEARCHARRAY
															   : 0,
						   (AttrNumber) (column + 1), strategy, right,
						   collation, get_opcode(opno), 0);
	search->positions[search->key_count++] = position;
	return strategy == BTEqualStrategyNumber;
}

/* The number that a column of the keys table has in the table or in a cell. */
static AttrNumber
column_in(Oid relid, const KeyLookup *search, AttrNumber column)
{
	if (column <= 0)
		return InvalidAttrNumber;
	return get_attnum(
		relid,
		NameStr(TupleDescAttr(search->keys->rd_att, column - 1)->attname));
}

/* Use the tests on the leading columns of an index of the keys table. */
static void
match_index(KeyLookup *search, List *tests)
{
	Relation index = search->index;

	search->scan_keys = palloc(list_length(tests) * sizeof(ScanKeyData));
	search->positions = palloc(list_length(tests) * sizeof(int));
	search->is_exact = true;
	for (int i = 0; search->is_exact && i < index->rd_index->indnkeyatts; i++)
	{
		AttrNumber column = column_in(search->table->source, search,
									  index->rd_index->indkey.values[i]);
		ListCell *cell;

		search->is_exact = false;
		foreach(cell, tests)
		{
			if (list_nth_oid(lfirst(cell), KEY_TEST_COLUMN) == (Oid) column &&
				search->key_count < list_length(tests))
				search->is_exact |= add_scan_key(search, i, lfirst(cell),
												 foreach_current_index(cell));
		}
	}
}

/* Is an index of a cell on the columns of the search's key, for all rows? */
bool
key_search_has_twin(const KeyLookup *search, Oid index)
{
	Relation twin = index_open(index, AccessShareLock);
	Relation key = search->index;
	bool result = twin->rd_index->indnkeyatts == key->rd_index->indnkeyatts &&
				  RelationGetIndexPredicate(twin) == NIL;

	for (int i = 0; result && i < key->rd_index->indnkeyatts; i++)
	{
		AttrNumber column = key->rd_index->indkey.values[i];

		result = column > 0 && twin->rd_opfamily[i] == key->rd_opfamily[i] &&
				 twin->rd_indcollation[i] == key->rd_indcollation[i] &&
				 twin->rd_indoption[i] == key->rd_indoption[i] &&
				 twin->rd_index->indkey.values[i] ==
					 column_in(twin->rd_index->indrelid, search, column);
	}
	index_close(twin, AccessShareLock);
	return result;
}

/* An equality for each column of the search's key, with no argument yet. */
ScanKey
key_search_equalities(const KeyLookup *search)
{
	Relation key = search->index;
	ScanKey keys = palloc(key->rd_index->indnkeyatts * sizeof(ScanKeyData));

	for (int i = 0; i < key->rd_index->indnkeyatts; i++)
	{
		Oid type = key->rd_opcintype[i];
		Oid equality = get_opfamily_member(key->rd_opfamily[i], type, type,
										   BTEqualStrategyNumber);

		ScanKeyEntryInitialize(
			&keys[i], 0, (AttrNumber) (i + 1), BTEqualStrategyNumber, type,
			key->rd_indcollation[i], get_opcode(equality), 0);
	}
	return keys;
}

/* Copy a search that has not run into the current memory context. */
static void
copy_search(KeyLookup *to, const KeyLookup *from)
{
	*to = *from;
	to->scan_keys = palloc(from->key_count * sizeof(ScanKeyData));
	to->positions = palloc(from->key_count * sizeof(int));
	for (int i = 0; i < from->key_count; i++)
	{
		to->positions[i] = from->positions[i];
		to->scan_keys[i] = from->scan_keys[i];
		fmgr_info_copy(&to->scan_keys[i].sk_func, &from->scan_keys[i].sk_func,
					   CurrentMemoryContext);
	}
}

static void
remember_match(const KeyLookup *search, List *tests, Oid twin)
{
	List **matches = cells_of(search->table)->key_matches;
	MemoryContext caller;
	KeyMatch *match;

	if (list_length(*matches) >= MOST_MATCHES)
		return;
	caller = MemoryContextSwitchTo(search->table->context);
	match = palloc(sizeof(KeyMatch));
	match->tests = copyObjectImpl(tests);
	match->twin = twin;
	match->index = RelationGetRelid(search->index);
	copy_search(&match->search, search);
	match->search.keys = match->search.index = NULL;
	*matches = lappend(*matches, match);
	MemoryContextSwitchTo(caller);
}

/* REINDEX CONCURRENTLY may have replaced the index since. */
static KeyLookup *
recall_match(Derived *table, Relation keys, List *indexes, List *tests,
			 Oid twin)
{
	ListCell *cell;

	foreach(cell, *cells_of(table)->key_matches)
	{
		const KeyMatch *match = lfirst(cell);
		Relation index;

		if (match->twin != twin || !equal(match->tests, tests) ||
			!list_member_oid(indexes, match->index))
			continue;
		index = index_open(match->index, AccessShareLock);
		if (index_is_complete(index))
		{
			KeyLookup *search = palloc(sizeof(KeyLookup));

			copy_search(search, &match->search);
			search->keys = keys;
			search->index = index;
			return search;
		}
		index_close(index, NoLock);
	}
	return NULL;
}

/*
 * Prepare to search the keys of a locked table by some tests.  Returns NULL if
 * no index serves them, or the keys cannot be trusted.  If "twin" is valid, it
 * is an index of a cell, and only the key on its columns will do, even with no
 * tests.  The current memory context must last until key_search_end().
 */
KeyLookup *
key_search_begin(Derived *table, List *tests, Oid twin)
{
	KeyLookup best = {0};
	KeyLookup *known;
	Relation keys;
	ListCell *cell;
	List *indexes;

	if ((tests == NIL && !OidIsValid(twin)) || !keys_name_cells(table) ||
		derived_staleness(table))
		return NULL;
	keys = table_open(derived_part(table, KEYS_PART), AccessShareLock);
	indexes = RelationGetIndexList(keys);
	if ((known = recall_match(table, keys, indexes, tests, twin)))
		return known;
	foreach(cell, indexes)
	{
		KeyLookup search = {.table = table,
							.keys = keys,
							.index =
								index_open(lfirst_oid(cell), AccessShareLock)};
		Relation loser = search.index;
		bool is_key = search.index->rd_index->indisunique &&
					  search.index->rd_rel->relam == BTREE_AM_OID &&
					  index_is_complete(search.index);

		if (is_key)
			match_index(&search, tests);
		if (OidIsValid(twin)
				? is_key && key_search_has_twin(&search, twin)
				: search.is_exact || search.key_count > best.key_count)
		{
			loser = best.index;
			best = search;
		}
		if (loser)
			index_close(loser, NoLock);
		if (best.is_exact)
			break;
	}
	if (best.index == NULL)
	{
		table_close(keys, NoLock);
		return NULL;
	}
	best.cell_column = get_attnum(RelationGetRelid(keys), KEYS_CELL_COLUMN);
	if (best.is_exact)
		remember_match(&best, tests, twin);
	return memcpy(palloc(sizeof(KeyLookup)), &best, sizeof(KeyLookup));
}

/* The same for a plan that cannot do without the search that it was given. */
KeyLookup *
key_search_again(Derived *table, List *tests, Oid twin)
{
	KeyLookup *search = key_search_begin(table, tests, twin);

	if (search == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"the keys of %s have changed since the statement was planned",
				relation_sql_name(table->source)));
	return search;
}

/* Does the search name whole keys, so that each finds at most one row? */
bool
key_search_is_exact(const KeyLookup *search)
{
	return search->is_exact;
}

/*
 * A policy on a key's first column would have every query search the keys.  Is
 * this such a search, and likely to end in reading all the cells?  "sources"
 * are those of its KeyConditions.
 */
bool
key_search_is_futile(const KeyLookup *search, PlannerInfo *root,
					 const RelOptInfo *rel, List *sources)
{
	List *used = NIL;

	for (int i = 0; i < search->key_count; i++)
	{
		RestrictInfo *source = list_nth(sources, search->positions[i]);

		if (source->security_level >= root->qual_security_level)
			return false;
		used = lappend(used, source);
	}
	return rel->tuples * clauselist_selectivity(root, used, (int) rel->relid,
												JOIN_INNER, NULL) >
		   cells_of(search->table)->ranges.count * MOST_KEYS_PER_CELL;
}

/* May it find a key with a null, which any number of rows can share? */
bool
key_search_finds_nulls(const KeyLookup *search)
{
	Form_pg_index key = search->index->rd_index;
	int tested = search->key_count > 0
					 ? search->scan_keys[search->key_count - 1].sk_attno
					 : 0;
	bool result = false;

	for (int i = tested; i < key->indnkeyatts; i++)
		result |= !required_column(
					   search->table->source,
					   get_attname(key->indrelid, key->indkey.values[i], false))
					   ->attnotnull;
	return result;
}

/* Returns false if a value is null, which no key matches. */
static bool
evaluate_keys(KeyLookup *search, List *values, ExprContext *context)
{
	for (int i = 0; i < search->key_count; i++)
	{
		ExprState *value = list_nth(values, search->positions[i]);
		bool isnull;
		Datum datum = ExecEvalExpr(value, context, &isnull);

		if (isnull)
			return false;
		if (get_typlen(exprType((Node *) value->expr)) == -1)
			datum = PointerGetDatum(PG_DETOAST_DATUM(datum));
		search->scan_keys[i].sk_argument = datum;
	}
	return true;
}

/*
 * Start to search for these values, which are ExprStates, or return false if no
 * key can match.  The caller has applied the table's backlog.  This leaks into
 * the current memory context, which must last as long as the search goes on.
 */
bool
key_search_start(KeyLookup *search, List *values, ExprContext *context,
				 Snapshot snapshot)
{
	MemoryContext caller;

	if (!evaluate_keys(search, values, context))
		return false;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(search));
	if (search->scan == NULL)
	{
		search->scan = begin_index_scan(search->keys, search->index, snapshot,
										search->key_count, 0);
		search->row = table_slot_create(search->keys, NULL);
	}
	index_rescan(search->scan, search->scan_keys, search->key_count, NULL, 0);
	MemoryContextSwitchTo(caller);
	return true;
}

/*
 * Fetch a key's row, if the search's snapshot sees it, without what an index
 * scan leaves behind: a predicate lock on the row, and a count of buffers that
 * shows whether the key before was on the same page.
 *
 * No such lock is needed.  A key that is deleted conflicts through its row in
 * the cell.  One that changes is deleted and inserted again, which conflicts
 * with our lock on the index.  So there is no HOT chain to follow either.
 */
static bool
fetch_without_trace(KeyLookup *search, ItemPointer place)
{
	BufferHeapTupleTableSlot *row = (BufferHeapTupleTableSlot *) search->row;
	Snapshot snapshot = search->scan->xs_snapshot;
	bool is_visible;

	if (!table_tuple_fetch_row_version(search->keys, place, SnapshotAny,
									   search->row))
		return false;
	Assert(TTS_IS_BUFFERTUPLE(search->row));
	LockBuffer(row->buffer, BUFFER_LOCK_SHARE);
	is_visible =
		HeapTupleSatisfiesVisibility(row->base.tuple, snapshot, row->buffer);
	HeapCheckForSerializableConflictOut(is_visible, search->keys,
										row->base.tuple, row->buffer, snapshot);
	LockBuffer(row->buffer, BUFFER_LOCK_UNLOCK);
	return is_visible;
}

/*
 * An UPDATE of many rows writes their keys cell by cell, so the page of a key
 * that a policy hides could tell its cell.  Under SERIALIZABLE, locks on the
 * keys' rows would take room for nothing.
 */
static bool
fetch_next_key(KeyLookup *search)
{
	ScanDirection direction =
		search->is_backward ? BackwardScanDirection : ForwardScanDirection;
	ItemPointer place;

	if (search->policies == NULL && !IsolationIsSerializable())
		return index_getnext_slot(search->scan, direction, search->row);
	while ((place = index_getnext_tid(search->scan, direction)))
	{
		CHECK_FOR_INTERRUPTS();
		if (fetch_without_trace(search, place) && key_policies_pass(search))
			return true;
	}
	return false;
}

/* The position of the next key's cell, or -1 after the last key. */
int
key_search_next(KeyLookup *search)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(search));
	bool is_found = fetch_next_key(search);
	bool isnull;

	MemoryContextSwitchTo(caller);
	CHECK_FOR_INTERRUPTS();
	if (!is_found)
		return -1;
	return cells_position(
		search->table,
		DatumGetInt32(slot_getattr(search->row, search->cell_column, &isnull)));
}

/*
 * The positions of the cells that may have a row for some values, in the
 * current memory context.  The arguments are as for key_search_start().
 */
Bitmapset *
key_search_run(KeyLookup *search, List *values, ExprContext *context,
			   Snapshot snapshot)
{
	int count = cells_of(search->table)->ranges.count;
	int allowance = count * MOST_KEYS_PER_CELL;
	Bitmapset *found = NULL;
	int position;

	if (!key_search_start(search, values, context, snapshot))
		return NULL;
	while ((position = key_search_next(search)) >= 0)
	{
		if (--allowance < 0)
			return bms_add_range(found, 0, count - 1);
		found = bms_add_member(found, position);
	}
	return found;
}

/* Close the keys table.  Its locks stay. */
void
key_search_end(KeyLookup *search)
{
	/* Once the table is locked whole, fine locks on its keys only take room. */
	if (search->scan && predicate_locks_cover(search->table->source))
		PredicateLockRelation(search->index, search->scan->xs_snapshot);
	if (search->scan)
	{
		ExecDropSingleTupleTableSlot(search->row);
		index_endscan(search->scan);
	}
	index_close(search->index, NoLock);
	table_close(search->keys, NoLock);
}
