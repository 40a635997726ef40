/*
 * tokenizer_ascii.c
 *		The words of an ASCII text, without ICU.
 *
 * In ASCII, Unicode's word break rules (UAX #29) come down to this: letters,
 * digits and underscores stick together, and so may one punctuation mark
 * between them.  Most such runs are plainly one word.  The others are left to
 * word_breaks.c, as ICU's segments are.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "words/text/splitter.h"

#define CHAR_LETTER 0x01
#define CHAR_DIGIT 0x02
#define CHAR_CONNECTOR 0x04
#define CHAR_MAY_JOIN 0x08
#define CHAR_UPPER 0x20 /* the bit that a lower-case letter has more */

#define CHAR_STICKS (CHAR_LETTER | CHAR_DIGIT | CHAR_CONNECTOR)

#define SHORT_WORD_BYTES 255

static uint8 classes[256];

static void
fill_classes(void)
{
	for (int c = 'a'; c <= 'z'; c++)
	{
		classes[c] = CHAR_LETTER;
		classes[c - 'a' + 'A'] = CHAR_LETTER | CHAR_UPPER;
	}
	for (int c = '0'; c <= '9'; c++)
		classes[c] = CHAR_DIGIT;
	classes['.'] = classes[','] = classes['\''] = CHAR_MAY_JOIN;
	classes['_'] = CHAR_CONNECTOR;
}

static inline uint8
class_at(const char *text)
{
	return classes[(unsigned char) *text];
}

static inline char
lowered(const char *text)
{
	return (char) (*text | (class_at(text) & CHAR_UPPER));
}

/* Hand over the words of the run that starts at "text", and return its end. */
static pg_noinline const char *
split_run(const char *text, const char *end, WordSink *sink)
{
	const char *run_end = text;
	char buffer[SHORT_WORD_BYTES];

	while (run_end < end && class_at(run_end) != 0)
		run_end++;
	for (const char *word; (word = segment_next_word(&text, run_end)) != NULL;)
	{
		int length = (int) (text - word);
		char *folded = length <= SHORT_WORD_BYTES ? buffer : palloc(length);

		for (int i = 0; i < length; i++)
			folded[i] = lowered(word + i);
		sink_word(sink, folded, length, word, text);
		if (folded != buffer)
			pfree(folded);
	}
	return run_end;
}

/* Hand over the words that icu_split() would find in a text of pure ASCII. */
void
ascii_split(const char *text, int length, WordSink *sink)
{
	const char *end = text + length;

	if (unlikely(!classes['_']))
		fill_classes();

	for (;;)
	{
		while (text < end && !(class_at(text) & CHAR_STICKS))
			text++;
		if (text == end)
			break;

		const char *word = text;
		const char *limit = text + Min(end - text, SHORT_WORD_BYTES);
		char folded[SHORT_WORD_BYTES];
		uint8 seen = 0;

		for (; text < limit && (class_at(text) & CHAR_STICKS); text++)
		{
			seen |= class_at(text);
			folded[text - word] = lowered(text);
		}

		/*
		 * A run is plainly a word if it starts with a letter or is all digits,
		 * and nothing may join it.  The tests spare branches, which are hard to
		 * predict here.
		 */
		bool goes_on = likely(text + 1 < limit)
						   ? (class_at(text) != 0) & (class_at(text + 1) != 0)
						   : limit < end;

		if (likely(((class_at(word) & CHAR_LETTER) | (seen == CHAR_DIGIT)) &
				   !goes_on))
			sink_word(sink, seen & CHAR_UPPER ? folded : word,
					  (int) (text - word), word, text);
		else
			text = split_run(word, end, sink);
		CHECK_FOR_INTERRUPTS();
	}
}
