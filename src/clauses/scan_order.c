/*
 * scan_order.c
 *		The order in which the server has a scan test its conditions.
 */
#include "postgres.h"

#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "clauses/scan_order.h"

/* A restriction, and what the server orders those by. */
typedef struct RankedCondition
{
	RestrictInfo *info;
	Index security_level;
	Cost cost;
	int position;
} RankedCondition;

static int
compare_ranks(const ListCell *left, const ListCell *right)
{
	const RankedCondition *a = lfirst(left);
	const RankedCondition *b = lfirst(right);

	if (a->security_level != b->security_level)
		return a->security_level < b->security_level ? -1 : 1;
	if (a->cost != b->cost)
		return a->cost < b->cost ? -1 : 1;
	return a->position - b->position;
}

/*
 * A new list of some RestrictInfos, as order_qual_clauses() would sort them. It
 * lacks the pseudoconstant ones, which the server checks once, above the scan.
 */
List *
in_order_of_scan(PlannerInfo *root, List *restrictions)
{
	List *ranked = NIL;
	ListCell *cell;

	foreach(cell, restrictions)
	{
		RestrictInfo *info = lfirst(cell);
		RankedCondition *condition = palloc(sizeof(RankedCondition));
		QualCost cost;

		if (info->pseudoconstant)
			continue;
		cost_qual_eval_node(&cost, (Node *) info, root);
		*condition = (RankedCondition){
			info,
			info->leakproof && cost.per_tuple < 10 * cpu_operator_cost
				? 0
				: info->security_level,
			cost.per_tuple, foreach_current_index(cell)};
		ranked = lappend(ranked, condition);
	}
	list_sort(ranked, compare_ranks);
	foreach(cell, ranked)
		lfirst(cell) = ((RankedCondition *) lfirst(cell))->info;
	return ranked;
}
