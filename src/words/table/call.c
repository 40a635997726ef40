/*
 * call.c
 *		The arguments of the functions that search on the table itself.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "words/table/call.h"

static text *
text_or(NullableDatum argument, const char *otherwise)
{
	return argument.isnull ? cstring_to_text(otherwise)
						   : DatumGetTextPP(argument.value);
}

/*
 * Read the arguments before the subject.  The result points into them, or into
 * the current memory context.  A query that is too long is not even fetched.
 */
void
search_call_read(SearchCall *call, const NullableDatum *args)
{
	Size length = args[CALL_QUERY].isnull
					  ? 0
					  : toast_raw_datum_size(args[CALL_QUERY].value) - VARHDRSZ;

	call->store_name = text_or(args[CALL_STORE_NAME], "");
	if (length > MAX_QUERY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("query is too long for word index %s",
					   derived_sql_name(search_call_index(call))),
				errdetail("It has %zu bytes, and the limit is %d.", length,
						  MAX_QUERY_BYTES));
	call->query = text_or(args[CALL_QUERY], "");
	call->match = text_or(args[CALL_MATCH], "any");
	call->typos =
		args[CALL_TYPOS].isnull ? 0 : DatumGetInt32(args[CALL_TYPOS].value);
}

static text *
copy_text(const text *value)
{
	return (text *) DatumGetPointer(
		datumCopy(PointerGetDatum(value), false, -1));
}

/* A copy in the current memory context. */
SearchCall
search_call_copy(const SearchCall *call)
{
	return (SearchCall){copy_text(call->store_name), copy_text(call->query),
						copy_text(call->match), call->typos};
}

static inline bool
texts_equal(const text *a, const text *b)
{
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

bool
search_calls_equal(const SearchCall *a, const SearchCall *b)
{
	return texts_equal(a->query, b->query) && a->typos == b->typos &&
		   texts_equal(a->match, b->match) &&
		   texts_equal(a->store_name, b->store_name);
}

/* The word index that a call names.  Takes no lock, and checks no right. */
Derived *
search_call_index(const SearchCall *call)
{
	return derived_for_target(
		&word_family,
		derived_part(derived_with_store_name(text_to_cstring(call->store_name)),
					 STATE_PART));
}

/* What a call asks of its index, with BM25's defaults.  This checks it. */
SearchRequest
search_call_request(const SearchCall *call, const WordIndex *index)
{
	if (call->typos < 0 || call->typos > MAX_TYPOS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("typos must be between 0 and %d", MAX_TYPOS));
	return (SearchRequest){.index = index,
						   .match =
							   query_match_named(text_to_cstring(call->match)),
						   .typos = call->typos,
						   .k1 = DEFAULT_K1,
						   .b = DEFAULT_B};
}

/* Anyone may call the internal functions, with a document of any type. */
void
check_doc_type(const WordIndex *index, Oid type)
{
	if (!OidIsValid(type) || getBaseType(type) != index->doc_type->type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("word index %s has documents of another type",
					   derived_sql_name(index->derived)));
}

/*
 * Open a call's index, and begin its search as search_begin_for_role() does.
 * The caller is going to pass or take documents of the given type.
 */
WordSearch *
search_call_begin(const SearchCall *call, Oid doc_type, Snapshot snapshot,
				  const WordIndex **index)
{
	SearchRequest request;

	*index = word_index_for_search(search_call_index(call));
	check_doc_type(*index, doc_type);
	request = search_call_request(call, *index);
	return search_begin_for_role(&request, call->query, snapshot);
}
