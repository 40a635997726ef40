/*
 * within.c
 *		Keeping to the documents that intersect a search's window.
 *
 * The index holds boxes and no exact shapes, so it filters in two steps, by the
 * box of a group of documents and by those of a document's rows.  What these do
 * not settle is refined by a query on the source.  It runs as the caller, who
 * may read those rows.  A snapshot has its own copy of the shapes instead.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "base/relation.h"
#include "geometry/postgis.h"
#include "words/search/kept_rows.h"
#include "words/search/engine.h"

/* The hits that must be rechecked, sorted by document. */
typedef struct RecheckBatch
{
	const SearchRequest *request;
	RankedHit **doubts;
	int count;
} RecheckBatch;

/* A palloc'd bitmap of the documents that their groups' boxes leave. */
uint64 *
within_docs_near(WordSearch *search)
{
	const DocumentMap *map = search->map;
	uint64 *near = palloc0(bitmap_bytes(map->end));

	for (int i = 0; i < map->segment_count; i++)
		segment_mark_docs_near(map->segments[i], &search->request.window->box,
							   near + map->firsts[i] / 64);
	for (uint32 i = 0; i < map->part_count; i++)
		if (bit_is_set(near, map->parts[i].number))
			set_bit(near, first_joint(map) + map->parts[i].joint);
	return near;
}

/* The greatest overlap among the live rows that a segment has of a document. */
static WindowOverlap
overlap_of_rows(const WordSearch *search, uint32 number)
{
	const SearchWindow *window = search->request.window;
	int place = documents_segment_of(search->map, number);
	Segment *segment = search->map->segments[place];
	DocEntry doc = {.first_row = number - search->map->firsts[place],
					.row_count = 1};
	WindowOverlap overlap = OVERLAP_NONE;

	if (segment->doc_count != segment->row_count)
		doc = documents_entry(search->map, number);
	for (uint32 row = doc.first_row; row < doc.first_row + doc.row_count; row++)
	{
		const Rect *box = &segment_row(segment, row)->box;

		if (row_is_dead(segment, row) || rect_is_empty(box) ||
			!rects_intersect(box, &window->box))
			continue;
		if (window->is_box && rect_contains(&window->box, box))
			return OVERLAP_INSIDE;
		overlap = OVERLAP_MAYBE;
	}
	return overlap;
}

/* What the boxes of a document's rows say: the most that any of them does. */
WindowOverlap
within_overlap(WordSearch *search, uint32 doc)
{
	const DocumentMap *map = search->map;
	WindowOverlap best = OVERLAP_NONE;

	if (doc < first_joint(map))
		return overlap_of_rows(search, doc);
	for (uint32 part = map->joints[doc - first_joint(map)].first_part;
		 part != NO_DOCUMENT && best != OVERLAP_INSIDE;
		 part = map->parts[part].next)
	{
		WindowOverlap overlap =
			overlap_of_rows(search, map->parts[part].number);

		best = Max(best, overlap);
	}
	return best;
}

static SPIPlanPtr
prepare_query(const SearchRequest *request)
{
	const WordIndex *index = request->index;
	Oid equals =
		lookup_type_cache(index->doc_type->type, TYPECACHE_EQ_OPR)->eq_opr;
	Oid schema = GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace,
								 ObjectIdGetDatum(equals));
	const char *doc = quote_identifier(index->doc_column);
	char *query = psprintf(
		"SELECT %s, %s.ST_Intersects(%s, $2) FROM %s "
		"WHERE %s OPERATOR(%s.%s) ANY ($1)",
		doc, postgis_schema_name(), quote_identifier(index->geom_column),
		relation_sql_name(index->derived->source), doc,
		quote_identifier(get_namespace_name(schema)), get_opname(equals));

	/*
	 * Without a unique index the source may be scanned, and only a plan that
	 * knows the documents looks each row's up by hash.
	 */
	return SPI_prepare_cursor(
		query, 2,
		(Oid[]){get_array_type(index->doc_type->type), request->window->type},
		index->docs_are_unique ? CURSOR_OPT_GENERIC_PLAN
							   : CURSOR_OPT_CUSTOM_PLAN);
}

static int
compare_doubts(const void *a, const void *b, void *doc_type)
{
	return doc_compare(doc_type, (*(RankedHit *const *) a)->hit.doc,
					   (*(RankedHit *const *) b)->hit.doc);
}

/* Note what one row of that query shows about its document. */
static void
examine_row(TupleTableSlot *row, void *arg)
{
	RecheckBatch *recheck = arg;
	RankedHit *wanted = &(RankedHit){.hit.doc = row->tts_values[0]};
	RankedHit **doubt = bsearch_arg(&wanted, recheck->doubts, recheck->count,
									sizeof(RankedHit *), compare_doubts,
									recheck->request->index->doc_type);

	/* The column's collation may take more values for equal than we do. */
	if (doubt && !row->tts_isnull[1] && DatumGetBool(row->tts_values[1]))
		(*doubt)->is_inside = true;
}

static void
read_source(RecheckBatch *recheck)
{
	const SearchWindow *window = recheck->request->window;
	DocType *type = recheck->request->index->doc_type;
	ArrayBuildState *docs =
		initArrayResult(type->type, CurrentMemoryContext, false);
	ParamListInfo parameters = makeParamList(2);

	qsort_interruptible(recheck->doubts, recheck->count, sizeof(RankedHit *),
						compare_doubts, type);
	for (int i = 0; i < recheck->count; i++)
		accumArrayResult(docs, recheck->doubts[i]->hit.doc, false, type->type,
						 CurrentMemoryContext);
	parameters->params[0] = (ParamExternData){
		makeMdArrayResult(docs, 1, &recheck->count, (int[]){1},
						  CurrentMemoryContext, false),
		false, PARAM_FLAG_CONST, get_array_type(type->type)};
	parameters->params[1] =
		(ParamExternData){window->geometry, false, 0, window->type};

	SPI_connect();
	visit_plan(prepare_query(recheck->request), parameters, examine_row,
			   recheck);
	SPI_finish();
}

/*
 * Settle "is_inside" for some hits of distinct documents, of which at least one
 * lacks it, with at most one query on the source.  The active snapshot is the
 * one under which the index was opened.
 */
void
within_recheck(WordSearch *search, RankedHit *hits, int count)
{
	SearchRequest *request = &search->request;
	MemoryContext caller = MemoryContextSwitchTo(search->doc_context);
	RecheckBatch recheck = {request, palloc(count * sizeof(RankedHit *)), 0};

	for (int i = 0; i < count; i++)
		if (!hits[i].is_inside)
			recheck.doubts[recheck.count++] = &hits[i];
	if (request->index->derived->live)
		read_source(&recheck);
	else
		for (int i = 0; i < recheck.count; i++)
			recheck.doubts[i]->is_inside = kept_rows_intersect(
				request->index, recheck.doubts[i]->hit.doc,
				&request->window->intersects, request->window->geometry);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->doc_context);
}
