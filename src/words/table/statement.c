/*
 * statement.c
 *		Finding the running statement that a function is called from.
 *
 * A function that is called for each row must keep its search open between
 * calls, and close it in the end.  The server tells a scalar function neither
 * when that is, nor whether two calls belong together: PL/pgSQL evaluates an
 * expression again and again with one FmgrInfo, under other snapshots, roles
 * and settings.  So we list the executors, and a function looks for the one
 * whose memory holds its FmgrInfo.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "words/table/statement.h"

static ExecutorStart_hook_type next_executor_start;

/* The newest comes first. */
static dlist_head statements = DLIST_STATIC_INIT(statements);

static void
forget_statement(void *arg)
{
	dlist_delete(&((RunningStatement *) arg)->link);
}

static void
start_executor(QueryDesc *query, int flags)
{
	RunningStatement *statement;

	next_executor_start(query, flags);
	statement = MemoryContextAlloc(query->estate->es_query_cxt,
								   sizeof(RunningStatement));
	*statement = (RunningStatement){
		.forget = {.func = forget_statement, .arg = statement},
		.estate = query->estate};
	dlist_push_head(&statements, &statement->link);
	MemoryContextRegisterResetCallback(query->estate->es_query_cxt,
									   &statement->forget);
}

/* Called once, when the library is loaded. */
void
statement_init(void)
{
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
}

/*
 * The statement that has this as its per-query memory context, or NULL.  The
 * executor that rechecks a concurrently updated row has a child of that.
 */
RunningStatement *
statement_owning(MemoryContext context)
{
	dlist_iter each;

	dlist_foreach(each, &statements)
	{
		RunningStatement *statement =
			dlist_container(RunningStatement, link, each.cur);

		if (statement->estate->es_query_cxt == context ||
			statement->estate->es_query_cxt == MemoryContextGetParent(context))
			return statement;
	}
	return NULL;
}
