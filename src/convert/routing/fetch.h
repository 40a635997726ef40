/*
 * fetch.h
 *		Fetching rows from cells in place of a stand-in's index scan.
 *
 * Starting a plan on a cell takes longer than finding a few rows there.  So for
 * the two index scans that want few rows of many cells, we search the cells'
 * indexes ourselves, and keep of the plan only its filter and its output.
 */
#ifndef GRIDINDEX_CONVERT_FETCH_H
#define GRIDINDEX_CONVERT_FETCH_H

#include "convert/routing/routing.h"
#include "serializable/predicate_locks.h"
#include "words/table/lookup.h"

/* What a stand-in's index scan does with the rows of any cell. */
typedef struct RowFetch
{
	Derived *table;
	Oid index; /* the stand-in's, which stays locked */
	EState *estate;
	ExprContext *context;
	ExprState *filter;
	ProjectionInfo *output;
} RowFetch;

/* A cell and its twin of the plan's index, locked only while they are open. */
typedef struct FetchCell
{
	Relation table; /* NULL if it is closed */
	Relation index;
	TupleTableSlot *row;
	int position;
	CellRead read;
} FetchCell;

typedef struct KeyFetch KeyFetch;
typedef struct NearestFetch NearestFetch;
typedef struct NearestRows NearestRows;

/* fetch.c */
extern bool fetch_suits(const Plan *plan);
extern RowFetch fetch_prepare(Derived *table, const Plan *plan, EState *estate,
							  PlanState *node);
extern FetchCell fetch_open_cell(const RowFetch *fetch, int position);
extern void fetch_close_cell(FetchCell *cell);
extern TupleTableSlot *fetch_project(RowFetch *fetch, TupleTableSlot *row);
extern TupleTableSlot *fetch_output(RowFetch *fetch, TupleTableSlot *row);

/* fetch_by_key.c */
extern KeyFetch *key_fetch_prepare(KeyLookup *search, List *values,
								   const IndexScan *plan, PlanState *node);
extern void key_fetch_start(KeyFetch *fetch, List *values,
							ExprContext *context);
extern TupleTableSlot *key_fetch_next(KeyFetch *fetch, Bitmapset **cell_ids);
extern const FetchCell *key_fetch_cell(const KeyFetch *fetch);
extern void key_fetch_stop(KeyFetch *fetch);

/* fetch_documents.c */
extern RowFetcher *document_fetch_begin(ScanState *node, Oid index, Oid equals,
										Oid doc_type);

/* fetch_nearest.c */
extern NearestFetch *nearest_fetch_prepare(Derived *table, const Plan *plan,
										   EState *estate);
extern NearestRows *nearest_rows_open(NearestFetch *fetch, int position);
extern TupleTableSlot *nearest_rows_next(NearestRows *rows);
extern void nearest_rows_close(NearestRows *rows);

#endif
