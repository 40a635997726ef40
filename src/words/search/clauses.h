/*
 * clauses.h
 *		Parsing a search query into a flat list, for the engines without a tree.
 */
#ifndef GRIDINDEX_SEARCH_CLAUSES_H
#define GRIDINDEX_SEARCH_CLAUSES_H

#include "nodes/pg_list.h"

#include "words/search/query.h"

typedef enum ClauseKind
{
	CLAUSE_WORD,   /* the word itself */
	CLAUSE_PREFIX, /* any word that starts with it */
	CLAUSE_INFIX,  /* any word that contains it; Chinese and Japanese */
	CLAUSE_PHRASE  /* two or more words in a row */
} ClauseKind;

/* One part of a parsed query, however often it was written. */
typedef struct QueryClause
{
	ClauseKind kind;
	bool is_excluded;
	char *text;		 /* a phrase's words have spaces between them */
	int repeats;	 /* its score counts so many times */
	int requirement; /* its place among the required clauses, or -1 */

	/*
	 * A prefix also matches its own stems, or "running*" would miss "running",
	 * which is stored as "run".  These are the ones that do not start with it.
	 */
	List *stems;

	/* For a phrase: what is still matched when word i + 1 does not follow */
	List *words;
	int *fallback;
} QueryClause;

typedef struct ClauseList
{
	List *clauses; /* all but the phrases, in the order first written */
	int requirement_count;

	/* The words of a phrase that is not excluded are required clauses too. */
	List *phrases;
} ClauseList;

extern ClauseList query_parse_clauses(Tokenizer *tokenizer, const char *text,
									  int length);
extern bool query_clause_matches(const QueryClause *clause, const char *word,
								 int length);
extern void query_find_phrases(const ClauseList *query, Tokenizer *tokenizer,
							   const char *text, int length, bool *found);

/*
 * Count the requirements that a document meets.  Start from 0, and pass the
 * clause of each of its terms, in the order of the clauses.  The document
 * qualifies if the result is the query's requirement_count.
 */
static inline int
query_count_met(const QueryClause *clause, int met)
{
	return clause->is_excluded ? PG_INT32_MIN
							   : met + (clause->requirement == met);
}

#endif
