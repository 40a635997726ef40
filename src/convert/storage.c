/*
 * storage.c
 *		A table partitioned in place, as a kind of cell storage.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/varlena.h"

#include "base/relation.h"
#include "convert/routing/routing.h"
#include "derived/triggers.h"
#include "geometry/columns.h"
#include "nearest/nearest.h"

static void
follow_table(Derived *table)
{
	cells_follow_table(table);
	cell_keys_follow_table(table);
	keys_check_not_null(table);
	declarations_update(table);
}

static Oid
key_holder(const Derived *table)
{
	return derived_part(table, KEYS_PART);
}

/*
 * Keys that are stale cannot tell a duplicate.  Deleting is safe, and is how
 * one gets rid of duplicates.  While a cell lacks our triggers, a restore is
 * loading it, and the keys are checked when that ends.
 */
static void
pass_over(const Derived *derived, ChangeLog *log)
{
	if (!OidIsValid(derived_part(derived, KEYS_PART)) ||
		!triggers_are_complete(derived->source))
		return;
	if (changes_add_rows(log))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot enforce the keys of %s, which are out of date",
					   relation_sql_name(derived->source)),
				errhint("Run grid_refresh."));
}

static void
refuse_removal(const Derived *table, Removal removal)
{
	char *name = relation_sql_name(table->source);

	if (removal == REMOVAL_BY_CALL)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("%s is partitioned in place", name),
			errhint(
				"Use grid_revert to make it a plain table, or DROP TABLE."));
	if (removal == REMOVAL_BY_BUILD)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("%s is partitioned in place under that name", name),
				errhint("Pass name =>, or use grid_revert."));
	ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop an object that grid %s requires",
				   derived_sql_name(table)),
			errhint("Use grid_revert first."));
}

static Tiling
tiling(Derived *table)
{
	List *summaries = converted_summaries(table);
	Tiling found = {.method = "hilbert",
					.caption = "in place",
					.cell_count = list_length(summaries) - 1,
					.has_srid = true,
					.srid = pg_strtoint32(derived_setting(table, SRID_SETTING)),
					.extent = EMPTY_RECT};
	ListCell *cell;

	foreach(cell, summaries)
		rect_extend(&found.extent, &((CellSummary *) lfirst(cell))->bounds);
	return found;
}

static void
find_nearest(Derived *table, Datum geometry, int32 k, ReturnSetInfo *result)
{
	int count = cells_of(table)->ranges.count;
	NearestTable *tables = nearest_cells_regions(table, GetActiveSnapshot());

	repack_lock_cells(table, NULL);
	nearest_search(&(NearestQuery){.geometry = geometry,
								   .k = k,
								   .drift = grid_leeway(table).drift,
								   .geom_column = grid_geom_column(table),
								   .tables = tables,
								   .table_count = count},
				   result);
}

static CellTables
partitions(Derived *table)
{
	const Cells *cells = cells_of(table);

	return (CellTables){table->source, cells->ranges.count, cells->tables,
						cells->ids};
}

/* The indexes are the user's, who may have dropped them. */
static Oid
geometry_index(const Derived *table, Oid relid)
{
	Oid index = geometry_index_of(relid, grid_geom_column(table));

	/* The caller's own lock lasts only while it reads the cell. */
	UnlockRelationOid(relid, AccessShareLock);
	if (OidIsValid(index))
		UnlockRelationOid(index, AccessShareLock);
	return index;
}

/* Only the column's type keeps other SRIDs out of the cells. */
static bool
sole_srid(Derived *table, int32 *srid)
{
	*srid = declared_srid(table->source, grid_geom_column(table));
	if (*srid > 0)
		return true;
	*srid = pg_strtoint32(derived_setting(table, SRID_SETTING));
	return false;
}

/* It asks for as many cells as the table has now, besides cell 0. */
static char *
creation_call(Derived *table)
{
	List *ids;

	SplitIdentifierString(pstrdup(derived_setting(table, CELL_IDS_SETTING)),
						  ',', &ids);
	return derived_call_sql(table, "grid_convert",
							psprintf("cells => %d", list_length(ids) - 1));
}

const CellStorage converted_storage = {
	.kind.family = &grid_family,
	.kind.stored_name = "converted",
	.kind.public_roles = (const char *const[]){MASTER_VIEW_PART, GRID_VIEW_PART,
											   NEAREST_PART, NULL},
	.kind.source_view = GRID_VIEW_PART,
	.kind.required_settings =
		(const char *const[]){GEOM_COLUMN_SETTING, CELL_IDS_SETTING,
							  SRID_SETTING, REPLICA_IDENTITY_SETTING, NULL},
	.kind.partitions_source = true,
	.kind.is_restored = converted_is_restored,
	.kind.prepare_revival = converted_prepare_revival,
	.kind.refresh = converted_refresh,
	.kind.apply = converted_apply,
	.kind.publish = converted_publish,
	.kind.verify = converted_verify,
	.kind.follow_columns = converted_follow_columns,
	.kind.creation_call = creation_call,
	.kind.follow_table = follow_table,
	.kind.key_holder = key_holder,
	.kind.pass_over = pass_over,
	.kind.refuse_removal = refuse_removal,
	.kind.before_column_drop = revert_before_column_drop,
	.kind.before_drop = protect_before_drop,
	.kind.after_command = converted_after_command,
	.kind.after_rename = keys_follow_rename,
	.kind.check_write = orphan_check_write,
	.tiling = tiling,
	.summaries = converted_summaries,
	.nearest = find_nearest,
	.partitions = partitions,
	.visits = converted_visits,
	.geometry_index = geometry_index,
	.related_index = cells_related_index,
	.sole_srid = sole_srid,
	.estimate_rows = converted_estimate_rows,
};

/* Called once, when the library is loaded. */
void
convert_init(void)
{
	derived_register_kind(&converted_storage.kind);
	plans_init();
}
