/*
 * keys.c
 *		Keeping a converted table's keys unique across its cells.
 *
 * PostgreSQL allows no unique index there.  So the indexes move, as they are,
 * to a table that has the indexed columns of every row.  Each leaves behind a
 * plain index of its name, for lookups.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/index.h"
#include "common/hashfn.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/indexes.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"
#include "derived/access.h"
#include "derived/source.h"
#include "derived/store.h"
#include "sync/locks.h"
#include "sync/restore.h"

/* The fields of a row of unique_indexes(). */
enum
{
	UNIQUE_OID,
	UNIQUE_NAME,
	UNIQUE_CONSTRAINT, /* PRIMARY KEY, UNIQUE or NULL */
	UNIQUE_INDEX_COMMENT,
	UNIQUE_CONSTRAINT_COMMENT,
	UNIQUE_STATISTICS, /* subcommands of ALTER INDEX, or NULL */
	UNIQUE_FIELDS
};

static List *
unique_indexes(Oid relid)
{
	return query_rows(psprintf(
		"SELECT i.indexrelid, x.relname, "
		"       CASE c.contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' END, "
		"       obj_description(i.indexrelid, 'pg_class'), obj_description(c.oid, 'pg_constraint'), "
		"       (SELECT string_agg(format('ALTER %%s SET STATISTICS %%s', attnum, attstattarget), ', ') "
		"        FROM pg_attribute WHERE attrelid = i.indexrelid AND attstattarget >= 0) "
		"FROM pg_index AS i JOIN pg_class AS x ON x.oid = i.indexrelid "
		"LEFT JOIN pg_constraint AS c ON c.conindid = i.indexrelid "
		"     AND c.conrelid = i.indrelid AND c.contype IN ('p', 'u') "
		"WHERE i.indrelid = %u AND i.indisunique ORDER BY 1",
		relid));
}

static List *
oids_of(List *indexes)
{
	List *oids = NIL;
	ListCell *cell;

	foreach(cell, indexes)
		oids = lappend_oid(oids, atooid(list_nth(lfirst(cell), UNIQUE_OID)));
	return oids;
}

/* From USING on.  The index is a key or its stand-in. */
static char *
index_definition(List *index, Oid table)
{
	char *command = pg_get_indexdef_string(atooid(list_nth(index, UNIQUE_OID)));

	return strstr(command, "INDEX") +
		   strlen(psprintf("INDEX %s ON %s ",
						   quote_identifier(list_nth(index, UNIQUE_NAME)),
						   relation_sql_name(table)));
}

/* The copy is not built yet. */
static void
copy_unique_index(List *index, Oid from, Oid to, const char *name)
{
	const char *quoted = quote_identifier(name);
	char *qualified = quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(to)), name);
	char *table = relation_sql_name(to);

	define_index_unbuilt(to, psprintf("CREATE UNIQUE INDEX %s ON %s %s", quoted,
									  table, index_definition(index, from)));
	if (list_nth(index, UNIQUE_CONSTRAINT))
		run_sql("ALTER TABLE %s ADD %s USING INDEX %s", table,
				(char *) list_nth(index, UNIQUE_CONSTRAINT), quoted);
	if (list_nth(index, UNIQUE_STATISTICS))
		run_sql("ALTER INDEX %s %s", qualified,
				(char *) list_nth(index, UNIQUE_STATISTICS));
	if (list_nth(index, UNIQUE_INDEX_COMMENT))
		run_sql("COMMENT ON INDEX %s IS %s", qualified,
				quote_literal_cstr(list_nth(index, UNIQUE_INDEX_COMMENT)));
	if (list_nth(index, UNIQUE_CONSTRAINT_COMMENT))
		run_sql("COMMENT ON CONSTRAINT %s ON %s IS %s", quoted, table,
				quote_literal_cstr(list_nth(index, UNIQUE_CONSTRAINT_COMMENT)));
}

/* The setting that has the real name of an index that had to take another. */
static char *
alias_setting(const char *alias)
{
	return psprintf("index_%08x",
					hash_bytes((const uint8 *) alias, (int) strlen(alias)));
}

/* Violations name the index, so it keeps its name if the store has room. */
static const char *
name_in_store(Derived *table, const char *name)
{
	char *alias;

	if (!OidIsValid(get_relname_relid(name, store_schema())))
		return name;
	alias = choose_store_name(name);
	derived_set_setting(table, alias_setting(alias), name);
	return alias;
}

/* The name that a key has on the table, which is that of its stand-in. */
static const char *
name_on_table(const Derived *table, const char *stored_name)
{
	const char *name = derived_setting(table, alias_setting(stored_name));

	return name ? name : stored_name;
}

static char *
lookup_index_name(const Derived *table)
{
	return psprintf("%s_lookup", table->store_name);
}

static KeyConstraint *
constraint_of(const Derived *table, List *index)
{
	KeyConstraint *key = palloc0(sizeof(KeyConstraint));
	Form_pg_index form = (Form_pg_index) GETSTRUCT(SearchSysCacheCopy1(
		INDEXRELID, ObjectIdGetDatum(atooid(list_nth(index, UNIQUE_OID)))));

	key->name = name_on_table(table, list_nth(index, UNIQUE_NAME));
	key->is_primary = form->indisprimary;
	key->is_index = list_nth(index, UNIQUE_CONSTRAINT) == NULL;
	for (int i = 0; i < form->indnkeyatts; i++)
		key->columns =
			lappend(key->columns,
					get_attname(form->indrelid, form->indkey.values[i], false));
	return key;
}

static List *
stored_keys(const Derived *table)
{
	Maintenance saved = maintenance_begin(installer_role());
	List *indexes = unique_indexes(derived_part(table, KEYS_PART));

	maintenance_end(saved);
	return indexes;
}

/* Does a locked table have any key left? */
bool
keys_exist(const Derived *table)
{
	return stored_keys(table) != NIL;
}

/* The KeyConstraints of a locked table, with the primary key first. */
List *
keys_constraints(const Derived *table)
{
	List *indexes = stored_keys(table);
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		KeyConstraint *key;

		if (list_nth(lfirst(cell), UNIQUE_CONSTRAINT) == NULL)
			continue;
		key = constraint_of(table, lfirst(cell));
		keys = key->is_primary ? lcons(key, keys) : lappend(keys, key);
	}
	return keys;
}

/* The same, or else its first unique index on whole, plain columns. */
List *
keys_to_show(const Derived *table)
{
	List *keys = keys_constraints(table);
	List *indexes = keys == NIL ? stored_keys(table) : NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		HeapTuple row = SearchSysCacheCopy1(
			INDEXRELID,
			ObjectIdGetDatum(atooid(list_nth(lfirst(cell), UNIQUE_OID))));

		if (heap_attisnull(row, Anum_pg_index_indexprs, NULL) &&
			heap_attisnull(row, Anum_pg_index_indpred, NULL))
			return list_make1(constraint_of(table, lfirst(cell)));
	}
	return keys;
}

/* The index by which a deleted row's keys are found. */
Oid
keys_lookup_index(const Derived *table, bool *is_primary)
{
	Oid primary = primary_key_index(derived_part(table, KEYS_PART));

	*is_primary = OidIsValid(primary);
	return *is_primary
			   ? primary
			   : get_relname_relid(lookup_index_name(table), store_schema());
}

static void
define_lookup_index(const Derived *table)
{
	Oid keys = derived_part(table, KEYS_PART);
	bool is_primary;

	if (!OidIsValid(keys_lookup_index(table, &is_primary)))
		define_index_unbuilt(
			keys, psprintf("CREATE INDEX %s ON %s (%s.row_hash(ROW(%s)))",
						   quote_identifier(lookup_index_name(table)),
						   relation_sql_name(keys), INTERNAL_SCHEMA,
						   quoted_names(columns_of_indexes(
							   oids_of(unique_indexes(keys))))));
}

static char *
column_definitions(Oid source, List *names)
{
	StringInfoData definitions;
	ListCell *cell;

	initStringInfo(&definitions);
	foreach(cell, names)
	{
		char *name = lfirst(cell);

		appendStringInfo(&definitions, "%s%s %s",
						 definitions.len > 0 ? ", " : "",
						 quote_identifier(name),
						 column_type_sql(required_column(source, name)));
	}
	return definitions.data;
}

/* With copies of these indexes of the source, which are not built yet. */
static void
create_keys_table(Derived *table, List *indexes)
{
	ListCell *cell;
	Oid keys;

	if (indexes == NIL)
		return;
	keys = storage_create_table(
		table, KEYS_PART,
		column_definitions(table->source,
						   columns_of_indexes(oids_of(indexes))));
	derived_mirror_access(table, derived_owner(table));
	run_sql("ALTER TABLE %s REPLICA IDENTITY NOTHING", relation_sql_name(keys));
	foreach(cell, indexes)
		copy_unique_index(
			lfirst(cell), table->source, keys,
			name_in_store(table, list_nth(lfirst(cell), UNIQUE_NAME)));
	keys_fit_columns(table);
	define_lookup_index(table);
}

/*
 * A dump has only the stand-ins, so a setting says which indexes those are: an
 * array of text, with the fields of unique_indexes() for each key in turn. Call
 * this as the owner before the manifest is written.
 */
void
keys_describe(Derived *table)
{
	List *indexes = unique_indexes(derived_part(table, KEYS_PART));
	ArrayBuildState *fields =
		initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, indexes)
	{
		for (int i = UNIQUE_NAME; i < UNIQUE_FIELDS; i++)
		{
			const char *field = list_nth(lfirst(cell), i);

			if (i == UNIQUE_NAME)
				field = name_on_table(table, field);
			accumArrayResult(fields, field ? CStringGetTextDatum(field) : 0,
							 field == NULL, TEXTOID, CurrentMemoryContext);
		}
	}
	derived_set_setting(
		table, KEYS_SETTING,
		indexes == NIL
			? NULL
			: OidOutputFunctionCall(
				  F_ARRAY_OUT,
				  makeMdArrayResult(fields, 1, &fields->nelems, (int[]){1},
									CurrentMemoryContext, false)));
}

/*
 * The setting as rows of unique_indexes(), with the OIDs of the stand-ins or 0.
 */
static List *
described_keys(const Derived *table)
{
	const char *setting = derived_setting(table, KEYS_SETTING);
	List *indexes = NIL;
	Datum *fields;
	bool *nulls;
	int count = 0;

	if (setting)
		deconstruct_array(DatumGetArrayTypeP(OidInputFunctionCall(
							  F_ARRAY_IN, pstrdup(setting), TEXTOID, -1)),
						  TEXTOID, -1, false, TYPALIGN_INT, &fields, &nulls,
						  &count);
	for (int next = 0;
		 next + UNIQUE_FIELDS - UNIQUE_NAME <= count && !nulls[next];)
	{
		List *index = list_make1(psprintf(
			"%u", index_of(table->source, TextDatumGetCString(fields[next]))));

		for (int i = UNIQUE_NAME; i < UNIQUE_FIELDS; i++, next++)
			index = lappend(
				index, nulls[next] ? NULL : TextDatumGetCString(fields[next]));
		indexes = lappend(indexes, index);
	}
	return indexes;
}

/* Has a restore brought the index of every key?  Takes no lock. */
bool
keys_have_stand_ins(const Derived *table)
{
	List *indexes = described_keys(table);
	ListCell *cell;

	foreach(cell, indexes)
	{
		if (atooid(list_nth(lfirst(cell), UNIQUE_OID)) == InvalidOid)
			return false;
	}
	return true;
}

/* Two of the fields are pieces of SQL, which anyone may have written. */
static bool
is_usable(List *index)
{
	const char *constraint = list_nth(index, UNIQUE_CONSTRAINT);
	const char *statistics = list_nth(index, UNIQUE_STATISTICS);

	return atooid(list_nth(index, UNIQUE_OID)) != InvalidOid &&
		   (!constraint ||
			names_contain(list_make2("PRIMARY KEY", "UNIQUE"), constraint)) &&
		   (!statistics ||
			statistics[strspn(statistics,
							  "ALTER SET STATISTICS 0123456789,")] == '\0');
}

/* Create the empty keys table of a restored table, as its owner. */
void
keys_restore(Derived *table)
{
	List *indexes = described_keys(table);
	ListCell *cell;

	foreach(cell, indexes)
	{
		if (!is_usable(lfirst(cell)))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s lacks the index of its key \"%s\"",
					   relation_sql_name(table->source),
					   (char *) list_nth(lfirst(cell), UNIQUE_NAME)),
				errhint(
					"Create a plain index of that name on the key's columns."));
	}
	create_keys_table(table, indexes);
}

/*
 * Move the unique indexes of an exclusively locked table to a new, empty one,
 * as the owner.  Returns the commands that create their stand-ins.
 */
List *
keys_take_over(Derived *table)
{
	char *source = relation_sql_name(table->source);
	List *indexes = unique_indexes(table->source);
	List *stand_ins = NIL;
	ListCell *cell;

	create_keys_table(table, indexes);

	foreach(cell, indexes)
	{
		List *index = lfirst(cell);
		const char *name = list_nth(index, UNIQUE_NAME);

		stand_ins =
			lappend(stand_ins,
					psprintf("CREATE INDEX %s ON %s %s", quote_identifier(name),
							 source, index_definition(index, table->source)));
		if (list_nth(index, UNIQUE_CONSTRAINT))
			run_sql("ALTER TABLE %s DROP CONSTRAINT %s", source,
					quote_identifier(name));
		else
			run_sql("DROP INDEX %s",
					relation_sql_name(atooid(list_nth(index, UNIQUE_OID))));
	}
	return stand_ins;
}

/*
 * Define the unique indexes again, unbuilt, on a table that is plain and empty
 * again.
 */
void
keys_give_back(const Derived *table)
{
	Oid keys = derived_part(table, KEYS_PART);
	List *indexes = OidIsValid(keys) ? unique_indexes(keys) : NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		const char *name =
			name_on_table(table, list_nth(lfirst(cell), UNIQUE_NAME));

		drop_index_of(table->source, name);
		copy_unique_index(lfirst(cell), keys, table->source, name);
	}
}

/* The converted table that a relation is an index of, or NULL. */
static Derived *
table_of_index(Oid index)
{
	return get_rel_relkind(index) == RELKIND_PARTITIONED_INDEX
			   ? derived_partitioning(IndexGetRelation(index, true))
			   : NULL;
}

/* The name in the store of the key that an index stands in for, or NULL. */
static const char *
key_behind(const Derived *table, const char *index_name)
{
	Maintenance saved = maintenance_begin(installer_role());
	List *indexes = unique_indexes(derived_part(table, KEYS_PART));
	ListCell *cell;

	maintenance_end(saved);
	foreach(cell, indexes)
	{
		const char *stored_name = list_nth(lfirst(cell), UNIQUE_NAME);

		if (strcmp(name_on_table(table, stored_name), index_name) == 0)
			return stored_name;
	}
	return NULL;
}

/* Dropping a stand-in would seem to drop its key, which would stay. */
void
keys_check_drop(Oid index)
{
	Derived *table = table_of_index(index);
	char *name = get_rel_name(index);

	if (table && name && (is_declaration(index) || key_behind(table, name)) &&
		!restore_overrules(table))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop index %s because it stands for a key of %s",
				   quote_identifier(name), relation_sql_name(table->source)),
			errhint(
				"Drop a unique constraint with ALTER TABLE.  For any other key, use grid_revert first."));
}

/* Write the manifest, after a change to the set of keys or to their names. */
static void
record_keys(Derived *table)
{
	Maintenance saved = maintenance_begin(derived_owner(table));

	keys_describe(table);
	maintenance_end(saved);
	derived_write(table);
	declarations_update(table);
}

static void
drop_key(Derived *table, KeyConstraint *key)
{
	const char *stored_name = key_behind(table, key->name);
	Maintenance saved = maintenance_begin(derived_owner(table));

	cell_keys_drop(table, key);
	drop_index_of(table->source, key->name);
	run_sql_as_installer("ALTER TABLE %s DROP CONSTRAINT %s",
						 relation_sql_name(derived_part(table, KEYS_PART)),
						 quote_identifier(stored_name));
	derived_set_setting(table, alias_setting(stored_name), NULL);
	if (table->format == MANIFEST_FORMAT)
		cell_keys_create(table);
	maintenance_end(saved);
	record_keys(table);
}

/*
 * After DROP CONSTRAINT, which has at most dropped a declaration, drop the key
 * of that name.  Other things rely on the primary key to find a row.
 */
void
keys_follow_drop(Oid relid, const char *name)
{
	Derived *table = derived_partitioning(relid);
	List *keys = table ? keys_constraints(table) : NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		KeyConstraint *key = lfirst(cell);

		if (strcmp(key->name, name) != 0)
			continue;
		if (!key->is_primary)
			drop_key(derived_lock_for_change(table, AccessExclusiveLock), key);
		else if (!restore_overrules(table))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot drop the primary key of %s, which is partitioned in place",
					relation_sql_name(relid)),
				errhint("Use grid_revert first."));
	}
}

static void
follow_in_setting(Derived *table, const char *setting, const char *old_name,
				  const char *new_name)
{
	const char *value = derived_setting(table, setting);

	if (value && strcmp(value, old_name) == 0)
		derived_set_setting(table, setting, new_name);
}

/* A key goes by its stand-in's name, in violations and after a revert. */
void
keys_follow_rename(Oid index, const char *old_name)
{
	Derived *table = table_of_index(index);
	const char *stored_name = table ? key_behind(table, old_name) : NULL;
	char *new_name = get_rel_name(index);

	if (stored_name == NULL)
		return;
	table = derived_lock_for_change(table, AccessExclusiveLock);
	derived_set_setting(table, alias_setting(stored_name), NULL);
	if (strcmp(stored_name, new_name) != 0)
		run_sql_as_installer(
			"ALTER INDEX %s RENAME TO %s",
			quote_qualified_identifier(STORE_SCHEMA, stored_name),
			quote_identifier(name_in_store(table, new_name)));
	follow_in_setting(table, CELL_KEYS_SETTING, old_name, new_name);
	follow_in_setting(table, REPLICA_INDEX_SETTING, old_name, new_name);
	follow_in_setting(table, CLUSTERED_INDEX_SETTING, old_name, new_name);
	record_keys(table);
}

/*
 * Carry a change over to the keys table, as the owner and under
 * derived_lock_for_change().  That table is left empty if anything but a name
 * has changed.
 */
void
keys_follow_columns(Derived *table, const SourceChange *change)
{
	Oid keys = derived_part(table, KEYS_PART);
	List *names = keys_columns(table);
	ListCell *cell;

	foreach(cell, names)
	{
		const char *name = lfirst(cell);
		char *alter = psprintf("ALTER TABLE %s", relation_sql_name(keys));

		if (change->renamed_from && strcmp(change->renamed_from, name) == 0)
			run_sql("%s RENAME %s TO %s", alter, quote_identifier(name),
					quote_identifier(change->renamed_to));
		else if (names_contain(change->dropped, name))
		{
			storage_truncate(list_make1_oid(keys));
			run_sql("%s DROP %s", alter, quote_identifier(name));
			define_lookup_index(table);
		}
		else if (names_contain(change->rewritten, name))
		{
			storage_truncate(list_make1_oid(keys));
			run_sql("%s ALTER %s TYPE %s USING NULL", alter,
					quote_identifier(name),
					column_type_sql(required_column(table->source, name)));
		}
	}
}

/* The server no longer knows the primary key, so it cannot refuse this. */
void
keys_check_not_null(const Derived *table)
{
	TupleDesc columns = relation_columns(table->source);
	List *names = primary_key_names(table->source);
	ListCell *cell;

	foreach(cell, names)
	{
		Form_pg_attribute column = find_column(columns, lfirst(cell));

		if (column && !column->attnotnull)
			ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
					errmsg("column \"%s\" is in a primary key",
						   NameStr(column->attname)));
	}
}
