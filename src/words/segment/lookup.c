/*
 * lookup.c
 *		The files that find a segment's documents and rows by their keys.
 *
 * Both files hold sorted entries.  A block covers a range of (key, number),
 * from its own lower bound up to the next block's, which is its key in the
 * store.  The last ends in 0xff alone.  So a missing block is noticed, and a
 * block that is in memory can tell that it need not be sought again.
 *
 *   +------------------+-----------+--------------+---------+--------------+
 *   | lower bound      | first key | least number | entries | packed table |
 *   | fixed64, fixed32 | varint    | varint       | varint  |              |
 *   +------------------+-----------+--------------+---------+--------------+
 *
 * The table's columns are the upper and the lower half of the key less the
 * first, the number less the least, and the number less the document's.
 */
#include "postgres.h"

#include "words/segment/lookup.h"

#define ENTRIES_PER_BLOCK 192

enum
{
	LOOKUP_KEY_HIGH,
	LOOKUP_KEY_LOW,
	LOOKUP_NUMBER,
	LOOKUP_DOC,
	LOOKUP_COLUMNS
};

/* A block in memory.  A segment keeps a sorted list of them for each file. */
typedef struct LookupBlock
{
	LookupEntry lower;
	LookupEntry upper;
	uint64 first_key;
	uint32 least_number;
	int count;
	int last_found; /* the next search is likely to end just after it */
	PackedColumn columns[LOOKUP_COLUMNS];
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} LookupBlock;

static const LookupEntry end_of_file = {PG_UINT64_MAX, PG_UINT32_MAX, 0};

static inline bool
is_before(const LookupEntry *a, const LookupEntry *b)
{
	return a->key != b->key ? a->key < b->key : a->number < b->number;
}

static void
append_bound(StringInfo buffer, const LookupEntry *bound)
{
	bytes_append_fixed64(buffer, bound->key);
	bytes_append_fixed32(buffer, bound->number);
}

static LookupEntry
read_bound(ByteReader *reader)
{
	uint64 key = bytes_read_fixed64(reader);

	return (LookupEntry){key, bytes_read_fixed32(reader), 0};
}

/* Add an entry to those for lookup_write().  Their numbers must ascend. */
void
lookup_add(Sorter *entries, LookupEntry entry)
{
	sorter_add(entries, entry.key, (uint32[]){entry.number, entry.doc},
			   2 * sizeof(uint32));
}

static LookupEntry
next_sorted(Sorter *entries)
{
	SortedItem item;
	uint32 numbers[2];

	if (!sorter_next(entries, &item))
		return end_of_file;
	memcpy(numbers, item.data, sizeof(numbers));
	return (LookupEntry){item.key, numbers[0], numbers[1]};
}

/* Write a file of a new segment, and end the sort. */
void
lookup_write(Sorter *entries, Segment *segment, SegmentFile file)
{
	uint32 columns[LOOKUP_COLUMNS][ENTRIES_PER_BLOCK];
	LookupEntry lower = {0};
	StringInfoData data;

	initStringInfo(&data);
	sorter_sort(entries);
	for (LookupEntry next = next_sorted(entries);
		 is_before(&next, &end_of_file); lower = next)
	{
		uint64 first_key = next.key;
		uint32 least_number = PG_UINT32_MAX;
		int count = 0;
		int size;

		for (; count < ENTRIES_PER_BLOCK && is_before(&next, &end_of_file);
			 count++, next = next_sorted(entries))
		{
			columns[LOOKUP_KEY_HIGH][count] = (next.key - first_key) >> 32;
			columns[LOOKUP_KEY_LOW][count] = (uint32) (next.key - first_key);
			columns[LOOKUP_NUMBER][count] = next.number;
			columns[LOOKUP_DOC][count] = next.number - next.doc;
			least_number = Min(least_number, next.number);
		}
		for (int i = 0; i < count; i++)
			columns[LOOKUP_NUMBER][i] -= least_number;
		resetStringInfo(&data);
		append_bound(&data, &lower);
		bytes_append_varint(&data, first_key);
		bytes_append_varint(&data, least_number);
		bytes_append_varint(&data, count);
		packed_append(
			&data,
			(const uint32 *[]){columns[0], columns[1], columns[2], columns[3]},
			LOOKUP_COLUMNS, count);
		size = data.len;
		append_bound(&data, &next);
		blocks_put(segment->store, segment->id, file, data.data + size,
				   data.len - size, data.data, size);
	}
	pfree(data.data);
	sorter_end(entries);
}

static LookupBlock *
read_block(Segment *segment, SegmentFile file, const LookupEntry *wanted)
{
	char key[sizeof(uint64) + sizeof(uint32) + 1];
	StringInfoData bound = {.data = key, .maxlen = sizeof(key)};
	FoundBlock found;
	LookupBlock *block;
	ByteReader reader;

	append_bound(&bound, wanted);
	found = blocks_find(segment->store, segment->id, file, BLOCK_SEEK_AFTER,
						bound.data, bound.len);
	block = palloc(offsetof(LookupBlock, bytes) + bytes_size(&found.data) +
				   PACKED_SLACK);
	memcpy(block->bytes, found.data.next, bytes_size(&found.data));
	reader = (ByteReader){block->bytes, block->bytes + bytes_size(&found.data)};

	block->upper = read_bound(&found.key);
	block->lower = read_bound(&reader);
	block->first_key = bytes_read_varint(&reader);
	block->least_number = bytes_read_bounded(&reader, MAX_SEGMENT_ROWS);
	block->count = (int) bytes_read_bounded(&reader, ENTRIES_PER_BLOCK);
	block->last_found = 0;
	packed_read(&reader, block->columns, LOOKUP_COLUMNS, block->count);
	if (is_before(wanted, &block->lower) || !is_before(wanted, &block->upper))
		report_damaged_index();
	return block;
}

/* Which block of a list would have a key, if the keys were spread evenly. */
static int
likely_block(const List *blocks, uint64 key)
{
	uint64 least = ((LookupBlock *) linitial(blocks))->first_key;
	uint64 most = ((LookupBlock *) llast(blocks))->first_key;

	if (key <= least)
		return 0;
	if (key >= most)
		return list_length(blocks) - 1;
	return (int) ((double) (key - least) / (double) (most - least) *
				  (list_length(blocks) - 1));
}

/* The block that covers an entry.  A full list is simply emptied. */
static LookupBlock *
block_for(Segment *segment, SegmentFile file, const LookupEntry *wanted)
{
	List **blocks = file == FILE_DOC_KEYS ? &segment->documents->keys
										  : &segment->row_key_blocks;
	MemoryContext caller;
	int first = 0;

	for (int end = list_length(*blocks); first < end;)
	{
		int middle = end - first == list_length(*blocks)
						 ? likely_block(*blocks, wanted->key)
						 : (first + end) / 2;
		LookupBlock *block = list_nth(*blocks, middle);

		if (is_before(wanted, &block->lower))
			end = middle;
		else if (is_before(wanted, &block->upper))
			return block;
		else
			first = middle + 1;
	}

	if ((Size) list_length(*blocks) * 1024 > segment_cache_bytes())
	{
		list_free_deep(*blocks);
		*blocks = NIL;
		first = 0;
	}
	caller = MemoryContextSwitchTo(
		file == FILE_DOC_KEYS ? segment->documents->context : segment->context);
	*blocks =
		list_insert_nth(*blocks, first, read_block(segment, file, wanted));
	MemoryContextSwitchTo(caller);
	return list_nth(*blocks, first);
}

static inline LookupEntry
entry_at(const LookupBlock *block, int place)
{
	const PackedColumn *columns = block->columns;

	return (LookupEntry){
		block->first_key +
			((uint64) packed_get(&columns[LOOKUP_KEY_HIGH], place) << 32 |
			 packed_get(&columns[LOOKUP_KEY_LOW], place)),
		block->least_number + packed_get(&columns[LOOKUP_NUMBER], place), 0};
}

/* The place of the first entry that is not before this one. */
static int
search_block(const LookupBlock *block, const LookupEntry *wanted)
{
	int first = 0;
	int end = block->count;
	int start = block->last_found;

	/* Among consecutive keys, such as serial numbers, the place is known. */
	if (block->upper.key - block->first_key == (uint64) block->count)
		start = (int) Min(wanted->key - block->first_key, (uint64) end) - 1;

	for (int step = 0; first < end; step++)
	{
		int likely_place = start + step;
		int middle = step < 2 && likely_place >= first && likely_place < end
						 ? likely_place
						 : (first + end) / 2;
		LookupEntry entry = entry_at(block, middle);

		if (is_before(&entry, wanted))
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/*
 * Replace an entry by the first that is not before it, or return false if there
 * is none.  Its numbers are within the segment, even if the bytes are damaged.
 */
bool
lookup_seek(Segment *segment, SegmentFile file, LookupEntry *entry)
{
	while (is_before(entry, &end_of_file))
	{
		LookupBlock *block = block_for(segment, file, entry);
		int place = search_block(block, entry);

		if (place == block->count)
		{
			*entry = block->upper;
			continue;
		}
		block->last_found = place;
		*entry = entry_at(block, place);
		entry->doc =
			entry->number - packed_get(&block->columns[LOOKUP_DOC], place);
		if (entry->number >= segment->row_count ||
			entry->doc >= segment->doc_count)
			report_damaged_index();
		return true;
	}
	return false;
}
