/*
 * objects.c
 *		The tables and views of a word index.
 *
 * The views name their index by a text constant.  They thus
 * depend on nothing in the store, and can be restored without it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/access.h"
#include "derived/functions.h"
#include "derived/store.h"
#include "derived/views.h"
#include "geometry/columns.h"
#include "geometry/postgis.h"
#include "words/search/kept_rows.h"
#include "words/words.h"

static Form_pg_attribute
doc_column_of(const Derived *derived)
{
	return required_column(derived->source,
						   derived_setting(derived, DOC_COLUMN_SETTING));
}

/* The type that a search's "within" has: that of the geometry column. */
static Oid
within_type(const Derived *derived)
{
	const char *column = derived_setting(derived, GEOM_COLUMN_SETTING);

	return column ? geometry_column_type(derived->source, column)
				  : postgis_geometry_type();
}

static void
refuse_type(const Derived *derived, Form_pg_attribute column, const char *use,
			const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of %s has type %s, which a word index cannot "
				   "use as its %s",
				   NameStr(column->attname), relation_sql_name(derived->source),
				   format_type_be(column->atttypid), use),
			errhint("%s", hint));
}

/*
 * Raise an error unless the source, which the caller has locked, has the
 * columns that the settings name, with types that will do and a weight for
 * each.
 */
void
word_index_check_columns(const Derived *derived)
{
	List *texts = word_index_text_columns(derived);
	const char *geometry = derived_setting(derived, GEOM_COLUMN_SETTING);
	ListCell *cell;

	foreach(cell, texts)
	{
		Form_pg_attribute column =
			required_column(derived->source, lfirst(cell));

		if (text_column_kind(column->atttypid) == TEXT_COLUMN_NONE)
			refuse_type(derived, column, "text",
						"Index a generated column that casts it to text.");
	}
	if (!doc_type_is_supported(doc_column_of(derived)->atttypid))
		refuse_type(derived, doc_column_of(derived), "document",
					"Use a column of text, numbers, times or UUIDs.");
	if (geometry)
		geometry_column(derived->source, geometry);
	word_index_weights(derived);
}

/* Blocks are sized to fill pages, and would not shrink by compression. */
static void
create_table(Derived *derived, const char *role, const char *columns,
			 const char *bytes_column, const char *key)
{
	char *table = stored_part_sql_name(derived, role);
	char *index = word_index_btree_name(derived, role);

	if (!OidIsValid(derived_part(derived, role)))
	{
		storage_create_table(derived, role, columns);
		run_sql_as_installer("ALTER TABLE %s ALTER %s SET STORAGE EXTERNAL, "
							 "SET (toast_tuple_target = 4000)",
							 table, bytes_column);
	}
	if (key && !OidIsValid(get_relname_relid(index, store_schema())))
		run_sql_as_installer("CREATE INDEX %s ON %s (%s)",
							 quote_identifier(index), table, key);
}

/*
 * Create the tables that are missing.  It is called inside a build, and
 * word_index_publish() must follow.
 */
void
word_index_create_tables(Derived *derived)
{
	if (!OidIsValid(derived_part(derived, STATE_PART)))
		storage_create_table(derived, STATE_PART,
							 "format int NOT NULL, encoding text NOT NULL, "
							 "tokenizer_version text NOT NULL");
	create_table(derived, SEGMENTS_PART,
				 "segment bigint NOT NULL, summary bytea NOT NULL", "summary",
				 NULL);
	create_table(
		derived, BLOCKS_PART,
		"segment bigint NOT NULL, key bytea NOT NULL, data bytea NOT NULL",
		"data", "segment, key");
	create_table(derived, PENDING_PART,
				 "key bigint NOT NULL, is_new boolean NOT NULL, entry bytea",
				 "entry", "key, is_new");
	if (!derived->live)
	{
		create_table(derived, KEPT_ROWS_PART, kept_rows_columns(), "doc",
					 "key");
		kept_rows_set_shape_type(derived, within_type(derived));
	}
}

/* The search function cannot be replaced by one with another result type. */
static void
prepare_for_doc_type(Derived *derived, const char *doc_type)
{
	Oid view = derived_part(derived, POSTINGS_VIEW_PART);

	if (!OidIsValid(view) ||
		strcmp(column_type_sql(required_column(view, "doc")), doc_type) == 0)
		return;
	check_column_is_unused(derived, view, "doc");
	drop_function(derived, SEARCH_PART);
}

/* Format 1 had a foreign table under each view. */
static void
drop_foreign_tables(Derived *derived)
{
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		ObjectAddress object = ((Part *) lfirst(cell))->object;

		if (object.classId != RelationRelationId ||
			get_rel_relkind(object.objectId) != RELKIND_FOREIGN_TABLE)
			continue;
		derived_unwrite(derived);
		run_sql_as_installer("DROP FOREIGN TABLE %s",
							 relation_sql_name(object.objectId));
		derived->parts = foreach_delete_current(derived->parts, cell);
	}
}

/*
 * The FROM item of a view, which the planner turns into a WordScan.  A column
 * definition list can give "doc" its domain, length and collation.
 */
static char *
scan_sql(const Derived *derived, const char *role, const char *columns)
{
	return psprintf("%s.%s(%s) AS %s (word text COLLATE \"C\", %s)",
					INTERNAL_SCHEMA, role,
					quote_literal_cstr(derived->store_name), role, columns);
}

/*
 * Create or update the views, the functions and the manifest.  It is
 * called inside a build, as the index's owner.
 */
void
word_index_publish(Derived *derived)
{
	char *doc_type = column_type_sql(doc_column_of(derived));

	prepare_for_doc_type(derived, doc_type);
	publish_view(
		derived, WORDS_VIEW_PART,
		psprintf(
			"SELECT word, doc_count, total_count, postings FROM %s",
			scan_sql(derived, WORDS_VIEW_PART,
					 "doc_count bigint, total_count bigint, postings text")),
		"Each word with its counts and its (document,count) list");

	/* No word holds a space, so the id is unique. */
	publish_view(derived, POSTINGS_VIEW_PART,
				 psprintf("SELECT word, doc, count, word || ' ' || doc::text "
						  "COLLATE \"C\" AS id FROM %s",
						  scan_sql(derived, POSTINGS_VIEW_PART,
								   psprintf("doc %s, count int", doc_type))),
				 "How often each word occurs in each document");
	if (!derived_is_successor(derived))
		word_index_publish_functions(derived, doc_column_of(derived)->atttypid,
									 within_type(derived));
	if (derived->is_upgrading)
		drop_foreign_tables(derived);
	derived_mirror_access(derived, GetUserId());
	derived_write(derived);
}
