/*
 * key_policies.c
 *		Testing a table's policies on its keys, before any cell is touched.
 *
 * The keys table has the columns that the policies name, which key_columns.c
 * sees to.  So a search can pass over a hidden key, and that touches no cell,
 * just as an absent key does not.  This is only a filter: the plan tests the
 * policies again on the row of each key that passes.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "base/custom_scan.h"
#include "clauses/scan_order.h"
#include "convert/routing/routing.h"

typedef struct KeyTranslation
{
	Derived *table;
	bool lacks_column;
} KeyTranslation;

/* contain_volatile_functions() does not look into a planned subquery. */
static bool
has_volatile_subplan(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return contain_volatile_functions(node) ||
			   query_tree_walker((Query *) node, has_volatile_subplan, root, 0);
	if (IsA(node, SubPlan))
	{
		PlannerInfo *subroot =
			list_nth(root->glob->subroots, ((SubPlan *) node)->plan_id - 1);

		if (has_volatile_subplan((Node *) subroot->parse, root))
			return true;
	}
	return expression_tree_walker(node, has_volatile_subplan, root);
}

/* Take each column from a row of the keys table, which the search supplies. */
static Node *
translate_for_keys(Node *node, KeyTranslation *translation)
{
	const Var *column = (Var *) node;
	FieldSelect *field;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Var))
		return expression_tree_mutator(node, translate_for_keys, translation);
	field = makeNode(FieldSelect);
	field->arg = make_supplied_value(
		get_rel_type_id(derived_part(translation->table, KEYS_PART)));
	field->fieldnum = keys_column_number(translation->table, column->varattno);
	field->resulttype = column->vartype;
	field->resulttypmod = column->vartypmod;
	field->resultcollid = column->varcollid;
	translation->lacks_column |= field->fieldnum == InvalidAttrNumber;
	return (Node *) field;
}

/*
 * One condition may keep another from raising an error, so they must come in
 * the server's order.  Each list of securityQuals is a security level.
 */
static List *
ordered_conditions(PlannerInfo *root, List *levels)
{
	List *restrictions = NIL;
	ListCell *level;
	ListCell *cell;

	foreach(level, levels)
	{
		foreach(cell, (List *) lfirst(level))
		{
			RestrictInfo *info = make_simple_restrictinfo(root, lfirst(cell));

			info->security_level = foreach_current_index(level);
			info->leakproof =
				info->security_level > 0 && !contain_leaked_vars(lfirst(cell));
			restrictions = lappend(restrictions, info);
		}
	}
	return extract_actual_clauses(in_order_of_scan(root, restrictions), false);
}

/*
 * Find out whether a search of the keys can test the policies of a query's
 * converted table.  Called when that is opened.
 */
KeyPolicies
key_policies_of(PlannerInfo *root, Index relid, Derived *table)
{
	KeyTranslation translation = {.table = table};
	Node *conditions = (Node *) policy_conditions(root, relid, table);

	if (conditions == NULL)
		return (KeyPolicies){0};
	translate_for_keys(conditions, &translation);

	/*
	 * The policies are not the table's own if it is read as a partition.  A
	 * volatile condition may be tested only once for a row.
	 */
	if (root->simple_rte_array[relid]->securityQuals == NIL ||
		translation.lacks_column || !derived_setting(table, SHUFFLED_SETTING) ||
		contain_volatile_functions(conditions) ||
		has_volatile_subplan(conditions, root))
		return (KeyPolicies){.forbid_search = true};
	return (KeyPolicies){.conditions = (List *) conditions};
}

/*
 * Those conditions for a row of the keys table.  Their order goes by their
 * costs, which the planner can estimate only once it has all the relations.
 */
List *
key_policies_on_keys(PlannerInfo *root, Index relid, Derived *table)
{
	List *conditions =
		ordered_conditions(root, root->simple_rte_array[relid]->securityQuals);

	return (List *) translate_for_keys((Node *) conditions,
									   &(KeyTranslation){.table = table});
}

/*
 * Have a search that has not started find only the keys that pass
 * key_policies_on_keys().  Those are expressions of the node's plan.
 */
void
key_policies_begin(KeyLookup *search, List *on_keys, PlanState *node)
{
	if (on_keys == NIL)
		return;
	search->policies = ExecInitQual(on_keys, node);
	search->policy_context = CreateExprContext(node->state);
}

/* Does the key that a search has just fetched pass its policies, if any? */
bool
key_policies_pass(KeyLookup *search)
{
	ExprContext *context = search->policy_context;
	MemoryContext caller;

	if (search->policies == NULL)
		return true;
	ResetExprContext(context);
	caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	context->domainValue_datum = ExecFetchSlotHeapTupleDatum(search->row);
	context->domainValue_isNull = false;
	MemoryContextSwitchTo(caller);
	return ExecQual(search->policies, context);
}
