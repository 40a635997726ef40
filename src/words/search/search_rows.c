/*
 * search_rows.c
 *		Scoring with block-max pruning, where each row is a document.
 *
 * A segment is scored in ranges of rows, and a range term by term.  Each block
 * of postings has a known best score, its block-max.  If that plus the best of
 * the other terms in the range is below the k-th hit so far, no row of the
 * block can be a hit, and the block is not read.  Such rows may still collect a
 * partial score from other terms, but that is lower yet.
 *
 * A prefix may stand for very many terms with few rows each.  So a range does
 * not look at every term: each waits at the next range in which it may have a
 * row.  Terms that do not fit in work_mem leave the search to search_wide.c.
 */
#include "postgres.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "words/search/documents.h"

#define RANGE_ROWS 2048
#define MAX_CANDIDATES 512

/* Sums in different orders round differently. */
#define BOUND_MARGIN (1 + 1e-9)

/* So many terms are kept whatever their lists take, as pruning then pays. */
#define FEW_TERMS 32

/* What a cursor takes to read a list that is not in its word's entry. */
#define LIST_BUFFER_BYTES 6144

/* An indexed word that a clause matches. */
typedef struct SearchTerm
{
	const QueryClause *clause;
	double idf;								   /* times the clause's repeats */
	PostingList *lists[FLEXIBLE_ARRAY_MEMBER]; /* by segment; NULL where the
												  word is absent */
} SearchTerm;

/* The best score that a term can add to any row of one block. */
typedef struct BlockMax
{
	uint32 last_row;
	double score; /* 0 if the block has no allowed row */
} BlockMax;

/* The place of one term in one segment. */
typedef struct TermScorer
{
	PostingCursor cursor;
	double idf;
	BlockMax *blocks;
	int block_count;
	int block;	  /* the cursor's */
	int position; /* in that block, once decoded */
	double bound; /* within the current range */
} TermScorer;

/* A row that was among the best when it was scored. */
typedef struct ScoredRow
{
	uint32 row;
	double score;
} ScoredRow;

/* The state of the engine. */
typedef struct BlockMaxScan
{
	EngineSearch *search;
	HitRanking *ranking;

	List *scored;		/* SearchTerms */
	List *requirements; /* Lists of terms; a hit needs one of each */
	List *excluded;		/* SearchTerms */
	Size term_bytes;	/* what they and their scorers take */
	int64 postings;		/* the live ones of the scored terms */

	double threshold; /* a lower score cannot be a hit */

	Segment *segment;
	uint64 *allowed; /* NULL if all live rows are */
	TermScorer *scorers;
	List **waiting; /* numbers of scorers, by range */
	double scores[RANGE_ROWS];
	uint64 scored_rows[bitmap_words(RANGE_ROWS)];

	/* These are used only if no row can fail a recheck. */
	binaryheap *best_scores; /* the lowest on top */
	ScoredRow candidates[MAX_CANDIDATES];
	int candidate_count;
} BlockMaxScan;

/* Set the bits of the live rows that hold any of the terms. */
static void
mark_rows(uint64 *rows, WordCursor *cursor, int number, List *terms)
{
	ListCell *cell;

	foreach(cell, terms)
	{
		const PostingList *list = ((SearchTerm *) lfirst(cell))->lists[number];

		if (list == NULL)
			continue;
		postings_open(&cursor->postings, cursor->segment, list);
		foreach_live_posting(posting, &cursor->postings)
			set_bit(rows, posting->row);
	}
}

/* The rows that the window, the requirements and the exclusions leave. */
static uint64 *
allowed_rows(const BlockMaxScan *scan, int number)
{
	const EngineSearch *search = scan->search;
	Segment *segment = scan->segment;
	Size size = bitmap_words(segment->row_count) * sizeof(uint64);
	uint64 *allowed = search->window
						  ? segment_rows_near(segment, &search->window->box)
						  : NULL;
	uint64 *marked;

	if (scan->requirements == NIL && scan->excluded == NIL)
		return allowed;
	if (allowed == NULL)
		allowed = memset(palloc(size), 0xff, size);

	marked = palloc(size);
	for (int i = 0; i <= list_length(scan->requirements); i++)
	{
		bool excludes = i == list_length(scan->requirements);

		CHECK_FOR_INTERRUPTS();
		mark_rows(memset(marked, 0, size), &search->vocabulary->cursors[number],
				  number,
				  excludes ? scan->excluded : list_nth(scan->requirements, i));
		for (Size word = 0; word < size / sizeof(uint64); word++)
			allowed[word] &= excludes ? ~marked[word] : marked[word];
	}
	pfree(marked);
	return allowed;
}

/* Open a term's list, and work out each block-max from its impacts. */
static void
open_scorer(BlockMaxScan *scan, TermScorer *scorer, const PostingList *list)
{
	PostingCursor *cursor = &scorer->cursor;
	Impact impacts[POSTINGS_PER_BLOCK];

	scorer->blocks =
		palloc((list->rows / POSTINGS_PER_BLOCK + 1) * sizeof(BlockMax));
	postings_open(cursor, scan->segment, list);
	while (postings_next_block(cursor))
	{
		int count =
			any_allowed(scan->allowed, cursor->first_row, cursor->last_row)
				? postings_impacts(cursor, impacts)
				: 0;
		double best = 0;

		for (int i = 0; i < count; i++)
		{
			double weight = search_bm25_weight(scan->search, impacts[i].count,
											   impacts[i].length);

			best = Max(best, weight);
		}
		scorer->blocks[scorer->block_count++] =
			(BlockMax){cursor->last_row, scorer->idf * best};
	}
	postings_rewind(cursor);
}

static void
next_block(TermScorer *scorer)
{
	postings_next_block(&scorer->cursor);
	scorer->block++;
	scorer->position = 0;
}

/* Move a scorer on to a row, and let it wait where it may next have one. */
static void
schedule_scorer(BlockMaxScan *scan, int number, uint32 from)
{
	TermScorer *scorer = &scan->scorers[number];
	const PostingCursor *cursor = &scorer->cursor;

	for (; scorer->block < scorer->block_count; next_block(scorer))
	{
		uint32 row = Max(from, cursor->first_row);
		List **waiting;

		if (cursor->last_row < from)
			continue;
		if (cursor->is_decoded)
		{
			while (scorer->position < cursor->count &&
				   cursor->postings[scorer->position].row < from)
				scorer->position++;
			if (scorer->position == cursor->count)
				continue;
			row = cursor->postings[scorer->position].row;
		}
		waiting = &scan->waiting[row / RANGE_ROWS];
		*waiting = lappend_int(*waiting, number);
		return;
	}
}

/* Find the most that a term can add in the range that it has reached. */
static double
bound_scorer(TermScorer *scorer, uint32 last)
{
	scorer->bound = 0;
	for (int i = scorer->block; i < scorer->block_count; i++)
	{
		scorer->bound = Max(scorer->bound, scorer->blocks[i].score);
		if (scorer->blocks[i].last_row >= last)
			break;
	}
	return scorer->bound;
}

static void
score_block(BlockMaxScan *scan, TermScorer *scorer, uint32 first, uint32 last)
{
	const Posting *postings = postings_decode(&scorer->cursor);
	int i = scorer->position;

	for (; i < scorer->cursor.count && postings[i].row <= last; i++)
	{
		const Posting *posting = &postings[i];

		if (posting->row < first ||
			(scan->allowed && !bit_is_set(scan->allowed, posting->row)))
			continue;
		set_bit(scan->scored_rows, posting->row - first);
		scan->scores[posting->row - first] +=
			scorer->idf *
			search_bm25_weight(scan->search, posting->count, posting->length);
	}
	scorer->position = i;
}

/* Add a term's scores in a range.  "others" bounds what the rest may add. */
static void
score_term(BlockMaxScan *scan, TermScorer *scorer, double others, uint32 first,
		   uint32 last)
{
	for (; scorer->block < scorer->block_count; next_block(scorer))
	{
		const BlockMax *block = &scorer->blocks[scorer->block];

		if (block->score > 0 &&
			(block->score + others) * BOUND_MARGIN >= scan->threshold &&
			any_allowed(scan->allowed, Max(first, scorer->cursor.first_row),
						Min(last, block->last_row)))
			score_block(scan, scorer, first, last);
		if (block->last_row >= last)
			break;
	}
}

static void
consider_row(BlockMaxScan *scan, uint32 row, double score)
{
	double threshold =
		ranking_add_row(scan->ranking, scan->segment, row, score);

	scan->threshold = Max(scan->threshold, threshold);
}

static void
consider_candidates(BlockMaxScan *scan)
{
	for (int i = 0; i < scan->candidate_count; i++)
	{
		const ScoredRow *candidate = &scan->candidates[i];

		if (candidate->score >= scan->threshold)
			consider_row(scan, candidate->row, candidate->score);
	}
	scan->candidate_count = 0;
}

static int
compare_scores(Datum a, Datum b, void *arg)
{
	return (DatumGetFloat8(a) < DatumGetFloat8(b)) -
		   (DatumGetFloat8(a) > DatumGetFloat8(b));
}

/*
 * Note a row that is sure to pass.  Its score raises the threshold at once, but
 * reading its entry is put off, since most such rows are beaten soon.
 */
static void
add_candidate(BlockMaxScan *scan, uint32 row, double score)
{
	binaryheap *best = scan->best_scores;

	if (best->bh_size < best->bh_space)
		binaryheap_add(best, Float8GetDatum(score));
	else if (score > scan->threshold)
		binaryheap_replace_first(best, Float8GetDatum(score));
	if (best->bh_size == best->bh_space)
		scan->threshold = DatumGetFloat8(binaryheap_first(best));

	Assert(scan->candidate_count < MAX_CANDIDATES);
	scan->candidates[scan->candidate_count++] = (ScoredRow){row, score};
	if (scan->candidate_count == MAX_CANDIDATES)
		consider_candidates(scan);
}

/*
 * Pass on the rows of a range that reach the threshold.  They go in order, so
 * that ties read each block of entries only once.
 */
static void
collect_scores(BlockMaxScan *scan, uint32 first)
{
	for (uint32 i = 0; i < lengthof(scan->scored_rows); i++)
	{
		for (uint64 bits = scan->scored_rows[i]; bits != 0; bits &= bits - 1)
		{
			uint32 offset = i * 64 + pg_rightmost_one_pos64(bits);
			uint32 row = first + offset;
			double score = scan->scores[offset];

			scan->scores[offset] = 0;
			if (score < scan->threshold || row_is_dead(scan->segment, row))
				continue;
			if (scan->best_scores)
				add_candidate(scan, row, score);
			else
				consider_row(scan, row, score);
		}
		scan->scored_rows[i] = 0;
	}
}

static void
score_range(BlockMaxScan *scan, List *scorers, uint32 first, uint32 last)
{
	double bound = 0;
	ListCell *cell;

	foreach(cell, scorers)
		bound += bound_scorer(&scan->scorers[lfirst_int(cell)], last);
	Assert(first <= last && last - first < RANGE_ROWS);
	if (bound * BOUND_MARGIN < scan->threshold)
		return;

	/* Only sums in one order give equal rows equal scores. */
	list_sort(scorers, list_int_cmp);
	foreach(cell, scorers)
	{
		TermScorer *scorer = &scan->scorers[lfirst_int(cell)];

		score_term(scan, scorer, bound - scorer->bound, first, last);
	}
	collect_scores(scan, first);
}

static void
open_scorers(BlockMaxScan *scan, int number)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, scan->scored)
	{
		const SearchTerm *term = lfirst(cell);

		if (term->lists[number] == NULL)
			continue;
		if (count == 0)
			scan->allowed = allowed_rows(scan, number);
		scan->scorers[count] = (TermScorer){.idf = term->idf};
		open_scorer(scan, &scan->scorers[count], term->lists[number]);
		schedule_scorer(scan, count++, 0);
	}
}

static void
score_segment(BlockMaxScan *scan, int number)
{
	Segment *segment = list_nth(scan->search->contents->segments, number);
	ListCell *cell;

	scan->segment = segment;
	scan->waiting =
		palloc0((segment->row_count / RANGE_ROWS + 1) * sizeof(List *));
	open_scorers(scan, number);
	for (uint32 first = 0; first < segment->row_count; first += RANGE_ROWS)
	{
		uint32 last = Min(first + RANGE_ROWS, segment->row_count) - 1;
		List *scorers = scan->waiting[first / RANGE_ROWS];

		CHECK_FOR_INTERRUPTS();
		if (scorers != NIL && any_allowed(scan->allowed, first, last))
			score_range(scan, scorers, first, last);
		foreach(cell, scorers)
			schedule_scorer(scan, lfirst_int(cell), last + 1);
		list_free(scorers);
	}
	consider_candidates(scan);
}

/* About what a list takes from now until its segment has been scored. */
static Size
list_bytes(const PostingList *list)
{
	return sizeof(PostingList) +
		   Min(list->rows, POSTINGS_PER_BLOCK) * sizeof(Posting) +
		   (list->rows / POSTINGS_PER_BLOCK + 1) * sizeof(BlockMax) +
		   list->skips_size +
		   (list->size > MAX_INLINE_BYTES ? LIST_BUFFER_BYTES : 0);
}

/* A TermVisitor that keeps terms for as long as they fit in work_mem. */
static bool
keep_term(int clause, void *arg)
{
	BlockMaxScan *scan = arg;
	VocabularyScan *word = scan->search->vocabulary;
	Size size =
		offsetof(SearchTerm, lists) + word->count * sizeof(PostingList *);
	SearchTerm *term = palloc0(size);

	term->clause = search_clause(scan->search, clause);
	scan->term_bytes += size + sizeof(TermScorer);
	foreach_word_cursor(cursor, word)
	{
		term->lists[cursor - word->cursors] = memcpy(
			palloc(sizeof(PostingList)), &cursor->list, sizeof(PostingList));
		scan->term_bytes += list_bytes(&cursor->list);
	}

	if (term->clause->is_excluded)
		scan->excluded = lappend(scan->excluded, term);
	else
		scan->scored = lappend(scan->scored, term);
	if (term->clause->requirement >= 0)
	{
		ListCell *terms =
			list_nth_cell(scan->requirements, term->clause->requirement);

		lfirst(terms) = lappend(lfirst(terms), term);
	}
	return scan->term_bytes <= (Size) work_mem * 1024 ||
		   list_length(scan->scored) + list_length(scan->excluded) <= FEW_TERMS;
}

/* Collect the terms.  Returns false, and frees them, if they are too many. */
static bool
keep_terms(BlockMaxScan *scan)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex terms", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool fit;

	for (int i = 0; i < scan->search->query.requirement_count; i++)
		scan->requirements = lappend(scan->requirements, NIL);
	fit = search_visit_terms(scan->search, keep_term, scan);
	MemoryContextSwitchTo(caller);
	if (!fit)
		MemoryContextDelete(context);
	return fit;
}

/* Set the IDF of each scored term, and count their live postings. */
static void
weigh_terms(BlockMaxScan *scan)
{
	VocabularyScan *vocabulary = scan->search->vocabulary;
	ListCell *cell;

	foreach(cell, scan->scored)
	{
		SearchTerm *term = lfirst(cell);
		int64 rows = 0;
		int64 total = 0;

		for (int i = 0; i < vocabulary->count; i++)
		{
			WordCursor *cursor = &vocabulary->cursors[i];

			if (term->lists[i])
				postings_count_live(&cursor->postings, cursor->segment,
									term->lists[i], &rows, &total);
		}
		term->idf = term->clause->repeats * search_bm25_idf(scan->search, rows);
		scan->postings += rows;
	}
}

static void
score_segments(BlockMaxScan *scan)
{
	EngineSearch *search = scan->search;
	int best_count;

	weigh_terms(scan);
	scan->ranking = ranking_begin(search, scan->postings);
	scan->scorers = palloc_extended(
		list_length(scan->scored) * sizeof(TermScorer), MCXT_ALLOC_HUGE);
	best_count = (int) Min(search->k, scan->postings + 1);
	if (search->window == NULL && search->query.phrases == NIL &&
		best_count * sizeof(Datum) <= (Size) work_mem * 1024 / 4)
		scan->best_scores =
			binaryheap_allocate(best_count, compare_scores, NULL);
	for (int i = 0; i < list_length(search->contents->segments); i++)
		score_segment(scan, i);
	ranking_end(scan->ranking);
}

/*
 * Run a prepared search on an index whose documents are unique, and put its
 * hits in the result.  The caller meets the terms of recheck_hits().
 */
void
search_rows(EngineSearch *search)
{
	BlockMaxScan *scan = palloc0(sizeof(BlockMaxScan));
	int64 words = 0;
	ListCell *cell;

	Assert(search->index->docs_are_unique);
	foreach(cell, search->contents->segments)
		words += ((Segment *) lfirst(cell))->total_length;
	search_set_totals(search, documents_count(search->contents), words);

	scan->search = search;
	if (!keep_terms(scan))
		search_wide(search);
	else if (scan->scored != NIL && !list_member_ptr(scan->requirements, NIL))
		score_segments(scan);
}
