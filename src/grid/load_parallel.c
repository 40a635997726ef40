/*
 * load_parallel.c
 *		Sharing the cells of a build among workers.
 *
 * Sorting and writing a row take several times as long as reading it.  So every
 * process reads the whole source, and keeps the copies for its own cells.  No
 * row passes between processes, and no table has two writers.  The leader deals
 * out the cells by their sizes in a sample, once it knows how many workers it
 * has got.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/barrier.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "base/query.h"
#include "base/relation.h"
#include "build/workers.h"
#include "grid/load.h"

#define SAMPLE_PAGES 300

/* The work for a copy, in bytes of geometry that take as long to write. */
#define COPY_WEIGHT 400

#define KEY_LOAD 1
#define KEY_LAYOUT 2
#define KEY_SHARES 3
#define KEY_WRITTEN 4

typedef struct SharedLoad
{
	CellLoad load; /* its pointers are the leader's */
	Barrier dealt; /* leaves phase 0 once the shares are set */
	int participants;
} SharedLoad;

/* The leader is participant 0. */
typedef struct CellShare
{
	Oid table;
	int participant;
} CellShare;

typedef struct CellWeight
{
	int32 cell;
	int64 weight;
} CellWeight;

typedef struct Weighing
{
	const Layout *layout;
	CellWeight *cells;
} Weighing;

PGDLLEXPORT void grid_load_worker(dsm_segment *segment, shm_toc *toc);

static LoadTotals
participate(shm_toc *toc, int participant, Progress *progress)
{
	SharedLoad *shared = shm_toc_lookup(toc, KEY_LOAD, false);
	const CellShare *shares = shm_toc_lookup(toc, KEY_SHARES, false);
	CellLoad load = shared->load;
	Oid *tables = palloc0(load.length * sizeof(Oid));

	for (int32 cell = 0; cell < load.length; cell++)
	{
		if (shares[cell].participant == participant)
			tables[cell] = shares[cell].table;
	}
	load.tables = tables;
	load.layout = shm_toc_lookup(toc, KEY_LAYOUT, false);
	load.written = shm_toc_lookup(toc, KEY_WRITTEN, false);
	return load_share(&load, shared->participants, progress);
}

/*
 * The entry point of a worker, which has the leader's role and snapshot and
 * shares its locks.
 */
void
grid_load_worker(dsm_segment *segment, shm_toc *toc)
{
	SharedLoad *shared = shm_toc_lookup(toc, KEY_LOAD, false);
	Progress silent = {.next_check = PG_INT64_MAX};

	if (BarrierAttach(&shared->dealt) == 0)
		BarrierArriveAndWait(&shared->dealt, PG_WAIT_EXTENSION);
	BarrierDetach(&shared->dealt);
	participate(toc, ParallelWorkerNumber + 1, &silent);
}

static void
weigh_row(TupleTableSlot *row, void *arg)
{
	Weighing *weighing = arg;
	Datum geometry = row->tts_values[0];
	bool isnull = row->tts_isnull[0];
	int64 weight =
		COPY_WEIGHT + (isnull ? 0 : (int64) toast_datum_size(geometry));
	PlacementCursor cursor;
	Placement place;
	Rect box;

	placements_begin(
		&cursor, weighing->layout,
		layout_box_of(weighing->layout, geometry, isnull, &box) ? &box : NULL);
	while (placements_next(&cursor, &place))
		weighing->cells[place.cell].weight += weight;
}

static int
heaviest_first(const void *left, const void *right)
{
	const CellWeight *a = left;
	const CellWeight *b = right;

	return (a->weight < b->weight) - (a->weight > b->weight);
}

/* The cells, by falling estimates of the work that they take. */
static CellWeight *
weigh_cells(const CellLoad *load, int64 pages)
{
	Weighing weighing = {load->layout,
						 palloc(load->length * sizeof(CellWeight))};

	for (int32 cell = 0; cell < load->length; cell++)
		weighing.cells[cell] = (CellWeight){cell, COPY_WEIGHT};
	visit_query(
		psprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g) REPEATABLE (0)",
				 quote_identifier(NameStr(load->geom_column)),
				 relation_sql_name(load->source),
				 100.0 * SAMPLE_PAGES / (double) Max(pages, SAMPLE_PAGES)),
		weigh_row, &weighing);
	qsort(weighing.cells, load->length, sizeof(CellWeight), heaviest_first);
	return weighing.cells;
}

/* Give each cell in turn to whoever has the least work so far. */
static void
deal_cells(const CellLoad *load, const CellWeight *cells, int participants,
		   CellShare *shares)
{
	int64 *work = palloc0(participants * sizeof(int64));

	for (int32 i = 0; i < load->length; i++)
	{
		int idlest = 0;

		for (int other = 1; other < participants; other++)
		{
			if (work[other] < work[idlest])
				idlest = other;
		}
		work[idlest] += cells[i].weight;
		shares[cells[i].cell] =
			(CellShare){load->tables[cells[i].cell], idlest};
	}
}

static void *
allocate_shared(ParallelContext *parallel, uint64 key, Size size)
{
	void *space = memset(shm_toc_allocate(parallel->toc, size), 0, size);

	shm_toc_insert(parallel->toc, key, space);
	return space;
}

/*
 * Like load_share() for all the cells, with up to that many workers.  There
 * must be a layout, and a source that workers_for_build() accepts.
 */
LoadTotals
load_in_parallel(const CellLoad *load, int workers, Progress *progress)
{
	int64 pages = source_pages(load->source);
	Size layout_size = VARSIZE(load->layout);
	Size shares_size = load->length * sizeof(CellShare);
	Size written_size = load->length * sizeof(WrittenTable);
	ParallelContext *parallel;
	SharedLoad *shared;
	CellShare *shares;
	WrittenTable *written;
	LoadTotals totals;

	CommandCounterIncrement();
	EnterParallelMode();
	parallel = CreateParallelContext("gridindex", "grid_load_worker", workers);
	shm_toc_estimate_keys(&parallel->estimator, 4);
	shm_toc_estimate_chunk(&parallel->estimator, sizeof(SharedLoad));
	shm_toc_estimate_chunk(&parallel->estimator, layout_size);
	shm_toc_estimate_chunk(&parallel->estimator, shares_size);
	shm_toc_estimate_chunk(&parallel->estimator, written_size);
	InitializeParallelDSM(parallel);

	shared = allocate_shared(parallel, KEY_LOAD, sizeof(SharedLoad));
	shared->load = *load;
	BarrierInit(&shared->dealt, 0);
	BarrierAttach(&shared->dealt);
	memcpy(allocate_shared(parallel, KEY_LAYOUT, layout_size), load->layout,
		   layout_size);
	shares = allocate_shared(parallel, KEY_SHARES, shares_size);
	written = allocate_shared(parallel, KEY_WRITTEN, written_size);

	LaunchParallelWorkers(parallel);
	elog(DEBUG1, "writing cells with %d workers", parallel->nworkers_launched);
	shared->participants = parallel->nworkers_launched + 1;
	deal_cells(load, weigh_cells(load, pages), shared->participants, shares);
	BarrierArriveAndDetach(&shared->dealt);

	totals = participate(parallel->toc, 0, progress);
	WaitForParallelWorkersToFinish(parallel);
	memcpy(load->written, written, written_size);
	DestroyParallelContext(parallel);
	ExitParallelMode();
	return totals;
}
