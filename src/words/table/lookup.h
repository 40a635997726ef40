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
	bool is_unique;	 /* no document has two rows */

	/* These are 0 unless the rows are in the cells of a converted table. */
	int cells;
	Cost cell_cost; /* of opening one */
} LookupPlan;

/* What runs a LookupPlan.  Each kind begins its own struct with this one. */
typedef struct RowFetcher RowFetcher;
struct RowFetcher
{
	/*
	 * Start anew, with the present values of the keys before the document.
	 * They are copied to the current memory context, which must last while they
	 * are in use.  Returns false if one is null, so that no row can be found.
	 */
	bool (*restart)(RowFetcher *fetcher, ExprContext *context);

	/*
	 * Start on the rows of some documents, which must last until the
	 * next call, and may be put in another order.
	 */
	void (*find)(RowFetcher *fetcher, Datum *docs, int count);

	/* Fetch their next visible row, or return false if there is none. */
	bool (*next)(RowFetcher *fetcher, TupleTableSlot *row);

	/* Close what is open.  The plan's index stays locked. */
	void (*end)(RowFetcher *fetcher);
};

/* lookup_plan.c */
extern LookupPlan *lookup_plan(PlannerInfo *root, RelOptInfo *rel, Node *doc);

/* lookup.c */
extern RowFetcher *fetcher_begin(ScanState *node, Oid index, List *columns,
								 List *operators, List *values, Oid doc_type);

#endif
