/*
 * targets.c
 *		Having a stand-in's ModifyTable node write any cell.
 *
 * The node finds the table of each row among its result relations, by the row's
 * tableoid.  Here it has only one of those.  So we show it the right one before
 * each row, and a cell is opened only when a row of it is about to be written.
 * Waiting, rechecking, triggers and moving a row are all the server's own.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeModifyTable.h"

#include "convert/routing/routing.h"

static void
share_merge_actions(ResultRelInfo *target, const ResultRelInfo *planned)
{
#if PG_VERSION_NUM >= 170000
	memcpy(target->ri_MergeActions, planned->ri_MergeActions,
		   sizeof(target->ri_MergeActions));
	target->ri_MergeJoinCondition = planned->ri_MergeJoinCondition;
#else
	target->ri_matchedMergeAction = planned->ri_matchedMergeAction;
	target->ri_notMatchedMergeAction = planned->ri_notMatchedMergeAction;
#endif
}

/*
 * Make a result relation for a cell that stays open and locked, in the query's
 * memory.  It is modelled on the node's present one.  All cells have the same
 * columns, so they can share its expressions.  The server prepares the rest
 * when it needs it, from the cell's own constraints, indexes and triggers.
 */
ResultRelInfo *
target_create(ModifyTableState *writer, Relation cell)
{
	EState *estate = writer->ps.state;
	const ResultRelInfo *model = writer->resultRelInfo;
	ResultRelInfo *target = makeNode(ResultRelInfo);

	Assert(writer->mt_nrels == 1 && writer->mt_resultOidHash == NULL);
	CheckCmdReplicaIdentity(cell, writer->operation);
	InitResultRelInfo(target, cell, model->ri_RangeTableIndex,
					  writer->rootResultRelInfo, estate->es_instrument);
	target->ri_RowIdAttNo = model->ri_RowIdAttNo;
	target->ri_WithCheckOptions = model->ri_WithCheckOptions;
	target->ri_WithCheckOptionExprs = model->ri_WithCheckOptionExprs;
	target->ri_returningList = model->ri_returningList;
	target->ri_projectReturning = model->ri_projectReturning;
	if (writer->operation == CMD_MERGE)
	{
		share_merge_actions(target, model);
		ExecInitMergeTupleSlots(writer, target);
	}
	lighten_target(writer, target);

	/* The server finds it there to fire triggers and to close its indexes. */
	estate->es_opened_result_relations =
		lappend(estate->es_opened_result_relations, target);
	return target;
}
