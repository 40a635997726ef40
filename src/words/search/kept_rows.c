/*
 * kept_rows.c
 *		The copy of its source's shapes that a snapshot keeps for rechecks.
 *
 * A live index rechecks shapes against its source.  A snapshot's source may
 * show other rows by now, so its build copies each row that has a shape:
 *
 *   +------------+-----------+---------------+
 *   | key bigint | doc bytea | geom geometry |
 *   +------------+-----------+---------------+
 *
 * "doc" is the document's stored form, and "key" its doc_key(), with a B-tree.
 * "geom" is a geography if the source's column is.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/command.h"
#include "base/compat.h"
#include "base/relation.h"
#include "derived/store.h"
#include "geometry/postgis.h"
#include "words/search/kept_rows.h"

enum
{
	KEPT_KEY,
	KEPT_DOC,
	KEPT_GEOM,
	KEPT_COLUMNS
};

/* The table's columns, as CREATE TABLE takes them. */
char *
kept_rows_columns(void)
{
	return psprintf("key bigint NOT NULL, doc bytea NOT NULL, geom %s.geometry",
					postgis_schema_name());
}

/* The type of the kept shapes, which is geometry or geography. */
Oid
kept_rows_shape_type(const Derived *derived)
{
	Oid table = derived_part(derived, KEPT_ROWS_PART);

	/* Version 0.1.0 kept no rows, and took only geometry. */
	return OidIsValid(table) ? get_atttype(table, KEPT_GEOM + 1)
							 : postgis_geometry_type();
}

/* Change that type, in a build that goes on to replace all rows. */
void
kept_rows_set_shape_type(const Derived *derived, Oid type)
{
	if (kept_rows_shape_type(derived) != type)
		run_sql_as_installer(
			"ALTER TABLE %s ALTER geom TYPE %s USING NULL",
			relation_sql_name(derived_part(derived, KEPT_ROWS_PART)),
			format_type_be_qualified(type));
}

/* Empty a snapshot's table inside its build, and open it for writing. */
TableWriter *
kept_rows_begin(const WordIndex *index)
{
	Oid table = derived_part(index->derived, KEPT_ROWS_PART);

	Assert(!index->derived->live);
	storage_truncate(list_make1_oid(table));
	return table_writer_open(table);
}

/*
 * Copy the shape of the row that a reader has just taken.  Garbage is left in
 * the current memory context.
 */
void
kept_rows_add(TableWriter *writer, const RowReader *reader, TupleTableSlot *row)
{
	const StringInfoData *doc = &reader->doc;
	Datum values[KEPT_COLUMNS];
	bool nulls[KEPT_COLUMNS] = {0};

	if (rect_is_empty(&reader->entry.box))
		return;
	values[KEPT_KEY] = Int64GetDatum(
		(int64) doc_key(reader->index->doc_type, doc->data, doc->len));
	values[KEPT_DOC] = bytes_to_bytea(doc->data, doc->len);
	values[KEPT_GEOM] =
		slot_getattr(row, llast_int(reader->columns), &nulls[KEPT_GEOM]);
	table_writer_insert_values(writer, values, nulls);
}

/*
 * Is this a row of the document with this stored form?  If so, get its shape.
 */
static bool
read_shape(DocType *type, const StringInfoData *doc, HeapTuple row,
		   TupleDesc columns, Datum *shape)
{
	Datum values[KEPT_COLUMNS];
	bool nulls[KEPT_COLUMNS];
	bytea *stored;

	heap_deform_tuple(row, columns, values, nulls);
	if (nulls[KEPT_DOC] || nulls[KEPT_GEOM])
		report_damaged_index();
	stored = DatumGetByteaPP(values[KEPT_DOC]);
	*shape = values[KEPT_GEOM];
	return doc_bytes_equal(type, doc->data, doc->len, VARDATA_ANY(stored),
						   VARSIZE_ANY_EXHDR(stored));
}

/*
 * Does the function ST_Intersects hold for a window and any shape of a
 * document, under the active snapshot?  The caller has opened the index for a
 * query.
 */
bool
kept_rows_intersect(const WordIndex *index, Datum doc, FmgrInfo *intersects,
					Datum window)
{
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex kept row", ALLOCSET_DEFAULT_SIZES);
	Relation table = table_open(derived_part(index->derived, KEPT_ROWS_PART),
								AccessShareLock);
	StringInfoData bytes;
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	if (RelationGetDescr(table)->natts != KEPT_COLUMNS)
		report_damaged_index();
	initStringInfo(&bytes);
	doc_to_bytes(index->doc_type, doc, &bytes);
	ScanKeyInit(
		&key, KEPT_KEY + 1, BTEqualStrategyNumber, F_INT8EQ,
		Int64GetDatum((int64) doc_key(index->doc_type, bytes.data, bytes.len)));
	scan = systable_beginscan(table,
							  word_index_btree(index->derived, KEPT_ROWS_PART),
							  true, GetActiveSnapshot(), 1, &key);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);
		Datum shape;

		CHECK_FOR_INTERRUPTS();
		found = read_shape(index->doc_type, &bytes, row,
						   RelationGetDescr(table), &shape) &&
				DatumGetBool(FunctionCall2(intersects, shape, window));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	systable_endscan(scan);
	table_close(table, NoLock);
	pfree(bytes.data);
	MemoryContextDelete(row_context);
	return found;
}
