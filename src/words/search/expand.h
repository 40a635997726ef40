/*
 * expand.h
 *		Finding the indexed words that a pattern stands for.
 */
#ifndef GRIDINDEX_EXPAND_H
#define GRIDINDEX_EXPAND_H

#include "words/segment/segment.h"
#include "words/text/pattern.h"

/*
 * Receives an indexed word, at which the scan stands as after
 * vocabulary_next(), and its distance from what was typed.  All its postings
 * may be dead.  It must not move the scan, and returns whether to go on.
 */
typedef bool (*ExpansionVisitor)(VocabularyScan *scan, int distance, void *arg);

/*
 * Visit every word of the scan's segments that the pattern stands for, once and
 * in byte order.  There may be millions, and nothing is kept of them.  The scan
 * may stand anywhere before and after.  Returns false if the visitor stopped.
 */
extern bool expand_pattern(WordPattern *pattern, VocabularyScan *scan,
						   ExpansionVisitor visit, void *arg);

#endif
