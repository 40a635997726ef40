/*
 * predicates.c
 *		Recognizing PostGIS's spatial predicates in a query.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "geometry/postgis.h"
#include "planner/predicates.h"

static const char *const function_names[] = {
	[PREDICATE_BOXES_OVERLAP] = "geometry_overlaps",
	[PREDICATE_BOX_WITHIN] = "geometry_within",
	[PREDICATE_BOX_CONTAINS] = "geometry_contains",
	[PREDICATE_INTERSECTS] = "st_intersects",
	[PREDICATE_CONTAINS] = "st_contains",
	[PREDICATE_CONTAINS_PROPERLY] = "st_containsproperly",
	[PREDICATE_WITHIN] = "st_within",
	[PREDICATE_COVERS] = "st_covers",
	[PREDICATE_COVERED_BY] = "st_coveredby",
	[PREDICATE_TOUCHES] = "st_touches",
	[PREDICATE_CROSSES] = "st_crosses",
	[PREDICATE_OVERLAPS] = "st_overlaps",
	[PREDICATE_EQUALS] = "st_equals",
	[PREDICATE_DWITHIN] = "st_dwithin",
};

static Oid functions[lengthof(function_names)];
static bool functions_are_known = false;

static void
forget_functions(Datum arg, int cache, uint32 hash)
{
	functions_are_known = false;
}

void
predicates_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, forget_functions, 0);
}

Oid
predicate_function(Predicate predicate)
{
	if (!functions_are_known)
	{
		Oid geometry = postgis_geometry_type();

		/* The library may be preloaded in a database without PostGIS. */
		for (size_t i = PREDICATE_NONE + 1; i < lengthof(functions); i++)
			functions[i] = postgis_find_function(
				function_names[i], i == PREDICATE_DWITHIN ? 3 : 2,
				(Oid[]){geometry, geometry, FLOAT8OID});
		functions_are_known = true;
	}
	return functions[predicate];
}

static Predicate
predicate_of(Oid function)
{
	for (size_t i = PREDICATE_NONE + 1; i < lengthof(functions); i++)
	{
		if (predicate_function((Predicate) i) == function)
			return (Predicate) i;
	}
	return PREDICATE_NONE;
}

/* Is a clause true only where a spatial predicate is? */
bool
match_spatial_clause(Node *clause, SpatialClause *match)
{
	List *args;

	if (IsA(clause, BooleanTest) &&
		((BooleanTest *) clause)->booltesttype == IS_TRUE)
		clause = (Node *) ((BooleanTest *) clause)->arg;

	if (IsA(clause, OpExpr))
	{
		set_opfuncid((OpExpr *) clause);
		match->function = ((OpExpr *) clause)->opfuncid;
		args = ((OpExpr *) clause)->args;
	}
	else if (IsA(clause, FuncExpr))
	{
		match->function = ((FuncExpr *) clause)->funcid;
		args = ((FuncExpr *) clause)->args;
	}
	else
		return false;

	match->predicate = predicate_of(match->function);
	if (match->predicate == PREDICATE_NONE || IsA(llast(args), NamedArgExpr))
		return false;
	match->left = linitial(args);
	match->right = lsecond(args);
	match->distance =
		match->predicate == PREDICATE_DWITHIN ? lthird(args) : NULL;
	return true;
}
