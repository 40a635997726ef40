/*
 * functions.c
 *		The SQL functions behind each index's _matches and _score.
 *
 * They are right wherever they stand, since they ask the index about the one
 * document that they are given.  The plan nodes of this folder are only faster
 * ways to the same answers.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "words/table/statement.h"

/* A join may ask one call about several queries in turn. */
#define MAX_OPEN_SEARCHES 16

typedef struct OpenSearch
{
	MemoryContext context; /* holds all of this */
	SearchCall call;
	Oid role;
	WordSearch *search;
} OpenSearch;

/* What one place in a statement keeps between its calls. */
typedef struct CallSite
{
	RunningStatement *statement; /* if it is NULL, nothing is kept */
	Oid doc_type;
	bool is_fixed;	/* all calls name the same search */
	List *searches; /* the last that was used comes first */
} CallSite;

static void
close_search(OpenSearch *open)
{
	search_end(open->search);
	MemoryContextDelete(open->context);
}

/* After an error this is not called, and the abort cleans up. */
static void
close_searches(Datum arg)
{
	CallSite *site = (CallSite *) DatumGetPointer(arg);
	ListCell *cell;

	foreach(cell, site->searches)
		close_search(lfirst(cell));
	site->searches = NIL;
}

static CallSite *
call_site(FmgrInfo *function)
{
	CallSite *site = function->fn_extra;
	RunningStatement *statement;

	if (site)
		return site;
	statement = statement_owning(function->fn_mcxt);
	site = MemoryContextAllocZero(statement ? statement->estate->es_query_cxt
											: function->fn_mcxt,
								  sizeof(CallSite));
	site->statement = statement;
	site->doc_type = get_fn_expr_argtype(function, CALL_SUBJECT);
	site->is_fixed = true;
	for (int i = 0; i < CALL_SUBJECT; i++)
		site->is_fixed &= get_fn_expr_arg_stable(function, i);
	if (site->statement)
		RegisterExprContextCallback(CreateExprContext(site->statement->estate),
									close_searches, PointerGetDatum(site));
	return function->fn_extra = site;
}

static OpenSearch *
open_search(const CallSite *site, const SearchCall *call)
{
	EState *estate = site->statement ? site->statement->estate : NULL;
	MemoryContext context = AllocSetContextCreate(
		estate ? estate->es_query_cxt : CurrentMemoryContext,
		"gridindex search call", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	OpenSearch *open = palloc(sizeof(OpenSearch));
	const WordIndex *index;

	*open = (OpenSearch){.context = context,
						 .call = search_call_copy(call),
						 .role = GetUserId()};
	open->search = search_call_begin(
		&open->call, site->doc_type,
		estate ? estate->es_snapshot : GetActiveSnapshot(), &index);
	MemoryContextSwitchTo(caller);
	return open;
}

/*
 * When the list is full, the last one used gives way.  Queries that come round
 * in turn then find most of the list as they left it.
 */
static OpenSearch *
kept_search(CallSite *site, const SearchCall *call)
{
	MemoryContext caller;
	OpenSearch *open;
	ListCell *cell;

	foreach(cell, site->searches)
	{
		open = lfirst(cell);
		if (open->role != GetUserId() || !search_calls_equal(&open->call, call))
			continue;
		lfirst(cell) = linitial(site->searches);
		linitial(site->searches) = open;
		return open;
	}
	if (list_length(site->searches) == MAX_OPEN_SEARCHES)
	{
		close_search(linitial(site->searches));
		site->searches = list_delete_first(site->searches);
	}
	open = open_search(site, call);
	caller = MemoryContextSwitchTo(site->statement->estate->es_query_cxt);
	site->searches = lcons(open, site->searches);
	MemoryContextSwitchTo(caller);
	return open;
}

/* Has the statement's WordRank just returned this document for this search? */
static bool
is_current_hit(const CallSite *site, const SearchCall *call, Datum doc)
{
	const CurrentHit *current = site->statement->current;

	return current && current->doc_type->type == site->doc_type &&
		   doc_compare(current->doc_type, current->hit.doc, doc) == 0 &&
		   search_calls_equal(&current->call, call);
}

/* The document's score, or if that is not needed, 1 for a match. */
static double
judge(FunctionCallInfo fcinfo, bool needs_score)
{
	CallSite *site = call_site(fcinfo->flinfo);
	Datum doc = PG_GETARG_DATUM(CALL_SUBJECT);
	OpenSearch *open = site->is_fixed && site->searches != NIL
						   ? linitial(site->searches)
						   : NULL;
	SearchCall call;
	double score;

	if (open)
		call = open->call;
	else
		search_call_read(&call, fcinfo->args);
	if (PG_ARGISNULL(CALL_SUBJECT))
		return 0;
	if (site->statement && is_current_hit(site, &call, doc))
		return site->statement->current->hit.score;

	if (open == NULL || open->role != GetUserId())
		open = site->statement ? kept_search(site, &call)
							   : open_search(site, &call);
	score = needs_score ? search_score(open->search, doc)
						: search_matches(open->search, doc);
	if (site->statement == NULL)
		close_search(open);
	return score;
}

/*
 * matches(store_name, query, match, typos, doc) says whether a search finds a
 * document.  It is false for a null.
 */
PG_FUNCTION_INFO_V1(word_matches);
Datum
word_matches(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(judge(fcinfo, false) > 0);
}

/* score() takes the same, and returns 0 where that is false. */
PG_FUNCTION_INFO_V1(word_score);
Datum
word_score(PG_FUNCTION_ARGS)
{
	PG_RETURN_FLOAT8(judge(fcinfo, true));
}
