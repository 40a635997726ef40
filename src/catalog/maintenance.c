/*
 * maintenance.c
 *		Acting as a table's owner, and running generated SQL.
 *
 * Whatever can run a user's code (a domain check, an index expression, a
 * view) runs as the owner, as in VACUUM and REINDEX.  Only DDL that evaluates
 * nothing runs as the installer, because users may not create objects in the
 * store schema.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "catalog/maintenance.h"
#include "cluster/cluster.h"

typedef struct VisitingReceiver
{
	DestReceiver receiver;
	RowVisitor visit;
	void *arg;
	MemoryContext row_context;
} VisitingReceiver;

static bool in_generated_sql = false;

Maintenance
maintenance_begin(Oid role)
{
	Maintenance saved;

	GetUserIdAndSecContext(&saved.user, &saved.security_context);
	SetUserIdAndSecContext(role, saved.security_context |
									 SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	saved.guc_level = NewGUCNestLevel();
	maintenance_set("search_path", "pg_catalog, pg_temp");
	return saved;
}

/* For creating generated objects, on this server alone. */
Maintenance
installer_begin(void)
{
	Maintenance saved = maintenance_begin(installer_role());

	cluster_keep_ddl_local();
	return saved;
}

/* For changing a generated object, on its shards too if it has any. */
Maintenance
ddl_begin(Oid relid, bool owner_suffices)
{
	return table_is_distributed(relid)
			   ? maintenance_begin(cluster_role_for_ddl(relid, owner_suffices))
			   : installer_begin();
}

void
maintenance_end(Maintenance saved)
{
	AtEOXact_GUC(false, saved.guc_level);
	SetUserIdAndSecContext(saved.user, saved.security_context);
}

/* Change a setting until maintenance_end(). */
void
maintenance_set(const char *setting, const char *value)
{
	set_config_option(setting, value, PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Read past FORCE ROW LEVEL SECURITY until maintenance_end(), as foreign key
 * checks do.  A policy that would still hide rows raises an error.
 */
void
maintenance_see_all_rows(void)
{
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(user, security_context | SECURITY_NOFORCE_RLS);
	maintenance_set("row_security", "off");
}

/* InvalidOid if the extension is not installed in this database. */
Oid
store_schema(void)
{
	return get_namespace_oid(STORE_SCHEMA, true);
}

Oid
internal_schema(void)
{
	return get_namespace_oid(INTERNAL_SCHEMA, true);
}

/* Quoted.  The extension may be in any schema, which a function of ours shows.
 */
const char *
extension_schema_name(void)
{
	FuncCandidateList function = FuncnameGetCandidates(
		list_make2(makeString(INTERNAL_SCHEMA), makeString("layout_out")), 1,
		NIL, false, false, false, false);

	return quote_identifier(get_namespace_name(
		GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace,
						ObjectIdGetDatum(function->args[0]))));
}

/* The superuser who created the extension. */
Oid
installer_role(void)
{
	return GetSysCacheOid1(NAMESPACEOID, Anum_pg_namespace_nspowner,
						   ObjectIdGetDatum(store_schema()));
}

/* InvalidOid if the relation is gone. */
Oid
relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner,
						   ObjectIdGetDatum(relid));
}

/* Quoted and qualified. */
char *
relation_sql_name(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)), name);
}

static void
execute_generated(const char *sql)
{
	bool was_in_generated_sql = in_generated_sql;

	SPI_connect();
	in_generated_sql = true;
	PG_TRY();
	{
		if (SPI_execute(sql, false, 0) < 0)
			elog(ERROR, "could not execute \"%s\"", sql);
	}
	PG_FINALLY();
	{
		in_generated_sql = was_in_generated_sql;
	}
	PG_END_TRY();
	SPI_finish();
	CommandCounterIncrement();
}

/* Formatting takes a fresh va_list each time that the buffer grows. */
#define FORMAT_ARGUMENTS(buffer, format)                                       \
	for (initStringInfo(buffer);;)                                             \
	{                                                                          \
		va_list args;                                                          \
		int needed;                                                            \
                                                                               \
		va_start(args, format);                                                \
		needed = appendStringInfoVA(buffer, format, args);                     \
		va_end(args);                                                          \
		if (needed == 0)                                                       \
			break;                                                             \
		enlargeStringInfo(buffer, needed);                                     \
	}

void
run_sql(const char *format, ...)
{
	StringInfoData sql;

	FORMAT_ARGUMENTS(&sql, format);
	execute_generated(sql.data);
	pfree(sql.data);
}

/* For DDL that takes no more than ownership. */
void
run_ddl_on(Oid relid, const char *format, ...)
{
	Maintenance saved = ddl_begin(relid, true);
	StringInfoData sql;

	FORMAT_ARGUMENTS(&sql, format);
	execute_generated(sql.data);
	pfree(sql.data);
	maintenance_end(saved);
}

void
run_sql_as_installer(const char *format, ...)
{
	Maintenance saved = installer_begin();
	StringInfoData sql;

	FORMAT_ARGUMENTS(&sql, format);
	execute_generated(sql.data);
	pfree(sql.data);
	maintenance_end(saved);
}

/* Lets our triggers and event triggers recognize our own statements. */
bool
running_generated_sql(void)
{
	return in_generated_sql;
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *receiver)
{
	VisitingReceiver *self = (VisitingReceiver *) receiver;
	MemoryContext executor = MemoryContextSwitchTo(self->row_context);

	slot_getallattrs(row);
	self->visit(row, self->arg);
	MemoryContextSwitchTo(executor);
	MemoryContextReset(self->row_context);
	return true;
}

/*
 * Stream a plan's rows, under the active snapshot.  The visitor runs in a
 * memory context that is reset after each row.
 */
void
visit_plan(SPIPlanPtr plan, ParamListInfo parameters, RowVisitor visit,
		   void *arg)
{
	VisitingReceiver self = {*None_Receiver, visit, arg,
							 AllocSetContextCreate(CurrentMemoryContext,
												   "gridindex row",
												   ALLOCSET_DEFAULT_SIZES)};
	SPIExecuteOptions options = {
		.params = parameters, .read_only = true, .dest = &self.receiver};

	self.receiver.receiveSlot = receive_row;
	if (SPI_execute_plan_extended(plan, &options) < 0)
		elog(ERROR, "could not execute a generated query");
	MemoryContextDelete(self.row_context);
}

/* The same for a query's text, which runs in this process alone. */
void
visit_query(const char *query, RowVisitor visit, void *arg)
{
	SPI_connect();
	visit_plan(SPI_prepare_cursor(query, 0, NULL, 0), NULL, visit, arg);
	SPI_finish();
}

/* A small result, as Lists of C strings or NULLs.  It sees our own changes. */
List *
query_rows(const char *query)
{
	MemoryContext caller = CurrentMemoryContext;
	List *rows = NIL;

	SPI_connect();
	if (SPI_execute(query, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not execute \"%s\"", query);
	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		List *row = NIL;

		for (int column = 1; column <= SPI_tuptable->tupdesc->natts; column++)
			row = lappend(row, SPI_getvalue(SPI_tuptable->vals[i],
											SPI_tuptable->tupdesc, column));
		rows = lappend(rows, row);
	}
	SPI_finish();
	return rows;
}

/*
 * Is this session running pg_dump's output?  Every dump begins with these
 * three settings.  Anyone can make them, so they must never grant access.
 */
bool
restoring_dump(void)
{
	return !check_function_bodies && !row_security &&
		   namespace_search_path[0] == '\0';
}
