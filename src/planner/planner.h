/*
 * planner.h
 *		Planning queries on grids.  See the README in this folder.
 */
#ifndef GRIDINDEX_PLANNER_H
#define GRIDINDEX_PLANNER_H

#include "executor/execdesc.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "cells/storage.h"
#include "clauses/predicates.h"
#include "convert/routing/routing.h"

/* What the hooks know of the cells of a grid, or of a converted table. */
typedef struct GridRel
{
	Derived *grid;
	const CellStorage *storage;
	AttrNumber geom_column;
	int index_count;  /* of the cells' parent */
	FuncExpr *marker; /* the view's condition; NULL without one */
	double pages;	  /* that one table of its rows would have */

	bool has_copies;   /* must the view choose among a row's copies? */
	bool shows_copies; /* is it a query on the cells table itself? */

	List *visits;		 /* the cells that are left; NIL for all */
	Window *late_window; /* for which a GridScan finds the cells at run time */
	bool avoids_indexes; /* they would disagree with the exact test */
	Expr *box_condition; /* lets the index serve a constant window on a cast */
	RestrictInfo *key_condition; /* ours, on the partition key */

	/* The first cell may be planned in place of all. */
	bool has_stand_in;
	bool is_by_key;
	bool hides_conditions; /* from the stand-in's own constraints */
	List *hidden_conditions;
	TableSize size; /* of all the cells that it stands for */

	KeyPolicies policies;
	List *telling_indexes; /* that those withhold from the stand-in */

	bool has_conditions;
	List *conditions; /* the user's own restrictions */
} GridRel;

/* What a GridScan's plan says beside its expressions. */
typedef struct GridScanOptions
{
	AttrNumber geom_column;
	int window_flags;
	bool is_on_source;	  /* and not on the cells' parent */
	bool is_under_policy; /* of a source */
	bool uses_index;
	bool rows_are_points;

	/* The window's own condition, if the scan can decide that by itself. */
	Predicate predicate;
	bool row_is_left;
	int condition_position;
} GridScanOptions;

/* The members of a GridCells node's custom_private. */
enum
{
	CELLS_TABLE,	 /* an OID list with the cells' parent */
	CELLS_KEY_TESTS, /* of KeyConditions */
	CELLS_ORDER,	 /* for each sort key, an OID list with the ORDER_ fields */
	CELLS_WINDOW_FLAGS, /* an Integer */
	CELLS_MUST_FETCH	/* a Boolean: the plan scans a telling index */
};

/* Those of its custom_exprs.  Each is a list, which may be empty. */
enum
{
	CELLS_KEY_VALUES,
	CELLS_ORIGIN,	   /* the shape by whose distance the rows are ordered */
	CELLS_WINDOW,	   /* its shape, and any distance */
	CELLS_ID_TESTS,	   /* conditions with a CoerceToDomainValue for cell_id */
	CELLS_CURSOR,	   /* the name in WHERE CURRENT OF */
	CELLS_KEY_POLICIES /* KeyPolicies.on_keys */
};

enum
{
	ORDER_POSITION, /* in the scan tuple, from 0 */
	ORDER_OPERATOR,
	ORDER_COLLATION,
	ORDER_NULLS_FIRST
};

/* How many cells stay locked after scans have left them. */
#define MOST_KEPT_CELLS (max_locks_per_xact / 3)

extern const CustomScanMethods grid_scan_methods;
extern const CustomScanMethods cells_scan_methods;
extern const CustomPathMethods cells_path_methods;

/* hooks.c */
extern GridRel *grid_of(PlannerInfo *root, RelOptInfo *rel);
extern void planner_init(void);

/* prune.c */
extern GridRel *prune_grid(PlannerInfo *root, RelOptInfo *rel, Derived *grid);
extern void restrict_cell(PlannerInfo *root, RelOptInfo *rel, GridRel *state,
						  RelOptInfo *cell, Oid table);
extern void finish_grid_paths(PlannerInfo *root, RelOptInfo *rel,
							  GridRel *state);

/* lock_budget.c */
extern bool all_cells_fit_locks(const RelOptInfo *rel, const GridRel *state);
extern bool visits_fit_locks(const RelOptInfo *rel, const GridRel *state);
extern bool needs_own_scans(const GridRel *state);
extern void charge_visits(const RelOptInfo *rel, const GridRel *state);
extern bool may_keep_cell(void);
extern void charge_kept_cell(MemoryContext cell_context);

/* stand_in.c */
extern bool plan_stand_in_by_key(PlannerInfo *root, RelOptInfo *rel,
								 GridRel *state);
extern bool plan_stand_in_for_all(PlannerInfo *root, RelOptInfo *rel,
								  GridRel *state);
extern void stand_in_pose(PlannerInfo *root, const GridRel *state,
						  RelOptInfo *cell);
extern void stand_in_finish(PlannerInfo *root, RelOptInfo *rel,
							const GridRel *state);
extern void stand_in_init(void);

/* word_search.c */
extern void word_search_init(void);

/* grid_cells/paths.c */
extern Path *make_cells_path(PlannerInfo *root, RelOptInfo *rel,
							 const GridRel *state, Path *input);
extern void use_cells_paths(PlannerInfo *root, RelOptInfo *rel,
							const GridRel *state);

/* grid_cells/plan.c */
extern Index cells_plan_stand_in(const CustomScan *plan);

/* grid_cells/exec.c */
extern Node *create_cells_scan_state(CustomScan *plan);

/* grid_cells/merge.c */
extern KeyLookup *find_ordered_keys(Derived *table, Relation parent,
									KeyLookup *search, List *columns,
									List *order);

/* grid_cells/marks_node.c */
extern MemoryContext marks_nodes_add(QueryDesc *query);
extern void marks_nodes_start(QueryDesc *query, MemoryContext plan_context);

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
extern Relids join_outer_rels(PlannerInfo *root, RelOptInfo *rel,
							  RestrictInfo *join);
extern bool holds_only_points(Oid table, AttrNumber column);
extern bool grid_scan_decides(const Window *window);
extern Path *make_grid_scan_path(PlannerInfo *root, RelOptInfo *rel,
								 const Window *window, GridScanOptions options);
extern Path *make_parallel_scan_path(PlannerInfo *root, const Path *serial,
									 double pages);
extern GridScanOptions grid_scan_options(List *private);

/* source_plan.c */
extern List *offer_source_paths(PlannerInfo *root, RelOptInfo *rel);
extern void add_source_paths(RelOptInfo *rel, List *paths);

/* source_view.c */
extern PlannedStmt *admit_source_views(PlannedStmt *plan);

/* scan_exec.c */
extern Node *create_grid_scan_state(CustomScan *plan);

#endif
