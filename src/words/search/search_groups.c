/*
 * search_groups.c
 *		Scoring documents where several rows may make one.
 *
 * A document's length and counts are then sums over rows, which no stored bound
 * covers, and even the number of documents is not stored.  So all of them are
 * counted, in or out of the window.  Those that may be hits are kept until the
 * counts are known, and are then scored.
 *
 * As many terms as fit in a quarter of work_mem are counted in arrays.  The
 * matches of any later ones are sorted by term to be counted, and then by
 * document to be scored.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "words/search/documents.h"

/* A term's place in the arrays, and in the copies of a document that has it. */
#define SUMMED_TERM_BYTES 64
#define MAX_SUMMED_TERMS (1 << 24)

/* What BM25 needs to know about all documents. */
typedef struct CorpusCounts
{
	EngineSearch *search;
	TermPostings postings;
	uint32 term_count;
	bool has_scored_term;
	int64 *doc_frequencies; /* how many documents have each summed term */
	int64 docs;
	int64 words;
	TupleDesc columns;
	Tuplestorestate *candidates;
} CorpusCounts;

/* A term of a document, with all that its score needs but the length. */
typedef struct WeighedMatch
{
	int clause;
	int64 count;
	double idf;
} WeighedMatch;

/* A document's matches so far. */
typedef struct DocumentScore
{
	double score;
	int met; /* see query_count_met() */
} DocumentScore;

/* A TermVisitor. */
static bool
add_postings(int clause, void *arg)
{
	CorpusCounts *corpus = arg;
	const EngineSearch *search = corpus->search;

	if (corpus->term_count == PG_UINT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("search query matches too many words"));
	foreach_word_cursor(cursor, search->vocabulary)
	{
		uint64 first = search->first_rows[cursor - search->vocabulary->cursors];

		postings_open(&cursor->postings, cursor->segment, &cursor->list);
		foreach_live_posting(posting, &cursor->postings)
			sorter_add(corpus->postings.by_row, first + posting->row,
					   &(TermCount){corpus->term_count, clause, posting->count},
					   sizeof(TermCount));
	}
	corpus->term_count++;
	corpus->has_scored_term |= !search_clause(search, clause)->is_excluded;
	return true;
}

/* May it be in the window, with all that is required and nothing excluded? */
static bool
is_candidate(const EngineSearch *search, const DocumentSum *document)
{
	int met = 0;

	if (document->overlap == OVERLAP_NONE || document->match_count == 0)
		return false;
	for (int i = 0; i < document->match_count; i++)
		met = query_count_met(
			search_clause(search, document->matches[i].clause), met);
	return met == search->query.requirement_count;
}

static void
count_document(const DocumentSum *document, void *arg)
{
	CorpusCounts *corpus = arg;
	Datum values[DOCUMENT_COLUMNS];

	corpus->docs += document->length > 0;
	corpus->words += document->length;
	for (int i = 0; i < document->match_count; i++)
		corpus->doc_frequencies[document->matches[i].term]++;

	/* Later terms know a document by its place among them all. */
	if (!corpus->postings.by_term && !is_candidate(corpus->search, document))
		return;

	document_to_values(document, values);
	tuplestore_putvalues(corpus->candidates, corpus->columns, values,
						 (bool[DOCUMENT_COLUMNS]){0});
	pfree(DatumGetPointer(values[DOCUMENT_MATCHES]));
}

/*
 * Move one term's matches to a sort by document.  "item" is the first of them,
 * and becomes the next term's first.  Returns false if there is none.
 */
static bool
weigh_term(const CorpusCounts *corpus, SortedItem *item, Sorter *by_document)
{
	uint64 term = item->key >> 32;
	Sorter *matches = search_begin_sort(); /* only a queue that can spill */
	int64 docs = 0;
	bool more = true;
	SortedItem queued;
	double idf;

	for (; more && item->key >> 32 == term; docs++)
	{
		uint64 key = item->key;
		WeighedMatch match = {0};

		for (; more && item->key == key;
			 more = sorter_next(corpus->postings.by_term, item))
		{
			TermCount part;

			CHECK_FOR_INTERRUPTS();
			memcpy(&part, item->data, sizeof(part));
			match.clause = part.clause;
			match.count += part.count;
		}
		sorter_add(matches, (uint32) key, &match, sizeof(match));
	}

	idf = search_bm25_idf(corpus->search, docs);
	sorter_sort(matches);
	while (sorter_next(matches, &queued))
	{
		WeighedMatch match;

		CHECK_FOR_INTERRUPTS();
		memcpy(&match, queued.data, sizeof(match));
		match.idf = idf;
		sorter_add(by_document, queued.key, &match, sizeof(match));
	}
	sorter_end(matches);
	return more;
}

/*
 * The WeighedMatches of the terms that were not summed, by document and term.
 */
static Sorter *
weigh_later_terms(const CorpusCounts *corpus)
{
	Sorter *by_term = corpus->postings.by_term;
	Sorter *by_document = search_begin_sort();
	SortedItem item;

	sorter_sort(by_term);
	for (bool more = sorter_next(by_term, &item); more;)
		more = weigh_term(corpus, &item, by_document);
	sorter_end(by_term);
	sorter_sort(by_document);
	return by_document;
}

static inline void
add_match(const EngineSearch *search, DocumentScore *total,
		  const WeighedMatch *match, int64 length)
{
	const QueryClause *clause = search_clause(search, match->clause);

	total->met = query_count_met(clause, total->met);
	total->score +=
		clause->repeats * match->idf *
		search_bm25_weight(search, (double) match->count, (double) length);
}

static void
rank_candidates(const CorpusCounts *corpus, HitRanking *ranking)
{
	const EngineSearch *search = corpus->search;
	TupleTableSlot *stored =
		MakeSingleTupleTableSlot(corpus->columns, &TTSOpsMinimalTuple);
	double *idfs = palloc(corpus->postings.summed_terms * sizeof(double));
	Sorter *later = corpus->postings.by_term ? weigh_later_terms(corpus) : NULL;
	SortedItem item;
	bool more = later && sorter_next(later, &item);

	for (uint32 i = 0; i < corpus->postings.summed_terms; i++)
		idfs[i] = search_bm25_idf(search, corpus->doc_frequencies[i]);
	for (uint64 number = 0;
		 tuplestore_gettupleslot(corpus->candidates, true, false, stored);
		 number++)
	{
		DocumentSum document = document_from_slot(stored);
		DocumentScore total = {0};

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < document.match_count; i++)
		{
			const TermCount *match = &document.matches[i];

			add_match(
				search, &total,
				&(WeighedMatch){match->clause, match->count, idfs[match->term]},
				document.length);
		}
		for (; more && item.key == number; more = sorter_next(later, &item))
		{
			WeighedMatch match;

			CHECK_FOR_INTERRUPTS();
			memcpy(&match, item.data, sizeof(match));
			add_match(search, &total, &match, document.length);
		}

		if (total.score > 0 && total.met == search->query.requirement_count &&
			document.overlap != OVERLAP_NONE)
			ranking_add(ranking, document.doc, total.score, document.overlap);
		if (document.matches)
			pfree(document.matches);
	}
	if (later)
		sorter_end(later);
	ExecDropSingleTupleTableSlot(stored);
}

/* Count all documents, and keep the candidates. */
static void
count_documents(CorpusCounts *corpus)
{
	EngineSearch *search = corpus->search;
	TermPostings *postings = &corpus->postings;
	Size room = (Size) work_mem * 1024 / 4 / SUMMED_TERM_BYTES;

	postings->summed_terms =
		(uint32) Min(corpus->term_count, Min(room, MAX_SUMMED_TERMS));
	if (postings->summed_terms < corpus->term_count)
		postings->by_term = search_begin_sort();
	corpus->doc_frequencies = palloc0(postings->summed_terms * sizeof(int64));
	corpus->columns = document_columns(search->index->doc_type);
	corpus->candidates = tuplestore_begin_heap(false, false, work_mem / 4);

	sorter_sort(postings->by_row);
	documents_visit(search->contents, postings, search->window, count_document,
					corpus);
	search_set_totals(search, corpus->docs, corpus->words);
}

/*
 * Run a prepared search, and put its hits in the result.  The caller meets the
 * terms of recheck_hits().  Memory stays near work_mem.
 */
void
search_groups(EngineSearch *search)
{
	CorpusCounts corpus = {.search = search,
						   .postings.by_row = search_begin_sort()};
	HitRanking *ranking;

	search_visit_terms(search, add_postings, &corpus);
	if (corpus.has_scored_term)
		count_documents(&corpus);
	sorter_end(corpus.postings.by_row);
	if (!corpus.has_scored_term)
		return;

	ranking = ranking_begin(search, tuplestore_tuple_count(corpus.candidates));
	rank_candidates(&corpus, ranking);
	tuplestore_end(corpus.candidates);
	ranking_end(ranking);
}
