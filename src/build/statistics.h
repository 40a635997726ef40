/*
 * statistics.h
 *		Planner statistics for tables that were just filled.
 */
#ifndef GRIDINDEX_STATISTICS_H
#define GRIDINDEX_STATISTICS_H

#define FULL_DETAIL 1.0
#define MINOR_DETAIL 0.1 /* where queries are estimated from something else */

extern void analyze_table(Oid relid, double detail);
extern void analyze_like(Oid relid, Oid model, int64 model_rows);
extern void statistics_take_over(Oid relid, Oid model);

#endif
