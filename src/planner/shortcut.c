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

#include "clauses/predicates.h"
#include "geometry/postgis.h"
#include "planner/planner.h"
#include "planner/window_test.h"

static bool
is_point_column(const Expr *expression, AttrNumber column)
{
	const Var *var = (const Var *) expression;

	return IsA(var, Var) && var->varattno == column &&
		   DECLARED_TYPE(var->vartypmod) == GEOM_POINT;
}

static Expr *
box_is_within(Expr *point, const Rect *box)
{
	return (Expr *) makeFuncExpr(predicate_function(PREDICATE_BOX_WITHIN),
								 BOOLOID,
								 list_make2(point, window_box_constant(box, 0)),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * Put a box test before the exact ones in a cell's restrictions, once its paths
 * are made.  Every shape in it must have a box, the given SRID, and at most
 * the given drift.
 */
void
add_interior_shortcuts(RelOptInfo *rel, AttrNumber column, int32 srid,
					   double drift)
{
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst(cell);
		SpatialClause match;
		bool is_left;
		Expr *point;
		const Const *window;
		Rect interior;

		if (!predicate_match((Node *) condition->clause, &match))
			continue;
		is_left = is_point_column(match.left, column);
		point = is_left ? match.left : match.right;
		window = (Const *) (is_left ? match.right : match.left);
		if (is_point_column(point, column) && IsA(window, Const) &&
			!window->constisnull &&
			(is_left
				 ? predicate_table[match.predicate].holds_for_left_inside
				 : predicate_table[match.predicate].holds_for_right_inside) &&
			find_interior(window->constvalue, srid, drift, &interior))
			condition->clause = make_orclause(
				list_make2(box_is_within(point, &interior), condition->clause));
	}
}
