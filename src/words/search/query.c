/*
 * query.c
 *		Parsing a search query.
 *
 *   query    item, item, ...       with white space or OR between them
 *   item     [+ or -] [column:] operand
 *   operand  (query)  |  "text"  |  chunk
 *
 * The end of the query closes all brackets and quotations.  A chunk runs to the
 * next white space or closing bracket.  A chunk or a quotation may end in
 * stars. Anywhere else, all these signs are ordinary text, so nothing is a
 * syntax error.  The tokenizer finds the words of a chunk or a quotation.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "words/search/query.h"
#include "words/search/query_tree.h"
#include "words/text/encoding.h"

/* A pattern, under a key that has all that it was made from. */
typedef struct PatternSlot
{
	const char *key;
	int number;
	char status;
} PatternSlot;

#define SH_PREFIX patterns
#define SH_ELEMENT_TYPE PatternSlot
#define SH_KEY_TYPE const char *
#define SH_KEY key
#define SH_HASH_KEY(table, key)                                                \
	hash_bytes((const uint8 *) (key), (int) strlen(key))
#define SH_EQUAL(table, a, b) (strcmp(a, b) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct QueryParser
{
	Tokenizer *tokenizer;
	const QueryOptions *options;
	const char *next;
	const char *end;
	const char *last_word; /* where it starts, with 'typeahead'; else "end" */
	SearchQuery *query;
	patterns_hash *patterns;
	MemoryContext scratch; /* lasts for a chunk or a quotation */
	List *typed;		   /* the children of the query's "typed" */
	uint32 typed_words;	   /* how many came before, stop words included */
} QueryParser;

/* What an item's brackets, sign and column say about its words. */
typedef struct QueryScope
{
	int depth;
	int column;
	bool is_excluded;
	bool is_guess; /* the words are not as they were typed, and take no typos */
} QueryScope;

/* A word of a chunk or a quotation. */
typedef struct QueryWord
{
	char *folded;
	List *lexemes; /* none for a stop word */
	bool are_parts;
	uint32 position;
	const char *end;
	bool follows_number; /* with nothing between, as in "12a" */
	bool is_prefix;
} QueryWord;

static QueryNode *parse_items(QueryParser *parser, QueryScope scope);

/* The value of the argument "match".  An unknown name is an error. */
QueryMatch
query_match_named(const char *name)
{
	static const char *const names[] = {[MATCH_ANY] = "any",
										[MATCH_ALL] = "all",
										[MATCH_TYPEAHEAD] = "typeahead"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (pg_strcasecmp(name, names[i]) == 0)
			return (QueryMatch) i;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown match \"%s\"", name),
			errhint("Use 'any', 'all' or 'typeahead'."));
}

static QueryRole
unsigned_role(const QueryParser *parser)
{
	return parser->options->match == MATCH_ANY ? QUERY_OPTIONAL
											   : QUERY_REQUIRED;
}

static void
collect_word(const WrittenWord *written, void *arg)
{
	List **words = arg;
	const QueryWord *previous = *words ? llast(*words) : NULL;
	QueryWord *word = palloc(sizeof(QueryWord));

	*word = (QueryWord){.folded = pstrdup(written->folded),
						.are_parts = written->lexemes.are_parts,
						.position = written->position,
						.end = written->end,
						.follows_number = previous &&
										  previous->end == written->start &&
										  isdigit((uint8) previous->folded[0])};
	foreach_lexeme(lexeme, written->lexemes)
		word->lexemes = lappend(word->lexemes, pstrdup(lexeme));
	*words = lappend(*words, word);
}

/* Make the node of a word, whose pattern is made if it is new. */
static QueryNode *
word_node(QueryParser *parser, QueryScope scope, const Spelling *typed,
		  const List *lexemes)
{
	MemoryContext caller = MemoryContextSwitchTo(parser->scratch);
	SearchQuery *query = parser->query;
	StringInfoData key;
	PatternSlot *slot;
	ListCell *cell;
	bool found;

	initStringInfo(&key);
	appendStringInfoChar(&key, (char) ('0' + typed->reach));
	appendStringInfoChar(&key, (char) ('0' + typed->typos));
	appendStringInfoString(&key, typed->text);
	foreach(cell, lexemes)
	{
		appendStringInfoChar(&key, ' ');
		appendStringInfoString(&key, lfirst(cell));
	}
	slot = patterns_insert(parser->patterns, key.data, &found);

	List *spellings =
		found ? NIL : spellings_of(parser->tokenizer, typed, lexemes);

	MemoryContextSwitchTo(caller);
	if (!found)
	{
		slot->key = pstrdup(key.data);
		slot->number = list_length(query->patterns);
		query->patterns = lappend(query->patterns, pattern_create(spellings));
	}
	pfree(key.data);

	QueryNode *node = query_node(QUERY_WORD, NIL);

	node->column = scope.column;
	node->pattern_number = slot->number;
	node->pattern = list_nth(query->patterns, slot->number);
	return node;
}

/* How a word may match.  In a phrase, only the last may be part of a word. */
static Spelling
spelling_as_typed(const QueryParser *parser, QueryScope scope,
				  const QueryWord *word, bool is_in_phrase)
{
	WordSpacing spacing = tokenizer_spacing(parser->tokenizer, word->folded);
	Spelling typed = {.text = word->folded};

	if (word->is_prefix ||
		(spacing == SPACING_AFTER_PARTICLES && !is_in_phrase))
		typed.reach = REACH_PREFIX;
	else if (spacing == SPACING_NONE && !is_in_phrase)
		typed.reach = REACH_INFIX;

	/* An abridged word ends in its digest, which can only be equal or not. */
	if (strlen(word->folded) > MAX_WHOLE_WORD_BYTES)
		return (Spelling){.text = word->folded};
	typed.folds_accents = parser->options->fold_accents &&
						  parser->tokenizer->kind == TOKENIZER_UNICODE;
	if (!scope.is_excluded && !scope.is_guess && spacing != SPACING_NONE)
		typed.typos = parser->options->typos;
	return typed;
}

/*
 * Append a word's nodes: none for a stop word, and one for each of its parts.
 */
static List *
append_word(QueryParser *parser, QueryScope scope, List *nodes,
			const QueryWord *word, bool is_in_phrase)
{
	Spelling typed = spelling_as_typed(parser, scope, word, is_in_phrase);
	int first = list_length(nodes);
	ListCell *cell;

	if (word->are_parts && !word->is_prefix)
	{
		foreach(cell, word->lexemes)
		{
			typed.text = lfirst(cell);
			nodes = lappend(nodes, word_node(parser, scope, &typed,
											 list_make1(lfirst(cell))));
		}
	}
	else if (word->lexemes != NIL || word->is_prefix)
		nodes = lappend(nodes, word_node(parser, scope, &typed, word->lexemes));

	for_each_from(cell, nodes, first)
	{
		QueryNode *node = lfirst(cell);

		node->offset = word->position;
		if (parser->options->match == MATCH_TYPEAHEAD && !scope.is_excluded &&
			!scope.is_guess && word->lexemes != NIL)
		{
			QueryNode *copy = query_node(QUERY_WORD, NIL);

			*copy = *node;
			copy->column = ANY_COLUMN;
			copy->offset += parser->typed_words;
			parser->typed = lappend(parser->typed, copy);
		}
	}
	CHECK_FOR_INTERRUPTS();
	return nodes;
}

/* The node for "count" words in a row, or NULL if they are all stop words. */
static QueryNode *
phrase_of(QueryParser *parser, QueryScope scope, const List *words, int first,
		  int count)
{
	List *nodes = NIL;
	int kept = 0;

	for (int i = first; i < first + count; i++)
	{
		const QueryWord *word = list_nth(words, i);

		kept += word->lexemes != NIL || word->is_prefix;
	}
	for (int i = first; i < first + count; i++)
		nodes = append_word(parser, scope, nodes, list_nth(words, i), kept > 1);
	return query_phrase(nodes);
}

/* The words of a chunk without a sign stand each for itself. */
static QueryNode *
group_of(QueryParser *parser, QueryScope scope, const List *words)
{
	List *nodes = NIL;

	for (int i = 0, count; i < list_length(words); i += count)
	{
		const QueryWord *next =
			i + 1 < list_length(words) ? list_nth(words, i + 1) : NULL;
		bool has_unit =
			next && next->follows_number &&
			tokenizer_spacing(parser->tokenizer, next->folded) == SPACING_WORDS;
		QueryNode *node;

		count = has_unit ? 2 : 1;
		if (!has_unit)
			nodes =
				append_word(parser, scope, nodes, list_nth(words, i), false);
		else if ((node = phrase_of(parser, scope, words, i, count)) != NULL)
			nodes = lappend(nodes, node);
	}
	for (int i = 0; i < list_length(nodes); i++)
	{
		QueryNode *node = list_nth(nodes, i);

		node->role = unsigned_role(parser);
		node->offset = 0;
	}
	return query_group(nodes);
}

/*
 * A stop word that is being typed may be finished, and then no indexed word
 * need start with it.  So it is only welcome, beside what the others require.
 */
static QueryNode *
add_unfinished_stop_word(QueryParser *parser, QueryScope scope, QueryNode *node,
						 QueryWord *word)
{
	QueryNode *prefix;

	word->is_prefix = true;
	prefix = query_phrase(append_word(parser, scope, NIL, word, false));
	prefix->role = QUERY_OPTIONAL;
	if (node == NULL)
		return prefix;
	node->role = QUERY_REQUIRED;
	node = query_group(list_make2(node, prefix));
	node->role = QUERY_REQUIRED;
	return node;
}

/* The QueryWords of a text, in the scratch context. */
static List *
words_of(QueryParser *parser, const char *text, int length)
{
	MemoryContext caller = MemoryContextSwitchTo(parser->scratch);
	List *words = NIL;

	tokenizer_visit_written(parser->tokenizer, text, length, collect_word,
							&words);
	MemoryContextSwitchTo(caller);
	return words;
}

/*
 * The next character can move a break in what is typed so far.  "o'm" is one
 * word and "O'Malley" two, while "4x" is two and "4x4" one.  This returns the
 * words that a text begins in that case, the last as a prefix, or NIL.
 */
static List *
words_if_continued(QueryParser *parser, const char *text, int length,
				   const List *typed)
{
	const char *last_typed = ((const QueryWord *) llast(typed))->folded;
	char *longer;

	if (list_length(typed) == 1 && strpbrk(last_typed, "'.") == NULL)
		return NIL;
	longer =
		memcpy(MemoryContextAlloc(parser->scratch, length + 1), text, length);

	/* These finish "we'll", "we're" and "4x4".  Either letter parts "o'm". */
	for (const char *next = "le0"; *next; next++)
	{
		longer[length] = *next;

		List *words = words_of(parser, longer, length + 1);
		QueryWord *last = words ? llast(words) : NULL;
		Size kept = last ? strlen(last->folded) - 1 : 0;

		if (list_length(words) == list_length(typed) || kept == 0 ||
			kept >= MAX_WHOLE_WORD_BYTES || last->folded[kept] != *next)
			continue;
		last->folded[kept] = '\0';
		last->lexemes = NIL;
		last->is_prefix = true;
		return words;
	}
	return NIL;
}

/* A node that matches what the given one does, or these words in a row. */
static QueryNode *
add_guess(QueryParser *parser, QueryScope scope, QueryNode *node,
		  const List *words)
{
	QueryRole role = node->role;
	QueryNode *guess;

	scope.is_guess = true;
	guess = phrase_of(parser, scope, words, 0, list_length(words));
	node->role = guess->role = QUERY_OPTIONAL;
	node = query_group(list_make2(node, guess));
	node->role = role;
	return node;
}

/*
 * The node for a chunk or a quotation, or NULL if it has no word to look for.
 */
static QueryNode *
parse_words(QueryParser *parser, QueryScope scope, const char *text,
			const char *end, bool is_phrase, bool is_starred)
{
	bool is_being_typed = end > parser->last_word && !scope.is_excluded;
	List *words;
	List *continued;
	QueryWord *last;
	QueryNode *node;

	for (; end > text && end[-1] == '*'; end--)
		is_starred = true;
	MemoryContextReset(parser->scratch);
	words = words_of(parser, text, (int) (end - text));
	if (words == NIL)
		return NULL;

	last = llast(words);
	if (is_starred && strlen(last->folded) > MAX_WHOLE_WORD_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a prefix in a search may have at most %d bytes",
					   MAX_WHOLE_WORD_BYTES));

	/* A word that is found inside others is found at their start too. */
	last->is_prefix =
		is_starred ||
		(is_being_typed && last->lexemes != NIL &&
		 (is_phrase ||
		  tokenizer_spacing(parser->tokenizer, last->folded) != SPACING_NONE));
	node = is_phrase ? phrase_of(parser, scope, words, 0, list_length(words))
					 : group_of(parser, scope, words);
	if (node)
		node->role = is_phrase ? QUERY_REQUIRED : unsigned_role(parser);
	if (is_being_typed && !last->is_prefix && last->lexemes == NIL)
		node = add_unfinished_stop_word(parser, scope, node, last);
	if (last->is_prefix && (continued = words_if_continued(
								parser, text, (int) (end - text), words)))
		node = add_guess(parser, scope, node, continued);
	if (!scope.is_excluded)
		parser->typed_words += last->position + 1;
	return node;
}

static bool
is_at(const QueryParser *parser, char c)
{
	return parser->next < parser->end && *parser->next == c;
}

static bool
take(QueryParser *parser, char c)
{
	bool found = is_at(parser, c);

	parser->next += found;
	return found;
}

static bool
is_space_or_end(const QueryParser *parser, const char *text)
{
	return text == parser->end ||
		   encoding_skip_space(text, parser->end) != text;
}

/* Read the name of a text column and a colon, if they come next. */
static void
parse_column(QueryParser *parser, QueryScope *scope)
{
	const List *columns = parser->options->columns;
	const char *text = parser->next;
	ListCell *cell;

	foreach(cell, columns)
	{
		const char *name = lfirst(cell);
		int length = (int) strlen(name);

		if (parser->end - text <= length || text[length] != ':' ||
			pg_strncasecmp(text, name, length) != 0 ||
			is_space_or_end(parser, text + length + 1))
			continue;
		if (list_length(columns) > 1)
			scope->column = foreach_current_index(cell);
		parser->next = text + length + 1;

		/* Two names may differ only in case. */
		if (strncmp(text, name, length) == 0)
			break;
	}
}

/* A bracket that opens within a chunk, as in "f(x)", closes there. */
static const char *
find_chunk_end(const QueryParser *parser, QueryScope scope)
{
	const char *text = parser->next;

	for (int open = 0; !is_space_or_end(parser, text);
		 text += encoding_step(text, parser->end))
	{
		open += (*text == '(') - (*text == ')');
		if (open < 0 && scope.depth > 0)
			break;
	}
	return text;
}

static QueryNode *
parse_operand(QueryParser *parser, QueryScope scope, bool is_signed)
{
	const char *text = parser->next;
	const char *end;
	bool is_starred = false;

	if (scope.depth < MAX_QUERY_BRACKETS && take(parser, '('))
	{
		QueryNode *group;

		scope.depth++;
		group = parse_items(parser, scope);
		take(parser, ')');
		if (group)
			group->role = unsigned_role(parser);
		return group;
	}
	if (!take(parser, '"'))
	{
		parser->next = find_chunk_end(parser, scope);
		return parse_words(parser, scope, text, parser->next, is_signed, false);
	}

	end = memchr(parser->next, '"', parser->end - parser->next);
	parser->next = end ? end + 1 : parser->end;
	while (take(parser, '*'))
		is_starred = true;
	return parse_words(parser, scope, text + 1, end ? end : parser->end, true,
					   is_starred);
}

/* Returns NULL if the item has no word to look for. */
static QueryNode *
parse_item(QueryParser *parser, QueryScope scope, bool *has_plus)
{
	bool has_minus;
	QueryNode *node;

	*has_plus = take(parser, '+');
	has_minus = !*has_plus && take(parser, '-');
	scope.is_excluded |= has_minus;
	parse_column(parser, &scope);
	node = parse_operand(parser, scope, *has_plus || has_minus);
	if (node && (*has_plus || has_minus))
		node->role = has_minus ? QUERY_EXCLUDED : QUERY_REQUIRED;
	return node;
}

/* Move to the next item, or return false if the brackets have no more. */
static bool
find_item(QueryParser *parser, QueryScope scope)
{
	parser->next = encoding_skip_space(parser->next, parser->end);
	return parser->next < parser->end &&
		   !(scope.depth > 0 && is_at(parser, ')'));
}

/* Read an OR that has an item after it.  Any other is a word. */
static bool
take_or(QueryParser *parser, QueryScope scope)
{
	if (!find_item(parser, scope))
		return false;

	const char *start = parser->next;

	if (take(parser, 'O') && take(parser, 'R') &&
		(is_space_or_end(parser, parser->next) || is_at(parser, '(') ||
		 is_at(parser, '"')) &&
		find_item(parser, scope))
		return true;
	parser->next = start;
	return false;
}

/*
 * Append the items that OR joins, as one node.  It is required if one of them
 * has a plus, or if each would be required.  An exclusion stays on its own.
 */
static List *
parse_alternatives(QueryParser *parser, QueryScope scope, List *nodes)
{
	List *alternatives = NIL;
	bool any_has_plus = false;
	bool all_are_required = true;
	QueryNode *node;

	do
	{
		bool has_plus;

		node = parse_item(parser, scope, &has_plus);
		if (node && query_only_excludes(node))
			nodes = lappend(nodes, node);
		else if (node)
		{
			any_has_plus |= has_plus;
			all_are_required &= node->role == QUERY_REQUIRED;
			node->role = QUERY_OPTIONAL;
			alternatives = lappend(alternatives, node);
		}
	} while (take_or(parser, scope));

	node = query_group(alternatives);
	if (node == NULL)
		return nodes;
	node->role =
		any_has_plus || all_are_required ? QUERY_REQUIRED : QUERY_OPTIONAL;
	return query_append(nodes, node);
}

static QueryNode *
parse_items(QueryParser *parser, QueryScope scope)
{
	List *nodes = NIL;

	while (find_item(parser, scope))
	{
		nodes = parse_alternatives(parser, scope, nodes);
		CHECK_FOR_INTERRUPTS();
	}
	return query_group(nodes);
}

static void
note_start(const WrittenWord *word, void *start)
{
	*(const char **) start = word->start;
}

/*
 * Parse a query of up to MAX_QUERY_BYTES into the current memory context.  The
 * tokenizer must be the index's.
 */
SearchQuery *
query_parse(Tokenizer *tokenizer, const QueryOptions *options, const char *text,
			int length)
{
	SearchQuery *query = palloc0(sizeof(SearchQuery));
	QueryParser parser = {
		.tokenizer = tokenizer,
		.options = options,
		.next = text,
		.end = text + length,
		.last_word = text + length,
		.query = query,
		.patterns = patterns_create(CurrentMemoryContext, 8, NULL),
		.scratch =
			AllocSetContextCreate(CurrentMemoryContext, "gridindex query words",
								  ALLOCSET_DEFAULT_SIZES)};

	Assert(length <= MAX_QUERY_BYTES);
	Assert(options->typos >= 0 && options->typos <= MAX_TYPOS);
	if (options->match == MATCH_TYPEAHEAD)
		tokenizer_visit_written(tokenizer, text, length, note_start,
								&parser.last_word);
	query->root = parse_items(&parser, (QueryScope){.column = ANY_COLUMN});
	if (query->root == NULL)
		query->root = query_node(QUERY_GROUP, NIL);
	query->root->role = QUERY_REQUIRED;
	if (parser.typed != NIL)
		query->typed = query_node(QUERY_PHRASE, parser.typed);

	MemoryContextDelete(parser.scratch);
	patterns_destroy(parser.patterns);
	return query;
}

/* A WordFilter: does any pattern of the SearchQuery stand for this word? */
bool
query_mentions_word(const char *word, int length, void *query)
{
	ListCell *cell;

	foreach(cell, ((const SearchQuery *) query)->patterns)
		if (pattern_distance(lfirst(cell), word, length) != NO_MATCH)
			return true;
	return false;
}
