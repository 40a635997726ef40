/*
 * cursor_cells.c
 *		The cells in which WHERE CURRENT OF may find a cursor's row.
 *
 * The server's scan asks the cursor about its own cell, and fails if the cursor
 * knows nothing of that one.  So we run it only on the cells that the cursor
 *has a row mark or a scan for.  All other checks are left to it.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "executor/execdesc.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/portal.h"
#include "utils/rel.h"

#include "planner/cells_exec.h"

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
	return search.found ? search.found : bms_make_singleton(0);
}
