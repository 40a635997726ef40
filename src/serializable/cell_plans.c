/*
 * cell_plans.c
 *		Running a plan's scan of a cell under SERIALIZABLE.
 *
 * The server's nodes would take predicate locks in every cell, so the cell must
 * be read through a CellRead (predicate_locks.c).  A sequential scan
 * or a sample accepts a scan that we have begun.  The other nodes evaluate
 * expressions on a row as soon as they have it, which is unsafe for one that
 * the query cannot see.  So a node of ours takes their place.  It finds the
 * same rows in the same order, only forwards, and never for EvalPlanQual.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "executor/nodeIndexscan.h"
#include "lib/pairingheap.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/custom_scan.h"
#include "serializable/cell_plans.h"
#include "serializable/predicate_locks.h"

/* A row of an index scan by distance, which waits for any that are nearer. */
typedef struct WaitingRow
{
	pairingheap_node node;
	ItemPointerData tid;
	double distances[FLEXIBLE_ARRAY_MEMBER];
} WaitingRow;

typedef struct SerializableScan
{
	CustomScanState node;
	CellRead read;
	ExecScanAccessMtd next;
	ExprState *recheck; /* the index's conditions */
	bool has_begun;		/* since the last rescan */

	/* For an index scan, or an index-only scan */
	IndexScanDesc search;
	ScanDirection direction;
	ScanKey keys;
	ScanKey order_keys;
	IndexRuntimeKeyInfo *runtime_keys;
	int runtime_key_count;
	ExprContext *key_context;
	TupleTableSlot *heap_row; /* if the scan slot has the index's columns */
	List *distances;		  /* ExprStates */
	pairingheap *waiting;
	double *bounds; /* no row that is yet to be found is nearer */
	bool has_ended;

	/* For a bitmap scan */
	TIDBitmap *bitmap;
	BitmapPages *pages;
	BitmapPage page; /* with its visible rows */
	int next_offset;
	HeapTupleData row;

	Buffer buffer; /* that page, or one of the visibility map */
} SerializableScan;

static bool
passes_recheck(SerializableScan *scan)
{
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;

	context->ecxt_scantuple = scan->node.ss.ss_ScanTupleSlot;
	return ExecQual(scan->recheck, context);
}

/* Call this for each entry of an index or bitmap. */
static void
forget_last_row(SerializableScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	ResetExprContext(scan->node.ss.ps.ps_ExprContext);
}

static void
begin_search(SerializableScan *scan)
{
	IndexScanDesc search = scan->search;

	ResetExprContext(scan->key_context);
	ExecIndexEvalRuntimeKeys(scan->key_context, scan->runtime_keys,
							 scan->runtime_key_count);
	search->xs_snapshot =
		cell_read_will_search(&scan->read, search->indexRelation);
	index_rescan(search, scan->keys, search->numberOfKeys, scan->order_keys,
				 search->numberOfOrderBys);
	scan->has_begun = true;
	scan->has_ended = false;
}

static TupleTableSlot *
next_by_index(ScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;
	TupleTableSlot *row = node->ss_ScanTupleSlot;

	if (!scan->has_begun)
		begin_search(scan);
	while (
		cell_read_index_next(&scan->read, scan->search, scan->direction, row))
	{
		forget_last_row(scan);
		if (!scan->search->xs_recheck || passes_recheck(scan))
			return row;
	}
	return ExecClearTuple(row);
}

/* Each distance takes two places: whether it is null, and its value. */
static void
store_distance(double *places, const ExprState *distance, Datum value,
			   bool isnull)
{
	places[0] = isnull;
	places[1] = isnull ? 0
				: exprType((Node *) distance->expr) == FLOAT4OID
					? DatumGetFloat4(value)
					: DatumGetFloat8(value);
}

static int
compare_distances(const SerializableScan *scan, const double *a,
				  const double *b)
{
	int order = 0;

	for (int i = 0; order == 0 && i < 2 * list_length(scan->distances); i++)
		order = float8_cmp_internal(a[i], b[i]);
	return order;
}

/* The queue has its greatest member first. */
static int
compare_waiting(const pairingheap_node *a, const pairingheap_node *b, void *arg)
{
	return compare_distances(arg, ((const WaitingRow *) b)->distances,
							 ((const WaitingRow *) a)->distances);
}

/* Queue the row that the index has just given, perhaps by a lower bound. */
static void
queue_row(SerializableScan *scan)
{
	IndexScanDesc search = scan->search;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	WaitingRow *row = palloc(offsetof(WaitingRow, distances) +
							 sizeof(double) * 2 * search->numberOfOrderBys);

	context->ecxt_scantuple = scan->node.ss.ss_ScanTupleSlot;
	row->tid = context->ecxt_scantuple->tts_tid;
	for (ptrdiff_t i = 0; i < search->numberOfOrderBys; i++)
	{
		ExprState *distance = list_nth(scan->distances, (int) i);
		Datum value = search->xs_orderbyvals[i];
		bool isnull = search->xs_orderbynulls[i];

		store_distance(&scan->bounds[2 * i], distance, value, isnull);
		if (search->xs_recheckorderby)
			value = ExecEvalExprSwitchContext(distance, context, &isnull);
		store_distance(&row->distances[2 * i], distance, value, isnull);
	}
	if (compare_distances(scan, row->distances, scan->bounds) < 0)
		elog(ERROR, "index returned tuples in wrong order");
	pairingheap_add(scan->waiting, &row->node);
}

static bool
nearest_is_known(const SerializableScan *scan)
{
	return !pairingheap_is_empty(scan->waiting) &&
		   compare_distances(
			   scan,
			   ((WaitingRow *) pairingheap_first(scan->waiting))->distances,
			   scan->bounds) <= 0;
}

static TupleTableSlot *
next_by_distance(ScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;
	WaitingRow *nearest;

	if (!scan->has_begun)
		begin_search(scan);
	while (!scan->has_ended && !nearest_is_known(scan))
	{
		next_by_index(node);
		scan->has_ended = TTS_EMPTY(node->ss_ScanTupleSlot);
		if (!scan->has_ended)
			queue_row(scan);
	}
	if (pairingheap_is_empty(scan->waiting))
		return ExecClearTuple(node->ss_ScanTupleSlot);

	/* Our snapshot has seen this version, which keeps it from vacuum. */
	nearest = (WaitingRow *) pairingheap_remove_first(scan->waiting);
	if (!table_tuple_fetch_row_version(scan->read.cell, &nearest->tid,
									   SnapshotAny, node->ss_ScanTupleSlot))
		elog(ERROR, "could not fetch a row of \"%s\" again",
			 RelationGetRelationName(scan->read.cell));
	pfree(nearest);
	return node->ss_ScanTupleSlot;
}

static void
store_index_entry(SerializableScan *scan)
{
	IndexScanDesc search = scan->search;
	TupleTableSlot *row = ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	TupleDesc stored =
		search->xs_hitup ? search->xs_hitupdesc : search->xs_itupdesc;

	if (search->xs_hitup)
		heap_deform_tuple(search->xs_hitup, stored, row->tts_values,
						  row->tts_isnull);
	else
		index_deform_tuple(search->xs_itup, stored, row->tts_values,
						   row->tts_isnull);

	/* A B-tree stores a name without its padding. */
	for (int i = 0; i < stored->natts; i++)
	{
		Name name;

		if (TupleDescAttr(stored, i)->atttypid != CSTRINGOID ||
			row->tts_isnull[i])
			continue;
		name = MemoryContextAlloc(
			scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory,
			NAMEDATALEN);
		namestrcpy(name, DatumGetCString(row->tts_values[i]));
		row->tts_values[i] = NameGetDatum(name);
	}
	ExecStoreVirtualTuple(row)->tts_tid = search->xs_heaptid;
}

static TupleTableSlot *
next_by_index_only(ScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;
	CellRead *read = &scan->read;
	ItemPointer tid;

	if (!scan->has_begun)
		begin_search(scan);
	while ((tid = index_getnext_tid(scan->search, scan->direction)))
	{
		BlockNumber block = ItemPointerGetBlockNumber(tid);

		forget_last_row(scan);
		scan->search->xs_snapshot = cell_read_will_fetch(read, block);
		if (VM_ALL_VISIBLE(read->cell, block, &scan->buffer))
			PredicateLockPage(read->cell, block, scan->search->xs_snapshot);
		else if (!cell_read_index_row(read, scan->search, scan->heap_row))
			continue;
		store_index_entry(scan);
		if (!scan->search->xs_recheck || passes_recheck(scan))
			return node->ss_ScanTupleSlot;
	}
	return ExecClearTuple(node->ss_ScanTupleSlot);
}

/* Announce the searches of the server's nodes that make a bitmap. */
static bool
announce_searches(PlanState *node, CellRead *read)
{
	BitmapIndexScanState *search = (BitmapIndexScanState *) node;

	if (IsA(node, BitmapIndexScanState))
		search->biss_ScanDesc->xs_snapshot =
			cell_read_will_search(read, search->biss_RelationDesc);
	else if (IsA(node, BitmapAndState) || IsA(node, BitmapOrState))
		planstate_tree_walker(node, announce_searches, read);
	return false;
}

/* Pin a bitmap's page, and put the visible versions in place of its entries. */
static void
check_page(SerializableScan *scan)
{
	BitmapPage *page = &scan->page;
	Relation cell = scan->read.cell;
	int visible = 0;

	cell_read_will_fetch(&scan->read, page->block);
	scan->buffer = ReleaseAndReadBuffer(scan->buffer, cell, page->block);
	heap_page_prune_opt(cell, scan->buffer);
	LockBuffer(scan->buffer, BUFFER_LOCK_SHARE);
	for (int i = 0; i < page->count; i++)
	{
		ItemPointerData tid;

		ItemPointerSet(&tid, page->block, page->offsets[i]);
		if (cell_read_hot_search(&scan->read, &tid, scan->buffer, &scan->row))
			page->offsets[visible++] = ItemPointerGetOffsetNumber(&tid);
	}
	LockBuffer(scan->buffer, BUFFER_LOCK_UNLOCK);
	page->count = visible;
	scan->next_offset = 0;
}

static void
store_page_row(SerializableScan *scan, OffsetNumber offset)
{
	Page page = BufferGetPage(scan->buffer);
	ItemId item = PageGetItemId(page, offset);

	scan->row.t_data = (HeapTupleHeader) PageGetItem(page, item);
	scan->row.t_len = ItemIdGetLength(item);
	ItemPointerSet(&scan->row.t_self, scan->page.block, offset);
	pgstat_count_heap_fetch(scan->read.cell);
	ExecStoreBufferHeapTuple(&scan->row, scan->node.ss.ss_ScanTupleSlot,
							 scan->buffer);
}

static TupleTableSlot *
next_by_bitmap(ScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;

	if (!scan->has_begun)
	{
		announce_searches(outerPlanState(node), &scan->read);
		scan->bitmap = (TIDBitmap *) MultiExecProcNode(outerPlanState(node));
		scan->pages = bitmap_pages_begin(scan->bitmap);
		scan->page.count = scan->next_offset = 0;
		scan->has_begun = true;
	}
	for (;;)
	{
		forget_last_row(scan);
		if (scan->next_offset < scan->page.count)
		{
			store_page_row(scan, scan->page.offsets[scan->next_offset++]);
			if (!scan->page.needs_recheck || passes_recheck(scan))
				return node->ss_ScanTupleSlot;
		}
		else if (bitmap_pages_next(scan->pages, &scan->page))
			check_page(scan);
		else
			return ExecClearTuple(node->ss_ScanTupleSlot);
	}
}

/* The server's scan by ctid is below us, without its expressions. */
static TupleTableSlot *
next_by_tid(ScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;
	ScanState *below = (ScanState *) outerPlanState(node);
	TupleTableSlot *row = below->ss_ScanTupleSlot;
	TupleTableSlot *found;

	do
	{
		node->ps.state->es_snapshot = cell_read_will_scan(&scan->read);
		found = ExecProcNode(&below->ps);
		node->ps.state->es_snapshot = scan->read.snapshot;
		if (TupIsNull(found))
			return ExecClearTuple(node->ss_ScanTupleSlot);
	} while (!cell_read_sees(&scan->read, row));
	scan->row = *ExecFetchSlotHeapTuple(row, false, NULL);
	return ExecStoreBufferHeapTuple(&scan->row, node->ss_ScanTupleSlot,
									((BufferHeapTupleTableSlot *) row)->buffer);
}

static void
prepare_search(SerializableScan *scan, Oid relid, List *conditions, List *order,
			   ScanDirection direction)
{
	PlanState *node = &scan->node.ss.ps;
	Index scanned = ((Scan *) node->plan)->scanrelid;
	Relation index =
		index_open(relid, exec_rt_fetch(scanned, node->state)->rellockmode);
	int key_count;
	int order_count;

	ExecIndexBuildScanKeys(node, index, conditions, false, &scan->keys,
						   &key_count, &scan->runtime_keys,
						   &scan->runtime_key_count, NULL, NULL);
	ExecIndexBuildScanKeys(node, index, order, true, &scan->order_keys,
						   &order_count, &scan->runtime_keys,
						   &scan->runtime_key_count, NULL, NULL);
	scan->key_context = CreateExprContext(node->state);
	scan->search = begin_index_scan(scan->read.cell, index,
									cell_read_snapshot(&scan->read), key_count,
									order_count);
	scan->direction = ScanDirectionIsBackward(direction) ? BackwardScanDirection
														 : ForwardScanDirection;
}

/* Only for floats may an index give bounds in place of the distances. */
static bool
may_need_reordering(List *order)
{
	ListCell *cell;

	foreach(cell, order)
	{
		if (exprType(lfirst(cell)) != FLOAT8OID &&
			exprType(lfirst(cell)) != FLOAT4OID)
			return false;
	}
	return order != NIL;
}

static void
begin_index(SerializableScan *scan, const IndexScan *plan)
{
	PlanState *node = &scan->node.ss.ps;

	prepare_search(scan, plan->indexid, plan->indexqual, plan->indexorderby,
				   plan->indexorderdir);
	scan->recheck = ExecInitQual(plan->indexqualorig, node);
	scan->next = next_by_index;
	if (!may_need_reordering(plan->indexorderbyorig))
		return;
	scan->distances = ExecInitExprList(plan->indexorderbyorig, node);
	scan->bounds = palloc(sizeof(double) * 2 * list_length(scan->distances));
	scan->waiting = pairingheap_allocate(compare_waiting, scan);
	scan->next = next_by_distance;
}

static void
begin_index_only(SerializableScan *scan, const IndexOnlyScan *plan)
{
	PlanState *node = &scan->node.ss.ps;

	prepare_search(scan, plan->indexid, plan->indexqual, plan->indexorderby,
				   plan->indexorderdir);
	scan->search->xs_want_itup = true;
	scan->heap_row =
		table_slot_create(scan->read.cell, &node->state->es_tupleTable);
	scan->recheck = ExecInitQual(plan->recheckqual, node);
	scan->next = next_by_index_only;
}

/* Some kinds of index are locked as soon as their node is initialized. */
static void
begin_below(SerializableScan *scan, Plan *plan, int flags)
{
	EState *estate = scan->node.ss.ps.state;

	estate->es_snapshot = cell_read_snapshot(&scan->read);
	outerPlanState(scan) = ExecInitNode(plan, estate, flags);
	estate->es_snapshot = scan->read.snapshot;
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	SerializableScan *scan = (SerializableScan *) node;
	Plan *plan = linitial(castNode(CustomScan, node->ss.ps.plan)->custom_plans);

	scan->read =
		cell_read_begin(node->ss.ss_currentRelation, estate->es_snapshot);
	if (!IsA(plan, IndexOnlyScan))
		use_table_slot(&node->ss);
	if (IsA(plan, IndexScan))
		begin_index(scan, (IndexScan *) plan);
	else if (IsA(plan, IndexOnlyScan))
		begin_index_only(scan, (IndexOnlyScan *) plan);
	else if (IsA(plan, BitmapHeapScan))
	{
		scan->recheck = ExecInitQual(((BitmapHeapScan *) plan)->bitmapqualorig,
									 &node->ss.ps);
		begin_below(scan, outerPlan(plan), flags);
		scan->next = next_by_bitmap;
	}
	else
	{
		plan = copyObjectImpl(plan);
		plan->targetlist = plan->qual = plan->initPlan = NIL;
		begin_below(scan, plan, flags);
		scan->next = next_by_tid;
	}
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	Assert(node->ss.ps.state->es_epq_active == NULL);
	return ExecScan(&node->ss, ((SerializableScan *) node)->next, NULL);
}

static void
stop_scan(SerializableScan *scan)
{
	while (scan->waiting && !pairingheap_is_empty(scan->waiting))
		pfree(pairingheap_remove_first(scan->waiting));
	if (scan->bitmap)
	{
		bitmap_pages_end(scan->pages);
		tbm_free(scan->bitmap);
	}
	if (BufferIsValid(scan->buffer))
		ReleaseBuffer(scan->buffer);
	scan->bitmap = NULL;
	scan->buffer = InvalidBuffer;
	scan->has_begun = false;
}

static void
restart_scan(CustomScanState *node)
{
	PlanState *below = outerPlanState(node);

	stop_scan((SerializableScan *) node);
	ExecScanReScan(&node->ss);
	if (below && below->chgParam == NULL)
		ExecReScan(below);
}

/* Like the server's nodes, it keeps the lock on its index. */
static void
end_scan(CustomScanState *node)
{
	SerializableScan *scan = (SerializableScan *) node;

	stop_scan(scan);
	ExecEndNode(outerPlanState(node));
	if (scan->search)
	{
		Relation index = scan->search->indexRelation;

		index_endscan(scan->search);
		index_close(index, NoLock);
	}
}

static const CustomExecMethods exec_methods = {
	.CustomName = "GridSerializable",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.ReScanCustomScan = restart_scan,
	.EndCustomScan = end_scan,
};

static Node *
create_scan_state(CustomScan *plan)
{
	CustomScanState *node = (CustomScanState *) newNode(
		sizeof(SerializableScan), T_CustomScanState);

	node->methods = &exec_methods;
	return (Node *) node;
}

static const CustomScanMethods scan_methods = {
	.CustomName = "GridSerializable",
	.CreateCustomScanState = create_scan_state,
};

/* WHERE CURRENT OF needs the query's snapshot, and reads just one row. */
static bool
needs_own_node(const Plan *plan)
{
	if (IsA(plan, TidScan))
		return !IsA(linitial(((const TidScan *) plan)->tidquals),
					CurrentOfExpr);
	return IsA(plan, IndexScan) || IsA(plan, IndexOnlyScan) ||
		   IsA(plan, BitmapHeapScan) || IsA(plan, TidRangeScan);
}

/* A stand-in's plan with our node in place of its scan, if that needs it. */
static Plan *
with_own_node(Plan *plan)
{
	CustomScan *own;

	if (IsA(plan, Result) || IsA(plan, Material))
	{
		plan = copyObjectImpl(plan);
		outerPlan(plan) = with_own_node(outerPlan(plan));
	}
	if (!needs_own_node(plan))
		return plan;
	own = makeNode(CustomScan);
	own->scan = *(Scan *) plan;
	own->scan.plan.type = T_CustomScan;
	own->scan.plan.lefttree = NULL;
	own->custom_plans = list_make1(plan);
	if (IsA(plan, IndexOnlyScan))
		own->custom_scan_tlist = ((IndexOnlyScan *) plan)->indextlist;
	own->methods = &scan_methods;
	return &own->scan.plan;
}

/* Begin a node's scan for it, if that is sequential or a sample. */
static void
begin_whole_scan(PlanState *node)
{
	ScanState *scan = (ScanState *) node;
	MemoryContext caller;
	CellRead read;

	if (!IsA(node, SeqScanState) && !IsA(node, SampleScanState))
		return;
	caller = MemoryContextSwitchTo(node->state->es_query_cxt);
	read = cell_read_begin(scan->ss_currentRelation, node->state->es_snapshot);
	if (read.locks)
		scan->ss_currentScanDesc =
			cell_read_scan(&read, IsA(node, SampleScanState));
	MemoryContextSwitchTo(caller);
}

/* ExecInitNode() for a stand-in's plan, in the EState and memory of a cell. */
PlanState *
init_cell_plan(Plan *plan, Relation cell, EState *estate, int flags)
{
	PlanState *top;
	PlanState *node;

	if (estate->es_epq_active ||
		cell_read_begin(cell, estate->es_snapshot).locks == NULL)
		return ExecInitNode(plan, estate, flags);
	node = top = ExecInitNode(with_own_node(plan), estate, flags);
	while (IsA(node, ResultState) || IsA(node, MaterialState))
		node = outerPlanState(node);
	begin_whole_scan(node);
	return top;
}

/* Fine locks are of no use in a snapshot, which changes all at once. */
static void
lock_if_snapshot(Relation cell, Snapshot snapshot)
{
	Derived *grid = derived_with_relation(RelationGetRelid(cell));
	List *indexes;
	ListCell *item;

	if (grid == NULL || grid->live)
		return;
	PredicateLockRelation(cell, snapshot);
	indexes = RelationGetIndexList(cell);
	foreach(item, indexes)
	{
		Relation index = index_open(lfirst_oid(item), AccessShareLock);

		PredicateLockRelation(index, snapshot);
		index_close(index, AccessShareLock);
	}
}

/*
 * Call this for a SERIALIZABLE query that has been started, and is to run.  It
 * may scan one cell, as grid_verify(), grid_plot() and grid_export() do for
 * each in turn.  Or the server may have planned the few cells of a snapshot's
 * window.
 */
void
promote_planned_cells(QueryDesc *query)
{
	EState *estate = query->estate;

	if (IsA(query->planstate, SeqScanState) &&
		list_length(query->plannedstmt->rtable) == 1)
	{
		begin_whole_scan(query->planstate);
		return;
	}
	for (Index i = 0; i < estate->es_range_table_size; i++)
	{
		Relation table = estate->es_relations[i];

		if (table && table->rd_rel->relispartition)
			lock_if_snapshot(table, estate->es_snapshot);
	}
}
