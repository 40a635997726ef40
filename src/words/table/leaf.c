/*
 * leaf.c
 *		Finding many keys in a B-tree, with one descent for each leaf page.
 *
 * Before PostgreSQL 17, a scan descends from the root for each element of an
 * array, which takes as long as fetching the row does.  Keys that come in order
 * are mostly on the page of the one before.
 */
#include "postgres.h"

#include "base/compat.h"
#include "words/table/leaf.h"

#ifdef USE_LEAF_READER

#include "access/nbtree.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/predicate.h"

#define CACHE_LINE_BYTES 64

#define ST_SORT sort_keys
#define ST_ELEMENT_TYPE Datum
#define ST_COMPARE_ARG_TYPE ScanKeyData
#define ST_COMPARE(a, b, key)                                                  \
	DatumGetInt32(                                                             \
		FunctionCall2Coll(&(key)->sk_func, (key)->sk_collation, *(a), *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

struct LeafReader
{
	Relation index;
	Snapshot snapshot;
	BTScanInsert key;
};

/*
 * Make a reader in the current memory context, for keys of the given type in
 * the first column of an open B-tree.  Returns NULL if a scan must do the work.
 * The snapshot is an MVCC one.
 */
LeafReader *
leaf_reader_create(Relation index, Snapshot snapshot, Oid type)
{
	LeafReader *reader;

	if (type != index->rd_opcintype[0] ||
		(index->rd_indoption[0] & INDOPTION_DESC))
		return NULL;
	reader = palloc(sizeof(LeafReader));
	*reader = (LeafReader){index, snapshot, _bt_mkscankey(index, NULL)};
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
	sort_keys(keys, count, &reader->key->scankeys[0]);
}

/* Share-lock the first leaf that may have the key, unless the tree is empty. */
static Buffer
descend(LeafReader *reader)
{
	Buffer leaf;

	CHECK_FOR_INTERRUPTS();
	pgstat_count_index_scan(reader->index);
#if PG_VERSION_NUM >= 160000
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

/* Visit the key's entries, from an offset on.  Returns the offset after them.
 */
static OffsetNumber
visit_entries(LeafReader *reader, Page page, OffsetNumber first,
			  PositionVisitor visit, void *arg)
{
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber end = last + 1; first < end;)
	{
		OffsetNumber middle = (first + end) / 2;

		if (_bt_compare(reader->index, reader->key, page, middle) > 0)
			first = middle + 1;
		else
			end = middle;
	}
	for (; first <= last &&
		   _bt_compare(reader->index, reader->key, page, first) == 0;
		 first++)
	{
		IndexTuple entry =
			(IndexTuple) PageGetItem(page, PageGetItemId(page, first));
		int count =
			BTreeTupleIsPosting(entry) ? BTreeTupleGetNPosting(entry) : 1;

		pgstat_count_index_tuples(reader->index, count);
		for (int i = 0; i < count; i++)
			visit(BTreeTupleGetHeapTID(entry) + i, arg);
	}
	return first;
}

/* A binary search would wait for the page's cache lines one after another. */
static void
prefetch_page(Page page)
{
	for (int i = 0; i < BLCKSZ; i += CACHE_LINE_BYTES)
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
	OffsetNumber offset;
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
	if (ends_on_page(reader, page))
		prefetch_page(page);
	for (offset = P_FIRSTDATAKEY(BTPageGetOpaque(page)); done < count; done++)
	{
		*wanted = keys[done];
		if (!ends_on_page(reader, page))
			break;
		offset = visit_entries(reader, page, offset, visit, arg);
	}
	_bt_relbuf(reader->index, leaf);
	return done;
}

#endif
