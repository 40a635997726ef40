/*
 * leeway.c
 *		Allowing for rows that PostGIS may find outside their boxes.
 *
 * Rows are placed by their vertices, since a dump or COPY does not keep the
 * cached box, and must not change a row's cell.  But PostGIS's operators and
 * indexes go by the cached box, and a cast to geography bends the edges.  So
 * each grid records the Leeway of its rows, and its windows are widened by
 * that.  It seldom changes, and only grows until the next refresh.
 *
 * It is kept among the counts, as the box of cell 0, which has no bounds of its
 * own.  The union of two such boxes is the greater leeway.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "build/scan.h"
#include "cells/storage.h"
#include "derived/access.h"

typedef struct KnownLeeway
{
	Oid counts;
	Leeway greatest; /* that any transaction has recorded */
	Leeway recorded; /* by ours, or by one that has committed */
} KnownLeeway;

static HTAB *known_leeways = NULL;

static void
forget_leeways(Datum arg, Oid relid)
{
	HASH_SEQ_STATUS scan;
	KnownLeeway *known;

	if (OidIsValid(relid))
	{
		hash_search(known_leeways, &relid, HASH_REMOVE, NULL);
		return;
	}
	hash_seq_init(&scan, known_leeways);
	while ((known = hash_seq_search(&scan)))
		hash_search(known_leeways, &known->counts, HASH_REMOVE, NULL);
}

static bool
exceeds(Leeway a, Leeway b)
{
	return a.drift > b.drift || a.edge_width > b.edge_width ||
		   (a.has_strays && !b.has_strays);
}

/* Recording a leeway clears the entry, and so does rolling that back. */
static KnownLeeway
known_leeway(const Derived *grid)
{
	Oid counts = derived_part(grid, COUNTS_PART);
	KnownLeeway *known;

	if (known_leeways == NULL)
	{
		known_leeways =
			hash_create("gridindex leeways", 16,
						&(HASHCTL){.keysize = sizeof(Oid),
								   .entrysize = sizeof(KnownLeeway)},
						HASH_ELEM | HASH_BLOBS);
		CacheRegisterRelcacheCallback(forget_leeways, 0);
	}

	/* A transaction that holds its locks already would hear of no change. */
	AcceptInvalidationMessages();
	known = hash_search(known_leeways, &counts, HASH_FIND, NULL);
	if (known == NULL)
	{
		KnownLeeway found = {.counts = counts,
							 .greatest = counts_read_leeway(grid, SnapshotAny)};

		if (exceeds(found.greatest, found.recorded))
			found.recorded = counts_read_leeway(grid, SnapshotSelf);
		known = hash_search(known_leeways, &counts, HASH_ENTER, NULL);
		*known = found;
	}
	return *known;
}

/*
 * No row of the grid needs more leeway, in any snapshot.  A plan may rely on
 * it, because a write that raises it invalidates plans.
 *
 * A SERIALIZABLE reader must also conflict with rows that are yet to come.  The
 * cast of one of those may be anywhere, whichever cell it is in.
 */
Leeway
grid_leeway(const Derived *grid)
{
	Leeway leeway = known_leeway(grid).greatest;

	if (IsolationIsSerializable() && grid->live)
		leeway.edge_width = ANY_EDGE_WIDTH;
	return leeway;
}

/* The table that holds the rows, and on which the plans of queries depend. */
static Oid
stored_relation(const Derived *grid)
{
	return cell_storage(grid)->holds_copies ? derived_part(grid, CELLS_PART)
											: grid->source;
}

/* Has this transaction, or one that has committed, recorded as much leeway? */
bool
grid_has_noted_leeway(const Derived *grid, Leeway leeway)
{
	return !exceeds(leeway, (Leeway){0}) ||
		   !exceeds(leeway, known_leeway(grid).recorded);
}

/* Record the leeway of rows that this transaction has stored. */
void
grid_note_leeway(const Derived *grid, Leeway leeway)
{
	if (grid_has_noted_leeway(grid, leeway))
		return;
	counts_append_leeway(grid, leeway);
	CacheInvalidateRelcacheByRelid(derived_part(grid, COUNTS_PART));
	CacheInvalidateRelcacheByRelid(stored_relation(grid));
}

/*
 * Record the leeway of the rows in local partitions, which 0.1.0 did not.  The
 * caller has locked the grid for a change.
 */
void
grid_measure_leeway(const Derived *grid)
{
	List *cells = find_inheritance_children(stored_relation(grid), NoLock);
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Leeway leeway = {0};
	ListCell *cell;

	foreach(cell, cells)
		scan_leeway(lfirst_oid(cell), grid_geom_column(grid), snapshot,
					&leeway);
	UnregisterSnapshot(snapshot);
	grid_note_leeway(grid, leeway);
}

/* What windows must allow for, in a grid that has the planning callbacks. */
WindowedRows
grid_windowed_rows(Derived *grid)
{
	WindowedRows rows = {.leeway = grid_leeway(grid)};

	rows.has_srid =
		cell_storage(grid)->sole_srid(grid, &rows.srid) || rows.srid != 0;
	return rows;
}

/*
 * Do the rows' boxes say where their casts to geography are?  A stale table, or
 * one that awaits its update, may have rows that were never measured.
 */
bool
grid_bounds_casts(Derived *grid)
{
	return grid->format == MANIFEST_FORMAT && derived_staleness(grid) == NULL &&
		   grid_leeway(grid).edge_width < ANY_EDGE_WIDTH;
}

/*
 * Must a window on a cast read all of cell 0?  Among copies, that has only the
 * shapes without a box, which are never measured.
 */
bool
grid_has_strays(const Derived *grid)
{
	return cell_storage(grid)->holds_copies || grid_leeway(grid).has_strays;
}
