/*
 * row_finder.h
 *		Deleting the rows of a generated table that equal a given one.
 */
#ifndef GRIDINDEX_ROW_FINDER_H
#define GRIDINDEX_ROW_FINDER_H

#include "catalog/derived.h"
#include "catalog/table_writer.h"

typedef struct RowFinder RowFinder;

extern bool rows_equal(TupleTableSlot *a, TupleTableSlot *b);
extern RowFinder *row_finder_begin(const Derived *derived, TableWriter *writer,
								   Oid index, bool keyless);
extern void row_finder_remove(RowFinder *finder, TupleTableSlot *row,
							  int count);
extern void row_finder_end(RowFinder *finder);

#endif
