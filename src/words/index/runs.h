/*
 * runs.h
 *		Indexing many rows in bounded memory.
 */
#ifndef GRIDINDEX_RUNS_H
#define GRIDINDEX_RUNS_H

#include "storage/dsm.h"

#include "words/index/index.h"

/*
 * Inverts rows, and spills a run, which is a segment in a temporary file,
 * whenever its memory is full.
 */
typedef struct RunWriter
{
	Inverter *inverter;
	Size memory;
	dsm_segment *runs; /* NULL until there is one */
} RunWriter;

extern dsm_segment *run_files_create(void);
extern dsm_segment *run_files_attach(dsm_handle handle);
extern RunWriter *run_writer_create(const WordIndex *index, Size memory,
									dsm_segment *runs);
extern void run_writer_add(RunWriter *writer, RowReader *reader);
extern void run_writer_spill(RunWriter *writer);
extern void run_writer_store(RunWriter *writer, const WordIndex *index,
							 Progress *progress);

/* parallel.c */
extern RunWriter *word_index_scan_in_parallel(const WordIndex *index,
											  Progress *progress);

#endif
