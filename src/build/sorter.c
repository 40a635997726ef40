/*
 * sorter.c
 *		Sorting byte strings by 64-bit keys, in bounded memory.
 *
 * tuplesort would do, but a build then spends a third of its time forming
 * rows twice and waiting for each sorted one to arrive from memory.  Here
 * items are opaque, keys are sorted by radix, and the next items are
 * prefetched.  The sort is stable.  What exceeds the memory goes to tapes as
 * sorted runs, which are merged in one pass.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "lib/binaryheap.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "build/sorter.h"

#define DIGIT_BITS 11
#define DIGIT_VALUES (1 << DIGIT_BITS)
#define PREFETCH_BURST 64
#define MIN_CHUNK_BYTES 1024
#define MAX_CHUNK_BYTES ((Size) 1024 * 1024)

#ifdef __GNUC__
#define prefetch(address) __builtin_prefetch(address)
#else
#define prefetch(address) ((void) 0)
#endif

/* A record is a uint32 size followed by that many bytes. */
typedef struct Entry
{
	uint64 key;
	const char *record;
} Entry;

typedef struct Run
{
	LogicalTape *tape;
	int number;
	uint64 key; /* of the item at its head */
	StringInfoData data;
} Run;

struct Sorter
{
	MemoryContext context;
	Size memory;

	/* The items in memory */
	MemoryContext records;
	Size used;
	char *chunk;
	Size chunk_free;
	Entry *entries;
	Size capacity;
	Size count;
	Size position;

	/* The items on tape */
	LogicalTapeSet *tapes;
	List *runs;
	binaryheap *heads;
	Run *last_read;
};

Sorter *
sorter_begin(Size memory)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex sort", ALLOCSET_DEFAULT_SIZES);
	Sorter *sorter = MemoryContextAllocZero(context, sizeof(Sorter));

	sorter->context = context;
	sorter->memory = memory;
	sorter->records = AllocSetContextCreate(context, "gridindex sort records",
											ALLOCSET_SMALL_SIZES);
	sorter->capacity = 64;
	sorter->entries =
		MemoryContextAlloc(context, sorter->capacity * sizeof(Entry));
	return sorter;
}

static void
distribute(const Entry *from, Entry *to, Size count, int shift)
{
	Size starts[DIGIT_VALUES] = {0};
	Size total = 0;

	for (Size i = 0; i < count; i++)
		starts[from[i].key >> shift & (DIGIT_VALUES - 1)]++;
	for (int digit = 0; digit < DIGIT_VALUES; digit++)
	{
		Size length = starts[digit];

		starts[digit] = total;
		total += length;
	}
	for (Size i = 0; i < count; i++)
		to[starts[from[i].key >> shift & (DIGIT_VALUES - 1)]++] = from[i];
}

static void
sort_entries(Sorter *sorter)
{
	Size bytes = sorter->count * sizeof(Entry);
	Entry *spare = MemoryContextAllocHuge(sorter->context, bytes);
	Entry *from = sorter->entries;
	Entry *to = spare;
	uint64 varying = 0;

	for (Size i = 1; i < sorter->count; i++)
		varying |= from[i].key ^ from[0].key;

	for (int shift = 0; shift < 64; shift += DIGIT_BITS)
	{
		Entry *sorted = to;

		if ((varying >> shift & (DIGIT_VALUES - 1)) == 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		distribute(from, to, sorter->count, shift);
		to = from;
		from = sorted;
	}
	if (from == spare)
		memcpy(sorter->entries, spare, bytes);
	pfree(spare);
	sorter->position = 0;
}

static bool
next_in_memory(Sorter *sorter, SortedItem *item)
{
	const Entry *entry = &sorter->entries[sorter->position];

	if (sorter->position == sorter->count)
		return false;

	/* Asked for together, the records' page table walks overlap. */
	for (Size i = 0; sorter->position % PREFETCH_BURST == 0 &&
					 i < Min(PREFETCH_BURST, sorter->count - sorter->position);
		 i++)
	{
		prefetch(entry[i].record);
		prefetch(entry[i].record + PG_CACHE_LINE_SIZE / 2 - 1);
	}
	sorter->position++;

	item->key = entry->key;
	memcpy(&item->size, entry->record, sizeof(item->size));
	item->data = entry->record + sizeof(item->size);
	return true;
}

static void
write_run(Sorter *sorter)
{
	MemoryContext caller = MemoryContextSwitchTo(sorter->context);
	Run *run = palloc(sizeof(Run));
	SortedItem item;

	if (sorter->tapes == NULL)
	{
		PrepareTempTablespaces();
		sorter->tapes = LogicalTapeSetCreate(false, NULL, -1);
	}
	run->tape = LogicalTapeCreate(sorter->tapes);
	run->number = list_length(sorter->runs);
	initStringInfo(&run->data);
	sorter->runs = lappend(sorter->runs, run);

	sort_entries(sorter);
	while (next_in_memory(sorter, &item))
	{
		CHECK_FOR_INTERRUPTS();
		LogicalTapeWrite(run->tape, &item.key, sizeof(item.key));
		LogicalTapeWrite(run->tape,
						 unconstify(char *, item.data - sizeof(item.size)),
						 sizeof(item.size) + item.size);
	}

	MemoryContextReset(sorter->records);
	sorter->used = sorter->chunk_free = sorter->count = sorter->position = 0;
	MemoryContextSwitchTo(caller);
}

/* Chunks grow, so that a small sort stays small. */
static char *
allocate_record(Sorter *sorter, Size size)
{
	char *record;

	if (size > sorter->chunk_free)
	{
		Size usual = Min(sorter->used / 8 + MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);

		sorter->chunk_free = Max(size, usual);
		sorter->chunk =
			MemoryContextAllocHuge(sorter->records, sorter->chunk_free);
		sorter->used += sorter->chunk_free;
	}
	record = sorter->chunk;
	sorter->chunk += size;
	sorter->chunk_free -= size;
	return record;
}

void
sorter_add(Sorter *sorter, uint64 key, const void *data, uint32 size)
{
	char *record;

	/* Sorting needs a second array of entries. */
	if (sorter->used + 2 * sorter->count * sizeof(Entry) > sorter->memory)
		write_run(sorter);
	if (sorter->count == sorter->capacity)
	{
		sorter->capacity += sorter->capacity / 2;
		sorter->entries =
			repalloc_huge(sorter->entries, sorter->capacity * sizeof(Entry));
	}

	record = allocate_record(sorter, sizeof(size) + size);
	memcpy(record, &size, sizeof(size));
	memcpy(record + sizeof(size), data, size);
	sorter->entries[sorter->count++] = (Entry){key, record};
}

static bool
advance_run(Run *run)
{
	uint32 size = 0;

	if (LogicalTapeRead(run->tape, &run->key, sizeof(run->key)) == 0)
		return false;
	LogicalTapeRead(run->tape, &size, sizeof(size));
	resetStringInfo(&run->data);
	enlargeStringInfo(&run->data, (int) size);
	run->data.len = (int) size;
	if (LogicalTapeRead(run->tape, run->data.data, size) != size)
		elog(ERROR, "unexpected end of a sorted run");
	return true;
}

/* A binaryheap keeps the greatest on top, so the order is reversed. */
static int
compare_runs(Datum left, Datum right, void *arg)
{
	const Run *a = (const Run *) DatumGetPointer(left);
	const Run *b = (const Run *) DatumGetPointer(right);

	if (a->key != b->key)
		return a->key < b->key ? 1 : -1;
	return b->number - a->number;
}

/* Call this once, between the last sorter_add() and the first sorter_next(). */
void
sorter_sort(Sorter *sorter)
{
	MemoryContext caller;
	ListCell *cell;

	if (sorter->runs == NIL)
	{
		sort_entries(sorter);
		return;
	}

	write_run(sorter);
	pfree(sorter->entries);
	caller = MemoryContextSwitchTo(sorter->context);
	sorter->heads =
		binaryheap_allocate(list_length(sorter->runs), compare_runs, NULL);
	foreach(cell, sorter->runs)
	{
		Run *run = lfirst(cell);

		LogicalTapeRewindForRead(
			run->tape, Min(sorter->memory / 2 / list_length(sorter->runs),
						   MAX_CHUNK_BYTES / 4));
		if (advance_run(run))
			binaryheap_add(sorter->heads, PointerGetDatum(run));
	}
	MemoryContextSwitchTo(caller);
}

bool
sorter_next(Sorter *sorter, SortedItem *item)
{
	Run *run = sorter->last_read;

	if (sorter->heads == NULL)
		return next_in_memory(sorter, item);

	if (run && advance_run(run))
		binaryheap_replace_first(sorter->heads, PointerGetDatum(run));
	else if (run)
		binaryheap_remove_first(sorter->heads);

	sorter->last_read = NULL;
	if (binaryheap_empty(sorter->heads))
		return false;
	run = (Run *) DatumGetPointer(binaryheap_first(sorter->heads));
	*item = (SortedItem){run->key, run->data.len, run->data.data};
	sorter->last_read = run;
	return true;
}

void
sorter_end(Sorter *sorter)
{
	if (sorter->tapes)
		LogicalTapeSetClose(sorter->tapes);
	MemoryContextDelete(sorter->context);
}
