/*
 * relation.h
 *		What the catalogs say of a relation and its columns.
 */
#ifndef GRIDINDEX_BASE_RELATION_H
#define GRIDINDEX_BASE_RELATION_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "utils/relcache.h"

extern Oid relation_owner(Oid relid);
extern char *relation_sql_name(Oid relid);
extern bool relation_is_table(Oid relid);
extern TupleDesc relation_columns(Oid relid);
extern Form_pg_attribute find_column(TupleDesc columns, const char *name);
extern Form_pg_attribute required_column(Oid relid, const char *name);
extern TupleDesc columns_named(Oid relid, List *names);
extern List *column_names(Oid relid);
extern char *quoted_names(List *names);
extern bool names_contain(List *names, const char *name);
extern bool may_have_rows(Oid relid);
extern char *column_type_sql(Form_pg_attribute column);
extern void check_not_in_use(Oid relid, const char *command);
extern bool holds_exclusive_lock(Oid relid);
extern int64 estimated_rows(Oid relid);
extern bool owner_may_create_beside(Oid relid);
extern Query *stored_query(Oid view);
extern bool relation_exists(Oid relid);
extern List *add_ancestors(List *relids, Oid child);
extern void hide_from_decoding(Oid relid, bool is_hidden);
extern double relation_toast_bytes(Relation table);

#endif
