/*
 * highlight_function.c
 *		The SQL function behind each index's _highlight.
 *
 * It takes the index's settings and reads none of its rows.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/arguments.h"
#include "base/compat.h"
#include "words/search/highlight.h"
#include "words/table/statement.h"

enum
{
	ARG_START_SEL = CALL_SUBJECT + 1,
	ARG_STOP_SEL,
	ARG_MAX_WORDS
};

/* A parsed query, which a statement keeps until it asks about another. */
typedef struct ParsedCall
{
	MemoryContext context; /* holds all of this */
	SearchCall call;
	Tokenizer *tokenizer;
	SearchQuery *query;
} ParsedCall;

static ParsedCall *
parse_call(const SearchCall *call, MemoryContext parent)
{
	const WordIndex *index = word_index_for_search(search_call_index(call));
	SearchRequest request = search_call_request(call, index);
	MemoryContext context = AllocSetContextCreate(parent, "gridindex highlight",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	ParsedCall *parsed = palloc(sizeof(ParsedCall));

	parsed->context = context;
	parsed->call = search_call_copy(call);
	parsed->tokenizer = tokenizer_create(index->tokenizer, index->dictionary);
	parsed->query = query_parse(
		parsed->tokenizer,
		&(QueryOptions){request.match, request.typos, index->fold_accents,
						index->text_columns},
		VARDATA_ANY(parsed->call.query), (int) VARSIZE_ANY_EXHDR(call->query));
	MemoryContextSwitchTo(caller);
	return parsed;
}

static ParsedCall *
parsed_call(FunctionCallInfo fcinfo)
{
	FmgrInfo *function = fcinfo->flinfo;
	ParsedCall *kept = function->fn_extra;
	SearchCall call;

	search_call_read(&call, fcinfo->args);
	if (statement_owning(function->fn_mcxt) == NULL)
		return parse_call(&call, CurrentMemoryContext);
	if (kept && search_calls_equal(&kept->call, &call))
		return kept;
	function->fn_extra = parse_call(&call, function->fn_mcxt);
	if (kept)
		MemoryContextDelete(kept->context);
	return function->fn_extra;
}

static HighlightOptions
read_options(FunctionCallInfo fcinfo)
{
	const char *start = optional_text(fcinfo, ARG_START_SEL);
	const char *stop = optional_text(fcinfo, ARG_STOP_SEL);
	HighlightOptions options = {start ? start : DEFAULT_START_SEL,
								stop ? stop : DEFAULT_STOP_SEL, 0};

	if (!PG_ARGISNULL(ARG_MAX_WORDS) &&
		(options.max_words = PG_GETARG_INT32(ARG_MAX_WORDS)) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_words must be at least 1"),
				errhint("Pass NULL for the whole text."));
	return options;
}

/*
 * highlight(store_name, query, match, typos, input, start_sel, stop_sel,
 * max_words) returns the input with the query's matches marked.
 */
PG_FUNCTION_INFO_V1(word_highlight);
Datum
word_highlight(PG_FUNCTION_ARGS)
{
	HighlightOptions options = read_options(fcinfo);
	ParsedCall *parsed = parsed_call(fcinfo);
	text *input;

	if (PG_ARGISNULL(CALL_SUBJECT))
		PG_RETURN_NULL();
	input = PG_GETARG_TEXT_PP(CALL_SUBJECT);
	PG_RETURN_TEXT_P(highlight_text(parsed->query, parsed->tokenizer,
									VARDATA_ANY(input),
									(int) VARSIZE_ANY_EXHDR(input), &options));
}
