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
typedef struct RowLookup RowLookup;

extern RowLookup *lookup_begin(ScanState *node, Oid index, List *columns,
							   List *operators, List *values, Oid doc_type);
extern bool lookup_evaluate(RowLookup *lookup, ExprContext *context);
extern void lookup_find(RowLookup *lookup, Datum *docs, int count);
extern bool lookup_next(RowLookup *lookup, TupleTableSlot *row);
extern void lookup_end(RowLookup *lookup);

#endif
