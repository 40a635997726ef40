/*
 * estimate.h
 *		Telling the planner how many documents a query finds.
 */
#ifndef GRIDINDEX_WORDS_ESTIMATE_H
#define GRIDINDEX_WORDS_ESTIMATE_H

#include "nodes/pathnodes.h"

#include "words/table/call.h"

typedef struct MatchEstimate
{
	double matches;
	double documents; /* at least 1 */
	bool is_guess;
} MatchEstimate;

extern bool known_argument(PlannerInfo *root, Node *argument,
						   NullableDatum *value);
extern MatchEstimate estimate_matches(PlannerInfo *root, List *arguments);

#endif
