/*
 * source.h
 *		Checking a source and the arguments that name its columns.
 */
#ifndef GRIDINDEX_SOURCE_H
#define GRIDINDEX_SOURCE_H

#include "fmgr.h"

#include "catalog/derived.h"

extern Datum required_argument(FunctionCallInfo fcinfo, int position,
							   const char *argument);
extern Oid required_relation(FunctionCallInfo fcinfo, int position,
							 const char *argument);
extern char *optional_text(FunctionCallInfo fcinfo, int position);
extern bool optional_flag(FunctionCallInfo fcinfo, int position);
extern TupleDesc relation_columns(Oid relid);
extern Form_pg_attribute find_column(TupleDesc columns, const char *name);
extern Form_pg_attribute required_column(Oid relid, const char *name);
extern TupleDesc columns_named(Oid relid, List *names);
extern Form_pg_attribute geometry_column(Oid relid, const char *name);
extern List *geometry_column_names(Oid relid);
extern int32 declared_srid(Oid relid, const char *name);
extern List *primary_key_names(Oid relid);
extern Oid primary_key_index(Oid relid);
extern Oid key_holder_of(Oid source);
extern bool index_is_complete(Relation index);
extern Oid geometry_index_of(Oid relid, const char *column);
extern List *column_names(Oid relid);
extern char *quoted_names(List *names);

extern bool relation_is_table(Oid relid);
extern bool relation_can_be_followed(Oid relid);
extern const char *checked_prefix(const char *name);
extern void check_source(Oid source);
extern Derived *derived_for_build(const DerivedKind *kind, Oid source,
								  const char *name, bool live, bool replace);

#endif
