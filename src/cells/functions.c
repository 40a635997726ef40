/*
 * functions.c
 *		The SQL functions that maintain any grid.
 */
#include "postgres.h"

#include "base/arguments.h"
#include "build/verify.h"
#include "cells/cells.h"
#include "sync/calls.h"
#include "refresh/concurrent.h"

PG_FUNCTION_INFO_V1(grid_refresh);
Datum
grid_refresh(PG_FUNCTION_ARGS)
{
	return run_refresh(fcinfo, &grid_family);
}

PG_FUNCTION_INFO_V1(grid_verify);
Datum
grid_verify(PG_FUNCTION_ARGS)
{
	return run_verification(fcinfo, &grid_family);
}

PG_FUNCTION_INFO_V1(grid_drop);
Datum
grid_drop(PG_FUNCTION_ARGS)
{
	return run_drop(fcinfo, &grid_family);
}

PG_FUNCTION_INFO_V1(grid_refresh_concurrently);
Datum
grid_refresh_concurrently(PG_FUNCTION_ARGS)
{
	return run_concurrent_refresh(fcinfo, &grid_family,
								  optional_flag(fcinfo, 1));
}
