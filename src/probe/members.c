/*
 * members.c
 *		Reading all members of a UNION ALL or of a table that has children.
 *
 * The nearest rows may be in any member, so one GridProbe stands above them
 * all.  Its own plan is the planner's Append or MergeAppend.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "probe/offer.h"

/*
 * The member that a link leads to from a relation, or NULL if it has no rows.
 */
static RelOptInfo *
live_member(PlannerInfo *root, const RelOptInfo *rel, const AppendRelInfo *link)
{
	RelOptInfo *member = link->parent_relid == rel->relid
							 ? root->simple_rel_array[link->child_relid]
							 : NULL;

	return member && !IS_DUMMY_REL(member) ? member : NULL;
}

static List *
translate(PlannerInfo *root, List *expressions, AppendRelInfo *link)
{
	return (List *) adjust_appendrel_attrs(root, (Node *) expressions, 1,
										   &link);
}

/* Add a relation to a survey.  "columns" are those that the query reads. */
static void
survey_relation(PlannerInfo *root, const RelOptInfo *rel, List *columns,
				MemberSurvey *survey)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	ListCell *cell;

	/*
	 * Beyond its parent's, a member has conditions if it has a policy or is in
	 * a grid, whose state is in fdw_private.  And a computed column might fail
	 * for a row that the query never reaches.
	 */
	if ((IS_OTHER_REL(rel) && entry->securityQuals) || rel->fdw_private ||
		(entry->rtekind != RTE_RELATION && !entry->inh) ||
		contain_leaked_vars((Node *) columns))
		survey->are_plain = false;
	if (!entry->inh)
	{
		survey->count++;
		survey->tuples += rel->tuples;
		survey->pages += rel->pages;
		survey->are_repeatable &=
			rel->fdwroutine == NULL && entry->tablesample == NULL &&
			!contain_volatile_functions((Node *) list_make5(
				columns, entry->subquery, entry->functions, entry->values_lists,
				rel->baserestrictinfo));
		return;
	}
	foreach(cell, root->append_rel_list)
	{
		RelOptInfo *member = live_member(root, rel, lfirst(cell));

		if (member)
			survey_relation(root, member,
							translate(root, columns, lfirst(cell)), survey);
	}
}

/* Describe the members of a base relation that has some, at any depth. */
MemberSurvey
members_survey(PlannerInfo *root, const RelOptInfo *rel)
{
	MemberSurvey survey = {.are_plain = true, .are_repeatable = true};

	survey_relation(
		root, rel,
		pull_var_clause((Node *) list_make2(rel->reltarget->exprs,
											extract_actual_clauses(
												rel->baserestrictinfo, false)),
						PVC_INCLUDE_PLACEHOLDERS),
		&survey);
	return survey;
}

/* Might one of these RestrictInfos leave each probe a single partition? */
bool
members_may_be_pruned(const RelOptInfo *rel, List *restrictions)
{
	Bitmapset *keys = NULL;
	Bitmapset *columns = NULL;

	for (int i = 0; rel->part_scheme && i < rel->part_scheme->partnatts; i++)
		pull_varattnos((Node *) rel->partexprs[i], rel->relid, &keys);
	pull_varattnos((Node *) extract_actual_clauses(restrictions, false),
				   rel->relid, &columns);
	return bms_overlap(keys, columns);
}

/* A sequential scan of each table below a relation. */
static List *
scan_tables(PlannerInfo *root, RelOptInfo *rel)
{
	List *scans = NIL;
	ListCell *cell;

	if (!root->simple_rte_array[rel->relid]->inh)
		return list_make1(create_seqscan_path(root, rel, NULL, 0));
	foreach(cell, root->append_rel_list)
	{
		RelOptInfo *member = live_member(root, rel, lfirst(cell));
		PathTarget *target;

		if (member == NULL)
			continue;
		target = create_empty_pathtarget();
		target->exprs = translate(root, rel->reltarget->exprs, lfirst(cell));
		target->width = rel->reltarget->width;
		member = offer_restricted_copy(
			root, member, translate(root, rel->baserestrictinfo, lfirst(cell)),
			target);
		scans = list_concat(scans, scan_tables(root, member));
	}
	return scans;
}

/* The WholePathMaker for a relation whose members are plain. */
Path *
members_whole_path(PlannerInfo *root, RelOptInfo *rel)
{
	return (Path *) create_append_path(root, rel, scan_tables(root, rel), NIL,
									   NIL, NULL, 0, false, -1);
}
