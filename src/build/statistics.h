/*
 * statistics.h
 *		Planner statistics for tables that were just filled.
 */
#ifndef GRIDINDEX_STATISTICS_H
#define GRIDINDEX_STATISTICS_H

extern void analyze_partition(Oid relid, double share);
extern void analyze_like(Oid relid, Oid model, int64 model_rows);

#endif
