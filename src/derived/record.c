/*
 * record.c
 *		Storing a Derived: its manifest, its definition and its dependencies.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "commands/comment.h"
#include "commands/matview.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/builtins.h"

#include "base/acl.h"
#include "base/citus.h"
#include "base/command.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/access.h"
#include "derived/definition.h"

/*
 * Marking a Derived stale keeps no one from its tables, so writers of a
 * manifest take turns on a lock of their own.  Recording a dependency may lock
 * the source for reading.  That wait must come first, because a command that
 * has the source to itself may want a turn too.
 */
static void
lock_manifest(const Derived *derived)
{
	LockRelationOid(derived->source, AccessShareLock);
	LockDatabaseObject(RelationRelationId, derived_part(derived, STATE_PART), 1,
					   ExclusiveLock);
}

/*
 * Drop the manifest until the next derived_write(), to free its parts.  If it
 * has been marked stale since this private copy was made, the copy learns that.
 */
void
derived_unwrite(Derived *derived)
{
	Derived *stored;

	lock_manifest(derived);
	if ((stored = derived_reread(derived)) == NULL)
		return;
	derived->is_stale = stored->is_stale;
	drop_relations(list_make1_oid(derived_manifest(derived)));
}

/*
 * Citus takes every function that a view names for a dependency of every table
 * that the view names.  For a manifest, that would be a circle.
 */
static void
hide_functions_from_citus(const Derived *derived)
{
	if (table_is_distributed(derived->source) ||
		table_is_distributed(derived_main_part(derived)))
		deleteDependencyRecordsForClass(
			RewriteRelationId,
			get_rewrite_oid(derived_manifest(derived), ViewSelectRuleName,
							false),
			ProcedureRelationId, DEPENDENCY_NORMAL);
}

/* It stays the installer's, as one who rewrote it could aim us at any table. */
static void
create_manifest(const Derived *derived)
{
	StringInfoData columns;
	ListCell *cell;

	initStringInfo(&columns);
	if (derived->is_stale)
		appendStringInfo(&columns, ", true AS %s", STALE_COLUMN);
	if (derived_is_successor(derived))
		appendStringInfo(&columns, ", %d AS %s", derived->stage, STAGE_COLUMN);
	if (TransactionIdIsValid(derived->right_since))
		appendStringInfo(&columns, ", '%u'::xid AS %s", derived->right_since,
						 RIGHT_SINCE_COLUMN);
	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		appendStringInfo(&columns, ", '%u'::%s AS %s", part->object.objectId,
						 part->object.classId == RelationRelationId
							 ? "regclass"
							 : "regprocedure",
						 quote_identifier(part->role));
	}
	foreach(cell, derived->settings)
	{
		Setting *setting = lfirst(cell);

		if (setting->value)
			appendStringInfo(
				&columns, ", %s::%s AS %s", quote_literal_cstr(setting->value),
				strcmp(setting->name, DICTIONARY_SETTING) == 0 ? "regdictionary"
															   : "text",
				quote_identifier(setting->name));
	}
	run_sql_as_installer(
		"CREATE VIEW %s AS SELECT %d AS gridindex_format, '%s'::text AS kind, "
		"%s::text AS name, '%u'::regclass AS source, %s AS live%s",
		quote_qualified_identifier(STORE_SCHEMA, derived->store_name),
		derived->format, derived->kind->stored_name,
		quote_literal_cstr(derived->name), derived->source,
		derived->live ? "true" : "false", columns.data);
	set_readers(derived_manifest(derived), NIL, installer_role());
	hide_functions_from_citus(derived);
	derived_fasten(derived);
}

/*
 * A snapshot has no triggers to tell when its source's rows are restored.  But
 * a restore refreshes materialized views last, each after those that it names.
 */
static void
create_refill(Derived *derived)
{
	Relation refill;

	run_sql_as_installer(
		"CREATE MATERIALIZED VIEW %s USING heap AS SELECT %s.revive(%s), '%u'::regclass AS source WITH NO DATA",
		stored_part_sql_name(derived, REFILL_PART), INTERNAL_SCHEMA,
		quote_literal_cstr(derived->store_name), derived->source);
	refill = table_open(stored_part_relid(derived, REFILL_PART),
						AccessExclusiveLock);
	SetMatViewPopulatedState(refill, true);
	derived_set_part(derived, REFILL_PART, RelationRelationId,
					 RelationGetRelid(refill));
	table_close(refill, NoLock);
	derived_mirror_access(derived, derived_owner(derived));
}

/*
 * Store a Derived that is new or locked for a change, in place of what was
 * stored before.  That invalidates every cached copy, and plans on its tables.
 */
void
derived_write(Derived *derived)
{
	ListCell *cell;

	Assert(OidIsValid(derived_part(derived, STATE_PART)));
	derived_unwrite(derived);
	if (derived->format == MANIFEST_FORMAT && !derived_is_successor(derived))
	{
		if (!derived->live && !OidIsValid(derived_part(derived, REFILL_PART)))
			create_refill(derived);
		definition_write(derived);
	}
	create_manifest(derived);

	CacheInvalidateRelcacheByRelid(derived->source);
	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (part->object.classId == RelationRelationId)
			CacheInvalidateRelcacheByRelid(part->object.objectId);
	}
}

/* Change these two fields in the stored manifest, if there is one. */
static void
amend_manifest(const Derived *derived, bool is_stale, TransactionId right_since)
{
	Derived *stored;

	lock_manifest(derived);
	if ((stored = derived_reread(derived)) == NULL)
		return;
	drop_relations(list_make1_oid(derived_manifest(stored)));
	DeleteComments(derived_part(stored, STATE_PART), RelationRelationId, 0);
	stored->is_stale = is_stale;
	stored->right_since = right_since;
	create_manifest(stored);

	/* Plans for its source rely on the keys that it holds. */
	if (stored->kind->key_holder && relation_exists(stored->source))
		CacheInvalidateRelcacheByRelid(stored->source);
}

/*
 * Set or clear the mark in the stored manifest, if there is one.  Anyone may
 * set it; only a build, which keeps writers out, may clear it.
 */
void
derived_set_stale(const Derived *derived, bool is_stale)
{
	Derived *stored = derived_reread(derived);

	if (stored && stored->is_stale != is_stale)
		amend_manifest(derived, is_stale, stored->right_since);
}

/*
 * Record a build of a private copy.  It is no longer stale, unless it is
 * unfilled, and only its new state row dates it.
 */
void
derived_note_build(Derived *derived)
{
	Derived *stored = derived_reread(derived);

	derived->is_stale = derived_is_unfilled(derived);
	derived->right_since = InvalidTransactionId;
	if (stored && (stored->is_stale != derived->is_stale ||
				   TransactionIdIsValid(stored->right_since)))
		amend_manifest(derived, derived->is_stale, InvalidTransactionId);
}
