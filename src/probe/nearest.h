/*
 * nearest.h
 *		A GridProbe that returns its rows in the order of their distance.
 */
#ifndef GRIDINDEX_PROBE_NEAREST_H
#define GRIDINDEX_PROBE_NEAREST_H

#include "access/detoast.h"
#include "utils/tuplesort.h"

#include "probe/probe.h"
#include "probe/ranking.h"

/* The members of such a node's custom_exprs.  Most can be NULL or NIL. */
typedef enum NearestExpression
{
	NEAREST_PROBE,
	NEAREST_REACH, /* the largest distance */
	NEAREST_LIMIT, /* a list of the condition that gives that */
	NEAREST_EARLY, /* a list of conditions to check before measuring */
	NEAREST_LATE,  /* and of those to check afterwards */
	NEAREST_COUNTS /* a list of the LIMIT and any OFFSET */
} NearestExpression;

typedef struct NearestScan
{
	ExprState *limit;
	ExprState *late_conditions;
	List *counts;

	/* Of the current probe, while the store answers it */
	NearRanking ranking;
	double near_enough;	 /* below this, a row is sure to pass the limit */
	bool has_unmeasured; /* some row may have no distance */
	bool has_met_tie;	 /* and so gives way to the own plan */

	/*
	 * The rows that have been returned are those up to this distance.  It is
	 * NaN if others may be as near as they are.
	 */
	double returned_up_to;

	/* For an own plan whose rows come in no order */
	Tuplesortstate *sort;
	TupleTableSlot *sorted_row;
} NearestScan;

/* nearest.c */
extern void nearest_begin(GridProbeState *scan);
extern TupleTableSlot *nearest_next(CustomScanState *node);

/* nearest_own.c */
extern void nearest_open_own_plan(GridProbeState *scan);
extern bool nearest_from_own_plan(GridProbeState *scan);
extern void nearest_end_sort(NearestScan *nearest);

/* What PostGIS takes to measure to a row's shape. */
static inline double
nearest_ns_to_measure(const GridProbeState *scan, Datum row)
{
	return NS_TO_MEASURE + (double) toast_raw_datum_size(row) *
							   ns_to_test_byte(scan->predicate);
}

/* Have PostGIS put the distance of two values in the scan tuple. */
static inline void
nearest_measure(GridProbeState *scan, Datum row, Datum probe)
{
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;
	bool row_is_left = scan->options.row_is_left;

	scan->pairs_asked++;
	slot->tts_values[DISTANCE_COLUMN] = predicate_measure(
		&scan->call, row_is_left ? row : probe, row_is_left ? probe : row,
		&slot->tts_isnull[DISTANCE_COLUMN]);
}

#endif
