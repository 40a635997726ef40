/*
 * node.h
 *		WordMatch and WordRank, which scan a table for the rows that a search
 *		finds.  See the README in this folder.
 */
#ifndef GRIDINDEX_WORDS_NODE_H
#define GRIDINDEX_WORDS_NODE_H

#include "nodes/extensible.h"

/* What the scan needs of the table. */
typedef enum RowSource
{
	ROWS_FROM_TABLE,
	ROWS_FROM_DOCUMENTS, /* each document is a row, and no other column is used
						  */
	ROWS_FROM_COUNT		 /* the same, and not even that column is */
} RowSource;

/*
 * The items of custom_private.  custom_exprs has the call of matches(), and
 * then the values of the LookupPlan.
 */
enum
{
	PRIVATE_ROW_SOURCE,
	PRIVATE_LOOKUP_INDEX, /* a list of its one OID */
	PRIVATE_LOOKUP_COLUMNS,
	PRIVATE_LOOKUP_OPERATORS,

	/* Only a WordRank has these.  The README explains the last two. */
	PRIVATE_WANTED_ROWS, /* 0 for all */
	PRIVATE_WANTED_HITS,
	PRIVATE_PATIENCE,
	PRIVATE_HEAD_START
};

/* So many rows of the filter take as long as a hit that is rejected. */
#define FILTER_ROWS_PER_HIT 4

/* paths.c */
extern void word_paths_init(void);

/* exec.c */
extern const CustomScanMethods word_match_methods;
extern const CustomScanMethods word_rank_methods;

#endif
