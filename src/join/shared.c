/*
 * shared.c
 *		One copy of the inner rows and their index, for all processes of a join.
 *
 * The inner plan is partial, so each process reads some of the rows.  It packs
 * them into chunks of shared memory.  Then each makes a table that points to
 * all of the rows, in the same order, and one of them builds the R-tree for
 * all.  Outlines and caches hold pointers and grow with use, so they stay
 * private.
 *
 * If the rows outgrow the processes' memory, the chunks go to temporary files.
 * Each process then reads all the files, and cuts batches of its own.
 *
 * A row's number is its place in the order of shared_next_row().  A shared bit
 * for each says whether it has found a partner.  The last process to run out of
 * outer rows goes through the inner ones again, and emits those that have none.
 *
 * A process may arrive in any phase, and joins in there.  None returns a row
 * while it is attached to the barrier, so none waits for a blocked one.
 *
 * The calls come in this order: shared_gather(), shared_next_row() to the end,
 * and shared_index() if shared_rows_fit().
 */
#include "postgres.h"

#include <fcntl.h>

#include "miscadmin.h"
#include "storage/barrier.h"
#include "storage/buffile.h"
#include "storage/sharedfileset.h"
#include "utils/wait_event.h"

#include "join/batches.h"
#include "join/shared.h"

#define CHUNK_BYTES ((Size) 32768)

/* The phases of the barrier */
enum
{
	PHASE_READ,	   /* each reads its part of the input */
	PHASE_PUBLISH, /* each hands over its chunks, or finishes its file */
	PHASE_ADOPT,   /* each makes its table */
	PHASE_INDEX	   /* one builds the index */
};

/* PackedRows follow this header, end to end. */
typedef struct RowChunk
{
	dsa_pointer next;
	Size size; /* of the rows */
} RowChunk;

#define CHUNK_HEADER MAXALIGN(sizeof(RowChunk))

struct SharedBuild
{
	Barrier barrier;
	dsm_handle segment;
	SharedFileSet files;
	int processes;	   /* as planned */
	dsa_pointer index; /* from box_index_flatten() */
	Size index_size;
	dsa_pointer matched; /* pg_atomic_uint32s, with a bit for each row */

	/* The mutex guards these until the end of the phase that writes them. */
	slock_t mutex;
	double used; /* by each process, counting its share of the rows */
	bool has_overflowed;
	int file_count;
	dsa_pointer chunks;
	uint64 row_count;
	int probing; /* how many processes may yet mark a row */
	bool has_sweeper;
};

struct SharedReader
{
	SharedBuild *build;
	dsa_area *area;

	/* While this process reads its part of the input */
	dsa_pointer own_chunks; /* newest first */
	RowChunk *open_chunk;	/* where small rows go */
	double unreported;		/* not yet in the build's "used" */

	uint64 own_count;

	/* While it reads the rows of all */
	dsa_pointer next_chunk;
	int next_file;
	StringInfoData loaded;
	const char *next_row;
	const char *end_of_rows;
	Size row_bytes;

	pg_atomic_uint32 *matched;
	bool has_left; /* it is no longer counted as probing */
	bool is_sweeper;
	uint32 next_swept;

	BufFile *file; /* that is being written or read */
};

/* The bytes that a SharedBuild takes. */
Size
shared_build_size(void)
{
	return sizeof(SharedBuild);
}

static void
start_build(SharedBuild *build)
{
	BarrierInit(&build->barrier, 0);
	build->index = build->chunks = build->matched = InvalidDsaPointer;
	build->used = 0;
	build->has_overflowed = build->has_sweeper = false;
	build->file_count = build->probing = 0;
	build->row_count = 0;
}

/* The leader calls this, if the parallel context has a segment. */
void
shared_build_create(SharedBuild *build, ParallelContext *parallel)
{
	build->segment = dsm_segment_handle(parallel->seg);
	build->processes = parallel->nworkers + 1;
	SharedFileSetInit(&build->files, parallel->seg);
	SpinLockInit(&build->mutex);
	start_build(build);
}

/* Each worker calls this once. */
void
shared_build_attach(SharedBuild *build)
{
	SharedFileSetAttach(&build->files, dsm_find_mapping(build->segment));
}

/* Free a list of chunks, after writing them to "file" if that is not NULL. */
static void
free_chunks(dsa_area *area, dsa_pointer chunks, BufFile *file)
{
	while (DsaPointerIsValid(chunks))
	{
		RowChunk *chunk = dsa_get_address(area, chunks);
		dsa_pointer next = chunk->next;

		CHECK_FOR_INTERRUPTS();
		if (file)
			BufFileWrite(file, chunk, CHUNK_HEADER + chunk->size);
		dsa_free(area, chunks);
		chunks = next;
	}
}

/* Prepare for a rescan.  The leader calls this while no worker runs. */
void
shared_build_reset(SharedBuild *build, dsa_area *area)
{
	free_chunks(area, build->chunks, NULL);
	if (DsaPointerIsValid(build->index))
		dsa_free(area, build->index);
	if (DsaPointerIsValid(build->matched))
		dsa_free(area, build->matched);
	SharedFileSetDeleteAll(&build->files);
	start_build(build);
}

/* Add what this process has read to the total.  Is that too much by now? */
static bool
report_memory(SharedReader *reader)
{
	SharedBuild *build = reader->build;
	double limit = (double) get_hash_memory_limit() * ROW_MEMORY_SHARE;
	bool has_overflowed;

	SpinLockAcquire(&build->mutex);
	build->used += reader->unreported;
	build->row_count += reader->own_count;
	build->has_overflowed |=
		build->used > Min(limit, (double) MAX_TABLE_ROWS * INDEX_BYTES_PER_BOX);
	has_overflowed = build->has_overflowed;
	SpinLockRelease(&build->mutex);
	reader->unreported = 0;
	reader->own_count = 0;
	return has_overflowed;
}

/* Move this process's chunks to its file. */
static void
spill_chunks(SharedReader *reader)
{
	SharedBuild *build = reader->build;

	if (reader->file == NULL && DsaPointerIsValid(reader->own_chunks))
	{
		int number;

		SpinLockAcquire(&build->mutex);
		number = build->file_count++;
		SpinLockRelease(&build->mutex);
		reader->file =
			BufFileCreateFileSet(&build->files.fs, psprintf("%d", number));
	}
	free_chunks(reader->area, reader->own_chunks, reader->file);
	reader->own_chunks = InvalidDsaPointer;
	reader->open_chunk = NULL;
}

/* Find room for a row.  A large one gets a chunk to itself. */
static void *
allocate_shared_row(SharedReader *reader, Size size)
{
	bool is_large = size > CHUNK_BYTES / 8;
	RowChunk *chunk = reader->open_chunk;

	if (is_large || chunk == NULL ||
		CHUNK_HEADER + chunk->size + size > CHUNK_BYTES)
	{
		dsa_pointer place;

		if (report_memory(reader))
			spill_chunks(reader);
		place = dsa_allocate_extended(
			reader->area, is_large ? CHUNK_HEADER + size : CHUNK_BYTES,
			DSA_ALLOC_HUGE);
		chunk = dsa_get_address(reader->area, place);
		*chunk = (RowChunk){.next = reader->own_chunks};
		reader->own_chunks = place;
		if (!is_large)
			reader->open_chunk = chunk;
	}
	chunk->size += size;
	return (char *) chunk + CHUNK_HEADER + chunk->size - size;
}

/* An input keeps what it allocates, such as a bitmap, until the query ends. */
static bool
next_own_row(JoinSide *inner, MemoryContext scratch)
{
	MemoryContext caller =
		MemoryContextSwitchTo(inner->input->state->es_query_cxt);
	bool has_row = side_next(inner, scratch);

	MemoryContextSwitchTo(caller);
	return has_row;
}

static void
read_own_part(SharedReader *reader, JoinSide *inner, bool keeps_all,
			  MemoryContext scratch)
{
	double others_share = 1 - 1.0 / reader->build->processes;

	for (; next_own_row(inner, scratch); reset_if_used(scratch))
	{
		MemoryContext caller;
		Size size;

		if (!side_needs_row(inner))
		{
			if (!keeps_all)
				continue;
			side_drop_shape(inner);
		}
		reader->own_count++;
		caller = MemoryContextSwitchTo(scratch);
		size = side_packed_size(inner);
		MemoryContextSwitchTo(caller);
		side_pack(inner, allocate_shared_row(reader, size), size);
		reader->unreported += (double) join_table_footprint(inner, size) -
							  (double) size * others_share;
	}
	report_memory(reader);
}

/* Make this process's rows available to all. */
static void
publish_own_part(SharedReader *reader)
{
	SharedBuild *build = reader->build;
	RowChunk *last = NULL;

	if (build->has_overflowed)
		spill_chunks(reader);
	if (reader->file)
		BufFileClose(reader->file);
	reader->file = NULL;

	for (dsa_pointer place = reader->own_chunks; DsaPointerIsValid(place);
		 place = last->next)
		last = dsa_get_address(reader->area, place);
	if (last == NULL)
		return;
	SpinLockAcquire(&build->mutex);
	last->next = build->chunks;
	build->chunks = reader->own_chunks;
	SpinLockRelease(&build->mutex);
}

static void
allocate_marks(SharedBuild *build, dsa_area *area)
{
	Size words = build->row_count / 32 + 1;
	pg_atomic_uint32 *matched;

	if (build->row_count > MAX_TABLE_ROWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many rows for a parallel spatial join"),
				errhint("Set max_parallel_workers_per_gather to 0."));
	build->matched = dsa_allocate(area, words * sizeof(pg_atomic_uint32));
	matched = dsa_get_address(area, build->matched);
	for (Size i = 0; i < words; i++)
		pg_atomic_init_u32(&matched[i], 0);
}

/*
 * Read the inner input together with the other processes, and wait until all of
 * it is read.  The result is in the current memory context, and "scratch" is
 * reset for each row.  "keeps_all" keeps the rows that can have no partner too.
 * The caller must not have read an outer row yet.
 */
SharedReader *
shared_gather(SharedBuild *build, dsa_area *area, JoinSide *inner,
			  bool keeps_all, MemoryContext scratch)
{
	SharedReader *reader = palloc(sizeof(SharedReader));

	*reader = (SharedReader){.build = build, .area = area};
	initStringInfo(&reader->loaded);
	SpinLockAcquire(&build->mutex);
	build->probing++;
	SpinLockRelease(&build->mutex);
	if (BarrierAttach(&build->barrier) == PHASE_READ)
	{
		read_own_part(reader, inner, keeps_all, scratch);
		if (BarrierArriveAndWait(&build->barrier, PG_WAIT_EXTENSION))
			allocate_marks(build, area);
	}
	if (BarrierPhase(&build->barrier) == PHASE_PUBLISH)
	{
		publish_own_part(reader);
		BarrierArriveAndWait(&build->barrier, PG_WAIT_EXTENSION);
	}
	if (build->has_overflowed)
		BarrierDetach(&build->barrier);
	reader->next_chunk = build->chunks;
	reader->matched = dsa_get_address(area, build->matched);
	return reader;
}

/* Are the rows in shared memory, where they stay until the join ends? */
bool
shared_rows_fit(const SharedReader *reader)
{
	return !reader->build->has_overflowed;
}

/* Read the next chunk of any file.  Returns false after the last. */
static bool
load_chunk(SharedReader *reader)
{
	RowChunk header;

	while (reader->file == NULL ||
		   BufFileRead(reader->file, &header, sizeof(header)) == 0)
	{
		char name[MAXPGPATH];

		if (reader->file)
			BufFileClose(reader->file);
		reader->file = NULL;
		if (reader->next_file == reader->build->file_count)
			return false;
		snprintf(name, sizeof(name), "%d", reader->next_file++);
		reader->file =
			BufFileOpenFileSet(&reader->build->files.fs, name, O_RDONLY, false);
	}
	StaticAssertStmt(sizeof(header) == CHUNK_HEADER,
					 "a chunk's header has no padding");
	enlargeStringInfo(&reader->loaded, (int) header.size);
	if (BufFileRead(reader->file, reader->loaded.data, header.size) !=
		header.size)
		elog(ERROR, "unexpected end of a join's temporary file");
	reader->next_row = reader->loaded.data;
	reader->end_of_rows = reader->next_row + header.size;
	return true;
}

/*
 * The next of all processes' rows, or NULL at the end.  Unless the rows fit, it
 * is valid only until the next call.  The current memory context must last
 * until the end.
 */
const PackedRow *
shared_next_row(SharedReader *reader)
{
	const PackedRow *row;

	if (reader->next_row == reader->end_of_rows)
	{
		CHECK_FOR_INTERRUPTS();
		if (DsaPointerIsValid(reader->next_chunk))
		{
			RowChunk *chunk = dsa_get_address(reader->area, reader->next_chunk);

			reader->next_chunk = chunk->next;
			reader->next_row = (char *) chunk + CHUNK_HEADER;
			reader->end_of_rows = reader->next_row + chunk->size;
		}
		else if (!load_chunk(reader))
			return NULL;
	}
	row = (const PackedRow *) reader->next_row;
	reader->next_row += row->size;
	reader->row_bytes += row->size;
	return row;
}

static void
build_index(SharedReader *reader, const JoinTable *table)
{
	SharedBuild *build = reader->build;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex join index", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BoxIndex *index = box_index_build(table->boxes, table->count, 0);

	MemoryContextSwitchTo(caller);
	build->index_size = box_index_flat_size(index);
	build->index =
		dsa_allocate_extended(reader->area, build->index_size, DSA_ALLOC_HUGE);
	box_index_flatten(index, dsa_get_address(reader->area, build->index));
	MemoryContextDelete(context);
}

/*
 * Like join_table_index(), for a table that has adopted all the rows in the
 * order of shared_next_row().  Returns this process's share of the bytes that
 * all have in common.
 */
Size
shared_index(SharedReader *reader, JoinTable *table, Size memory)
{
	SharedBuild *build = reader->build;

	Assert(shared_rows_fit(reader));
	if (BarrierPhase(&build->barrier) == PHASE_ADOPT &&
		BarrierArriveAndWait(&build->barrier, PG_WAIT_EXTENSION))
		build_index(reader, table);
	if (BarrierPhase(&build->barrier) == PHASE_INDEX)
		BarrierArriveAndWait(&build->barrier, PG_WAIT_EXTENSION);
	BarrierDetach(&build->barrier);

	table->used = (Size) build->used;
	join_table_index(table, memory,
					 dsa_get_address(reader->area, build->index));
	return (reader->row_bytes + build->index_size) / build->processes;
}

/* Close any file.  Shared memory may be gone by now. */
void
shared_end(SharedReader *reader)
{
	if (reader->file)
		BufFileClose(reader->file);
}

/* Has a row found a partner in any process?  False may be out of date. */
bool
shared_has_matched(const SharedReader *reader, uint32 number)
{
	return pg_atomic_read_u32(&reader->matched[number / 32]) >> number % 32 & 1;
}

/*
 * Note that a row has found a partner.  Returns true if it is the row's first.
 */
bool
shared_mark(SharedReader *reader, uint32 number)
{
	uint32 bit = 1U << number % 32;

	Assert(!reader->has_left);
	return !shared_has_matched(reader, number) &&
		   !(pg_atomic_fetch_or_u32(&reader->matched[number / 32], bit) & bit);
}

/*
 * Call this once the process has no outer row left.  In the last process to do
 * so, it yields the rows that have found no partner, as shared_next_row() does.
 * One that starts later still will find the outer input empty.
 */
const PackedRow *
shared_next_unmatched(SharedReader *reader)
{
	SharedBuild *build = reader->build;
	const PackedRow *row;

	if (!reader->has_left)
	{
		SpinLockAcquire(&build->mutex);
		reader->is_sweeper = --build->probing == 0 && !build->has_sweeper;
		build->has_sweeper |= reader->is_sweeper;
		SpinLockRelease(&build->mutex);
		reader->has_left = true;
		reader->next_chunk = build->chunks;
		reader->next_file = 0;
	}
	while (reader->is_sweeper && (row = shared_next_row(reader)))
	{
		if (!shared_has_matched(reader, reader->next_swept++))
			return row;
	}
	return NULL;
}
