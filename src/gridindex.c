/*
 * gridindex.c
 *		Loading the library.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "base/citus.h"
#include "cluster/cluster.h"
#include "convert/convert.h"
#include "geometry/postgis.h"
#include "grid/grid.h"
#include "join/join.h"
#include "layout/hilbert.h"
#include "planner/planner.h"
#include "probe/probe.h"
#include "serializable/predicate_locks.h"
#include "sync/capture.h"
#include "sync/ddl.h"
#include "words/kind.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	hilbert_init();
	postgis_init();
	derived_lookup_init();
	predicate_locks_init();
	planner_init();
	join_init();
	probe_init();
	citus_init();
	capture_init();
	ddl_init();

	/* The kinds of Derived */
	grid_init();
	convert_init();
	cluster_init();
	words_init();

	MarkGUCPrefixReserved("gridindex");
}
