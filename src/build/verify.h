/*
 * verify.h
 *		What grid_verify() and word_verify() have in common.
 */
#ifndef GRIDINDEX_VERIFY_H
#define GRIDINDEX_VERIFY_H

#include "nodes/execnodes.h"

#include "catalog/derived.h"

typedef struct Verification
{
	Derived *derived;
	ReturnSetInfo *result;
	int64 problems;
} Verification;

extern Datum run_verification(FunctionCallInfo fcinfo, const DerivedKind *kind,
							  void (*verify)(Verification *check));
extern void report_problem(Verification *check, const char *problem,
						   const char *detail);
extern void report_query(Verification *check, const char *query);

#endif
