/*
 * doc_type.c
 *		Storing and comparing the values of a document column.
 *
 * A document is stored in a form that means the same in any database: text as
 * it is, and the rest as the binary protocol sends it.  A dump by 0.1.0 has the
 * blocks as bytes, and relies on that.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "words/index/doc_type.h"
#include "words/text/column_text.h"

static bool
is_text(Oid type)
{
	return text_column_kind(type) == TEXT_COLUMN_STRING;
}

/*
 * Can this type name documents?  It must have an order, and a binary form that
 * does not depend on the client's encoding.
 */
bool
doc_type_is_supported(Oid type)
{
	type = getBaseType(type);
	if (!OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr))
		return false;
	switch (TypeCategory(type))
	{
		case TYPCATEGORY_BOOLEAN:
		case TYPCATEGORY_DATETIME:
		case TYPCATEGORY_NETWORK:
		case TYPCATEGORY_NUMERIC:
		case TYPCATEGORY_TIMESPAN:
			return true;
		default:
			return type == UUIDOID || type == BYTEAOID || is_text(type);
	}
}

/* Look up a supported type.  The result is in the current memory context. */
DocType *
doc_type_for(Oid type)
{
	DocType *doc_type = palloc0(sizeof(DocType));
	Oid function;
	bool is_varlena;

	doc_type->type = type = getBaseType(type);
	doc_type->is_text = is_text(type);
	get_typlenbyval(type, &doc_type->length, &doc_type->by_value);
	getTypeOutputInfo(type, &function, &is_varlena);
	fmgr_info(function, &doc_type->output);
	if (!doc_type->is_text)
	{
		getTypeBinaryOutputInfo(type, &function, &is_varlena);
		fmgr_info(function, &doc_type->send);
		getTypeBinaryInputInfo(type, &function, &doc_type->io_parameter);
		fmgr_info(function, &doc_type->receive);
	}

	doc_type->less_than = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;
	doc_type->order.ssup_cxt = CurrentMemoryContext;
	doc_type->order.ssup_collation = C_COLLATION_OID;
	PrepareSortSupportFromOrderingOp(doc_type->less_than, &doc_type->order);
	return doc_type;
}

/*
 * Replace the contents of "bytes" with the stored form of a document.  It may
 * leave garbage in the current memory context.
 */
void
doc_to_bytes(DocType *type, Datum doc, StringInfo bytes)
{
	bytea *value = type->is_text ? DatumGetByteaPP(doc)
								 : SendFunctionCall(&type->send, doc);

	resetStringInfo(bytes);
	appendBinaryStringInfo(bytes, VARDATA_ANY(value),
						   (int) VARSIZE_ANY_EXHDR(value));
}

/*
 * The document with this stored form, in the current memory context.  Bytes
 * that are no value of the type are an error.
 */
Datum
doc_from_bytes(DocType *type, const char *bytes, uint32 size)
{
	/* None of these types' receive functions writes to its message. */
	StringInfoData message = {unconstify(char *, bytes), (int) size, (int) size,
							  0};

	if (!type->is_text)
		return ReceiveFunctionCall(&type->receive, &message, type->io_parameter,
								   -1);
	pg_verifymbstr(bytes, (int) size, false);
	return PointerGetDatum(cstring_to_text_with_len(bytes, (int) size));
}
