/*
 * counts.c
 *		The exact number of copies in each cell.
 *
 * The table holds changes, and a cell's count is their sum in the reader's
 * snapshot.  Writers only append, so they never wait for each other.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"

#include "catalog/storage.h"
#include "grid/grid.h"

enum
{
	COUNTS_CELL,
	COUNTS_COPIES,
	COUNTS_HOMES,
	COUNTS_COLUMNS
};

static void
append_rows(Relation table, const CellCount *counts, int32 length)
{
	bool nulls[COUNTS_COLUMNS] = {0};

	for (int32 cell = 0; cell < length; cell++)
	{
		if (counts[cell].copies != 0 || counts[cell].homes != 0)
			storage_insert_values(table,
								  (Datum[]){Int32GetDatum(cell),
											Int64GetDatum(counts[cell].copies),
											Int64GetDatum(counts[cell].homes)},
								  nulls);
	}
}

/* "counts" is indexed by cell id. */
void
counts_append(const Derived *grid, const CellCount *counts, int32 length)
{
	Relation table =
		table_open(derived_part(grid, COUNTS_PART), RowExclusiveLock);

	append_rows(table, counts, length);
	table_close(table, NoLock);
}

static void
add_row(CellCount *counts, int32 length, TupleTableSlot *row)
{
	int32 cell;

	slot_getallattrs(row);
	cell = DatumGetInt32(row->tts_values[COUNTS_CELL]);
	if (cell < 0 || cell >= length)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("grid has a count for cell %d, which does not exist", cell),
			errhint("Run grid_refresh."));
	counts[cell].copies += DatumGetInt64(row->tts_values[COUNTS_COPIES]);
	counts[cell].homes += DatumGetInt64(row->tts_values[COUNTS_HOMES]);
}

CellCount *
counts_read(const Derived *grid, int32 length, Snapshot snapshot)
{
	CellCount *counts = palloc0(length * sizeof(CellCount));
	Relation table =
		table_open(derived_part(grid, COUNTS_PART), AccessShareLock);
	TableScanDesc scan = table_beginscan(table, snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
		add_row(counts, length, row);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
	return counts;
}
