/*
 * token_functions.c
 *		The SQL functions on words that need no index.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "words/text/partition.h"
#include "words/text/tokenizer.h"

PG_FUNCTION_INFO_V1(word_tokens);
PG_FUNCTION_INFO_V1(word_partition);

static void
return_word(const char *word, int length, uint32 position, void *arg)
{
	ReturnSetInfo *result = arg;
	Datum value = PointerGetDatum(cstring_to_text_with_len(word, length));
	bool is_null = false;

	tuplestore_putvalues(result->setResult, result->setDesc, &value, &is_null);
	pfree(DatumGetPointer(value));
}

/* word_tokens(text, tokenizer, dictionary) returns a text's words in order. */
Datum
word_tokens(PG_FUNCTION_ARGS)
{
	TokenizerKind kind =
		PG_ARGISNULL(1)
			? TOKENIZER_UNICODE
			: tokenizer_kind_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	Oid dictionary = PG_ARGISNULL(2) ? InvalidOid : PG_GETARG_OID(2);

	if (OidIsValid(dictionary) &&
		!SearchSysCacheExists1(TSDICTOID, ObjectIdGetDatum(dictionary)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("text search dictionary with OID %u does not exist",
					   dictionary));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (!PG_ARGISNULL(0))
	{
		text *input = PG_GETARG_TEXT_PP(0);

		tokenizer_visit(tokenizer_create(kind, dictionary), VARDATA_ANY(input),
						(int) VARSIZE_ANY_EXHDR(input), return_word,
						fcinfo->resultinfo);
	}
	return (Datum) 0;
}

/* word_partition(word, reducers) returns the reducer that Hadoop would pick. */
Datum
word_partition(PG_FUNCTION_ARGS)
{
	text *word = PG_GETARG_TEXT_PP(0);
	int32 reducers = PG_GETARG_INT32(1);

	if (reducers < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("reducers must be at least 1, not %d", reducers));
	PG_RETURN_INT32(partition_of_word(VARDATA_ANY(word),
									  (int) VARSIZE_ANY_EXHDR(word), reducers));
}
