/*
 * tokenizer.h
 *		Splitting text into words.  Both are in the server's encoding.
 */
#ifndef GRIDINDEX_TOKENIZER_H
#define GRIDINDEX_TOKENIZER_H

#include "words/text/long_words.h"

typedef enum TokenizerKind
{
	TOKENIZER_UNICODE,
	TOKENIZER_WHITESPACE
} TokenizerKind;

/*
 * A word's position counts the words before it in its text, from 0, stop words
 * included.  All that a dictionary makes of one word have the same position.
 *
 * A text that stands for an array or a JSON value has a zero byte between its
 * values.  Positions jump there by VALUE_GAP, and by less anywhere else, since
 * a very long run of stop words counts as a shorter one.  So no phrase reaches
 * from one value to the next.  Positions stop growing at MAX_WORD_POSITION.
 */
#define VALUE_GAP 64
#define MAX_WORD_POSITION ((uint32) 1 << 30)

/* As a WordVisitor, with the word's position, which never falls in a text. */
typedef void (*TokenVisitor)(const char *word, int length, uint32 position,
							 void *arg);

typedef struct Tokenizer Tokenizer;

extern TokenizerKind tokenizer_kind_named(const char *name);
extern const char *tokenizer_kind_name(TokenizerKind kind);
extern char *tokenizer_version(TokenizerKind kind);

extern Tokenizer *tokenizer_create(TokenizerKind kind, Oid dictionary);
extern void tokenizer_tokenize(Tokenizer *tokenizer, const char *text,
							   int length, WordVisitor visit, void *arg);
extern void tokenizer_visit(Tokenizer *tokenizer, const char *text, int length,
							TokenVisitor visit, void *arg);

/* The two steps of tokenize, for the query parser. */
extern void tokenizer_split(const Tokenizer *tokenizer, const char *text,
							int length, WordVisitor visit, void *arg);
extern void tokenizer_lexize(Tokenizer *tokenizer, const char *word, int length,
							 WordVisitor visit, void *arg);
extern bool tokenizer_guessed_breaks(const Tokenizer *tokenizer,
									 const char *word);

#endif
