/*
 * grid.c
 *		What can be asked of any grid.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/twophase.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/syscache.h"

#include "cells/storage.h"

/* Half of the locks that a transaction may take by default. */
#define MOST_PLANNED_LOCKS 32

bool enable_pruning = true;

const DerivedFamily grid_family = {.name = "grid", .noun = "grid"};

/* The name of the column that a grid goes by. */
const char *
grid_geom_column(const Derived *grid)
{
	return derived_setting(grid, GEOM_COLUMN_SETTING);
}

/*
 * The relation that shows each row once: a converted table, or else the view.
 */
Oid
grid_row_relation(const Derived *grid)
{
	return grid->kind->partitions_source ? grid->source
										 : derived_part(grid, GRID_VIEW_PART);
}

/* Refuse at once what would end in "out of shared memory" after the work. */
void
check_lock_budget(int64 locks, const char *purpose)
{
	int64 holders = MaxBackends + max_prepared_xacts;

	if (locks > holders * max_locks_per_xact)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("%s needs about %lld locks, but "
					   "max_locks_per_transaction allows %lld",
					   purpose, (long long) locks,
					   (long long) (holders * max_locks_per_xact)),
				errhint("Use fewer cells, or set max_locks_per_transaction to "
						"at least %lld and restart the server.",
						(long long) (locks / holders + 1)));
}

/*
 * Are these few enough cells for the server to plan each, and so to keep each
 * locked?  They have so many indexes beside ours.  The first cell is free,
 * because any plan locks one.
 */
bool
cells_fit_locks(const CellStorage *storage, int cells, int index_count)
{
	int own_indexes = storage->holds_copies ? 2 : 1;

	return (cells - 1) * (1 + own_indexes + index_count) <= MOST_PLANNED_LOCKS;
}

/*
 * Add up some cells, whose parent is locked.  They differ at most in the
 * dropped columns that they have kept a place for; see local_clear_cells().
 */
TableSize
cells_size(const Oid *tables, int count)
{
	TableSize size = {.has_one_layout = true};
	int columns = 0;

	for (int i = 0; i < count; i++)
	{
		HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(tables[i]));
		Form_pg_class form;

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for relation %u", tables[i]);
		form = (Form_pg_class) GETSTRUCT(tuple);
		size.rows += Max(form->reltuples, 0);
		size.pages += (BlockNumber) form->relpages;
		size.all_visible_pages += (BlockNumber) form->relallvisible;
		size.has_one_layout &= i == 0 || form->relnatts == columns;
		columns = form->relnatts;
		ReleaseSysCache(tuple);
	}
	return size;
}
