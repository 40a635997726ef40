/*
 * conditions.c
 *		Dividing a relation's restrictions between a GridProbe and its inputs.
 *
 * Every row meets the conditions in the order that the server would choose, so
 * a policy still comes before PostGIS's functions, and a cheap condition that
 * guards another still does.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"

#include "clauses/measures.h"
#include "clauses/scan_order.h"
#include "probe/conditions.h"

/* Does an expression take a value from an enclosing query or an InitPlan? */
bool
has_exec_parameter(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXEC;
	return expression_tree_walker(node, has_exec_parameter, unused);
}

/* Does an enclosing query pass values to the one that is being planned? */
static bool
is_in_correlated_subquery(const PlannerInfo *root)
{
	while ((root = root->parent_root))
	{
		if (root->plan_params != NIL)
			return true;
	}
	return false;
}

/* Is one shape of an expression the row's, and the other not?  Says which. */
static bool
match_arguments(PlannerInfo *root, Node *expression, ProbeConditions *match)
{
	const SpatialClause *spatial = &match->spatial;

	match->row_is_left = contain_var_clause((Node *) spatial->left);
	match->row_has_distance = contain_var_clause((Node *) spatial->distance);
	match->row_shape = match->row_is_left ? spatial->left : spatial->right;
	match->probe_shape = match->row_is_left ? spatial->right : spatial->left;
	match->is_correlated =
		has_exec_parameter((Node *) match->probe_shape, NULL) &&
		is_in_correlated_subquery(root);
	return contain_var_clause((Node *) match->row_shape) &&
		   !contain_var_clause((Node *) match->probe_shape) &&
		   !contain_subplans(expression);
}

/* Does a restriction compare each row with one shape?  If so, describe it. */
static bool
match_clause(PlannerInfo *root, RestrictInfo *info, ProbeConditions *match)
{
	SpatialClause *spatial = &match->spatial;

	/* For empty shapes, @ and ~ give other answers by an index than without. */
	if (info->pseudoconstant ||
		!predicate_match((Node *) info->clause, spatial) ||
		predicate_table[spatial->predicate].accepts_boxless)
		return false;
	match->clause = info;
	return match_arguments(root, (Node *) info->clause, match);
}

/* A probe that changes gains the most, and then an exact predicate. */
static int
merit(const ProbeConditions *match)
{
	return 2 * match->is_correlated +
		   !predicate_table[match->spatial.predicate].compares_boxes;
}

/*
 * May the source check a condition?  It reads rows that no probe would meet, so
 * this must raise no error on them.  But a policy has to come first.
 */
static bool
is_invariant(const RestrictInfo *info, Relids relids, Index spatial_level)
{
	Node *clause = (Node *) info->clause;

	if (!bms_is_subset(info->clause_relids, relids))
		return false;
	return info->security_level < spatial_level ||
		   (!has_exec_parameter(clause, NULL) && !contain_subplans(clause) &&
			!contain_leaked_vars(clause));
}

/*
 * Choose the restriction that a GridProbe would test, or return false if there
 * is none.  This is quick for a relation without a spatial condition.
 */
bool
probe_choose_clause(PlannerInfo *root, RelOptInfo *rel,
					ProbeConditions *conditions)
{
	ListCell *cell;

	conditions->clause = NULL;
	foreach(cell, rel->baserestrictinfo)
	{
		ProbeConditions match = {0};

		if (match_clause(root, lfirst(cell), &match) &&
			(conditions->clause == NULL || merit(&match) > merit(conditions)))
			*conditions = match;
	}
	return conditions->clause != NULL;
}

/*
 * Like probe_choose_clause(), for the join clauses that a nested loop hands to
 * a relation's scan.  Both shapes must be columns.  The planner has found such
 * a loop to be short, so the probe does not count as correlated.
 */
bool
probe_choose_join_clause(const RelOptInfo *rel, List *clauses,
						 ProbeConditions *conditions)
{
	SpatialClause *spatial = &conditions->spatial;
	ListCell *cell;

	foreach(cell, clauses)
	{
		RestrictInfo *info = lfirst(cell);

		if (!predicate_match((Node *) info->clause, spatial) ||
			predicate_table[spatial->predicate].compares_boxes ||
			!IsA(spatial->left, Var) || !IsA(spatial->right, Var) ||
			(spatial->distance && !IsA(spatial->distance, Const)))
			continue;
		conditions->row_is_left =
			((Var *) spatial->left)->varno == (int) rel->relid;
		if (conditions->row_is_left ==
			(((Var *) spatial->right)->varno == (int) rel->relid))
			continue;
		conditions->clause = info;
		conditions->row_shape =
			conditions->row_is_left ? spatial->left : spatial->right;
		conditions->probe_shape =
			conditions->row_is_left ? spatial->right : spatial->left;
		return true;
	}
	return false;
}

/* Is a query no more than the first rows of one relation in some order? */
static bool
takes_first_rows(const PlannerInfo *root, const RelOptInfo *rel)
{
	const Query *query = root->parse;

	return query->limitCount && root->sort_pathkeys != NIL &&
		   rel->reloptkind == RELOPT_BASEREL &&
		   bms_equal(root->all_baserels, rel->relids) &&
		   bms_is_empty(rel->lateral_relids) && !query->hasAggs &&
		   !query->groupClause && !query->groupingSets &&
		   !root->hasHavingQual && !query->distinctClause &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs &&
		   query->rowMarks == NIL;
}

/*
 * Note a restriction that limits the distance.  Returns false if there is none,
 * but one that confines the rows by some other shape from the outer row: a
 * search by that is the better plan.
 */
static bool
choose_limit(PlannerInfo *root, RelOptInfo *rel, ProbeConditions *conditions)
{
	ProbeConditions other;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *info = lfirst(cell);
		Node *reach =
			(Node *) measure_limit(&conditions->spatial, info->clause);

		if (reach && info->security_level == root->qual_security_level &&
			!contain_var_clause(reach) && !contain_subplans(reach))
		{
			conditions->clause = info;
			conditions->spatial.distance = (Expr *) reach;
			return true;
		}
	}
	return !probe_choose_clause(root, rel, &other) || !other.is_correlated;
}

/*
 * Like probe_choose_clause(), for a subquery that asks for the rows nearest to
 * a shape from an enclosing query.
 */
bool
probe_choose_sort_key(PlannerInfo *root, RelOptInfo *rel,
					  ProbeConditions *conditions)
{
	SortGroupClause *order;
	Expr *key;

	if (!is_in_correlated_subquery(root) || !takes_first_rows(root, rel))
		return false;
	order = linitial(root->parse->sortClause);
	key = (Expr *) get_sortgroupclause_expr(order, root->processed_tlist);
	if (order->sortop != Float8LessOperator || order->nulls_first ||
		!measure_match(key, &conditions->spatial) ||
		!match_arguments(root, (Node *) key, conditions) ||
		!conditions->is_correlated ||
		contain_volatile_functions((Node *) key) ||
		!find_ec_member_matching_expr(
			linitial_node(PathKey, root->sort_pathkeys)->pk_eclass, key,
			rel->relids))
		return false;
	conditions->sort_key = key;
	conditions->row_shape =
		predicate_operand(conditions->spatial.predicate, conditions->row_shape);
	return choose_limit(root, rel, conditions);
}

/* Is an expression part of another?  NULL is part of none. */
bool
contains_expression(Node *node, Expr *wanted)
{
	if (node == NULL || wanted == NULL)
		return false;
	return equal(node, wanted) ||
		   expression_tree_walker(node, contains_expression, wanted);
}

/* Fill in the lists, once a clause or a sort key has been chosen. */
void
probe_divide_conditions(PlannerInfo *root, RelOptInfo *rel,
						ProbeConditions *conditions)
{
	List *ranked = in_order_of_scan(root, rel->baserestrictinfo);
	bool is_after = false;
	ListCell *cell;

	foreach(cell, ranked)
	{
		RestrictInfo *info = lfirst(cell);

		if (info == conditions->clause)
			is_after = true;
		else if (is_after || contains_expression((Node *) info->clause,
												 conditions->sort_key))
		{
			is_after = true;
			conditions->after = lappend(conditions->after, info);
		}
		else
		{
			conditions->before = lappend(conditions->before, info);
			if (is_invariant(info, rel->relids,
							 conditions->sort_key
								 ? root->qual_security_level
								 : conditions->clause->security_level))
				conditions->invariant = lappend(conditions->invariant, info);
			else
				conditions->early = lappend(conditions->early, info);
		}
	}
}
