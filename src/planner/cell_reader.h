/*
 * cell_reader.h
 *		Reading a window's rows from one cell after another.
 */
#ifndef GRIDINDEX_PLANNER_CELL_READER_H
#define GRIDINDEX_PLANNER_CELL_READER_H

#include "access/attmap.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "access/tableam.h"

#include "cells/storage.h"
#include "planner/box_search.h"

/* A cell, or a table that is read in place of cells. */
typedef struct OpenCell
{
	MemoryContext context; /* holds all of this */
	Relation table;
	CellRead read;
	TupleTableSlot *row;
	AttrMap *to_parent;
	AttrNumber starts_x;
	AttrNumber starts_y;
	bool has_missed_page; /* in the buffers; see page_reader.c */

	/* These are set when they are first needed. */
	bool has_sought_index;
	Relation index; /* NULL if it has none */
	IndexScanDesc probe;
	TupleTableSlot *found_row; /* for the rows of a BoxSearch */
} OpenCell;

/* What to look for in a cell. */
typedef struct CellQuery
{
	const Rect *box; /* that the rows' boxes meet; NULL for all rows */
	Datum index_key; /* the same as window_index_key() gives it */
	SureArea sure;
	bool needs_starts_x;
	bool needs_starts_y;
} CellQuery;

typedef struct CellReader
{
	/* The caller sets these, and zeroes the rest. */
	MemoryContext context;
	Snapshot snapshot;
	TupleDesc parent_columns;
	Derived *grid; /* NULL while it reads a source's own tables */
	const char *geom_column;
	bool keeps_cells_open; /* for the windows to come */

	List *open_cells; /* the one that was opened last comes last */
	BoxSearch *box_search;

	/* The current cell, which is read by one of three means. */
	OpenCell *cell;
	CellQuery query;
	TableScanDesc whole_cell;
	bool searches_boxes;
} CellReader;

extern void cell_reader_enter(CellReader *reader, Oid table,
							  const CellQuery *query);
extern void cell_reader_leave(CellReader *reader);
extern void cell_reader_close(CellReader *reader);

static inline bool
copy_has_flag(TupleTableSlot *row, AttrNumber column)
{
	bool isnull;

	return DatumGetBool(slot_getattr(row, column, &isnull));
}

/*
 * The current cell's next row that counts there, or NULL.  "is_sure" says
 * whether it is known to be in the query's SureArea.
 */
static inline TupleTableSlot *
cell_reader_next(CellReader *reader, bool *is_sure)
{
	OpenCell *cell = reader->cell;

	*is_sure = false;
	for (;;)
	{
		TupleTableSlot *row = cell->row;
		HeapTuple found;

		if (reader->searches_boxes)
		{
			if ((found = box_search_next(reader->box_search, is_sure)) == NULL)
				return NULL;
			row = ExecStoreHeapTuple(found, cell->found_row, false);
		}
		else if (!(reader->whole_cell
					   ? table_scan_getnextslot(reader->whole_cell,
												ForwardScanDirection, row)
					   : cell_read_index_next(&cell->read, cell->probe,
											  ForwardScanDirection, row)))
			return NULL;
		if ((!reader->query.needs_starts_x ||
			 copy_has_flag(row, cell->starts_x)) &&
			(!reader->query.needs_starts_y ||
			 copy_has_flag(row, cell->starts_y)))
			return row;
	}
}

#endif
