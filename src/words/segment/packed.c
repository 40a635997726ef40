/*
 * packed.c
 *		Writing and opening packed tables.  packed.h draws the format.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "words/segment/packed.h"

#define WIDTH_BITS 6
#define MAX_COLUMNS 4

typedef struct BitWriter
{
	char *next;
	uint64 bits; /* those that are not written yet */
	int count;
} BitWriter;

static inline void
put_bits(BitWriter *writer, uint32 value, int width)
{
	writer->bits |= (uint64) value << writer->count;
	writer->count += width;
	if (writer->count < 32)
		return;
	for (int i = 0; i < 4; i++)
		writer->next[i] = (char) (writer->bits >> 8 * i);
	writer->next += 4;
	writer->bits >>= 32;
	writer->count -= 32;
}

/* Append a table of up to four columns, each an array of so many entries. */
void
packed_append(StringInfo buffer, const uint32 *const *columns, int column_count,
			  int entries)
{
	int widths[MAX_COLUMNS];
	BitWriter writer;

	Assert(column_count <= MAX_COLUMNS);
	enlargeStringInfo(buffer, packed_max_bytes(column_count, entries));
	writer = (BitWriter){.next = buffer->data + buffer->len};
	for (int i = 0; i < column_count; i++)
	{
		uint32 any = 0;

		for (int j = 0; j < entries; j++)
			any |= columns[i][j];
		widths[i] = any ? pg_leftmost_one_pos32(any) + 1 : 0;
		put_bits(&writer, widths[i], WIDTH_BITS);
	}
	for (int i = 0; i < column_count; i++)
		for (int j = 0; widths[i] > 0 && j < entries; j++)
			put_bits(&writer, columns[i][j], widths[i]);
	for (; writer.count > 0; writer.count -= 8, writer.bits >>= 8)
		*writer.next++ = (char) writer.bits;
	buffer->len = (int) (writer.next - buffer->data);
}

/*
 * Step over a table, and describe its columns.  The reader's bytes must be
 * followed by PACKED_SLACK more.  A table that does not fit is damage.
 */
void
packed_read(ByteReader *reader, PackedColumn *columns, int column_count,
			int entries)
{
	PackedColumn widths = {reader->next, 0, WIDTH_BITS};
	uint32 bits = column_count * WIDTH_BITS;

	if (reader->end - reader->next < (int) (bits + 7) / 8)
		report_damaged_index();
	for (int i = 0; i < column_count; i++)
	{
		columns[i] = (PackedColumn){reader->next, bits, packed_get(&widths, i)};
		if (columns[i].width > 32)
			report_damaged_index();
		bits += columns[i].width * entries;
	}
	bytes_read_span(reader, (bits + 7) / 8);
}
