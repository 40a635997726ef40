/*
 * search_function.c
 *		The SQL function behind each index's _search function.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/arguments.h"
#include "geometry/columns.h"
#include "geometry/geom.h"
#include "geometry/postgis.h"
#include "geometry/window.h"
#include "words/search/kept_rows.h"
#include "words/search/search.h"

enum
{
	ARG_PART,
	ARG_QUERY,
	ARG_K,
	ARG_WITHIN,
	ARG_K1,
	ARG_B,
	ARG_DOC_TYPE,
	ARG_MATCH, /* this and the next are missing in a call by 0.1.0 */
	ARG_TYPOS
};

#define MAX_K1 1e9

static void
read_parameters(SearchRequest *search, FunctionCallInfo fcinfo)
{
	search->k1 = PG_ARGISNULL(ARG_K1) ? DEFAULT_K1 : PG_GETARG_FLOAT8(ARG_K1);
	search->b = PG_ARGISNULL(ARG_B) ? DEFAULT_B : PG_GETARG_FLOAT8(ARG_B);

	if (!(search->k1 >= 0 && search->k1 <= MAX_K1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k1 must be between 0 and %g", MAX_K1));
	if (!(search->b >= 0 && search->b <= 1))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("b must be between 0 and 1"));
	if (getBaseType(get_fn_expr_argtype(fcinfo->flinfo, ARG_DOC_TYPE)) !=
		search->index->doc_type->type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("word index %s has documents of another type",
					   derived_sql_name(search->index->derived)));
}

/* This does not even fetch a query that is stored out of line. */
static void
check_query_length(const SearchRequest *search, Datum query)
{
	Size length = toast_raw_datum_size(query) - VARHDRSZ;

	if (length > MAX_QUERY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("query is too long for word index %s",
					   derived_sql_name(search->index->derived)),
				errdetail("It has %zu bytes, and the limit is %d.", length,
						  MAX_QUERY_BYTES));
}

/* Set the search's window.  Returns false if nothing can intersect it. */
static bool
read_window(SearchRequest *search, Datum window)
{
	const WordIndex *index = search->index;
	Oid type;
	int32 srid;
	Geom geom;

	if (index->geom_column == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("word index %s has no geometry to search within",
					   derived_sql_name(index->derived)),
				errhint("Build it with geom_column =>."));
	geom_open(&geom, window);
	type = index->derived->live ? geometry_column_type(index->derived->source,
													   index->geom_column)
								: kept_rows_shape_type(index->derived);
	if (geom.is_geography != postgis_is_geography(type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("within must be of type %s for word index %s",
					   format_type_be(type), derived_sql_name(index->derived)));
	srid = declared_srid(index->derived->source, index->geom_column);
	if (srid != 0 && srid != geom.srid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("within has SRID %d, but column \"%s\" has SRID %d",
					   geom.srid, index->geom_column, srid),
				errhint("Use ST_Transform or ST_SetSRID."));

	search->window = palloc(sizeof(SearchWindow));
	search->window->geometry = geom.value;
	search->window->type = type;
	if (!index->derived->live)
		fmgr_info(postgis_function("st_intersects", 2, (Oid[]){type, type}),
				  &search->window->intersects);
	if (geom.is_geography)
	{
		/* One place may have several longitudes, which this box allows for. */
		search->window->box =
			window_value(0, (NullableDatum){geom.value, false}, NO_DISTANCE)
				.box;
		search->window->is_box = false;
		return !rect_is_empty(&search->window->box);
	}
	if (!geom_box(&geom, &search->window->box))
		return false;

	/*
	 * Without a declared SRID, PostGIS must see each row to compare them.  And
	 * only it knows what it makes of infinite corners or a stale cached box.
	 */
	search->window->is_box = srid != 0 && geom_is_rectangle(&geom) &&
							 rect_is_finite(&search->window->box) &&
							 geom_drift(&geom, &search->window->box) == 0 &&
							 word_index_covers_drift(index);
	return true;
}

static void
run_search(SearchRequest *request, text *query, int64 k, ReturnSetInfo *result)
{
	WordSearch *search = search_begin(request, query, GetActiveSnapshot());
	SearchHit hit;

	search_rank(search, k, true);
	while (search_next_hit(search, &hit))
		tuplestore_putvalues(result->setResult, result->setDesc,
							 (Datum[]){hit.doc, Float8GetDatum(hit.score)},
							 (bool[]){false, false});
	search_end(search);
}

/*
 * search(part, query, k, within, k1, b, doc) returns the k best documents with
 * their scores, under the active snapshot.  "part" names the index, and "doc"
 * only carries the type of the result.
 */
PG_FUNCTION_INFO_V1(word_search);
Datum
word_search(PG_FUNCTION_ARGS)
{
	SearchRequest search = {.index = word_index_for_query(
								required_relation(fcinfo, ARG_PART, "part"))};
	int64 k = PG_ARGISNULL(ARG_K) ? ALL_HITS : PG_GETARG_INT32(ARG_K);

	if (k < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must not be negative"));
	read_parameters(&search, fcinfo);
	if (!PG_ARGISNULL(ARG_QUERY))
		check_query_length(&search, PG_GETARG_DATUM(ARG_QUERY));
	InitMaterializedSRF(fcinfo, 0);

	if ((PG_ARGISNULL(ARG_WITHIN) ||
		 read_window(&search, PG_GETARG_DATUM(ARG_WITHIN))) &&
		!PG_ARGISNULL(ARG_QUERY) && k > 0)
		run_search(&search, PG_GETARG_TEXT_PP(ARG_QUERY), k,
				   (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
