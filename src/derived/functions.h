/*
 * functions.h
 *		Creating and replacing generated functions.
 */
#ifndef GRIDINDEX_DERIVED_FUNCTIONS_H
#define GRIDINDEX_DERIVED_FUNCTIONS_H

#include "derived/derived.h"

extern void publish_function(Derived *derived, const char *role,
							 const char *definition, const char *comment);
extern bool function_name_is_taken(const Derived *derived, const char *role);
extern void drop_function(Derived *derived, const char *role);
extern void drop_function_unless_takes(Derived *derived, const char *role,
									   int position, Oid type);
extern void complete_old_signature(ObjectWithArgs *signature);

#endif
