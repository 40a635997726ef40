/*
 * source_plan.c
 *		Offering a grid's cells as one more way to scan its source.
 *
 * Planning takes no lock on the grid and reads nothing of it but the manifest.
 * The executor sees whether it can answer.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"

#include "clauses/index_path.h"
#include "geometry/postgis.h"
#include "planner/planner.h"

/*
 * A source's own index is as fast for a table or a window below these sizes,
 * and spares opening the grid.
 */
#define MIN_SOURCE_PAGES 128
#define MIN_SOURCE_WINDOW_ROWS 100

/* The part of an exact test's declared cost that is left under a GridProbe. */
#define SHARE_OF_EXACT_TEST 0.1

#define COST_TO_OPEN_GRID (4 * random_page_cost)

/* The grid finds the rows that the table's GiST does, on fewer pages. */
#define MOST_OF_GIST_COST 0.9

/*
 * The share of the table whose boxes meet a window.  PostGIS estimates that
 * well for &&, and takes a fixed tiny share for some other predicates.
 */
static Selectivity
window_share(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *restriction,
			 AttrNumber column, Window window)
{
	Oid table = root->simple_rte_array[rel->relid]->relid;
	Oid type = postgis_geometry_type();
	WindowBox box;

	window.shape =
		(Expr *) estimate_expression_value(root, (Node *) window.shape);
	window.distance =
		(Expr *) estimate_expression_value(root, (Node *) window.distance);
	if (get_atttype(table, column) != type ||
		!window_narrowest_constant(list_make1(&window), &box))
		return clause_selectivity(root, (Node *) restriction, 0, JOIN_INNER,
								  NULL);
	if (box.kind != WINDOW_BOX)
		return box.kind == WINDOW_UNBOUNDED;
	return restriction_selectivity(
		root, postgis_operator("&&", type),
		list_make2(makeVar((int) rel->relid, column, type, -1, InvalidOid, 0),
				   window_box_constant(&box.box, 0)),
		InvalidOid, 0);
}

/* The relation's path that searches an index by this restriction alone. */
static const Path *
search_by(const RelOptInfo *rel, const RestrictInfo *restriction)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);
		const IndexPath *index = index_of_path(path);

		if (index && path->param_info == NULL && path->pathkeys == NIL &&
			index->indexinfo->indpred == NIL &&
			list_length(index->indexclauses) == 1 &&
			linitial_node(IndexClause, index->indexclauses)->rinfo ==
				restriction)
			return path;
	}
	return NULL;
}

/*
 * Offer a GridScan for a restriction, if that is a window on the column with
 * one value for the whole query.  The path is not parallel safe, because a
 * worker cannot tell what its leader is changing.
 */
static void
add_window_path(PlannerInfo *root, RelOptInfo *rel, RestrictInfo *restriction,
				AttrNumber column)
{
	Window *window = window_in_clause((Node *) restriction->clause,
									  (int) rel->relid, column);
	Node *values =
		window ? (Node *) list_make2(window->shape, window->distance) : NULL;
	const Path *rival = search_by(rel, restriction);
	Selectivity share;
	Cost per_row;
	Path *path;

	/* Only the grid knows whether a window on a cast would prune. */
	if (window == NULL || (window->flags & WINDOW_ON_CAST) ||
		contain_var_clause(values) || pull_paramids((Expr *) values) != NULL)
		return;

	/* An estimate takes as long as a small query, so use the two that exist. */
	share = rival ? Max(restriction->norm_selec,
						index_of_path(rival)->indexselectivity)
				  : window_share(root, rel, restriction, column, *window);
	if ((rival && share * rel->tuples < MIN_SOURCE_WINDOW_ROWS) ||
		!grid_scan_can_serve(root, rel))
		return;

	per_row = cpu_index_tuple_cost + cpu_tuple_cost +
			  rel->baserestrictcost.per_tuple -
			  restriction->eval_cost.per_tuple * (1 - SHARE_OF_EXACT_TEST);
	path = make_grid_scan_path(rel, window, true, column);
	path->startup_cost = rel->baserestrictcost.startup +
						 rel->reltarget->cost.startup + COST_TO_OPEN_GRID;
	path->total_cost =
		path->startup_cost +
		share * (rel->pages * seq_page_cost + rel->tuples * per_row) +
		rel->rows * rel->reltarget->cost.per_tuple;
	if (rival)
	{
		path->total_cost =
			Min(path->total_cost, rival->total_cost * MOST_OF_GIST_COST);
		path->startup_cost = Min(path->startup_cost, path->total_cost);
	}
	add_path(rel, path);
}

/*
 * Call this when a base relation has its own paths.  Under a policy there is no
 * offer, just as the server uses no GiST index there.
 */
void
add_source_paths(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	List *all;
	ListCell *derived;
	ListCell *cell;

	if (!enable_pruning || entry->relkind != RELKIND_RELATION || entry->inh ||
		entry->securityQuals != NIL || rel->baserestrictinfo == NIL ||
		(enable_seqscan && rel->pages < MIN_SOURCE_PAGES) ||
		rel->lateral_relids != NULL ||
		((Path *) linitial(rel->pathlist))->total_cost < COST_TO_OPEN_GRID)
		return;
	all = derived_from_source(entry->relid);
	foreach(derived, all)
	{
		if (!grid_can_stand_in(lfirst(derived)))
			continue;
		foreach(cell, rel->baserestrictinfo)
			add_window_path(
				root, rel, lfirst(cell),
				get_attnum(entry->relid, grid_geom_column(lfirst(derived))));
	}
}
