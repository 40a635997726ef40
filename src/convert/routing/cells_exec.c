/*
 * cells_exec.c
 *		Running a GridCells node: a stand-in's plan, on one cell after another.
 *
 * A cell is locked only while it is open.  The lock on the table protects it
 * from being dropped or altered meanwhile, and repack.c from being replaced.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "commands/explain.h"
#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "convert/routing/routing.h"
#include "derived/access.h"
#include "sync/apply.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

/* How many cells stay open from one rescan to the next, with two locks each. */
#define MOST_KEPT_CELLS (max_locks_per_xact / 3)

/* The plan at work on a cell.  It is all in the memory of its EState. */
typedef struct CellRun
{
	int position;
	EState *estate;
	Relation table;
	List *indexes; /* that the plan has locked */
	PlanState *plan;
	TupleTableSlot *row; /* the last that it returned */
	bool is_kept;
	bool is_started; /* since the last rescan */
} CellRun;

typedef struct CellsScan
{
	CustomScanState node;
	Derived *table;
	const Cells *cells;
	int flags;
	Plan *plan; /* a private copy of the stand-in's */
	Index stand_in;
	List *references;
	KeyLookup *search; /* NULL to read every cell */
	List *values;
	Bitmapset *changed_parameters; /* by any rescan so far */
	bool is_rescanned;
	Bitmapset *cells_read;

	List *runs;
	int kept_count;
	pg_atomic_uint32 *shared_position; /* NULL unless workers take part */

	/* The current scan, in the memory of key_context */
	ExprContext *key_context;
	bool has_begun;
	Bitmapset *wanted;
	int position;
	CellRun *current;

	/*
	 * A merge has each cell in a heap, under the sort key of its next row.  If
	 * the cell is not started yet, that key may be any lower bound.
	 */
	int key_count;
	SortSupport order;
	NullableDatum *keys; /* by position and then by sort key */
	CellRun **started;	 /* by position */
	binaryheap *heap;

	/* If the order is by distance, and the cells' bounds are known */
	NearestCells *nearest;
	bool lists_nearest; /* the heap has only the next of the unstarted cells */
} CellsScan;

static Index
scanned_entry(const Plan *plan)
{
	return IsA(plan, Result) ? scanned_entry(outerPlan(plan))
							 : ((const Scan *) plan)->scanrelid;
}

static int
compare_cells(Datum a, Datum b, void *arg)
{
	const CellsScan *scan = arg;
	const NullableDatum *left = &scan->keys[DatumGetInt32(a) * scan->key_count];
	const NullableDatum *right =
		&scan->keys[DatumGetInt32(b) * scan->key_count];
	int order = 0;

	/* The heap has its greatest member first. */
	for (int i = 0; order == 0 && i < scan->key_count; i++)
		order =
			ApplySortComparator(right[i].value, right[i].isnull, left[i].value,
								left[i].isnull, &scan->order[i]);
	return order;
}

static void
prepare_merge(CellsScan *scan, List *order)
{
	int count = scan->cells->ranges.count;
	ListCell *cell;

	scan->key_count = list_length(order);
	scan->order = palloc0(scan->key_count * sizeof(SortSupportData));
	foreach(cell, order)
	{
		SortSupport key = &scan->order[foreach_current_index(cell)];

		key->ssup_cxt = CurrentMemoryContext;
		key->ssup_attno =
			(AttrNumber) (list_nth_oid(lfirst(cell), ORDER_POSITION) + 1);
		key->ssup_collation = list_nth_oid(lfirst(cell), ORDER_COLLATION);
		key->ssup_nulls_first = list_nth_oid(lfirst(cell), ORDER_NULLS_FIRST);
		PrepareSortSupportFromOrderingOp(
			list_nth_oid(lfirst(cell), ORDER_OPERATOR), key);
	}
	scan->keys = palloc((Size) count * scan->key_count * sizeof(NullableDatum));
	scan->started = palloc0(count * sizeof(CellRun *));
	scan->heap = binaryheap_allocate(count, compare_cells, scan);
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

	if ((scan->table = derived_partitioning(table)) == NULL)
		elog(ERROR, "table %u is no longer converted", table);
	scan->cells = cells_of(scan->table);
	scan->flags = flags;
	scan->plan = copyObjectImpl(linitial(plan->custom_plans));
	scan->stand_in = scanned_entry(scan->plan);
	scan->references = find_index_references(scan->plan, scan->stand_in);
	scan->key_context = CreateExprContext(estate);
	scan->values = ExecInitExprList(plan->custom_exprs, &node->ss.ps);
	if (scan->values != NIL)
		apply_before_reading(scan->table);
	scan->search = key_search_begin(scan->table, tests);
	if (order != NIL)
		prepare_merge(scan, order);
	if (list_length(scan->values) > list_length(tests) &&
		derived_staleness(scan->table) == NULL)
		scan->nearest = nearest_cells_begin(scan->table, estate->es_snapshot);
}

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

static CellRun *
open_cell(CellsScan *scan, int position)
{
	Relation table = table_open(scan->cells->tables[position], AccessShareLock);
	EState *estate = estate_for_cell(scan, table);
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	CellRun *run = palloc(sizeof(CellRun));
	ListCell *cell;

	*run = (CellRun){.position = position, .estate = estate, .table = table};
	aim_references(scan->references, scan->table, RelationGetRelid(table));
	foreach(cell, scan->references)
		run->indexes = lappend_oid(run->indexes,
								   *((IndexReference *) lfirst(cell))->place);
	run->plan = ExecInitNode(scan->plan, estate, scan->flags);

	/*
	 * Subplans run in this memory, and they and their results outlive the cell.
	 */
	foreach(cell, estate->es_exprcontexts)
		((ExprContext *) lfirst(cell))->ecxt_per_query_memory =
			scan->node.ss.ps.state->es_query_cxt;
	run->is_kept = scan->is_rescanned && scan->kept_count < MOST_KEPT_CELLS;
	scan->kept_count += run->is_kept;

	MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
	scan->runs = lappend(scan->runs, run);
	if (scan->node.ss.ps.instrument)
		scan->cells_read =
			bms_add_member(scan->cells_read, scan->cells->ids[position]);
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
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
	table_close(run->table, AccessShareLock);
	FreeExecutorState(run->estate);
}

static CellRun *
start_cell(CellsScan *scan, int position)
{
	CellRun *run = NULL;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, scan->kept_count > 0 ? scan->runs : NIL)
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

static void
finish_cell(CellsScan *scan, CellRun *run)
{
	run->is_started = false;
	if (scan->started)
		scan->started[run->position] = NULL;
	if (!run->is_kept)
		close_cell(scan, run);
}

/* A deformed row, or NULL after finishing the cell. */
static TupleTableSlot *
next_in_cell(CellsScan *scan, CellRun *run)
{
	MemoryContext caller = MemoryContextSwitchTo(run->estate->es_query_cxt);
	TupleTableSlot *row = ExecProcNode(run->plan);

	MemoryContextSwitchTo(caller);
	if (TupIsNull(row))
	{
		finish_cell(scan, run);
		return NULL;
	}
	slot_getallattrs(row);
	return run->row = row;
}

static TupleTableSlot *
next_in_any_order(CellsScan *scan)
{
	TupleTableSlot *row;

	while (!scan->current || !(row = next_in_cell(scan, scan->current)))
	{
		scan->current = NULL;
		if (scan->shared_position)
			scan->position =
				(int) pg_atomic_fetch_add_u32(scan->shared_position, 1) - 1;
		if (scan->position >= -1)
			scan->position = bms_next_member(scan->wanted, scan->position);
		if (scan->position < 0)
			return NULL;
		scan->current = start_cell(scan, scan->position);
	}
	return row;
}

/* Take a cell's sort key from its next row.  Returns false if it has none. */
static bool
advance_cell(CellsScan *scan, int position)
{
	NullableDatum *keys = &scan->keys[position * scan->key_count];
	TupleTableSlot *row;

	if (scan->started[position] == NULL)
		scan->started[position] = start_cell(scan, position);
	if ((row = next_in_cell(scan, scan->started[position])) == NULL)
		return false;
	for (int i = 0; i < scan->key_count; i++)
		keys[i] =
			(NullableDatum){row->tts_values[scan->order[i].ssup_attno - 1],
							row->tts_isnull[scan->order[i].ssup_attno - 1]};
	return true;
}

/* Enter a cell in the heap under its first row, and close it again. */
static void
peek_at_cell(CellsScan *scan, int position)
{
	TupleDesc columns = scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	NullableDatum *keys = &scan->keys[position * scan->key_count];

	if (!advance_cell(scan, position))
		return;
	for (int i = 0; i < scan->key_count; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(columns, scan->order[i].ssup_attno - 1);

		if (!keys[i].isnull && column->attlen == -1)
			keys[i].value =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(keys[i].value));
		else if (!keys[i].isnull)
			keys[i].value =
				datumCopy(keys[i].value, column->attbyval, column->attlen);
	}
	finish_cell(scan, scan->started[position]);
	binaryheap_add_unordered(scan->heap, Int32GetDatum(position));
}

static void
add_next_nearest(CellsScan *scan)
{
	double bound;
	int position = nearest_cells_next(scan->nearest, &bound);

	if (position < 0)
		return;
	scan->keys[position] = (NullableDatum){Float8GetDatum(bound), false};
	binaryheap_add(scan->heap, Int32GetDatum(position));
}

static void
begin_merge(CellsScan *scan)
{
	bool isnull = true;
	Datum origin =
		scan->nearest && !bms_is_empty(scan->wanted)
			? ExecEvalExpr(llast(scan->values), scan->key_context, &isnull)
			: 0;

	binaryheap_reset(scan->heap);
	scan->lists_nearest =
		!isnull && nearest_cells_start(scan->nearest, origin,
									   scan->search ? scan->wanted : NULL);
	if (scan->lists_nearest)
	{
		add_next_nearest(scan);
		return;
	}
	for (int i = -1; (i = bms_next_member(scan->wanted, i)) >= 0;)
		peek_at_cell(scan, i);
	binaryheap_build(scan->heap);
}

/* The first cell of the heap is "current" once its row has been returned. */
static TupleTableSlot *
next_in_order(CellsScan *scan)
{
	while (!binaryheap_empty(scan->heap))
	{
		int first = DatumGetInt32(binaryheap_first(scan->heap));
		bool is_new = scan->started[first] == NULL;

		if (!is_new && scan->current == NULL)
		{
			scan->current = scan->started[first];
			return scan->current->row;
		}
		scan->current = NULL;
		if (advance_cell(scan, first))
			binaryheap_replace_first(scan->heap, Int32GetDatum(first));
		else
			binaryheap_remove_first(scan->heap);
		if (is_new && scan->lists_nearest)
			add_next_nearest(scan);
	}
	return NULL;
}

static void
choose_cells(CellsScan *scan)
{
	MemoryContext caller =
		MemoryContextSwitchTo(scan->key_context->ecxt_per_tuple_memory);

	scan->wanted =
		scan->search
			? key_search_run(scan->search, scan->values, scan->key_context,
							 scan->node.ss.ps.state->es_snapshot)
			: bms_add_range(NULL, 0, scan->cells->ranges.count - 1);
	scan->position = -1;
	scan->has_begun = true;
	if (scan->heap)
		begin_merge(scan);
	MemoryContextSwitchTo(caller);
}

/* ExecScan() would take us for a join under EvalPlanQual. */
static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	CellsScan *scan = (CellsScan *) node;
	TupleTableSlot *result = ExecClearTuple(node->ss.ss_ScanTupleSlot);
	int count = result->tts_tupleDescriptor->natts;
	TupleTableSlot *row;

	if (!scan->has_begun)
		choose_cells(scan);
	row = scan->heap ? next_in_order(scan) : next_in_any_order(scan);
	if (row == NULL)
		return NULL;
	for (int i = 0; i < count; i++)
	{
		result->tts_values[i] = row->tts_values[i];
		result->tts_isnull[i] = row->tts_isnull[i];
	}
	ExecStoreVirtualTuple(result);
	if (node->ss.ps.ps_ProjInfo == NULL)
		return result;
	ResetExprContext(node->ss.ps.ps_ExprContext);
	node->ss.ps.ps_ExprContext->ecxt_scantuple = result;
	return ExecProject(node->ss.ps.ps_ProjInfo);
}

static void
restart_scan(CustomScanState *node)
{
	CellsScan *scan = (CellsScan *) node;
	MemoryContext caller =
		MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	for (int i = list_length(scan->runs) - 1; i >= 0; i--)
	{
		if (((CellRun *) list_nth(scan->runs, i))->is_started)
			finish_cell(scan, list_nth(scan->runs, i));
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

	while (scan->runs != NIL)
		close_cell(scan, linitial(scan->runs));
	if (scan->search)
		key_search_end(scan->search);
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
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	List *tests = list_nth(plan->custom_private, CELLS_KEY_TESTS);
	List *ids = NIL;

	ExplainPropertyText("Cells",
						tests != NIL				? "by key"
						: plan->custom_exprs != NIL ? "by distance"
													: "all",
						state);
	for (int id = -1;
		 (id = bms_next_member(((CellsScan *) node)->cells_read, id)) >= 0;)
		ids = lappend(ids, psprintf("%d", id));

	/* A row's cell tells where it is, even if the role may not see that. */
	if (state->analyze && !plan->scan.plan.parallel_aware &&
		derived_is_readable(((CellsScan *) node)->table))
		ExplainPropertyList("Cells Read", ids, state);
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
