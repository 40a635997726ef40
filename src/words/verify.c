/*
 * verify.c
 *		Comparing a word index with its source, for word_verify().
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/extension.h"
#include "base/relation.h"
#include "words/words.h"

#define MAX_WRONG_COUNTS 100

/* A summary that is the same for equal multisets of rows. */
typedef struct RowDigest
{
	RowReader *reader;
	int64 rows;
	uint64 key_sum;
} RowDigest;

static void
check_checksum(TupleTableSlot *row, void *verification)
{
	bytea *data = DatumGetByteaPP(row->tts_values[1]);

	if (!bytes_have_valid_checksum(VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data)))
		report_problem(verification, "damaged block",
					   TextDatumGetCString(row->tts_values[0]));
}

static void
check_checksums(Verification *check, const char *role, const char *column)
{
	char *table = relation_sql_name(derived_part(check->derived, role));

	visit_query(
		psprintf("SELECT %s || ' ' || ctid, %s FROM %s WHERE %s IS NOT NULL",
				 quote_literal_cstr(table), column, table, column),
		check_checksum, check);
}

static void
digest_row(TupleTableSlot *row, void *arg)
{
	RowDigest *digest = arg;

	if (!row_reader_take(digest->reader, row))
		return;
	digest->rows++;
	digest->key_sum += digest->reader->entry.key;
}

/* Count the live rows under the active snapshot, and add up their keys. */
uint64
word_index_sum_keys(const WordIndex *index, int64 *rows)
{
	IndexContents *contents =
		contents_open(index, GetActiveSnapshot(), NULL, NULL);
	uint64 sum = 0;
	ListCell *cell;

	*rows = 0;
	foreach(cell, contents->segments)
	{
		Segment *segment = lfirst(cell);

		*rows += live_rows(segment);
		for (uint32 row = 0; row < segment->row_count; row++)
			sum +=
				row_is_dead(segment, row) ? 0 : segment_row(segment, row)->key;
	}
	contents_close(contents);
	return sum;
}

/* Check that the index's live rows have the keys of the source's rows. */
static void
compare_rows(Verification *check, const WordIndex *index)
{
	Oid source = index->derived->source;
	List *names = word_index_source_columns(index);
	RowDigest expected = {
		.reader = row_reader_create(index, columns_named(source, names))};
	RowDigest stored = {0};

	visit_query(psprintf("SELECT %s FROM %s", quoted_names(names),
						 relation_sql_name(source)),
				digest_row, &expected);
	stored.key_sum = word_index_sum_keys(index, &stored.rows);
	if (stored.rows != expected.rows || stored.key_sum != expected.key_sum)
		report_problem(
			check, "wrong rows",
			psprintf("the index's %lld rows differ from the source's %lld",
					 (long long) stored.rows, (long long) expected.rows));
}

/* A query for the texts in a column of the row named "source". */
static char *
texts_sql(Oid source, const char *name)
{
	const char *column = quote_identifier(name);

	switch (text_column_kind(required_column(source, name)->atttypid))
	{
		case TEXT_COLUMN_ARRAY:
			return psprintf("SELECT unnest(source.%s)::text", column);
		case TEXT_COLUMN_JSONB:
			return psprintf(
				"SELECT value #>> '{}' "
				"FROM jsonb_path_query(source.%s, 'strict $.**') AS value "
				"WHERE jsonb_typeof(value) IN ('string', 'number')",
				column);
		default:
			return psprintf("SELECT source.%s::text", column);
	}
}

/* Tokenize the source anew, and report the postings that differ. */
static void
compare_counts(Verification *check, const WordIndex *index)
{
	const char *doc = quote_identifier(index->doc_column);
	StringInfoData texts;
	char *expected;
	char *stored;
	ListCell *cell;

	initStringInfo(&texts);
	foreach(cell, index->text_columns)
		appendStringInfo(&texts, "%s%s", texts.len > 0 ? " UNION ALL " : "",
						 texts_sql(index->derived->source, lfirst(cell)));

	expected = psprintf(
		"SELECT tokens.word COLLATE \"C\", source.%s%s AS doc, 1 AS weight, 0 AS example "
		"FROM %s AS source, LATERAL (%s) AS texts (body), "
		"     %s.word_tokens(texts.body, '%s', %s) AS tokens (word) "
		"WHERE source.%s IS NOT NULL",
		doc, index->doc_type->is_text ? " COLLATE \"C\"" : "",
		relation_sql_name(index->derived->source), texts.data,
		extension_schema_name(), tokenizer_kind_name(index->tokenizer),
		OidIsValid(index->dictionary) ? psprintf("'%u'", index->dictionary)
									  : "NULL",
		doc);
	stored = psprintf(
		"SELECT word, doc%s, count, 0 FROM %s",
		index->doc_type->is_text ? " COLLATE \"C\"" : "",
		relation_sql_name(derived_part(index->derived, POSTINGS_VIEW_PART)));

	report_query(
		check,
		psprintf(
			"SELECT 'wrong count', "
			"       format('%%L occurs %%s times in document %%L, but the index says %%s', word, expected, doc, stored) "
			"FROM %s ORDER BY word, doc LIMIT %d",
			differences_sql("word, doc", expected, stored), MAX_WRONG_COUNTS));
}

/*
 * Report damaged values and any difference from the source.  The caller has
 * locked the index, and all is read under the active snapshot.
 */
void
word_index_verify(Verification *check)
{
	WordIndex *index = word_index_describe(check->derived);

	check_checksums(check, SEGMENTS_PART, "summary");
	check_checksums(check, BLOCKS_PART, "data");
	check_checksums(check, PENDING_PART, "entry");
	if (check->problems > 0)
		return;

	compare_rows(check, index);

	compare_counts(check, index);
}
