/*
 * lookup.c
 *		Fetching the rows of given documents through a B-tree of their table.
 *
 * As in a bitmap scan, the positions are collected first and the table is then
 * read in order.  That needs no pin on the index, since an MVCC snapshot sees
 * no row that has taken the place of a vacuumed one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "serializable/predicate_locks.h"
#include "words/table/leaf.h"
#include "words/table/lookup.h"

/*
 * One document may have any number of rows, so they are read in portions.  A
 * portion may run over by a leaf page's entries, and still fit in 2^16.
 */
#define MAX_POSITIONS 60000

/* A position as one number, which sorts quickly. */
#define OFFSET_BITS 16

#define ST_SORT sort_positions
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

typedef struct IndexFetcher
{
	RowFetcher methods;
	MemoryContext array_context;
	CellRead read; /* the table may be a cell of a converted one */
	Relation index;
	IndexScanDesc scan;
	IndexFetchTableData *fetch;
	ScanKey keys;
	List *values; /* an ExprState for each key but the last */

	Oid doc_type;
	int16 doc_length;
	bool doc_by_value;
	char doc_alignment;

	uint64 *positions;
	int capacity;
	int count;
	int next;
	bool has_more; /* the scan of the index has not ended */

	LeafReader *leaves; /* NULL if the scan is given all documents at once */
	Datum *docs;		/* those that are left for it */
	int doc_count;
} IndexFetcher;

static void
init_key(ScanKey key, Relation index, AttrNumber column, Oid operator)
{
	Oid left;
	Oid right;

	op_input_types(operator, & left, &right);
	ScanKeyEntryInitialize(key, 0, column, BTEqualStrategyNumber, right,
						   index->rd_indcollation[column - 1],
						   get_opcode(operator), (Datum) 0);
}

static bool
evaluate_keys(RowFetcher *methods, ExprContext *context)
{
	IndexFetcher *fetcher = (IndexFetcher *) methods;
	ListCell *cell;

	fetcher->count = fetcher->next = fetcher->doc_count = 0;
	fetcher->has_more = false;
	foreach(cell, fetcher->values)
	{
		ExprState *expression = lfirst(cell);
		bool isnull;
		Datum value = ExecEvalExprSwitchContext(expression, context, &isnull);
		int16 length;
		bool by_value;

		if (isnull)
			return false;
		get_typlenbyval(exprType((Node *) expression->expr), &length,
						&by_value);
		fetcher->keys[foreach_current_index(cell)].sk_argument =
			length == -1 ? PointerGetDatum(PG_DETOAST_DATUM_COPY(value))
						 : datumCopy(value, by_value, length);
	}
	return true;
}

static void
start_scan(IndexFetcher *fetcher, Datum *docs, int count)
{
	ScanKey key = &fetcher->keys[list_length(fetcher->values)];

	Assert(count > 0);
	key->sk_flags = count == 1 ? 0 : SK_SEARCHARRAY;
	key->sk_argument = docs[0];
	if (count > 1)
	{
		MemoryContext caller = MemoryContextSwitchTo(fetcher->array_context);

		MemoryContextReset(fetcher->array_context);
		key->sk_argument = PointerGetDatum(
			construct_array(docs, count, fetcher->doc_type, fetcher->doc_length,
							fetcher->doc_by_value, fetcher->doc_alignment));
		MemoryContextSwitchTo(caller);
	}
	index_rescan(fetcher->scan, fetcher->keys, list_length(fetcher->values) + 1,
				 NULL, 0);
	fetcher->has_more = true;
}

static void
find_documents(RowFetcher *methods, Datum *docs, int count)
{
	IndexFetcher *fetcher = (IndexFetcher *) methods;

	fetcher->count = fetcher->next = fetcher->doc_count = 0;
	fetcher->scan->xs_snapshot =
		cell_read_will_search(&fetcher->read, fetcher->index);
	if (fetcher->leaves)
	{
		leaf_reader_sort(fetcher->leaves, docs, count);
		fetcher->docs = docs;
		fetcher->doc_count = count;
		fetcher->has_more = false;
		return;
	}
	start_scan(fetcher, docs, count);
}

static void
add_position(ItemPointer position, void *arg)
{
	IndexFetcher *fetcher = arg;

	if (fetcher->count == fetcher->capacity)
		fetcher->positions = repalloc(
			fetcher->positions, (fetcher->capacity *= 2) * sizeof(uint64));
	fetcher->positions[fetcher->count++] =
		(uint64) ItemPointerGetBlockNumber(position) << OFFSET_BITS |
		ItemPointerGetOffsetNumber(position);
}

/* Take on some of the documents that are left, or return false if none is. */
static bool
read_leaf(IndexFetcher *fetcher)
{
	int done;

	if (fetcher->doc_count == 0)
		return false;
	done = leaf_reader_visit(fetcher->leaves, fetcher->docs, fetcher->doc_count,
							 add_position, fetcher);
	if (done == 0)
		start_scan(fetcher, fetcher->docs, ++done);
	fetcher->docs += done;
	fetcher->doc_count -= done;
	return true;
}

static void
collect_positions(IndexFetcher *fetcher)
{
	fetcher->count = fetcher->next = 0;
	while (fetcher->count < MAX_POSITIONS)
	{
		ItemPointer position =
			fetcher->has_more
				? index_getnext_tid(fetcher->scan, ForwardScanDirection)
				: NULL;

		fetcher->has_more = position != NULL;
		if (position)
			add_position(position, fetcher);
		else if (!read_leaf(fetcher))
			break;
	}
	sort_positions(fetcher->positions, fetcher->count);
}

static bool
next_row(RowFetcher *methods, TupleTableSlot *row)
{
	IndexFetcher *fetcher = (IndexFetcher *) methods;

	for (;;)
	{
		ItemPointerData position;
		uint64 number;

		CHECK_FOR_INTERRUPTS();
		if (fetcher->next == fetcher->count)
			collect_positions(fetcher);
		if (fetcher->next == fetcher->count)
			return false;
		number = fetcher->positions[fetcher->next++];
		ItemPointerSet(&position, (BlockNumber) (number >> OFFSET_BITS),
					   (OffsetNumber) number);
		if (cell_read_fetch(&fetcher->read, fetcher->fetch, position, row))
			return true;
	}
}

static void
end_fetch(RowFetcher *methods)
{
	IndexFetcher *fetcher = (IndexFetcher *) methods;

	table_index_fetch_end(fetcher->fetch);
	index_endscan(fetcher->scan);
	index_close(fetcher->index, NoLock);
}

/*
 * Open the index of a LookupPlan for a node that scans its table, in the
 * current memory context.
 */
RowFetcher *
fetcher_begin(ScanState *node, Oid index, List *columns, List *operators,
			  List *values, Oid doc_type)
{
	EState *estate = node->ps.state;
	Index relid = ((Scan *) node->ps.plan)->scanrelid;
	IndexFetcher *fetcher = palloc0(sizeof(IndexFetcher));

	fetcher->methods =
		(RowFetcher){evaluate_keys, find_documents, next_row, end_fetch};
	fetcher->array_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex lookup", ALLOCSET_DEFAULT_SIZES);
	fetcher->read =
		cell_read_begin(node->ss_currentRelation, estate->es_snapshot);
	fetcher->index =
		index_open(index, exec_rt_fetch(relid, estate)->rellockmode);
	fetcher->scan = begin_index_scan(node->ss_currentRelation, fetcher->index,
									 cell_read_snapshot(&fetcher->read),
									 list_length(columns), 0);
	fetcher->fetch = table_index_fetch_begin(node->ss_currentRelation);
	fetcher->keys = palloc(list_length(columns) * sizeof(ScanKeyData));
	for (int i = 0; i < list_length(columns); i++)
		init_key(&fetcher->keys[i], fetcher->index,
				 (AttrNumber) list_nth_int(columns, i),
				 list_nth_oid(operators, i));
	if (linitial_int(columns) == 1 && values == NIL)
		fetcher->leaves = leaf_reader_create(fetcher->index,
											 cell_read_snapshot(&fetcher->read),
											 fetcher->keys[0].sk_subtype);
	fetcher->values = ExecInitExprList(values, &node->ps);
	fetcher->doc_type = doc_type;
	get_typlenbyvalalign(doc_type, &fetcher->doc_length, &fetcher->doc_by_value,
						 &fetcher->doc_alignment);
	fetcher->capacity = 16;
	fetcher->positions = palloc(fetcher->capacity * sizeof(uint64));
	return &fetcher->methods;
}
