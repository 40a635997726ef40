/*
 * node.h
 *		The state of a GridCells node, for the files that run one.
 */
#ifndef GRIDINDEX_PLANNER_GRID_CELLS_NODE_H
#define GRIDINDEX_PLANNER_GRID_CELLS_NODE_H

#include "port/atomics.h"
#include "storage/lock.h"

#include "convert/routing/fetch.h"
#include "planner/planner.h"

/* The plan at work on a cell.  It is all in the memory of its EState. */
typedef struct CellRun
{
	int position;
	NearestRows *nearest; /* if set, it does the work and the rest is unused */
	EState *estate;
	Relation table;
	List *indexes; /* that the plan has locked */
	PlanState *plan;
	bool is_kept;
	bool is_started; /* since the last rescan */
} CellRun;

/* A cell that has given a row to which the statement may go back. */
typedef struct HeldCell
{
	Oid file; /* when it gave the first; InvalidOid until then */
	bool is_locked;
} HeldCell;

typedef struct CellsMerge CellsMerge;

typedef struct CellsScan
{
	CustomScanState node;
	Derived *table;
	CellTables cells;
	Relation parent;
	int flags;
	Plan *plan; /* a private copy of the stand-in's */
	Index stand_in;
	LOCKMODE lock_mode;
	List *references;
	List *planned_indexes; /* the stand-in's, held open like the parent */
	Bitmapset *changed_parameters; /* by any rescan so far */
	bool is_rescanned;
	Bitmapset *cells_read;

	/* What names the cells.  With none of these, all are read. */
	KeyLookup *search;
	KeyLookup *ordered_keys; /* for a merge; it may be that search */
	List *key_values;
	List *window;
	WindowedRows rows;
	ExprState *id_tests;
	ExprState *cursor_name;

	/* What does the plan's work instead, if anything can */
	KeyFetch *key_fetch;
	NearestFetch *nearest_fetch;

	List *runs;
	pg_atomic_uint32 *shared_position; /* NULL unless workers take part */
	CellsMerge *merge;				   /* NULL if the order is free */

	/* If the statement may go back to a row that it has had from us */
	HeldCell *held; /* by position */
	int held_count;
	EPQState *recheck; /* set if this node is a part of that */
	ItemPointerData rechecked_row;

	/* The current scan, in the memory of key_context */
	ExprContext *key_context;
	bool has_begun;
	Bitmapset *wanted; /* positions */
	int position; /* -1 before the first cell, and their count after the last */
	CellRun *current;
} CellsScan;

/* exec.c */
extern int position_of_cell(const CellsScan *scan, Oid table);

/* runs.c */
extern CellRun *cell_run_start(CellsScan *scan, int position);
extern TupleTableSlot *cell_run_next(CellRun *run);
extern void cell_run_finish(CellsScan *scan, CellRun *run);
extern void cell_runs_close(CellsScan *scan);

/* merge.c */
extern CellsMerge *merge_create(CellsScan *scan, List *order, List *origin);
extern void merge_begin(CellsMerge *merge);
extern TupleTableSlot *merge_next(CellsMerge *merge);
extern void merge_end(CellsMerge *merge);

/* cursors.c */
extern Bitmapset *cells_of_cursor(const CellsScan *scan,
								  NullableDatum cursor_name);

/* row_marks.c */
extern void held_cells_begin(CellsScan *scan);
extern void hold_cell(CellsScan *scan, int position);
extern void check_cell_file(const CellsScan *scan, Relation cell);
extern void check_rows_stayed(EState *estate, Index stand_in, Relation cell);
extern void held_cells_end(CellsScan *scan);
extern EPQState *recheck_of(const EState *estate, Index stand_in);
extern Oid rechecked_row(EPQState *recheck, Index stand_in, ItemPointer row);
extern void confine_to_row(EState *estate, Index stand_in, Relation cell,
						   ItemPointer row);

#endif
