/*
 * query_tree.c
 *		Putting the nodes of a query together, in their simplest form.
 *
 * A group whose brackets make no difference is dissolved, and a node that is
 * written again is only counted.  Most queries thus come out as one flat group,
 * and repeats cost nothing.  All these functions use up their arguments.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "words/search/query_tree.h"

static uint32 hash_node(const QueryNode *node);
static bool same_meaning(const QueryNode *a, const QueryNode *b);

typedef struct NodeSlot
{
	QueryNode *node;
	char status;
} NodeSlot;

#define SH_PREFIX siblings
#define SH_ELEMENT_TYPE NodeSlot
#define SH_KEY_TYPE QueryNode *
#define SH_KEY node
#define SH_HASH_KEY(table, key) hash_node(key)
#define SH_EQUAL(table, a, b)                                                  \
	(((a)->role == QUERY_EXCLUDED) == ((b)->role == QUERY_EXCLUDED) &&         \
	 same_meaning(a, b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static uint32
hash_node(const QueryNode *node)
{
	uint32 hash = hash_combine(murmurhash32(node->pattern_number),
							   node->column + 64 * node->offset);
	ListCell *cell;

	foreach(cell, node->children)
	{
		const QueryNode *child = lfirst(cell);

		hash = hash_combine(hash + child->role, hash_node(child));
	}
	return murmurhash32(hash);
}

static bool
same_meaning(const QueryNode *a, const QueryNode *b)
{
	if (a->kind != b->kind || a->column != b->column ||
		a->pattern != b->pattern || a->offset != b->offset ||
		list_length(a->children) != list_length(b->children))
		return false;
	for (int i = 0; i < list_length(a->children); i++)
	{
		const QueryNode *left = list_nth(a->children, i);
		const QueryNode *right = list_nth(b->children, i);

		if (left->role != right->role || left->repeats != right->repeats ||
			!same_meaning(left, right))
			return false;
	}
	return true;
}

/* Make a required node.  A phrase's offsets are made to start at 0. */
QueryNode *
query_node(QueryNodeKind kind, List *children)
{
	QueryNode *node = palloc(sizeof(QueryNode));

	*node = (QueryNode){.kind = kind,
						.role = QUERY_REQUIRED,
						.repeats = 1,
						.column = ANY_COLUMN,
						.children = children};
	if (kind == QUERY_PHRASE)
	{
		const QueryNode *first = linitial(children);

		node->column = first->column;
		for (int i = list_length(children) - 1; i >= 0; i--)
			((QueryNode *) list_nth(children, i))->offset -= first->offset;
	}
	return node;
}

/* The phrase of these words, or the only word, or NULL if there is none. */
QueryNode *
query_phrase(List *words)
{
	if (list_length(words) != 1)
		return words == NIL ? NULL : query_node(QUERY_PHRASE, words);

	QueryNode *word = linitial(words);

	list_free(words);
	word->offset = 0;
	return word;
}

static int
count_role(const QueryNode *group, QueryRole role)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, group->children)
		count += ((const QueryNode *) lfirst(cell))->role == role;
	return count;
}

/* Can a node only keep documents out? */
bool
query_only_excludes(const QueryNode *node)
{
	return node->role == QUERY_EXCLUDED ||
		   (node->kind == QUERY_GROUP &&
			count_role(node, QUERY_EXCLUDED) == list_length(node->children));
}

/*
 * Append a node to the children of a group, or append its own children if that
 * means the same.  Brackets with nothing but exclusions, which would match no
 * document, are taken to exclude from the group around them.
 */
List *
query_append(List *nodes, QueryNode *node)
{
	if (node->kind != QUERY_GROUP)
		return lappend(nodes, node);

	int count = list_length(node->children);
	bool only_excludes = count_role(node, QUERY_EXCLUDED) == count;
	bool passes_role =
		!only_excludes &&
		(count == 1 || (node->role != QUERY_REQUIRED &&
						count_role(node, QUERY_OPTIONAL) == count));
	ListCell *cell;

	if (only_excludes && node->role == QUERY_EXCLUDED)
		return nodes;
	if (!only_excludes && !passes_role &&
		!(node->role == QUERY_REQUIRED && count_role(node, QUERY_REQUIRED) > 0))
		return lappend(nodes, node);

	foreach(cell, node->children)
	{
		QueryNode *child = lfirst(cell);

		child->repeats *= node->repeats;
		if (passes_role)
			child->role = node->role;
		nodes = query_append(nodes, child);
	}
	list_free(node->children);
	pfree(node);
	return nodes;
}

/* Count each node with the first that is like it. */
static List *
merge_repeats(List *nodes)
{
	siblings_hash *seen = siblings_create(CurrentMemoryContext, 8, NULL);
	int kept = 0;
	ListCell *cell;

	foreach(cell, nodes)
	{
		QueryNode *node = lfirst(cell);
		bool found;
		QueryNode *first = siblings_insert(seen, node, &found)->node;

		if (!found)
		{
			lfirst(list_nth_cell(nodes, kept++)) = node;
			continue;
		}
		first->repeats += node->repeats;
		if (node->role == QUERY_REQUIRED)
			first->role = QUERY_REQUIRED;
		list_free_deep(node->kind == QUERY_PHRASE ? node->children : NIL);
		pfree(node);
	}
	siblings_destroy(seen);
	return list_truncate(nodes, kept);
}

/* The group of these nodes, which have their roles, or NULL if it is empty. */
QueryNode *
query_group(List *nodes)
{
	List *children = NIL;
	ListCell *cell;

	foreach(cell, nodes)
		children = query_append(children, lfirst(cell));
	list_free(nodes);
	if (list_length(children) > 1)
		children = merge_repeats(children);
	return children == NIL ? NULL : query_node(QUERY_GROUP, children);
}
