/*
 * source_plan.c
 *		Offering a grid's cells as one more way to scan its source.
 *
 * Planning takes no lock on the grid and reads nothing of it but the manifest.
 * The executor sees whether it can answer.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "clauses/index_path.h"
#include "geometry/postgis.h"
#include "join/join.h"
#include "planner/planner.h"
#include "probe/conditions.h"

/*
 * A source's own index is as fast for a table or a window below these sizes,
 * and spares opening the grid.
 */
#define MIN_SOURCE_PAGES 128
#define MIN_SOURCE_WINDOW_ROWS 100

/* Below this, a join's points fit the processor's cache in any order. */
#define MIN_ORDERED_JOIN_ROWS 100000

/*
 * PostGIS declares its exact tests far dearer than they are, and so are all
 * other plans.  Beside another index, a GridScan bears this part of that too.
 */
#define SHARE_OF_EXACT_TEST 0.1

#define COST_TO_OPEN_GRID (4 * random_page_cost)

/* The grid finds the rows that the table's own scan does, and is faster. */
#define MOST_OF_RIVAL_COST 0.9

/* A grid's source, as one query sees it. */
typedef struct SourceOffer
{
	PlannerInfo *root;
	RelOptInfo *rel;
	GridScanOptions options;

	/* Of the table, or of all its partitions */
	double tuples;
	double pages;
	RelOptInfo *largest;
	bool has_gist;		  /* on the grid's column, that the query may use */
	bool has_other_index; /* that the query might use */
	bool has_expression_gist;

	List *held_back; /* see offer_source_paths() */
} SourceOffer;

static Oid
table_of(const SourceOffer *offer, const RelOptInfo *rel)
{
	return offer->root->simple_rte_array[rel->relid]->relid;
}

/* The number of the grid's column in the source or one of its partitions. */
static AttrNumber
column_in(const SourceOffer *offer, const RelOptInfo *rel)
{
	AttrNumber column = offer->options.geom_column;

	return rel == offer->rel
			   ? column
			   : get_attnum(
					 table_of(offer, rel),
					 get_attname(table_of(offer, offer->rel), column, false));
}

static Bitmapset *
restricted_columns(const RelOptInfo *rel)
{
	Bitmapset *columns = NULL;

	pull_varattnos(
		(Node *) extract_actual_clauses(rel->baserestrictinfo, false),
		rel->relid, &columns);
	return columns;
}

static void
survey_table(SourceOffer *offer, RelOptInfo *rel)
{
	Bitmapset *restricted = restricted_columns(rel);
	bool may_use_any = offer->root->query_pathkeys != NIL ||
					   rel->has_eclass_joins || rel->joininfo != NIL;
	ListCell *cell;

	offer->tuples += rel->tuples;
	offer->pages += rel->pages;
	if (offer->largest == NULL || rel->tuples > offer->largest->tuples)
		offer->largest = rel;
	offer->has_other_index |= may_use_any;
	foreach(cell, rel->indexlist)
	{
		const IndexOptInfo *index = lfirst(cell);
		int key = index->indexkeys[0];

		if (index->relam == GIST_AM_OID && key == column_in(offer, rel) &&
			index->ncolumns == 1 && index->indpred == NIL)
			offer->has_gist = !offer->options.is_under_policy;
		else if (key == 0 || index->predOK ||
				 bms_is_member(key - FirstLowInvalidHeapAttributeNumber,
							   restricted))
			offer->has_other_index = true;
		offer->has_expression_gist |= index->relam == GIST_AM_OID && key == 0;
	}
}

/*
 * Take stock of a table or its partitions.  Returns false if the server may
 * leave out partitions, whose rows the cells would have all the same.
 */
static bool
survey(SourceOffer *offer, RelOptInfo *rel)
{
	Bitmapset *keys = NULL;

	if (rel == NULL || IS_DUMMY_REL(rel))
		return false;
	if (rel->part_scheme == NULL)
	{
		survey_table(offer, rel);
		return true;
	}
	for (int i = 0; i < rel->part_scheme->partnatts; i++)
		pull_varattnos((Node *) rel->partexprs[i], rel->relid, &keys);
	if (bms_overlap(keys, restricted_columns(rel)))
		return false;
	for (int i = 0; i < rel->nparts; i++)
	{
		if (!survey(offer, rel->part_rels[i]))
			return false;
	}
	return true;
}

/*
 * Has the server's estimate for a restriction come from its window's box?  That
 * is so for && and for PostGIS's indexable functions of two geometries.  The
 * others get a fixed share.
 */
static bool
is_estimated_by_box(const RestrictInfo *restriction)
{
	const Expr *clause = restriction->clause;
	const PredicateInfo *predicate;
	SpatialClause match;

	if (restriction->norm_selec < 0 ||
		!predicate_match((Node *) clause, &match))
		return false;
	predicate = &predicate_table[match.predicate];
	return IsA(clause, OpExpr) ? predicate->kernel == KERNEL_BOXES_MEET
							   : predicate->implies_contact;
}

/*
 * The share of the table whose boxes meet a window.  An estimate takes as long
 * as a small query, so this makes none that the server has made already.
 */
static Selectivity
window_share(const SourceOffer *offer, RestrictInfo *restriction, Window window)
{
	PlannerInfo *root = offer->root;
	const RelOptInfo *rel = offer->largest;
	AttrNumber column = column_in(offer, rel);
	Oid type = postgis_geometry_type();
	WindowBox box;

	if (rel == offer->rel && is_estimated_by_box(restriction))
		return restriction->norm_selec;
	window.shape =
		(Expr *) estimate_expression_value(root, (Node *) window.shape);
	window.distance =
		(Expr *) estimate_expression_value(root, (Node *) window.distance);
	if (get_atttype(table_of(offer, rel), column) != type ||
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

/* The relation's path that searches an index by this condition alone. */
static const Path *
search_by(const RelOptInfo *rel, const RestrictInfo *condition, Relids outer)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		const Path *path = lfirst(cell);
		const IndexPath *index = index_of_path(path);

		if (index && bms_equal(PATH_REQ_OUTER(path), outer) &&
			path->pathkeys == NIL && index->indexinfo->indpred == NIL &&
			list_length(index->indexclauses) == 1 &&
			linitial_node(IndexClause, index->indexclauses)->rinfo == condition)
			return path;
	}
	return NULL;
}

static void
undercut(Path *path, const Path *rival)
{
	if (rival == NULL)
		return;
	path->total_cost =
		Min(path->total_cost, rival->total_cost * MOST_OF_RIVAL_COST);
	path->startup_cost = Min(path->startup_cost, path->total_cost);
}

/* Price a path that reads a share of the rows, for a window in "condition". */
static void
cost_source_path(const SourceOffer *offer, Path *path, RestrictInfo *condition,
				 Selectivity share)
{
	const RelOptInfo *rel = offer->rel;
	List *all = list_concat_copy(
		rel->baserestrictinfo,
		path->param_info ? path->param_info->ppi_clauses : NIL);
	QualCost others;
	QualCost window;
	Cost per_row;

	cost_qual_eval(&others, list_delete_ptr(all, condition), offer->root);
	cost_qual_eval_node(&window, (Node *) condition, offer->root);
	per_row = cpu_index_tuple_cost + cpu_tuple_cost + others.per_tuple;
	if (offer->has_other_index)
		per_row += window.per_tuple * SHARE_OF_EXACT_TEST;

	path->startup_cost =
		others.startup + rel->reltarget->cost.startup + COST_TO_OPEN_GRID;
	path->total_cost =
		path->startup_cost +
		share * (offer->pages * seq_page_cost + offer->tuples * per_row) +
		path->rows * rel->reltarget->cost.per_tuple;
}

/*
 * A path that is not partial is not parallel safe either, because a worker
 * cannot tell what its leader is changing.
 */
static List *
with_parallel_path(const SourceOffer *offer, Path *path, Selectivity share)
{
	Path *parallel =
		make_parallel_scan_path(offer->root, path, share * offer->pages);

	return parallel ? list_make2(parallel, path) : list_make1(path);
}

/*
 * The window that a condition puts on the column by other relations' values
 * alone, or NULL.  For a cast, an index on that does better than the grid.
 */
static Window *
source_window(const SourceOffer *offer, const RestrictInfo *condition)
{
	int relid = (int) offer->rel->relid;
	Window *window = window_in_clause((Node *) condition->clause, relid,
									  offer->options.geom_column);

	if (window == NULL ||
		((window->flags & WINDOW_ON_CAST) && offer->has_expression_gist) ||
		bms_is_member(relid, pull_varnos(offer->root,
										 (Node *) list_make2(
											 window->shape, window->distance))))
		return NULL;
	return window;
}

/* Would a GridProbe on top of the scan for this restriction only slow it? */
static bool
needs_no_probe(const SourceOffer *offer, const RestrictInfo *restriction,
			   const Window *window)
{
	ProbeConditions probe;

	return grid_scan_decides(window) &&
		   probe_choose_clause(offer->root, offer->rel, &probe) &&
		   probe.clause == restriction && !probe.is_correlated;
}

static void
offer_for_restriction(SourceOffer *offer, RestrictInfo *restriction)
{
	Window *window = source_window(offer, restriction);
	const Path *rival = search_by(offer->rel, restriction, NULL);
	bool has_gist;
	Selectivity share;
	Path *path;
	List *paths;

	if (window == NULL)
		return;
	has_gist = offer->has_gist && !(window->flags & WINDOW_ON_CAST);

	share = rival ? Max(restriction->norm_selec,
						index_of_path(rival)->indexselectivity)
				  : window_share(offer, restriction, *window);
	if ((has_gist && IsA(window->shape, Const) &&
		 share * offer->tuples < MIN_SOURCE_WINDOW_ROWS) ||
		!grid_scan_can_serve(offer->root, offer->rel))
		return;

	path = make_grid_scan_path(offer->root, offer->rel, window, offer->options);
	cost_source_path(offer, path, restriction, share);
	undercut(path, rival);
	paths = with_parallel_path(offer, path, share);
	if (needs_no_probe(offer, restriction, window))
		offer->held_back = list_concat(offer->held_back, paths);
	else
		add_source_paths(offer->rel, paths);
}

/*
 * GridJoin is faster for points that come in spatial order, so offer all of the
 * cells in place of a scan of the whole table.
 */
static void
offer_ordered_scan(SourceOffer *offer)
{
	RelOptInfo *rel = offer->rel;
	const Path *whole = create_seqscan_path(offer->root, rel, NULL, 0);
	Path *path = make_grid_scan_path(offer->root, rel, NULL, offer->options);
	List *paths;
	ListCell *cell;

	path->startup_cost = whole->startup_cost;
	path->total_cost = whole->total_cost;
	paths = with_parallel_path(offer, path, 1);
	foreach(cell, paths)
		undercut(lfirst(cell), lfirst(cell));
	add_source_paths(rel, paths);
}

static void
offer_for_joins(SourceOffer *offer)
{
	PlannerInfo *root = offer->root;
	RelOptInfo *rel = offer->rel;
	bool is_joined = false;
	ListCell *cell;

	foreach(cell, rel->joininfo)
	{
		RestrictInfo *join = lfirst(cell);
		Window *window = source_window(offer, join);
		Relids outer;
		Path *path;

		if (window == NULL || !grid_scan_can_serve(root, rel))
			continue;
		is_joined = true;
		if ((outer = join_outer_rels(root, rel, join)) == NULL)
			continue;
		path = make_grid_scan_path(root, rel, window, offer->options);
		path->param_info = get_baserel_parampathinfo(root, rel, outer);
		path->rows = path->param_info->ppi_rows;
		cost_source_path(offer, path, join,
						 clause_selectivity(root, (Node *) join,
											(int) rel->relid, JOIN_INNER,
											NULL));
		undercut(path, search_by(rel, join, outer));
		add_source_paths(rel, list_make1(path));
	}
	if (is_joined && enable_join && enable_seqscan &&
		rel->part_scheme == NULL && rel->tuples >= MIN_ORDERED_JOIN_ROWS &&
		holds_only_points(table_of(offer, rel), offer->options.geom_column))
		offer_ordered_scan(offer);
}

/* Add GridScans, partial or not, to their relation's paths. */
void
add_source_paths(RelOptInfo *rel, List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->parallel_aware)
		{
			add_partial_path(rel, path);
			continue;
		}
		add_path(rel, path);

		/*
		 * For a query's only relation, the planner would make the paths anew
		 * out of the partitions'.  A join may need those to prune by its rows.
		 */
		if (rel->part_scheme && rel->joininfo == NIL &&
			!rel->has_eclass_joins && linitial(rel->pathlist) == path)
			rel->nparts = 0;
	}
}

/*
 * Would the server read an index in order, and stop at a LIMIT?  A GridScan
 * reads the whole window.  Costs cannot weigh the two, since PostGIS overprices
 * its tests, and expects ST_DWithin to find a few rows at any distance.
 */
static bool
server_stops_early(const SourceOffer *offer)
{
	const PlannerInfo *root = offer->root;
	const RelOptInfo *rel = offer->rel;
	double share = root->limit_tuples / Max(rel->rows, 1);
	const Path *ordered;
	ListCell *cell;

	if (root->query_pathkeys == NIL || root->parse->limitCount == NULL)
		return false;
	foreach(cell, offer->largest->pathlist)
	{
		if (IsA(lfirst(cell), IndexPath) &&
			((IndexPath *) lfirst(cell))->indexorderbys != NIL)
			return true;
	}
	if (share <= 0 || share >= 1 || !bms_equal(rel->relids, root->all_baserels))
		return false;
	ordered = get_cheapest_fractional_path_for_pathkeys(
		rel->pathlist, root->query_pathkeys, NULL, share);
	return ordered && ordered->startup_cost + share * (ordered->total_cost -
													   ordered->startup_cost) <
						  ((Path *) linitial(rel->pathlist))->total_cost;
}

/* WHERE CURRENT OF looks for a scan of the row's own partition. */
static bool
may_be_cursor(const PlannerInfo *root)
{
	return root->parent_root == NULL && root->tuple_fraction > 0 &&
		   root->parse->limitCount == NULL;
}

/*
 * Offer GridScans for a relation's windows, once it has its own paths.  Those
 * that test the rows themselves are returned, for the caller to add after the
 * GridProbes.
 */
List *
offer_source_paths(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	List *held_back = NIL;
	List *all;
	ListCell *derived;
	ListCell *cell;

	if (!enable_pruning || rel->reloptkind != RELOPT_BASEREL ||
		(rel->part_scheme ? may_be_cursor(root)
						  : entry->relkind != RELKIND_RELATION || entry->inh) ||
		(rel->baserestrictinfo == NIL && rel->joininfo == NIL) ||
		rel->lateral_relids != NULL ||
		(rel->joininfo == NIL &&
		 ((Path *) linitial(rel->pathlist))->total_cost < COST_TO_OPEN_GRID))
		return NIL;
	all = derived_from_source(entry->relid);
	foreach(derived, all)
	{
		SourceOffer offer = {.root = root, .rel = rel};

		if (!grid_can_stand_in(lfirst(derived)))
			continue;
		offer.options = (GridScanOptions){
			.geom_column =
				get_attnum(entry->relid, grid_geom_column(lfirst(derived))),
			.is_on_source = true,
			.is_under_policy = entry->securityQuals != NIL,
			.uses_index = true};
		if (!survey(&offer, rel) || offer.largest == NULL ||
			(offer.has_gist && offer.pages < MIN_SOURCE_PAGES) ||
			server_stops_early(&offer))
			continue;
		foreach(cell, rel->baserestrictinfo)
			offer_for_restriction(&offer, lfirst(cell));
		offer_for_joins(&offer);
		held_back = list_concat(held_back, offer.held_back);
	}
	return held_back;
}
