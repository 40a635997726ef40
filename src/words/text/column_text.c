/*
 * column_text.c
 *		The text that is indexed for a column's value.
 *
 * An array's elements, and the strings and numbers of a JSON value, become one
 * text with a zero byte after each.  No string holds such a byte, so the
 * tokenizer can tell where each ends.  Keys, Booleans and nulls are left out,
 * since they would be in nearly every row.  Row keys depend on these bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "words/text/column_text.h"

static bool
is_string(Oid type)
{
	type = getBaseType(type);
	return type == BPCHAROID || (TypeCategory(type) == TYPCATEGORY_STRING &&
								 IsBinaryCoercible(type, TEXTOID));
}

/* How to get at the text in a value of this type, or of this domain. */
TextColumnKind
text_column_kind(Oid type)
{
	Oid element = get_base_element_type(type);

	if (OidIsValid(element))
		return is_string(element) ? TEXT_COLUMN_ARRAY : TEXT_COLUMN_NONE;
	if (getBaseType(type) == JSONBOID)
		return TEXT_COLUMN_JSONB;
	return is_string(type) ? TEXT_COLUMN_STRING : TEXT_COLUMN_NONE;
}

static void
append_value(StringInfo out, const char *value, int length)
{
	appendBinaryStringInfo(out, value, length);
	appendStringInfoChar(out, '\0');
	CHECK_FOR_INTERRUPTS();
}

static void
append_elements(StringInfo out, ArrayType *array)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum element;
	bool isnull;

	while (array_iterate(iterator, &element, &isnull))
	{
		if (!isnull)
			append_value(out, VARDATA_ANY(DatumGetPointer(element)),
						 (int) VARSIZE_ANY_EXHDR(DatumGetPointer(element)));
	}
	array_free_iterator(iterator);
}

static void
append_scalars(StringInfo out, Jsonb *json)
{
	JsonbIterator *iterator = JsonbIteratorInit(&json->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token != WJB_VALUE && token != WJB_ELEM)
			continue;
		if (value.type == jbvString)
			append_value(out, value.val.string.val, value.val.string.len);
		else if (value.type == jbvNumeric)
		{
			char *digits = DatumGetCString(DirectFunctionCall1(
				numeric_out, NumericGetDatum(value.val.numeric)));

			append_value(out, digits, (int) strlen(digits));
			pfree(digits);
		}
	}
}

/*
 * The text of a value that is not null, for the tokenizer.  It may point into
 * the value, or be in the current memory context.  Its zero bytes make it unfit
 * for SQL.
 */
text *
column_text(TextColumnKind kind, Datum value)
{
	StringInfoData out;

	Assert(kind != TEXT_COLUMN_NONE);
	if (kind == TEXT_COLUMN_STRING)
		return DatumGetTextPP(value);

	initStringInfo(&out);
	appendStringInfoSpaces(&out, VARHDRSZ);
	if (kind == TEXT_COLUMN_ARRAY)
		append_elements(&out, DatumGetArrayTypeP(value));
	else
		append_scalars(&out, DatumGetJsonbP(value));
	SET_VARSIZE(out.data, out.len);
	return (text *) out.data;
}
