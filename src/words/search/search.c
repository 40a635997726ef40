/*
 * search.c
 *		Preparing a search: from the text of a query to the index's terms.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/compat.h"
#include "words/search/engine.h"

/* Testing a pending word against more clauses costs more than inverting it. */
#define MAX_FILTER_CLAUSES 64

/* A Sorter keeps a buffer for each run, so very short runs save nothing. */
#define MIN_SORTER_BYTES ((Size) 256 * 1024)

/* Start a sort in a quarter of work_mem. */
Sorter *
search_begin_sort(void)
{
	return sorter_begin(Max((Size) work_mem * 1024 / 4, MIN_SORTER_BYTES));
}

/*
 * Derive BM25's constants from the number of documents that have a word, and
 * the number of words in them all.
 */
void
search_set_totals(EngineSearch *search, int64 docs, int64 words)
{
	search->doc_count = (double) docs;
	search->fixed_norm = search->k1 * (1 - search->b);
	search->norm_per_word =
		search->k1 * search->b * (double) docs / (double) Max(words, 1);
}

/* Move to a word, or return false if the index lacks it. */
static bool
find_word(VocabularyScan *scan, const char *word)
{
	int length = (int) strlen(word);

	vocabulary_seek(scan, word, length);
	return vocabulary_next(scan) &&
		   bytes_compare(scan->word, scan->length, word, length) == 0;
}

static bool
visit_clause(EngineSearch *search, int number, TermVisitor visit, void *arg)
{
	const QueryClause *clause = search_clause(search, number);
	VocabularyScan *scan = search->vocabulary;
	const char *start;
	ListCell *cell;

	if (clause->kind == CLAUSE_WORD)
		return !find_word(scan, clause->text) || visit(number, arg);

	foreach(cell, clause->stems)
	{
		if (find_word(scan, lfirst(cell)) && !visit(number, arg))
			return false;
	}

	/* Even a word that starts in ASCII may hold Japanese, after a "_". */
	start = clause->kind == CLAUSE_INFIX ? "" : clause->text;
	vocabulary_seek(scan, start, (int) strlen(start));
	while (vocabulary_next(scan) &&
		   bytes_start_with(scan->word, scan->length, start))
	{
		if (query_clause_matches(clause, scan->word, scan->length) &&
			!visit(number, arg))
			return false;
	}
	return true;
}

/*
 * Visit the terms of a prepared search, clause by clause, and keep nothing of
 * them.  Returns false if the visitor stopped it.
 */
bool
search_visit_terms(EngineSearch *search, TermVisitor visit, void *arg)
{
	for (int i = 0; i < list_length(search->query.clauses); i++)
	{
		if (!visit_clause(search, i, visit, arg))
			return false;
	}
	return true;
}

/* A WordFilter: does the query concern this word? */
static bool
query_mentions(const char *word, int length, void *clauses)
{
	ListCell *cell;

	foreach(cell, (List *) clauses)
	{
		const QueryClause *clause = lfirst(cell);

		/* The first byte settles most words. */
		if ((clause->kind == CLAUSE_INFIX || clause->stems != NIL ||
			 (length > 0 && word[0] == clause->text[0])) &&
			query_clause_matches(clause, word, length))
			return true;
	}
	return false;
}

/*
 * Parse a query of up to MAX_QUERY_BYTES and open the index under a snapshot,
 * in the current memory context.  The caller has set the index, which it has
 * locked, and closes search->contents in the end.
 */
void
search_prepare(EngineSearch *search, text *query, Snapshot snapshot)
{
	const WordIndex *index = search->index;
	List *clauses;
	List *segments;

	search->tokenizer = tokenizer_create(index->tokenizer, index->dictionary);
	search->query = query_parse_clauses(search->tokenizer, VARDATA_ANY(query),
										(int) VARSIZE_ANY_EXHDR(query));
	clauses = search->query.clauses;
	search->contents = contents_open(
		index, snapshot,
		list_length(clauses) <= MAX_FILTER_CLAUSES ? query_mentions : NULL,
		clauses);

	segments = search->contents->segments;
	search->vocabulary = vocabulary_begin(segments);
	search->first_rows = palloc0((list_length(segments) + 1) * sizeof(uint64));
	for (int i = 0; i < list_length(segments); i++)
		search->first_rows[i + 1] =
			search->first_rows[i] +
			((Segment *) list_nth(segments, i))->row_count;
}
