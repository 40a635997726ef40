/*
 * locks.c
 *		Locking a Derived.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/derived.h"
#include "sync/capture.h"

/* How often to step back before waiting with locks in hand. */
#define POLITE_ATTEMPTS 10

/*
 * Lock the tables, but not their partitions.  Returns the Derived as it is
 * now, or NULL if it was dropped in the meantime.
 */
Derived *
derived_lock(const Derived *derived, LOCKMODE mode)
{
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (part->object.classId == RelationRelationId &&
			get_rel_relkind(part->object.objectId) != RELKIND_VIEW)
			LockRelationOid(part->object.objectId, mode);
	}
	return derived_with_part(derived_part(derived, STATE_PART));
}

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
 * Keep out everyone who uses the Derived, and lock a live source and its
 * partitions in the given mode.  Returns a private, current copy of the
 * Derived, which the caller may change, or NULL if it has been dropped.
 */
Derived *
derived_lock_if_exists(const Derived *derived, LOCKMODE source_mode)
{
	List *sources = find_all_inheritors(derived->source, NoLock, NULL);
	List *locks = NIL;
	List *tables = NIL;
	Derived *current;
	ListCell *cell;

	capture_check_idle(derived->source);
	foreach(cell, sources)
		locks = want(locks, lfirst_oid(cell),
					 derived->live ? source_mode : AccessShareLock);
	foreach(cell, derived->parts)
	{
		ObjectAddress *part = &((Part *) lfirst(cell))->object;

		if (part->classId != RelationRelationId)
			continue;
		if (get_rel_relkind(part->objectId) == RELKIND_VIEW)
			locks = want(locks, part->objectId, AccessExclusiveLock);
		else
			tables = want(tables, part->objectId, AccessExclusiveLock);
	}
	lock_all(list_concat(locks, tables));

	current = derived_with_part(derived_part(derived, STATE_PART));
	return current ? derived_read(current->manifest) : NULL;
}

Derived *
derived_lock_for_change(const Derived *derived, LOCKMODE source_mode)
{
	Derived *current = derived_lock_if_exists(derived, source_mode);

	if (current == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" was dropped concurrently",
					   derived->kind->noun, derived->name));
	return current;
}

bool
holds_exclusive_lock(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(&tag, AccessExclusiveLock, false);
#else
	return LockHeldByMe(&tag, AccessExclusiveLock);
#endif
}

/* Refuse at once what would end in "out of shared memory" after the work. */
void
check_lock_budget(int64 locks, const char *purpose)
{
	int64 holders = MaxBackends + max_prepared_xacts;

	if (locks > holders * max_locks_per_xact)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("%s needs about %lld locks, but "
					   "max_locks_per_transaction allows %lld",
					   purpose, (long long) locks,
					   (long long) (holders * max_locks_per_xact)),
				errhint("Use fewer cells, or set max_locks_per_transaction to "
						"at least %lld and restart the server.",
						(long long) (locks / holders + 1)));
}
