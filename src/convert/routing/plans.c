/*
 * plans.c
 *		The executor's hooks for converted tables.
 *
 * They call updates.c and duplicates.c, and refuse a plan that is older than
 * the cells.
 *
 * Before PostgreSQL 18, an SQL function plans all its statements before it runs
 * the first, and heeds no invalidation.  After a conversion, split or revert in
 * that function, a later statement would scan storage that is gone, or miss a
 * cell.  So once a transaction has moved rows, its plans are stamped with the
 * number of moves so far.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/relation.h"
#include "convert/routing/routing.h"
#include "sync/apply.h"

/* A stamp is a PlanInvalItem for a cache that does not exist. */
#define STAMP_CACHE (-1)

typedef struct Move
{
	Oid table;
	uint32 number;
} Move;

static uint32 move_count = 0;
static List *moves = NIL; /* of this transaction, in its memory */

static planner_hook_type next_planner;
static ExecutorStart_hook_type next_executor_start;
static ExecutorRun_hook_type next_executor_run;

static PlannedStmt *
stamp_plan(Query *query, const char *text, int options, ParamListInfo params)
{
	PlannedStmt *plan = next_planner(query, text, options, params);

	if (moves != NIL)
	{
		PlanInvalItem *stamp = makeNode(PlanInvalItem);

		stamp->cacheId = STAMP_CACHE;
		stamp->hashValue = move_count;
		plan->invalItems = lappend(plan->invalItems, stamp);
	}
	return plan;
}

static uint32
stamp_of(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->invalItems)
	{
		if (lfirst_node(PlanInvalItem, cell)->cacheId == STAMP_CACHE)
			return lfirst_node(PlanInvalItem, cell)->hashValue;
	}
	return 0;
}

/* An INSERT finds its cells when it runs. */
static bool
scans_table(const PlannedStmt *plan, Oid table)
{
	ListCell *cell;

	foreach(cell, plan->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->relid == table &&
			!(plan->commandType == CMD_INSERT &&
			  list_member_int(plan->resultRelations,
							  foreach_current_index(cell) + 1)))
			return true;
	}
	return false;
}

static void
check_plan(const QueryDesc *query)
{
	ListCell *cell;

	foreach(cell, moves)
	{
		const Move *move = lfirst(cell);

		if (stamp_of(query->plannedstmt) < move->number &&
			scans_table(query->plannedstmt, move->table))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot read %s with a plan from before its cells changed",
					relation_sql_name(move->table)),
				errhint(
					"Call grid_convert, grid_split or grid_revert from PL/pgSQL, or in an SQL function of its own."));
	}
}

static void
start_executor(QueryDesc *query, int flags)
{
	check_plan(query);
	next_executor_start(query, flags);
}

#if PG_VERSION_NUM >= 180000
#define RUN_PARAMETERS ScanDirection direction, uint64 count
#define RUN_ARGUMENTS direction, count
#else
#define RUN_PARAMETERS ScanDirection direction, uint64 count, bool once
#define RUN_ARGUMENTS direction, count, once
#endif

static void
run_executor(QueryDesc *query, RUN_PARAMETERS)
{
	MemoryContext caller = CurrentMemoryContext;
	Backlog *backlog = lighten_update(query);

	PG_TRY();
	{
		next_executor_run(query, RUN_ARGUMENTS);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		report_cell_duplicate(query->estate);
		PG_RE_THROW();
	}
	PG_END_TRY();
	if (backlog)
		apply_finally(backlog);
}

static void
forget_moves(void *unused)
{
	moves = NIL;
}

/*
 * Refuse the existing plans for a table until the transaction ends.  Those in
 * the plan cache are made again instead.
 */
void
plans_outdate(Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Move *move = palloc(sizeof(Move));

	if (moves == NIL)
	{
		MemoryContextCallback *at_end = palloc0(sizeof(MemoryContextCallback));

		at_end->func = forget_moves;
		MemoryContextRegisterResetCallback(TopTransactionContext, at_end);
	}
	*move = (Move){table, ++move_count};
	moves = lappend(moves, move);
	MemoryContextSwitchTo(caller);
	CacheInvalidateRelcacheByRelid(table);
	CommandCounterIncrement();
}

/* Called once, when the library is loaded. */
void
plans_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = stamp_plan;
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_executor_run =
		ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = run_executor;
}
