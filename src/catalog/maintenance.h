/*
 * maintenance.h
 *		Acting as a table's owner, and running generated SQL.
 */
#ifndef GRIDINDEX_MAINTENANCE_H
#define GRIDINDEX_MAINTENANCE_H

#include "executor/spi.h"

#define STORE_SCHEMA "gridindex_store"
#define INTERNAL_SCHEMA "gridindex_internal"

/* What maintenance_end() restores.  After an error the server does it. */
typedef struct Maintenance
{
	Oid user;
	int security_context;
	int guc_level;
} Maintenance;

typedef void (*RowVisitor)(TupleTableSlot *row, void *arg);

extern Maintenance maintenance_begin(Oid role);
extern Maintenance installer_begin(void);
extern Maintenance ddl_begin(Oid relid, bool owner_suffices);
extern void maintenance_end(Maintenance saved);
extern void maintenance_set(const char *setting, const char *value);
extern void maintenance_see_all_rows(void);

extern Oid store_schema(void);
extern Oid internal_schema(void);
extern const char *extension_schema_name(void);
extern Oid installer_role(void);
extern Oid relation_owner(Oid relid);
extern char *relation_sql_name(Oid relid);

extern void run_sql(const char *format, ...) pg_attribute_printf(1, 2);
extern void run_sql_as_installer(const char *format, ...)
	pg_attribute_printf(1, 2);
extern void run_ddl_on(Oid relid, const char *format, ...)
	pg_attribute_printf(2, 3);
extern bool running_generated_sql(void);
extern void visit_plan(SPIPlanPtr plan, ParamListInfo parameters,
					   RowVisitor visit, void *arg);
extern List *query_rows(const char *query);
extern void visit_query(const char *query, RowVisitor visit, void *arg);

extern bool restoring_dump(void);

#endif
