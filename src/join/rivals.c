/*
 * rivals.c
 *		When to leave a join to one of the server's own plans.
 */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/relation.h"
#include "join/join.h"

/* The server takes costs that are within this factor for equal. */
#define COST_FUZZ 1.01

/*
 * A small join may well have no pairs, so this much of their time is ignored.
 */
#define NS_OF_DOUBT 400000

/* Measured times, in nanoseconds.  The server's are those of its best cases. */
#define NS_PER_JOIN 150000 /* of which half is a margin for error */
#define NS_PER_SCANNED_ROW 130
#define NS_PER_SCANNED_BYTE 1
#define NS_PER_PROBE_OF_TEN_ROWS 500 /* and again for each factor of ten */
#define NS_PER_FETCHED_PAIR 500
#define NS_PER_TESTED_PAIR 2000
#define NS_PER_TESTED_BYTE 5
#define NS_PER_CANDIDATE 40
#define NS_PER_ROW_BEYOND_HASHING 250
#define NS_PER_POSTGIS_CALL 150
#define NS_PER_BOX_TEST 30
#define NS_PER_TOASTED_BYTE 1
#define NS_PER_GEOGRAPHY_CALL 1000
#define NS_PER_PAIR_OF_ARCS 400

#define BYTES_PER_VERTEX 16

/* The server assumes narrow rows, where a table of polygons has this few. */
#define WIDE_ROWS_PER_PAGE 8

/*
 * A probe is likelier to meet a large shape than a small one.  In real layers,
 * those that it meets have at least this many times the average bytes.
 */
#define SIZE_BIAS 2

/* An equality that leaves so few pairs drives the join, whatever the shapes. */
#define FEW_PAIRS_PER_ROW 0.1

/* So does one that gives each row of the smaller side only so many partners. */
#define FEW_PARTNERS 10

/*
 * The cheapest path that searches the relation by this clause for each row of
 * the other, or NULL.
 */
static const Path *
find_index_path(const RelOptInfo *rel, const RelOptInfo *other,
				const JoinClause *clause)
{
	ListCell *cell;

	foreach(cell, rel->pathlist)
	{
		Path *path = lfirst(cell);
		ParamPathInfo *parameters = path->param_info;

		/* Some versions of the server list no clauses for an Append. */
		if (parameters &&
			bms_is_subset(parameters->ppi_req_outer, other->relids) &&
			(IsA(path, AppendPath) ||
			 list_member_ptr(parameters->ppi_clauses, clause->info)))
			return path;
	}
	return NULL;
}

/*
 * The fewest rows that a relation is likely to yield.  The server takes a table
 * that was never analyzed for at least ten pages of narrow rows.
 */
static double
fewest_rows(const PlannerInfo *root, const RelOptInfo *rel)
{
	double rows = rel->rows;
	Relation table;

	if (!IS_SIMPLE_REL(rel) || rel->rtekind != RTE_RELATION ||
		rel->tuples <= 0 || root->simple_rte_array[rel->relid]->inh ||
		root->simple_rte_array[rel->relid]->relkind != RELKIND_RELATION)
		return rows;
	table = table_open(root->simple_rte_array[rel->relid]->relid, NoLock);
	if (table->rd_rel->reltuples < 0)
		rows *= Min((double) RelationGetNumberOfBlocks(table) *
						WIDE_ROWS_PER_PAGE / rel->tuples,
					1);
	table_close(table, NoLock);
	return rows;
}

/*
 * A relation's OID if it is a plain table and the shape its column, or else 0.
 */
Oid
join_base_table(const PlannerInfo *root, const RelOptInfo *rel,
				const Expr *shape)
{
	const RangeTblEntry *entry =
		IS_SIMPLE_REL(rel) ? root->simple_rte_array[rel->relid] : NULL;

	return entry && entry->rtekind == RTE_RELATION && !entry->inh &&
				   (entry->relkind == RELKIND_RELATION ||
					entry->relkind == RELKIND_MATVIEW) &&
				   IsA(shape, Var) &&
				   ((const Var *) shape)->varno == (int) rel->relid &&
				   ((const Var *) shape)->varattno > 0
			   ? entry->relid
			   : InvalidOid;
}

/*
 * The relation, or a copy that has a better width.  Without statistics, the
 * server takes every shape for 32 bytes.
 */
RelOptInfo *
join_with_true_width(const JoinOffer *offer, RelOptInfo *rel)
{
	const SpatialClause *spatial = &offer->clause.spatial;
	Var *left = (Var *) predicate_operand(spatial->predicate, spatial->left);
	Var *right = (Var *) predicate_operand(spatial->predicate, spatial->right);
	Var *shape =
		IsA(left, Var) && left->varno == (int) rel->relid ? left : right;
	Oid relid = join_base_table(offer->root, rel, (Expr *) shape);
	RelOptInfo *copy;
	Relation table;
	double bytes;

	if (!OidIsValid(relid) || rel->tuples <= 0 ||
		get_attavgwidth(relid, shape->varattno) > 0)
		return rel;
	table = table_open(relid, NoLock);
	bytes = (double) RelationGetNumberOfBlocks(table) * BLCKSZ +
			relation_toast_bytes(table);
	table_close(table, NoLock);

	copy = memcpy(palloc(sizeof(RelOptInfo)), rel, sizeof(RelOptInfo));
	copy->reltarget = copy_pathtarget(rel->reltarget);
	copy->reltarget->width = (int) clamp(
		bytes / rel->tuples, rel->reltarget->width, MaxAllocSize / 2);
	return copy;
}

/* The time to read all of a relation. */
static double
scan_time(const RelOptInfo *rel)
{
	return Max(rel->rows, rel->tuples) * NS_PER_SCANNED_ROW +
		   rel->rows * rel->reltarget->width * NS_PER_SCANNED_BYTE;
}

/* The least share of pairs that is likely to pass the other conditions. */
static Selectivity
others_selectivity(const JoinOffer *offer, const RelOptInfo *outer,
				   const RelOptInfo *inner)
{
	Selectivity share = 1;
	ListCell *cell;

	foreach(cell, offer->conditions)
	{
		if (lfirst(cell) != offer->clause.info)
			share *=
				join_pair_selectivity(offer->root, lfirst(cell), outer, inner);
	}
	return share < 1 ? share * ESTIMATE_TRUST : 1;
}

/*
 * The share of its work that a nested loop would do before a LIMIT stops it.
 * "pairs" is how many would match in all.
 */
static double
share_before_limit(const JoinOffer *offer, const RelOptInfo *outer,
				   double pairs)
{
	const PlannerInfo *root = offer->root;
	const Query *query = root->parse;
	double rows = offer->type == JOIN_INNER ? pairs : offer->join->rows;

	if (root->tuple_fraction < 1 || query->hasWindowFuncs ||
		(query->hasAggs && root->group_pathkeys == NIL) ||
		!pathkeys_contained_in(root->sort_pathkeys, root->query_pathkeys) ||
		!get_cheapest_path_for_pathkeys(outer->pathlist, root->query_pathkeys,
										NULL, STARTUP_COST, false))
		return 1;
	if (query->groupClause || query->distinctClause)
		rows = Min(rows, outer->rows);
	return Min(root->tuple_fraction / Max(rows, 1), 1);
}

/* Roughly how many edges a relation's shapes have.  A point counts as one. */
static double
edges_of(const RelOptInfo *rel)
{
	return Max((double) rel->reltarget->width / BYTES_PER_VERTEX - 4, 1);
}

/* The bytes of a row that each use must expand. */
static double
toasted_bytes(const RelOptInfo *rel)
{
	return rel->reltarget->width > (int) TOAST_TUPLE_THRESHOLD
			   ? rel->reltarget->width
			   : 0;
}

/* The time for PostGIS to compare every pair of edges of two geographies. */
static double
arcs_time(const RelOptInfo *outer, const RelOptInfo *inner)
{
	return NS_PER_GEOGRAPHY_CALL +
		   NS_PER_PAIR_OF_ARCS * edges_of(outer) * edges_of(inner);
}

/*
 * The time for PostGIS to test a pair that it has not prepared.  The boxes
 * settle most, except where it measures the distance of geographies.
 */
static double
call_time(const JoinOffer *offer, const RelOptInfo *outer,
		  const RelOptInfo *inner)
{
	const SpatialClause *spatial = &offer->clause.spatial;
	PredicateKernel kernel = predicate_table[spatial->predicate].kernel;

	if (spatial_is_geography(spatial) && kernel != KERNEL_COVERS &&
		kernel != KERNEL_COVERED_BY)
		return arcs_time(outer, inner);
	if (predicate_table[spatial->predicate].compares_boxes)
		return NS_PER_BOX_TEST;
	return NS_PER_POSTGIS_CALL +
		   NS_PER_TOASTED_BYTE * (toasted_bytes(outer) + toasted_bytes(inner));
}

/* The time for PostGIS to test pairs whose boxes meet. */
static double
testing_time(const JoinOffer *offer, const RelOptInfo *outer,
			 const RelOptInfo *inner, double pairs)
{
	double time = pairs * NS_PER_TESTED_PAIR +
				  Min(pairs, outer->rows) * NS_PER_TESTED_BYTE *
					  (outer->reltarget->width + inner->reltarget->width);

	/* It prepares an outer geography at its second pair. */
	if (spatial_is_geography(&offer->clause.spatial))
		time += Min(pairs, outer->rows) * arcs_time(outer, inner) +
				pairs * NS_PER_PAIR_OF_ARCS * edges_of(inner);
	return time;
}

/* What a GridJoin spends on an input beyond what a hash join would. */
static double
own_time(const RelOptInfo *rel)
{
	return rel->rows * (NS_PER_ROW_BEYOND_HASHING +
						NS_PER_SCANNED_BYTE * rel->reltarget->width);
}

/*
 * An index finds only the shapes whose boxes contain or lie in the other, if
 * the predicate asks for that.  A shape of many bytes is rarely in one of few.
 */
static double
share_that_index_finds(const JoinOffer *offer, const RelOptInfo *outer,
					   const RelOptInfo *inner)
{
	const SpatialClause *spatial = &offer->clause.spatial;
	bool left_is_part =
		predicate_table[spatial->predicate].holds_for_left_inside ||
		spatial->predicate == PREDICATE_BOX_WITHIN;
	bool right_is_part =
		predicate_table[spatial->predicate].holds_for_right_inside ||
		spatial->predicate == PREDICATE_BOX_CONTAINS;
	bool outer_is_part =
		left_is_part ==
		bms_overlap(pull_varnos(offer->root, (Node *) spatial->left),
					outer->relids);
	double whole = (outer_is_part ? inner : outer)->reltarget->width;
	double part = (outer_is_part ? outer : inner)->reltarget->width;

	if (left_is_part == right_is_part || part <= whole)
		return 1;
	return (whole / part) * (whole / part);
}

/* The time that a GridJoin spends on its candidates. */
static double
refining_time(const JoinOffer *offer)
{
	bool has_kernel =
		predicate_table[offer->clause.spatial.predicate].kernel != KERNEL_NONE;

	return offer->pairs * (has_kernel ? NS_PER_CANDIDATE : NS_PER_POSTGIS_CALL);
}

/*
 * Is a join too small to gain anything?  This needs no estimate of its pairs,
 * which would itself take a noticeable share of the time.
 */
bool
join_is_tiny(const JoinOffer *offer, const RelOptInfo *outer,
			 const RelOptInfo *inner)
{
	return enable_nestloop && offer->type != JOIN_FULL &&
		   testing_time(offer, outer, inner, outer->rows * inner->rows) <
			   NS_OF_DOUBT;
}

static double
beyond_doubt(double time_for_pairs)
{
	return Max(time_for_pairs - NS_OF_DOUBT, 0);
}

/* Would a nested loop be faster, over an existing index or over a few rows? */
static bool
looping_is_faster(const JoinOffer *offer, const RelOptInfo *outer,
				  const RelOptInfo *inner)
{
	double probes = fewest_rows(offer->root, outer);
	double passing = others_selectivity(offer, outer, inner);
	double fetched = offer->pairs *
					 share_that_index_finds(offer, outer, inner) * probes /
					 Max(outer->rows, 1);
	double tested = fetched * passing;
	double share = share_before_limit(offer, outer, tested);
	double time_for_pairs;

	if (!find_index_path(inner, outer, &offer->clause))
	{
		/*
		 * The loop never reads the shapes of a pair that a condition rejects,
		 * nor any to compare boxes.  A left join is sure to stop early, and so
		 * is an anti join in which few rows have a partner.
		 */
		double read =
			predicate_table[offer->clause.spatial.predicate].compares_boxes
				? 0
				: passing;
		bool keeps_most_rows =
			offer->type == JOIN_LEFT ||
			(offer->type == JOIN_ANTI && tested < probes * ESTIMATE_TRUST);
		double sure_share = keeps_most_rows ? share : 1;

		return sure_share * probes * fewest_rows(offer->root, inner) *
					   (passing * call_time(offer, outer, inner) +
						(1 - passing) * NS_PER_CANDIDATE) +
				   beyond_doubt(share *
								testing_time(offer, outer, inner, tested)) <
			   NS_PER_JOIN + (1 - read) * sure_share * own_time(outer) +
				   (1 - read * sure_share) * own_time(inner);
	}

	/* Semi and anti joins stop at a row's first match. */
	if ((offer->type == JOIN_SEMI || offer->type == JOIN_ANTI) &&
		tested > probes)
	{
		fetched *= probes / tested;
		tested = probes;
	}

	time_for_pairs = fetched * NS_PER_FETCHED_PAIR +
					 testing_time(offer, outer, inner, tested) +
					 Min(tested, probes) * NS_PER_TESTED_BYTE *
						 (SIZE_BIAS - 1) * inner->reltarget->width;

	/* We read all of one side, and the same share of the other. */
	return share * (scan_time(outer) + probes * NS_PER_PROBE_OF_TEN_ROWS *
										   log10(Max(inner->tuples, 10))) +
			   beyond_doubt(share * time_for_pairs) <
		   NS_PER_JOIN + share * refining_time(offer) +
			   Min(scan_time(inner) + share * scan_time(outer),
				   scan_time(outer) + share * scan_time(inner));
}

/*
 * Would a hash join on the equalities be faster, with PostGIS's test after it?
 */
static bool
hashing_is_faster(const JoinOffer *offer, RelOptInfo *outer, RelOptInfo *inner)
{
	double equal_pairs = outer->rows * inner->rows;
	bool can_hash = false;
	ListCell *cell;

	foreach(cell, enable_hashjoin ? offer->conditions : NIL)
	{
		RestrictInfo *info = lfirst(cell);
		bool left_is_outer = bms_is_subset(info->left_relids, outer->relids);

		if (!info->can_join || !OidIsValid(info->hashjoinoperator) ||
			(IS_OUTER_JOIN(offer->type) &&
			 RINFO_IS_PUSHED_DOWN(info, offer->join->relids)) ||
			!bms_is_subset(left_is_outer ? info->left_relids
										 : info->right_relids,
						   outer->relids) ||
			!bms_is_subset(left_is_outer ? info->right_relids
										 : info->left_relids,
						   inner->relids))
			continue;
		can_hash = true;
		equal_pairs *=
			join_pair_selectivity(offer->root, (Node *) info, outer, inner);
	}

	/*
	 * Hashing never reads the shapes of the rows that have no equal, which may
	 * be all of them.  And outlines pay only if they are used many times.
	 */
	if (can_hash &&
		equal_pairs < Max((outer->rows + inner->rows) * FEW_PAIRS_PER_ROW,
						  Min(outer->rows, inner->rows) * FEW_PARTNERS))
		return true;

	/* If a spatial index yields fewer pairs, the server loops instead. */
	if (enable_nestloop && offer->pairs < equal_pairs &&
		(find_index_path(inner, outer, &offer->clause) ||
		 (offer->type == JOIN_INNER &&
		  find_index_path(outer, inner, &offer->clause))))
		return false;
	return can_hash &&
		   ESTIMATE_TRUST * equal_pairs * call_time(offer, outer, inner) <
			   NS_PER_JOIN + own_time(outer) + own_time(inner) +
				   refining_time(offer);
}

/*
 * Would probing an index be faster, because a sample of the tables shows the
 * estimate of pairs to be far too high?
 */
static bool
sample_favours_looping(const JoinOffer *offer, const RelOptInfo *outer,
					   const RelOptInfo *inner)
{
	JoinOffer fewer = *offer;

	fewer.pairs = 0;
	if (!find_index_path(inner, outer, &offer->clause) ||
		!looping_is_faster(&fewer, outer, inner))
		return false;
	for (fewer.pairs = offer->pairs; fewer.pairs > 1;)
	{
		fewer.pairs /= 2;
		if (looping_is_faster(&fewer, outer, inner))
			return join_sample_has_few_pairs(offer, outer, inner,
											 fewer.pairs / outer->rows);
	}
	return false;
}

/*
 * The server's cost for a nested loop that probes an index, in parallel if it
 * can.  It is infinite if there is no index.
 */
static Cost
index_loop_cost(const JoinOffer *offer, const RelOptInfo *outer,
				const RelOptInfo *inner)
{
	const Path *probe = find_index_path(inner, outer, &offer->clause);
	const Path *scan = outer->cheapest_total_path;
	Cost per_probe;
	Cost cost;

	if (probe == NULL)
		return INFINITY;
	per_probe = probe->total_cost + probe->rows * cpu_tuple_cost;

	/* Of two nearly equal loops, that over the smaller index starts sooner. */
	if (inner->tuples > outer->tuples)
		per_probe *= COST_FUZZ;
	cost = scan->total_cost + scan->rows * per_probe;
	if (!offer->join->consider_parallel || outer->partial_pathlist == NIL)
		return cost;
	scan = linitial(outer->partial_pathlist);
	return Min(cost, scan->total_cost + scan->rows * per_probe +
						 parallel_setup_cost +
						 offer->join->rows * parallel_tuple_cost);
}

/*
 * Is there a faster nested loop with this outer side, which the server would
 * also choose?  If both sides of an inner join have an index, its costs may
 * have it probe a small table with each row of a large one.  Under a LIMIT, it
 * does not go by the total costs.
 */
static bool
server_loops_faster(const JoinOffer *offer, const RelOptInfo *outer,
					const RelOptInfo *inner)
{
	if (offer->type == JOIN_INNER && offer->root->tuple_fraction <= 0 &&
		find_index_path(inner, outer, &offer->clause) &&
		index_loop_cost(offer, inner, outer) <
			index_loop_cost(offer, outer, inner))
		return false;
	return looping_is_faster(offer, outer, inner) ||
		   sample_favours_looping(offer, outer, inner);
}

/*
 * Would one of the server's own joins beat a GridJoin?  Then we offer no path.
 * The paths of both relations must be complete.
 *
 * Costs cannot decide this.  PostGIS prices its predicates at 50 times what
 * they take, so by cost alone a GridJoin would scan millions of rows to spare a
 * few index probes.
 */
bool
join_server_is_faster(const JoinOffer *offer, RelOptInfo *outer,
					  RelOptInfo *inner)
{
	if (hashing_is_faster(offer, outer, inner))
		return true;
	if (!enable_nestloop || offer->type == JOIN_FULL)
		return false;
	return server_loops_faster(offer, outer, inner) ||
		   (offer->type == JOIN_INNER &&
			server_loops_faster(offer, inner, outer));
}
