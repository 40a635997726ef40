/*
 * vocabulary.c
 *		Reading the words of segments, in byte order.
 */
#include "postgres.h"

#include "words/segment.h"

static void
read_entry(WordCursor *cursor)
{
	ByteReader *reader = &cursor->next;
	PostingList *list = &cursor->list;
	uint32 shared = read_bounded(reader, cursor->length);
	uint32 rest = read_bounded(reader, MAX_WORD_BYTES - shared);

	memcpy(cursor->word + shared, read_span(reader, rest), rest);
	cursor->length = (int) (shared + rest);

	list->rows = read_bounded(reader, cursor->segment->row_count);
	list->total = list->rows + (read_varint(reader) & PG_INT64_MAX >> 16);
	list->size = read_varint(reader);
	if (list->size <= MAX_INLINE_BYTES)
		memcpy(list->bytes, read_span(reader, list->size), list->size);
	else
		list->offset = read_varint(reader);
	list->skips_size =
		list->rows > POSTINGS_PER_BLOCK
			? read_bounded(reader,
						   (uint32) Min((uint64) list->rows * 16, PG_INT32_MAX))
			: 0;
}

/* A block's key is its last word. */
static void
load_block(WordCursor *cursor, BlockSeek seek, const char *word, int length)
{
	cursor->at_end =
		!block_find(cursor->segment->store, cursor->segment->id, FILE_WORDS,
					seek, word, length, &cursor->block);
	cursor->next = bytes_of(&cursor->block.data);
	cursor->length = 0;
}

static void
advance(WordCursor *cursor)
{
	if (!bytes_left(&cursor->next))
		load_block(cursor, AFTER, cursor->block.key.data,
				   cursor->block.key.len);
	if (!cursor->at_end)
		read_entry(cursor);
}

WordScan *
word_scan_begin(List *segments)
{
	WordScan *scan = palloc0(offsetof(WordScan, cursors) +
							 list_length(segments) * sizeof(WordCursor));

	scan->count = list_length(segments);
	for (int i = 0; i < scan->count; i++)
		scan->cursors[i].segment = list_nth(segments, i);
	return scan;
}

/* Make word_scan_next() go to the first word at or after this one. */
void
word_scan_seek(WordScan *scan, const char *word, int length)
{
	for (int i = 0; i < scan->count; i++)
	{
		WordCursor *cursor = &scan->cursors[i];

		cursor->has_word = false;
		load_block(cursor, AT_OR_AFTER, word, length);
		while (!cursor->at_end)
		{
			advance(cursor);
			if (compare_bytes(cursor->word, cursor->length, word, length) >= 0)
				break;
		}
	}
}

/* A word may have dead postings only. */
bool
word_scan_next(WordScan *scan)
{
	WordCursor *least = NULL;

	for (WordCursor *cursor = scan->cursors;
		 cursor < scan->cursors + scan->count; cursor++)
	{
		int order = -1;

		if (cursor->has_word)
			advance(cursor);
		if (least && !cursor->at_end)
			order = compare_bytes(cursor->word, cursor->length, least->word,
								  least->length);
		cursor->has_word = !cursor->at_end && order <= 0;
		if (!cursor->has_word || order == 0)
			continue;

		for (; least && least < cursor; least++)
			least->has_word = false;
		least = cursor;
	}
	if (least == NULL)
		return false;
	scan->word = least->word;
	scan->length = least->length;
	return true;
}
