/*
 * row_finder.c
 *		Deleting the rows of a generated table that equal a given one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/maintenance.h"
#include "cells/row_finder.h"

/* Equal copies can change hands during a search, so a miss is tried again. */
#define REMOVAL_ATTEMPTS 4

/* Which of the equal copies a search may delete. */
typedef enum Claim
{
	CLAIM_OWN,	/* those that this transaction added */
	CLAIM_FREE, /* those that no one else is deleting */
	CLAIM_ANY	/* those too, if the other transaction aborts */
} Claim;

struct RowFinder
{
	const Derived *derived;
	TableWriter *writer;
	Relation index;
	IndexInfo *index_info;
	IndexScanDesc scan;
	ScanKey keys;
	TupleTableSlot *found;
	bool keyless;	/* may the source have equal rows? */
	bool takes_any; /* even a copy that our snapshot lacks */
	bool saw_newer; /* an equal copy that our snapshot lacks */
};

static void
report_damage(const RowFinder *finder, const char *lack)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("a table of grid %s lacks %s",
				   derived_sql_name(finder->derived), lack),
			errdetail("The table is \"%s\".",
					  RelationGetRelationName(finder->writer->table)),
			errhint("Run grid_refresh."));
}

/*
 * Such a transaction sees none of the copies, but will never read them either.
 * It need not fail for a refresh that promised to let writers go on.
 */
static bool
predates_concurrent_refresh(const Derived *derived)
{
	return IsolationUsesXactSnapshot() &&
		   (derived_is_successor(derived) ||
			TransactionIdIsValid(derived->right_since)) &&
		   !derived_is_visible(derived, GetTransactionSnapshot());
}

/*
 * Prepare to delete rows through a B-tree of the writer's table, on any of its
 * columns.  "keyless" says that the source may have equal rows.  The current
 * memory context must last until row_finder_end().
 */
RowFinder *
row_finder_begin(const Derived *derived, TableWriter *writer, Oid index,
				 bool keyless)
{
	ResultRelInfo *target = writer->target;
	Relation table = writer->table;
	RowFinder *finder = palloc(sizeof(RowFinder));
	int key_count;

	*finder = (RowFinder){.derived = derived,
						  .writer = writer,
						  .keyless = keyless,
						  .takes_any = predates_concurrent_refresh(derived)};
	for (int i = 0; i < target->ri_NumIndices; i++)
	{
		if (RelationGetRelid(target->ri_IndexRelationDescs[i]) == index)
		{
			finder->index = target->ri_IndexRelationDescs[i];
			finder->index_info = target->ri_IndexRelationInfo[i];
		}
	}
	if (finder->index == NULL)
	{
		report_damage(finder, "its key index");
		pg_unreachable();
	}

	key_count = IndexRelationGetNumberOfKeyAttributes(finder->index);
	finder->keys = palloc(key_count * sizeof(ScanKeyData));
	for (int i = 0; i < key_count; i++)
	{
		Oid type = finder->index->rd_opcintype[i];

		ScanKeyInit(
			&finder->keys[i], (AttrNumber) (i + 1), BTEqualStrategyNumber,
			get_opcode(get_opfamily_member(finder->index->rd_opfamily[i], type,
										   type, BTEqualStrategyNumber)),
			0);
		finder->keys[i].sk_collation = finder->index->rd_indcollation[i];
	}

	/* Not an MVCC snapshot, so the search takes no predicate locks. */
	finder->scan =
		begin_index_scan(table, finder->index, SnapshotSelf, key_count, 0);
	finder->found = table_slot_create(table, NULL);
	return finder;
}

static void
start_search(RowFinder *finder, TupleTableSlot *row)
{
	EState *estate = finder->writer->estate;
	int key_count = IndexRelationGetNumberOfKeyAttributes(finder->index);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	MemoryContext caller;

	ResetPerTupleExprContext(estate);
	GetPerTupleExprContext(estate)->ecxt_scantuple = row;
	FormIndexDatum(finder->index_info, row, estate, values, nulls);
	for (int i = 0; i < key_count; i++)
	{
		finder->keys[i].sk_argument = values[i];
		finder->keys[i].sk_flags = nulls[i] ? SK_ISNULL | SK_SEARCHNULL : 0;
	}
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(finder));
	index_rescan(finder->scan, finder->keys, key_count, NULL, 0);
	MemoryContextSwitchTo(caller);
}

static bool
is_own_copy(TupleTableSlot *copy)
{
	bool isnull;

	return TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
		slot_getsysattr(copy, MinTransactionIdAttributeNumber, &isnull)));
}

/* The scan allocates what it keeps on first use. */
static bool
next_found(RowFinder *finder)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(finder));
	bool found =
		index_getnext_slot(finder->scan, ForwardScanDirection, finder->found);

	MemoryContextSwitchTo(caller);
	return found;
}

/* Delete up to "wanted" copies that equal the row.  Returns how many. */
static int
delete_equal(RowFinder *finder, TupleTableSlot *row, int wanted, Claim claim)
{
	Relation table = finder->writer->table;
	int deleted = 0;

	start_search(finder, row);
	while (deleted < wanted && next_found(finder))
	{
		CHECK_FOR_INTERRUPTS();
		if ((claim == CLAIM_OWN && !is_own_copy(finder->found)) ||
			storage_row_is_too_new(finder->found) ||
			!rows_equal(finder->found, row))
			continue;
		if (!finder->takes_any &&
			!storage_row_is_ours_to_delete(table, finder->found))
			finder->saw_newer = true;
		else if (table_writer_delete(table, &finder->found->tts_tid,
									 claim == CLAIM_ANY))
			deleted++;
	}
	return deleted;
}

/*
 * Our lock on the source's row entitles us to one copy, but not to a certain
 * one among equals.  Our own come first, as no one else can use them.  If the
 * free ones are too new for our snapshot, we fail rather than wait.
 */
void
row_finder_remove(RowFinder *finder, TupleTableSlot *row, int count)
{
	Assert(count > 0);
	finder->saw_newer = false;
	if (finder->keyless)
		count -= delete_equal(finder, row, count, CLAIM_OWN);
	for (int attempt = 0; attempt < REMOVAL_ATTEMPTS && count > 0; attempt++)
		count -= delete_equal(finder, row, count,
							  attempt < 2 || finder->saw_newer ? CLAIM_FREE
															   : CLAIM_ANY);

	if (count > 0 && finder->saw_newer)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent update "
					   "of grid %s",
					   derived_sql_name(finder->derived)),
				errhint("The transaction might succeed if retried."));
	if (count > 0)
		report_damage(finder, "a row of the source");
}

/* Release the scan.  The writer stays open. */
void
row_finder_end(RowFinder *finder)
{
	ExecDropSingleTupleTableSlot(finder->found);
	index_endscan(finder->scan);
}
