/*
 * budget.h
 *		Deciding when a GridProbe loads its rows into memory.
 *
 * The node cannot know how many probes will come, so it loads only when the
 * past ones have paid for that.  It counts work and never reads a clock, so
 * that a query takes the same course each time.
 */
#ifndef GRIDINDEX_PROBE_BUDGET_H
#define GRIDINDEX_PROBE_BUDGET_H

#include "kernels/kernels.h"

/* Measured times, in nanoseconds */
#define NS_TO_START_GIST 4000
#define NS_TO_START_GEOGRAPHY_GIST 20000
#define NS_TO_START_SCAN 500
#define NS_TO_SCAN_ROW 50
#define NS_TO_FETCH_ROW 250
#define NS_TO_START_LOAD 15000
#define NS_TO_LOAD_ROW 100
#define NS_TO_SORT_ROW 150
#define NS_TO_CALL_FUNCTION 20
#define NS_TO_PASS_OVER_CANDIDATE 15
#define NS_TO_REJECT_CANDIDATE 40
#define NS_TO_ASK_POSTGIS 500
#define NS_TO_START_SORT 1500
#define NS_TO_MEASURE 200
#define NS_TO_RANK_GIST_ENTRY 60
#define NS_SAVED_BY_BOXES 80
#define NS_TO_FETCH_TOAST 1500
#define NS_TO_DECOMPRESS_BYTE 3
#define NS_TO_SKIP_BYTE 0.3

/* What a narrow row has besides its shape: a header, a key and a short name. */
#define BYTES_BESIDE_SHAPE 64

/* If no probe follows a load, the query loses this share of its time. */
#define SHARE_AT_RISK 0.125

/* A GiST search by distance ranks about this many entries, if it has them. */
#define GIST_ENTRIES_RANKED 500

/* This many probes are enough to tell what those to come will take. */
#define SAMPLE_OF_PROBES 16

/* An index is of no use to a probe that covers this share of a table. */
#define SHARE_FOR_WHOLE_SCAN 0.25

/* What the planner expects. */
typedef struct ProbeEstimates
{
	double start_ns; /* of the own plan, for each probe */
	double row_ns;	 /* for each row that it returns */
	double scan_ns;	 /* the least that it takes to reach its end */
	double load_ns;
	double source_rows;
	double argument_ns;	   /* to compute the probe, if it is an expression */
	double certain_probes; /* 0 unless the query shows how many will come */
} ProbeEstimates;

typedef struct ProbeBudget
{
	double load_ns; /* infinite once memory has proved useless */
	double source_rows;
	double certain_probes;
	bool has_overflowed; /* an earlier load found the rows too large */
	bool counts_toast;	 /* in load_ns, which the planner's estimate does not */

	/* Of the probes that the own plan has answered */
	double probes;
	double fruitless_probes; /* for which it had no row, so none was read */
	double spent_ns;
	double saved_ns; /* against PostGIS, by the kernels */
	double rows;	 /* of the current one */

	double lead_ns; /* of the store over the own plan, since the load */
} ProbeBudget;

/*
 * Except for a distance or a geography, a load reads only the header of a large
 * shape.
 */
static inline double
ns_to_load_byte(const PredicateInfo *predicate)
{
	return kernel_reads_vertices(predicate) ? 2 : NS_TO_SKIP_BYTE;
}

/* What PostGIS takes for each byte of a shape that it has not prepared. */
static inline double
ns_to_test_byte(const PredicateInfo *predicate)
{
	return predicate->surface == SURFACE_PLANE ? 2 : 30;
}

/* What a search of the store by distance takes for each row that it meets. */
static inline double
ns_to_rank_row(const PredicateInfo *predicate)
{
	return predicate->surface == SURFACE_PLANE ? 130 : 330;
}

/* PostGIS takes longer for each row the larger the probe is, up to a point. */
static inline double
ns_saved_by_kernel(Size probe_bytes)
{
	return 400 + (double) Min(probe_bytes, 8192) / 16;
}

/* Start afresh, as is due whenever the source's rows have changed. */
static inline void
budget_reset(ProbeBudget *budget, const ProbeEstimates *estimates)
{
	*budget = (ProbeBudget){.load_ns = estimates->load_ns,
							.source_rows = estimates->source_rows,
							.certain_probes = estimates->certain_probes};
}

/* What the own plan takes for the past probes, and for those sure to come. */
static inline double
budget_total_ns(const ProbeBudget *budget)
{
	if (budget->probes < SAMPLE_OF_PROBES ||
		budget->probes > budget->certain_probes)
		return budget->spent_ns;
	return budget->spent_ns * budget->certain_probes / budget->probes;
}

/* Do those probes pay for a load? */
static inline bool
budget_allows_load(const ProbeBudget *budget)
{
	return budget->saved_ns + budget_total_ns(budget) * SHARE_AT_RISK >=
		   budget->load_ns;
}

/*
 * Note a probe that the store answers.  Returns false if the own plan has
 * proved faster, as it is if an equality or an early stop spares it most of the
 * candidates.  The caller takes those off lead_ns.
 */
static inline bool
budget_favours_store(ProbeBudget *budget)
{
	budget->lead_ns += budget->spent_ns / budget->probes;
	return budget->lead_ns > -budget_total_ns(budget) * SHARE_AT_RISK / 4;
}

/*
 * Note that the store needs this long to read a probe.  The own plan reads one
 * only once a row has passed its index and the cheap conditions.  Returns false
 * if that is so rare that the own plan should answer this probe.
 */
static inline bool
budget_allows_reading(ProbeBudget *budget, double reading_ns)
{
	double wasted_ns = reading_ns * budget->fruitless_probes / budget->probes;

	if (wasted_ns > budget->spent_ns / budget->probes / 2)
		return false;
	budget->lead_ns -= wasted_ns;
	return true;
}

/* The own plan must answer that probe after all. */
static inline void
budget_take_back_probe(ProbeBudget *budget)
{
	budget->lead_ns -= budget->spent_ns / budget->probes;
}

#endif
