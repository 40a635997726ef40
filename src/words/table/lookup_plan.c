/*
 * lookup_plan.c
 *		Choosing the B-tree that leads from a document to its rows.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "words/table/lookup.h"

static bool
is_equality(Oid operator, const IndexOptInfo * index, int column)
{
	return OidIsValid(operator) &&
		   get_op_opfamily_strategy(operator, index->opfamily[column]) ==
			   BTEqualStrategyNumber;
}

static void
add_key(LookupPlan *plan, int column, Oid operator)
{
	plan->columns = lappend_int(plan->columns, column + 1);
	plan->operators = lappend_oid(plan->operators, operator);
}

/* If a condition fixes a column of the index, make a key of it. */
static bool
add_fixed_key(LookupPlan *plan, RestrictInfo *condition, int column)
{
	IndexOptInfo *index = plan->index;
	OpExpr *test = (OpExpr *) condition->clause;
	Oid collation = index->indexcollations[column];
	bool is_left;
	Node *value;
	Oid operator;

	if (!is_opclause(test) || list_length(test->args) != 2 ||
		!restriction_is_securely_promotable(condition, index->rel) ||
		(OidIsValid(collation) && collation != test->inputcollid))
		return false;
	is_left = match_index_to_operand(linitial(test->args), column, index);
	value = is_left ? lsecond(test->args) : linitial(test->args);
	operator= is_left ? test->opno : get_commutator(test->opno);
	if ((!is_left &&
		 !match_index_to_operand(lsecond(test->args), column, index)) ||
		!is_equality(operator, index, column) ||
		!is_pseudo_constant_clause(value) || contain_subplans(value))
		return false;
	add_key(plan, column, operator);
	plan->values = lappend(plan->values, value);
	return true;
}

/* Under a nondeterministic collation, two documents might find the same row. */
static bool
finds_document(IndexOptInfo *index, int column, Node *doc, Oid equals)
{
	Oid collation = index->indexcollations[column];

	return match_index_to_operand(doc, column, index) &&
		   is_equality(equals, index, column) &&
		   (!OidIsValid(collation) || get_collation_isdeterministic(collation));
}

static LookupPlan *
plan_with_index(PlannerInfo *root, IndexOptInfo *index, Node *doc, Oid equals)
{
	LookupPlan *plan = palloc0(sizeof(LookupPlan));
	double in_range = index->tuples; /* what the keys before a gap leave */
	bool has_gap = false;

	plan->index = index;
	plan->is_unique =
		index->unique && index->immediate && index->nkeycolumns == 1;
	for (int column = 0; column < index->nkeycolumns; column++)
	{
		ListCell *cell;

		if (finds_document(index, column, doc, equals))
		{
			add_key(plan, column, equals);
			plan->cost = cpu_index_tuple_cost +
						 cpu_operator_cost * (log2(Max(index->tuples, 2)) +
											  (has_gap ? in_range : 0));
			return plan;
		}
		foreach(cell, index->rel->baserestrictinfo)
		{
			if (add_fixed_key(plan, lfirst(cell), column))
				break;
		}
		has_gap |= cell == NULL;
		if (!has_gap)
			in_range *=
				clause_selectivity(root, lfirst(cell), 0, JOIN_INNER, NULL);
	}
	return NULL;
}

/*
 * The cheapest way to the rows of a relation for which the expression "doc" has
 * a given value, or NULL if no B-tree has it.  The rows that are found need not
 * include those that the relation's conditions reject.
 */
LookupPlan *
lookup_plan(PlannerInfo *root, RelOptInfo *rel, Node *doc)
{
	Oid equals = lookup_type_cache(exprType(doc), TYPECACHE_EQ_OPR)->eq_opr;
	LookupPlan *best = NULL;
	ListCell *cell;

	foreach(cell, rel->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);
		LookupPlan *plan;

		if (index->relam != BTREE_AM_OID || index->hypothetical ||
			(index->indpred != NIL && !index->predOK))
			continue;
		plan = plan_with_index(root, index, doc, equals);
		if (plan && (best == NULL || plan->cost < best->cost))
			best = plan;
	}
	return best;
}
