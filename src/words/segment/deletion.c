/*
 * deletion.c
 *		Finding a row of a segment by its key, and keeping track of dead rows.
 *
 * A posting counts a word in all the rows of a document.  So when a row dies
 * before its document, its passages are noted as a dead span, and readers leave
 * out the positions that lie there.  A merge removes them for good.
 *
 * A segment's deaths are stored as follows, in varints:
 *
 *   +-----------+----------------+------+------+- - -+
 *   | dead rows | dead documents | span | span | ... |
 *   +-----------+----------------+------+------+- - -+
 *
 * Each of the two sets is its size, and then for each member the number of live
 * ones since the last.  Only the first is there if each row is a document.  A
 * span is its document, first passage, passages and length.
 */
#include "postgres.h"

#include "words/segment/lookup.h"

/* The row at which the last search for a key ended. */
typedef struct FoundKey
{
	uint64 key;
	uint32 row;
	char status;
} FoundKey;

#define SH_PREFIX found_keys
#define SH_ELEMENT_TYPE FoundKey
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static RowPlace
place_of(Segment *segment, const LookupEntry *found, const RowEntry *row)
{
	DocEntry doc = {
		.length = row->length, .first_row = found->number, .row_count = 1};

	if (segment->doc_count != segment->row_count)
		doc = segment_doc(segment, found->doc);
	return (RowPlace){
		found->number,
		doc.first_row,
		doc.row_count,
		doc.length,
		{found->doc, row->first_passage, row->passages, row->length, 0}};
}

static void
remember_key(Segment *segment, uint64 key, uint32 row)
{
	bool found;

	if (segment->found_keys == NULL)
		segment->found_keys = found_keys_create(segment->context, 8, NULL);
	found_keys_insert(segment->found_keys, key, &found)->row = row;
}

/*
 * Find a live row with this key.  The segment must be in a table, since a
 * scratch one has no file of row keys.  Among equal rows, each search starts
 * where the last ended, so deleting them all is linear.
 */
bool
segment_find_row(Segment *segment, uint64 key, RowPlace *place)
{
	FoundKey *resume = segment->found_keys
						   ? found_keys_lookup(segment->found_keys, key)
						   : NULL;
	LookupEntry found = {row_lookup_key(key), resume ? resume->row : 0, 0};

	Assert(blocks_are_in_table(segment->store));
	for (bool more = lookup_seek(segment, FILE_ROW_KEYS, &found);
		 more && found.key == row_lookup_key(key);
		 more = lookup_next(segment, FILE_ROW_KEYS, &found))
	{
		if (!row_is_dead(segment, found.number) &&
			segment_row(segment, found.number)->key == key)
		{
			*place =
				place_of(segment, &found, segment_row(segment, found.number));
			return true;
		}
		remember_key(segment, key, found.number);
	}
	return false;
}

static void
allocate_bitmaps(Segment *segment)
{
	segment->dead_rows = MemoryContextAllocZero(
		segment->context, bitmap_bytes(segment->row_count));
	segment->dead_docs =
		segment->doc_count == segment->row_count
			? segment->dead_rows
			: MemoryContextAllocZero(segment->context,
									 bitmap_bytes(segment->doc_count));
}

static void
add_span(Segment *segment, const DeadSpan *span)
{
	if (span->doc >= segment->doc_count)
		report_damaged_index();
	if (segment->span_count == segment->span_capacity)
	{
		Size bytes;

		segment->span_capacity = Max(16, 2 * segment->span_capacity);
		bytes = segment->span_capacity * sizeof(DeadSpan);
		segment->spans = segment->spans
							 ? repalloc_huge(segment->spans, bytes)
							 : MemoryContextAlloc(segment->context, bytes);
	}
	segment->spans[segment->span_count++] = *span;
	segment->spans_are_unsorted = true;
}

/*
 * Mark a row dead, in memory, and take it out of the totals.  Returns false if
 * it was dead.  A place that is not within the segment is reported as damage.
 */
bool
segment_delete_row(Segment *segment, const RowPlace *place)
{
	uint64 end_row = (uint64) place->doc_first_row + place->doc_rows;

	if (place->row < place->doc_first_row || place->row >= end_row ||
		end_row > segment->row_count || place->span.doc >= segment->doc_count)
		report_damaged_index();
	if (row_is_dead(segment, place->row))
		return false;
	if (segment->dead_rows == NULL)
		allocate_bitmaps(segment);
	set_bit(segment->dead_rows, place->row);
	segment->dead_count++;
	segment->total_length -= place->span.length;

	if (bitmap_has_all(segment->dead_rows, place->doc_first_row,
					   (uint32) end_row - 1))
	{
		set_bit(segment->dead_docs, place->span.doc);
		segment->nonempty_docs -= place->doc_length > 0;
		segment->spans_are_unsorted = true;
	}
	else if (place->span.length > 0)
		add_span(segment, &place->span);
	return true;
}

static inline int
compare_spans(const DeadSpan *a, const DeadSpan *b)
{
	uint64 left = (uint64) a->doc << 32 | a->first_passage;
	uint64 right = (uint64) b->doc << 32 | b->first_passage;

	return (left > right) - (left < right);
}

#define ST_SORT sort_spans
#define ST_ELEMENT_TYPE DeadSpan
#define ST_COMPARE(a, b) compare_spans(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Put a segment's spans in order, and drop those whose document has died. */
void
segment_sort_spans(Segment *segment)
{
	DeadSpan *spans = segment->spans;
	int kept = 0;

	if (!segment->spans_are_unsorted || spans == NULL)
		return;
	sort_spans(spans, segment->span_count);
	for (int i = 0; i < segment->span_count; i++)
	{
		if (doc_is_dead(segment, spans[i].doc))
			continue;
		spans[kept] = spans[i];
		spans[kept].dead_through = spans[kept].passages;
		if (kept > 0 && spans[kept - 1].doc == spans[kept].doc)
			spans[kept].dead_through += spans[kept - 1].dead_through;
		kept++;
	}
	segment->span_count = kept;
	segment->spans_are_unsorted = false;
}

static int
first_span_from(const Segment *segment, uint32 doc)
{
	int first = 0;

	for (int end = segment->span_count; first < end;)
	{
		int middle = first + (end - first) / 2;

		if (segment->spans[middle].doc < doc)
			first = middle + 1;
		else
			end = middle;
	}
	return first;
}

/* The dead spans of a live document, in order, valid until another row dies. */
const DeadSpan *
segment_dead_spans(Segment *segment, uint32 doc, int *count)
{
	int first;

	segment_sort_spans(segment);
	first = first_span_from(segment, doc);
	*count = first < segment->span_count && segment->spans[first].doc == doc
				 ? first_span_from(segment, doc + 1) - first
				 : 0;
	return *count > 0 ? &segment->spans[first] : NULL;
}

static void
append_span(StringInfo buffer, const DeadSpan *span)
{
	bytes_append_varint(buffer, span->doc);
	bytes_append_varint(buffer, span->first_passage);
	bytes_append_varint(buffer, span->passages);
	bytes_append_varint(buffer, span->length);
}

static DeadSpan
read_span(ByteReader *reader)
{
	DeadSpan span = {0};

	span.doc = bytes_read_bounded(reader, MAX_SEGMENT_ROWS);
	span.first_passage = bytes_read_bounded(reader, PG_UINT32_MAX);
	span.passages = bytes_read_bounded(reader, PG_UINT32_MAX);
	span.length = bytes_read_bounded(reader, PG_UINT32_MAX);
	return span;
}

/* Append a place, as a varint for each field in order. */
void
row_place_append(StringInfo buffer, const RowPlace *place)
{
	bytes_append_varint(buffer, place->row);
	bytes_append_varint(buffer, place->doc_first_row);
	bytes_append_varint(buffer, place->doc_rows);
	bytes_append_varint(buffer, place->doc_length);
	append_span(buffer, &place->span);
}

/* Read what row_place_append() wrote. */
RowPlace
row_place_read(ByteReader *reader)
{
	RowPlace place;

	place.row = bytes_read_bounded(reader, MAX_SEGMENT_ROWS);
	place.doc_first_row = bytes_read_bounded(reader, MAX_SEGMENT_ROWS);
	place.doc_rows = bytes_read_bounded(reader, MAX_SEGMENT_ROWS);
	place.doc_length = bytes_read_bounded(reader, PG_UINT32_MAX);
	place.span = read_span(reader);
	return place;
}

static void
append_set(StringInfo buffer, const uint64 *bitmap, uint32 end)
{
	uint32 next = 0;

	bytes_append_varint(
		buffer, pg_popcount((const char *) bitmap, (int) bitmap_bytes(end)));
	foreach_bit(bit, bitmap, end)
	{
		bytes_append_varint(buffer, bit - next);
		next = bit + 1;
	}
}

/* Returns the size of the set. */
static uint32
read_set(ByteReader *reader, uint64 *bitmap, uint32 end)
{
	uint32 count = bytes_read_bounded(reader, end);

	for (uint32 i = 0, next = 0; i < count; i++, next++)
	{
		next += bytes_read_bounded(reader, end);
		if (next >= end)
			report_damaged_index();
		set_bit(bitmap, next);
	}
	return count;
}

/* Append a segment's deaths, which is nothing if it has none. */
void
segment_append_deaths(StringInfo buffer, Segment *segment)
{
	if (segment->dead_rows == NULL)
		return;
	append_set(buffer, segment->dead_rows, segment->row_count);
	if (segment->doc_count != segment->row_count)
		append_set(buffer, segment->dead_docs, segment->doc_count);
	segment_sort_spans(segment);
	for (int i = 0; i < segment->span_count; i++)
		append_span(buffer, &segment->spans[i]);
}

/* Give a new struct the deaths that are all the rest of a stored value. */
void
segment_read_deaths(ByteReader reader, Segment *segment)
{
	if (!bytes_left(&reader))
		return;
	allocate_bitmaps(segment);
	segment->dead_count =
		read_set(&reader, segment->dead_rows, segment->row_count);
	if (segment->doc_count != segment->row_count)
		read_set(&reader, segment->dead_docs, segment->doc_count);
	while (bytes_left(&reader))
	{
		DeadSpan span = read_span(&reader);

		add_span(segment, &span);
	}
}
