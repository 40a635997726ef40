/*
 * gridindex.c
 *		Loading the library.
 */
#include "postgres.h"

#include "fmgr.h"

#include "catalog/access.h"
#include "geometry/postgis.h"
#include "layout/hilbert.h"
#include "sync/capture.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	hilbert_init();
	postgis_init();
	derived_lookup_init();
	access_init();
	capture_init();
}
