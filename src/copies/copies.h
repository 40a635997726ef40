/*
 * copies.h
 *		What the grids that copy their source's rows have in common.
 */
#ifndef GRIDINDEX_COPIES_COPIES_H
#define GRIDINDEX_COPIES_COPIES_H

#include "build/survey.h"
#include "build/verify.h"
#include "cells/storage.h"
#include "sync/changes.h"
#include "sync/rebuild.h"

#define COPIES_STORED_NAME "grid"

/* Settings.  They say how to make a layout if there is none. */
#define METHOD_SETTING "method"
#define COLUMNS_SETTING "columns"
#define ROWS_SETTING "rows"
#define CELL_COUNT_SETTING "cell_count"

/* What was asked for, which may be more.  0 leaves it to the table's size. */
#define CELLS_WANTED_SETTING "cells_wanted"

/* These two last until the grid's first layout is cut. */
#define UNCUT_SETTING "uncut"	/* set or not */
#define EXTENT_SETTING "extent" /* the argument, as a layout of one cell */

/*
 * "extent" or "layout", if that argument made the layout.  Its value may have
 * come from the rows, and so is kept only in the layout itself.
 */
#define GIVEN_SETTING "given"

#define DISTRIBUTED_SETTING "distributed" /* set or not */

/* The suffixes of a cell's two indexes. */
#define GEOM_INDEX "geom"
#define KEY_INDEX "key"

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
	Leeway leeway; /* of the rows so far */

	/* The current copy */
	Datum *values;
	bool *nulls;
	Rect box;
	Placement placement;
	PlacementCursor cursor;
} CopyMaker;

extern const char *const copies_public_roles[];
extern const char *const copies_required_settings[];

/* The callbacks that every storage of copies shares, as initializers. */
#define COPIES_CALLBACKS                                                       \
	.kind.family = &grid_family, .kind.stored_name = COPIES_STORED_NAME,       \
	.kind.main_part = CELLS_PART, .kind.source_view = GRID_VIEW_PART,          \
	.kind.public_roles = copies_public_roles,                                  \
	.kind.required_settings = copies_required_settings,                        \
	.kind.outdated = copies_outdated,                                          \
	.kind.required_columns = copies_required_columns,                          \
	.kind.creation_call = copies_creation_call,                                \
	.kind.prepare_revival = copies_prepare_revival,                            \
	.kind.refresh = copies_refresh, .kind.restore = copies_restore,            \
	.kind.apply = copies_apply, .kind.verify = copies_verify,                  \
	.holds_copies = true, .tiling = copies_tiling,                             \
	.summaries = copies_summaries

/* state.c */
extern const Layout *layout_in_state(const TupleTableSlot *state);
extern const Layout *grid_layout(Derived *grid);

/* copies.c */
extern CopyMaker *copy_maker_create(Oid cells, const char *geom_column,
									const Layout *layout,
									TupleDesc source_columns);
extern void copies_begin(CopyMaker *maker, const TupleTableSlot *row);
extern bool copies_next(CopyMaker *maker);
extern char *grid_copies_sql(const Derived *grid, const Layout *layout,
							 Oid rows_from);

/* columns.c */
extern bool is_copy_column(const char *name);
extern List *copied_columns(Oid cells);
extern List *grid_source_columns(const Derived *grid);
extern bool copies_have_columns(const Derived *grid, Oid like);
extern void grid_check_columns(Oid source);
extern Oid copies_create_table(Derived *grid, Oid like,
							   const char *partitioning);
extern void grid_release_column(Derived *grid, const char *name);
extern void grid_match_columns(Derived *grid, Oid like);

/* publish.c */
extern void grid_publish(Derived *grid, const Layout *layout);
extern void copies_publish(Derived *grid);

/* request.c */
extern void grid_remember_request(Derived *grid, const LayoutRequest *request);
extern void grid_remember_layout(Derived *grid, const Layout *layout);
extern LayoutRequest grid_recall_request(const Derived *grid);
extern char *copies_creation_call(Derived *grid);
extern bool grid_is_uncut(const Derived *grid);
extern int64 grid_planned_cells(const Derived *grid);
extern int32 request_srid(const LayoutRequest *request, Oid relid,
						  const char *column);
extern Layout *layout_for_shape(LayoutShape shape, int32 srid,
								const Rect *extent, const Survey *survey);
extern Layout *grid_make_layout(const Derived *grid, Oid relid,
								Progress *progress);

/* build.c */
extern void grid_check_cell_count(const Derived *grid, int64 cell_count);
extern void grid_check_srid(const Layout *layout, Oid relid,
							const char *column);
extern bool grid_srid_still_fits(const Derived *grid, const Layout *layout);
extern CellCount *grid_build(Derived *grid, const Layout *layout, Oid rows_from,
							 Progress *progress);
extern void grid_rebuild(Derived *grid, const Layout *layout);

/* apply.c */
extern int copies_in_first_cell(const Copy *copies, int count);
extern void copies_apply(Derived *grid, ChangeLog *changes);

/* alter.c */
extern void copies_follow_columns(Derived *grid, const SourceChange *change);

/* verify.c */
extern void copies_verify(Verification *check);

/* kind.c */
extern void copies_refresh(Derived *grid);
extern void copies_restore(Derived *grid, TupleTableSlot *state);
extern Tiling copies_tiling(Derived *grid);
extern List *copies_summaries(Derived *grid);
extern char *copies_outdated(Derived *grid);
extern List *copies_required_columns(const Derived *grid);
extern void copies_prepare_revival(Derived *grid);

#endif
