/*
 * storage.c
 *		Copies in a table that Citus distributes, as a kind of cell storage.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/citus.h"
#include "base/compat.h"
#include "build/scan.h"
#include "cluster/cluster.h"

static bool is_preloaded = false;

static void
check_available(void)
{
	if (!citus_is_present())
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

/* Citus creates the shards as the owner, whoever builds the grid. */
static void
check_owner(Oid source)
{
	Oid schema = get_rel_namespace(source);
	Oid owner = owner_for_build(source);

	if (schema_aclcheck(schema, owner, ACL_CREATE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("role \"%s\" may not create objects in schema \"%s\"",
					   GetUserNameFromId(owner, false),
					   get_namespace_name(schema)),
				errdetail("The shards of a distributed grid are created by the "
						  "owner of its source."));
}

static void
check_can_distribute(Oid source)
{
	check_available();
	check_owner(source);
}

static void
follow_columns(Derived *grid, const SourceChange *change)
{
	citus_note_writer(GetUserId());
	copies_follow_columns(grid, change);
}

/* On shards, the index can be put back by itself. */
static bool
keeps_key_index(const Derived *grid)
{
	cluster_complete_indexes(grid);
	return true;
}

/* A dump has it as a plain table, which the next load distributes. */
static bool
take_over_table(const Derived *grid)
{
	return get_rel_relkind(derived_part(grid, CELLS_PART)) == RELKIND_RELATION;
}

/* The workers have no manifest, so there the view only loads the library. */
static char *
view_call(const Derived *grid)
{
	return pstrdup("load('pg_class')");
}

static const CellStorage cluster_storage = {
	COPIES_CALLBACKS,
	.kind.marker_setting = DISTRIBUTED_SETTING,
	.kind.writes_by_sql = true,
	.kind.publish = copies_publish,
	.kind.take_over = cluster_take_over,
	.kind.follow_columns = follow_columns,
	.nearest = cluster_nearest,
	.cell_sizes = cluster_cell_sizes,
	.master_query = cluster_master_query,
	.check_source = check_can_distribute,
	.view_call = view_call,
	.create_table = cluster_create_table,
	.take_over_table = take_over_table,
	.cell_tables = cluster_cell_tables,
	.clear_cells = cluster_clear_cells,
	.load_cells = cluster_load_cells,
	.apply_copies = cluster_apply_copies,
	.keeps_key_index = keeps_key_index,
};

/* Loaded by a query, we would be too late for that query's planner hook. */
void
cluster_init(void)
{
	is_preloaded =
		process_shared_preload_libraries_in_progress && citus_is_loaded();
	derived_register_kind(&cluster_storage.kind);
	if (citus_is_loaded())
		cluster_install_hooks();
}
