/*
 * stand_in.c
 *		Having the planner open one cell in place of all of them.
 *
 * That cell is the stand-in.  It poses as the whole table, with its size and
 * statistics, so it gets the plans and estimates that a plain table would get.
 * Such a plan suits any cell, since all have the same columns and indexes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/inherit.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "partitioning/partbounds.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/relation.h"
#include "convert/routing/routing.h"
#include "planner/planner.h"

/* See is_stand_in(). */
#define STAND_IN_MARK ""

#define INDEX_ENTRIES_PER_PAGE 200

/* The cells may have grown since they were counted, so an index must pay. */
#define LEAST_ROWS 1000
#define LEAST_PAGES 10

static get_relation_stats_hook_type next_get_relation_stats;

/* How many constraints of a table the planner may draw conclusions from. */
static int
count_constraints(Oid relid, LOCKMODE mode)
{
	Relation table = table_open(relid, mode);
	TupleDesc columns = RelationGetDescr(table);
	int count = 0;

	for (int i = 0; columns->constr && i < columns->constr->num_check; i++)
		count += columns->constr->check[i].ccvalid;
	for (int i = 0; i < columns->natts; i++)
		count += is_known_not_null(columns, i);
	table_close(table, NoLock);
	return count;
}

/* Show the planner a table of one partition, and no key to prune that by. */
static void
hide_other_cells(RelOptInfo *rel)
{
	/* A range ends at the bound of its index. */
	static int only_range[] = {-1, 0, -1};
	PartitionBoundInfo bounds = palloc(sizeof(PartitionBoundInfoData));

	*bounds = *rel->boundinfo;
	if (bounds->strategy == PARTITION_STRATEGY_LIST)
		bounds->ndatums = bounds->nindexes = 1;
	else
	{
		bounds->ndatums = 2;
		bounds->nindexes = lengthof(only_range);
		bounds->indexes = only_range;
	}
	rel->boundinfo = bounds;
	rel->nparts = 1;
	rel->partexprs[0] = list_make1(
		makeNullConst(rel->part_scheme->partopcintype[0], -1, InvalidOid));
}

/*
 * Have the planner open only the first cell, if all have the same columns.  It
 * must not conclude from a constraint of that cell alone that there are no
 * rows.
 */
static bool
open_only_first(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	CellTables cells = state->storage->partitions(state->grid);
	LOCKMODE mode = root->simple_rte_array[rel->relid]->rellockmode;

	if (!state->size.has_one_layout)
		return false;
	state->hides_conditions = count_constraints(cells.tables[0], mode) !=
							  count_constraints(cells.parent, NoLock);
	hide_other_cells(rel);
	return true;
}

/*
 * Called when a converted table is opened as a base relation.  If the query
 * names its rows by key, arrange for a stand-in and return true.  Such a query
 * gets the same plan at any size, so it is spared adding up the cells.
 */
bool
plan_stand_in_by_key(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	KeyConditions keys =
		key_conditions_fixed(root, rel->relid, state->policies.conditions);
	KeyLookup *search;
	bool is_exact;

	if (state->policies.forbid_search ||
		!(search = key_search_begin(state->grid, keys.tests, InvalidOid)))
		return false;
	is_exact = key_search_is_exact(search);
	key_search_end(search);
	state->size = cells_of(state->grid)->size;
	return is_exact && open_only_first(root, rel, state);
}

/* The same for any query on any grid.  Only gridindex itself writes copies. */
bool
plan_stand_in_for_all(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	CellTables cells = state->storage->partitions(state->grid);

	if (state->storage->holds_copies &&
		root->parse->resultRelation == (int) rel->relid)
		return false;
	state->size = cells_size(cells.tables, cells.count);
	return open_only_first(root, rel, state);
}

/* The test of get_relation_info(), for the indexes that may fail it. */
static bool
is_too_new(Oid index, bool only_if_marked)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result =
		(!only_if_marked || ((Form_pg_index) GETSTRUCT(tuple))->indcheckxmin) &&
		!TransactionIdPrecedes(HeapTupleHeaderGetXmin(tuple->t_data),
							   TransactionXmin);
	ReleaseSysCache(tuple);
	return result;
}

/* Does every cell have an index like this one of the stand-in, fit for use? */
static bool
is_on_every_cell(PlannerInfo *root, const GridRel *state,
				 const IndexOptInfo *index)
{
	Oid whole;
	List *parts;
	ListCell *cell;

	if (!get_rel_relispartition(index->indexoid))
		return state->storage->index_is_common && index->indexprs == NIL &&
			   state->storage->index_is_common(state->grid, index->indexoid);
	whole = state->storage->holds_copies
				? get_partition_parent(index->indexoid, true)
				: cells_related_index(state->grid, state->grid->source,
									  index->indexoid);
	if (!get_index_isvalid(whole))
		return false;
	parts = is_too_new(whole, false) ? find_inheritance_children(whole, NoLock)
									 : NIL;
	foreach(cell, parts)
	{
		if (is_too_new(lfirst_oid(cell), true))
		{
			root->glob->transientPlan = true;
			return false;
		}
	}
	return true;
}

/* Called when a stand-in has been opened.  Make it look like the table. */
void
stand_in_pose(PlannerInfo *root, const GridRel *state, RelOptInfo *cell)
{
	TableSize size = state->size;
	ListCell *item;

	root->simple_rte_array[cell->relid]->enrname = STAND_IN_MARK;
	size.pages = Max(size.pages, LEAST_PAGES);
	cell->tuples = Max(size.rows, LEAST_ROWS);
	cell->pages = (BlockNumber) ceil(size.pages);
	cell->allvisfrac = size.all_visible_pages / size.pages;
	cell->statlist = NIL;
#if PG_VERSION_NUM >= 170000
	cell->notnullattnums = NULL;
#endif
	foreach(item, cell->indexlist)
	{
		IndexOptInfo *index = lfirst(item);

		index->tuples = cell->tuples;
		index->pages =
			(BlockNumber) (2 + cell->tuples / INDEX_ENTRIES_PER_PAGE);

		/* Only a plain index scan can look for each key in its own cell. */
		if (state->is_by_key && index->relam == BTREE_AM_OID)
		{
			index->amhasgetbitmap = false;
			memset(index->canreturn, false, index->ncolumns * sizeof(bool));
		}
		if (!is_on_every_cell(root, state, index))
			cell->indexlist = foreach_delete_current(cell->indexlist, item);
	}
}

static void
add_server_paths(PlannerInfo *root, RelOptInfo *cell)
{
	bool is_sampled = root->simple_rte_array[cell->relid]->tablesample != NULL;

	add_path(cell,
			 is_sampled
				 ? create_samplescan_path(root, cell, cell->lateral_relids)
				 : create_seqscan_path(root, cell, cell->lateral_relids, 0));
	if (is_sampled)
		return;
	create_index_paths(root, cell);
	create_tidscan_paths(root, cell);
}

/* Plan a stand-in again, with the conditions that were hidden from it. */
static void
reveal_conditions(PlannerInfo *root, RelOptInfo *rel, List *conditions)
{
	RelOptInfo *cell = rel->part_rels[0];
	RangeTblEntry *entry = root->simple_rte_array[cell->relid];

	rel->baserestrictinfo = conditions;
	if (!apply_child_basequals(root, rel, cell, entry,
							   root->append_rel_array[cell->relid]))
	{
		mark_dummy_rel(rel);
		return;
	}
	rel->ppilist = cell->ppilist = cell->pathlist = cell->partial_pathlist =
		NIL;
	if (!is_parallel_safe(root, (Node *) conditions))
		rel->consider_parallel = cell->consider_parallel = false;
	check_index_predicates(root, cell);
	set_baserel_size_estimates(root, cell);
	rel->rows = cell->rows;
	add_server_paths(root, cell);
	set_rel_pathlist_hook(root, cell, cell->relid, entry);
}

/*
 * Called when a table with a stand-in has its Append paths, and so after every
 * other extension has offered its own for the stand-in.  Leave that only paths
 * which can be run on another cell.  The table may turn out to have no rows.
 */
void
stand_in_finish(PlannerInfo *root, RelOptInfo *rel, const GridRel *state)
{
	RelOptInfo *cell = rel->part_rels[0];
	int count;
	ListCell *item;

	if (state->hidden_conditions != NIL)
		reveal_conditions(root, rel, state->hidden_conditions);
	count = list_length(cell->pathlist);
	foreach(item, cell->pathlist)
	{
		if (!path_can_be_aimed(lfirst(item)))
			cell->pathlist = foreach_delete_current(cell->pathlist, item);
	}

	/* Those may have displaced the server's own. */
	if (list_length(cell->pathlist) < count)
		add_server_paths(root, cell);
}

/*
 * The link from the table to a cell that must have the table's statistics, or
 * else NULL.  "rel" is a guess at the cell, and may be NULL for a stand-in.
 */
static AppendRelInfo *
link_for_statistics(PlannerInfo *root, const RangeTblEntry *entry,
					const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, is_stand_in(entry) ? root->append_rel_list : NIL)
	{
		AppendRelInfo *link = lfirst(cell);

		if (root->simple_rte_array[link->child_relid] == entry)
			return link;
	}
	return rel && (int) rel->relid < root->simple_rel_array_size &&
				   root->simple_rel_array[rel->relid] == rel &&
				   cell_policy_conditions(root, rel) != NIL
			   ? root->append_rel_array[rel->relid]
			   : NULL;
}

/* Give such a cell's column the statistics of the table's. */
static bool
get_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column,
			   VariableStatData *statistics)
{
	AppendRelInfo *link =
		column > 0 ? link_for_statistics(root, entry, statistics->rel) : NULL;
	VariableStatData whole;
	Var *var;

	if (link == NULL)
		return next_get_relation_stats &&
			   next_get_relation_stats(root, entry, column, statistics);
	var = makeVar((int) link->parent_relid, link->parent_colnos[column - 1],
				  InvalidOid, -1, InvalidOid, 0);
	get_atttypetypmodcoll(link->parent_reloid, var->varattno, &var->vartype,
						  &var->vartypmod, &var->varcollid);
	examine_variable(root, (Node *) var, 0, &whole);
	statistics->statsTuple = whole.statsTuple;
	statistics->freefunc = whole.freefunc;
	statistics->acl_ok = whole.acl_ok;
	return true;
}

/* Called once, when the library is loaded. */
void
stand_in_init(void)
{
	RegisterCustomScanMethods(&cells_scan_methods);
	next_get_relation_stats = get_relation_stats_hook;
	get_relation_stats_hook = get_statistics;
}
