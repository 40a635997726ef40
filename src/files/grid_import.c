/*
 * grid_import.c
 *		Reading a SpatialHadoop index into a table, with each shape once.
 *
 * SpatialHadoop drops duplicates by a reference point: a copy counts if its
 * cell holds a corner of the shape.  That loses shapes whose corner is in no
 * cell, and depends on what a version writes as a cell's rectangle.  We rely
 * only on equal records going to the same cells: a record is loaded as often as
 * the cell with the most of it has it.  That takes a sort, which the records
 * well inside one cell can skip.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "files/listing.h"
#include "files/loader.h"
#include "files/records.h"

/* The largest that PostGIS leaves to users. */
#define MAX_USER_SRID 998999

typedef struct GridImport
{
	int encoding;
	List *dialects; /* of the files so far, of which the last is being read */
	RecordParser *parser;
	ImportLoader *loader;

	/* Only in a copying index */
	Tuplesortstate *shared; /* (line, cell, file) of what cells may share */
	TupleTableSlot *shared_row;
	const PartFile *part;
	List *overlapping; /* the parts of other cells that reach into it */
} GridImport;

static void
begin_sort(GridImport *import)
{
	AttrNumber keys[] = {1, 2};
	Oid operators[] = {ByteaLessOperator, Int8LessOperator};
	Oid collations[lengthof(keys)] = {0};
	bool nulls_first[lengthof(keys)] = {0};
	TupleDesc columns = CreateTemplateTupleDesc(3);

	TupleDescInitEntry(columns, keys[0], "line", BYTEAOID, -1, 0);
	TupleDescInitEntry(columns, keys[1], "cell", INT8OID, -1, 0);
	TupleDescInitEntry(columns, 3, "file", INT4OID, -1, 0);
	import->shared_row = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	import->shared = tuplesort_begin_heap(columns, lengthof(keys), keys,
										  operators, collations, nulls_first,
										  work_mem, NULL, TUPLESORT_NONE);
}

static bool
interiors_meet(const Rect *a, const Rect *b)
{
	return a->xmin < b->xmax && b->xmin < a->xmax && a->ymin < b->ymax &&
		   b->ymin < a->ymax;
}

static List *
parts_overlapping(const PartFile *part, List *parts)
{
	List *overlapping = NIL;
	ListCell *item;

	foreach(item, parts)
	{
		PartFile *other = lfirst(item);

		if (other->cell != part->cell &&
			interiors_meet(&other->bounds, &part->bounds))
			overlapping = lappend(overlapping, other);
	}
	return overlapping;
}

/* Could another cell have a copy of this record of the current part? */
static bool
may_be_shared(const GridImport *import, const PartRecord *record)
{
	const Rect *bounds = &import->part->bounds;
	Rect box;
	ListCell *item;

	/* What has no box is copied nowhere. */
	if (!record->has_geom || !geom_box(&record->geom, &box))
		return false;
	if (!(bounds->xmin < box.xmin && box.xmax < bounds->xmax &&
		  bounds->ymin < box.ymin && box.ymax < bounds->ymax))
		return true;
	foreach(item, import->overlapping)
	{
		if (rects_intersect(&box, &((PartFile *) lfirst(item))->bounds))
			return true;
	}
	return false;
}

static void
import_record(const Line *line, const Fields *fields, void *arg)
{
	GridImport *import = arg;
	TupleTableSlot *row = import->shared_row;
	PartRecord record;

	record_parse(import->parser, llast(import->dialects), line, fields,
				 &record);
	if (import->shared == NULL || !may_be_shared(import, &record))
	{
		loader_add(import->loader, &record);
		return;
	}
	ExecClearTuple(row);
	row->tts_values[0] = CStringGetTextDatum(line->text);
	row->tts_values[1] = Int64GetDatum(import->part->cell);
	row->tts_values[2] = Int32GetDatum(list_length(import->dialects) - 1);
	memset(row->tts_isnull, false, 3);
	tuplesort_puttupleslot(import->shared, ExecStoreVirtualTuple(row));
}

/* Returns the number of records. */
static int64
import_file(GridImport *import, const char *path, RecordShape shape)
{
	Dialect *dialect = dialect_of_file(path, import->encoding, shape);

	import->dialects = lappend(import->dialects, dialect);
	return records_visit(path, import->encoding, dialect, import_record,
						 import);
}

static void
import_part(GridImport *import, const PartFile *part, List *parts,
			RecordShape shape)
{
	int64 records;

	import->part = part;
	list_free(import->overlapping);
	import->overlapping = import->shared ? parts_overlapping(part, parts) : NIL;
	records = import_file(import, part->path, shape);
	if (part->records >= 0 && records != part->records)
		ereport(
			records < part->records ? ERROR : WARNING,
			errcode(records < part->records ? ERRCODE_BAD_COPY_FILE_FORMAT
											: ERRCODE_WARNING),
			errmsg("the master gives \"%s\" %lld records, but it has %lld",
				   part->path, (long long) part->records, (long long) records),
			errhint(
				"Copy that file again.  To import it as it is, correct its number of records in the master."));
}

/*
 * Load the sorted records.  The nth of some equal lines is loaded when the
 * first cell shows an nth.
 */
static void
load_shared(GridImport *import, const char *path)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(
		import->shared_row->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex line", ALLOCSET_DEFAULT_SIZES);
	StringInfoData previous;
	int64 previous_cell = 0;
	int64 in_cell = 0;
	int64 loaded = 0;

	initStringInfo(&previous);
	tuplesort_performsort(import->shared);
	while (tuplesort_gettupleslot(import->shared, true, false, row, NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);
		Line line = {.path = path};
		PartRecord record;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		line.text = TextDatumGetCString(row->tts_values[0]);
		if (strcmp(line.text, previous.data) != 0)
		{
			resetStringInfo(&previous);
			appendStringInfoString(&previous, line.text);
			in_cell = loaded = 0;
		}
		else if (DatumGetInt64(row->tts_values[1]) != previous_cell)
			in_cell = 0;
		previous_cell = DatumGetInt64(row->tts_values[1]);

		if (++in_cell > loaded)
		{
			const Dialect *dialect =
				list_nth(import->dialects, DatumGetInt32(row->tts_values[2]));
			Fields fields = fields_split(dialect, line.text);

			record_parse(import->parser, dialect, &line, &fields, &record);
			loader_add(import->loader, &record);
			loaded++;
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}
	tuplesort_end(import->shared);
	import->shared = NULL;
}

static int
encoding_argument(FunctionCallInfo fcinfo, int position)
{
	char *name = required_text(fcinfo, position, "encoding");
	int encoding = pg_char_to_encoding(name);

	if (encoding < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown encoding \"%s\"", name));
	return encoding;
}

/*
 * grid_import(directory, table_name, shape, srid, encoding): returns the new
 * table.  Until the extension is updated, the last argument is not passed.
 */
PG_FUNCTION_INFO_V1(grid_import);
Datum
grid_import(PG_FUNCTION_ARGS)
{
	char *path = path_argument(fcinfo, 0, ROLE_PG_READ_SERVER_FILES);
	char *table_name = required_text(fcinfo, 1, "table_name");
	RecordShape shape = shape_argument(fcinfo, 2);
	GridImport import = {
		.encoding = PG_NARGS() > 4 ? encoding_argument(fcinfo, 4) : PG_UTF8};
	int32 srid = PG_ARGISNULL(3) ? 0 : PG_GETARG_INT32(3);
	PartListing listing;
	ListCell *part;

	if (srid < 0 || srid > MAX_USER_SRID)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("srid must be between 0 and %d", MAX_USER_SRID));
	listing = listing_read(path);
	import.parser = record_parser_create(srid);
	import.loader = loader_begin(table_name, shape, srid);

	if (listing.has_copies)
		begin_sort(&import);
	foreach(part, listing.parts)
		import_part(&import, lfirst(part), listing.parts, shape);
	if (listing.has_copies)
		load_shared(&import, path);

	if (listing.unplaced)
		import_file(&import, listing.unplaced, unplaced_shape(shape));
	if (loader_is_empty(import.loader))
		ereport(WARNING, errcode(ERRCODE_WARNING),
				errmsg("\"%s\" has no records", path));
	PG_RETURN_OID(loader_end(import.loader));
}
