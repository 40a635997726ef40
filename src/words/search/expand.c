/*
 * expand.c
 *		Finding the indexed words that a pattern stands for.
 *
 * The walk leapfrogs: the vocabulary gives the first word at or after a bound,
 * and the pattern gives the next bound after that word.  It thus reads only the
 * blocks in which a match may be.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "words/search/expand.h"

bool
expand_pattern(WordPattern *pattern, VocabularyScan *scan,
			   ExpansionVisitor visit, void *arg)
{
	WordBound bound;

	pattern_examine(pattern, "", 0, &bound);
	if (bound.length < 0)
		return true;
	vocabulary_seek(scan, bound.bytes, bound.length);
	while (vocabulary_next(scan))
	{
		int distance =
			pattern_examine(pattern, scan->word, scan->length, &bound);

		if (distance != NO_MATCH && !visit(scan, distance, arg))
			return false;
		if (bound.length < 0)
			break;
		vocabulary_skip(scan, bound.bytes, bound.length);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}
