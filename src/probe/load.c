/*
 * load.c
 *		Reading a GridProbe's source into memory.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/relation.h"
#include "geometry/geography.h"
#include "probe/probe.h"

/* A load gives up at this many times the rows that were paid for. */
#define MOST_OVERRUN 2

typedef enum LoadResult
{
	LOAD_DONE,
	LOAD_TOO_LONG,
	LOAD_TOO_LARGE
} LoadResult;

/* The positions in the scan tuple that are read besides the shape's. */
static Bitmapset *
columns_to_store(const GridProbeState *scan)
{
	const CustomScan *plan = (CustomScan *) scan->node.ss.ps.plan;
	Bitmapset *used = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) list_make3(plan->scan.plan.targetlist,
									   plan->scan.plan.qual,
									   list_copy_tail(plan->custom_exprs, 1)),
				   INDEX_VAR, &used);
	for (int i = SHAPE_COLUMN + 1; i < list_length(plan->custom_scan_tlist);
		 i++)
	{
		if (bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, used) ||
			(i == DISTANCE_COLUMN && scan->options.row_has_distance))
			columns = bms_add_member(columns, i);
	}
	if (scan->nearest)
		columns = bms_del_member(columns, DISTANCE_COLUMN);
	return columns;
}

/* About what a store of points takes with these columns of a table. */
static double
least_store_size(const GridProbeState *scan, const Bitmapset *columns)
{
	TupleDesc row_type = scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor;
	double bytes = STORE_BYTES_PER_POINT;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		bytes +=
			STORE_BYTES_PER_COLUMN +
			(TupleDescAttr(row_type, i)->attbyval ? 0 : STORE_BYTES_PER_COPY);
	return bytes * scan->budget.source_rows;
}

/*
 * A search for the nearest rows needs few of them, so it can afford to read
 * their columns from the table.  This returns the TargetEntries of those that
 * it could read, and takes them out of "columns".
 */
static List *
take_fetchable_columns(const GridProbeState *scan, Bitmapset **columns)
{
	List *fetchable = NIL;
	ListCell *cell;

	foreach(cell, ((CustomScan *) scan->node.ss.ps.plan)->custom_scan_tlist)
	{
		TargetEntry *column = lfirst(cell);

		if (bms_is_member(column->resno - 1, *columns) &&
			IsA(column->expr, Var) && ((Var *) column->expr)->varattno > 0)
		{
			fetchable = lappend(fetchable, column);
			*columns = bms_del_member(*columns, column->resno - 1);
		}
	}
	return fetchable;
}

static inline bool
may_fetch_columns(const GridProbeState *scan)
{
	return scan->nearest && scan->options.has_tids;
}

static ProbeStore *
create_store(GridProbeState *scan)
{
	EState *estate = scan->node.ss.ps.state;
	const CustomScan *plan = (CustomScan *) scan->node.ss.ps.plan;
	MemoryContext caller = MemoryContextSwitchTo(
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	Bitmapset *columns = columns_to_store(scan);
	Size limit = probe_memory_limit(scan);
	List *fetched = NIL;
	ProbeStore *store;

	if (may_fetch_columns(scan) && (scan->budget.has_overflowed ||
									least_store_size(scan, columns) >
										(double) limit * STORE_SHARE_FOR_ROWS))
		fetched = take_fetchable_columns(scan, &columns);
	for (int i = 0; i < scan->options.order.count; i++)
		columns = bms_add_member(columns, scan->options.order.keys[i].position);

	MemoryContextSwitchTo(estate->es_query_cxt);
	store = store_create(limit - limit / PROBE_SHARE,
						 scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor,
						 columns);
	store->has_only_points = !scan->options.row_has_distance;
	store->cache.predicate = scan->predicate;
	if (scan->options.has_tids)
	{
		TargetEntry *shape = list_nth(plan->custom_scan_tlist, SHAPE_COLUMN);

		store->cache.table = probe_scanned_table(scan->own_plan);
		store->cache.column =
			castNode(Var, strip_implicit_coercions((Node *) shape->expr))
				->varattno;
		store->cache.snapshot = estate->es_snapshot;
	}
	MemoryContextSwitchTo(store->context);
	store->fetched_columns = list_copy(fetched);
	MemoryContextSwitchTo(caller);
	return store;
}

/*
 * For a search by distance, give a box that is near to everything to a shape
 * whose own is no guide.  An empty shape has no distance, and is left out.
 */
static void
box_for_ranking(ProbeStore *store, RowShape *row)
{
	Geom geom;

	if (kernel_box_bounds_distance(&row->shape))
		return;
	geom_open(&geom, row->shape.value);
	row->box = EVERY_FLOAT;
	row->can_match = !geom_is_empty(&geom);
	store->has_unmeasured |= !row->can_match;
}

/*
 * Might an early condition be there to keep this value from a cast to
 * geography, which reading it would make?
 */
static bool
is_guarded(const GridProbeState *scan, Datum value)
{
	Geom geom;

	if (!scan->options.nearest.row_is_cast || scan->early_conditions == NULL)
		return false;
	geom_open(&geom, value);
	return geom.type > GEOM_MULTIPOLYGON ||
		   (geom.srid != 0 && geom.srid != DEFAULT_SRID);
}

/*
 * Add a row of the source, unless it has a null argument.  Returns false if the
 * store cannot take it.
 */
static bool
add_row(GridProbeState *scan, TupleTableSlot *row)
{
	bool has_distance = scan->options.row_has_distance;
	Datum last;
	RowShape shape;

	slot_getallattrs(row);
	if (row->tts_isnull[SHAPE_COLUMN] ||
		(has_distance && row->tts_isnull[DISTANCE_COLUMN]))
	{
		scan->store->has_unmeasured = true;
		return true;
	}
	if (is_guarded(scan, row->tts_values[SHAPE_COLUMN]))
		return false;
	row_shape_read(
		&shape, row->tts_values[SHAPE_COLUMN], scan->predicate,
		has_distance ? DatumGetFloat8(row->tts_values[DISTANCE_COLUMN]) : 0);
	if (scan->nearest)
		box_for_ranking(scan->store, &shape);
	last = row->tts_values[row->tts_nvalid - 1];
	return store_add(
		scan->store, &shape, row,
		scan->options.has_tids ? (ItemPointer) DatumGetPointer(last) : NULL);
}

static LoadResult
read_source(GridProbeState *scan, PlanState *source)
{
	MemoryContext scratch =
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;

	for (double rows = 0; rows <= MOST_OVERRUN * scan->budget.source_rows;
		 rows++)
	{
		TupleTableSlot *row = ExecProcNode(source);
		MemoryContext caller;
		bool fits;

		if (TupIsNull(row))
			return LOAD_DONE;
		CHECK_FOR_INTERRUPTS();
		caller = MemoryContextSwitchTo(scratch);
		fits = add_row(scan, row);
		MemoryContextSwitchTo(caller);
		if (!scratch->isReset)
			MemoryContextReset(scratch);
		if (!fits)
			return LOAD_TOO_LARGE;
	}
	return LOAD_TOO_LONG;
}

static bool
add_toast_sizes(PlanState *node, void *bytes)
{
	if (IsA(node, SeqScanState) || IsA(node, IndexScanState) ||
		IsA(node, BitmapHeapScanState))
		*(double *) bytes +=
			relation_toast_bytes(((ScanState *) node)->ss_currentRelation);
	return planstate_tree_walker(node, add_toast_sizes, bytes);
}

/* The size of the TOAST tables that a load may have to read. */
static double
toasted_bytes(GridProbeState *scan)
{
	double bytes = 0;

	if (scan->options.scans_table)
		return relation_toast_bytes(probe_scanned_table(scan->own_plan));
	if (scan->own_plan != scan->source)
		add_toast_sizes(scan->own_plan, &bytes);
	return bytes;
}

/*
 * Try to load the rows.  If that fails, scan->store stays NULL and the budget
 * says when to try again.
 */
void
probe_load_store(GridProbeState *scan)
{
	ProbeBudget *budget = &scan->budget;
	PlanState *source;
	LoadResult result;

	Assert(scan->store == NULL && scan->options.may_store);
	if (!budget->counts_toast)
	{
		budget->counts_toast = true;
		budget->load_ns +=
			toasted_bytes(scan) * ns_to_load_byte(scan->predicate);
		if (!budget_allows_load(budget))
			return;
	}
	source = probe_open_source(scan);
	scan->store = create_store(scan);
	result = read_source(scan, source);
	if (result == LOAD_DONE)
	{
		store_sort(scan->store, &scan->options.order);
		store_finish(scan->store);
		scan->leaves_choice =
			!scan->store->has_strict_order && probe_has_twin(scan);
		return;
	}
	if (result == LOAD_TOO_LONG)
	{
		budget->source_rows *= 2 * MOST_OVERRUN;
		budget->load_ns *= 2 * MOST_OVERRUN;
	}
	else if (may_fetch_columns(scan) && scan->store->fetched_columns == NIL &&
			 scan->store->column_count > 0 && !budget->has_overflowed)
	{
		budget->has_overflowed = true;
		budget->load_ns *= 2;
	}
	else
		budget->load_ns = INFINITY;
	probe_drop_store(scan);
}

/* Count a probe for the store, or drop it if the own plan has proved faster. */
bool
probe_keeps_store(GridProbeState *scan)
{
	if (budget_favours_store(&scan->budget))
		return true;
	probe_drop_store(scan);
	scan->budget.load_ns = INFINITY;
	return false;
}

/* Update the peak that EXPLAIN shows. */
void
probe_note_memory(GridProbeState *scan)
{
	if (scan->store)
		scan->peak_memory =
			Max(Max(scan->peak_memory, scan->store->cache.peak_memory),
				MemoryContextMemAllocated(scan->store->context, true));
}

/* Free the stored rows, if there are any. */
void
probe_drop_store(GridProbeState *scan)
{
	probe_note_memory(scan);
	if (scan->store)
		store_free(scan->store);
	scan->store = NULL;
}
