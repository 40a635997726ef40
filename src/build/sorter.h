/*
 * sorter.h
 *		Sorting byte strings by 64-bit keys, in bounded memory.
 */
#ifndef GRIDINDEX_SORTER_H
#define GRIDINDEX_SORTER_H

typedef struct Sorter Sorter;

typedef struct SortedItem
{
	uint64 key;
	uint32 size;
	const char *data; /* valid until the next item is read; may be unaligned */
} SortedItem;

extern Sorter *sorter_begin(Size memory);
extern void sorter_add(Sorter *sorter, uint64 key, const void *data,
					   uint32 size);
extern void sorter_sort(Sorter *sorter);
extern bool sorter_next(Sorter *sorter, SortedItem *item);
extern void sorter_end(Sorter *sorter);

#endif
