/*
 * fetch_documents.c
 *		Fetching the rows of a word search's documents, which are keys.
 *
 * The keys table gives the cell of each document in a batch.  The rows are then
 * fetched cell by cell, so a batch opens each cell once, and only one is locked
 * at a time.  No policy may hide rows, since none is tested on the keys.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tupconvert.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/custom_scan.h"
#include "convert/routing/fetch.h"
#include "sync/apply.h"
#include "words/segment/doc_type.h"

/* A cell that has a row of a document. */
typedef struct DocumentPlace
{
	int position;
	Datum doc;
} DocumentPlace;

typedef struct DocumentFetch
{
	RowFetcher methods;
	ScanState *node;
	RowFetch rows; /* without a filter or an output */
	Relation parent;
	Relation planned_index;
	DocType *doc_type;
	KeyLookup *search;
	List *key_values;	/* one, which reads the context's domain value */
	ScanKey scan_key;	/* for a cell's index */
	AttrMap *to_parent; /* alike for all cells; NULL until one is opened */

	/* The current batch.  Its places are in the memory of rows.context. */
	DocumentPlace *places;
	int count;
	int next;

	FetchCell cell;
	IndexScanDesc scan;
	bool has_more_rows; /* at the current place */
} DocumentFetch;

static int
compare_places(const void *left, const void *right, void *doc_type)
{
	const DocumentPlace *a = left;
	const DocumentPlace *b = right;

	return a->position != b->position ? a->position - b->position
									  : doc_compare(doc_type, a->doc, b->doc);
}

static bool
restart(RowFetcher *fetcher, ExprContext *context)
{
	DocumentFetch *fetch = (DocumentFetch *) fetcher;

	fetch->count = fetch->next = 0;
	fetch->has_more_rows = false;
	return true;
}

/*
 * A snapshot may see a key twice: in a row that another transaction has since
 * deleted, and in one of our own.  Its document may then come twice too.  One
 * search of a cell finds both rows, so each place is kept once.
 */
static void
find_places(RowFetcher *fetcher, Datum *docs, int count)
{
	DocumentFetch *fetch = (DocumentFetch *) fetcher;
	ExprContext *context = fetch->rows.context;
	MemoryContext caller =
		MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	int capacity = count;
	int position;

	restart(fetcher, context);
	ResetExprContext(context);
	fetch->places = palloc(capacity * sizeof(DocumentPlace));
	context->domainValue_isNull = false;
	for (int i = 0; i < count; i++)
	{
		context->domainValue_datum = docs[i];
		key_search_start(fetch->search, fetch->key_values, context,
						 fetch->rows.estate->es_snapshot);
		while ((position = key_search_next(fetch->search)) >= 0)
		{
			if (fetch->count == capacity)
				fetch->places = repalloc(
					fetch->places, (capacity *= 2) * sizeof(DocumentPlace));
			fetch->places[fetch->count++] = (DocumentPlace){position, docs[i]};
		}
	}
	qsort_arg(fetch->places, fetch->count, sizeof(DocumentPlace),
			  compare_places, fetch->doc_type);
	fetch->count =
		(int) qunique_arg(fetch->places, fetch->count, sizeof(DocumentPlace),
						  compare_places, fetch->doc_type);
	MemoryContextSwitchTo(caller);
}

static void
close_cell(DocumentFetch *fetch)
{
	if (fetch->cell.table == NULL)
		return;
	fetch->node->ss_currentRelation = fetch->parent;
	index_endscan(fetch->scan);
	fetch_close_cell(&fetch->cell);
}

/* For WHERE CURRENT OF, the node looks like a scan of the open cell. */
static void
open_cell(DocumentFetch *fetch, int position)
{
	close_cell(fetch);
	fetch->cell = fetch_open_cell(&fetch->rows, position);
	fetch->scan = begin_index_scan(fetch->cell.table, fetch->cell.index,
								   cell_read_snapshot(&fetch->cell.read), 1, 0);
	fetch->node->ss_currentRelation = fetch->cell.table;
	if (fetch->to_parent == NULL)
		fetch->to_parent =
			attribute_map_by_name(RelationGetDescr(fetch->cell.table),
								  RelationGetDescr(fetch->parent));
}

static void
search_place(DocumentFetch *fetch, DocumentPlace place)
{
	if (fetch->cell.table == NULL || fetch->cell.position != place.position)
		open_cell(fetch, place.position);
	fetch->scan_key->sk_argument = place.doc;
	cell_read_will_look_up(&fetch->cell.read);
	index_rescan(fetch->scan, fetch->scan_key, 1, NULL, 0);
}

static bool
next_row(RowFetcher *fetcher, TupleTableSlot *row)
{
	DocumentFetch *fetch = (DocumentFetch *) fetcher;

	do
	{
		if (!fetch->has_more_rows && fetch->next == fetch->count)
			return false;
		CHECK_FOR_INTERRUPTS();
		if (!fetch->has_more_rows)
			search_place(fetch, fetch->places[fetch->next++]);
		fetch->has_more_rows =
			cell_read_index_next(&fetch->cell.read, fetch->scan,
								 ForwardScanDirection, fetch->cell.row);
	} while (!fetch->has_more_rows);

	execute_attr_map_slot(fetch->to_parent, fetch->cell.row, row);
	row->tts_tid = fetch->cell.row->tts_tid;
	row->tts_tableOid = fetch->cell.row->tts_tableOid;
	return true;
}

static void
end_fetch(RowFetcher *fetcher)
{
	DocumentFetch *fetch = (DocumentFetch *) fetcher;

	close_cell(fetch);
	key_search_end(fetch->search);
	index_close(fetch->planned_index, NoLock);
}

static void
begin_search(DocumentFetch *fetch, Oid equals, Oid doc_type)
{
	Derived *table = fetch->rows.table;
	Relation index = fetch->planned_index;
	char *column = get_attname(index->rd_index->indrelid,
							   index->rd_index->indkey.values[0], false);
	List *test = list_make4_oid(get_attnum(table->source, column), equals,
								index->rd_indcollation[0], false);

	apply_before_reading(table);
	fetch->search =
		key_search_again(table, list_make1(test), fetch->rows.index);
	Assert(key_search_is_exact(fetch->search));
	fetch->scan_key = key_search_equalities(fetch->search);
	fetch->key_values =
		list_make1(ExecInitExpr(make_supplied_value(doc_type), NULL));
}

/*
 * Prepare to fetch for a node that scans a converted table into a virtual slot.
 * "index" is the stand-in's twin of a key of one column, and has the operator.
 * The fetcher is made, and must be called, in the query's memory.
 */
RowFetcher *
document_fetch_begin(ScanState *node, Oid index, Oid equals, Oid doc_type)
{
	DocumentFetch *fetch = palloc0(sizeof(DocumentFetch));
	Oid relid = RelationGetRelid(node->ss_currentRelation);

	fetch->methods = (RowFetcher){restart, find_places, next_row, end_fetch};
	fetch->node = node;
	fetch->doc_type = doc_type_for(doc_type);
	fetch->parent = node->ss_currentRelation;
	fetch->planned_index = index_open(index, AccessShareLock);
	fetch->rows = (RowFetch){.table = derived_partitioning(relid),
							 .index = index,
							 .estate = node->ps.state,
							 .context = CreateExprContext(node->ps.state)};
	if (fetch->rows.table == NULL)
		elog(ERROR, "table %u no longer has cells", relid);
	begin_search(fetch, equals, doc_type);
	return &fetch->methods;
}
