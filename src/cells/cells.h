/*
 * cells.h
 *		What every grid has, however its cells are stored.
 */
#ifndef GRIDINDEX_CELLS_CELLS_H
#define GRIDINDEX_CELLS_CELLS_H

#include "derived/derived.h"
#include "derived/views.h"
#include "geometry/window.h"
#include "layout/layout.h"

/* Parts */
#define CELLS_PART "cells"
#define COUNTS_PART "counts"
#define GRID_VIEW_PART "grid"
#define MASTER_VIEW_PART "master"
#define NEAREST_PART "nearest"

/* The columns that a copy has beside the source's. */
#define CELL_ID_COLUMN "cell_id"
#define STARTS_X_COLUMN "starts_x"
#define STARTS_Y_COLUMN "starts_y"

#define MAX_STORED_CELLS 4096

typedef struct CellCount
{
	int64 copies;
	int64 homes;
	bool
		has_box; /* around a converted table's rows; for cell 0, see leeway.c */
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

extern const DerivedFamily grid_family;

/* The setting gridindex.enable_pruning. */
extern bool enable_pruning;

/* grid.c */
extern const char *grid_geom_column(const Derived *grid);
extern Oid grid_row_relation(const Derived *grid);
extern void check_lock_budget(int64 locks, const char *purpose);

/* counts.c */
extern void counts_append(const Derived *grid, const CellCount *counts,
						  int32 length);
extern CellCount *counts_read(const Derived *grid, int32 length,
							  Snapshot snapshot);
extern void counts_append_leeway(const Derived *grid, Leeway leeway);
extern Leeway counts_read_leeway(const Derived *grid, Snapshot snapshot);
extern void counts_forget(const Derived *grid, int32 cell);

/* leeway.c */
extern Leeway grid_leeway(const Derived *grid);
extern bool grid_has_noted_leeway(const Derived *grid, Leeway leeway);
extern void grid_note_leeway(const Derived *grid, Leeway leeway);
extern void grid_measure_leeway(const Derived *grid);

/* publish.c */
extern void publish_master(Derived *grid, int32 srid);
extern const RowFunction *prepare_nearest_function(Derived *grid, Oid rows);

#endif
