/*
 * spool.h
 *		Keeping what a search works out: in memory, and past a limit in a file.
 */
#ifndef GRIDINDEX_WORD_SPOOL_H
#define GRIDINDEX_WORD_SPOOL_H

#include "storage/buffile.h"

/* Nothing is freed before the end.  It starts zeroed, but for its limit. */
typedef struct Spool
{
	Size limit;
	Size used;
	char *free;
	Size free_bytes;
	BufFile *file;
	uint64 file_size;
} Spool;

typedef struct SpoolItem
{
	const char *memory; /* NULL if it is in the file */
	uint64 offset;
	uint32 size;
} SpoolItem;

extern void *spool_allocate(Spool *spool, Size size);
extern SpoolItem spool_put(Spool *spool, const void *data, uint32 size);
extern const char *spool_get(Spool *spool, SpoolItem item, void *buffer);
extern void spool_close(Spool *spool);

#endif
