/*
 * locks.c
 *		Locking a Derived.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "catalog/derived.h"
#include "catalog/maintenance.h"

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

static LOCKMODE
change_mode(const Derived *derived, Oid relid)
{
	if (relid != derived->source)
		return AccessExclusiveLock;
	return derived->live ? ShareRowExclusiveLock : AccessShareLock;
}

/*
 * Applications read the views and write the source in any order, so no fixed
 * order is free of deadlocks.  Wait for one lock at a time, holding no other.
 */
static void
lock_all(const Derived *derived, List *relids)
{
	Oid awaited = linitial_oid(relids);
	ListCell *cell;

	for (int attempt = 0; attempt < POLITE_ATTEMPTS; attempt++)
	{
		List *held = list_make1_oid(awaited);

		LockRelationOid(awaited, change_mode(derived, awaited));
		foreach(cell, relids)
		{
			awaited = lfirst_oid(cell);
			if (list_member_oid(held, awaited))
				continue;
			if (!ConditionalLockRelationOid(awaited,
											change_mode(derived, awaited)))
				break;
			held = lappend_oid(held, awaited);
		}
		if (list_length(held) == list_length(relids))
			return;
		foreach(cell, held)
			UnlockRelationOid(lfirst_oid(cell),
							  change_mode(derived, lfirst_oid(cell)));
	}
	foreach(cell, relids)
		LockRelationOid(lfirst_oid(cell),
						change_mode(derived, lfirst_oid(cell)));
}

/*
 * Keep out the source's writers and everyone who uses the Derived.  Returns a
 * private, current copy of it, which the caller may change.
 */
Derived *
derived_lock_for_change(const Derived *derived)
{
	List *views = list_make1_oid(derived->source);
	List *tables = NIL;
	Derived *current;
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (part->object.classId != RelationRelationId)
			continue;
		if (get_rel_relkind(part->object.objectId) == RELKIND_VIEW)
			views = lappend_oid(views, part->object.objectId);
		else
			tables = lappend_oid(tables, part->object.objectId);
	}
	lock_all(derived, list_concat(views, tables));

	current = derived_with_part(derived_part(derived, STATE_PART));
	if (current == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("%s \"%s\" was dropped concurrently",
					   derived->kind->noun, derived->name));
	return derived_read(current->manifest);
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
