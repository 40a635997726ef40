/*
 * arguments.h
 *		Reading the arguments of SQL functions that are not strict.
 */
#ifndef GRIDINDEX_BASE_ARGUMENTS_H
#define GRIDINDEX_BASE_ARGUMENTS_H

#include "fmgr.h"

extern Datum required_argument(FunctionCallInfo fcinfo, int position,
							   const char *argument);
extern Oid required_relation(FunctionCallInfo fcinfo, int position,
							 const char *argument);
extern char *optional_text(FunctionCallInfo fcinfo, int position);
extern bool optional_flag(FunctionCallInfo fcinfo, int position);
extern bool flag_unless_false(FunctionCallInfo fcinfo, int position);

#endif
