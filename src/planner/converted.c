/*
 * converted.c
 *		From a window to the cells of a table partitioned in place.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "convert/convert.h"
#include "geometry/postgis.h"
#include "planner/planner.h"

#define GATE_FUNCTION "window_meets_keys"

enum
{
	GATE_SHAPE,
	GATE_DISTANCE,
	GATE_ACCEPTS_BOXLESS,
	GATE_FIRST_KEY,
	GATE_END_KEY,
	GATE_XMIN,
	GATE_YMIN,
	GATE_XMAX,
	GATE_YMAX,
	GATE_MARGIN,
	GATE_ARGUMENTS
};

/* CellVisits.  The overflow is always among them. */
List *
converted_visits(Derived *table, const WindowBox *window)
{
	const Cells *cells = cells_of(table);
	Bitmapset *near = ranges_near(&cells->curve, &cells->ranges, &window->box);
	List *visits = NIL;

	for (int i = -1; (i = bms_next_member(near, i)) >= 0;)
	{
		CellVisit *visit = palloc(sizeof(CellVisit));

		*visit = (CellVisit){.cell = cells->ids[i], .table = cells->tables[i]};
		visits = lappend(visits, visit);
	}
	return visits;
}

/* A value of the partition key in each of those cells. */
Datum *
converted_keys(Derived *table, List *visits)
{
	const Cells *cells = cells_of(table);
	Datum *keys = palloc(list_length(visits) * sizeof(Datum));
	int range = 0;
	ListCell *cell;

	foreach(cell, visits)
	{
		while (cells->tables[range] != ((CellVisit *) lfirst(cell))->table)
			range++;
		keys[foreach_current_index(cell)] =
			Int64GetDatum(cells->ranges.starts[range]);
	}
	return keys;
}

PG_FUNCTION_INFO_V1(gridindex_window_meets_keys);
Datum
gridindex_window_meets_keys(PG_FUNCTION_ARGS)
{
	WindowBox window =
		window_value(PG_GETARG_BOOL(GATE_ACCEPTS_BOXLESS),
					 fcinfo->args[GATE_SHAPE], fcinfo->args[GATE_DISTANCE]);
	Curve curve = {{PG_GETARG_FLOAT8(GATE_XMIN), PG_GETARG_FLOAT8(GATE_YMIN),
					PG_GETARG_FLOAT8(GATE_XMAX), PG_GETARG_FLOAT8(GATE_YMAX)},
				   PG_GETARG_FLOAT8(GATE_MARGIN)};
	int64 starts[] = {OVERFLOW_KEY, PG_GETARG_INT64(GATE_FIRST_KEY),
					  PG_GETARG_INT64(GATE_END_KEY)};
	KeyRanges before_within_after = {lengthof(starts), starts};

	PG_RETURN_BOOL(bms_is_member(
		1, ranges_near(&curve, &before_within_after, &window.box)));
}

static Expr *
float_constant(double value)
{
	return (Expr *) makeConst(FLOAT8OID, -1, InvalidOid, sizeof(double),
							  Float8GetDatum(value), false, FLOAT8PASSBYVAL);
}

static Expr *
key_constant(int64 key)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
							  Int64GetDatum(key), false, FLOAT8PASSBYVAL);
}

/* Not by its qualified name: the user needs no right to our schema. */
static Oid
gate_function(void)
{
	Oid types[GATE_ARGUMENTS] = {postgis_geometry_type(), FLOAT8OID, BOOLOID,
								 INT8OID, INT8OID};
	Oid function;

	for (int i = GATE_XMIN; i < GATE_ARGUMENTS; i++)
		types[i] = FLOAT8OID;
	function = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(GATE_FUNCTION),
		PointerGetDatum(buildoidvector(types, GATE_ARGUMENTS)),
		ObjectIdGetDatum(internal_schema()));
	if (!OidIsValid(function))
		elog(ERROR, "function %s is missing", GATE_FUNCTION);
	return function;
}

/*
 * A condition without Vars that is true if a window needs a cell, or NULL if
 * every window does.  The server makes it a one-time filter above the scan.
 */
Expr *
converted_gate(Derived *table, const Window *window, Oid cell_table)
{
	const Cells *cells = cells_of(table);
	const Rect *frame = &cells->curve.frame;
	int last = cells->ranges.count - 1;
	int range = last;

	while (range > 0 && cells->tables[range] != cell_table)
		range--;
	if (range == 0)
		return NULL;
	return (Expr *) makeFuncExpr(
		gate_function(), BOOLOID,
		list_concat(
			list_make5(window->shape,
					   window->distance ? window->distance : float_constant(0),
					   makeBoolConst(window->accepts_boxless, false),
					   key_constant(cells->ranges.starts[range]),
					   key_constant(range < last
										? cells->ranges.starts[range + 1]
										: NO_END)),
			list_make5(float_constant(frame->xmin), float_constant(frame->ymin),
					   float_constant(frame->xmax), float_constant(frame->ymax),
					   float_constant(cells->curve.margin))),
		InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}
