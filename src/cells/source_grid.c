/*
 * source_grid.c
 *		Deciding whether a grid may answer a query that names its source.
 *
 * Such a query must give the table's rows and wait for nothing that the table
 * would not.  So wherever a query on the cells would wait or fail, this one
 * passes over the grid, and reads the table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"

#include "base/relation.h"
#include "cells/storage.h"
#include "derived/access.h"
#include "sync/backlog.h"

/* Is it a grid whose cells a GridScan could read in place of the source? */
bool
grid_can_stand_in(const Derived *derived)
{
	return derived->kind->family == &grid_family && derived->live &&
		   !derived->is_stale && derived->format == MANIFEST_FORMAT &&
		   cell_storage(derived)->holds_copies && cell_storage(derived)->visits;
}

/*
 * WHERE CURRENT OF needs the position of a cursor's row in the table, which a
 * copy does not have.
 */
static bool
is_opening_writable_cursor(void)
{
	return !XactReadOnly && ActivePortal &&
		   ActivePortal->status == PORTAL_DEFINED &&
		   (ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN);
}

/* The two can differ while a command of this transaction is changing them. */
static bool
may_be_changing(const Derived *grid)
{
	return backlog_for(grid->source) || holds_exclusive_lock(grid->source) ||
		   holds_exclusive_lock(derived_part(grid, CELLS_PART));
}

/*
 * The locks last until the end of the transaction, because a row that has been
 * returned may point into a cell's TOAST table.
 */
static Derived *
lock_if_free(const Derived *grid)
{
	const char *const roles[] = {CELLS_PART, STATE_PART, COUNTS_PART};

	for (size_t i = 0; i < lengthof(roles); i++)
	{
		if (!ConditionalLockRelationOid(derived_part(grid, roles[i]),
										AccessShareLock))
			return NULL;
	}
	return derived_with_part(derived_part(grid, STATE_PART));
}

/*
 * The live grid of copies, locked for reading, if it has just its source's rows
 * in a snapshot; or else NULL.  The caller has locked the source.
 */
Derived *
grid_if_current(Derived *grid, Snapshot snapshot)
{
	return !may_be_changing(grid) && (grid = lock_if_free(grid)) &&
				   !derived_staleness(grid) &&
				   derived_is_visible(grid, snapshot)
			   ? grid
			   : NULL;
}

/*
 * A grid on a column of a locked table that has just the table's rows in a
 * snapshot, locked for reading; or NULL.  Call this as the executor starts.
 */
Derived *
grid_standing_in(Oid table, AttrNumber column, Snapshot snapshot)
{
	List *all = is_opening_writable_cursor() ? NIL : derived_from_source(table);
	ListCell *cell;

	foreach(cell, all)
	{
		Derived *grid = lfirst(cell);

		if (grid_can_stand_in(grid) &&
			get_attnum(table, grid_geom_column(grid)) == column &&
			(grid = grid_if_current(grid, snapshot)))
			return grid;
	}
	return NULL;
}
