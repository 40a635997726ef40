/*
 * split.c
 *		grid_split(): dividing one cell of a converted table.
 *
 * The cell keeps its table, and the upper half of its rows moves to a new one
 * as by DELETE and INSERT.  So pg_dump, if its snapshot is older, finds the old
 * bounds in the catalogs and all the rows in the cells that it knows.
 */
#include "postgres.h"

#include "storage/lmgr.h"

#include "base/arguments.h"
#include "base/relation.h"
#include "build/statistics.h"
#include "build/survey.h"
#include "convert/convert.h"
#include "derived/access.h"
#include "derived/triggers.h"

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
	Oid lower = cells->tables[position];
	Oid upper = InvalidOid;
	int64 middle = median_key(table, cells, position, progress);
	int64 end =
		position + 1 < count ? cells->ranges.starts[position + 1] : NO_END;
	int32 *ids = repalloc(cells->ids, (count + 1) * sizeof(int32));
	CellWriter *writer =
		take_rows_from(table, lower, &cells->curve, middle, &upper, progress);

	memmove(ids + position + 2, ids + position + 1,
			(count - position - 1) * sizeof(int32));
	ids[position + 1] = cells->id_limit;
	cells_save_ids(table, ids, count + 1);

	narrow_partition(lower, middle);
	upper = cell_create(table, cells->id_limit, middle, end, lower,
						storage_options_of(lower));
	triggers_install(table->source);
	cell_writer_finish(writer, FULL_DETAIL, progress);
	analyze_table(lower, FULL_DETAIL);

	counts_forget(table, ids[position]);
	count_rows(table, cells_read(table), lower, progress);
	count_rows(table, cells_read(table), upper, progress);
	keys_follow_split(table, upper, ids[position], cells->id_limit, progress);
	converted_finish_build(table);
}

PG_FUNCTION_INFO_V1(grid_split);
Datum
grid_split(PG_FUNCTION_ARGS)
{
	Derived *table = lock_converted(fcinfo, "grid_split()");
	Cells *cells = cells_read(table);
	int position = position_of_cell(
		table, cells, DatumGetInt32(required_argument(fcinfo, 1, "cell_id")));
	Maintenance saved;

	check_cell_count(table->source, cells->ranges.count);
	LockRelationOid(cells->tables[position], AccessExclusiveLock);
	check_not_in_use(cells->tables[position], "grid_split()");
	saved = move_begin(table->source, derived_owner(table));
	check_cells_are_unpublished(table->source);
	constraints_release_cells(table->source);
	check_cell_is_bare(cells->tables[position]);
	split(table, cells, position, progress_begin(derived_sql_name(table)));
	move_end(table->source, saved);
	PG_RETURN_INT32(cells->id_limit);
}
