/*
 * scan_exec.c
 *		Running a GridScan: a search of each cell that the window touches.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "port/atomics.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/explain.h"
#include "planner/cell_reader.h"
#include "planner/page_reader.h"
#include "planner/planner.h"
#include "planner/window_test.h"

/*
 * The processes of a parallel scan take a cell at a time.  They must agree on
 * which copies count, so the leader decides all that that depends on.
 */
typedef struct SharedGridScan
{
	Oid state_table; /* of the grid; InvalidOid if the source is read itself */
	WindowedRows rows;
	pg_atomic_uint32 first_free_cell;
} SharedGridScan;

/* Some columns of the relation, by their numbers less one. */
typedef struct ColumnSet
{
	int count;
	int *positions;
	int reach; /* how far to deform a row of the current cell for them */
} ColumnSet;

/* What a row must still pass, and the columns that it and the output need. */
typedef struct RowCheck
{
	ExprState *conditions;
	ColumnSet columns;
} RowCheck;

typedef struct GridScanState
{
	CustomScanState node;
	GridScanOptions options;
	Relation relation; /* that the query names */
	Derived *grid;	   /* NULL if a source must be read itself */
	Relation cells;	   /* their parent, held open if they stand in */
	WindowedRows rows;
	List *window; /* the shape, and any distance; NIL for all rows */
	WindowTest test;
	RowCheck undecided;
	RowCheck accepted; /* for a row that is known to be in the window */
	CellReader reader;
	SharedGridScan *shared; /* NULL unless it is parallel */
	Bitmapset *cells_read;

	/* For rest_of_page(), which fills these in when it is first called */
	bool gives_pages;
	PageColumn *page_columns; /* one for each of undecided.columns */
	PageColumn **page_targets;
	uint64 rows_by_page;

	/* The current window */
	MemoryContext window_context;
	bool has_window;
	WindowBox box;
	Datum index_key; /* 0 if no index can serve */
	SureArea sure;
	List *visits;
	int next_visit;
} GridScanState;

static ColumnSet
columns_used(const GridScanState *scan, List *conditions)
{
	const Scan *plan = (Scan *) scan->node.ss.ps.plan;
	TupleDesc columns = RelationGetDescr(scan->relation);
	ColumnSet set = {.positions = palloc(columns->natts * sizeof(int))};
	int whole_row = -FirstLowInvalidHeapAttributeNumber;
	Bitmapset *used = NULL;

	pull_varattnos((Node *) plan->plan.targetlist, plan->scanrelid, &used);
	pull_varattnos((Node *) conditions, plan->scanrelid, &used);
	for (int i = 0; i < columns->natts; i++)
	{
		if (!TupleDescAttr(columns, i)->attisdropped &&
			(bms_is_member(whole_row, used) ||
			 bms_is_member(whole_row + i + 1, used)))
			set.positions[set.count++] = i;
	}
	return set;
}

static void
prepare_checks(GridScanState *scan)
{
	PlanState *node = &scan->node.ss.ps;
	List *conditions = node->plan->qual;
	List *others;

	scan->undecided = scan->accepted =
		(RowCheck){node->qual, columns_used(scan, conditions)};
	if (scan->options.predicate == PREDICATE_NONE)
		return;
	scan->test = (WindowTest){
		.predicate = &predicate_table[scan->options.predicate],
		.row_is_left = scan->options.row_is_left,
		.rows_are_points = scan->options.rows_are_points,
		.row_memory = {.context = node->ps_ExprContext->ecxt_per_tuple_memory}};
	others = list_delete_nth_cell(list_copy(conditions),
								  scan->options.condition_position);
	scan->accepted =
		(RowCheck){ExecInitQual(others, node), columns_used(scan, others)};
}

/* Are its rows just columns of all the copies that pass its conditions? */
static bool
can_give_pages(const GridScanState *scan)
{
	const Scan *plan = (Scan *) scan->node.ss.ps.plan;
	Bitmapset *tested = NULL;
	ListCell *cell;

	if (scan->window != NIL || !scan->options.rows_are_points)
		return false;
	foreach(cell, plan->plan.targetlist)
	{
		const Var *column = (Var *) lfirst_node(TargetEntry, cell)->expr;

		if (!IsA(column, Var) || column->varattno <= 0)
			return false;
	}
	pull_varattnos((Node *) plan->plan.qual, plan->scanrelid, &tested);
	return bms_is_empty(tested) ||
		   bms_next_member(tested, -1) >= -FirstLowInvalidHeapAttributeNumber;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	GridScanState *scan = (GridScanState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	TupleTableSlot *row = node->ss.ss_ScanTupleSlot;
	Oid parent = RelationGetRelid(node->ss.ss_currentRelation);
	AttrNumber column;

	scan->options = grid_scan_options(plan->custom_private);
	scan->relation = node->ss.ss_currentRelation;
	column = scan->options.geom_column;
	if (!scan->options.is_on_source)
	{
		scan->grid = derived_partitioning(parent);
		if (scan->grid == NULL)
			scan->grid = derived_for_target(&grid_family, parent);
	}
	else if (!(IsParallelWorker() && plan->scan.plan.parallel_aware) &&
			 (scan->grid = grid_standing_in(parent, column, estate)))
	{
		/* Have WHERE CURRENT OF fail, and not look for a copy in the source. */
		node->ss.ss_currentRelation = NULL;

		/* No lock keeps this session from rebuilding the grid meanwhile. */
		scan->cells = table_open(derived_part(scan->grid, CELLS_PART), NoLock);
	}
	if (scan->grid)
		scan->rows = grid_windowed_rows(scan->grid);

	scan->window = ExecInitExprList(plan->custom_exprs, &node->ss.ps);
	scan->window_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex window", ALLOCSET_DEFAULT_SIZES);
	scan->reader = (CellReader){
		.context = CurrentMemoryContext,
		.snapshot = estate->es_snapshot,
		.parent_columns = RelationGetDescr(scan->relation),
		.geom_column =
			NameStr(TupleDescAttr(RelationGetDescr(scan->relation), column - 1)
						->attname)};
	prepare_checks(scan);
	scan->gives_pages = can_give_pages(scan);

	/* The columns that the query does not use stay null. */
	memset(row->tts_isnull, true, row->tts_tupleDescriptor->natts);
}

/* A source's own tables as CellVisits, numbered in place of cell ids. */
static List *
source_visits(Relation source)
{
	List *tables = source->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
					   ? find_all_inheritors(RelationGetRelid(source),
											 AccessShareLock, NULL)
					   : list_make1_oid(RelationGetRelid(source));
	List *visits = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		CellVisit *visit;

		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		visit = palloc(sizeof(CellVisit));
		*visit =
			(CellVisit){.cell = list_length(visits), .table = lfirst_oid(cell)};
		visits = lappend(visits, visit);
	}
	return visits;
}

/*
 * Choose the tables to read, and adjust the window's box to their rows.  A
 * source reads itself for a window that the grid cannot bound, such as one in
 * another SRID, so that PostGIS raises its errors as it would without us.
 */
static void
choose_visits(GridScanState *scan)
{
	WindowBox allowed = scan->box;

	window_allow_for(&allowed, &scan->rows);
	scan->reader.grid = scan->grid;
	if (scan->grid &&
		(!scan->options.is_on_source || allowed.kind == scan->box.kind))
	{
		scan->box = allowed;
		scan->visits = cell_storage(scan->grid)->visits(scan->grid, &allowed);
		return;
	}
	scan->reader.grid = NULL;
	scan->visits = source_visits(scan->relation);

	/* The server would search no index for these. */
	if (scan->options.is_under_policy || scan->box.is_on_cast ||
		(scan->options.window_flags & WINDOW_ACCEPTS_BOXLESS))
		scan->box = UNBOUNDED_WINDOW;
}

static void
prepare_test(GridScanState *scan, Datum shape, double distance)
{
	Derived *grid = scan->reader.grid;
	int32 srid;

	window_test_prepare(&scan->test, shape, distance);
	if (grid && scan->box.kind == WINDOW_BOX &&
		cell_storage(grid)->sole_srid(grid, &srid))
		scan->sure = window_test_sure_area(&scan->test, shape, srid,
										   scan->rows.leeway.drift);
}

static void
evaluate_window(GridScanState *scan)
{
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(scan->window_context);
	NullableDatum values[] = {{.isnull = true}, NO_DISTANCE};
	ListCell *item;

	foreach(item, scan->window)
	{
		NullableDatum *value = &values[foreach_current_index(item)];

		value->value = ExecEvalExpr(lfirst(item), context, &value->isnull);
	}
	if (!values[0].isnull)
		values[0].value = PointerGetDatum(PG_DETOAST_DATUM(values[0].value));
	scan->box = scan->window == NIL ? UNBOUNDED_WINDOW
									: window_value(scan->options.window_flags,
												   values[0], values[1]);
	scan->visits = NIL;
	scan->sure = NO_SURE_AREA;
	if (scan->box.kind != WINDOW_NULL)
	{
		choose_visits(scan);
		scan->index_key =
			window_index_key(&scan->box, values[0].value, values[1].value);
		if (scan->test.predicate)
			prepare_test(scan, values[0].value,
						 DatumGetFloat8(values[1].value));
	}
	scan->next_visit = 0;
	scan->has_window = true;
	MemoryContextSwitchTo(caller);
}

/* Take a cell, unless another process has.  All go through them in order. */
static bool
claim_cell(SharedGridScan *shared, uint32 cell)
{
	uint32 first_free = pg_atomic_read_u32(&shared->first_free_cell);

	while (first_free <= cell)
	{
		if (pg_atomic_compare_exchange_u32(&shared->first_free_cell,
										   &first_free, cell + 1))
			return true;
	}
	return false;
}

/* Can an index find the rows of the window in this cell, and is it of use? */
static bool
searches_index(const GridScanState *scan, const CellVisit *visit)
{
	int flags = scan->options.window_flags;

	if (scan->index_key == 0 || !scan->options.uses_index)
		return false;
	if (scan->reader.grid == NULL)
		return true;
	if (visit->cell == BOXLESS_CELL)
		return !(flags & WINDOW_ACCEPTS_BOXLESS) &&
			   !((flags & WINDOW_ON_CAST) && grid_has_strays(scan->grid));
	return !visit->is_covered || !rect_is_empty(&scan->sure.box);
}

static void
find_reach(ColumnSet *columns, const OpenCell *cell)
{
	columns->reach = 0;
	for (int i = 0; i < columns->count; i++)
		columns->reach = Max(columns->reach,
							 cell->to_parent->attnums[columns->positions[i]]);
}

static void
enter_cell(GridScanState *scan, const CellVisit *visit)
{
	/* A point has only one copy. */
	bool has_copies = !scan->options.rows_are_points;
	CellQuery query = {
		.box = searches_index(scan, visit) ? &scan->box.box : NULL,
		.index_key = scan->index_key,
		.sure = visit->cell == BOXLESS_CELL ? NO_SURE_AREA : scan->sure,
		.needs_starts_x = visit->needs_starts_x && has_copies,
		.needs_starts_y = visit->needs_starts_y && has_copies};

	cell_reader_enter(&scan->reader, visit->table, &query);
	find_reach(&scan->undecided.columns, scan->reader.cell);
	find_reach(&scan->accepted.columns, scan->reader.cell);
	scan->node.ss.ss_ScanTupleSlot->tts_tableOid = visit->table;
	if (scan->reader.grid && scan->node.ss.ps.instrument)
	{
		MemoryContext caller = MemoryContextSwitchTo(scan->reader.context);

		scan->cells_read = bms_add_member(scan->cells_read, visit->cell);
		MemoryContextSwitchTo(caller);
	}
}

/* Returns false if the window has no more cells. */
static pg_noinline bool
next_cell(GridScanState *scan)
{
	cell_reader_leave(&scan->reader);
	if (!scan->has_window)
		evaluate_window(scan);
	while (scan->next_visit < list_length(scan->visits))
	{
		const CellVisit *visit = list_nth(scan->visits, scan->next_visit++);

		if (scan->shared == NULL || claim_cell(scan->shared, visit->cell))
		{
			enter_cell(scan, visit);
			return true;
		}
	}
	return false;
}

static inline Verdict
test_window(GridScanState *scan, TupleTableSlot *copy)
{
	const AttrNumber *from = scan->reader.cell->to_parent->attnums;
	bool isnull;
	Datum shape;

	if (!scan->test.uses_kernel)
		return VERDICT_ASK_POSTGIS;
	shape = slot_getattr(copy, from[scan->options.geom_column - 1], &isnull);
	return isnull ? VERDICT_NO : window_test_decide(&scan->test, shape);
}

/* Put a cell's row in the scan slot, and check the conditions that are left. */
static inline bool
passes(GridScanState *scan, TupleTableSlot *copy, const RowCheck *check)
{
	TupleTableSlot *row = scan->node.ss.ss_ScanTupleSlot;
	const AttrNumber *from = scan->reader.cell->to_parent->attnums;

	slot_getsomeattrs(copy, check->columns.reach);
	for (int i = 0; i < check->columns.count; i++)
	{
		int position = check->columns.positions[i];

		row->tts_values[position] = copy->tts_values[from[position] - 1];
		row->tts_isnull[position] = copy->tts_isnull[from[position] - 1];
	}
	row->tts_tid = copy->tts_tid;
	ExecStoreVirtualTuple(row);
	return ExecQual(check->conditions, scan->node.ss.ps.ps_ExprContext);
}

/*
 * It is never planned where rows are checked again, so it needs no ExecScan().
 */
static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	GridScanState *scan = (GridScanState *) node;
	PlanState *state = &node->ss.ps;
	TupleTableSlot *row = node->ss.ss_ScanTupleSlot;

	state->ps_ExprContext->ecxt_scantuple = row;
	for (;;)
	{
		bool is_sure;
		TupleTableSlot *copy = scan->reader.cell
								   ? cell_reader_next(&scan->reader, &is_sure)
								   : NULL;
		Verdict verdict;

		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(row);
		if (copy == NULL)
		{
			if (next_cell(scan))
				continue;
			return state->ps_ProjInfo
					   ? ExecClearTuple(state->ps_ResultTupleSlot)
					   : row;
		}
		if (!state->ps_ExprContext->ecxt_per_tuple_memory->isReset)
			ResetExprContext(state->ps_ExprContext);
		verdict = is_sure ? VERDICT_YES : test_window(scan, copy);
		if (verdict != VERDICT_NO &&
			passes(scan, copy,
				   verdict == VERDICT_YES ? &scan->accepted : &scan->undecided))
			return state->ps_ProjInfo ? ExecProject(state->ps_ProjInfo) : row;

		/* The count would tell how many rows a policy hides in the window. */
		if (!scan->options.is_under_policy)
			InstrCountFiltered1(node, 1);
	}
}

static void
allocate_page(GridScanState *scan)
{
	const ColumnSet *used = &scan->undecided.columns;
	List *targets = scan->node.ss.ps.plan->targetlist;
	ListCell *cell;

	scan->page_columns = palloc(used->count * sizeof(PageColumn));
	scan->page_targets = palloc(list_length(targets) * sizeof(PageColumn *));
	foreach(cell, targets)
	{
		const Var *column = castNode(Var, lfirst_node(TargetEntry, cell)->expr);
		int i = 0;

		while (used->positions[i] != column->varattno - 1)
			i++;
		scan->page_targets[foreach_current_index(cell)] =
			&scan->page_columns[i];
	}
}

/* Keep those of a page's rows that pass the conditions, and return how many. */
static int
filter_page(GridScanState *scan, int count)
{
	const ColumnSet *used = &scan->undecided.columns;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	TupleTableSlot *row = scan->node.ss.ss_ScanTupleSlot;
	int kept = 0;

	for (int next = 0; next < count; next++)
	{
		for (int i = 0; i < used->count; i++)
		{
			PageColumn *column = &scan->page_columns[i];

			row->tts_values[used->positions[i]] = column->values[kept] =
				column->values[next];
			row->tts_isnull[used->positions[i]] = column->nulls[kept] =
				column->nulls[next];
		}
		CHECK_FOR_INTERRUPTS();
		kept += ExecQualAndReset(scan->undecided.conditions, context);
	}
	if (!scan->options.is_under_policy)
		InstrCountFiltered1(scan, count - kept);
	return kept;
}

/* PagedScanMethods.rest_of_page, in the executor's memory context. */
static PageRows
rest_of_page(CustomScanState *node)
{
	GridScanState *scan = (GridScanState *) node;
	const ColumnSet *used = &scan->undecided.columns;
	PageColumn *by_cell_column[MaxHeapAttributeNumber];
	int count;

	if (!scan->gives_pages)
		return (PageRows){0};
	Assert(scan->reader.whole_cell && !TTS_EMPTY(node->ss.ss_ScanTupleSlot));
	if (node->ss.ps.instrument)
		InstrStartNode(node->ss.ps.instrument);
	if (scan->page_columns == NULL)
		allocate_page(scan);

	memset(by_cell_column, 0, used->reach * sizeof(PageColumn *));
	for (int i = 0; i < used->count; i++)
		by_cell_column
			[scan->reader.cell->to_parent->attnums[used->positions[i]] - 1] =
				&scan->page_columns[i];
	count = read_rest_of_page(&scan->reader, used->reach, by_cell_column);
	if (scan->undecided.conditions)
		count = filter_page(scan, count);

	scan->rows_by_page += count;
	if (node->ss.ps.instrument)
		InstrStopNode(node->ss.ps.instrument, count);
	return (PageRows){count, scan->page_targets};
}

static void
restart_scan(CustomScanState *node)
{
	GridScanState *scan = (GridScanState *) node;

	cell_reader_leave(&scan->reader);
	scan->reader.keeps_cells_open |= scan->has_window;
	MemoryContextReset(scan->window_context);
	scan->has_window = false;
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	GridScanState *scan = (GridScanState *) node;

	cell_reader_close(&scan->reader);
	if (scan->cells)
		table_close(scan->cells, NoLock);
}

static Size
estimate_shared(CustomScanState *node, ParallelContext *context)
{
	return sizeof(SharedGridScan);
}

static void
initialize_shared(CustomScanState *node, ParallelContext *context, void *memory)
{
	GridScanState *scan = (GridScanState *) node;

	scan->shared = memory;
	scan->shared->state_table =
		scan->grid ? derived_part(scan->grid, STATE_PART) : InvalidOid;
	scan->shared->rows = scan->rows;
	pg_atomic_init_u32(&scan->shared->first_free_cell, 0);
}

static void
reset_shared(CustomScanState *node, ParallelContext *context, void *memory)
{
	pg_atomic_write_u32(&((SharedGridScan *) memory)->first_free_cell, 0);
}

/* The leader holds these locks already, so a worker waits for no one. */
static void
attach_worker(CustomScanState *node, shm_toc *contents, void *memory)
{
	GridScanState *scan = (GridScanState *) node;

	scan->shared = memory;
	scan->rows = scan->shared->rows;
	if (OidIsValid(scan->shared->state_table))
		scan->grid = derived_lock(derived_with_part(scan->shared->state_table),
								  AccessShareLock);
}

/* The cells of a parallel scan are those of the leader. */
static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *state)
{
	const GridScanState *scan = (GridScanState *) node;

	/* Cells are cut by all the rows, those that a policy hides included. */
	if (!state->analyze || scan->options.is_under_policy)
		return;
	explain_members("Cells Read", scan->cells_read, state);
	if (scan->rows_by_page > 0)
		ExplainPropertyUInteger("Rows Given by the Page", NULL,
								scan->rows_by_page, state);
}

static const PagedScanMethods methods = {
	.base =
		{
			.CustomName = GRID_SCAN_NAME,
			.BeginCustomScan = begin_scan,
			.ExecCustomScan = execute_scan,
			.ReScanCustomScan = restart_scan,
			.EndCustomScan = end_scan,
			.EstimateDSMCustomScan = estimate_shared,
			.InitializeDSMCustomScan = initialize_shared,
			.ReInitializeDSMCustomScan = reset_shared,
			.InitializeWorkerCustomScan = attach_worker,
			.ExplainCustomScan = explain_scan,
		},
	.rest_of_page = rest_of_page,
};

/* CustomScanMethods.CreateCustomScanState, in the executor's memory context. */
Node *
create_grid_scan_state(CustomScan *plan)
{
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(GridScanState), T_CustomScanState);

	node->methods = &methods.base;
	return (Node *) node;
}
