/*
 * calls.c
 *		The refresh and drop functions of any family.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/arguments.h"
#include "base/relation.h"
#include "build/progress.h"
#include "derived/access.h"
#include "derived/successor.h"
#include "sync/calls.h"
#include "sync/locks.h"
#include "sync/revive.h"
#include "sync/upgrade.h"

/*
 * What a call applies to, locked for a change.  That is one Derived, unless the
 * target is a source with several definitions that a restore left waiting.
 */
static List *
lock_target(FunctionCallInfo fcinfo, const DerivedFamily *family,
			bool is_refresh)
{
	Oid target = required_relation(fcinfo, 0, "target");
	Derived *derived;
	List *claimed;

	PreventCommandIfReadOnly(
		psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	if ((claimed = revive_claim_all(family, target, NULL)) != NIL)
		return claimed;
	derived = derived_for_target(family, target);
	derived_check_owner(derived);
	if (is_refresh)
		progress_show(derived->source, derived_sql_name(derived), false);
	else
		successor_discard_for_drop(derived);
	return list_make1(derived_lock_for_change(
		derived, is_refresh ? ShareRowExclusiveLock : AccessExclusiveLock));
}

/* The body of a family's refresh function, which takes a target. */
Datum
run_refresh(FunctionCallInfo fcinfo, const DerivedFamily *family)
{
	List *targets = lock_target(fcinfo, family, true);
	ListCell *cell;

	foreach(cell, targets)
	{
		Derived *derived = lfirst(cell);

		upgrade_begin(derived);
		derived_set_unfilled(derived, false);
		derived->kind->refresh(derived);
	}
	PG_RETURN_VOID();
}

/* The body of a family's drop function, which takes a target. */
Datum
run_drop(FunctionCallInfo fcinfo, const DerivedFamily *family)
{
	List *targets = lock_target(fcinfo, family, false);
	ListCell *cell;

	foreach(cell, targets)
	{
		derived_check_removal(lfirst(cell), REMOVAL_BY_CALL);
		derived_drop(lfirst(cell), DROP_RESTRICT);
	}
	PG_RETURN_VOID();
}

/* End the creation of an unfilled Derived with a notice of how to fill it. */
void
report_unfilled(const Derived *derived)
{
	char *view = relation_sql_name(
		derived_part(derived, derived->kind->public_roles[0]));

	ereport(NOTICE, errmsg("%s: created without data", view),
			errhint("To fill it, run CALL %s_refresh_concurrently(%s).",
					derived->kind->family->name, quote_literal_cstr(view)));
}
