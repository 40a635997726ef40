/*
 * citus.c
 *		Asking whether Citus is there, and what it has distributed.
 *
 * We speak to it only through SQL and settings, so it is no dependency.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "rewrite/rewriteSupport.h"
#include "utils/guc.h"

#include "catalog/source.h"
#include "cluster/cluster.h"

static bool is_preloaded = false;

static bool
citus_is_loaded(void)
{
	return GetConfigOption("citus.version", true, false) != NULL;
}

/* Loaded by a query, we would be too late for that query's planner hook. */
void
cluster_init(void)
{
	is_preloaded =
		process_shared_preload_libraries_in_progress && citus_is_loaded();
	if (!citus_is_loaded())
		return;
	cluster_install_hooks();
	cluster_roles_init();
}

bool
cluster_is_present(void)
{
	return citus_is_loaded() && OidIsValid(get_extension_oid("citus", true));
}

/* Reference tables and others that Citus manages count too. */
bool
table_is_distributed(Oid relid)
{
	return cluster_is_present() &&
		   query_rows(psprintf(
			   "SELECT FROM pg_catalog.pg_dist_partition WHERE logicalrelid OPERATOR(pg_catalog.=) '%u'::pg_catalog.regclass",
			   relid)) != NIL;
}

void
cluster_check_available(void)
{
	if (!cluster_is_present())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a distributed grid needs the extension \"citus\""),
			errhint(
				"Install Citus, set shared_preload_libraries = 'citus, gridindex' on every node, and run CREATE EXTENSION citus."));
	if (!is_preloaded)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a distributed grid needs gridindex to be preloaded"),
			errhint(
				"Set shared_preload_libraries = 'citus, gridindex' on every node."));
}

/* Until maintenance_end().  Only the cells are of any use on a worker. */
void
cluster_keep_ddl_local(void)
{
	if (citus_is_loaded())
		maintenance_set("citus.enable_ddl_propagation", "off");
}

/* Until maintenance_end().  Values may travel as text, and must read back. */
void
cluster_keep_text_exact(void)
{
	maintenance_set("array_nulls", "on");
	maintenance_set("datestyle", "ISO");
	maintenance_set("extra_float_digits", "3");
	maintenance_set("intervalstyle", "postgres");
	maintenance_set("xmloption", "content");
}

/*
 * Citus takes every function that a view names for a dependency of every table
 * that the view names.  For a manifest, that would be a circle.
 */
void
cluster_detach_functions(const Derived *derived)
{
	if (grid_is_distributed(derived) || table_is_distributed(derived->source))
		deleteDependencyRecordsForClass(
			RewriteRelationId,
			get_rewrite_oid(derived->manifest, ViewSelectRuleName, false),
			ProcedureRelationId, DEPENDENCY_NORMAL);
}

/*
 * Citus takes a table that is dropped through an automatic dependency alone for
 * a partition, and leaves its shards on the workers.  So for the length of a
 * DROP, the cells depend on their source in the normal way too.  If that
 * lasted, Citus would want the source on every node.  Returns the cells tables.
 */
List *
cluster_tie_cells(void)
{
	List *all = cluster_is_present() ? derived_in_database() : NIL;
	List *tied = NIL;
	ListCell *cell;

	foreach(cell, all)
	{
		Derived *grid = lfirst(cell);
		ObjectAddress cells;
		ObjectAddress source;

		if (!grid_is_distributed(grid))
			continue;
		derived_record_dependencies(grid);
		ObjectAddressSet(cells, RelationRelationId,
						 derived_part(grid, CELLS_PART));
		ObjectAddressSet(source, RelationRelationId, grid->source);
		recordDependencyOn(&cells, &source, DEPENDENCY_NORMAL);
		CommandCounterIncrement();
		tied = lappend_oid(tied, cells.objectId);
	}
	return tied;
}

void
cluster_untie_cells(List *tied)
{
	ListCell *cell;

	foreach(cell, tied)
	{
		CommandCounterIncrement();
		deleteDependencyRecordsForClass(RelationRelationId, lfirst_oid(cell),
										RelationRelationId, DEPENDENCY_NORMAL);
	}
}
