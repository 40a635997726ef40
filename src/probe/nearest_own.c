/*
 * nearest_own.c
 *		Taking the nearest rows from a GridProbe's own plan.
 *
 * An index gives the rows in order.  Those of any other own plan are measured
 * and sorted here, and not by a Sort node, so that the plan can also be the
 * source.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "common/int.h"
#include "executor/executor.h"

#include "base/compat.h"
#include "join/join.h"
#include "probe/nearest.h"

#define MAX_LEAST_DISTANCES 64

/* The least distances so far, in ascending order. */
typedef struct LeastDistances
{
	int64 wanted;
	int count;
	double values[MAX_LEAST_DISTANCES];
} LeastDistances;

/*
 * How many rows the Limit above us will fetch at most.  There is always a
 * bound, if only a huge one: an Incremental Sort keeps its tuplesorts across
 * rescans, and one that began without a bound crashes when it is given one.
 */
static int64
rows_needed(GridProbeState *scan)
{
	int64 total = 0;
	ListCell *cell;

	foreach(cell, scan->nearest->counts)
	{
		bool is_null;
		Datum count = ExecEvalExprSwitchContext(
			lfirst(cell), scan->node.ss.ps.ps_ExprContext, &is_null);

		if (is_null || pg_add_s64_overflow(total, DatumGetInt64(count), &total))
			return PG_INT64_MAX;
	}
	return total > 0 ? total : PG_INT64_MAX;
}

/* Begin a sort of scan tuples by distance, and then by the store's order. */
static Tuplesortstate *
begin_sort(GridProbeState *scan, int64 bound)
{
	const StoreOrder *order = &scan->options.order;
	AttrNumber columns[1 + MAX_STORE_SORT_KEYS] = {DISTANCE_COLUMN + 1};
	Oid orderings[1 + MAX_STORE_SORT_KEYS] = {Float8LessOperator};
	Oid collations[1 + MAX_STORE_SORT_KEYS] = {InvalidOid};
	bool nulls_first[1 + MAX_STORE_SORT_KEYS] = {false};
	MemoryContext caller =
		MemoryContextSwitchTo(scan->node.ss.ps.state->es_query_cxt);
	Tuplesortstate *sort;

	for (int i = 0; i < order->count; i++)
	{
		columns[i + 1] = (AttrNumber) (order->keys[i].position + 1);
		orderings[i + 1] = order->keys[i].ordering;
		collations[i + 1] = order->keys[i].collation;
		nulls_first[i + 1] = order->keys[i].nulls_first;
	}
	sort = tuplesort_begin_heap(
		scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor, 1 + order->count,
		columns, orderings, collations, nulls_first, work_mem, NULL,
		TUPLESORT_ALLOWBOUNDED);
	tuplesort_set_bound(sort, bound);
	MemoryContextSwitchTo(caller);
	return sort;
}

/* Measure the row in the scan tuple, and say whether it passes. */
static bool
measure_own_row(GridProbeState *scan)
{
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	bool is_checked = scan->options.nearest.own_plan_checks_all;

	if (!is_checked && !ExecQual(scan->early_conditions, context))
		return false;
	probe_evaluate(scan);
	if (!scan->probe.is_null && !slot->tts_isnull[SHAPE_COLUMN])
	{
		Datum shape = slot->tts_values[SHAPE_COLUMN];

		/* predicate_measure() takes a toasted value for a geography. */
		if (scan->options.nearest.row_is_cast)
			shape = PointerGetDatum(PG_DETOAST_DATUM(shape));
		scan->pairs_tested++;
		scan->budget.spent_ns += nearest_ns_to_measure(scan, shape);
		nearest_measure(scan, shape, scan->probe.shape.value);
	}
	return is_checked || (ExecQual(scan->nearest->limit, context) &&
						  ExecQual(scan->nearest->late_conditions, context));
}

/*
 * Note a measured row, and say whether it may be among those that are wanted.
 * A bounded sort would tell that too, but only after it has copied the row.
 */
static inline bool
may_be_wanted(LeastDistances *least, const TupleTableSlot *row)
{
	double distance = DatumGetFloat8(row->tts_values[DISTANCE_COLUMN]);
	int place;

	if (least->wanted > MAX_LEAST_DISTANCES ||
		row->tts_isnull[DISTANCE_COLUMN] || isnan(distance))
		return true;
	if (least->count < least->wanted)
		least->count++;
	else if (distance > least->values[least->count - 1])
		return false;
	for (place = least->count - 1;
		 place > 0 && least->values[place - 1] > distance; place--)
		least->values[place] = least->values[place - 1];
	least->values[place] = distance;
	return true;
}

static void
sort_own_rows(GridProbeState *scan, PlanState *input, int64 bound)
{
	NearestScan *nearest = scan->nearest;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	MemoryContext scratch =
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
	LeastDistances least = {.wanted = bound};

	Assert(bound > 0);
	nearest_end_sort(nearest);
	nearest->sort = begin_sort(scan, bound);
	for (TupleTableSlot *row = ExecProcNode(input); !TupIsNull(row);
		 row = ExecProcNode(input))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		bool passes;

		reset_if_used(scratch);
		slot_getallattrs(row);
		probe_take_input_row(scan, row);
		passes = measure_own_row(scan);
		MemoryContextSwitchTo(caller);
		slot->tts_isnull[SHAPE_COLUMN] |= !scan->passes_on_shape;
		if (passes && may_be_wanted(&least, slot))
			tuplesort_puttupleslot(nearest->sort, slot);
	}
	tuplesort_performsort(nearest->sort);
}

/* Start answering the current probe from the own plan. */
void
nearest_open_own_plan(GridProbeState *scan)
{
	const ProbeEstimates *estimates = &scan->options.estimates;
	ProbeBudget *budget = &scan->budget;
	PlanState *input = probe_open_own_plan(scan);
	double spent_before = budget->spent_ns;

	budget->probes++;
	budget->spent_ns += estimates->start_ns;
	if (scan->options.nearest.own_plan_is_ordered)
	{
		ExecSetTupleBound(rows_needed(scan), input);
		return;
	}
	budget->spent_ns += estimates->scan_ns;
	sort_own_rows(scan, input, rows_needed(scan));
	budget->fruitless_probes +=
		scan->early_conditions && !scan->probe.is_evaluated;

	/* A load comes in place of a probe that would take as long as this one. */
	budget->saved_ns = budget->spent_ns - spent_before;
}

/*
 * Put the own plan's next row in the scan tuple, leaving out those that the
 * store has returned.  Returns false at the end.
 */
bool
nearest_from_own_plan(GridProbeState *scan)
{
	NearestScan *nearest = scan->nearest;
	TupleTableSlot *row = nearest->sorted_row;

	Assert(!isnan(nearest->returned_up_to));
	do
	{
		if (scan->options.nearest.own_plan_is_ordered)
			row = ExecProcNode(scan->own_plan);
		else
			tuplesort_gettupleslot(nearest->sort, true, false, row, NULL);
		if (TupIsNull(row))
			return false;
		slot_getallattrs(row);
		scan->budget.spent_ns += scan->options.estimates.row_ns;
	} while (!row->tts_isnull[DISTANCE_COLUMN] &&
			 DatumGetFloat8(row->tts_values[DISTANCE_COLUMN]) <=
				 nearest->returned_up_to);
	probe_take_input_row(scan, row);
	return true;
}

/* Free the last sort, if there was one. */
void
nearest_end_sort(NearestScan *nearest)
{
	if (nearest->sort == NULL)
		return;
	ExecClearTuple(nearest->sorted_row);
	tuplesort_end(nearest->sort);
	nearest->sort = NULL;
}
