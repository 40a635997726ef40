/*
 * nearest_paths.c
 *		Planning a GridProbe for a subquery that asks for the nearest rows.
 *
 * The node offers the subquery's whole order, so that only a Limit is left
 * above it.  Its own plan is the path that the planner would have chosen.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "base/compat.h"
#include "join/join.h"
#include "probe/nearest.h"
#include "probe/offer.h"

/* As in pathnode.c */
#define FUZZ_FACTOR 1.01

/* The PlanCustomPath callback, for a path from make_nearest_path(). */
static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
		  List *clauses, List *inputs)
{
	CustomScan *plan = makeNode(CustomScan);

	plan->scan.plan.targetlist = targets;
	plan->custom_private = list_make1(linitial(path->custom_private));
	plan->custom_exprs = lsecond(path->custom_private);
	plan->custom_scan_tlist = lthird(path->custom_private);
	plan->custom_plans = inputs;
	plan->flags = path->flags;
	plan->methods = &probe_plan_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "GridProbe",
	.PlanCustomPath = make_plan,
};

/* Is a path one from add_nearest_path()? */
bool
is_nearest_path(const Path *path)
{
	return IsA(path, CustomPath) &&
		   ((const CustomPath *) path)->methods == &path_methods;
}

/* Does anything but the sort need the value of an expression? */
static bool
is_returned(const ProbeOffer *offer, Expr *expression)
{
	ListCell *cell;

	foreach(cell, offer->root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (equal(entry->expr, offer->conditions.sort_key)
				? !entry->resjunk && equal(entry->expr, expression)
				: contains_expression((Node *) entry->expr, expression))
			return true;
	}
	return false;
}

static bool
is_ordered(const ProbeOffer *offer, const Path *path)
{
	return path->pathkeys != NIL &&
		   linitial(path->pathkeys) == linitial(offer->root->sort_pathkeys);
}

/*
 * A bare path with the costs that one would have once its rows were measured
 * and in order.
 */
static Path
costs_in_order(const ProbeOffer *offer, const Path *path)
{
	PlannerInfo *root = offer->root;
	Path costs = *path;
	QualCost measuring;

	cost_qual_eval_node(&measuring, (Node *) offer->conditions.sort_key, root);
	costs.total_cost += measuring.per_tuple * path->rows;
	if (!is_ordered(offer, path))
		add_sort_cost(&costs, root, root->sort_pathkeys, root->limit_tuples);
	return costs;
}

/*
 * What the rows that the query wants cost, given costs_in_order().  Of paths
 * that cost nearly the same, add_path() keeps the one that starts sooner.
 */
static Cost
fractional_cost(const ProbeOffer *offer, const Path *path, const Path *costs)
{
	double fraction = offer->root->tuple_fraction;

	if (fraction >= 1)
		fraction /= offer->rel->rows;
	if (fraction <= 0 || fraction > 1)
		fraction = 1;
	return (costs->startup_cost +
			fraction * (costs->total_cost - costs->startup_cost)) *
		   (is_ordered(offer, path) ? 1 : FUZZ_FACTOR);
}

/* The path that the planner would choose, and its costs. */
static Path *
choose_path(const ProbeOffer *offer, Path *least_costs)
{
	Path *best = NULL;
	ListCell *cell;

	foreach(cell, offer->rel->pathlist)
	{
		Path costs = costs_in_order(offer, lfirst(cell));

		if (best == NULL || fractional_cost(offer, lfirst(cell), &costs) <
								fractional_cost(offer, best, least_costs))
		{
			best = lfirst(cell);
			*least_costs = costs;
		}
	}
	return best;
}

static Expr *
null_in_place_of(Expr *column)
{
	return (Expr *) makeNullConst(exprType((Node *) column),
								  exprTypmod((Node *) column),
								  exprCollation((Node *) column));
}

/*
 * The columns of an own plan that checks all the conditions itself, and so
 * leaves out what only those need.
 */
static PathTarget *
own_columns(const ProbeOffer *offer, bool has_order)
{
	PathTarget *target = copy_pathtarget(offer->columns);
	ListCell *cell;

	foreach(cell, target->exprs)
	{
		int position = foreach_current_index(cell);
		bool is_needed = is_returned(offer, lfirst(cell)) ||
						 (position == SHAPE_COLUMN && !has_order);

		if (position == DISTANCE_COLUMN && has_order)
			lfirst(cell) = offer->conditions.sort_key;
		else if (!is_needed)
			lfirst(cell) = null_in_place_of(lfirst(cell));
	}
	return target;
}

/*
 * Like an Append, a converted table's scan checks all conditions below itself.
 */
static bool
is_grid_cells(const Path *path)
{
	return IsA(path, CustomPath) &&
		   strcmp(((const CustomPath *) path)->methods->CustomName,
				  "GridCells") == 0;
}

/* The path that a GridCells runs on its cells, or else the path itself. */
static const Path *
scan_within(const Path *path)
{
	if (!is_grid_cells(path))
		return path;
	path = linitial(((const CustomPath *) path)->custom_paths);
	return IsA(path, ProjectionPath) ? ((const ProjectionPath *) path)->subpath
									 : path;
}

/* Make the own plan of a path, or return NULL if we do not serve its kind. */
static Path *
make_own_plan(const ProbeOffer *offer, Path *path, List *pathkeys)
{
	bool has_order = offer->options.nearest.own_plan_is_ordered;
	Path *own = IsA(path, AppendPath) || IsA(path, MergeAppendPath) ||
						(offer->make_whole_path && is_grid_cells(path))
					? path
					: offer_copy_scan(offer, path);

	if (own == NULL)
		return NULL;

	/*
	 * As the source, it would be read to its end and not just for a few rows.
	 */
	if (offer->make_whole_path == NULL && offer->entry->inh &&
		is_ordered(offer, path))
		return NULL;
	if (offer->make_whole_path == NULL && own != path)
		return own;
	own = (Path *) create_projection_path(offer->root, own->parent, own,
										  offer->make_whole_path
											  ? own_columns(offer, has_order)
											  : offer->columns);
	if (has_order && list_length(pathkeys) > 1)
		own = (Path *) create_incremental_sort_path(offer->root, own->parent,
													own, pathkeys, 1,
													offer->root->limit_tuples);
	return own;
}

static bool
may_skip_subquery(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return IsA(node, CaseExpr) || IsA(node, CoalesceExpr) ||
		   IsA(node, BoolExpr) ||
		   (IsA(node, Aggref) && ((Aggref *) node)->aggfilter) ||
		   expression_tree_walker(node, may_skip_subquery, unused);
}

/*
 * How often a subquery is sure to run, or 0.  We know that only if the
 * enclosing query runs it for every row of one table.
 */
static double
certain_probes(const PlannerInfo *root)
{
	const Query *outer = root->parent_root->parse;
	Oid relid = InvalidOid;
	Relation table;
	BlockNumber pages;
	double rows;
	double all_visible;
	ListCell *cell;

	for (const PlannerInfo *up = root->parent_root; up; up = up->parent_root)
	{
		if (up->parse->limitCount || up->parse->jointree->quals)
			return 0;
	}

	/* A scalar subquery is planned before its query's relations are. */
	if (root->parent_root->simple_rel_array == NULL &&
		(outer->groupClause || outer->havingQual ||
		 may_skip_subquery((Node *) outer->targetList, NULL)))
		return 0;
	foreach(cell, outer->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_JOIN ||
			(entry->rtekind == RTE_SUBQUERY &&
			 (entry->lateral || entry->subquery == NULL)))
			continue;
		if (entry->rtekind != RTE_RELATION || OidIsValid(relid) ||
			entry->relkind != RELKIND_RELATION || entry->tablesample ||
			entry->securityQuals)
			return 0;
		relid = entry->relid;
	}
	if (!OidIsValid(relid))
		return 0;
	table = table_open(relid, NoLock);
	estimate_rel_size(table, NULL, &pages, &rows, &all_visible);
	table_close(table, NoLock);
	return rows;
}

/* Does an ordered scan visit each row that is nearer than the last it finds? */
static bool
rejects_nearer_rows(const ProbeOffer *offer, const Path *path)
{
	ListCell *cell;

	if (!IsA(path, IndexPath) || ((IndexPath *) path)->indexinfo->indpred)
		return false;
	foreach(cell, ((IndexPath *) path)->indexclauses)
	{
		if (lfirst_node(IndexClause, cell)->rinfo != offer->conditions.clause)
			return false;
	}
	return true;
}

/* The scan of one member, which stands for all; or else the path itself. */
static const Path *
typical_scan(const Path *path)
{
	List *scans = NIL;

	if (IsA(path, AppendPath))
		scans = ((const AppendPath *) path)->subpaths;
	else if (is_grid_cells(path))
		scans = ((const CustomPath *) path)->custom_paths;
	return scans ? llast(scans) : path;
}

/*
 * The least that a sequential scan spends on a largest distance, for each
 * probe. Unless an early condition rejects some rows, it measures them all. The
 * node cannot count that, as it gets only the near ones.
 */
static double
ns_to_check_limit(const ProbeOffer *offer, const Path *path)
{
	const ProbeConditions *conditions = &offer->conditions;

	if (conditions->clause == NULL || conditions->early != NIL ||
		typical_scan(scan_within(path))->pathtype != T_SeqScan)
		return 0;
	return offer->options.estimates.source_rows * NS_TO_MEASURE;
}

/* What the own plan takes for each probe, and how many probes will come. */
static void
estimate_probes(ProbeOffer *offer, const Path *path)
{
	ProbeOptions *options = &offer->options;
	ProbeEstimates *estimates = &options->estimates;

	offer_estimate_own_plan(offer, typical_scan(scan_within(path)), options);
	if (options->nearest.own_plan_is_ordered)
	{
		int indexes = IsA(path, MergeAppendPath)
						  ? list_length(((MergeAppendPath *) path)->subpaths)
					  : is_grid_cells(path) ? 2
											: 1;

		estimates->start_ns =
			indexes *
			(NS_TO_START_GIST +
			 NS_TO_RANK_GIST_ENTRY *
				 Min(offer->members.tuples / indexes, GIST_ENTRIES_RANKED));
		estimates->row_ns = NS_TO_FETCH_ROW + 2 * NS_TO_MEASURE;
		options->nearest.own_plan_rejects_too =
			rejects_nearer_rows(offer, scan_within(path));
	}
	else
	{
		estimates->start_ns += NS_TO_START_SORT;
		estimates->scan_ns += ns_to_check_limit(offer, path);
	}
	if (members_may_be_pruned(offer->rel, offer->conditions.early))
	{
		estimates->start_ns /= offer->members.count;
		estimates->scan_ns /= offer->members.count;
	}
	if (options->order.count > 0)
		estimates->load_ns += estimates->source_rows * NS_TO_SORT_ROW;
	if (options->may_store)
		estimates->certain_probes = certain_probes(offer->root);
}

/* The LIMIT and OFFSET, if they bound the rows and may be evaluated again. */
static List *
limit_counts(const Query *query)
{
	List *counts = query->limitOffset
					   ? list_make2(query->limitCount, query->limitOffset)
					   : list_make1(query->limitCount);

	return query->limitOption == LIMIT_OPTION_WITH_TIES ||
				   contain_volatile_functions((Node *) counts) ||
				   contain_subplans((Node *) counts)
			   ? NIL
			   : counts;
}

/* The node's custom_exprs.  See NearestExpression. */
static List *
make_expressions(const ProbeOffer *offer, bool has_whole_order)
{
	const ProbeConditions *conditions = &offer->conditions;
	List *expressions = list_make5(
		predicate_operand(conditions->spatial.predicate,
						  conditions->probe_shape),
		conditions->spatial.distance,
		conditions->clause ? list_make1(conditions->clause->clause) : NIL,
		extract_actual_clauses(conditions->early, false),
		extract_actual_clauses(conditions->after, false));

	return lappend(expressions,
				   has_whole_order ? limit_counts(offer->root->parse) : NIL);
}

/*
 * What the node returns if the planner puts a Result above it, for a condition
 * on the outer row alone.  That node must not measure the distance again.
 */
static PathTarget *
make_target(const ProbeOffer *offer)
{
	PathTarget *target = create_empty_pathtarget();
	ListCell *cell;

	add_column_to_pathtarget(target, offer->conditions.sort_key, 0);
	foreach(cell, offer->rel->reltarget->exprs)
	{
		if (is_returned(offer, lfirst(cell)))
			add_column_to_pathtarget(target, lfirst(cell), 0);
	}
	target->width = offer->rel->reltarget->width;
	return target;
}

/*
 * The server finds the sort key here, and so does not compute it again.  But it
 * must not find a geometry in a column where the store may put its cast.
 */
static List *
make_scan_columns(const ProbeOffer *offer)
{
	List *columns = make_tlist_from_pathtarget(offer->columns);

	list_nth_node(TargetEntry, columns, DISTANCE_COLUMN)->expr =
		offer->conditions.sort_key;
	if (offer->options.nearest.row_is_cast)
	{
		TargetEntry *shape = list_nth(columns, SHAPE_COLUMN);

		shape->expr = (Expr *) makeRelabelType(
			shape->expr, exprType((Node *) shape->expr), -1, InvalidOid,
			COERCE_IMPLICIT_CAST);
	}
	return columns;
}

/*
 * Add to the scan tuple the later sort keys that are computed from the row
 * alone.  The source computes them for every row.  So they must be unable to
 * fail if a probe's conditions reject some rows, or if the path that the
 * planner would choose stops short of the far ones.
 */
static void
add_computed_keys(ProbeOffer *offer, const Path *path)
{
	PlannerInfo *root = offer->root;
	const ProbeConditions *conditions = &offer->conditions;
	bool sorts_all_rows =
		!is_ordered(offer, path) && conditions->early == NIL &&
		conditions->after == NIL && conditions->clause == NULL;
	ListCell *cell;

	for_each_from(cell, root->parse->sortClause, 1)
	{
		Node *key =
			get_sortgroupclause_expr(lfirst(cell), root->processed_tlist);

		if (contain_var_clause(key) && !has_exec_parameter(key, NULL) &&
			!contain_volatile_functions(key) && !contain_subplans(key) &&
			(sorts_all_rows || !contain_leaked_vars(key)))
			add_new_column_to_pathtarget(offer->columns, (Expr *) key);
	}
}

/* The path for an offer whose columns have been chosen, or NULL. */
static Path *
make_nearest_path(ProbeOffer *offer)
{
	PlannerInfo *root = offer->root;
	ProbeOptions *options = &offer->options;
	CustomPath *probe = makeNode(CustomPath);
	Path *path = choose_path(offer, &probe->path);
	List *pathkeys = root->sort_pathkeys;
	bool has_whole_order;
	Path *own;

	add_computed_keys(offer, path);
	has_whole_order =
		offer_find_order(offer, list_copy_tail(pathkeys, 1), &options->order);
	options->nearest.own_plan_is_ordered =
		offer->make_whole_path && is_ordered(offer, path);
	options->nearest.own_plan_checks_all = offer->make_whole_path != NULL;

	/* The server can sort the ties, but then no sort of ours has a bound. */
	if (!has_whole_order)
	{
		if (!options->nearest.own_plan_is_ordered)
			return NULL;
		options->order.count = 0;
		pathkeys = list_make1(linitial(pathkeys));
	}
	if ((own = make_own_plan(offer, path, pathkeys)) == NULL)
		return NULL;
	options->nearest.returns_distance =
		!has_whole_order || is_returned(offer, offer->conditions.sort_key) ||
		root->parse->limitOption == LIMIT_OPTION_WITH_TIES;
	estimate_probes(offer, path);

	/* The planner will add the cost of measuring to that of such a path. */
	if (options->nearest.own_plan_is_ordered)
		probe->path = *path;
	probe->path.type = T_CustomPath;
	probe->path.pathtype = T_CustomScan;
	probe->path.pathtarget = make_target(offer);
	probe->path.parallel_safe = false;
	probe->path.pathkeys = pathkeys;
	probe->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	probe->custom_paths = list_make1(own);
	if (offer->make_whole_path && options->may_store)
		probe->custom_paths =
			lappend(probe->custom_paths, offer_source_path(offer));
	probe->custom_private =
		list_make4(offer_options_as_bytes(options),
				   make_expressions(offer, has_whole_order),
				   make_scan_columns(offer), makeInteger(offer->rel->nparts));
	probe->methods = &path_methods;
	return &probe->path;
}

/*
 * If a base relation is all that a subquery reads, and that asks for the rows
 * nearest to a shape from the enclosing query, replace the relation's paths by
 * a GridProbe and return true.  The arguments are as for add_probe_paths().
 */
bool
add_nearest_path(PlannerInfo *root, RelOptInfo *rel,
				 WholePathMaker make_whole_path)
{
	ProbeOffer offer = {.root = root,
						.rel = rel,
						.entry = root->simple_rte_array[rel->relid],
						.make_whole_path = make_whole_path};
	const ProbeConditions *conditions = &offer.conditions;
	Path *path;

	if (!enable_join || !probe_choose_sort_key(root, rel, &offer.conditions) ||
		!offer_prepare(&offer))
		return false;
	offer.options.nearest = (NearestOptions){
		.predicate = conditions->spatial.predicate,
		.function = conditions->spatial.function,
		.row_is_cast = conditions->row_shape !=
					   (conditions->row_is_left ? conditions->spatial.left
												: conditions->spatial.right)};
	if (offer.options.nearest.row_is_cast && IsA(conditions->row_shape, Var))
		add_column_to_pathtarget(offer.columns, conditions->row_shape, 0);
	if ((path = make_nearest_path(&offer)) == NULL)
		return false;
	rel->pathlist = list_make1(path);
	rel->partial_pathlist = NIL;

	/* Keep the planner from making the paths anew out of the partitions'. */
	rel->nparts = 0;
	return true;
}

/*
 * Give back the partitions that add_nearest_path() has hidden, so that the own
 * plan prunes them at run time.  Call this once the relation's paths are final.
 */
void
restore_partitions(RelOptInfo *rel)
{
	Path *path =
		rel->part_scheme && rel->nparts == 0 ? linitial(rel->pathlist) : NULL;

	if (path && IsA(path, ProjectionPath))
		path = ((ProjectionPath *) path)->subpath;
	if (path && is_nearest_path(path))
		rel->nparts = intVal(lfourth(((CustomPath *) path)->custom_private));
}
