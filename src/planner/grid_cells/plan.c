/*
 * plan.c
 *		Making the plan of a GridCells node from its path.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"

#include "planner/planner.h"

const CustomScanMethods cells_scan_methods = {
	.CustomName = "GridCells",
	.CreateCustomScanState = create_cells_scan_state,
};

static bool
are_plain_columns(List *expressions)
{
	ListCell *cell;

	foreach(cell, expressions)
	{
		if (!IsA(lfirst(cell), Var) && !IsA(lfirst(cell), ConvertRowtypeExpr))
			return false;
	}
	return true;
}

static List *
with_target(List *targets, Expr *column)
{
	return lappend(list_copy(targets),
				   makeTargetEntry(copyObjectImpl(column),
								   (AttrNumber) (list_length(targets) + 1),
								   NULL, false));
}

/*
 * A plan that is started on each cell would run and hash the subquery of an IN
 * each time.  So have the node itself check the conditions from the first
 * subquery on.  They keep their order, and nothing is computed from a row
 * before them, because they may be policies.
 */
static void
take_over_subqueries(CustomScan *plan, Plan *input)
{
	int kept = 0;
	List *taken;
	List *columns;
	ListCell *cell;

	while (kept < list_length(input->qual) &&
		   !contain_subplans(list_nth(input->qual, kept)))
		kept++;
	taken = list_copy_tail(input->qual, kept);
	columns = pull_var_clause((Node *) taken, PVC_INCLUDE_PLACEHOLDERS);
	if (IsA(input, CustomScan) || !are_plain_columns(columns) ||
		!are_plain_columns(get_tlist_exprs(input->targetlist, true)))
		return;
	input->qual = list_truncate(input->qual, kept);
	plan->scan.plan.qual = taken;
	foreach(cell, columns)
	{
		input->targetlist = with_target(input->targetlist, lfirst(cell));
		plan->custom_scan_tlist =
			with_target(plan->custom_scan_tlist, lfirst(cell));
	}
}

/* The stand-in's plan comes with all the conditions. */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
		  List *conditions, List *inputs)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->flags = path->flags;
	plan->custom_plans = inputs;
	plan->custom_private = linitial(path->custom_private);
	plan->custom_exprs = lsecond(path->custom_private);
	plan->custom_scan_tlist = lthird(path->custom_private);
	plan->methods = &cells_scan_methods;
	take_over_subqueries(plan, linitial(inputs));
	return &plan->scan.plan;
}

/* The range table index of the stand-in whose plan a GridCells node runs. */
Index
cells_plan_stand_in(const CustomScan *plan)
{
	const Plan *input = linitial(plan->custom_plans);

	while (IsA(input, Result) || IsA(input, Material))
		input = outerPlan(input);
	return ((const Scan *) input)->scanrelid;
}

const CustomPathMethods cells_path_methods = {
	.CustomName = "GridCells",
	.PlanCustomPath = make_plan,
};
