/*
 * convert.c
 *		grid_convert(): from a plain table to one partitioned in place.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/arguments.h"
#include "base/command.h"
#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "build/statistics.h"
#include "build/survey.h"
#include "convert/convert.h"
#include "derived/source.h"
#include "derived/triggers.h"
#include "geometry/columns.h"

enum
{
	ARG_SOURCE,
	ARG_CELLS,
	ARG_GEOM_COLUMN,
	ARG_NAME,
	ARG_DRY_RUN
};

/* The columns of conversion_plan(). */
enum
{
	PLAN_OBJECT,
	PLAN_ACTION,
	PLAN_BLOCKS
};

/* The rows decide how many cells there are, so name the most there can be. */
static char *
cell_names_sql(const Derived *table, int32 most_cells)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int32 id = 0; id <= most_cells; id++)
		appendStringInfo(
			&names, "%s%s", id > 0 ? ", " : "",
			quote_literal_cstr(public_part_name(table->name, cell_role(id))));
	return names.data;
}

static List *
conversion_plan(const Derived *table, int32 most_cells)
{
	const char *index = derived_setting(table, ADDED_INDEX_SETTING);
	Maintenance saved = maintenance_begin(GetUserId());
	List *plan = query_rows(psprintf(
		"SELECT * FROM %s.conversion_plan('%u', %s, %s, %s, %s, %s, ARRAY[%s]::name[])",
		INTERNAL_SCHEMA, table->source,
		quote_literal_cstr(grid_geom_column(table)),
		quote_literal_cstr(public_part_name(table->name, MASTER_VIEW_PART)),
		quote_literal_cstr(public_part_name(table->name, GRID_VIEW_PART)),
		quote_literal_cstr(public_part_name(table->name, NEAREST_PART)),
		index ? quote_literal_cstr(index) : "NULL",
		cell_names_sql(table, most_cells)));

	maintenance_end(saved);
	return plan;
}

static void
check_no_blockers(const Derived *table, List *plan)
{
	StringInfoData blockers;
	ListCell *cell;

	initStringInfo(&blockers);
	foreach(cell, plan)
	{
		List *step = lfirst(cell);

		if (strcmp(list_nth(step, PLAN_BLOCKS), "t") == 0)
			appendStringInfo(&blockers, "%s%s %s", blockers.len > 0 ? "\n" : "",
							 (char *) list_nth(step, PLAN_OBJECT),
							 (char *) list_nth(step, PLAN_ACTION));
	}
	if (blockers.len > 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot partition %s in place",
				   relation_sql_name(table->source)),
			errdetail_internal("%s", blockers.data),
			errhint(
				"Remove these, or use grid_partition, which leaves the table as it is."));
}

/* What a partitioned table cannot keep goes into the settings. */
static void
set_aside(Derived *table)
{
	List *facts = linitial(query_rows(psprintf(
		"SELECT CASE relreplident WHEN 'd' THEN 'DEFAULT' WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END, "
		"       (SELECT x.relname FROM pg_index JOIN pg_class AS x ON x.oid = indexrelid "
		"        WHERE indrelid = c.oid AND indisreplident), "
		"       (SELECT x.relname FROM pg_index JOIN pg_class AS x ON x.oid = indexrelid "
		"        WHERE indrelid = c.oid AND indisclustered), "
		"       (SELECT string_agg(quote_ident(pubname), ', ') FROM %s.publications_of(c.oid) WHERE NOT pubviaroot) "
		"FROM pg_class AS c WHERE oid = %u",
		INTERNAL_SCHEMA, table->source)));

	derived_set_setting(table, REPLICA_IDENTITY_SETTING, linitial(facts));
	derived_set_setting(table, REPLICA_INDEX_SETTING, lsecond(facts));
	derived_set_setting(table, CLUSTERED_INDEX_SETTING, lthird(facts));
	derived_set_setting(table, PUBLICATIONS_SETTING, lfourth(facts));
	run_sql("ALTER TABLE %s SET WITHOUT CLUSTER, REPLICA IDENTITY FULL",
			relation_sql_name(table->source));
}

static void
choose_geometry_index(Derived *table)
{
	const char *column = grid_geom_column(table);

	if (!OidIsValid(geometry_index_of(table->source, column)))
		derived_set_setting(
			table, ADDED_INDEX_SETTING,
			ChooseRelationName(get_rel_name(table->source), column, "idx",
							   get_rel_namespace(table->source), false));
}

static void
add_geometry_index(const Derived *table)
{
	const char *name = derived_setting(table, ADDED_INDEX_SETTING);

	if (name)
		run_sql("CREATE INDEX %s ON %s USING gist (%s)", quote_identifier(name),
				relation_sql_name(table->source),
				quote_identifier(grid_geom_column(table)));
}

/* Within move_begin().  0 cells: as many as suit the table. */
static void
convert(Derived *table, int32 cell_count, Progress *progress)
{
	Oid source = table->source;
	Survey survey = survey_geometry(
		source, grid_geom_column(table),
		sample_size_for(cell_count > 0 ? cell_count : MAX_DEFAULT_CELLS),
		progress);
	int32 srid = survey.has_srid
					 ? survey.srid
					 : declared_srid(source, grid_geom_column(table));
	int32 wanted =
		cell_count > 0 ? cell_count : layout_default_cell_count(survey.rows);
	Curve curve = curve_for(&survey.sample, srid, wanted);
	KeyRanges ranges = curve_cut(&curve, &survey.sample, wanted);
	Oid *cells = palloc(ranges.count * sizeof(Oid));
	int32 *ids = palloc(ranges.count * sizeof(int32));
	char *options = storage_options_of(source);
	CellWriter *writer = sort_versions(table, &curve, &ranges, cells, progress);
	List *stand_ins;
	ListCell *cell;

	progress_phase(progress, "creating cells", 0);
	derived_set_setting(table, SRID_SETTING, psprintf("%d", srid));
	converted_create_tables(table);
	set_aside(table);
	stand_ins = keys_take_over(table);
	make_partitioned(source, grid_geom_column(table), &curve);
	foreach(cell, stand_ins)
		run_sql("%s", (char *) lfirst(cell));
	add_geometry_index(table);

	for (int i = 0; i < ranges.count; i++)
	{
		ids[i] = i;
		cells[i] =
			cell_create(table, i, ranges.starts[i],
						i + 1 < ranges.count ? ranges.starts[i + 1] : NO_END,
						source, options);
	}
	cells_save_ids(table, ids, ranges.count);
	triggers_install(source);
	publish_via_root(table, true);

	cell_writer_finish(writer, FULL_DETAIL, progress);
	converted_fill(table, progress);
	analyze_table(source, FULL_DETAIL);
}

PG_FUNCTION_INFO_V1(grid_convert);
Datum
grid_convert(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Oid source = required_relation(fcinfo, ARG_SOURCE, "source");
	int32 cell_count = PG_ARGISNULL(ARG_CELLS) ? 0 : PG_GETARG_INT32(ARG_CELLS);
	int32 most_cells = cell_count > 0 ? cell_count : MAX_DEFAULT_CELLS;
	bool is_dry_run = optional_flag(fcinfo, ARG_DRY_RUN);
	const char *name = optional_text(fcinfo, ARG_NAME);
	Derived *table;
	List *plan;
	ListCell *cell;

	if (!PG_ARGISNULL(ARG_CELLS) && cell_count < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cells must be at least 1"));
	extension_check_updated();
	check_source(source);
	if (!is_dry_run)
	{
		PreventCommandIfReadOnly("grid_convert()");
		progress_show(source, NULL, false);
	}
	LockRelationOid(source, is_dry_run ? AccessShareLock : AccessExclusiveLock);
	if (!is_dry_run)
		check_not_in_use(source, "grid_convert()");
	check_cell_count(source, most_cells);

	table =
		derived_new(&converted_storage.kind, source,
					checked_prefix(name ? name : get_rel_name(source)), true);
	derived_set_setting(
		table, GEOM_COLUMN_SETTING,
		NameStr(geometry_column(source, optional_text(fcinfo, ARG_GEOM_COLUMN))
					->attname));
	choose_geometry_index(table);
	plan = conversion_plan(table, most_cells);

	if (!is_dry_run)
	{
		Maintenance saved;

		check_no_blockers(table, plan);
		saved = move_begin(source, relation_owner(source));
		convert(table, cell_count, progress_begin(derived_sql_name(table)));
		move_end(source, saved);
	}

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, plan)
		tuplestore_putvalues(
			result->setResult, result->setDesc,
			(Datum[]){CStringGetTextDatum(list_nth(lfirst(cell), PLAN_OBJECT)),
					  CStringGetTextDatum(list_nth(lfirst(cell), PLAN_ACTION))},
			(bool[]){false, false});
	return (Datum) 0;
}
