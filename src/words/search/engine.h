/*
 * engine.h
 *		Finding the best documents for a query, by BM25.
 *
 * search.c looks up a query's words.  One of three engines then scores the
 * documents.  Where each row is a document, that is search_rows.c, or
 * search_wide.c for very many terms.  Otherwise it is search_groups.c.  All
 * hand their hits to ranking.c, which keeps the best and has recheck.c test
 * what the index cannot tell.
 */
#ifndef GRIDINDEX_SEARCH_ENGINE_H
#define GRIDINDEX_SEARCH_ENGINE_H

#include "executor/spi.h"
#include "nodes/execnodes.h"

#include "build/sorter.h"
#include "words/index/index.h"
#include "words/search/clauses.h"
#include "words/search/search.h"

/*
 * What a row's box says about its intersecting the window.  A document has the
 * greatest value of its rows.
 */
typedef enum WindowOverlap
{
	OVERLAP_NONE,
	OVERLAP_MAYBE,
	OVERLAP_INSIDE
} WindowOverlap;

/* A scored document that may be in the result. */
typedef struct EngineHit
{
	Datum doc;
	double score;
	bool is_inside; /* known to be in the window, if there is one */
	bool passes;	/* known to satisfy the window and all phrases */
} EngineHit;

/* The state of one search. */
typedef struct EngineSearch
{
	const WordIndex *index;
	IndexContents *contents;
	Tokenizer *tokenizer;
	int k;
	double k1;
	double b;
	SearchWindow *window; /* NULL if there is none */
	ReturnSetInfo *result;

	/* Set by search_prepare() */
	ClauseList query;
	VocabularyScan *vocabulary;
	uint64 *first_rows; /* by segment and one more, if all were end to end */

	/* Set by search_set_totals() */
	double doc_count;
	double fixed_norm;
	double norm_per_word;

	SPIPlanPtr recheck_plan;
} EngineSearch;

/*
 * Receives a term, which is an indexed word that a clause matches.  The
 * search's vocabulary is at that word.  Returns whether to go on.
 */
typedef bool (*TermVisitor)(int clause, void *arg);

/* search.c */
extern Sorter *search_begin_sort(void);
extern bool search_visit_terms(EngineSearch *search, TermVisitor visit,
							   void *arg);
extern void search_prepare(EngineSearch *search, text *query,
						   Snapshot snapshot);
extern void search_set_totals(EngineSearch *search, int64 docs, int64 words);

static inline const QueryClause *
search_clause(const EngineSearch *search, int number)
{
	return list_nth(search->query.clauses, number);
}

/*
 * BM25's inverse document frequency of a term that so many documents hold.
 * Like the next function, it needs search_set_totals() first.
 */
static inline double
search_bm25_idf(const EngineSearch *search, int64 docs)
{
	return log(1 + (search->doc_count - (double) docs + 0.5) /
					   ((double) docs + 0.5));
}

/*
 * BM25's weight of a term in a document, before the IDF.  It rises with the
 * count and falls with the length, which is what makes impacts bound it.
 */
static inline double
search_bm25_weight(const EngineSearch *search, double count, double length)
{
	return count * (search->k1 + 1) /
		   (count + search->fixed_norm + search->norm_per_word * length);
}

/* Compare a row's box with the window.  Without one, all rows are inside. */
static inline WindowOverlap
search_window_overlap(const SearchWindow *window, const Rect *box)
{
	if (window == NULL)
		return OVERLAP_INSIDE;
	if (rect_is_empty(box) || !rects_intersect(box, &window->box))
		return OVERLAP_NONE;
	return window->is_box && rect_contains(&window->box, box) ? OVERLAP_INSIDE
															  : OVERLAP_MAYBE;
}

/*
 * Has a bitmap any row in a span?  It may say yes for a near miss.  NULL stands
 * for all rows.
 */
static inline bool
any_allowed(const uint64 *allowed, uint32 first, uint32 last)
{
	for (uint32 word = first / 64; allowed && word <= last / 64; word++)
	{
		if (allowed[word])
			return true;
	}
	return allowed == NULL;
}

/* search_rows.c, search_wide.c and search_groups.c */
extern void search_rows(EngineSearch *search);
extern void search_wide(EngineSearch *search);
extern void search_groups(EngineSearch *search);

/* ranking.c */
typedef struct HitRanking HitRanking;

extern HitRanking *ranking_begin(EngineSearch *search, int64 max_hits);
extern double ranking_add(HitRanking *ranking, Datum doc, double score,
						  WindowOverlap overlap);
extern double ranking_add_row(HitRanking *ranking, Segment *segment, uint32 row,
							  double score);
extern void ranking_end(HitRanking *ranking);

/* recheck.c */
extern void recheck_hits(EngineSearch *search, EngineHit *hits, int count);

#endif
