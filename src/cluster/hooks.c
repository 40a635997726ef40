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

/* Our own statements run restricted, as the owner. */
static bool
is_maintenance(const Derived *grid)
{
	return InSecurityRestrictedOperation() && InLocalUserIdChange() &&
		   GetUserId() == derived_owner(grid);
}

static void
check_use(Oid relid, bool is_write)
{
	Derived *grid = distributed_grid_of(relid);

	if (grid == NULL || is_maintenance(grid))
		return;
	if (is_write)
		refuse_write(grid);
	derived_check_query(grid);

	/* The shards would show this role no rows. */
	if (check_enable_rls(relid, GetUserId(), true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for grid %s", derived_sql_name(grid)),
			errdetail(
				"Under row-level security, a distributed grid is only for its owner and for roles with BYPASSRLS."));
}

/* Also finds whether the query has a distributed grid at all. */
static bool
check_query(Node *node, bool *has_grid)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, check_query, has_grid);

	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind != RTE_RELATION ||
			entry->relkind != RELKIND_RELATION ||
			!distributed_grid_of(entry->relid))
			continue;
		check_use(entry->relid,
				  query->resultRelation == foreach_current_index(cell) + 1);
		*has_grid = true;
	}
	return query_tree_walker(query, check_query, has_grid, 0);
}

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
	bool has_grid = false;

	check_query((Node *) query, &has_grid);
	if (has_grid)
		cluster_rewrite(query, parameters);
	return next_planner(query, text, options, parameters);
}

/* A cached plan may outlive a privilege. */
static void
start_executor(QueryDesc *query, int flags)
{
	ListCell *cell;

	foreach(cell, query->plannedstmt->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			entry->relkind == RELKIND_RELATION)
			check_use(entry->relid, false);
	}
	next_executor_start(query, flags);
}

/* The cells are altered like this when their source is. */
static void
check_alter(const AlterTableStmt *alter)
{
	Derived *grid;
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_ForceRowSecurity &&
			(grid = distributed_grid_of(
				 RangeVarGetRelid(alter->relation, NoLock, true))))
			refuse_forced_row_security(grid);
	}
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

	if (IsA(command, AlterTableStmt))
		check_alter((AlterTableStmt *) command);
	if (IsA(command, CopyStmt) && copy->relation && !restoring_dump())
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
