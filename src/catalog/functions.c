/*
 * functions.c
 *		The SQL functions that grids and word indexes have in common.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/access.h"
#include "catalog/maintenance.h"
#include "catalog/source.h"

static Derived *
target_for_change(FunctionCallInfo fcinfo, const DerivedKind *kind,
				  const char *function, LOCKMODE source_mode)
{
	Derived *derived;

	PreventCommandIfReadOnly(function);
	derived = derived_for_target(kind, required_relation(fcinfo, 0, "target"));
	derived_check_owner(derived);
	return derived_lock_for_change(derived, source_mode);
}

PG_FUNCTION_INFO_V1(grid_refresh);
Datum
grid_refresh(PG_FUNCTION_ARGS)
{
	Derived *grid = target_for_change(fcinfo, &grid_kind, "grid_refresh()",
									  ShareRowExclusiveLock);

	grid->kind->refresh(grid);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(grid_drop);
Datum
grid_drop(PG_FUNCTION_ARGS)
{
	Derived *grid = target_for_change(fcinfo, &grid_kind, "grid_drop()",
									  AccessExclusiveLock);

	if (grid->kind->is_in_place)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("%s is partitioned in place",
				   relation_sql_name(grid->source)),
			errhint(
				"Use grid_revert to make it a plain table, or DROP TABLE."));
	derived_drop(grid, DROP_RESTRICT);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(word_refresh);
Datum
word_refresh(PG_FUNCTION_ARGS)
{
	word_kind.refresh(target_for_change(fcinfo, &word_kind, "word_refresh()",
										ShareRowExclusiveLock));
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(word_drop);
Datum
word_drop(PG_FUNCTION_ARGS)
{
	derived_drop(target_for_change(fcinfo, &word_kind, "word_drop()",
								   AccessExclusiveLock),
				 DROP_RESTRICT);
	PG_RETURN_VOID();
}
