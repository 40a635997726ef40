/*
 * planner.h
 *		Planning queries on grids.  See the README in this folder.
 */
#ifndef GRIDINDEX_PLANNER_H
#define GRIDINDEX_PLANNER_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "cells/storage.h"

/* What the hooks know of a grid read through its view, or a converted table. */
typedef struct GridRel
{
	Derived *grid;
	const CellStorage *storage;
	AttrNumber geom_column;
	FuncExpr *marker; /* the view's condition; NULL if converted */
	double pages;	  /* that one table of its rows would have */

	bool has_copies; /* can a row be in several cells? */

	List *visits;		 /* the cells that are left; NIL for all */
	Window *late_window; /* a fixed one whose value comes at run time */
	Window *gate_window; /* the same, where a GridScan cannot serve */
	bool avoids_indexes; /* they would disagree with the exact test */
	Expr *box_condition; /* lets the index serve a constant window on a cast */
	RestrictInfo *key_condition; /* ours, on the partition key */

	/* A converted table's first cells may be planned in place of all. */
	bool has_stand_ins;
	bool is_by_key;

	bool has_conditions;
	List *conditions; /* the user's own restrictions */
} GridRel;

extern const CustomScanMethods grid_scan_methods;

/* hooks.c */
extern void planner_init(void);

/* prune.c */
extern GridRel *prune_grid(PlannerInfo *root, RelOptInfo *rel, Derived *grid);
extern void restrict_cell(PlannerInfo *root, RelOptInfo *rel, GridRel *state,
						  RelOptInfo *cell, Oid table);
extern void finish_grid_paths(PlannerInfo *root, RelOptInfo *rel,
							  GridRel *state);

/* shortcut.c */
extern void add_interior_shortcuts(RelOptInfo *rel, AttrNumber column,
								   int32 srid, double drift);

/* scan_plan.c */
extern bool grid_scan_can_serve(PlannerInfo *root, const RelOptInfo *rel);
extern bool grid_scan_suits(const GridRel *state, const Window *window);
extern Window *join_window(PlannerInfo *root, const RelOptInfo *rel,
						   const GridRel *state, const RestrictInfo *join);
extern void add_grid_scan_paths(PlannerInfo *root, RelOptInfo *rel,
								GridRel *state);
extern Path *make_whole_grid_path(PlannerInfo *root, RelOptInfo *rel);
extern Path *make_grid_scan_path(RelOptInfo *rel, const Window *window,
								 bool uses_index, AttrNumber source_column);

/* source_plan.c */
extern void add_source_paths(PlannerInfo *root, RelOptInfo *rel);

/* source_view.c */
extern PlannedStmt *admit_source_views(PlannedStmt *plan);

/* scan_exec.c */
extern Node *create_grid_scan_state(CustomScan *plan);

#endif
