/*
 * locks.h
 *		Locking a Derived for a change of its structure.
 */
#ifndef GRIDINDEX_SYNC_LOCKS_H
#define GRIDINDEX_SYNC_LOCKS_H

#include "derived/derived.h"

extern void wait_for_concurrent_refresh(Oid relid);
extern void lock_with_source_views(Oid relid);
extern Derived *derived_lock_if_exists(const Derived *derived,
									   LOCKMODE source_mode);
extern Derived *derived_lock_for_change(const Derived *derived,
										LOCKMODE source_mode);

#endif
