/*
 * updates.c
 *		Sparing an UPDATE the checks that it does not need.
 *
 * For each statement, the server prepares each cell's partition constraint and
 * the condition of our trigger, and that trigger then applies the change.  This
 * takes as long as updating a row by its key.  So in the executor's own copies
 * of a cell we replace both, according to what the statement can change:
 *
 * - Neither the geometry nor a key: its rows stay in their cells, and the keys
 *   and the counts stay as they are.  Both are taken out.
 * - The geometry alone: a row that stays within its cell's bounds changes
 *   nothing either.  Only the other rows are captured.
 * - Anything: the checks are only prepared a shorter way.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "convert/routing/routing.h"
#include "derived/access.h"

typedef enum UpdateReach
{
	REACHES_NOTHING,
	REACHES_GEOMETRY,
	REACHES_KEYS
} UpdateReach;

/* A check of a cell's new rows, which the server runs as an expression. */
typedef struct CellCheck
{
	ExprState expression;
	Derived *table;
	Oid cell;
	AttrNumber geom_column;

	/* In place of the trigger's condition */
	const Trigger *trigger;
	const CellCount *bounds; /* by cell id; NULL to capture every row */
	ExprState *capture;		 /* the condition itself, once it is needed */
} CellCheck;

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

/* What an UPDATE that sets these columns of a cell can change. */
static UpdateReach
reach_of(Derived *table, const ResultRelInfo *cell, const List *set_columns)
{
	TupleDesc columns = RelationGetDescr(cell->ri_RelationDesc);
	const TriggerDesc *triggers = cell->ri_TrigDesc;
	UpdateReach reach = REACHES_NOTHING;

	/* A row that moves here is checked only after a trigger on INSERT. */
	if (triggers == NULL || triggers->trig_update_before_row ||
		triggers->trig_insert_before_row)
		return REACHES_KEYS;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		const char *name = NameStr(column->attname);

		if (!column->attgenerated && !list_member_int(set_columns, i + 1))
			continue;
		if (names_contain(cells_of(table)->key_columns, name))
			return REACHES_KEYS;
		if (strcmp(name, grid_geom_column(table)) == 0)
			reach = REACHES_GEOMETRY;
	}
	return reach;
}

/* The position of the cell that a row belongs in.  Also gives its box. */
static int
place_of_row(const CellCheck *check, TupleTableSlot *row, Geom *geom, Rect *box)
{
	bool isnull;
	Datum geometry = slot_getattr(row, check->geom_column, &isnull);

	*geom = (Geom){0};
	if (!isnull)
		geom_open(geom, geometry);
	return cells_place(cells_of(check->table), geom->value, isnull, box);
}

static Datum
pass_any_row(ExprState *expression, ExprContext *context, bool *isnull)
{
	*isnull = false;
	return BoolGetDatum(true);
}

/* Does what the partition constraint does. */
static Datum
pass_own_row(ExprState *expression, ExprContext *context, bool *isnull)
{
	const CellCheck *check = (CellCheck *) expression;
	Geom geom;
	Rect box;
	int position = place_of_row(check, context->ecxt_scantuple, &geom, &box);

	*isnull = false;
	return BoolGetDatum(cells_of(check->table)->tables[position] ==
						check->cell);
}

/*
 * The bounds that committed writes have given the cells, or NULL.  They only
 * grow for as long as the Derived lasts, so it is safe to miss a part of them.
 * Our own writes might be rolled back, so they are not read after any.
 *
 * A transaction that keeps its snapshot may see narrower bounds than these, and
 * would then miss its own moved row.
 */
static const CellCount *
known_bounds(Derived *table)
{
	CellCount **known = cells_of(table)->known_bounds;

	if (IsolationUsesXactSnapshot())
		return NULL;
	if (*known == NULL && !TransactionIdIsValid(GetTopTransactionIdIfAny()))
	{
		int32 count = cells_of(table)->id_limit;
		CellCount *found = counts_read(table, count, SnapshotSelf);

		*known = memcpy(
			MemoryContextAlloc(table->context, count * sizeof(CellCount)),
			found, count * sizeof(CellCount));
	}
	return *known;
}

/* Would counting a row leave its cell's bounds and the leeway as they are? */
static bool
is_within_bounds(const CellCheck *check, TupleTableSlot *row)
{
	Leeway leeway = {0};
	Geom geom;
	Rect box;
	int position = place_of_row(check, row, &geom, &box);
	const CellCount *bounds =
		&check->bounds[cells_of(check->table)->ids[position]];

	if (position == 0 || !bounds->has_box || !rect_contains(&bounds->box, &box))
		return false;
	leeway_add(&leeway, &geom, &box);
	return grid_has_noted_leeway(check->table, leeway);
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

/* Does what the condition of our trigger does, for the rows that need it. */
static Datum
capture_if_needed(ExprState *expression, ExprContext *context, bool *isnull)
{
	CellCheck *check = (CellCheck *) expression;

	*isnull = false;
	if (check->bounds && is_within_bounds(check, context->ecxt_outertuple))
		return BoolGetDatum(false);
	if (check->capture == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(context->ecxt_per_query_memory);

		check->capture =
			ExecInitQual(capture_condition(check->table, check->trigger), NULL);
		MemoryContextSwitchTo(caller);
	}
	return BoolGetDatum(ExecQual(check->capture, context));
}

static CellCheck *
make_check(Derived *table, Relation cell, ExprStateEvalFunc evaluate)
{
	CellCheck *check = (CellCheck *) newNode(sizeof(CellCheck), T_ExprState);

	check->expression.evalfunc = evaluate;
	check->table = table;
	check->cell = RelationGetRelid(cell);
	check->geom_column = (AttrNumber) SPI_fnumber(RelationGetDescr(cell),
												  grid_geom_column(table));
	return check;
}

/* A trigger that is no clone serves what was derived from the cell itself. */
static bool
captures_updates(const Cells *cells, const Trigger *trigger)
{
	return trigger->tgfoid == cells->apply_function && trigger->tgisclone &&
		   TRIGGER_FOR_UPDATE(trigger->tgtype) && trigger->tgqual;
}

/* The server prepares only what it finds unprepared. */
static void
replace_checks(Derived *table, ResultRelInfo *cell, const List *set_columns)
{
	UpdateReach reach = reach_of(table, cell, set_columns);
	Relation rel = cell->ri_RelationDesc;
	TriggerDesc *triggers = cell->ri_TrigDesc;

	cell->ri_PartitionCheckExpr =
		&make_check(table, rel,
					reach == REACHES_NOTHING ? pass_any_row : pass_own_row)
			 ->expression;
	for (int i = 0; triggers && i < triggers->numtriggers; i++)
	{
		Trigger *trigger = &triggers->triggers[i];
		CellCheck *check;

		if (!captures_updates(cells_of(table), trigger))
			continue;
		if (reach == REACHES_NOTHING)
		{
			trigger->tgenabled = TRIGGER_DISABLED;
			continue;
		}
		check = make_check(table, rel, capture_if_needed);
		check->expression.flags = EEO_FLAG_IS_QUAL;
		check->trigger = trigger;
		check->bounds = reach == REACHES_GEOMETRY ? known_bounds(table) : NULL;
		cell->ri_TrigWhenExprs[i] = &check->expression;
	}
}

/* The converted table of an UPDATE, if nothing else needs to hear of that. */
static Derived *
sole_follower(const ModifyTableState *writer)
{
	Relation root = writer->rootResultRelInfo->ri_RelationDesc;
	Oid relid = RelationGetRelid(root);
	Derived *table =
		writer->operation == CMD_UPDATE &&
				root->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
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

	if (!IsA(update, ModifyTableState) || query->plannedstmt->hasModifyingCTE ||
		!(table = sole_follower(update)))
		return NULL;
	caller = MemoryContextSwitchTo(query->estate->es_query_cxt);
	for (int i = 0; i < update->mt_nrels; i++)
	{
		ResultRelInfo *cell = &update->resultRelInfo[i];

		if (!is_stand_in(
				exec_rt_fetch(cell->ri_RangeTableIndex, query->estate)))
			replace_checks(table, cell, list_nth(set_columns_of(update), i));
	}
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
	Derived *table = sole_follower(writer);

	if (table && backlog_for(table->source))
		replace_checks(table, cell, linitial(set_columns_of(writer)));
}
