/*
 * table_writer.c
 *		Changing the rows of a generated table that has indexes.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/snapmgr.h"

#include "catalog/store.h"
#include "catalog/table_writer.h"
#include "compat.h"

TableWriter *
table_writer_open(Oid relid)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	TableWriter *writer = palloc(sizeof(TableWriter));

	*writer = (TableWriter){table_open(relid, RowExclusiveLock), estate,
							makeNode(ResultRelInfo)};
	InitResultRelInfo(writer->target, writer->table, 0, NULL, 0);
	ExecOpenIndices(writer->target, false);
	MemoryContextSwitchTo(caller);
	return writer;
}

void
table_writer_insert(TableWriter *writer, TupleTableSlot **rows, int count)
{
	storage_insert(writer->table, rows, count, NULL);
	for (int i = 0; i < count; i++)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));

		insert_index_tuples(writer->target, rows[i], writer->estate);
		MemoryContextSwitchTo(caller);
		ResetPerTupleExprContext(writer->estate);
	}
}

void
table_writer_insert_values(TableWriter *writer, Datum *values, bool *nulls)
{
	TupleDesc columns = RelationGetDescr(writer->table);
	TupleTableSlot *row = MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple);

	ExecStoreHeapTuple(heap_form_tuple(columns, values, nulls), row, true);
	table_writer_insert(writer, &row, 1);
	ExecDropSingleTupleTableSlot(row);
}

/* False if another transaction has deleted the row or, without "wait", may. */
bool
table_writer_delete(Relation table, ItemPointer row, bool wait)
{
	TM_FailureData failure;

	return table_tuple_delete(table, row, GetCurrentCommandId(true),
							  SnapshotSelf, InvalidSnapshot, wait, &failure,
							  false) == TM_Ok;
}

void
table_writer_close(TableWriter *writer)
{
	ExecCloseIndices(writer->target);
	table_close(writer->table, NoLock);
	FreeExecutorState(writer->estate);
}
