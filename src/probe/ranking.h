/*
 * ranking.h
 *		Taking a store's rows in the order of their distance from a shape.
 */
#ifndef GRIDINDEX_PROBE_RANKING_H
#define GRIDINDEX_PROBE_RANKING_H

#include "geometry/geography.h"
#include "probe/store.h"

/* What is known of an entry.  From 0 up, it is a node of that level. */
typedef enum RankStage
{
	RANK_MEASURED = -4, /* a row whose distance is exactly PostGIS's */
	RANK_BOUNDED,		/* a row whose distance a kernel has bounded */
	RANK_BOXED,			/* a row of which only the box has been seen */
	RANK_GROUP			/* a group of points */
} RankStage;

/* A row, or those slots of a node or group that have not yet been taken. */
typedef struct RankEntry
{
	DistanceRange range; /* its high end may be infinite */
	uint32 number;
	uint16 slots;
	int16 stage; /* a RankStage */
} RankEntry;

typedef struct NearRanking
{
	/* The caller sets these before ranking_start(). */
	const ProbeStore *store;
	Rect from;
	bool is_from_point;
	double radius;	  /* 0 on the plane, or else the least of the spheroid */
	double reach;	  /* rows beyond it are of no interest */
	bool breaks_ties; /* by the rows' ids */

	const BoxTree *tree;
	const uint32 *items;
	double margin;

	/* A binary heap in the store's memory, with the nearest entry first */
	RankEntry *queue;
	uint32 count;
	uint32 capacity;
} NearRanking;

extern void ranking_start(NearRanking *ranking);
extern bool ranking_take(NearRanking *ranking, RankEntry *row);
extern bool ranking_defer(NearRanking *ranking, const RankEntry *row);

/* No row that is still to be taken is nearer than this. */
static inline double
ranking_floor(const NearRanking *ranking)
{
	return ranking->count > 0 ? ranking->queue[0].range.low : INFINITY;
}

#endif
