/*
 * highlight.h
 *		Marking the words of a text that a query matches.
 */
#ifndef GRIDINDEX_HIGHLIGHT_H
#define GRIDINDEX_HIGHLIGHT_H

#include "words/search/query.h"

/* With these two markers, and no others, the text is escaped for HTML. */
#define DEFAULT_START_SEL "<b>"
#define DEFAULT_STOP_SEL "</b>"

typedef struct HighlightOptions
{
	const char *start_sel; /* neither is NULL */
	const char *stop_sel;
	int max_words; /* 0 keeps the whole text */
} HighlightOptions;

/*
 * Return the text, or its best stretch of max_words, with the query's matches
 * marked.  The query was parsed with this tokenizer, and both may serve any
 * number of calls.  No index is read.  The result and some garbage are in the
 * current memory context.
 */
extern text *highlight_text(const SearchQuery *query, Tokenizer *tokenizer,
							const char *input, int length,
							const HighlightOptions *options);

#endif
