/*
 * gridindex.c
 *		Loading the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "catalog/derived.h"
#include "cluster/cluster.h"
#include "geometry/postgis.h"
#include "join/join.h"
#include "layout/hilbert.h"
#include "planner/planner.h"
#include "sync/capture.h"
#include "sync/ddl.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	hilbert_init();
	postgis_init();
	derived_lookup_init();
	planner_init();
	join_init();
	cluster_init();
	capture_init();
	drop_init();
	MarkGUCPrefixReserved("gridindex");
}
