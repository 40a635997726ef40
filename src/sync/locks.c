/*
 * locks.c
 *		Locking a Derived for a change of its structure.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/maintenance.h"
#include "derived/successor.h"
#include "derived/views.h"
#include "sync/backlog.h"
#include "sync/locks.h"

/* How often to step back before waiting with locks in hand. */
#define POLITE_ATTEMPTS 10

typedef struct WantedLock
{
	Oid relid;
	LOCKMODE mode;
} WantedLock;

static List *
want(List *locks, Oid relid, LOCKMODE mode)
{
	WantedLock *lock = palloc(sizeof(WantedLock));

	*lock = (WantedLock){relid, mode};
	return lappend(locks, lock);
}

/* Wait for one lock, and take the others if they are free.  Else keep none. */
static WantedLock *
try_locks(List *locks, WantedLock *awaited)
{
	WantedLock *busy = NULL;
	int taken = 0;

	LockRelationOid(awaited->relid, awaited->mode);
	for (; taken < list_length(locks); taken++)
	{
		WantedLock *lock = list_nth(locks, taken);

		if (!ConditionalLockRelationOid(lock->relid, lock->mode))
		{
			busy = lock;
			break;
		}
	}
	while (busy && taken > 0)
	{
		WantedLock *lock = list_nth(locks, --taken);

		UnlockRelationOid(lock->relid, lock->mode);
	}
	UnlockRelationOid(awaited->relid, awaited->mode);
	return busy;
}

/*
 * Applications read the views and write the source in any order, so no fixed
 * order is free of deadlocks.  Wait for one lock at a time, holding no other.
 */
static void
lock_all(List *locks)
{
	WantedLock *busy = linitial(locks);
	ListCell *cell;

	for (int attempt = 0; busy && attempt < POLITE_ATTEMPTS; attempt++)
		busy = try_locks(locks, busy);
	foreach(cell, busy ? locks : NIL)
	{
		WantedLock *lock = lfirst(cell);

		LockRelationOid(lock->relid, lock->mode);
	}
}

/*
 * A concurrent refresh holds this lock on the source and the state table.  To
 * wait for it in a stronger mode would stop their users until it ends.
 */
void
wait_for_concurrent_refresh(Oid relid)
{
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	UnlockRelationOid(relid, ShareUpdateExclusiveLock);
}

/*
 * Take AccessExclusiveLock on a relation and on the views that are its second
 * names, if it has any.  Their readers lock a view first and then the table, so
 * a command that has only the table would deadlock if it went on to a view.
 */
void
lock_with_source_views(Oid relid)
{
	List *all = derived_from_source(relid);
	List *locks = NIL;
	ListCell *cell;

	foreach(cell, all)
	{
		Oid view = derived_source_view(lfirst(cell));

		if (OidIsValid(view))
			locks = want(locks, view, AccessExclusiveLock);
	}
	if (locks == NIL)
		return;
	wait_for_concurrent_refresh(relid);
	lock_all(want(locks, relid, AccessExclusiveLock));
}

/*
 * Keep out everyone who uses the Derived, and lock a live source and its
 * partitions in the given mode.  The source's view stays as readable as the
 * source.  Returns a private, current copy of the Derived, which the caller may
 * change, or NULL if it has been dropped.  What an interrupted concurrent
 * refresh has left is cleared away.
 */
Derived *
derived_lock_if_exists(const Derived *derived, LOCKMODE source_mode)
{
	List *sources = find_all_inheritors(derived->source, NoLock, NULL);
	List *locks = NIL;
	List *tables = NIL;
	Derived *current;
	ListCell *cell;

	backlog_check_none(derived->source);
	wait_for_concurrent_refresh(
		derived->live ? derived->source : derived_part(derived, STATE_PART));
	foreach(cell, sources)
		locks = want(locks, lfirst_oid(cell),
					 derived->live ? source_mode : AccessShareLock);
	foreach(cell, derived->parts)
	{
		ObjectAddress *part = &((Part *) lfirst(cell))->object;

		if (part->classId != RelationRelationId ||
			(part->objectId == derived_source_view(derived) &&
			 source_mode != AccessExclusiveLock))
			continue;
		if (get_rel_relkind(part->objectId) == RELKIND_VIEW)
			locks = want(locks, part->objectId, AccessExclusiveLock);
		else
			tables = want(tables, part->objectId, AccessExclusiveLock);
	}
	lock_all(list_concat(locks, tables));

	current = derived_with_part(derived_part(derived, STATE_PART));
	if (current == NULL)
		return NULL;
	successor_discard(current);
	return derived_reread(current);
}

/* The same, but it is an error if the Derived has been dropped. */
Derived *
derived_lock_for_change(const Derived *derived, LOCKMODE source_mode)
{
	Derived *current = derived_lock_if_exists(derived, source_mode);

	if (current == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" was dropped concurrently",
					   derived->kind->family->noun, derived->name));
	return current;
}
