/*
 * create.c
 *		word_index(): checking its arguments and reporting its result.
 */
#include "postgres.h"

#include "catalog/pg_ts_dict.h"
#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/arguments.h"
#include "base/relation.h"
#include "derived/source.h"
#include "derived/views.h"
#include "geometry/columns.h"
#include "sync/calls.h"
#include "sync/rebuild.h"
#include "words/words.h"

enum
{
	ARG_SOURCE,
	ARG_TEXT_COLUMN,
	ARG_DOC_COLUMN,
	ARG_GEOM_COLUMN,
	ARG_TOKENIZER,
	ARG_DICTIONARY,
	ARG_NAME,
	ARG_REPLACE,
	ARG_WEIGHTS,
	ARG_FOLD_ACCENTS,
	ARG_WITH_DATA
};

static List *
text_column_names(FunctionCallInfo fcinfo, bool is_array)
{
	Datum *values = &PG_GETARG_DATUM(ARG_TEXT_COLUMN);
	bool *nulls = &PG_ARGISNULL(ARG_TEXT_COLUMN);
	List *names = NIL;
	int count = 1;

	if (is_array && !nulls[0])
		deconstruct_array(DatumGetArrayTypeP(values[0]), TEXTOID, -1, false,
						  TYPALIGN_INT, &values, &nulls, &count);
	for (int i = 0; i < Max(count, 1); i++)
	{
		char *name;

		if (count == 0 || nulls[i])
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("text_column must name at least one column, and "
						   "hold no null"));
		name = TextDatumGetCString(values[i]);
		required_column(PG_GETARG_OID(ARG_SOURCE), name);
		if (names_contain(names, name))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("text_column names \"%s\" twice", name));
		names = lappend(names, name);
	}
	return names;
}

static const char *
doc_column_name(Oid source, const char *given)
{
	List *key = primary_key_names(source);

	if (given == NULL && list_length(key) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s has no one-column primary key to name its documents",
					   relation_sql_name(source)),
				errhint("Pass doc_column =>."));
	return given ? given : linitial(key);
}

static const char *
geom_column_name(Oid source, const char *given)
{
	List *names = geometry_column_names(source);

	return given == NULL && list_length(names) == 1 ? linitial(names) : given;
}

/* The numbers with commas between them, whatever extra_float_digits is. */
static char *
weights_setting(ArrayType *weights)
{
	StringInfoData setting;
	Datum *values;
	int count;

	deconstruct_array(weights, FLOAT8OID, sizeof(float8), FLOAT8PASSBYVAL,
					  TYPALIGN_DOUBLE, &values, NULL, &count);
	initStringInfo(&setting);
	for (int i = 0; i < count; i++)
		appendStringInfo(&setting, "%s%s", i > 0 ? "," : "",
						 double_to_shortest_decimal(DatumGetFloat8(values[i])));
	return setting.data;
}

static void
apply_arguments(Derived *derived, FunctionCallInfo fcinfo, bool is_array)
{
	char *tokenizer = optional_text(fcinfo, ARG_TOKENIZER);
	Oid source = derived->source;

	derived_set_setting(derived, TEXT_COLUMNS_SETTING,
						quoted_names(text_column_names(fcinfo, is_array)));
	derived_set_setting(
		derived, DOC_COLUMN_SETTING,
		doc_column_name(source, optional_text(fcinfo, ARG_DOC_COLUMN)));
	derived_set_setting(
		derived, GEOM_COLUMN_SETTING,
		geom_column_name(source, optional_text(fcinfo, ARG_GEOM_COLUMN)));
	derived_set_setting(
		derived, TOKENIZER_SETTING,
		tokenizer_kind_name(tokenizer ? tokenizer_kind_named(tokenizer)
									  : TOKENIZER_UNICODE));
	derived_set_setting(derived, DICTIONARY_SETTING,
						PG_ARGISNULL(ARG_DICTIONARY) ||
								!OidIsValid(PG_GETARG_OID(ARG_DICTIONARY))
							? NULL
							: psprintf("%u", PG_GETARG_OID(ARG_DICTIONARY)));
	derived_set_setting(
		derived, WEIGHTS_SETTING,
		PG_ARGISNULL(ARG_WEIGHTS)
			? NULL
			: weights_setting(PG_GETARG_ARRAYTYPE_P(ARG_WEIGHTS)));
	derived_set_setting(derived, KEEP_ACCENTS_SETTING,
						PG_ARGISNULL(ARG_FOLD_ACCENTS) ||
								PG_GETARG_BOOL(ARG_FOLD_ACCENTS)
							? NULL
							: "true");
	word_index_check_columns(derived);
}

/* DerivedKind.creation_call, which is the inverse of apply_arguments(). */
char *
word_index_creation_call(Derived *derived)
{
	List *columns = word_index_text_columns(derived);
	const char *weights = derived_setting(derived, WEIGHTS_SETTING);
	ObjectAddress dictionary = {TSDictionaryRelationId,
								word_index_dictionary(derived), 0};
	char *dictionary_name = getObjectIdentity(&dictionary, true);
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, columns)
		appendStringInfo(&sql, "%s%s", sql.len > 0 ? ", " : "ARRAY[",
						 quote_literal_cstr(lfirst(cell)));
	appendStringInfo(
		&sql, "], doc_column => %s, tokenizer => %s",
		quote_literal_cstr(derived_setting(derived, DOC_COLUMN_SETTING)),
		quote_literal_cstr(derived_setting(derived, TOKENIZER_SETTING)));
	if (dictionary_name)
		appendStringInfo(&sql, ", dictionary => %s",
						 quote_literal_cstr(dictionary_name));
	if (weights)
		appendStringInfo(&sql, ", weights => %s",
						 quote_literal_cstr(psprintf("{%s}", weights)));
	if (derived_setting(derived, KEEP_ACCENTS_SETTING))
		appendStringInfoString(&sql, ", fold_accents => false");
	return derived_call_sql(derived, "word_index", sql.data);
}

static Datum
create_index(FunctionCallInfo fcinfo, bool is_array)
{
	Oid source = required_relation(fcinfo, ARG_SOURCE, "source");
	char *name = optional_text(fcinfo, ARG_NAME);
	Derived *derived;
	int64 rows;

	PreventCommandIfReadOnly("word_index()");
	check_source(source);
	derived = derived_for_build(derived_kind_named(WORD_STORED_NAME, NULL),
								source, name ? name : get_rel_name(source),
								relation_can_be_followed(source),
								optional_flag(fcinfo, ARG_REPLACE),
								flag_unless_false(fcinfo, ARG_WITH_DATA));
	check_name_is_free(derived, WORDS_VIEW_PART);
	check_name_is_free(derived, POSTINGS_VIEW_PART);
	word_index_check_function_names(derived);
	apply_arguments(derived, fcinfo, is_array);

	rows = word_index_build(derived, owner_for_build(source));

	if (derived_is_unfilled(derived))
		report_unfilled(derived);
	else
		ereport(
			NOTICE,
			errmsg("%s: %lld row%s indexed%s",
				   relation_sql_name(derived_part(derived, WORDS_VIEW_PART)),
				   (long long) rows, rows == 1 ? "" : "s",
				   derived->live ? ""
								 : ", as a snapshot that word_refresh renews"));
	PG_RETURN_OID(derived_part(derived, WORDS_VIEW_PART));
}

/* word_index() with one text column.  It returns the words view. */
PG_FUNCTION_INFO_V1(word_index_of_column);
Datum
word_index_of_column(PG_FUNCTION_ARGS)
{
	return create_index(fcinfo, false);
}

/* word_index() with an array of text columns. */
PG_FUNCTION_INFO_V1(word_index_of_columns);
Datum
word_index_of_columns(PG_FUNCTION_ARGS)
{
	return create_index(fcinfo, true);
}
