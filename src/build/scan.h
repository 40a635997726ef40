/*
 * scan.h
 *		Reading a source for a build.
 */
#ifndef GRIDINDEX_SCAN_H
#define GRIDINDEX_SCAN_H

#include "build/progress.h"
#include "catalog/derived.h"
#include "catalog/maintenance.h"
#include "layout/sample.h"

/* What one pass over a geometry column finds. */
typedef struct Survey
{
	int64 rows;
	bool has_srid; /* false if no row has a usable box */
	int32 srid;
	Rect extent;   /* of the finite ordinates; may be empty */
	Sample sample; /* of the usable boxes */
} Survey;

extern Maintenance build_begin(Oid source, Oid owner, bool live);
extern void build_end(Maintenance saved);
extern Maintenance read_as_owner(Oid source, Oid owner);
extern Oid owner_for_build(Oid source);

extern int64 estimated_rows(Oid relid);
extern void scan_relation(Oid relid, const char *columns, Progress *progress,
						  RowVisitor visit, void *arg);
extern Survey survey_geometry(Oid relid, const char *column, int32 sample_size,
							  Progress *progress);

#endif
