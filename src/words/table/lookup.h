/*
 * lookup.h
 *		Fetching the rows of given documents through a B-tree of their table.
 */
#ifndef GRIDINDEX_WORDS_LOOKUP_H
#define GRIDINDEX_WORDS_LOOKUP_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

/*
 * A B-tree that has the document column, and an equality for that and for some
 * of the columns before it, as in (tenant, id).  The document's comes last.
 */
typedef struct LookupPlan
{
	IndexOptInfo *index;
	List *columns;	 /* their numbers in the index */
	List *operators; /* their OIDs, with the column on the left */
	List *values;	 /* an expression for each but the last */
	Cost cost;		 /* of finding one document, without reading pages */
} LookupPlan;

/* lookup_plan.c */
extern LookupPlan *lookup_plan(PlannerInfo *root, RelOptInfo *rel, Node *doc);

/* lookup.c */
typedef struct RowFetcher RowFetcher;

extern RowFetcher *fetcher_begin(ScanState *node, Oid index, List *columns,
								 List *operators, List *values, Oid doc_type);
extern bool fetcher_evaluate(RowFetcher *fetcher, ExprContext *context);
extern void fetcher_find(RowFetcher *fetcher, Datum *docs, int count);
extern bool fetcher_next(RowFetcher *fetcher, TupleTableSlot *row);
extern void fetcher_end(RowFetcher *fetcher);

#endif
