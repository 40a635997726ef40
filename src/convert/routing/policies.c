/*
 * policies.c
 *		Keeping the cell of a hidden row from a role under row-level security.
 *
 * The server lets a leakproof condition, such as "id = 8", search an index
 * before any policy is tested.  On a plain table that shows at most that the
 * row exists.  Here the search would touch the row's cell, and so tell where
 * the row is: by EXPLAIN ANALYZE, by a lock on the cell or a predicate lock on
 * the row, or by the cell's statistics counters.  Planning every cell does not
 * help, since only one of them fetches a row.
 *
 * So a plan searches an index only if that tests the policies too, and thus
 * finds no hidden row.  Any other index is called telling.  A key's is still of
 * use, since fetch_by_key.c can ask it for just the keys that have passed the
 * policies (key_policies.c).
 *
 * A cell's own statistics would tell as much, so stand_in.c gives it the
 * table's.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/lsyscache.h"

#include "convert/routing/routing.h"
#include "derived/access.h"
#include "geometry/postgis.h"

/* A partition is under the policies of the table that the query names. */
static List *
security_conditions(PlannerInfo *root, Index relid)
{
	AppendRelInfo *link =
		root->append_rel_array ? root->append_rel_array[relid] : NULL;
	List *conditions = NIL;
	ListCell *level;

	if (link)
		conditions = (List *) adjust_appendrel_attrs(
			root, (Node *) security_conditions(root, link->parent_relid), 1,
			&link);
	foreach(level, root->simple_rte_array[relid]->securityQuals)
		conditions = list_concat(conditions, lfirst(level));
	return conditions;
}

/*
 * The conditions by which policies hide rows of a converted table from the
 * current role, in terms of the table or of a cell.  A row must meet them all.
 */
List *
policy_conditions(PlannerInfo *root, Index relid, Derived *table)
{
	List *conditions =
		root->qual_security_level > 0 ? security_conditions(root, relid) : NIL;

	return conditions == NIL || derived_is_readable(table) ? NIL : conditions;
}

/* Will each search of a B-tree have this condition among its keys? */
static bool
is_search_key(IndexOptInfo *index, Expr *condition, bool is_alone)
{
	Comparison test;

	/* Only the first of several policies may come before the others. */
	if (index->relam != BTREE_AM_OID ||
		!comparison_match(condition, index->rel->relid, &test) ||
		contain_var_clause(test.value) ||
		contain_volatile_functions(test.value) ||
		!(is_alone || get_func_leakproof(get_opcode(test.opno))))
		return false;

	/* The planner may leave out an array on a later column, to keep order. */
	for (int i = 0; i < (test.is_any ? 1 : index->nkeycolumns); i++)
	{
		if (index->indexkeys[i] == test.column &&
			op_in_opfamily(test.opno, index->opfamily[i]) &&
			(!OidIsValid(index->indexcollations[i]) ||
			 index->indexcollations[i] == test.collation))
			return true;
	}
	return false;
}

static bool
finds_no_hidden_row(IndexOptInfo *index, List *conditions)
{
	ListCell *cell;

	foreach(cell, conditions)
	{
		if (!is_search_key(index, lfirst(cell), list_length(conditions) == 1) &&
			!predicate_implied_by(list_make1(lfirst(cell)), index->indpred,
								  false))
			return false;
	}
	return true;
}

/*
 * What an index of shapes shows of a hidden row's place, it shows on a plain
 * table too.
 */
static bool
has_only_shapes(const IndexOptInfo *index)
{
	return index->nkeycolumns == 1 &&
		   (index->opcintype[0] == postgis_geometry_type() ||
			postgis_is_geography(index->opcintype[0]));
}

/* policy_conditions() for any relation, which has none unless it is a cell. */
List *
cell_policy_conditions(PlannerInfo *root, const RelOptInfo *rel)
{
	Oid parent = root->qual_security_level > 0 &&
						 rel->reloptkind == RELOPT_OTHER_MEMBER_REL
					 ? root->append_rel_array[rel->relid]->parent_reloid
					 : InvalidOid;
	Derived *table = OidIsValid(parent) ? derived_partitioning(parent) : NULL;

	return table ? policy_conditions(root, rel->relid, table) : NIL;
}

/*
 * Called when a relation has been opened.  If it is a cell, withhold the
 * indexes that could single out a hidden row, and return them.
 */
List *
withhold_telling_indexes(PlannerInfo *root, RelOptInfo *rel)
{
	List *conditions = cell_policy_conditions(root, rel);
	List *withheld = NIL;
	ListCell *cell;

	foreach(cell, conditions != NIL ? rel->indexlist : NIL)
	{
		IndexOptInfo *index = lfirst(cell);

		if (has_only_shapes(index) || finds_no_hidden_row(index, conditions))
			continue;
		withheld = lappend(withheld, index);
		rel->indexlist = foreach_delete_current(rel->indexlist, cell);
	}
	return withheld;
}

/*
 * The plain index scans that a stand-in would have had with a telling index.
 * They do not become its paths, and must not be run as they are.
 */
List *
telling_index_paths(PlannerInfo *root, RelOptInfo *rel, IndexOptInfo *index)
{
	List *indexes = rel->indexlist;
	List *own_paths = rel->pathlist;
	List *paths;
	ListCell *cell;

	if (index->relam != BTREE_AM_OID || index->indpred != NIL)
		return NIL;
	index->amhasgetbitmap = index->amcanparallel = false;
	memset(index->canreturn, false, index->ncolumns * sizeof(bool));

	/* This keeps the planner from reading the index's ends for an estimate. */
	index->hypothetical = true;

	/* What names no column gates the node above the scan, which is enough. */
	index->indrestrictinfo = NIL;
	foreach(cell, rel->baserestrictinfo)
	{
		if (!lfirst_node(RestrictInfo, cell)->pseudoconstant)
			index->indrestrictinfo =
				lappend(index->indrestrictinfo, lfirst(cell));
	}

	rel->indexlist = list_make1(index);
	rel->pathlist = NIL;
	create_index_paths(root, rel);
	paths = rel->pathlist;
	rel->indexlist = indexes;
	rel->pathlist = own_paths;
	return paths;
}
