/*
 * names.c
 *		The names of generated objects.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/extension.h"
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
