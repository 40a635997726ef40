/*
 * lookup.h
 *		The files that find a segment's documents and rows by their keys.
 */
#ifndef GRIDINDEX_WORD_LOOKUP_H
#define GRIDINDEX_WORD_LOOKUP_H

#include "build/sorter.h"
#include "words/segment/segment.h"

/* The file of rows keeps half of a row's key.  Its entry has the whole. */
#define row_lookup_key(key) ((key) >> 32)

/* Entries sort by key, and then by number. */
typedef struct LookupEntry
{
	uint64 key;
	uint32 number; /* of a document or a row */
	uint32 doc;
} LookupEntry;

extern void lookup_add(Sorter *entries, LookupEntry entry);
extern void lookup_write(Sorter *entries, Segment *segment, SegmentFile file);
extern bool lookup_seek(Segment *segment, SegmentFile file, LookupEntry *entry);

/* Replace an entry by the next, or return false at the end. */
static inline bool
lookup_next(Segment *segment, SegmentFile file, LookupEntry *entry)
{
	entry->number++;
	return lookup_seek(segment, file, entry);
}

#endif
