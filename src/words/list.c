/*
 * list.c
 *		The functions behind the word_indexes view.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "base/relation.h"
#include "derived/access.h"
#include "sync/reading.h"
#include "words/index/index.h"

static int64
stored_bytes(const Derived *derived)
{
	List *relations = derived_relations(derived);
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, relations)
		bytes += DatumGetInt64(DirectFunctionCall1(
			pg_total_relation_size, ObjectIdGetDatum(lfirst_oid(cell))));
	return bytes;
}

/* A float8[] with a weight for each text column. */
static Datum
weights_array(const Derived *derived)
{
	int count = list_length(word_index_text_columns(derived));
	double *weights = word_index_weights(derived);
	Datum *values = palloc(count * sizeof(Datum));

	for (int i = 0; i < count; i++)
		values[i] = Float8GetDatum(weights ? weights[i] : 1);
	return PointerGetDatum(construct_array(values, count, FLOAT8OID,
										   sizeof(float8), FLOAT8PASSBYVAL,
										   TYPALIGN_DOUBLE));
}

/* A row for each index that the caller may read and its snapshot sees. */
PG_FUNCTION_INFO_V1(word_index_list);
Datum
word_index_list(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *indexes = derived_list_for_query(&word_family);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, indexes)
	{
		Derived *derived = lfirst(cell);
		const char *dictionary = derived_setting(derived, DICTIONARY_SETTING);
		Datum values[] = {
			ObjectIdGetDatum(derived_part(derived, STATE_PART)),
			CStringGetTextDatum(derived_sql_name(derived)),
			CStringGetTextDatum(relation_sql_name(derived->source)),
			CStringGetTextDatum(derived_setting(derived, TOKENIZER_SETTING)),
			ObjectIdGetDatum(dictionary ? atooid(dictionary) : InvalidOid),
			Int64GetDatum(stored_bytes(derived)),
			BoolGetDatum(derived->live && !derived_staleness(derived)),
			weights_array(derived),
			BoolGetDatum(word_index_folds_accents(derived)),
			CStringGetTextDatum(derived_state_name(derived)),
		};
		bool nulls[lengthof(values)] = {
			[0] = derived_staleness(derived) != NULL, [4] = dictionary == NULL};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

static IndexContents *
contents_argument(FunctionCallInfo fcinfo)
{
	return contents_open(word_index_for_query(PG_GETARG_OID(0)),
						 GetActiveSnapshot(), NULL, NULL);
}

/* The number of documents that have a word, under the active snapshot. */
PG_FUNCTION_INFO_V1(word_index_doc_count);
Datum
word_index_doc_count(PG_FUNCTION_ARGS)
{
	IndexContents *contents = contents_argument(fcinfo);
	int64 docs = contents_documents(contents)->nonempty_docs;

	contents_close(contents);
	PG_RETURN_INT64(docs);
}

/* The number of distinct words in live rows, under the active snapshot. */
PG_FUNCTION_INFO_V1(word_index_word_count);
Datum
word_index_word_count(PG_FUNCTION_ARGS)
{
	IndexContents *contents = contents_argument(fcinfo);
	VocabularyScan *scan = vocabulary_begin(contents->segments);
	int64 occurrences = 0;
	int64 words = 0;

	for (vocabulary_seek(scan, "", 0); vocabulary_next(scan);)
		words += vocabulary_count_live(scan, &occurrences) > 0;
	contents_close(contents);
	PG_RETURN_INT64(words);
}
