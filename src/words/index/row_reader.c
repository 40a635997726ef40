/*
 * row_reader.c
 *		Picking what is indexed out of the source's rows.
 *
 * This is also where a row gets its key: a 64-bit hash of its document, texts
 * and box.  Keys are stored, so the hash is part of the format.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/relation.h"
#include "geometry/geom.h"
#include "geometry/postgis.h"
#include "words/index/index.h"

static bool
column_fits(const RowReader *reader, int position, Oid type)
{
	if (position == 0)
		return getBaseType(type) == reader->index->doc_type->type;
	return position <= list_length(reader->index->text_columns)
			   ? text_column_kind(type) != TEXT_COLUMN_NONE
			   : postgis_is_shape(type);
}

/*
 * Make a reader, in the current memory context, for rows that have these
 * columns.  It is an error if one that the index needs is missing or has
 * another type.
 */
RowReader *
row_reader_create(const WordIndex *index, TupleDesc columns)
{
	RowReader *reader = palloc0(sizeof(RowReader));
	List *names = word_index_source_columns(index);
	ListCell *cell;

	reader->index = index;
	reader->tokenizer = tokenizer_create(index->tokenizer, index->dictionary);
	reader->texts = palloc(list_length(index->text_columns) * sizeof(text *));
	reader->kinds = palloc(list_length(names) * sizeof(TextColumnKind));
	initStringInfo(&reader->doc);
	foreach(cell, names)
	{
		Form_pg_attribute column = find_column(columns, lfirst(cell));

		if (column == NULL ||
			!column_fits(reader, foreach_current_index(cell), column->atttypid))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("column \"%s\" of word index %s differs from the "
						   "source's",
						   (char *) lfirst(cell),
						   derived_sql_name(index->derived)),
					errhint("Run word_refresh."));
		reader->kinds[foreach_current_index(cell)] =
			text_column_kind(column->atttypid);
		reader->columns = lappend_int(reader->columns, column->attnum);
	}
	return reader;
}

static uint64
hash_more(uint64 hash, const void *bytes, Size size)
{
	return hash_bytes_extended(bytes, (int) size, hash);
}

/*
 * Make a row the current one, or return false if its document is null.  The
 * row's texts point into the slot or the current memory context, so both must
 * last while the row is in use.
 *
 * The box takes in the geometry's cached box, by which ST_Intersects goes too.
 * The key covers that box and not the geometry's bytes.
 */
bool
row_reader_take(RowReader *reader, TupleTableSlot *row)
{
	const WordIndex *index = reader->index;
	RowEntry *entry = &reader->entry;
	bool isnull;
	Datum value = slot_getattr(row, linitial_int(reader->columns), &isnull);

	if (isnull)
		return false;
	doc_to_bytes(index->doc_type, value, &reader->doc);
	*entry = (RowEntry){.key = hash_more(0, reader->doc.data, reader->doc.len),
						.box = EMPTY_RECT};

	for (int i = 0; i < list_length(index->text_columns); i++)
	{
		value =
			slot_getattr(row, list_nth_int(reader->columns, i + 1), &isnull);
		reader->texts[i] =
			isnull ? NULL : column_text(reader->kinds[i + 1], value);
		if (!isnull)
			entry->key =
				hash_more(entry->key + i, VARDATA_ANY(reader->texts[i]),
						  VARSIZE_ANY_EXHDR(reader->texts[i]));
	}

	if (index->geom_column)
		value = slot_getattr(row, llast_int(reader->columns), &isnull);
	if (index->geom_column && !isnull)
	{
		Geom geom;
		Rect box;

		geom_open(&geom, value);
		if (geom_box(&geom, &box))
		{
			box = rect_widened(&box, geom_drift(&geom, &box));
			entry->box = row_box_around(&box);
		}
	}
	entry->key = hash_more(entry->key, &entry->box, sizeof(entry->box));
	return true;
}

/* The size of the current row's texts together. */
Size
row_reader_text_bytes(const RowReader *reader)
{
	Size bytes = 0;

	for (int i = 0; i < list_length(reader->index->text_columns); i++)
		bytes += reader->texts[i] ? VARSIZE_ANY_EXHDR(reader->texts[i]) : 0;
	return bytes;
}

/* Visit the words of one of the current row's text columns. */
void
row_reader_visit(RowReader *reader, int column, TokenVisitor visit, void *arg)
{
	const text *value = reader->texts[column];

	if (value)
		tokenizer_visit(reader->tokenizer, VARDATA_ANY(value),
						(int) VARSIZE_ANY_EXHDR(value), visit, arg);
}
