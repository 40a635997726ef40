/*
 * queries.c
 *		The master and the nearest rows of a distributed grid.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "cluster/cluster.h"

/* CellStorage.master_query.  It adds each cell's shard and nodes. */
char *
cluster_master_query(const Derived *grid, const char *plain_query)
{
	return psprintf(
		"SELECT master.*, shard_id, "
		"       (SELECT string_agg(nodename || ':' || nodeport, ',') "
		"        FROM pg_dist_shard_placement WHERE shardid = shard_id) AS node "
		"FROM (%s) AS master, "
		"     get_shard_id_for_distribution_column('%u', cell_id) AS shard_id",
		plain_query, derived_part(grid, CELLS_PART));
}

static void
read_size(TupleTableSlot *row, void *sizes)
{
	((NullableDatum *) sizes)[DatumGetInt32(row->tts_values[0])] =
		(NullableDatum){row->tts_values[1], false};
}

/*
 * Bytes by cell id.  A cell has no file of its own, so it gets its share of the
 * shard's.  Shards are measured over another connection, which would wait
 * forever for a lock of ours; then, or if the worker is down, sizes are null.
 */
NullableDatum *
cluster_cell_sizes(const Derived *grid)
{
	Oid cells = derived_part(grid, CELLS_PART);
	NullableDatum *sizes =
		palloc((MAX_STORED_CELLS + 1) * sizeof(NullableDatum));
	Maintenance saved;

	for (int32 cell = 0; cell <= MAX_STORED_CELLS; cell++)
		sizes[cell].isnull = true;
	if (holds_exclusive_lock(cells))
		return sizes;

	saved = maintenance_begin(GetUserId());
	visit_query(
		psprintf(
			"SELECT cell_id, (result::numeric * record_count "
			"                 / sum(record_count) OVER (PARTITION BY shardid))::bigint "
			"FROM %s.master('%u') "
			"JOIN run_command_on_shards('%u', 'SELECT pg_table_size(%%L)') "
			"  ON success AND shardid = get_shard_id_for_distribution_column('%u', cell_id)",
			INTERNAL_SCHEMA, derived_part(grid, STATE_PART), cells, cells),
		read_size, sizes);
	maintenance_end(saved);
	return sizes;
}

/*
 * CellStorage.nearest.  Each shard finds its k nearest by index, and Citus
 * merges them.
 */
void
cluster_nearest(Derived *grid, Datum geometry, int32 k, ReturnSetInfo *result)
{
	nearest_by_query(grid,
					 psprintf("%s WHERE %s AND %s",
							  relation_sql_name(derived_part(grid, CELLS_PART)),
							  STARTS_X_COLUMN, STARTS_Y_COLUMN),
					 geometry, k, result);
}
