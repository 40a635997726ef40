/*
 * hooks.c
 *		Where the planner and the executor hand over to us.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "jit/jit.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "clauses/predicates.h"
#include "convert/routing/routing.h"
#include "derived/access.h"
#include "derived/definition.h"
#include "planner/planner.h"
#include "probe/probe.h"
#include "serializable/cell_plans.h"

static get_relation_info_hook_type next_get_relation_info;
static set_rel_pathlist_hook_type next_set_rel_pathlist;
static ExecutorStart_hook_type next_executor_start;

/*
 * What prune_grid() made for a relation, or NULL.  A partitioned table is never
 * foreign, so that field is free.
 */
GridRel *
grid_of(PlannerInfo *root, RelOptInfo *rel)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	return entry->rtekind == RTE_RELATION &&
				   entry->relkind == RELKIND_PARTITIONED_TABLE
			   ? rel->fdw_private
			   : NULL;
}

/* The plain table would have given its rows, so no rows is no answer. */
static void
refuse_only(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use ONLY with converted table %s",
				   relation_sql_name(relid)),
			errdetail("Its rows are in its cells."),
			errhint("Leave out ONLY."));
}

static void
open_relation(PlannerInfo *root, Oid relid, bool is_parent, RelOptInfo *rel)
{
	/* CREATE INDEX plans its workers with a query that has no join tree. */
	Derived *derived =
		is_parent && root->parse->jointree ? derived_with_part(relid) : NULL;
	Derived *converted = rel->part_scheme && root->parse->jointree
							 ? derived_partitioning(relid)
							 : NULL;

	if (next_get_relation_info)
		next_get_relation_info(root, relid, is_parent, rel);

	if (!is_parent &&
		root->simple_rte_array[rel->relid]->relkind ==
			RELKIND_PARTITIONED_TABLE &&
		derived_partitioning(relid))
		refuse_only(relid);
	if (derived)
	{
		/* Statistics hold data too. */
		derived_check_privilege(derived);

		/* Our policy would only repeat that, and rule out the indexes. */
		root->simple_rte_array[rel->relid]->securityQuals = NIL;
		if (rel->part_scheme)
			rel->fdw_private = prune_grid(root, rel, derived);
	}
	else if (converted)
		rel->fdw_private = prune_grid(root, rel, converted);
	else if (rel->reloptkind == RELOPT_OTHER_MEMBER_REL)
	{
		RelOptInfo *parent =
			root->simple_rel_array[root->append_rel_array[rel->relid]
									   ->parent_relid];
		GridRel *state = grid_of(root, parent);

		if (state)
			restrict_cell(root, parent, state, rel, relid);
		else
			withhold_telling_indexes(root, rel);
	}
}

static void
add_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index position,
				   RangeTblEntry *entry)
{
	GridRel *state = grid_of(root, rel);
	List *source_paths = NIL;

	if (entry->rtekind == RTE_FUNCTION)
		check_nearest_columns(root, rel);
	if (state && !state->storage->holds_copies)
		repack_lock_cells(state->grid, root->parse);
	if (state)
		finish_grid_paths(root, rel, state);
	else if (!is_stand_in(entry))
		source_paths = offer_source_paths(root, rel);
	if (next_set_rel_pathlist)
		next_set_rel_pathlist(root, rel, position, entry);

	/* A GridProbe cannot be run on another cell. */
	if (is_stand_in(entry))
		return;
	let_workers_scan_nearest(root, rel);
	if (add_nearest_path(root, rel,
						 state && !state->shows_copies &&
								 grid_scan_can_serve(root, rel)
							 ? make_whole_grid_path
							 : NULL))
		return;
	add_probe_paths(root, rel,
					state && state->late_window ? make_whole_grid_path : NULL);
	add_source_paths(rel, source_paths);
}

/* An older snapshot would find the cells empty. */
static void
check_conversion_is_visible(const Derived *table)
{
	if (!derived_is_visible(table, GetActiveSnapshot()))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent "
					   "partitioning of %s",
					   relation_sql_name(table->source)),
				errhint("The transaction might succeed if retried."));
}

static void
start_executor(QueryDesc *query, int flags)
{
	MemoryContext marks = marks_nodes_add(query);
	ListCell *cell;

	/* A worker gets the privileges to check from its leader. */
	if (!IsParallelWorker())
		query->plannedstmt = admit_source_views(query->plannedstmt);
	foreach(cell, IsParallelWorker() ? NIL : query->plannedstmt->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);
		Derived *derived;

		if (entry->rtekind != RTE_RELATION ||
			entry->relkind != RELKIND_PARTITIONED_TABLE)
			continue;
		if ((derived = derived_with_part(entry->relid)))
			derived_check_query(derived);
		else if ((derived = derived_partitioning(entry->relid)))
			check_conversion_is_visible(derived);
		else
			definition_check_main_part(entry->relid);

		/* Compiling once per cell can take minutes, and cannot be cancelled. */
		if (derived && entry->inh)
			query->plannedstmt->jitFlags = PGJIT_NONE;
	}
	next_executor_start(query, flags);
	if (marks)
		marks_nodes_start(query, marks);
	if (IsolationIsSerializable() && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		promote_planned_cells(query);
}

/* Called once, when the library is loaded. */
void
planner_init(void)
{
	DefineCustomBoolVariable(
		"gridindex.enable_pruning",
		"Lets queries skip the cells that their window does not touch.", NULL,
		&enable_pruning, true, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	predicate_init();
	RegisterCustomScanMethods(&grid_scan_methods);
	stand_in_init();
	word_search_init();

	next_get_relation_info = get_relation_info_hook;
	get_relation_info_hook = open_relation;
	next_set_rel_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_relation_paths;
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}
