/*
 * plan.c
 *		Turning a GridJoin path into a plan.
 *
 * The scan tuple has the columns of both inputs.  From PostgreSQL 16 on, a
 * column's Var has other varnullingrels above an outer join than below it, and
 * setrefs.c lets only the server's own joins mix the two versions.  So the scan
 * tuple and every clause are made to use the version in the join's output.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "join/join.h"

/* A condition of at most this many operators is cheaper than an exact test. */
#define CHEAP_OPERATORS 10

const CustomScanMethods join_plan_methods = {
	.CustomName = "GridJoin",
	.CreateCustomScanState = join_create_state,
};

static bool
is_column(const Node *node)
{
	return IsA(node, Var) || IsA(node, PlaceHolderVar);
}

/* The entry for any version of a column, or NULL. */
static TargetEntry *
entry_for(const Node *column, List *entries)
{
	ListCell *cell;

	foreach(cell, is_column(column) ? entries : NIL)
	{
		Node *other = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (nodeTag(other) != nodeTag(column))
			continue;
		if (IsA(other, Var)
				? ((Var *) other)->varno == ((const Var *) column)->varno &&
					  ((Var *) other)->varattno ==
						  ((const Var *) column)->varattno
				: ((PlaceHolderVar *) other)->phid ==
					  ((const PlaceHolderVar *) column)->phid)
			return lfirst(cell);
	}
	return NULL;
}

/* Give the entries the versions of the columns that an expression has. */
static bool
adopt_versions(Node *node, List *entries)
{
	TargetEntry *entry = node ? entry_for(node, entries) : NULL;

	if (entry == NULL)
		return expression_tree_walker(node, adopt_versions, entries);
	entry->expr = (Expr *) copyObject(node);
	return false;
}

/* Copy an expression, with the entries' versions of its columns. */
static Node *
use_versions(Node *node, List *entries)
{
	TargetEntry *entry = node ? entry_for(node, entries) : NULL;

	return entry ? (Node *) copyObject(entry->expr)
				 : expression_tree_mutator(node, use_versions, entries);
}

/*
 * Append an input's columns to the scan tuple.  The arguments that it computes
 * for the predicate stay out, or an output expression could be taken for one.
 */
static void
add_input_columns(const PlannerInfo *root, CustomScan *plan, const Plan *input)
{
	ListCell *cell;

	foreach(cell, input->targetlist)
	{
		Expr *column = lfirst_node(TargetEntry, cell)->expr;

		if (!is_column((Node *) column))
			continue;
		plan->custom_scan_tlist =
			lappend(plan->custom_scan_tlist,
					makeTargetEntry(
						copyObject(join_column_name(root, column)),
						(AttrNumber) (list_length(plan->custom_scan_tlist) + 1),
						NULL, false));
		plan->custom_private =
			lappend_int(plan->custom_private, foreach_current_index(cell));
	}
}

/* The cost must have been cached, as join_cost_path() does. */
static bool
is_cheap(const RestrictInfo *info)
{
	Assert(info->eval_cost.startup >= 0);
	return info->eval_cost.per_tuple <= CHEAP_OPERATORS * cpu_operator_cost;
}

/* As in the server, a cheap condition that leaks nothing may run first. */
static Index
security_level(const RestrictInfo *info)
{
	return info->leakproof && is_cheap(info) ? 0 : info->security_level;
}

/* Conditions run by security level, and then by cost. */
static bool
runs_before(const RestrictInfo *a, const RestrictInfo *b)
{
	return security_level(a) != security_level(b)
			   ? security_level(a) < security_level(b)
			   : a->eval_cost.per_tuple < b->eval_cost.per_tuple;
}

/*
 * Put all but the spatial clause in the order in which the server would run
 * them.  Ties stay as they were written, as one may guard the next.
 */
static List *
ordered_conditions(List *conditions, const RestrictInfo *spatial)
{
	List *ordered = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		int place = list_length(ordered);

		if (lfirst(cell) == spatial)
			continue;
		while (place > 0 &&
			   runs_before(lfirst(cell), list_nth(ordered, place - 1)))
			place--;
		ordered = list_insert_nth(ordered, place, lfirst(cell));
	}
	return ordered;
}

/* How many of the ordered join conditions should run before the exact test? */
static int
count_early(List *ordered, List *join_conditions, const RestrictInfo *spatial)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, ordered)
	{
		RestrictInfo *info = lfirst(cell);

		if (!list_member_ptr(join_conditions, info->clause))
			continue;
		if (security_level(info) > spatial->security_level ||
			(info->security_level >= spatial->security_level &&
			 !is_cheap(info)))
			break;
		count++;
	}
	return count;
}

/* The PlanCustomPath callback, for a path from make_path() in paths.c. */
Plan *
join_create_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path,
				 List *targets, List *clauses, List *inputs)
{
	CustomScan *plan = makeNode(CustomScan);
	RestrictInfo *spatial = lsecond(path->custom_private);
	List *others = ordered_conditions(lthird(path->custom_private), spatial);
	const JoinKindInfo *kind = &join_kinds[list_nth_int(
		linitial(path->custom_private), JOIN_PRIVATE_KIND)];
	List *join_conditions;
	List *filters = NIL;

	if (kind->outer.emits_unmatched || kind->inner.emits_unmatched)
		extract_actual_join_clauses(others, rel->relids, &join_conditions,
									&filters);
	else
		join_conditions = extract_actual_clauses(others, false);

	plan->custom_private = list_concat_copy(
		linitial(path->custom_private),
		list_make2_int(count_early(others, join_conditions, spatial), 0));
	add_input_columns(root, plan, linitial(inputs));
	lfirst_int(
		list_nth_cell(plan->custom_private, JOIN_PRIVATE_OUTER_COLUMNS)) =
		list_length(plan->custom_scan_tlist);
	add_input_columns(root, plan, lsecond(inputs));
	adopt_versions((Node *) rel->reltarget->exprs, plan->custom_scan_tlist);

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual =
		(List *) use_versions((Node *) filters, plan->custom_scan_tlist);
	plan->custom_exprs =
		(List *) use_versions((Node *) lcons(spatial->clause, join_conditions),
							  plan->custom_scan_tlist);
	plan->custom_plans = inputs;
	plan->flags = path->flags;
	plan->methods = &join_plan_methods;
	return &plan->scan.plan;
}
