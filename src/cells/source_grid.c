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
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "base/relation.h"
#include "cells/storage.h"
#include "derived/access.h"
#include "sync/backlog.h"

/*
 * Is it a grid whose cells a GridScan could read in place of the source?
 *
 * Under SERIALIZABLE none is.  A read of many cells soon locks them all, so it
 * would conflict with more writers than the same query does without the grid.
 */
bool
grid_can_stand_in(const Derived *derived)
{
	return derived->kind->family == &grid_family && derived->live &&
		   !derived->is_stale && derived->format == MANIFEST_FORMAT &&
		   cell_storage(derived)->holds_copies &&
		   cell_storage(derived)->visits && !IsolationIsSerializable();
}

/*
 * WHERE CURRENT OF needs the position of a cursor's row in the table, which a
 * copy does not have.  A cursor on the grid's view never had one.
 */
static bool
may_need_positions(const Derived *grid, const PlannedStmt *plan)
{
	Oid source = grid->source;

	return !XactReadOnly && ActivePortal &&
		   ActivePortal->status == PORTAL_DEFINED &&
		   (ActivePortal->cursorOptions & CURSOR_OPT_FAST_PLAN) &&
		   !list_member_oid(plan->relationOids, derived_source_view(grid)) &&
		   (pg_class_aclcheck(source, GetUserId(), ACL_UPDATE | ACL_DELETE) ==
				ACLCHECK_OK ||
			pg_attribute_aclcheck_all(source, GetUserId(), ACL_UPDATE,
									  ACLMASK_ANY) == ACLCHECK_OK);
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
 * A grid on a column of a locked table that has just the table's rows for a
 * query, locked for reading; or NULL.  Call this as the executor starts.
 */
Derived *
grid_standing_in(Oid table, AttrNumber column, const EState *estate)
{
	List *all = derived_from_source(table);
	ListCell *cell;

	foreach(cell, all)
	{
		Derived *grid = lfirst(cell);

		if (grid_can_stand_in(grid) &&
			get_attnum(table, grid_geom_column(grid)) == column &&
			!may_need_positions(grid, estate->es_plannedstmt) &&
			(grid = grid_if_current(grid, estate->es_snapshot)))
			return grid;
	}
	return NULL;
}
