/*
 * nearest.c
 *		The rows nearest to a geometry, among tables that each cover a region.
 *
 * This is a best-first search, by branch and bound.  Tables are visited by the
 * distance of their regions, and the rows of each by the distance of their
 * boxes.  Both are lower bounds, so either loop ends at the first one that
 * cannot beat the worst of the k best rows so far.
 *
 * Geographies are measured as <-> does it, in metres on the sphere.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"

#include "base/compat.h"
#include "base/indexes.h"
#include "base/virtual_columns.h"
#include "geometry/geography.h"
#include "geometry/postgis.h"
#include "nearest/nearest.h"
#include "serializable/predicate_locks.h"

/* The distance of a row that has none, which sorts last. */
#define NULL_DISTANCE INFINITY

/* The radius in which an index of geographies measures, whatever the SRID. */
#define INDEX_RADIUS 6371009.0

/* Each takes a lock. */
#define MOST_OPEN_TABLES 24

/* A table that the search has reached. */
typedef struct VisitedTable
{
	const Rect *region;
	Relation table; /* NULL once it is closed */
	TupleTableSlot *row;
	AttrNumber geom_column;
	AttrMap *result_columns; /* NULL until one of its rows is returned */
	ExprState **virtual_columns;
} VisitedTable;

/*
 * One of the best rows so far.  It is fetched again before its table is closed,
 * so that a large k takes little memory.
 */
typedef struct Neighbour
{
	double distance;
	VisitedTable *visit;
	ItemPointerData tid;
} Neighbour;

typedef struct NearestSearch
{
	const NearestQuery *query;
	Snapshot snapshot;
	Datum geometry;
	bool has_box;
	Rect box;
	double radius;		/* of the sphere; 0 on the plane */
	double index_scale; /* turns an index's distances into those of <-> */
	double slack;		/* by which an index may overstate a distance */
	Oid distance_operator;
	FmgrInfo distance_function;
	MemoryContext row_context;
	List *visits; /* of the tables that are open */
	ReturnSetInfo *result;

	/* If tables were closed early: their best rows, each with its distance */
	Tuplesortstate *set_aside;
	TupleDesc sorted_columns;

	Neighbour *best;
	int32 count;
	int32 capacity;
	binaryheap *worst_first; /* of pointers into best, once there are k */
} NearestSearch;

static int
compare_distances(double a, double b)
{
	return (a > b) - (a < b);
}

static int
compare_candidates(const void *a, const void *b, void *arg)
{
	return compare_distances(((const Neighbour *) a)->distance,
							 ((const Neighbour *) b)->distance);
}

static int
farther_candidate(Datum a, Datum b, void *arg)
{
	return compare_candidates(DatumGetPointer(a), DatumGetPointer(b), arg);
}

static Neighbour *
worst_candidate(const NearestSearch *search)
{
	Assert(search->count == search->query->k);
	return (Neighbour *) DatumGetPointer(binaryheap_first(search->worst_first));
}

/* Would a row at this distance be among the best so far? */
static bool
is_wanted(const NearestSearch *search, double distance)
{
	return search->worst_first == NULL ||
		   distance < worst_candidate(search)->distance;
}

/* Add a wanted row, in place of the worst if there are k already. */
static void
keep_candidate(NearestSearch *search, Neighbour candidate)
{
	int32 k = search->query->k;

	if (search->worst_first)
	{
		Neighbour *worst = worst_candidate(search);

		*worst = candidate;
		binaryheap_replace_first(search->worst_first, PointerGetDatum(worst));
		return;
	}

	if (search->count == search->capacity)
	{
		search->capacity = (int32) Min((int64) search->capacity * 2, k);
		search->best =
			repalloc_huge(search->best, search->capacity * sizeof(Neighbour));
	}
	search->best[search->count++] = candidate;
	if (search->count < k)
		return;

	search->worst_first = binaryheap_allocate(k, farther_candidate, NULL);
	for (int32 i = 0; i < k; i++)
		binaryheap_add_unordered(search->worst_first,
								 PointerGetDatum(&search->best[i]));
	binaryheap_build(search->worst_first);
}

/* The degrees from some longitudes to the query's, the shorter way round. */
static double
longitude_gap(const NearestSearch *search, double west, double east)
{
	const Rect *box = &search->box;
	double span =
		Min(Max(east, box->xmax), 180) - Max(Min(west, box->xmin), -180);

	return Min(gap_between(west, east, box->xmin, box->xmax), 360 - span);
}

/* An x of a box that is nearest to the query's box. */
static double
nearest_x(const NearestSearch *search, const Rect *box)
{
	double x = clamp(search->box.xmin, box->xmin, box->xmax);
	double far_side = x == box->xmin ? box->xmax : box->xmin;

	if (search->radius > 0 &&
		longitude_gap(search, far_side, far_side) < longitude_gap(search, x, x))
		return far_side;
	return x;
}

static bool
range_holds(double low, double high, double value)
{
	return low <= value && (value < high || high == INFINITY);
}

/*
 * The reference-point test.  Of a row's copies, only the one counts whose
 * region holds a certain point of its box: a point nearest to the query's box.
 * That region is no farther than the row, so it is visited if the row matters.
 */
static bool
copy_counts(const NearestSearch *search, const Rect *region, const Rect *box)
{
	return range_holds(region->xmin, region->xmax, nearest_x(search, box)) &&
		   range_holds(region->ymin, region->ymax,
					   clamp(search->box.ymin, box->ymin, box->ymax));
}

static double
exact_distance(NearestSearch *search, Datum geometry)
{
	LOCAL_FCINFO(call, 2);
	Datum distance;

	InitFunctionCallInfoData(*call, &search->distance_function, 2, InvalidOid,
							 NULL, NULL);
	call->args[0] = (NullableDatum){.value = geometry};
	call->args[1] = (NullableDatum){.value = search->geometry};
	distance = FunctionCallInvoke(call);
	return call->isnull || isnan(DatumGetFloat8(distance))
			   ? NULL_DISTANCE
			   : DatumGetFloat8(distance);
}

/*
 * Find the current row's distance.  Returns false if it is a copy that does not
 * count.
 */
static bool
measure_row(NearestSearch *search, const VisitedTable *visit, double *distance)
{
	bool isnull;
	Datum value = slot_getattr(visit->row, visit->geom_column, &isnull);
	Geom geom;
	Rect box;

	*distance = NULL_DISTANCE;
	if (isnull)
		return true;
	geom_open(&geom, value);
	if (!geom_box(&geom, &box))
		return true;
	if (search->query->has_copies && !copy_counts(search, visit->region, &box))
		return false;
	if (search->has_box)
		*distance = exact_distance(search, geom.value);
	return true;
}

static void
consider_row(NearestSearch *search, VisitedTable *visit)
{
	MemoryContext caller = MemoryContextSwitchTo(search->row_context);
	double distance;
	bool counts = measure_row(search, visit, &distance);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(search->row_context);
	if (counts && is_wanted(search, distance))
		keep_candidate(search,
					   (Neighbour){distance, visit, visit->row->tts_tid});
	CHECK_FOR_INTERRUPTS();
}

/* What an index must offer to return a table's rows by distance. */
typedef struct DistanceOrder
{
	AttrNumber column;
	Oid opno;
} DistanceOrder;

static bool
orders_by_distance(Relation index, const void *arg)
{
	const DistanceOrder *order = arg;

	return index->rd_rel->relam == GIST_AM_OID &&
		   index->rd_index->indkey.values[0] == order->column &&
		   OidIsValid(get_op_opfamily_sortfamily(order->opno,
												 index->rd_opfamily[0])) &&
		   index_is_complete(index);
}

/* Read a table through an index, until no further row can be wanted. */
static void
scan_by_distance(NearestSearch *search, VisitedTable *visit, Oid relid)
{
	Relation index = index_open(relid, NoLock);
	CellRead read = cell_read_begin(visit->table, search->snapshot);
	IndexScanDesc scan = begin_index_scan(
		visit->table, index, cell_read_will_search(&read, index), 0, 1);
	ScanKeyData order;
	int strategy;
	Oid left_type;
	Oid right_type;

	get_op_opfamily_properties(search->distance_operator, index->rd_opfamily[0],
							   true, &strategy, &left_type, &right_type);
	ScanKeyEntryInitializeWithInfo(&order, SK_ORDER_BY, 1, strategy, right_type,
								   InvalidOid, &search->distance_function,
								   search->geometry);
	index_rescan(scan, NULL, 0, &order, 1);

	while (
		cell_read_index_next(&read, scan, ForwardScanDirection, visit->row) &&
		is_wanted(search, scan->xs_orderbynulls[0]
							  ? NULL_DISTANCE
							  : DatumGetFloat8(scan->xs_orderbyvals[0]) *
										search->index_scale -
									search->slack))
		consider_row(search, visit);
	index_endscan(scan);
	index_close(index, AccessShareLock);
}

/* Read a table without an index.  None of its rows is nearer than "bound". */
static void
scan_in_any_order(NearestSearch *search, VisitedTable *visit, double bound)
{
	CellRead read = cell_read_begin(visit->table, search->snapshot);
	TableScanDesc scan = cell_read_scan(&read, false);

	while (is_wanted(search, bound) &&
		   table_scan_getnextslot(scan, ForwardScanDirection, visit->row))
		consider_row(search, visit);
	table_endscan(scan);
}

static void
visit_table(NearestSearch *search, const NearestTable *table, double bound)
{
	VisitedTable *visit = palloc0(sizeof(VisitedTable));
	Oid index = InvalidOid;

	visit->region = &table->region;
	visit->table = table_open(table->relid, AccessShareLock);
	visit->row = table_slot_create(visit->table, NULL);
	visit->geom_column = get_attnum(table->relid, search->query->geom_column);
	if (visit->geom_column <= 0)
		elog(ERROR, "relation %u has no column \"%s\"", table->relid,
			 search->query->geom_column);
	search->visits = lappend(search->visits, visit);

	if (bound < NULL_DISTANCE)
	{
		index = find_index(
			table->relid, orders_by_distance,
			&(DistanceOrder){visit->geom_column, search->distance_operator});

		/* That has locked the table a second time. */
		UnlockRelationOid(table->relid, AccessShareLock);
	}
	if (OidIsValid(index))
		scan_by_distance(search, visit, index);
	else
		scan_in_any_order(search, visit, bound);
	ExecClearTuple(visit->row);
}

/*
 * A lower bound on the angle from the query to the meridians of a region.  It
 * ignores the region's latitudes, so that no part of a row's box is nearer by
 * this measure than the reference point.
 */
static double
angle_to_meridians(const NearestSearch *search, const Rect *region)
{
	double gap = Min(longitude_gap(search, region->xmin, region->xmax), 90);
	double latitude = Max(-search->box.ymin, search->box.ymax);

	return asin(sin(gap * RADIANS_PER_DEGREE) *
				cos(latitude * RADIANS_PER_DEGREE));
}

/* A lower bound on the distance of the rows that count in a region. */
static double
region_distance(const NearestSearch *search, const Rect *region)
{
	const Rect *box = &search->box;
	double y = gap_between(region->ymin, region->ymax, box->ymin, box->ymax);

	if (!search->has_box || rect_is_empty(region))
		return NULL_DISTANCE;
	if (search->radius > 0)
		return Max(y * RADIANS_PER_DEGREE, angle_to_meridians(search, region)) *
				   search->radius -
			   search->slack;
	return plane_distance_at_least(region, box);
}

/* Fetch a candidate of an open table, in the columns of the result. */
static void
fetch_candidate(NearestSearch *search, Neighbour *candidate,
				ExprContext *context, Datum *values, bool *nulls)
{
	TupleDesc columns = search->result->setDesc;
	VisitedTable *visit = candidate->visit;

	if (visit->result_columns == NULL)
	{
		visit->result_columns =
			attribute_map_by_name(RelationGetDescr(visit->table), columns);
		visit->virtual_columns = virtual_columns_prepare(visit->table);
	}

	/* Our snapshot has seen this version, which keeps it from vacuum. */
	if (!table_tuple_fetch_row_version(visit->table, &candidate->tid,
									   SnapshotAny, visit->row))
		elog(ERROR, "could not fetch a row of \"%s\" again",
			 RelationGetRelationName(visit->table));

	for (int column = 0; column < columns->natts; column++)
	{
		AttrNumber from = visit->result_columns->attnums[column];

		nulls[column] = true;
		if (from != InvalidAttrNumber)
			values[column] =
				virtual_columns_getattr(visit->virtual_columns, context,
										visit->row, from, &nulls[column]);
	}
}

/*
 * Close and unlock the open tables.  Their candidates are set aside if that has
 * begun, and otherwise go to the result in the order that they have.
 */
static void
close_tables(NearestSearch *search)
{
	ReturnSetInfo *result = search->result;
	int count = result->setDesc->natts;
	TupleTableSlot *row = MakeSingleTupleTableSlot(
		search->set_aside ? search->sorted_columns : result->setDesc,
		&TTSOpsVirtual);
	ExprContext *context = CreateStandaloneExprContext();
	ListCell *cell;

	for (int32 i = 0; i < search->count; i++)
	{
		Neighbour *candidate = &search->best[i];

		CHECK_FOR_INTERRUPTS();
		if (candidate->visit->table == NULL)
			continue;
		ExecClearTuple(row);
		fetch_candidate(search, candidate, context, row->tts_values,
						row->tts_isnull);
		if (search->set_aside)
		{
			row->tts_values[count] = Float8GetDatum(candidate->distance);
			row->tts_isnull[count] = false;
			tuplesort_puttupleslot(search->set_aside,
								   ExecStoreVirtualTuple(row));
		}
		else
			tuplestore_putvalues(result->setResult, result->setDesc,
								 row->tts_values, row->tts_isnull);
		ResetExprContext(context);
	}
	FreeExprContext(context, true);
	ExecDropSingleTupleTableSlot(row);

	foreach(cell, search->visits)
	{
		VisitedTable *visit = lfirst(cell);

		ExecDropSingleTupleTableSlot(visit->row);
		table_close(visit->table, AccessShareLock);
		visit->table = NULL;
	}
	search->visits = NIL;
}

static void
begin_setting_aside(NearestSearch *search)
{
	TupleDesc columns = search->result->setDesc;
	AttrNumber distance = (AttrNumber) (columns->natts + 1);

	search->sorted_columns = CreateTemplateTupleDesc(distance);
	for (AttrNumber i = 1; i < distance; i++)
		TupleDescCopyEntry(search->sorted_columns, i, columns, i);
	TupleDescInitEntry(search->sorted_columns, distance, NULL, FLOAT8OID, -1,
					   0);
	search->set_aside = tuplesort_begin_heap(
		search->sorted_columns, 1, &distance, (Oid[]){Float8LessOperator},
		(Oid[]){InvalidOid}, (bool[]){false}, work_mem, NULL, TUPLESORT_NONE);
}

static int
nearer_table(Datum a, Datum b, void *arg)
{
	const double *bounds = arg;

	return compare_distances(bounds[DatumGetInt32(b)],
							 bounds[DatumGetInt32(a)]);
}

static void
visit_tables(NearestSearch *search)
{
	const NearestQuery *query = search->query;
	double *bounds = palloc(query->table_count * sizeof(double));
	binaryheap *queue =
		binaryheap_allocate(query->table_count, nearer_table, bounds);

	for (int i = 0; i < query->table_count; i++)
	{
		bounds[i] = region_distance(search, &query->tables[i].region);
		binaryheap_add_unordered(queue, Int32GetDatum(i));
	}
	binaryheap_build(queue);

	while (!binaryheap_empty(queue))
	{
		int next = DatumGetInt32(binaryheap_remove_first(queue));

		if (!is_wanted(search, bounds[next]))
			break;
		if (list_length(search->visits) == MOST_OPEN_TABLES)
		{
			if (search->set_aside == NULL)
				begin_setting_aside(search);
			close_tables(search);
		}
		visit_table(search, &query->tables[next], bounds[next]);
	}
}

/* Rows that were set aside and then outdone sort after the best. */
static void
return_rows(NearestSearch *search)
{
	ReturnSetInfo *result = search->result;
	TupleTableSlot *row;

	if (search->set_aside == NULL)
	{
		qsort_interruptible(search->best, search->count, sizeof(Neighbour),
							compare_candidates, NULL);
		close_tables(search);
		return;
	}
	close_tables(search);
	tuplesort_performsort(search->set_aside);
	row = MakeSingleTupleTableSlot(search->sorted_columns, &TTSOpsMinimalTuple);
	for (int32 i = 0;
		 i < search->count &&
		 tuplesort_gettupleslot(search->set_aside, true, false, row, NULL);
		 i++)
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(row);
		tuplestore_putvalues(result->setResult, result->setDesc,
							 row->tts_values, row->tts_isnull);
	}
	ExecDropSingleTupleTableSlot(row);
	tuplesort_end(search->set_aside);
}

/* Describe the shape from which a search measures. */
static Geom
open_origin(NearestSearch *search, Datum geometry, double drift)
{
	Geom geom;

	search->geometry = PointerGetDatum(PG_DETOAST_DATUM(geometry));
	geom_open(&geom, search->geometry);
	search->has_box = geom_box(&geom, &search->box);

	if (!search->has_box)
		search->box = (Rect){0}; /* any point singles out one copy */
	else if (geom.is_geography)
	{
		search->radius = geography_spheroid(geom.srid, false)->major_axis;
		search->index_scale = search->radius / INDEX_RADIUS;
		search->slack = 2 * EDGE_SLACK * search->radius;
	}
	else
	{
		/* An index measures between cached boxes, which may be off on both
		 * axes. */
		search->index_scale = 1;
		search->slack = 2 * (drift + geom_drift(&geom, &search->box));
	}
	return geom;
}

/*
 * For each table, a lower bound on the distance of its rows from a geometry.
 * Returns false if that has no box.
 */
bool
nearest_bounds(Datum geometry, const NearestTable *tables, int count,
			   double *bounds)
{
	NearestSearch search = {0};

	open_origin(&search, geometry, 0);
	for (int i = 0; i < count; i++)
		bounds[i] = region_distance(&search, &tables[i].region);
	return search.has_box;
}

/*
 * Put the k nearest rows, nearest first, in a result that InitMaterializedSRF()
 * has prepared.  Columns are matched by name.
 *
 * This reads under the active snapshot.  It locks a few tables at a time, and
 * none once it returns, so the caller must have locked their parent.  It
 * checks no privileges and applies no policies, so the caller must.  It leaks
 * into the current memory context.
 */
void
nearest_search(const NearestQuery *query, ReturnSetInfo *result)
{
	NearestSearch search = {.query = query,
							.snapshot = GetActiveSnapshot(),
							.result = result,
							.capacity = 64};
	Geom geom;

	if (query->k < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("k must not be negative"));
	if (query->k == 0)
		return;

	geom = open_origin(&search, query->geometry, query->drift);
	search.distance_operator =
		postgis_operator("<->", geom.is_geography ? postgis_geography_type()
												  : postgis_geometry_type());
	fmgr_info(get_opcode(search.distance_operator), &search.distance_function);
	search.row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex nearest row", ALLOCSET_DEFAULT_SIZES);
	search.best = palloc(search.capacity * sizeof(Neighbour));

	visit_tables(&search);
	return_rows(&search);
	MemoryContextDelete(search.row_context);
}
