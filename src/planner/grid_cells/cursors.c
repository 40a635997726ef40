/*
 * cursors.c
 *		The cells in which WHERE CURRENT OF may find a cursor's row.
 *
 * The server's scan asks the cursor about its own cell, and fails if the cursor
 * knows nothing of that one.  So we run it only on the cells for which the
 * cursor has a row mark or a scan.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/portal.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "planner/grid_cells/node.h"

typedef struct CursorSearch
{
	const CellsScan *scan;
	Bitmapset *found; /* positions */
} CursorSearch;

static bool
add_if_cell(CursorSearch *search, Oid table)
{
	int position = position_of_cell(search->scan, table);

	if (position >= 0)
		search->found = bms_add_member(search->found, position);
	return position >= 0;
}

/* The server would notice a second reference only if both were in one cell. */
static void
search_marks(CursorSearch *search, const EState *cursor, const char *name)
{
	Index reference = 0;

	for (Index i = 0; i < cursor->es_range_table_size; i++)
	{
		const ExecRowMark *mark = cursor->es_rowmarks[i];

		if (mark == NULL || !RowMarkRequiresRowShareLock(mark->markType) ||
			!add_if_cell(search, mark->relid))
			continue;
		if (reference != 0 && reference != mark->prti)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_CURSOR_STATE),
				errmsg(
					"cursor \"%s\" has multiple FOR UPDATE/SHARE references to table \"%s\"",
					name, RelationGetRelationName(search->scan->parent)));
		reference = mark->prti;
	}
}

static ItemPointerData
row_of_run(const CellRun *run)
{
	PlanState *node = run->plan;

	while (IsA(node, ResultState))
		node = outerPlanState(node);
	return IsA(node, IndexOnlyScanState)
			   ? ((IndexOnlyScanState *) node)->ioss_ScanDesc->xs_heaptid
			   : ((ScanState *) node)->ss_ScanTupleSlot->tts_tid;
}

/*
 * Make a cursor's GridCells node look like a scan of the cell that it is in.  A
 * merge does not, and neither would the sort that it replaces.
 */
static void
pose_as_cell(CellsScan *cursor)
{
	ScanState *node = &cursor->node.ss;

	node->ss_currentRelation = NULL;
	if (TupIsNull(node->ss_ScanTupleSlot))
		return;
	if (cursor->key_fetch)
	{
		const FetchCell *cell = key_fetch_cell(cursor->key_fetch);

		node->ss_currentRelation = cell->table;
		node->ss_ScanTupleSlot->tts_tid = cell->row->tts_tid;
	}
	else if (cursor->current)
	{
		node->ss_currentRelation = cursor->current->table;
		node->ss_ScanTupleSlot->tts_tid = row_of_run(cursor->current);
	}
}

static bool
search_scans(PlanState *node, CursorSearch *search)
{
	bool is_grid_cells =
		IsA(node, CustomScanState) &&
		((CustomScan *) node->plan)->methods == &cells_scan_methods;

	if (is_grid_cells)
		pose_as_cell((CellsScan *) node);
	if (is_scan(node->plan) && ((ScanState *) node)->ss_currentRelation)
		add_if_cell(search,
					RelationGetRelid(((ScanState *) node)->ss_currentRelation));
	return !is_grid_cells && planstate_tree_walker(node, search_scans, search);
}

/*
 * Follow a version of a row that was once visible to the one that a snapshot
 * sees.  If the row has left the cell instead, return the transaction that
 * moved it.
 */
static TransactionId
mover_of_row(Relation cell, ItemPointerData row, Snapshot snapshot)
{
	HeapTupleData version = {.t_self = row};
	TransactionId mover = InvalidTransactionId;
	bool is_last = false;
	Buffer buffer;

	if (cell->rd_tableam != GetHeapamTableAmRoutine())
		return InvalidTransactionId;
	while (!is_last && heap_fetch(cell, SnapshotAny, &version, &buffer, false))
	{
		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		is_last = HeapTupleSatisfiesVisibility(&version, snapshot, buffer) ||
				  ItemPointerEquals(&version.t_self, &version.t_data->t_ctid);
		if (!is_last && HeapTupleHeaderIndicatesMovedPartitions(version.t_data))
		{
			mover = HeapTupleHeaderGetUpdateXid(version.t_data);
			is_last = true;
		}
		version.t_self = version.t_data->t_ctid;
		UnlockReleaseBuffer(buffer);
	}
	return mover;
}

/* The server would take a row that has changed cells for deleted. */
static void
check_row_is_in_cell(const CellsScan *scan, char *name, Oid table)
{
	CurrentOfExpr cursor = {.xpr.type = T_CurrentOfExpr, .cursor_name = name};
	ItemPointerData row;
	TransactionId mover;
	Relation cell;

	if (!execCurrentOf(&cursor, scan->key_context, table, &row))
		return;
	cell = table_open(table, AccessShareLock);
	mover = mover_of_row(cell, row, scan->node.ss.ps.state->es_snapshot);
	table_close(cell, AccessShareLock);
	if (TransactionIdIsValid(mover))
		ereport(
			ERROR,
			errcode(TransactionIdIsCurrentTransactionId(mover)
						? ERRCODE_INVALID_CURSOR_STATE
						: ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("the row of cursor \"%s\" has moved to another cell of %s",
				   name, relation_sql_name(RelationGetRelid(scan->parent))),
			errhint("Find the row by its key."));
}

/*
 * The positions of those cells.  If there are none, the first is returned, on
 * which the server says what is wrong with the cursor.
 */
Bitmapset *
cells_of_cursor(const CellsScan *scan, NullableDatum cursor_name)
{
	char *name =
		cursor_name.isnull ? NULL : TextDatumGetCString(cursor_name.value);
	Portal portal = GetPortalByName(name);
	QueryDesc *cursor = portal ? portal->queryDesc : NULL;
	CursorSearch search = {.scan = scan};

	if (cursor && cursor->estate && cursor->estate->es_rowmarks)
		search_marks(&search, cursor->estate, name);
	else if (cursor && cursor->planstate)
		search_scans(cursor->planstate, &search);
	for (int i = -1; (i = bms_next_member(search.found, i)) >= 0;)
		check_row_is_in_cell(scan, name, scan->cells.tables[i]);
	return search.found ? search.found : bms_make_singleton(0);
}
