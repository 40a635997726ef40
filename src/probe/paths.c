/*
 * paths.c
 *		Putting a GridProbe on top of a relation's scans.
 *
 * A GridProbe takes the place of a path, with that path's costs and order.  So
 * the planner chooses as it would have without us, and the query starts out
 * with PostGIS's own plan.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "clauses/index_path.h"
#include "join/join.h"
#include "probe/offer.h"

/*
 * A scan that runs once must earn the few microseconds that the node takes to
 * plan and start.  It can for a constant of this size, for this many rows by a
 * smaller one, and for an unknown shape on a table of this size.
 */
#define MIN_CONSTANT_BYTES 1024
#define MIN_FILTERED_ROWS 5000
#define MIN_TABLE_ROWS 1000

/* Rows of this size may well have toasted shapes, which are slow to read. */
#define WIDE_ROW_BYTES 512

/* On a smaller table, an index scan is never far behind. */
#define MIN_ROWS_FOR_WHOLE_SCAN 50000

/* A loop over more rows cannot afford to estimate what each of them covers. */
#define MAX_ESTIMATED_PROBES 5

/* The PlanCustomPath callback, for a path from make_probe_path(). */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
		  List *clauses, List *inputs)
{
	CustomScan *plan = makeNode(CustomScan);
	Path *own = linitial(path->custom_paths);
	Plan *scan = linitial(inputs);
	List *private = path->custom_private;

	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = lfourth(private);
	plan->custom_private = list_make1(linitial(private));
	plan->custom_exprs = lcons(lsecond(private), list_copy(lthird(private)));
	plan->custom_scan_tlist = make_tlist_from_pathtarget(own->pathtarget);
	plan->custom_plans = inputs;
	plan->flags = path->flags;
	plan->methods = &probe_plan_methods;

	/* We test the rows of lossy pages too, and in the right order. */
	if (IsA(scan, Sort))
		scan = outerPlan(scan);
	if (IsA(scan, BitmapHeapScan))
		((BitmapHeapScan *) scan)->bitmapqualorig =
			own->param_info
				? NIL
				: list_delete(((BitmapHeapScan *) scan)->bitmapqualorig,
							  lsecond(private));

	/* Only correlated subqueries have a store, and none is read backward. */
	if (ExecSupportsBackwardScan(linitial(inputs)) &&
		ExecSupportsBackwardScan(llast(inputs)))
		plan->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "GridProbe",
	.PlanCustomPath = make_plan,
};

/* Is a path no more than a search of a whole table by the spatial clause? */
static bool
is_plain_search(const ProbeOffer *offer, const Path *path)
{
	const IndexPath *index = index_of_path(path);

	return index && path->pathkeys == NIL && index->indexinfo->indpred == NIL &&
		   index->indexclauses != NIL &&
		   offer_spatial_index_clauses(offer, index) ==
			   list_length(index->indexclauses) &&
		   IsA(offer->conditions.row_shape, Var);
}

/* Could reading the whole table be faster, if the probe covers much of it? */
static bool
may_read_whole_table(const ProbeOffer *offer, const Path *path)
{
	return !offer->conditions.is_correlated && is_plain_search(offer, path) &&
		   offer->root->tuple_fraction <= 0 &&
		   offer->rel->tuples >= MIN_ROWS_FOR_WHOLE_SCAN &&
		   (offer->outer == NULL || offer->outer->rows <= MAX_ESTIMATED_PROBES);
}

/* Does the planner already know that a constant covers much of the table? */
static bool
constant_covers_much(const ProbeOffer *offer)
{
	return IsA(offer->conditions.probe_shape, Const) &&
		   offer->conditions.clause->norm_selec >= SHARE_FOR_WHOLE_SCAN;
}

/*
 * Make a GridProbe over a path, or return NULL.  If "sort_keys" is given, the
 * own plan sorts the path's rows, and the node offers that order.
 */
static Path *
make_probe_path(ProbeOffer *offer, const Path *path, List *sort_keys)
{
	const ProbeConditions *conditions = &offer->conditions;
	ProbeOptions options = offer->options;
	Path *own =
		path->param_info && !offer->outer ? NULL : offer_copy_scan(offer, path);
	List *pathkeys = sort_keys ? sort_keys : path->pathkeys;
	CustomPath *probe;
	List *early = NIL;

	if (own == NULL)
		return NULL;
	if (may_read_whole_table(offer, path))
	{
		if (constant_covers_much(offer))
			own = create_seqscan_path(offer->root, offer->own_rel, NULL,
									  path->parallel_workers);
		else if (!IsA(conditions->probe_shape, Const) &&
				 path->parallel_workers == 0)
			options.indexed_column = ((Var *) conditions->row_shape)->varattno;
	}
	offer_estimate_own_plan(offer, own, &options);

	/* An index compares boxes without reading the shapes, which we must. */
	if (options.has_spatial_index &&
		predicate_table[conditions->spatial.predicate].compares_boxes &&
		(double) offer->rel->pages * BLCKSZ >
			offer->rel->tuples * WIDE_ROW_BYTES)
		return NULL;

	/* Another index may be what keeps rows from the argument's expression. */
	options.may_store &= !options.has_other_index ||
						 IsA(conditions->row_shape, Var) ||
						 conditions->after == NIL;
	options.may_store &= path->parallel_workers == 0 &&
						 (offer->make_whole_path == NULL ||
						  offer_find_order(offer, pathkeys, &options.order));

	options.has_limit = offer->root->parse->limitCount != NULL;

	/* Even unasked, we keep the table's order where the query could see it. */
	options.keeps_order =
		pathkeys != NIL || (offer->rel->reltarget->exprs != NIL &&
							!IsA(path, IndexPath) && !IsA(path, CustomPath));
	if (options.order.count > 0)
		options.estimates.load_ns +=
			options.estimates.source_rows * NS_TO_SORT_ROW;
	if (sort_keys)
		own = (Path *) create_sort_path(offer->root, offer->own_rel, own,
										sort_keys, -1);

	probe = makeNode(CustomPath);
	probe->path = *path;
	probe->path.type = T_CustomPath;
	probe->path.pathtype = T_CustomScan;
	probe->path.parallel_aware = false;
	probe->path.pathkeys = pathkeys;
	probe->custom_paths = list_make1(own);
	if (offer->make_whole_path && (options.may_store || options.indexed_column))
		probe->custom_paths =
			lappend(probe->custom_paths, offer_source_path(offer));
	if (offer->make_whole_path == NULL || list_length(probe->custom_paths) > 1)
		early = extract_actual_clauses(conditions->early, false);
	probe->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	probe->custom_private =
		list_make4(offer_options_as_bytes(&options), conditions->clause->clause,
				   early, extract_actual_clauses(conditions->after, false));
	probe->methods = &path_methods;
	return &probe->path;
}

static void
replace_paths(ProbeOffer *offer, List *paths)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *probe = make_probe_path(offer, lfirst(cell), NIL);

		if (probe)
			lfirst(cell) = probe;
	}
}

/*
 * A path in the order that a subquery asks for, or NULL.  A Sort above our node
 * would take longer to start for each outer row than the probe itself.
 */
static Path *
make_ordered_path(ProbeOffer *offer)
{
	PlannerInfo *root = offer->root;
	Path *cheapest = NULL;
	Path *ordered;
	StoreOrder order;
	ListCell *cell;

	if (!offer->options.may_store || root->sort_pathkeys == NIL ||
		root->query_pathkeys != root->sort_pathkeys ||
		!bms_equal(root->all_baserels, offer->rel->relids) ||
		!offer_find_order(offer, root->sort_pathkeys, &order))
		return NULL;
	foreach(cell, offer->rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (cheapest == NULL ||
			compare_path_costs(path, cheapest, TOTAL_COST) < 0)
			cheapest = path;
	}

	/* Only candidates are worth sorting, and not a whole table. */
	if (cheapest == NULL ||
		pathkeys_contained_in(root->sort_pathkeys, cheapest->pathkeys) ||
		!(IsA(cheapest, CustomPath) ||
		  offer_spatial_index_clauses(offer, index_of_path(cheapest)) > 0))
		return NULL;
	ordered = make_probe_path(offer, cheapest, root->sort_pathkeys);
	if (ordered)
		ordered->startup_cost = ordered->total_cost;
	return ordered;
}

/* Can the kernels gain more than the node costs? */
static bool
is_worth_a_node(const ProbeOffer *offer)
{
	const ProbeConditions *conditions = &offer->conditions;
	const Const *shape = (Const *) conditions->probe_shape;
	const RelOptInfo *rel = offer->rel;

	/* The parent of an inheritance tree is often empty. */
	if (conditions->is_correlated)
		return !(IS_OTHER_REL(rel) && rel->rtekind == RTE_RELATION &&
				 !offer->entry->inh && rel->pages == 0);
	if (predicate_table[conditions->spatial.predicate].compares_boxes)
		return false;
	if (!IsA(shape, Const))
		return rel->tuples >= MIN_TABLE_ROWS;
	if (shape->constisnull)
		return false;

	/* PostGIS measures to every geography that no index has kept from it. */
	if (!offer_is_on_plane(offer) && rel->tuples >= MIN_TABLE_ROWS &&
		((Path *) linitial(rel->pathlist))->pathtype == T_SeqScan)
		return true;
	return toast_raw_datum_size(shape->constvalue) >= MIN_CONSTANT_BYTES ||
		   offer_is_grid_scan(linitial(rel->pathlist)) ||
		   (rel->reloptkind == RELOPT_BASEREL &&
			rel->rows >= MIN_FILTERED_ROWS);
}

/* Is it a member of a relation that will get one node for its nearest rows? */
static bool
is_below_nearest(PlannerInfo *root, const RelOptInfo *rel)
{
	ProbeConditions conditions = {0};
	RelOptInfo *top;

	if (rel->reloptkind != RELOPT_OTHER_MEMBER_REL)
		return false;
	top = find_base_rel(root, bms_singleton_member(rel->top_parent_relids));
	return probe_choose_sort_key(root, top, &conditions) &&
		   (top->rtekind == RTE_RELATION ||
			members_survey(root, top).are_plain);
}

/*
 * A GridProbe over the inner scan of a nested loop, or NULL.  The planner takes
 * each probe for a tiny one, so it prefers a loop to a GridJoin if they are
 * few.  But one country may cover a million points.
 */
static Path *
make_loop_path(PlannerInfo *root, RelOptInfo *rel, const Path *path)
{
	List *clauses = path->param_info->ppi_clauses;
	ProbeOffer offer = {.root = root,
						.entry = root->simple_rte_array[rel->relid]};
	const Var *probe;

	if (!probe_choose_join_clause(rel, clauses, &offer.conditions) ||
		!offer_is_on_plane(&offer) || !is_plain_search(&offer, path))
		return NULL;
	probe = (Var *) offer.conditions.probe_shape;
	offer.outer = find_base_rel(root, probe->varno);
	if (offer.outer->attr_widths[probe->varattno - offer.outer->min_attr] <
		MIN_CONSTANT_BYTES)
		return NULL;
	offer.rel = offer_restricted_copy(
		root, rel, list_concat_copy(rel->baserestrictinfo, clauses),
		rel->reltarget);
	return offer_prepare(&offer) ? make_probe_path(&offer, path, NIL) : NULL;
}

static void
replace_loop_paths(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || rel->joininfo == NIL ||
		rel->tuples < MIN_TABLE_ROWS)
		return;
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);
		Path *probe = path->param_info && index_of_path(path)
						  ? make_loop_path(root, rel, path)
						  : NULL;

		if (probe)
			lfirst(cell) = probe;
	}
}

/*
 * Put GridProbes on top of a base relation's paths, if it has a restriction
 * that compares each row with one shape, or a nested loop gives it one.  Call
 * this when the paths are complete.
 *
 * A partitioned table is served one partition at a time, unless it has paths of
 * a custom scan that "make_whole_path" can make without the restriction.
 */
void
add_probe_paths(PlannerInfo *root, RelOptInfo *rel,
				WholePathMaker make_whole_path)
{
	ProbeOffer offer;
	ProbeConditions *conditions = &offer.conditions;
	Path *ordered;

	if (!enable_join || !bms_is_empty(rel->lateral_relids))
		return;
	replace_loop_paths(root, rel);
	if (rel->baserestrictinfo == NIL)
		return;
	offer = (ProbeOffer){.root = root,
						 .rel = rel,
						 .entry = root->simple_rte_array[rel->relid],
						 .make_whole_path = make_whole_path};
	if (!probe_choose_clause(root, rel, conditions) ||
		!is_worth_a_node(&offer) || is_below_nearest(root, rel) ||
		!offer_prepare(&offer))
		return;
	ordered = make_ordered_path(&offer);
	replace_paths(&offer, rel->pathlist);
	replace_paths(&offer, rel->partial_pathlist);
	if (ordered)
		add_path(rel, ordered);
}
