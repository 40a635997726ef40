/*
 * progress_view.c
 *		Showing a build's progress to other connections.
 *
 * Each backend has a slot of shared memory in which the server's commands
 * report their progress.  We use it under a command number of our own, so we
 * need no preloading and appear in none of the server's views.  A build runs
 * ANALYZE and CREATE INDEX, which would take the slot over.  So while a build
 * is shown, track_activities is off for all but our own reports.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "build/progress.h"

#define OUR_COMMAND ((ProgressCommandType) 0x47726964)

/* What the slot's parameters hold.  Its target is the source. */
typedef struct PostedProgress
{
	int64 is_concurrent;
	int64 done;
	int64 total;
	char phase[32];
	char subject[104];
} PostedProgress;

StaticAssertDecl(sizeof(PostedProgress) ==
					 PGSTAT_NUM_PROGRESS_PARAM * sizeof(int64),
				 "PostedProgress must fill the parameters");

static PostedProgress posted;

/*
 * The transaction nesting level at which the build was shown, or 0 if none is.
 */
static int shown_level = 0;

static void
post(void)
{
	int positions[PGSTAT_NUM_PROGRESS_PARAM];
	int64 values[PGSTAT_NUM_PROGRESS_PARAM];

	for (int i = 0; i < PGSTAT_NUM_PROGRESS_PARAM; i++)
		positions[i] = i;
	memcpy(values, &posted, sizeof(values));
	pgstat_track_activities = true;
	pgstat_progress_update_multi_param(PGSTAT_NUM_PROGRESS_PARAM, positions,
									   values);
	pgstat_track_activities = false;
}

static void
copy_clipped(char *to, int size, const char *text)
{
	strlcpy(to, text, pg_mbcliplen(text, (int) strlen(text), size - 1) + 1);
}

/* Take the build out of the view, if it was shown with the same flag. */
void
progress_hide(bool is_concurrent)
{
	if (shown_level == 0 || posted.is_concurrent != is_concurrent)
		return;
	shown_level = 0;
	pgstat_track_activities = true;
	pgstat_progress_end_command();
}

static void
end_transaction(XactEvent event, void *arg)
{
	progress_hide(false);
	if (event == XACT_EVENT_ABORT)
		progress_hide(true);
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId ending,
				   SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB &&
		GetCurrentTransactionNestLevel() <= shown_level)
		progress_hide(false);
}

/*
 * Put a build in the view until progress_hide(), unless one is there already.
 * Only a concurrent one outlasts a commit.  The subject may be NULL.
 */
void
progress_show(Oid source, const char *subject, bool is_concurrent)
{
	static bool has_callbacks = false;

	if (shown_level > 0 || !pgstat_track_activities)
		return;
	if (!has_callbacks)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		has_callbacks = true;
	}
	shown_level = GetCurrentTransactionNestLevel();
	posted =
		(PostedProgress){.is_concurrent = is_concurrent, .phase = "locking"};
	copy_clipped(posted.subject, sizeof(posted.subject),
				 subject ? subject : "");
	pgstat_progress_start_command(OUR_COMMAND, source);
	post();
}

/* Update the view, if a build is shown. */
void
progress_post(const Progress *progress)
{
	if (shown_level == 0 || progress->phase == NULL)
		return;
	if (posted.subject[0] == '\0')
		copy_clipped(posted.subject, sizeof(posted.subject), progress->subject);
	strlcpy(posted.phase, progress->phase, sizeof(posted.phase));
	posted.done = progress->done;
	posted.total = progress->total;
	post();
}

/* As in the server's views, all may see a pid, but only some the rest. */
static void
put_build(ReturnSetInfo *result, const PgBackendStatus *backend)
{
	bool is_secret = !has_privs_of_role(GetUserId(), backend->st_userid) &&
					 !has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	PostedProgress build;

	memcpy(&build, backend->st_progress_param, sizeof(build));
	tuplestore_putvalues(
		result->setResult, result->setDesc,
		(Datum[]){Int32GetDatum(backend->st_procpid),
				  CStringGetTextDatum(build.subject),
				  ObjectIdGetDatum(backend->st_progress_command_target),
				  BoolGetDatum(build.is_concurrent),
				  CStringGetTextDatum(build.phase), Int64GetDatum(build.done),
				  Int64GetDatum(Max(build.total, build.done))},
		(bool[]){false, is_secret || build.subject[0] == '\0', is_secret,
				 is_secret, is_secret, is_secret,
				 is_secret || build.total <= 0});
}

/* The rows of the view gridindex_progress. */
PG_FUNCTION_INFO_V1(gridindex_progress);
Datum
gridindex_progress(PG_FUNCTION_ARGS)
{
	int count = pgstat_fetch_stat_numbackends();

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 1; i <= count; i++)
	{
		const PgBackendStatus *backend = backend_status(i);

		if (backend->st_progress_command == OUR_COMMAND &&
			backend->st_databaseid == MyDatabaseId)
			put_build((ReturnSetInfo *) fcinfo->resultinfo, backend);
	}
	return (Datum) 0;
}
