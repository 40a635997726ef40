/*
 * scan.c
 *		Reading a source for a build.
 *
 * Rows come from an ordinary query, so every kind of relation is read the same
 * way and the server checks the privileges.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "build/scan.h"
#include "cluster/cluster.h"
#include "geometry/geom.h"
#include "sync/capture.h"

typedef struct CountingScan
{
	Progress *progress;
	RowVisitor visit;
	void *arg;
} CountingScan;

typedef struct SurveyScan
{
	Survey survey;
	const char *column;
	Sampler *sampler;
} SurveyScan;

static bool
snapshots_agree(Relation table, Snapshot a, Snapshot b)
{
	TableScanDesc scan = table_beginscan(table, SnapshotAny, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	bool agree = true;

	while (agree && table_scan_getnextslot(scan, ForwardScanDirection, row))
		agree = table_tuple_satisfies_snapshot(table, row, a) ==
				table_tuple_satisfies_snapshot(table, row, b);
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	return agree;
}

/*
 * Keep writers out, and only then take the snapshot, or their rows would be
 * lost.  A transaction that keeps an older snapshot would find that what it
 * built differs from the source, so it must fail if the source has changed.
 */
static void
push_latest_snapshot(Oid source)
{
	List *tables = find_all_inheritors(source, ShareRowExclusiveLock, NULL);
	ListCell *cell;

	PushCopiedSnapshot(GetLatestSnapshot());
	foreach(cell, tables)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		if (IsolationUsesXactSnapshot() &&
			table->rd_rel->relkind == RELKIND_RELATION &&
			!snapshots_agree(table, GetTransactionSnapshot(),
							 GetActiveSnapshot()))
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("could not serialize access due to concurrent "
						   "update of %s",
						   relation_sql_name(lfirst_oid(cell))),
					errhint("The transaction might succeed if retried."));
		table_close(table, NoLock);
	}
}

/* Until maintenance_end(). */
Maintenance
read_as_owner(Oid source, Oid owner)
{
	char *own_path =
		owner == GetUserId() ? pstrdup(namespace_search_path) : NULL;
	Maintenance saved = maintenance_begin(owner);

	cluster_check_all_rows_are_visible(source, owner);

	/* A view shows its builder what it would show in a query. */
	if (get_rel_relkind(source) != RELKIND_VIEW)
		maintenance_see_all_rows();
	else if (own_path)
		maintenance_set("search_path", own_path);
	maintenance_set("jit", "off");
	maintenance_set("synchronize_seqscans", "off");
	return saved;
}

/* Whose a new Derived will be: for a view the builder's, else the owner's. */
Oid
owner_for_build(Oid source)
{
	return get_rel_relkind(source) == RELKIND_VIEW ? GetUserId()
												   : relation_owner(source);
}

/* Become the owner, with a snapshot of all the rows that must be derived. */
Maintenance
build_begin(Oid source, Oid owner, bool live)
{
	Maintenance saved = read_as_owner(source, owner);

	CommandCounterIncrement();
	if (live)
	{
		push_latest_snapshot(source);
		capture_check_idle(source);
		capture_check_source(source);
		capture_install(source);
	}
	else
		PushCopiedSnapshot(GetTransactionSnapshot());
	return saved;
}

void
build_end(Maintenance saved)
{
	PopActiveSnapshot();
	maintenance_end(saved);
}

/* From the last ANALYZE; 0 if there was none. */
int64
estimated_rows(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	int64 rows = 0;

	if (HeapTupleIsValid(tuple))
	{
		rows = (int64) ((Form_pg_class) GETSTRUCT(tuple))->reltuples;
		ReleaseSysCache(tuple);
	}
	return Max(rows, 0);
}

static void
count_and_visit(TupleTableSlot *row, void *arg)
{
	CountingScan *scan = arg;

	scan->visit(row, scan->arg);
	progress_advance(scan->progress, 1);
}

/* "columns" is a select list. */
void
scan_relation(Oid relid, const char *columns, Progress *progress,
			  RowVisitor visit, void *arg)
{
	visit_query(
		psprintf("SELECT %s FROM %s", columns, relation_sql_name(relid)),
		count_and_visit, &(CountingScan){progress, visit, arg});
}

static void
survey_row(TupleTableSlot *row, void *arg)
{
	SurveyScan *scan = arg;
	Survey *survey = &scan->survey;
	Geom geom;
	Rect box;

	survey->rows++;
	if (row->tts_isnull[0])
		return;
	geom_open(&geom, row->tts_values[0]);
	if (!geom_box(&geom, &box))
		return;

	if (survey->has_srid && geom.srid != survey->srid)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("column \"%s\" mixes SRID %d and SRID %d", scan->column,
					   survey->srid, geom.srid),
				errhint("Bring it to one SRID with ST_Transform or "
						"ST_SetSRID."));
	survey->has_srid = true;
	survey->srid = geom.srid;

	if (scan->sampler)
		sampler_add(scan->sampler, &box);
	if (!rect_is_finite(&box))
		box = geom_finite_box(&geom);
	rect_extend(&survey->extent, &box);
}

/* Samples up to sample_size boxes, which may be 0. */
Survey
survey_geometry(Oid relid, const char *column, int32 sample_size,
				Progress *progress)
{
	SurveyScan scan = {.survey.extent = EMPTY_RECT, .column = column};

	if (sample_size > 0)
		scan.sampler = sampler_begin(sample_size);
	progress_phase(progress, "measuring", estimated_rows(relid));
	scan_relation(relid, quote_identifier(column), progress, survey_row, &scan);
	if (scan.sampler)
		scan.survey.sample = sampler_finish(scan.sampler);
	return scan.survey;
}
