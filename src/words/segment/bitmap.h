/*
 * bitmap.h
 *		Sets of rows or documents, as arrays of uint64 with a bit for each.
 */
#ifndef GRIDINDEX_WORD_BITMAP_H
#define GRIDINDEX_WORD_BITMAP_H

#include "port/pg_bitutils.h"

#define bitmap_words(bits) (((Size) (bits) + 63) / 64)
#define bitmap_bytes(bits) (bitmap_words(bits) * sizeof(uint64))
#define bit_is_set(map, bit) (((map)[(bit) / 64] >> ((bit) % 64) & 1) != 0)
#define set_bit(map, bit) ((map)[(bit) / 64] |= UINT64CONST(1) << ((bit) % 64))
#define clear_bit(map, bit)                                                    \
	((map)[(bit) / 64] &= ~(UINT64CONST(1) << ((bit) % 64)))

/* Does any bit from "first" to "last" differ from those of "usual"? */
static inline bool
bitmap_differs(const uint64 *map, uint32 first, uint32 last, uint64 usual)
{
	uint64 mask = PG_UINT64_MAX << first % 64;

	for (uint32 word = first / 64; word < last / 64; word++)
	{
		if ((map[word] ^ usual) & mask)
			return true;
		mask = PG_UINT64_MAX;
	}
	return ((map[last / 64] ^ usual) & mask &
			PG_UINT64_MAX >> (63 - last % 64)) != 0;
}

#define bitmap_has_any(map, first, last) bitmap_differs(map, first, last, 0)
#define bitmap_has_all(map, first, last)                                       \
	(!bitmap_differs(map, first, last, PG_UINT64_MAX))

/* The first set bit at or after "from", or "end" if there is none before it. */
static inline uint32
bitmap_next(const uint64 *map, uint32 from, uint32 end)
{
	for (; from < end; from = (from | 63) + 1)
	{
		uint64 bits = map[from / 64] >> from % 64;

		if (bits)
			return Min(from + pg_rightmost_one_pos64(bits), end);
	}
	return end;
}

/* Visit each set bit below "end". */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define foreach_bit(bit, map, end)                                             \
	for (uint32 bit = bitmap_next(map, 0, end); bit < (end);                   \
		 bit = bitmap_next(map, bit + 1, end))
/* NOLINTEND(bugprone-macro-parentheses) */

/* How many bits are set before this one in its own uint64. */
static inline uint32
bitmap_rank_in_word(const uint64 *map, uint32 bit)
{
	return pg_popcount64(map[bit / 64] & ((UINT64CONST(1) << bit % 64) - 1));
}

#endif
