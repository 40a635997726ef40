/*
 * loader.c
 *		The statistics object by which a source loads the library.
 *
 * A query on a source names nothing of ours, so a new connection would plan it
 * without our hooks.  But the planner simplifies the expressions of a table's
 * statistics objects just before it calls get_relation_info_hook.  So each live
 * Derived has one, on a function whose support function is in this library.
 *
 * Its target is 0, so ANALYZE passes over it, and the function is never called.
 * It is a member of the extension, so no dump has it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_statistic_ext.h"
#include "fmgr.h"
#include "utils/syscache.h"

#include "base/command.h"
#include "base/dependents.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/loader.h"

#define LOADER_ROLE "preload"
#define LOADER_FUNCTION "load_library"

/*
 * The support function, which has done its work by being looked up.  A
 * converted table's partition key has it too, and gave the symbol its name in
 * 0.1.0.
 */
PG_FUNCTION_INFO_V1(gridindex_cell_key_support);
Datum
gridindex_cell_key_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/* A Derived's own, or InvalidOid.  Takes no lock. */
Oid
loader_of(const Derived *derived)
{
	return GetSysCacheOid2(
		STATEXTNAMENSP, Anum_pg_statistic_ext_oid,
		CStringGetDatum(psprintf("%s_%s", derived->store_name, LOADER_ROLE)),
		ObjectIdGetDatum(store_schema()));
}

/*
 * See that a live Derived has its own, as a member of the extension.  Creating
 * it takes ShareUpdateExclusiveLock on the source.
 */
void
loader_install(const Derived *derived)
{
	ObjectAddress loader = {StatisticExtRelationId, loader_of(derived), 0};
	ObjectAddress extension = {ExtensionRelationId, extension_oid(), 0};

	Assert(derived->live);
	if (!OidIsValid(loader.objectId))
	{
		const char *name = stored_part_sql_name(derived, LOADER_ROLE);

		run_sql_as_installer("CREATE STATISTICS %s ON (%s.%s()) FROM %s", name,
							 INTERNAL_SCHEMA, LOADER_FUNCTION,
							 relation_sql_name(derived->source));
		run_sql_as_installer("ALTER STATISTICS %s SET STATISTICS 0", name);
		loader.objectId = loader_of(derived);
	}
	if (!OidIsValid(getExtensionOfObject(loader.classId, loader.objectId)))
		recordDependencyOn(&loader, &extension, DEPENDENCY_EXTENSION);
}

/* Take one out of the extension, so that it may go with its table. */
void
loader_release(Oid statistics)
{
	if (delete_membership(StatisticExtRelationId, statistics) > 0)
		CommandCounterIncrement();
}

static void
drop_statistics(Oid statistics)
{
	performDeletion(&(ObjectAddress){StatisticExtRelationId, statistics, 0},
					DROP_RESTRICT, DROP_GENERATED);
	CommandCounterIncrement();
}

/* Drop it if it is there, which takes the same lock as creating it. */
void
loader_drop(const Derived *derived)
{
	if (OidIsValid(loader_of(derived)))
		drop_statistics(loader_of(derived));
}

static bool
is_loader(Oid statistics)
{
	List *edges = dependencies_of(StatisticExtRelationId, statistics);
	ListCell *cell;

	foreach(cell, edges)
	{
		const Dependency *edge = lfirst(cell);

		if (edge->on.classId == ProcedureRelationId &&
			edge->on.objectId == internal_function(LOADER_FUNCTION))
			return true;
	}
	return false;
}

/* The OIDs of those on a relation, found without a manifest or a lock. */
List *
loaders_on(Oid relid)
{
	List *found =
		dependent_objects(RelationRelationId, relid, 0, StatisticExtRelationId);
	ListCell *cell;

	foreach(cell, found)
	{
		if (!is_loader(lfirst_oid(cell)))
			found = foreach_delete_current(found, cell);
	}
	return found;
}

/*
 * Drop a statistics object that this transaction has made, if it is a loader
 * that CREATE TABLE ... LIKE copied.  It would tie that table to the extension.
 */
void
loader_drop_if_copy(Oid statistics)
{
	if (is_loader(statistics) &&
		GetSysCacheOid1(STATEXTOID, Anum_pg_statistic_ext_stxnamespace,
						ObjectIdGetDatum(statistics)) != store_schema())
		drop_statistics(statistics);
}
