/*
 * query_tree.h
 *		Putting the nodes of a query together, in their simplest form.
 */
#ifndef GRIDINDEX_QUERY_TREE_H
#define GRIDINDEX_QUERY_TREE_H

#include "words/search/query.h"

extern QueryNode *query_node(QueryNodeKind kind, List *children);
extern QueryNode *query_phrase(List *words);
extern QueryNode *query_group(List *nodes);
extern List *query_append(List *nodes, QueryNode *node);
extern bool query_only_excludes(const QueryNode *node);

#endif
