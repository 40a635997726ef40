/*
 * apply.c
 *		Applying a statement's changes to the cells.
 *
 * The cells are a multiset of copies: a new row adds its copies, and an old
 * row takes away one equal copy from each of its cells.  So no key is needed,
 * and within a batch only this matters: additions come before removals.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/sysattr.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/source.h"
#include "catalog/storage.h"
#include "catalog/table_writer.h"
#include "compat.h"
#include "grid/grid.h"
#include "layout/hilbert.h"
#include "sync/changes.h"

#define INSERT_GROUP 64

/* Equal copies can change hands during a search, so a miss is tried again. */
#define REMOVAL_ATTEMPTS 4

/* Which of the equal copies a search may delete. */
typedef enum Claim
{
	CLAIM_OWN,	/* those that this transaction added */
	CLAIM_FREE, /* those that no one else is deleting */
	CLAIM_ANY	/* those too, if the other transaction aborts */
} Claim;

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
rows_equal(TupleTableSlot *a, TupleTableSlot *b)
{
	TupleDesc columns = a->tts_tupleDescriptor;

	slot_getallattrs(a);
	slot_getallattrs(b);
	for (int i = 0; i < columns->natts; i++)
	{
		if (!TupleDescAttr(columns, i)->attisdropped &&
			!slot_values_equal(a, b, (AttrNumber) (i + 1)))
			return false;
	}
	return true;
}

/* Finds copies through a cell's key index. */
typedef struct Finder
{
	OpenCell *cell;
	Relation index;
	IndexInfo *index_info;
	IndexScanDesc scan;
	ScanKey keys;
	TupleTableSlot *found;
	bool keyless;	/* may the source have equal rows? */
	bool saw_newer; /* an equal copy that our snapshot lacks */
} Finder;

static Finder
begin_finder(OpenCell *cell)
{
	ResultRelInfo *target = cell->writer->target;
	Relation table = cell->writer->table;
	Oid key_index = grid_cell_index(RelationGetRelid(table), KEY_INDEX);
	Finder finder = {.cell = cell,
					 .keyless =
						 primary_key_names(cell->batch->grid->source) == NIL};
	int key_count;

	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		if (RelationGetRelid(target->ri_IndexRelationDescs[i]) == key_index)
		{
			finder.index = target->ri_IndexRelationDescs[i];
			finder.index_info = target->ri_IndexRelationInfo[i];
		}
	}
	if (finder.index == NULL)
	{
		report_damage(cell->batch, cell->id, "its key index");
		pg_unreachable();
	}

	key_count = IndexRelationGetNumberOfKeyAttributes(finder.index);
	finder.keys = palloc(key_count * sizeof(ScanKeyData));
	for (int i = 0; i < key_count; i++)
	{
		Oid type = finder.index->rd_opcintype[i];

		ScanKeyInit(
			&finder.keys[i], (AttrNumber) (i + 1), BTEqualStrategyNumber,
			get_opcode(get_opfamily_member(finder.index->rd_opfamily[i], type,
										   type, BTEqualStrategyNumber)),
			0);
		finder.keys[i].sk_collation = finder.index->rd_indcollation[i];
	}

	/* Not an MVCC snapshot, so the search takes no predicate locks. */
	finder.scan =
		begin_index_scan(table, finder.index, SnapshotSelf, key_count, 0);
	finder.found = table_slot_create(table, NULL);
	return finder;
}

static void
start_search(Finder *finder, TupleTableSlot *row)
{
	EState *estate = finder->cell->writer->estate;
	int key_count = IndexRelationGetNumberOfKeyAttributes(finder->index);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	ResetPerTupleExprContext(estate);
	GetPerTupleExprContext(estate)->ecxt_scantuple = row;
	FormIndexDatum(finder->index_info, row, estate, values, nulls);
	for (int i = 0; i < key_count; i++)
	{
		finder->keys[i].sk_argument = values[i];
		finder->keys[i].sk_flags = nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0;
	}
	index_rescan(finder->scan, finder->keys, key_count, NULL, 0);
}

static bool
is_own_copy(TupleTableSlot *copy)
{
	bool isnull;

	return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(copy, MinTransactionIdAttributeNumber, &isnull)));
}

/* Delete up to "wanted" copies that equal the row.  Returns how many. */
static int
delete_equal(Finder *finder, TupleTableSlot *row, int wanted, Claim claim)
{
	Relation table = finder->cell->writer->table;
	int deleted = 0;

	start_search(finder, row);
	while (
		deleted < wanted &&
		index_getnext_slot(finder->scan, ForwardScanDirection, finder->found))
	{
		CHECK_FOR_INTERRUPTS();
		if ((claim == CLAIM_OWN && !is_own_copy(finder->found)) ||
			!rows_equal(finder->found, row))
			continue;
		if (!storage_row_is_ours_to_delete(table, finder->found))
			finder->saw_newer = true;
		else if (table_writer_delete(table, &finder->found->tts_tid,
									 claim == CLAIM_ANY))
			deleted++;
	}
	return deleted;
}

/*
 * Our lock on the source's row entitles us to one copy, but not to a certain
 * one among equals.  Our own come first, as no one else can use them.  If the
 * free ones are too new for our snapshot, we fail rather than wait.
 */
static void
remove_row(Finder *finder, TupleTableSlot *row, int count)
{
	finder->saw_newer = false;
	if (finder->keyless)
		count -= delete_equal(finder, row, count, CLAIM_OWN);
	for (int attempt = 0; attempt < REMOVAL_ATTEMPTS && count > 0; attempt++)
		count -= delete_equal(finder, row, count,
							  attempt < 2 || finder->saw_newer ? CLAIM_FREE
															   : CLAIM_ANY);

	if (count > 0 && finder->saw_newer)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update "
					   "of grid %s",
					   derived_sql_name(finder->cell->batch->grid)),
				errhint("The transaction might succeed if retried."));
	if (count > 0)
		report_damage(finder->cell->batch, finder->cell->id,
					  "a row of the source");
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
	Finder finder = begin_finder(cell);

	for (int first = 0, end; first < count; first = end)
	{
		TupleTableSlot *row;

		for (end = first + 1;
			 end < count && same_bytes(copies[first].row, copies[end].row);)
			end++;
		row = row_for_cell(cell, &copies[first]);
		remove_row(&finder, row, end - first);
		ExecDropSingleTupleTableSlot(row);
	}
	ExecDropSingleTupleTableSlot(finder.found);
	index_endscan(finder.scan);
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

	qsort(copies, batch->length, sizeof(Copy), compare_copies);
	for (int first = 0, end; first < batch->length; first = end)
	{
		for (end = first + 1; end < batch->length &&
							  copies[end].cell == copies[first].cell &&
							  copies[end].remove == copies[first].remove;)
			end++;

		/* A row can be deleted only by a later command than its own. */
		if (copies[first].remove && (first == 0 || !copies[first - 1].remove))
			CommandCounterIncrement();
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
