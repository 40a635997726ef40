/*
 * move.c
 *		Reading the rows that a conversion, a split or a revert moves.
 *
 * A conversion and a revert move every row version that some snapshot may see,
 * with its xmin and xmax.  A split deletes rows and inserts them again.  Either
 * way, an older snapshot goes on seeing its rows, each once.  That matters most
 * after a revert, when nothing of ours is left to refuse its queries.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/relation.h"
#include "convert/convert.h"

/* Reads tables that have a converted table's columns into a writer. */
typedef struct RowMover
{
	const Curve *curve;
	TupleDesc columns; /* the writer's; none is dropped */
	int geom_column;   /* a position in those */
	CellWriter *writer;
	MemoryContext row_context;

	/* The table that is being read, and its current row */
	Relation from;
	AttrNumber *numbers; /* of the writer's columns in it */
	TableScanDesc scan;
	TupleTableSlot *row;
} RowMover;

/*
 * build_begin() for a conversion, a split or a revert, which must give the same
 * table whatever the session's settings.  The definitions of keys are printed
 * and parsed again, and nothing may change its tablespace.
 */
Maintenance
move_begin(Oid source, Oid owner)
{
	Maintenance saved = build_begin(source, owner, true);

	maintenance_set("default_tablespace", "");
	maintenance_keep_text_exact();
	return saved;
}

/* build_end() for the same. */
void
move_end(Oid source, Maintenance saved)
{
	plans_outdate(source);
	build_end(saved);
}

static RowMover
mover_begin(const Derived *table, const Curve *curve, const Oid *targets,
			int target_count)
{
	TupleDesc columns =
		columns_named(table->source, column_names(table->source));
	AttrNumber geom = find_column(columns, grid_geom_column(table))->attnum;

	return (RowMover){
		.curve = curve,
		.columns = columns,
		.geom_column = geom - 1,
		.writer = cell_writer_begin(columns, geom, targets, target_count, 1),
		.row_context = AllocSetContextCreate(
			CurrentMemoryContext, "gridindex row", ALLOCSET_DEFAULT_SIZES),
		.numbers = palloc(columns->natts * sizeof(AttrNumber))};
}

static void
begin_scan(RowMover *mover, Oid relid, Snapshot snapshot)
{
	mover->from = table_open(relid, AccessExclusiveLock);
	if (mover->from->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cell %s is not a heap", relation_sql_name(relid)),
				errhint("Use ALTER TABLE ... SET ACCESS METHOD heap."));
	for (int i = 0; i < mover->columns->natts; i++)
		mover->numbers[i] = get_attnum(
			relid, NameStr(TupleDescAttr(mover->columns, i)->attname));
	mover->scan = table_beginscan(mover->from, snapshot, 0, NULL);
	mover->row = table_slot_create(mover->from, NULL);
}

static bool
next_row(RowMover *mover)
{
	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(mover->row_context);
	return table_scan_getnextslot(mover->scan, ForwardScanDirection,
								  mover->row);
}

static void
end_scan(RowMover *mover)
{
	ExecDropSingleTupleTableSlot(mover->row);
	table_endscan(mover->scan);
	table_close(mover->from, NoLock);
}

static int64
row_key(RowMover *mover)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->row_context);
	bool isnull;
	Datum geometry =
		slot_getattr(mover->row, mover->numbers[mover->geom_column], &isnull);
	Rect box;
	int64 key = curve_key_of(mover->curve, geometry, isnull, &box);

	MemoryContextSwitchTo(caller);
	return key;
}

/* The table that holds toasted values may be gone before the row is written. */
static void
add_row(RowMover *mover, int target, int64 key, HeapTupleHeader version)
{
	MemoryContext caller = MemoryContextSwitchTo(mover->row_context);
	int count = mover->columns->natts;
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));

	slot_getallattrs(mover->row);
	for (int i = 0; i < count; i++)
	{
		values[i] = mover->row->tts_values[mover->numbers[i] - 1];
		nulls[i] = mover->row->tts_isnull[mover->numbers[i] - 1];
		if (!nulls[i] && TupleDescAttr(mover->columns, i)->attlen == -1 &&
			VARATT_IS_EXTERNAL(DatumGetPointer(values[i])))
			values[i] = PointerGetDatum(detoast_external_attr(
				(struct varlena *) DatumGetPointer(values[i])));
	}
	cell_writer_add(mover->writer, target, Max(key, 0), values, nulls, version);
	MemoryContextSwitchTo(caller);
}

static void
add_versions(RowMover *mover, const KeyRanges *ranges, Progress *progress)
{
	TransactionId horizon = GetOldestNonRemovableTransactionId(mover->from);

	cell_writer_take_versions(mover->writer, mover->from);
	while (next_row(mover))
	{
		Buffer buffer = ((BufferHeapTupleTableSlot *) mover->row)->buffer;
		HeapTuple version = ExecFetchSlotHeapTuple(mover->row, false, NULL);
		HTSV_Result state;
		int64 key;

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		state = HeapTupleSatisfiesVacuum(version, horizon, buffer);
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
		if (state == HEAPTUPLE_DEAD)
			continue;
		key = row_key(mover);
		add_row(mover, range_of_key(ranges, key), key, version->t_data);
		progress_advance(progress, 1);
	}
}

/*
 * Read the row versions of a plain or converted table into a writer, after
 * move_begin().  Locks the cells exclusively.  The targets, one for each range,
 * need not exist until the writer finishes.
 */
CellWriter *
sort_versions(const Derived *table, const Curve *curve, const KeyRanges *ranges,
			  const Oid *targets, Progress *progress)
{
	RowMover mover = mover_begin(table, curve, targets, ranges->count);
	List *tables =
		find_all_inheritors(table->source, AccessExclusiveLock, NULL);
	ListCell *cell;

	progress_phase(progress, "assigning rows", estimated_rows(table->source));
	foreach(cell, tables)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		begin_scan(&mover, lfirst_oid(cell), SnapshotAny);
		add_versions(&mover, ranges, progress);
		end_scan(&mover);
	}
	return mover.writer;
}

/*
 * Delete a cell's rows from a key on, and read them into a writer, after
 * move_begin().  No trigger fires and nothing is published, since the table's
 * rows stay the same.  The target need not exist until the writer finishes.
 */
CellWriter *
take_rows_from(const Derived *table, Oid cell, const Curve *curve,
			   int64 first_key, const Oid *target, Progress *progress)
{
	RowMover mover = mover_begin(table, curve, target, 1);
	HeapTupleHeaderData inserted = {.t_infomask = HEAP_XMAX_INVALID};

	progress_phase(progress, "assigning rows", estimated_rows(cell));
	hide_from_decoding(cell, true);
	CommandCounterIncrement();
	begin_scan(&mover, cell, GetActiveSnapshot());

	/*
	 * Frozen rows would show twice to a snapshot that still sees the old ones.
	 */
	HeapTupleHeaderSetXmin(&inserted, GetCurrentTransactionId());
	HeapTupleHeaderSetCmin(&inserted, GetCurrentCommandId(true));
	cell_writer_take_versions(mover.writer, mover.from);
	while (next_row(&mover))
	{
		int64 key = row_key(&mover);

		if (key >= first_key)
		{
			MemoryContext caller = MemoryContextSwitchTo(mover.row_context);

			add_row(&mover, 0, key, &inserted);
			simple_heap_delete(mover.from, &mover.row->tts_tid);
			MemoryContextSwitchTo(caller);
		}
		progress_advance(progress, 1);
	}
	end_scan(&mover);
	hide_from_decoding(cell, false);
	CommandCounterIncrement();
	return mover.writer;
}
