/*
 * vocabulary.c
 *		Reading the words of segments, in byte order.
 *
 * The file w holds a segment's words in byte order.  A block's key is its last
 * word, except that the key of the final block lies beyond all words.  A block
 * starts with the last word of the one before, so a missing block is noticed.
 *
 *   +----------------------+-------+-------+- - -+
 *   | sized: previous word | entry | entry | ... |
 *   +----------------------+-------+-------+- - -+
 *
 * Words are front-coded.  An entry has these fields, all numbers being varints:
 *
 *   +--------+-------------+------+--------------+------+--------+-------+
 *   | shared | sized: rest | rows | total - rows | size | list   | skips |
 *   +--------+-------------+------+--------------+------+--------+-------+
 *
 *   shared   how many bytes the word shares with the one before
 *   rows     the number of its postings, and "total" the sum of their counts
 *   size     the bytes of its posting list (postings.c)
 *   list     that list if size <= MAX_INLINE_BYTES, or else its offset in p
 *   skips    the bytes of its skip entries; only if rows > POSTINGS_PER_BLOCK
 */
#include "postgres.h"

#include "words/segment/segment.h"

static void
read_entry(WordCursor *cursor)
{
	ByteReader *reader = &cursor->next;
	PostingList *list = &cursor->list;
	uint32 shared = bytes_read_bounded(reader, cursor->length);
	uint32 rest = bytes_read_bounded(reader, MAX_WORD_BYTES - shared);

	memcpy(cursor->word + shared, bytes_read_span(reader, rest), rest);
	cursor->length = (int) (shared + rest);

	list->rows = bytes_read_bounded(reader, cursor->segment->row_count);
	list->total = list->rows + (bytes_read_varint(reader) & PG_INT64_MAX >> 16);
	list->size = bytes_read_varint(reader);
	if (list->size <= MAX_INLINE_BYTES)
		memcpy(list->bytes, bytes_read_span(reader, list->size), list->size);
	else
		list->offset = bytes_read_varint(reader);
	list->skips_size =
		list->rows > POSTINGS_PER_BLOCK
			? bytes_read_bounded(
				  reader, (uint32) Min((uint64) list->rows * 16, PG_INT32_MAX))
			: 0;
}

/* Read a block of words, and return the previous word that it starts with. */
static ByteReader
load_block(WordCursor *cursor, BlockSeek seek, const char *key, int key_length)
{
	uint32 length;
	const char *previous;

	if (!blocks_find(cursor->segment->store, cursor->segment->id, FILE_WORDS,
					 seek, key, key_length, &cursor->block))
		report_damaged_index();
	cursor->next = bytes_of(&cursor->block.data);
	length = bytes_read_bounded(&cursor->next, MAX_WORD_BYTES);
	previous = bytes_read_span(&cursor->next, length);
	return (ByteReader){previous, previous + length};
}

static void
advance(WordCursor *cursor)
{
	const StringInfoData *key = &cursor->block.key;

	if (!bytes_left(&cursor->next) && !(key->len == LAST_WORD_KEY_BYTES &&
										has_ff_prefix(key->data, key->len)))
	{
		ByteReader previous =
			load_block(cursor, BLOCK_SEEK_AFTER, key->data, key->len);

		if (bytes_compare(previous.next, (int) (previous.end - previous.next),
						  cursor->word, cursor->length) != 0)
			report_damaged_index();
	}
	cursor->at_end = !bytes_left(&cursor->next);
	if (!cursor->at_end)
		read_entry(cursor);
}

/* Go to the start of the block that would hold a word. */
static void
seek_block(WordCursor *cursor, const char *word, int length)
{
	ByteReader previous =
		load_block(cursor, BLOCK_SEEK_FROM, word,
				   has_ff_prefix(word, length) ? MAX_FF_PREFIX_BYTES : length);

	cursor->has_word = cursor->at_end = false;
	cursor->length = (int) (previous.end - previous.next);
	memcpy(cursor->word, previous.next, cursor->length);
	if (cursor->length > 0 &&
		bytes_compare(cursor->word, cursor->length, word, length) >= 0)
		report_damaged_index();
}

/*
 * Make a scan in the current memory context, with a cursor for each of the
 * segments, in their order.  Call vocabulary_seek() next.
 */
VocabularyScan *
vocabulary_begin(List *segments)
{
	VocabularyScan *scan = palloc0(offsetof(VocabularyScan, cursors) +
								   list_length(segments) * sizeof(WordCursor));

	scan->count = list_length(segments);
	for (int i = 0; i < scan->count; i++)
		scan->cursors[i].segment = list_nth(segments, i);
	return scan;
}

/* Make vocabulary_next() go to the first word at or after this one. */
void
vocabulary_seek(VocabularyScan *scan, const char *word, int length)
{
	for (int i = 0; i < scan->count; i++)
	{
		WordCursor *cursor = &scan->cursors[i];

		seek_block(cursor, word, length);
		while (!cursor->at_end)
		{
			advance(cursor);
			if (bytes_compare(cursor->word, cursor->length, word, length) >= 0)
				break;
		}
	}
}

/*
 * Make vocabulary_next() pass over the words before this one.  Unlike a seek it
 * never goes back, and stays in the present block if that has the word.
 */
void
vocabulary_skip(VocabularyScan *scan, const char *word, int length)
{
	for (WordCursor *cursor = scan->cursors;
		 cursor < scan->cursors + scan->count; cursor++)
	{
		const StringInfoData *key = &cursor->block.key;

		if (!cursor->at_end && !has_ff_prefix(key->data, key->len) &&
			bytes_compare(key->data, key->len, word, length) < 0)
		{
			seek_block(cursor, word, length);
			advance(cursor);
		}
		while (!cursor->at_end &&
			   bytes_compare(cursor->word, cursor->length, word, length) < 0)
		{
			cursor->has_word = false;
			advance(cursor);
		}
	}
}

/*
 * Step to the next word of any segment, or return false at the end. scan->word
 * is not terminated, and is valid until the scan moves.  All of a word's
 * postings may be dead.
 */
bool
vocabulary_next(VocabularyScan *scan)
{
	WordCursor *least = NULL;

	for (WordCursor *cursor = scan->cursors;
		 cursor < scan->cursors + scan->count; cursor++)
	{
		int order = -1;

		if (cursor->has_word)
			advance(cursor);
		if (least && !cursor->at_end)
			order = bytes_compare(cursor->word, cursor->length, least->word,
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

/*
 * Return how many live rows hold the current word, and add the number of its
 * occurrences in them to *total.
 */
int64
vocabulary_count_live(VocabularyScan *scan, int64 *total)
{
	int64 rows = 0;

	foreach_word_cursor(cursor, scan)
		postings_count_live(&cursor->postings, cursor->segment, &cursor->list,
							&rows, total);
	return rows;
}
