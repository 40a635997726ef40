/*
 * word_breaks.c
 *		Where words end inside what Unicode takes for one.
 *
 * Unicode's rules (UAX #29) keep "l'église", "St.Gallen" and "12;14" whole, so
 * that nobody finds their parts, and versions of ICU disagree about ":" and
 * "@".  So we cut ICU's segments further, by rules that are the same on all:
 *
 * - A period, a comma or an apostrophe stays between two digits: 3.14, 1,000.
 * - A period stays between single letters: U.S.A.
 * - An apostrophe stays before an English ending, as in "king's" and "we'll",
 *   which the dictionary deals with.  It also stays before a letter that is
 *   not Latin, since Ukrainian and Hebrew spell with it.
 * - Those marks end a word anywhere else, and other separators always do.
 * - A number is parted from the letters that end its word, so that "12a" and
 *   "10km" are the same as "12 a" and "10 km".
 */
#include "postgres.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utf8.h>

#include "miscadmin.h"

#include "words/text/splitter.h"

typedef enum CharKind
{
	KIND_UNKNOWN,
	KIND_SEPARATOR,
	KIND_APOSTROPHE,
	KIND_PERIOD,
	KIND_COMMA,
	/* The rest are part of a word wherever they stand. */
	KIND_LETTER,
	KIND_DIGIT,
	KIND_CONNECTOR, /* the underscore, and whatever else ICU joins by */
	KIND_MARK		/* belongs to the character before it */
} CharKind;

/* Is this one of the characters that people write for an apostrophe? */
bool
is_apostrophe(int32 c)
{
	return c == '\'' || c == 0x02B9 || (c >= 0x02BB && c <= 0x02BF) ||
		   c == 0x2018 || c == 0x2019 || c == 0xFF07;
}

static CharKind
look_up_kind(UChar32 c)
{
	switch (c)
	{
		case 0x2024:
		case 0xFE52:
		case 0xFF0E:
			return KIND_PERIOD;

		/* Signs that some ICU joins by, mostly other forms of , ; and : */
		case 0x00B8:
		case 0x037E:
		case 0x0387:
		case 0x0589:
		case 0x060C:
		case 0x2044:
		case 0xFE10:
		case 0xFE13:
		case 0xFE14:
		case 0xFE50:
		case 0xFE54:
		case 0xFE55:
		case 0xFF0C:
		case 0xFF1A:
		case 0xFF1B:
			return KIND_SEPARATOR;
		default:
			break;
	}
	if (u_isUWhiteSpace(c))
		return KIND_SEPARATOR;
	if (is_apostrophe(c))
		return KIND_APOSTROPHE;
	if (U_GET_GC_MASK(c) & (U_GC_M_MASK | U_GC_CF_MASK))
		return KIND_MARK;
	if (u_isUAlphabetic(c))
		return KIND_LETTER;
	return u_isdigit(c) ? KIND_DIGIT : KIND_CONNECTOR;
}

static inline CharKind
wide_kind(UChar32 c)
{
	static uint8 known[0x10000];

	if (c >= (UChar32) lengthof(known))
		return look_up_kind(c);
	if (unlikely(known[c] == KIND_UNKNOWN))
		known[c] = (uint8) look_up_kind(c);
	return (CharKind) known[c];
}

static inline UChar32
read_wide(const char **next, const char *end)
{
	int length = 0;
	UChar32 c;

	U8_NEXT_OR_FFFD(*next, length, (int) (end - *next), c);
	*next += length;
	return c;
}

/* Read a character and move on.  The end is a separator. */
static inline CharKind
read_kind(const char **next, const char *end)
{
	if (*next == end)
		return KIND_SEPARATOR;
	if (IS_HIGHBIT_SET(**next))
		return wide_kind(read_wide(next, end));

	char c = *(*next)++;

	if ((c | 0x20) >= 'a' && (c | 0x20) <= 'z')
		return KIND_LETTER;
	if (c >= '0' && c <= '9')
		return KIND_DIGIT;
	switch (c)
	{
		case '\'':
			return KIND_APOSTROPHE;
		case '.':
			return KIND_PERIOD;
		case ',':
			return KIND_COMMA;
		case '_':
		case '"': /* only Hebrew has it inside a segment */
			return KIND_CONNECTOR;
		default:
			return KIND_SEPARATOR;
	}
}

static bool
starts_with_english_ending(const char *text, const char *end)
{
	static const char *const endings[] = {"s", "t", "d", "m", "ll", "re", "ve"};

	for (size_t i = 0; i < lengthof(endings); i++)
	{
		int length = endings[i][1] ? 2 : 1;

		if (end - text >= length && (text[0] | 0x20) == endings[i][0] &&
			(length == 1 || (text[1] | 0x20) == endings[i][1]))
		{
			text += length;
			return read_kind(&text, end) < KIND_LETTER;
		}
	}
	return false;
}

static bool
starts_with_latin(const char *text, const char *end)
{
	UErrorCode status = U_ZERO_ERROR;

	return !IS_HIGHBIT_SET(*text) ||
		   uscript_getScript(read_wide(&text, end), &status) == USCRIPT_LATIN;
}

/*
 * Does a word go on over a punctuation mark?  "before" is the kind of what
 * precedes the mark, "run" counts the characters since the last such mark, and
 * "text" is what follows.
 */
static bool
joins(CharKind mark, CharKind before, int run, const char *text,
	  const char *end)
{
	const char *next = text;
	CharKind after = read_kind(&next, end);

	if (mark == KIND_SEPARATOR || after != before)
		return false;
	if (after != KIND_LETTER)
		return after == KIND_DIGIT;
	if (mark == KIND_APOSTROPHE)
		return starts_with_english_ending(text, end) ||
			   !starts_with_latin(text, end);
	if (mark != KIND_PERIOD || run != 1)
		return false;
	do
		after = read_kind(&next, end);
	while (after == KIND_MARK);
	return after < KIND_LETTER;
}

/*
 * Returns the end of the word at "text", or NULL if it has no letter or digit.
 */
static const char *
find_word_end(const char **text, const char *end)
{
	const char *unit = NULL; /* the letters that follow a number */
	const char *word_end;
	bool is_measure = true; /* so far it is a number, and maybe letters */
	bool is_word = false;
	CharKind before = KIND_SEPARATOR;

	for (int run = 0;;)
	{
		word_end = *text;

		CharKind kind = read_kind(text, end);

		if (kind < KIND_LETTER)
		{
			if (!joins(kind, before, run, *text, end))
				break;
			run = 0;
			continue;
		}
		if (kind == KIND_MARK && before == KIND_SEPARATOR)
			break;
		if (kind == KIND_MARK)
			continue;
		if (kind == KIND_LETTER && before == KIND_DIGIT)
			unit = word_end;
		else if (kind != before)
			is_measure &= kind == KIND_DIGIT && before == KIND_SEPARATOR;
		is_word |= kind != KIND_CONNECTOR;
		before = kind;
		run++;
	}
	if (is_measure && unit)
		word_end = unit;
	if (is_word)
		*text = word_end;
	return is_word ? word_end : NULL;
}

/*
 * Find the next word in a segment of UTF-8, from *rest on.  Returns its start
 * and sets *rest to its end, or returns NULL if there is none.
 */
const char *
segment_next_word(const char **rest, const char *end)
{
	while (*rest < end)
	{
		const char *start = *rest;

		CHECK_FOR_INTERRUPTS();
		if (find_word_end(rest, end))
			return start;
	}
	return NULL;
}
