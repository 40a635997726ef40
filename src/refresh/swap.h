/*
 * swap.h
 *		Putting a successor's tables in the place of its predecessor's.
 */
#ifndef GRIDINDEX_REFRESH_SWAP_H
#define GRIDINDEX_REFRESH_SWAP_H

#include "derived/derived.h"

extern List *swap_tables(const Derived *derived);
extern List *swap_views(Derived *derived);
extern void swap_check(Derived *derived);
extern void swap_in(Derived *derived, Derived *successor,
					TransactionId right_since);
extern List *swap_misnamed(const Derived *derived, const char *successor_name);
extern void swap_rename(Oid table, const char *successor_name);

#endif
