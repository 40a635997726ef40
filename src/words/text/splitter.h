/*
 * splitter.h
 *		What the files of the tokenizer share.  Nothing else includes this.
 *
 * A splitter finds the words of a text, and hands each to a sink.  The sink
 * passes it through the dictionary and gives it its position.
 */
#ifndef GRIDINDEX_SPLITTER_H
#define GRIDINDEX_SPLITTER_H

#include "words/text/lexizer.h"
#include "words/text/tokenizer.h"

/* It has one of the two visitors. */
typedef struct WordSink
{
	TokenVisitor visit;
	WrittenWordVisitor visit_written;
	void *arg;
	Lexizer *lexizer;
	bool is_plain;	 /* it has "visit", no dictionary, and positions to spare */
	uint32 position; /* of the next word */
	uint32 last_position; /* of the last that was no stop word */

	/*
	 * While a splitter reads a copy in UTF-8, these point to one character in
	 * the copy and in the text.  Otherwise in_copy is NULL.
	 */
	const char *in_copy;
	const char *in_text;
	const char *text_end;
} WordSink;

/* tokenizer.c */
extern void sink_any_word(WordSink *sink, const char *word, int length,
						  const char *start, const char *end);

/* Hand over a word, which was written from "start" to "end". */
static inline void
sink_word(WordSink *sink, const char *word, int length, const char *start,
		  const char *end)
{
	if (sink->is_plain && likely(length <= MAX_FF_PREFIX_BYTES))
		sink->visit(word, length, sink->last_position = sink->position++,
					sink->arg);
	else
		sink_any_word(sink, word, length, start, end);
}

/* tokenizer_ascii.c */
extern void ascii_split(const char *text, int length, WordSink *sink);

/* tokenizer_icu.c */
extern char *icu_version(void);
extern WordSpacing icu_spacing(const char *word);
extern void icu_split(const char *text, int length, WordSink *sink);

/* word_breaks.c */
extern bool is_apostrophe(int32 code_point);
extern const char *segment_next_word(const char **rest, const char *end);

#endif
