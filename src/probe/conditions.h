/*
 * conditions.h
 *		Dividing a relation's restrictions between a GridProbe and its inputs.
 */
#ifndef GRIDINDEX_PROBE_CONDITIONS_H
#define GRIDINDEX_PROBE_CONDITIONS_H

#include "nodes/pathnodes.h"

#include "clauses/predicates.h"

/* The lists are of RestrictInfos, in the order in which they are checked. */
typedef struct ProbeConditions
{
	RestrictInfo *clause; /* the spatial one */
	SpatialClause spatial;
	bool row_is_left;
	bool row_has_distance;
	Expr *row_shape;
	Expr *probe_shape;

	/*
	 * The distance, if the rows are wanted in its order.  "spatial" then
	 * describes that, and "clause" is a limit on it, or NULL.
	 */
	Expr *sort_key;

	/* Can the probe change from one outer row to the next? */
	bool is_correlated;

	List *before;	 /* the spatial clause */
	List *invariant; /* those of "before" that may be checked once for all */
	List *early;	 /* the rest of "before" */
	List *after;
} ProbeConditions;

extern bool probe_choose_clause(PlannerInfo *root, RelOptInfo *rel,
								ProbeConditions *conditions);
extern bool probe_choose_join_clause(const RelOptInfo *rel, List *clauses,
									 ProbeConditions *conditions);
extern bool probe_choose_sort_key(PlannerInfo *root, RelOptInfo *rel,
								  ProbeConditions *conditions);
extern bool has_exec_parameter(Node *node, void *unused);
extern bool contains_expression(Node *node, Expr *wanted);
extern void probe_divide_conditions(PlannerInfo *root, RelOptInfo *rel,
									ProbeConditions *conditions);

#endif
