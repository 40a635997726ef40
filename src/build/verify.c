/*
 * verify.c
 *		What grid_verify() and word_verify() have in common.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "build/scan.h"
#include "build/verify.h"
#include "catalog/access.h"
#include "catalog/source.h"

void
report_problem(Verification *check, const char *problem, const char *detail)
{
	check->problems++;
	tuplestore_putvalues(
		check->result->setResult, check->result->setDesc,
		(Datum[]){CStringGetTextDatum(problem), CStringGetTextDatum(detail)},
		(bool[]){false, false});
}

static void
report_row(TupleTableSlot *row, void *check)
{
	report_problem(check, TextDatumGetCString(row->tts_values[0]),
				   TextDatumGetCString(row->tts_values[1]));
}

/* The query selects a problem and its detail. */
void
report_query(Verification *check, const char *query)
{
	visit_query(query, report_row, check);
}

/*
 * A reader may verify what is derived from a table.  Reading any other source
 * with the owner's rights could show more than the reader may see.
 */
static Derived *
lock_target(const DerivedKind *kind, Oid target)
{
	Derived *derived = derived_for_target(kind, target);

	if (!relation_is_table(derived->source))
		derived_check_owner(derived);
	else if (!has_privs_of_role(GetUserId(), derived_owner(derived)))
		derived_check_privilege(derived);

	LockRelationOid(derived->source, AccessShareLock);
	derived_lock(derived, AccessShareLock);
	return derived_for_target(kind, target);
}

/* The body of a function that takes a target.  "verify" runs as the owner. */
Datum
run_verification(FunctionCallInfo fcinfo, const DerivedKind *kind,
				 void (*verify)(Verification *check))
{
	Derived *derived = lock_target(kind, PG_GETARG_OID(0));
	Verification check = {derived, (ReturnSetInfo *) fcinfo->resultinfo, 0};
	Maintenance saved = read_as_owner(derived->source, derived_owner(derived));

	InitMaterializedSRF(fcinfo, 0);
	if (derived_is_adrift(derived))
		report_problem(
			&check, "out of date",
			"a restore was incomplete, or the source has been without its triggers");
	else
		verify(&check);
	maintenance_end(saved);
	return (Datum) 0;
}
