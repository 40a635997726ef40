/*
 * writer.h
 *		Filling empty cell tables in spatial order, with their indexes.
 */
#ifndef GRIDINDEX_WRITER_H
#define GRIDINDEX_WRITER_H

#include "access/htup.h"
#include "utils/relcache.h"

#include "build/progress.h"

typedef struct CellWriter CellWriter;

/* What a writer did for a table.  It is flat, to be shared by processes. */
typedef struct WrittenTable
{
	int64 rows;
	Oid geom_index; /* these two are valid if they are complete */
	Oid key_index;
} WrittenTable;

extern CellWriter *cell_writer_begin(TupleDesc columns, AttrNumber geom_column,
									 const Oid *tables, int table_count,
									 int participants);
extern void cell_writer_take_versions(CellWriter *writer, Relation from);
extern void cell_writer_add(CellWriter *writer, int table, uint64 hilbert,
							Datum *values, bool *nulls,
							HeapTupleHeader version);
extern void cell_writer_write(CellWriter *writer, WrittenTable *written,
							  Progress *progress);
extern void complete_written_cells(const Oid *tables,
								   const WrittenTable *written, int count,
								   double detail, Progress *progress);
extern void cell_writer_finish(CellWriter *writer, double detail,
							   Progress *progress);

#endif
