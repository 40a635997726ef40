/*
 * tokenizer_icu.c
 *		Words as ICU finds them.
 *
 * ICU breaks a text into segments, and word_breaks.c finds the words in each.
 * A word takes the form NFKC_Casefold, with one kind of apostrophe and one
 * dotted i.  Breaking comes before folding, or a trade mark sign would add "tm"
 * to the word before it.
 */
#include "postgres.h"

#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uscript.h>
#include <unicode/ustring.h>
#include <unicode/utext.h>

#include "miscadmin.h"

#include "words/text/encoding.h"
#include "words/text/splitter.h"

/*
 * ICU cannot be interrupted, and takes memory in proportion to a run of
 * Chinese, so it sees a window at a time.  Breaks within the margin may depend
 * on what follows, and are left to the next window.
 */
#define WINDOW_BYTES 65536
#define MARGIN_BYTES 1024

/* Ordering a run of accents takes quadratic time, so we fold in pieces. */
#define MAX_PIECE_BYTES 1024

/* Unicode bounds the growth under NFKC: 18 times in UTF-16, 11 in UTF-8. */
#define MAX_FOLDED_UNITS (18 * MAX_PIECE_BYTES)
#define MAX_FOLDED_BYTES (11 * MAX_PIECE_BYTES)

#define FOLDS_IN_CONTEXT 0xFFFF /* no character */

/* Opened on first use and kept until the backend exits. */
static UBreakIterator *breaker;
static const UNormalizer2 *folder;
static UText breaker_text = UTEXT_INITIALIZER;

static void
check_status(UErrorCode status)
{
	if (U_FAILURE(status))
		ereport(ERROR,
				errcode(status == U_MEMORY_ALLOCATION_ERROR
							? ERRCODE_OUT_OF_MEMORY
							: ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
				errmsg("could not split text into words: ICU reported %s",
					   u_errorName(status)));
}

static void
start_breaking(const char *utf8, int length)
{
	UErrorCode status = U_ZERO_ERROR;

	if (!breaker)
	{
		folder = unorm2_getNFKCCasefoldInstance(&status);
		/* The root locale, so that the server's environment has no say. */
		breaker = ubrk_open(UBRK_WORD, "", NULL, 0, &status);
		check_status(status);
	}
	utext_openUTF8(&breaker_text, utf8, length, &status);
	ubrk_setUText(breaker, &breaker_text, &status);
	check_status(status);
}

/*
 * ICU loads a dictionary on meeting its script.  The prolonged sound mark,
 * U+30FC, has no script, so a text that starts with it would break one way
 * before the backend has seen Chinese or Japanese, and another way after.
 */
static void
load_cjk_dictionary(void)
{
	static const char ideographs[] = "\xe4\xb8\x80\xe4\xba\x8c";
	static bool loaded;

	if (loaded)
		return;
	start_breaking(ideographs, sizeof(ideographs) - 1);
	ubrk_next(breaker);
	loaded = true;
}

/* The version of the ICU library that is loaded, as a palloc'd string. */
char *
icu_version(void)
{
	UVersionInfo version;
	char name[U_MAX_VERSION_STRING_LENGTH];

	u_getVersion(version);
	u_versionToString(version, name);
	return pstrdup(name);
}

/* Reads the character at *offset and moves on; U+FFFD stands for bad bytes. */
static inline UChar32
next_character(const char *utf8, int *offset, int length)
{
	UChar32 c;

	U8_NEXT_OR_FFFD(utf8, *offset, length, c);
	return c;
}

/* Tell by its script how a word in the server's encoding is set off. */
WordSpacing
icu_spacing(const char *word)
{
	StringInfoData utf8;
	WordSpacing spacing = SPACING_WORDS;

	initStringInfo(&utf8);
	encoding_append_as_utf8(&utf8, word, (int) strlen(word));
	for (int i = 0; i < utf8.len && spacing != SPACING_NONE;)
	{
		UErrorCode status = U_ZERO_ERROR;
		UScriptCode script =
			uscript_getScript(next_character(utf8.data, &i, utf8.len), &status);

		if (script == USCRIPT_HAN || script == USCRIPT_HIRAGANA ||
			script == USCRIPT_KATAKANA)
			spacing = SPACING_NONE;
		else if (script == USCRIPT_HANGUL)
			spacing = SPACING_AFTER_PARTICLES;
	}
	pfree(utf8.data);
	return spacing;
}

/*
 * Make all apostrophes the ASCII one, and Turkish's dotted capital a plain i,
 * which Unicode would fold to an i with a second dot.  Returns the new count.
 */
static int
unify_spellings(UChar *units, int count)
{
	int kept = 0;

	for (int i = 0; i < count; i++)
	{
		UChar unit = units[i];

		if (unit == 0x0130)
			unit = 'i';
		else if (unit == 0x0307 && kept > 0 && (units[kept - 1] | 0x20) == 'i')
			continue;
		else if (unit >= 0x02B9 && is_apostrophe(unit))
			unit = '\'';
		units[kept++] = unit;
	}
	return kept;
}

/*
 * The one character that a character folds to wherever it stands, as long as
 * its neighbours are like it in this.  Otherwise FOLDS_IN_CONTEXT.
 */
static pg_noinline UChar
look_up_folding(UChar c)
{
	UErrorCode status = U_ZERO_ERROR;
	UChar folded[2];

	unify_spellings(&c, 1);
	return unorm2_hasBoundaryBefore(folder, c) &&
				   unorm2_normalize(folder, &c, 1, folded, lengthof(folded),
									&status) == 1 &&
				   !u_isUWhiteSpace(folded[0])
			   ? folded[0]
			   : FOLDS_IN_CONTEXT;
}

/*
 * Fold a word a character at a time, which is several times faster, into room
 * for three times its bytes.  Returns the length, or 0 if that does not do.
 */
static int
fold_simply(const char *utf8, int length, char *folded)
{
	static UChar known[0x10000];
	int size = 0;

	for (int i = 0; i < length;)
	{
		UChar32 c = next_character(utf8, &i, length);

		if (c >= (UChar32) lengthof(known))
			return 0;
		if (unlikely(known[c] == 0))
			known[c] = look_up_folding((UChar) c);
		if (known[c] == FOLDS_IN_CONTEXT)
			return 0;
		U8_APPEND_UNSAFE(folded, size, known[c]);
	}
	return size;
}

/* Convert a piece to NFKC_Casefold.  The result lasts until the next call. */
static const char *
fold(const char *utf8, int length, int *folded_length)
{
	static UChar units[MAX_PIECE_BYTES];
	static UChar folded_units[MAX_FOLDED_UNITS];
	static char folded[MAX_FOLDED_BYTES];
	UErrorCode status = U_ZERO_ERROR;
	int count;

	Assert(length <= MAX_PIECE_BYTES);
	u_strFromUTF8WithSub(units, lengthof(units), &count, utf8, length, ' ',
						 NULL, &status);
	check_status(status);
	count = unify_spellings(units, count);
	count = unorm2_normalize(folder, units, count, folded_units,
							 lengthof(folded_units), &status);
	u_strToUTF8(folded, sizeof(folded), folded_length, folded_units, count,
				&status);
	check_status(status);
	return folded;
}

static bool
append_folded(StringInfo word, const char *utf8, int length)
{
	int folded_length;
	const char *folded = fold(utf8, length, &folded_length);

	return encoding_append_from_utf8(word, folded, folded_length);
}

/*
 * Folding may lead out of the server's encoding, as from LATIN1's micro sign
 * to the Greek mu.  Such a character stays as it was written.
 */
static void
fold_to_server_encoding(StringInfo word, const char *utf8, int length)
{
	if (append_folded(word, utf8, length))
		return;

	for (int i = 0; i < length;)
	{
		int start = i;

		next_character(utf8, &i, length);
		if (!append_folded(word, utf8 + start, i - start))
			encoding_append_from_utf8(word, utf8 + start, i - start);
	}
}

/*
 * The length of the next piece to fold.  It ends where folding does not look
 * back, unless there is no such place.
 */
static int
piece_length(const char *utf8, int length)
{
	int last_boundary = 0;
	int last_start = 0;

	if (length <= MAX_PIECE_BYTES)
		return length;
	for (int i = 0; i <= MAX_PIECE_BYTES;)
	{
		last_start = i;
		if (unorm2_hasBoundaryBefore(folder, next_character(utf8, &i, length)))
			last_boundary = last_start;
	}
	return last_boundary > 0 ? last_boundary : last_start;
}

/* Some ligatures unfold into several words, and fillers into none. */
static void
sink_between_spaces(WordSink *sink, const char *folded, int length,
					const char *start, const char *end)
{
	const char *folded_end = folded + length;

	while ((folded = encoding_skip_space(folded, folded_end)) < folded_end)
	{
		const char *word = folded;

		folded = encoding_find_space(word, folded_end);
		sink_word(sink, word, (int) (folded - word), start, end);
	}
}

static void
sink_folded(WordSink *sink, const char *utf8, const char *end)
{
	int length = (int) (end - utf8);
	StringInfoData word;

	if (length <= MAX_PIECE_BYTES && encoding_is_utf8())
	{
		char simple[3 * MAX_PIECE_BYTES];
		int size = fold_simply(utf8, length, simple);

		if (size > 0)
			sink_word(sink, simple, size, utf8, end);
		else
		{
			const char *folded = fold(utf8, length, &size);

			sink_between_spaces(sink, folded, size, utf8, end);
		}
		return;
	}

	initStringInfo(&word);
	for (int done = 0, piece; done < length; done += piece)
	{
		piece = piece_length(utf8 + done, length - done);
		fold_to_server_encoding(&word, utf8 + done, piece);
		CHECK_FOR_INTERRUPTS();
	}
	sink_between_spaces(sink, word.data, word.len, utf8, end);
	pfree(word.data);
}

static void
split_segment(const char *rest, const char *end, WordSink *sink)
{
	for (const char *word; (word = segment_next_word(&rest, end)) != NULL;)
		sink_folded(sink, word, rest);
}

static void
split_utf8(const char *utf8, int length, WordSink *sink)
{
	int64 window = WINDOW_BYTES;

	load_cjk_dictionary();
	while (length > 0)
	{
		int last_break =
			length <= window ? length : (int) window - MARGIN_BYTES;
		int done = 0;

		start_breaking(utf8, (int) Min(length, window));
		for (int end;
			 (end = ubrk_next(breaker)) != UBRK_DONE && end <= last_break;
			 done = end)
			split_segment(utf8 + done, utf8 + end, sink);

		utf8 += done;
		length -= done;
		window = done > 0 ? WINDOW_BYTES : 2 * window;
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Hand over the folded words of a text in the server's encoding.  It uses the
 * backend's one break iterator, so the visitor must not tokenize.
 */
void
icu_split(const char *text, int length, WordSink *sink)
{
	if (encoding_is_utf8())
	{
		split_utf8(text, length, sink);
		return;
	}

	StringInfoData utf8;

	initStringInfo(&utf8);
	encoding_append_as_utf8(&utf8, text, length);
	sink->in_copy = utf8.data;
	sink->in_text = text;
	sink->text_end = text + length;
	split_utf8(utf8.data, utf8.len, sink);
	sink->in_copy = NULL;
	pfree(utf8.data);
}
