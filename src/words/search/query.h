/*
 * query.h
 *		A search query as a tree.
 *
 * The tree has three kinds of node, and the root is always a group.
 *
 * A word matches a document that holds any indexed word that its pattern
 * stands for (text/pattern.h).  All of those score together, as one term.
 *
 * A phrase has two or more words as children.  It matches where one column of
 * one row has each of them at some position p plus the child's offset.  It
 * scores as its words do.
 *
 * A group matches if all its required children do, no excluded child does, and
 * at least one child that is not excluded does.  So an empty group matches
 * nothing.  Its score is the sum over the children that match, in their order,
 * of each one's score times its repeats.
 *
 * The parser has already turned OR, 'all' and 'typeahead' into roles and
 * patterns, and has dissolved the brackets that make no difference.  A query
 * depends on its text and on the index's settings, never on any row.
 */
#ifndef GRIDINDEX_QUERY_H
#define GRIDINDEX_QUERY_H

#include "nodes/pg_list.h"

#include "words/text/pattern.h"

/* All that a parsed query keeps is in proportion to this. */
#define MAX_QUERY_BYTES 65536

/* Deeper brackets are ordinary text.  Each pair adds at most two levels. */
#define MAX_QUERY_BRACKETS 16

#define ANY_COLUMN (-1)

/* The argument "match" */
typedef enum QueryMatch
{
	MATCH_ANY,
	MATCH_ALL,
	MATCH_TYPEAHEAD
} QueryMatch;

/* What decides the meaning of a query's text.  Zeroes are the plainest. */
typedef struct QueryOptions
{
	QueryMatch match;
	int typos;		   /* from 0 to MAX_TYPOS */
	bool fold_accents; /* the index's; the 'whitespace' tokenizer ignores it */
	List *columns;	   /* the names of the index's text columns, in order */
} QueryOptions;

typedef enum QueryNodeKind
{
	QUERY_WORD,
	QUERY_PHRASE,
	QUERY_GROUP
} QueryNodeKind;

/* What a node's parent asks of it.  A phrase requires all its words. */
typedef enum QueryRole
{
	QUERY_OPTIONAL,
	QUERY_REQUIRED,
	QUERY_EXCLUDED
} QueryRole;

typedef struct QueryNode
{
	QueryNodeKind kind;
	QueryRole role;
	int repeats; /* how often a group has it; 1 in a phrase */

	/*
	 * The one text column that a word or a phrase must be in, from 0, or
	 * ANY_COLUMN.  The words of a phrase have the phrase's.
	 */
	int column;

	/* For a word.  Equal words share a pattern, wherever they stand. */
	WordPattern *pattern;
	int pattern_number; /* its place in the query's "patterns" */

	/*
	 * For a word of a phrase.  The first has 0, a stop word leaves a gap, and
	 * the parts of a compound word have the same offset.
	 */
	uint32 offset;

	List *children; /* of a phrase or a group */
} QueryNode;

typedef struct SearchQuery
{
	QueryNode *root;
	List *patterns; /* each WordPattern once, excluded ones too */

	/*
	 * With 'typeahead', all the words that were typed and not excluded, as a
	 * phrase that may have just one word.  It is no part of the tree, and is
	 * NULL if there is no such word.  A column equals what was typed if it has
	 * as many words as this has children, and matches it by words whose
	 * distance is at most DISTANCE_ACCENTS.
	 */
	QueryNode *typed;
} SearchQuery;

extern QueryMatch query_match_named(const char *name);
extern SearchQuery *query_parse(Tokenizer *tokenizer,
								const QueryOptions *options, const char *text,
								int length);
extern bool query_mentions_word(const char *word, int length, void *query);

#endif
