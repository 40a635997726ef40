/*
 * box_search.h
 *		Searching a heap table by PostGIS's default index on a geometry.
 */
#ifndef GRIDINDEX_PLANNER_BOX_SEARCH_H
#define GRIDINDEX_PLANNER_BOX_SEARCH_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "geometry/rect.h"
#include "serializable/predicate_locks.h"

/* The rows that are sure to satisfy a condition, by their cached boxes. */
typedef struct SureArea
{
	Rect box;			   /* empty if there are none */
	bool meeting_suffices; /* or else a row's box must be within it */
} SureArea;

#define NO_SURE_AREA ((SureArea){EMPTY_RECT, false})

typedef struct BoxSearch BoxSearch;

extern bool box_search_is_possible(Relation table, Relation index);
extern BoxSearch *box_search_create(void);
extern void box_search_start(BoxSearch *search, CellRead *read, Relation index,
							 const Rect *box, const SureArea *sure);
extern HeapTuple box_search_next(BoxSearch *search, bool *is_sure);
extern void box_search_stop(BoxSearch *search);

#endif
