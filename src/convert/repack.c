/*
 * repack.c
 *		Letting pg_repack rewrite a converted table's cells.
 *
 * It needs a unique index on each, on columns that are not null.  That is the
 * cell's key.  Under row-level security the cells have none, since its errors
 * would tell a role whether a hidden row is in the cell that it writes.
 *
 * Its rewrite is not MVCC-safe: a snapshot from before the swap may miss rows.
 * On a plain table that does no harm, since a query has its lock before its
 * snapshot.  We lock many cells only after that.  But pg_repack puts a trigger
 * on the cell and then waits out all running transactions, so it is enough that
 * plans made after that trigger lock the cell from the start.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "base/command.h"
#include "base/dependents.h"
#include "base/indexes.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"

/* The cells that pg_repack has a log table for.  Takes no lock. */
List *
repack_find_cells(const Cells *cells)
{
	Oid schema = get_namespace_oid("repack", true);
	List *tables = OidIsValid(schema)
					   ? dependent_objects(NamespaceRelationId, schema, 0,
										   RelationRelationId)
					   : NIL;
	List *found = NIL;
	ListCell *cell;

	foreach(cell, tables)
	{
		char *name = get_rel_name(lfirst_oid(cell));

		for (int i = 0;
			 name && strncmp(name, "log_", 4) == 0 && i < cells->ranges.count;
			 i++)
		{
			if (cells->tables[i] == atooid(name + 4))
				found = lappend_oid(found, cells->tables[i]);
		}
	}
	return found;
}

/*
 * After CREATE TRIGGER.  If it was on a cell, have all sessions look again.  On
 * the keys table it would miss our writes, so that a repack would lose keys.
 * That goes for any table in the store, though pg_repack takes on the others
 * only if a user has given them a unique index.
 */
void
repack_notice_trigger(Oid relid, const char *name, bool may_refuse)
{
	const Derived *whole = may_refuse ? derived_with_relation(relid) : NULL;

	if (whole && whole->kind == &converted_storage.kind &&
		relid == derived_part(whole, KEYS_PART))
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot create a trigger on the keys of %s",
				   relation_sql_name(whole->source)),
			errhint(
				"Give pg_repack the option --exclude-extension=gridindex."));
	if (whole && strcmp(name, "repack_trigger") == 0)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot repack %s, which belongs to %s %s",
				   relation_sql_name(relid), whole->kind->family->noun,
				   derived_sql_name(whole)),
			errhint(
				"Give pg_repack the option --exclude-extension=gridindex."));
	if (get_rel_relispartition(relid) &&
		derived_partitioning(get_partition_parent(relid, true)))
		CacheInvalidateRelcacheByRelid(get_partition_parent(relid, true));
}

/*
 * Lock the cells that pg_repack is at work on.  With a query whose tables have
 * all been expanded, also have its plan lock them whenever it is used.
 */
void
repack_lock_cells(Derived *table, Query *query)
{
	ListCell *cell;

	foreach(cell, cells_of(table)->being_repacked)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);

		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		entry->rtekind = RTE_RELATION;
		entry->relid = lfirst_oid(cell);
		entry->relkind = RELKIND_RELATION;
		entry->rellockmode = AccessShareLock;
		entry->eref = makeAlias(get_rel_name(entry->relid), NIL);
		if (query)
			query->rtable = lappend(query->rtable, entry);
	}
}

/*
 * The cells of a table, each with its key on these columns or NULL.  Such an
 * index is known by its name, here and in objects_of_cell().
 */
static List *
cells_and_keys(Oid table, List *columns)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach(cell, columns)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));
	return query_rows(psprintf(
		"SELECT inhrelid, (SELECT min(indexrelid) FROM pg_index "
		"  JOIN pg_class ON oid = indexrelid "
		"  WHERE indrelid = inhrelid AND indisunique AND relname ~ '_cell_[0-9]+$' "
		"    AND ARRAY(SELECT attname FROM unnest(indkey) WITH ORDINALITY AS k (attnum, n) "
		"              JOIN pg_attribute USING (attnum) WHERE attrelid = indrelid ORDER BY n) = ARRAY[%s]::name[]) "
		"FROM pg_inherits WHERE inhparent = %u ORDER BY 1",
		names.data, table));
}

/* Drop the indexes that the cells have for a key, as the owner. */
void
cell_keys_drop(const Derived *table, const KeyConstraint *key)
{
	List *rows = cells_and_keys(table->source, key->columns);
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		if (lsecond((List *) lfirst(cell)))
			indexes =
				lappend_oid(indexes, atooid(lsecond((List *) lfirst(cell))));
	}
	drop_relations(indexes);
}

/* The first key that has no nullable column, or NULL. */
static const KeyConstraint *
identifying_key(const Derived *table)
{
	List *keys = keys_constraints(table);
	ListCell *key;
	ListCell *column;

	foreach(key, keys)
	{
		bool is_nullable = false;

		foreach(column, ((KeyConstraint *) lfirst(key))->columns)
			is_nullable |=
				!required_column(table->source, lfirst(column))->attnotnull;
		if (!is_nullable)
			return lfirst(key);
	}
	return NULL;
}

static bool
has_row_security(const Derived *table)
{
	Relation source = table_open(table->source, NoLock);
	bool result = source->rd_rel->relrowsecurity;

	table_close(source, NoLock);
	return result;
}

/* After DDL on a locked table, which may have enabled row-level security. */
void
cell_keys_follow_table(const Derived *table)
{
	List *keys =
		derived_setting(table, CELL_KEYS_SETTING) && has_row_security(table)
			? keys_constraints(table)
			: NIL;
	ListCell *key;

	foreach(key, keys)
		cell_keys_drop(table, lfirst(key));
}

/*
 * Give a key to each cell that lacks it, as the owner and with writers kept
 * out.
 */
void
cell_keys_create(Derived *table)
{
	const KeyConstraint *key =
		has_row_security(table) ? NULL : identifying_key(table);
	List *rows = key ? cells_and_keys(table->source, key->columns) : NIL;
	const Cells *cells = cells_read(table);
	ListCell *cell;

	foreach(cell, rows)
	{
		Oid relid = atooid(linitial((List *) lfirst(cell)));
		int position = 0;

		if (lsecond((List *) lfirst(cell)))
			continue;
		while (cells->tables[position] != relid)
			position++;
		run_sql_as_installer(
			"CREATE UNIQUE INDEX %s ON %s (%s) TABLESPACE %s",
			quote_identifier(ChooseRelationName(
				key->name, NULL, cell_role(cells->ids[position]),
				get_rel_namespace(relid), false)),
			relation_sql_name(relid), quoted_names(key->columns),
			tablespace_sql_name(relid));
	}
	derived_set_setting(table, CELL_KEYS_SETTING, key ? key->name : NULL);
}
