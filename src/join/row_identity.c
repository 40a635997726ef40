/*
 * row_identity.c
 *		Joining the target of an UPDATE, DELETE or MERGE that has children.
 *
 * Above the scans of such a target, a row's ctid and tableoid are Vars with the
 * number ROWID_VAR, which setrefs.c allows in no scan tuple.  So a GridJoin
 * calls them by stand-ins, and an Append on top of it gives them their names
 * back.  An Append takes its columns by position, and one that has a single
 * child is left out of the finished plan.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/pathnode.h"
#include "optimizer/tlist.h"

#include "join/join.h"

/* What a column says of the identity of a row, or NULL for any other column. */
static const RowIdentityVarInfo *
identity_of(const PlannerInfo *root, const Expr *column)
{
	return IsA(column, Var) && ((const Var *) column)->varno == ROWID_VAR
			   ? list_nth(root->row_identity_vars,
						  ((const Var *) column)->varattno - 1)
			   : NULL;
}

/* Does a foreign table identify its rows by more than ctid and tableoid? */
bool
join_has_foreign_identity(const PlannerInfo *root, const RelOptInfo *join)
{
	ListCell *cell;

	foreach(cell, root->row_identity_vars ? join->reltarget->exprs : NIL)
	{
		const RowIdentityVarInfo *identity = identity_of(root, lfirst(cell));

		if (identity && strcmp(identity->rowidname, "ctid") != 0 &&
			strcmp(identity->rowidname, "tableoid") != 0)
			return true;
	}
	return false;
}

/*
 * What a GridJoin calls a column of its input.  A stand-in is the target's own
 * system column, under a cast that tells it from any that the query names.
 */
Expr *
join_column_name(const PlannerInfo *root, Expr *column)
{
	const RowIdentityVarInfo *identity = identity_of(root, column);
	Oid type;

	if (identity == NULL)
		return column;
	type = identity->rowidvar->vartype;
	return (Expr *) makeRelabelType(
		(Expr *) makeVar(root->parse->resultRelation,
						 identity->rowidvar->varattno, type, -1, InvalidOid, 0),
		type, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

/*
 * Finish a GridJoin path, giving it stand-ins and an Append if it needs them.
 */
Path *
join_carry_row_identity(PlannerInfo *root, Path *path)
{
	PathTarget *target = copy_pathtarget(path->pathtarget);
	ListCell *cell;

	foreach(cell, target->exprs)
		lfirst(cell) = join_column_name(root, lfirst(cell));
	if (equal(target->exprs, path->pathtarget->exprs))
		return path;
	path->pathtarget = target;
	return (Path *) create_append_path(root, path->parent, list_make1(path),
									   NIL, NIL, NULL, 0, false, -1);
}
