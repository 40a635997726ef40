/*
 * access.h
 *		Who may read, build and drop a Derived.
 */
#ifndef GRIDINDEX_DERIVED_ACCESS_H
#define GRIDINDEX_DERIVED_ACCESS_H

#include "derived/derived.h"

/* The policy on generated tables.  The extension's script names it too. */
#define READERS_POLICY "source_readers"

/* access.c */
extern bool sees_all_rows(Oid source);
extern bool derived_is_readable(const Derived *derived);
extern void derived_check_privilege(const Derived *derived);
extern const char *derived_staleness(Derived *derived);
extern const char *derived_state_name(Derived *derived);
extern void derived_check_current(Derived *derived);
extern void derived_check_query(Derived *derived);
extern void check_source_owner(Oid source);
extern void derived_check_owner(const Derived *derived);

/* grants.c */
extern bool has_readers_policy(Oid relid);
extern void derived_mirror_access(const Derived *derived, Oid owner);

#endif
