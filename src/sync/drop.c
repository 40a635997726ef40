/*
 * drop.c
 *		Following or refusing DROP commands.
 *
 * A DROP can cascade to anything, so we take stock of every Derived before it
 * and compare afterwards.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "commands/user.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/dependents.h"
#include "catalog/maintenance.h"
#include "catalog/source.h"
#include "convert/convert.h"
#include "sync/capture.h"
#include "sync/ddl.h"

typedef struct Stock
{
	Derived *derived;
	List *generated;	 /* relation OIDs */
	List *source_tables; /* relation OIDs */
	List *source_columns;
	bool was_followed;
} Stock;

/* A table partitioned in place, described for when it is gone. */
typedef struct Converted
{
	char *name;
	char *schema;
	Oid owner;
} Converted;

typedef struct Drop
{
	Node *command;
	List *stocks;
	List *converted;
	MemoryContext context;
	MemoryContextCallback forget;
} Drop;

/* Event triggers can nest commands.  Failed ones stay until the abort. */
static List *drops = NIL;

static object_access_hook_type next_object_access;

static void
forget_drop(void *drop)
{
	drops = list_delete_ptr(drops, drop);
}

static void
check_dropped_indexes(DropStmt *command)
{
	ListCell *cell;

	foreach(cell, command->objects)
		keys_check_drop(RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)),
										 NoLock, true));
}

/* Found by their partition key, as a partial restore leaves no manifest. */
static List *
converted_tables(void)
{
	List *relids = dependent_objects(ProcedureRelationId, cell_key_function(),
									 0, RelationRelationId);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		char *name = get_rel_name(relid);
		char *schema = get_namespace_name(get_rel_namespace(relid));
		Converted *table = palloc(sizeof(Converted));

		if (!name || !schema ||
			get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
			continue;
		*table = (Converted){quote_qualified_identifier(schema, name), schema,
							 relation_owner(relid)};
		tables = lappend(tables, table);
	}
	return tables;
}

void
drop_prepare(Node *command)
{
	MemoryContext context = AllocSetContextCreate(
		CurTransactionContext, "gridindex drop", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Drop *drop = palloc(sizeof(Drop));
	List *all = derived_in_database();
	ListCell *cell;

	*drop = (Drop){
		command, NIL, converted_tables(), context, {forget_drop, drop, NULL}};
	foreach(cell, all)
	{
		Derived *derived = lfirst(cell);
		Stock *stock = palloc(sizeof(Stock));

		derived_record_dependencies(derived);
		*stock = (Stock){.derived = derived,
						 .generated = derived_relations(derived),
						 .source_tables =
							 find_all_inheritors(derived->source, NoLock, NULL),
						 .source_columns = column_names(derived->source),
						 .was_followed = derived->live &&
										 capture_is_installed(derived->source)};
		drop->stocks = lappend(drop->stocks, stock);
	}

	MemoryContextSwitchTo(TopMemoryContext);
	drops = lcons(drop, drops);
	MemoryContextRegisterResetCallback(context, &drop->forget);
	MemoryContextSwitchTo(caller);

	if (IsA(command, DropStmt) &&
		((DropStmt *) command)->removeType == OBJECT_INDEX && !restoring_dump())
		check_dropped_indexes((DropStmt *) command);
}

/*
 * Other transactions may have dropped things meanwhile.  What this one has
 * dropped, it still holds a lock on.
 */
static bool
we_dropped(Oid relid)
{
	return holds_exclusive_lock(relid) &&
		   !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid));
}

static bool
we_dropped_any(List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (we_dropped(lfirst_oid(cell)))
			return true;
	}
	return false;
}

static void
refuse_drop(const Derived *derived, const char *what)
{
	ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop %s that %s %s requires", what,
				   derived->kind->noun, derived_sql_name(derived)),
			derived->kind->is_in_place
				? errhint("Use grid_revert first.")
				: errhint("Use %s_drop instead.", derived->kind->name));
}

static void
compare_stock(Stock *stock)
{
	Derived *derived = stock->derived;
	SourceChange change = {0};
	ListCell *cell;

	if (we_dropped(derived->manifest))
	{
		if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(derived->source)))
		{
			if (derived->kind->is_in_place)
				refuse_drop(derived, "an object");
			ereport(NOTICE,
					errmsg("drop cascades to %s %s", derived->kind->noun,
						   derived_sql_name(derived)));
			derived_drop(derived, DROP_CASCADE);
		}
		return;
	}
	if (we_dropped_any(stock->generated))
		refuse_drop(derived, "a table");
	if (!stock->was_followed)
		return;

	if (holds_exclusive_lock(derived->source))
	{
		if (!capture_is_installed(derived->source))
			refuse_drop(derived, "a trigger");
		foreach(cell, stock->source_columns)
		{
			if (get_attnum(derived->source, lfirst(cell)) == InvalidAttrNumber)
				change.dropped = lappend(change.dropped, lfirst(cell));
		}
	}
	change.rows_changed = we_dropped_any(stock->source_tables);
	follow_change(derived, &change);

	/* Put back a TRUNCATE trigger that was dropped from a partition. */
	foreach(cell, stock->source_tables)
	{
		if (holds_exclusive_lock(lfirst_oid(cell)))
		{
			capture_install(derived->source);
			break;
		}
	}
}

/*
 * pg_restore --clean drops every object by itself, the manifest first, so
 * nothing is refused.  With -t it drops only some of them.
 */
static void
compare_stock_in_restore(Stock *stock)
{
	Derived *derived = stock->derived;

	if (we_dropped(derived->source))
		ereport(WARNING,
				errmsg("%s \"%s\" is dropped along with its source",
					   derived->kind->noun, derived->name),
				errhint("Create it again after the restore."));
	else if (stock->was_followed && !we_dropped(derived->manifest) &&
			 (we_dropped_any(stock->source_tables) ||
			  we_dropped_any(stock->generated)))
	{
		derived_set_standing(derived, STANDING_STALE);
		ereport(
			WARNING,
			errmsg("%s %s is out of date without a dropped partition",
				   derived->kind->noun, derived_sql_name(derived)),
			errhint("Run %s_refresh after the restore.", derived->kind->name));
	}
}

/* Would the command drop the table even if it were a plain one? */
static bool
asks_to_drop(Node *command, const Converted *table)
{
	ListCell *cell;

	if (IsA(command, DropOwnedStmt))
		return list_member_oid(
			roleSpecsToIds(((DropOwnedStmt *) command)->roles), table->owner);
	foreach(cell, ((DropStmt *) command)->removeType == OBJECT_SCHEMA
					  ? ((DropStmt *) command)->objects
					  : NIL)
	{
		if (strcmp(strVal(lfirst(cell)), table->schema) == 0)
			return true;
	}
	return false;
}

/*
 * A converted table's key depends on this function, so a cascade would take the
 * table too.  It takes our event triggers as well, hence this hook.
 */
static void
protect_converted_tables(ObjectAccessType access, Oid catalog, Oid object,
						 int column, void *arg)
{
	ListCell *cell;

	if (next_object_access)
		next_object_access(access, catalog, object, column, arg);
	if (access != OAT_DROP || catalog != ProcedureRelationId || drops == NIL ||
		get_func_namespace(object) != internal_schema() ||
		strcmp(get_func_name(object), "cell_key") != 0)
		return;

	foreach(cell, ((Drop *) linitial(drops))->converted)
	{
		Converted *table = lfirst(cell);

		if (!asks_to_drop(((Drop *) linitial(drops))->command, table))
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"cannot drop extension gridindex because table %s is partitioned in place",
					table->name),
				errhint("Use grid_revert to make it a plain table first."));
	}
}

void
drop_init(void)
{
	next_object_access = object_access_hook;
	object_access_hook = protect_converted_tables;
}

void
drop_follow(Node *command)
{
	Drop *drop = NULL;
	ListCell *cell;

	foreach(cell, drops)
	{
		if (drop == NULL && ((Drop *) lfirst(cell))->command == command)
			drop = lfirst(cell);
	}
	if (drop == NULL)
		return;

	foreach(cell, drop->stocks)
	{
		if (restoring_dump())
			compare_stock_in_restore(lfirst(cell));
		else
			compare_stock(lfirst(cell));
	}
	MemoryContextDelete(drop->context);
}
