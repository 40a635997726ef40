/*
 * posting_reader.c
 *		Reading the postings of one word after another, with their documents.
 *
 * A posting names its document by number, and the document is in a block
 * elsewhere.  The first words of a scan look their documents up, through a
 * cache that lasts across rescans.  A long scan would read each block again and
 * again once the cache is full, so it goes on in batches of words.  A batch's
 * postings are put in bins of numbers, get their documents bin by bin, and are
 * put back in bins of words.
 *
 * Batches grow, so the first results come soon and the passes are few.  The
 * cache takes up to work_mem, and the two sets of bins half of it each.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "words/views/bins.h"
#include "words/views/scan.h"

/* A scan looks up about so many postings before its first batch. */
#define LOOKED_UP_POSTINGS 1024

/* A batch has this many times the postings that were read before it. */
#define BATCH_GROWTH 16

/* Larger allocations would make the cache seem full too soon. */
#define CACHE_BLOCK_BYTES ((Size) 64 * 1024)

#define DOCS_PER_BIN 4096

/* About what the words of a bin take in memory, unless one alone needs more. */
#define WORD_BIN_BYTES 65536

struct PostingReader
{
	DocType *type;
	VocabularyScan *words;
	MemoryContext context;
	int64 postings_read; /* since the scan started, dead ones included */

	/* Documents by segment, block and number, as they were needed */
	MemoryContext cache_context;
	Datum ***cache;

	/* By segment and one more: the number of its first bin of numbers */
	uint32 *first_bins;

	/* The current batch, or NULL, and its first records that are not loaded */
	Bins *by_word;
	bool has_records;
	SortedItem records;

	/* The WordPostings of one word, or of one bin of words */
	MemoryContext loaded_context;
	List *loaded;
	int next_loaded;
};

/* A posting in a bin of numbers. */
typedef struct NumberRecord
{
	uint32 word_bin;
	uint16 word;   /* its place in that bin */
	uint16 number; /* likewise */
	uint32 count;
} NumberRecord;

/*
 * What precedes "size" bytes in a bin of words.  A word's first record has the
 * number of its postings and the word, and each other a count and a document.
 */
typedef struct WordRecord
{
	int64 count;
	uint32 word; /* its place in the bin */
	uint32 size;
} WordRecord;

/* A stored word as a text value.  Damaged bytes are an error. */
Datum
word_to_text(const char *word, int length)
{
	pg_verifymbstr(word, length, false);
	return PointerGetDatum(cstring_to_text_with_len(word, length));
}

/* Make a reader in the current memory context.  It alone moves "words". */
PostingReader *
posting_reader_create(DocType *type, VocabularyScan *words)
{
	PostingReader *reader = palloc0(sizeof(PostingReader));

	reader->type = type;
	reader->words = words;
	reader->context = CurrentMemoryContext;
	reader->cache_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex documents", ALLOCSET_DEFAULT_MINSIZE,
		(Size) ALLOCSET_DEFAULT_INITSIZE, CACHE_BLOCK_BYTES);
	reader->cache = palloc0(words->count * sizeof(Datum **));
	reader->loaded_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex words", ALLOCSET_DEFAULT_SIZES);
	reader->first_bins = palloc0((words->count + 1) * sizeof(uint32));
	for (int i = 0; i < words->count; i++)
		reader->first_bins[i + 1] =
			reader->first_bins[i] +
			words->cursors[i].segment->doc_count / DOCS_PER_BIN + 1;
	return reader;
}

static bool
cache_exceeds(const PostingReader *reader, Size bytes)
{
	return MemoryContextMemAllocated(reader->cache_context, false) > bytes;
}

static Datum
read_doc(PostingReader *reader, Segment *segment, uint32 number)
{
	DocEntry entry = segment_doc(segment, number);

	return doc_from_bytes(reader->type, entry.bytes, entry.size);
}

/* A document, from the cache or else in the current memory context. */
static Datum
look_up_doc(PostingReader *reader, WordCursor *cursor, uint32 number)
{
	Segment *segment = cursor->segment;
	uint32 first = number - number % DOCS_PER_BLOCK;
	Datum ***blocks = &reader->cache[cursor - reader->words->cursors];
	Datum **block;

	if (*blocks == NULL)
		*blocks = MemoryContextAllocZero(
			reader->cache_context,
			(segment->doc_count / DOCS_PER_BLOCK + 1) * sizeof(Datum *));
	block = &(*blocks)[number / DOCS_PER_BLOCK];
	if (*block == NULL)
	{
		MemoryContext caller;

		if (cache_exceeds(reader, (Size) work_mem * 1024))
			return read_doc(reader, segment, number);
		caller = MemoryContextSwitchTo(reader->cache_context);
		*block = palloc(DOCS_PER_BLOCK * sizeof(Datum));
		for (uint32 i = 0; i < Min(segment->doc_count - first, DOCS_PER_BLOCK);
			 i++)
			(*block)[i] = read_doc(reader, segment, first + i);
		MemoryContextSwitchTo(caller);
	}
	return (*block)[number - first];
}

/* Add a word to the loaded ones, with room for so many postings. */
static WordPostings *
load_word(PostingReader *reader, const char *word, int length, int64 room)
{
	WordPostings *result = palloc(sizeof(WordPostings));

	result->word = word_to_text(word, length);
	result->postings =
		MemoryContextAllocHuge(CurrentMemoryContext, room * sizeof(DocCount));
	result->count = 0;
	reader->loaded = lappend(reader->loaded, result);
	return result;
}

/* The number of the current word's postings, dead ones included. */
static int64
stored_postings(VocabularyScan *words)
{
	int64 count = 0;

	foreach_word_cursor(cursor, words)
		count += cursor->list.docs;
	return count;
}

static void
look_up_word(PostingReader *reader)
{
	VocabularyScan *words = reader->words;
	int64 count = stored_postings(words);
	WordPostings *result = load_word(reader, words->word, words->length, count);

	reader->postings_read += count;
	foreach_word_cursor(cursor, words)
	{
		postings_open(&reader->words->postings, cursor->segment, &cursor->list);
		foreach_live_posting(posting, &reader->words->postings)
			result->postings[result->count++] = (DocCount){
				look_up_doc(reader, cursor, posting.doc), posting.count};
	}
}

static inline void
append_word_record(PostingReader *reader, uint32 bin, WordRecord record,
				   const void *bytes)
{
	char *room =
		bins_append(reader->by_word, bin, sizeof(record) + record.size);

	memcpy(room, &record, sizeof(record));
	memcpy(room + sizeof(record), bytes, record.size);
}

/* Put the current word's postings in the bins of numbers. */
static void
bin_by_number(PostingReader *reader, Bins *by_number, uint32 word_bin,
			  uint16 place)
{
	foreach_word_cursor(cursor, reader->words)
	{
		uint32 first_bin = reader->first_bins[cursor - reader->words->cursors];

		postings_open(&reader->words->postings, cursor->segment, &cursor->list);
		foreach_live_posting(posting, &reader->words->postings)
			memcpy(bins_append(by_number,
							   first_bin + posting.doc / DOCS_PER_BIN,
							   sizeof(NumberRecord)),
				   &(NumberRecord){word_bin, place, posting.doc % DOCS_PER_BIN,
								   posting.count},
				   sizeof(NumberRecord));
	}
}

/* Put a batch of words in bins, from the current one on. */
static void
add_words(PostingReader *reader, WordRange *range, Bins *by_number)
{
	VocabularyScan *words = reader->words;
	int64 goal = reader->postings_read * (BATCH_GROWTH + 1);
	uint32 bin = 0;
	uint16 place = 0;
	Size bin_bytes = 0;

	do
	{
		int64 count = stored_postings(words);

		append_word_record(reader, bin,
						   (WordRecord){count, place, words->length},
						   words->word);
		bin_by_number(reader, by_number, bin, place++);
		reader->postings_read += count;
		bin_bytes +=
			sizeof(WordPostings) + words->length + count * sizeof(DocCount);
		if (bin_bytes >= WORD_BIN_BYTES)
		{
			bin++;
			place = 0;
			bin_bytes = 0;
		}
	} while (reader->postings_read < goal && word_range_next(range, words));
}

/* Move some postings of one bin of numbers to the bins of words. */
static void
bin_by_word(PostingReader *reader, const SortedItem *records)
{
	const DocType *type = reader->type;
	int segment = 0;
	uint32 first_number;

	while (records->key >= reader->first_bins[segment + 1])
		segment++;
	first_number = (records->key - reader->first_bins[segment]) * DOCS_PER_BIN;

	for (uint32 at = 0; at < records->size; at += sizeof(NumberRecord))
	{
		NumberRecord posting;
		Datum doc;
		Size size;

		memcpy(&posting, records->data + at, sizeof(posting));
		doc = look_up_doc(reader, &reader->words->cursors[segment],
						  first_number + posting.number);
		size = type->by_value ? sizeof(doc)
							  : datumGetSize(doc, false, type->length);
		append_word_record(
			reader, posting.word_bin,
			(WordRecord){posting.count, posting.word, (uint32) size},
			type->by_value ? (void *) &doc : DatumGetPointer(doc));
	}
}

/* Give each posting its document.  Nothing is loaded meanwhile. */
static void
add_documents(PostingReader *reader, Bins *by_number)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->loaded_context);
	uint64 bin = PG_UINT64_MAX;
	SortedItem records;

	Assert(reader->loaded == NIL);
	while (bins_next(by_number, &records))
	{
		/* The cache must have room for the documents of a new bin. */
		if (records.key != bin &&
			cache_exceeds(reader, (Size) work_mem * 1024 / 2))
		{
			MemoryContextReset(reader->cache_context);
			memset(reader->cache, 0, reader->words->count * sizeof(Datum **));
		}
		bin = records.key;
		bin_by_word(reader, &records);
		MemoryContextReset(reader->loaded_context);
	}
	MemoryContextSwitchTo(caller);
}

static void
end_batch(PostingReader *reader)
{
	if (reader->by_word)
		bins_end(reader->by_word);
	reader->by_word = NULL;
	reader->has_records = false;
}

/* Replace the batch by the next, which starts with the current word. */
static void
read_batch(PostingReader *reader, WordRange *range)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->context);
	Bins *by_number = bins_begin((Size) work_mem * 1024 / 2);

	end_batch(reader);
	reader->by_word = bins_begin((Size) work_mem * 1024 / 2);
	add_words(reader, range, by_number);
	bins_finish(by_number);
	add_documents(reader, by_number);
	bins_end(by_number);
	bins_finish(reader->by_word);
	reader->has_records = bins_next(reader->by_word, &reader->records);
	MemoryContextSwitchTo(caller);
}

/* Load one record of a bin of words, and return its size. */
static Size
load_record(PostingReader *reader, const char *data)
{
	const char *bytes = data + sizeof(WordRecord);
	WordRecord record;
	WordPostings *word;
	Datum doc;

	memcpy(&record, data, sizeof(record));
	if (record.word == (uint32) list_length(reader->loaded))
	{
		load_word(reader, bytes, (int) record.size, record.count);
		return sizeof(record) + record.size;
	}
	if (reader->type->by_value)
		memcpy(&doc, bytes, sizeof(doc));
	else
		doc = PointerGetDatum(memcpy(palloc(record.size), bytes, record.size));
	word = list_nth(reader->loaded, (int) record.word);
	word->postings[word->count++] = (DocCount){doc, record.count};
	return sizeof(record) + record.size;
}

/* Load the batch's next bin of words. */
static void
load_bin(PostingReader *reader)
{
	SortedItem *records = &reader->records;
	uint64 bin = records->key;

	for (; reader->has_records && records->key == bin;
		 reader->has_records = bins_next(reader->by_word, records))
	{
		for (Size at = 0; at < records->size;)
			at += load_record(reader, records->data + at);
	}
}

static void
forget_loaded(PostingReader *reader)
{
	MemoryContextReset(reader->loaded_context);
	reader->loaded = NIL;
	reader->next_loaded = 0;
}

/* Replace the loaded words by the next ones, if there are any. */
static void
load_more(PostingReader *reader, WordRange *range)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->loaded_context);

	forget_loaded(reader);
	if (!reader->has_records && word_range_next(range, reader->words))
	{
		if (reader->postings_read < LOOKED_UP_POSTINGS)
			look_up_word(reader);
		else
			read_batch(reader, range);
	}
	if (reader->has_records)
		load_bin(reader);
	MemoryContextSwitchTo(caller);
}

/*
 * Read the next word of a range, or return false at the end.  The result lasts
 * until the next call.  All of a word's postings may be dead.
 */
bool
posting_reader_next(PostingReader *reader, WordRange *range,
					WordPostings *result)
{
	if (reader->next_loaded == list_length(reader->loaded))
		load_more(reader, range);
	if (reader->loaded == NIL)
		return false;
	*result = *(WordPostings *) list_nth(reader->loaded, reader->next_loaded++);
	return true;
}

/* Free any temporary files, and be ready for another range. */
void
posting_reader_reset(PostingReader *reader)
{
	end_batch(reader);
	forget_loaded(reader);
	reader->postings_read = 0;
}
