/*
 * lock_budget.c
 *		How many cells may stay locked.
 *
 * The server keeps each cell that it plans locked, with its indexes, until the
 * transaction ends.  So we leave it a small grid, and the cells of small
 * windows for as long as those of the whole transaction are few.
 *
 * Our own scans keep some cells open if they are run again and again.  They
 * share one allowance, as a connection may have any number of them under way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lock.h"
#include "utils/memutils.h"

#include "planner/planner.h"

/* The cells that were planned for windows, in the transaction's memory. */
static List *planned_cells = NIL;

/* How many cells this process's scans keep open for their next run. */
static int kept_cells = 0;

static bool
fit_locks(const GridRel *state, int cells)
{
	return cells_fit_locks(state->storage, cells, state->index_count);
}

/* May the server plan every cell of a relation that it has just opened? */
bool
all_cells_fit_locks(const RelOptInfo *rel, const GridRel *state)
{
	return fit_locks(state, rel->nparts);
}

/* May it plan those of state->visits? */
bool
visits_fit_locks(const RelOptInfo *rel, const GridRel *state)
{
	int count = list_length(planned_cells);
	ListCell *cell;

	if (all_cells_fit_locks(rel, state))
		return true;
	if (!fit_locks(state, list_length(state->visits)))
		return false;
	foreach(cell, state->visits)
		count += !list_member_oid(planned_cells,
								  ((CellVisit *) lfirst(cell))->table);
	return count == list_length(planned_cells) || fit_locks(state, count);
}

/*
 * Must it plan no cell but the stand-in, however few are needed?  Its scans may
 * take as many predicate locks in each cell as they would in a whole table.
 * promote_planned_cells() has a simpler remedy for a snapshot.
 */
bool
needs_own_scans(const GridRel *state)
{
	return IsolationIsSerializable() && state->grid->live;
}

static void
forget_cells(void *unused)
{
	planned_cells = NIL;
}

/* Call this when it is going to plan those of state->visits. */
void
charge_visits(const RelOptInfo *rel, const GridRel *state)
{
	MemoryContext caller;
	ListCell *cell;

	if (all_cells_fit_locks(rel, state) || !visits_fit_locks(rel, state))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (planned_cells == NIL)
	{
		MemoryContextCallback *at_end = palloc0(sizeof(MemoryContextCallback));

		at_end->func = forget_cells;
		MemoryContextRegisterResetCallback(TopTransactionContext, at_end);
	}
	foreach(cell, state->visits)
		planned_cells = list_append_unique_oid(
			planned_cells, ((CellVisit *) lfirst(cell))->table);
	MemoryContextSwitchTo(caller);
}

/* May a scan keep one more cell open when it has left that? */
bool
may_keep_cell(void)
{
	return kept_cells < MOST_KEPT_CELLS;
}

static void
release_kept_cell(void *unused)
{
	Assert(kept_cells > 0);
	kept_cells--;
}

/* Count such a cell, for as long as the memory of its own lasts. */
void
charge_kept_cell(MemoryContext cell_context)
{
	MemoryContextCallback *at_close =
		MemoryContextAllocZero(cell_context, sizeof(MemoryContextCallback));

	at_close->func = release_kept_cell;
	MemoryContextRegisterResetCallback(cell_context, at_close);
	kept_cells++;
}
