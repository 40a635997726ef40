/*
 * nearest_cells.c
 *		Listing a converted table's cells by their distance from a shape.
 *
 * The box around a cell's rows gives a first lower bound.  Those boxes overlap,
 * so the nearest few also get one from their stretch of the curve.
 *
 * The bounds serve every operator by which PostGIS's indexes can order.  None
 * finds two shapes to be nearer than their boxes are, as an index stores those.
 */
#include "postgres.h"

#include "access/xact.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "convert/routing/routing.h"
#include "geometry/geom.h"
#include "geometry/postgis.h"

/* The square of a greater distance is no float, and PostGIS may cut it off. */
#define GREATEST_BOUND 1e19

/* More than the share by which rounding to floats moves a box's corner. */
#define FLOAT_ROUNDING (2.0 * FLT_EPSILON)

struct NearestCells
{
	const Cells *cells;
	NearestTable *regions; /* by position */
	double drift;

	/* The current listing */
	Rect box;
	double slack;	/* how much nearer the stored boxes may be than the exact */
	double *bounds; /* infinite for a cell that is done with */
	bool *is_refined;
};

static bool
is_distance_operator(Oid opno, Oid type)
{
	static const char *const of_geometry[] = {"<->", "<#>", "<<->>", "|=|"};

	if (postgis_is_geography(type))
		return opno == postgis_operator("<->", postgis_geography_type());
	for (size_t i = 0; i < lengthof(of_geometry); i++)
	{
		if (opno == postgis_operator(of_geometry[i], postgis_geometry_type()))
			return true;
	}
	return false;
}

/* Is it the table's column, or a cast of that which the cells' boxes bound? */
static bool
is_bounded(Derived *table, AttrNumber column, Expr *shape)
{
	while (IsA(shape, RelabelType))
		shape = ((RelabelType *) shape)->arg;
	if (is_funcclause(shape) &&
		((FuncExpr *) shape)->funcid == postgis_geography_cast())
		return grid_bounds_casts(table) &&
			   is_bounded(table, column, linitial(((FuncExpr *) shape)->args));
	return IsA(shape, Var) && ((Var *) shape)->varattno == column;
}

/*
 * If a sort key is the distance of the table's shapes from another, return
 * that one; otherwise NULL.  The key names no other relation.
 */
Expr *
nearest_cells_origin(Derived *table, AttrNumber column, Expr *key)
{
	List *arguments = is_opclause(key) ? ((OpExpr *) key)->args : NIL;

	for (int i = 0; list_length(arguments) == 2 && i < 2; i++)
	{
		Node *origin = list_nth(arguments, 1 - i);

		if (is_bounded(table, column, list_nth(arguments, i)) &&
			!contain_var_clause(origin) && !contain_subplans(origin) &&
			is_distance_operator(((OpExpr *) key)->opno, exprType(origin)))
			return (Expr *) origin;
	}
	return NULL;
}

static bool
measures_casts(const Derived *table, const Expr *origin)
{
	AttrNumber column = get_attnum(table->source, grid_geom_column(table));

	return postgis_is_geography(exprType((const Node *) origin)) &&
		   postgis_is_geometry(get_atttype(table->source, column));
}

static const Rect *
cached_range_boxes(Derived *table)
{
	const Cells *cells = cells_of(table);

	if (*cells->range_boxes == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(table->context);

		*cells->range_boxes = range_boxes(&cells->curve, &cells->ranges);
		MemoryContextSwitchTo(caller);
	}
	return *cells->range_boxes;
}

/*
 * The cells by position, each with a box around its rows in a snapshot.  That
 * is empty if it has none.  The table is not stale, and its backlog has been
 * applied.
 *
 * Under SERIALIZABLE, reading the counts would conflict with every writer who
 * adds to them.  So there the boxes are those of all rows that could ever come.
 */
NearestTable *
nearest_cells_regions(Derived *table, Snapshot snapshot)
{
	const Cells *cells = cells_of(table);
	NearestTable *regions = palloc(cells->ranges.count * sizeof(NearestTable));
	CellCount *counts;

	if (IsolationIsSerializable())
	{
		const Rect *boxes = cached_range_boxes(table);

		for (int i = 0; i < cells->ranges.count; i++)
			regions[i] = (NearestTable){cells->tables[i], boxes[i]};
		return regions;
	}
	counts = counts_read(table, cells->id_limit, snapshot);
	for (int i = 0; i < cells->ranges.count; i++)
	{
		const CellCount *rows = &counts[cells->ids[i]];

		/* Cell 0 may have a row anywhere. */
		Rect box = i > 0 && rows->has_box ? rows->box : WHOLE_PLANE;

		regions[i] = (NearestTable){cells->tables[i],
									rows->copies > 0 ? box : EMPTY_RECT};
	}
	pfree(counts);
	return regions;
}

/*
 * Prepare to list the cells that have rows in a snapshot, for an expression
 * from nearest_cells_origin().  The table is not stale, and its backlog has
 * been applied.
 */
NearestCells *
nearest_cells_begin(Derived *table, const Expr *origin, Snapshot snapshot)
{
	NearestCells *list = palloc(sizeof(NearestCells));
	const Cells *cells = cells_of(table);
	int count = cells->ranges.count;
	Leeway leeway = grid_leeway(table);
	bool is_cast = measures_casts(table, origin);

	*list = (NearestCells){.cells = cells,
						   .drift = leeway.drift,
						   .regions = nearest_cells_regions(table, snapshot),
						   .bounds = palloc(count * sizeof(double)),
						   .is_refined = palloc(count * sizeof(bool))};
	for (int i = 0; is_cast && i < count; i++)
	{
		Rect *box = &list->regions[i].region;

		if (!rect_is_empty(box))
			*box = leeway_around_casts(&leeway, box);
	}
	return list;
}

/*
 * Start a listing, or return false if the shape has no place to measure from.
 * This leaks into the current memory context.
 */
bool
nearest_cells_start(NearestCells *list, Datum shape, const Bitmapset *among)
{
	int count = list->cells->ranges.count;
	Geom geom;

	geom_open(&geom, shape);
	if (!geom_box(&geom, &list->box) || !rect_is_finite(&list->box))
		return false;

	/* Both boxes may have drifted on both axes, and both are rounded. */
	list->slack =
		2 * (list->drift + geom_drift(&geom, &list->box) + FLT_MIN +
			 FLOAT_ROUNDING * Max(Max(-list->box.xmin, list->box.xmax),
								  Max(-list->box.ymin, list->box.ymax)));
	nearest_bounds(geom.value, list->regions, count, list->bounds);
	for (int i = 0; i < count; i++)
	{
		list->is_refined[i] = i == 0 || geom.is_geography;
		if (rect_is_empty(&list->regions[i].region) ||
			(among && !bms_is_member(i, among)))
			list->bounds[i] = INFINITY;
		else if (!isfinite(list->bounds[i]))
			list->bounds[i] = 0;
	}
	return true;
}

/*
 * The position of the next cell, or -1.  None of its rows is nearer than
 * *bound.
 */
int
nearest_cells_next(NearestCells *list, double *bound)
{
	for (;;)
	{
		const Cells *cells = list->cells;
		double least = INFINITY;
		int next = -1;

		for (int i = 0; i < cells->ranges.count; i++)
		{
			if (list->bounds[i] < least)
				least = list->bounds[next = i];
		}
		if (next < 0)
			return -1;
		if (list->is_refined[next])
		{
			least = Min(least, GREATEST_BOUND) * (1 - FLOAT_ROUNDING);
			*bound = Max(least - list->slack, 0);
			list->bounds[next] = INFINITY;
			return next;
		}
		list->is_refined[next] = true;
		list->bounds[next] = clamp(
			range_distance(&cells->curve, &cells->ranges, next, &list->box),
			least, DBL_MAX);
	}
}
