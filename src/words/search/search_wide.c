/*
 * search_wide.c
 *		Scoring any number of terms, where each row is a document.
 *
 * The terms are read one at a time, and each posting adds to its row's score,
 * so nothing is kept for a term.  Nothing is pruned by score either, but the
 * bounds of so many terms would add up to more than any hit's.
 *
 * The rows of all segments are numbered end to end, and cut into slices whose
 * scores fit in half of work_mem.  Those of the first slice are added up at
 * once.  What the other slices are due waits in a sort, which is stable, so
 * each row's terms are still added in the order of the query.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "words/search/engine.h"

#define MAX_SLICE_ROWS (1 << 26)
#define MAX_WAITING_SHARES 128

/* What one posting adds to a row. */
typedef struct ScoreShare
{
	uint32 row; /* within its slice */
	int clause;
	double score;
} ScoreShare;

typedef struct WideScan
{
	EngineSearch *search;
	uint64 **near;	/* by segment: rows that may be in the window, or NULL */
	int64 postings; /* how many were scored */

	/* The rows of the current slice */
	uint32 slice_rows;
	double *scores;
	int *met; /* see query_count_met() */

	/* Shares for later slices.  A run for one slice is sorted as one item. */
	Sorter *later;
	uint64 waiting_slice;
	ScoreShare waiting[MAX_WAITING_SHARES];
	int waiting_count;
} WideScan;

static inline void
add_share(WideScan *scan, const ScoreShare *share)
{
	scan->scores[share->row] += share->score;
	scan->met[share->row] = query_count_met(
		search_clause(scan->search, share->clause), scan->met[share->row]);
}

static void
store_waiting(WideScan *scan)
{
	if (scan->waiting_count > 0)
		sorter_add(scan->later, scan->waiting_slice, scan->waiting,
				   scan->waiting_count * sizeof(ScoreShare));
	scan->waiting_count = 0;
}

static inline void
credit_row(WideScan *scan, uint64 row, int clause, double score)
{
	if (row < scan->slice_rows)
	{
		add_share(scan, &(ScoreShare){(uint32) row, clause, score});
		return;
	}
	if (row / scan->slice_rows != scan->waiting_slice ||
		scan->waiting_count == MAX_WAITING_SHARES)
		store_waiting(scan);
	scan->waiting_slice = row / scan->slice_rows;
	scan->waiting[scan->waiting_count++] =
		(ScoreShare){(uint32) (row % scan->slice_rows), clause, score};
}

static void
score_list(WideScan *scan, WordCursor *word, int clause, double idf)
{
	const EngineSearch *search = scan->search;
	int number = (int) (word - search->vocabulary->cursors);
	const uint64 *near = scan->near[number];
	PostingCursor *cursor = &word->postings;

	postings_open(cursor, word->segment, &word->list);
	while (postings_next_block(cursor))
	{
		const Posting *postings;

		/* A list of one block does not say where its rows are. */
		if (word->list.rows > POSTINGS_PER_BLOCK &&
			!any_allowed(near, cursor->first_row, cursor->last_row))
			continue;
		postings = postings_decode(cursor);
		for (const Posting *posting = postings;
			 posting < postings + cursor->count; posting++)
		{
			if (row_is_dead(word->segment, posting->row) ||
				(near && !bit_is_set(near, posting->row)))
				continue;
			credit_row(scan, search->first_rows[number] + posting->row, clause,
					   idf * search_bm25_weight(search, posting->count,
												posting->length));
			scan->postings++;
		}
	}
}

/* A TermVisitor. */
static bool
score_term(int clause, void *arg)
{
	WideScan *scan = arg;
	const EngineSearch *search = scan->search;
	int64 total = 0;
	double idf = search_clause(search, clause)->repeats *
				 search_bm25_idf(
					 search, vocabulary_count_live(search->vocabulary, &total));

	foreach_word_cursor(cursor, search->vocabulary)
		score_list(scan, cursor, clause, idf);
	return true;
}

/* Pass on the rows of the slice that starts at "first", and clear it. */
static void
rank_slice(WideScan *scan, HitRanking *ranking, uint64 first)
{
	const EngineSearch *search = scan->search;
	double threshold = 0;
	int number = 0;

	for (uint32 i = 0; i < scan->slice_rows; i++)
	{
		double score = scan->scores[i];
		double needed;

		if (score <= 0 || score < threshold ||
			scan->met[i] != search->query.requirement_count)
			continue;
		CHECK_FOR_INTERRUPTS();
		while (first + i >= search->first_rows[number + 1])
			number++;
		needed = ranking_add_row(
			ranking, list_nth(search->contents->segments, number),
			(uint32) (first + i - search->first_rows[number]), score);
		threshold = Max(threshold, needed);
	}
	memset(scan->scores, 0, scan->slice_rows * sizeof(double));
	memset(scan->met, 0, scan->slice_rows * sizeof(int));
}

static void
rank_slices(WideScan *scan, HitRanking *ranking)
{
	uint64 slice = 0;
	SortedItem run;

	store_waiting(scan);
	sorter_sort(scan->later);
	while (sorter_next(scan->later, &run))
	{
		CHECK_FOR_INTERRUPTS();
		if (run.key != slice)
			rank_slice(scan, ranking, slice * scan->slice_rows);
		slice = run.key;
		memcpy(scan->waiting, run.data, run.size);
		for (uint32 i = 0; i < run.size / sizeof(ScoreShare); i++)
			add_share(scan, &scan->waiting[i]);
	}
	rank_slice(scan, ranking, slice * scan->slice_rows);
}

/* As search_rows(), which has set BM25's totals and found a term. */
void
search_wide(EngineSearch *search)
{
	List *segments = search->contents->segments;
	uint64 rows = search->first_rows[list_length(segments)];
	Size room = (Size) work_mem * 1024 / 2 / (sizeof(double) + sizeof(int));
	WideScan scan = {
		.search = search,
		.near = palloc0(list_length(segments) * sizeof(uint64 *)),
		.slice_rows = (uint32) Min(rows, Min(room, MAX_SLICE_ROWS)),
		.later = search_begin_sort(),
	};
	HitRanking *ranking;

	scan.scores = palloc0(scan.slice_rows * sizeof(double));
	scan.met = palloc0(scan.slice_rows * sizeof(int));
	for (int i = 0; search->window && i < list_length(segments); i++)
		scan.near[i] =
			segment_rows_near(list_nth(segments, i), &search->window->box);
	search_visit_terms(search, score_term, &scan);

	ranking = ranking_begin(search, scan.postings);
	rank_slices(&scan, ranking);
	sorter_end(scan.later);
	pfree(scan.scores);
	pfree(scan.met);
	ranking_end(ranking);
}
