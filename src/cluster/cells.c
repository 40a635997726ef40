/*
 * cells.c
 *		The cells table of a distributed grid: filling, indexing and dropping.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "base/citus.h"
#include "base/command.h"
#include "base/query.h"
#include "base/relation.h"
#include "cluster/cluster.h"
#include "derived/access.h"
#include "derived/source.h"
#include "derived/successor.h"

static char *
cells_name(const Derived *grid)
{
	return relation_sql_name(derived_part(grid, CELLS_PART));
}

/* CellStorage.create_table.  It is distributed with the first load. */
void
cluster_create_table(Derived *grid, Oid like)
{
	if (derived_is_successor(grid))
		cluster_check_replaceable(predecessor_of(grid));
	copies_create_table(grid, like, "");
}

/*
 * CellStorage.cell_tables.  No cell has a table of its own, so each is the
 * whole table.
 */
List *
cluster_cell_tables(const Derived *grid)
{
	const Layout *layout = grid_layout(unconstify(Derived *, grid));
	List *tables = NIL;

	for (int32 cell = 0; cell <= (layout ? layout->cell_count : 0); cell++)
		tables = lappend_oid(tables, derived_part(grid, CELLS_PART));
	return tables;
}

/* CellStorage.clear_cells. */
void
cluster_clear_cells(const Derived *grid, int32 cell_count)
{
	run_sql("TRUNCATE %s", cells_name(grid));
}

static bool
has_usual_shard_count(const Derived *grid)
{
	return query_rows(psprintf(
			   "SELECT FROM pg_dist_shard WHERE logicalrelid = '%u'::regclass "
			   "HAVING count(*) = current_setting('citus.shard_count')::int",
			   derived_part(grid, CELLS_PART))) != NIL;
}

/*
 * A grid on the same layout, or else one of the owner's, as "replace" may yet
 * put the two on one layout.  Not a user's table, which other roles use:
 * see "Roles" in the README.
 */
static const char *
colocation_partner(const Derived *grid, const Layout *layout)
{
	List *all = derived_in_database();
	const char *partner = "none";
	ListCell *cell;

	foreach(cell, all)
	{
		Derived *other = lfirst(cell);

		if (!grid_is_distributed(other) ||
			strcmp(other->store_name, grid->store_name) == 0)
			continue;
		if (layout && grid_layout(other) &&
			layout_equal(grid_layout(other), layout))
			return cells_name(other);
		if (derived_owner(other) == GetUserId() && has_usual_shard_count(other))
			partner = cells_name(other);
	}
	return partner;
}

/*
 * A worker cannot judge a reader by the source's policies.  So a policy that
 * shows nothing takes the place of the one that derived/grants.c would add, and
 * hooks.c keeps the roles that it applies to away from the shards.
 */
static void
distribute(const Derived *grid, const Layout *layout)
{
	char *cells = cells_name(grid);

	/*
	 * Citus would not tell the workers of a member, as a successor's table is.
	 */
	release_member(derived_part(grid, CELLS_PART));
	if (has_readers_policy(derived_part(grid, CELLS_PART)))
		run_sql("DROP POLICY %s ON %s", READERS_POLICY, cells);
	run_sql("CREATE POLICY %s ON %s USING (false)", READERS_POLICY, cells);

	/* Lets Citus move a shard while it is being written. */
	run_sql("ALTER TABLE %s REPLICA IDENTITY FULL", cells);
	run_sql("SELECT create_distributed_table(%s, 'cell_id', "
			"colocate_with => %s)",
			quote_literal_cstr(cells),
			quote_literal_cstr(colocation_partner(grid, layout)));
}

static char *
index_name(const Derived *grid, const char *suffix)
{
	return psprintf("%s_%s", grid->store_name, suffix);
}

/*
 * One of the cells' two indexes, or InvalidOid.  A successor's keep its name.
 */
Oid
cluster_index(const Derived *grid, const char *suffix)
{
	Relation cells =
		table_open(derived_part(grid, CELLS_PART), AccessShareLock);
	List *indexes = RelationGetIndexList(cells);
	ListCell *cell;

	table_close(cells, NoLock);
	foreach(cell, indexes)
	{
		char *name = get_rel_name(lfirst_oid(cell));

		if (strncmp(name, grid->store_name, strlen(grid->store_name)) == 0 &&
			strrchr(name, '_') && strcmp(strrchr(name, '_') + 1, suffix) == 0)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* Loading is faster without them, if the owner may create them again. */
static void
drop_indexes(const Derived *grid)
{
	const char *const suffixes[] = {GEOM_INDEX, KEY_INDEX};

	for (size_t i = 0; i < lengthof(suffixes); i++)
	{
		Oid index = cluster_index(grid, suffixes[i]);

		if (OidIsValid(index) && owner_may_create_beside(grid->source))
			run_sql("DROP INDEX %s", relation_sql_name(index));
	}
}

/*
 * A value's bytes may change on the way to a worker, so a row without a key is
 * indexed by the hashes that its types define, and not by row_hash().
 */
static char *
key_definition(const Derived *grid)
{
	List *names = primary_key_names(grid->source);
	List *columns = grid_source_columns(grid);
	Oid cells = derived_part(grid, CELLS_PART);
	ListCell *cell;

	if (names != NIL || !grid->live)
		return names != NIL ? quoted_names(names) : NULL;
	foreach(cell, columns)
	{
		Oid type = required_column(cells, lfirst(cell))->atttypid;

		if (OidIsValid(lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc))
			names = lappend(names, lfirst(cell));
	}
	return psprintf("hash_record(ROW(%s))", quoted_names(names));
}

/*
 * Create whichever index is missing, as the owner and as far as the owner may.
 */
void
cluster_complete_indexes(const Derived *grid)
{
	char *key = key_definition(grid);

	if (!owner_may_create_beside(grid->source))
		return;
	if (!OidIsValid(cluster_index(grid, GEOM_INDEX)))
		run_sql("CREATE INDEX %s ON %s USING gist (%s)",
				quote_identifier(index_name(grid, GEOM_INDEX)),
				cells_name(grid), quote_identifier(grid_geom_column(grid)));
	if (key && !OidIsValid(cluster_index(grid, KEY_INDEX)))
		run_sql("CREATE INDEX %s ON %s (%s)",
				quote_identifier(index_name(grid, KEY_INDEX)), cells_name(grid),
				key);
}

static void
read_count(TupleTableSlot *row, void *counts)
{
	((CellCount *) counts)[DatumGetInt32(row->tts_values[0])] =
		(CellCount){.copies = DatumGetInt64(row->tts_values[1]),
					.homes = DatumGetInt64(row->tts_values[2])};
}

/*
 * CellStorage.load_cells.  From a distributed source, Citus moves the rows from
 * worker to worker.
 */
CellCount *
cluster_load_cells(Derived *grid, const Layout *layout, int32 cell_count,
				   Oid rows_from, Progress *progress)
{
	char *cells = cells_name(grid);
	char *columns = quoted_names(grid_source_columns(grid));
	char *copies;
	CellCount *counts;

	if (layout == NULL && !grid_is_uncut(grid))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("distributed grid %s has no layout", derived_sql_name(grid)),
			errhint("Use grid_partition with replace => true."));
	citus_note_writer(GetUserId());
	maintenance_keep_text_exact();
	drop_indexes(grid);
	if (!table_is_distributed(derived_part(grid, CELLS_PART)))
		distribute(grid, layout);

	progress_phase(progress, "sending rows", 0);
	copies = grid_copies_sql(grid, layout, rows_from);
	run_sql(
		"INSERT INTO %s (%s, cell_id, starts_x, starts_y) SELECT %s, cell_id, starts_x, starts_y FROM %s",
		cells, columns, columns, copies);
	progress_phase(progress, "indexing and analyzing", 0);
	cluster_complete_indexes(grid);

	/* Citus cannot analyze shards that this transaction has written locally. */
	if (query_rows(psprintf(
			"SELECT FROM pg_dist_shard JOIN pg_dist_placement USING (shardid) WHERE logicalrelid = '%u'::regclass AND groupid = 0",
			derived_part(grid, CELLS_PART))) == NIL)
		run_sql("ANALYZE %s", cells);

	/*
	 * A live source is locked, and may be inside ALTER TABLE, during which
	 * Citus answers every query on a distributed table with no rows.
	 */
	UpdateActiveSnapshotCommandId();
	counts = palloc0((cell_count + 1) * sizeof(CellCount));
	visit_query(
		psprintf(
			"SELECT cell_id, count(*), count(*) FILTER (WHERE starts_x AND starts_y) FROM %s GROUP BY 1",
			grid->live ? copies : cells),
		read_count, counts);

	return counts;
}
