/*
 * packed.h
 *		Small tables of numbers, in which each column has as few bits as will
 * do.
 *
 * A packed table is one string of bits, filled from the lowest bit of each
 * byte.  It does not say how many columns or entries it has.
 *
 *   +---------+---------+- - -+-------------------+-------------------+- - -+
 *   | width 0 | width 1 | ... | all of column 0   | all of column 1   | ... |
 *   +---------+---------+- - -+-------------------+-------------------+- - -+
 *
 * A width takes 6 bits, and is from 0 to 32.  Any number can be read without
 * decoding the others.
 */
#ifndef GRIDINDEX_PACKED_H
#define GRIDINDEX_PACKED_H

#include "words/segment/bytes.h"

/* So many bytes after a table must be readable.  What they hold is ignored. */
#define PACKED_SLACK 8

#define packed_max_bytes(columns, entries) ((columns) * (1 + 4 * (entries)))

/* One column of a table.  It does not own the bytes. */
typedef struct PackedColumn
{
	const char *bytes;
	uint32 first_bit;
	uint32 width;
} PackedColumn;

extern void packed_append(StringInfo buffer, const uint32 *const *columns,
						  int column_count, int entries);
extern void packed_read(ByteReader *reader, PackedColumn *columns,
						int column_count, int entries);

/* The number at a place that the table has. */
static inline uint32
packed_get(const PackedColumn *column, uint32 place)
{
	uint32 bit = column->first_bit + place * column->width;
	uint64 bits;

	memcpy(&bits, column->bytes + bit / 8, sizeof(bits));
#ifdef WORDS_BIGENDIAN
	bits = pg_bswap64(bits);
#endif
	return (uint32) (bits >> bit % 8 & ((UINT64CONST(1) << column->width) - 1));
}

#endif
