/*
 * grid.h
 *		A grid over a table.
 */
#ifndef GRIDINDEX_GRID_H
#define GRIDINDEX_GRID_H

#include "build/scan.h"
#include "catalog/derived.h"
#include "geometry/window.h"
#include "layout/layout.h"

/* Parts */
#define CELLS_PART "cells"
#define COUNTS_PART "counts"
#define GRID_VIEW_PART "grid"
#define MASTER_VIEW_PART "master"
#define NEAREST_PART "nearest"

/* Settings.  They say how to make a layout if there is none. */
#define METHOD_SETTING "method"
#define COLUMNS_SETTING "columns"
#define ROWS_SETTING "rows"
#define CELL_COUNT_SETTING "cell_count"

#define DISTRIBUTED_SETTING "distributed" /* set or not */

/* The columns that a copy has beside the source's. */
#define CELL_ID_COLUMN "cell_id"
#define STARTS_X_COLUMN "starts_x"
#define STARTS_Y_COLUMN "starts_y"

/* The suffixes of a cell's two indexes. */
#define GEOM_INDEX "geom"
#define KEY_INDEX "key"

/* The function in the view's condition, by which the planner knows it. */
#define EACH_ROW_ONCE "each_row_once"

#define MAX_STORED_CELLS 4096

typedef struct CellCount
{
	int64 copies;
	int64 homes;
	bool has_box; /* only a table partitioned in place has these */
	Rect box;
} CellCount;

#define COUNTS_COLUMNS_SQL                                                     \
	"cell_id int NOT NULL, copies bigint NOT NULL, homes bigint NOT NULL, box box"

/* A row of a master view. */
typedef struct CellSummary
{
	int32 id;
	Oid table;
	Rect bounds; /* empty if it has none */
	CellCount count;
} CellSummary;

static inline void
cell_count_cover(CellCount *count, const Rect *box)
{
	if (!count->has_box)
		count->box = *box;
	count->has_box = true;
	rect_extend(&count->box, box);
}

static inline void
cell_count_add(CellCount *count, const Placement *placement, int sign)
{
	count->copies += sign;
	if (placement->starts_x && placement->starts_y)
		count->homes += sign;
}

/* A cell to read, and the flags that a copy must have to count there. */
typedef struct CellVisit
{
	int32 cell;
	Oid table;
	bool needs_starts_x;
	bool needs_starts_y;
} CellVisit;

/* How to make a layout. */
typedef struct LayoutRequest
{
	LayoutShape shape; /* 0 cells: as many as suit the table */
	bool has_extent;
	int32 extent_srid;
	Rect extent;
} LayoutRequest;

/* Turns source rows into rows of the cells table. */
typedef struct CopyMaker
{
	const Layout *layout;
	TupleDesc columns;		 /* of the cells table */
	AttrNumber *from_source; /* per column; 0 for ours and dropped ones */
	AttrNumber geom_column;
	AttrNumber cell_id_column;
	AttrNumber starts_x_column;
	AttrNumber starts_y_column;

	/* The current copy */
	Datum *values;
	bool *nulls;
	Rect box;
	Placement placement;
	PlacementCursor cursor;
} CopyMaker;

/* grid.c */
extern const Layout *grid_layout(Derived *grid);
extern bool grid_is_distributed(const Derived *grid);
extern const char *grid_geom_column(const Derived *grid);

/* build.c */
extern void grid_check_srid(const Layout *layout, Oid relid,
							const char *column);
extern bool grid_srid_still_fits(const Derived *grid, const Layout *layout);
extern Layout *grid_make_layout(const LayoutRequest *request, Oid relid,
								const char *column, Progress *progress);
extern CellCount *grid_build(Derived *grid, const Layout *layout, Oid rows_from,
							 Progress *progress);
extern void grid_rebuild(Derived *grid, const Layout *layout);

/* apply.c */
extern void grid_apply(Derived *grid, struct ChangeLog *changes);

/* cells.c */
extern Oid grid_cell_index(Oid table, const char *suffix);
extern Oid grid_cell_table(const Derived *grid, int32 cell);
extern List *grid_cell_tables(const Derived *grid);
extern void grid_check_cell_count(const Derived *grid, int64 cell_count);
extern void grid_clear_cells(const Derived *grid, int32 cell_count);
extern Oid *grid_complete_cells(const Derived *grid, int32 cell_count);

/* columns.c */
extern bool is_copy_column(const char *name);
extern List *grid_source_columns(const Derived *grid);
extern void grid_check_columns(Oid source);
extern void grid_create_cells_table(Derived *grid, Oid like);
extern void grid_match_columns(Derived *grid, Oid like);
extern void grid_follow_columns(Derived *grid,
								const struct SourceChange *change);

/* copies.c */
extern CopyMaker *copy_maker_create(const Derived *grid, const Layout *layout,
									TupleDesc source_columns);
extern void copies_begin(CopyMaker *maker, const TupleTableSlot *row);
extern bool copies_next(CopyMaker *maker);
extern char *grid_copies_sql(const Derived *grid, const Layout *layout,
							 Oid rows_from);

/* counts.c */
extern void counts_append(const Derived *grid, const CellCount *counts,
						  int32 length);
extern void counts_forget(const Derived *grid, int32 cell);
extern CellCount *counts_read(const Derived *grid, int32 length,
							  Snapshot snapshot);

/* visits.c */
extern List *grid_visits(Derived *grid, const WindowBox *window);

/* master.c */
extern List *grid_summaries(Derived *grid);

/* publish.c */
extern const struct RowFunction *nearest_function(void);
extern void publish_master(Derived *grid, int32 srid);
extern void grid_publish(Derived *grid, const Layout *layout);

#endif
