/*
 * concurrent.h
 *		Refreshing a Derived while its readers and writers go on.
 */
#ifndef GRIDINDEX_REFRESH_CONCURRENT_H
#define GRIDINDEX_REFRESH_CONCURRENT_H

#include "fmgr.h"

#include "derived/kind.h"

extern Datum run_concurrent_refresh(FunctionCallInfo fcinfo,
									const DerivedFamily *family, bool recut);

#endif
