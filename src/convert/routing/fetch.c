/*
 * fetch.c
 *		What fetching by key and by distance share.  See fetch.h.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "optimizer/clauses.h"

#include "convert/routing/fetch.h"

/* Is a stand-in's plan a bare index scan?  A subplan would need its node. */
bool
fetch_suits(const Plan *plan)
{
	return IsA(plan, IndexScan) && plan->initPlan == NIL &&
		   !contain_subplans((Node *) list_make3(
			   plan->targetlist, plan->qual,
			   ((const IndexScan *) plan)->indexorderbyorig));
}

/*
 * Prepare the expressions of an index scan, in the query's memory, for the slot
 * of any cell.  Only a plan that has subplans needs a node for them.
 */
RowFetch
fetch_prepare(Derived *table, const Plan *plan, EState *estate, PlanState *node)
{
	ExprContext *context = CreateExprContext(estate);
	TupleTableSlot *output = ExecInitExtraTupleSlot(
		estate, ExecTypeFromTL(plan->targetlist), &TTSOpsVirtual);

	return (RowFetch){.table = table,
					  .index = ((const IndexScan *) plan)->indexid,
					  .estate = estate,
					  .context = context,
					  .filter = ExecInitQual(plan->qual, node),
					  .output = ExecBuildProjectionInfo(
						  plan->targetlist, context, output, node, NULL)};
}

/* Open the cell at a position, in the current memory context. */
FetchCell
fetch_open_cell(const RowFetch *fetch, int position)
{
	Oid relid = cells_of(fetch->table)->tables[position];
	Relation table = table_open(relid, AccessShareLock);
	Oid index = cells_related_index(fetch->table, relid, fetch->index);

	return (FetchCell){table, index_open(index, AccessShareLock),
					   table_slot_create(table, NULL), position,
					   cell_read_begin(table, fetch->estate->es_snapshot)};
}

/* Close and unlock an open cell. */
void
fetch_close_cell(FetchCell *cell)
{
	ExecDropSingleTupleTableSlot(cell->row);
	index_close(cell->index, AccessShareLock);
	table_close(cell->table, AccessShareLock);
	cell->table = NULL;
}

/*
 * What the plan returns for a row that meets its index conditions, or NULL if
 * its filter rejects the row.  That lasts as long as the row, and at most until
 * the next call.
 */
TupleTableSlot *
fetch_output(RowFetch *fetch, TupleTableSlot *row)
{
	ResetExprContext(fetch->context);
	fetch->context->ecxt_scantuple = row;
	return ExecQual(fetch->filter, fetch->context) ? ExecProject(fetch->output)
												   : NULL;
}

/* The same for a row that has passed the filter already. */
TupleTableSlot *
fetch_project(RowFetch *fetch, TupleTableSlot *row)
{
	ResetExprContext(fetch->context);
	fetch->context->ecxt_scantuple = row;
	return ExecProject(fetch->output);
}
