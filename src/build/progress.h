/*
 * progress.h
 *		Telling the user how a long build is getting on.
 */
#ifndef GRIDINDEX_PROGRESS_H
#define GRIDINDEX_PROGRESS_H

#include "datatype/timestamp.h"
#include "utils/pg_rusage.h"

typedef struct Progress
{
	const char *subject;
	const char *phase;
	int64 done;
	int64 total; /* an estimate; 0 if unknown */
	int64 next_check;
	TimestampTz last_report;
	PGRUsage phase_start;
} Progress;

extern Progress *progress_begin(const char *subject);
extern void progress_phase(Progress *progress, const char *phase, int64 total);
extern void progress_check(Progress *progress);

/* progress_view.c */
extern void progress_show(Oid source, const char *subject, bool is_concurrent);
extern void progress_hide(bool is_concurrent);
extern void progress_post(const Progress *progress);

static inline void
progress_advance(Progress *progress, int64 rows)
{
	progress->done += rows;
	if (unlikely(progress->done >= progress->next_check))
		progress_check(progress);
}

#endif
