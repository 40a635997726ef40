/*
 * row_marks.c
 *		Going back to a row that a GridCells node has returned.
 *
 * A statement does that by the row's ctid, to lock, write or recheck it.  But
 * VACUUM FULL or CLUSTER of the cell would have changed that.  So the first
 * cells that give a row stay locked until the statement ends.  That leaves the
 * other cells, and this session's own commands.  For those we note each cell's
 * file, and fail in the rare case that it is another when we go back.
 *
 * A cursor that can move backwards relies on the order of a cell's rows.  It
 * notes the files too, but locks nothing, as it is only a read.
 *
 * After a concurrent update the server runs the plan again, with one row of
 * each marked table (EvalPlanQual).  A GridCells node then opens that row's
 * cell alone.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "planner/grid_cells/node.h"

/*
 * Where the server lets the source of a stand-in's rows keep a pointer, or NULL
 * if the statement never goes back to them.  A recheck shares the row marks,
 * and has no result relation.
 */
static void **
place_for_scan(EState *estate, Index stand_in)
{
	ExecRowMark *mark = ExecFindRowMark(estate, stand_in, true);
	ResultRelInfo *written = estate->es_result_relations
								 ? estate->es_result_relations[stand_in - 1]
								 : NULL;

	return mark ? &mark->ermExtra : written ? &written->ri_FdwState : NULL;
}

/* Call this when a node starts. */
void
held_cells_begin(CellsScan *scan)
{
	EState *estate = scan->node.ss.ps.state;
	void **place = place_for_scan(estate, scan->stand_in);

	if (place || (scan->flags & EXEC_FLAG_BACKWARD))
		scan->held = palloc0(scan->cells.count * sizeof(HeldCell));
	if (place && estate->es_epq_active == NULL)
		*place = scan;
}

/* Call this for an open cell of which a row is to be returned. */
void
hold_cell(CellsScan *scan, int position)
{
	HeldCell *held = scan->held ? &scan->held[position] : NULL;
	Relation cell;

	if (held == NULL || OidIsValid(held->file))
		return;

	/* No one could check the files of a recheck's own copy of the node. */
	held->is_locked = !(scan->flags & EXEC_FLAG_BACKWARD) &&
					  (scan->held_count++ < MOST_KEPT_CELLS ||
					   scan->node.ss.ps.state->es_epq_active);
	cell = table_open(scan->cells.tables[position],
					  held->is_locked ? scan->lock_mode : NoLock);
	held->file = cell->rd_rel->relfilenode;
	table_close(cell, NoLock);
}

/* Call this before going back to a node's rows of a cell that is now locked. */
void
check_cell_file(const CellsScan *scan, Relation cell)
{
	Oid file = scan->held[position_of_cell(scan, RelationGetRelid(cell))].file;

	if (OidIsValid(file) && file != cell->rd_rel->relfilenode)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to a concurrent "
					   "rewrite of a cell of %s",
					   relation_sql_name(RelationGetRelid(scan->parent))),
				errhint("The transaction might succeed if retried."));
}

/* The same for whichever node gives the rows of a stand-in, if any does. */
void
check_rows_stayed(EState *estate, Index stand_in, Relation cell)
{
	void **place = place_for_scan(estate, stand_in);

	if (place && *place)
		check_cell_file(*place, cell);
}

/* Call this when a node ends. */
void
held_cells_end(CellsScan *scan)
{
	for (int i = 0; scan->held_count > 0 && i < scan->cells.count; i++)
	{
		if (scan->held[i].is_locked)
			UnlockRelationOid(scan->cells.tables[i], scan->lock_mode);
	}
}

/*
 * The recheck that a running EState is a part of, if that is about one row of
 * a stand-in.  Otherwise NULL.
 */
EPQState *
recheck_of(const EState *estate, Index stand_in)
{
	EPQState *recheck = estate->es_epq_active;

	return recheck && (recheck->relsubs_slot[stand_in - 1] ||
					   recheck->relsubs_rowmark[stand_in - 1])
			   ? recheck
			   : NULL;
}

/*
 * Find the row of a marked stand-in that a recheck is about.  Returns its cell,
 * or InvalidOid if an outer join had put nulls in its place.
 */
Oid
rechecked_row(EPQState *recheck, Index stand_in, ItemPointer row)
{
	TupleTableSlot *locked = recheck->relsubs_slot[stand_in - 1];
	const ExecAuxRowMark *mark = recheck->relsubs_rowmark[stand_in - 1];
	bool isnull;
	Datum ctid;

	if (locked && TTS_EMPTY(locked))
		return InvalidOid;
	if (locked)
	{
		/* The slot's own fields are lost if a trigger has fetched the row. */
		HeapTuple version = ExecFetchSlotHeapTuple(locked, false, NULL);

		*row = version->t_self;
		return version->t_tableOid;
	}
	ctid = ExecGetJunkAttribute(recheck->origslot, mark->ctidAttNo, &isnull);
	if (isnull)
		return InvalidOid;
	*row = *(ItemPointer) DatumGetPointer(ctid);
	return DatumGetObjectId(
		ExecGetJunkAttribute(recheck->origslot, mark->toidAttNo, &isnull));
}

/*
 * Have a cell's own EState, whose memory is current, scan just this row.  The
 * server's slot would not do: it has the descriptor of another cell, which may
 * lack the default of a column that was added later.
 */
void
confine_to_row(EState *estate, Index stand_in, Relation cell, ItemPointer row)
{
	EPQState *recheck = palloc(sizeof(EPQState));
	TupleTableSlot *slot = table_slot_create(cell, &estate->es_tupleTable);

	if (!table_tuple_fetch_row_version(cell, row, SnapshotAny, slot))
		elog(ERROR, "could not fetch a row of \"%s\" to recheck it",
			 RelationGetRelationName(cell));
	*recheck = *estate->es_epq_active;
	recheck->relsubs_slot = palloc0(stand_in * sizeof(TupleTableSlot *));
	recheck->relsubs_done = palloc0(stand_in * sizeof(bool));
	recheck->relsubs_slot[stand_in - 1] = slot;
	estate->es_epq_active = recheck;
}
