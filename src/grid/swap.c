/*
 * swap.c
 *		Taking over the cells of a grid's successor.
 *
 * Users build on the cells table, so that stays, and the partitions change
 * parents.  ATTACH PARTITION would scan each, and compare its bounds with all
 * the others.  We only point its catalog rows at the other parent.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/command.h"
#include "base/compat.h"
#include "base/indexes.h"
#include "base/relation.h"
#include "build/statistics.h"
#include "derived/successor.h"
#include "geometry/columns.h"
#include "grid/grid.h"

static List *
indexes_of_parent(const Derived *grid)
{
	Relation parent =
		table_open(derived_part(grid, CELLS_PART), AccessShareLock);
	List *indexes = RelationGetIndexList(parent);

	table_close(parent, NoLock);
	return indexes;
}

static char *
twin_name(const Derived *successor, Oid index)
{
	return psprintf("%s_i%u", successor->store_name, index);
}

/*
 * Give a successor's new cells table a twin of each index that a user has
 * created on its predecessor's, so that its cells get them too.
 */
void
local_copy_indexes(const Derived *successor)
{
	const Derived *grid = predecessor_of(successor);
	Oid cells = derived_part(successor, CELLS_PART);
	List *indexes = indexes_of_parent(grid);
	Maintenance saved;
	ListCell *cell;

	if (indexes != NIL && !copies_have_columns(grid, cells))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot refresh grid %s concurrently, as it has indexes of yours and its columns must change",
				derived_sql_name(grid)),
			errhint("Use grid_refresh."));
	saved = maintenance_begin(derived_owner(grid));
	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		IndexStmt *twin = generateClonedIndexStmt(
			NULL, index,
			attribute_map_by_name(
				relation_columns(cells),
				relation_columns(derived_part(grid, CELLS_PART))),
			NULL);

		twin->idxname = twin_name(successor, lfirst_oid(cell));
		define_unbuilt_index(cells, twin, InvalidOid);
		CommandCounterIncrement();
		index_close(index, NoLock);
	}
	maintenance_end(saved);
}

/*
 * All who use a partition have locked its parent, so the partition needs no
 * lock.
 */
static void
move_children(List *children, Oid from, Oid to)
{
	ListCell *cell;

	foreach(cell, children)
	{
		Oid child = lfirst_oid(cell);

		DeleteInheritsTuple(child, from, false, NULL);
		StoreSingleInheritance(child, to, 1);
		changeDependencyFor(RelationRelationId, child, RelationRelationId, from,
							to);
		CacheInvalidateRelcacheByRelid(child);
	}
	SetRelationHasSubclass(to, true);
	CacheInvalidateRelcacheByRelid(from);
	CacheInvalidateRelcacheByRelid(to);
	CommandCounterIncrement();
}

static void
exchange_children(Oid a, Oid b)
{
	List *of_a = find_inheritance_children(a, NoLock);
	List *of_b = find_inheritance_children(b, NoLock);

	move_children(of_a, a, b);
	move_children(of_b, b, a);
}

/* DerivedKind.take_over. */
void
local_take_over(Derived *grid, Derived *successor)
{
	Oid cells = derived_part(grid, CELLS_PART);
	Oid other = derived_part(successor, CELLS_PART);
	List *new_cells = find_inheritance_children(other, NoLock);
	List *indexes = indexes_of_parent(grid);
	const Layout *layout = grid_layout(grid);
	ListCell *cell;

	foreach(cell, indexes)
	{
		Oid twin = index_of(other, twin_name(successor, lfirst_oid(cell)));

		LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
		LockRelationOid(twin, AccessExclusiveLock);
		exchange_children(lfirst_oid(cell), twin);
	}

	/* Columns change while the table has no partitions. */
	move_children(find_inheritance_children(cells, NoLock), cells, other);
	grid_match_columns(grid, other);
	move_children(new_cells, other, cells);
	statistics_take_over(cells, other);

	if (layout &&
		layout->srid !=
			declared_srid(derived_part(grid, MASTER_VIEW_PART), "geom"))
		publish_master(grid, layout->srid);
}
