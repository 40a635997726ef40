/*
 * load.c
 *		Filling the local cell tables from the source.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/relation.h"
#include "build/scan.h"
#include "build/statistics.h"
#include "build/workers.h"
#include "grid/grid.h"
#include "grid/load.h"
#include "layout/hilbert.h"

typedef struct CopyLoader
{
	const Oid *tables;
	CopyMaker *maker;
	CellWriter *writer;
	Rect *bounds; /* by cell id */
	CellCount *counts;
} CopyLoader;

static void
load_row(TupleTableSlot *row, void *arg)
{
	CopyLoader *loader = arg;
	CopyMaker *maker = loader->maker;

	for (copies_begin(maker, row); copies_next(maker);)
	{
		int32 cell = maker->placement.cell;

		cell_count_add(&loader->counts[cell], &maker->placement, 1);
		if (!OidIsValid(loader->tables[cell]))
			continue;
		cell_writer_add(loader->writer, cell,
						cell == BOXLESS_CELL
							? 0
							: hilbert_code(&loader->bounds[cell], &maker->box),
						maker->values, maker->nulls, NULL);
	}
}

/*
 * Read the whole source in the active snapshot, and write the copies that
 * belong in this process's tables.  They all pass through one sort.
 */
LoadTotals
load_share(const CellLoad *load, int participants, Progress *progress)
{
	const char *geom_column = NameStr(load->geom_column);
	List *names = copied_columns(load->cells);
	CopyLoader loader = {
		.tables = load->tables,
		.maker = copy_maker_create(load->cells, geom_column, load->layout,
								   columns_named(load->source, names)),
		.writer = cell_writer_begin(relation_columns(load->cells),
									get_attnum(load->cells, geom_column),
									load->tables, load->length, participants),
		.bounds = palloc(load->length * sizeof(Rect)),
		.counts = palloc0(load->length * sizeof(CellCount)),
	};
	LoadTotals totals;

	for (int32 cell = 1; load->layout && cell < load->length; cell++)
		loader.bounds[cell] = layout_cell_bounds(load->layout, cell);

	scan_relation(load->source, quoted_names(names), progress, load_row,
				  &loader);
	totals = (LoadTotals){progress->done, loader.counts, loader.maker->leeway};
	cell_writer_write(loader.writer, load->written, progress);
	return totals;
}

/*
 * Like an index, a live grid is planned by its source's statistics, and its
 * cells table by its own.  Only where the cells are few does the server plan
 * each, and need theirs.
 */
static double
detail_of_cells(const Derived *grid, int count)
{
	return grid->live && !cells_fit_locks(cell_storage(grid), count, 0)
			   ? NO_DETAIL
			   : MINOR_DETAIL;
}

/* CellStorage.load_cells */
CellCount *
local_load_cells(Derived *grid, const Layout *layout, int32 cell_count,
				 Oid rows_from, Progress *progress)
{
	CellLoad load = {
		.source = rows_from,
		.cells = derived_part(grid, CELLS_PART),
		.layout = layout,
		.length = cell_count + 1,
		.tables = local_complete_cells(grid, cell_count),
		.written = palloc0((cell_count + 1) * sizeof(WrittenTable)),
	};
	int workers = layout ? workers_for_build(rows_from) : 0;
	LoadTotals totals;

	/* No cell has two writers. */
	workers = Min(workers, cell_count - 1);
	namestrcpy(&load.geom_column, grid_geom_column(grid));
	progress_phase(progress, "assigning rows", estimated_rows(rows_from));
	totals = workers > 0 ? load_in_parallel(&load, workers, progress)
						 : load_share(&load, 1, progress);
	grid_note_leeway(grid, totals.leeway);

	complete_written_cells(load.tables, load.written, load.length,
						   detail_of_cells(grid, load.length), progress);

	progress_phase(progress, "publishing", 0);
	analyze_like(load.cells, load.length, rows_from, totals.rows);
	return totals.counts;
}
