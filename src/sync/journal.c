/*
 * journal.c
 *		The changes that a successor misses while it is being built.
 *
 * Writers add a row for each row version that they make or delete:
 *
 * 	writer  bigint   the 64-bit ID of the top-level transaction, indexed
 * 	is_new  boolean
 * 	image   bytea    the row as a composite value, with nothing toasted
 *
 * Nothing is ever deleted.  A replay takes the rows that its snapshot sees, of
 * the transactions that the last one's did not.  So its cost depends on those
 * alone, however long the journal is.
 *
 * Images are trusted, so the table belongs to the extension's installer.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "base/acl.h"
#include "base/command.h"
#include "base/compat.h"
#include "base/extension.h"
#include "base/relation.h"
#include "base/table_writer.h"
#include "derived/store.h"
#include "sync/journal.h"

enum
{
	JOURNAL_WRITER,
	JOURNAL_IS_NEW,
	JOURNAL_IMAGE,
	JOURNAL_COLUMNS
};

typedef struct JournalReader
{
	Relation table;
	Relation index;
	TupleTableSlot *row;
	TupleTableSlot *entry; /* the same, detoasted */
	Tuplesortstate *sort;
	int64 count;
	int64 limit;
} JournalReader;

/*
 * Give a private successor its journal.  The caller goes on to write the
 * manifest.
 */
void
journal_create(Derived *successor)
{
	Oid journal = storage_create_table(
		successor, JOURNAL_PART,
		"writer bigint NOT NULL, is_new boolean NOT NULL, image bytea NOT NULL");
	char *name = relation_sql_name(journal);

	run_sql_as_installer(
		"ALTER TABLE %s ALTER image SET STORAGE EXTERNAL, SET (autovacuum_enabled = false), ENABLE ROW LEVEL SECURITY",
		name);
	run_sql_as_installer("CREATE INDEX ON %s (writer)", name);
	set_readers(journal, NIL, installer_role());
}

/*
 * A kind that has a main part copies whole rows.  The others name what they
 * read.
 */
static List *
needed_columns(const Derived *successor)
{
	List *names = successor->kind->main_part
					  ? column_names(successor->source)
					  : successor->kind->required_columns(successor);
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, names)
		numbers =
			lappend_int(numbers, get_attnum(successor->source, lfirst(cell)));
	return numbers;
}

/* Equal rows get equal images, however their values were stored. */
static void
append_row(TableWriter *journal, const TupleTableSlot *row, List *needed,
		   bool is_new)
{
	TupleDesc columns = row->tts_tupleDescriptor;
	Datum *values = palloc0(columns->natts * sizeof(Datum));
	bool *nulls = memset(palloc(columns->natts), true, columns->natts);
	ListCell *cell;

	foreach(cell, needed)
	{
		int i = lfirst_int(cell) - 1;

		values[i] = row->tts_values[i];
		nulls[i] = row->tts_isnull[i];
		if (!nulls[i] && TupleDescAttr(columns, i)->attlen == -1)
			values[i] = PointerGetDatum(PG_DETOAST_DATUM(values[i]));
	}
	table_writer_insert_values(
		journal,
		(Datum[]){
			Int64GetDatum(
				(int64) U64FromFullTransactionId(GetTopFullTransactionId())),
			BoolGetDatum(is_new),
			PointerGetDatum(heap_form_tuple(columns, values, nulls)->t_data)},
		(bool[JOURNAL_COLUMNS]){0});
}

static bool
touches_any(const RowChange *change, List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (change_touches(change, (AttrNumber) lfirst_int(cell)))
			return true;
	}
	return false;
}

/*
 * Add a statement's changes.  It locks only the journal, as the build has the
 * successor's other tables.  Memory is freed by the caller.
 */
void
journal_append(const Derived *successor, ChangeLog *changes)
{
	TableWriter *journal =
		table_writer_open(derived_part(successor, JOURNAL_PART));
	List *needed = needed_columns(successor);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex row", ALLOCSET_DEFAULT_SIZES);
	RowChange change;

	for (changes_rewind(changes); changes_next(changes, &change);
		 MemoryContextReset(row_context))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);

		if (touches_any(&change, needed))
		{
			if (change.old_row)
				append_row(journal, change.old_row, needed, false);
			if (change.new_row)
				append_row(journal, change.new_row, needed, true);
		}
		MemoryContextSwitchTo(caller);
	}
	table_writer_close(journal);
}

static int64
widen(TransactionId xid, FullTransactionId next)
{
	return (int64) U64FromFullTransactionId(next) +
		   (int32) (xid - XidFromFullTransactionId(next));
}

/* How far the active snapshot gets.  The mark is allocated in that context. */
JournalMark *
journal_mark(MemoryContext context)
{
	Snapshot snapshot = GetActiveSnapshot();
	FullTransactionId next = ReadNextFullTransactionId();
	JournalMark *mark = MemoryContextAlloc(
		context, sizeof(JournalMark) + snapshot->xcnt * sizeof(int64));

	mark->first_unseen = widen(snapshot->xmax, next);
	mark->count = (int) snapshot->xcnt;
	for (int i = 0; i < mark->count; i++)
		mark->running[i] = widen(snapshot->xip[i], next);
	return mark;
}

static void
sort_entry(JournalReader *reader)
{
	Datum *values = reader->entry->tts_values;
	Pointer stored;

	slot_getallattrs(reader->row);
	ExecClearTuple(reader->entry);
	memcpy(values, reader->row->tts_values, JOURNAL_COLUMNS * sizeof(Datum));
	memset(reader->entry->tts_isnull, false, JOURNAL_COLUMNS);
	stored = DatumGetPointer(values[JOURNAL_IMAGE]);
	values[JOURNAL_IMAGE] =
		PointerGetDatum(PG_DETOAST_DATUM(values[JOURNAL_IMAGE]));
	tuplesort_puttupleslot(reader->sort, ExecStoreVirtualTuple(reader->entry));
	if (DatumGetPointer(values[JOURNAL_IMAGE]) != stored)
		pfree(DatumGetPointer(values[JOURNAL_IMAGE]));
}

static void
sort_entries_of(JournalReader *reader, int64 writer, bool later_ones_too)
{
	IndexScanDesc scan = begin_index_scan(reader->table, reader->index,
										  GetActiveSnapshot(), 1, 0);
	ScanKeyData key;

	ScanKeyInit(&key, 1,
				later_ones_too ? BTGreaterEqualStrategyNumber
							   : BTEqualStrategyNumber,
				later_ones_too ? F_INT8GE : F_INT8EQ, Int64GetDatum(writer));
	index_rescan(scan, &key, 1, NULL, 0);
	while (reader->count <= reader->limit &&
		   index_getnext_slot(scan, ForwardScanDirection, reader->row))
	{
		CHECK_FOR_INTERRUPTS();
		sort_entry(reader);
		reader->count++;
	}
	index_endscan(scan);
}

/*
 * Log what each group of equal images adds up to.  A row that was updated many
 * times thus costs one deletion and one insertion, and each deletion is of a
 * row that the successor had before, so that their order does not matter.
 */
static void
log_net_changes(JournalReader *reader, ChangeLog *log)
{
	TupleTableSlot *entry = MakeSingleTupleTableSlot(
		reader->entry->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	bool has_entry;

	tuplesort_performsort(reader->sort);
	has_entry = tuplesort_gettupleslot(reader->sort, true, false, entry, NULL);
	while (has_entry)
	{
		bool isnull;
		Datum image = PointerGetDatum(PG_DETOAST_DATUM_COPY(
			slot_getattr(entry, JOURNAL_IMAGE + 1, &isnull)));
		int64 net = 0;

		do
		{
			CHECK_FOR_INTERRUPTS();
			net += DatumGetBool(entry->tts_values[JOURNAL_IS_NEW]) ? 1 : -1;
			has_entry =
				tuplesort_gettupleslot(reader->sort, true, false, entry, NULL);
		} while (has_entry &&
				 datum_image_eq(image,
								slot_getattr(entry, JOURNAL_IMAGE + 1, &isnull),
								false, -1));

		for (int64 i = 0; i < llabs(net); i++)
			changes_append_image(log, image, net > 0);
		pfree(DatumGetPointer(image));
	}
	ExecDropSingleTupleTableSlot(entry);
}

/* Returns the number of entries, and logs nothing if that is over the limit. */
static int64
read_journal(Oid journal, const JournalMark *since, int64 limit, ChangeLog *log)
{
	Relation table = table_open(journal, AccessShareLock);
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(table));
	JournalReader reader = {
		.table = table,
		.index = index_open(linitial_oid(RelationGetIndexList(table)),
							AccessShareLock),
		.row = table_slot_create(table, NULL),
		.entry = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
		.sort = tuplesort_begin_heap(
			columns, 1, &(AttrNumber){JOURNAL_IMAGE + 1},
			&lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
			&(Oid){InvalidOid}, &(bool){false}, maintenance_work_mem, NULL,
			TUPLESORT_NONE),
		.limit = limit,
	};

	for (int i = 0; i < since->count; i++)
		sort_entries_of(&reader, since->running[i], false);
	sort_entries_of(&reader, since->first_unseen, true);
	if (reader.count <= limit)
		log_net_changes(&reader, log);

	tuplesort_end(reader.sort);
	ExecDropSingleTupleTableSlot(reader.row);
	index_close(reader.index, NoLock);
	table_close(table, NoLock);
	return reader.count;
}

/*
 * Apply to a successor, which is the cache's and locked for writing, what the
 * active snapshot sees beyond a mark.  Returns the number of entries.  If that
 * is over the limit, it is not the full number, and nothing was applied.
 */
int64
journal_replay(Derived *successor, const JournalMark *since, int64 limit)
{
	ChangeLog *log = changes_create(successor->source);
	int64 count =
		read_journal(derived_part(successor, JOURNAL_PART), since, limit, log);

	if (changes_length(log) > 0)
	{
		Maintenance saved = maintenance_begin(derived_owner(successor));

		changes_select(log, 0, changes_length(log));
		changes_rewind(log);
		successor->kind->apply(successor, log);
		changes_release(log);
		maintenance_end(saved);
	}
	changes_free(log);
	return count;
}
