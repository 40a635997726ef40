/*
 * windows.c
 *		Finding the windows that a query puts on a geometry column.
 *
 * This knows nothing of grids, and works on a query before or during planning.
 * Results are allocated in the current memory context, and point into the
 * query.
 */
#include "postgres.h"

#include "access/transam.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"

#include "clauses/predicates.h"
#include "clauses/windows.h"
#include "geometry/geom.h"
#include "geometry/postgis.h"

typedef struct WindowSearch
{
	int relid;
	AttrNumber column;
	List *windows;
} WindowSearch;

static bool
is_column(Expr *expression, int relid, AttrNumber column)
{
	const Var *var;

	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	var = (const Var *) expression;
	return IsA(var, Var) && var->varno == relid && var->varattno == column &&
		   var->varlevelsup == 0;
}

/*
 * The window of && on a column of geography, or NULL.  It is not among the
 * predicates, because it can be true of shapes that are far apart.
 */
static Window *
geocentric_window(Node *clause, int relid, AttrNumber column)
{
	OpExpr *test = (OpExpr *) clause;
	Oid geography;
	Window *window;
	bool is_left;

	if (!IsA(test, OpExpr) || test->opno < FirstNormalObjectId ||
		list_length(test->args) != 2)
		return NULL;
	is_left = is_column(linitial(test->args), relid, column);
	geography = postgis_geography_type();
	if ((!is_left && !is_column(lsecond(test->args), relid, column)) ||
		exprType(linitial(test->args)) != geography ||
		get_opcode(test->opno) !=
			postgis_find_function("geography_overlaps", 2,
								  (Oid[]){geography, geography}))
		return NULL;

	window = palloc(sizeof(Window));
	*window =
		(Window){.shape = is_left ? lsecond(test->args) : linitial(test->args),
				 .flags = WINDOW_GEOCENTRIC};
	return window;
}

/* The window of a predicate, if "tested" is the column or its cast; or NULL. */
static Window *
predicate_window(const SpatialClause *match, Expr *tested, Expr *shape,
				 int relid, AttrNumber column)
{
	const PredicateInfo *predicate = &predicate_table[match->predicate];
	Expr *operand = predicate_operand(match->predicate, tested);
	Window *window;

	if (!is_column(operand, relid, column))
		return NULL;
	window = palloc(sizeof(Window));
	*window = (Window){.shape = shape, .distance = match->distance};
	if (predicate->accepts_boxless || predicate->comparison)
		window->flags |= WINDOW_ACCEPTS_BOXLESS;
	if (!predicate->compares_boxes)
		window->flags |= WINDOW_CHECKS_SRID;
	if (operand != tested)
		window->flags |= WINDOW_ON_CAST;
	return window;
}

/*
 * The window that one clause puts on a column, or NULL.  The window may refer
 * to any relation, and evaluating it a second time does no harm.
 */
Window *
window_in_clause(Node *clause, int relid, AttrNumber column)
{
	SpatialClause match;
	Window *window;

	if (!predicate_match(clause, &match))
		window = geocentric_window(clause, relid, column);
	else if (!(window = predicate_window(&match, match.left, match.right, relid,
										 column)))
		window =
			predicate_window(&match, match.right, match.left, relid, column);
	if (window)
		window->clause = (Expr *) clause;

	return window && !contain_volatile_functions(clause) &&
				   !contain_subplans(clause)
			   ? window
			   : NULL;
}

/* Those of some Windows that are on the column itself, in a new list. */
List *
window_list_without_casts(List *windows)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, windows)
	{
		if (!(((Window *) lfirst(cell))->flags & WINDOW_ON_CAST))
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

/*
 * Windows on a cast count only if there are no others, because they may demand
 * another SRID, and not every caller can use them.
 */
static List *
best_windows(const WindowSearch *search)
{
	List *direct = window_list_without_casts(search->windows);

	return direct != NIL ? direct : search->windows;
}

/* A constant geometry of which only the box and the SRID have a meaning. */
Expr *
window_box_constant(const Rect *box, int32 srid)
{
	return (Expr *) makeConst(postgis_geometry_type(), -1, InvalidOid, -1,
							  geom_with_box(box, srid), false, false);
}

/* Make a window demand of the rows the SRID that another does, too. */
static void
merge_srid(WindowBox *window, const WindowBox *other)
{
	if (!other->has_srid)
		return;
	window->srid = window->has_srid && window->srid != other->srid
					   ? MIXED_SRIDS
					   : other->srid;
	window->has_srid = true;
}

/* If each alternative has a constant window, the box around them all is one. */
static void
search_alternatives(WindowSearch *search, List *alternatives)
{
	WindowBox around = {.kind = WINDOW_BOX, .box = EMPTY_RECT};
	Window *window;
	ListCell *cell;

	foreach(cell, alternatives)
	{
		List *windows = window_find_among(list_make1(lfirst(cell)),
										  search->relid, search->column);
		WindowBox box;

		if (!window_narrowest_constant(windows, &box) || box.kind != WINDOW_BOX)
			return;
		rect_extend(&around.box, &box.box);
		merge_srid(&around, &box);
		around.is_on_cast |= box.is_on_cast;
	}
	if (around.srid == MIXED_SRIDS)
		return;
	window = palloc0(sizeof(Window));
	window->shape = window_box_constant(&around.box, around.srid);
	window->flags = (around.has_srid ? WINDOW_CHECKS_SRID : 0) |
					(around.is_on_cast ? WINDOW_ON_CAST : 0);
	search->windows = lappend(search->windows, window);
}

static void
search_conditions(WindowSearch *search, Node *conditions)
{
	Window *window;
	ListCell *cell;

	check_stack_depth();
	if (conditions == NULL)
		return;
	if (IsA(conditions, List) || is_andclause(conditions))
	{
		foreach(cell, IsA(conditions, List) ? (List *) conditions
											: ((BoolExpr *) conditions)->args)
			search_conditions(search, lfirst(cell));
	}
	else if (is_orclause(conditions))
		search_alternatives(search, ((BoolExpr *) conditions)->args);
	else if ((window = window_in_clause(conditions, search->relid,
										search->column)) &&
			 !contain_var_clause((Node *) window->shape) &&
			 !contain_var_clause((Node *) window->distance))
		search->windows = lappend(search->windows, window);
}

/*
 * Collect the windows from the conditions that discard the relation's rows.
 * Returns whether conditions above this node do so too: they do not if the
 * relation is elsewhere, or if an outer join here could put nulls in its place.
 */
static bool
search_join_tree(WindowSearch *search, Node *node)
{
	JoinExpr *join = (JoinExpr *) node;
	bool is_left;
	bool is_right;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == search->relid;
	if (IsA(node, FromExpr))
	{
		foreach(cell, ((FromExpr *) node)->fromlist)
		{
			if (!search_join_tree(search, lfirst(cell)))
				continue;
			search_conditions(search, ((FromExpr *) node)->quals);
			return true;
		}
		return false;
	}

	is_left = search_join_tree(search, join->larg);
	is_right = !is_left && search_join_tree(search, join->rarg);
	switch (join->jointype)
	{
		case JOIN_INNER:
		case JOIN_SEMI:
			if (is_left || is_right)
				search_conditions(search, join->quals);
			return is_left || is_right;
		case JOIN_LEFT:
		case JOIN_ANTI:
			if (is_right)
				search_conditions(search, join->quals);
			return is_left;
		case JOIN_RIGHT:
			if (is_left)
				search_conditions(search, join->quals);
			return is_right;
		default:
			return false;
	}
}

/*
 * Find the Windows on a column that stay the same for a whole scan of its
 * relation, and outside of which its rows make no difference to the query's
 * result.  "relid" is the relation's index in the query's range table.
 */
List *
window_find_fixed(Query *query, int relid, AttrNumber column)
{
	WindowSearch search = {relid, column, NIL};

	search_join_tree(&search, (Node *) query->jointree);
	return best_windows(&search);
}

/*
 * Like window_find_fixed(), among conditions that all of the relation's rows
 * must meet.
 */
List *
window_find_among(List *clauses, int relid, AttrNumber column)
{
	WindowSearch search = {relid, column, NIL};

	search_conditions(&search, (Node *) clauses);
	return best_windows(&search);
}

/* Half the perimeter, or less than that of any box if there is none. */
static double
window_size(const WindowBox *window)
{
	return window->kind == WINDOW_NULL || window->kind == WINDOW_EMPTY
			   ? -1
			   : (window->box.xmax - window->box.xmin) +
					 (window->box.ymax - window->box.ymin);
}

/*
 * Find the smallest box among the Windows that are constant.  Returns false if
 * none is.  The boxes cannot be intersected, because a long line can touch two
 * that are far apart.  The result demands the SRIDs of them all.
 */
bool
window_narrowest_constant(List *windows, WindowBox *box)
{
	WindowBox all = {0};
	bool found = false;
	ListCell *cell;

	foreach(cell, windows)
	{
		const Window *window = lfirst(cell);
		Const *shape = (Const *) window->shape;
		Const *distance = (Const *) window->distance;
		WindowBox candidate;

		if (!IsA(shape, Const) || (distance && !IsA(distance, Const)))
			continue;
		candidate =
			window_value(window->flags,
						 (NullableDatum){shape->constvalue, shape->constisnull},
						 distance ? (NullableDatum){distance->constvalue,
													distance->constisnull}
								  : NO_DISTANCE);
		if (!found || window_size(&candidate) < window_size(box))
			*box = candidate;
		merge_srid(&all, &candidate);
		merge_srid(box, &all);
		found = true;
	}
	return found;
}
