/*
 * changes.c
 *		The row changes that a statement made to a source.
 *
 * Only row positions are logged, in a tuplestore.  Like the server's own queue
 * of AFTER triggers, we rely on no one removing a row version that our
 * transaction created or deleted.  Changes that other transactions made come
 * from a journal, and are logged as images of the rows instead.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "base/relation.h"
#include "base/table_writer.h"
#include "base/virtual_columns.h"
#include "derived/derived.h"
#include "sync/changes.h"

enum
{
	ENTRY_TABLE,
	ENTRY_OLD_ROW,
	ENTRY_NEW_ROW,
	ENTRY_OLD_IMAGE,
	ENTRY_NEW_IMAGE,
	ENTRY_COLUMNS
};

/* The tuplestore's second read pointer stays at the first selected entry. */
#define READ_POINTER 0
#define START_POINTER 1

/*
 * The entries from "first" up to the next run's came from one command and one
 * subtransaction.
 */
typedef struct CommandRun
{
	int64 first;
	SubTransactionId subtransaction;
	CommandId command;
	bool aborted;
} CommandRun;

/* Where a logged table's rows were, which a rewrite would change. */
typedef struct LoggedTable
{
	Oid relid;
	Oid file;
} LoggedTable;

/* Fetches rows of the source or of one of its partitions. */
typedef struct TableReader
{
	Relation table;
	AttrMap *to_source;
	TupleTableSlot *slots[2];
} TableReader;

struct ChangeLog
{
	Oid source;
	MemoryContext context;
	TupleDesc entry_columns;
	Tuplestorestate *entries;
	int64 length;
	List *runs;
	List *tables; /* LoggedTables, the latest first */

	/* Reading */
	MemoryContext reading_context;
	TupleTableSlot *entry;
	int64 position;
	int64 start; /* of the entries that are being read */
	int64 end;
	int run;
	TupleDesc columns;
	List *readers;
	TupleTableSlot *rows[2];
	ExprContext *virtual_context;
	ExprState **virtual_columns; /* NULL if the source has none */
};

/* In the current memory context, which the caller deletes in the end. */
ChangeLog *
changes_create(Oid source)
{
	ChangeLog *log = palloc0(sizeof(ChangeLog));
	const Oid types[ENTRY_COLUMNS] = {OIDOID, TIDOID, TIDOID, RECORDOID,
									  RECORDOID};

	log->source = source;
	log->context = CurrentMemoryContext;
	log->entry_columns = CreateTemplateTupleDesc(ENTRY_COLUMNS);
	for (int i = 0; i < ENTRY_COLUMNS; i++)
		TupleDescInitEntry(log->entry_columns, (AttrNumber) (i + 1), NULL,
						   types[i], -1, 0);

	/* Images then keep their alignment, and are read in place. */
	for (int i = ENTRY_OLD_IMAGE; i <= ENTRY_NEW_IMAGE; i++)

	{
		TupleDescAttr(log->entry_columns, i)->attstorage = TYPSTORAGE_PLAIN;
		note_changed_column(log->entry_columns, i);
	}
	log->entries = tuplestore_begin_heap(false, false, work_mem);
	tuplestore_alloc_read_pointer(log->entries, EXEC_FLAG_REWIND);
	return log;
}

static Oid
file_of(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode,
						   ObjectIdGetDatum(relid));
}

static LoggedTable *
logged_table(const ChangeLog *log, Oid relid)
{
	ListCell *cell;

	foreach(cell, log->tables)
	{
		if (((LoggedTable *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Log the positions in "table" of a row's old and new version, either of which
 * may be NULL.  The active snapshot is that of the statement that wrote them.
 * Returns whether another command wrote the entry before.
 */
bool
changes_append(ChangeLog *log, Oid table, ItemPointer old_row,
			   ItemPointer new_row)
{
	MemoryContext caller = MemoryContextSwitchTo(log->context);
	CommandRun now = {log->length, GetCurrentSubTransactionId(),
					  GetActiveSnapshot()->curcid, false};
	CommandRun *last = log->runs != NIL ? llast(log->runs) : NULL;
	bool starts_run = last == NULL ||
					  last->subtransaction != now.subtransaction ||
					  last->command != now.command;

	Assert(old_row || new_row);
	if (starts_run)
		log->runs =
			lappend(log->runs, memcpy(palloc(sizeof(now)), &now, sizeof(now)));
	if (logged_table(log, table) == NULL)
	{
		LoggedTable *logged = palloc(sizeof(LoggedTable));

		*logged = (LoggedTable){table, file_of(table)};
		log->tables = lcons(logged, log->tables);
	}
	MemoryContextSwitchTo(caller);

	tuplestore_putvalues(
		log->entries, log->entry_columns,
		(Datum[ENTRY_COLUMNS]){ObjectIdGetDatum(table),
							   PointerGetDatum(old_row),
							   PointerGetDatum(new_row)},
		(bool[]){false, old_row == NULL, new_row == NULL, true, true});
	log->length++;
	return starts_run;
}

/*
 * Log the insertion or deletion of a row that has the source's columns, given
 * as a composite value.  Such a log holds nothing else.
 */
void
changes_append_image(ChangeLog *log, Datum image, bool is_new)
{
	if (log->runs == NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(log->context);

		log->runs = list_make1(palloc0(sizeof(CommandRun)));
		MemoryContextSwitchTo(caller);
	}
	tuplestore_putvalues(log->entries, log->entry_columns,
						 (Datum[]){0, 0, 0, image, image},
						 (bool[]){true, true, true, is_new, !is_new});
	log->length++;
}

/* The number of entries, those of aborted subtransactions included. */
int64
changes_length(const ChangeLog *log)
{
	return log->length;
}

/*
 * Skip the entries of an aborted subtransaction, and of all later ones, which
 * are its children.
 */
void
changes_roll_back(ChangeLog *log, SubTransactionId aborted)
{
	for (int i = list_length(log->runs) - 1; i >= 0; i--)
	{
		CommandRun *run = list_nth(log->runs, i);

		if (run->subtransaction < aborted)
			break;
		run->aborted = true;
	}
}

static void
prepare_virtual_columns(ChangeLog *log)
{
	Relation source;

	if (!has_virtual_columns(log->columns))
		return;
	source = table_open(log->source, NoLock);
	log->virtual_context = CreateStandaloneExprContext();
	log->virtual_columns = virtual_columns_prepare(source);
	table_close(source, NoLock);
}

static int
run_at(const ChangeLog *log, int64 position)
{
	int low = 0;

	for (int high = list_length(log->runs) - 1; low < high;)
	{
		int middle = high - (high - low) / 2;

		if (((CommandRun *) list_nth(log->runs, middle))->first <= position)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/*
 * The end of the entries from "start" on that one command wrote, and which one.
 */
int64
changes_end_of_command(const ChangeLog *log, int64 start, CommandId *command)
{
	int run = run_at(log, start);

	*command = ((CommandRun *) list_nth(log->runs, run))->command;
	return run + 1 < list_length(log->runs)
			   ? ((CommandRun *) list_nth(log->runs, run + 1))->first
			   : log->length;
}

/*
 * Choose the entries to read, until changes_release().  What reading allocates
 * goes in the current memory context, which must last as long.
 */
void
changes_select(ChangeLog *log, int64 start, int64 end)
{
	Assert(start < end && end <= log->length);
	if (start < log->start)
	{
		tuplestore_rescan(log->entries);
		log->start = 0;
	}
	else
		tuplestore_copy_read_pointer(log->entries, START_POINTER, READ_POINTER);
	tuplestore_skiptuples(log->entries, start - log->start, true);
	tuplestore_copy_read_pointer(log->entries, READ_POINTER, START_POINTER);
	log->start = start;
	log->end = end;

	log->reading_context = CurrentMemoryContext;
	log->readers = NIL;
	log->entry =
		MakeSingleTupleTableSlot(log->entry_columns, &TTSOpsMinimalTuple);
	log->columns = relation_columns(log->source);
	for (size_t i = 0; i < lengthof(log->rows); i++)
		log->rows[i] = MakeSingleTupleTableSlot(log->columns, &TTSOpsVirtual);
	prepare_virtual_columns(log);
}

/* Start reading from the first of the selected entries. */
void
changes_rewind(ChangeLog *log)
{
	tuplestore_copy_read_pointer(log->entries, START_POINTER, READ_POINTER);
	log->position = log->start;
	log->run = run_at(log, log->start);
}

/* The columns of the rows that changes_next() returns.  They are the log's. */
TupleDesc
changes_columns(const ChangeLog *log)
{
	return log->columns;
}

static TableReader *
reader_of(ChangeLog *log, Oid relid)
{
	MemoryContext caller;
	TableReader *reader;
	ListCell *cell;

	foreach(cell, log->readers)
	{
		reader = lfirst(cell);
		if (RelationGetRelid(reader->table) == relid)
			return reader;
	}

	/* Anyone can put our trigger on a table of their own. */
	if (relid != log->source &&
		!list_member_oid(derived_partition_ancestors(relid), log->source))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("table \"%s\" is not part of \"%s\"",
					   get_rel_name(relid), get_rel_name(log->source)));

	/* A nested statement can rewrite a partition that the outer one does not
	 * use. */
	if (file_of(relid) != logged_table(log, relid)->file)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg(
				"cannot rewrite or drop a partition of %s while a statement is writing it",
				relation_sql_name(log->source)));

	caller = MemoryContextSwitchTo(log->reading_context);
	reader = palloc(sizeof(TableReader));
	reader->table = table_open(relid, NoLock);
	reader->to_source =
		attribute_map_by_name(RelationGetDescr(reader->table), log->columns);
	for (size_t i = 0; i < lengthof(reader->slots); i++)
		reader->slots[i] = table_slot_create(reader->table, NULL);
	log->readers = lcons(reader, log->readers);
	MemoryContextSwitchTo(caller);
	return reader;
}

static TupleTableSlot *
fetch_row(ChangeLog *log, TableReader *reader, int entry_column)
{
	TupleTableSlot *stored = reader->slots[entry_column - ENTRY_OLD_ROW];
	TupleTableSlot *row = log->rows[entry_column - ENTRY_OLD_ROW];

	if (log->entry->tts_isnull[entry_column])
		return NULL;
	if (!table_tuple_fetch_row_version(
			reader->table,
			(ItemPointer) DatumGetPointer(log->entry->tts_values[entry_column]),
			SnapshotAny, stored))
		elog(ERROR, "could not fetch a changed row of \"%s\"",
			 RelationGetRelationName(reader->table));
	execute_attr_map_slot(reader->to_source, stored, row);

	for (int i = 0; log->virtual_columns && i < log->columns->natts; i++)
		row->tts_values[i] = virtual_columns_getattr(
			log->virtual_columns, log->virtual_context, row,
			(AttrNumber) (i + 1), &row->tts_isnull[i]);
	return row;
}

static TupleTableSlot *
unpack_image(ChangeLog *log, int entry_column)
{
	TupleTableSlot *row = log->rows[entry_column - ENTRY_OLD_IMAGE];

	if (log->entry->tts_isnull[entry_column])
		return NULL;
	ExecStoreHeapTupleDatum(log->entry->tts_values[entry_column], row);
	return row;
}

static bool
next_entry(ChangeLog *log)
{
	MemoryContext caller = MemoryContextSwitchTo(log->reading_context);
	bool found = false;

	while (!found && log->position < log->end)
	{
		CHECK_FOR_INTERRUPTS();
		if (!tuplestore_gettupleslot(log->entries, true, false, log->entry))
			elog(ERROR, "a log of changes ended early");
		while (log->run + 1 < list_length(log->runs) &&
			   ((CommandRun *) list_nth(log->runs, log->run + 1))->first <=
				   log->position)
			log->run++;
		log->position++;
		found = !((CommandRun *) list_nth(log->runs, log->run))->aborted;
	}
	MemoryContextSwitchTo(caller);
	return found;
}

/*
 * Read the next change, in the order in which they were made, or return false.
 * The writer still has its locks on the tables.
 */
bool
changes_next(ChangeLog *log, RowChange *change)
{
	TableReader *reader;

	if (!next_entry(log))
		return false;
	slot_getallattrs(log->entry);
	if (log->entry->tts_isnull[ENTRY_TABLE])
	{
		change->old_row = unpack_image(log, ENTRY_OLD_IMAGE);
		change->new_row = unpack_image(log, ENTRY_NEW_IMAGE);
		return true;
	}
	if (log->virtual_context)
		ResetExprContext(log->virtual_context);
	reader =
		reader_of(log, DatumGetObjectId(log->entry->tts_values[ENTRY_TABLE]));
	change->old_row = fetch_row(log, reader, ENTRY_OLD_ROW);
	change->new_row = fetch_row(log, reader, ENTRY_NEW_ROW);
	return true;
}

/* False only for an update that left the column's bytes as they were. */
bool
change_touches(const RowChange *change, AttrNumber column)
{
	return !change->old_row || !change->new_row ||
		   !slot_values_equal(change->old_row, change->new_row, column);
}

/* Does any change bring a new row?  This leaves the log to be rewound. */
bool
changes_add_rows(ChangeLog *log)
{
	RowChange change;

	changes_rewind(log);
	while (changes_next(log, &change))
	{
		if (change.new_row)
			return true;
	}
	return false;
}

/* Stop reading, and release the tables.  After an error, resource owners do. */
void
changes_release(ChangeLog *log)
{
	ListCell *cell;

	foreach(cell, log->readers)
	{
		TableReader *reader = lfirst(cell);

		for (size_t i = 0; i < lengthof(reader->slots); i++)
			ExecDropSingleTupleTableSlot(reader->slots[i]);
		table_close(reader->table, NoLock);
	}
}

/* Close the log's file, if it has spilled to one. */
void
changes_free(ChangeLog *log)
{
	tuplestore_end(log->entries);
}
