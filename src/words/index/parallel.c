/*
 * parallel.c
 *		Sharing the scan of a build among workers.
 *
 * Each participant writes runs.  They are kept in a memory segment of their
 * own, since the leader merges them after it has left parallel mode.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "build/workers.h"
#include "words/index/runs.h"

#define ROWS_PER_REPORT 256

#define KEY_BUILD 1
#define KEY_FIRST_SCAN 2 /* there is one for each table */

typedef struct SharedWordBuild
{
	Oid manifest;
	Size memory; /* for each participant */
	dsm_handle runs;
	pg_atomic_uint64 rows_read;
	int table_count;
	Oid tables[FLEXIBLE_ARRAY_MEMBER];
} SharedWordBuild;

PGDLLEXPORT void word_build_worker(dsm_segment *segment, shm_toc *toc);

static void
count_rows(SharedWordBuild *shared, int64 rows, Progress *progress)
{
	int64 total = (int64) pg_atomic_add_fetch_u64(&shared->rows_read, rows);

	if (progress)
		progress_advance(progress, total - progress->done);
}

static void
scan_share(const WordIndex *index, shm_toc *toc, int position,
		   RunWriter *writer, Progress *progress)
{
	SharedWordBuild *shared = shm_toc_lookup(toc, KEY_BUILD, false);
	Relation table = table_open(shared->tables[position], AccessShareLock);
	TableScanDesc scan = table_beginscan_parallel(
		table, shm_toc_lookup(toc, KEY_FIRST_SCAN + position, false));
	TupleTableSlot *row = table_slot_create(table, NULL);
	RowReader *reader = row_reader_create(index, RelationGetDescr(table));
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex row", ALLOCSET_DEFAULT_SIZES);
	int64 rows = 0;

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);

		if (row_reader_take(reader, row))
			run_writer_add(writer, reader);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
		if (++rows % ROWS_PER_REPORT == 0)
			count_rows(shared, ROWS_PER_REPORT, progress);
	}
	count_rows(shared, rows % ROWS_PER_REPORT, progress);
	MemoryContextDelete(row_context);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);
}

/* Scan this process's share into runs.  Only the leader has a Progress. */
static RunWriter *
participate(const WordIndex *index, shm_toc *toc, dsm_segment *runs,
			Progress *progress)
{
	SharedWordBuild *shared = shm_toc_lookup(toc, KEY_BUILD, false);
	RunWriter *writer = run_writer_create(index, shared->memory, runs);

	for (int i = 0; i < shared->table_count; i++)
		scan_share(index, toc, i, writer, progress);
	run_writer_spill(writer);
	return writer;
}

/*
 * The entry point of a worker, which has the leader's snapshot and shares its
 * locks.
 */
void
word_build_worker(dsm_segment *segment, shm_toc *toc)
{
	SharedWordBuild *shared = shm_toc_lookup(toc, KEY_BUILD, false);
	dsm_segment *runs = run_files_attach(shared->runs);

	participate(word_index_describe(derived_read(shared->manifest, false)), toc,
				runs, NULL);
	dsm_detach(runs);
}

/* The tables that hold the source's rows. */
static List *
open_tables(const WordIndex *index)
{
	List *relids = find_all_inheritors(index->derived->source, NoLock, NULL);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_RELATION)
			tables = lappend(tables, table_open(lfirst_oid(cell), NoLock));
	}
	return tables;
}

static void
share_build(ParallelContext *parallel, const WordIndex *index, List *tables,
			dsm_segment *runs)
{
	Snapshot snapshot = GetActiveSnapshot();
	Size size =
		offsetof(SharedWordBuild, tables) + list_length(tables) * sizeof(Oid);
	SharedWordBuild *shared;
	ListCell *cell;

	shm_toc_estimate_keys(&parallel->estimator, 1 + list_length(tables));
	shm_toc_estimate_chunk(&parallel->estimator, size);
	foreach(cell, tables)
		shm_toc_estimate_chunk(
			&parallel->estimator,
			table_parallelscan_estimate(lfirst(cell), snapshot));
	InitializeParallelDSM(parallel);

	shared = shm_toc_allocate(parallel->toc, size);
	shared->manifest = derived_manifest(index->derived);
	shared->memory =
		inverter_budget(maintenance_work_mem / (parallel->nworkers + 1));
	shared->runs = dsm_segment_handle(runs);
	pg_atomic_init_u64(&shared->rows_read, 0);
	shared->table_count = list_length(tables);
	shm_toc_insert(parallel->toc, KEY_BUILD, shared);

	foreach(cell, tables)
	{
		int position = foreach_current_index(cell);
		ParallelTableScanDesc scan = shm_toc_allocate(
			parallel->toc, table_parallelscan_estimate(lfirst(cell), snapshot));

		table_parallelscan_initialize(lfirst(cell), scan, snapshot);
		shm_toc_insert(parallel->toc, KEY_FIRST_SCAN + position, scan);
		shared->tables[position] = RelationGetRelid((Relation) lfirst(cell));
	}
}

/*
 * Scan the source with workers, under the active snapshot, and return a writer
 * that has everyone's runs.  Returns NULL, having read nothing, if workers
 * cannot be used or would not pay.  The caller is building the index, and has
 * locked the source and its partitions.
 */
RunWriter *
word_index_scan_in_parallel(const WordIndex *index, Progress *progress)
{
	int workers =
		index->derived->live ? workers_for_build(index->derived->source) : 0;
	List *tables;
	dsm_segment *runs;
	ParallelContext *parallel;
	RunWriter *writer;
	ListCell *cell;

	if (workers == 0)
		return NULL;
	tables = open_tables(index);
	runs = run_files_create();

	EnterParallelMode();
	parallel = CreateParallelContext("gridindex", "word_build_worker", workers);
	share_build(parallel, index, tables, runs);
	LaunchParallelWorkers(parallel);
	elog(DEBUG1, "counting words with %d workers", parallel->nworkers_launched);
	writer = participate(index, parallel->toc, runs, progress);
	WaitForParallelWorkersToFinish(parallel);
	count_rows(shm_toc_lookup(parallel->toc, KEY_BUILD, false), 0, progress);
	DestroyParallelContext(parallel);
	ExitParallelMode();

	foreach(cell, tables)
		table_close(lfirst(cell), NoLock);
	return writer;
}
