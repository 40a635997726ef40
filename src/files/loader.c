/*
 * loader.c
 *		Creating and filling the table of an import.
 *
 * The caller creates the table with its own rights.  As in CREATE TABLE AS,
 * rows then go straight to the access method.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "base/command.h"
#include "base/relation.h"
#include "build/bulk.h"
#include "files/loader.h"
#include "geometry/postgis.h"

/* The geometry column for a shape.  "extra" follows it, after any "tags". */
typedef struct ImportColumns
{
	const char *typmod;
	GeomType only_type; /* 0 for any */
	bool has_tags;
} ImportColumns;

static const ImportColumns columns_for[] = {
	[RECORD_WKT] = {"Geometry", 0, false},
	[RECORD_POINT] = {"Point", GEOM_POINT, false},
	[RECORD_RECT] = {"Polygon", GEOM_POLYGON, false},
	[RECORD_OSM] = {"Geometry", 0, true},
};

struct ImportLoader
{
	Relation table;
	RecordShape shape;
	int64 rows;
	bool fits_typmod;
	bool keeps_extra;
	BulkLoader *bulk;
};

/* An event trigger may have changed the table that we asked for. */
static void
check_as_created(Relation table, const ImportColumns *columns)
{
	Oid types[] = {INT8OID, postgis_geometry_type(),
				   columns->has_tags ? JSONBOID : TEXTOID, TEXTOID};
	TupleDesc actual = RelationGetDescr(table);
	bool is_same = table->rd_rel->relkind == RELKIND_RELATION &&
				   !table->rd_rel->relhasindex &&
				   !table->rd_rel->relispartition && actual->constr == NULL &&
				   actual->natts == (columns->has_tags ? 4 : 3);

	for (int i = 0; is_same && i < actual->natts; i++)
		is_same = TupleDescAttr(actual, i)->atttypid == types[i];
	if (!is_same)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" was altered before it could be filled",
					   RelationGetRelationName(table)));
}

static Relation
create_table(const char *table_name, const ImportColumns *columns, int32 srid)
{
	RangeVar *name = makeRangeVarFromNameList(
		textToQualifiedNameList(cstring_to_text(table_name)));
	Oid schema = RangeVarGetCreationNamespace(name);
	Relation table;

	run_users_command(psprintf(
		"CREATE TABLE %s (id pg_catalog.int8, geom %s.geometry(%s, %d),%s extra pg_catalog.text)",
		quote_qualified_identifier(get_namespace_name(schema), name->relname),
		postgis_schema_name(), columns->typmod, srid,
		columns->has_tags ? " tags pg_catalog.jsonb," : ""));
	name->schemaname = get_namespace_name(schema);
	table = table_openrv(name, AccessExclusiveLock);
	check_as_created(table, columns);
	return table;
}

/*
 * Create the table for records of a shape, as the current user.  It stays
 * locked exclusively until the transaction ends.  The loader is in the current
 * memory context.
 */
ImportLoader *
loader_begin(const char *table_name, RecordShape shape, int32 srid)
{
	ImportLoader *loader = palloc0(sizeof(ImportLoader));

	loader->table = create_table(table_name, &columns_for[shape], srid);
	loader->shape = shape;
	loader->fits_typmod = true;
	loader->keeps_extra = shape == RECORD_WKT;
	loader->bulk = bulk_begin(loader->table, BULK_INTO_USERS, NULL, NULL);
	return loader;
}

/* Add a copy of a record.  The current memory context may be short-lived. */
void
loader_add(ImportLoader *loader, const PartRecord *record)
{
	GeomType only_type = columns_for[loader->shape].only_type;
	int64 id = loader->shape == RECORD_OSM ? record->id : loader->rows + 1;
	Datum values[] = {Int64GetDatum(id), record->geom.value, record->tags, 0};
	bool nulls[] = {false, !record->has_geom, false, true};
	int extra = RelationGetNumberOfAttributes(loader->table) - 1;

	values[extra] = record->extra.value;
	nulls[extra] = record->extra.isnull;
	loader->keeps_extra |= !record->extra.isnull;
	if (record->has_geom && (record->geom.stride != 2 * sizeof(double) ||
							 (only_type && record->geom.type != only_type)))
		loader->fits_typmod = false;

	bulk_add_values(loader->bulk, values, nulls);
	loader->rows++;
}

/* Has no record been added? */
bool
loader_is_empty(const ImportLoader *loader)
{
	return loader->rows == 0;
}

/*
 * Write the last rows, make them visible to later commands, and return the
 * table.  If a record did not fit the geometry column's type modifier, that is
 * dropped.  So is the column "extra", where it is optional and unused.
 */
Oid
loader_end(ImportLoader *loader)
{
	Oid relid = RelationGetRelid(loader->table);

	bulk_end(loader->bulk);
	table_close(loader->table, NoLock);
	CommandCounterIncrement();

	/* Neither of these rewrites the table. */
	if (!loader->keeps_extra)
		run_users_command(
			psprintf("ALTER TABLE %s DROP extra", relation_sql_name(relid)));
	if (!loader->fits_typmod)
		run_users_command(psprintf("ALTER TABLE %s ALTER geom TYPE %s.geometry",
								   relation_sql_name(relid),
								   postgis_schema_name()));
	return relid;
}
