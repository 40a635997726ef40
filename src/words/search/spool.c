/*
 * spool.c
 *		Keeping what a search works out: in memory, and past a limit in a file.
 *
 * The same memory context must be current in every call on a spool.
 */
#include "postgres.h"

#include "commands/tablespace.h"

#include "words/search/spool.h"

#define MIN_CHUNK_BYTES 4096
#define MAX_CHUNK_BYTES 65536

/* Aligned memory, or NULL if the limit has been reached. */
void *
spool_allocate(Spool *spool, Size size)
{
	size = MAXALIGN(size);
	if (size > spool->free_bytes)
	{
		Size usual = Min(Max(spool->used, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES);

		if (spool->used >= spool->limit)
			return NULL;
		spool->free_bytes = Max(size, usual);
		spool->free = palloc(spool->free_bytes);
		spool->used += spool->free_bytes;
	}
	spool->free_bytes -= size;
	spool->free += size;
	return spool->free - size;
}

static void
seek_file(Spool *spool, uint64 offset)
{
	if (BufFileSeekBlock(spool->file, (long) (offset / BLCKSZ)) != 0 ||
		BufFileSeek(spool->file, 0, (off_t) (offset % BLCKSZ), SEEK_CUR) != 0)
		elog(ERROR, "could not seek in a temporary file");
}

/* Keep a copy of some bytes. */
SpoolItem
spool_put(Spool *spool, const void *data, uint32 size)
{
	char *memory = spool_allocate(spool, size);

	if (memory)
		return (SpoolItem){.memory = memcpy(memory, data, size), .size = size};
	if (spool->file == NULL)
	{
		PrepareTempTablespaces();
		spool->file = BufFileCreateTemp(false);
	}
	seek_file(spool, spool->file_size);
	BufFileWrite(spool->file, unconstify(void *, data), size);
	spool->file_size += size;
	return (SpoolItem){NULL, spool->file_size - size, size};
}

/* An item's bytes, which are read into "buffer" unless they are in memory. */
const char *
spool_get(Spool *spool, SpoolItem item, void *buffer)
{
	if (item.memory)
		return item.memory;
	seek_file(spool, item.offset);
	if (BufFileRead(spool->file, buffer, item.size) != item.size)
		elog(ERROR, "unexpected end of a temporary file");
	return buffer;
}

/* Remove any file.  The memory goes with its context. */
void
spool_close(Spool *spool)
{
	if (spool->file)
		BufFileClose(spool->file);
}
