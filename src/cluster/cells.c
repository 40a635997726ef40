/*
 * cells.c
 *		The cells table of a distributed grid: filling, reading and dropping.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/policy.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/source.h"
#include "catalog/store.h"
#include "cluster/cluster.h"
#include "geometry/postgis.h"

static char *
cells_name(const Derived *grid)
{
	return relation_sql_name(derived_part(grid, CELLS_PART));
}

/* Lets the workers measure.  All null for a shape without a usable box. */
PG_FUNCTION_INFO_V1(gridindex_finite_box);
Datum
gridindex_finite_box(PG_FUNCTION_ARGS)
{
	TupleDesc result;
	Geom geom;
	Rect box;
	bool no_x;
	bool no_y;

	geom_open(&geom, PG_GETARG_DATUM(0));
	if (!geom_box(&geom, &box))
		PG_RETURN_NULL();
	if (!rect_is_finite(&box))
		box = geom_finite_box(&geom);
	no_x = box.xmin > box.xmax;
	no_y = box.ymin > box.ymax;

	get_call_result_type(fcinfo, NULL, &result);
	return HeapTupleGetDatum(heap_form_tuple(
		result,
		(Datum[]){Int32GetDatum(geom.srid), Float8GetDatum(box.xmin),
				  Float8GetDatum(box.ymin), Float8GetDatum(box.xmax),
				  Float8GetDatum(box.ymax)},
		(bool[]){false, no_x, no_y, no_x, no_y}));
}

static void
read_totals(TupleTableSlot *row, void *arg)
{
	Survey *survey = arg;
	const Datum *values = row->tts_values;

	survey->rows = DatumGetInt64(values[0]);
	survey->has_srid = !row->tts_isnull[1];
	survey->srid = DatumGetInt32(values[1]);
	if (survey->has_srid && survey->srid != DatumGetInt32(values[2]))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the geometry column mixes SRID %d and SRID %d",
				   survey->srid, DatumGetInt32(values[2])),
			errhint("Bring it to one SRID with ST_Transform or ST_SetSRID."));
	if (!row->tts_isnull[3] && !row->tts_isnull[4])
		survey->extent =
			(Rect){DatumGetFloat8(values[3]), DatumGetFloat8(values[4]),
				   DatumGetFloat8(values[5]), DatumGetFloat8(values[6])};
}

static void
sample_box(TupleTableSlot *row, void *sampler)
{
	const Datum *sides = row->tts_values;

	sampler_add(sampler,
				&(Rect){DatumGetFloat8(sides[0]), DatumGetFloat8(sides[1]),
						DatumGetFloat8(sides[2]), DatumGetFloat8(sides[3])});
}

/* Like survey_geometry(), but only totals and a sample leave the workers. */
Survey
cluster_survey(Oid relid, const char *column, int32 sample_size)
{
	char *boxes = psprintf("%s AS source, %s.finite_box(source.%s) AS b",
						   relation_sql_name(relid), INTERNAL_SCHEMA,
						   quote_identifier(column));
	Survey survey = {.extent = EMPTY_RECT};
	Sampler *sampler;

	visit_query(
		psprintf(
			"SELECT count(*), min(b.srid), max(b.srid), min(b.x1), min(b.y1), max(b.x2), max(b.y2) FROM %s",
			boxes),
		read_totals, &survey);
	if (sample_size == 0)
		return survey;

	sampler = sampler_begin(sample_size);
	visit_query(
		psprintf(
			"SELECT b.x1, b.y1, b.x2, b.y2 FROM %s WHERE b.x1 IS NOT NULL AND b.y1 IS NOT NULL "
			"ORDER BY hashfloat8extended(b.x1 + b.x2, hashfloat8(b.y1 + b.y2)), 1, 2, 3, 4 LIMIT %d",
			boxes, sample_size),
		sample_box, sampler);
	survey.sample = sampler_finish(sampler);
	return survey;
}

/* Citus has no way to delete just one of several equal rows. */
void
cluster_check_key(const Derived *grid)
{
	Oid index = primary_key_index(key_holder_of(grid->source));

	if (grid->live &&
		(!OidIsValid(index) ||
		 query_rows(psprintf(
			 "SELECT FROM pg_index WHERE indexrelid = %u AND indimmediate",
			 index)) == NIL))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"distributed grid %s needs a primary key on its source that is not deferrable",
				derived_sql_name(grid)));
}

void
cluster_clear_cells(const Derived *grid)
{
	run_sql("TRUNCATE %s", cells_name(grid));
	storage_truncate(list_make1_oid(derived_part(grid, COUNTS_PART)));
}

/* A grid on the same layout, or else Citus's default group for integer keys. */
static const char *
colocation_partner(const Derived *grid, const Layout *layout)
{
	List *all = derived_in_database();
	ListCell *cell;

	foreach(cell, all)
	{
		Derived *other = lfirst(cell);

		if (grid_is_distributed(other) && other->manifest != grid->manifest &&
			grid_layout(other) && layouts_are_equal(grid_layout(other), layout))
			return cells_name(other);
	}
	return "default";
}

/* Citus writes with COPY, which is not for a role under row-level security. */
void
refuse_forced_row_security(const Derived *grid)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("distributed grid %s cannot have a source with FORCE ROW "
				   "LEVEL SECURITY",
				   derived_sql_name(grid)));
}

/*
 * A worker cannot judge a reader by the source's policies.  So a policy that
 * shows nothing takes the place of the one that catalog/grants.c would add, and
 * hooks.c turns away the roles that it applies to.
 */
static void
distribute(const Derived *grid, const Layout *layout)
{
	Oid relid = derived_part(grid, CELLS_PART);
	char *cells = cells_name(grid);

	if (query_rows(psprintf(
			"SELECT FROM pg_class WHERE oid = %u AND relforcerowsecurity",
			relid)) != NIL)
		refuse_forced_row_security(grid);
	if (OidIsValid(get_relation_policy_oid(relid, "source_readers", true)))
		run_sql("DROP POLICY source_readers ON %s", cells);
	run_sql("CREATE POLICY source_readers ON %s USING (false)", cells);
	run_sql(
		"SELECT create_distributed_table(%s, 'cell_id', colocate_with => %s)",
		quote_literal_cstr(cells),
		quote_literal_cstr(colocation_partner(grid, layout)));
}

static char *
index_name(const Derived *grid, const char *suffix)
{
	return psprintf("%s_%s", grid->store_name, suffix);
}

static void
drop_indexes(const Derived *grid)
{
	const char *const suffixes[] = {GEOM_INDEX, KEY_INDEX};

	for (size_t i = 0; i < lengthof(suffixes); i++)
	{
		Oid index = index_of(derived_part(grid, CELLS_PART),
							 index_name(grid, suffixes[i]));

		if (OidIsValid(index))
			run_sql("DROP INDEX %s", relation_sql_name(index));
	}
}

static void
create_indexes(const Derived *grid)
{
	List *key = primary_key_names(grid->source);

	run_sql("CREATE INDEX %s ON %s USING gist (%s)",
			quote_identifier(index_name(grid, GEOM_INDEX)), cells_name(grid),
			quote_identifier(grid_geom_column(grid)));
	if (key != NIL)
		run_sql("CREATE INDEX %s ON %s (%s)",
				quote_identifier(index_name(grid, KEY_INDEX)), cells_name(grid),
				quoted_names(key));
}

static void
read_count(TupleTableSlot *row, void *counts)
{
	((CellCount *) counts)[DatumGetInt32(row->tts_values[0])] =
		(CellCount){.copies = DatumGetInt64(row->tts_values[1]),
					.homes = DatumGetInt64(row->tts_values[2])};
}

/* From a distributed source, Citus moves the rows from worker to worker. */
CellCount *
cluster_load_cells(const Derived *grid, const Layout *layout, Oid rows_from,
				   Progress *progress)
{
	char *cells = cells_name(grid);
	char *columns = quoted_names(grid_source_columns(grid));
	char *copies;
	CellCount *counts;

	if (layout == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("distributed grid %s has no layout", derived_sql_name(grid)),
			errhint("Use grid_partition with replace => true."));
	drop_indexes(grid);
	if (!table_is_distributed(derived_part(grid, CELLS_PART)))
		distribute(grid, layout);

	progress_phase(progress, "sending rows", 0);
	copies = psprintf("%s AS source, %s.placements(%s, source.%s)",
					  relation_sql_name(rows_from), INTERNAL_SCHEMA,
					  quote_literal_cstr(layout_to_text(layout)),
					  quote_identifier(grid_geom_column(grid)));
	run_sql(
		"INSERT INTO %s (%s, cell_id, starts_x, starts_y) SELECT %s, cell_id, starts_x, starts_y FROM %s",
		cells, columns, columns, copies);
	progress_phase(progress, "indexing and analyzing", 0);
	create_indexes(grid);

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
	counts = palloc0((layout->cell_count + 1) * sizeof(CellCount));
	visit_query(
		psprintf(
			"SELECT cell_id, count(*), count(*) FILTER (WHERE starts_x AND starts_y) FROM %s GROUP BY 1",
			grid->live ? copies : cells),
		read_count, counts);
	counts_append(grid, counts, layout->cell_count + 1);
	return counts;
}

/* Citus removes the shards only when a DROP command removes the table. */
void
cluster_drop_cells(const Derived *grid, DropBehavior behavior)
{
	if (get_rel_name(derived_part(grid, CELLS_PART)))
		run_sql("DROP TABLE %s %s", cells_name(grid),
				behavior == DROP_CASCADE ? "CASCADE" : "RESTRICT");
}

/*
 * Adds each cell's shard and nodes.  A cell has no file of its own, so its
 * size is its share of the shard's.
 */
char *
cluster_master_query(const Derived *grid, const char *plain_query)
{
	Oid cells = derived_part(grid, CELLS_PART);

	return psprintf(
		"SELECT cell_id, x1, y1, x2, y2, record_count, "
		"  ((SELECT max(shard_size) FROM citus_shards WHERE shardid = shard_id) * record_count "
		"   / sum(record_count) OVER (PARTITION BY shard_id))::bigint AS size_bytes, "
		"  partition_name, home_count, geom, shard_id, "
		"  (SELECT string_agg(nodename || ':' || nodeport, ',') "
		"   FROM pg_dist_shard_placement WHERE shardid = shard_id) AS node "
		"FROM (%s) AS master, get_shard_id_for_distribution_column('%u', cell_id) AS shard_id",
		plain_query, cells);
}

static void
return_row(TupleTableSlot *row, void *arg)
{
	ReturnSetInfo *result = arg;

	tuplestore_putvalues(result->setResult, result->setDesc, row->tts_values,
						 row->tts_isnull);
}

/* Each shard finds its k nearest by index, and Citus merges them. */
void
cluster_nearest(const Derived *grid, Datum geometry, int32 k,
				ReturnSetInfo *result)
{
	ParamListInfo parameters = makeParamList(1);
	Oid type = postgis_geometry_type();
	int guc_level = NewGUCNestLevel();

	/* Citus has no generic plan for a query on several shards. */
	maintenance_set("plan_cache_mode", "force_custom_plan");
	parameters->params[0] =
		(ParamExternData){geometry, false, PARAM_FLAG_CONST, type};
	SPI_connect();
	visit_plan(
		SPI_prepare_cursor(
			psprintf(
				"SELECT * FROM %s ORDER BY %s OPERATOR(%s.<->) $1 LIMIT %d",
				relation_sql_name(derived_part(grid, GRID_VIEW_PART)),
				quote_identifier(grid_geom_column(grid)), postgis_schema_name(),
				k),
			1, &type, 0),
		parameters, return_row, result);
	SPI_finish();
	AtEOXact_GUC(true, guc_level);
}
