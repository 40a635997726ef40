/*
 * marks_node.c
 *		GridMarks, which tells the node above it the cell of each row.
 *
 * The server keeps a row mark or a result relation for each partition that it
 * has planned, and tells from a row's tableoid which of them applies.  A
 * stand-in has one for the rows of all cells.  So below a LockRows or a
 * ModifyTable we put a GridMarks node, which points that mark or relation at
 * the cell of each row as the row passes.
 *
 * A cell in which a row is locked or written stays locked until the transaction
 * ends, as any table does.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "planner/grid_cells/node.h"

/* The mark of a stand-in whose rows are locked. */
typedef struct CellMark
{
	ExecRowMark *mark;
	AttrNumber table_column; /* of the rows that pass */
	Relation cell;			 /* of the last of them, or NULL */
	bool has_locked_row;	 /* of that cell, before the last */
} CellMark;

typedef struct MarksState
{
	CustomScanState node;
	List *marks;

	/* Below a ModifyTable, and not as a part of a recheck */
	ModifyTableState *writer;
	List *written_cells; /* OIDs */
	List *targets;		 /* the ResultRelInfo of each */
} MarksState;

static void
begin_marks(CustomScanState *node, EState *estate, int flags)
{
	MarksState *state = (MarksState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	ListCell *cell;

	outerPlanState(node) = ExecInitNode(outerPlan(plan), estate, flags);
	foreach(cell, plan->custom_private)
	{
		ExecRowMark *mark = ExecFindRowMark(estate, lfirst_int(cell), false);
		CellMark *own = palloc(sizeof(CellMark));

		*own = (CellMark){.mark = mark,
						  .table_column = ExecBuildAuxRowMark(
											  mark, plan->scan.plan.targetlist)
											  ->toidAttNo};
		state->marks = lappend(state->marks, own);
	}
}

/* LockRows sets curCtid when it has locked a row, and not if it skips that. */
static void
leave_marked_cell(CellMark *own)
{
	bool is_needed =
		own->has_locked_row || ItemPointerIsValid(&own->mark->curCtid);

	if (own->cell)
		table_close(own->cell, is_needed ? NoLock : RowShareLock);
	own->cell = NULL;
	own->has_locked_row = false;
}

static void
point_mark(CellMark *own, EState *estate, Oid table)
{
	if (own->cell && RelationGetRelid(own->cell) == table)
		own->has_locked_row |= ItemPointerIsValid(&own->mark->curCtid);
	else
	{
		leave_marked_cell(own);
		own->cell = table_open(table, RowShareLock);
		check_rows_stayed(estate, own->mark->rti, own->cell);
	}
	own->mark->relid = table;
	own->mark->relation = own->cell;
	ItemPointerSetInvalid(&own->mark->curCtid);
}

static ResultRelInfo *
find_target(MarksState *state, Oid table)
{
	ModifyTableState *writer = state->writer;
	MemoryContext caller;
	Relation opened;
	ListCell *cell;

	foreach(cell, state->written_cells)
	{
		if (lfirst_oid(cell) == table)
			return list_nth(state->targets, foreach_current_index(cell));
	}
	caller = MemoryContextSwitchTo(writer->ps.state->es_query_cxt);
	opened = table_open(table, RowExclusiveLock);
	check_rows_stayed(writer->ps.state,
					  writer->resultRelInfo->ri_RangeTableIndex, opened);
	state->written_cells = lappend_oid(state->written_cells, table);
	state->targets = lappend(state->targets, target_create(writer, opened));
	MemoryContextSwitchTo(caller);
	return llast(state->targets);
}

/* A row that MERGE is going to insert has no cell yet. */
static void
point_writer(MarksState *state, const TupleTableSlot *row)
{
	ModifyTableState *writer = state->writer;
	int column = writer->mt_resultOidAttno - 1;
	Oid table = DatumGetObjectId(row->tts_values[column]);

	if (!row->tts_isnull[column] && table != writer->mt_lastResultOid)
		writer->resultRelInfo = find_target(state, table);
}

static TupleTableSlot *
execute_marks(CustomScanState *node)
{
	MarksState *state = (MarksState *) node;
	EState *estate = node->ss.ps.state;
	TupleTableSlot *row = ExecProcNode(outerPlanState(node));
	TupleTableSlot *result = ExecClearTuple(node->ss.ps.ps_ResultTupleSlot);
	ListCell *cell;

	if (TupIsNull(row))
		return NULL;
	slot_getallattrs(row);
	foreach(cell, state->marks)
	{
		CellMark *own = lfirst(cell);

		if (!recheck_of(estate, own->mark->rti))
			point_mark(
				own, estate,
				DatumGetObjectId(row->tts_values[own->table_column - 1]));
	}
	if (state->writer)
		point_writer(state, row);

	/* The nodes above have been promised a virtual slot. */
	memcpy(result->tts_values, row->tts_values,
		   row->tts_nvalid * sizeof(Datum));
	memcpy(result->tts_isnull, row->tts_isnull, row->tts_nvalid * sizeof(bool));
	return ExecStoreVirtualTuple(result);
}

static void
restart_marks(CustomScanState *node)
{
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static void
end_marks(CustomScanState *node)
{
	MarksState *state = (MarksState *) node;
	ListCell *cell;

	foreach(cell, state->marks)
		leave_marked_cell(lfirst(cell));
	foreach(cell, state->targets)
		table_close(lfirst_node(ResultRelInfo, cell)->ri_RelationDesc, NoLock);
	ExecEndNode(outerPlanState(node));
}

static const CustomExecMethods exec_methods = {
	.CustomName = "GridMarks",
	.BeginCustomScan = begin_marks,
	.ExecCustomScan = execute_marks,
	.ReScanCustomScan = restart_marks,
	.EndCustomScan = end_marks,
};

static Node *
create_marks_state(CustomScan *plan)
{
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(MarksState), T_CustomScanState);

	node->methods = &exec_methods;
	return (Node *) node;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "GridMarks",
	.CreateCustomScanState = create_marks_state,
};

/* A target list that repeats another, column by column. */
static List *
same_columns(List *targets, int varno)
{
	List *same = NIL;
	ListCell *cell;

	foreach(cell, targets)
	{
		TargetEntry *entry = flatCopyTargetEntry(lfirst(cell));

		entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		same = lappend(same, entry);
	}
	return same;
}

/* Put a GridMarks below a plan, which locks the rows of these stand-ins. */
static void
add_marks_node(Plan *above, List *locked)
{
	Plan *input = outerPlan(above);
	CustomScan *node;

	node = makeNode(CustomScan);
	node->scan.plan =
		(Plan){.type = T_CustomScan,
			   .startup_cost = input->startup_cost,
			   .total_cost = input->total_cost,
			   .plan_rows = input->plan_rows,
			   .plan_width = input->plan_width,
			   .plan_node_id = input->plan_node_id,
			   .targetlist = same_columns(input->targetlist, INDEX_VAR),
			   .lefttree = input,
			   .extParam = input->extParam,
			   .allParam = input->allParam};
	node->custom_scan_tlist = same_columns(input->targetlist, OUTER_VAR);
	node->custom_private = locked;
	node->methods = &scan_methods;
	outerPlan(above) = &node->scan.plan;
}

/* The stand-ins whose rows one of these PlanRowMarks locks. */
static List *
locked_stand_ins(List *marks, List *entries)
{
	List *locked = NIL;
	ListCell *cell;

	foreach(cell, marks)
	{
		const PlanRowMark *mark = lfirst(cell);

		if (RowMarkRequiresRowShareLock(mark->markType) &&
			is_stand_in(rt_fetch(mark->rti, entries)))
			locked = lappend_int(locked, (int) mark->rti);
	}
	return locked;
}

static bool
writes_stand_in(List *result_relations, List *entries)
{
	ListCell *cell;

	foreach(cell, result_relations)
	{
		if (is_stand_in(rt_fetch(lfirst_int(cell), entries)))
			return true;
	}
	return false;
}

/* Give each LockRows in a private plan the GridMarks that it needs. */
static void
serve_lockers(Plan *plan, List *entries)
{
	List *inputs = plan_inputs(plan);
	List *locked =
		IsA(plan, LockRows)
			? locked_stand_ins(((LockRows *) plan)->rowMarks, entries)
			: NIL;
	ListCell *cell;

	foreach(cell, inputs)
		serve_lockers(lfirst(cell), entries);
	if (locked != NIL)
		add_marks_node(plan, locked);
}

/* A statement's main plan or a subplan, or a copy with GridMarks nodes. */
static Plan *
plan_with_marks(Plan *plan, List *entries, bool locks_rows)
{
	if (plan && locks_rows)
	{
		plan = copyObjectImpl(plan);
		serve_lockers(plan, entries);
	}

	/* That node is always at the top, so the rest need not be copied. */
	if (plan && IsA(plan, ModifyTable) &&
		writes_stand_in(((ModifyTable *) plan)->resultRelations, entries))
	{
		plan = memcpy(palloc(sizeof(ModifyTable)), plan, sizeof(ModifyTable));
		add_marks_node(plan, NIL);
	}
	return plan;
}

/*
 * Before a statement starts, give it a plan with GridMarks nodes if it needs
 * any.  Then this returns that plan's memory context, for marks_nodes_start().
 *
 * The planner cannot add them.  As a path, one would have to repeat the query's
 * expressions, and could not tell two calls of random() apart.  And a
 * planner_hook would miss the query whose planning loads the library.
 */
MemoryContext
marks_nodes_add(QueryDesc *query)
{
	const PlannedStmt *planned = query->plannedstmt;
	List *entries = planned->rtable;
	bool locks_rows = locked_stand_ins(planned->rowMarks, entries) != NIL;
	MemoryContext caller;
	PlannedStmt *copy;
	ListCell *cell;

	if (!locks_rows && !writes_stand_in(planned->resultRelations, entries))
		return NULL;
	caller = MemoryContextSwitchTo(AllocSetContextCreate(
		CurrentMemoryContext, "gridindex marks", ALLOCSET_DEFAULT_SIZES));
	query->plannedstmt = copy = makeNode(PlannedStmt);
	*copy = *planned;
	copy->planTree = plan_with_marks(planned->planTree, entries, locks_rows);
	copy->subplans = NIL;
	foreach(cell, planned->subplans)
		copy->subplans = lappend(
			copy->subplans, plan_with_marks(lfirst(cell), entries, locks_rows));
	return MemoryContextSwitchTo(caller);
}

static void
introduce_writer(PlanState *node)
{
	PlanState *input =
		node && IsA(node, ModifyTableState) ? outerPlanState(node) : NULL;

	if (input && IsA(input, CustomScanState) &&
		((CustomScanState *) input)->methods == &exec_methods)
		((MarksState *) input)->writer = (ModifyTableState *) node;
}

/* After that statement has started.  No node knows its parent by itself. */
void
marks_nodes_start(QueryDesc *query, MemoryContext plan_context)
{
	ListCell *cell;

	MemoryContextSetParent(plan_context, query->estate->es_query_cxt);
	introduce_writer(query->planstate);
	foreach(cell, query->estate->es_subplanstates)
		introduce_writer(lfirst(cell));
}
