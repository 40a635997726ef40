/*
 * paths.c
 *		Offering a GridCells node, which runs a stand-in's plan on other cells.
 *
 * Each path of the stand-in becomes a path of the table.  It was costed as if
 * the table were one cell, so only the work of opening the cells is added.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/tsmapi.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/custom_scan.h"
#include "convert/routing/routing.h"
#include "planner/planner.h"

/* To lock a cell and start a scan of it. */
#define CELL_START_COST (400 * cpu_tuple_cost)

/* How many rows are fetched by key, each from another cell, at that cost. */
#define FETCHES_PER_CELL_START 4

/* How many cells a search for the nearest rows is expected to open. */
#define NEAREST_CELLS 2

/* What a path is made of. */
typedef struct CellsOffer
{
	PlannerInfo *root;
	RelOptInfo *rel;
	const GridRel *state;
	Derived *table;
	Path *input; /* the stand-in's */
	PathTarget *columns;
	KeyConditions keys;
	List *key_policies; /* that any search of the keys must test */
	Oid telling_index;	/* that the input scans, if any */
	const Window *window;
	List *id_tests;
	Expr *cursor_name;
	double cells; /* that it is expected to open */
	List *pathkeys;
	List *order;
	Expr *origin; /* the shape by whose distance it is ordered, or NULL */
} CellsOffer;

static bool
searches_keys(const CellsOffer *offer)
{
	return offer->keys.tests != NIL || OidIsValid(offer->telling_index);
}

static CustomPath *
make_path(const CellsOffer *offer)
{
	CustomPath *scan = makeNode(CustomPath);
	const Path *input = offer->input;
	const Window *window = offer->window;
	Oid parent = offer->root->simple_rte_array[offer->rel->relid]->relid;
	Cost opening = offer->cells * CELL_START_COST;
	List *window_values = window ? list_make1(window->shape) : NIL;
	List *policies = searches_keys(offer) ? offer->key_policies : NIL;

	if (window && window->distance)
		window_values = lappend(window_values, window->distance);

	scan->path = *input;
	scan->path.type = T_CustomPath;
	scan->path.pathtype = T_CustomScan;
	scan->path.parent = offer->rel;
	scan->path.pathtarget = offer->rel->reltarget;
	scan->path.param_info = get_baserel_parampathinfo(offer->root, offer->rel,
													  PATH_REQ_OUTER(input));
	scan->path.parallel_safe &=
		offer->rel->consider_parallel &&
		(policies == NIL ||
		 is_parallel_safe(offer->root,
						  (Node *) offer->state->policies.conditions));
	scan->path.pathkeys = offer->pathkeys;
	scan->path.startup_cost += offer->order ? opening : CELL_START_COST;
	scan->path.total_cost += opening + input->rows * cpu_operator_cost;
	scan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	if (input->pathtype == T_SeqScan)
		scan->flags |= CUSTOMPATH_SUPPORT_BACKWARD_SCAN;
	scan->custom_paths = list_make1(offer->input);
	scan->custom_private = list_make3(
		list_make5(list_make1_oid(parent), offer->keys.tests, offer->order,
				   makeInteger(window ? window->flags : 0),
				   makeBoolean(OidIsValid(offer->telling_index))),
		lappend(list_make5(offer->keys.values,
						   offer->origin ? list_make1(offer->origin) : NIL,
						   window_values, offer->id_tests,
						   offer->cursor_name ? list_make1(offer->cursor_name)
											  : NIL),
				policies),
		make_tlist_from_pathtarget(offer->columns));
	scan->methods = &cells_path_methods;
	return scan;
}

/*
 * The same for a table that the statement writes.  Its own columns for the
 * rows' identity are placeholders that only an Append can fill.  So the node
 * yields the stand-in's columns, below an Append that does not reach the final
 * plan.
 */
static Path *
make_written_path(CellsOffer offer)
{
	Path *scan;

	offer.columns = offer.input->parent->reltarget;
	scan = &make_path(&offer)->path;
	scan->parent = offer.input->parent;
	scan->pathtarget = offer.columns;
	scan->param_info = offer.input->param_info;
	return (Path *) create_append_path(offer.root, offer.rel, list_make1(scan),
									   NIL, NIL, PATH_REQ_OUTER(scan), 0, false,
									   -1);
}

static List *
conditions_of(const CellsOffer *offer)
{
	ParamPathInfo *join = get_baserel_parampathinfo(
		offer->root, offer->rel, PATH_REQ_OUTER(offer->input));

	return list_concat_copy(offer->rel->baserestrictinfo,
							join ? join->ppi_clauses : NIL);
}

/* Let the keys table name the cells, if the path's conditions allow that. */
static bool
choose_keys(CellsOffer *offer)
{
	KeyConditions keys = key_conditions_among(offer->root, offer->rel->relid,
											  conditions_of(offer));
	KeyLookup *search;
	bool can_serve;

	if (offer->state->policies.forbid_search ||
		!(search =
			  key_search_begin(offer->table, keys.tests, offer->telling_index)))
		return false;
	can_serve = OidIsValid(offer->telling_index)
					? (search->key_count > 0 || offer->pathkeys != NIL) &&
						  !key_search_finds_nulls(search)
					: !key_search_is_futile(search, offer->root, offer->rel,
											keys.sources);
	key_search_end(search);
	if (!can_serve)
		return false;
	offer->keys = keys;
	offer->cells = Min(offer->cells, offer->input->rows);
	return true;
}

/* Expect to open as large a share of the cells as these conditions leave. */
static void
expect_share(CellsOffer *offer, List *conditions)
{
	offer->cells =
		1 + (offer->cells - 1) * clauselist_selectivity(offer->root, conditions,
														(int) offer->rel->relid,
														JOIN_INNER, NULL);
}

/* Let a window name the cells.  Each row must be in just one. */
static void
choose_window(CellsOffer *offer)
{
	List *conditions = conditions_of(offer);
	ListCell *cell;

	foreach(cell, conditions)
	{
		RestrictInfo *condition = lfirst(cell);
		List *around_or = is_orclause(condition->clause)
							  ? window_find_among(list_make1(condition->clause),
												  (int) offer->rel->relid,
												  offer->state->geom_column)
							  : NIL;
		Window *window = around_or ? linitial(around_or)
								   : join_window(offer->root, offer->rel,
												 offer->state, condition);

		if (window && (!(window->flags & WINDOW_ON_CAST) ||
					   grid_bounds_casts(offer->table)))
		{
			offer->window = window;
			expect_share(offer, list_make1(condition));
			return;
		}
	}
}

/* The query's WHERE CURRENT OF, if it has that for a relation. */
static CurrentOfExpr *
find_current_of(const PlannerInfo *root, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, root->parse->resultRelation == (int) rel->relid
					  ? castNode(List, root->parse->jointree->quals)
					  : NIL)
	{
		if (IsA(lfirst(cell), CurrentOfExpr))
			return lfirst(cell);
	}
	return NULL;
}

/* Let a cursor name the cell.  PL/pgSQL has its name in a parameter. */
static void
choose_cursor(CellsOffer *offer, const CurrentOfExpr *cursor)
{
	Param *name = makeNode(Param);

	name->paramkind = PARAM_EXTERN;
	name->paramid = cursor->cursor_param;
	name->paramtype = REFCURSOROID;
	name->paramtypmod = name->location = -1;
	offer->cursor_name =
		cursor->cursor_name
			? (Expr *) makeConst(REFCURSOROID, -1, InvalidOid, -1,
								 CStringGetTextDatum(cursor->cursor_name),
								 false, false)
			: (Expr *) name;
	offer->cells = 1;
}

static Node *
replace_cell_id(Node *node, const RelOptInfo *rel)
{
	if (node == NULL)
		return NULL;
	if (!IsA(node, Var) || ((Var *) node)->varno != (int) rel->relid)
		return expression_tree_mutator(node, replace_cell_id, (void *) rel);
	return (Node *) make_supplied_value(INT4OID);
}

/*
 * Let the conditions on cell_id alone name the cells.  They meet the ids of
 * empty cells too, so they must be leakproof, which rules out errors.
 */
static void
choose_ids(CellsOffer *offer)
{
	RelOptInfo *rel = offer->rel;
	Bitmapset *only_id = bms_make_singleton(
		get_attnum(derived_part(offer->table, CELLS_PART), CELL_ID_COLUMN) -
		FirstLowInvalidHeapAttributeNumber);
	List *conditions = conditions_of(offer);
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, conditions)
	{
		Node *clause = (Node *) lfirst_node(RestrictInfo, cell)->clause;
		Bitmapset *columns = NULL;

		pull_varattnos(clause, rel->relid, &columns);
		if (!bms_equal(columns, only_id) || contain_leaked_vars(clause) ||
			contain_volatile_functions(clause) || contain_subplans(clause))
			continue;
		chosen = lappend(chosen, lfirst(cell));
		offer->id_tests =
			lappend(offer->id_tests, replace_cell_id(clause, rel));
	}
	expect_share(offer, chosen);
}

static EquivalenceMember *
member_of(const PathKey *key, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach(cell, key->pk_eclass->ec_members)
	{
		if (bms_equal(((EquivalenceMember *) lfirst(cell))->em_relids,
					  rel->relids))
			return lfirst(cell);
	}
	return NULL;
}

/* Take on as much of the query's order as the stand-in's path has. */
static void
choose_order(CellsOffer *offer)
{
	ListCell *own;
	ListCell *wanted;

	offer->columns = copy_pathtarget(offer->columns);
	forboth(own, offer->input->pathkeys, wanted, offer->root->query_pathkeys)
	{
		PathKey *key = lfirst(own);
		EquivalenceMember *member =
			key == lfirst(wanted) ? member_of(key, offer->rel) : NULL;
		Oid ordering;

		if (member == NULL || offer->origin)
			break;
		ordering = pathkey_operator(key, member->em_datatype);
		if (offer->order == NIL && ordering == Float8LessOperator &&
			!key->pk_nulls_first && !offer->state->storage->holds_copies)
			offer->origin = nearest_cells_origin(
				offer->table, offer->state->geom_column, member->em_expr);
		offer->order = lappend(
			offer->order,
			list_make4_oid(list_length(offer->columns->exprs), ordering,
						   key->pk_eclass->ec_collation, key->pk_nulls_first));
		offer->pathkeys = lappend(offer->pathkeys, key);
		add_column_to_pathtarget(offer->columns, member->em_expr, 0);
	}
}

/* A merge in a key's order opens only the cells of the keys that it passes. */
static void
expect_first_keys(CellsOffer *offer)
{
	PlannerInfo *root = offer->root;
	RelOptInfo *rel = offer->rel;
	Relation parent;
	KeyLookup *search;

	/* A join may need any number of rows to fill its LIMIT. */
	if (root->limit_tuples < 0 ||
		bms_membership(root->all_baserels) != BMS_SINGLETON)
		return;
	parent = table_open(root->simple_rte_array[rel->relid]->relid, NoLock);
	search = find_ordered_keys(offer->table, parent, NULL,
							   offer->columns->exprs, offer->order);
	table_close(parent, NoLock);
	if (search == NULL)
		return;
	key_search_end(search);
	offer->cells = Min(offer->cells,
					   root->limit_tuples * rel->tuples / offer->input->rows);
}

/*
 * A merge of many cells starts the plan of each several times.  So without a
 * LIMIT a sort does better, except by distance, where few cells are under way
 * at once.
 */
static void
add_ordered_path(CellsOffer offer)
{
	PlannerInfo *root = offer.root;
	RelOptInfo *stand_in = offer.input->parent;
	PathTarget *columns;

	if (offer.input->param_info ||
		contain_volatile_functions((Node *) offer.rel->baserestrictinfo))
		return;
	choose_order(&offer);
	if (offer.order == NIL || (!offer.origin && root->tuple_fraction < 1 &&
							   root->parse->limitCount == NULL))
		return;
	if (offer.origin)
		offer.cells = Min(offer.cells, NEAREST_CELLS);
	else
		expect_first_keys(&offer);
	columns = copy_pathtarget(offer.columns);
	columns->exprs = (List *) adjust_appendrel_attrs(
		root, (Node *) columns->exprs, 1,
		&root->append_rel_array[stand_in->relid]);
	offer.input =
		(Path *) create_projection_path(root, stand_in, offer.input, columns);
	add_path(offer.rel, &make_path(&offer)->path);
}

/* Roughly how many of the table's pages a path reads. */
static double
pages_read(const CellsOffer *offer)
{
	const Path *input = offer->input;
	double pages = input->parent->pages * offer->cells / offer->rel->nparts;

	return input->pathtype == T_SeqScan
			   ? pages
			   : Min(pages, input->total_cost / Max(random_page_cost, 1));
}

/* Parallel workers take the cells in turn. */
static void
add_shared_path(const CellsOffer *offer)
{
	int workers = compute_parallel_worker(offer->rel, pages_read(offer), -1,
										  max_parallel_workers_per_gather);
	Path *path = &make_path(offer)->path;
	double divisor = workers;

	if (workers == 0 || !path->parallel_safe || path->param_info)
		return;

	/* The leader's part, as in the server's get_parallel_divisor(). */
	if (parallel_leader_participation)
		divisor += Max(1 - 0.3 * workers, 0);
	path->parallel_aware = true;
	path->parallel_workers = workers;
	path->rows = clamp_row_est(path->rows / divisor);
	path->total_cost =
		path->startup_cost + (path->total_cost - path->startup_cost) / divisor;
	add_partial_path(offer->rel, path);
}

/* Add the paths of an offer whose cells have been chosen. */
static void
add_paths(CellsOffer offer)
{
	PlannerInfo *root = offer.root;
	RelOptInfo *rel = offer.rel;
	TableSampleClause *sample = root->simple_rte_array[rel->relid]->tablesample;

	if (root->parse->resultRelation == (int) rel->relid)
		add_path(rel, make_written_path(offer));

	/* A cell that is opened again would give another sample. */
	else if (sample &&
			 (sample->repeatable == NULL ||
			  !GetTsmRoutine(sample->tsmhandler)->repeatable_across_scans))
		add_path(rel,
				 &create_material_path(rel, &make_path(&offer)->path)->path);
	else
	{
		add_path(rel, &make_path(&offer)->path);
		if (offer.input->pathkeys && !OidIsValid(offer.telling_index))
			add_ordered_path(offer);
		if (!searches_keys(&offer))
			add_shared_path(&offer);
	}
}

static bool
has_window(CellsOffer offer)
{
	choose_window(&offer);
	return offer.window != NULL;
}

/*
 * Offer to fetch by key what a scan of a telling index would have found, and
 * in its order.  Under a policy, a window's path is costed as if it read every
 * row.  So many keys give way to a window whatever their cost, and however few
 * of them the policies are guessed to pass.
 */
static void
add_fetch_paths(const CellsOffer *blank, IndexOptInfo *index)
{
	List *inputs = telling_index_paths(blank->root, index->rel, index);
	Selectivity visible =
		clauselist_selectivity(blank->root, blank->state->policies.conditions,
							   (int) blank->rel->relid, JOIN_INNER, NULL);
	ListCell *cell;

	foreach(cell, inputs)
	{
		CellsOffer offer = *blank;
		double keys;
		double starts;

		offer.input = lfirst(cell);
		offer.telling_index = index->indexoid;
		if (offer.input->param_info == NULL &&
			pathkeys_contained_in(blank->root->query_pathkeys,
								  offer.input->pathkeys))
			offer.pathkeys = blank->root->query_pathkeys;
		if (offer.input->pathtype != T_IndexScan || !choose_keys(&offer))
			continue;
		keys = ((IndexPath *) offer.input)->indexselectivity * index->tuples;
		starts =
			Max(keys * visible, offer.input->rows) / FETCHES_PER_CELL_START;
		offer.cells = Max(offer.cells, starts);
		if (keys <= blank->cells * FETCHES_PER_CELL_START || !has_window(offer))
			add_paths(offer);
	}
}

/*
 * A path that runs one of a converted table's stand-in, in no order, on the
 * cells that the conditions of "rel" leave.  It is not added to the relation.
 * No policy may hide rows.
 */
Path *
make_cells_path(PlannerInfo *root, RelOptInfo *rel, const GridRel *state,
				Path *input)
{
	CellsOffer offer = {.root = root,
						.rel = rel,
						.state = state,
						.table = state->grid,
						.input = input,
						.columns = rel->reltarget,
						.cells = state->storage->partitions(state->grid).count};

	Assert(state->policies.conditions == NIL);
	if (!choose_keys(&offer))
		choose_window(&offer);
	return &make_path(&offer)->path;
}

/*
 * Called when a table with a stand-in has its Append paths, and "nparts" is the
 * number of its cells.  Replace those by GridCells paths.
 */
void
use_cells_paths(PlannerInfo *root, RelOptInfo *rel, const GridRel *state)
{
	const CurrentOfExpr *cursor = find_current_of(root, rel);
	CellsOffer blank = {.root = root,
						.rel = rel,
						.state = state,
						.table = state->grid,
						.columns = rel->reltarget,
						.cells = rel->nparts};
	ListCell *cell;

	if (state->policies.conditions != NIL)
		blank.key_policies =
			key_policies_on_keys(root, rel->relid, state->grid);
	rel->pathlist = rel->partial_pathlist = NIL;
	foreach(cell, rel->part_rels[0]->pathlist)
	{
		CellsOffer offer = blank;

		offer.input = lfirst(cell);
		if (cursor)
			choose_cursor(&offer, cursor);
		else if (state->shows_copies)
			choose_ids(&offer);
		else if (!state->storage->holds_copies && !choose_keys(&offer))
			choose_window(&offer);
		add_paths(offer);
	}
	if (cursor || root->simple_rte_array[rel->relid]->tablesample)
		return;
	foreach(cell, state->telling_indexes)
		add_fetch_paths(&blank, lfirst(cell));
}
