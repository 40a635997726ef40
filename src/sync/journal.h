/*
 * journal.h
 *		The changes that a successor misses while it is being built.
 */
#ifndef GRIDINDEX_SYNC_JOURNAL_H
#define GRIDINDEX_SYNC_JOURNAL_H

#include "derived/derived.h"
#include "sync/changes.h"

/* The transactions that a snapshot does not see, by their 64-bit IDs. */
typedef struct JournalMark
{
	int64 first_unseen; /* all from this one on */
	int count;
	int64 running[FLEXIBLE_ARRAY_MEMBER];
} JournalMark;

extern void journal_create(Derived *successor);
extern void journal_append(const Derived *successor, ChangeLog *changes);
extern JournalMark *journal_mark(MemoryContext context);
extern int64 journal_replay(Derived *successor, const JournalMark *since,
							int64 limit);

#endif
