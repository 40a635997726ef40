/*
 * highlight.c
 *		Marking the words of a text that a query matches.
 *
 * The text passes through the index's tokenizer, and each word through the
 * query's patterns, so the marks cannot differ from what a search matches.  A
 * match is a word or a whole phrase of the query that is not excluded.  The
 * text may be any column, or one of a document's rows, so neither the query's
 * columns nor the rest of a match's group have a say.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "lib/stringinfo.h"

#include "base/compat.h"
#include "words/search/highlight.h"

/* A word of the text that a pattern stands for. */
typedef struct PatternHit
{
	int word; /* its number in the text */
	uint32 position;
	int start; /* its bytes */
	int end;
	int pattern;
	uint8 distance;
	bool is_marked;
} PatternHit;

/* Where the text has one of the query's words or phrases. */
typedef struct TextMatch
{
	int first_word;
	int last_word;
	int node; /* its place in "nodes" */
	int closeness;
} TextMatch;

typedef struct Highlighter
{
	const SearchQuery *query;
	const char *input;
	List *nodes;	 /* the words and phrases that are not excluded */
	bool *is_wanted; /* by pattern: has any of those nodes got it? */
	int word_count;

	PatternHit *hits; /* in the order of the text */
	int hit_count;
	int hit_capacity;
	TextMatch *matches;
	int match_count;
	int match_capacity;

	/* The words to show, and their bytes */
	int first_word;
	int last_word;
	int start;
	int end;
} Highlighter;

/* Make room in an array for one more than "count". */
static void *
make_room(void *array, int count, int *capacity, Size size)
{
	if (count < *capacity)
		return array;
	*capacity = array ? (int) Min((int64) count * 2, PG_INT32_MAX) : 16;
	if (count == *capacity)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("text has too many matches to highlight"));
	return array ? repalloc_huge(array, *capacity * size)
				 : palloc(*capacity * size);
}

static void
find_nodes(Highlighter *highlighter, QueryNode *node, bool is_in_phrase)
{
	ListCell *cell;

	if (node->role == QUERY_EXCLUDED)
		return;
	if (node->kind != QUERY_GROUP && !is_in_phrase)
		highlighter->nodes = lappend(highlighter->nodes, node);
	if (node->kind == QUERY_WORD)
		highlighter->is_wanted[node->pattern_number] = true;
	foreach(cell, node->children)
		find_nodes(highlighter, lfirst(cell), node->kind == QUERY_PHRASE);
}

static void
find_hits(const WrittenWord *word, void *arg)
{
	Highlighter *highlighter = arg;
	ListCell *cell;

	foreach(cell, highlighter->query->patterns)
	{
		int least = MAX_DISTANCE + 1;

		if (!highlighter->is_wanted[foreach_current_index(cell)])
			continue;
		foreach_lexeme(lexeme, word->lexemes)
		{
			int distance =
				pattern_distance(lfirst(cell), lexeme, (int) strlen(lexeme));

			if (distance != NO_MATCH)
				least = Min(least, distance);
		}
		if (least > MAX_DISTANCE)
			continue;
		highlighter->hits =
			make_room(highlighter->hits, highlighter->hit_count,
					  &highlighter->hit_capacity, sizeof(PatternHit));
		highlighter->hits[highlighter->hit_count++] =
			(PatternHit){.word = highlighter->word_count,
						 .position = word->position,
						 .start = (int) (word->start - highlighter->input),
						 .end = (int) (word->end - highlighter->input),
						 .pattern = foreach_current_index(cell),
						 .distance = (uint8) least};
	}
	highlighter->word_count++;
}

/*
 * Return the hit of a phrase's last word if the phrase starts at this hit, or
 * else NULL.  A word passes for a phrase of one.
 */
static const PatternHit *
match_at(Highlighter *highlighter, const QueryNode *node, PatternHit *first,
		 bool marks)
{
	const PatternHit *end = highlighter->hits + highlighter->hit_count;
	PatternHit *hit = first;
	ListCell *cell;

	first->is_marked |= marks;
	foreach(cell, node->children)
	{
		const QueryNode *word = lfirst(cell);
		uint32 position = first->position + word->offset;

		/* The parts of a compound word are hits at one position. */
		while (hit > highlighter->hits && hit[-1].position == position)
			hit--;
		while (
			hit < end && hit->position <= position &&
			(hit->position < position || hit->pattern != word->pattern_number))
			hit++;
		if (hit == end || hit->position != position)
			return NULL;
		hit->is_marked |= marks;
	}
	return hit;
}

/* Mark and list the matches, in the order of their first words. */
static void
find_matches(Highlighter *highlighter, int max_words)
{
	ListCell *cell;

	for (int i = 0; i < highlighter->hit_count; i++)
	{
		PatternHit *hit = &highlighter->hits[i];

		foreach(cell, highlighter->nodes)
		{
			const QueryNode *node = lfirst(cell);
			const QueryNode *word =
				node->kind == QUERY_PHRASE ? linitial(node->children) : node;
			const PatternHit *last;

			if (word->pattern_number != hit->pattern ||
				!match_at(highlighter, node, hit, false))
				continue;
			last = match_at(highlighter, node, hit, true);
			if (max_words == 0)
				continue;
			highlighter->matches =
				make_room(highlighter->matches, highlighter->match_count,
						  &highlighter->match_capacity, sizeof(TextMatch));
			highlighter->matches[highlighter->match_count++] = (TextMatch){
				hit->word,
				hit->word + Min(last->word - hit->word, max_words - 1),
				foreach_current_index(cell), MAX_DISTANCE + 1 - hit->distance};
		}
		CHECK_FOR_INTERRUPTS();
	}
}

static int
compare_last_words(const void *a, const void *b, void *arg)
{
	return ((const TextMatch *) a)->last_word -
		   ((const TextMatch *) b)->last_word;
}

/*
 * Choose the words to show: the first stretch that holds the most of the
 * query's words and phrases, and then the most and closest matches.  Its
 * matches are put in the middle.  A stretch slides over the text, which a match
 * enters with its last word and leaves with its first.
 */
static void
choose_words(Highlighter *highlighter, int max_words)
{
	int count = highlighter->match_count;
	const TextMatch *leaving = highlighter->matches;
	TextMatch *entering =
		MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(TextMatch));
	int *inside = palloc0(list_length(highlighter->nodes) * sizeof(int));
	int distinct = 0;
	int best_distinct = 0;
	int64 closeness = 0;
	int64 best_closeness = 0;
	int first_word = 0;

	for (int i = 0; i < count; i++)
		entering[i] = leaving[i];
	qsort_interruptible(entering, count, sizeof(TextMatch), compare_last_words,
						NULL);
	for (int left = 0, entered = 0; left < count; left++)
	{
		int start = leaving[left].first_word;

		for (;
			 entered < count && entering[entered].last_word - start < max_words;
			 entered++)
		{
			distinct += inside[entering[entered].node]++ == 0;
			closeness += entering[entered].closeness;
		}
		if (distinct > best_distinct ||
			(distinct == best_distinct && closeness > best_closeness))
		{
			int spare =
				max_words - (entering[entered - 1].last_word - start + 1);

			best_distinct = distinct;
			best_closeness = closeness;
			first_word = start - spare / 2;
		}
		distinct -= --inside[leaving[left].node] == 0;
		closeness -= leaving[left].closeness;
	}
	highlighter->first_word =
		Max(0, Min(first_word, highlighter->word_count - max_words));
	highlighter->last_word = highlighter->first_word + max_words - 1;
}

/* Find the bytes of the chosen words.  word_count counts them anew. */
static void
find_bounds(const WrittenWord *word, void *arg)
{
	Highlighter *highlighter = arg;
	int number = highlighter->word_count++;

	if (number == highlighter->first_word && number > 0)
		highlighter->start = (int) (word->start - highlighter->input);
	if (number == highlighter->last_word)
		highlighter->end = (int) (word->end - highlighter->input);
}

static const char *
html_entity(char c)
{
	switch (c)
	{
		case '&':
			return "&amp;";
		case '<':
			return "&lt;";
		case '>':
			return "&gt;";
		case '"':
			return "&quot;";
		case '\'':
			return "&#39;";
		default:
			return NULL;
	}
}

/* No server encoding has an ASCII byte inside another character. */
static void
append_text(StringInfo out, const char *text, const char *end, bool escapes)
{
	for (const char *next = text; escapes && next < end; next++)
	{
		const char *entity = html_entity(*next);

		if (entity == NULL)
			continue;
		appendBinaryStringInfo(out, text, (int) (next - text));
		appendStringInfoString(out, entity);
		text = next + 1;
	}
	appendBinaryStringInfo(out, text, (int) (end - text));
}

/* Words that touch, as in Chinese, share one pair of markers. */
static text *
write_marked(const Highlighter *highlighter, const HighlightOptions *options)
{
	bool escapes = strcmp(options->start_sel, DEFAULT_START_SEL) == 0 &&
				   strcmp(options->stop_sel, DEFAULT_STOP_SEL) == 0;
	const char *input = highlighter->input;
	int done = highlighter->start;
	bool is_open = false;
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfoSpaces(&out, VARHDRSZ);
	for (int i = 0; i < highlighter->hit_count; i++)
	{
		const PatternHit *hit = &highlighter->hits[i];

		if (!hit->is_marked || hit->end <= done || hit->end > highlighter->end)
			continue;
		if (!is_open || hit->start > done)
		{
			appendStringInfoString(&out, is_open ? options->stop_sel : "");
			append_text(&out, input + done, input + hit->start, escapes);
			appendStringInfoString(&out, options->start_sel);
		}
		append_text(&out, input + hit->start, input + hit->end, escapes);
		is_open = true;
		done = hit->end;
		CHECK_FOR_INTERRUPTS();
	}
	appendStringInfoString(&out, is_open ? options->stop_sel : "");
	append_text(&out, input + done, input + highlighter->end, escapes);
	SET_VARSIZE(out.data, out.len);
	return (text *) out.data;
}

text *
highlight_text(const SearchQuery *query, Tokenizer *tokenizer,
			   const char *input, int length, const HighlightOptions *options)
{
	Highlighter highlighter = {
		.query = query,
		.input = input,
		.is_wanted = palloc0(list_length(query->patterns) * sizeof(bool)),
		.end = length};
	int max_words = options->max_words;

	Assert(max_words >= 0);
	find_nodes(&highlighter, query->root, false);
	tokenizer_visit_written(tokenizer, input, length, find_hits, &highlighter);
	if (max_words >= highlighter.word_count)
		max_words = 0;
	find_matches(&highlighter, max_words);
	if (max_words > 0)
	{
		choose_words(&highlighter, max_words);

		/* What stands before the first word or after the last is kept. */
		if (highlighter.last_word == highlighter.word_count - 1)
			highlighter.last_word++;
		highlighter.word_count = 0;
		tokenizer_visit_written(tokenizer, input, length, find_bounds,
								&highlighter);
	}
	return write_marked(&highlighter, options);
}
