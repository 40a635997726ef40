/*
 * pattern.h
 *		The indexed words that one word of a query stands for.
 *
 * Accents, typos, prefixes and stems all make a query word stand for a set of
 * words.  A pattern is that set.  It tests a word by its spelling alone, so
 * neither a word's frequency nor any other word has a say.
 */
#ifndef GRIDINDEX_PATTERN_H
#define GRIDINDEX_PATTERN_H

#include "words/text/tokenizer.h"

#define MAX_TYPOS 2

/*
 * How far a word is from what was typed is the sum of these, so 0 is the word
 * as typed, and a smaller distance is a better match.
 */
#define DISTANCE_ACCENTS 1 /* it has other accents */
#define DISTANCE_LONGER 2  /* what was typed is only a part of it */
#define DISTANCE_TYPO 4	   /* for each edit */
#define MAX_DISTANCE (DISTANCE_TYPO * (MAX_TYPOS + 1) - 1)
#define NO_MATCH (-1)

/* Which part of a word must be like what was typed. */
typedef enum PatternReach
{
	REACH_WHOLE,
	REACH_PREFIX,
	REACH_INFIX
} PatternReach;

/* It holds scratch space, so even testing a word changes it. */
typedef struct WordPattern WordPattern;

extern int pattern_distance(WordPattern *pattern, const char *word, int length);

#endif
