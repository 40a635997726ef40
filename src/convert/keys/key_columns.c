/*
 * key_columns.c
 *		Choosing the columns of a converted table's keys table.
 *
 * It has the columns of the keys, and the cell of each row.  Under row-level
 * security it also has the columns that the policies name, so that a search can
 * pass over a hidden key without touching its cell (../routing/key_policies.c).
 *
 * A column that is no longer needed stays until the keys are filled again.  So
 * it costs nothing to drop a policy and create it anew.
 */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "rewrite/rowsecurity.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/command.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"

/*
 * The names of the table's columns that the keys table has.  NIL if the table
 * never had a key, or all their columns have been dropped.
 */
List *
keys_columns(const Derived *table)
{
	Oid keys = derived_part(table, KEYS_PART);
	List *names = OidIsValid(keys) ? column_names(keys) : NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		if (strcmp(lfirst(cell), KEYS_CELL_COLUMN) == 0)
			names = foreach_delete_current(names, cell);
	}
	return names;
}

/* The number in the keys table of a column of the table, or 0. */
AttrNumber
keys_column_number(const Derived *table, AttrNumber column)
{
	const char *name =
		column > 0 ? get_attname(table->source, column, false) : NULL;

	if (name == NULL || strcmp(name, KEYS_CELL_COLUMN) == 0)
		return InvalidAttrNumber;
	return get_attnum(derived_part(table, KEYS_PART), name);
}

/* Is there a keys table that has the cell of each row?  Takes no lock. */
bool
keys_name_cells(const Derived *table)
{
	return get_attnum(derived_part(table, KEYS_PART), KEYS_CELL_COLUMN) > 0;
}

/* The names of the columns that some indexes of one table use. */
List *
columns_of_indexes(List *indexes)
{
	StringInfoData oids;
	List *rows;
	List *names = NIL;
	ListCell *cell;

	initStringInfo(&oids);
	foreach(cell, indexes)
		appendStringInfo(&oids, ", %u", lfirst_oid(cell));
	rows = query_rows(psprintf(
		"SELECT DISTINCT attname, attnum FROM pg_index JOIN pg_attribute ON attrelid = indrelid "
		"WHERE indexrelid IN (0%s) AND attnum > 0 AND ("
		"  attnum = ANY (indkey) OR EXISTS (SELECT FROM pg_depend "
		"    WHERE (classid, objid, refobjid, refobjsubid) = "
		"          ('pg_class'::regclass, indexrelid, attrelid, attnum))) "
		"ORDER BY attnum",
		oids.data));
	foreach(cell, rows)
		names = lappend(names, linitial(lfirst(cell)));
	return names;
}

/* A copy of the geometry would be most of the table over again. */
static bool
can_be_copied(const Derived *table, Form_pg_attribute column)
{
	return (!column->attgenerated ||
			column->attgenerated == ATTRIBUTE_GENERATED_STORED) &&
		   strcmp(NameStr(column->attname), grid_geom_column(table)) != 0 &&
		   strcmp(NameStr(column->attname), KEYS_CELL_COLUMN) != 0;
}

/* The columns of a USING clause, or NIL unless the keys can have them all. */
static List *
columns_of_policy(const Derived *table, TupleDesc columns, Expr *condition)
{
	List *vars = pull_vars_of_level((Node *) condition, 0);
	List *names = NIL;
	ListCell *cell;

	foreach(cell, vars)
	{
		AttrNumber number = lfirst_node(Var, cell)->varattno;

		if (number <= 0 ||
			!can_be_copied(table, TupleDescAttr(columns, number - 1)))
			return NIL;
		names = lappend(
			names,
			pstrdup(NameStr(TupleDescAttr(columns, number - 1)->attname)));
	}
	return names;
}

/* Has a locked table both a key and a policy that is in force? */
bool
keys_serve_policies(const Derived *table)
{
	Relation source = table_open(table->source, NoLock);

	/* The server reads the policies only if row-level security is enabled. */
	bool has_policies = source->rd_rsdesc && source->rd_rsdesc->policies != NIL;

	table_close(source, NoLock);
	return has_policies && table->format == MANIFEST_FORMAT &&
		   keys_exist(table);
}

/* The columns that the keys need for the policies, some of them twice. */
static List *
policy_columns(const Derived *table)
{
	Relation source;
	List *names = NIL;
	ListCell *cell;

	if (!keys_serve_policies(table))
		return NIL;
	source = table_open(table->source, NoLock);
	foreach(cell, source->rd_rsdesc->policies)
		names = list_concat(
			names,
			columns_of_policy(table, RelationGetDescr(source),
							  ((RowSecurityPolicy *) lfirst(cell))->qual));
	table_close(source, NoLock);
	return names;
}

/* Do the keys of a locked table lack a column, or the order for a policy? */
bool
keys_need_refill(const Derived *table)
{
	List *stored = keys_columns(table);
	List *wanted;
	ListCell *cell;

	if (stored == NIL || table->format != MANIFEST_FORMAT)
		return false;
	wanted = policy_columns(table);
	foreach(cell, wanted)
	{
		if (!names_contain(stored, lfirst(cell)))
			return true;
	}
	return !keys_name_cells(table) ||
		   (!derived_setting(table, SHUFFLED_SETTING) &&
			keys_serve_policies(table));
}

static List *
indexes_of(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	return indexes;
}

/* Give an empty keys table the columns that it needs now, as its owner. */
void
keys_fit_columns(const Derived *table)
{
	Oid keys = derived_part(table, KEYS_PART);
	char *name = relation_sql_name(keys);
	List *stored = keys_columns(table);
	List *wanted = list_concat(columns_of_indexes(indexes_of(keys)),
							   policy_columns(table));
	ListCell *cell;

	if (table->format == MANIFEST_FORMAT && !keys_name_cells(table))
		run_sql("ALTER TABLE %s ADD %s int", name, KEYS_CELL_COLUMN);
	foreach(cell, stored)
	{
		if (!names_contain(wanted, lfirst(cell)))
			run_sql("ALTER TABLE %s DROP %s", name,
					quote_identifier(lfirst(cell)));
	}
	foreach(cell, wanted)
	{
		if (get_attnum(keys, lfirst(cell)) == InvalidAttrNumber)
			run_sql(
				"ALTER TABLE %s ADD %s %s", name,
				quote_identifier(lfirst(cell)),
				column_type_sql(required_column(table->source, lfirst(cell))));
	}
}
