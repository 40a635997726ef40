/*
 * table_writer.h
 *		Changing the rows of a generated table that has indexes.
 */
#ifndef GRIDINDEX_TABLE_WRITER_H
#define GRIDINDEX_TABLE_WRITER_H

#include "nodes/execnodes.h"

typedef struct TableWriter
{
	Relation table;
	EState *estate;
	ResultRelInfo *target;
} TableWriter;

extern TableWriter *table_writer_open(Oid relid);
extern void table_writer_insert(TableWriter *writer, TupleTableSlot **rows,
								int count);
extern void table_writer_insert_values(TableWriter *writer, Datum *values,
									   bool *nulls);
extern bool table_writer_delete(Relation table, ItemPointer row, bool wait);
extern void table_writer_close(TableWriter *writer);

#endif
