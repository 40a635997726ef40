/*
 * workers.c
 *		Choosing how many parallel workers a build gets.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "base/citus.h"
#include "base/compat.h"
#include "base/relation.h"
#include "build/workers.h"

#define MIN_KB_PER_PARTICIPANT (16 * 1024)

/*
 * Does a relation give a worker the rows that it gives us, without running any
 * of a user's code?
 */
static bool
workers_can_read(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return (kind == RELKIND_RELATION || kind == RELKIND_MATVIEW ||
			kind == RELKIND_PARTITIONED_TABLE) &&
		   get_rel_persistence(relid) != RELPERSISTENCE_TEMP &&
		   !has_virtual_columns(relation_columns(relid));
}

/*
 * The pages of a source and its partitions, with their TOAST tables.  It is 0
 * if workers cannot read them all.  This locks them against DDL.
 */
int64
source_pages(Oid source)
{
	List *tables = find_all_inheritors(source, AccessShareLock, NULL);
	int64 bytes = 0;
	ListCell *cell;

	if (table_is_distributed(source))
		return 0;
	foreach(cell, tables)
	{
		if (!workers_can_read(lfirst_oid(cell)))
			return 0;
		bytes += DatumGetInt64(DirectFunctionCall1(
			pg_table_size, ObjectIdGetDatum(lfirst_oid(cell))));
	}
	return bytes / BLCKSZ;
}

/*
 * As for CREATE INDEX, that is one more each time that the size triples, as far
 * as maintenance_work_mem can be shared.  It may be 0.
 */
int
workers_for_build(Oid source)
{
	int64 pages = source_pages(source);
	int most = Min(max_parallel_maintenance_workers,
				   maintenance_work_mem / MIN_KB_PER_PARTICIPANT - 1);
	int workers = 0;

	for (int64 threshold = Max(min_parallel_table_scan_size, 1);
		 workers < most && pages >= threshold; threshold *= 3)
		workers++;
	return workers;
}
