/*
 * ranking.c
 *		Keeping the k best hits of a search, and returning them in order.
 *
 * All search engines hand their scored documents to this one ranking.  A top-k
 * heap holds the best hits that are known to pass the recheck.  Once it is
 * full, its worst hit turns away most of what follows.
 *
 * Where the source has a unique index on the document, a hit is rechecked as it
 * comes, since block-max pruning needs a full heap for its threshold.
 *
 * Otherwise a recheck may scan the source, so hits that need one go to a
 * tuplesort, as do all for which the heap has no room.  At the end they are
 * rechecked in batches, best first, until k have passed.  The heap takes up to
 * a quarter of work_mem, and the sort and a batch up to half each.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "words/search/documents.h"

#define FIRST_RECHECK_BATCH 16

/* What a recheck and its planning take for each hit, besides the copies
 * and a flag for each phrase. */
#define RECHECK_HIT_BYTES 512
#define RECHECK_DOC_COPIES 4

/* The columns of a hit in the sort. */
enum
{
	HIT_SCORE,
	HIT_DOC,
	HIT_IS_INSIDE,
	HIT_PASSES,
	HIT_COLUMNS
};

struct HitRanking
{
	EngineSearch *search;
	DocType *type;
	MemoryContext context;
	MemoryContext row_context; /* for ranking_add_row() */
	int missing;			   /* how many hits are still to be returned */

	/* The best hits that are known to pass, with the worst of them on top */
	binaryheap *heap;
	EngineHit *heap_hits; /* what the heap's nodes point to */
	int64 heap_room;	  /* in bytes; it closes when this is negative */

	/* The hits that the heap could not take */
	Tuplesortstate *sort; /* NULL until there is one */
	TupleTableSlot *slot;
};

/* The order of the result: best first, and ties by document. */
static int
compare_hits(const void *a, const void *b, void *doc_type)
{
	const EngineHit *left = a;
	const EngineHit *right = b;

	if (left->score != right->score)
		return left->score > right->score ? -1 : 1;
	return doc_compare(doc_type, left->doc, right->doc);
}

static int
compare_in_heap(Datum a, Datum b, void *doc_type)
{
	return compare_hits(DatumGetPointer(a), DatumGetPointer(b), doc_type);
}

/*
 * Start a ranking, in the current memory context, for a prepared search with k
 * > 0.  At most "max_hits" hits will be added.
 */
HitRanking *
ranking_begin(EngineSearch *search, int64 max_hits)
{
	HitRanking *ranking = palloc0(sizeof(HitRanking));
	int capacity = (int) Min(search->k, max_hits + 1);

	Assert(capacity > 0);
	ranking->search = search;
	ranking->type = search->index->doc_type;
	ranking->missing = search->k;
	ranking->context = CurrentMemoryContext;
	ranking->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex hit", ALLOCSET_DEFAULT_SIZES);
	ranking->heap_room = (int64) work_mem * 1024 / 4 -
						 capacity * (int64) (sizeof(EngineHit) + sizeof(Datum));
	if (ranking->heap_room < 0)
		capacity = 1; /* and even that stays unused */
	ranking->heap =
		binaryheap_allocate(capacity, compare_in_heap, ranking->type);
	ranking->heap_hits =
		palloc_extended(capacity * sizeof(EngineHit), MCXT_ALLOC_HUGE);
	return ranking;
}

/* The hit that a new one must beat, or NULL if the heap is not yet full. */
static EngineHit *
worst_hit(HitRanking *ranking)
{
	return ranking->heap->bh_size < ranking->heap->bh_space
			   ? NULL
			   : (EngineHit *) DatumGetPointer(binaryheap_first(ranking->heap));
}

/* Copy a hit into the heap, in place of "worst" unless that is NULL. */
static void
put_in_heap(HitRanking *ranking, const EngineHit *hit, EngineHit *worst)
{
	const DocType *type = ranking->type;
	EngineHit *kept =
		worst ? worst : &ranking->heap_hits[ranking->heap->bh_size];

	Assert(hit->passes);
	if (worst && !type->by_value)
	{
		ranking->heap_room +=
			(int64) GetMemoryChunkSpace(DatumGetPointer(worst->doc));
		pfree(DatumGetPointer(worst->doc));
	}
	*kept = *hit;
	kept->doc = datumCopy(hit->doc, type->by_value, type->length);
	if (!type->by_value)
		ranking->heap_room -=
			(int64) GetMemoryChunkSpace(DatumGetPointer(kept->doc));
	if (worst)
		binaryheap_replace_first(ranking->heap, PointerGetDatum(kept));
	else
		binaryheap_add(ranking->heap, PointerGetDatum(kept));
}

/* Copy a hit into the sort, whose keys give the order of compare_hits(). */
static void
put_in_sort(HitRanking *ranking, const EngineHit *hit)
{
	Datum *values;

	if (ranking->sort == NULL)
	{
		TupleDesc columns = columns_of_types(
			(Oid[]){FLOAT8OID, ranking->type->type, BOOLOID, BOOLOID},
			HIT_COLUMNS);

		ranking->slot = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
		ranking->sort = tuplesort_begin_heap(
			columns, 2, (AttrNumber[]){HIT_SCORE + 1, HIT_DOC + 1},
			(Oid[]){lookup_type_cache(FLOAT8OID, TYPECACHE_GT_OPR)->gt_opr,
					ranking->type->less_than},
			(Oid[]){InvalidOid, C_COLLATION_OID}, (bool[]){false, false},
			work_mem / 2, NULL, TUPLESORT_NONE);
	}
	CHECK_FOR_INTERRUPTS();
	values = ExecClearTuple(ranking->slot)->tts_values;
	values[HIT_SCORE] = Float8GetDatum(hit->score);
	values[HIT_DOC] = hit->doc;
	values[HIT_IS_INSIDE] = BoolGetDatum(hit->is_inside);
	values[HIT_PASSES] = BoolGetDatum(hit->passes);
	memset(ranking->slot->tts_isnull, false, HIT_COLUMNS);
	tuplesort_puttupleslot(ranking->sort, ExecStoreVirtualTuple(ranking->slot));
}

/* Keep a hit that beats "worst", unless it fails a recheck. */
static pg_noinline void
keep_hit(HitRanking *ranking, EngineHit *hit, EngineHit *worst)
{
	EngineSearch *search = ranking->search;
	MemoryContext caller;

	hit->passes = hit->is_inside && search->query.phrases == NIL;
	if (!hit->passes && search->index->docs_are_unique &&
		ranking->heap_room >= 0)
	{
		recheck_hits(search, hit, 1);
		if (!hit->passes)
			return;
	}

	caller = MemoryContextSwitchTo(ranking->context);
	if (hit->passes && ranking->heap_room >= 0)
		put_in_heap(ranking, hit, worst);
	else
		put_in_sort(ranking, hit);
	MemoryContextSwitchTo(caller);
}

/*
 * Offer a document that may be in the window.  It is copied if it is kept.
 * Returns a score below which no hit can make the top k any more, or 0.
 *
 * It may recheck the hit, so the caller must meet the terms of recheck_hits().
 */
double
ranking_add(HitRanking *ranking, Datum doc, double score, WindowOverlap overlap)
{
	EngineHit hit = {
		.doc = doc, .score = score, .is_inside = overlap == OVERLAP_INSIDE};
	EngineHit *worst = worst_hit(ranking);

	Assert(overlap != OVERLAP_NONE);
	if (worst == NULL || compare_hits(&hit, worst, ranking->type) < 0)
	{
		keep_hit(ranking, &hit, worst);
		worst = worst_hit(ranking);
	}
	return worst ? worst->score : 0;
}

/*
 * The same for a live row that is a document, unless its box misses the window.
 */
double
ranking_add_row(HitRanking *ranking, Segment *segment, uint32 row, double score)
{
	const RowEntry *entry = segment_row(segment, row);
	WindowOverlap overlap =
		search_window_overlap(ranking->search->window, &entry->box);
	MemoryContext caller;
	double threshold;

	if (overlap == OVERLAP_NONE)
		return 0;
	caller = MemoryContextSwitchTo(ranking->row_context);
	threshold = ranking_add(
		ranking, doc_from_bytes(ranking->type, entry->doc, entry->doc_size),
		score, overlap);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(ranking->row_context);
	return threshold;
}

/* Return those of some sorted hits that pass, until none is missing. */
static void
return_hits(HitRanking *ranking, const EngineHit *hits, int count)
{
	ReturnSetInfo *result = ranking->search->result;

	for (int i = 0; i < count && ranking->missing > 0; i++)
	{
		if (!hits[i].passes)
			continue;
		tuplestore_putvalues(
			result->setResult, result->setDesc,
			(Datum[]){hits[i].doc, Float8GetDatum(hits[i].score)},
			(bool[]){false, false});
		ranking->missing--;
	}
}

/* Read up to "wanted" hits, as far as a recheck fits in half of work_mem. */
static EngineHit *
read_batch(HitRanking *ranking, int64 wanted, int *count)
{
	const DocType *type = ranking->type;
	const Datum *values = ranking->slot->tts_values;
	int64 room = (int64) Min((Size) work_mem * 1024 / 2, MaxAllocSize);
	EngineHit *hits =
		palloc(Min(wanted, room / RECHECK_HIT_BYTES + 1) * sizeof(EngineHit));

	for (*count = 0; *count < wanted && room > 0 &&
					 tuplesort_gettupleslot(ranking->sort, true, false,
											ranking->slot, NULL);
		 ++*count)
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(ranking->slot);
		hits[*count] = (EngineHit){
			datumCopy(values[HIT_DOC], type->by_value, type->length),
			DatumGetFloat8(values[HIT_SCORE]),
			DatumGetBool(values[HIT_IS_INSIDE]),
			DatumGetBool(values[HIT_PASSES])};
		room -= RECHECK_HIT_BYTES +
				list_length(ranking->search->query.phrases) +
				RECHECK_DOC_COPIES * (int64) datumGetSize(values[HIT_DOC],
														  type->by_value,
														  type->length);
	}
	return hits;
}

/* Recheck the sort's hits, best first, until enough have passed. */
static void
return_from_sort(HitRanking *ranking)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex hits", ALLOCSET_DEFAULT_SIZES);
	int64 batch = Max(ranking->missing, FIRST_RECHECK_BATCH);

	tuplesort_performsort(ranking->sort);
	for (int count = 1; count > 0 && ranking->missing > 0;)
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		EngineHit *hits = read_batch(ranking, batch, &count);

		recheck_hits(ranking->search, hits, count);
		return_hits(ranking, hits, count);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(context);

		/* Each recheck may scan the source, so the batches grow. */
		batch = Min(batch * 4, PG_INT32_MAX);
	}
	MemoryContextDelete(context);
	ExecDropSingleTupleTableSlot(ranking->slot);
	tuplesort_end(ranking->sort);
}

/*
 * Put the k best hits that pass the recheck in the search's result: best first,
 * and ties by document.  The caller is connected to SPI.  The ranking is spent.
 */
void
ranking_end(HitRanking *ranking)
{
	int count = ranking->heap->bh_size;

	if (ranking->sort)
	{
		for (int i = 0; i < count; i++)
			put_in_sort(ranking, &ranking->heap_hits[i]);
		return_from_sort(ranking);
		return;
	}
	qsort_interruptible(ranking->heap_hits, count, sizeof(EngineHit),
						compare_hits, ranking->type);
	return_hits(ranking, ranking->heap_hits, count);
}
