/*
 * cursor.c
 *		The questions of search.h, answered from a list of all hits.
 *
 * It does not yet heed "match", "typos" or "hides_others".
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "words/search/documents.h"

typedef struct ListedHit
{
	SearchHit hit;
	bool is_allowed;
} ListedHit;

struct WordSearch
{
	MemoryContext context;
	EngineSearch engine;
	bool is_restricted;
	ListedHit *hits;
	ListedHit **by_doc;
	int count;
	int next_hit;
	int next_match;
	int64 missing;
};

WordSearch *
search_begin(const SearchRequest *request, text *query, Snapshot snapshot)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex search", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	WordSearch *search = palloc0(sizeof(WordSearch));

	search->context = context;
	search->engine = (EngineSearch){.index = request->index,
									.k1 = request->k1,
									.b = request->b,
									.window = request->window};
	search_prepare(&search->engine, query, snapshot);
	MemoryContextSwitchTo(caller);
	return search;
}

void
search_end(WordSearch *search)
{
	contents_close(search->engine.contents);
	MemoryContextDelete(search->context);
}

static int
compare_docs(const void *a, const void *b, void *type)
{
	return doc_compare(type, (*(ListedHit *const *) a)->hit.doc,
					   (*(ListedHit *const *) b)->hit.doc);
}

static void
load_hits(WordSearch *search, int64 k)
{
	DocType *type = search->engine.index->doc_type;
	ReturnSetInfo result = {0};
	MemoryContext caller;
	TupleTableSlot *slot;

	if (search->hits)
		return;
	caller = MemoryContextSwitchTo(search->context);
	result.setDesc = columns_of_types((Oid[]){type->type, FLOAT8OID}, 2);
	result.setResult = tuplestore_begin_heap(false, false, work_mem);
	search->engine.result = &result;
	search->engine.k = (int) Min(k, PG_INT32_MAX);
	SPI_connect();
	if (search->engine.index->docs_are_unique)
		search_rows(&search->engine);
	else
		search_groups(&search->engine);
	SPI_finish();

	k = tuplestore_tuple_count(result.setResult);
	search->hits = palloc(k * sizeof(ListedHit));
	search->by_doc = palloc(k * sizeof(ListedHit *));
	slot = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
	while (tuplestore_gettupleslot(result.setResult, true, false, slot))
	{
		slot_getallattrs(slot);
		search->by_doc[search->count] = &search->hits[search->count];
		search->hits[search->count++] = (ListedHit){
			{datumCopy(slot->tts_values[0], type->by_value, type->length),
			 DatumGetFloat8(slot->tts_values[1])},
			!search->is_restricted};
	}
	tuplestore_end(result.setResult);
	qsort_arg(search->by_doc, k, sizeof(ListedHit *), compare_docs, type);
	MemoryContextSwitchTo(caller);
}

static ListedHit *
find_hit(WordSearch *search, Datum doc)
{
	ListedHit *wanted = &(ListedHit){.hit.doc = doc};
	ListedHit **found;

	load_hits(search, ALL_HITS);
	found =
		bsearch_arg(&wanted, search->by_doc, search->count, sizeof(ListedHit *),
					compare_docs, search->engine.index->doc_type);
	return found ? *found : NULL;
}

void
search_restrict(WordSearch *search, bool hides_others)
{
	search->is_restricted = true;
}

void
search_allow(WordSearch *search, Datum doc)
{
	ListedHit *hit = find_hit(search, doc);

	if (hit)
		hit->is_allowed = true;
}

void
search_rank(WordSearch *search, int64 wanted, bool is_limit)
{
	search->missing = is_limit ? wanted : ALL_HITS;
	search->next_hit = 0;
	load_hits(search, Max(search->missing, 1));
}

static SearchHit *
next_allowed(WordSearch *search, int *next)
{
	while (*next < search->count)
		if (search->hits[(*next)++].is_allowed)
			return &search->hits[*next - 1].hit;
	return NULL;
}

bool
search_next_hit(WordSearch *search, SearchHit *hit)
{
	SearchHit *next =
		search->missing-- > 0 ? next_allowed(search, &search->next_hit) : NULL;

	if (next)
		*hit = *next;
	return next != NULL;
}

void
search_list(WordSearch *search)
{
	search->next_match = 0;
	load_hits(search, ALL_HITS);
}

bool
search_next_match(WordSearch *search, Datum *doc)
{
	SearchHit *next = next_allowed(search, &search->next_match);

	if (next)
		*doc = next->doc;
	return next != NULL;
}

int64
search_count(WordSearch *search)
{
	int64 count = 0;

	load_hits(search, ALL_HITS);
	for (int next = 0; next_allowed(search, &next);)
		count++;
	return count;
}

double
search_estimate(WordSearch *search, double *all_documents)
{
	*all_documents = (double) documents_count(search->engine.contents);
	load_hits(search, ALL_HITS);
	return search->count;
}

bool
search_matches(WordSearch *search, Datum doc)
{
	return search_score(search, doc) > 0;
}

double
search_score(WordSearch *search, Datum doc)
{
	ListedHit *hit = find_hit(search, doc);

	return hit && hit->is_allowed ? hit->hit.score : 0;
}
