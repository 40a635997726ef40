/*
 * estimate.c
 *		How many pairs a spatial join has.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/selfuncs.h"

#include "geometry/postgis.h"
#include "join/join.h"

#define METRES_PER_DEGREE 111e3

/*
 * The selectivity of a clause, were it that of an inner join.  A RestrictInfo
 * caches it, which matters as PostGIS can take milliseconds.
 */
Selectivity
join_pair_selectivity(PlannerInfo *root, Node *clause, const RelOptInfo *outer,
					  const RelOptInfo *inner)
{
	SpecialJoinInfo join = {.type = T_SpecialJoinInfo,
							.min_lefthand = outer->relids,
							.min_righthand = inner->relids,
							.syn_lefthand = outer->relids,
							.syn_righthand = inner->relids,
							.jointype = JOIN_INNER};

	return clause_selectivity(root, clause, 0, JOIN_INNER, &join);
}

/* postgis_crowding() of an argument, or 0 if it has no statistics. */
static double
crowding_of(PlannerInfo *root, Expr *shape)
{
	VariableStatData column;
	double crowding = 0;

	examine_variable(root, (Node *) shape, 0, &column);
	if (HeapTupleIsValid(column.statsTuple))
		crowding = postgis_crowding(column.statsTuple);
	ReleaseVariableStats(column);
	return crowding;
}

/* The share of pairs that a distance adds, which PostGIS's estimate ignores. */
static Selectivity
distance_selectivity(PlannerInfo *root, const SpatialClause *spatial)
{
	Const *distance =
		(Const *) estimate_expression_value(root, (Node *) spatial->distance);
	double left;
	double right;
	double side;

	if (!IsA(distance, Const) || distance->constisnull ||
		DatumGetFloat8(distance->constvalue) == 0)
		return 0;
	left =
		crowding_of(root, predicate_operand(spatial->predicate, spatial->left));
	right = crowding_of(root,
						predicate_operand(spatial->predicate, spatial->right));
	side = 2 * DatumGetFloat8(distance->constvalue);
	if (spatial_is_geography(spatial))
		side /= METRES_PER_DEGREE;
	return fmin(
		side * side *
			(left > 0 && right > 0 ? Min(left, right) : Max(left, right)),
		1);
}

/* Estimate the number of candidates. */
double
join_estimate_pairs(PlannerInfo *root, RelOptInfo *outer, RelOptInfo *inner,
					const JoinClause *clause)
{
	const SpatialClause *spatial = &clause->spatial;
	Node *estimated = (Node *) clause->info;
	Selectivity share;

	/* The server knows nothing of a comparison, and would guess a third. */
	if (predicate_table[spatial->predicate].comparison)
		estimated = (Node *) makeFuncExpr(
			predicate_function(spatial_is_geography(spatial)
								   ? PREDICATE_SPHEROID_INTERSECTS
								   : PREDICATE_INTERSECTS),
			BOOLOID, list_make2(spatial->left, spatial->right), InvalidOid,
			InvalidOid, COERCE_EXPLICIT_CALL);

	/* For a function, PostGIS's estimate is the same in any type of join. */
	if (IsA(clause->info->clause, FuncExpr) && clause->info->outer_selec >= 0)
		share = clause->info->outer_selec;
	else
		share = join_pair_selectivity(root, estimated, outer, inner);
	share *= ESTIMATE_TRUST;
	if (spatial->distance)
		share += distance_selectivity(root, spatial);
	return outer->rows * inner->rows * Min(share, 1);
}
