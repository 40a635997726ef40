/*
 * node.c
 *		A GridProbe's life as an executor node, and what EXPLAIN says of it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "base/compat.h"
#include "base/explain.h"
#include "probe/nearest.h"

static bool
collect_parameters(Node *node, Bitmapset **parameters)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		*parameters = bms_add_member(*parameters, ((Param *) node)->paramid);
	return expression_tree_walker(node, collect_parameters, parameters);
}

/* Prepare the probe's expressions.  The distance may be NULL. */
void
probe_begin_arguments(GridProbeState *scan, Expr *shape, Expr *distance)
{
	Probe *probe = &scan->probe;

	probe->shape_expression = ExecInitExpr(shape, &scan->node.ss.ps);
	probe->distance_expression = ExecInitExpr(distance, &scan->node.ss.ps);
	collect_parameters((Node *) shape, &probe->parameters);
	collect_parameters((Node *) distance, &probe->parameters);
	probe->raster_limit =
		probe_memory_limit(scan) / (scan->options.may_store ? PROBE_SHARE : 2);
}

/* Do these expressions of a finished plan read the row's shape? */
bool
probe_uses_shape(List *expressions)
{
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) expressions, INDEX_VAR, &columns);
	return bms_is_member(SHAPE_COLUMN + 1 - FirstLowInvalidHeapAttributeNumber,
						 columns);
}

/* Prepare the spatial clause and the early conditions. */
static void
begin_clauses(GridProbeState *scan, CustomScan *plan)
{
	PlanState *node = &scan->node.ss.ps;
	List *early = list_copy_tail(plan->custom_exprs, 1);
	SpatialClause spatial;
	Expr *shape;
	Expr *distance;

	if (!predicate_match(linitial(plan->custom_exprs), &spatial))
		elog(ERROR, "GridProbe has no spatial clause");
	scan->predicate = &predicate_table[spatial.predicate];
	predicate_call_begin(&scan->call, &spatial);

	shape = scan->options.row_is_left ? spatial.right : spatial.left;
	distance = scan->options.row_has_distance ? NULL : spatial.distance;
	probe_begin_arguments(scan, predicate_operand(spatial.predicate, shape),
						  distance);

	scan->early_conditions = ExecInitQual(early, node);
	scan->conditions_need_shape = probe_uses_shape(early);
	scan->passes_on_shape = probe_uses_shape(node->plan->targetlist) ||
							probe_uses_shape(node->plan->qual);
}

static PlanState *
begin_input(GridProbeState *scan, Plan *plan)
{
	EState *estate = scan->node.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	PlanState *input = ExecInitNode(plan, estate, scan->flags);

	scan->node.custom_ps = lappend(scan->node.custom_ps, input);
	MemoryContextSwitchTo(caller);
	return input;
}

static Plan *
source_plan(const GridProbeState *scan)
{
	return llast(((CustomScan *) scan->node.ss.ps.plan)->custom_plans);
}

static void
begin_probe(CustomScanState *node, EState *estate, int flags)
{
	GridProbeState *scan = (GridProbeState *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	Const *options = linitial_node(Const, plan->custom_private);

	/* PostGIS's costs would start a compiler with nothing to gain. */
	estate->es_jit_flags = PGJIT_NONE;

	memcpy(&scan->options, VARDATA(DatumGetPointer(options->constvalue)),
		   sizeof(ProbeOptions));

	/* For EvalPlanQual, only the own plan returns the row in question. */
	if (estate->es_epq_active)
	{
		scan->options.may_store = false;
		scan->options.indexed_column = InvalidAttrNumber;
	}
	budget_reset(&scan->budget, &scan->options.estimates);
	if (scan->options.nearest.predicate == PREDICATE_NONE)
		begin_clauses(scan, plan);
	else
		nearest_begin(scan);

	/* A short query never needs its source, unless it is to be explained. */
	scan->flags = flags;
	scan->own_plan = begin_input(scan, linitial(plan->custom_plans));
	if (list_length(plan->custom_plans) == 1)
		scan->source = scan->own_plan;
	else if (estate->es_instrument || (flags & EXEC_FLAG_EXPLAIN_ONLY))
		scan->source = begin_input(scan, source_plan(scan));

	/* WHERE CURRENT OF finds the scan of its table by this. */
	if (scan->options.scans_table && !IsA(scan->own_plan, SortState))
		node->ss.ss_currentRelation =
			((ScanState *) scan->own_plan)->ss_currentRelation;

	/* The scan tuple cannot be our result: triggers may change that slot. */
	node->ss.ps.ps_ExprContext->ecxt_scantuple =
		ExecClearTuple(ExecStoreAllNullTuple(node->ss.ss_ScanTupleSlot));
	if (node->ss.ps.ps_ProjInfo == NULL)
	{
		ExecInitResultSlot(&node->ss.ps, &TTSOpsVirtual);
		ExecAssignProjectionInfo(&node->ss.ps, NULL);
	}
}

/*
 * The table that an input scans.  Requires options.scans_table.  A GridScan
 * that reads the table's grid has no current relation, so we go by the plan.
 */
Relation
probe_scanned_table(PlanState *input)
{
	if (IsA(input, SortState) || IsA(input, IncrementalSortState))
		input = outerPlanState(input);
	return ExecOpenScanRelation(input->state, ((Scan *) input->plan)->scanrelid,
								0);
}

/* The own plan, ready to give its first row for the current parameters. */
PlanState *
probe_open_own_plan(GridProbeState *scan)
{
	if (scan->changed_parameters)
	{
		UpdateChangedParamSet(scan->own_plan, scan->changed_parameters);
		bms_free(scan->changed_parameters);
		scan->changed_parameters = NULL;
	}

	/* With changed parameters, it restarts itself at the first row. */
	if (scan->own_plan_is_used && scan->own_plan->chgParam == NULL)
		ExecReScan(scan->own_plan);
	scan->own_plan_is_used = true;
	return scan->own_plan;
}

/* The same for the source. */
PlanState *
probe_open_source(GridProbeState *scan)
{
	if (scan->source == scan->own_plan)
		return probe_open_own_plan(scan);
	if (scan->source == NULL)
		scan->source = begin_input(scan, source_plan(scan));
	if (scan->source_is_used && scan->source->chgParam == NULL)
		ExecReScan(scan->source);
	scan->source_is_used = true;
	return scan->source;
}

/* Rescan.  This runs for each outer row, so it leaves the inputs alone. */
static void
restart_probe(CustomScanState *node)
{
	GridProbeState *scan = (GridProbeState *) node;
	Bitmapset *changed = node->ss.ps.chgParam;

	scan->mode = PROBE_UNSTARTED;
	ExecClearTuple(node->ss.ss_ScanTupleSlot);

	/* EvalPlanQual sets the outer query's parameters without telling us. */
	if (node->ss.ps.state->es_epq_active)
		scan->probe.is_evaluated = false;
	if (changed == NULL)
		return;
	if (bms_overlap(changed, scan->probe.parameters))
		scan->probe.is_evaluated = false;
	scan->changed_parameters =
		bms_add_members(scan->changed_parameters, changed);
	if (bms_overlap(changed, source_plan(scan)->allParam))
	{
		if (scan->source && scan->source != scan->own_plan)
			UpdateChangedParamSet(scan->source, changed);
		probe_drop_store(scan);
		budget_reset(&scan->budget, &scan->options.estimates);
	}
}

static void
end_probe(CustomScanState *node)
{
	GridProbeState *scan = (GridProbeState *) node;
	ListCell *cell;

	probe_drop_store(scan);
	if (scan->nearest)
		nearest_end_sort(scan->nearest);
	foreach(cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
}

static void
explain_probe(CustomScanState *node, List *ancestors, ExplainState *state)
{
	GridProbeState *scan = (GridProbeState *) node;
	Plan *plan = node->ss.ps.plan;
	List *clauses = castNode(CustomScan, plan)->custom_exprs;

	if (scan->nearest)
	{
		explain_expressions(
			"Order By",
			list_make1(list_nth_node(TargetEntry,
									 ((CustomScan *) plan)->custom_scan_tlist,
									 DISTANCE_COLUMN)
						   ->expr),
			plan, ancestors, state);
		explain_expressions("Spatial Cond", list_nth(clauses, NEAREST_LIMIT),
							plan, ancestors, state);
		explain_expressions("Early Filter", list_nth(clauses, NEAREST_EARLY),
							plan, ancestors, state);
		explain_expressions("Late Filter", list_nth(clauses, NEAREST_LATE),
							plan, ancestors, state);
	}
	else
	{
		explain_expressions("Spatial Cond", list_make1(linitial(clauses)), plan,
							ancestors, state);
		explain_expressions("Early Filter", list_copy_tail(clauses, 1), plan,
							ancestors, state);
	}
	if (!state->analyze)
		return;

	probe_note_memory(scan);
	if (scan->options.may_store)
	{
		ExplainPropertyUInteger("Probes in Memory", NULL,
								scan->probes_in_memory, state);
		ExplainPropertyUInteger("Peak Memory Usage", "kB",
								(scan->peak_memory + 1023) / 1024, state);
	}
	ExplainPropertyUInteger("Candidates", NULL, scan->pairs_tested, state);
	ExplainPropertyUInteger("Sent to PostGIS", NULL, scan->pairs_asked, state);
}

static TupleTableSlot *
next_row(CustomScanState *node)
{
	return ((GridProbeState *) node)->nearest ? nearest_next(node)
											  : probe_next(node);
}

static const CustomExecMethods methods = {
	.CustomName = "GridProbe",
	.BeginCustomScan = begin_probe,
	.ExecCustomScan = next_row,
	.ReScanCustomScan = restart_probe,
	.EndCustomScan = end_probe,
	.ExplainCustomScan = explain_probe,
};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(GridProbeState), T_CustomScanState);

	node->methods = &methods;
	return (Node *) node;
}

const CustomScanMethods probe_plan_methods = {
	.CustomName = "GridProbe",
	.CreateCustomScanState = create_state,
};

/* Call this once, when the library is loaded. */
void
probe_init(void)
{
	RegisterCustomScanMethods(&probe_plan_methods);
	probe_parallel_init();
}
