/*
 * key_rows.c
 *		Filling the keys table of a converted table, and keeping it current.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/tuplesort.h"

#include "base/compat.h"
#include "base/relation.h"
#include "build/bulk.h"
#include "build/scan.h"
#include "cells/row_finder.h"
#include "convert/convert.h"
#include "derived/store.h"
#include "serializable/predicate_locks.h"

/* Where a column of the keys table comes from, if not from the row. */
#define FROM_NOWHERE 0 /* it is dropped */
#define FROM_CELL (-1)

typedef struct KeyLoader
{
	BulkLoader *bulk;
	List *from; /* each column's number in the scan */
	TupleTableSlot *row;
	int32 cell_id; /* of the cell that is being scanned */

	/* If the keys are shuffled, "row" has a random number as a last column. */
	Tuplesortstate *shuffle;
} KeyLoader;

/* Applies changes to the keys table. */
struct KeyKeeper
{
	const Derived *table;
	MemoryContext context;
	TableWriter *writer;
	RowFinder *finder;
	List *from; /* each column's number in the source */
	TupleTableSlot *row;
	bool has_inserted; /* in the current command */
};

/* Moves the keys of the rows that a split has moved. */
typedef struct KeyMover
{
	KeyKeeper *keeper;
	int32 from;
	int32 to;
} KeyMover;

static void
set_key_row(TupleTableSlot *keys, List *from, const TupleTableSlot *row,
			int32 cell_id)
{
	ListCell *cell;

	ExecClearTuple(keys);
	foreach(cell, from)
	{
		int i = foreach_current_index(cell);
		int column = lfirst_int(cell);

		keys->tts_isnull[i] = column == FROM_NOWHERE ||
							  (column > 0 && row->tts_isnull[column - 1]);
		keys->tts_values[i] = keys->tts_isnull[i] ? 0
							  : column == FROM_CELL
								  ? Int32GetDatum(cell_id)
								  : row->tts_values[column - 1];
	}
	ExecStoreVirtualTuple(keys);
}

static List *
key_column_numbers(TupleDesc keys, TupleDesc source)
{
	List *from = NIL;

	for (int i = 0; i < keys->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(keys, i)->attname);
		Form_pg_attribute column = find_column(source, name);

		from = lappend_int(from, strcmp(name, KEYS_CELL_COLUMN) == 0 ? FROM_CELL
								 : column ? column->attnum
										  : FROM_NOWHERE);
	}
	return from;
}

static void
load_key(TupleTableSlot *row, void *arg)
{
	KeyLoader *loader = arg;
	int last = list_length(loader->from);

	set_key_row(loader->row, loader->from, row, loader->cell_id);
	if (loader->shuffle == NULL)
	{
		bulk_add_values(loader->bulk, loader->row->tts_values,
						loader->row->tts_isnull);
		return;
	}
	loader->row->tts_values[last] =
		Int32GetDatum(pg_prng_int32(&pg_global_prng_state));
	loader->row->tts_isnull[last] = false;
	tuplesort_puttupleslot(loader->shuffle, loader->row);
}

static void
begin_shuffle(KeyLoader *loader, TupleDesc keys)
{
	AttrNumber last = (AttrNumber) (keys->natts + 1);
	TupleDesc columns = CreateTemplateTupleDesc(last);

	for (AttrNumber i = 1; i < last; i++)
		TupleDescCopyEntry(columns, i, keys, i);
	TupleDescInitEntry(columns, last, NULL, INT4OID, -1, 0);
	loader->row = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	loader->shuffle = tuplesort_begin_heap(
		columns, 1, &last, (Oid[]){Int4LessOperator}, (Oid[]){InvalidOid},
		(bool[]){false}, maintenance_work_mem, NULL, TUPLESORT_NONE);
}

static void
load_shuffled(KeyLoader *loader)
{
	TupleTableSlot *row = MakeSingleTupleTableSlot(
		loader->row->tts_tupleDescriptor, &TTSOpsMinimalTuple);

	tuplesort_performsort(loader->shuffle);
	while (tuplesort_gettupleslot(loader->shuffle, true, false, row, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		bulk_add_values(loader->bulk, row->tts_values, row->tts_isnull);
	}
	ExecDropSingleTupleTableSlot(row);
	tuplesort_end(loader->shuffle);
}

/*
 * Fill the empty keys table and build its indexes, between build_begin() and
 * build_end().  A duplicate fails here.  The caller writes the manifest.
 *
 * A search under a policy reads the pages of hidden keys, and a role can tell
 * which pages are in the cache.  So there the keys are shuffled.  Otherwise the
 * neighbours of a key would be those of its row.
 */
void
keys_load(Derived *table, Progress *progress)
{
	List *names = keys_columns(table);
	Oid keys = derived_part(table, KEYS_PART);
	TupleDesc columns = relation_columns(keys);
	Relation relation = table_open(keys, AccessExclusiveLock);
	KeyLoader loader = {
		.bulk = bulk_begin(relation, BULK_INTO_EMPTY, NULL, NULL),
		.row = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual),
		.from =
			key_column_numbers(columns, columns_named(table->source, names))};
	List *indexes = RelationGetIndexList(relation);
	const Cells *cells = cells_read(table);
	ListCell *cell;

	if (keys_serve_policies(table))
		begin_shuffle(&loader, columns);
	derived_set_setting(table, SHUFFLED_SETTING, loader.shuffle ? "on" : NULL);
	progress_phase(progress, "copying keys", progress->done);
	for (int i = 0; i < cells->ranges.count; i++)
	{
		loader.cell_id = cells->ids[i];
		scan_relation(cells->tables[i], quoted_names(names), progress, load_key,
					  &loader);
	}
	if (loader.shuffle)
		load_shuffled(&loader);
	bulk_end(loader.bulk);
	table_close(relation, NoLock);

	CommandCounterIncrement();
	foreach(cell, indexes)
		rebuild_index(lfirst_oid(cell), RELPERSISTENCE_PERMANENT,
					  &(ReindexParams){0});
}

/*
 * Prepare for changes to rows with these columns.  The current memory context
 * must last until key_keeper_end().
 */
KeyKeeper *
key_keeper_begin(const Derived *table, TupleDesc source)
{
	KeyKeeper *keeper = palloc0(sizeof(KeyKeeper));
	TupleDesc columns = relation_columns(derived_part(table, KEYS_PART));

	keeper->table = table;
	keeper->from = key_column_numbers(columns, source);
	keeper->row = MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple);
	keeper->context = CurrentMemoryContext;
	return keeper;
}

/* Most updates touch no key, and need not open the table. */
static void
open_keys(KeyKeeper *keeper)
{
	MemoryContext caller = MemoryContextSwitchTo(keeper->context);

	if (keeper->writer == NULL)
	{
		/* A serialization failure takes precedence over a duplicate. */
		predicate_locks_check_parent(keeper->table->source);
		keeper->writer =
			table_writer_open(derived_part(keeper->table, KEYS_PART));
	}
	MemoryContextSwitchTo(caller);
}

static void
remove_keys(KeyKeeper *keeper, const TupleTableSlot *row, int32 cell_id)
{
	open_keys(keeper);
	if (keeper->finder == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(keeper->context);
		bool is_primary;
		Oid index = keys_lookup_index(keeper->table, &is_primary);

		keeper->finder =
			row_finder_begin(keeper->table, keeper->writer, index, !is_primary);
		MemoryContextSwitchTo(caller);
	}

	/* A row can be deleted only by a later command than its own. */
	if (keeper->has_inserted)
		CommandCounterIncrement();
	keeper->has_inserted = false;
	set_key_row(keeper->row, keeper->from, row, cell_id);
	row_finder_remove(keeper->finder, keeper->row, 1);
}

static void
add_keys(KeyKeeper *keeper, const TupleTableSlot *row, int32 cell_id)
{
	open_keys(keeper);
	set_key_row(keeper->row, keeper->from, row, cell_id);
	table_writer_insert_values(keeper->writer, keeper->row->tts_values,
							   keeper->row->tts_isnull);
	keeper->has_inserted = true;
}

/*
 * Does a change affect the row's keys?  One that changes cells is two changes.
 */
bool
key_keeper_is_concerned(const KeyKeeper *keeper, const RowChange *change)
{
	ListCell *cell;

	foreach(cell, keeper->from)
	{
		if (lfirst_int(cell) > 0 &&
			change_touches(change, (AttrNumber) lfirst_int(cell)))
			return true;
	}
	return false;
}

/*
 * Apply such a change to a row of a cell.  A duplicate fails here, in the
 * unique index, as it would on the table.
 */
void
key_keeper_apply(KeyKeeper *keeper, const RowChange *change, int32 cell_id)
{
	if (change->old_row)
		remove_keys(keeper, change->old_row, cell_id);
	if (change->new_row)
		add_keys(keeper, change->new_row, cell_id);
}

/* Close the keys table.  Its lock stays. */
void
key_keeper_end(KeyKeeper *keeper)
{
	if (keeper->finder)
		row_finder_end(keeper->finder);
	if (keeper->writer)
		table_writer_close(keeper->writer);
}

static void
move_keys(TupleTableSlot *row, void *arg)
{
	KeyMover *mover = arg;

	/* No key that is removed here was added here. */
	mover->keeper->has_inserted = false;
	remove_keys(mover->keeper, row, mover->from);
	add_keys(mover->keeper, row, mover->to);
}

/*
 * Record that all rows of a new cell have come from another, within
 * move_begin() and with an active snapshot that sees them.
 */
void
keys_follow_split(Derived *table, Oid cell, int32 from, int32 to,
				  Progress *progress)
{
	List *names = keys_columns(table);
	KeyMover mover = {.from = from, .to = to};

	if (names == NIL || !keys_name_cells(table))
		return;

	/* The keys that are moved would end up side by side. */
	if (derived_setting(table, SHUFFLED_SETTING))
	{
		storage_truncate(list_make1_oid(derived_part(table, KEYS_PART)));
		keys_load(table, progress);
		return;
	}
	mover.keeper = key_keeper_begin(table, columns_named(table->source, names));
	progress_phase(progress, "copying keys", estimated_rows(cell));
	scan_relation(cell, quoted_names(names), progress, move_keys, &mover);
	key_keeper_end(mover.keeper);
}
