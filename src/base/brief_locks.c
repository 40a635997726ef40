/*
 * brief_locks.c
 *		Taking strong locks without keeping others waiting.
 *
 * Whoever waits for a strong lock makes all who come later wait too.  So we
 * first wait for the present holders to finish, which holds up no one.  Only
 * then do we join the queue, and leave it again after a fraction of a second.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/maintenance.h"
#include "base/brief_locks.h"

/*
 * The time in the queue grows by the first with each failure, up to the second.
 */
#define PATIENCE_STEP_MS 100
#define MAX_PATIENCE_MS 400

typedef struct BriefLock
{
	Oid relid;
	LOCKMODE mode;
} BriefLock;

typedef struct LimitedWork
{
	int milliseconds;
	void (*work)(void *arg);
	void *arg;
} LimitedWork;

typedef struct LockAttempt
{
	BriefLocks *locks;
	LimitedWork then;
	BriefLock *awaited;
} LockAttempt;

/* Want these locks too, in this order.  Uses the current memory context. */
void
brief_locks_add(BriefLocks *locks, List *relids, LOCKMODE mode)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		BriefLock *lock = palloc(sizeof(BriefLock));

		*lock = (BriefLock){lfirst_oid(cell), mode};
		locks->wanted = lappend(locks->wanted, lock);
	}
}

/*
 * It stays below deadlock_timeout, so that we never fail another transaction.
 */
static int
patience(int failures)
{
	return Min(Min((failures + 1) * PATIENCE_STEP_MS, MAX_PATIENCE_MS),
			   DeadlockTimeout / 2 + 1);
}

/* Sleep, unless the session is interrupted. */
void
pause_for(int milliseconds)
{
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
}

/*
 * Wait for the transactions, prepared ones included, that hold a conflicting
 * lock now.  The server detects a deadlock with them, and lock_timeout applies.
 * After a failure, those who queued behind us first get time to catch up.
 */
void
brief_locks_await(const BriefLocks *locks)
{
	ListCell *cell;

	if (locks->failures > 0)
		pause_for(patience(locks->failures));
	foreach(cell, locks->wanted)
	{
		const BriefLock *lock = lfirst(cell);
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lock->relid);
		WaitForLockers(tag, lock->mode, false);
	}
}

static void
limit_waits(long milliseconds)
{
	maintenance_set("lock_timeout", psprintf("%ld", Max(milliseconds, 1)));
}

static void
do_limited_work(void *arg)
{
	const LimitedWork *limited = arg;
	int guc_level = NewGUCNestLevel();

	limit_waits(limited->milliseconds);
	limited->work(limited->arg);
	AtEOXact_GUC(true, guc_level);
}

/*
 * Run some work in a subtransaction.  If it waits longer than this for a lock,
 * or raises that error itself, undo it and return false.
 */
bool
work_within(int milliseconds, void (*work)(void *arg), void *arg)
{
	ErrorData *error =
		attempt(do_limited_work, &(LimitedWork){milliseconds, work, arg});

	if (error && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		ReThrowError(error);
	return error == NULL;
}

/*
 * The locks share one allowance, since those who wait for the first go on
 * waiting.
 */
static void
lock_and_work(void *arg)
{
	LockAttempt *attempt = arg;
	TimestampTz deadline = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(), attempt->then.milliseconds);
	ListCell *cell;

	foreach(cell, attempt->locks->wanted)
	{
		attempt->awaited = lfirst(cell);
		LockRelationOid(attempt->awaited->relid, attempt->awaited->mode);
		limit_waits(
			TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline));
	}
	attempt->awaited = NULL;
	if (attempt->then.work)
		attempt->then.work(attempt->then.arg);
}

/*
 * Queue for the locks, and do some work under them unless that is NULL.  They
 * last until the transaction ends.  Returns false, with nothing done or held,
 * if they or any that the work needs take too long.
 */
bool
brief_locks_try(BriefLocks *locks, void (*work)(void *arg), void *arg)
{
	LockAttempt attempt = {locks, {patience(locks->failures), work, arg}, NULL};

	if (work_within(attempt.then.milliseconds, lock_and_work, &attempt))
		return true;

	/* Its holder may have been waiting for one that we took before it. */
	for (int i = 0; attempt.awaited && i < list_length(locks->wanted); i++)
	{
		if (list_nth(locks->wanted, i) == attempt.awaited)
		{
			lfirst(list_nth_cell(locks->wanted, i)) = linitial(locks->wanted);
			linitial(locks->wanted) = attempt.awaited;
		}
	}
	locks->failures++;
	return false;
}

/* Wait and try until it succeeds. */
void
brief_locks_run(BriefLocks *locks, void (*work)(void *arg), void *arg)
{
	do
		brief_locks_await(locks);
	while (!brief_locks_try(locks, work, arg));
}

/*
 * Take ShareRowExclusiveLock on a table and its partitions.  The weaker lock
 * comes first, since only a wait of deadlock_timeout makes autovacuum yield.
 */
void
lock_out_writers_gently(Oid source)
{
	BriefLocks locks = {0};

	brief_locks_add(&locks,
					find_all_inheritors(source, ShareUpdateExclusiveLock, NULL),
					ShareRowExclusiveLock);
	brief_locks_run(&locks, NULL, NULL);
}
