/*
 * cost.c
 *		What a GridJoin costs.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"

#include "join/join.h"

/* In units of cpu_operator_cost */
#define COST_TO_INDEX_ROW 16
#define COST_TO_PROBE 3
#define COST_OF_KERNEL 1
#define COST_OF_POSTGIS 100
#define BYTES_PER_COST 16

/* The memory that a path's rows would take in the join's table. */
static double
bytes_of(const Path *path)
{
	return path->rows *
		   (path->pathtarget->width + (double) INDEX_BYTES_PER_BOX);
}

/* Should all rows of a path's relation fit, if the processes share them? */
bool
join_inner_fits(const Path *inner, int processes)
{
	return inner->parent->rows *
			   ((double) inner->pathtarget->width / processes +
				INDEX_BYTES_PER_BOX) <=
		   (double) get_hash_memory_limit() * ROW_MEMORY_SHARE;
}

/*
 * Set the costs of a GridJoin path, whose rows and target are set already.
 * In a partial path, "pairs" counts the candidates of one process, as its rows
 * do.
 */
void
join_cost_path(const JoinOffer *offer, Path *path, Path *outer, Path *inner,
			   double pairs)
{
	const JoinClause *clause = &offer->clause;
	double per_pair = COST_OF_KERNEL;
	double startup = inner->parent->rows * COST_TO_INDEX_ROW +
					 bytes_of(inner) / BYTES_PER_COST;
	double run = outer->rows * COST_TO_PROBE;
	QualCost others;

	/* PostGIS prepares a shape only while it stays the same: the outer one. */
	if (predicate_table[clause->spatial.predicate].kernel == KERNEL_NONE ||
		!enable_join_kernels)
		per_pair = COST_OF_POSTGIS +
				   (double) inner->pathtarget->width / BYTES_PER_COST;
	run += pairs * per_pair;

	/* With batches, inner rows are written twice and outer rows about once. */
	if (inner->parallel_workers == 0 && !join_inner_fits(inner, 1))
	{
		startup += 2 * bytes_of(inner) / BYTES_PER_COST;
		run += bytes_of(outer) / BYTES_PER_COST;
	}

	cost_qual_eval(&others,
				   list_delete_ptr(list_copy(offer->conditions), clause->info),
				   offer->root);
	path->startup_cost = inner->total_cost + outer->startup_cost +
						 startup * cpu_operator_cost + others.startup +
						 path->pathtarget->cost.startup;
	path->total_cost =
		path->startup_cost + outer->total_cost - outer->startup_cost +
		run * cpu_operator_cost + pairs * others.per_tuple +
		path->rows * (cpu_tuple_cost + path->pathtarget->cost.per_tuple);
}
