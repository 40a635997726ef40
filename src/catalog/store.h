/*
 * store.h
 *		Creating, writing and emptying generated tables.
 */
#ifndef GRIDINDEX_STORE_H
#define GRIDINDEX_STORE_H

#include "access/heapam.h"

#include "catalog/derived.h"

extern char *column_type_sql(Form_pg_attribute column);
extern Oid storage_create_table(Derived *derived, const char *role,
								const char *columns);
extern void refuse_write(const Derived *derived);
extern void storage_guard(Oid relid);
extern void storage_truncate(List *relids);
extern void storage_define_index(Oid table, const char *sql);
extern Oid index_of(Oid table, const char *name);
extern void drop_index_of(Oid table, const char *name);
extern void drop_relations(List *relids);
extern void check_not_in_use(Oid relid, const char *command);

extern void storage_insert(Relation table, TupleTableSlot **rows, int count,
						   BulkInsertState bulk);
extern ItemPointerData storage_insert_values(Relation table, Datum *values,
											 bool *nulls);

extern bool storage_row_is_ours_to_delete(Relation table, TupleTableSlot *row);
extern bool slot_values_equal(const TupleTableSlot *a, const TupleTableSlot *b,
							  AttrNumber column);

#endif
