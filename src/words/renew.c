/*
 * renew.c
 *		Rebuilding a snapshot that a dump by version 0.1.0 has brought.
 *
 * Its words cannot be read any more, as they have no positions.  But a restore
 * cannot tell whether all that its source reads is there yet, and the source
 * may have changed before the dump.  So the rebuild stands only if it finds the
 * very rows that the snapshot had, which their keys tell.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "base/query.h"
#include "base/relation.h"
#include "derived/access.h"
#include "words/words.h"

/* Format 1 listed each row in file k, as its key and a number of 4 bytes. */
static void
add_old_keys(TupleTableSlot *block, void *sum)
{
	for (ByteReader keys = bytes_unseal(block->tts_values[0]);
		 bytes_left(&keys); bytes_read_fixed32(&keys))
		*(uint64 *) sum += bytes_read_fixed64(&keys);
}

/* DerivedKind.renew_snapshot */
void
word_index_renew_snapshot(Derived *derived)
{
	uint64 old_sum = 0;
	uint64 new_sum;
	int64 rows;

	visit_query(psprintf("SELECT data FROM %s WHERE substr(key, 1, 1) = 'k'",
						 relation_sql_name(derived_part(derived, BLOCKS_PART))),
				add_old_keys, &old_sum);
	word_index_build(derived, derived_owner(derived));

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	new_sum = word_index_sum_keys(word_index_describe(derived), &rows);
	PopActiveSnapshot();
	if (new_sum != old_sum)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("its source does not show the rows that it had indexed"));
}
