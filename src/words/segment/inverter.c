/*
 * inverter.c
 *		Turning rows of words into a segment, in memory.
 *
 * Words are noted as they come.  At the end the rows are grouped by document,
 * and the documents are put in Hilbert order.  Going through their words in
 * that order then gives each word its occurrences, already sorted.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "build/sorter.h"
#include "layout/hilbert.h"
#include "words/segment/segment.h"

/* A distinct word. */
typedef struct InvertedWord
{
	uint32 number; /* in the order of their coming */
	uint16 length;
	char bytes[FLEXIBLE_ARRAY_MEMBER];
} InvertedWord;

/* A place in the hash table of words.  A free one has a head of 0. */
typedef struct WordSlot
{
	uint64 head;   /* see head_of() */
	uint32 number; /* the word's */
	uint32 offset; /* of the word in "words" */
} WordSlot;

/* One occurrence of a word. */
typedef struct InvertedToken
{
	uint32 owner;	 /* its word's number; once inverted, its passage's */
	uint32 position; /* the lower half of a WordPosition */
} InvertedToken;

/* A passage, whose tokens go up to the next one's. */
typedef struct InvertedPassage
{
	uint32 first_token;
	uint32 number; /* within its row */
} InvertedPassage;

/* A passage of a document that has been written. */
typedef struct PlacedPassage
{
	uint32 doc;
	uint32 number; /* within its document */
	uint32 doc_length;
} PlacedPassage;

/* A row, with its spans of "docs" and of "passages". */
typedef struct InvertedRow
{
	RowEntry entry;
	uint32 doc_offset;
	uint32 doc_size;
	uint32 first_passage;
	uint32 end_passage;
	uint32 next_row; /* of its document, or NO_ROW */
} InvertedRow;

#define NO_ROW PG_UINT32_MAX

/* The buffers serve as growing arrays. */
struct Inverter
{
	MemoryContext context;
	DocType *doc_type;
	uint32 column_count;

	StringInfoData words;
	WordSlot *slots;
	int slot_bits;
	uint32 word_count;
	StringInfoData tokens;
	StringInfoData passages;
	StringInfoData rows;
	StringInfoData docs;
	Rect extent;

	/* The current row */
	uint32 first_passage;
	uint32 next_number; /* the least that a passage may still get */
	uint32 column;
	uint32 length;

	/* The current passage, in the tokenizer's positions */
	bool is_in_passage;
	uint32 first_position;
	uint32 last_position;
};

#define word_at(inverter, offset)                                              \
	((InvertedWord *) ((inverter)->words.data + (offset)))
#define word_bytes(length) INTALIGN(offsetof(InvertedWord, bytes) + (length))
#define length_of(buffer, type) ((uint32) ((buffer).len / sizeof(type)))
#define slot_count(inverter) ((Size) 1 << (inverter)->slot_bits)

static inline void *
extend(StringInfo buffer, Size size)
{
	if (unlikely((Size) (buffer->maxlen - buffer->len) <= size))
		enlargeStringInfo(buffer, (int) size);
	buffer->len += (int) size;
	return buffer->data + buffer->len - size;
}

static void
start_over(Inverter *inverter)
{
	MemoryContext caller = MemoryContextSwitchTo(inverter->context);

	MemoryContextReset(inverter->context);
	*inverter = (Inverter){.context = CurrentMemoryContext,
						   .doc_type = inverter->doc_type,
						   .column_count = inverter->column_count,
						   .slot_bits = 7,
						   .extent = EMPTY_RECT};
	inverter->slots = palloc0(slot_count(inverter) * sizeof(WordSlot));
	initStringInfo(&inverter->words);
	initStringInfo(&inverter->tokens);
	initStringInfo(&inverter->passages);
	initStringInfo(&inverter->rows);
	initStringInfo(&inverter->docs);
	MemoryContextSwitchTo(caller);
}

/*
 * Make an empty inverter, with a memory context under the current one.  It may
 * then be fed from any context.  The caller watches inverter_memory().
 */
Inverter *
inverter_create(DocType *doc_type, int column_count)
{
	Inverter *inverter = palloc(sizeof(Inverter));

	inverter->context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex inverter", ALLOCSET_DEFAULT_SIZES);
	inverter->doc_type = doc_type;
	inverter->column_count = column_count;
	start_over(inverter);
	return inverter;
}

#define MAX_SHORT_BYTES 7
#define GOLDEN_RATIO UINT64CONST(0x9e3779b97f4a7c15)

/*
 * What the hash table knows a word by, which is never 0.  A short word is all
 * in it, with its length, so that most words are found without reading them
 * again. A longer one has its hash there.
 */
static inline uint64
head_of(const char *bytes, int length)
{
	uint64 head = 0;
	uint64 part;

	if (length >= 4 && length <= MAX_SHORT_BYTES)
	{
		uint32 first;
		uint32 last;

		memcpy(&first, bytes, sizeof(first));
		memcpy(&last, bytes + length - sizeof(last), sizeof(last));
		head = (uint64) pg_ntoh32(first) << 8 * (length - 4) | pg_ntoh32(last);
	}
	else if (length > 0 && length < 4)
		head = (uint8) bytes[0] << 16 | (uint8) bytes[length / 2] << 8 |
			   (uint8) bytes[length - 1];
	else if (length > 0)
	{
		for (int at = 0; at < length; at += sizeof(part))
		{
			memcpy(&part, bytes + Min(at, length - (int) sizeof(part)),
				   sizeof(part));
			head = (head ^ head >> 29 ^ part) * GOLDEN_RATIO;
		}
		head >>= 8;
	}
	return head << 8 | (Min(length, MAX_SHORT_BYTES + 1) + 1);
}

static inline Size
home_slot(const Inverter *inverter, uint64 head)
{
	return (head ^ head >> 32) * GOLDEN_RATIO >> (64 - inverter->slot_bits);
}

static void
grow_slots(Inverter *inverter)
{
	WordSlot *old = inverter->slots;
	Size old_count = slot_count(inverter);

	inverter->slot_bits++;
	inverter->slots = MemoryContextAllocExtended(
		inverter->context, slot_count(inverter) * sizeof(WordSlot),
		MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	for (Size i = 0; i < old_count; i++)
	{
		Size place = home_slot(inverter, old[i].head);

		if (old[i].head == 0)
			continue;
		while (inverter->slots[place].head)
			place = (place + 1) & (slot_count(inverter) - 1);
		inverter->slots[place] = old[i];
	}
	pfree(old);
}

/* The number of a word, which is added to "words" if it is new. */
static inline uint32
intern(Inverter *inverter, const char *bytes, int length)
{
	uint64 head = head_of(bytes, length);
	Size place = home_slot(inverter, head);
	InvertedWord *word;

	for (; inverter->slots[place].head;
		 place = (place + 1) & (slot_count(inverter) - 1))
	{
		const WordSlot *slot = &inverter->slots[place];

		word = word_at(inverter, slot->offset);
		if (slot->head == head && (length <= MAX_SHORT_BYTES ||
								   (word->length == length &&
									memcmp(word->bytes, bytes, length) == 0)))
			return slot->number;
	}

	Assert(length <= MAX_WORD_BYTES);
	inverter->slots[place] =
		(WordSlot){head, inverter->word_count, inverter->words.len};
	word = extend(&inverter->words, word_bytes(length));
	word->number = inverter->word_count;
	word->length = (uint16) length;
	memcpy(word->bytes, bytes, length);
	if (++inverter->word_count > slot_count(inverter) / 8 * 5)
		grow_slots(inverter);
	return word->number;
}

/* Mark the words at the passage's last position. */
static void
end_passage(Inverter *inverter)
{
	InvertedToken *tokens = (InvertedToken *) inverter->tokens.data;
	const InvertedPassage *passage =
		(InvertedPassage *) (inverter->passages.data + inverter->passages.len) -
		1;
	uint32 last =
		make_position(0, inverter->last_position - inverter->first_position, 0);

	for (uint32 i = length_of(inverter->tokens, InvertedToken);
		 i > passage->first_token && tokens[i - 1].position == last; i--)
		tokens[i - 1].position |= 1;
	inverter->is_in_passage = false;
}

static pg_noinline void
begin_passage(Inverter *inverter, uint32 position)
{
	uint32 columns = inverter->column_count;
	uint32 number = inverter->next_number;

	if (inverter->is_in_passage)
		end_passage(inverter);
	number += (inverter->column + columns - number % columns) % columns;
	*(InvertedPassage *) extend(&inverter->passages, sizeof(InvertedPassage)) =
		(InvertedPassage){length_of(inverter->tokens, InvertedToken), number};
	inverter->next_number = number + 1;
	inverter->first_position = position;
	inverter->is_in_passage = true;
}

/* Count a word of the current column, but leave it out of the segment. */
void
inverter_skip_word(Inverter *inverter, uint32 position)
{
	if (unlikely(!inverter->is_in_passage ||
				 position - inverter->last_position >= VALUE_GAP))
		begin_passage(inverter, position);
	inverter->last_position = position;
	inverter->length++;
}

/*
 * A TokenVisitor that adds a word to the current column of the inverter "arg".
 */
void
inverter_add_word(const char *bytes, int length, uint32 position, void *arg)
{
	Inverter *inverter = arg;
	uint32 word = intern(inverter, bytes, length);

	inverter_skip_word(inverter, position);
	*(InvertedToken *) extend(&inverter->tokens, sizeof(InvertedToken)) =
		(InvertedToken){
			word, make_position(0, position - inverter->first_position, 0)};
}

/* Go on to the row's next text column.  This follows each, even a null one. */
void
inverter_end_column(Inverter *inverter)
{
	if (inverter->is_in_passage)
		end_passage(inverter);
	inverter->column++;
}

/*
 * End the current row, and copy its key, its box and the stored form of its
 * document.  The rest of its entry follows from its words.
 */
void
inverter_end_row(Inverter *inverter, const RowEntry *entry, ByteReader doc)
{
	InvertedRow *row = extend(&inverter->rows, sizeof(InvertedRow));
	uint32 columns = inverter->column_count;

	inverter_end_column(inverter);
	*row = (InvertedRow){*entry,
						 inverter->docs.len,
						 bytes_size(&doc),
						 inverter->first_passage,
						 length_of(inverter->passages, InvertedPassage),
						 NO_ROW};
	row->entry.length = inverter->length;
	row->entry.passages =
		(inverter->next_number + columns - 1) / columns * columns;
	appendBinaryStringInfo(&inverter->docs, doc.next, bytes_size(&doc));
	if (rect_is_finite(&entry->box))
		rect_extend(&inverter->extent, &entry->box);
	inverter->first_passage = row->end_passage;
	inverter->next_number = inverter->column = inverter->length = 0;
}

/* The number of rows that have been ended since the last flush. */
uint32
inverter_row_count(const Inverter *inverter)
{
	return length_of(inverter->rows, InvertedRow);
}

/*
 * How far inverter_memory() may grow under a memory setting.  The rest is for
 * the segment writer and the tokenizer, and no array may pass MaxAllocSize.
 */
Size
inverter_budget(int kilobytes)
{
	return Min((Size) kilobytes * 1024 / 4 * 3, MaxAllocSize / 2);
}

typedef struct SortedWord
{
	uint64 prefix;
	InvertedWord *word;
} SortedWord;

/* The bytes that the inverter holds, plus those that a flush will add. */
Size
inverter_memory(const Inverter *inverter)
{
	return (Size) inverter->words.len + inverter->docs.len +
		   2 * ((Size) inverter->tokens.len + inverter->rows.len) +
		   3 * (Size) inverter->passages.len +
		   slot_count(inverter) * sizeof(WordSlot) +
		   inverter->word_count * (sizeof(SortedWord) + sizeof(uint32));
}

static inline int
compare_words(const SortedWord *a, const SortedWord *b)
{
	if (a->prefix != b->prefix)
		return a->prefix < b->prefix ? -1 : 1;
	return bytes_compare(a->word->bytes, a->word->length, b->word->bytes,
						 b->word->length);
}

#define ST_SORT sort_words
#define ST_ELEMENT_TYPE SortedWord
#define ST_COMPARE(a, b) compare_words(a, b)
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* What a flush works out. */
typedef struct Inversion
{
	Inverter *inverter;
	SegmentWriter *writer;
	SortedWord *words;
	uint32 *next_tokens;   /* by word: where its next goes in "tokens" */
	InvertedToken *tokens; /* by word, in their order */
	PlacedPassage *passages;
	uint32 passage_count;
	uint32 doc_count;
} Inversion;

/* Sort the words, and give each its place among the inverted tokens. */
static void
order_words(Inversion *inversion)
{
	Inverter *inverter = inversion->inverter;
	const InvertedToken *tokens = (InvertedToken *) inverter->tokens.data;
	SortedWord *words = palloc(inverter->word_count * sizeof(SortedWord));
	uint32 *next_tokens = palloc0(inverter->word_count * sizeof(uint32));
	uint32 offset = 0;
	uint32 place = 0;

	for (uint32 i = 0; i < inverter->word_count; i++)
	{
		InvertedWord *word = word_at(inverter, offset);
		uint64 prefix = 0;

		memcpy(&prefix, word->bytes, Min(word->length, sizeof(prefix)));
		words[i] = (SortedWord){pg_ntoh64(prefix), word};
		offset += word_bytes(word->length);
	}
	sort_words(words, inverter->word_count);

	for (uint32 i = 0; i < length_of(inverter->tokens, InvertedToken); i++)
		next_tokens[tokens[i].owner]++;
	for (uint32 i = 0; i < inverter->word_count; i++)
	{
		uint32 count = next_tokens[words[i].word->number];

		next_tokens[words[i].word->number] = place;
		place += count;
	}
	inversion->words = words;
	inversion->next_tokens = next_tokens;
}

static bool
have_same_doc(const Inverter *inverter, const InvertedRow *a,
			  const InvertedRow *b)
{
	return doc_bytes_equal(inverter->doc_type,
						   inverter->docs.data + a->doc_offset, a->doc_size,
						   inverter->docs.data + b->doc_offset, b->doc_size);
}

/* Chain the rows of each document, and return a bitmap of the later rows. */
static uint64 *
chain_rows(Inverter *inverter)
{
	InvertedRow *rows = (InvertedRow *) inverter->rows.data;
	uint32 count = inverter_row_count(inverter);
	uint64 *is_later = palloc0(bitmap_bytes(count));
	Sorter *by_key = sorter_begin(MaxAllocHugeSize);
	List *tails = NIL; /* the last row of each document with the current key */
	uint64 key = 0;
	SortedItem item;

	for (uint32 i = 0; i < count; i++)
		sorter_add(by_key,
				   doc_key(inverter->doc_type,
						   inverter->docs.data + rows[i].doc_offset,
						   rows[i].doc_size),
				   &i, sizeof(i));
	for (sorter_sort(by_key); sorter_next(by_key, &item); key = item.key)
	{
		ListCell *tail;
		uint32 row;

		memcpy(&row, item.data, sizeof(row));
		if (item.key != key && tails != NIL)
		{
			tails = list_truncate(tails, 1);
			linitial(tails) = &rows[row];
			continue;
		}
		foreach(tail, tails)
			if (have_same_doc(inverter, lfirst(tail), &rows[row]))
				break;
		if (tail == NULL)
		{
			tails = lappend(tails, &rows[row]);
			continue;
		}
		((InvertedRow *) lfirst(tail))->next_row = row;
		lfirst(tail) = &rows[row];
		set_bit(is_later, row);
	}
	sorter_end(by_key);
	return is_later;
}

/* Hand a row's tokens to their words.  Its passages count from "base". */
static void
invert_row(Inversion *inversion, const InvertedRow *row, uint32 base)
{
	const Inverter *inverter = inversion->inverter;
	const InvertedToken *tokens = (InvertedToken *) inverter->tokens.data;
	const InvertedPassage *passages =
		(InvertedPassage *) inverter->passages.data;

	for (uint32 i = row->first_passage; i < row->end_passage; i++)
	{
		uint32 placed = inversion->passage_count++;
		uint32 end = passages[i + 1].first_token;

		inversion->passages[placed] =
			(PlacedPassage){inversion->doc_count, base + passages[i].number, 0};
		for (uint32 j = passages[i].first_token; j < end; j++)
			inversion->tokens[inversion->next_tokens[tokens[j].owner]++] =
				(InvertedToken){placed, tokens[j].position};
	}
}

static void
write_document(Inversion *inversion, uint32 first_row)
{
	const Inverter *inverter = inversion->inverter;
	const InvertedRow *rows = (InvertedRow *) inverter->rows.data;
	uint32 first_passage = inversion->passage_count;
	uint32 passages = 0;
	uint32 length;

	for (uint32 row = first_row; row != NO_ROW; row = rows[row].next_row)
	{
		segment_write_row(inversion->writer, &rows[row].entry);
		invert_row(inversion, &rows[row], passages);
		passages += rows[row].entry.passages;
	}
	length = segment_write_doc(inversion->writer,
							   inverter->docs.data + rows[first_row].doc_offset,
							   rows[first_row].doc_size);
	for (uint32 i = first_passage; i < inversion->passage_count; i++)
		inversion->passages[i].doc_length = length;
	inversion->doc_count++;
}

/* A document goes where its first row lies. */
static void
write_documents(Inversion *inversion)
{
	Inverter *inverter = inversion->inverter;
	const InvertedRow *rows = (InvertedRow *) inverter->rows.data;
	uint64 *is_later = chain_rows(inverter);
	Sorter *order = sorter_begin(MaxAllocHugeSize);
	SortedItem item;

	for (uint32 i = 0; i < inverter_row_count(inverter); i++)
	{
		if (!bit_is_set(is_later, i))
			sorter_add(order,
					   hilbert_code(&inverter->extent, &rows[i].entry.box), &i,
					   sizeof(i));
	}
	for (sorter_sort(order); sorter_next(order, &item);)
	{
		uint32 row;

		memcpy(&row, item.data, sizeof(row));
		write_document(inversion, row);
	}
	sorter_end(order);
}

static void
write_words(Inversion *inversion)
{
	const InvertedToken *next = inversion->tokens;
	StringInfoData positions;
	StringInfoData encoded;

	initStringInfo(&positions);
	initStringInfo(&encoded);
	for (uint32 i = 0; i < inversion->inverter->word_count; i++)
	{
		const InvertedWord *word = inversion->words[i].word;
		const InvertedToken *end =
			inversion->tokens + inversion->next_tokens[word->number];

		while (next < end)
		{
			const PlacedPassage *passage = &inversion->passages[next->owner];
			Posting posting = {passage->doc, 0, passage->doc_length};

			positions.len = 0;
			do
			{
				*(WordPosition *) extend(&positions, sizeof(WordPosition)) =
					make_position(passage->number, 0, 0) | next->position;
				posting.count++;
			} while (++next < end &&
					 (passage = &inversion->passages[next->owner])->doc ==
						 posting.doc);
			postings_encode_positions(&encoded, (WordPosition *) positions.data,
									  posting.count);
			segment_write_posting(inversion->writer, posting,
								  bytes_of(&encoded));
		}
		segment_write_word(inversion->writer, word->bytes, word->length);
	}
}

/*
 * Write the rows as a segment in "store", and start again empty.  It must be
 * called between rows.  The Segment is in the current memory context.
 */
Segment *
inverter_flush(Inverter *inverter, BlockStore *store)
{
	SegmentWriter *writer = segment_write_begin(store, inverter->doc_type);
	MemoryContext caller = MemoryContextSwitchTo(inverter->context);
	Inversion inversion = {
		.inverter = inverter,
		.writer = writer,
		.tokens = palloc(inverter->tokens.len),
		.passages = palloc(length_of(inverter->passages, InvertedPassage) *
						   sizeof(PlacedPassage))};

	Assert(inverter->length == 0);

	/* One more passage marks the end of the last. */
	begin_passage(inverter, 0);
	order_words(&inversion);
	write_documents(&inversion);
	write_words(&inversion);
	MemoryContextSwitchTo(caller);
	start_over(inverter);
	return segment_write_end(writer);
}
