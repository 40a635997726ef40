/*
 * prune.c
 *		Leaving out the cells that a query on a grid's view does not need.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "planner/planner.h"

typedef struct MarkerSearch
{
	int relid;
	FuncExpr *marker;
} MarkerSearch;

/* The view's condition.  Where the planner leaves it alone, it is as right. */
PG_FUNCTION_INFO_V1(gridindex_each_row_once);
Datum
gridindex_each_row_once(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(PG_GETARG_BOOL(0) && PG_GETARG_BOOL(1));
}

static bool
is_flag_of(Node *argument, int relid)
{
	return IsA(argument, Var) && ((Var *) argument)->varno == relid;
}

static bool
find_marker(Node *node, MarkerSearch *search)
{
	FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return false;
	if (IsA(node, List) || IsA(node, FromExpr) || IsA(node, JoinExpr))
		return expression_tree_walker(node, find_marker, search);
	if (!IsA(call, FuncExpr) || list_length(call->args) != 2 ||
		!is_flag_of(linitial(call->args), search->relid) ||
		!is_flag_of(lsecond(call->args), search->relid) ||
		get_func_namespace(call->funcid) != internal_schema() ||
		strcmp(get_func_name(call->funcid), EACH_ROW_ONCE) != 0)
		return false;
	search->marker = call;
	return true;
}

/* At the level of the user's conditions, so that those may use an index. */
static RestrictInfo *
restriction(PlannerInfo *root, Expr *clause)
{
	RestrictInfo *info = make_simple_restrictinfo(root, clause);

	info->security_level = root->qual_security_level;
	return info;
}

static Expr *
cell_id_is_any_of(int relid, Oid cells, List *visits)
{
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	Datum *ids = palloc(list_length(visits) * sizeof(Datum));
	ArrayType *array;
	ListCell *cell;

	foreach(cell, visits)
		ids[foreach_current_index(cell)] =
			Int32GetDatum(((CellVisit *) lfirst(cell))->cell);
	array = construct_array(ids, list_length(visits), INT4OID, sizeof(int32),
							true, TYPALIGN_INT);

	test->opno = Int4EqualOperator;
	test->opfuncid = F_INT4EQ;
	test->useOr = true;
	test->args = list_make2(makeVar(relid, get_attnum(cells, CELL_ID_COLUMN),
									INT4OID, -1, InvalidOid, 0),
							makeConst(INT4ARRAYOID, -1, InvalidOid, -1,
									  PointerGetDatum(array), false, false));
	test->location = -1;
	return (Expr *) test;
}

/*
 * Called before the query's conditions are sorted out and the partitions are
 * expanded.  Returns NULL unless the query reads the cells through the view.
 */
GridRel *
prune_grid(PlannerInfo *root, RelOptInfo *rel, Derived *grid)
{
	Oid cells = derived_part(grid, CELLS_PART);
	MarkerSearch search = {(int) rel->relid, NULL};
	WindowBox window = {WINDOW_NULL, EMPTY_RECT};
	GridRel *state;
	List *windows = NIL;

	if (!find_marker((Node *) root->parse->jointree, &search))
		return NULL;
	state = palloc0(sizeof(GridRel));
	state->grid = grid;
	state->marker = search.marker;
	state->geom_column = get_attnum(cells, grid_geom_column(grid));

	if (enable_pruning)
		windows =
			find_fixed_windows(root->parse, search.relid, state->geom_column);
	if (windows == NIL)
		return state;
	if (!narrowest_constant_window(windows, &window))
	{
		if (rechecks_rows(root))
			return state;

		/* GridScan will take the place of the one cell that this leaves. */
		state->late_window = linitial(windows);
	}
	state->has_boxless_window =
		window.kind == WINDOW_EMPTY || window.kind == WINDOW_UNBOUNDED;
	state->visits = grid_visits(grid, &window);
	rel->baserestrictinfo = list_make1(restriction(
		root, cell_id_is_any_of(search.relid, cells, state->visits)));
	return state;
}

/* Without the key condition, which came first, and the view's. */
static List *
users_conditions(RelOptInfo *rel, const GridRel *state)
{
	List *conditions = NIL;
	ListCell *cell;

	for_each_from(cell, rel->baserestrictinfo, state->visits ? 1 : 0)
	{
		if (!equal(lfirst_node(RestrictInfo, cell)->clause, state->marker))
			conditions = lappend(conditions, lfirst(cell));
	}
	if (list_length(conditions) + (state->visits ? 1 : 0) ==
		list_length(rel->baserestrictinfo))
		elog(ERROR, "the condition of a grid's view is not a restriction");
	return conditions;
}

static const CellVisit *
visit_of(const GridRel *state, Oid table)
{
	static const CellVisit homes_only = {.needs_starts_x = true,
										 .needs_starts_y = true};
	ListCell *cell;

	foreach(cell, state->visits)
	{
		if (((CellVisit *) lfirst(cell))->table == table)
			return lfirst(cell);
	}
	return state->visits ? NULL : &homes_only;
}

/* Called just before a cell takes its restrictions from the parent's. */
void
restrict_cell(PlannerInfo *root, RelOptInfo *rel, GridRel *state,
			  RelOptInfo *cell, Oid table)
{
	const CellVisit *visit = visit_of(state, table);
	List *tests = NIL;

	if (!state->has_conditions)
		state->conditions = users_conditions(rel, state);
	state->has_conditions = true;

	/* For such a window, PostGIS's index disagrees with its functions. */
	if (state->has_boxless_window)
		cell->indexlist = NIL;

	/*
	 * With enable_partition_pruning off, the other cells come here too.  A bare
	 * false, if left on the parent by the last of them, would exclude it too.
	 */
	if (visit == NULL)
		tests = list_make1(restriction(
			root, make_notclause((Expr *) makeBoolConst(true, false))));
	if (visit && visit->needs_starts_x)
		tests =
			lappend(tests, restriction(root, linitial(state->marker->args)));
	if (visit && visit->needs_starts_y)
		tests = lappend(tests, restriction(root, lsecond(state->marker->args)));
	rel->baserestrictinfo = list_concat(tests, state->conditions);
}

static void
scale_rows(List *paths, double factor)
{
	ListCell *cell;

	foreach(cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL)
			path->rows = clamp_row_est(path->rows * factor);
	}
}

/*
 * The planner offers workers for any partition, however small.  Hold the cells
 * that a window reads to the size that it would ask of one table.
 */
static bool
is_worth_workers(const RelOptInfo *rel, const GridRel *state)
{
	double share_read = state->visits ? rel->rows / rel->tuples : 1;

	return state->pages * share_read >= min_parallel_table_scan_size;
}

static void
add_shortcuts(PlannerInfo *root, const RelOptInfo *rel, const GridRel *state)
{
	Oid boxless = grid_cell_table(state->grid, BOXLESS_CELL);
	const char *column = grid_geom_column(state->grid);

	for (int i = -1; (i = bms_next_member(rel->live_parts, i)) >= 0;)
	{
		RelOptInfo *cell = rel->part_rels[i];
		Oid table = root->simple_rte_array[cell->relid]->relid;

		if (table != boxless && grid_layout(state->grid))
			add_interior_shortcuts(cell, get_attnum(table, column),
								   grid_layout(state->grid)->srid);
	}
}

/* Called when the parent has its Append paths. */
void
finish_grid_paths(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	double sum_of_cells = rel->rows;

	if (!state->has_conditions || IS_DUMMY_REL(rel))
		return;
	rel->baserestrictinfo = state->conditions;
	estimate_grid_rows(root, rel, state);
	scale_rows(rel->pathlist, rel->rows / sum_of_cells);
	scale_rows(rel->partial_pathlist, rel->rows / sum_of_cells);
	if (!is_worth_workers(rel, state))
		rel->partial_pathlist = NIL;
	if (state->visits)
		add_shortcuts(root, rel, state);
	if (enable_pruning && !rechecks_rows(root))
		add_grid_scan_paths(root, rel, state);

	/* Keep the planner from making the paths anew out of the cells'. */
	rel->nparts = 0;
}
