/*
 * exec.c
 *		Running a GridCells node: a stand-in's plan, on one cell after another.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/explain.h"
#include "derived/access.h"
#include "planner/grid_cells/node.h"
#include "sync/apply.h"

static List *
values_of(CellsScan *scan, int member)
{
	return list_nth(castNode(CustomScan, scan->node.ss.ps.plan)->custom_exprs,
					member);
}

static bool
only_fetches(const CellsScan *scan)
{
	return boolVal(
		list_nth(castNode(CustomScan, scan->node.ss.ps.plan)->custom_private,
				 CELLS_MUST_FETCH));
}

/* No lock keeps this session from changing the cells, but this does. */
static void
hold_open(CellsScan *scan, Oid table)
{
	ListCell *cell;

	scan->parent = table_open(table, AccessShareLock);
	foreach(cell, scan->references)
		scan->planned_indexes =
			lappend(scan->planned_indexes,
					index_open(((IndexReference *) lfirst(cell))->planned,
							   scan->lock_mode));
}

/*
 * Prepare to search the keys, and to fetch their rows in place of the plan if
 * that scans by the same, whole key.  A scan of a telling index must not run.
 */
static void
begin_search(CellsScan *scan, List *tests, bool is_ordered)
{
	PlanState *node = &scan->node.ss.ps;
	bool must_fetch = only_fetches(scan);
	const IndexScan *plan = (IndexScan *) scan->plan;
	KeyLookup *search =
		must_fetch ? key_search_again(scan->table, tests, plan->indexid)
				   : key_search_begin(scan->table, tests, InvalidOid);

	Assert(!must_fetch || IsA(plan, IndexScan));
	if (search == NULL)
		return;
	scan->search = search;
	key_policies_begin(search, values_of(scan, CELLS_KEY_POLICIES), node);
	if (must_fetch ||
		(key_search_is_exact(search) && !is_ordered && IsA(plan, IndexScan) &&
		 key_search_has_twin(search, plan->indexid)))
		scan->key_fetch = key_fetch_prepare(
			search, values_of(scan, CELLS_KEY_VALUES), plan, node);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	CellsScan *scan = (CellsScan *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	Oid table = linitial_oid(list_nth(plan->custom_private, CELLS_TABLE));
	List *tests = list_nth(plan->custom_private, CELLS_KEY_TESTS);
	List *order = list_nth(plan->custom_private, CELLS_ORDER);

	/* This one is only for show. */
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) || estate->es_instrument)
		node->custom_ps = list_make1(
			ExecInitNode(linitial(plan->custom_plans), estate, flags));
	if (flags & EXEC_FLAG_EXPLAIN_ONLY)
		return;

	if ((scan->table = derived_partitioning(table)) == NULL &&
		(scan->table = derived_with_part(table)) == NULL)
		elog(ERROR, "table %u no longer has cells", table);
	scan->cells = cell_storage(scan->table)->partitions(scan->table);
	scan->flags = flags;
	scan->plan = copyObjectImpl(linitial(plan->custom_plans));
	scan->stand_in = cells_plan_stand_in(plan);
	scan->lock_mode = exec_rt_fetch(scan->stand_in, estate)->rellockmode;
	scan->references = find_index_references(scan->plan, scan->stand_in);
	hold_open(scan, table);
	scan->key_context = CreateExprContext(estate);
	scan->key_values =
		ExecInitExprList(values_of(scan, CELLS_KEY_VALUES), &node->ss.ps);
	scan->window =
		ExecInitExprList(values_of(scan, CELLS_WINDOW), &node->ss.ps);
	scan->id_tests =
		ExecInitQual(values_of(scan, CELLS_ID_TESTS), &node->ss.ps);
	if (values_of(scan, CELLS_CURSOR) != NIL)
		scan->cursor_name =
			ExecInitExpr(linitial(values_of(scan, CELLS_CURSOR)), &node->ss.ps);

	/* A recheck keeps the snapshot, for which that has been done. */
	if ((tests != NIL || only_fetches(scan) ||
		 (order != NIL && scan->table->kind->partitions_source)) &&
		estate->es_epq_active == NULL)
		apply_before_reading(scan->table);
	begin_search(scan, tests, order != NIL);
	if (scan->window != NIL)
		scan->rows = grid_windowed_rows(scan->table);

	held_cells_begin(scan);
	if (order != NIL)
		scan->merge = merge_create(scan, order, values_of(scan, CELLS_ORIGIN));
	if (values_of(scan, CELLS_ORIGIN) != NIL &&
		derived_staleness(scan->table) == NULL)
		scan->nearest_fetch =
			nearest_fetch_prepare(scan->table, scan->plan, estate);
}

/* The position of a table among a node's cells, or -1. */
int
position_of_cell(const CellsScan *scan, Oid table)
{
	int position = scan->cells.count - 1;

	while (position >= 0 && scan->cells.tables[position] != table)
		position--;
	return position;
}

/* The position of the next cell that is ours to read, or a negative number. */
static int
next_position(CellsScan *scan, ScanDirection direction)
{
	int position = scan->position;

	while (scan->shared_position)
	{
		position = (int) pg_atomic_fetch_add_u32(scan->shared_position, 1);
		if (position >= scan->cells.count)
			return -1;
		if (bms_is_member(position, scan->wanted))
			return position;
	}
	if (ScanDirectionIsBackward(direction))
	{
		do
			position--;
		while (position >= 0 && !bms_is_member(position, scan->wanted));
		scan->position = Max(position, -1);
	}
	else
	{
		position = bms_next_member(scan->wanted, position);
		scan->position = position >= 0 ? position : scan->cells.count;
	}
	return position;
}

static TupleTableSlot *
next_in_direction(CellRun *run, ScanDirection direction)
{
	if (run->nearest == NULL)
		run->estate->es_direction = direction;
	return cell_run_next(run);
}

static TupleTableSlot *
next_in_any_order(CellsScan *scan)
{
	ScanDirection direction = scan->node.ss.ps.state->es_direction;
	TupleTableSlot *row;

	while (!scan->current ||
		   !(row = next_in_direction(scan->current, direction)))
	{
		int position = next_position(scan, direction);

		if (scan->current)
			cell_run_finish(scan, scan->current);
		scan->current = NULL;
		if (position < 0)
			return NULL;
		scan->current = cell_run_start(scan, position);
	}
	hold_cell(scan, scan->current->position);
	return row;
}

static TupleTableSlot *
next_by_key(CellsScan *scan)
{
	TupleTableSlot *row =
		key_fetch_next(scan->key_fetch,
					   scan->node.ss.ps.instrument ? &scan->cells_read : NULL);

	if (row)
		hold_cell(scan, key_fetch_cell(scan->key_fetch)->position);
	return row;
}

static Bitmapset *
cell_of_rechecked_row(CellsScan *scan)
{
	int position =
		position_of_cell(scan, rechecked_row(scan->recheck, scan->stand_in,
											 &scan->rechecked_row));

	return position < 0 ? NULL : bms_make_singleton(position);
}

static NullableDatum
evaluate(CellsScan *scan, ExprState *expression)
{
	NullableDatum result;

	result.value = ExecEvalExpr(expression, scan->key_context, &result.isnull);
	return result;
}

static Bitmapset *
cells_in_window(CellsScan *scan)
{
	CustomScan *plan = castNode(CustomScan, scan->node.ss.ps.plan);
	NullableDatum values[] = {{.isnull = true}, NO_DISTANCE};
	Bitmapset *found = NULL;
	WindowBox window;
	List *visits;
	ListCell *cell;
	int position = 0;

	foreach(cell, scan->window)
		values[foreach_current_index(cell)] = evaluate(scan, lfirst(cell));
	window =
		window_value(intVal(list_nth(plan->custom_private, CELLS_WINDOW_FLAGS)),
					 values[0], values[1]);
	window_allow_for(&window, &scan->rows);
	visits = cell_storage(scan->table)->visits(scan->table, &window);
	foreach(cell, visits)
	{
		while (scan->cells.tables[position] !=
			   ((CellVisit *) lfirst(cell))->table)
			position++;
		found = bms_add_member(found, position);
	}
	return found;
}

static Bitmapset *
cells_by_id(CellsScan *scan)
{
	Bitmapset *found = NULL;

	scan->key_context->domainValue_isNull = false;
	for (int i = 0; i < scan->cells.count; i++)
	{
		scan->key_context->domainValue_datum =
			Int32GetDatum(scan->cells.ids[i]);
		if (ExecQual(scan->id_tests, scan->key_context))
			found = bms_add_member(found, i);
	}
	return found;
}

static void
choose_cells(CellsScan *scan)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->key_context->ecxt_per_tuple_memory);

	scan->recheck = recheck_of(scan->node.ss.ps.state, scan->stand_in);
	if (scan->recheck)
		scan->wanted = cell_of_rechecked_row(scan);
	else if (scan->cursor_name)
		scan->wanted = cells_of_cursor(scan, evaluate(scan, scan->cursor_name));
	else if (scan->key_fetch)
		key_fetch_start(scan->key_fetch, scan->key_values, scan->key_context);
	else if (scan->search && scan->search != scan->ordered_keys)
		scan->wanted =
			key_search_run(scan->search, scan->key_values, scan->key_context,
						   scan->node.ss.ps.state->es_snapshot);
	else if (scan->window != NIL)
		scan->wanted = cells_in_window(scan);
	else if (scan->id_tests)
		scan->wanted = cells_by_id(scan);
	else
		scan->wanted = bms_add_range(NULL, 0, scan->cells.count - 1);
	scan->position = -1;
	scan->has_begun = true;
	if (scan->merge && !scan->recheck)
		merge_begin(scan->merge);
	MemoryContextSwitchTo(caller);
}

/* Put the cells' next row in the scan slot.  Returns false at the end. */
static bool
fetch_row(CellsScan *scan)
{
	TupleTableSlot *result = ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	int count = result->tts_tupleDescriptor->natts;
	TupleTableSlot *row;

	/* Only the plan can recheck a row. */
	if (scan->key_fetch && !scan->recheck)
		row = next_by_key(scan);
	else if (scan->merge && !scan->recheck)
		row = merge_next(scan->merge);
	else
		row = next_in_any_order(scan);
	if (row == NULL)
		return false;
	for (int i = 0; i < count; i++)
	{
		result->tts_values[i] = row->tts_values[i];
		result->tts_isnull[i] = row->tts_isnull[i];
	}
	ExecStoreVirtualTuple(result);
	return true;
}

/*
 * ExecScan() would take us for a join under EvalPlanQual.  It would also count
 * the rows that are removed, which a policy may be hiding.
 */
static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	CellsScan *scan = (CellsScan *) node;
	PlanState *state = &node->ss.ps;

	if (!scan->has_begun)
		choose_cells(scan);
	state->ps_ExprContext->ecxt_scantuple = node->ss.ss_ScanTupleSlot;
	while (fetch_row(scan))
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(state->ps_ExprContext);
		if (ExecQual(state->qual, state->ps_ExprContext))
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo)
									  : node->ss.ss_ScanTupleSlot;
	}
	return NULL;
}

static void
restart_scan(CustomScanState *node)
{
	CellsScan *scan = (CellsScan *) node;
	MemoryContext caller =
		MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	if (scan->merge)
		merge_end(scan->merge);
	for (int i = list_length(scan->runs) - 1; i >= 0; i--)
	{
		if (((CellRun *) list_nth(scan->runs, i))->is_started)
			cell_run_finish(scan, list_nth(scan->runs, i));
	}
	scan->changed_parameters =
		bms_add_members(scan->changed_parameters, node->ss.ps.chgParam);
	scan->is_rescanned = true;
	scan->has_begun = false;
	scan->current = NULL;
	ResetExprContext(scan->key_context);
	MemoryContextSwitchTo(caller);
}

static void
end_scan(CustomScanState *node)
{
	CellsScan *scan = (CellsScan *) node;
	ListCell *cell;

	if (scan->merge)
		merge_end(scan->merge);
	cell_runs_close(scan);
	if (scan->key_fetch)
		key_fetch_stop(scan->key_fetch);
	if (scan->search)
		key_search_end(scan->search);
	if (scan->ordered_keys && scan->ordered_keys != scan->search)
		key_search_end(scan->ordered_keys);
	held_cells_end(scan);
	foreach(cell, scan->planned_indexes)
		index_close(lfirst(cell), scan->lock_mode);
	if (scan->parent)
		table_close(scan->parent, NoLock);
	if (node->custom_ps != NIL)
		ExecEndNode(linitial(node->custom_ps));
}

static Size
estimate_shared(CustomScanState *node, ParallelContext *context)
{
	return sizeof(pg_atomic_uint32);
}

static void
initialize_shared(CustomScanState *node, ParallelContext *context, void *shared)
{
	((CellsScan *) node)->shared_position = shared;
	pg_atomic_init_u32(shared, 0);
}

static void
attach_to_shared(CustomScanState *node, shm_toc *toc, void *shared)
{
	((CellsScan *) node)->shared_position = shared;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *state)
{
	CellsScan *scan = (CellsScan *) node;

	ExplainPropertyText("Cells",
						values_of(scan, CELLS_KEY_VALUES) || only_fetches(scan)
							? "by key"
						: values_of(scan, CELLS_ORIGIN)	  ? "by distance"
						: values_of(scan, CELLS_WINDOW)	  ? "by window"
						: values_of(scan, CELLS_CURSOR)	  ? "by cursor"
						: values_of(scan, CELLS_ID_TESTS) ? "by id"
														  : "all",
						state);

	/*
	 * A row's cell tells where it is, even if the role may not see that.  The
	 * cells of a window follow from the window.
	 */
	if (state->analyze && !node->ss.ps.plan->parallel_aware &&
		((scan->window != NIL && values_of(scan, CELLS_ORIGIN) == NIL) ||
		 derived_is_readable(scan->table)))
		explain_members("Cells Read", scan->cells_read, state);
}

static const CustomExecMethods methods = {
	.CustomName = "GridCells",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.ReScanCustomScan = restart_scan,
	.EndCustomScan = end_scan,
	.EstimateDSMCustomScan = estimate_shared,
	.InitializeDSMCustomScan = initialize_shared,
	.ReInitializeDSMCustomScan = initialize_shared,
	.InitializeWorkerCustomScan = attach_to_shared,
	.ExplainCustomScan = explain_scan,
};

/* CustomScanMethods.CreateCustomScanState, in the executor's memory context. */
Node *
create_cells_scan_state(CustomScan *plan)
{
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(CellsScan), T_CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}
