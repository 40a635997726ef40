/*
 * converted.h
 *		What a WordMatch or WordRank needs to scan a converted table as a whole.
 *
 * Cells and keys are known only to the layers above, so the planner's
 * word_search.c supplies these.
 */
#ifndef GRIDINDEX_WORDS_CONVERTED_H
#define GRIDINDEX_WORDS_CONVERTED_H

#include "words/table/lookup.h"

typedef struct ConvertedMethods
{
	/* As lookup_plan(), for any relation.  The index may be a stand-in's. */
	LookupPlan *(*plan_lookup)(PlannerInfo *root, RelOptInfo *rel, Node *doc);

	/* As word_filter_path(), for a table whose LookupPlan has cells. */
	Path *(*filter_path)(PlannerInfo *root, RelOptInfo *rel, List *conditions,
						 Node *doc);

	/* As fetcher_begin(), for such a plan, which has just one operator. */
	RowFetcher *(*begin_fetcher)(ScanState *node, Oid index, Oid equals,
								 Oid doc_type);
} ConvertedMethods;

/* Set when the library is loaded. */
extern const ConvertedMethods *converted_methods;

/* paths.c */
extern RelOptInfo *word_filter_rel(PlannerInfo *root, const RelOptInfo *whole,
								   List *conditions, Node *doc);
extern Path *word_filter_path(PlannerInfo *root, RelOptInfo *whole,
							  List *conditions, Node *doc);

#endif
