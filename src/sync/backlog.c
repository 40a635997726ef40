/*
 * backlog.c
 *		The changes that wait for the end of their statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "serializable/predicate_locks.h"
#include "sync/backlog.h"

/* A subtransaction began to apply entries from this position on. */
typedef struct BacklogProgress
{
	SubTransactionId subtransaction;
	int64 applied_before;
} BacklogProgress;

/* The list is in TopTransactionContext. */
static List *backlogs = NIL;

/* The changes that are waiting for a source, or NULL. */
Backlog *
backlog_for(Oid source)
{
	ListCell *cell;

	foreach(cell, backlogs)
	{
		Backlog *backlog = lfirst(cell);

		if (backlog->source == source)
			return backlog;
	}
	return NULL;
}

/*
 * Start a log for a source that has none, in the current subtransaction.  Every
 * write to a source must be under one, even if it logs no row.
 */
Backlog *
backlog_begin(Oid source)
{
	MemoryContext context = AllocSetContextCreate(
		CurTransactionContext, "gridindex changes", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Backlog *backlog = palloc(sizeof(Backlog));

	*backlog = (Backlog){.source = source,
						 .subtransaction = GetCurrentSubTransactionId(),
						 .command = GetActiveSnapshot()->curcid,
						 .context = context,
						 .log = changes_create(source)};
	Assert(backlog_for(source) == NULL);
	MemoryContextSwitchTo(TopTransactionContext);
	backlogs = lappend(backlogs, backlog);
	MemoryContextSwitchTo(caller);
	predicate_locks_note_write(source);
	return backlog;
}

/* Every Backlog.  The list is not the caller's to change. */
List *
backlog_all(void)
{
	return backlogs;
}

/* Count the entries up to "end" as applied by the current subtransaction. */
void
backlog_advance(Backlog *backlog, int64 end)
{
	BacklogProgress now = {GetCurrentSubTransactionId(), backlog->applied};
	BacklogProgress *last =
		backlog->progress != NIL ? llast(backlog->progress) : NULL;

	if (last == NULL || last->subtransaction != now.subtransaction)
	{
		MemoryContext caller = MemoryContextSwitchTo(backlog->context);

		backlog->progress = lappend(
			backlog->progress, memcpy(palloc(sizeof(now)), &now, sizeof(now)));
		MemoryContextSwitchTo(caller);
	}
	backlog->applied = end;
}

static void
undo_progress(Backlog *backlog, SubTransactionId aborted)
{
	while (backlog->progress != NIL &&
		   ((BacklogProgress *) llast(backlog->progress))->subtransaction >=
			   aborted)
	{
		backlog->applied =
			((BacklogProgress *) llast(backlog->progress))->applied_before;
		backlog->was_undone = true;
		pfree(llast(backlog->progress));
		backlog->progress = list_delete_last(backlog->progress);
	}
}

/* Take a log off the list.  Its memory is then the caller's to free. */
void
backlog_forget(Backlog *backlog)
{
	backlogs = list_delete_ptr(backlogs, backlog);
}

/*
 * Refuse to restructure while a statement of this session is writing the
 * source.  A rebuild would include the pending changes, which then came twice.
 */
void
backlog_check_none(Oid source)
{
	if (backlog_for(source))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s is being written by an active statement in this "
					   "session",
					   relation_sql_name(source)));
}

static void
end_transaction(XactEvent event, void *arg)
{
	if (backlogs != NIL &&
		(event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		elog(ERROR, "captured changes were never applied");
	backlogs = NIL;
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId ending,
				   SubTransactionId parent, void *arg)
{
	ListCell *cell;

	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;
	foreach(cell, backlogs)
	{
		Backlog *backlog = lfirst(cell);

		if (backlog->subtransaction < ending)
		{
			changes_roll_back(backlog->log, ending);
			undo_progress(backlog, ending);
		}
		else
		{
			backlogs = foreach_delete_current(backlogs, cell);
			MemoryContextDelete(backlog->context);
		}
	}
}

/* Called once, when the library is loaded. */
void
backlog_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
	RegisterSubXactCallback(end_subtransaction, NULL);
}
