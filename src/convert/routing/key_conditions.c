/*
 * key_conditions.c
 *		Finding the conditions of a query that could search a table's keys.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "convert/routing/routing.h"

static Var *
column_of(Node *node, Index relid)
{
	while (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varno == (int) relid &&
				   ((Var *) node)->varattno > 0
			   ? (Var *) node
			   : NULL;
}

static bool
is_usable_value(PlannerInfo *root, Index relid, Node *value)
{
	return IsA(value, Const) ||
		   (!contain_subplans(value) && !contain_volatile_functions(value) &&
			!bms_is_member((int) relid, pull_varnos(root, value)));
}

/* Does a clause compare a column of a relation with anything? */
bool
comparison_match(Expr *clause, Index relid, Comparison *match)
{
	const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
	const OpExpr *plain = (OpExpr *) clause;
	bool is_any = IsA(clause, ScalarArrayOpExpr) && any->useOr;
	List *arguments = is_any				? any->args
					  : is_opclause(clause) ? plain->args
											: NIL;
	Var *column;

	if (arguments == NIL || list_length(arguments) != 2)
		return false;
	*match = (Comparison){.opno = is_any ? any->opno : plain->opno,
						  .collation =
							  is_any ? any->inputcollid : plain->inputcollid,
						  .is_any = is_any,
						  .value = lsecond(arguments)};
	column = column_of(linitial(arguments), relid);
	if (column == NULL && !is_any)
	{
		column = column_of(match->value, relid);
		match->value = linitial(arguments);
		match->opno = get_commutator(match->opno);
	}
	if (column == NULL || !OidIsValid(match->opno))
		return false;
	match->column = column->varattno;
	return true;
}

/* A search for the KeyConditions of one relation. */
typedef struct ConditionSearch
{
	PlannerInfo *root;
	Index relid;
	KeyConditions found;
} ConditionSearch;

/* Add a clause, if it compares a column with a value. */
static bool
add_condition(ConditionSearch *search, Expr *clause)
{
	PlannerInfo *root = search->root;
	Comparison test;

	if (!comparison_match(clause, search->relid, &test) ||
		!is_usable_value(root, search->relid, test.value))
		return false;

	/* The operator meets the keys of rows that a policy hides. */
	if (root->simple_rte_array[search->relid]->securityQuals &&
		!get_func_leakproof(get_opcode(test.opno)))
		return false;
	search->found.tests = lappend(
		search->found.tests,
		list_make4_oid(test.column, test.opno, test.collation, test.is_any));
	search->found.values = lappend(search->found.values, test.value);
	return true;
}

/*
 * Returns whether the relation is in this part of the join tree.  B-tree
 * operators are strict, so an outer join below the condition does no harm.
 */
static bool
search_join_tree(ConditionSearch *search, Node *node)
{
	bool is_within = false;
	Node *quals = NULL;
	ListCell *cell;

	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == (int) search->relid;
	if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
			is_within |= search_join_tree(search, lfirst(cell));
		quals = ((FromExpr *) node)->quals;
	}
	else
	{
		JoinExpr *join = castNode(JoinExpr, node);
		bool is_left = search_join_tree(search, join->larg);

		is_within = is_left || search_join_tree(search, join->rarg);
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_SEMI ||
			(!is_left &&
			 (join->jointype == JOIN_LEFT || join->jointype == JOIN_ANTI)))
			quals = join->quals;
	}
	foreach(cell, is_within ? castNode(List, quals) : NIL)
	{
		if (bms_membership(pull_varnos(search->root, lfirst(cell))) ==
			BMS_SINGLETON)
			add_condition(search, lfirst(cell));
	}
	return is_within;
}

/*
 * The conditions that a converted table's rows must meet to affect the result,
 * before the planner has distributed them.  Its policies may name a part of a
 * key, as for one on (tenant, id).
 */
KeyConditions
key_conditions_fixed(PlannerInfo *root, Index relid, List *policies)
{
	ConditionSearch search = {.root = root, .relid = relid};
	ListCell *cell;

	foreach(cell, policies)
		add_condition(&search, lfirst(cell));
	search_join_tree(&search, (Node *) root->parse->jointree);
	return search.found;
}

/* The value of a comparison like "model" that a branch of an OR has, or NULL.
 */
static Node *
value_in_branch(Expr *branch, Index relid, const Comparison *model)
{
	List *terms = make_ands_implicit(branch);
	ListCell *cell;

	foreach(cell, terms)
	{
		Comparison test;

		if (comparison_match(lfirst(cell), relid, &test) && !test.is_any &&
			test.column == model->column && test.opno == model->opno &&
			test.collation == model->collation &&
			exprType(test.value) == exprType(model->value))
			return test.value;
	}
	return NULL;
}

/* "column = ANY (...)" if each branch of an OR has a term like this, or NULL.
 */
static Expr *
list_for_term(Expr *term, List *branches, Index relid)
{
	ScalarArrayOpExpr *any;
	ArrayExpr *array;
	Comparison first;
	List *values = NIL;
	ListCell *cell;

	if (!comparison_match(term, relid, &first) ||
		!OidIsValid(get_array_type(exprType(first.value))))
		return NULL;
	foreach(cell, branches)
	{
		Node *value = value_in_branch(lfirst(cell), relid, &first);

		if (value == NULL)
			return NULL;
		values = lappend(values, value);
	}
	array = makeNode(ArrayExpr);
	array->element_typeid = exprType(first.value);
	array->array_typeid = get_array_type(array->element_typeid);
	array->elements = values;
	any = makeNode(ScalarArrayOpExpr);
	any->opno = first.opno;
	any->inputcollid = first.collation;
	any->useOr = true;
	any->args = list_make2(
		makeVar((int) relid, first.column, InvalidOid, -1, InvalidOid, 0),
		array);
	return (Expr *) any;
}

/*
 * A clause, or the lists that follow from it if it is an OR.  Some ORMs write a
 * list of keys so, and the server does that for "(a, b) IN (...)".
 */
static List *
implied_clauses(Expr *clause, Index relid)
{
	List *branches;
	List *terms;
	List *lists = NIL;
	ListCell *cell;

	if (!is_orclause(clause))
		return list_make1(clause);
	branches = ((BoolExpr *) clause)->args;
	terms = make_ands_implicit(linitial(branches));
	foreach(cell, terms)
	{
		Expr *list = list_for_term(lfirst(cell), branches, relid);

		if (list)
			lists = lappend(lists, list);
	}
	return lists;
}

/* The conditions among RestrictInfos, for a scan that is under way. */
KeyConditions
key_conditions_among(PlannerInfo *root, Index relid, List *restrictions)
{
	ConditionSearch search = {.root = root, .relid = relid};
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *source = lfirst(cell);
		List *clauses = implied_clauses(source->clause, relid);
		ListCell *clause;

		foreach(clause, clauses)
		{
			if (add_condition(&search, lfirst(clause)))
				search.found.sources = lappend(search.found.sources, source);
		}
	}
	return search.found;
}
