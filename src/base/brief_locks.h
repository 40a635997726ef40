/*
 * brief_locks.h
 *		Taking strong locks without keeping others waiting.
 */
#ifndef GRIDINDEX_BASE_BRIEF_LOCKS_H
#define GRIDINDEX_BASE_BRIEF_LOCKS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* Locks that are wanted together.  It starts as all zeros. */
typedef struct BriefLocks
{
	List *wanted;
	int failures;
} BriefLocks;

extern void brief_locks_add(BriefLocks *locks, List *relids, LOCKMODE mode);
extern void brief_locks_await(const BriefLocks *locks);
extern bool brief_locks_try(BriefLocks *locks, void (*work)(void *arg),
							void *arg);
extern void brief_locks_run(BriefLocks *locks, void (*work)(void *arg),
							void *arg);
extern bool work_within(int milliseconds, void (*work)(void *arg), void *arg);
extern void pause_for(int milliseconds);
extern void lock_out_writers_gently(Oid source);

#endif
