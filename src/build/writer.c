/*
 * writer.c
 *		Filling empty cell tables in spatial order, with their indexes.
 *
 * All rows pass through one sort, by table and then along a Hilbert curve.
 * The tables must have been created or truncated in this transaction.  Their
 * indexes may be empty or not built yet.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_operator.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/tuplesort.h"

#include "build/gist_pack.h"
#include "build/writer.h"
#include "catalog/maintenance.h"
#include "catalog/storage.h"
#include "compat.h"
#include "layout/hilbert.h"

#define BATCH_ROWS 512
#define BATCH_BYTES (256 * 1024)

struct CellWriter
{
	TupleDesc columns;
	AttrNumber geom_column;
	const Oid *tables;
	int table_count;
	int64 *row_counts;
	int64 total_rows;

	/* A sorted row is its key, followed by the columns. */
	Tuplesortstate *sort;
	TupleTableSlot *unsorted;
	TupleTableSlot *sorted;
};

/* The table that is being written. */
typedef struct Target
{
	Relation table;
	AttrMap *from_writer;
	AttrNumber geom_column;
	BulkInsertState bulk;
	Relation packed_index;
	GistPacker *packer;
	TupleTableSlot **batch;
} Target;

/* Tables are matched to "columns" by name. */
CellWriter *
cell_writer_begin(TupleDesc columns, AttrNumber geom_column, const Oid *tables,
				  int table_count)
{
	CellWriter *writer = palloc0(sizeof(CellWriter));
	TupleDesc keyed = CreateTemplateTupleDesc(columns->natts + 1);

	TupleDescInitEntry(keyed, 1, "key", INT8OID, -1, 0);
	for (int i = 1; i <= columns->natts; i++)
		TupleDescCopyEntry(keyed, (AttrNumber) (i + 1), columns,
						   (AttrNumber) i);

	writer->columns = columns;
	writer->geom_column = geom_column;
	writer->tables = tables;
	writer->table_count = table_count;
	writer->row_counts = palloc0(table_count * sizeof(int64));
	writer->sort = tuplesort_begin_heap(
		keyed, 1, (AttrNumber[]){1}, (Oid[]){Int8LessOperator},
		(Oid[]){InvalidOid}, (bool[]){false}, maintenance_work_mem, NULL,
		TUPLESORT_NONE);
	writer->unsorted = MakeSingleTupleTableSlot(keyed, &TTSOpsVirtual);
	writer->sorted = MakeSingleTupleTableSlot(keyed, &TTSOpsMinimalTuple);
	return writer;
}

void
cell_writer_add(CellWriter *writer, int table, uint64 hilbert,
				const Datum *values, const bool *nulls)
{
	TupleTableSlot *row = ExecClearTuple(writer->unsorted);
	size_t count = writer->columns->natts;

	row->tts_values[0] =
		Int64GetDatum((int64) ((uint64) table << HILBERT_CODE_BITS | hilbert));
	row->tts_isnull[0] = false;
	memcpy(row->tts_values + 1, values, count * sizeof(Datum));
	memcpy(row->tts_isnull + 1, nulls, count * sizeof(bool));
	tuplesort_puttupleslot(writer->sort, ExecStoreVirtualTuple(row));
	writer->row_counts[table]++;
	writer->total_rows++;
}

static void
open_target(CellWriter *writer, Target *target, Oid relid)
{
	Relation table = table_open(relid, AccessExclusiveLock);
	List *indexes = RelationGetIndexList(table);
	ListCell *cell;

	*target = (Target){
		.table = table,
		.from_writer =
			attribute_map_by_name(writer->columns, RelationGetDescr(table)),
		.bulk = GetBulkInsertState(),
		.batch = palloc0(BATCH_ROWS * sizeof(TupleTableSlot *)),
	};
	for (int i = 0; i < target->from_writer->maplen; i++)
	{
		if (target->from_writer->attnums[i] == writer->geom_column)
			target->geom_column = (AttrNumber) (i + 1);
	}

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessExclusiveLock);

		if (gist_can_pack(index, target->geom_column))
		{
			target->packed_index = index;
			target->packer = gist_pack_begin(index);
			break;
		}
		index_close(index, NoLock);
	}
}

static void
close_target(Target *target)
{
	if (target->packer)
	{
		gist_pack_end(target->packer);
		index_close(target->packed_index, NoLock);
	}
	FreeBulkInsertState(target->bulk);
	table_finish_bulk_insert(target->table, 0);
	table_close(target->table, NoLock);
}

/* Move the next rows from the sort into the target.  Returns how many. */
static int
write_batch(CellWriter *writer, Target *target, int64 remaining)
{
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(target->table));
	Datum *values = palloc(columns->natts * sizeof(Datum));
	bool *nulls = palloc(columns->natts * sizeof(bool));
	size_t bytes = 0;
	int count = 0;

	for (; count < Min(remaining, BATCH_ROWS) && bytes < BATCH_BYTES; count++)
	{
		HeapTuple tuple;

		if (!tuplesort_gettupleslot(writer->sort, true, false, writer->sorted,
									NULL))
			elog(ERROR, "sorted rows ended early");
		slot_getallattrs(writer->sorted);
		for (int i = 0; i < columns->natts; i++)
		{
			AttrNumber from = target->from_writer->attnums[i];

			values[i] = writer->sorted->tts_values[from];
			nulls[i] = from == 0 || writer->sorted->tts_isnull[from];
		}
		tuple = heap_form_tuple(columns, values, nulls);
		target->batch[count] = ExecStoreHeapTuple(
			tuple, MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple), true);

		/* Toasted values are expanded on insertion, to any size. */
		bytes += HeapTupleHasExternal(tuple) ? BATCH_BYTES : tuple->t_len;
	}

	storage_insert(target->table, target->batch, count, target->bulk);
	for (int i = 0; target->packer && i < count; i++)
	{
		bool isnull;
		Datum geometry =
			slot_getattr(target->batch[i], target->geom_column, &isnull);

		gist_pack_add(target->packer, geometry, isnull,
					  &target->batch[i]->tts_tid);
	}
	return count;
}

/* Returns the index that was packed on the way, if any. */
static Oid
write_table(CellWriter *writer, int table, Progress *progress)
{
	MemoryContext batch_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex batch", 0, 1024 * 1024, 1024 * 1024);
	Target target;
	Oid packed;

	open_target(writer, &target, writer->tables[table]);
	for (int64 remaining = writer->row_counts[table]; remaining > 0;)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch_context);
		int count = write_batch(writer, &target, remaining);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(batch_context);
		remaining -= count;
		progress_advance(progress, count);
	}
	packed = target.packer ? RelationGetRelid(target.packed_index) : InvalidOid;
	close_target(&target);
	return packed;
}

static void
build_other_indexes(Oid relid, Oid packed, bool has_rows)
{
	Relation table = table_open(relid, NoLock);
	List *indexes = list_delete_oid(RelationGetIndexList(table), packed);
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessExclusiveLock);
		bool is_built = RelationGetNumberOfBlocks(index) > 0;

		if (!is_built)
			index_build(table, index, BuildIndexInfo(index), false, true);
		index_close(index, NoLock);
		if (is_built && has_rows)
			rebuild_index(lfirst_oid(cell), table->rd_rel->relpersistence,
						  &(ReindexParams){0});
	}
	table_close(table, NoLock);
}

/* Unlike ANALYZE, this does not go on to a parent's partitions. */
void
analyze_table(Oid relid)
{
	VacuumParams params = {.options = VACOPT_ANALYZE, .log_min_duration = -1};

	CommandCounterIncrement();
	analyze_rel(relid, NULL, &params, NIL, true, NULL);
}

/*
 * Sample each cell by its share of the rows.  Together they get the detail
 * that one table would, at the same cost.
 */
static void
analyze_share(Oid relid, double share)
{
	Maintenance saved = maintenance_begin(GetUserId());

	maintenance_set(
		"default_statistics_target",
		psprintf("%d", Max(1, (int) ceil(default_statistics_target * share))));
	analyze_table(relid);
	maintenance_end(saved);
}

void
cell_writer_finish(CellWriter *writer, Progress *progress)
{
	Oid *packed = palloc(writer->table_count * sizeof(Oid));
	MemoryContext table_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex cell", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(table_context);

	progress_phase(progress, "writing cells", writer->total_rows);
	tuplesort_performsort(writer->sort);
	for (int i = 0; i < writer->table_count; i++)
	{
		packed[i] = write_table(writer, i, progress);
		MemoryContextReset(table_context);
	}

	/* The other indexes sort too, so the memory must be free by now. */
	ExecDropSingleTupleTableSlot(writer->sorted);
	tuplesort_end(writer->sort);
	CommandCounterIncrement();

	progress_phase(progress, "indexing", writer->total_rows);
	for (int i = 0; i < writer->table_count; i++)
	{
		int64 rows = writer->row_counts[i];

		build_other_indexes(writer->tables[i], packed[i], rows > 0);
		analyze_share(writer->tables[i],
					  (double) rows / (double) Max(writer->total_rows, 1));
		progress_advance(progress, rows);
		MemoryContextReset(table_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(table_context);
}
