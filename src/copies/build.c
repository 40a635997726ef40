/*
 * build.c
 *		Building a grid: scan, assign, write, publish.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/extension.h"
#include "base/relation.h"
#include "build/survey.h"
#include "copies/copies.h"
#include "derived/access.h"
#include "derived/store.h"
#include "geometry/columns.h"
#include "serializable/predicate_locks.h"

/* Can this transaction give the grid that many cells? */
void
grid_check_cell_count(const Derived *grid, int64 cell_count)
{
	if (cell_count > MAX_STORED_CELLS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%lld cells exceed the limit of %d for a stored grid",
					   (long long) cell_count, MAX_STORED_CELLS),
				errhint("To count rows on a finer grid, group them by "
						"grid_home(grid_uniform(...), geom)."));
	if (cell_storage(grid)->check_cell_count)
		cell_storage(grid)->check_cell_count(grid, cell_count);
}

/* Rows are checked as they come, but a column's type can rule them all out. */
void
grid_check_srid(const Layout *layout, Oid relid, const char *column)
{
	int32 srid = declared_srid(relid, column);

	if (srid != 0 && srid != layout->srid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("layout has SRID %d, but column \"%s\" has SRID %d",
					   layout->srid, column, srid));
}

/*
 * False once the source has been brought to another SRID.  The caller is the
 * owner, and has locked the grid for a change.
 */
bool
grid_srid_still_fits(const Derived *grid, const Layout *layout)
{
	Maintenance saved = build_begin(grid->source, GetUserId(), grid->live);
	int32 srid = declared_srid(grid->source, grid_geom_column(grid));

	if (srid == 0)
	{
		Survey survey = survey_geometry(grid->source, grid_geom_column(grid), 0,
										progress_begin(derived_sql_name(grid)));

		srid = survey.has_srid ? survey.srid : layout->srid;
	}
	build_end(saved);
	return srid == layout->srid;
}

/* Create the tables that are missing, and empty the others. */
static void
prepare_tables(Derived *grid, Oid like, int32 cell_count)
{
	bool has_cells = OidIsValid(derived_part(grid, CELLS_PART));

	if (!has_cells)
		cell_storage(grid)->create_table(grid, like);
	if (!OidIsValid(derived_part(grid, STATE_PART)))
		storage_create_table(
			grid, STATE_PART,
			psprintf("layout %s.grid_layout", extension_schema_name()));
	if (!OidIsValid(derived_part(grid, COUNTS_PART)))
		storage_create_table(grid, COUNTS_PART, COUNTS_COLUMNS_SQL);
	derived_mirror_access(grid, GetUserId());
	if (has_cells)
	{
		/* A GridScan opens each cell only when it comes to it. */
		check_not_in_use(derived_part(grid, CELLS_PART), "rebuild");
		cell_storage(grid)->clear_cells(grid, cell_count);
		storage_truncate(list_make1_oid(derived_part(grid, COUNTS_PART)));
		grid_match_columns(grid, like);
	}
}

/*
 * Fill a new or existing grid from a relation that has the source's rows.
 * Call it between derived_build_begin() and build_end().  Without a layout, the
 * grid gets the cells that were asked for, and puts every row in BOXLESS_CELL.
 * Returns the counts by cell id, or NULL for an unfilled grid, which has no
 * cells.
 */
CellCount *
grid_build(Derived *grid, const Layout *layout, Oid rows_from,
		   Progress *progress)
{
	int64 cell_count = layout ? layout->cell_count : grid_planned_cells(grid);
	CellCount *counts = NULL;

	Assert(InSecurityRestrictedOperation() && ActiveSnapshotSet());
	grid_check_cell_count(grid, cell_count);
	if (derived_is_unfilled(grid))
		prepare_tables(grid, rows_from, -1);
	else
	{
		progress_phase(progress, "creating cells", 0);
		prepare_tables(grid, rows_from, (int32) cell_count);
		counts = cell_storage(grid)->load_cells(
			grid, layout, (int32) cell_count, rows_from, progress);
		counts_append(grid, counts, (int32) cell_count + 1);
	}
	derived_write_state(grid, &(Datum){PointerGetDatum(layout)},
						&(bool){layout == NULL});
	predicate_locks_note_build(grid);
	if (layout)
		grid_remember_layout(grid, layout);
	else if (derived_is_successor(grid))
		derived_set_setting(grid, UNCUT_SETTING, "true");
	grid_publish(grid, layout);
	return counts;
}

/*
 * Build again from the source, on this layout or, for NULL, on a new one by the
 * same method.  The caller has locked the grid for a change.
 */
void
grid_rebuild(Derived *grid, const Layout *layout)
{
	Progress *progress = progress_begin(derived_sql_name(grid));
	Maintenance saved = derived_build_begin(grid, derived_owner(grid));

	grid_check_columns(grid->source);
	geometry_column(grid->source, grid_geom_column(grid));
	if (layout == NULL && !derived_is_unfilled(grid))
	{
		/* A recut takes the place of the extent or layout that was given. */
		if (derived_setting(grid, EXTENT_SETTING) == NULL)
			derived_set_setting(grid, GIVEN_SETTING, NULL);
		layout = grid_make_layout(grid, grid->source, progress);
	}
	grid_build(grid, layout, grid->source, progress);
	build_end(saved);
}
