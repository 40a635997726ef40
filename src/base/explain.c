/*
 * explain.c
 *		What a custom node needs to describe itself to EXPLAIN.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

#include "base/explain.h"

/*
 * Show one expression of a plan, or several conditions.  This shows nothing for
 * NIL.  The last two arguments are those of the ExplainCustomScan callback.
 */
void
explain_expressions(const char *label, List *expressions, Plan *plan,
					List *ancestors, ExplainState *state)
{
	if (expressions != NIL)
		ExplainPropertyText(
			label,
			deparse_expression(
				(Node *) make_ands_explicit(expressions),
				set_deparse_context_plan(state->deparse_cxt, plan, ancestors),
				true, false),
			state);
}

/* Show the members of a set as a list. */
void
explain_members(const char *label, const Bitmapset *set, ExplainState *state)
{
	List *members = NIL;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
		members = lappend(members, psprintf("%d", i));
	ExplainPropertyList(label, members, state);
}
