/*
 * successor.c
 *		The second Derived that a concurrent refresh builds.
 *
 * A successor has a manifest and tables like any other, but no public parts and
 * no definition, and no dump has any of it.  The session that builds it holds a
 * lock, which ends with that session's first error.  Writers pass over a
 * successor without it, so such a one never grows, and can only be discarded.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "base/maintenance.h"
#include "base/relation.h"
#include "derived/successor.h"

/* A lock on its state table.  record.c has 1, and sync/grant.c has 2 and 3. */
#define ATTENDANCE_SUBID 4

/*
 * An unfilled successor with the same settings and no parts, in memory only.
 * Its name is random, as an earlier one's tables may still have theirs.
 */
Derived *
successor_new(const Derived *derived)
{
	Derived *successor = derived_reread(derived);

	successor->store_name =
		psprintf("%s_%05x", derived->store_name,
				 pg_prng_uint32(&pg_global_prng_state) >> 12);
	Assert(strlen(successor->store_name) ==
		   strlen(derived->store_name) + SUCCESSOR_SUFFIX_BYTES);
	successor->stage = STAGE_BUILDING;
	successor->parts = NIL;
	derived_set_unfilled(successor, true);
	return successor;
}

/* The Derived that it is to succeed, from the cache. */
Derived *
predecessor_of(const Derived *successor)
{
	return derived_with_store_name(
		pnstrdup(successor->store_name,
				 strlen(successor->store_name) - SUCCESSOR_SUFFIX_BYTES));
}

static LOCKTAG
attendance_of(const Derived *successor)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId,
					   derived_part(successor, STATE_PART), ATTENDANCE_SUBID);
	return tag;
}

/* Claim a new successor for this session, before it is committed. */
void
successor_attend(const Derived *successor)
{
	LOCKTAG tag = attendance_of(successor);

	LockAcquire(&tag, ExclusiveLock, true, false);
}

/* Give up that claim. */
void
successor_abandon(const Derived *successor)
{
	LOCKTAG tag = attendance_of(successor);

	LockRelease(&tag, ExclusiveLock, true);
}

/* Is another session still at work on it?  Once false, it stays so. */
bool
successor_is_attended(const Derived *successor)
{
	LOCKTAG tag = attendance_of(successor);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
	return false;
}

static void
discard(const Derived *derived, bool as_caller)
{
	Derived *successor = derived_successor(derived);
	Oid owner;
	Maintenance saved;

	if (successor == NULL || successor_is_attended(successor))
		return;
	LockRelationOid(derived_part(successor, STATE_PART), AccessExclusiveLock);
	if ((successor = derived_reread(successor)) == NULL)
		return;
	owner = relation_owner(derived_part(successor, STATE_PART));
	saved = maintenance_begin(as_caller && has_privs_of_role(GetUserId(), owner)
								  ? GetUserId()
								  : owner);
	derived_drop(successor, DROP_CASCADE);
	maintenance_end(saved);
}

/*
 * Drop a Derived's successor, if it has one that is not attended.  No reader or
 * writer has any use for the tables that this locks.
 */
void
successor_discard(const Derived *derived)
{
	discard(derived, false);
}

/*
 * The same before the caller drops the Derived.  Citus lets only one role
 * change their shards in a transaction.
 */
void
successor_discard_for_drop(const Derived *derived)
{
	discard(derived, true);
}
