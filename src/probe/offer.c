/*
 * offer.c
 *		What the planning of every GridProbe has in common.
 *
 * That is the columns of the scan tuple, the paths of the own plan and of the
 * source, and the estimates by which the node decides when to load.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "clauses/index_path.h"
#include "probe/offer.h"

static Path *
make_seqscan_path(PlannerInfo *root, RelOptInfo *rel)
{
	return create_seqscan_path(root, rel, NULL, 0);
}

static void *
flat_copy(const void *original, Size size)
{
	return memcpy(palloc(size), original, size);
}

/* A scan takes its conditions from its path's parent, so it gets a copy. */
RelOptInfo *
offer_restricted_copy(PlannerInfo *root, const RelOptInfo *original,
					  List *restrictions, PathTarget *target)
{
	RelOptInfo *rel = flat_copy(original, sizeof(RelOptInfo));

	rel->baserestrictinfo = restrictions;
	rel->reltarget = target;
	cost_qual_eval(&rel->baserestrictcost, restrictions, root);
	return rel;
}

/*
 * Is a path a GridScan?  Another extension's scan may not take its conditions
 * from its parent.
 */
bool
offer_is_grid_scan(const Path *path)
{
	return IsA(path, CustomPath) &&
		   strcmp(((const CustomPath *) path)->methods->CustomName,
				  "GridScan") == 0;
}

/*
 * Copy a scan, leaving out the conditions that our node checks.  Returns NULL
 * for a kind of path that we do not serve.
 */
Path *
offer_copy_scan(const ProbeOffer *offer, const Path *path)
{
	Path *own;

	switch (path->pathtype)
	{
		case T_SeqScan:
		case T_CteScan:
		case T_FunctionScan:
		case T_ValuesScan:
			own = flat_copy(path, sizeof(Path));
			break;
		case T_SubqueryScan:
			own = flat_copy(path, sizeof(SubqueryScanPath));
			break;
		case T_BitmapHeapScan:
			own = flat_copy(path, sizeof(BitmapHeapPath));
			break;
		case T_CustomScan:
			if (!offer_is_grid_scan(path))
				return NULL;
			own = flat_copy(path, sizeof(CustomPath));
			break;
		case T_IndexScan:
		{
			IndexPath *scan = flat_copy(path, sizeof(IndexPath));

			scan->indexinfo = flat_copy(scan->indexinfo, sizeof(IndexOptInfo));
			scan->indexinfo->indrestrictinfo = offer->own_rel->baserestrictinfo;
			own = &scan->path;
			break;
		}
		default:
			return NULL;
	}
	own->parent = offer->own_rel;
	own->pathtarget = offer->columns;

	/* The join clauses are among the conditions that have been divided. */
	if (own->param_info)
	{
		own->param_info = flat_copy(own->param_info, sizeof(ParamPathInfo));
		own->param_info->ppi_clauses = NIL;
	}
	return own;
}

/* How many of an index scan's conditions come from the spatial clause? */
int
offer_spatial_index_clauses(const ProbeOffer *offer, const IndexPath *index)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, index ? index->indexclauses : NIL)
		count +=
			lfirst_node(IndexClause, cell)->rinfo == offer->conditions.clause;
	return count;
}

/* Find a pathkey among the columns that a store can hold. */
static bool
find_sort_key(const ProbeOffer *offer, const PathKey *pathkey,
			  StoreSortKey *key)
{
	ListCell *cell;

	for_each_from(cell, offer->columns->exprs, SHAPE_COLUMN + 1)
	{
		EquivalenceMember *member =
			IsA(lfirst(cell), Var) ||
					(offer->conditions.sort_key && !IsA(lfirst(cell), Const))
				? find_ec_member_matching_expr(pathkey->pk_eclass, lfirst(cell),
											   offer->rel->relids)
				: NULL;

		if (member == NULL)
			continue;
		*key = (StoreSortKey){foreach_current_index(cell),
							  pathkey_operator(pathkey, member->em_datatype),
							  pathkey->pk_eclass->ec_collation,
							  pathkey->pk_nulls_first};
		return OidIsValid(key->ordering) &&
			   !pathkey->pk_eclass->ec_has_volatile;
	}
	return false;
}

/* Describe an order for a store, or return false if it cannot sort by that. */
bool
offer_find_order(const ProbeOffer *offer, List *pathkeys, StoreOrder *order)
{
	ListCell *cell;

	order->count = 0;
	foreach(cell, pathkeys)
	{
		if (order->count == MAX_STORE_SORT_KEYS ||
			!find_sort_key(offer, lfirst(cell), &order->keys[order->count]))
			return false;
		order->count++;
	}
	return true;
}

/* The path of all rows that pass the invariant conditions. */
Path *
offer_source_path(ProbeOffer *offer)
{
	PathTarget *target = offer->columns;
	RelOptInfo *rel;

	if (offer->source)
		return offer->source;
	if (offer->options.has_tids)
	{
		target = copy_pathtarget(target);
		add_column_to_pathtarget(
			target,
			(Expr *) makeVar((int) offer->rel->relid,
							 SelfItemPointerAttributeNumber, TIDOID, -1,
							 InvalidOid, 0),
			0);
	}
	rel = offer_restricted_copy(offer->root, offer->rel,
								offer->conditions.invariant, target);
	rel->rows = offer->options.estimates.source_rows;
	offer->source = offer->make_whole_path(offer->root, rel);
	return offer->source;
}

/* Are the shapes geometries, and not geographies? */
bool
offer_is_on_plane(const ProbeOffer *offer)
{
	return !spatial_is_geography(&offer->conditions.spatial);
}

/* What the own plan takes for each probe. */
void
offer_estimate_own_plan(const ProbeOffer *offer, const Path *path,
						ProbeOptions *options)
{
	const IndexPath *index = index_of_path(path);
	ProbeEstimates *estimates = &options->estimates;
	double start_gist_ns = offer_is_on_plane(offer)
							   ? NS_TO_START_GIST
							   : NS_TO_START_GEOGRAPHY_GIST;
	bool is_search =
		index || IsA(path, BitmapHeapPath) || IsA(path, CustomPath);

	options->has_spatial_index = offer_spatial_index_clauses(offer, index) > 0;
	options->has_other_index =
		index ? list_length(index->indexclauses) >
					offer_spatial_index_clauses(offer, index)
			  : IsA(path, BitmapHeapPath) ||
					(IsA(path, CustomPath) && offer->conditions.after != NIL);
	estimates->start_ns =
		is_search && !(index && index->indexinfo->relam == BTREE_AM_OID)
			? start_gist_ns
			: NS_TO_START_SCAN;
	estimates->row_ns = is_search ? NS_TO_FETCH_ROW : NS_TO_SCAN_ROW;
	if (!is_search)
		estimates->scan_ns = offer->members.tuples * NS_TO_SCAN_ROW;
	else if (index && !options->has_spatial_index)
		estimates->scan_ns =
			index->indexselectivity * offer->members.tuples * NS_TO_SCAN_ROW;
}

/* The options as a member of custom_private. */
Const *
offer_options_as_bytes(const ProbeOptions *options)
{
	bytea *bytes = palloc(VARHDRSZ + sizeof(ProbeOptions));

	SET_VARSIZE(bytes, VARHDRSZ + sizeof(ProbeOptions));
	memcpy(VARDATA(bytes), options, sizeof(ProbeOptions));
	return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes),
					 false, false);
}

/*
 * choose_source() for a relation that has members.  Only a search for the
 * nearest rows must see them together.
 */
static bool
choose_members_source(ProbeOffer *offer)
{
	if (offer->conditions.sort_key == NULL)
		return false;
	offer->members = members_survey(offer->root, offer->rel);
	if (offer->members.are_plain)
		offer->make_whole_path = members_whole_path;
	return offer->members.are_repeatable;
}

/* Is it a kind of relation that we serve?  Says how to read all of it. */
static bool
choose_source(ProbeOffer *offer)
{
	RangeTblEntry *entry = offer->entry;

	offer->members = (MemberSurvey){
		.count = 1, .tuples = offer->rel->tuples, .pages = offer->rel->pages};
	if (entry->inh)
		return offer->make_whole_path || choose_members_source(offer);
	switch (entry->rtekind)
	{
		case RTE_RELATION:
			offer->make_whole_path = make_seqscan_path;
			return entry->tablesample == NULL &&
				   entry->relkind != RELKIND_FOREIGN_TABLE;
		case RTE_CTE:
			return !entry->self_reference;
		case RTE_SUBQUERY:
			/* WHERE CURRENT OF would miss a cursor's scan below our node. */
			return (offer->conditions.is_correlated ||
					offer->root->tuple_fraction <= 0) &&
				   !contain_volatile_functions((Node *) entry->subquery);
		case RTE_FUNCTION:
			return !contain_volatile_functions((Node *) entry->functions);
		case RTE_VALUES:
			return !contain_volatile_functions((Node *) entry->values_lists);
		default:
			return false;
	}
}

/* Lay out the scan tuple, or return false if it needs more than columns. */
static bool
choose_columns(ProbeOffer *offer)
{
	const ProbeConditions *conditions = &offer->conditions;
	List *needed = list_concat_copy(
		offer->rel->reltarget->exprs,
		pull_var_clause(
			(Node *) extract_actual_clauses(
				list_concat_copy(conditions->early, conditions->after), false),
			PVC_INCLUDE_PLACEHOLDERS));
	PathTarget *columns = create_empty_pathtarget();
	ListCell *cell;

	add_column_to_pathtarget(columns, conditions->row_shape, 0);
	if (conditions->row_has_distance)
		add_column_to_pathtarget(columns, conditions->spatial.distance, 0);
	else if (conditions->sort_key)
		add_column_to_pathtarget(
			columns, (Expr *) makeNullConst(FLOAT8OID, -1, InvalidOid), 0);
	foreach(cell, needed)
	{
		Var *column = lfirst(cell);

		if (!IsA(column, Var))
			return false;

		/* A nested loop passes the outer row's columns as parameters. */
		if (column->varno != (int) offer->rel->relid)
			continue;

		/* Unlike ctid and tableoid, these can change while the query runs. */
		if (column->varattno < SelfItemPointerAttributeNumber &&
			column->varattno != TableOidAttributeNumber)
			offer->options.may_store = false;
		add_new_column_to_pathtarget(columns, (Expr *) column);
	}
	columns->width = offer->rel->reltarget->width;
	offer->columns = columns;
	return true;
}

/*
 * Might an early condition be there to keep rows from an expression that the
 * source would compute for all of them?
 */
static bool
guards_arguments(const ProbeConditions *conditions)
{
	return conditions->early != NIL &&
		   (!IsA(conditions->row_shape, Var) ||
			(conditions->row_has_distance &&
			 !IsA(conditions->spatial.distance, Var)));
}

/* What an expression takes.  PostGIS's higher costs are far too high. */
static double
ns_to_compute(const ProbeOffer *offer, Expr *expression)
{
	QualCost cost;

	cost_qual_eval_node(&cost, (Node *) expression, offer->root);
	return Min(cost.per_tuple / cpu_operator_cost, 100) * NS_TO_CALL_FUNCTION;
}

/* What a load spends on the pages.  It does not look into other columns. */
static double
ns_to_load_pages(const ProbeOffer *offer)
{
	const ProbeConditions *conditions = &offer->conditions;
	const Var *shape = (Var *) conditions->row_shape;
	double bytes = (double) offer->members.pages * BLCKSZ;
	double read = bytes;
	int32 width = IsA(shape, Var) && offer->entry->rtekind == RTE_RELATION &&
						  !offer->entry->inh
					  ? get_attavgwidth(offer->entry->relid, shape->varattno)
					  : 0;

	if (width > 0)
		read = Min(bytes, offer->members.tuples * (width + BYTES_BESIDE_SHAPE));
	return (bytes - read) * NS_TO_SKIP_BYTE +
		   read *
			   ns_to_load_byte(&predicate_table[conditions->spatial.predicate]);
}

/* Decide whether the rows may be stored, and what loading them would take. */
static void
plan_store(ProbeOffer *offer)
{
	const ProbeConditions *conditions = &offer->conditions;
	const MemberSurvey *members = &offer->members;
	ProbeOptions *options = &offer->options;
	bool is_column = IsA(conditions->row_shape, Var);
	double rows =
		clamp_row_est(members->tuples *
					  clauselist_selectivity(offer->root, conditions->invariant,
											 0, JOIN_INNER, NULL));

	if (guards_arguments(conditions) ||
		rows * STORE_BYTES_PER_POINT >
			(double) get_hash_memory_limit() * options->memory_share)
		options->may_store = false;
	options->has_tids = options->may_store && is_column && options->scans_table;

	options->estimates.argument_ns =
		ns_to_compute(offer, predicate_operand(conditions->spatial.predicate,
											   conditions->probe_shape));
	options->estimates.source_rows = rows;
	options->estimates.load_ns =
		NS_TO_START_LOAD + members->tuples * NS_TO_SCAN_ROW +
		ns_to_load_pages(offer) +
		rows * (NS_TO_LOAD_ROW + ns_to_compute(offer, conditions->row_shape));
}

/* The partitions of a table divide the memory by their sizes. */
static double
memory_share(const PlannerInfo *root, const RelOptInfo *rel)
{
	return rel->reloptkind == RELOPT_OTHER_MEMBER_REL && rel->pages > 0
			   ? Min(rel->pages / Max(root->total_table_pages, 1), 1)
			   : 1;
}

/* The restrictions that the own plan checks. */
static List *
own_conditions(const ProbeOffer *offer)
{
	const ProbeConditions *conditions = &offer->conditions;

	if (offer->make_whole_path == NULL)
		return conditions->invariant;
	if (conditions->sort_key == NULL)
		return conditions->before;
	return list_concat(list_concat_copy(conditions->before, conditions->after),
					   conditions->clause ? list_make1(conditions->clause)
										  : NIL);
}

/*
 * Fill in an offer, once a clause or a sort key has been chosen.  Returns false
 * if we cannot serve the relation.
 */
bool
offer_prepare(ProbeOffer *offer)
{
	PlannerInfo *root = offer->root;
	RelOptInfo *rel = offer->rel;
	ProbeConditions *conditions = &offer->conditions;

	if (IS_DUMMY_REL(rel) || !choose_source(offer) ||
		contain_volatile_functions((Node *) rel->baserestrictinfo))
		return false;
	probe_divide_conditions(root, rel, conditions);

	offer->options.row_is_left = conditions->row_is_left;
	offer->options.row_has_distance = conditions->row_has_distance;
	offer->options.scans_table = offer->make_whole_path == make_seqscan_path;
	offer->options.may_store = conditions->is_correlated;
	offer->options.memory_share = memory_share(root, rel);
	if (!choose_columns(offer))
		return false;
	plan_store(offer);

	/* An own plan that is also the source leaves the early conditions to us. */
	if (offer->make_whole_path == NULL && guards_arguments(conditions))
		return false;

	/* But we cannot take a condition out of the members' plans. */
	if (offer->make_whole_path == NULL && offer->entry->inh &&
		(conditions->early || conditions->after || conditions->clause))
		return false;
	offer->own_rel =
		offer_restricted_copy(root, rel, own_conditions(offer), offer->columns);
	return true;
}
