/*
 * exec.c
 *		The main loop: find the rows for one probe, and test their shapes.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "geometry/window.h"
#include "join/join.h"
#include "probe/probe.h"

/* PostGIS soon settles a pair of shapes that have no more bytes than this. */
#define MAX_QUICK_PAIR 16384

/* A shape of so many bytes has a dozen vertices. */
#define MAX_SMALL_SHAPE 256

/* Like kernel_read_shape(), but a toasted value stays so if its box will do. */
static bool
read_probe(GridProbeState *scan, Datum value)
{
	Probe *probe = &scan->probe;
	RowShape header;

	if (!scan->predicate->compares_boxes)
		return kernel_read_shape(&probe->shape, &probe->box, value,
								 scan->predicate,
								 scan->nearest ? 0 : probe->distance);
	row_shape_read(&header, value, scan->predicate, 0);
	probe->box = header.box;
	probe->shape = header.is_read ? header.shape
								  : (JoinShape){.value = value,
												.srid = header.srid,
												.kind = SHAPE_UNEXAMINED};
	return header.can_match;
}

/* Evaluate the probe's arguments, and return its shape unread. */
static inline Datum
evaluate_arguments(GridProbeState *scan)
{
	Probe *probe = &scan->probe;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	MemoryContext caller;
	Datum shape;

	if (probe->arguments == NULL)
	{
		MemoryContext query = scan->node.ss.ps.state->es_query_cxt;

		probe->arguments = AllocSetContextCreate(
			query, "gridindex probe arguments", ALLOCSET_DEFAULT_SIZES);
		probe->memory.context = AllocSetContextCreate(query, "gridindex probe",
													  ALLOCSET_DEFAULT_SIZES);
	}
	reset_if_used(probe->arguments);

	caller = MemoryContextSwitchTo(probe->arguments);
	shape = ExecEvalExpr(probe->shape_expression, context, &probe->is_null);
	if (probe->distance_expression && !probe->is_null)
	{
		Datum distance =
			ExecEvalExpr(probe->distance_expression, context, &probe->is_null);

		probe->distance = probe->is_null ? 0 : DatumGetFloat8(distance);
	}
	MemoryContextSwitchTo(caller);
	return shape;
}

/* Read the value that evaluate_arguments() has returned, if it is a new one. */
static inline void
finish_evaluation(GridProbeState *scan, Datum shape)
{
	Probe *probe = &scan->probe;
	MemoryContext caller;

	probe->is_evaluated = true;
	if (!probe->is_null && last_shape_is(&probe->last, shape, probe->distance))
		return;
	probe->last.value = 0;
	reset_if_used(probe->memory.context);
	probe->memory.spare = probe->raster_limit;

	caller = MemoryContextSwitchTo(probe->memory.context);
	if (!probe->is_null && !scan->predicate->compares_boxes &&
		is_worth_remembering(shape))
	{
		probe->last = last_shape_of(shape, probe->distance);
		shape = probe->last.value;
	}
	probe->can_match = !probe->is_null && read_probe(scan, shape);
	MemoryContextSwitchTo(caller);
}

/* Evaluate the probe's arguments, unless they are unchanged. */
void
probe_evaluate(GridProbeState *scan)
{
	if (!scan->probe.is_evaluated)
		finish_evaluation(scan, evaluate_arguments(scan));
}

static inline bool
is_small(Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);

	return !VARATT_IS_EXTERNAL(stored) && !VARATT_IS_COMPRESSED(stored) &&
		   VARSIZE_ANY(stored) <= MAX_SMALL_SHAPE;
}

/* About how long read_probe() takes. */
static double
ns_to_read(const GridProbeState *scan, Datum value)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);
	double bytes = scan->predicate->compares_boxes
					   ? 0
					   : (double) toast_raw_datum_size(value);
	double ns = bytes * ns_to_load_byte(scan->predicate) / 4;

	if (VARATT_IS_EXTERNAL(stored))
		ns += NS_TO_FETCH_TOAST;
	if ((double) toast_datum_size(value) + VARHDRSZ < bytes)
		ns += bytes * NS_TO_DECOMPRESS_BYTE;
	return ns;
}

/*
 * Like probe_evaluate(), for a search of the store.  Returns false, and leaves
 * the probe to the own plan, if that is likely to be done before it is read.
 */
bool
probe_evaluate_for_store(GridProbeState *scan)
{
	ProbeBudget *budget = &scan->budget;
	Datum shape;

	if (scan->probe.is_evaluated)
		return true;
	shape = evaluate_arguments(scan);
	if (scan->options.estimates.argument_ns > 0)
		budget->lead_ns -= scan->options.estimates.argument_ns *
						   budget->fruitless_probes / budget->probes;
	if (!scan->probe.is_null && !is_small(shape) &&
		!last_shape_is(&scan->probe.last, shape, scan->probe.distance) &&
		!budget_allows_reading(budget, ns_to_read(scan, shape)))
	{
		budget_take_back_probe(budget);
		return false;
	}
	finish_evaluation(scan, shape);
	return true;
}

/* Would PostGIS refuse to compare the probe with a shape of this SRID? */
static inline bool
mixes_srids(const GridProbeState *scan, int32 srid)
{
	return srid != scan->probe.shape.srid && !scan->predicate->compares_boxes;
}

static bool
ask_postgis(GridProbeState *scan, Datum row, double distance)
{
	Datum probe = scan->probe.shape.value;

	scan->pairs_asked++;
	return scan->options.row_is_left
			   ? predicate_call(&scan->call, row, probe, distance)
			   : predicate_call(&scan->call, probe, row, distance);
}

/* Does every row match whose box meets the probe's? */
static inline bool
boxes_decide(const GridProbeState *scan)
{
	return scan->predicate->kernel == KERNEL_BOXES_MEET && enable_join_kernels;
}

/* The refine step, for a row whose box meets the probe's. */
static inline bool
shapes_match(GridProbeState *scan, KernelOperand row, double distance)
{
	KernelOperand probe = {&scan->probe.shape, &scan->probe.memory};
	bool row_is_left = scan->options.row_is_left;
	Verdict verdict =
		enable_join_kernels
			? kernel_decide(scan->predicate->kernel, row_is_left ? row : probe,
							row_is_left ? probe : row, distance)
			: VERDICT_ASK_POSTGIS;

	if (verdict == VERDICT_ASK_POSTGIS)
		return ask_postgis(scan, row.shape->value, distance);
	return verdict == VERDICT_YES;
}

static inline double
distance_for(const GridProbeState *scan, const TupleTableSlot *row)
{
	return scan->options.row_has_distance
			   ? DatumGetFloat8(row->tts_values[DISTANCE_COLUMN])
			   : scan->probe.distance;
}

static inline bool
boxes_meet(const FloatBox *a, const FloatBox *b)
{
	return (a->xmin <= b->xmax) & (b->xmin <= a->xmax) & (a->ymin <= b->ymax) &
		   (b->ymin <= a->ymax);
}

/*
 * Would PostGIS measure from the probe to a row's value sooner than we can
 * outline that?  It would from a few vertices.  And it stops at once if the two
 * are the same, which is likely if they have the same size.
 */
static inline bool
is_quick_to_measure(const GridProbeState *scan, Datum value)
{
	Datum probe = scan->probe.shape.value;

	return scan->predicate->takes_distance &&
		   scan->predicate->surface == SURFACE_PLANE && scan->probe.can_match &&
		   (is_small(probe) ||
			toast_raw_datum_size(value) == toast_raw_datum_size(probe));
}

/* Is a value too large for a point of two dimensions? */
static inline bool
exceeds_point(Datum value)
{
	return toast_raw_datum_size(value) > sizeof(PlainPoint);
}

static pg_noinline void
remember_row(GridProbeState *scan, Datum value, double widening)
{
	LastRow *kept = &scan->last_row;
	MemoryContext caller;

	if (kept->memory.context == NULL)
		kept->memory.context =
			AllocSetContextCreate(scan->node.ss.ps.state->es_query_cxt,
								  "gridindex last row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(kept->memory.context);
	caller = MemoryContextSwitchTo(kept->memory.context);
	kept->last = last_shape_of(value, widening);
	kept->row.is_read = false;
	MemoryContextSwitchTo(caller);
}

static pg_noinline RowShape *
read_last_row(GridProbeState *scan)
{
	LastRow *kept = &scan->last_row;
	RowShape *row = &kept->row;

	if (!row->is_read)
	{
		MemoryContext caller = MemoryContextSwitchTo(kept->memory.context);

		row->can_match =
			kernel_read_shape(&row->shape, &row->box, kept->last.value,
							  scan->predicate, kept->last.distance);
		row->srid = row->shape.srid;
		row->is_read = true;
		MemoryContextSwitchTo(caller);
	}
	return row;
}

/*
 * Test a row of an input, whose arguments are not null.  Unless its shape was
 * also the last one, what is made of that goes to the current memory context.
 */
static inline bool
input_row_matches(GridProbeState *scan, const TupleTableSlot *slot)
{
	const Probe *probe = &scan->probe;
	ProbeBudget *budget = &scan->budget;
	Datum value = slot->tts_values[SHAPE_COLUMN];
	double distance = distance_for(scan, slot);
	double widening = scan->options.row_has_distance ? distance : 0;
	ShapeMemory memory = {.context = CurrentMemoryContext};
	RowShape first_seen;
	RowShape *row = &first_seen;
	bool is_repeated = last_shape_is(&scan->last_row.last, value, widening);

	/* Outlining a shape for one point would take longer than PostGIS does. */
	bool spares_outline =
		probe->shape.kind == SHAPE_POINT || is_quick_to_measure(scan, value);

	/* An index has compared the boxes, and PostGIS will get this pair. */
	if (spares_outline && scan->options.has_spatial_index &&
		scan->mode == PROBE_OWN_PLAN && exceeds_point(value))
		row->is_read = false;
	else
	{
		if (is_repeated)
			row = read_last_row(scan);
		else
			row_shape_read(row, value, scan->predicate, widening);
		if (unlikely(mixes_srids(scan, row->srid)))
			return ask_postgis(scan, value, distance);
		if (!row->can_match || !probe->can_match ||
			!boxes_meet(&row->box, &probe->box))
		{
			budget->saved_ns += NS_SAVED_BY_BOXES;
			return false;
		}
		if (boxes_decide(scan))
		{
			budget->saved_ns += NS_SAVED_BY_BOXES;
			scan->pairs_tested++;
			return true;
		}
	}

	scan->pairs_tested++;
	if (spares_outline && !(row->is_read && row->shape.kind == SHAPE_POINT))
	{
		budget->spent_ns +=
			NS_TO_ASK_POSTGIS + (double) toast_raw_datum_size(value) *
									ns_to_test_byte(scan->predicate);
		return ask_postgis(scan, row->is_read ? row->shape.value : value,
						   distance);
	}

	/* A query that has just one candidate should not pay for two outlines. */
	if (unlikely(scan->pairs_tested == 1) && !scan->predicate->compares_boxes &&
		toast_raw_datum_size(value) +
				VARSIZE_ANY(DatumGetPointer(probe->shape.value)) <=
			MAX_QUICK_PAIR)
		return ask_postgis(scan, value, distance);

	if (!row->is_read)
		kernel_read_shape(&row->shape, &row->box, value, scan->predicate, 0);
	budget->saved_ns +=
		ns_saved_by_kernel(VARSIZE_ANY(DatumGetPointer(probe->shape.value)));
	if (!is_repeated && !scan->predicate->compares_boxes &&
		is_worth_remembering(value))
		remember_row(scan, value, widening);
	return shapes_match(
		scan,
		(KernelOperand){&row->shape,
						is_repeated ? &scan->last_row.memory : &memory},
		distance);
}

/* Put the next matching row of the own plan or the source in the scan tuple. */
static bool
next_from_input(GridProbeState *scan, PlanState *input, ExprState *conditions)
{
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	const ProbeEstimates *estimates = &scan->options.estimates;
	ProbeBudget *budget = &scan->budget;
	TupleTableSlot *row;

	for (row = ExecProcNode(input); !TupIsNull(row); row = ExecProcNode(input))
	{
		MemoryContext caller;
		bool matches;

		CHECK_FOR_INTERRUPTS();
		reset_if_used(context->ecxt_per_tuple_memory);
		budget->rows++;
		budget->spent_ns += estimates->row_ns;
		slot_getallattrs(row);
		if (conditions)
		{
			probe_take_input_row(scan, row);
			if (!ExecQual(conditions, context))
				continue;
		}
		if (unlikely(!scan->probe.is_evaluated))
			probe_evaluate(scan);
		if (scan->probe.is_null || row->tts_isnull[SHAPE_COLUMN] ||
			(scan->options.row_has_distance &&
			 row->tts_isnull[DISTANCE_COLUMN]))
			continue;

		caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		matches = input_row_matches(scan, row);
		MemoryContextSwitchTo(caller);
		if (matches)
		{
			probe_take_input_row(scan, row);
			return true;
		}
	}

	budget->fruitless_probes += !scan->probe.is_evaluated;

	/* The rows that the input's own conditions removed took time too. */
	budget->spent_ns +=
		Max(0, estimates->scan_ns - budget->rows * estimates->row_ns);
	return false;
}

/* Test a stored row whose shape the cache does not hold. */
static pg_noinline bool
uncached_row_matches(GridProbeState *scan, Datum value, double distance)
{
	ShapeMemory memory = {.context = CurrentMemoryContext};
	JoinShape shape;
	FloatBox box;

	if (is_quick_to_measure(scan, value) && exceeds_point(value))
		return ask_postgis(scan, value, distance);
	kernel_read_shape(&shape, &box, value, scan->predicate, 0);
	return shapes_match(scan, (KernelOperand){&shape, &memory}, distance);
}

/* Test a candidate from the store, and put it in the scan tuple. */
static inline bool
stored_row_matches(GridProbeState *scan, uint32 id)
{
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	KernelOperand row = {NULL, NULL};

	store_get_columns(scan->store, id, slot);
	if (scan->conditions_need_shape)
		row = probe_stored_operand(scan, id);
	if (!ExecQual(scan->early_conditions, scan->node.ss.ps.ps_ExprContext))
		return false;
	scan->pairs_tested++;
	if (!scan->passes_on_shape && boxes_decide(scan))
		return true;
	if (!scan->conditions_need_shape)
		row = probe_stored_operand(scan, id);
	return row.shape
			   ? shapes_match(scan, row, distance_for(scan, slot))
			   : uncached_row_matches(scan, slot->tts_values[SHAPE_COLUMN],
									  distance_for(scan, slot));
}

/* Put the next matching row of the store in the scan tuple. */
static inline bool
next_from_store(GridProbeState *scan)
{
	MemoryContext scratch =
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory;
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	bool matches = false;
	uint32 id;

	while (!matches && store_next_candidate(scan->store, &id))
	{
		CHECK_FOR_INTERRUPTS();
		reset_if_used(scratch);
		matches = stored_row_matches(scan, id);
		if (!matches && scan->options.has_other_index)
			scan->budget.lead_ns -= NS_TO_REJECT_CANDIDATE;
	}
	MemoryContextSwitchTo(caller);
	return matches;
}

/*
 * Does PostGIS treat this probe otherwise by an index than without one?  It may
 * or may not raise its errors for two SRIDs and for a negative distance, or
 * find a match for a shape that has no box.
 */
static inline bool
depends_on_plan(const GridProbeState *scan)
{
	const Probe *probe = &scan->probe;

	return mixes_srids(scan, scan->store->srid) || !(probe->distance >= 0) ||
		   (probe->shape.kind == SHAPE_OTHER &&
			scan->predicate->matches_two_empties);
}

/* Does the store have more than one match for a probe that can match? */
static bool
has_several_matches(GridProbeState *scan)
{
	int matches = 0;

	store_search(scan->store, &scan->probe.box, false);
	while (matches < 2 && next_from_store(scan))
		matches++;
	store_end_search(scan->store);
	return matches > 1;
}

/* Find the probe's candidates in the store, or return false if it is no use. */
static bool
search_store(GridProbeState *scan)
{
	ProbeStore *store = scan->store;
	const Probe *probe = &scan->probe;

	scan->budget.lead_ns -=
		(double) store_end_search(store) * NS_TO_PASS_OVER_CANDIDATE;
	if (!probe_keeps_store(scan))
		return false;

	if (store->has_srid)
	{
		if (!probe_evaluate_for_store(scan) ||
			(!probe->is_null && depends_on_plan(scan)))
			return false;
		if (scan->leaves_choice && probe->can_match &&
			has_several_matches(scan))
		{
			budget_take_back_probe(&scan->budget);
			return false;
		}
		if (probe->can_match)
			store_search(store, &probe->box, scan->options.keeps_order);
	}
	scan->probes_in_memory++;
	return true;
}

static bool
source_is_faster(GridProbeState *scan)
{
	MemoryContext caller;
	bool is_faster;

	probe_evaluate(scan);
	caller = MemoryContextSwitchTo(
		scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	is_faster = probe_covers_much(probe_scanned_table(scan->own_plan),
								  scan->options.indexed_column, &scan->probe);
	MemoryContextSwitchTo(caller);
	return is_faster;
}

/* Choose where the rows of a new probe come from, and start reading there. */
static ProbeMode
start_probe(GridProbeState *scan)
{
	ProbeBudget *budget = &scan->budget;

	if (scan->store == NULL && scan->options.may_store &&
		budget_allows_load(budget))
		probe_load_store(scan);
	if (scan->store && search_store(scan))
		return PROBE_STORE;
	if (scan->options.indexed_column && source_is_faster(scan))
	{
		probe_open_source(scan);
		return PROBE_SOURCE;
	}

	budget->probes++;
	budget->rows = 0;
	budget->spent_ns += scan->options.estimates.start_ns;
	probe_open_own_plan(scan);
	return PROBE_OWN_PLAN;
}

/* Fill the scan tuple with the next row that passes the spatial clause. */
static inline bool
next_match(GridProbeState *scan)
{
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	PlanState *input =
		scan->mode == PROBE_SOURCE ? scan->source : scan->own_plan;

	if (scan->mode == PROBE_STORE)
		return next_from_store(scan);
	if (!next_from_input(scan, input,
						 input == scan->source ? scan->early_conditions : NULL))
		return false;

	/* WHERE CURRENT OF looks for these in the topmost scan of its table. */
	if (scan->node.ss.ss_currentRelation)
	{
		slot->tts_tid = ((ScanState *) input)->ss_ScanTupleSlot->tts_tid;
		slot->tts_tableOid =
			((ScanState *) input)->ss_ScanTupleSlot->tts_tableOid;
	}
	return true;
}

/* The ExecCustomScan callback: return the next row, or NULL at the end. */
TupleTableSlot *
probe_next(CustomScanState *node)
{
	GridProbeState *scan = (GridProbeState *) node;
	PlanState *plan = &node->ss.ps;
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	if (TTS_EMPTY(slot))
		ExecStoreVirtualTuple(slot);
	if (scan->mode == PROBE_UNSTARTED)
		scan->mode = start_probe(scan);
	while (next_match(scan))
	{
		if (ExecQual(plan->qual, plan->ps_ExprContext))
			return ExecProject(plan->ps_ProjInfo);
		InstrCountFiltered1(scan, 1);

		if (scan->mode == PROBE_STORE && scan->options.has_other_index)
			scan->budget.lead_ns -= NS_TO_ASK_POSTGIS;
	}
	ExecClearTuple(slot);
	return NULL;
}
