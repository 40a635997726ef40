/*
 * storage.h
 *		The table of callbacks that each kind of cell storage fills in.
 *
 * Three kinds exist: local copies (grid/), a table partitioned in place
 * (convert/) and copies on Citus (cluster/).  To add one, fill in a CellStorage
 * in a folder of its own, register it, and call that from _PG_init().
 */
#ifndef GRIDINDEX_CELLS_STORAGE_H
#define GRIDINDEX_CELLS_STORAGE_H

#include "nodes/execnodes.h"
#include "nodes/pathnodes.h"

#include "build/progress.h"
#include "cells/cells.h"
#include "clauses/windows.h"

/* The function in a view's condition that keeps one copy of each row. */
#define EACH_ROW_ONCE "each_row_once"

/* How a grid's cells divide the plane. */
typedef struct Tiling
{
	const char *method;	 /* as grid_tables shows it */
	const char *caption; /* as a picture shows it */
	int32 cell_count;	 /* without cell 0 */
	bool has_srid;
	int32 srid;
	Rect extent;
	const Layout *layout; /* NULL if the cells follow none */
} Tiling;

/* A cell that a window needs, and the flags that a copy must have there. */
typedef struct CellVisit
{
	int32 cell;
	Oid table;
	Datum key; /* any value of the partition key that leads to the table */
	bool needs_starts_x;
	bool needs_starts_y;
	bool is_covered; /* the window holds the cell, so its index is of no use */
} CellVisit;

/* The cells of a grid, in the order of the partitions. */
typedef struct CellTables
{
	Oid parent;
	int count;
	const Oid *tables;
	const int32 *ids;
} CellTables;

/* The sums of some cells, as last vacuumed or analyzed. */
typedef struct TableSize
{
	double rows;
	double pages;
	double all_visible_pages;
	bool has_one_layout; /* a column has the same number in all of them */
} TableSize;

/* A copy of a changed row, on its way into or out of a cell. */
typedef struct Copy
{
	bool remove;
	int32 cell;
	uint64 order;  /* Hilbert code; for removals, a hash that groups equals */
	HeapTuple row; /* with the columns of the cells table */
} Copy;

typedef struct CellStorage
{
	DerivedKind kind; /* must be first */

	/*
	 * If true, a row is in every cell that its box touches, and cell 0 has the
	 * rows without a box.  If false, a row is in one cell, the cells' bounds
	 * may overlap, and cell 0 may hold any row.
	 */
	bool holds_copies;

	/*
	 * Reading.  The caller has opened the grid for a query, and the answers are
	 * those of the active snapshot, in the current memory context.
	 */

	Tiling (*tiling)(Derived *grid);

	/* A CellSummary for each cell, empty or not, starting with cell 0. */
	List *(*summaries)(Derived *grid);

	/* Put the k rows nearest to a geometry in a materialized result. */
	void (*nearest)(Derived *grid, Datum geometry, int32 k,
					ReturnSetInfo *result);

	/* Optional: bytes by cell id, if the cells are no tables of their own. */
	NullableDatum *(*cell_sizes)(const Derived *grid);

	/* Optional: a query that adds columns to the master view's. */
	char *(*master_query)(const Derived *grid, const char *plain_query);

	/*
	 * Planning.  These are needed if the cells are partitions of a local table,
	 * on which the caller holds a lock.
	 */

	CellTables (*partitions)(Derived *grid);

	/* The CellVisits of a window, in the order of the partitions. */
	List *(*visits)(Derived *grid, const WindowBox *window);

	/* The GiST index of a cell or of the cells' parent, or InvalidOid. */
	Oid (*geometry_index)(const Derived *grid, Oid table);

	/* The index of a locked cell that is like one of another cell. */
	Oid (*related_index)(Derived *grid, Oid table, Oid index);

	/*
	 * Optional: do all cells have an index like this one of the first, although
	 * it is no partition of an index of their parent?
	 */
	bool (*index_is_common)(Derived *grid, Oid index);

	/*
	 * Find the SRID that the rows are meant to have, or 0 if none is known.
	 * Returns whether all shapes outside cell 0 are sure to have it.
	 */
	bool (*sole_srid)(Derived *grid, int32 *srid);

	/*
	 * Correct the parent's "rows" and "tuples", which are the sums of the cells
	 * that were planned.  With "any_window", the scan may read other cells.
	 */
	void (*estimate_rows)(Derived *grid, PlannerInfo *root, RelOptInfo *rel,
						  bool any_window);

	/*
	 * Keeping copies.  These are needed if holds_copies is true, and copies/
	 * calls them as the owner.  Only adding and removing run beside other
	 * writers; for the rest, the grid is locked for a change.
	 */

	/* Optional: refuse a source that cannot have such a grid.  Runs as the
	 * caller. */
	void (*check_source)(Oid source);

	/* Optional: refuse more cells than this transaction could make. */
	void (*check_cell_count)(const Derived *grid, int64 cell_count);

	/*
	 * SQL for a call of an internal function, without its schema, that loads
	 * the library wherever a snapshot's view is planned.  It returns true.
	 */
	char *(*view_call)(const Derived *grid);

	/* Create the cells table, by way of copies_create_table(). */
	void (*create_table)(Derived *grid, Oid like);

	/* Do the same to one that a restore brought, or return false if it is
	 * unfit. */
	bool (*take_over_table)(const Derived *grid);

	/* Each cell's table by cell id, with InvalidOid for any that is missing. */
	List *(*cell_tables)(const Derived *grid);

	/* Empty the cells, and drop those beyond the count, or all for -1. */
	void (*clear_cells)(const Derived *grid, int32 cell_count);

	/* Fill the empty cells, and return their counts by cell id. */
	CellCount *(*load_cells)(Derived *grid, const Layout *layout,
							 int32 cell_count, Oid rows_from,
							 Progress *progress);

	/*
	 * Add some copies, or remove them; never both.  They are sorted by cell and
	 * then by "order".
	 */
	void (*apply_copies)(const Derived *grid, TupleDesc columns,
						 const Copy *copies, int count);

	/* After a column was dropped: can removals still find their copies? */
	bool (*keeps_key_index)(const Derived *grid);

	/* Optional: report cells and indexes that are missing. */
	void (*check_cells)(struct Verification *check, const Layout *layout);
} CellStorage;

static inline const CellStorage *
cell_storage(const Derived *grid)
{
	Assert(grid->kind->family == &grid_family);
	return (const CellStorage *) grid->kind;
}

/* grid.c */
extern bool cells_fit_locks(const CellStorage *storage, int cells,
							int index_count);
extern TableSize cells_size(const Oid *tables, int count);

/* source_grid.c */
extern bool grid_can_stand_in(const Derived *derived);
extern Derived *grid_if_current(Derived *grid, Snapshot snapshot);
extern Derived *grid_standing_in(Oid table, AttrNumber column,
								 const EState *estate);

/* nearest.c */
extern void nearest_by_query(const Derived *grid, const char *from,
							 Datum geometry, int32 k, ReturnSetInfo *result);
extern void check_nearest_columns(PlannerInfo *root, const RelOptInfo *rel);

/* leeway.c */
extern WindowedRows grid_windowed_rows(Derived *grid);
extern bool grid_bounds_casts(Derived *grid);
extern bool grid_has_strays(const Derived *grid);

#endif
