/*
 * swap.c
 *		Putting a successor's tables in the place of its predecessor's.
 *
 * The state table and the public parts stay, and with them all that users have
 * built on them.  The other tables change sides.  Only catalogs are written, so
 * the time does not depend on the number of rows.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_proc.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/dependents.h"
#include "base/maintenance.h"
#include "derived/access.h"
#include "derived/successor.h"
#include "refresh/swap.h"

static List *
parts_by_kind(const Derived *derived, bool are_views)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		ObjectAddress *part = &((Part *) lfirst(cell))->object;

		if (part->classId == RelationRelationId &&
			(get_rel_relkind(part->objectId) == RELKIND_VIEW) == are_views)
			relids = lappend_oid(relids, part->objectId);
	}
	return relids;
}

/*
 * The tables that a swap needs to itself, in the order in which writers lock
 * them.
 */
List *
swap_tables(const Derived *derived)
{
	return parts_by_kind(derived, false);
}

/*
 * The views that it will replace.  Those of a live Derived have followed the
 * source's columns, unless it is stale, and name no table that changes sides,
 * unless that is written by SQL.
 */
List *
swap_views(Derived *derived)
{
	bool are_current =
		derived->live && !derived->kind->writes_by_sql &&
		(derived_is_unfilled(derived)
			 ? !(derived->kind->outdated && derived->kind->outdated(derived))
			 : !derived_staleness(derived));

	return are_current ? NIL : parts_by_kind(derived, true);
}

static bool
changes_sides(const Derived *derived, Oid relid)
{
	if (relid == derived_main_part(derived))
		return derived->kind->writes_by_sql;
	return get_rel_relkind(relid) == RELKIND_RELATION &&
		   relid != derived_part(derived, STATE_PART) &&
		   relid != derived_part(derived, JOURNAL_PART);
}

/* Refuse if a user's view or function names a table that would be dropped. */
void
swap_check(Derived *derived)
{
	List *own = lcons_oid(derived_manifest(derived), swap_views(derived));
	List *relations = derived_relations(derived);
	ListCell *cell;

	foreach(cell, relations)
	{
		Oid relid = lfirst_oid(cell);
		List *views = list_difference_oid(dependent_views(relid, 0), own);
		List *functions = dependent_objects(RelationRelationId, relid, 0,
											ProcedureRelationId);
		ObjectAddress user;

		if (!changes_sides(derived, relid) ||
			(views == NIL && functions == NIL))
			continue;
		ObjectAddressSet(user, views ? RelationRelationId : ProcedureRelationId,
						 linitial_oid(views ? views : functions));
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg(
				"cannot refresh %s %s concurrently because %s depends on one of its tables",
				derived->kind->family->noun, derived_sql_name(derived),
				getObjectDescription(&user, false)),
			errhint("Use %s_refresh, which keeps the tables.",
					derived->kind->family->name));
	}
}

/* A table, which this locks, and its indexes. */
static List *
with_indexes(Oid relid)
{
	Relation table = table_open(relid, AccessExclusiveLock);
	List *relids = lcons_oid(relid, RelationGetIndexList(table));

	table_close(table, NoLock);
	return relids;
}

static void
rename_relation(Oid relid, const char *name)
{
	RenameRelationInternal(relid, name, true,
						   get_rel_relkind(relid) == RELKIND_INDEX);
	CommandCounterIncrement();
}

static bool
is_named_for(Oid relid, const char *successor_name)
{
	return strncmp(get_rel_name(relid), successor_name,
				   strlen(successor_name)) == 0;
}

/*
 * Give a table and its indexes the names that they would have had if the
 * predecessor had made them.  Takes AccessExclusiveLock.
 */
void
swap_rename(Oid table, const char *successor_name)
{
	int length = (int) strlen(successor_name);
	List *relids = with_indexes(table);
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		if (is_named_for(relid, successor_name))
			rename_relation(
				relid, psprintf("%.*s%s", length - SUCCESSOR_SUFFIX_BYTES,
								successor_name, get_rel_name(relid) + length));
	}
}

/*
 * The tables that still need that.  Partitions can be too many to rename in the
 * swap.
 */
List *
swap_misnamed(const Derived *derived, const char *successor_name)
{
	List *relations = derived_relations(derived);
	ListCell *cell;

	foreach(cell, relations)
	{
		if (!is_named_for(lfirst_oid(cell), successor_name))
			relations = foreach_delete_current(relations, cell);
	}
	return relations;
}

static void
free_names(Oid table)
{
	List *relids = with_indexes(table);
	ListCell *cell;

	foreach(cell, relids)
		rename_relation(lfirst_oid(cell),
						psprintf("gridindex_old_%u", lfirst_oid(cell)));
}

static void
exchange_stored_tables(Derived *derived, Derived *successor)
{
	ListCell *cell;

	foreach(cell, successor->parts)
	{
		Part *part = lfirst(cell);
		Oid old_table = derived_part(derived, part->role);
		Oid new_table = part->object.objectId;

		if (new_table == derived_main_part(successor) ||
			!changes_sides(successor, new_table))
			continue;
		derived_set_part(derived, part->role, RelationRelationId, new_table);
		part->object.objectId = old_table;
		if (OidIsValid(old_table))
			free_names(old_table);
		else
			successor->parts = foreach_delete_current(successor->parts, cell);
		swap_rename(new_table, successor->store_name);
	}
}

/*
 * Swap, and retire the successor.  Both are private copies, and the caller has
 * AccessExclusiveLock on their swap_tables() and swap_views().
 */
void
swap_in(Derived *derived, Derived *successor, TransactionId right_since)
{
	Maintenance saved = maintenance_begin(derived_owner(derived));
	TupleTableSlot *state = derived_read_state(successor);
	bool replaces_views = swap_views(derived) != NIL;

	Assert(successor->stage == STAGE_FOLLOWING);
	derived_unwrite(derived);
	derived_unwrite(successor);
	derived->settings = successor->settings;
	derived->cache = NULL;
	derived_write_state(derived, state->tts_values, state->tts_isnull);
	derived->right_since = right_since;

	exchange_stored_tables(derived, successor);
	if (derived->kind->main_part)
		derived->kind->take_over(derived, successor);
	successor->stage = STAGE_RETIRED;
	derived_write(successor);
	if (replaces_views)
		derived->kind->publish(derived);
	else
	{
		derived_mirror_access(derived, GetUserId());
		derived_write(derived);
	}
	maintenance_end(saved);
}
