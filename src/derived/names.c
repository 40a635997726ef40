/*
 * names.c
 *		Naming generated objects, and renaming them along with their source.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/derived.h"

/* Leaves room for a number and a suffix such as "_4096_geom". */
#define STORE_STEM_BYTES 32

static char *
source_schema_name(const Derived *derived)
{
	return get_namespace_name(get_rel_namespace(derived->source));
}

/* As grid_tables and word_indexes show it: public.roads */
char *
derived_sql_name(const Derived *derived)
{
	return quote_qualified_identifier(source_schema_name(derived),
									  derived->name);
}

/*
 * prefix_role.  A prefix that does not fit ends in a hash of the whole, so
 * that long names stay distinct.
 */
char *
public_part_name(const char *prefix, const char *role)
{
	int length = (int) strlen(prefix);
	char *suffix;

	if (length + 1 + strlen(role) < NAMEDATALEN)
		return psprintf("%s_%s", prefix, role);

	suffix =
		psprintf("_%08x_%s", hash_bytes((const uint8 *) prefix, length), role);
	return psprintf(
		"%.*s%s",
		pg_mbcliplen(prefix, length, NAMEDATALEN - 1 - (int) strlen(suffix)),
		prefix, suffix);
}

/*
 * A successor has no public part but a main one, which it keeps out of sight in
 * the store, unless its owner must be able to run DDL on it.
 */
static Oid
public_schema(const Derived *derived)
{
	return derived_is_successor(derived) && !derived->kind->writes_by_sql
			   ? store_schema()
			   : get_rel_namespace(derived->source);
}

static char *
public_name(const Derived *derived, const char *role)
{
	return public_part_name(derived_is_successor(derived) ? derived->store_name
														  : derived->name,
							role);
}

/* The quoted and qualified name that a part has beside the source. */
char *
public_part_sql_name(const Derived *derived, const char *role)
{
	return quote_qualified_identifier(
		get_namespace_name(public_schema(derived)), public_name(derived, role));
}

/* The quoted and qualified name that a part has in the store schema. */
char *
stored_part_sql_name(const Derived *derived, const char *role)
{
	return quote_qualified_identifier(
		STORE_SCHEMA, psprintf("%s_%s", derived->store_name, role));
}

/*
 * A prefix for objects in the store schema, such as roads_5f3a21c0.  It is
 * random so that concurrent builds, restored dumps and replication peers do
 * not pick the same one.
 */
char *
choose_store_name(const char *name)
{
	int stem = pg_mbcliplen(name, (int) strlen(name), STORE_STEM_BYTES);
	char *candidate;

	do
		candidate = psprintf("%.*s_%08x", stem, name,
							 pg_prng_uint32(&pg_global_prng_state));
	while (OidIsValid(get_relname_relid(candidate, store_schema())));
	return candidate;
}

/* SQL for the regclass of the state table that makes no dependency on it. */
char *
state_table_sql(const Derived *derived)
{
	return psprintf("%s.state_table(%s)", INTERNAL_SCHEMA,
					quote_literal_cstr(derived->store_name));
}

/*
 * A statement that makes a Derived, whatever the search path.  "arguments" are
 * those of its kind, to which this adds the ones that all kinds have.
 */
char *
derived_call_sql(const Derived *derived, const char *function,
				 const char *arguments)
{
	const char *column = derived_setting(derived, GEOM_COLUMN_SETTING);

	return psprintf(
		"SELECT %s.%s(%s, %s%s, name => %s%s);", extension_schema_name(),
		function, quote_literal_cstr(relation_sql_name(derived->source)),
		arguments,
		column ? psprintf(", geom_column => %s", quote_literal_cstr(column))
			   : "",
		quote_literal_cstr(derived->name),
		derived_is_unfilled(derived) ? ", with_data => false" : "");
}

/* The relation that has a part's name in the store schema, or InvalidOid. */
Oid
stored_part_relid(const Derived *derived, const char *role)
{
	return get_relname_relid(psprintf("%s_%s", derived->store_name, role),
							 store_schema());
}

/* The same beside the source. */
Oid
public_part_relid(const Derived *derived, const char *role)
{
	return get_relname_relid(public_name(derived, role),
							 public_schema(derived));
}

/* Could choose_store_name() have made it?  Then it starts no other's names. */
bool
is_store_name(const char *name)
{
	size_t length = strlen(name);

	return length > 9 && length <= STORE_STEM_BYTES + 9 &&
		   name[length - 9] == '_' &&
		   strspn(name + length - 8, "0123456789abcdef") == 8;
}

static bool
is_public(const Part *part)
{
	return part->object.classId != RelationRelationId ||
		   get_rel_namespace(part->object.objectId) != store_schema();
}

static void
alter_part(const Derived *derived, const Part *part, const char *action,
		   const char *name)
{
	bool is_relation = part->object.classId == RelationRelationId;
	Maintenance saved = ddl_begin(part->object.objectId,
								  owner_may_create_beside(derived->source));

	run_sql("ALTER %s %s %s %s", is_relation ? "TABLE" : "FUNCTION",
			is_relation ? relation_sql_name(part->object.objectId)
						: format_procedure_qualified(part->object.objectId),
			action, quote_identifier(name));
	maintenance_end(saved);
}

/*
 * Give the public parts a new prefix, unless one of the names is taken.  The
 * caller has locked the Derived for a change.
 */
void
derived_rename(Derived *derived, const char *name)
{
	Oid schema = get_rel_namespace(derived->source);
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);
		char *new_name = public_part_name(name, part->role);

		if (is_public(part) &&
			(part->object.classId == RelationRelationId
				 ? OidIsValid(get_relname_relid(new_name, schema))
				 : functions_named(schema, new_name) != NIL))
		{
			ereport(NOTICE, errmsg("%s %s keeps its name because \"%s\" exists",
								   derived->kind->family->noun,
								   derived_sql_name(derived), new_name));
			return;
		}
	}
	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (is_public(part))
			alter_part(derived, part, "RENAME TO",
					   public_part_name(name, part->role));
	}
	derived->name = pstrdup(name);
	derived_write(derived);
}

/*
 * Move the public parts into the source's present schema, under the same lock.
 */
void
derived_move(const Derived *derived)
{
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		if (is_public(lfirst(cell)))
			alter_part(derived, lfirst(cell), "SET SCHEMA",
					   get_namespace_name(get_rel_namespace(derived->source)));
	}
}
