/*
 * join.h
 *		GridJoin, a spatial join.  See the README in this folder.
 */
#ifndef GRIDINDEX_JOIN_H
#define GRIDINDEX_JOIN_H

#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "join/batches.h"
#include "join/reorder.h"

extern bool enable_join_kernels;

/* A plan's custom_private, a list of integers. */
enum
{
	JOIN_PRIVATE_TYPE,
	JOIN_PRIVATE_PREDICATE,
	JOIN_PRIVATE_OUTER_IS_LEFT, /* of the predicate's arguments */

	/* Positions in the inputs' target lists, from 0; -1 for none */
	JOIN_PRIVATE_OUTER_GEOM,
	JOIN_PRIVATE_OUTER_DISTANCE,
	JOIN_PRIVATE_INNER_GEOM,
	JOIN_PRIVATE_INNER_DISTANCE,

	/* Then, for each column of the scan tuple, its position in its input. */
	JOIN_PRIVATE_OUTER_COLUMNS, /* how many of them are the outer side's */
	JOIN_PRIVATE_FIRST_COLUMN
};

/* A plan's custom_exprs has the spatial clause, then the other join clauses. */

/* A spatial clause that can drive a join. */
typedef struct JoinClause
{
	RestrictInfo *info;
	SpatialClause spatial;
	bool outer_is_left;
	bool outer_has_distance;
} JoinClause;

typedef enum JoinCounter
{
	COUNT_CANDIDATES,
	COUNT_ASKED_POSTGIS,
	MOST_BATCHES,
	MOST_MEMORY,
	JOIN_COUNTERS
} JoinCounter;

typedef struct GridJoinState
{
	CustomScanState node;
	JoinType type;
	bool outer_is_left;
	Side outer;
	Side inner;
	FmgrInfo function;
	ExprState *join_conditions;

	MemoryContext context; /* of the table and the batches */
	JoinTable *table;	   /* NULL before it is built */
	Batches *batches;	   /* NULL if the inner side fits in memory */
	Reorder *reorder;	   /* reads the outer input */
	bool input_is_read;
	bool is_finished;

	/* The current outer row */
	bool has_outer;
	bool has_matched;
	ShapeMemory outer_memory;
	const uint32 *candidates;
	uint32 candidates_left;

	uint64 counters[JOIN_COUNTERS];
	struct SharedCounters *shared; /* where parallel workers leave theirs */
} GridJoinState;

/* paths.c */
extern void join_init(void);

/* cost.c */
extern double estimate_pairs(PlannerInfo *root, RelOptInfo *outer,
							 RelOptInfo *inner, const JoinClause *clause,
							 SpecialJoinInfo *join);
extern bool index_join_is_faster(RelOptInfo *outer, RelOptInfo *inner,
								 JoinType type, const JoinClause *clause,
								 double pairs);
extern void cost_grid_join(PlannerInfo *root, Path *path, Path *outer,
						   Path *inner, const JoinClause *clause,
						   List *conditions, double pairs);

/* plan.c */
extern const CustomScanMethods grid_join_methods;
extern Plan *plan_grid_join(PlannerInfo *root, RelOptInfo *rel,
							CustomPath *path, List *targets, List *clauses,
							List *inputs);

/* node.c */
extern Node *create_grid_join_state(CustomScan *plan);

/* exec.c */
extern TupleTableSlot *grid_join_next(CustomScanState *node);
extern void grid_join_note_memory(GridJoinState *join);
extern void grid_join_release(GridJoinState *join);

#endif
