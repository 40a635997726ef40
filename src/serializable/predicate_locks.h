/*
 * predicate_locks.h
 *		Reading any number of cells under SERIALIZABLE with few predicate locks.
 */
#ifndef GRIDINDEX_SERIALIZABLE_PREDICATE_LOCKS_H
#define GRIDINDEX_SERIALIZABLE_PREDICATE_LOCKS_H

#include "access/genam.h"
#include "access/relscan.h"
#include "storage/buf.h"

#include "derived/derived.h"

typedef struct GridLocks GridLocks;

/*
 * A table that is being read.  Unless it is a cell and the transaction takes
 * predicate locks, the functions below do just what the server's own do.
 */
typedef struct CellRead
{
	Relation cell;
	Snapshot snapshot; /* the query's */
	GridLocks *locks;  /* NULL if all is left to the server */
	Relation index;	   /* that was searched last */
	bool is_by_key;	   /* that search needs no lock on the index */
	BlockNumber page;  /* of the last row */
} CellRead;

extern CellRead cell_read_begin(Relation cell, Snapshot snapshot);
extern Snapshot cell_read_snapshot(const CellRead *read);

/* Each announces a read.  The result is the cell_read_snapshot() for it. */
extern Snapshot cell_read_will_scan(CellRead *read);
extern Snapshot cell_read_will_search(CellRead *read, Relation index);
extern Snapshot cell_read_will_fetch(CellRead *read, BlockNumber page);
extern void cell_read_will_look_up(CellRead *read);

/* These stand in for the server's functions. */
extern TableScanDesc cell_read_scan(CellRead *read, bool is_sample);
extern bool cell_read_index_row(CellRead *read, IndexScanDesc scan,
								TupleTableSlot *row);
extern bool cell_read_index_next(CellRead *read, IndexScanDesc scan,
								 ScanDirection direction, TupleTableSlot *row);
extern bool cell_read_fetch(CellRead *read, IndexFetchTableData *fetch,
							ItemPointerData entry, TupleTableSlot *row);
extern bool cell_read_hot_search(const CellRead *read, ItemPointer entry,
								 Buffer buffer, HeapTuple row);
extern bool cell_read_sees(const CellRead *read, TupleTableSlot *row);

extern bool predicate_locks_cover(Oid parent);
extern void predicate_locks_note_write(Oid source);
extern void predicate_locks_note_build(const Derived *derived);
extern void predicate_locks_check_parent(Oid relid);
extern void predicate_locks_init(void);

#endif
