/*
 * nearest.c
 *		The main loop of a GridProbe that returns the nearest rows first.
 *
 * A row passes three stages, each dearer than the last: the distance of its
 * box, a kernel's bounds, and PostGIS's own figure.  It goes on to the next
 * only while it is first in the ranking, and the last is needed only for a near
 * tie or if the query uses the distance.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "base/compat.h"
#include "join/join.h"
#include "kernels/measure.h"
#include "probe/nearest.h"
#include "sphere/distance.h"

/* Conditions of one distance may differ by this much, in metres. */
#define METRES_OF_DOUBT 1

/* A small polygon takes this many of the processor's cache lines. */
#define LINE_BYTES 64
#define SHAPE_PREFETCH_BYTES ((Size) 3 * LINE_BYTES)

/* Prepare the distance and the conditions. */
void
nearest_begin(GridProbeState *scan)
{
	PlanState *node = &scan->node.ss.ps;
	List *expressions = ((CustomScan *) node->plan)->custom_exprs;
	const NearestOptions *options = &scan->options.nearest;
	NearestScan *nearest = palloc0(sizeof(NearestScan));

	scan->nearest = nearest;
	scan->predicate = &predicate_table[options->predicate];
	predicate_call_begin(&scan->call,
						 &(SpatialClause){.predicate = options->predicate,
										  .function = options->function});
	probe_begin_arguments(scan, list_nth(expressions, NEAREST_PROBE),
						  list_nth(expressions, NEAREST_REACH));
	scan->early_conditions =
		ExecInitQual(list_nth(expressions, NEAREST_EARLY), node);
	scan->conditions_need_shape =
		probe_uses_shape(list_nth(expressions, NEAREST_EARLY));
	nearest->limit = ExecInitQual(list_nth(expressions, NEAREST_LIMIT), node);
	nearest->late_conditions =
		ExecInitQual(list_nth(expressions, NEAREST_LATE), node);
	nearest->counts =
		ExecInitExprList(list_nth(expressions, NEAREST_COUNTS), node);
	scan->passes_on_shape = probe_uses_shape(node->plan->targetlist);
	if (!options->own_plan_is_ordered)
		nearest->sorted_row = ExecInitExtraTupleSlot(
			node->state, scan->node.ss.ss_ScanTupleSlot->tts_tupleDescriptor,
			&TTSOpsMinimalTuple);
}

/* The row in hand.  Its shape is looked up only if it is needed. */
typedef struct NearRow
{
	RankEntry entry;
	bool has_columns; /* in the scan tuple */
	bool has_shape;	  /* there too, and as "operand" */
	KernelOperand operand;
} NearRow;

static inline void
get_columns(GridProbeState *scan, NearRow *row)
{
	if (!row->has_columns)
		store_get_columns(scan->store, row->entry.number,
						  scan->node.ss.ss_ScanTupleSlot);
	row->has_columns = true;
}

static inline void
get_shape(GridProbeState *scan, NearRow *row)
{
	if (!row->has_shape)
		row->operand = probe_stored_operand(scan, row->entry.number);
	row->has_shape = true;
}

static inline bool
passes_early_conditions(GridProbeState *scan, NearRow *row)
{
	if (scan->early_conditions == NULL)
		return true;
	get_columns(scan, row);
	if (scan->conditions_need_shape)
		get_shape(scan, row);
	if (ExecQual(scan->early_conditions, scan->node.ss.ps.ps_ExprContext))
		return true;
	if (!scan->options.nearest.own_plan_rejects_too)
		scan->budget.lead_ns -= ns_to_rank_row(scan->predicate);
	return false;
}

static inline void
bound_row(GridProbeState *scan, NearRow *row)
{
	KernelOperand probe = {&scan->probe.shape, &scan->probe.memory};
	DistanceRange range = ANY_DISTANCE;

	get_shape(scan, row);
	if (row->operand.shape && enable_join_kernels)
		range = kernel_measure(row->operand, probe);
	range.low = Max(range.low, row->entry.range.low);
	row->entry.range = range;
	row->entry.stage = range.high == 0 ? RANK_MEASURED : RANK_BOUNDED;
}

/* Have PostGIS measure a bounded row.  Returns false if it gives no number. */
static bool
measure_row(GridProbeState *scan, NearRow *row)
{
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	const JoinShape *probe = &scan->probe.shape;
	Datum probe_value = probe->value;
	const JoinShape *shape;
	Datum value;
	double distance;

	get_shape(scan, row);
	shape = row->operand.shape;
	value = slot->tts_values[SHAPE_COLUMN];
	if (shape && probe->kind == SHAPE_POINT)
		value = measure_nearest_edges(shape, probe->point, row->entry.range);
	else if (shape && shape->kind == SHAPE_POINT)
		probe_value =
			measure_nearest_edges(probe, shape->point, row->entry.range);
	nearest_measure(scan, value, probe_value);

	/* This must count as it does for the own plan. */
	scan->budget.lead_ns -= scan->options.nearest.own_plan_is_ordered
								? NS_TO_MEASURE
								: nearest_ns_to_measure(scan, value);

	distance = DatumGetFloat8(slot->tts_values[DISTANCE_COLUMN]);
	if (slot->tts_isnull[DISTANCE_COLUMN] || isnan(distance))
	{
		scan->nearest->has_unmeasured = true;
		return false;
	}
	row->entry.range = (DistanceRange){distance, distance};
	row->entry.stage = RANK_MEASURED;
	return true;
}

/* Must more be known of a row's distance before it can be returned? */
static inline bool
is_too_vague(const GridProbeState *scan, const RankEntry *row)
{
	const NearestScan *nearest = scan->nearest;

	return scan->options.nearest.returns_distance || nearest->late_conditions ||
		   row->range.high >= nearest->near_enough ||
		   row->range.high >= ranking_floor(&nearest->ranking);
}

/*
 * Start fetching the bytes of the row in the scan tuple, so that the cache
 * misses of its columns overlap.
 */
static pg_attribute_always_inline void
prefetch_values(const GridProbeState *scan)
{
	const ProbeStore *store = scan->store;
	const Datum *values = scan->node.ss.ss_ScanTupleSlot->tts_values;

	for (Size i = 0; scan->passes_on_shape && i < SHAPE_PREFETCH_BYTES;
		 i += LINE_BYTES)
		prefetch(DatumGetPointer(values[SHAPE_COLUMN] + i));
	for (int i = 0; i < store->column_count; i++)
	{
		if (!store->columns[i].by_value)
			prefetch(DatumGetPointer(values[store->columns[i].position]));
	}
}

/* Is a row that was first in the ranking the next to return? */
static inline bool
is_next(GridProbeState *scan, NearRow *row)
{
	NearestScan *nearest = scan->nearest;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	RankEntry *entry = &row->entry;
	bool is_near_enough;

	if (entry->stage == RANK_BOXED)
	{
		if (!passes_early_conditions(scan, row))
			return false;
		scan->pairs_tested++;
		scan->budget.lead_ns -= ns_to_rank_row(scan->predicate);
	}
	if (entry->stage == RANK_BOXED &&
		(is_too_vague(scan, entry) || !enable_join_kernels))
	{
		bound_row(scan, row);
		if (ranking_defer(&nearest->ranking, entry))
			return false;
	}
	if (entry->stage == RANK_BOUNDED && is_too_vague(scan, entry) &&
		(!measure_row(scan, row) || ranking_defer(&nearest->ranking, entry)))
		return false;

	is_near_enough = entry->range.high < nearest->near_enough;
	get_columns(scan, row);
	if (scan->passes_on_shape || nearest->late_conditions || !is_near_enough)
		get_shape(scan, row);
	prefetch_values(scan);
	slot->tts_values[DISTANCE_COLUMN] = Float8GetDatum(entry->range.low);
	slot->tts_isnull[DISTANCE_COLUMN] = entry->stage != RANK_MEASURED;
	return (is_near_enough || ExecQual(nearest->limit, context)) &&
		   ExecQual(nearest->late_conditions, context);
}

/*
 * Thousands of rows at one distance can fill the queue.  The own plan takes
 * over then, as soon as it can tell which rows have been returned.
 */
static inline bool
queue_is_too_long(const GridProbeState *scan)
{
	const NearestScan *nearest = scan->nearest;

	return nearest->ranking.count * sizeof(RankEntry) >
			   scan->probe.raster_limit / 2 &&
		   !isnan(nearest->returned_up_to);
}

/* Put the store's next row in the scan tuple, or return false. */
static bool
next_from_store(GridProbeState *scan)
{
	NearestScan *nearest = scan->nearest;
	MemoryContext scratch =
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool is_found = false;
	NearRow row;

	while (!is_found && !queue_is_too_long(scan) &&
		   ranking_take(&nearest->ranking, &row.entry))
	{
		reset_if_used(scratch);
		row.has_columns = row.has_shape = false;
		is_found = is_next(scan, &row);
	}
	MemoryContextSwitchTo(caller);
	if (!is_found)
		return false;
	if (row.entry.range.high < ranking_floor(&nearest->ranking))
		nearest->returned_up_to = row.entry.range.high;
	else if (scan->leaves_choice)
	{
		nearest->has_met_tie = true;
		budget_take_back_probe(&scan->budget);
	}
	else
		nearest->returned_up_to = NAN;
	return !nearest->has_met_tie;
}

/*
 * Say where the ranking starts and ends, for a probe that has a box.  Returns
 * false for a spheroid that the kernels do not serve.
 */
static bool
aim_ranking(GridProbeState *scan)
{
	const Probe *probe = &scan->probe;
	NearestScan *nearest = scan->nearest;
	NearRanking *ranking = &nearest->ranking;
	Surface surface = scan->predicate->surface;
	double ratio = 1 + DISTANCE_MARGIN;
	double doubt = 0;

	ranking->is_from_point = probe->shape.kind == SHAPE_POINT;
	ranking->from = ranking->is_from_point ? vertex_box(probe->shape.point)
										   : float_box_rect(&probe->box);
	if (surface != SURFACE_PLANE)
	{
		const Spheroid *spheroid = geography_spheroid(probe->shape.srid, true);

		ratio *= spheroid->greatest_radius / spheroid->least_radius;
		doubt = METRES_OF_DOUBT;
		ranking->radius =
			geography_spheroid(probe->shape.srid, surface == SURFACE_SPHEROID)
				->least_radius;
	}
	ranking->reach = nearest->near_enough = INFINITY;
	if (nearest->limit)
	{
		ranking->reach = probe->distance * ratio + doubt;
		nearest->near_enough = probe->distance / ratio - doubt;
	}
	return ratio <= ROUND_ENOUGH;
}

/* Start answering the probe from the store, or return false if it is no use. */
static bool
search_store(GridProbeState *scan)
{
	ProbeStore *store = scan->store;
	const Probe *probe = &scan->probe;
	NearestScan *nearest = scan->nearest;

	if (!probe_keeps_store(scan))
		return false;
	nearest->has_unmeasured = store->has_unmeasured;
	nearest->has_met_tie = false;
	nearest->ranking.count = 0;
	if (store->count > 0)
	{
		/* The own plan knows PostGIS's errors, and the order of NULLs. */
		if (!probe_evaluate_for_store(scan) || !probe->can_match ||
			probe->shape.srid != store->srid || !(probe->distance >= 0) ||
			!kernel_box_bounds_distance(&probe->shape) || !aim_ranking(scan))
			return false;
		ranking_start(&nearest->ranking);
	}
	scan->probes_in_memory++;
	return true;
}

/* Choose where the rows of a new probe come from, and start reading there. */
static ProbeMode
start_probe(GridProbeState *scan)
{
	scan->nearest->returned_up_to = -1;
	if (scan->store == NULL && scan->options.may_store &&
		budget_allows_load(&scan->budget))
	{
		nearest_end_sort(scan->nearest);
		probe_load_store(scan);
		scan->nearest->ranking =
			(NearRanking){.store = scan->store,
						  .breaks_ties = scan->options.order.count > 0 ||
										 scan->leaves_choice};
	}
	if (scan->store && search_store(scan))
		return PROBE_STORE;
	nearest_open_own_plan(scan);
	return PROBE_OWN_PLAN;
}

/* Fill the scan tuple with the next row, or return false at the end. */
static inline bool
next_row(GridProbeState *scan)
{
	NearestScan *nearest = scan->nearest;

	if (scan->mode == PROBE_STORE)
	{
		if (next_from_store(scan))
			return true;

		/* Rows that have no distance come last, and pass no limit. */
		if (!nearest->has_met_tie && !queue_is_too_long(scan))
		{
			if (!nearest->has_unmeasured || nearest->limit)
				return false;
			nearest->returned_up_to = INFINITY;
		}
		scan->mode = PROBE_OWN_PLAN;
		nearest_open_own_plan(scan);
	}
	return nearest_from_own_plan(scan);
}

/* The ExecCustomScan callback: return the next row, or NULL at the end. */
TupleTableSlot *
nearest_next(CustomScanState *node)
{
	GridProbeState *scan = (GridProbeState *) node;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	reset_if_used(node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	if (TTS_EMPTY(slot))
		ExecStoreVirtualTuple(slot);
	if (scan->mode == PROBE_UNSTARTED)
		scan->mode = start_probe(scan);
	if (next_row(scan))
		return ExecProject(node->ss.ps.ps_ProjInfo);
	ExecClearTuple(slot);
	return NULL;
}
