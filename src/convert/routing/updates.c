/*
 * updates.c
 *		Sparing an UPDATE the work of setting up its checks.
 *
 * For each statement, the server prepares each cell's partition constraint and
 * the condition of our trigger, which takes as long as updating a row by its
 * key.  If the UPDATE sets neither the geometry nor a key, its rows stay in
 * their cells, and the keys and the counts stay as they are.  So both are taken
 * out of the executor's own copies.  Otherwise we prepare them a shorter way.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "base/relation.h"
#include "convert/routing/routing.h"
#include "derived/access.h"

/* For each table that an UPDATE writes, the numbers of the columns it sets. */
static List *
set_columns_of(const ModifyTableState *update)
{
#if PG_VERSION_NUM >= 180000
	return update->mt_updateColnosLists;
#else
	return castNode(ModifyTable, update->ps.plan)->updateColnosLists;
#endif
}

/* Might an update that sets these columns of a cell change a followed one? */
static bool
may_change_followed(const Cells *cells, const ResultRelInfo *cell,
					const List *set_columns)
{
	TupleDesc columns = RelationGetDescr(cell->ri_RelationDesc);
	const TriggerDesc *triggers = cell->ri_TrigDesc;

	/* A row that moves here is checked only after a trigger on INSERT. */
	if (triggers == NULL || triggers->trig_update_before_row ||
		triggers->trig_insert_before_row)
		return true;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if ((column->attgenerated || list_member_int(set_columns, i + 1)) &&
			names_contain(cells->followed_columns, NameStr(column->attname)))
			return true;
	}
	return false;
}

/* A trigger that is no clone serves what was derived from the cell itself. */
static bool
captures_updates(const Cells *cells, const Trigger *trigger)
{
	return trigger->tgfoid == cells->apply_function && trigger->tgisclone &&
		   TRIGGER_FOR_UPDATE(trigger->tgtype);
}

static void
remove_checks(Derived *table, ResultRelInfo *cell)
{
	TriggerDesc *triggers = cell->ri_TrigDesc;

	cell->ri_PartitionCheckExpr =
		ExecInitExpr((Expr *) makeBoolConst(true, false), NULL);
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		if (captures_updates(cells_of(table), &triggers->triggers[i]))
			triggers->triggers[i].tgenabled = TRIGGER_DISABLED;
	}
}

/*
 * The planned condition of our trigger, as TriggerEnabled() makes it.  It names
 * only system columns, so the one that is kept serves all cells.
 */
static List *
capture_condition(Derived *table, const Trigger *trigger)
{
	List **known = cells_of(table)->capture_condition;
	MemoryContext caller;
	Node *condition;

	if (*known != NIL && strcmp(linitial(*known), trigger->tgqual) == 0)
		return lsecond(*known);
	condition = stringToNode(trigger->tgqual);
	ChangeVarNodes(condition, PRS2_OLD_VARNO, INNER_VAR, 0);
	ChangeVarNodes(condition, PRS2_NEW_VARNO, OUTER_VAR, 0);
	condition = (Node *) list_make1(expression_planner((Expr *) condition));
	if (*known != NIL)
		return (List *) condition;
	caller = MemoryContextSwitchTo(table->context);
	*known = list_make2(pstrdup(trigger->tgqual), copyObjectImpl(condition));
	MemoryContextSwitchTo(caller);
	return (List *) condition;
}

/* The server prepares only what it finds unprepared. */
static void
prepare_checks(Derived *table, ResultRelInfo *cell)
{
	List *constraint = RelationGetPartitionQual(cell->ri_RelationDesc);
	TriggerDesc *triggers = cell->ri_TrigDesc;

	/* The partition key was simplified when the table was opened. */
	fix_opfuncids((Node *) constraint);
	cell->ri_PartitionCheckExpr = ExecInitCheck(constraint, NULL);
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (captures_updates(cells_of(table), trigger) && trigger->tgqual)
			cell->ri_TrigWhenExprs[i] =
				ExecInitQual(capture_condition(table, trigger), NULL);
	}
}

/* The converted table, if nothing else needs to hear of the root's changes. */
static Derived *
sole_follower(Relation root)
{
	Oid relid = RelationGetRelid(root);
	Derived *table = root->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
							 !root->rd_rel->relispartition
						 ? derived_partitioning(relid)
						 : NULL;

	if (table == NULL || list_length(derived_from_source(relid)) > 1 ||
		derived_staleness(table))
		return NULL;
	derived_check_manifests(relid);
	return table;
}

/*
 * Call this just before a statement runs.  If it returns a Backlog, pass that
 * to apply_finally() afterwards.  Like that of any other write, it keeps a
 * function from building on the table while the statement is under way.
 */
Backlog *
lighten_update(QueryDesc *query)
{
	ModifyTableState *update = (ModifyTableState *) query->planstate;
	Derived *table;
	MemoryContext caller;

	if (query->operation != CMD_UPDATE || !IsA(update, ModifyTableState) ||
		query->plannedstmt->hasModifyingCTE ||
		!(table = sole_follower(update->rootResultRelInfo->ri_RelationDesc)))
		return NULL;
	for (int i = 0; i < update->mt_nrels; i++)
	{
		if (may_change_followed(cells_of(table), &update->resultRelInfo[i],
								list_nth(set_columns_of(update), i)))
			return NULL;
	}

	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	for (int i = 0; i < update->mt_nrels; i++)
		remove_checks(table, &update->resultRelInfo[i]);
	MemoryContextSwitchTo(caller);
	return backlog_for(table->source) ? NULL : backlog_begin(table->source);
}

/*
 * The same for a result relation that is added while a statement runs, in the
 * query's memory.  A backlog that exists now lasts until the statement ends.
 */
void
lighten_target(const ModifyTableState *writer, ResultRelInfo *cell)
{
	Derived *table =
		writer->operation == CMD_UPDATE
			? sole_follower(writer->rootResultRelInfo->ri_RelationDesc)
			: NULL;

	if (table == NULL)
		return;
	if (backlog_for(table->source) &&
		!may_change_followed(cells_of(table), cell,
							 linitial(set_columns_of(writer))))
		remove_checks(table, cell);
	else
		prepare_checks(table, cell);
}
