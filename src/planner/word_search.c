/*
 * word_search.c
 *		Having a word search on a converted table run once for all its cells.
 *
 * A WordMatch or WordRank of the stand-in would search anew in each cell.  If
 * the document is a key, the table itself gets those paths instead, and the
 * keys table leads from each document to its cell.  They are planned from the
 * stand-in's size and indexes.
 */
#include "postgres.h"

#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/rel.h"

#include "convert/routing/fetch.h"
#include "planner/planner.h"
#include "words/table/converted.h"

/* To open a cell and its index, without starting a plan there. */
#define CELL_OPEN_COST (100 * cpu_tuple_cost)

static void *
for_stand_in(PlannerInfo *root, const RelOptInfo *rel, void *expression)
{
	return adjust_appendrel_attrs(
		root, expression, 1, &root->append_rel_array[rel->part_rels[0]->relid]);
}

/*
 * The GridRel of a converted table that may be searched as a whole, or NULL.
 * Like a GridScan, the node has no system columns and cannot recheck a row.  It
 * does not test policies on the keys, so it might open a hidden row's cell.
 */
static const GridRel *
searchable_table(PlannerInfo *root, RelOptInfo *rel)
{
	const GridRel *state = grid_of(root, rel);

	return state && state->has_stand_in && !state->storage->holds_copies &&
				   policy_conditions(root, rel->relid, state->grid) == NIL &&
				   grid_scan_can_serve(root, rel)
			   ? state
			   : NULL;
}

/* If a stand-in's plan looks up a whole key, the same plan for all cells. */
static LookupPlan *
lookup_by_key(const GridRel *state, LookupPlan *plan)
{
	KeyLookup *search =
		plan && plan->index->nkeycolumns == 1
			? key_search_begin(state->grid, NIL, plan->index->indexoid)
			: NULL;

	if (search == NULL)
		return NULL;
	plan->is_unique = search->index->rd_index->indimmediate;
	key_search_end(search);

	/* The keys table is searched first. */
	plan->cost *= 2;
	plan->cells = state->storage->partitions(state->grid).count;
	plan->cell_cost = CELL_OPEN_COST;
	return plan;
}

/* A stand-in gets no plan if its table is going to get one. */
static LookupPlan *
plan_lookup(PlannerInfo *root, RelOptInfo *rel, Node *doc)
{
	const GridRel *state = searchable_table(root, rel);
	LookupPlan *plan;

	if (state)
		return lookup_by_key(state, lookup_plan(root, rel->part_rels[0],
												for_stand_in(root, rel, doc)));
	if (root->simple_rte_array[rel->relid]->inh)
		return NULL;
	plan = lookup_plan(root, rel, doc);
	if (is_stand_in(root->simple_rte_array[rel->relid]))
		state = searchable_table(
			root,
			find_base_rel(
				root, (int) root->append_rel_array[rel->relid]->parent_relid));
	return state && lookup_by_key(state, plan) ? NULL : plan;
}

static Path *
filter_path(PlannerInfo *root, RelOptInfo *rel, List *conditions, Node *doc)
{
	Path *input = word_filter_path(root, rel->part_rels[0],
								   for_stand_in(root, rel, conditions),
								   for_stand_in(root, rel, doc));

	return make_cells_path(root, word_filter_rel(root, rel, conditions, doc),
						   grid_of(root, rel), input);
}

/* Called once, when the library is loaded. */
void
word_search_init(void)
{
	static const ConvertedMethods methods = {
		.plan_lookup = plan_lookup,
		.filter_path = filter_path,
		.begin_fetcher = document_fetch_begin,
	};

	converted_methods = &methods;
}
