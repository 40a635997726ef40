/*
 * prune.c
 *		Leaving out the cells that a query does not need.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/extension.h"
#include "convert/routing/routing.h"
#include "geometry/geography.h"
#include "geometry/postgis.h"
#include "planner/planner.h"

/* A row's header and line pointer. */
#define ROW_OVERHEAD_BYTES 28

/* The least radius for which PostGIS widens a geography's box far enough. */
#define INDEX_LEAST_RADIUS 6.31e6

/* A window that needs at most one of this many cells is left to one process. */
#define CELLS_PER_SMALL_WINDOW 8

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
		call->funcid != internal_function(EACH_ROW_ONCE))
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

/* Have the server open only the partitions that hold these keys. */
static void
restrict_key(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	Datum *keys = palloc(list_length(state->visits) * sizeof(Datum));
	PartitionScheme scheme = rel->part_scheme;
	Oid type = scheme->partopcintype[0];
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
	ArrayType *array;
	ListCell *cell;

	foreach(cell, state->visits)
		keys[foreach_current_index(cell)] = ((CellVisit *) lfirst(cell))->key;
	array = construct_array(keys, list_length(state->visits), type,
							scheme->parttyplen[0], scheme->parttypbyval[0],
							type == INT8OID ? TYPALIGN_DOUBLE : TYPALIGN_INT);

	test->opno = get_opfamily_member(scheme->partopfamily[0], type, type,
									 BTEqualStrategyNumber);
	test->opfuncid = get_opcode(test->opno);
	test->useOr = true;
	test->args = list_make2(linitial(rel->partexprs[0]),
							makeConst(get_array_type(type), -1, InvalidOid, -1,
									  PointerGetDatum(array), false, false));
	test->location = -1;
	state->key_condition = restriction(root, (Expr *) test);
	rel->baserestrictinfo = list_make1(state->key_condition);
}

/* For such a window, PostGIS's index disagrees with its functions. */
static bool
is_boxless(const WindowBox *window)
{
	return window->kind == WINDOW_EMPTY || window->kind == WINDOW_UNBOUNDED;
}

/* It does so too for a distance on a globe that is smaller than the Earth. */
static bool
is_on_small_globe(const GridRel *state, Oid table, const WindowedRows *rows)
{
	return rows->has_srid && rows->srid != DEFAULT_SRID && rows->srid != 0 &&
		   postgis_is_geography(get_atttype(table, state->geom_column)) &&
		   geography_spheroid(rows->srid, true)->least_radius <
			   INDEX_LEAST_RADIUS;
}

/* The condition "column && box", as an operator that an index can serve. */
static Expr *
column_meets_box(PlannerInfo *root, const RelOptInfo *rel, const GridRel *state,
				 const Rect *box)
{
	Oid geometry = postgis_geometry_type();
	Oid family = get_opclass_family(GetDefaultOpClass(geometry, GIST_AM_OID));
	Var *column = makeVar((int) rel->relid, state->geom_column, InvalidOid, -1,
						  InvalidOid, 0);
	Expr *test;

	get_atttypetypmodcoll(root->simple_rte_array[rel->relid]->relid,
						  state->geom_column, &column->vartype,
						  &column->vartypmod, &column->varcollid);
	test = make_opclause(get_opfamily_member(family, geometry, geometry,
											 RTOverlapStrategyNumber),
						 BOOLOID, false, (Expr *) column,
						 window_box_constant(box, 0), InvalidOid, InvalidOid);
	set_opfuncid((OpExpr *) test);
	return test;
}

static bool
joins_nothing(const FromExpr *from)
{
	const Node *item =
		list_length(from->fromlist) == 1 ? linitial(from->fromlist) : NULL;

	return item &&
		   (IsA(item, RangeTblRef) ||
			(IsA(item, FromExpr) && joins_nothing((const FromExpr *) item)));
}

/* What the query sorts by first, if it wants only its first rows; or NULL. */
static Node *
limited_sort_key(const Query *query)
{
	return query->sortClause && query->limitCount
			   ? get_sortgroupclause_expr(linitial(query->sortClause),
										  query->targetList)
			   : NULL;
}

/* Do its conditions or that key use a column of an index, besides the shape? */
static bool
may_search_other_index(PlannerInfo *root, const RelOptInfo *rel,
					   const GridRel *state)
{
	Relation table = table_open(state->grid->source, NoLock);
	Bitmapset *indexed = RelationGetIndexAttrBitmap(table, INDEXED_COLUMNS);
	Bitmapset *used = NULL;

	table_close(table, NoLock);
	pull_varattnos((Node *) root->parse->jointree, rel->relid, &used);
	pull_varattnos(limited_sort_key(root->parse), rel->relid, &used);
	return bms_overlap(
		indexed, bms_del_member(used, state->geom_column -
										  FirstLowInvalidHeapAttributeNumber));
}

/*
 * A GridScan reads a converted table's window faster than the server's scans,
 * and spares planning the cells.  But it searches no other index, gives no
 * order and has no workers, so the query must have no use for those.  And a
 * join gets a better estimate from the statistics of the cells.
 */
static bool
grid_scan_is_better(PlannerInfo *root, const RelOptInfo *rel,
					const GridRel *state, List *windows)
{
	return !state->storage->holds_copies && !state->avoids_indexes &&
		   list_length(windows) == 1 && grid_scan_decides(linitial(windows)) &&
		   (list_length(state->visits) - 1) * CELLS_PER_SMALL_WINDOW <=
			   rel->nparts &&
		   root->parse->sortClause == NIL &&
		   joins_nothing(root->parse->jointree) &&
		   !may_search_other_index(root, rel, state);
}

/*
 * Might a converted table's stand-in get by with a few of a window's rows, all
 * of which a GridScan would read?  A subquery whose window changes gains more
 * from the GridProbe on top of a GridScan, unless it wants the nearest rows.
 */
static bool
stand_in_may_read_less(PlannerInfo *root, const RelOptInfo *rel,
					   const GridRel *state, bool is_constant)
{
	Node *key = limited_sort_key(root->parse);

	if (state->storage->holds_copies || state->avoids_indexes)
		return false;
	if (key && bms_equal(pull_varnos(root, key), rel->relids) &&
		nearest_cells_origin(state->grid, state->geom_column, (Expr *) key))
		return true;
	return (is_constant || root->parent_root == NULL) &&
		   may_search_other_index(root, rel, state);
}

/* Decide whether the windows prune now, by a GridScan, or not at all. */
static void
choose_cells(PlannerInfo *root, RelOptInfo *rel, GridRel *state, List *windows)
{
	const WindowBox nowhere = {.kind = WINDOW_NULL, .box = EMPTY_RECT};
	WindowBox window = nowhere;
	WindowedRows rows;

	if (windows == NIL)
		return;

	/* Either all of the windows are on a cast, or none is. */
	if ((((Window *) linitial(windows))->flags & WINDOW_ON_CAST) &&
		!grid_bounds_casts(state->grid))
		return;
	rows = grid_windowed_rows(state->grid);
	state->avoids_indexes = is_on_small_globe(
		state, root->simple_rte_array[rel->relid]->relid, &rows);
	if (!window_narrowest_constant(windows, &window))
	{
		if (!grid_scan_can_serve(root, rel) ||
			!grid_scan_suits(state, linitial(windows)) ||
			stand_in_may_read_less(root, rel, state, false))
			return;

		/* GridScan will take the place of the one cell that this leaves. */
		state->late_window = linitial(windows);
	}
	window_allow_for(&window, &rows);
	state->avoids_indexes |= is_boxless(&window);
	state->visits = state->storage->visits(state->grid, &window);
	if (!state->late_window &&
		(!visits_fit_locks(rel, state) ||
		 grid_scan_is_better(root, rel, state, windows)) &&
		grid_scan_can_serve(root, rel) &&
		grid_scan_suits(state, linitial(windows)) &&
		!stand_in_may_read_less(root, rel, state, true))
	{
		state->late_window = linitial(windows);
		state->visits = state->storage->visits(state->grid, &nowhere);
	}
	else if (window.is_on_cast && window.kind == WINDOW_BOX)
		state->box_condition = column_meets_box(root, rel, state, &window.box);
}

/*
 * Might a GridCells node get by with a few of a converted table's cells, where
 * neither the server nor a GridScan would?  It can heed any window or a cursor,
 * stop after the first rows in some order, and use a key under a policy.
 */
static bool
may_skip_cells(PlannerInfo *root, const RelOptInfo *rel, const GridRel *state,
			   List *windows)
{
	return !state->storage->holds_copies &&
		   (windows != NIL || state->policies.conditions != NIL ||
			(root->parse->sortClause && root->parse->limitCount) ||
			!grid_scan_can_serve(root, rel));
}

/* Decide which cells the server gets to plan. */
static void
choose_planned_cells(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	List *windows = NIL;

	/* A branch of UNION ALL has no conditions yet. */
	if (rel->reloptkind == RELOPT_BASEREL && !state->shows_copies)
	{
		state->has_stand_in = state->is_by_key =
			!state->storage->holds_copies &&
			plan_stand_in_by_key(root, rel, state);
		if (state->is_by_key)
			return;
		windows = window_find_fixed(root->parse, (int) rel->relid,
									state->geom_column);
		choose_cells(root, rel, state, windows);
	}
	if (state->late_window)
		return;
	if (!needs_own_scans(state) &&
		(state->visits ? visits_fit_locks(rel, state)
					   : all_cells_fit_locks(rel, state) &&
							 !may_skip_cells(root, rel, state, windows)))
		return;
	if ((state->has_stand_in = plan_stand_in_for_all(root, rel, state)))
	{
		state->visits = NIL;
		state->box_condition = NULL;
	}
}

static int
count_indexes(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	int count = list_length(RelationGetIndexList(table));

	table_close(table, NoLock);
	return count;
}

/*
 * Called when the cells' parent is opened: before the query's conditions are
 * sorted out and the partitions are expanded.  Returns NULL to leave the
 * relation to the server.
 */
GridRel *
prune_grid(PlannerInfo *root, RelOptInfo *rel, Derived *grid)
{
	Oid parent = root->simple_rte_array[rel->relid]->relid;
	const CellStorage *storage = cell_storage(grid);
	MarkerSearch search = {(int) rel->relid, NULL};
	GridRel *state;

	if (storage->holds_copies && rel->reloptkind == RELOPT_BASEREL)
		find_marker((Node *) root->parse->jointree, &search);
	if (!enable_pruning && !search.marker)
		return NULL;
	Assert(storage->visits && storage->estimate_rows);
	state = palloc0(sizeof(GridRel));
	state->grid = grid;
	state->storage = storage;
	state->marker = search.marker;
	state->index_count = count_indexes(parent);
	state->geom_column = get_attnum(parent, grid_geom_column(grid));
	state->has_copies =
		search.marker && !holds_only_points(parent, state->geom_column);
	state->shows_copies = storage->holds_copies && !search.marker;
	if (!storage->holds_copies)
		state->policies = key_policies_of(root, rel->relid, grid);

	if (enable_pruning)
		choose_planned_cells(root, rel, state);
	if (state->visits)
		restrict_key(root, rel, state);
	if (state->visits && !state->late_window)
		charge_visits(rel, state);
	return state->shows_copies && !state->has_stand_in ? NULL : state;
}

/* Keep the parent's restrictions, without the key condition and the view's. */
static void
take_conditions(const RelOptInfo *rel, GridRel *state)
{
	bool has_marker = false;
	ListCell *cell;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst(cell);

		if (equal(condition->clause, state->marker))
			has_marker = true;
		else if (condition != state->key_condition)
			state->conditions = lappend(state->conditions, condition);
	}
	if (state->marker && !has_marker)
		elog(ERROR, "the condition of a grid's view is not a restriction");
	state->has_conditions = true;
}

static const CellVisit *
visit_of(const GridRel *state, Oid table)
{
	static const CellVisit homes_only = {.needs_starts_x = true,
										 .needs_starts_y = true};
	static const CellVisit every_row = {0};
	ListCell *cell;

	if (state->visits == NIL)
		return state->marker ? &homes_only : &every_row;
	foreach(cell, state->visits)
	{
		if (((CellVisit *) lfirst(cell))->table == table)
			return lfirst(cell);
	}
	return NULL;
}

/* Called just before a cell takes its restrictions from the parent's. */
void
restrict_cell(PlannerInfo *root, RelOptInfo *rel, GridRel *state,
			  RelOptInfo *cell, Oid table)
{
	const CellVisit *visit;
	List *tests = NIL;

	if (!state->has_conditions)
		take_conditions(rel, state);
	visit = visit_of(state, table);

	if (state->avoids_indexes)
		cell->indexlist = NIL;
	if (state->has_stand_in)
		stand_in_pose(root, state, cell);
	state->telling_indexes = withhold_telling_indexes(root, cell);

	/*
	 * With enable_partition_pruning off, the other cells come here too.  A bare
	 * false, if left on the parent by the last of them, would exclude it too.
	 */
	if (visit == NULL)
		tests = list_make1(restriction(
			root, make_notclause((Expr *) makeBoolConst(true, false))));
	if (visit && visit->needs_starts_x && state->has_copies)
		tests =
			lappend(tests, restriction(root, linitial(state->marker->args)));
	if (visit && visit->needs_starts_y && state->has_copies)
		tests = lappend(tests, restriction(root, lsecond(state->marker->args)));
	if (visit && state->box_condition &&
		(visit->cell != BOXLESS_CELL || !grid_has_strays(state->grid)))
		tests = lappend(tests, restriction(root, state->box_condition));
	rel->baserestrictinfo = list_concat(tests, state->conditions);
	if (state->hides_conditions)
	{
		state->hidden_conditions = rel->baserestrictinfo;
		rel->baserestrictinfo = NIL;
	}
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

/* Every cell but cell 0 holds only shapes with a box. */
static void
add_shortcuts(PlannerInfo *root, const RelOptInfo *rel, const GridRel *state)
{
	const CellVisit *first = linitial(state->visits);
	const char *column = grid_geom_column(state->grid);
	double drift = grid_leeway(state->grid).drift;
	int32 srid;

	if (!state->storage->sole_srid(state->grid, &srid))
		return;
	for (int i = -1; (i = bms_next_member(rel->live_parts, i)) >= 0;)
	{
		RelOptInfo *cell = rel->part_rels[i];
		Oid table = root->simple_rte_array[cell->relid]->relid;

		if (table != first->table || first->cell != BOXLESS_CELL)
			add_interior_shortcuts(cell, get_attnum(table, column), srid,
								   drift);
	}
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	int32 width = get_relation_data_width(
		root->simple_rte_array[rel->relid]->relid, NULL);
	double sum_of_cells = rel->rows;

	state->storage->estimate_rows(state->grid, root, rel,
								  state->late_window != NULL);
	rel->tuples = Max(rel->tuples, rel->rows);
	state->pages = rel->tuples * (width + ROW_OVERHEAD_BYTES) / BLCKSZ;

	/* With a late window, a GridScan replaces these paths. */
	if (!state->late_window && rel->rows != sum_of_cells)
	{
		scale_rows(rel->pathlist, rel->rows / sum_of_cells);
		scale_rows(rel->partial_pathlist, rel->rows / sum_of_cells);
	}
}

/* The stand-in was given the table's size, so the estimates stand. */
static void
finish_stand_in_paths(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	if (!IS_DUMMY_REL(rel))
		stand_in_finish(root, rel, state);
	if (!IS_DUMMY_REL(rel))
	{
		rel->tuples = rel->part_rels[0]->tuples;
		state->pages = rel->part_rels[0]->pages;
		rel->nparts = state->storage->partitions(state->grid).count;
		rel->baserestrictinfo = state->conditions;
		use_cells_paths(root, rel, state);
		if (rel->joininfo && !state->shows_copies &&
			grid_scan_can_serve(root, rel))
			add_grid_scan_paths(root, rel, state);
	}
	rel->nparts = 0;
}

/* Called when the parent has its Append paths. */
void
finish_grid_paths(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	if (state->has_stand_in)
	{
		finish_stand_in_paths(root, rel, state);
		return;
	}

	/* Constraints may exclude the one cell that stands in for a GridScan. */
	if (!state->has_conditions ||
		(IS_DUMMY_REL(rel) &&
		 (state->storage->holds_copies || !state->late_window)))
		return;
	rel->baserestrictinfo = state->conditions;
	estimate_size(root, rel, state);
	if (state->visits && !state->late_window)
		add_shortcuts(root, rel, state);
	if (state->late_window ||
		(enable_pruning && rel->joininfo && grid_scan_can_serve(root, rel)))
		add_grid_scan_paths(root, rel, state);

	/* With no window and no copies, it is like any partitioned table. */
	if (!state->marker && !state->visits)
		return;
	if (!state->late_window && !is_worth_workers(rel, state))
		rel->partial_pathlist = NIL;

	/* Keep the planner from making the paths anew out of the cells'. */
	rel->nparts = 0;
}
