/*
 * claim.c
 *		Making a Derived of a definition and of the objects that a restore
 *		brought.
 */
#include "postgres.h"

#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/dependents.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/claim.h"
#include "derived/source.h"
#include "derived/store.h"

static bool
calls_internal_function(Oid catalog, Oid object)
{
	List *edges = dependencies_of(catalog, object);
	ListCell *cell;

	foreach(cell, edges)
	{
		const ObjectAddress *on = &((Dependency *) lfirst(cell))->on;

		if ((on->classId == ProcedureRelationId &&
			 get_func_namespace(on->objectId) == internal_schema()) ||
			(on->classId == LanguageRelationId &&
			 getExtensionOfObject(on->classId, on->objectId) ==
				 extension_oid()))
			return true;
	}
	return false;
}

static bool
is_generated_view(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_VIEW &&
		   calls_internal_function(
			   RewriteRelationId,
			   get_rewrite_oid(relid, ViewSelectRuleName, false));
}

static bool
is_unclaimed(Oid relid, Oid owner)
{
	return relation_owner(relid) == owner && derived_concerning(relid) == NIL;
}

static void
claim_relation(Derived *derived, const char *role, Oid relid)
{
	LockRelationOid(relid, AccessExclusiveLock);
	derived_set_part(derived, role, RelationRelationId, relid);
}

/* A user's own object of the same name is left alone, and fails the build. */
static void
claim_public_part(Derived *derived, const char *role, Oid owner)
{
	Oid relid = public_part_relid(derived, role);
	Oid first_view = derived_part(derived, derived->kind->public_roles[0]);
	List *functions = functions_named(get_rel_namespace(derived->source),
									  public_part_name(derived->name, role));
	bool is_main =
		derived->kind->main_part && strcmp(role, derived->kind->main_part) == 0;
	ListCell *cell;

	if (OidIsValid(relid) && is_unclaimed(relid, owner) &&
		(is_main ? relation_is_table(relid) &&
					   list_member_oid(dependent_views(relid, 0), first_view)
				 : is_generated_view(relid)))
		claim_relation(derived, role, relid);
	foreach(cell, !OidIsValid(derived_part(derived, role)) ? functions : NIL)
	{
		if (GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner,
							ObjectIdGetDatum(lfirst_oid(cell))) == owner &&
			calls_internal_function(ProcedureRelationId, lfirst_oid(cell)))
			derived_set_part(derived, role, ProcedureRelationId,
							 lfirst_oid(cell));
	}
}

/* False if another's objects have the store name, as after copying a table. */
static bool
claim_stored_parts(Derived *derived, Oid owner)
{
	Oid state = stored_part_relid(derived, STATE_PART);
	Oid refill = stored_part_relid(derived, REFILL_PART);

	if (OidIsValid(derived_manifest(derived)) ||
		(OidIsValid(state) &&
		 !(derived->kind->restore && is_unclaimed(state, owner))) ||
		(OidIsValid(refill) && !is_unclaimed(refill, owner)))
		return false;
	if (OidIsValid(state))
	{
		claim_relation(derived, STATE_PART, state);
		storage_guard(state);
	}
	if (OidIsValid(refill))
		claim_relation(derived, REFILL_PART, refill);
	return true;
}

/* Who will own the Derived: for a snapshot of a view, whoever built it. */
Oid
definition_owner(const Definition *definition)
{
	Oid source = definition->derived->source;

	return relation_owner(
		get_rel_relkind(source) == RELKIND_VIEW ? definition->carrier : source);
}

/* The owner must be one who could have asked for the build by hand. */
static void
check_request(const Definition *definition, Oid owner)
{
	const Derived *derived = definition->derived;
	Oid schema = get_rel_namespace(derived->source);
	bool is_valid =
		has_privs_of_role(relation_owner(definition->carrier),
						  relation_owner(derived->source)) &&
		(derived->live ? relation_can_be_followed(derived->source)
					   : definition->carrier ==
								 public_part_relid(
									 derived, derived->kind->public_roles[0]) &&
							 !derived->kind->partitions_source);

	for (const char *const *name = derived->kind->required_settings; *name;
		 name++)
		is_valid &= derived_setting(derived, *name) != NULL;
	if (!is_valid)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("trigger \"%s\" on %s is no valid definition",
					   definition->trigger_name,
					   relation_sql_name(definition->carrier)),
				errhint("Drop that trigger."));
	checked_prefix(derived->name);
	check_source_kind(derived->source);
	if (derived_named(derived->kind->family, schema, derived->name))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("%s %s already exists", derived->kind->family->noun,
					   derived_sql_name(derived)));
}

/*
 * Returns the Derived that a waiting definition asks for, as if it were locked
 * for a change, with those of its parts that exist.  It has no manifest until
 * it is built.  The caller has locked the source as for a build.
 */
Derived *
definition_claim(const Definition *definition)
{
	Derived *derived = definition->derived;
	Oid owner = definition_owner(definition);
	Oid schema = get_rel_namespace(derived->source);
	bool may_create =
		schema_aclcheck(schema, owner, ACL_CREATE) == ACLCHECK_OK ||
		schema_aclcheck(schema, GetUserId(), ACL_CREATE) == ACLCHECK_OK;

	check_request(definition, owner);
	for (const char *const *role = derived->kind->public_roles; *role; role++)
	{
		claim_public_part(derived, *role, owner);
		if (!OidIsValid(derived_part(derived, *role)) && !may_create)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA,
						   get_namespace_name(schema));
	}
	if (!claim_stored_parts(derived, owner))
	{
		definition_drop(definition);
		derived->store_name = choose_store_name(derived->name);
	}
	derived->format = MANIFEST_FORMAT;
	derived->is_upgrading = true;
	return derived;
}
