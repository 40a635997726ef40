/*
 * segment_table.c
 *		The list of an index's segments, with their totals and dead rows.
 *
 * The segments table has a row for each segment: its id and its summary.  The
 * summary is the only part of a segment that ever changes.  Its numbers are
 * varints:
 *
 *   +-----------+------+----------------+--------------+--------+----------+
 *   | documents | rows | documents with | total length | deaths | checksum |
 *   |           |      | a word, if not | of live rows |        |          |
 *   |           |      | dead           |              |        |          |
 *   +-----------+------+----------------+--------------+--------+----------+
 *
 * segment/deletion.c has the format of the deaths.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "words/index/index.h"

/* Memory is sized by a segment's rows, so a claim of more is checked. */
#define MAX_UNCHECKED_ROWS (1 << 22)

enum
{
	SEGMENT_ID,
	SEGMENT_SUMMARY,
	SEGMENT_COLUMNS
};

static Segment *
read_segment(const WordIndex *index, BlockStore *store, TupleTableSlot *row)
{
	ByteReader summary = bytes_unseal(row->tts_values[SEGMENT_SUMMARY]);
	uint32 docs = bytes_read_bounded(&summary, MAX_SEGMENT_ROWS);
	Segment *segment = segment_new(
		store, index->doc_type, DatumGetInt64(row->tts_values[SEGMENT_ID]),
		docs, bytes_read_bounded(&summary, MAX_SEGMENT_ROWS));

	if (docs == 0 || docs > segment->row_count)
		report_damaged_index();
	if (segment->row_count > MAX_UNCHECKED_ROWS)
		segment_row(segment, segment->row_count - 1);
	segment->stored_at = row->tts_tid;
	segment->nonempty_docs = bytes_read_bounded(&summary, docs);
	segment->total_length =
		(int64) (bytes_read_varint(&summary) & PG_INT64_MAX >> 8);
	segment_read_deaths(summary, segment);
	return segment;
}

/* An order that deaths do not change, so that a LinkCache stays of use. */
static int
compare_sizes(const ListCell *a, const ListCell *b)
{
	const Segment *left = lfirst(a);
	const Segment *right = lfirst(b);

	if (left->doc_count != right->doc_count)
		return (int) right->doc_count - (int) left->doc_count;
	return (left->id > right->id) - (left->id < right->id);
}

/* Did this transaction write a row that a scan has just returned? */
bool
row_is_own(TupleTableSlot *row)
{
	return TransactionIdIsCurrentTransactionId(row_writer(row));
}

/* The transaction that wrote such a row, even if the row is frozen. */
TransactionId
row_writer(TupleTableSlot *row)
{
	bool isnull;

	return DatumGetTransactionId(
		slot_getsysattr(row, MinTransactionIdAttributeNumber, &isnull));
}

/* Has another transaction deleted a row, whether or not it has committed? */
static bool
is_claimed(Relation table, TupleTableSlot *row)
{
	SnapshotData dirty;

	InitDirtySnapshot(dirty);
	return !table_tuple_satisfies_snapshot(table, row, &dirty) ||
		   TransactionIdIsValid(dirty.xmax);
}

/*
 * The segments that a snapshot sees, largest first, in the current memory
 * context.  Their blocks will be read from "store".  The caller has locked the
 * index.  A merge also learns whose they are, and takes no predicate lock.
 */
List *
segment_table_load(const WordIndex *index, BlockStore *store, Snapshot snapshot,
				   bool for_merge)
{
	Relation table = table_open(derived_part(index->derived, SEGMENTS_PART),
								AccessShareLock);
	bool tests_rows = for_merge && IsolationIsSerializable();
	TableScanDesc scan =
		table_beginscan(table, tests_rows ? SnapshotAny : snapshot, 0, NULL);
	TupleTableSlot *row = table_slot_create(table, NULL);
	List *segments = NIL;

	while (table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		Segment *segment;

		if (tests_rows && !table_tuple_satisfies_snapshot(table, row, snapshot))
			continue;
		slot_getallattrs(row);
		segment = read_segment(index, store, row);
		segment->is_shared = for_merge && !row_is_own(row);
		segment->is_held = for_merge && is_claimed(table, row);
		segments = lappend(segments, segment);
	}
	ExecDropSingleTupleTableSlot(row);
	table_endscan(scan);
	table_close(table, NoLock);

	list_sort(segments, compare_sizes);
	return segments;
}

static Datum
summary_of(Segment *segment)
{
	StringInfoData summary;

	initStringInfo(&summary);
	bytes_append_varint(&summary, segment->doc_count);
	bytes_append_varint(&summary, segment->row_count);
	bytes_append_varint(&summary, segment->nonempty_docs);
	bytes_append_varint(&summary, segment->total_length);
	segment_append_deaths(&summary, segment);
	return bytes_seal(&summary);
}

/*
 * Claim a segment of a merger's, by deleting its summary, unless another
 * transaction has done so.  This never waits.  The merger must then either save
 * the segment or delete its blocks.
 */
bool
segment_table_claim(const WordIndex *index, Segment *segment)
{
	Relation table;

	Assert(!segment->is_held);
	if (!ItemPointerIsValid(&segment->stored_at))
		return true;
	table = table_open(derived_part(index->derived, SEGMENTS_PART),
					   RowExclusiveLock);
	segment->is_held = !table_writer_delete(table, &segment->stored_at, false);
	table_close(table, NoLock);
	if (segment->is_held)
		return false;
	ItemPointerSetInvalid(&segment->stored_at);
	segment->is_shared = false;
	return true;
}

/* Store the summary of a segment that is new or claimed. */
void
segment_table_save(const WordIndex *index, Segment *segment)
{
	Relation table = table_open(derived_part(index->derived, SEGMENTS_PART),
								RowExclusiveLock);

	Assert(blocks_are_in_table(segment->store));
	Assert(!ItemPointerIsValid(&segment->stored_at));
	segment->stored_at = storage_insert_values(
		table, (Datum[]){Int64GetDatum(segment->id), summary_of(segment)},
		(bool[SEGMENT_COLUMNS]){0});
	table_close(table, NoLock);
}
