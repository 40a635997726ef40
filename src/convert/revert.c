/*
 * revert.c
 *		grid_revert() and grid_split(), which move a converted table's rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "build/statistics.h"
#include "catalog/access.h"
#include "catalog/source.h"
#include "catalog/store.h"
#include "convert/convert.h"
#include "sync/capture.h"

static Derived *
lock_converted(FunctionCallInfo fcinfo, const char *function)
{
	Oid target = required_relation(fcinfo, 0, "target");
	Derived *table = converted_table(target);

	PreventCommandIfReadOnly(function);
	if (table == NULL)
		table = derived_for_target(&grid_kind, target);
	if (table->kind != &converted_kind)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not partitioned in place",
					   relation_sql_name(table->source)));
	derived_check_owner(table);
	table = derived_lock_for_change(table, AccessExclusiveLock);

	check_not_in_use(table->source, function);
	return table;
}

/*
 * Subscribers know the table, not its cells.  The conversion has checked that
 * the caller owns these publications and that no other table is affected.
 */
void
publish_via_root(const Derived *table, bool is_on)
{
	const char *setting = derived_setting(table, PUBLICATIONS_SETTING);
	List *names = NIL;
	ListCell *cell;

	if (setting)
		SplitIdentifierString(pstrdup(setting), ',', &names);
	foreach(cell, names)
	{
		if (is_on ||
			query_rows(psprintf(
				"SELECT FROM %s.publications_of('%u') WHERE pubname = %s AND NOT has_partitioned",
				INTERNAL_SCHEMA, table->source,
				quote_literal_cstr(lfirst(cell)))))
			run_sql_as_installer(
				"ALTER PUBLICATION %s SET (publish_via_partition_root = %s)",
				quote_identifier(lfirst(cell)), is_on ? "true" : "false");
	}
}

static bool
has_index(Oid relid, const char *name)
{
	return name && OidIsValid(index_of(relid, name));
}

static void
put_back(const Derived *table, const char *options)
{
	char *name = relation_sql_name(table->source);
	const char *identity = derived_setting(table, REPLICA_IDENTITY_SETTING);
	const char *identity_index = derived_setting(table, REPLICA_INDEX_SETTING);
	const char *clustered = derived_setting(table, CLUSTERED_INDEX_SETTING);

	if (has_index(table->source, identity_index))
		identity = psprintf("USING INDEX %s", quote_identifier(identity_index));
	run_sql("ALTER TABLE %s REPLICA IDENTITY %s", name, identity);
	if (has_index(table->source, clustered))
		run_sql("ALTER TABLE %s CLUSTER ON %s", name,
				quote_identifier(clustered));
	if (options)
		run_sql("ALTER TABLE %s SET (%s)", name, options);
	publish_via_root(table, false);
}

PG_FUNCTION_INFO_V1(grid_revert);
Datum
grid_revert(PG_FUNCTION_ARGS)
{
	Derived *table = lock_converted(fcinfo, "grid_revert()");
	Oid source = table->source;
	Progress *progress = progress_begin(derived_sql_name(table));
	Maintenance saved = build_begin(source, derived_owner(table), true);
	Cells *cells = cells_read(table);
	char *options = storage_options_of(cells->tables[0]);
	CellWriter *writer;
	List *doomed = NIL;

	derived_check_no_user_views(table);
	writer =
		sort_rows(table, source, &cells->curve,
				  &(KeyRanges){1, (int64[]){OVERFLOW_KEY}}, &source, progress);
	for (int i = 0; i < cells->ranges.count; i++)
		doomed = lappend_oid(doomed, cells->tables[i]);
	drop_relations(doomed);
	if (derived_setting(table, ADDED_INDEX_SETTING))
		drop_index_of(source, derived_setting(table, ADDED_INDEX_SETTING));

	make_plain(source);
	keys_give_back(table);
	cell_writer_finish(writer, FULL_DETAIL, progress);
	put_back(table, options);
	derived_drop(table, DROP_RESTRICT);
	build_end(saved);
	PG_RETURN_VOID();
}

static int
position_of_cell(const Derived *table, const Cells *cells, int32 id)
{
	if (id == BOXLESS_CELL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cell 0 cannot be split"),
			errdetail(
				"It holds the shapes that are too large for a cell or have no box."),
			errhint(
				"To choose a new margin, use grid_revert and grid_convert."));
	for (int i = 0; i < cells->ranges.count; i++)
	{
		if (cells->ids[i] == id)
			return i;
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("%s has no cell %d", relation_sql_name(table->source), id));
}

static int64
median_key(const Derived *table, const Cells *cells, int position,
		   Progress *progress)
{
	Survey survey =
		survey_geometry(cells->tables[position], grid_geom_column(table),
						sample_size_for(MAX_DEFAULT_CELLS), progress);
	KeyRanges halves = curve_cut(&cells->curve, &survey.sample, 2);

	if (halves.count < 3)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cell %d cannot be split, since its rows are all in one place",
				cells->ids[position]));
	return halves.starts[2];
}

/* The lower half keeps the id. */
static void
split(Derived *table, Cells *cells, int position, Progress *progress)
{
	int count = cells->ranges.count;
	int64 starts[] = {cells->ranges.starts[position],
					  median_key(table, cells, position, progress),
					  position + 1 < count ? cells->ranges.starts[position + 1]
										   : NO_END};
	int32 *ids = repalloc(cells->ids, (count + 1) * sizeof(int32));
	Oid old_cell = cells->tables[position];
	char *options = storage_options_of(old_cell);
	Oid halves[2];
	CellWriter *writer = sort_rows(table, old_cell, &cells->curve,
								   &(KeyRanges){2, starts}, halves, progress);

	memmove(ids + position + 2, ids + position + 1,
			(count - position - 1) * sizeof(int32));
	ids[position + 1] = cells->id_limit;
	cells_save_ids(table, ids, count + 1);

	drop_relations(list_make1_oid(old_cell));
	for (int i = 0; i < 2; i++)
		halves[i] = cell_create(table, ids[position + i], starts[i],
								starts[i + 1], options);
	capture_install(table->source);
	cell_writer_finish(writer, FULL_DETAIL, progress);

	counts_forget(table, ids[position]);
	for (int i = 0; i < 2; i++)
		count_rows(table, cells_read(table), halves[i], progress);
	converted_publish(table);
}

PG_FUNCTION_INFO_V1(grid_split);
Datum
grid_split(PG_FUNCTION_ARGS)
{
	Derived *table = lock_converted(fcinfo, "grid_split()");
	Cells *cells = cells_read(table);
	Maintenance saved;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("cell_id must not be null"));
	check_cell_count(table->source, cells->ranges.count);

	saved = build_begin(table->source, derived_owner(table), true);
	split(table, cells, position_of_cell(table, cells, PG_GETARG_INT32(1)),
		  progress_begin(derived_sql_name(table)));
	build_end(saved);
	PG_RETURN_INT32(cells->id_limit);
}
