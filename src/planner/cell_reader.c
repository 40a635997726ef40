/*
 * cell_reader.c
 *		Reading a window's rows from one cell after another.
 *
 * The lock on the cells' parent keeps them from being dropped or refilled.  So
 * a cell is locked only while it is open, and a scan of any number of cells
 * leaves room in the lock table for every other connection.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/spi.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/indexes.h"
#include "geometry/columns.h"
#include "planner/cell_reader.h"
#include "planner/planner.h"

static void
close_cell(OpenCell *cell)
{
	ExecDropSingleTupleTableSlot(cell->row);
	if (cell->found_row)
		ExecDropSingleTupleTableSlot(cell->found_row);
	if (cell->probe)
		index_endscan(cell->probe);
	if (cell->index)
		index_close(cell->index, AccessShareLock);
	table_close(cell->table, AccessShareLock);
	MemoryContextDelete(cell->context);
}

static OpenCell *
open_cell(CellReader *reader, Oid relid)
{
	MemoryContext context;
	MemoryContext caller;
	OpenCell *cell;
	ListCell *item;

	foreach(item, reader->open_cells)
	{
		cell = lfirst(item);
		if (RelationGetRelid(cell->table) == relid)
			return cell;
	}
	if (reader->open_cells != NIL &&
		!(reader->keeps_cells_open && may_keep_cell()))
	{
		close_cell(linitial(reader->open_cells));
		reader->open_cells = list_delete_first(reader->open_cells);
	}

	context = AllocSetContextCreate(reader->context, "gridindex open cell",
									ALLOCSET_DEFAULT_SIZES);
	if (reader->keeps_cells_open)
		charge_kept_cell(context);
	caller = MemoryContextSwitchTo(context);
	cell = palloc0(sizeof(OpenCell));
	cell->context = context;
	cell->table = table_open(relid, AccessShareLock);
	cell->read = cell_read_begin(cell->table, reader->snapshot);
	cell->row = table_slot_create(cell->table, NULL);
	cell->to_parent = attribute_map_by_name(RelationGetDescr(cell->table),
											reader->parent_columns);
	cell->starts_x = (AttrNumber) SPI_fnumber(RelationGetDescr(cell->table),
											  STARTS_X_COLUMN);
	cell->starts_y = (AttrNumber) SPI_fnumber(RelationGetDescr(cell->table),
											  STARTS_Y_COLUMN);

	MemoryContextSwitchTo(reader->context);
	reader->open_cells = lappend(reader->open_cells, cell);
	MemoryContextSwitchTo(caller);
	return cell;
}

/* Open a cell's index on the geometry, and prepare to search it, if any. */
static void
seek_index(CellReader *reader, OpenCell *cell)
{
	Oid table = RelationGetRelid(cell->table);
	Oid relid =
		reader->grid
			? cell_storage(reader->grid)->geometry_index(reader->grid, table)
			: geometry_index_of(table, reader->geom_column);
	Relation index =
		OidIsValid(relid) ? index_open(relid, AccessShareLock) : NULL;

	cell->has_sought_index = true;
	if (index == NULL)
		return;
	if (!index_is_complete(index))
	{
		index_close(index, AccessShareLock);
		return;
	}
	cell->index = index;
	if (box_search_is_possible(cell->table, index))
		cell->found_row = MakeSingleTupleTableSlot(
			RelationGetDescr(cell->table), &TTSOpsHeapTuple);
	else
		cell->probe = begin_index_scan(cell->table, index,
									   cell_read_snapshot(&cell->read), 1, 0);
}

/* Start on a cell, after leaving the one before. */
void
cell_reader_enter(CellReader *reader, Oid table, const CellQuery *query)
{
	OpenCell *cell = open_cell(reader, table);
	MemoryContext caller = MemoryContextSwitchTo(cell->context);

	Assert(reader->cell == NULL);
	if (query->box && !cell->has_sought_index)
		seek_index(reader, cell);
	reader->cell = cell;
	reader->query = *query;
	reader->searches_boxes = query->box && cell->found_row;
	if (reader->searches_boxes)
	{
		MemoryContextSwitchTo(reader->context);
		if (reader->box_search == NULL)
			reader->box_search = box_search_create();
		box_search_start(reader->box_search, &cell->read, cell->index,
						 query->box, &query->sure);
	}
	else if (query->box && cell->probe)
	{
		/* GiST looks up the function by the strategy. */
		ScanKeyData key = {.sk_attno = 1,
						   .sk_strategy = RTOverlapStrategyNumber,
						   .sk_subtype = cell->index->rd_opcintype[0],
						   .sk_argument = query->index_key};

		cell->probe->xs_snapshot =
			cell_read_will_search(&cell->read, cell->index);
		index_rescan(cell->probe, &key, 1, NULL, 0);
	}
	else
		reader->whole_cell = cell_read_scan(&cell->read, false);
	MemoryContextSwitchTo(caller);
}

/* Stop reading the current cell, if any, which unpins its buffers. */
void
cell_reader_leave(CellReader *reader)
{
	if (reader->cell == NULL)
		return;
	ExecClearTuple(reader->cell->row);
	if (reader->searches_boxes)
		box_search_stop(reader->box_search);
	else if (reader->whole_cell)
		table_endscan(reader->whole_cell);
	else
		table_index_fetch_reset(reader->cell->probe->xs_heapfetch);
	reader->whole_cell = NULL;
	reader->cell = NULL;
}

/* Close and unlock every cell. */
void
cell_reader_close(CellReader *reader)
{
	ListCell *item;

	cell_reader_leave(reader);
	foreach(item, reader->open_cells)
		close_cell(lfirst(item));
	reader->open_cells = NIL;
}
