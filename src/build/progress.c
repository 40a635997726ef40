/*
 * progress.c
 *		Telling the user how a long build is getting on.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "build/progress.h"

#define REPORT_INTERVAL_MS 5000
#define ROWS_BETWEEN_CHECKS 256

/* Start reporting, in the current memory context.  "subject" is not copied. */
Progress *
progress_begin(const char *subject)
{
	Progress *progress = palloc0(sizeof(Progress));

	progress->subject = subject;
	progress->last_report = GetCurrentTimestamp();
	return progress;
}

/* Enter a phase of about "total" rows, or 0 if that is unknown. */
void
progress_phase(Progress *progress, const char *phase, int64 total)
{
	if (progress->phase)
		elog(DEBUG1, "%s: %s took %s", progress->subject, progress->phase,
			 pg_rusage_show(&progress->phase_start));
	pg_rusage_init(&progress->phase_start);
	progress->phase = phase;
	progress->done = 0;
	progress->total = total;
	progress_check(progress);
}

/*
 * Check for interrupts, update the view, and send a notice if the last one is
 * long enough ago.
 */
void
progress_check(Progress *progress)
{
	TimestampTz now = GetCurrentTimestamp();

	CHECK_FOR_INTERRUPTS();
	progress_post(progress);
	progress->next_check = progress->done + ROWS_BETWEEN_CHECKS;
	if (!TimestampDifferenceExceeds(progress->last_report, now,
									REPORT_INTERVAL_MS))
		return;

	progress->last_report = now;
	if (progress->total > 0 && progress->total >= progress->done)
		ereport(NOTICE, errmsg("%s: %s, %lld of %lld rows", progress->subject,
							   progress->phase, (long long) progress->done,
							   (long long) progress->total));
	else
		ereport(NOTICE, errmsg("%s: %s, %lld rows", progress->subject,
							   progress->phase, (long long) progress->done));
}
