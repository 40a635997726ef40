/*
 * arguments.c
 *		Reading the arguments of SQL functions that are not strict.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/arguments.h"
#include "base/relation.h"

/* The argument at a position.  A null is an error that gives its name. */
Datum
required_argument(FunctionCallInfo fcinfo, int position, const char *argument)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", argument));
	return PG_GETARG_DATUM(position);
}

/* The same for a regclass, which must exist.  It is not locked. */
Oid
required_relation(FunctionCallInfo fcinfo, int position, const char *argument)
{
	required_argument(fcinfo, position, argument);
	relation_sql_name(PG_GETARG_OID(position)); /* fails for a stray OID */
	return PG_GETARG_OID(position);
}

/* A text argument as a palloc'd string, or NULL for a null. */
char *
optional_text(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position)
			   ? NULL
			   : text_to_cstring(PG_GETARG_TEXT_PP(position));
}

/* A boolean argument, for which null means false. */
bool
optional_flag(FunctionCallInfo fcinfo, int position)
{
	return !PG_ARGISNULL(position) && PG_GETARG_BOOL(position);
}

/*
 * One for which null means true.  So does its absence, as before the extension
 * is updated.
 */
bool
flag_unless_false(FunctionCallInfo fcinfo, int position)
{
	return position >= PG_NARGS() || PG_ARGISNULL(position) ||
		   PG_GETARG_BOOL(position);
}
