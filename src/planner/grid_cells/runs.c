/*
 * runs.c
 *		Running a stand-in's plan on one cell.
 *
 * A cell is locked only while it is open.  The lock on its parent protects it
 * from being dropped, refilled or altered meanwhile, and ../../convert/repack.c
 * from being replaced.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/table.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "base/relation.h"
#include "planner/grid_cells/node.h"
#include "serializable/cell_plans.h"

/*
 * An EState that shares the query's snapshot, parameters and subplans, but has
 * a cell in the stand-in's place, and can be freed with all that it holds.
 */
static EState *
estate_for_cell(const CellsScan *scan, Relation cell)
{
	EState *query = scan->node.ss.ps.state;
	MemoryContext context = AllocSetContextCreate(
		query->es_query_cxt, "gridindex cell", ALLOCSET_DEFAULT_SIZES);
	EState *estate = MemoryContextAlloc(context, sizeof(EState));

	*estate = *query;
	estate->es_query_cxt = context;
	estate->es_relations = MemoryContextAllocZero(
		context, query->es_range_table_size * sizeof(Relation));
	estate->es_relations[scan->stand_in - 1] = cell;
	estate->es_tupleTable = NIL;
	estate->es_exprcontexts = NIL;
	estate->es_per_tuple_exprcontext = NULL;
	estate->es_partition_directory = NULL;
	estate->es_instrument = 0;
	estate->es_jit_flags = 0;
	estate->es_jit = NULL;
	return estate;
}

/*
 * A cursor that comes back to a cell must find its rows in the same order.  So
 * the sequential scan may not join one of another session in the middle.
 */
static void
start_at_first_page(PlanState *plan)
{
	ScanState *scan;

	while (IsA(plan, ResultState))
		plan = outerPlanState(plan);
	scan = &castNode(SeqScanState, plan)->ss;
	if (scan->ss_currentRelation->rd_tableam != GetHeapamTableAmRoutine())
		return;
	if (scan->ss_currentScanDesc == NULL)
		scan->ss_currentScanDesc = table_beginscan(
			scan->ss_currentRelation, plan->state->es_snapshot, 0, NULL);
	scan->ss_currentScanDesc->rs_flags &= ~SO_ALLOW_SYNC;
	heap_setscanlimits(scan->ss_currentScanDesc, 0, InvalidBlockNumber);
}

static CellRun *
open_cell(CellsScan *scan, int position)
{
	Relation table = table_open(scan->cells.tables[position], scan->lock_mode);
	EState *estate = estate_for_cell(scan, table);
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	CellRun *run = palloc(sizeof(CellRun));
	ListCell *cell;

	*run = (CellRun){.position = position, .estate = estate, .table = table};
	aim_references(scan->references, scan->table, RelationGetRelid(table));
	foreach(cell, scan->references)
		run->indexes = lappend_oid(run->indexes,
								   *((IndexReference *) lfirst(cell))->place);
	if (scan->recheck)
	{
		check_rows_stayed(estate, scan->stand_in, table);
		confine_to_row(estate, scan->stand_in, table, &scan->rechecked_row);
	}
	run->plan = init_cell_plan(scan->plan, table, estate, scan->flags);
	if (scan->flags & EXEC_FLAG_BACKWARD)
	{
		check_cell_file(scan, table);
		start_at_first_page(run->plan);
	}

	/*
	 * Subplans run in this memory, and they and their results outlive the cell.
	 */
	foreach(cell, estate->es_exprcontexts)
		((ExprContext *) lfirst(cell))->ecxt_per_query_memory =
			scan->node.ss.ps.state->es_query_cxt;
	run->is_kept = scan->is_rescanned && !scan->recheck && may_keep_cell();
	if (run->is_kept)
		charge_kept_cell(estate->es_query_cxt);

	MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
	scan->runs = lappend(scan->runs, run);
	MemoryContextSwitchTo(caller);
	return run;
}

static void
close_cell(CellsScan *scan, CellRun *run)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
	ListCell *cell;

	/*
	 * A rescan of the cell may have left a subplan a note in the cell's memory.
	 */
	foreach(cell, run->estate->es_subplanstates)
	{
		PlanState *subplan = lfirst(cell);

		if (subplan && subplan->chgParam &&
			GetMemoryChunkContext(subplan->chgParam) ==
				run->estate->es_query_cxt)
			subplan->chgParam = bms_copy(subplan->chgParam);
	}
	MemoryContextSwitchTo(caller);

	scan->runs = list_delete_ptr(scan->runs, run);
	ExecEndNode(run->plan);
	ExecResetTupleTable(run->estate->es_tupleTable, false);
	foreach(cell, run->indexes)
		UnlockRelationOid(lfirst_oid(cell), scan->lock_mode);
	table_close(run->table, scan->lock_mode);
	FreeExecutorState(run->estate);
}

static CellRun *
start_plan(CellsScan *scan, int position)
{
	CellRun *run = NULL;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, scan->runs)
	{
		if (((CellRun *) lfirst(cell))->position == position)
		{
			run = lfirst(cell);
			break;
		}
	}
	if (run == NULL)
		run = open_cell(scan, position);
	run->is_started = true;

	/* Even a new plan must pass changes on to the subplans that it shares. */
	caller = MemoryContextSwitchTo(run->estate->es_query_cxt);
	if (scan->changed_parameters)
		UpdateChangedParamSet(run->plan, scan->changed_parameters);
	if (scan->is_rescanned)
		ExecReScan(run->plan);
	MemoryContextSwitchTo(caller);
	return run;
}

/* Start on a cell that no run is at work on. */
CellRun *
cell_run_start(CellsScan *scan, int position)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
	NearestRows *nearest =
		scan->nearest_fetch && !scan->recheck
			? nearest_rows_open(scan->nearest_fetch, position)
			: NULL;
	CellRun *run =
		nearest ? palloc(sizeof(CellRun)) : start_plan(scan, position);

	if (nearest)
		*run = (CellRun){.position = position, .nearest = nearest};
	if (scan->node.ss.ps.instrument)
		scan->cells_read =
			bms_add_member(scan->cells_read, scan->cells.ids[position]);
	MemoryContextSwitchTo(caller);
	return run;
}

/* Stop a run, which closes and unlocks its cell unless that is kept. */
void
cell_run_finish(CellsScan *scan, CellRun *run)
{
	run->is_started = false;
	if (run->nearest)
	{
		nearest_rows_close(run->nearest);
		pfree(run);
	}
	else if (!run->is_kept)
		close_cell(scan, run);
}

/* A started run's next row, deformed, or NULL. */
TupleTableSlot *
cell_run_next(CellRun *run)
{
	MemoryContext caller;
	TupleTableSlot *row;

	if (run->nearest)
		return nearest_rows_next(run->nearest);
	caller = MemoryContextSwitchTo(run->estate->es_query_cxt);
	row = ExecProcNode(run->plan);
	MemoryContextSwitchTo(caller);
	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	return row;
}

/* Close the cells that are still open, when the node ends. */
void
cell_runs_close(CellsScan *scan)
{
	while (scan->runs != NIL)
		close_cell(scan, linitial(scan->runs));
}
