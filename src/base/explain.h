/*
 * explain.h
 *		What a custom node needs to describe itself to EXPLAIN.
 */
#ifndef GRIDINDEX_BASE_EXPLAIN_H
#define GRIDINDEX_BASE_EXPLAIN_H

#include "commands/explain.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

extern void explain_expressions(const char *label, List *expressions,
								Plan *plan, List *ancestors,
								ExplainState *state);
extern void explain_members(const char *label, const Bitmapset *set,
							ExplainState *state);

#endif
