/*
 * custom_scan.c
 *		What a custom node needs to read a table as the server's own nodes do.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"

#include "base/custom_scan.h"

/*
 * Go on to a bitmap's next page, or return false.  A lossy page is given with
 * every offset that there can be.
 */
bool
bitmap_pages_next(BitmapPages *pages, BitmapPage *page)
{
#if PG_VERSION_NUM >= 180000
	TBMIterateResult *found = &(TBMIterateResult){0};

	if (!tbm_private_iterate(pages, found))
		return false;
	page->count = found->lossy ? -1
							   : tbm_extract_page_tuple(found, page->offsets,
														MaxHeapTuplesPerPage);
#else
	TBMIterateResult *found = tbm_iterate(pages);

	if (found == NULL)
		return false;
	page->count = found->ntuples;
	for (int i = 0; i < page->count; i++)
		page->offsets[i] = found->offsets[i];
#endif
	page->block = found->blockno;
	page->needs_recheck = found->recheck;
	if (page->count >= 0)
		return true;
	page->count = MaxHeapTuplesPerPage;
	for (int i = 0; i < page->count; i++)
		page->offsets[i] = (OffsetNumber) (FirstOffsetNumber + i);
	return true;
}

/*
 * Call this first as a node begins.  The server gave it a virtual slot, which
 * has no system columns, and compiled the expressions for that kind.
 */
void
use_table_slot(ScanState *node)
{
	Relation table = node->ss_currentRelation;

	ExecInitScanTupleSlot(node->ps.state, node, RelationGetDescr(table),
						  table_slot_callbacks(table));
	node->ps.subPlan = NIL;
	ExecAssignScanProjectionInfo(node);
	node->ps.qual = ExecInitQual(node->ps.plan->qual, &node->ps);
}

/*
 * An expression for a value that a node supplies itself, as the domain value of
 * its ExprContext.  Unlike a Var, it need not be a column of any plan.
 */
Expr *
make_supplied_value(Oid type)
{
	CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

	value->typeId = type;
	value->typeMod = value->location = -1;
	return (Expr *) value;
}
