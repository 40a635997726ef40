/*
 * apply.c
 *		Applying a statement's changes to the cells.
 *
 * The cells are a multiset of copies: a new row adds its copies, and an old
 * row takes away one equal copy from each of its cells.  So no key is needed,
 * and within a batch only this matters: additions come before removals.
 */
#include "postgres.h"

#include "access/tupconvert.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/row_finder.h"
#include "catalog/source.h"
#include "catalog/store.h"
#include "catalog/table_writer.h"
#include "cluster/cluster.h"
#include "compat.h"
#include "grid/grid.h"
#include "layout/hilbert.h"
#include "sync/changes.h"

#define INSERT_GROUP 64

typedef struct Copy
{
	bool remove;
	int32 cell;
	uint64 order; /* Hilbert code; for removals, a hash that groups equals */
	HeapTuple row;
} Copy;

typedef struct Batch
{
	Derived *grid;
	CopyMaker *maker;
	CellCount *counts; /* changes, by cell id */
	MemoryContext context;
	Copy *copies;
	int length;
	int capacity;
} Batch;

/* One cell's table, while its copies are applied. */
typedef struct OpenCell
{
	Batch *batch;
	int32 id;
	TableWriter *writer;
	TupleDesc columns;
	TupleConversionMap *from_parent; /* NULL if the columns are the same */
} OpenCell;

static void
report_damage(const Batch *batch, int32 cell, const char *lack)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("cell %d of grid %s lacks %s", cell,
				   derived_sql_name(batch->grid), lack),
			errhint("Run grid_refresh."));
}

static TupleTableSlot *
row_for_cell(OpenCell *cell, const Copy *copy)
{
	HeapTuple row = copy->row;

	if (cell->from_parent)
		row = execute_attr_map_tuple(row, cell->from_parent);
	return ExecStoreHeapTuple(
		row, MakeSingleTupleTableSlot(cell->columns, &TTSOpsHeapTuple), true);
}

static void
insert_copies(OpenCell *cell, const Copy *copies, int count)
{
	TupleTableSlot *rows[INSERT_GROUP];

	for (int done = 0; done < count;)
	{
		int length = 0;

		/* Toasted values are expanded on insertion, to any size. */
		do
			rows[length++] = row_for_cell(cell, &copies[done++]);
		while (done < count && length < INSERT_GROUP &&
			   !HeapTupleHasExternal(copies[done].row));

		CHECK_FOR_INTERRUPTS();
		table_writer_insert(cell->writer, rows, length);
		while (length > 0)
			ExecDropSingleTupleTableSlot(rows[--length]);
	}
}

static bool
same_bytes(HeapTuple a, HeapTuple b)
{
	return a->t_len == b->t_len && memcmp(a->t_data, b->t_data, a->t_len) == 0;
}

/* Equal rows are removed in one search, which would else be quadratic. */
static void
remove_copies(OpenCell *cell, const Copy *copies, int count)
{
	const Derived *grid = cell->batch->grid;
	RowFinder *finder = row_finder_begin(
		grid, cell->writer,
		grid_cell_index(RelationGetRelid(cell->writer->table), KEY_INDEX),
		primary_key_names(grid->source) == NIL);

	for (int first = 0, end; first < count; first = end)
	{
		TupleTableSlot *row;

		for (end = first + 1;
			 end < count && same_bytes(copies[first].row, copies[end].row);)
			end++;
		row = row_for_cell(cell, &copies[first]);
		row_finder_remove(finder, row, end - first);
		ExecDropSingleTupleTableSlot(row);
	}
	row_finder_end(finder);
}

static void
apply_to_cell(Batch *batch, const Copy *copies, int count)
{
	OpenCell cell = {.batch = batch, .id = copies->cell};
	Oid table = grid_cell_table(batch->grid, cell.id);
	MemoryContext caller;

	if (!OidIsValid(table))
		report_damage(batch, cell.id, "its table");
	cell.writer = table_writer_open(table);
	caller = MemoryContextSwitchTo(cell.writer->estate->es_query_cxt);
	cell.columns = CreateTupleDescCopy(RelationGetDescr(cell.writer->table));
	cell.from_parent =
		convert_tuples_by_name(batch->maker->columns, cell.columns);

	if (copies->remove)
		remove_copies(&cell, copies, count);
	else
		insert_copies(&cell, copies, count);
	MemoryContextSwitchTo(caller);
	table_writer_close(cell.writer);
}

static void
send_to_cluster(Batch *batch, const Copy *copies, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	List *rows = NIL;

	for (int i = 0; i < count; i++)
		rows = lappend(rows, copies[i].row);
	if (copies->remove)
		cluster_remove_copies(batch->grid, copies->cell, rows);
	else
		cluster_insert_copies(batch->grid, rows);
	MemoryContextSwitchTo(caller);
}

static int
compare_copies(const void *left, const void *right)
{
	const Copy *a = left;
	const Copy *b = right;

	if (a->remove != b->remove)
		return a->remove - b->remove;
	if (a->cell != b->cell)
		return a->cell - b->cell;
	return (a->order > b->order) - (a->order < b->order);
}

static void
flush_batch(Batch *batch)
{
	Copy *copies = batch->copies;
	bool is_distributed = grid_is_distributed(batch->grid);

	qsort(copies, batch->length, sizeof(Copy), compare_copies);
	for (int first = 0, end; first < batch->length; first = end)
	{
		/* Citus sorts additions into their cells by itself. */
		bool any_cell = is_distributed && !copies[first].remove;

		for (end = first + 1;
			 end < batch->length &&
			 copies[end].remove == copies[first].remove &&
			 (any_cell || copies[end].cell == copies[first].cell);)
			end++;

		/* A row can be deleted only by a later command than its own. */
		if (copies[first].remove && (first == 0 || !copies[first - 1].remove))
			CommandCounterIncrement();
		if (is_distributed)
			send_to_cluster(batch, copies + first, end - first);
		else
			apply_to_cell(batch, copies + first, end - first);
	}
	batch->length = 0;
	MemoryContextReset(batch->context);
}

/* A cached plan may have left out BOXLESS_CELL.  See grid_visits(). */
static void
invalidate_plans_for_nan(const Batch *batch)
{
	const CopyMaker *maker = batch->maker;
	Geom geom;

	if (maker->layout == NULL || maker->nulls[maker->geom_column - 1])
		return;
	geom_open(&geom, maker->values[maker->geom_column - 1]);
	if (!geom_is_empty(&geom))
		CacheInvalidateRelcacheByRelid(derived_part(batch->grid, CELLS_PART));
}

static void
add_copy(Batch *batch, bool remove)
{
	CopyMaker *maker = batch->maker;
	int32 cell = maker->placement.cell;
	HeapTuple row =
		heap_form_tuple(maker->columns, maker->values, maker->nulls);
	uint64 order = 0;

	if (remove)
		order = hash_bytes((uint8 *) row->t_data, (int) row->t_len);
	else if (cell != BOXLESS_CELL)
		order = hilbert_code(&maker->layout->extent, &maker->box);

	if (!remove && cell == BOXLESS_CELL)
		invalidate_plans_for_nan(batch);

	if (batch->length == batch->capacity)
	{
		batch->capacity *= 2;
		batch->copies = repalloc(batch->copies, batch->capacity * sizeof(Copy));
	}
	batch->copies[batch->length++] = (Copy){remove, cell, order, row};
	cell_count_add(&batch->counts[cell], &maker->placement, remove ? -1 : 1);
}

static void
add_row(Batch *batch, TupleTableSlot *row, bool remove)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);

	for (copies_begin(batch->maker, row); copies_next(batch->maker);)
		add_copy(batch, remove);
	MemoryContextSwitchTo(caller);
}

static bool
changes_anything(Batch *batch, const RowChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	bool same = change->old_row && change->new_row &&
				rows_equal(change->old_row, change->new_row);

	MemoryContextSwitchTo(caller);
	return !same;
}

void
grid_apply(Derived *grid, ChangeLog *changes)
{
	const Layout *layout = grid_layout(grid);
	int32 length = layout ? layout->cell_count + 1 : 1;
	Size limit = Min((Size) work_mem * 1024, MaxAllocSize / 4);
	Batch batch = {
		.grid = grid,
		.maker = copy_maker_create(grid, layout, changes_columns(changes)),
		.counts = palloc0(length * sizeof(CellCount)),
		.context = AllocSetContextCreate(
			CurrentMemoryContext, "gridindex copies", ALLOCSET_DEFAULT_SIZES),
		.copies = palloc(16 * sizeof(Copy)),
		.capacity = 16,
	};
	RowChange change;

	while (changes_next(changes, &change))
	{
		if (changes_anything(&batch, &change))
		{
			if (change.old_row)
				add_row(&batch, change.old_row, true);
			if (change.new_row)
				add_row(&batch, change.new_row, false);
		}
		if (MemoryContextMemAllocated(batch.context, false) > limit)
			flush_batch(&batch);
	}
	flush_batch(&batch);
	counts_append(grid, batch.counts, length);
}
