/*
 * apply.c
 *		Applying a statement's changes to distributed cells.
 *
 * Copies travel in batches.  A batch's deletions, which go by key, run before
 * its insertions, so it ends early if it would delete a row that it inserts.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/row_finder.h"
#include "catalog/source.h"
#include "cluster/cluster.h"
#include "sync/changes.h"

#define MAX_BATCH_BYTES ((Size) 64 * 1024 * 1024)
#define MAX_DELETIONS 1000

typedef struct Batch
{
	Oid cells;
	CopyMaker *maker;
	List *key; /* the names of the primary key's columns */
	CellCount *counts;

	MemoryContext context;
	ArrayBuildState *added;
	HTAB *added_keys;	  /* their hashes */
	Bitmapset *cells_hit; /* by deletions */
	List *removed_keys;	  /* as SQL rows */
} Batch;

static void
start_batch(Batch *batch)
{
	HASHCTL options = {.keysize = sizeof(uint32),
					   .entrysize = sizeof(uint32),
					   .hcxt = batch->context};

	MemoryContextReset(batch->context);
	batch->added =
		initArrayResult(get_rel_type_id(batch->cells), batch->context, false);
	batch->added_keys = hash_create("gridindex added keys", 64, &options,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	batch->cells_hit = NULL;
	batch->removed_keys = NIL;
}

static void
send_deletions(const Batch *batch)
{
	StringInfoData sql;
	ListCell *cell;
	const char *separator = "";

	initStringInfo(&sql);
	appendStringInfo(&sql, "DELETE FROM %s WHERE cell_id IN (",
					 relation_sql_name(batch->cells));
	for (int id = -1; (id = bms_next_member(batch->cells_hit, id)) >= 0;
		 separator = ", ")
		appendStringInfo(&sql, "%s%d", separator, id);
	appendStringInfo(&sql, ") AND (%s) IN (", quoted_names(batch->key));
	foreach(cell, batch->removed_keys)
		appendStringInfo(&sql, "%s%s",
						 foreach_current_index(cell) > 0 ? ", " : "",
						 (char *) lfirst(cell));
	run_sql("%s)", sql.data);
}

/* A statement that reads an array can write to shards; a trigger's rows cannot.
 */
static void
send_insertions(const Batch *batch)
{
	Datum rows = makeMdArrayResult(batch->added, 1, &batch->added->nelems,
								   (int[]){1}, batch->context, false);
	Oid type = get_array_type(get_rel_type_id(batch->cells));

	SPI_connect();
	if (SPI_execute_with_args(
			psprintf("INSERT INTO %s SELECT * FROM unnest($1)",
					 relation_sql_name(batch->cells)),
			1, &type, &rows, NULL, false, 0) < 0)
		elog(ERROR, "could not insert copies");
	SPI_finish();
}

static void
flush_batch(Batch *batch)
{
	if (batch->removed_keys != NIL)
		send_deletions(batch);
	if (batch->added->nelems > 0)
		send_insertions(batch);
	start_batch(batch);
}

/* The current row's key, as a row of literals. */
static char *
key_as_sql(const Batch *batch)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, batch->key)
	{
		Form_pg_attribute column =
			find_column(batch->maker->columns, lfirst(cell));
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(column->atttypid, &output, &is_varlena);
		appendStringInfo(
			&sql, "%s%s", sql.len > 0 ? ", " : "(",
			quote_literal_cstr(OidOutputFunctionCall(
				output, batch->maker->values[column->attnum - 1])));
	}
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

static uint32
hash_of_key(const char *key)
{
	return hash_bytes((const uint8 *) key, (int) strlen(key));
}

static void
remove_row(Batch *batch, TupleTableSlot *row)
{
	CopyMaker *maker = batch->maker;
	uint32 hash;

	copies_begin(maker, row);
	hash = hash_of_key(key_as_sql(batch));
	if (hash_search(batch->added_keys, &hash, HASH_FIND, NULL))
	{
		flush_batch(batch);
		copies_begin(maker, row);
	}
	batch->removed_keys = lappend(batch->removed_keys, key_as_sql(batch));
	while (copies_next(maker))
	{
		batch->cells_hit =
			bms_add_member(batch->cells_hit, maker->placement.cell);
		cell_count_add(&batch->counts[maker->placement.cell], &maker->placement,
					   -1);
	}
}

static void
add_row(Batch *batch, TupleTableSlot *row)
{
	CopyMaker *maker = batch->maker;
	uint32 hash;

	copies_begin(maker, row);
	hash = hash_of_key(key_as_sql(batch));
	hash_search(batch->added_keys, &hash, HASH_ENTER, NULL);
	while (copies_next(maker))
	{
		accumArrayResult(batch->added,
						 HeapTupleGetDatum(heap_form_tuple(
							 maker->columns, maker->values, maker->nulls)),
						 false, batch->added->element_type, batch->context);
		cell_count_add(&batch->counts[maker->placement.cell], &maker->placement,
					   1);
	}
}

void
cluster_apply(Derived *grid, ChangeLog *changes)
{
	const Layout *layout = grid_layout(grid);
	int32 length = layout ? layout->cell_count + 1 : 1;
	Batch batch = {
		.cells = derived_part(grid, CELLS_PART),
		.maker = copy_maker_create(grid, layout, changes_columns(changes)),
		.key = primary_key_names(grid->source),
		.counts = palloc0(length * sizeof(CellCount)),
		.context = AllocSetContextCreate(
			CurrentMemoryContext, "gridindex copies", ALLOCSET_DEFAULT_SIZES),
	};
	MemoryContext caller = MemoryContextSwitchTo(batch.context);
	RowChange change;

	/* Keys travel as text, which must read back exactly. */
	maintenance_set("extra_float_digits", "3");
	maintenance_set("datestyle", "ISO");
	start_batch(&batch);
	while (changes_next(changes, &change))
	{
		if (change.old_row && change.new_row &&
			rows_equal(change.old_row, change.new_row))
			continue;
		if (change.old_row)
			remove_row(&batch, change.old_row);
		if (change.new_row)
			add_row(&batch, change.new_row);
		if (list_length(batch.removed_keys) >= MAX_DELETIONS ||
			MemoryContextMemAllocated(batch.context, true) >
				Min((Size) work_mem * 1024, MAX_BATCH_BYTES))
			flush_batch(&batch);
	}
	flush_batch(&batch);
	MemoryContextSwitchTo(caller);

	/* A cached plan may have left out that cell while it was empty. */
	if (batch.counts[BOXLESS_CELL].copies > 0)
		CacheInvalidateRelcacheByRelid(batch.cells);
	counts_append(grid, batch.counts, length);
}
