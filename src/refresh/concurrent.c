/*
 * concurrent.c
 *		Refreshing a Derived while its readers and writers go on.
 *
 * refresh_one() lists the steps, each of which commits.  The README in this
 * folder tells why they lose no write and count none twice.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/tablespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/arguments.h"
#include "base/extension.h"
#include "base/maintenance.h"
#include "base/relation.h"
#include "base/table_writer.h"
#include "build/progress.h"
#include "derived/access.h"
#include "derived/definition.h"
#include "derived/successor.h"
#include "derived/triggers.h"
#include "base/brief_locks.h"
#include "refresh/concurrent.h"
#include "sync/journal.h"
#include "sync/revive.h"
#include "refresh/swap.h"

/*
 * Writers wait for the last replay, so the one before it must have been short.
 * What counts as short grows by the first with each round, up to the second.
 */
#define SHORT_REPLAY_STEP_MS 50
#define MAX_SHORT_REPLAY_MS 200

/* So few entries are not worth another round, however long they took. */
#define FEW_ENTRIES 200

/* How long the swap waits for snapshots that the new tables could not serve. */
#define SNAPSHOT_GRACE_MS 1000
#define POLL_MS 10

/* How long the old tables wait for those who queued behind the swap. */
#define QUEUE_GRACE_MS 200

#define RENAMES_PER_LOCK 128

typedef struct ConcurrentRefresh
{
	MemoryContext context; /* outlasts the commits, and holds all of this */
	bool recut;
	bool has_snapshot;
	Progress *progress;

	/* Copies that may be out of date, by which the current ones are found. */
	Derived *derived;
	Derived *successor;
	List *sources; /* the source and its partitions */
	List *locked;  /* the relations on which the session has a lock */

	JournalMark *mark; /* how far the successor has got */
	int64 last_replay; /* in entries */
	TransactionId right_since;
	List *to_rename;
} ConcurrentRefresh;

/*
 * Commit, and go on in the new transaction's memory.  It has no snapshot until
 * take_snapshot(), so that a long wait does not hold back VACUUM.
 */
static void
next_transaction(ConcurrentRefresh *refresh)
{
	if (refresh->has_snapshot)
		PopActiveSnapshot();
	refresh->has_snapshot = false;
	MemoryContextSwitchTo(refresh->context);
	SPI_commit();
	MemoryContextSwitchTo(TopTransactionContext);
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = false;
}

static void
take_snapshot(ConcurrentRefresh *refresh)
{
	Assert(!refresh->has_snapshot);
	PushActiveSnapshot(GetTransactionSnapshot());
	refresh->has_snapshot = true;
}

static void
enter_phase(ConcurrentRefresh *refresh, const char *phase)
{
	next_transaction(refresh);
	progress_phase(refresh->progress, phase, 0);
}

static Derived *
lasting_copy(ConcurrentRefresh *refresh, const Derived *derived)
{
	MemoryContext caller = MemoryContextSwitchTo(refresh->context);
	Derived *copy = derived_reread(derived);

	MemoryContextSwitchTo(caller);
	if (copy == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" was dropped concurrently",
					   derived->kind->family->noun, derived->name));
	return copy;
}

static void
want_locks(ConcurrentRefresh *refresh, BriefLocks *locks, List *relids,
		   LOCKMODE mode)
{
	MemoryContext caller = MemoryContextSwitchTo(refresh->context);

	brief_locks_add(locks, relids, mode);
	MemoryContextSwitchTo(caller);
}

/* This holds up no reader or writer, and makes autovacuum yield. */
static void
lock_against_maintenance(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
		LockRelationOid(lfirst_oid(cell), ShareUpdateExclusiveLock);
}

static void
check_can_refresh(Derived *derived)
{
	const DerivedFamily *family = derived->kind->family;

	derived_check_owner(derived);
	if (derived->kind->partitions_source)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot refresh converted table %s concurrently",
				   relation_sql_name(derived->source)),
			errdetail(
				"Its cells hold its own rows, so they are never out of date."),
			errhint("Use grid_split to divide a large cell."));
	if (derived->format < MANIFEST_FORMAT)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s %s still has the format of an earlier version",
					   family->noun, derived_sql_name(derived)),
				errhint("Run %s_refresh once.", family->name));
}

/*
 * As CREATE INDEX CONCURRENTLY does, keep DDL and other refreshes away until
 * the end.  An error releases these locks too.
 */
static void
lock_for_session(ConcurrentRefresh *refresh)
{
	const Derived *derived = refresh->derived;
	ListCell *cell;

	MemoryContextSwitchTo(refresh->context);
	InvalidateCatalogSnapshot();
	LockRelationOid(derived->source, ShareUpdateExclusiveLock);
	derived = lasting_copy(refresh, derived);
	refresh->sources =
		find_all_inheritors(derived->source, ShareUpdateExclusiveLock, NULL);
	refresh->locked = lappend_oid(list_copy(refresh->sources),
								  derived_part(derived, STATE_PART));
	if (derived->kind->main_part)
		refresh->locked =
			lappend_oid(refresh->locked, derived_main_part(derived));
	foreach(cell, refresh->locked)
		LockRelationIdForSession(&(LockRelId){lfirst_oid(cell), MyDatabaseId},
								 ShareUpdateExclusiveLock);
	MemoryContextSwitchTo(TopTransactionContext);

	AcceptInvalidationMessages();
	refresh->derived = lasting_copy(refresh, derived);
	check_can_refresh(refresh->derived);
}

static void
unlock_for_session(ConcurrentRefresh *refresh)
{
	ListCell *cell;

	foreach(cell, refresh->locked)
		UnlockRelationIdForSession(&(LockRelId){lfirst_oid(cell), MyDatabaseId},
								   ShareUpdateExclusiveLock);
}

/* Clear away what an earlier call left, and see that writes are captured. */
static void
prepare_source(ConcurrentRefresh *refresh)
{
	Oid source = refresh->derived->source;

	take_snapshot(refresh);
	successor_discard(refresh->derived);
	swap_check(derived_reread(refresh->derived));
	if (!refresh->derived->live)
		return;
	triggers_check_source(source);
	if (triggers_are_complete(source))
		return;
	next_transaction(refresh);
	lock_out_writers_gently(source);
	take_snapshot(refresh);
	triggers_install(source);
}

/* The successor's tables go where its predecessor's are. */
static int
keep_tablespace(const Derived *derived)
{
	Oid tablespace = get_rel_tablespace(
		derived->kind->main_part ? derived_main_part(derived)
								 : derived_part(derived, STATE_PART));
	int guc_level = NewGUCNestLevel();

	maintenance_set("default_tablespace", OidIsValid(tablespace)
											  ? get_tablespace_name(tablespace)
											  : "");
	return guc_level;
}

/* Once this commits, writers who come later keep the journal. */
static void
create_successor(ConcurrentRefresh *refresh)
{
	Derived *successor = successor_new(refresh->derived);
	int guc_level = keep_tablespace(refresh->derived);

	take_snapshot(refresh);
	successor->kind->refresh(successor);
	if (successor->live)
		journal_create(successor);
	derived_write(successor);
	AtEOXact_GUC(true, guc_level);
	successor_attend(successor);
	refresh->successor = lasting_copy(refresh, successor);
}

static BriefLocks
locks_against_writers(ConcurrentRefresh *refresh)
{
	BriefLocks locks = {0};

	if (refresh->derived->live)
		want_locks(refresh, &locks, refresh->sources, ShareRowExclusiveLock);
	return locks;
}

/*
 * One snapshot serves all the queries of the build, and says what it has
 * missed.  Writers need only the journal meanwhile.
 */
static void
fill_successor(ConcurrentRefresh *refresh)
{
	const DerivedKind *kind = refresh->derived->kind;
	Derived *successor;
	int guc_level;

	XactIsoLevel = XACT_REPEATABLE_READ;
	take_snapshot(refresh);
	refresh->mark = journal_mark(refresh->context);

	successor = derived_reread(refresh->successor);
	for (int i = 0; i < list_length(successor->parts); i++)
	{
		const Part *part = list_nth(successor->parts, i);

		if (strcmp(part->role, JOURNAL_PART) != 0)
			LockRelationOid(part->object.objectId, AccessExclusiveLock);
	}
	derived_set_unfilled(successor, false);
	guc_level = keep_tablespace(refresh->derived);
	if (kind->restore && !refresh->recut)
		kind->restore(successor, derived_read_state(refresh->derived));
	else
		kind->refresh(successor);
	AtEOXact_GUC(true, guc_level);
}

/* The cache's successor, locked for writing. */
static Derived *
open_successor(const ConcurrentRefresh *refresh)
{
	Derived *successor = derived_lock(refresh->successor, RowExclusiveLock);

	if (derived_staleness(successor))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s %s went out of date during its refresh",
					   successor->kind->family->noun,
					   derived_sql_name(successor)),
				errdetail_internal("%s", derived_staleness(successor)),
				errhint("Try again."));
	return successor;
}

static void
replay_until_short(ConcurrentRefresh *refresh)
{
	for (int allowed = SHORT_REPLAY_STEP_MS;;
		 allowed = Min(allowed + SHORT_REPLAY_STEP_MS, MAX_SHORT_REPLAY_MS))
	{
		TimestampTz start = GetCurrentTimestamp();
		JournalMark *since = refresh->mark;

		take_snapshot(refresh);
		refresh->last_replay =
			journal_replay(open_successor(refresh), since, PG_INT64_MAX);
		refresh->mark = journal_mark(refresh->context);
		pfree(since);
		next_transaction(refresh);
		progress_advance(refresh->progress, refresh->last_replay);
		if (refresh->last_replay <= FEW_ENTRIES ||
			!TimestampDifferenceExceeds(start, GetCurrentTimestamp(), allowed))
			return;
	}
}

/*
 * A large transaction may have committed since the last round.  Then we step
 * back.
 */
static void
replay_last(const ConcurrentRefresh *refresh)
{
	int64 limit = 2 * refresh->last_replay + (int64) 5 * FEW_ENTRIES;

	/* This keeps the kind from tidying up, which can take long. */
	storage_backdate(GetCurrentCommandId(true));
	PG_TRY();
	{
		if (journal_replay(open_successor(refresh), refresh->mark, limit) >
			limit)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg_internal("too many changes to replay under a lock"));
	}
	PG_FINALLY();
	{
		storage_backdate(InvalidCommandId);
	}
	PG_END_TRY();
	CommandCounterIncrement();
}

/*
 * With no writer about, hand the successor over to them.  Its state row is
 * written again, since only snapshots from now on will find it right.  The
 * definition is written here so that the swap needs no lock on the source.
 */
static void
start_following(void *arg)
{
	ConcurrentRefresh *refresh = arg;
	Derived *successor = derived_reread(refresh->successor);
	Derived *future = derived_reread(refresh->derived);
	TupleTableSlot *state = derived_read_state(successor);

	PushActiveSnapshot(GetTransactionSnapshot());
	if (successor->live)
		replay_last(refresh);
	derived_write_state(successor, state->tts_values, state->tts_isnull);
	successor->stage = STAGE_FOLLOWING;
	derived_write(successor);
	future->settings = successor->settings;
	definition_write(future);
	refresh->right_since = GetTopTransactionId();
	PopActiveSnapshot();
}

static void
catch_up(ConcurrentRefresh *refresh, BriefLocks *writers)
{
	do
	{
		enter_phase(refresh, "waiting for writers");
		brief_locks_await(writers);
		enter_phase(refresh, "catching up");
		if (refresh->derived->live)
			replay_until_short(refresh);
		lock_against_maintenance(
			list_make1_oid(derived_part(refresh->successor, STATE_PART)));
	} while (!brief_locks_try(writers, start_following, refresh));
}

static bool
any_is_running(const VirtualTransactionId *transactions, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (!VirtualXactLock(transactions[i], false))
			return true;
	}
	return false;
}

/*
 * Give the statements that are under way time to finish, as the new tables
 * cannot serve their snapshots.  We poll, since one may be DDL that is waiting
 * for us.
 */
static void
wait_for_old_snapshots(const ConcurrentRefresh *refresh)
{
	int count;
	VirtualTransactionId *older =
		GetCurrentVirtualXIDs(refresh->right_since, true, false,
							  PROC_IS_AUTOVACUUM | PROC_IN_VACUUM, &count);

	for (int waited = 0;
		 waited < SNAPSHOT_GRACE_MS && any_is_running(older, count);
		 waited += POLL_MS)
		pause_for(POLL_MS);
}

static void
swap(void *arg)
{
	ConcurrentRefresh *refresh = arg;

	PushActiveSnapshot(GetTransactionSnapshot());
	open_successor(refresh);
	swap_in(derived_reread(refresh->derived),
			derived_reread(refresh->successor), refresh->right_since);
	PopActiveSnapshot();
}

/* Do some work on these tables, while the users of the Derived wait. */
static void
run_exclusively(ConcurrentRefresh *refresh, BriefLocks *locks, List *tables,
				void (*work)(void *arg))
{
	do
	{
		next_transaction(refresh);
		lock_against_maintenance(tables);
		InvalidateCatalogSnapshot();
		brief_locks_await(locks);
	} while (!brief_locks_try(locks, work, refresh));
}

static void
swap_briefly(ConcurrentRefresh *refresh)
{
	Derived *derived = lasting_copy(refresh, refresh->derived);
	MemoryContext caller = MemoryContextSwitchTo(refresh->context);
	List *tables =
		list_concat(swap_tables(derived), swap_tables(refresh->successor));
	BriefLocks locks = {0};

	MemoryContextSwitchTo(caller);
	take_snapshot(refresh);
	want_locks(refresh, &locks, swap_views(derived), AccessExclusiveLock);
	want_locks(refresh, &locks, tables, AccessExclusiveLock);
	run_exclusively(refresh, &locks, tables, swap);
}

static void
wait_for_users(void *derived)
{
	BriefLocks locks = {0};

	brief_locks_add(&locks, swap_tables(derived), AccessExclusiveLock);
	brief_locks_await(&locks);
}

/*
 * Those who queued behind the swap may go on to lock the old tables, for a
 * moment.
 */
static void
drop_old_tables(ConcurrentRefresh *refresh)
{
	work_within(QUEUE_GRACE_MS, wait_for_users, refresh->derived);
	take_snapshot(refresh);
	successor_abandon(refresh->successor);
	successor_discard(refresh->derived);
}

static void
rename_some(void *arg)
{
	ConcurrentRefresh *refresh = arg;
	ListCell *cell;

	foreach(cell, refresh->to_rename)
		swap_rename(lfirst_oid(cell), refresh->successor->store_name);
}

/*
 * Nothing of ours needs the usual names, but a subscriber that has restored our
 * schema does.
 */
static void
rename_partitions(ConcurrentRefresh *refresh)
{
	MemoryContext caller = MemoryContextSwitchTo(refresh->context);
	Derived *derived = derived_reread(refresh->derived);
	List *misnamed = swap_misnamed(derived, refresh->successor->store_name);

	MemoryContextSwitchTo(caller);
	for (int done = 0; done < list_length(misnamed); done += RENAMES_PER_LOCK)
	{
		BriefLocks locks = {0};

		MemoryContextSwitchTo(refresh->context);
		refresh->to_rename =
			list_truncate(list_copy_tail(misnamed, done), RENAMES_PER_LOCK);
		brief_locks_add(&locks,
						list_make2_oid(derived_main_part(derived),
									   derived_part(derived, STATE_PART)),
						AccessExclusiveLock);
		run_exclusively(refresh, &locks, refresh->to_rename, rename_some);
	}
}

static void
refresh_one(ConcurrentRefresh *refresh)
{
	BriefLocks writers;

	progress_show(refresh->derived->source, refresh->progress->subject, true);
	next_transaction(refresh);
	lock_for_session(refresh);

	enter_phase(refresh, "preparing");
	prepare_source(refresh);
	next_transaction(refresh);
	create_successor(refresh);

	/* Those who began earlier may have kept no journal. */
	enter_phase(refresh, "waiting for writers");
	writers = locks_against_writers(refresh);
	brief_locks_await(&writers);

	next_transaction(refresh);
	fill_successor(refresh);
	catch_up(refresh, &writers);

	enter_phase(refresh, "waiting for old snapshots");
	wait_for_old_snapshots(refresh);
	enter_phase(refresh, "swapping");
	swap_briefly(refresh);

	enter_phase(refresh, "cleaning up");
	drop_old_tables(refresh);
	rename_partitions(refresh);
	next_transaction(refresh);
	unlock_for_session(refresh);
	progress_hide(true);
}

/*
 * A definition that a restore left waiting becomes an unfilled Derived first.
 */
static List *
find_targets(const DerivedFamily *family, Oid target)
{
	List *claimed = revive_claim_all(family, target, NULL);
	ListCell *cell;

	if (claimed == NIL)
		return list_make1(derived_for_target(family, target));
	foreach(cell, claimed)
	{
		Derived *derived = lfirst(cell);

		check_can_refresh(derived);
		derived_set_unfilled(derived, true);
		derived->kind->refresh(derived);
	}
	return claimed;
}

/*
 * The body of a family's procedure, which takes a target.  With "recut", the
 * state row is not carried over.
 */
Datum
run_concurrent_refresh(FunctionCallInfo fcinfo, const DerivedFamily *family,
					   bool recut)
{
	char *name = psprintf("%s_refresh_concurrently", family->name);
	Oid target = required_relation(fcinfo, 0, "target");
	List *refreshes = NIL;
	List *targets;
	ListCell *cell;

	PreventCommandIfReadOnly(name);
	if (!fcinfo->context || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("%s cannot run inside a transaction block or a function",
					   name),
				errhint("Send the CALL by itself, or use %s_refresh.",
						family->name));

	/* Its memory context is the one that outlasts the commits. */
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	PushActiveSnapshot(GetTransactionSnapshot());
	targets = find_targets(family, target);
	foreach(cell, targets)
	{
		ConcurrentRefresh *refresh = palloc(sizeof(ConcurrentRefresh));

		check_can_refresh(lfirst(cell));
		*refresh = (ConcurrentRefresh){
			.context = CurrentMemoryContext,
			.recut = recut,
			.progress = progress_begin(derived_sql_name(lfirst(cell)))};
		refresh->derived = lasting_copy(refresh, lfirst(cell));
		refreshes = lappend(refreshes, refresh);
	}
	PopActiveSnapshot();

	foreach(cell, refreshes)
		refresh_one(lfirst(cell));
	SPI_finish();
	PG_RETURN_VOID();
}
