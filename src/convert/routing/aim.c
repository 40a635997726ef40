/*
 * aim.c
 *		Pointing the plan of a stand-in at another cell.
 */
#include "postgres.h"

#include "convert/routing/routing.h"
#include "words/table/node.h"

/*
 * Is a range table entry that of a stand-in?  The mark is in its enrname, which
 * a table does not use and a finished plan keeps.
 */
bool
is_stand_in(const RangeTblEntry *entry)
{
	return entry->rtekind == RTE_RELATION &&
		   entry->relkind == RELKIND_RELATION && entry->enrname != NULL;
}

/*
 * Can a path of a stand-in be pointed at another cell?  Other extensions, and
 * later versions of the server, may have scans of which we know nothing.
 */
bool
path_can_be_aimed(const Path *path)
{
	switch (path->pathtype)
	{
		case T_SeqScan:
		case T_SampleScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapHeapScan:
			return true;
		case T_CustomScan:
			return strcmp(((const CustomPath *) path)->methods->CustomName,
						  "WordMatch") == 0;
		default:
			return false;
	}
}

/*
 * Where the scan of a stand-in names its index, or NULL if it has none.  A kind
 * that is missing here fails, since it might search the wrong cell's index.
 */
static Oid *
index_of_scan(Plan *plan)
{
	CustomScan *custom = (CustomScan *) plan;
	List *index;

	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_SampleScan:
		case T_TidScan:
		case T_TidRangeScan:
		case T_BitmapHeapScan:
			return NULL;
		case T_IndexScan:
			return &((IndexScan *) plan)->indexid;
		case T_IndexOnlyScan:
			return &((IndexOnlyScan *) plan)->indexid;
		case T_BitmapIndexScan:
			return &((BitmapIndexScan *) plan)->indexid;
		case T_CustomScan:
			if (custom->methods != &word_match_methods &&
				custom->methods != &word_rank_methods)
				break;
			index = list_nth(custom->custom_private, PRIVATE_LOOKUP_INDEX);
			return &linitial_oid(index);
		default:
			break;
	}
	elog(ERROR, "cannot run a scan of type %d on another cell", nodeTag(plan));
}

/* Is a plan a Scan?  The server numbers their kinds consecutively. */
bool
is_scan(const Plan *plan)
{
	return nodeTag(plan) >= T_SeqScan && nodeTag(plan) <= T_CustomScan;
}

static List *
other_inputs(Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			return ((Append *) plan)->appendplans;
		case T_MergeAppend:
			return ((MergeAppend *) plan)->mergeplans;
		case T_BitmapAnd:
			return ((BitmapAnd *) plan)->bitmapplans;
		case T_BitmapOr:
			return ((BitmapOr *) plan)->bitmapplans;
		case T_CustomScan:
			return ((CustomScan *) plan)->custom_plans;
		case T_SubqueryScan:
			return list_make1(((SubqueryScan *) plan)->subplan);
		default:
			return NIL;
	}
}

/* The plans directly below a plan, without its subplans. */
List *
plan_inputs(Plan *plan)
{
	List *inputs = list_copy(other_inputs(plan));

	if (outerPlan(plan))
		inputs = lappend(inputs, outerPlan(plan));
	return innerPlan(plan) ? lappend(inputs, innerPlan(plan)) : inputs;
}

/* The IndexReferences in a plan's scans of one range table entry. */
List *
find_index_references(Plan *plan, Index scanned)
{
	List *found = NIL;
	List *inputs;
	ListCell *cell;

	if (plan == NULL)
		return NIL;
	inputs = plan_inputs(plan);
	foreach(cell, inputs)
		found =
			list_concat(found, find_index_references(lfirst(cell), scanned));
	if (is_scan(plan) && ((Scan *) plan)->scanrelid == scanned &&
		index_of_scan(plan))
	{
		IndexReference *reference = palloc(sizeof(IndexReference));

		*reference =
			(IndexReference){index_of_scan(plan), *index_of_scan(plan)};
		found = lappend(found, reference);
	}
	return found;
}

/* Make IndexReferences name the indexes of a locked cell. */
void
aim_references(List *references, Derived *table, Oid cell)
{
	ListCell *item;

	foreach(item, references)
	{
		IndexReference *reference = lfirst(item);

		*reference->place =
			cell_storage(table)->related_index(table, cell, reference->planned);
	}
}
