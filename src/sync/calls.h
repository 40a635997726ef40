/*
 * calls.h
 *		The refresh and drop functions of any family.
 */
#ifndef GRIDINDEX_SYNC_CALLS_H
#define GRIDINDEX_SYNC_CALLS_H

#include "fmgr.h"

#include "derived/derived.h"

extern Datum run_refresh(FunctionCallInfo fcinfo, const DerivedFamily *family);
extern Datum run_drop(FunctionCallInfo fcinfo, const DerivedFamily *family);
extern void report_unfilled(const Derived *derived);

#endif
