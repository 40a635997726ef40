/*
 * search.h
 *		Finding the best documents for a query, by BM25.
 */
#ifndef GRIDINDEX_SEARCH_H
#define GRIDINDEX_SEARCH_H

#include "executor/spi.h"

#include "words/index.h"
#include "words/query.h"

/* An indexed word that a clause matches. */
typedef struct Term
{
	PostingList **lists; /* by segment; NULL where the word is absent */
} Term;

typedef struct Hit
{
	Datum doc;
	double score;
	bool is_inside; /* known to be in the window, if there is one */
	bool passes;	/* set by recheck_hits() */
} Hit;

typedef struct Search
{
	const WordIndex *index;
	Contents *contents;
	Tokenizer *tokenizer;
	int k;
	double k1;
	double b;

	List *clauses;
	List *phrases;		/* those of the clauses */
	List *scored;		/* Terms; one that is repeated scores again */
	List *requirements; /* Lists of Terms; a document needs one of each */
	List *excluded;		/* Terms */

	Datum window; /* 0 if there is none */
	Rect window_box;
	bool window_is_box;

	/* Set by search_set_totals() */
	double doc_count;
	double fixed_norm;
	double norm_per_word;

	SPIPlanPtr recheck_plan;
} Search;

/* search.c */
extern void search_set_totals(Search *search, int64 docs, int64 words);
extern int compare_hits(const void *a, const void *b, void *doc_type);

static inline double
bm25_idf(const Search *search, int64 docs)
{
	return log(1 + (search->doc_count - (double) docs + 0.5) /
					   ((double) docs + 0.5));
}

/* Rises with the count and falls with the length. */
static inline double
bm25_weight(const Search *search, double count, double length)
{
	return count * (search->k1 + 1) /
		   (count + search->fixed_norm + search->norm_per_word * length);
}

/* Does a row's box settle that the row intersects the window? */
static inline bool
box_is_inside(const Search *search, const Rect *box)
{
	return search->window_is_box && !rect_is_empty(box) &&
		   rect_contains(&search->window_box, box);
}

/* These two return up to k hits, in any order, and set their number. */
extern Hit *search_rows(Search *search, int *count);
extern Hit *search_groups(Search *search, int *count);
extern int64 count_documents(Contents *contents);

/* recheck.c */
extern void recheck_hits(Search *search, Hit *hits, int count);

#endif
