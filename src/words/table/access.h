/*
 * access.h
 *		Searching a word index with the rights of the current role.
 */
#ifndef GRIDINDEX_WORDS_ACCESS_H
#define GRIDINDEX_WORDS_ACCESS_H

#include "words/search/search.h"

extern bool may_search_all_rows(const Derived *derived);
extern WordIndex *word_index_for_search(const Derived *derived);
extern void check_may_search_within(const WordIndex *index);
extern WordSearch *search_begin_for_role(const SearchRequest *request,
										 text *query, Snapshot snapshot);

#endif
