/*
 * capture.c
 *		Following the writes to a source.  See the README in this folder.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "derived/source.h"
#include "sync/apply.h"
#include "sync/capture.h"
#include "sync/rebuild.h"

enum
{
	ARG_SOURCE,
	ARG_TABLE,
	ARG_OLD_ROW,
	ARG_NEW_ROW
};

/* The list is in TopTransactionContext. */
static List *truncated_sources = NIL;

static bool
is_trigger_column(const Node *argument, AttrNumber column)
{
	const Var *var = (const Var *) argument;

	return IsA(var, Var) && var->varattno == column &&
		   (var->varno == INNER_VAR || var->varno == OUTER_VAR);
}

static bool
is_row_position(const Node *argument)
{
	return is_trigger_column(argument, SelfItemPointerAttributeNumber) ||
		   (IsA(argument, Const) && ((const Const *) argument)->constisnull);
}

/*
 * Every writer must be able to call gridindex_capture(), but none may make up
 * changes.  Only a trigger's condition has system columns of OLD and NEW.
 */
static void
check_called_by_trigger(FunctionCallInfo fcinfo)
{
	const FuncExpr *call = (FuncExpr *) fcinfo->flinfo->fn_expr;

	if (!call || !IsA(call, FuncExpr) ||
		!is_trigger_column(list_nth(call->args, ARG_TABLE),
						   TableOidAttributeNumber) ||
		!is_row_position(list_nth(call->args, ARG_OLD_ROW)) ||
		!is_row_position(list_nth(call->args, ARG_NEW_ROW)))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("function \"%s\" was not called by a trigger's condition",
				   "capture"));
}

static ItemPointer
row_argument(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL
								  : (ItemPointer) PG_GETARG_POINTER(position);
}

/*
 * The WHEN condition of the row triggers.  It logs the change, and is true for
 * the first one only, so that gridindex_apply() is queued once.
 */
PG_FUNCTION_INFO_V1(gridindex_capture);
Datum
gridindex_capture(PG_FUNCTION_ARGS)
{
	Oid source = PG_GETARG_OID(ARG_SOURCE);
	Oid table = PG_GETARG_OID(ARG_TABLE);
	Backlog *backlog = backlog_for(source);
	bool is_first = backlog == NULL;
	bool is_new_command;

	check_called_by_trigger(fcinfo);

	/*
	 * For the sake of foreign keys, a row that moves between partitions is
	 * also shown as an update of the root.  We have its delete and insert.
	 */
	if (!OidIsValid(table))
		PG_RETURN_BOOL(false);

	if (is_first)
		backlog = backlog_begin(source);
	is_new_command =
		changes_append(backlog->log, table, row_argument(fcinfo, ARG_OLD_ROW),
					   row_argument(fcinfo, ARG_NEW_ROW));

	/*
	 * Else each abort of a handler would undo, and so repeat, all rows so far.
	 */
	if (backlog->was_undone)
		apply_early(backlog);

	/* A duplicate key must fail the nested statement that wrote it. */
	PG_RETURN_BOOL(is_first ||
				   (is_new_command &&
					GetActiveSnapshot()->curcid != backlog->command &&
					key_holder_of(source) != source));
}

/* The table and the tables that it is a partition of. */
static List *
possible_sources(FunctionCallInfo fcinfo)
{
	Relation table;

	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	table = ((TriggerData *) fcinfo->context)->tg_relation;
	return lcons_oid(RelationGetRelid(table),
					 derived_partition_ancestors(RelationGetRelid(table)));
}

PG_FUNCTION_INFO_V1(gridindex_apply);
Datum
gridindex_apply(PG_FUNCTION_ARGS)
{
	List *sources = possible_sources(fcinfo);
	ListCell *cell;

	foreach(cell, sources)
	{
		Backlog *backlog = backlog_for(lfirst_oid(cell));

		if (backlog == NULL)
			continue;

		/*
		 * A nested statement has a later snapshot than the one that began it.
		 */
		if (backlog->subtransaction == GetCurrentSubTransactionId() &&
			GetActiveSnapshot()->curcid <= backlog->command)
			apply_finally(backlog);
		else
			apply_early(backlog);
	}
	return PointerGetDatum(NULL);
}

static void
rebuild_all(Oid source)
{
	List *all = derived_from_source(source);
	ListCell *cell;

	derived_check_manifests(source);

	foreach(cell, all)
	{
		Derived *derived = lfirst(cell);

		if (derived->live)
			follow_change(derived, &(SourceChange){.rows_changed = true});
	}
}

/*
 * The server refuses to truncate a table that a query of this session has open.
 * A query on a converted table has the cells open only one at a time.
 */
static void
check_cell_is_unused(List *sources)
{
	ListCell *cell;

	for_each_from(cell, sources, 1)
	{
		if (derived_partitioning(lfirst_oid(cell)) &&
			!holds_exclusive_lock(lfirst_oid(cell)))
		{
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
			check_not_in_use(lfirst_oid(cell), "TRUNCATE");
		}
	}
}

/*
 * Fires before and after TRUNCATE, on a source and on each of its partitions.
 * The first call after it rebuilds from whatever rows are left.
 */
PG_FUNCTION_INFO_V1(gridindex_truncate);
Datum
gridindex_truncate(PG_FUNCTION_ARGS)
{
	List *sources = possible_sources(fcinfo);
	ListCell *cell;

	if (TRIGGER_FIRED_BEFORE(((TriggerData *) fcinfo->context)->tg_event))
	{
		MemoryContext caller;

		check_cell_is_unused(sources);
		caller = MemoryContextSwitchTo(TopTransactionContext);
		truncated_sources = list_concat_unique_oid(truncated_sources, sources);
		MemoryContextSwitchTo(caller);
		return PointerGetDatum(NULL);
	}

	foreach(cell, sources)
	{
		if (!list_member_oid(truncated_sources, lfirst_oid(cell)))
			continue;
		truncated_sources =
			list_delete_oid(truncated_sources, lfirst_oid(cell));
		rebuild_all(lfirst_oid(cell));
	}
	return PointerGetDatum(NULL);
}

static void
forget_truncations(XactEvent event, void *arg)
{
	truncated_sources = NIL;
}

/* Called once, when the library is loaded. */
void
capture_init(void)
{
	RegisterXactCallback(forget_truncations, NULL);
	backlog_init();
	apply_init();
}
