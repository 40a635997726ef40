/*
 * spellings.c
 *		The spellings under which an index may hold a word that was typed.
 *
 * Without a dictionary there is just the word.  With one the index holds stems,
 * and the stem of a word that is unfinished, or lacks its accents, may be
 * another than that of the word meant.  "universit" goes beyond the stem of
 * "university", and French strips more from "université" than from
 * "universite".  So we guess which words may be meant, and ask the dictionary
 * for their stems.  A wrong guess is a word that no text has, and its stem is
 * nearly always one too.
 */
#include "postgres.h"

#include "common/string.h"

#include "words/text/endings.h"
#include "words/text/letters.h"
#include "words/text/pattern.h"

/* No stemmer takes this for an ending. */
#define NO_ENDING "qq"

/* Nobody types a longer word in part, or needs a guess at it. */
#define MAX_GUESSED_BYTES 100

typedef struct SpellingList
{
	Lexizer *lexizer;
	const Spelling *typed;
	List *spellings;
} SpellingList;

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* Does one spelling match all that another does, and from no farther? */
static bool
covers(const Spelling *a, const Spelling *b)
{
	if (a->needs_accent > b->needs_accent || a->distance > b->distance)
		return false;
	if (strcmp(a->text, b->text) == 0)
		return a->reach == b->reach ? a->typos >= b->typos
									: a->reach > b->reach && b->typos == 0;
	return a->reach == REACH_PREFIX && b->distance == DISTANCE_LONGER &&
		   starts_with(b->text, a->text);
}

static void
add_spelling(SpellingList *list, Spelling spelling, const char *text)
{
	ListCell *cell;

	spelling.text = text;
	foreach(cell, list->spellings)
		if (covers(lfirst(cell), &spelling))
			return;
	spelling.text = pstrdup(text);
	list->spellings =
		lappend(list->spellings,
				memcpy(palloc(sizeof(spelling)), &spelling, sizeof(spelling)));
}

static Lexemes
lexemes_of(SpellingList *list, const char *word, int length, const char *ending)
{
	char guess[MAX_GUESSED_BYTES + MAX_ENDING_BYTES + 1];
	int ending_length = (int) strlen(ending);

	Assert(length + ending_length < (int) sizeof(guess));
	memcpy(guess, word, length);
	memcpy(guess + length, ending, ending_length + 1);
	return lexizer_lexize(list->lexizer, guess, length + ending_length);
}

/*
 * A dictionary may respell the letters that it keeps, as German's does "müh" to
 * "muh".  It shows how when the prefix is followed by what is no ending.
 */
static void
add_respelled_prefix(SpellingList *list)
{
	const char *prefix = list->typed->text;
	Lexemes lexemes = lexemes_of(list, prefix, (int) strlen(prefix), NO_ENDING);

	foreach_lexeme(lexeme, lexemes)
	{
		int length = (int) (strlen(lexeme) - strlen(NO_ENDING));

		if (length > 0 && strcmp(lexeme + length, NO_ENDING) == 0)
			add_spelling(list, *list->typed, pnstrdup(lexeme, length));
	}
}

static void
add_completion(SpellingList *list, int kept, const char *ending)
{
	Lexemes lexemes = lexemes_of(list, list->typed->text, kept, ending);

	if (lexemes.are_parts)
		return;
	foreach_lexeme(lexeme, lexemes)
	{
		/* Any other starts with the prefix, or with its other spelling. */
		if (strlen(lexeme) <= strlen(list->typed->text) + 1)
			add_spelling(list,
						 (Spelling){.folds_accents = list->typed->folds_accents,
									.distance = DISTANCE_LONGER},
						 lexeme);
	}
}

/* Add the stems of the words that a prefix is when an ending is finished. */
static void
add_completions(SpellingList *list)
{
	const char *prefix = list->typed->text;
	int length = (int) strlen(prefix);

	for (const Ending *ending = endings_list(); ending->text; ending++)
	{
		const char *end = ending->text + ending->length;

		for (const char *rest = ending->text; rest < end;
			 (void) letter_read(&rest, end))
		{
			int typed = (int) (rest - ending->text);

			if (typed == 0 ? ending->is_common &&
								 (ending->is_latin || !pg_is_ascii(prefix))
						   : typed < length &&
								 prefix[length - typed] == ending->text[0] &&
								 memcmp(prefix + length - typed, ending->text,
										typed) == 0)
				add_completion(list, length, rest);
		}
	}
}

/*
 * Add the stems of a word that differs in accents from what was typed.  One
 * that keeps an accent stands for no word without any, or "experiment" would
 * find the stem of "experimental" in English.
 */
static void
add_other_accents(SpellingList *list, const char *word, int length,
				  const char *ending)
{
	Lexemes lexemes = lexemes_of(list, word, length, ending);

	if (lexemes.are_parts)
		return;
	foreach_lexeme(lexeme, lexemes)
	{
		const char *bare = without_accents(lexeme);

		if (*bare != '\0')
			add_spelling(list,
						 (Spelling){.folds_accents = true,
									.needs_accent = strcmp(bare, lexeme) != 0,
									.distance = DISTANCE_ACCENTS},
						 bare);
	}
}

static void
add_accented_endings(SpellingList *list)
{
	const char *bare = without_accents(list->typed->text);
	int length = (int) strlen(bare);

	if (length == 0 || length > MAX_GUESSED_BYTES)
		return;
	if (strcmp(bare, list->typed->text) != 0)
		add_other_accents(list, bare, length, "");
	for (const Ending *ending = endings_accented(); ending->text; ending++)
	{
		int kept = length - ending->bare_length;

		if (kept > 0 && bare[kept] == ending->bare[0] &&
			strcmp(bare + kept, ending->bare) == 0)
			add_other_accents(list, bare, kept, ending->text);
	}
}

/*
 * The spellings of a word from the tokenizer, as a list for pattern_create().
 * "typed" has the word as the dictionary gets it, and says how it may match.
 * The lexemes are C strings.  Garbage is left in the current memory context.
 */
List *
spellings_of(Tokenizer *tokenizer, const Spelling *typed, const List *lexemes)
{
	SpellingList list = {.lexizer = tokenizer->lexizer, .typed = typed};
	Spelling whole = *typed;
	ListCell *cell;

	if (typed->reach == REACH_PREFIX)
	{
		add_spelling(&list, *typed, typed->text);
		whole.reach = REACH_WHOLE;
	}
	foreach(cell, lexemes)
		add_spelling(&list, whole, lfirst(cell));

	if (list.lexizer == NULL || typed->reach == REACH_INFIX ||
		strlen(typed->text) > MAX_GUESSED_BYTES)
		return list.spellings;
	if (typed->reach == REACH_PREFIX)
	{
		add_respelled_prefix(&list);
		add_completions(&list);
	}
	if (typed->folds_accents)
		add_accented_endings(&list);
	return list.spellings;
}
