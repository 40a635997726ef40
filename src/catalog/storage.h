/*
 * storage.h
 *		Creating, writing and emptying generated tables.
 */
#ifndef GRIDINDEX_STORAGE_H
#define GRIDINDEX_STORAGE_H

#include "access/heapam.h"

#include "catalog/derived.h"

extern char *column_type_sql(Form_pg_attribute column);
extern Oid storage_create_table(Derived *derived, const char *role,
								const char *columns);
extern void storage_guard(Oid relid);
extern void storage_truncate(List *relids);

extern void storage_insert(Relation table, TupleTableSlot **rows, int count,
						   BulkInsertState bulk);
extern ItemPointerData storage_insert_values(Relation table, Datum *values,
											 bool *nulls);

extern bool storage_row_is_ours_to_delete(Relation table, TupleTableSlot *row);
extern bool slot_values_equal(const TupleTableSlot *a, const TupleTableSlot *b,
							  AttrNumber column);

#endif
