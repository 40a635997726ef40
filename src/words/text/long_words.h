/*
 * long_words.h
 *		Giving words of any length a form that fits the index.
 */
#ifndef GRIDINDEX_LONG_WORDS_H
#define GRIDINDEX_LONG_WORDS_H

/* A longer word is abridged to its start and a digest (long_words.c). */
#define MAX_WHOLE_WORD_BYTES 2000
#define WORD_DIGEST_BYTES 32
#define MAX_WORD_BYTES (MAX_WHOLE_WORD_BYTES + 1 + WORD_DIGEST_BYTES)

/*
 * A word is also abridged after so many leading bytes of 0xff, so that one more
 * of them makes a key beyond all words.
 */
#define MAX_FF_PREFIX_BYTES 255

/* Do the bytes start with that many of 0xff? */
static inline bool
has_ff_prefix(const char *bytes, int length)
{
	int count = 0;

	while (count < length && bytes[count] == '\xff')
		count++;
	return count >= MAX_FF_PREFIX_BYTES;
}

extern int abridge_word(const char **word, int length, char *buffer);

#endif
