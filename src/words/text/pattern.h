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

#include "nodes/pg_list.h"

#include "words/text/tokenizer.h"

#define MAX_TYPOS 2

/*
 * How far a word is from what was typed is the sum of these, so 0 is the word
 * as typed, and a smaller distance is a better match.
 */
#define DISTANCE_ACCENTS 1 /* it has other accents */
#define DISTANCE_STRAY 2   /* it is whole, and lacks a letter that was typed */
#define DISTANCE_LONGER 4  /* what was typed is only a part of it */
#define DISTANCE_TYPO 8	   /* for each edit */
#define MAX_DISTANCE (DISTANCE_TYPO * (MAX_TYPOS + 1) - 1)
#define NO_MATCH (-1)

/* A distance from 0 to 5, without the first two, which are slight. */
#define distance_class(distance) ((distance) / DISTANCE_LONGER)

/* Which part of a word must be like what was typed. */
typedef enum PatternReach
{
	REACH_WHOLE,
	REACH_PREFIX,
	REACH_INFIX
} PatternReach;

/* One way to be in a pattern.  See spellings.c for where they come from. */
typedef struct Spelling
{
	const char *text;
	PatternReach reach;
	int typos; /* the most edits; short texts get fewer */
	bool folds_accents;
	bool needs_accent; /* a word without any does not match */
	int distance;	   /* what every match has, but for typos */
} Spelling;

typedef struct WordPattern WordPattern;

/* No word that a walk has yet to see is in its pattern and before this. */
typedef struct WordBound
{
	int length; /* -1 if there is no such word at all */
	char bytes[MAX_WORD_BYTES + 8];
} WordBound;

/* pattern.c */
extern WordPattern *pattern_create(const List *spellings);
extern int pattern_distance(const WordPattern *pattern, const char *word,
							int length);
extern int pattern_examine(const WordPattern *pattern, const char *word,
						   int length, WordBound *next);

/* spellings.c */
extern List *spellings_of(Tokenizer *tokenizer, const Spelling *typed,
						  const List *lexemes);

#endif
