/*
 * apply.c
 *		Applying a statement's changes to the cells.
 *
 * The cells are a multiset of copies: a new row adds its copies, and an old
 * row takes away one equal copy from each of its cells.  So no key is needed,
 * and within a batch only this matters: additions come before removals.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/table_writer.h"
#include "copies/copies.h"
#include "layout/hilbert.h"

typedef struct CopyBatch
{
	Derived *grid;
	CopyMaker *maker;
	CellCount *counts; /* changes, by cell id */
	MemoryContext context;
	Copy *copies;
	int length;
	int capacity;
} CopyBatch;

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

/* How many of some sorted copies are for the same cell as the first. */
int
copies_in_first_cell(const Copy *copies, int count)
{
	int length = 1;

	while (length < count && copies[length].cell == copies->cell)
		length++;
	return length;
}

static void
flush_batch(CopyBatch *batch)
{
	const CellStorage *storage = cell_storage(batch->grid);
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	int added = 0;

	qsort(batch->copies, batch->length, sizeof(Copy), compare_copies);
	while (added < batch->length && !batch->copies[added].remove)
		added++;
	if (added > 0)
		storage->apply_copies(batch->grid, batch->maker->columns, batch->copies,
							  added);
	if (added < batch->length)
	{
		/* A row can be deleted only by a later command than its own. */
		CommandCounterIncrement();
		storage->apply_copies(batch->grid, batch->maker->columns,
							  batch->copies + added, batch->length - added);
	}
	batch->length = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(batch->context);
}

/* A cached plan may have left out BOXLESS_CELL.  See grid/visits.c. */
static void
invalidate_plans_for_nan(const CopyBatch *batch)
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
add_copy(CopyBatch *batch, bool remove)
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

	Assert(cell >= 0 &&
		   cell <= (maker->layout ? maker->layout->cell_count : 0));
	if (batch->length == batch->capacity)
	{
		batch->capacity *= 2;
		batch->copies = repalloc(batch->copies, batch->capacity * sizeof(Copy));
	}
	batch->copies[batch->length++] = (Copy){remove, cell, order, row};
	cell_count_add(&batch->counts[cell], &maker->placement, remove ? -1 : 1);
}

static void
add_row(CopyBatch *batch, TupleTableSlot *row, bool remove)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);

	for (copies_begin(batch->maker, row); copies_next(batch->maker);)
		add_copy(batch, remove);
	MemoryContextSwitchTo(caller);
}

static bool
changes_anything(CopyBatch *batch, const RowChange *change)
{
	MemoryContext caller = MemoryContextSwitchTo(batch->context);
	bool same = change->old_row && change->new_row &&
				rows_equal(change->old_row, change->new_row);

	MemoryContextSwitchTo(caller);
	return !same;
}

/* DerivedKind.apply.  The copies are batched within work_mem. */
void
copies_apply(Derived *grid, ChangeLog *changes)
{
	const Layout *layout = grid_layout(grid);
	int32 length = layout ? layout->cell_count + 1 : 1;
	Size limit = Min((Size) work_mem * 1024, MaxAllocSize / 4);
	CopyBatch batch = {
		.grid = grid,
		.maker = copy_maker_create(derived_part(grid, CELLS_PART),
								   grid_geom_column(grid), layout,
								   changes_columns(changes)),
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
	grid_note_leeway(grid, batch.maker->leeway);
}
