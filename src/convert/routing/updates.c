/*
 * updates.c
 *		Sparing an UPDATE that sets neither the geometry nor a key.
 *
 * Its rows stay in their cells, and the keys and the counts stay as they are.
 * Yet the server would prepare each cell's partition constraint and the
 * condition of our trigger, which takes as long as updating a row by its key.
 * Both are taken out of the executor's own copies.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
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

	if (cell->ri_TrigDesc == NULL || cell->ri_TrigDesc->trig_update_before_row)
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
static void
disable_capture(const Cells *cells, TriggerDesc *triggers)
{
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgfoid == cells->apply_function && trigger->tgisclone &&
			TRIGGER_FOR_UPDATE(trigger->tgtype))
			trigger->tgenabled = TRIGGER_DISABLED;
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
	ExprState *always;

	if (query->operation != CMD_UPDATE || !IsA(update, ModifyTableState) ||
		query->plannedstmt->hasModifyingCTE ||
		!(table = sole_follower(update->rootResultRelInfo->ri_RelationDesc)))
		return NULL;

	/* A row that leaves one cell is checked by the constraint of another. */
	for (int i = 0; i < update->mt_nrels; i++)
	{
		if (may_change_followed(cells_of(table), &update->resultRelInfo[i],
								list_nth(set_columns_of(update), i)))
			return NULL;
	}

	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	always = ExecInitExpr((Expr *) makeBoolConst(true, false), NULL);
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < update->mt_nrels; i++)
	{
		update->resultRelInfo[i].ri_PartitionCheckExpr = always;
		disable_capture(cells_of(table), update->resultRelInfo[i].ri_TrigDesc);
	}
	return backlog_for(table->source) ? NULL : backlog_begin(table->source);
}
