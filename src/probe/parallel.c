/*
 * parallel.c
 *		Letting parallel workers run a subquery for the nearest rows.
 *
 * The server keeps a subquery in the leader for two reasons that do not hold
 * here.  It does not track where a parameter is set, but ours are set by the
 * node just above, in the same process.  And a LIMIT could give each worker
 * other rows, but ours can differ only in the choice among exact ties, as they
 * can from one rescan to the next.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/planner.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"

#include "probe/offer.h"

static create_upper_paths_hook_type next_create_upper_paths;

/* The GridProbe for the nearest rows that is below a Limit, or NULL. */
static const Path *
nearest_path_below(const Path *path)
{
	if (!IsA(path, LimitPath))
		return NULL;
	path = ((const LimitPath *) path)->subpath;
	while (IsA(path, ProjectionPath) || IsA(path, SortPath) ||
		   IsA(path, IncrementalSortPath))
		path = IsA(path, ProjectionPath)
				   ? ((const ProjectionPath *) path)->subpath
				   : ((const SortPath *) path)->subpath;
	return is_nearest_path(path) ? path : NULL;
}

/* Copy an expression, with a constant in place of each parameter. */
static Node *
without_parameters(Node *node, void *unused)
{
	const Param *parameter = (Param *) node;

	if (node && IsA(node, Param))
		return (Node *) makeNullConst(parameter->paramtype,
									  parameter->paramtypmod,
									  parameter->paramcollid);
	return expression_tree_mutator(node, without_parameters, unused);
}

/* Could a worker run all of a subquery that scans this relation? */
static bool
suits_workers(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	List *expressions =
		list_make5(root->processed_tlist, root->parse->limitCount,
				   root->parse->limitOffset,
				   extract_actual_clauses(rel->baserestrictinfo, false),
				   extract_actual_clauses(rel->baserestrictinfo, true));

	/* A parameter from farther out may be set above the Gather. */
	for (const PlannerInfo *up = root->parent_root->parent_root; up;
		 up = up->parent_root)
	{
		if (up->plan_params != NIL)
			return false;
	}

	/* Unlike a partition, a child may be temporary though its parent is not. */
	return entry->rtekind == RTE_RELATION &&
		   (!entry->inh || entry->relkind == RELKIND_PARTITIONED_TABLE) &&
		   get_rel_persistence(entry->relid) != RELPERSISTENCE_TEMP &&
		   !root->parse->hasSubLinks && root->init_plans == NIL &&
		   is_parallel_safe(root,
							without_parameters((Node *) expressions, NULL));
}

/* Our create_upper_paths_hook.  A scalar subquery needs no more than this. */
static void
mark_final_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input,
				 RelOptInfo *output, void *extra)
{
	ListCell *cell;

	if (next_create_upper_paths)
		next_create_upper_paths(root, stage, input, output, extra);
	if (stage == UPPERREL_ORDERED)
		restore_partitions(input);
	if (stage != UPPERREL_FINAL || !root->glob->parallelModeOK)
		return;
	foreach(cell, output->pathlist)
	{
		Path *path = lfirst(cell);
		const Path *nearest = nearest_path_below(path);

		if (nearest && suits_workers(root, nearest->parent))
			path->parallel_safe = true;
	}
}

/* Do the same for a LATERAL subquery, once its relation has its paths. */
void
let_workers_scan_nearest(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	if (rel->rtekind != RTE_SUBQUERY || rel->reloptkind != RELOPT_BASEREL)
		return;
	foreach(cell, rel->pathlist)
	{
		SubqueryScanPath *scan = lfirst(cell);

		if (IsA(scan, SubqueryScanPath) && scan->subpath->parallel_safe &&
			nearest_path_below(scan->subpath) &&
			is_parallel_safe(root, (Node *) rel->baserestrictinfo) &&
			is_parallel_safe(root, (Node *) rel->reltarget->exprs))
			rel->consider_parallel = scan->path.parallel_safe = true;
	}
}

/* Call this once, when the library is loaded. */
void
probe_parallel_init(void)
{
	next_create_upper_paths = create_upper_paths_hook;
	create_upper_paths_hook = mark_final_paths;
}
