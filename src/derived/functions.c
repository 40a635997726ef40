/*
 * functions.c
 *		Creating and replacing generated functions.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/comment.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/command.h"
#include "base/dependents.h"
#include "base/extension.h"
#include "derived/functions.h"

/* Would every call of the old function still fit the new one? */
static bool
extends(HeapTuple new_tuple, HeapTuple old_tuple)
{
	Form_pg_proc new_form = (Form_pg_proc) GETSTRUCT(new_tuple);
	Form_pg_proc old_form = (Form_pg_proc) GETSTRUCT(old_tuple);
	TupleDesc new_result = build_function_result_tupdesc_t(new_tuple);
	TupleDesc old_result = build_function_result_tupdesc_t(old_tuple);

	return new_form->prorettype == old_form->prorettype &&
		   new_form->proretset == old_form->proretset &&
		   new_form->prokind == old_form->prokind &&
		   (new_result && old_result ? equalTupleDescs(new_result, old_result)
									 : new_result == old_result) &&
		   new_form->pronargs >= old_form->pronargs &&
		   new_form->pronargs - new_form->pronargdefaults <=
			   old_form->pronargs - old_form->pronargdefaults &&
		   memcmp(new_form->proargtypes.values, old_form->proargtypes.values,
				  old_form->pronargs * sizeof(Oid)) == 0;
}

/*
 * Give a function the definition of another, and drop the other.  Unlike CREATE
 * OR REPLACE, this can add arguments that have defaults.  The OID stays, and
 * with it the grants and all that users have built on the function, whose calls
 * get the defaults when they are planned.
 */
static void
transplant_definition(Oid donor, Oid function)
{
	Relation pg_proc = table_open(ProcedureRelationId, RowExclusiveLock);
	HeapTuple definition =
		SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(donor));
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	Datum values[Natts_pg_proc];
	bool nulls[Natts_pg_proc];
	bool replace[Natts_pg_proc];

	if (!extends(definition, tuple))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_FUNCTION),
			errmsg(
				"function %s has other arguments or another result than it must",
				format_procedure_qualified(function)),
			errhint("Drop or rename that function."));

	heap_deform_tuple(definition, RelationGetDescr(pg_proc), values, nulls);
	for (int number = 1; number <= Natts_pg_proc; number++)
		replace[number - 1] =
			number != Anum_pg_proc_oid && number != Anum_pg_proc_proname &&
			number != Anum_pg_proc_proowner && number != Anum_pg_proc_proacl;
	tuple = heap_modify_tuple(tuple, RelationGetDescr(pg_proc), values, nulls,
							  replace);
	CatalogTupleUpdate(pg_proc, &tuple->t_self, tuple);
	table_close(pg_proc, RowExclusiveLock);

	deleteDependencyRecordsFor(ProcedureRelationId, function, false);
	changeDependenciesOf(ProcedureRelationId, donor, function);
	CommandCounterIncrement();
	performDeletion(&(ObjectAddress){ProcedureRelationId, donor, 0},
					DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Lets an update script do that to a function of the extension. */
PG_FUNCTION_INFO_V1(gridindex_transplant);
Datum
gridindex_transplant(PG_FUNCTION_ARGS)
{
	if (!creating_extension)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("only an update script may transplant a function"));
	transplant_definition(PG_GETARG_OID(0), PG_GETARG_OID(1));
	PG_RETURN_VOID();
}

static Oid
create_function(Oid schema, const char *name, const char *definition)
{
	List *before = functions_named(schema, name);

	run_sql_as_installer(
		"CREATE FUNCTION %s%s",
		quote_qualified_identifier(get_namespace_name(schema), name),
		definition);
	return linitial_oid(
		list_difference_oid(functions_named(schema, name), before));
}

/*
 * Create the function of a role, unless it exists; an upgrade replaces it.
 * "definition" is what follows the name in CREATE FUNCTION.  The caller goes on
 * to mirror the source's access and write the manifest.
 */
void
publish_function(Derived *derived, const char *role, const char *definition,
				 const char *comment)
{
	Oid schema = get_rel_namespace(derived->source);
	Oid function = derived_part(derived, role);

	Assert(!derived_is_successor(derived));
	if (!OidIsValid(function))
	{
		function = create_function(
			schema, public_part_name(derived->name, role), definition);
		CreateComments(function, ProcedureRelationId, 0, comment);
		derived_set_part(derived, role, ProcedureRelationId, function);
	}
	else if (derived->is_upgrading)
		transplant_definition(
			create_function(schema, psprintf("gridindex_new_%u", function),
							definition),
			function);
}

/*
 * Does another function have the name that the function of this role would get?
 * Even with other arguments, its callers might then reach ours.
 */
bool
function_name_is_taken(const Derived *derived, const char *role)
{
	return !OidIsValid(derived_part(derived, role)) &&
		   functions_named(get_rel_namespace(derived->source),
						   public_part_name(derived->name, role)) != NIL;
}

/* So that it can be published again with another result type. */
void
drop_function(Derived *derived, const char *role)
{
	Oid function = derived_part(derived, role);

	if (!OidIsValid(function))
		return;
	derived_unwrite(derived);
	run_sql_as_installer("DROP FUNCTION %s",
						 format_procedure_qualified(function));
	derived_set_part(derived, role, ProcedureRelationId, InvalidOid);
}

/* The same, if its argument at a position, counted from 0, has another type. */
void
drop_function_unless_takes(Derived *derived, const char *role, int position,
						   Oid type)
{
	Oid function = derived_part(derived, role);
	Oid *types;
	int count;

	if (!OidIsValid(function))
		return;
	get_func_signature(function, &types, &count);
	if (position < count && types[position] != type)
		drop_function(derived, role);
}

/* Is a function the extension's, or one that a manifest names? */
static bool
is_ours(Oid function)
{
	List *views = views_calling(function);
	ListCell *cell;

	if (getExtensionOfObject(ProcedureRelationId, function) == extension_oid())
		return true;
	foreach(cell, views)
	{
		if (derived_read(lfirst_oid(cell), true))
			return true;
	}
	return false;
}

/*
 * If a qualified signature is one that a function of ours had before an
 * upgrade added arguments to it, add them to the signature too.
 */
void
complete_old_signature(ObjectWithArgs *signature)
{
	List *namesakes;
	ListCell *cell;

	if (list_length(signature->objname) != 2 || signature->args_unspecified)
		return;
	namesakes = functions_named(
		get_namespace_oid(strVal(linitial(signature->objname)), true),
		strVal(lsecond(signature->objname)));
	foreach(cell, namesakes)
	{
		Oid function = lfirst_oid(cell);
		ObjectWithArgs longer = {.type = T_ObjectWithArgs,
								 .objname = signature->objname,
								 .objargs = list_copy(signature->objargs)};
		Oid *types;
		int count;

		if (!is_ours(function) ||
			OidIsValid(LookupFuncWithArgs(OBJECT_FUNCTION, signature, true)))
			continue;
		get_func_signature(function, &types, &count);
		for (int i = list_length(longer.objargs); i < count; i++)
			longer.objargs =
				lappend(longer.objargs, makeTypeNameFromOid(types[i], -1));
		if (LookupFuncWithArgs(OBJECT_FUNCTION, &longer, true) == function)
		{
			/*
			 * An event trigger's memory does not last as long as its command.
			 */
			MemoryContext caller =
				MemoryContextSwitchTo(GetMemoryChunkContext(signature));

			signature->objargs = copyObject(longer.objargs);
			signature->objfuncargs = NIL;
			MemoryContextSwitchTo(caller);
		}
	}
}
