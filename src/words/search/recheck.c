/*
 * recheck.c
 *		Testing phrases and the exact window against the source's rows.
 *
 * The index holds neither the positions of words nor exact shapes, so it can
 * only filter.  This is the refine step.  Its query runs as the caller, who may
 * read all of the source.  A snapshot has its own copy of the rows instead.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "base/relation.h"
#include "geometry/postgis.h"
#include "words/search/kept_rows.h"
#include "words/search/engine.h"

enum
{
	FOUND_DOC,
	FOUND_INTERSECTS,
	FOUND_FIRST_TEXT
};

/* A hit that must be rechecked, and which of the phrases its rows hold. */
typedef struct DoubtfulHit
{
	EngineHit *hit;
	bool *has_phrase;
} DoubtfulHit;

typedef struct RecheckBatch
{
	EngineSearch *search;
	DoubtfulHit *doubts; /* sorted by document */
	int count;
	DoubtfulHit *current; /* whose kept rows are being read */
} RecheckBatch;

static Oid
window_type(const EngineSearch *search)
{
	return search->window ? search->window->type : postgis_geometry_type();
}

static SPIPlanPtr
prepare_query(const EngineSearch *search)
{
	const WordIndex *index = search->index;
	Oid equals =
		lookup_type_cache(index->doc_type->type, TYPECACHE_EQ_OPR)->eq_opr;
	Oid schema = GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace,
								 ObjectIdGetDatum(equals));
	const char *doc = quote_identifier(index->doc_column);
	char *query = psprintf(
		"SELECT %s, %s%s%s FROM %s WHERE %s OPERATOR(%s.%s) ANY ($1)", doc,
		search->window
			? psprintf("%s.ST_Intersects(%s, $2)", postgis_schema_name(),
					   quote_identifier(index->geom_column))
			: "true",
		search->query.phrases ? ", " : "",
		search->query.phrases ? quoted_names(index->text_columns) : "",
		relation_sql_name(index->derived->source), doc,
		quote_identifier(get_namespace_name(schema)), get_opname(equals));

	/*
	 * Without a unique index the source may be scanned, and only a plan that
	 * knows the documents looks each row's up by hash.
	 */
	return SPI_prepare_cursor(
		query, 2,
		(Oid[]){get_array_type(index->doc_type->type), window_type(search)},
		index->docs_are_unique ? CURSOR_OPT_GENERIC_PLAN
							   : CURSOR_OPT_CUSTOM_PLAN);
}

static int
compare_doubts(const void *a, const void *b, void *doc_type)
{
	return doc_compare(doc_type, ((const DoubtfulHit *) a)->hit->doc,
					   ((const DoubtfulHit *) b)->hit->doc);
}

static void
find_phrases(EngineSearch *search, DoubtfulHit *doubt, Datum value)
{
	text *body = DatumGetTextPP(value);

	query_find_phrases(&search->query, search->tokenizer, VARDATA_ANY(body),
					   (int) VARSIZE_ANY_EXHDR(body), doubt->has_phrase);
}

/* Note what one row of the source shows about its document. */
static void
examine_row(TupleTableSlot *row, void *arg)
{
	RecheckBatch *recheck = arg;
	DoubtfulHit wanted = {.hit =
							  &(EngineHit){.doc = row->tts_values[FOUND_DOC]}};
	DoubtfulHit *doubt = bsearch_arg(&wanted, recheck->doubts, recheck->count,
									 sizeof(DoubtfulHit), compare_doubts,
									 recheck->search->index->doc_type);

	/* The column's collation may take more values for equal than we do. */
	if (doubt == NULL)
		return;
	doubt->hit->is_inside |= !row->tts_isnull[FOUND_INTERSECTS] &&
							 DatumGetBool(row->tts_values[FOUND_INTERSECTS]);
	for (int i = FOUND_FIRST_TEXT; i < row->tts_nvalid; i++)
	{
		if (!row->tts_isnull[i])
			find_phrases(recheck->search, doubt, row->tts_values[i]);
	}
}

static void
read_source(RecheckBatch *recheck)
{
	EngineSearch *search = recheck->search;
	DocType *type = search->index->doc_type;
	ArrayBuildState *docs =
		initArrayResult(type->type, CurrentMemoryContext, false);
	ParamListInfo parameters = makeParamList(2);
	MemoryContext caller = CurrentMemoryContext;

	qsort_interruptible(recheck->doubts, recheck->count, sizeof(DoubtfulHit),
						compare_doubts, type);
	for (int i = 0; i < recheck->count; i++)
		accumArrayResult(docs, recheck->doubts[i].hit->doc, false, type->type,
						 caller);
	parameters->params[0] = (ParamExternData){
		makeMdArrayResult(docs, 1, &recheck->count, (int[]){1}, caller, false),
		false, PARAM_FLAG_CONST, get_array_type(type->type)};
	parameters->params[1] =
		(ParamExternData){search->window ? search->window->geometry : 0,
						  search->window == NULL, 0, window_type(search)};

	if (search->recheck_plan == NULL)
		search->recheck_plan = prepare_query(search);
	visit_plan(search->recheck_plan, parameters, examine_row, recheck);
	MemoryContextSwitchTo(caller);
}

/* As examine_row(), for a row of a snapshot's copy. */
static void
examine_kept_row(const Datum *texts, int text_count, const Datum *geometry,
				 void *arg)
{
	RecheckBatch *recheck = arg;
	EngineSearch *search = recheck->search;
	EngineHit *hit = recheck->current->hit;

	if (!hit->is_inside && geometry)
		hit->is_inside = DatumGetBool(FunctionCall2(
			&search->window->intersects, *geometry, search->window->geometry));
	for (int i = 0; search->query.phrases != NIL && i < text_count; i++)
		find_phrases(search, recheck->current, texts[i]);
}

static void
read_kept_rows(RecheckBatch *recheck)
{
	for (int i = 0; i < recheck->count; i++)
	{
		recheck->current = &recheck->doubts[i];
		kept_rows_visit(recheck->search->index, recheck->current->hit->doc,
						examine_kept_row, recheck);
	}
}

/*
 * Set "passes" of each hit that does not have it yet, with at most one query on
 * the source.  The hits are of distinct documents.  The caller is connected to
 * SPI for the whole search, and the active snapshot is the one under which it
 * opened the index.  Garbage is left in the current memory context.
 */
void
recheck_hits(EngineSearch *search, EngineHit *hits, int count)
{
	RecheckBatch recheck = {.search = search,
							.doubts = palloc(count * sizeof(DoubtfulHit))};
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		if (!hits[i].passes)
			recheck.doubts[recheck.count++] = (DoubtfulHit){
				&hits[i],
				palloc0(list_length(search->query.phrases) * sizeof(bool))};
	}

	/* A snapshot that version 0.1.0 built has no copy until it is refreshed. */
	if (OidIsValid(derived_part(search->index->derived, KEPT_ROWS_PART)))
		read_kept_rows(&recheck);
	else if (recheck.count > 0)
		read_source(&recheck);

	for (DoubtfulHit *doubt = recheck.doubts;
		 doubt < recheck.doubts + recheck.count; doubt++)
	{
		doubt->hit->passes = doubt->hit->is_inside;
		foreach(cell, search->query.phrases)
			doubt->hit->passes &=
				doubt->has_phrase[foreach_current_index(cell)] !=
				((QueryClause *) lfirst(cell))->is_excluded;
	}
}
