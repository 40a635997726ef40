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

static void
sink_lowered(WordSink *sink, const char *word, const char *end)
{
	char buffer[256];
	int length = (int) (end - word);
	char *lowered = length <= (int) sizeof(buffer) ? buffer : palloc(length);

	for (int i = 0; i < length; i++)
		lowered[i] = (char) (word[i] | (class_at(word + i) & CHAR_UPPER));
	sink_word(sink, lowered, length, word, end);
	if (lowered != buffer)
		pfree(lowered);
}

/* Hand over the words that icu_split() would find in a text of pure ASCII. */
void
ascii_split(const char *text, int length, WordSink *sink)
{
	const char *end = text + length;

	if (unlikely(!classes['_']))
		fill_classes();

	while (text < end)
	{
		const char *word = text;
		uint8 first = class_at(text++);
		uint8 seen = first;

		if (!(first & CHAR_STICKS))
			continue;

		for (; text < end; text++)
		{
			uint8 next = class_at(text);

			if (!(next & CHAR_STICKS) && (next == 0 || text + 1 == end ||
										  !(class_at(text + 1) & CHAR_STICKS)))
				break;
			seen |= next;
		}

		if (likely(seen == first && !(seen & (CHAR_UPPER | CHAR_CONNECTOR))))
			sink_word(sink, word, (int) (text - word), word, text);
		else if ((first & CHAR_LETTER) && !(seen & CHAR_MAY_JOIN))
			sink_lowered(sink, word, text);
		else
		{
			for (const char *rest = word;
				 (word = segment_next_word(&rest, text)) != NULL;)
				sink_lowered(sink, word, rest);
		}
		CHECK_FOR_INTERRUPTS();
	}
}
