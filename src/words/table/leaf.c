/*
 * leaf.c
 *		Finding many keys in a B-tree, with one descent for each leaf page.
 *
 * A scan for an array of keys takes as long as fetching their rows does. Before
 * PostgreSQL 17 it descends from the root for each, and since then it steps
 * through the entries between them.  Keys that come in order are mostly on the
 * page of the one before, and integers can be found there in a few steps.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/fmgroids.h"

#include "base/compat.h"
#include "words/table/leaf.h"

/* So many steps of a search may go where consecutive integers would be. */
#define MAX_GUESSES 3

struct LeafReader
{
	Relation index;
	Snapshot snapshot;
	BTScanInsert key;
	Oid integer_type; /* int4 or int8 in its usual order, or else InvalidOid */
};

/* The difference of two integer keys, as far as it matters within a page. */
static inline int
integer_gap(const LeafReader *reader, Datum a, Datum b)
{
	bool is_int4 = reader->integer_type == INT4OID;
	int64 left = is_int4 ? DatumGetInt32(a) : DatumGetInt64(a);
	int64 right = is_int4 ? DatumGetInt32(b) : DatumGetInt64(b);

	return left >= right ? (int) Min((uint64) left - right, MaxOffsetNumber)
						 : -(int) Min((uint64) right - left, MaxOffsetNumber);
}

static inline int
compare_keys(const LeafReader *reader, Datum a, Datum b)
{
	ScanKey key = &reader->key->scankeys[0];

	if (OidIsValid(reader->integer_type))
		return integer_gap(reader, a, b);
	return DatumGetInt32(
		FunctionCall2Coll(&key->sk_func, key->sk_collation, a, b));
}

#define ST_SORT sort_keys
#define ST_ELEMENT_TYPE Datum
#define ST_COMPARE_ARG_TYPE LeafReader
#define ST_COMPARE(a, b, reader) compare_keys(reader, *(a), *(b))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Make a reader in the current memory context, for keys of the given type in
 * the first column of an open B-tree.  Returns NULL if a scan must do the work.
 * The snapshot is the one for predicate locks on the pages.
 */
LeafReader *
leaf_reader_create(Relation index, Snapshot snapshot, Oid type)
{
	LeafReader *reader;

	if (type != index->rd_opcintype[0] ||
		(index->rd_indoption[0] & INDOPTION_DESC))
		return NULL;
	reader = palloc(sizeof(LeafReader));
	*reader =
		(LeafReader){index, snapshot, _bt_mkscankey(index, NULL), InvalidOid};
	if (reader->key->scankeys[0].sk_func.fn_oid == F_BTINT4CMP ||
		reader->key->scankeys[0].sk_func.fn_oid == F_BTINT8CMP)
		reader->integer_type = type;
	reader->key->keysz = 1;
	reader->key->scankeys[0].sk_flags &= ~SK_ISNULL;
	_bt_metaversion(index, &reader->key->heapkeyspace,
					&reader->key->allequalimage);
	return reader;
}

/* Put keys in the index's order. */
void
leaf_reader_sort(LeafReader *reader, Datum *keys, int count)
{
	sort_keys(keys, count, reader);
}

/* Share-lock the first leaf that may have the key, unless the tree is empty. */
static Buffer
descend(LeafReader *reader)
{
	Buffer leaf;

	CHECK_FOR_INTERRUPTS();
	pgstat_count_index_scan(reader->index);
#if PG_VERSION_NUM >= 170000
	_bt_freestack(_bt_search(reader->index, NULL, reader->key, &leaf, BT_READ));
#elif PG_VERSION_NUM >= 160000
	_bt_freestack(_bt_search(reader->index, NULL, reader->key, &leaf, BT_READ,
							 reader->snapshot));
#else
	_bt_freestack(_bt_search(reader->index, reader->key, &leaf, BT_READ,
							 reader->snapshot));
#endif
	if (BufferIsValid(leaf))
		PredicateLockPage(reader->index, BufferGetBlockNumber(leaf),
						  reader->snapshot);
	return leaf;
}

/* Can no entry with the key be to the right of this page? */
static bool
ends_on_page(LeafReader *reader, Page page)
{
	return P_RIGHTMOST(BTPageGetOpaque(page)) ||
		   _bt_compare(reader->index, reader->key, page, P_HIKEY) < 0;
}

static inline IndexTuple
entry_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

/* As _bt_compare() for an entry of a leaf, but as integer_gap() if it can. */
static inline int
compare_with_entry(LeafReader *reader, Page page, OffsetNumber offset)
{
	IndexTuple entry = entry_at(page, offset);
	bool isnull;

	if (!OidIsValid(reader->integer_type) || IndexTupleHasNulls(entry))
		return _bt_compare(reader->index, reader->key, page, offset);
	return integer_gap(
		reader, reader->key->scankeys[0].sk_argument,
		index_getattr(entry, 1, RelationGetDescr(reader->index), &isnull));
}

/* The first entry from an offset on that is not before the key. */
static int
search_page(LeafReader *reader, Page page, int first)
{
	int guesses = OidIsValid(reader->integer_type) ? MAX_GUESSES : 0;
	int guess = first;

	for (int end = PageGetMaxOffsetNumber(page) + 1; first < end;)
	{
		int middle = guesses-- > 0 && guess >= first && guess < end
						 ? guess
						 : (first + end) / 2;
		int order = compare_with_entry(reader, page, middle);

		if (order > 0)
			first = middle + 1;
		else
			end = middle;
		if (guesses > 0)
			guess = middle + (order != 0 ? order : -1);
	}
	return first;
}

/*
 * Visit the key's entries from *offset on, and move that past them.  If some
 * may be on the next page, this visits none and returns false.
 */
static bool
visit_entries(LeafReader *reader, Page page, int *offset, PositionVisitor visit,
			  void *arg)
{
	int last = PageGetMaxOffsetNumber(page);
	int first = search_page(reader, page, *offset);
	int end = first;

	while (end <= last && compare_with_entry(reader, page, end) == 0)
		end++;
	if (end > last && !ends_on_page(reader, page))
		return false;
	for (*offset = first; *offset < end; ++*offset)
	{
		IndexTuple entry = entry_at(page, *offset);
		int count =
			BTreeTupleIsPosting(entry) ? BTreeTupleGetNPosting(entry) : 1;

		pgstat_count_index_tuples(reader->index, count);
		for (int i = 0; i < count; i++)
			visit(BTreeTupleGetHeapTID(entry) + i, arg);
	}
	return true;
}

/* A binary search would wait for the page's cache lines one after another. */
static void
prefetch_page(Page page)
{
	for (int i = 0; i < BLCKSZ; i += PREFETCH_STEP)
		prefetch(page + i);
}

/*
 * Visit the table positions of the first of some sorted, distinct keys, and of
 * those that follow it on its page.  Returns the number of keys that are done.
 * That is 0 if the first may span pages, or the tree is empty, and the caller
 * must then scan for that key.  The visitor runs under the page's lock.
 */
int
leaf_reader_visit(LeafReader *reader, const Datum *keys, int count,
				  PositionVisitor visit, void *arg)
{
	Datum *wanted = &reader->key->scankeys[0].sk_argument;
	int offset;
	int done = 0;
	Buffer leaf;
	Page page;

	Assert(count > 0);
	*wanted = keys[0];
	leaf = descend(reader);
	if (!BufferIsValid(leaf))
		return 0;
	page = BufferGetPage(leaf);
	*wanted = keys[Min(1, count - 1)];
	if (count > 1 && ends_on_page(reader, page))
		prefetch_page(page);
	for (offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); done < count; done++)
	{
		*wanted = keys[done];
		if (!visit_entries(reader, page, &offset, visit, arg))
			break;
	}
	_bt_relbuf(reader->index, leaf);
	return done;
}
