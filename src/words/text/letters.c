/*
 * letters.c
 *		The characters of words, and what they are without their accents.
 *
 * An accent is a combining mark that writers leave out at will: those of the
 * Latin, Greek and Cyrillic scripts, and the vowel points of Hebrew and Arabic.
 * The vowel signs of Indic scripts and Japanese voicing marks are none. Strokes
 * and ligatures, which Unicode does not take apart, count as accents too.
 *
 * A walk through the vocabulary must know which characters can stand for a
 * letter, so each backend lists the accented ones, in the server's encoding.
 */
#include "postgres.h"

#include <unicode/uchar.h>
#include <unicode/unorm2.h>

#include "utils/memutils.h"

#include "words/text/encoding.h"
#include "words/text/letters.h"

typedef struct CodeRange
{
	UChar first;
	UChar last;
} CodeRange;

static const CodeRange accent_ranges[] = {
	{0x0300, 0x036F}, {0x0483, 0x0487}, {0x0591, 0x05BD}, {0x05BF, 0x05BF},
	{0x05C1, 0x05C2}, {0x05C4, 0x05C5}, {0x05C7, 0x05C7}, {0x0640, 0x0640},
	{0x064B, 0x065F}, {0x0670, 0x0670}, {0x1DC0, 0x1DFF}, {0xFE20, 0xFE2F}};

/* All accents and accented letters are within these. */
static const CodeRange searched_ranges[] = {
	{0x00DF, 0x06FF}, {0x1DC0, 0x1FFF}, {0xFE20, 0xFE2F}};

static const struct
{
	UChar code;
	char bare[MAX_BARE_LETTERS + 1];
} strokes_and_ligatures[] = {
	{0x00E6, "ae"}, {0x00F0, "d"}, {0x00F8, "o"}, {0x00FE, "th"}, {0x0111, "d"},
	{0x0127, "h"},	{0x0131, "i"}, {0x0138, "q"}, {0x0142, "l"},  {0x014B, "n"},
	{0x0153, "oe"}, {0x0167, "t"}, {0x0180, "b"}, {0x0188, "c"},  {0x0192, "f"},
	{0x0199, "k"},	{0x019A, "l"}, {0x01A5, "p"}, {0x01AD, "t"},  {0x01B4, "y"},
	{0x01B6, "z"},	{0x01DD, "e"}, {0x01E5, "g"}, {0x0253, "b"},  {0x0254, "o"},
	{0x0256, "d"},	{0x0257, "d"}, {0x0259, "e"}, {0x025B, "e"},  {0x0260, "g"},
	{0x0268, "i"},	{0x0272, "n"}, {0x0289, "u"}, {0x028B, "v"}};

/* In the order of their letters, and ended by one beyond all letters */
static AccentedLetter *accented;
static int accented_count;

/* The bytes that a letter has, if it is not cut short. */
int
letter_size(Letter letter)
{
	char first[2] = {(char) (letter >> 24)};

	return pg_encoding_mblen(
		encoding_is_utf8() ? PG_UTF8 : GetDatabaseEncoding(), first);
}

/* Write a letter's bytes, and return their number, which is at most 4. */
int
letter_write(Letter letter, char *out)
{
	int size = 0;

	for (; letter != 0; letter <<= 8)
		out[size++] = (char) (letter >> 24);
	return size;
}

/* Returns 0 if the server's encoding lacks the character. */
static Letter
letter_of_code(UChar code, StringInfo scratch)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN];
	const char *next;

	unicode_to_utf8(code, utf8);
	resetStringInfo(scratch);
	if (!encoding_append_from_utf8(scratch, (char *) utf8, pg_utf_mblen(utf8)))
		return 0;
	next = scratch->data;
	return letter_read(&next, next + scratch->len);
}

static bool
is_accent(UChar code)
{
	for (size_t i = 0;
		 i < lengthof(accent_ranges) && code >= accent_ranges[i].first; i++)
		if (code <= accent_ranges[i].last)
			return true;
	return false;
}

/*
 * Fill in what a character is without accents.  Returns false if it has none.
 */
static bool
strip_accents(const UNormalizer2 *nfd, UChar code, AccentedLetter *result,
			  StringInfo scratch)
{
	UErrorCode status = U_ZERO_ERROR;
	UChar parts[8];
	UChar base = code;

	result->count = 0;
	if (is_accent(code))
		return true;

	/* Words are in lower case. */
	if (!u_islower(code) && u_charType(code) != U_OTHER_LETTER)
		return false;
	if (unorm2_getDecomposition(nfd, code, parts, lengthof(parts), &status) > 1)
		base = parts[0];
	for (size_t i = 0; i < lengthof(strokes_and_ligatures) &&
					   base >= strokes_and_ligatures[i].code;
		 i++)
	{
		if (base != strokes_and_ligatures[i].code)
			continue;
		for (const char *c = strokes_and_ligatures[i].bare; *c; c++)
			result->bare[result->count++] = (Letter) *c << 24;
		return true;
	}
	if (base == code)
		return false;
	result->bare[result->count++] = letter_of_code(base, scratch);
	return result->bare[0] != 0;
}

static int
compare_accented(const void *a, const void *b)
{
	Letter left = ((const AccentedLetter *) a)->letter;
	Letter right = ((const AccentedLetter *) b)->letter;

	return (left > right) - (left < right);
}

static void
list_accented(void)
{
	UErrorCode status = U_ZERO_ERROR;
	const UNormalizer2 *nfd = unorm2_getNFDInstance(&status);
	StringInfoData list;
	StringInfoData scratch;
	AccentedLetter entry;

	if (U_FAILURE(status))
		elog(ERROR, "could not load Unicode's decompositions: %s",
			 u_errorName(status));
	initStringInfo(&list);
	initStringInfo(&scratch);
	for (size_t i = 0; i < lengthof(searched_ranges); i++)
	{
		for (UChar code = searched_ranges[i].first;
			 code <= searched_ranges[i].last; code++)
		{
			if (!strip_accents(nfd, code, &entry, &scratch))
				continue;
			entry.letter = letter_of_code(code, &scratch);
			if (entry.letter >= FIRST_WIDE_LETTER)
				appendBinaryStringInfo(&list, (char *) &entry, sizeof(entry));
		}
	}
	accented_count = list.len / (int) sizeof(entry);
	qsort(list.data, accented_count, sizeof(entry), compare_accented);
	entry = (AccentedLetter){.letter = NO_LETTER};
	appendBinaryStringInfo(&list, (char *) &entry, sizeof(entry));
	accented = memcpy(MemoryContextAlloc(TopMemoryContext, list.len), list.data,
					  list.len);
	pfree(list.data);
	pfree(scratch.data);
}

/*
 * The first accented letter at or after this one.  The others follow it in
 * order, and then comes NO_LETTER, which counts as an accent on its own.
 */
const AccentedLetter *
accented_from(Letter letter)
{
	if (unlikely(accented == NULL))
		list_accented();

	const AccentedLetter *first = accented;

	for (int count = accented_count; count > 0;)
	{
		int half = count / 2;

		if (first[half].letter < letter)
		{
			first += half + 1;
			count -= half + 1;
		}
		else
			count = half;
	}
	return first;
}

/* A palloc'd copy of a word without its accents.  It may be empty. */
char *
without_accents(const char *word)
{
	const char *end = word + strlen(word);
	char *bare = palloc((end - word) * MAX_BARE_LETTERS * sizeof(Letter) + 1);
	int length = 0;

	while (word < end)
	{
		Letter letter = letter_read(&word, end);
		const AccentedLetter *found = letter_accents(letter);

		if (found == NULL)
			length += letter_write(letter, bare + length);
		for (int i = 0; found && i < found->count; i++)
			length += letter_write(found->bare[i], bare + length);
	}
	bare[length] = '\0';
	return bare;
}
