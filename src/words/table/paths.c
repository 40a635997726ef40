/*
 * paths.c
 *		Offering WordMatch and WordRank for a table that has matches() among its
 *		conditions.
 *
 * The table need not be the index's source.  It needs only a B-tree on what it
 * passes as the document.
 */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "utils/lsyscache.h"
#include "utils/spccache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "base/extension.h"
#include "words/table/converted.h"
#include "words/table/estimate.h"
#include "words/table/node.h"

/* The CPU time of a match that is listed, and of one that is ranked */
#define MATCH_COST (2 * cpu_operator_cost)
#define HIT_COST (20 * cpu_operator_cost)

/* In the planner's units, a hit that is ranked and fetched from the cache. */
#define REJECTED_HIT_COST (150 * cpu_tuple_cost)

/* So many rows of a filter take about as long as beginning a search. */
#define MIN_HEAD_START 100

/* How many rows a LIMIT is taken to want if its value is not known. */
#define GUESSED_LIMIT 10

/* What the paths for one call of matches() have in common. */
typedef struct MatchOffer
{
	PlannerInfo *root;
	RelOptInfo *rel;
	FuncExpr *call;
	ParamPathInfo *parameters;
	List *others; /* the RestrictInfos that the node must still test */
	RowSource source;
	LookupPlan *lookup;

	bool is_guess;		/* the index could not be asked for the next */
	double matches;		/* documents that the search returns */
	double fetched;		/* rows that those have in the table */
	double rows;		/* those that pass the other conditions too */
	QualCost test_cost; /* of those conditions */
} MatchOffer;

const ConvertedMethods *converted_methods;

static set_rel_pathlist_hook_type next_set_rel_pathlist;

static Node *
doc_of(const FuncExpr *call)
{
	return list_nth(call->args, CALL_SUBJECT);
}

/* Is this a call of matches() whose search is the same for all of the rows? */
static bool
can_drive_scan(PlannerInfo *root, const RelOptInfo *rel, Expr *clause)
{
	FuncExpr *call = (FuncExpr *) clause;
	Node *search;

	if (!IsA(clause, FuncExpr) || list_length(call->args) != CALL_SUBJECT + 1 ||
		call->funcid != internal_function(MATCHES_FUNCTION))
		return false;
	search = (Node *) list_truncate(list_copy(call->args), CALL_SUBJECT);
	return !bms_overlap(pull_varnos(root, search), rel->relids) &&
		   !contain_volatile_functions(search) &&
		   !contain_subplans((Node *) call);
}

/*
 * WHERE CURRENT OF asks a cursor's scan where its row is.  The planner's only
 * sign of a cursor is that it wants a share of the rows without a LIMIT.
 */
static bool
may_be_asked_for_position(const PlannerInfo *root)
{
	return root->parent_root == NULL && root->tuple_fraction > 0 &&
		   root->parse->limitCount == NULL && !root->parse->hasAggs;
}

/* Are the documents the table's rows, and all that the query needs of them? */
static RowSource
row_source(const MatchOffer *offer, Oid table)
{
	Const *store_name = list_nth(offer->call->args, CALL_STORE_NAME);
	Var *doc = (Var *) doc_of(offer->call);
	Bitmapset *columns = NULL;
	Derived *derived;

	while (IsA(doc, RelabelType))
		doc = (Var *) ((RelabelType *) doc)->arg;
	pull_varattnos((Node *) offer->rel->reltarget->exprs, offer->rel->relid,
				   &columns);
	pull_varattnos((Node *) extract_actual_clauses(offer->others, false),
				   offer->rel->relid, &columns);
	if (may_be_asked_for_position(offer->root) || !IsA(doc, Var) ||
		doc->varno != (int) offer->rel->relid ||
		!bms_is_subset(
			columns, bms_make_singleton(doc->varattno -
										FirstLowInvalidHeapAttributeNumber)) ||
		!IsA(store_name, Const) || store_name->constisnull)
		return ROWS_FROM_TABLE;

	derived = search_call_index(
		&(SearchCall){.store_name = DatumGetTextPP(store_name->constvalue)});
	if (!derived->live || derived->source != table ||
		get_attnum(table, derived_setting(derived, DOC_COLUMN_SETTING)) !=
			doc->varattno ||
		!offer->lookup->is_unique)
		return ROWS_FROM_TABLE;
	if (bms_is_empty(columns))
		return ROWS_FROM_COUNT;

	/* The index may spell a key as an equal one did before it was unique. */
	return doc_type_for(doc->vartype)->is_bytewise ? ROWS_FROM_DOCUMENTS
												   : ROWS_FROM_TABLE;
}

/* The conditions that come from row-level security, or the rest. */
static List *
conditions_of_policies(const MatchOffer *offer, bool wanted)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, offer->others)
	{
		if ((lfirst_node(RestrictInfo, cell)->security_level <
			 offer->root->qual_security_level) == wanted)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

static Selectivity
selectivity_of(const MatchOffer *offer, List *conditions)
{
	return clauselist_selectivity(offer->root, conditions,
								  (int) offer->rel->relid, JOIN_INNER, NULL);
}

/* Under row-level security, a search returns only what the policies pass. */
static void
estimate_offer(MatchOffer *offer)
{
	MatchEstimate estimate = estimate_matches(offer->root, offer->call->args);
	double visible = selectivity_of(offer, conditions_of_policies(offer, true));

	offer->is_guess = estimate.is_guess;
	offer->fetched = clamp_row_est(offer->rel->tuples * visible *
								   estimate.matches / estimate.documents);
	offer->matches = Max(estimate.matches * visible, offer->fetched);
	offer->rows =
		offer->parameters ? offer->parameters->ppi_rows : offer->rel->rows;
	cost_qual_eval(&offer->test_cost, offer->others, offer->root);
}

/*
 * Reading the pages that have so many of a relation's rows.  In their order
 * they cost less the more of them are read, as in a bitmap scan.
 */
static Cost
cost_of_pages(const MatchOffer *offer, double rows, BlockNumber pages,
			  bool in_order)
{
	double read = index_pages_fetched(rows, pages, 0, offer->root);
	double random_cost;
	double sequential_cost;

	get_tablespace_page_costs(offer->rel->reltablespace, &random_cost,
							  &sequential_cost);
	if (!in_order)
		return read * random_cost;
	read = Min(read, pages);
	return read * (random_cost - (random_cost - sequential_cost) *
									 sqrt(read / Max(pages, 1)));
}

/* Finding a share of the matches, and fetching and testing their rows. */
static Cost
cost_of_matches(const MatchOffer *offer, double share, bool is_ranked)
{
	const LookupPlan *lookup = offer->lookup;
	double docs = share * offer->matches;
	double rows = share * offer->fetched;
	Cost cost = docs * (is_ranked ? HIT_COST : MATCH_COST) +
				rows * (cpu_tuple_cost + offer->test_cost.per_tuple);

	if (offer->source != ROWS_FROM_TABLE)
		return cost;

	/* Each hit opens a cell, but a batch of matches opens each cell once. */
	return cost + docs * lookup->cost +
		   (is_ranked ? docs : Min(docs, lookup->cells)) * lookup->cell_cost +
		   cost_of_pages(offer, docs, lookup->index->pages, true) +
		   cost_of_pages(offer, rows, lookup->index->rel->pages, !is_ranked);
}

static Plan *
make_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *targets,
		  List *restrictions, List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *expressions = linitial(path->custom_private);

	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = targets;
	plan->scan.plan.qual = list_delete(
		extract_actual_clauses(restrictions, false), linitial(expressions));
	plan->flags = path->flags;
	plan->custom_plans = children;
	plan->custom_exprs = expressions;
	plan->custom_private = list_copy_tail(path->custom_private, 1);
	plan->methods =
		path->path.pathkeys != NIL ? &word_rank_methods : &word_match_methods;
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "WordMatch",
	.PlanCustomPath = make_plan,
};

/*
 * "startup" is the cost until the first row, and "run" that of the rest.  The
 * path's custom_private has the plan's custom_exprs, and then the plan's own.
 */
static CustomPath *
make_path(const MatchOffer *offer, Cost startup, Cost run)
{
	CustomPath *scan = makeNode(CustomPath);
	PathTarget *target = offer->rel->reltarget;
	const LookupPlan *lookup = offer->lookup;

	scan->path.pathtype = T_CustomScan;
	scan->path.parent = offer->rel;
	scan->path.pathtarget = target;
	scan->path.param_info = offer->parameters;
	scan->path.rows = offer->rows;
	scan->path.startup_cost =
		startup + offer->test_cost.startup + target->cost.startup;
	scan->path.total_cost =
		scan->path.startup_cost + run + offer->rows * target->cost.per_tuple;
	scan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	scan->custom_private = list_make5(
		lcons(offer->call, list_copy(lookup->values)),
		makeInteger(offer->source), list_make1_oid(lookup->index->indexoid),
		lookup->columns, lookup->operators);
	scan->methods = &path_methods;
	return scan;
}

static bool
sorts_by(const MatchOffer *offer, PathKey *key, Node *value, Oid operator)
{
	Oid type;

	if (!OidIsValid(operator))
		return false;
	op_input_types(operator, & type, &type);
	return !key->pk_eclass->ec_has_volatile &&
		   pathkey_operator(key, type) ==
			   operator&& find_ec_member_matching_expr(
				   key->pk_eclass, (Expr *) value, offer->rel->relids) != NULL;
}

/*
 * As much of the query's order as the ranking has: by the score of the same
 * search, falling, and then by document.  Neither is ever null.
 */
static List *
ranking_pathkeys(const MatchOffer *offer)
{
	List *wanted = offer->root->query_pathkeys;
	FuncExpr *score = copyObject(offer->call);
	Node *doc = doc_of(offer->call);
	PathKey *second = list_length(wanted) > 1 ? lsecond(wanted) : NULL;

	score->funcid = internal_function(SCORE_FUNCTION);
	score->funcresulttype = FLOAT8OID;
	if (wanted == NIL ||
		!sorts_by(offer, linitial(wanted), (Node *) score,
				  lookup_type_cache(FLOAT8OID, TYPECACHE_GT_OPR)->gt_opr))
		return NIL;
	if (second &&
		(!OidIsValid(second->pk_eclass->ec_collation) ||
		 second->pk_eclass->ec_collation == C_COLLATION_OID) &&
		sorts_by(offer, second, doc,
				 lookup_type_cache(exprType(doc), TYPECACHE_LT_OPR)->lt_opr))
		return list_make2(linitial(wanted), second);
	return list_make1(linitial(wanted));
}

/*
 * The relation as it would be with only the given conditions, and with the
 * document as its one column.  A scan takes both from its path's parent.
 */
RelOptInfo *
word_filter_rel(PlannerInfo *root, const RelOptInfo *whole, List *conditions,
				Node *doc)
{
	RelOptInfo *rel = palloc(sizeof(RelOptInfo));
	ListCell *cell;

	*rel = *whole;
	rel->baserestrictinfo = conditions;
	rel->reltarget = create_empty_pathtarget();
	add_column_to_pathtarget(rel->reltarget, (Expr *) doc, 0);
	set_pathtarget_cost_width(root, rel->reltarget);
	cost_qual_eval(&rel->baserestrictcost, conditions, root);
	rel->rows = clamp_row_est(
		rel->tuples * clauselist_selectivity(root, conditions, (int) rel->relid,
											 JOIN_INNER, NULL));
	rel->pathlist = rel->partial_pathlist = rel->ppilist = NIL;
	rel->joininfo = rel->indexlist = NIL;
	rel->has_eclass_joins = rel->consider_parallel = false;
	foreach(cell, whole->indexlist)
	{
		IndexOptInfo *index = palloc(sizeof(IndexOptInfo));

		*index = *lfirst_node(IndexOptInfo, cell);
		index->rel = rel;
		index->indrestrictinfo = conditions;
		rel->indexlist = lappend(rel->indexlist, index);
	}
	return rel;
}

/*
 * A path for the documents of a table's rows that pass some conditions.  It
 * matters most if they are fewer than expected, so it searches an index if it
 * can.
 */
Path *
word_filter_path(PlannerInfo *root, RelOptInfo *whole, List *conditions,
				 Node *doc)
{
	RelOptInfo *rel = word_filter_rel(root, whole, conditions, doc);
	Path *best = NULL;
	ListCell *cell;

	create_index_paths(root, rel);
	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);

		if (path->param_info == NULL &&
			(!IsA(path, IndexPath) || ((IndexPath *) path)->indexclauses ||
			 ((IndexPath *) path)->indexinfo->indpred) &&
			(best == NULL || path->total_cost < best->total_cost))
			best = path;
	}
	return best ? best : create_seqscan_path(root, rel, NULL, 0);
}

/*
 * Such a path for the other conditions, or NULL.  A volatile condition must be
 * tested only once, and is left out.  Being a partition is a filter too, as
 * most hits may lie in the others.
 */
static Path *
filter_path(const MatchOffer *offer)
{
	Node *doc = doc_of(offer->call);
	List *conditions = NIL;
	ListCell *cell;

	foreach(cell, offer->others)
	{
		RestrictInfo *condition = lfirst(cell);

		if (!contain_volatile_functions((Node *) condition))
			conditions = lappend(conditions, condition);
	}
	if ((conditions == NIL && !IS_OTHER_REL(offer->rel)) ||
		conditions_of_policies(offer, true) != NIL)
		return NULL;
	return offer->lookup->cells > 0
			   ? converted_methods->filter_path(offer->root, offer->rel,
												conditions, doc)
			   : word_filter_path(offer->root, offer->rel, conditions, doc);
}

/*
 * How many of the relation's rows the query will take, or 0 for all.  A merge
 * of partitions takes a share of each, and one row more.
 */
static double
wanted_rows(const MatchOffer *offer)
{
	PlannerInfo *root = offer->root;
	double wanted = root->limit_tuples > 0		? root->limit_tuples
					: root->tuple_fraction >= 1 ? root->tuple_fraction
					: root->tuple_fraction > 0	? GUESSED_LIMIT
												: 0;
	const RelOptInfo *parent;

	if (!IS_OTHER_REL(offer->rel))
		return wanted;
	parent = find_base_rel(root,
						   bms_singleton_member(offer->rel->top_parent_relids));
	return Min(wanted, wanted * offer->rows / Max(parent->rows, 1) + 1);
}

static void
add_ranked(const MatchOffer *offer, CustomPath *scan, List *pathkeys,
		   Path *filter, const double *counts)
{
	scan->path.pathkeys = pathkeys;
	scan->custom_paths = filter ? list_make1(filter) : NIL;
	for (int i = 0; i <= PRIVATE_HEAD_START - PRIVATE_WANTED_ROWS; i++)
		scan->custom_private =
			lappend(scan->custom_private,
					makeInteger((int) Min(ceil(counts[i]), PG_INT32_MAX)));
	add_path(offer->rel, &scan->path);
}

/*
 * The first rows cost more than their share, since each is on a page of its
 * own. So the cost of those that are wanted counts as the start.  If the number
 * of matches is a guess, it may be large, and ranking must win over fetching
 * all.
 */
static void
add_streaming_path(const MatchOffer *offer, List *pathkeys, Path *filter)
{
	double wanted = wanted_rows(offer);
	double hits = wanted * Max(offer->matches / offer->rows, 1);
	bool is_ranked = !(offer->is_guess && wanted > 0);
	Cost all = cost_of_matches(offer, 1, is_ranked);
	Cost first =
		cost_of_matches(offer, Min(Max(wanted, 1) / offer->rows, 1), is_ranked);
	double patience = 2 * (wanted > 0 ? hits : offer->matches);
	double head_start = 0;

	/* Nothing can stop a scan of all pages or cells before its next row. */
	if (filter && (filter->pathtype == T_SeqScan || offer->lookup->cells > 0))
	{
		patience = Max(patience, filter->total_cost / REJECTED_HIT_COST);
		head_start = 2 * filter->rows;
	}

	/* A second round of ranking costs more than a margin in the first. */
	add_ranked(offer, make_path(offer, first, all - first), pathkeys, filter,
			   (double[]){wanted, 2 * hits - wanted, patience, head_start});
}

/* The filter has just read the rows, so fetching them costs no pages. */
static void
add_filtering_path(const MatchOffer *offer, List *pathkeys, Path *filter)
{
	double wanted = wanted_rows(offer);

	add_ranked(
		offer,
		make_path(offer, filter->total_cost + filter->rows * MATCH_COST,
				  offer->rows * HIT_COST),
		pathkeys, filter,
		(double[]){wanted, wanted, 0, 2 * filter->rows + MIN_HEAD_START});
}

/* Either of these turns to the other's way if its own takes too long. */
static void
add_rank_paths(const MatchOffer *offer, List *pathkeys)
{
	Path *filter = filter_path(offer);

	add_streaming_path(offer, pathkeys, filter);
	if (filter)
		add_filtering_path(offer, pathkeys, filter);
}

static void
offer_paths(PlannerInfo *root, RelOptInfo *rel, Oid table,
			RestrictInfo *condition, Relids outer)
{
	MatchOffer offer = {.root = root,
						.rel = rel,
						.call = (FuncExpr *) condition->clause,
						.parameters =
							get_baserel_parampathinfo(root, rel, outer)};
	List *all = list_concat_copy(
		rel->baserestrictinfo,
		offer.parameters ? offer.parameters->ppi_clauses : NIL);
	List *pathkeys;
	ListCell *cell;

	if (!list_member_ptr(all, condition))
		return;
	foreach(cell, all)
	{
		if (lfirst(cell) != condition &&
			!lfirst_node(RestrictInfo, cell)->pseudoconstant)
			offer.others = lappend(offer.others, lfirst(cell));
	}
	offer.lookup =
		converted_methods->plan_lookup(root, rel, doc_of(offer.call));
	if (offer.lookup == NULL)
		return;
	offer.source = row_source(&offer, table);
	estimate_offer(&offer);
	add_path(rel,
			 &make_path(&offer, 0, cost_of_matches(&offer, 1, false))->path);
	if (offer.source != ROWS_FROM_COUNT && offer.parameters == NULL &&
		(pathkeys = ranking_pathkeys(&offer)) != NIL)
		add_rank_paths(&offer, pathkeys);
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index position,
		  RangeTblEntry *entry)
{
	ListCell *cell;

	if (next_set_rel_pathlist)
		next_set_rel_pathlist(root, rel, position, entry);
	if ((rel->indexlist == NIL && !entry->inh) || entry->tablesample ||
		!enable_indexscan || IS_DUMMY_REL(rel))
		return;

	foreach(cell, rel->baserestrictinfo)
	{
		RestrictInfo *condition = lfirst(cell);

		if (can_drive_scan(root, rel, condition->clause))
			offer_paths(root, rel, entry->relid, condition,
						rel->lateral_relids);
	}
	foreach(cell, rel->joininfo)
	{
		RestrictInfo *condition = lfirst(cell);

		if (can_drive_scan(root, rel, condition->clause) &&
			join_clause_is_movable_to(condition, rel))
			offer_paths(root, rel, entry->relid, condition,
						bms_difference(bms_union(condition->clause_relids,
												 rel->lateral_relids),
									   rel->relids));
	}
}

/* Called once, when the library is loaded. */
void
word_paths_init(void)
{
	RegisterCustomScanMethods(&word_match_methods);
	RegisterCustomScanMethods(&word_rank_methods);
	next_set_rel_pathlist = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
}
