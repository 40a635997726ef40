/*
 * revive.c
 *		Building a Derived from the definition that a restore brought.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/dependents.h"
#include "base/extension.h"
#include "derived/access.h"
#include "derived/claim.h"
#include "sync/backlog.h"
#include "sync/grant.h"
#include "sync/revive.h"

/* A lock on the store.  restore.c has 1, and grant.c has 2. */
#define REFRESH_TURN_SUBID 3

/*
 * A parallel restore may be granting on the dumped parts right now.  Wait for
 * that before locking them, since from PostgreSQL 18 on a GRANT needs a lock
 * too.
 */
static void
hold_grants_on_parts(const Derived *derived)
{
	List *relids = list_make2_oid(stored_part_relid(derived, STATE_PART),
								  stored_part_relid(derived, REFILL_PART));
	ListCell *cell;

	for (const char *const *role = derived->kind->public_roles; *role; role++)
		relids = lappend_oid(relids, public_part_relid(derived, *role));
	foreach(cell, relids)
	{
		if (OidIsValid(lfirst_oid(cell)))
			grants_hold_still(lfirst_oid(cell));
	}
}

/* Returns NULL if someone else has built it in the meantime. */
static Derived *
claim(const Definition *definition)
{
	const Derived *wanted = definition->derived;
	Maintenance saved;
	Derived *derived;

	backlog_check_none(wanted->source);
	LockRelationOid(definition->carrier, ShareRowExclusiveLock);
	find_all_inheritors(wanted->source,
						wanted->live ? ShareRowExclusiveLock : AccessShareLock,
						NULL);
	if (!definition_is_waiting(definition))
		return NULL;

	hold_grants_on_parts(wanted);
	derived = definition_claim(definition);
	saved = maintenance_begin(definition_owner(definition));
	if (derived->kind->prepare_revival)
		derived->kind->prepare_revival(derived);
	maintenance_end(saved);
	return derived;
}

static bool
is_named_by(const Definition *definition, Oid target)
{
	const Derived *derived = definition->derived;

	for (const char *const *role = derived->kind->public_roles; *role; role++)
	{
		if (public_part_relid(derived, *role) == target)
			return true;
	}
	return derived->source == target;
}

/*
 * Claim the waiting definitions of a family whose source or public part the
 * target is, and that have this name unless it is NULL.  The current role must
 * own them.  The caller goes on to build or drop each Derived that is returned.
 */
List *
revive_claim_all(const DerivedFamily *family, Oid target, const char *name)
{
	List *definitions = definitions_in_database();
	List *claimed = NIL;
	ListCell *cell;

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);
		Derived *derived = definition->derived;

		if (derived->kind->family != family ||
			(name && strcmp(derived->name, name) != 0) ||
			!is_named_by(definition, target) ||
			!definition_is_waiting(definition))
			continue;
		check_source_owner(definition->carrier);
		if ((derived = claim(definition)))
			claimed = lappend(claimed, derived);
	}
	return claimed;
}

static void
claim_and_build(void *definition)
{
	Derived *derived = claim(definition);

	if (derived)
		derived->kind->refresh(derived);
}

/*
 * Build what a waiting definition asks for.  A failure must not fail the
 * restore of the source, so it only warns.  A missing privilege is merely
 * logged, as a restore grants those last, and we are then called again.
 */
void
revive(const Definition *definition)
{
	const DerivedFamily *family = definition->derived->kind->family;
	char *name = derived_sql_name(definition->derived);
	ErrorData *error =
		attempt(claim_and_build, unconstify(Definition *, definition));

	if (error)
		ereport(error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
						definition->derived->live
					? LOG
					: WARNING,
				errcode(error->sqlerrcode),
				errmsg("could not rebuild restored %s %s: %s", family->noun,
					   name, error->message),
				errhint("Mend the cause, and run %s_refresh.", family->name));
}

static bool
has_public_part(const Derived *derived, const ObjectAddress *object)
{
	for (const char *const *role = derived->kind->public_roles; *role; role++)
	{
		if (object->classId == RelationRelationId
				? public_part_relid(derived, *role) == object->objectId
				: list_member_oid(
					  functions_named(get_rel_namespace(derived->source),
									  public_part_name(derived->name, *role)),
					  object->objectId))
			return true;
	}
	return false;
}

/*
 * Parallel jobs may need the same snapshots in any order, so they take turns.
 * The job that refreshes the refill locks that first, and so must we.
 */
static void
revive_before_refill(const Definition *definition)
{
	Oid refill = stored_part_relid(definition->derived, REFILL_PART);

	LockDatabaseObject(NamespaceRelationId, store_schema(), REFRESH_TURN_SUBID,
					   ExclusiveLock);
	if (OidIsValid(refill) && owns_relation(refill, GetUserId()))
		LockRelationOid(refill, AccessExclusiveLock);
	PushActiveSnapshot(GetTransactionSnapshot());
	revive(definition);
	PopActiveSnapshot();
}

/* A search for the Deriveds that a query reads. */
typedef struct ReadSearch
{
	List *definitions;
	ObjectAddresses *seen;
} ReadSearch;

static void revive_for_object(ReadSearch *search, const ObjectAddress *object);

/* For the query of a view or materialized view, or the body of a function. */
static void
revive_for_query(ReadSearch *search, const ObjectAddress *object)
{
	List *edges =
		object->classId == RelationRelationId
			? dependencies_of(
				  RewriteRelationId,
				  get_rewrite_oid(object->objectId, ViewSelectRuleName, true))
			: dependencies_of(object->classId, object->objectId);
	ListCell *cell;

	foreach(cell, edges)
	{
		const ObjectAddress *on = &((Dependency *) lfirst(cell))->on;

		if (on->classId == RelationRelationId ||
			on->classId == ProcedureRelationId)
			revive_for_object(search,
							  &(ObjectAddress){on->classId, on->objectId, 0});
	}
}

static void
revive_for_object(ReadSearch *search, const ObjectAddress *object)
{
	ListCell *cell;

	check_stack_depth();
	if (object_address_present(object, search->seen))
		return;
	add_exact_object_address(object, search->seen);
	foreach(cell, search->definitions)
	{
		const Definition *definition = lfirst(cell);
		const Derived *derived = definition->derived;

		if (!has_public_part(derived, object) ||
			!definition_is_waiting(definition))
			continue;
		revive_for_object(
			search, &(ObjectAddress){RelationRelationId, derived->source, 0});
		if (!derived->live && owns_relation(definition->carrier, GetUserId()))
			revive_before_refill(definition);

		/* This fails if it is still not built, as its cells would read as
		 * empty. */
		derived_with_store_name(derived->store_name);
	}
	if (object->classId == ProcedureRelationId ||
		get_rel_relkind(object->objectId) == RELKIND_VIEW)
		revive_for_query(search, object);
}

/*
 * Build the waiting snapshots that a materialized view reads, however
 * indirectly.  A restore does not know that their refills must come first.
 */
void
revive_for_refresh(const RangeVar *name)
{
	Oid matview = RangeVarGetRelid(name, NoLock, true);
	ReadSearch search = {definitions_in_database(), new_object_addresses()};

	if (get_rel_relkind(matview) == RELKIND_MATVIEW)
		revive_for_query(&search,
						 &(ObjectAddress){RelationRelationId, matview, 0});
}

/*
 * What the refill of a snapshot selects.  It does nothing once that is built.
 */
PG_FUNCTION_INFO_V1(gridindex_revive);
Datum
gridindex_revive(PG_FUNCTION_ARGS)
{
	char *store_name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	List *definitions = definitions_in_database();
	ListCell *cell;

	foreach(cell, definitions)
	{
		const Definition *definition = lfirst(cell);

		if (strcmp(definition->derived->store_name, store_name) == 0 &&
			owns_relation(definition->carrier, GetUserId()) &&
			definition_is_waiting(definition))
			revive(definition);
	}
	PG_RETURN_BOOL(true);
}
