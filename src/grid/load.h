/*
 * load.h
 *		One process's share of filling the cell tables.
 */
#ifndef GRIDINDEX_GRID_LOAD_H
#define GRIDINDEX_GRID_LOAD_H

#include "build/writer.h"
#include "copies/copies.h"

/* What a process needs to know.  A worker has no Derived. */
typedef struct CellLoad
{
	Oid source;
	Oid cells;			  /* the partitioned table */
	NameData geom_column; /* of both */
	const Layout *layout; /* may be NULL */
	int32 length;		  /* of the arrays, which go by cell id */
	const Oid *tables;	  /* InvalidOid where another process writes */
	WrittenTable *written;
} CellLoad;

/* What a process learns from the rows.  It is the same for all. */
typedef struct LoadTotals
{
	int64 rows;
	CellCount *counts;
	Leeway leeway;
} LoadTotals;

/* load.c */
extern LoadTotals load_share(const CellLoad *load, int participants,
							 Progress *progress);

/* load_parallel.c */
extern LoadTotals load_in_parallel(const CellLoad *load, int workers,
								   Progress *progress);

#endif
