/*
 * cells.c
 *		The partitions of a converted table.
 *
 * They hold the only copy of the rows, so they stay in the table's own schema,
 * where a dump of that schema finds them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/tablespace.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"

/* An entry of Cells.related_indexes. */
typedef struct RelatedIndex
{
	Oid key[2]; /* a table, and an index of another */
	Oid index;
} RelatedIndex;

static double
key_argument(Relation table, int position)
{
	FuncExpr *key =
		linitial_node(FuncExpr, RelationGetPartitionKey(table)->partexprs);

	return DatumGetFloat8(
		list_nth_node(Const, key->args, position)->constvalue);
}

/* Bound i is the start of range i, and the end of the one before. */
static bool
read_ranges(Cells *cells, PartitionDesc partitions)
{
	PartitionBoundInfo bounds = partitions->boundinfo;

	if (partitions->nparts == 0 || partitions->nparts != cells->ranges.count ||
		bounds->ndatums != partitions->nparts + 1 ||
		bounds->kind[0][0] != PARTITION_RANGE_DATUM_MINVALUE ||
		bounds->kind[partitions->nparts][0] != PARTITION_RANGE_DATUM_MAXVALUE)
		return false;
	for (int i = 0; i < partitions->nparts; i++)
	{
		if (bounds->indexes[i + 1] < 0 ||
			get_rel_relkind(partitions->oids[bounds->indexes[i + 1]]) !=
				RELKIND_RELATION)
			return false;
		cells->ranges.starts[i] =
			i == 0 ? OVERFLOW_KEY : DatumGetInt64(bounds->datums[i][0]);
		cells->tables[i] = partitions->oids[bounds->indexes[i + 1]];
	}
	return true;
}

/*
 * The cells as the catalogs have them now, in the current memory context.
 * Keeps AccessShareLock on the table.
 */
Cells *
cells_read(const Derived *table)
{
	Relation parent = table_open(table->source, AccessShareLock);
	Cells *cells = palloc0(sizeof(Cells));
	List *ids;
	ListCell *id;

	SplitIdentifierString(pstrdup(derived_setting(table, CELL_IDS_SETTING)),
						  ',', &ids);
	cells->ranges =
		(KeyRanges){list_length(ids), palloc(list_length(ids) * sizeof(int64))};
	cells->tables = palloc(list_length(ids) * sizeof(Oid));
	cells->ids = palloc(list_length(ids) * sizeof(int32));
	foreach(id, ids)
	{
		cells->ids[foreach_current_index(id)] = pg_strtoint32(lfirst(id));
		cells->id_limit = Max(cells->id_limit, pg_strtoint32(lfirst(id)) + 1);
	}

	if (!read_ranges(cells, RelationGetPartitionDesc(parent, false)))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s must have exactly the partitions that gridindex made",
				   relation_sql_name(table->source)),
			errhint("Use grid_split or grid_revert."));
	cells->curve = (Curve){{key_argument(parent, 1), key_argument(parent, 2),
							key_argument(parent, 3), key_argument(parent, 4)},
						   key_argument(parent, 5)};
	table_close(parent, NoLock);
	return cells;
}

static void
add_details(Cells *cells)
{
	HASHCTL options = {.keysize = 2 * sizeof(Oid),
					   .entrysize = sizeof(RelatedIndex),
					   .hcxt = CurrentMemoryContext};

	cells->positions = palloc0(cells->id_limit * sizeof(int));
	for (int i = 0; i < cells->ranges.count; i++)
		cells->positions[cells->ids[i]] = i;
	cells->capture_condition = palloc0(sizeof(List *));
	cells->known_bounds = palloc0(sizeof(CellCount *));
	cells->range_boxes = palloc0(sizeof(Rect *));
	cells->key_matches = palloc0(sizeof(List *));
	cells->being_repacked = repack_find_cells(cells);
	cells->size = cells_size(cells->tables, cells->ranges.count);
	cells->related_indexes = hash_create("gridindex indexes", 16, &options,
										 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* cells_read() with more details, cached for as long as the Derived lasts. */
const Cells *
cells_of(Derived *table)
{
	if (table->cache == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);
		Cells *cells = cells_read(table);

		add_details(cells);
		cells->key_columns = keys_columns(table);
		cells->apply_function = internal_function("apply");
		table->cache = cells;
		MemoryContextSwitchTo(caller);
	}
	return table->cache;
}

/* The position of the cell that a shape belongs in.  Also gives its box. */
int
cells_place(const Cells *cells, Datum geometry, bool isnull, Rect *box)
{
	return range_of_key(&cells->ranges,
						curve_key_of(&cells->curve, geometry, isnull, box));
}

/* The position of the cell that a stored id names. */
int
cells_position(Derived *table, int32 id)
{
	if (id < 0 || id >= cells_of(table)->id_limit)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("a key of %s is in cell %d, which does not exist",
					   relation_sql_name(table->source), id),
				errhint("Run grid_refresh."));
	return cells_of(table)->positions[id];
}

/* REINDEX CONCURRENTLY replaces a cell's index without a word to the table. */
static bool
is_still_usable(Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	bool is_valid;

	if (!HeapTupleIsValid(tuple))
		return false;
	is_valid = ((Form_pg_index) GETSTRUCT(tuple))->indisvalid;
	ReleaseSysCache(tuple);
	return is_valid;
}

/*
 * The index of a locked cell, or of the table, that corresponds to an index of
 * a cell.  That must be a partition of one of the table's.
 */
Oid
cells_related_index(Derived *table, Oid relid, Oid index)
{
	HTAB *known = cells_of(table)->related_indexes;
	Oid key[] = {relid, index};
	RelatedIndex *entry = hash_search(known, key, HASH_FIND, NULL);
	Oid found;

	if (entry && is_still_usable(entry->index))
		return entry->index;
	if (relid == table->source)
		found = get_partition_parent(index, true);
	else
	{
		Relation cell = table_open(relid, NoLock);

		found = index_get_partition(
			cell, cells_related_index(table, table->source, index));
		table_close(cell, NoLock);
	}
	if (!OidIsValid(found))
		elog(ERROR, "relation %u has no index like %u", relid, index);
	entry = hash_search(known, key, HASH_ENTER, NULL);
	return entry->index = found;
}

/*
 * Record the ids of the cells, in the order of their ranges, in a private
 * Derived.
 */
void
cells_save_ids(Derived *table, const int32 *ids, int count)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(&list, "%s%d", i > 0 ? "," : "", ids[i]);
	derived_set_setting(table, CELL_IDS_SETTING, list.data);
	table->cache = NULL;
}

/*
 * Forget the cells that a restored table lacks because they are newer than the
 * dump's snapshot.  pg_dump prints the latest definition, and each split adds
 * the next id.  cells_read() still notices a range that no cell covers.
 */
void
cells_forget_later_splits(Derived *table)
{
	int cell_count =
		list_length(find_inheritance_children(table->source, NoLock));
	List *texts;
	int32 *ids;
	int count = 0;
	ListCell *text;

	SplitIdentifierString(pstrdup(derived_setting(table, CELL_IDS_SETTING)),
						  ',', &texts);
	ids = palloc(list_length(texts) * sizeof(int32));
	foreach(text, texts)
	{
		if (pg_strtoint32(lfirst(text)) < cell_count)
			ids[count++] = pg_strtoint32(lfirst(text));
	}
	cells_save_ids(table, ids, count);
}

/* The suffix of a cell's name. */
char *
cell_role(int32 id)
{
	return psprintf("cell_%d", id);
}

/* The quoted name of the tablespace that a relation is in. */
char *
tablespace_sql_name(Oid relid)
{
	Oid tablespace = get_rel_tablespace(relid);

	return pstrdup(quote_identifier(get_tablespace_name(
		OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace)));
}

/*
 * Create a cell with these storage options.  It goes in the tablespace of
 * "neighbour", which is the table or else a cell whose column numbers it gets.
 *
 * Call this as the owner, since the cell takes over indexes that may run the
 * owner's code.  No key is unique within the cells alone, so replicas get whole
 * rows.
 */
Oid
cell_create(const Derived *table, int32 id, int64 start, int64 end,
			Oid neighbour, const char *options)
{
	char *name = public_part_sql_name(table, cell_role(id));
	char *parent = relation_sql_name(table->source);
	char *bounds = psprintf(
		"FOR VALUES FROM (%s) TO (%s)",
		start == OVERFLOW_KEY ? "MINVALUE" : psprintf(INT64_FORMAT, start),
		end == NO_END ? "MAXVALUE" : psprintf(INT64_FORMAT, end));
	char *storage =
		psprintf("USING heap TABLESPACE %s", tablespace_sql_name(neighbour));
	List *dropped =
		neighbour == table->source ? NIL : dropped_columns_of(neighbour);

	if (dropped == NIL)
		run_sql("CREATE TABLE %s PARTITION OF %s %s %s", name, parent, bounds,
				storage);
	else
	{
		create_with_dropped_columns(name, table->source, dropped, storage);
		run_sql("ALTER TABLE %s ATTACH PARTITION %s %s", parent, name, bounds);
	}
	run_sql("ALTER TABLE %s REPLICA IDENTITY FULL%s", name,
			options ? psprintf(", SET (%s)", options) : "");
	return get_relname_relid(public_part_name(table->name, cell_role(id)),
							 get_rel_namespace(table->source));
}

/* After DDL: the cells must all be there, beside the table and named for it. */
void
cells_follow_table(Derived *table)
{
	Cells *cells = cells_read(table);
	Oid schema = get_rel_namespace(table->source);

	for (int i = 0; i < cells->ranges.count; i++)
	{
		char *name = public_part_name(table->name, cell_role(cells->ids[i]));
		Oid relid = cells->tables[i];

		if (!OidIsValid(get_relname_relid(name, get_rel_namespace(relid))))
			run_sql_as_installer("ALTER TABLE %s RENAME TO %s",
								 relation_sql_name(relid),
								 quote_identifier(name));
		if (get_rel_namespace(relid) != schema)
			run_sql_as_installer("ALTER TABLE %s SET SCHEMA %s",
								 relation_sql_name(relid),
								 quote_identifier(get_namespace_name(schema)));
	}
}

/* For ALTER TABLE ... SET (...); NULL if the table has none. */
char *
storage_options_of(Oid relid)
{
	List *rows = query_rows(psprintf(
		"SELECT string_agg(format('%%s%%I=%%L', prefix, option_name, option_value), ', ') "
		"FROM pg_class AS c LEFT JOIN pg_class AS t ON t.oid = c.reltoastrelid, "
		"LATERAL (VALUES ('', c.reloptions), ('toast.', t.reloptions)) AS o (prefix, options), "
		"pg_options_to_table(options) WHERE c.oid = %u",
		relid));

	return linitial(linitial(rows));
}

/*
 * Refuse more cells than a locked table can have.  Beside its indexes, a cell
 * has three relations, two types and five triggers, each of which takes a lock.
 */
void
check_cell_count(Oid source, int32 cell_count)
{
	Relation table = table_open(source, NoLock);
	int objects = 10 + list_length(RelationGetIndexList(table)) + 2;

	table_close(table, NoLock);
	if (cell_count > MAX_STORED_CELLS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%d cells exceed the limit of %d for a table",
					   cell_count, MAX_STORED_CELLS));

	/* The lock table has room for half as many again as it promises. */
	check_lock_budget((int64) (cell_count + 1) * objects * 7 / 10,
					  psprintf("a table of %d cells", cell_count));
}
