/*
 * probe.h
 *		GridProbe, a scan by one shape at a time.  See the README here.
 */
#ifndef GRIDINDEX_PROBE_H
#define GRIDINDEX_PROBE_H

#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "clauses/call.h"
#include "probe/budget.h"
#include "probe/last_shape.h"
#include "probe/store.h"

/* The columns of the scan tuple start with the row's arguments. */
#define SHAPE_COLUMN 0
#define DISTANCE_COLUMN 1 /* only if the row gives it, or it is the order */

/* Beside a store, the probe's own raster gets this share of the memory. */
#define PROBE_SHARE 32

/* The options of a node that returns the nearest rows first. */
typedef struct NearestOptions
{
	Predicate
		predicate; /* from measure_match(); PREDICATE_NONE in other nodes */
	Oid function;
	bool row_is_cast; /* its shape is a geometry, to be measured as a geography
					   */
	bool returns_distance;
	bool own_plan_is_ordered;
	bool own_plan_checks_all;  /* the conditions, and omits their columns */
	bool own_plan_rejects_too; /* every nearer row that fails a condition */
} NearestOptions;

/* What the planner tells the executor.  custom_private holds it as bytes. */
typedef struct ProbeOptions
{
	bool row_is_left;		/* of the predicate's arguments */
	bool row_has_distance;	/* and not the probe, if there is one */
	bool scans_table;		/* so the own plan is a ScanState, or sorts one */
	bool has_spatial_index; /* the own plan searches one by the clause */
	bool has_other_index;	/* or by other conditions, which spare it rows */
	bool may_store;			/* rescans may be answered from memory */
	bool has_tids;			/* the source's last column is the ctid */
	bool has_limit;			/* the query may return only some of the rows */
	bool keeps_order;		/* rows must come in the store's order */

	/* If set, a probe that covers much of this column reads the source. */
	AttrNumber indexed_column;

	StoreOrder order;	 /* no keys for the source's own order */
	double memory_share; /* of the limit; partitions divide it */
	ProbeEstimates estimates;
	NearestOptions nearest;
} ProbeOptions;

/* Where the rows of the current probe come from. */
typedef enum ProbeMode
{
	PROBE_UNSTARTED,
	PROBE_OWN_PLAN,
	PROBE_SOURCE,
	PROBE_STORE
} ProbeMode;

/* The arguments of the spatial clause that do not come from the row. */
typedef struct Probe
{
	ExprState *shape_expression;
	ExprState *distance_expression; /* or NULL */
	Bitmapset *parameters;			/* that those depend on */

	bool is_evaluated;
	bool is_null;
	bool can_match;
	JoinShape shape;
	FloatBox box;
	double distance;
	ShapeMemory memory;
	Size raster_limit;
	MemoryContext arguments; /* what evaluating them allocates */
	LastShape last;			 /* from which the shape was read, in its memory */
} Probe;

/* The last large shape of an input's row that the kernels have tested. */
typedef struct LastRow
{
	LastShape last;
	RowShape row; /* read once it comes again */
	ShapeMemory memory;
} LastRow;

/*
 * The executor node.  Its plan's custom_exprs has the spatial clause, then the
 * conditions that the own plan checks and the source does not.  Its qual has
 * those that come after the spatial clause.  For a node that returns the
 * nearest rows first, see NearestExpression instead.
 */
typedef struct GridProbeState
{
	CustomScanState node;
	ProbeOptions options;
	const PredicateInfo *predicate;
	PredicateCall call;
	ExprState *early_conditions;
	bool conditions_need_shape; /* the early ones */
	bool passes_on_shape;		/* to later conditions, or as a result */
	int flags;					/* of ExecInitNode() */

	PlanState *own_plan;
	PlanState *source; /* NULL until it is needed; may be the own plan */

	/* Inputs are restarted only when they are read. */
	bool own_plan_is_used;
	bool source_is_used;
	Bitmapset *changed_parameters; /* since the own plan was restarted */

	Probe probe;
	LastRow last_row;
	ProbeMode mode;
	ProbeBudget budget;
	ProbeStore *store;			 /* NULL unless the rows are in memory */
	struct NearestScan *nearest; /* NULL unless the order is by distance */

	/* For EXPLAIN ANALYZE */
	uint64 probes_in_memory;
	uint64 pairs_tested;
	uint64 pairs_asked;
	Size peak_memory;

	/* Where several rows would do, the own plan chooses.  See twins.c. */
	bool leaves_choice;
} GridProbeState;

/* Makes a path that returns all rows of a relation, under its restrictions. */
typedef Path *(*WholePathMaker)(PlannerInfo *root, RelOptInfo *rel);

/* paths.c */
extern void add_probe_paths(PlannerInfo *root, RelOptInfo *rel,
							WholePathMaker make_whole_path);

/* twins.c */
extern bool probe_has_twin(const GridProbeState *scan);

/* nearest_paths.c */
extern bool add_nearest_path(PlannerInfo *root, RelOptInfo *rel,
							 WholePathMaker make_whole_path);

/* parallel.c */
extern void probe_parallel_init(void);
extern void let_workers_scan_nearest(PlannerInfo *root, RelOptInfo *rel);

/* node.c */
extern const CustomScanMethods probe_plan_methods;
extern void probe_init(void);
extern void probe_begin_arguments(GridProbeState *scan, Expr *shape,
								  Expr *distance);
extern bool probe_uses_shape(List *expressions);
extern PlanState *probe_open_source(GridProbeState *scan);
extern PlanState *probe_open_own_plan(GridProbeState *scan);
extern Relation probe_scanned_table(PlanState *input);

/* load.c */
extern void probe_load_store(GridProbeState *scan);
extern bool probe_keeps_store(GridProbeState *scan);
extern void probe_note_memory(GridProbeState *scan);
extern void probe_drop_store(GridProbeState *scan);

/* coverage.c */
extern bool probe_covers_much(Relation table, AttrNumber column,
							  const Probe *probe);

/* exec.c */
extern void probe_evaluate(GridProbeState *scan);
extern bool probe_evaluate_for_store(GridProbeState *scan);
extern TupleTableSlot *probe_next(CustomScanState *node);

/* The memory that a node may use. */
static inline Size
probe_memory_limit(const GridProbeState *scan)
{
	return (Size) ((double) get_hash_memory_limit() *
				   scan->options.memory_share);
}

/* Copy an input's row to the scan tuple. */
static inline void
probe_take_input_row(GridProbeState *scan, TupleTableSlot *row)
{
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;

	for (int i = 0; i < slot->tts_nvalid; i++)
	{
		slot->tts_values[i] = row->tts_values[i];
		slot->tts_isnull[i] = row->tts_isnull[i];
	}
}

/*
 * Find a stored row's shape, and put it in the scan tuple.  If the operand's
 * shape is NULL, the cache does not hold it.
 */
static inline KernelOperand
probe_stored_operand(GridProbeState *scan, uint32 id)
{
	ProbeStore *store = scan->store;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	Datum *value = &slot->tts_values[SHAPE_COLUMN];
	CachedShape *entry;
	CacheSegment *segment;

	slot->tts_isnull[SHAPE_COLUMN] = false;
	if (store->has_only_points)
	{
		JoinShape *point = store_get_point(store, id);

		*value = point->value;

		/* A point takes no memory, so the unused segment will do. */
		return (KernelOperand){point, &store->cache.segments[0].memory};
	}

	entry = &store->cache.shapes[id];
	*value = likely(entry->segment != 0)
				 ? entry->shape.value
				 : shape_cache_fetch(&store->cache, entry);
	if (entry->segment == 0)
		return (KernelOperand){NULL, NULL};
	segment = &store->cache.segments[entry->segment];
	segment->hits++;
	return (KernelOperand){&entry->shape, &segment->memory};
}

#endif
