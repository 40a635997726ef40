/*
 * live_views.c
 *		Sending a query on a live grid's view to the shards, where that pays.
 *
 * The view selects from the source, which is on the coordinator and has its own
 * indexes.  The shards do better for a window and for a join that they can run
 * by themselves, and they spare moving the rows to join another Citus table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/citus.h"
#include "cluster/cluster.h"
#include "derived/access.h"

typedef bool (*EntryTest)(RangeTblEntry *entry);

static bool
find_entry(Node *node, EntryTest *test)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return (*test)((RangeTblEntry *) node);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_entry, test,
								 QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, find_entry, test);
}

/* Test the range table entries at all levels, until one passes. */
static bool
any_entry(Query *query, EntryTest test)
{
	return find_entry((Node *) query, &test);
}

/* The entry that an expanded view selects from, or NULL if it has several. */
static RangeTblRef *
sole_input(const Query *view)
{
	List *from = view->jointree->fromlist;

	return list_length(from) == 1 && IsA(linitial(from), RangeTblRef)
			   ? linitial(from)
			   : NULL;
}

/* The distributed grid whose source an entry reads by its view, or NULL. */
static Derived *
grid_of_live_view(const RangeTblEntry *entry)
{
	Oid view =
		entry->rtekind == RTE_SUBQUERY ? expanded_view_of(entry) : InvalidOid;
	Derived *grid =
		view >= FirstNormalObjectId ? derived_with_part(view) : NULL;
	const RangeTblRef *from = grid ? sole_input(entry->subquery) : NULL;

	return from && grid_is_distributed(grid) &&
				   derived_source_view(grid) == view &&
				   rt_fetch(from->rtindex, entry->subquery->rtable)->relid ==
					   grid->source
			   ? grid
			   : NULL;
}

static bool
is_live_view(RangeTblEntry *entry)
{
	return grid_of_live_view(entry) != NULL;
}

static bool
is_citus_table(RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
		   table_is_distributed(entry->relid);
}

static Var *
flag_of_copy(int relid, Oid cells, const char *name)
{
	return makeVar(relid, get_attnum(cells, name), BOOLOID, -1, InvalidOid, 0);
}

/* Make a view's query select the home copies, as a snapshot's does. */
static void
select_from_cells(Query *view, const Derived *grid)
{
	int relid = sole_input(view)->rtindex;
	Oid cells = derived_part(grid, CELLS_PART);
	Relation table = table_open(cells, AccessShareLock);
	ParseState *parser = make_parsestate(NULL);
	ListCell *cell;

	lfirst(list_nth_cell(view->rtable, relid - 1)) =
		addRangeTableEntryForRelation(parser, table, AccessShareLock, NULL,
									  true, true)
			->p_rte;
#if PG_VERSION_NUM >= 160000
	view->rteperminfos = parser->p_rteperminfos;
#endif
	table_close(table, NoLock);
	foreach(cell, view->targetList)
	{
		TargetEntry *target = lfirst(cell);
		Var *column = castNode(Var, target->expr);

		column->varattno = column->varattnosyn = get_attnum(
			cells, get_attname(grid->source, column->varattno, false));
	}
	view->jointree->quals = (Node *) make_andclause(
		list_make2(flag_of_copy(relid, cells, STARTS_X_COLUMN),
				   flag_of_copy(relid, cells, STARTS_Y_COLUMN)));
}

/* Returns true to give up, if the entry is a view whose shards will not do. */
static bool
turn_to_shards(RangeTblEntry *entry)
{
	Derived *grid = grid_of_live_view(entry);

	if (grid == NULL)
		return false;
	if (!derived_is_readable(grid) ||
		(grid = grid_if_current(grid, GetActiveSnapshot())) == NULL ||
		grid_layout(grid) == NULL || grid_needs_stand_in(grid))
		return true;
	select_from_cells(entry->subquery, grid);
	return false;
}

/* Does a query read the view of a live distributed grid, at any level? */
bool
has_live_views(Query *query)
{
	return any_entry(query, is_live_view);
}

/*
 * For a query that has such views, a rewritten copy in which they read the
 * shards; or NULL if they are to read their sources.
 */
Query *
cluster_route(Query *query, ParamListInfo parameters)
{
	Query *routed = copyObject(query);

	/* Citus locks no rows on several shards. */
	if (query->rowMarks != NIL || any_entry(routed, turn_to_shards))
		return NULL;
	return cluster_rewrite(routed, parameters) ||
				   any_entry(query, is_citus_table)
			   ? routed
			   : NULL;
}
