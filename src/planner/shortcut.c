/*
 * shortcut.c
 *		Sparing PostGIS's exact test for points well inside a rectangle.
 *
 * That test is most of the time that a large window takes.  The OR that we put
 * round it would mislead estimates and hide it from the index, so it goes in
 * only once the paths are made.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"

#include "geometry/geom.h"
#include "geometry/postgis.h"
#include "planner/planner.h"
#include "planner/predicates.h"

/* Far more than the tolerance within which PostGIS finds a point on an edge. */
#define EDGE_MARGIN 1e-9

static bool
is_point_column(const Expr *expression, AttrNumber column)
{
	const Var *var = (const Var *) expression;

	return IsA(var, Var) && var->varattno == column &&
		   DECLARED_TYPE(var->vartypmod) == GEOM_POINT;
}

static bool
holds_in_interior(Predicate predicate, bool point_is_left)
{
	switch (predicate)
	{
		case PREDICATE_INTERSECTS:
			return true;
		case PREDICATE_WITHIN:
		case PREDICATE_COVERED_BY:
			return point_is_left;
		case PREDICATE_CONTAINS:
		case PREDICATE_CONTAINS_PROPERLY:
		case PREDICATE_COVERS:
			return !point_is_left;
		default:
			return false;
	}
}

/* A float, so that PostGIS's outward rounding leaves it as it is. */
static double
step_inward(double upper_side)
{
	return nextafterf(float_at_or_below(upper_side - EDGE_MARGIN), -INFINITY);
}

/* A box strictly inside the window, if that is a rectangle in the SRID. */
static bool
find_interior(const Const *window, int32 srid, Rect *interior)
{
	const Rect floats = {-FLT_MAX, -FLT_MAX, FLT_MAX, FLT_MAX};
	Geom geom;
	Rect box;

	if (!IsA(window, Const) || window->constisnull)
		return false;
	geom_open(&geom, window->constvalue);
	if (geom.srid != srid || !geom_is_rectangle(&geom) ||
		!geom_box(&geom, &box) || !rect_contains(&floats, &box))
		return false;
	*interior = (Rect){-step_inward(-box.xmin), -step_inward(-box.ymin),
					   step_inward(box.xmax), step_inward(box.ymax)};
	return !rect_is_empty(interior);
}

static Expr *
box_is_within(Expr *point, const Rect *box)
{
	return (Expr *) makeFuncExpr(predicate_function(PREDICATE_BOX_WITHIN),
								 BOOLOID, list_make2(point, box_constant(box)),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/* Every shape in the relation must have a box, and the given SRID. */
void
add_interior_shortcuts(RelOptInfo *rel, AttrNumber column, int32 srid)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst(cell);
		SpatialClause match;
		bool is_left;
		Expr *point;
		Rect interior;

		if (!match_spatial_clause((Node *) condition->clause, &match))
			continue;
		is_left = is_point_column(match.left, column);
		point = is_left ? match.left : match.right;
		if (is_point_column(point, column) &&
			holds_in_interior(match.predicate, is_left) &&
			find_interior((Const *) (is_left ? match.right : match.left), srid,
						  &interior))
			condition->clause = make_orclause(
				list_make2(box_is_within(point, &interior), condition->clause));
	}
}
