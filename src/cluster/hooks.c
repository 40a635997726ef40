/*
 * hooks.c
 *		Checking and rewriting statements before Citus sees them.
 *
 * A distributed table can have no triggers, so writes are refused here.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "catalog/access.h"
#include "catalog/store.h"
#include "cluster/cluster.h"

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;

/* NULL unless the relation is the cells table of a distributed grid. */
Derived *
distributed_grid_of(Oid cells)
{
	Derived *grid =
		cells >= FirstNormalObjectId ? derived_with_part(cells) : NULL;

	return grid && grid_is_distributed(grid) &&
				   cells == derived_part(grid, CELLS_PART)
			   ? grid
			   : NULL;
}

/* Our own statements run restricted, under a role that we switched to. */
static bool
in_maintenance(void)
{
	return InSecurityRestrictedOperation() && InLocalUserIdChange();
}

/* Would the policy of the cells hide their rows from this role? */
static bool
is_under_row_security(Oid cells)
{
	return check_enable_rls(cells, GetUserId(), true) == RLS_ENABLED;
}

static void
check_use_on_coordinator(Derived *grid, bool is_write)
{
	if (in_maintenance() && GetUserId() == derived_owner(grid))
		return;
	if (is_write)
		refuse_write(grid);
	derived_check_query(grid);
	if (is_under_row_security(derived_part(grid, CELLS_PART)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for grid %s", derived_sql_name(grid)),
				errdetail("The workers cannot apply the row-level security of "
						  "its source."));
}

/*
 * Citus gives each worker a name for the cells, but the source and the manifest
 * are not there.  It can serve readers as long as grants alone decide.
 */
static void
check_use_on_worker(Oid relid, bool is_write)
{
	if (get_attnum(relid, STARTS_X_COLUMN) == InvalidAttrNumber ||
		in_maintenance())
		return;
	if (!is_write && (has_bypassrls_privilege(GetUserId()) ||
					  check_enable_rls(relid, GetUserId(), true) == RLS_NONE))
		return;
	if (has_readers_policy(relid) && table_is_distributed(relid))
		ereport(ERROR,
				errcode(is_write ? ERRCODE_WRONG_OBJECT_TYPE
								 : ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot use the cells of a grid on a worker"),
				errhint("Write to the grid's source, and read the grid, on the "
						"coordinator."));
}

static void
check_use(Oid relid, bool is_write)
{
	Derived *grid = distributed_grid_of(relid);

	if (grid)
		check_use_on_coordinator(grid, is_write);
	else if (relid >= FirstNormalObjectId)
		check_use_on_worker(relid, is_write);
}

static bool
is_table(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_RELATION;
}

/* What a query does with distributed grids. */
typedef struct GridUse
{
	bool has_grid;
	bool has_stand_in;
} GridUse;

static void
admit_table(const Query *query, RangeTblEntry *entry, bool is_write,
			GridUse *use)
{
	Derived *grid = distributed_grid_of(entry->relid);

	use->has_grid |= grid != NULL;
	if (grid && !is_write && !in_maintenance() &&
		(another_role_wrote_shards() || is_under_row_security(entry->relid)))
	{
		derived_check_query(grid);
		stand_in_for_cells(query, entry, grid);
	}
	if (is_table(entry))
		check_use(entry->relid, is_write);
	else
		use->has_stand_in = true;
}

static bool
admit_query(Node *node, GridUse *use)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, admit_query, use);

	foreach(cell, query->rtable)
	{
		if (is_table(lfirst(cell)))
			admit_table(
				query, lfirst(cell),
				query->resultRelation == foreach_current_index(cell) + 1, use);
	}
	return query_tree_walker(query, admit_query, use, 0);
}

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
	GridUse use = {0};
	PlannedStmt *planned;

	admit_query((Node *) query, &use);
	if (use.has_grid)
		cluster_rewrite(query, parameters);
	planned = next_planner(query, text, options, parameters);
	planned->dependsOnRole |= use.has_grid;

	/* The next transaction may reach the shards again. */
	planned->transientPlan |= use.has_stand_in;
	return planned;
}

/* A cached plan may outlive a privilege. */
static void
start_executor(QueryDesc *query, int flags)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->rtable)
	{
		if (is_table(lfirst(cell)))
			check_use(lfirst_node(RangeTblEntry, cell)->relid, false);
	}
	next_executor_start(query, flags);
}

static bool
may_drop_tables(Node *command)
{
	return !XactReadOnly &&
		   (IsA(command, DropOwnedStmt) ||
			(IsA(command, DropStmt) && !((DropStmt *) command)->concurrent));
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver,
				QueryCompletion *completion)
{
	Node *command = statement->utilityStmt;
	CopyStmt *copy = (CopyStmt *) command;
	List *tied = may_drop_tables(command) ? cluster_tie_cells() : NIL;
	ListCell *cell;

	if (IsA(command, CopyStmt) && copy->relation &&
		!(copy->is_from && restoring_dump()))
		check_use(RangeVarGetRelid(copy->relation, NoLock, true),
				  copy->is_from);
	foreach(cell, IsA(command, TruncateStmt)
					  ? ((TruncateStmt *) command)->relations
					  : NIL)
		check_use(RangeVarGetRelid(lfirst(cell), NoLock, true), true);
	next_process_utility(statement, text, read_only_tree, context, parameters,
						 environment, receiver, completion);
	cluster_untie_cells(tied);
}

void
cluster_install_hooks(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan;
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_process_utility =
		ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
