/*
 * swap.c
 *		Taking over the cells of a distributed grid's successor.
 *
 * Shards cannot change tables, so the successor's table takes the old one's
 * name.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/citus.h"
#include "base/command.h"
#include "base/relation.h"
#include "cluster/cluster.h"

/*
 * Refuse if a user has indexed the cells, as the new table would lack that
 * index.
 */
void
cluster_check_replaceable(const Derived *grid)
{
	Relation cells =
		table_open(derived_part(grid, CELLS_PART), AccessShareLock);
	List *others =
		list_difference_oid(RelationGetIndexList(cells),
							list_make2_oid(cluster_index(grid, GEOM_INDEX),
										   cluster_index(grid, KEY_INDEX)));

	table_close(cells, NoLock);
	if (others != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg(
				"cannot refresh grid %s concurrently because index %s depends on one of its tables",
				derived_sql_name(grid),
				relation_sql_name(linitial_oid(others))),
			errhint("Use grid_refresh, which keeps the tables."));
}

/* DerivedKind.take_over.  The caller goes on to publish the views. */
void
cluster_take_over(Derived *grid, Derived *successor)
{
	Oid old_cells = derived_part(grid, CELLS_PART);
	Oid new_cells = derived_part(successor, CELLS_PART);
	char *name = get_rel_name(old_cells);

	citus_note_writer(GetUserId());
	release_member(new_cells);
	run_sql("ALTER TABLE %s RENAME TO gridindex_old_%u",
			relation_sql_name(old_cells), old_cells);
	run_sql("ALTER TABLE %s RENAME TO %s", relation_sql_name(new_cells),
			quote_identifier(name));
	derived_set_part(grid, CELLS_PART, RelationRelationId, new_cells);
	derived_set_part(successor, CELLS_PART, RelationRelationId, old_cells);
}
