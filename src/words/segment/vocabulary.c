/*
 * vocabulary.c
 *		Reading the words of segments, in byte order.
 *
 * The file w holds a segment's words in byte order, in numbered blocks.  Each
 * starts with the last word of the one before, so a wrong block is noticed.
 *
 *   +----------------------+-------------+-------------+-------+-------+- - -+
 *   | sized: previous word | offset in p | offset in o | entry | entry | ... |
 *   +----------------------+-------------+-------------+-------+-------+- - -+
 *
 * The offsets say where the block's first long posting list and its first
 * positions are (postings.c).  The others follow them, end to end.
 *
 * Words are front-coded.  An entry has these fields, all numbers being varints:
 *
 *   +--------+-------------+------+--------------+-----------+------+------+
 *   | shared | sized: rest | docs | total - docs | positions | size | list |
 *   +--------+-------------+------+--------------+-----------+------+------+
 *
 *   shared     how many bytes the word shares with the one before
 *   docs       the number of its postings, and "total" the sum of their counts
 *   positions  the bytes of its positions
 *   size       the bytes of its posting list
 *   list       that list if it is short, or else the bytes of its skip entries
 *
 * The key of such a block is its last word, except that the final one's lies
 * beyond all words.  A block of the file v lists the keys of many, and is
 * stored under the last of them.  Searching there costs far less than a range
 * scan of the B-tree does, which matters to a query that visits many words.
 *
 *   +----------------------+------+------------------------+-----+-----+- - -+
 *   | first block's number | keys | packed: where each key | key | key | ... |
 *   | varint               |      | ends                   |     |     |     |
 *   +----------------------+------+------------------------+-----+-----+- - -+
 */
#include "postgres.h"

#include "words/segment/segment.h"

static inline void
read_entry(WordCursor *cursor)
{
	ByteReader reader = cursor->next;
	PostingList *list = &cursor->list;
	uint32 shared = bytes_read_bounded(&reader, cursor->length);
	ByteReader rest = bytes_read_sized(&reader, MAX_WORD_BYTES - shared);

	cursor->shared = (int) shared;
	cursor->length = (int) shared + bytes_size(&rest);
	for (char *to = cursor->word + shared; bytes_left(&rest);)
		*to++ = *rest.next++;

	list->docs = bytes_read_bounded(&reader, cursor->segment->doc_count);
	list->total =
		list->docs + (bytes_read_varint(&reader) & PG_INT64_MAX >> 16);
	list->positions = cursor->next_positions;
	cursor->next_positions += bytes_read_varint(&reader);
	list->size = bytes_read_varint(&reader);
	if (list_is_inline(list))
		list->bytes = bytes_read_span(&reader, list->size);
	else
	{
		list->skips_size = bytes_read_bounded(&reader, PG_INT32_MAX);
		list->offset = cursor->next_offset;
		cursor->next_offset += list->size + list->skips_size;
	}
	cursor->next = reader;
}

static void
copy_bytes(StringInfo buffer, ByteReader bytes)
{
	resetStringInfo(buffer);
	appendBinaryStringInfo(buffer, bytes.next, bytes_size(&bytes));
}

static ByteReader
key_at(const WordCursor *cursor, int place)
{
	uint32 start = place > 0 ? packed_get(&cursor->key_ends, place - 1) : 0;
	uint32 end = packed_get(&cursor->key_ends, place);

	if (start > end || end - start > MAX_WORD_BYTES ||
		end > (uint32) bytes_size(&cursor->key_bytes))
		report_damaged_index();
	return (ByteReader){cursor->key_bytes.next + start,
						cursor->key_bytes.next + end};
}

/* Does a seek pass over the block with this key? */
static inline bool
is_passed(ByteReader key, BlockSeek seek, const char *wanted, int length)
{
	int order = bytes_compare(key.next, bytes_size(&key), wanted, length);

	return order < 0 || (order == 0 && seek == BLOCK_SEEK_AFTER);
}

static void
load_keys(WordCursor *cursor, BlockSeek seek, const char *key, int key_length)
{
	ByteReader *reader = &cursor->key_bytes;

	copy_bytes(&cursor->keys,
			   segment_find_block(cursor->segment, FILE_WORD_KEYS, seek, key,
								  key_length));
	enlargeStringInfo(&cursor->keys, PACKED_SLACK);
	*reader = bytes_of(&cursor->keys);
	cursor->first_block = bytes_read_bounded(reader, PG_INT32_MAX);
	cursor->key_count = (int) bytes_read_bounded(reader, KEYS_PER_BLOCK);
	packed_read(reader, &cursor->key_ends, 1, cursor->key_count);
}

/* The place of the first loaded key that a seek does not pass over. */
static int
search_keys(const WordCursor *cursor, BlockSeek seek, const char *key,
			int length)
{
	int first = 0;

	for (int end = cursor->key_count; first < end;)
	{
		int middle = (first + end) / 2;

		if (is_passed(key_at(cursor, middle), seek, key, length))
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* Load the first block of words that "seek" allows. */
static void
load_block(WordCursor *cursor, BlockSeek seek, const char *key, int key_length)
{
	char copy[MAX_WORD_BYTES + 1];
	int place = search_keys(cursor, seek, key, key_length);

	if (place == cursor->key_count || (place == 0 && cursor->first_block > 0))
	{
		/* The key may be one of those that are about to be replaced. */
		key_length = Min(key_length, (int) sizeof(copy));
		key = memcpy(copy, key, key_length);
		load_keys(cursor, seek, key, key_length);
		place = search_keys(cursor, seek, key, key_length);
		if (place == cursor->key_count)
			report_damaged_index();
	}
	cursor->block_key = key_at(cursor, place);
	copy_bytes(&cursor->block, segment_get_block(cursor->segment, FILE_WORDS,
												 cursor->first_block + place));
}

/* Go to the block's first entry, and return the word before it. */
static ByteReader
enter_block(WordCursor *cursor)
{
	ByteReader previous;

	cursor->next = bytes_of(&cursor->block);
	previous = bytes_read_sized(&cursor->next, MAX_WORD_BYTES);
	cursor->next_offset = bytes_read_varint(&cursor->next);
	cursor->next_positions = bytes_read_varint(&cursor->next);
	return previous;
}

static bool
is_in_last_block(const WordCursor *cursor)
{
	return bytes_size(&cursor->block_key) == LAST_WORD_KEY_BYTES &&
		   has_ff_prefix(cursor->block_key.next, LAST_WORD_KEY_BYTES);
}

static void
advance(WordCursor *cursor)
{
	if (!bytes_left(&cursor->next) && !is_in_last_block(cursor))
	{
		ByteReader previous;

		load_block(cursor, BLOCK_SEEK_AFTER, cursor->block_key.next,
				   bytes_size(&cursor->block_key));
		previous = enter_block(cursor);
		if (bytes_compare(previous.next, bytes_size(&previous), cursor->word,
						  cursor->length) != 0)
			report_damaged_index();
	}
	cursor->at_end = !bytes_left(&cursor->next);
	if (!cursor->at_end)
		read_entry(cursor);
}

/*
 * Go to the start of the loaded block, if the word before it is a lesser one.
 */
static bool
start_before(WordCursor *cursor, const char *word, int length)
{
	ByteReader previous = enter_block(cursor);

	cursor->length = bytes_size(&previous);
	memcpy(cursor->word, previous.next, cursor->length);
	return cursor->length == 0 ||
		   bytes_compare(cursor->word, cursor->length, word, length) < 0;
}

/*
 * Pass over the words before this one.  A word that has more in common with its
 * predecessor than that had with this one is a lesser one too.
 */
static void
advance_to(WordCursor *cursor, const char *word, int length)
{
	for (int common = 0; !cursor->at_end;)
	{
		while (common < Min(cursor->length, length) &&
			   cursor->word[common] == word[common])
			common++;
		if (common == length ||
			(common < cursor->length &&
			 (uint8) cursor->word[common] > (uint8) word[common]))
			return;
		do
			advance(cursor);
		while (!cursor->at_end && cursor->shared > common);
		common = Min(common, cursor->shared);
	}
}

/*
 * Put a cursor at the first word at or after this one.  "is_forward" says that
 * all the words that it has passed are lesser ones.
 */
static void
seek_cursor(WordCursor *cursor, const char *word, int length, bool is_forward)
{
	int key_length = has_ff_prefix(word, length) ? MAX_FF_PREFIX_BYTES : length;
	bool is_beyond_block =
		cursor->block.len == 0 ||
		is_passed(cursor->block_key, BLOCK_SEEK_FROM, word, key_length);

	cursor->has_word = false;
	if (is_beyond_block || !is_forward)
	{
		if (is_beyond_block || !start_before(cursor, word, length))
		{
			load_block(cursor, BLOCK_SEEK_FROM, word, key_length);
			if (!start_before(cursor, word, length))
				report_damaged_index();
		}
		advance(cursor);
	}
	advance_to(cursor, word, length);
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
	{
		scan->cursors[i].segment = list_nth(segments, i);
		initStringInfo(&scan->cursors[i].keys);
		initStringInfo(&scan->cursors[i].block);
	}
	return scan;
}

/* Make vocabulary_next() go to the first word at or after this one. */
void
vocabulary_seek(VocabularyScan *scan, const char *word, int length)
{
	for (int i = 0; i < scan->count; i++)
		seek_cursor(&scan->cursors[i], word, length, false);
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
		if (!cursor->at_end &&
			bytes_compare(cursor->word, cursor->length, word, length) < 0)
			seek_cursor(cursor, word, length, true);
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
 * Return how many live postings there are of the current word, and add the sum
 * of their counts to *total.
 */
int64
vocabulary_count_live(VocabularyScan *scan, int64 *total)
{
	int64 docs = 0;

	foreach_word_cursor(cursor, scan)
		postings_count_live(&scan->postings, cursor->segment, &cursor->list,
							&docs, total);
	return docs;
}
