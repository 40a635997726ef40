/*
 * source.c
 *		Checking a source and the arguments that name its columns.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/access.h"
#include "catalog/maintenance.h"
#include "catalog/source.h"
#include "cluster/cluster.h"
#include "compat.h"
#include "geometry/postgis.h"

Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", argument));
	return PG_GETARG_DATUM(position);
}

Oid
required_relation(FunctionCallInfo fcinfo, int position, const char *argument)
{
	required_argument(fcinfo, position, argument);
	relation_sql_name(PG_GETARG_OID(position)); /* fails for a stray OID */
	return PG_GETARG_OID(position);
}

char *
optional_text(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position)
			   ? NULL
			   : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

bool
optional_flag(FunctionCallInfo fcinfo, int position)
{
	return !PG_ARGISNULL(position) && PG_GETARG_BOOL(position);
}

/* A private copy, dropped columns included. */
TupleDesc
relation_columns(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(relation));

	relation_close(relation, NoLock);
	return columns;
}

/* NULL if there is none. */
Form_pg_attribute
find_column(TupleDesc columns, const char *name)
{
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column->attisdropped &&
			strcmp(NameStr(column->attname), name) == 0)
			return column;
	}
	return NULL;
}

static Form_pg_attribute
column_or_error(Oid relid, TupleDesc columns, const char *name)
{
	Form_pg_attribute column = find_column(columns, name);

	if (column == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of %s does not exist", name,
					   relation_sql_name(relid)));
	return column;
}

Form_pg_attribute
required_column(Oid relid, const char *name)
{
	return column_or_error(relid, relation_columns(relid), name);
}

/* The row that selecting these columns gives. */
TupleDesc
columns_named(Oid relid, List *names)
{
	TupleDesc all = relation_columns(relid);
	TupleDesc selected = CreateTemplateTupleDesc(list_length(names));
	ListCell *cell;

	foreach(cell, names)
		TupleDescCopyEntry(selected,
						   (AttrNumber) (foreach_current_index(cell) + 1), all,
						   column_or_error(relid, all, lfirst(cell))->attnum);
	return selected;
}

static List *
column_names_of_type(Oid relid, Oid type)
{
	TupleDesc columns = relation_columns(relid);
	List *names = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		if (!column->attisdropped && getBaseType(column->atttypid) == type)
			names = lappend(names, NameStr(column->attname));
	}
	return names;
}

List *
geometry_column_names(Oid relid)
{
	return column_names_of_type(relid, postgis_geometry_type());
}

/* The column of that name, or for NULL the only geometry column. */
Form_pg_attribute
geometry_column(Oid relid, const char *name)
{
	Form_pg_attribute column;

	if (name == NULL)
	{
		List *names = geometry_column_names(relid);

		if (list_length(names) > 1)
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
					errmsg("%s has more than one geometry column: %s",
						   relation_sql_name(relid), quoted_names(names)),
					errhint("Choose one with geom_column =>."));
		if (names == NIL)
			names = column_names_of_type(relid, postgis_type("geography"));
		if (names == NIL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("%s has no geometry column", relation_sql_name(relid)),
				errhint("Add one, or use a view that computes one."));
		name = linitial(names);
	}

	column = required_column(relid, name);
	if (!postgis_is_geometry(column->atttypid))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of %s has type %s, not geometry", name,
					   relation_sql_name(relid),
					   format_type_be(column->atttypid)),
				errhint("Add a geometry column, such as one GENERATED ALWAYS "
						"AS (%s::geometry) STORED.",
						quote_identifier(name)));
	return column;
}

/* The SRID that a geometry column's type demands, or 0. */
int32
declared_srid(Oid relid, const char *name)
{
	Form_pg_attribute column = required_column(relid, name);
	int32 typmod = column->atttypmod;

	getBaseTypeAndTypmod(column->atttypid, &typmod);
	return postgis_declared_srid(typmod);
}

/* Read from the catalog, so it takes no lock. */
List *
column_names(Oid relid)
{
	List *names = NIL;
	char *name;

	for (AttrNumber number = 1; (name = get_attname(relid, number, true));
		 number++)
	{
		if (get_attnum(relid, name) != InvalidAttrNumber)
			names = lappend(names, name);
	}
	return names;
}

/* InvalidOid if there is none. */
Oid
primary_key_index(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(relation);
	ListCell *cell;

	relation_close(relation, NoLock);
	foreach(cell, indexes)
	{
		HeapTuple tuple =
			SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (HeapTupleIsValid(tuple) &&
			((Form_pg_index) GETSTRUCT(tuple))->indisprimary)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

/* The table that has a source's unique indexes: itself, unless converted. */
Oid
key_holder_of(Oid source)
{
	Derived *converted = converted_table(source);

	return converted && OidIsValid(derived_part(converted, KEYS_PART))
			   ? derived_part(converted, KEYS_PART)
			   : source;
}

/* NIL if there is no primary key. */
List *
primary_key_names(Oid relid)
{
	Oid holder = key_holder_of(relid);
	HeapTuple tuple = SearchSysCacheCopy1(
		INDEXRELID, ObjectIdGetDatum(primary_key_index(holder)));
	Form_pg_index index =
		HeapTupleIsValid(tuple) ? (Form_pg_index) GETSTRUCT(tuple) : NULL;
	List *names = NIL;

	for (int i = 0; index && i < index->indnkeyatts; i++)
		names =
			lappend(names, get_attname(holder, index->indkey.values[i], false));
	return names;
}

/* Does the index hold every row that we may see?  As in get_relation_info(). */
bool
index_is_complete(Relation index)
{
	return index->rd_index->indisvalid &&
		   RelationGetIndexPredicate(index) == NIL &&
		   (!index->rd_index->indcheckxmin ||
			TransactionIdPrecedes(
				HeapTupleHeaderGetXmin(index->rd_indextuple->t_data),
				TransactionXmin));
}

/* A whole, valid index of PostGIS's default kind on a column, or InvalidOid. */
Oid
geometry_index_of(Oid relid, const char *column)
{
	Relation table = relation_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(table);
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid &&
			postgis_is_default_index(index, get_attnum(relid, column)))
			found = lfirst_oid(cell);
		index_close(index, NoLock);
	}
	relation_close(table, NoLock);
	return found;
}

/* A list of C strings as SQL: a, "B" */
char *
quoted_names(List *names)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, names)
		appendStringInfo(&sql, "%s%s", sql.len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return sql.data;
}

bool
relation_is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE;
}

/* Citus allows no triggers on the tables that it distributes. */
bool
relation_can_be_followed(Oid relid)
{
	return relation_is_table(relid) && !table_is_distributed(relid);
}

/* May the caller derive something from this relation? */
void
check_source(Oid source)
{
	Oid schema = get_rel_namespace(source);
	char kind = get_rel_relkind(source);
	Derived *generated = derived_with_relation(source);

	if (IsCatalogRelationOid(source) ||
		(!relation_is_table(source) && kind != RELKIND_VIEW &&
		 kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a user's table or view",
					   relation_sql_name(source)));
	if (generated)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("%s is part of %s %s", relation_sql_name(source),
				   generated->kind->noun, derived_sql_name(generated)),
			errhint("Use its source, or copy it into a table of your own."));
	check_source_owner(source);
	if (get_rel_persistence(source) == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("%s is temporary", relation_sql_name(source)),
				errhint("Copy it into an ordinary table first."));
	if (schema_aclcheck(schema, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA,
					   get_namespace_name(schema));
}

const char *
checked_prefix(const char *name)
{
	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("name must have 1 to %d bytes", NAMEDATALEN - 1));
	return name;
}

/*
 * The locked Derived that a build is to fill: a new one, or with "replace" the
 * one of that name.
 */
Derived *
derived_for_build(const DerivedKind *kind, Oid source, const char *name,
				  bool live, bool replace)
{
	Derived *existing;

	existing =
		derived_named(kind, get_rel_namespace(source), checked_prefix(name));
	if (existing == NULL)
	{
		/* Look again, since another build may have held the lock. */
		LockRelationOid(source, live ? ShareRowExclusiveLock : AccessShareLock);
		existing = derived_named(kind, get_rel_namespace(source), name);
	}
	if (existing == NULL)
		return derived_new(kind, source, name, live);

	if (existing->kind->is_in_place)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("%s is partitioned in place under that name",
					   relation_sql_name(existing->source)),
				errhint("Pass name =>, or use grid_revert."));
	if (!replace || existing->source != source)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("%s %s already exists", kind->noun,
					   derived_sql_name(existing)),
				existing->source == source
					? errhint("Pass replace => true, or name => to keep both.")
					: errhint("Its source is %s. Use %s_drop, or pass name =>.",
							  relation_sql_name(existing->source), kind->name));
	derived_check_owner(existing);
	return derived_lock_for_change(existing, ShareRowExclusiveLock);
}
