/*
 * segment.h
 *		A segment: an immutable inverted index over some rows of the source.
 *
 * A segment numbers its rows from 0, and keeps five files of blocks (blocks.c).
 * Each format is drawn in the source file that reads it:
 *
 *   r  the row entries                            segment.c, rows.c
 *   b  a bounding box for each group of rows      segment.c
 *   k  row numbers by row key, for deletions      segment.c
 *   w  the vocabulary, with short posting lists   vocabulary.c
 *   p  the long posting lists                     postings.c
 *
 * Only the bitmap of its deleted ("dead") rows and its totals ever change.
 * This layer keeps them in memory, and index/segment_table.c stores them.  It
 * takes no snapshot itself: a segment is read through its store, which must
 * stay open.
 */
#ifndef GRIDINDEX_SEGMENT_H
#define GRIDINDEX_SEGMENT_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "words/segment/blocks.h"
#include "words/segment/rows.h"
#include "words/text/tokenizer.h"

/* Changing any of these changes the stored format. */
#define POSTINGS_PER_BLOCK 128
#define ROWS_PER_BLOCK 64
#define ROWS_PER_BOX 256
#define BOXES_PER_BLOCK 120
#define CHUNK_BYTES 1960 /* of the postings file; four fill a page */
#define MAX_INLINE_BYTES 96

/* The last block of words has a key of so many 0xff, beyond any word. */
#define LAST_WORD_KEY_BYTES (MAX_FF_PREFIX_BYTES + 1)

#define MAX_SEGMENT_ROWS (1 << 30)

/* One row's occurrences of one word. */
typedef struct Posting
{
	uint32 row;
	uint32 count;
	uint32 length; /* the row's */
} Posting;

/* One word's postings in one segment, dead rows included. */
typedef struct PostingList
{
	uint32 rows;
	uint64 total; /* the sum of their counts */
	uint64 size;  /* in bytes, without the skip entries that follow */
	uint32 skips_size;
	uint64 offset;				  /* in the postings file, for a long list */
	char bytes[MAX_INLINE_BYTES]; /* a short one */
} PostingList;

/* An open segment. */
typedef struct Segment
{
	int64 id;
	uint32 row_count;
	BlockStore *store;

	/* What a merger knows of its row in the segments table */
	ItemPointerData stored_at; /* invalid if it is new, or has been claimed */
	bool is_shared;			   /* another transaction wrote that row */
	bool is_held;			   /* another transaction has claimed it */

	/* These change as rows die. */
	uint64 *dead; /* a bitmap; NULL if none has */
	uint32 dead_count;
	uint32 nonempty_rows; /* live ones that have a word */
	int64 total_length;	  /* of the live ones */

	/* The blocks that were read last */
	MemoryContext context;
	BlockCopy row_block;
	RowEntry *rows; /* those of row_block */
	uint32 first_row;
	BlockCopy key_block;
	struct found_keys_hash *found_keys; /* see segment_find_key() */
} Segment;

#define bitmap_words(bits) (((Size) (bits) + 63) / 64)
#define bit_is_set(map, bit) (((map)[(bit) / 64] >> ((bit) % 64) & 1) != 0)
#define set_bit(map, bit) ((map)[(bit) / 64] |= UINT64CONST(1) << ((bit) % 64))
#define row_is_dead(segment, row)                                              \
	((segment)->dead && bit_is_set((segment)->dead, row))
#define live_rows(segment) ((segment)->row_count - (segment)->dead_count)

/* segment.c */
extern Segment *segment_new(BlockStore *store, int64 id, uint32 row_count);
extern const RowEntry *segment_row(Segment *segment, uint32 row);
extern void segment_mark_dead(Segment *segment, uint32 row);
extern bool segment_delete_row(Segment *segment, uint32 row, uint32 length);
extern bool segment_find_key(Segment *segment, uint64 key, uint32 *row);
extern uint64 *segment_rows_near(Segment *segment, const Rect *window);

/* postings.c */

/*
 * A count and a length that no other posting of a block beats in both.  The
 * best score of the block, its block-max, is that of one of its impacts,
 * whatever BM25's parameters and the average length are.
 */
typedef struct Impact
{
	uint32 count;
	uint32 length;
} Impact;

/* Steps through a list block by block, and decodes only on demand. */
typedef struct PostingCursor
{
	Segment *segment;
	PostingList list;
	uint32 remaining; /* postings after the current block */
	StringInfoData skips;
	ByteReader next_skip;
	BlockCopy chunk;
	Posting *postings;
	int capacity;

	/* The current block */
	int count;
	uint32 first_row; /* bounds, which its rows need not reach */
	uint32 last_row;
	uint64 start;
	uint32 size;
	ByteReader impacts;
	bool is_decoded;
} PostingCursor;

extern void postings_encode_block(StringInfo data, StringInfo skips,
								  const Posting *postings, int count,
								  uint32 first_row);
extern void postings_open(PostingCursor *cursor, Segment *segment,
						  const PostingList *list);
extern void postings_rewind(PostingCursor *cursor);
extern bool postings_next_block(PostingCursor *cursor);
extern const Posting *postings_decode(PostingCursor *cursor);
extern int postings_impacts(PostingCursor *cursor, Impact *impacts);
extern void postings_count_live(PostingCursor *cursor, Segment *segment,
								const PostingList *list, int64 *rows,
								int64 *total);

/* Visit each live posting of the list that a cursor has just opened. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define foreach_live_posting(posting, cursor)                                  \
	while (postings_next_block(cursor))                                        \
		for (const Posting *posting = postings_decode(cursor),                 \
						   *posting##_end = posting + (cursor)->count;         \
			 posting < posting##_end; posting++)                               \
			if (!row_is_dead((cursor)->segment, posting->row))
/* NOLINTEND(bugprone-macro-parentheses) */

/* vocabulary.c */

/* Steps through the words of one segment. */
typedef struct WordCursor
{
	Segment *segment;
	BlockCopy block;
	ByteReader next;
	bool at_end;
	bool has_word; /* it is at the scan's current word */
	char word[MAX_WORD_BYTES];
	int length;
	PostingList list;
	PostingCursor postings; /* for the caller's use */
} WordCursor;

/* Steps through the words of several segments together, in byte order. */
typedef struct VocabularyScan
{
	const char *word;
	int length;
	int count;
	WordCursor cursors[FLEXIBLE_ARRAY_MEMBER];
} VocabularyScan;

extern VocabularyScan *vocabulary_begin(List *segments);
extern void vocabulary_seek(VocabularyScan *scan, const char *word, int length);
extern void vocabulary_skip(VocabularyScan *scan, const char *word, int length);
extern bool vocabulary_next(VocabularyScan *scan);
extern int64 vocabulary_count_live(VocabularyScan *scan, int64 *total);

/* Visit the cursor of each segment that has the current word. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define foreach_word_cursor(cursor, scan)                                      \
	for (WordCursor *cursor = (scan)->cursors;                                 \
		 cursor < (scan)->cursors + (scan)->count; cursor++)                   \
		if (cursor->has_word)
/* NOLINTEND(bugprone-macro-parentheses) */

/* segment_writer.c */
typedef struct SegmentWriter SegmentWriter;

extern SegmentWriter *segment_write_begin(BlockStore *store);
extern void segment_write_row(SegmentWriter *writer, const RowEntry *row);
extern void segment_write_posting(SegmentWriter *writer, Posting posting);
extern void segment_write_word(SegmentWriter *writer, const char *word,
							   int length);
extern Segment *segment_write_end(SegmentWriter *writer);

/* segment_merge.c */
extern Segment *segment_merge(List *segments, BlockStore *store);

/* inverter.c */
typedef struct Inverter Inverter;

extern Inverter *inverter_create(void);
extern void inverter_add_word(const char *bytes, int length, void *arg);
extern void inverter_end_row(Inverter *inverter, const RowEntry *entry);
extern Size inverter_memory(const Inverter *inverter);
extern Segment *inverter_flush(Inverter *inverter, BlockStore *store);
extern uint32 inverter_row_count(const Inverter *inverter);
extern Size inverter_budget(int kilobytes);

#endif
