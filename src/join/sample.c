/*
 * sample.c
 *		Checking an estimate of pairs against the tables, while planning.
 *
 * PostGIS takes shapes to meet if they share a cell of its histogram, and a
 * small table's cells are huge.  So it may expect a million pairs where there
 * are three, and a GridJoin would read a large table to spare a few probes of
 * its index.  To be sure, we read some boxes from the small table, and search
 * the index for the largest.  The server looks into a B-tree in the same way
 * when it doubts the end of a histogram.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/indexes.h"
#include "geometry/postgis.h"
#include "join/join.h"

/* These keep the check to a small share of a nested loop's time. */
#define MIN_BOXES 32
#define MAX_BOXES 256
#define MAX_SEARCHES 8
#define PROBES_PER_SEARCH 16
#define MAX_TOASTED_SHAPES 4

static bool
is_spatial_index(Relation index, const void *column)
{
	return index_is_complete(index) &&
		   postgis_is_default_index(index, ((const Var *) column)->varattno);
}

/* Fetch the row that is about this share of the way through a table. */
static bool
fetch_row_at(Relation table, const RelOptInfo *rel, BlockNumber pages,
			 double share, TupleTableSlot *row)
{
	double page;
	double in_page = modf(share * pages, &page);
	double place = Min(in_page * rel->tuples / Max(rel->pages, 1),
					   MaxHeapTuplesPerPage - 1);
	ItemPointerData tid;

	ItemPointerSet(&tid, (BlockNumber) page, (OffsetNumber) (1 + place));
	return table_tuple_fetch_row_version(table, &tid, GetActiveSnapshot(), row);
}

/*
 * Try to read so many boxes from all over a table, and return how many there
 * were.  That is 0 for a table of large shapes, which are slow to read here and
 * slow for PostGIS to test.
 */
static int
read_boxes(Oid relid, const RelOptInfo *rel, const Var *column, Rect *boxes,
		   int tries)
{
	Relation table = table_open(relid, NoLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	BlockNumber pages = table->rd_rel->relam == HEAP_TABLE_AM_OID
							? RelationGetNumberOfBlocks(table)
							: 0;
	int toasted = 0;
	int count = 0;

	for (int i = 0; i < tries && pages > 0 && toasted <= MAX_TOASTED_SHAPES;
		 i++)
	{
		bool is_null;
		Datum value;
		Geom geom;

		if (!fetch_row_at(table, rel, pages, (i + 0.5) / tries, row))
			continue;
		value = slot_getattr(row, column->varattno, &is_null);
		if (is_null)
			continue;
		toasted += VARATT_IS_EXTERNAL(DatumGetPointer(value));
		geom_open_header(&geom, value);
		if (geom.cached_box == NULL)
			geom_open(&geom, value);
		boxes[count] =
			geom.cached_box ? geom_cached_box(&geom) : geom_finite_box(&geom);
		count += rect_is_finite(&boxes[count]) && !rect_is_empty(&boxes[count]);
	}
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
	return toasted <= MAX_TOASTED_SHAPES ? count : 0;
}

static int
compare_larger_first(const void *left, const void *right)
{
	const Rect *a = left;
	const Rect *b = right;
	double excess = (a->xmax - a->xmin) * (a->ymax - a->ymin) -
					(b->xmax - b->xmin) * (b->ymax - b->ymin);

	return (excess < 0) - (excess > 0);
}

/* How many entries of the index meet a box?  This gives up above "most". */
static double
count_entries(IndexScanDesc scan, const Rect *box, double most)
{
	ScanKeyData key = {.sk_attno = 1,
					   .sk_strategy = RTOverlapStrategyNumber,
					   .sk_subtype = postgis_geometry_type(),
					   .sk_argument = geom_with_box(box, 0)};
	double count = 0;

	index_rescan(scan, &key, 1, NULL, 0);
	while (count <= most && index_getnext_tid(scan, ForwardScanDirection))
		count++;
	return count;
}

/*
 * Do the boxes, largest first, meet at most so many entries of an index in all?
 * The last one that we search for stands for the rest.
 */
static bool
meet_few_entries(Oid relid, Oid index_oid, const Rect *boxes, int count,
				 int searches, double most)
{
	Relation table = table_open(relid, NoLock);
	Relation index = index_open(index_oid, AccessShareLock);
	IndexScanDesc scan =
		begin_index_scan(table, index, GetActiveSnapshot(), 1, 0);

	for (int i = 0; i < searches && most >= 0; i++)
	{
		int weight = i < searches - 1 ? 1 : count - i;

		most -= weight * count_entries(scan, &boxes[i], most / weight);
	}
	index_endscan(scan);
	index_close(index, NoLock);
	table_close(table, NoLock);
	return most >= 0;
}

/*
 * Do the tables show that a row of "outer" has at most so many candidates in
 * "inner", on average?  False if they cannot tell.
 */
bool
join_sample_has_few_pairs(const JoinOffer *offer, const RelOptInfo *outer,
						  const RelOptInfo *inner, double most_per_row)
{
	PlannerInfo *root = offer->root;
	const SpatialClause *spatial = &offer->clause.spatial;
	bool outer_is_left =
		bms_overlap(pull_varnos(root, (Node *) spatial->left), outer->relids);
	Expr *outer_shape = outer_is_left ? spatial->left : spatial->right;
	Expr *inner_shape = outer_is_left ? spatial->right : spatial->left;
	Oid outer_table = join_base_table(root, outer, outer_shape);
	Oid inner_table = join_base_table(root, inner, inner_shape);
	Const *distance =
		(Const *) estimate_expression_value(root, (Node *) spatial->distance);
	Rect boxes[MAX_BOXES];
	Oid index;
	int count;

	/*
	 * Rows that a policy hides must not sway the plan.  In a serializable
	 * transaction, our reads would add to its conflicts.
	 */
	if (!OidIsValid(outer_table) || !OidIsValid(inner_table) ||
		root->simple_rte_array[outer->relid]->securityQuals ||
		root->simple_rte_array[inner->relid]->securityQuals ||
		predicate_table[spatial->predicate].surface != SURFACE_PLANE ||
		(distance && (!IsA(distance, Const) || distance->constisnull)) ||
		!ActiveSnapshotSet() || IsolationIsSerializable() ||
		!OidIsValid(index =
						find_index(inner_table, is_spatial_index, inner_shape)))
		return false;

	count = read_boxes(
		outer_table, outer, (Var *) outer_shape, boxes,
		(int) Min(outer->tuples, clamp(outer->rows, MIN_BOXES, MAX_BOXES)));
	for (int i = 0; i < count && distance; i++)
	{
		boxes[i] =
			rect_widened(&boxes[i], DatumGetFloat8(distance->constvalue));
		if (!rect_is_finite(&boxes[i]) || rect_is_empty(&boxes[i]))
			return false;
	}
	qsort(boxes, count, sizeof(Rect), compare_larger_first);
	return count > 0 &&
		   meet_few_entries(inner_table, index, boxes, count,
							(int) clamp(outer->rows / PROBES_PER_SEARCH, 1,
										Min(count, MAX_SEARCHES)),
							most_per_row * count);
}
