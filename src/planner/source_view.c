/*
 * source_view.c
 *		Privileges on the view that gives a live source a second name.
 *
 * It is a security_invoker view, so the server applies the source's grants and
 * policies, and plans a query on it as one on the source.  One thing is left
 * for us.  The server demands every column that such a view selects, where a
 * table demands only those that the query uses.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"

#include "derived/views.h"
#include "planner/planner.h"

/* What a plan asks of one relation that its query names. */
#if PG_VERSION_NUM >= 160000
#define Demand RTEPermissionInfo
#define demands_of(plan) ((plan)->permInfos)
#else
#define Demand RangeTblEntry
#define demands_of(plan) ((plan)->rtable)
#endif

#define column_bit(number) ((number) - (FirstLowInvalidHeapAttributeNumber))

/*
 * The demand on the view in a range table entry, or NULL if it is no view.
 * "is_expanded" says whether the plan also has the demands of the view's query.
 */
static const Demand *
demand_on_view(const PlannedStmt *plan, int position, bool *is_expanded)
{
	const RangeTblEntry *entry = list_nth(plan->rtable, position);

	if (entry->relkind != RELKIND_VIEW)
		return NULL;
#if PG_VERSION_NUM >= 160000
	*is_expanded = entry->rtekind == RTE_SUBQUERY;
	return entry->perminfoindex > 0
			   ? list_nth(plan->permInfos, (int) entry->perminfoindex - 1)
			   : NULL;
#else
	{
		/*
		 * A view's query starts with two entries, and the first has the demand.
		 */
		const RangeTblEntry *next = position + 1 < list_length(plan->rtable)
										? list_nth(plan->rtable, position + 1)
										: NULL;

		*is_expanded =
			next && next->relid == entry->relid && next->requiredPerms == 0;
		return entry;
	}
#endif
}

/*
 * Find the source's columns that a view selects, and those among them that are
 * behind the demanded ones.  Returns false if it is no longer as we made it.
 */
static bool
trace_columns(const Demand *on_view, Oid source, Bitmapset **all,
			  Bitmapset **used)
{
	Relation view = table_open(on_view->relid, NoLock);
	const Query *query = get_view_query(view);
	bool uses_row = bms_is_member(column_bit(0), on_view->selectedCols);
	bool is_plain = true;
	ListCell *cell;

	*all = *used = NULL;
	foreach(cell, query->targetList)
	{
		const TargetEntry *target = lfirst(cell);
		const Var *column = (Var *) target->expr;

		is_plain &= IsA(column, Var) &&
					rt_fetch(column->varno, query->rtable)->relid == source;
		if (!is_plain)
			break;
		*all = bms_add_member(*all, column_bit(column->varattno));
		if (uses_row ||
			bms_is_member(column_bit(target->resno), on_view->selectedCols))
			*used = bms_add_member(*used, column_bit(column->varattno));
	}
	table_close(view, NoLock);
	return is_plain;
}

/*
 * Cut the demand of an expanded view's query down to the columns that are used.
 * A plan does not say which demand that is.  But each such view has brought one
 * for all columns, and equal demands can stand for each other.  So a query that
 * also reads all columns of the source itself still has that demand.
 */
static void
narrow_demand(List *demands, const Demand *on_view, Oid source)
{
	Bitmapset *all;
	Bitmapset *used;
	ListCell *cell;

	if (!trace_columns(on_view, source, &all, &used) || bms_equal(all, used))
		return;
	foreach(cell, demands)
	{
		Demand *demand = lfirst(cell);

		if (demand->relid == source && demand->requiredPerms == ACL_SELECT &&
			!OidIsValid(demand->checkAsUser) &&
			bms_equal(demand->selectedCols, all))
		{
			lfirst(cell) = demand = copyObject(demand);
			demand->selectedCols = used;
			return;
		}
	}
}

/*
 * Call this before the executor checks a plan's privileges, and run the plan
 * that it returns.  The given one may be cached, and so is left as it is.
 */
PlannedStmt *
admit_source_views(PlannedStmt *plan)
{
	PlannedStmt *admitted = plan;

	for (int i = 0; i < list_length(plan->rtable); i++)
	{
		bool is_expanded;
		const Demand *demand = demand_on_view(plan, i, &is_expanded);
		const Derived *derived = demand && demand->requiredPerms != 0
									 ? derived_with_part(demand->relid)
									 : NULL;

		if (derived == NULL || derived_source_view(derived) != demand->relid)
			continue;
		if (!is_expanded || demand->requiredPerms != ACL_SELECT ||
			pg_class_aclcheck(derived->source, GetUserId(), ACL_SELECT) ==
				ACLCHECK_OK)
			continue;
		if (admitted == plan)
		{
			admitted = palloc(sizeof(PlannedStmt));
			*admitted = *plan;
			demands_of(admitted) = list_copy(demands_of(plan));
		}
		narrow_demand(demands_of(admitted), demand, derived->source);
	}
	return admitted;
}
