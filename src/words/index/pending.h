/*
 * pending.h
 *		The rows of the pending table, for the files that read and flush them.
 */
#ifndef GRIDINDEX_WORD_PENDING_H
#define GRIDINDEX_WORD_PENDING_H

#include "words/index/index.h"

/* The position of the rows that every reader must look at. */
#define NOTE_POSITION (-1)

/* The first byte of an entry is one of these, unless it is a new row's. */
typedef enum PendingKind
{
	PENDING_NEW_ROW = 0,
	PENDING_TOMBSTONES = 't',
	PENDING_LOCATED = 'l',
	PENDING_BOOKMARK = 'b',
	PENDING_MISSED_WRITE = 'm'
} PendingKind;

/* Gathers tombstones, and writes many to a row. */
typedef struct TombstoneWriter
{
	TableWriter *pending;
	const Segment *segment; /* that has their rows, if they are located */
	StringInfoData entry;
} TombstoneWriter;

extern void tombstones_begin(TombstoneWriter *writer, TableWriter *pending,
							 const Segment *segment);
extern void tombstones_add(TombstoneWriter *writer, uint64 key);
extern void tombstones_add_located(TombstoneWriter *writer, uint64 key,
								   const RowPlace *place);
extern void tombstones_write(TombstoneWriter *writer);

extern KeyedScan pending_begin_scan(const Derived *derived, Snapshot snapshot,
									bool for_merge);
extern void pending_seek(KeyedScan *scan, int64 first, int64 last);
extern int64 pending_position(TupleTableSlot *row);
extern bool pending_is_new_row(TupleTableSlot *row);
extern Size pending_size(TupleTableSlot *row);
extern PendingKind pending_read(TupleTableSlot *row, ByteReader *body);
extern bool pending_read_bookmark(TupleTableSlot *row, ByteReader body,
								  List **flushed);
extern void pending_append_bookmark(TableWriter *pending, List *flushed);

#endif
