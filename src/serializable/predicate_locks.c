/*
 * predicate_locks.c
 *		Reading any number of cells under SERIALIZABLE with few predicate locks.
 *
 * The server promotes a transaction's predicate locks from rows to pages to a
 * relation, but never from partitions to their parent.  So we count what a
 * transaction reads of a grid, and promote in two more steps: first to a lock
 * on each further cell and index, and then to one on the cells' parent.
 *
 * The server's scans would go on locking after that.  They do not under
 * SnapshotAny, so they get that, and we test each version that they return for
 * visibility and for a conflict out.  The server's writers do not look at the
 * parent either, so a transaction that has written the cells checks it for a
 * conflict in just before it commits.
 *
 * No conflict is lost.  The reader locks before it reads, and the writer checks
 * after its last row and index entry.  So either the writer finds the lock, or
 * the reader meets whatever versions its conditions cover.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/parallel.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "derived/access.h"
#include "serializable/predicate_locks.h"

/*
 * How many locks on rows and pages are left to the server, which is as many as
 * it allows one relation.  Then how many cells and indexes are locked whole.
 */
#define MOST_FINE_LOCKS (max_predicate_locks_per_xact / 2)
#define MOST_LOCKED_RELATIONS (max_predicate_locks_per_xact * 3 / 8)

/* A search of an index, or the rows of one heap page, take about this many. */
#define LOCKS_PER_READ 2

/* What this transaction has locked of one grid. */
struct GridLocks
{
	Oid parent;
	bool skips_to_parent;
	int fine_locks;
	List *relations;
	bool covers_all; /* the parent is locked */
};

/* The lists are in TopTransactionContext. */
static List *read_grids = NIL;
static List *written_parents = NIL;

static List *
with_oid(List *oids, Oid oid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	oids = list_append_unique_oid(oids, oid);
	MemoryContextSwitchTo(caller);
	return oids;
}

static GridLocks *
find_locks(Oid parent)
{
	ListCell *cell;

	foreach(cell, read_grids)
	{
		if (((GridLocks *) lfirst(cell))->parent == parent)
			return lfirst(cell);
	}
	return NULL;
}

/* Has this transaction one lock for all the cells of a parent? */
bool
predicate_locks_cover(Oid parent)
{
	GridLocks *locks = find_locks(parent);

	return locks && locks->covers_all;
}

/* NULL unless the table is a grid's, and its writers are sure to check it. */
static GridLocks *
locks_of(Oid parent)
{
	GridLocks *locks = find_locks(parent);
	Derived *grid;
	MemoryContext caller;

	if (locks)
		return locks;
	if ((grid = derived_partitioning(parent)) == NULL)
		grid = derived_with_part(parent);
	if (grid == NULL || derived_is_successor(grid) || derived_staleness(grid))
		return NULL;

	/* A snapshot changes all at once, and a worker cannot share our count. */
	caller = MemoryContextSwitchTo(TopTransactionContext);
	locks = palloc(sizeof(GridLocks));
	*locks = (GridLocks){.parent = parent,
						 .skips_to_parent = !grid->live || IsParallelWorker()};
	read_grids = lappend(read_grids, locks);
	MemoryContextSwitchTo(caller);
	return locks;
}

/* Start on any open table, in an MVCC snapshot.  This takes no lock yet. */
CellRead
cell_read_begin(Relation cell, Snapshot snapshot)
{
	CellRead read = {.cell = cell, .snapshot = snapshot};

#if PG_VERSION_NUM < 170000
	/* A scan under SnapshotAny would not notice that ours is too old. */
	if (OldSnapshotThresholdActive())
		return read;
#endif
	if (IsolationIsSerializable() && cell->rd_rel->relispartition &&
		cell->rd_tableam == GetHeapamTableAmRoutine() &&
		CheckForSerializableConflictOutNeeded(cell, snapshot))
		read.locks =
			locks_of(get_partition_parent(RelationGetRelid(cell), true));
	return read;
}

static inline bool
is_covered(const CellRead *read)
{
	return read->locks && read->locks->covers_all;
}

/*
 * The snapshot to give the server for now.  If it is SnapshotAny, the rows must
 * come by way of this file.
 */
Snapshot
cell_read_snapshot(const CellRead *read)
{
	return is_covered(read) ? SnapshotAny : read->snapshot;
}

/* A query that names a cell has not locked the parent, and must not wait. */
static bool
lock_parent(const CellRead *read)
{
	Relation parent;

	if (!ConditionalLockRelationOid(read->locks->parent, AccessShareLock))
		return false;
	parent = relation_open(read->locks->parent, NoLock);
	PredicateLockRelation(parent, read->snapshot);
	relation_close(parent, AccessShareLock);
	read->locks->covers_all = true;
	return true;
}

/* Lock a cell or an index whole, which frees its finer locks, or the parent. */
static void
promote(const CellRead *read, Relation relation)
{
	GridLocks *locks = read->locks;

	if (locks->covers_all ||
		list_member_oid(locks->relations, RelationGetRelid(relation)))
		return;
	if ((locks->skips_to_parent ||
		 list_length(locks->relations) >= MOST_LOCKED_RELATIONS) &&
		lock_parent(read))
		return;
	PredicateLockRelation(relation, read->snapshot);
	locks->relations = with_oid(locks->relations, RelationGetRelid(relation));
}

static void
count_fine_read(const CellRead *read)
{
	GridLocks *locks = read->locks;

	if (!locks->skips_to_parent && locks->fine_locks < MOST_FINE_LOCKS)
	{
		locks->fine_locks += read->is_by_key ? 1 : LOCKS_PER_READ;
		return;
	}
	promote(read, read->cell);
	if (read->index)
		promote(read, read->index);
}

/* Call this before reading the whole cell. */
Snapshot
cell_read_will_scan(CellRead *read)
{
	if (read->locks)
		promote(read, read->cell);
	return cell_read_snapshot(read);
}

/* Call this before each search of an index, which stays open for its rows. */
Snapshot
cell_read_will_search(CellRead *read, Relation index)
{
	read->index = index;
	read->is_by_key = false;
	read->page = InvalidBlockNumber;
	if (read->locks)
		count_fine_read(read);
	return cell_read_snapshot(read);
}

/*
 * The same for a search for one key, which has just been found in a converted
 * table's keys.  That has left a lock on their index, which any new row with
 * the key will meet.  So the row alone is locked here.
 */
void
cell_read_will_look_up(CellRead *read)
{
	read->index = NULL;
	read->is_by_key = true;
	read->page = InvalidBlockNumber;
}

/* Call this, with no page locked, before reading the rows of a search. */
Snapshot
cell_read_will_fetch(CellRead *read, BlockNumber page)
{
	if (read->locks && page != read->page)
		count_fine_read(read);
	read->page = page;
	return cell_read_snapshot(read);
}

/*
 * As table_beginscan(), or table_beginscan_sampling().  Such a scan locks only
 * as it begins, and then checks for conflicts itself.
 */
TableScanDesc
cell_read_scan(CellRead *read, bool is_sample)
{
	Snapshot snapshot = cell_read_will_scan(read);
	TableScanDesc scan = is_sample
							 ? table_beginscan_sampling(read->cell, snapshot, 0,
														NULL, true, false, true)
							 : table_beginscan(read->cell, snapshot, 0, NULL);

	if (is_covered(read))
	{
		scan->rs_snapshot = read->snapshot;
		scan->rs_flags |= SO_ALLOW_PAGEMODE;
	}
	return scan;
}

/* What the server does with a version on a locked page, but for locking it. */
static bool
is_visible(const CellRead *read, HeapTuple row, Buffer buffer)
{
	bool visible = HeapTupleSatisfiesVisibility(row, read->snapshot, buffer);

	HeapCheckForSerializableConflictOut(visible, read->cell, row, buffer,
										read->snapshot);
	return visible;
}

/* Does the query see a row that was just read under cell_read_snapshot()? */
bool
cell_read_sees(const CellRead *read, TupleTableSlot *row)
{
	BufferHeapTupleTableSlot *on_page = (BufferHeapTupleTableSlot *) row;
	bool visible;

	if (!is_covered(read))
		return true;
	Assert(TTS_IS_BUFFERTUPLE(row) && BufferIsValid(on_page->buffer));
	LockBuffer(on_page->buffer, BUFFER_LOCK_SHARE);
	visible = is_visible(read, on_page->base.tuple, on_page->buffer);
	LockBuffer(on_page->buffer, BUFFER_LOCK_UNLOCK);
	return visible;
}

/* As heap_hot_search_buffer(), after cell_read_will_fetch(). */
bool
cell_read_hot_search(const CellRead *read, ItemPointer entry, Buffer buffer,
					 HeapTuple row)
{
	for (bool is_first = true;
		 heap_hot_search_buffer(entry, read->cell, buffer,
								cell_read_snapshot(read), row, NULL, is_first);
		 is_first = false)
	{
		if (!is_covered(read) || is_visible(read, row, buffer))
			return true;
	}
	return false;
}

/* As table_index_fetch_tuple(). */
bool
cell_read_fetch(CellRead *read, IndexFetchTableData *fetch,
				ItemPointerData entry, TupleTableSlot *row)
{
	Snapshot snapshot =
		cell_read_will_fetch(read, ItemPointerGetBlockNumber(&entry));
	bool is_in_chain = false;

	while (table_index_fetch_tuple(fetch, &entry, snapshot, row, &is_in_chain,
								   NULL))
	{
		if (cell_read_sees(read, row))
			return true;
	}
	return false;
}

/* As index_fetch_heap(). */
bool
cell_read_index_row(CellRead *read, IndexScanDesc scan, TupleTableSlot *row)
{
	scan->xs_snapshot = cell_read_will_fetch(
		read, ItemPointerGetBlockNumber(&scan->xs_heaptid));
	while (index_fetch_heap(scan, row))
	{
		if (cell_read_sees(read, row))
			return true;
	}
	return false;
}

/*
 * As index_getnext_slot(), after cell_read_will_look_up(), or if xs_snapshot
 * came from cell_read_will_search().
 */
bool
cell_read_index_next(CellRead *read, IndexScanDesc scan,
					 ScanDirection direction, TupleTableSlot *row)
{
	if (read->locks == NULL)
		return index_getnext_slot(scan, direction, row);
	do
	{
		CHECK_FOR_INTERRUPTS();
		if (read->is_by_key)
			scan->xs_snapshot = SnapshotAny;
		if (index_getnext_tid(scan, direction) == NULL)
			return false;
	} while (!cell_read_index_row(read, scan, row));
	return true;
}

/* Call this for a Derived that this transaction builds, or truncates. */
void
predicate_locks_note_build(const Derived *derived)
{
	Oid parent = !IsolationIsSerializable() ? InvalidOid
				 : derived->kind->partitions_source
					 ? derived->source
					 : derived_main_part(derived);

	if (OidIsValid(parent))
		written_parents = with_oid(written_parents, parent);
}

/*
 * Call this for each statement that writes a source.  As in the server, the
 * conflicts stand even if a subtransaction is rolled back.
 */
void
predicate_locks_note_write(Oid source)
{
	List *all = IsolationIsSerializable() ? derived_from_source(source) : NIL;
	ListCell *cell;

	foreach(cell, all)
	{
		if (((Derived *) lfirst(cell))->live)
			predicate_locks_note_build(lfirst(cell));
	}
}

/*
 * Conflict with the readers that have locked a parent.  A writer's commit does
 * that anyway, so call this only where another error might come first.
 */
void
predicate_locks_check_parent(Oid relid)
{
	Relation parent = IsolationIsSerializable()
						  ? try_relation_open(relid, AccessShareLock)
						  : NULL;

	/* If we have dropped it, the server checked it then. */
	if (parent == NULL)
		return;
	CheckForSerializableConflictIn(parent, NULL, InvalidBlockNumber);
	relation_close(parent, AccessShareLock);
}

/* Deferred triggers have fired by now, and the server's last check follows. */
static void
end_transaction(XactEvent event, void *arg)
{
	ListCell *cell;

	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
		read_grids = written_parents = NIL;
	else if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
	{
		foreach(cell, written_parents)
			predicate_locks_check_parent(lfirst_oid(cell));
	}
}

/* Called once, when the library is loaded. */
void
predicate_locks_init(void)
{
	RegisterXactCallback(end_transaction, NULL);
}
