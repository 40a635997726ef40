/*
 * clauses.c
 *		Parsing a search query into a flat list, for the engines without a tree.
 *
 * A query is a list of terms.  A term is an optional sign followed by either
 * a quotation, which the end of the query also closes, or a chunk that runs to
 * the next white space and may end in stars.  Anywhere else, signs, quotes and
 * stars are ordinary text, so nothing is a syntax error.
 *
 * A clause that is written again is only counted, so repeats cost nothing.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "words/search/clauses.h"
#include "words/segment/bytes.h"
#include "words/text/encoding.h"

/* What a document must do about a term: no sign, "+" or "-". */
typedef enum ClauseRole
{
	CLAUSE_OPTIONAL,
	CLAUSE_REQUIRED,
	CLAUSE_EXCLUDED
} ClauseRole;

typedef struct ClauseSlot
{
	QueryClause *clause;
	char status;
} ClauseSlot;

#define SH_PREFIX clauses
#define SH_ELEMENT_TYPE ClauseSlot
#define SH_KEY_TYPE QueryClause *
#define SH_KEY clause
#define SH_HASH_KEY(table, key)                                                \
	hash_bytes((const uint8 *) (key)->text, (int) strlen((key)->text))
#define SH_EQUAL(table, a, b)                                                  \
	((a)->kind == (b)->kind && (a)->is_excluded == (b)->is_excluded &&         \
	 strcmp((a)->text, (b)->text) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct QueryParser
{
	Tokenizer *tokenizer;
	MemoryContext context; /* the query's; the current one lasts for a term */
	clauses_hash *known;
	ClauseList query;
} QueryParser;

/* Knuth, Morris and Pratt's search over words, for all phrases at once. */
typedef struct PhraseMatcher
{
	const List *phrases;
	int *matched; /* how many words of each */
} PhraseMatcher;

static bool
word_equals(const char *word, int length, const char *other)
{
	return strncmp(other, word, length) == 0 && other[length] == '\0';
}

static bool
word_is_among(const char *word, int length, const List *others)
{
	ListCell *cell;

	foreach(cell, others)
		if (word_equals(word, length, lfirst(cell)))
			return true;
	return false;
}

/* How many words of a phrase are matched once this word has followed. */
static int
match_next_word(const QueryClause *phrase, int matched, const char *word,
				int length)
{
	while (!word_equals(word, length, list_nth(phrase->words, matched)))
	{
		if (matched == 0)
			return 0;
		matched = phrase->fallback[matched - 1];
	}
	return matched + 1;
}

static void
collect_word(const char *word, int length, void *arg)
{
	List **words = arg;

	*words = lappend(*words, pnstrdup(word, length));
}

/* Add a clause, or count it again. */
static QueryClause *
add_clause(QueryParser *parser, ClauseRole role, ClauseKind kind, char *text)
{
	QueryClause wanted = {.kind = kind,
						  .is_excluded = role == CLAUSE_EXCLUDED,
						  .text = text,
						  .requirement = -1};
	bool found;
	ClauseSlot *slot = clauses_insert(parser->known, &wanted, &found);

	if (!found)
	{
		MemoryContext caller = MemoryContextSwitchTo(parser->context);
		List **list = kind == CLAUSE_PHRASE ? &parser->query.phrases
											: &parser->query.clauses;

		wanted.text = pstrdup(text);
		slot->clause = memcpy(palloc(sizeof(wanted)), &wanted, sizeof(wanted));
		*list = lappend(*list, slot->clause);
		MemoryContextSwitchTo(caller);
	}
	slot->clause->repeats++;

	/* The requirements are numbered when all clauses are known. */
	if (role == CLAUSE_REQUIRED)
		slot->clause->requirement = 0;
	return slot->clause;
}

static void
add_phrase(QueryParser *parser, ClauseRole role, List *words)
{
	StringInfoData text;
	QueryClause *phrase;
	MemoryContext caller;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, words)
	{
		appendStringInfo(&text, "%s ", (char *) lfirst(cell));
		if (role == CLAUSE_REQUIRED)
			add_clause(parser, role, CLAUSE_WORD, lfirst(cell));
	}
	phrase = add_clause(parser, role, CLAUSE_PHRASE, text.data);
	if (phrase->repeats > 1)
		return;

	caller = MemoryContextSwitchTo(parser->context);
	foreach(cell, words)
		phrase->words = lappend(phrase->words, pstrdup(lfirst(cell)));

	/* The fallbacks come from searching the phrase's own tail. */
	phrase->fallback = palloc0(list_length(words) * sizeof(int));
	for (int i = 1; i < list_length(words); i++)
	{
		const char *word = list_nth(words, i);

		phrase->fallback[i] = match_next_word(phrase, phrase->fallback[i - 1],
											  word, (int) strlen(word));
	}
	MemoryContextSwitchTo(caller);
}

static void
add_words(QueryParser *parser, ClauseRole role, List *words)
{
	ListCell *cell;

	if (role != CLAUSE_OPTIONAL && list_length(words) > 1)
	{
		add_phrase(parser, role, words);
		return;
	}
	foreach(cell, words)
	{
		char *word = lfirst(cell);
		bool guessed =
			tokenizer_spacing(parser->tokenizer, word) == SPACING_NONE;

		add_clause(parser, role, guessed ? CLAUSE_INFIX : CLAUSE_WORD, word);
	}
}

static List *
append_lexemes(QueryParser *parser, List *lexemes, const char *word)
{
	if (parser->tokenizer->lexizer == NULL)
		return lappend(lexemes, pstrdup(word));

	Lexemes found =
		lexizer_lexize(parser->tokenizer->lexizer, word, (int) strlen(word));

	foreach_lexeme(lexeme, found)
		lexemes = lappend(lexemes, pstrdup(lexeme));
	return lexemes;
}

static void
add_prefix(QueryParser *parser, ClauseRole role, char *prefix)
{
	QueryClause *clause = add_clause(parser, role, CLAUSE_PREFIX, prefix);
	List *stems = append_lexemes(parser, NIL, prefix);
	MemoryContext caller = MemoryContextSwitchTo(parser->context);
	ListCell *cell;

	if (strlen(prefix) > MAX_WHOLE_WORD_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a prefix in a search may have at most %d bytes",
					   MAX_WHOLE_WORD_BYTES));
	foreach(cell, stems)
	{
		const char *stem = lfirst(cell);

		if (!query_clause_matches(clause, stem, (int) strlen(stem)))
			clause->stems = lappend(clause->stems, pstrdup(stem));
	}
	MemoryContextSwitchTo(caller);
}

static void
add_term(QueryParser *parser, ClauseRole role, const char *text,
		 const char *end, bool starred)
{
	List *words = NIL;
	List *lexemes = NIL;
	char *prefix = NULL;
	ListCell *cell;

	tokenizer_tokenize(&(Tokenizer){.kind = parser->tokenizer->kind}, text,
					   (int) (end - text), collect_word, &words);
	if (words == NIL)
		return;

	/* Excluding both halves of "-e-mail*" would exclude far too much. */
	if (starred && (role != CLAUSE_EXCLUDED || list_length(words) == 1))
	{
		prefix = llast(words);
		words = list_delete_last(words);
	}
	foreach(cell, words)
	{
		lexemes = append_lexemes(parser, lexemes, lfirst(cell));
		CHECK_FOR_INTERRUPTS();
	}
	add_words(parser, role, lexemes);
	if (prefix)
		add_prefix(parser, role, prefix);
}

/* Returns where the term ends. */
static const char *
parse_term(QueryParser *parser, const char *text, const char *end)
{
	ClauseRole role = CLAUSE_OPTIONAL;

	if (*text == '+' || *text == '-')
		role = *text++ == '+' ? CLAUSE_REQUIRED : CLAUSE_EXCLUDED;

	if (text < end && *text == '"')
	{
		const char *quote = memchr(text + 1, '"', end - (text + 1));

		add_term(parser, role == CLAUSE_EXCLUDED ? role : CLAUSE_REQUIRED,
				 text + 1, quote ? quote : end, false);
		return quote ? quote + 1 : end;
	}

	const char *space = encoding_find_space(text, end);
	const char *stars = space;

	while (stars > text && stars[-1] == '*')
		stars--;
	add_term(parser, role, text, stars, stars < space);
	return space;
}

/*
 * Parse a query of up to MAX_QUERY_BYTES into the current memory context.  The
 * tokenizer must be the index's.
 */
ClauseList
query_parse_clauses(Tokenizer *tokenizer, const char *text, int length)
{
	QueryParser parser = {.tokenizer = tokenizer,
						  .context = CurrentMemoryContext,
						  .known =
							  clauses_create(CurrentMemoryContext, 8, NULL)};
	MemoryContext term_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex query term", ALLOCSET_DEFAULT_SIZES);
	const char *end = text + length;
	ListCell *cell;

	Assert(length <= MAX_QUERY_BYTES);
	MemoryContextSwitchTo(term_context);
	while ((text = encoding_skip_space(text, end)) < end)
	{
		text = parse_term(&parser, text, end);
		MemoryContextReset(term_context);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(parser.context);
	MemoryContextDelete(term_context);
	clauses_destroy(parser.known);

	foreach(cell, parser.query.clauses)
	{
		QueryClause *clause = lfirst(cell);

		if (clause->requirement >= 0)
			clause->requirement = parser.query.requirement_count++;
	}
	return parser.query;
}

static bool
word_contains(const char *word, int length, const char *part)
{
	const char *end = word + length;
	int part_length = (int) strlen(part);

	for (; end - word >= part_length; word += encoding_step(word, end))
		if (*word == *part && memcmp(word, part, part_length) == 0)
			return true;
	return false;
}

/* Does a clause that is no phrase match this indexed word? */
bool
query_clause_matches(const QueryClause *clause, const char *word, int length)
{
	Assert(clause->kind != CLAUSE_PHRASE);
	if (clause->kind == CLAUSE_INFIX)
		return word_contains(word, length, clause->text);
	if (clause->kind == CLAUSE_PREFIX)
		return bytes_start_with(word, length, clause->text) ||
			   word_is_among(word, length, clause->stems);
	return word_equals(word, length, clause->text);
}

static void
match_phrases(const char *word, int length, void *arg)
{
	PhraseMatcher *matcher = arg;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	foreach(cell, matcher->phrases)
	{
		const QueryClause *phrase = lfirst(cell);
		int *matched = &matcher->matched[foreach_current_index(cell)];

		if (*matched < list_length(phrase->words))
			*matched = match_next_word(phrase, *matched, word, length);
	}
}

/*
 * Set found[i] if the words of the query's phrase i come one after another
 * among those of a text.  This tokenizes, so a WordVisitor must not call it.
 */
void
query_find_phrases(const ClauseList *query, Tokenizer *tokenizer,
				   const char *text, int length, bool *found)
{
	int count = list_length(query->phrases);
	PhraseMatcher matcher = {query->phrases, palloc0(count * sizeof(int))};

	tokenizer_tokenize(tokenizer, text, length, match_phrases, &matcher);
	for (int i = 0; i < count; i++)
		found[i] |=
			matcher.matched[i] ==
			list_length(((QueryClause *) list_nth(query->phrases, i))->words);
	pfree(matcher.matched);
}
