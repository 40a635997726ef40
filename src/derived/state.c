/*
 * state.c
 *		The one-row table that every build of a Derived writes anew.
 *
 * It holds what must not stand in the world-readable manifest, such as a grid's
 * layout; each kind chooses its columns.  It also dates the build: a snapshot
 * that cannot see the row cannot see the rest either.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"

#include "base/table_writer.h"
#include "derived/derived.h"

typedef struct StateScan
{
	Relation table;
	TableScanDesc scan;
	TupleTableSlot *row;
} StateScan;

/* Scans the latest committed state, whatever the transaction's snapshot. */
static StateScan
begin_scan(const Derived *derived, LOCKMODE mode)
{
	Relation table = table_open(derived_part(derived, STATE_PART), mode);

	return (StateScan){table, table_beginscan(table, SnapshotSelf, 0, NULL),
					   table_slot_create(table, NULL)};
}

static bool
next_row(StateScan *state)
{
	return table_scan_getnextslot(state->scan, ForwardScanDirection,
								  state->row);
}

static void
end_scan(StateScan *state)
{
	ExecDropSingleTupleTableSlot(state->row);
	table_endscan(state->scan);
	table_close(state->table, NoLock);
}

/*
 * A deformed copy of the latest state row, whatever the snapshot.  NULL if
 * there is none, as after restoring a schema-only dump.  Keeps AccessShareLock
 * on the table.
 */
TupleTableSlot *
derived_read_state(const Derived *derived)
{
	TupleTableSlot *copy = NULL;
	StateScan state;

	if (!OidIsValid(derived_part(derived, STATE_PART)))
		return NULL;
	state = begin_scan(derived, AccessShareLock);

	if (next_row(&state))
	{
		copy = MakeSingleTupleTableSlot(
			CreateTupleDescCopy(RelationGetDescr(state.table)), &TTSOpsVirtual);
		ExecCopySlot(copy, state.row);
	}
	end_scan(&state);
	return copy;
}

/*
 * Replace the state row as the last step of a build, which ends the staleness
 * of all but an unfilled Derived.  Takes AccessExclusiveLock on the state
 * table.
 */
void
derived_write_state(Derived *derived, Datum *values, bool *nulls)
{
	StateScan state = begin_scan(derived, AccessExclusiveLock);

	/* The row is newer than all that the build wrote. */
	CommandCounterIncrement();
	while (next_row(&state))
		simple_table_tuple_delete(state.table, &state.row->tts_tid,
								  SnapshotSelf);
	storage_insert_values(state.table, values, nulls);
	CacheInvalidateRelcache(state.table);
	end_scan(&state);
	CommandCounterIncrement();
	derived_note_build(derived);
}

/*
 * Does a snapshot include the last build?  Keeps AccessShareLock on the state
 * table.
 */
bool
derived_is_visible(const Derived *derived, Snapshot snapshot)
{
	Oid table = derived_part(derived, STATE_PART);
	Derived *cached;
	StateScan state;
	bool visible = true;

	/* With the lock, the cache has heard of any later build. */
	LockRelationOid(table, AccessShareLock);
	cached = derived_with_part(table);
	if (cached && TransactionIdIsValid(cached->built_by) &&
		TransactionIdPrecedes(cached->built_by, snapshot->xmin))
		return true;

	state = begin_scan(derived, NoLock);
	if (next_row(&state))
	{
		visible =
			table_tuple_satisfies_snapshot(state.table, state.row, snapshot);
		if (cached)
			cached->built_by = HeapTupleHeaderGetXmin(
				ExecFetchSlotHeapTuple(state.row, false, NULL)->t_data);
	}
	end_scan(&state);
	return visible || (TransactionIdIsValid(derived->right_since) &&
					   !XidInMVCCSnapshot(derived->right_since, snapshot));
}

/*
 * The command that ended the last build, or FirstCommandId if that was another
 * transaction's.  Keeps AccessShareLock on the state table.
 */
CommandId
derived_build_command(const Derived *derived)
{
	StateScan state = begin_scan(derived, AccessShareLock);
	HeapTupleHeader row =
		next_row(&state)
			? ExecFetchSlotHeapTuple(state.row, false, NULL)->t_data
			: NULL;
	CommandId command =
		row && TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row))
			? HeapTupleHeaderGetCmin(row)
			: FirstCommandId;

	end_scan(&state);
	return command;
}
