/*
 * replay.c
 *		Applying the pending rows to the segments.
 *
 * A reader replays the pending table into its own memory as it opens the index.
 * A flush is the same replay, of the rows that it can claim, with the result
 * stored.  Both first list the rows, then cancel each tombstone, and then
 * invert the new rows that are left.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "derived/access.h"
#include "words/index/pending.h"
#include "words/index/positions.h"

/* What flushing a row takes from the budget, besides one for each byte. */
#define ROW_COST 32
#define TOMBSTONE_BYTE_COST 16

typedef struct ListedRow
{
	ItemPointerData tid;
	uint64 key;	   /* of a new row, once a tombstone has asked */
	int cancelled; /* in the first new row with a key: how many are */
} ListedRow;

typedef struct PendingReplay
{
	IndexContents *contents;
	KeyedScan scan;
	MemoryContext scratch; /* for one row's entry */
	List *new_rows;		   /* ListedRows */
	List *tombstone_rows;
	bool has_bookmark;
	List *flushed; /* the positions that the bookmarks let us skip */

	/* For a flush alone */
	Merger *merger;
	TableWriter *writer;
	int64 budget;
	List *left;				   /* positions whose rows stay */
	bool has_stray_rows;	   /* one of those is in an unseen lane */
	TombstoneWriter unmatched; /* their rows are pending and not ours */
	TombstoneWriter *located;  /* for each segment, if it is not ours */
} PendingReplay;

static PendingKind
read_row(PendingReplay *replay, ByteReader *body)
{
	MemoryContext caller;
	PendingKind kind;

	MemoryContextReset(replay->scratch);
	caller = MemoryContextSwitchTo(replay->scratch);
	kind = pending_read(replay->scan.row, body);
	MemoryContextSwitchTo(caller);
	return kind;
}

/* The snapshot that listed the row keeps it from being removed. */
static PendingKind
fetch_row(PendingReplay *replay, ListedRow *row, ByteReader *body)
{
	CHECK_FOR_INTERRUPTS();
	if (!table_tuple_fetch_row_version(replay->scan.table, &row->tid,
									   SnapshotAny, replay->scan.row))
		elog(ERROR, "could not fetch a pending row");
	return read_row(replay, body);
}

static Segment *
find_segment(const PendingReplay *replay, int64 id)
{
	ListCell *cell;

	foreach(cell, replay->contents->segments)
		if (((Segment *) lfirst(cell))->id == id)
			return lfirst(cell);
	return NULL;
}

/* Delete the current row for a flush, unless it must be left to another. */
static bool
claim_row(PendingReplay *replay, int64 cost)
{
	TupleTableSlot *row = replay->scan.row;

	if (!row_is_own(row))
	{
		if (!replay->merger->is_first || replay->budget <= 0)
			return false;
		if (!table_writer_delete(replay->scan.table, &row->tts_tid, false))
			return false;
		replay->budget -= cost;
		return true;
	}
	return table_writer_delete(replay->scan.table, &row->tts_tid, false);
}

/* List the current row, or return false if a flush must leave it. */
static bool
list_row(PendingReplay *replay)
{
	TupleTableSlot *row = replay->scan.row;
	bool is_new = pending_is_new_row(row);
	List **list = is_new ? &replay->new_rows : &replay->tombstone_rows;
	ListedRow *listed;

	if (replay->merger &&
		!claim_row(replay, ROW_COST + (int64) pending_size(row) *
										  (is_new ? 1 : TOMBSTONE_BYTE_COST)))
		return false;
	listed = palloc(sizeof(ListedRow));
	*listed = (ListedRow){.tid = row->tts_tid};
	*list = lappend(*list, listed);
	return true;
}

static void
list_note(PendingReplay *replay)
{
	const Derived *derived = replay->contents->index->derived;
	ByteReader body;
	Segment *segment;

	switch (read_row(replay, &body))
	{
		case PENDING_BOOKMARK:
			replay->has_bookmark |=
				pending_read_bookmark(replay->scan.row, body, &replay->flushed);
			if (replay->merger)
				claim_row(replay, 0);
			break;
		case PENDING_MISSED_WRITE:
			/* This session has not heard yet that the index is stale. */
			if (replay->merger == NULL)
				ereport(ERROR,
						errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("word index %s may be out of date",
							   derived_sql_name(derived)),
						errdetail(MISSED_WRITE_REASON),
						errhint("Run word_refresh."));
			break;
		case PENDING_LOCATED:
			segment = find_segment(replay, (int64) bytes_read_fixed64(&body));
			if (!replay->merger || !segment ||
				merger_may_delete_from(replay->merger, segment))
				list_row(replay);
			break;
		case PENDING_NEW_ROW:
		case PENDING_TOMBSTONES:
			if (!list_row(replay))
				replay->left =
					positions_add(replay->left, NOTE_POSITION, NOTE_POSITION);
			break;
	}
}

/*
 * List the rows that the snapshot sees, without visiting those that are known
 * to be flushed or not yet committed.  A SERIALIZABLE reader must visit the
 * latter, to find its conflicts.
 */
static void
list_rows(PendingReplay *replay, Snapshot snapshot)
{
	List *unseen = positions_unseen(snapshot);
	List *skipped = positions_add(NIL, NOTE_POSITION, NOTE_POSITION);
	List *wanted;
	ListCell *cell;

	pending_seek(&replay->scan, NOTE_POSITION, NOTE_POSITION);
	while (blocks_scan_next(&replay->scan))
		list_note(replay);

	skipped = list_concat(skipped, replay->flushed);
	if (replay->has_bookmark && (replay->merger || !IsolationIsSerializable()))
		skipped = list_concat(skipped, unseen);
	if (replay->has_bookmark && replay->merger && !replay->merger->is_first)
	{
		List *others = positions_outside(positions_own());

		skipped = list_concat(skipped, others);
		replay->left = list_concat(replay->left, others);
	}

	wanted = positions_outside(skipped);
	foreach(cell, wanted)
	{
		PositionRange *range = lfirst(cell);

		pending_seek(&replay->scan, range->first, range->last);
		while (blocks_scan_next(&replay->scan))
		{
			int64 position = pending_position(replay->scan.row);

			if (list_row(replay))
				continue;

			/* Up to the lane's end, so that neighbours make one range. */
			replay->left = positions_add(replay->left, position,
										 position_lane_end(position));
			replay->has_stray_rows |= positions_contain(unseen, position);
		}
	}
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	uint64 left = ((ListedRow *) lfirst(a))->key;
	uint64 right = ((ListedRow *) lfirst(b))->key;

	return (left > right) - (left < right);
}

static void
sort_new_rows(PendingReplay *replay)
{
	ListCell *cell;

	foreach(cell, replay->new_rows)
	{
		ListedRow *row = lfirst(cell);
		ByteReader body;

		fetch_row(replay, row, &body);
		row->key = row_entry_read(&body).key;
	}
	list_sort(replay->new_rows, compare_keys);
}

/* Cancel a new row with this key, if one is left.  They are sorted. */
static bool
cancel_new_row(List *rows, uint64 key)
{
	int first = 0;
	ListedRow *head;

	for (int end = list_length(rows); first < end;)
	{
		int middle = (first + end) / 2;

		if (((ListedRow *) list_nth(rows, middle))->key < key)
			first = middle + 1;
		else
			end = middle;
	}
	if (first == list_length(rows))
		return false;
	head = list_nth(rows, first);
	if (head->key != key || first + head->cancelled == list_length(rows) ||
		((ListedRow *) list_nth(rows, first + head->cancelled))->key != key)
		return false;
	head->cancelled++;
	return true;
}

static bool
claim_segment(PendingReplay *replay, Segment *segment)
{
	return replay->merger == NULL ||
		   (merger_may_delete_from(replay->merger, segment) &&
			segment_table_claim(replay->contents->index, segment));
}

/*
 * Cancel a tombstone against any row with its key.  A flush that cannot have
 * the row writes the tombstone anew, with the row's place if it has one.
 */
static void
cancel_key(PendingReplay *replay, uint64 key)
{
	ListCell *cell;

	if (cancel_new_row(replay->new_rows, key))
		return;
	foreach(cell, replay->contents->segments)
	{
		Segment *segment = lfirst(cell);
		RowPlace place;

		if (!segment_find_row(segment, key, &place))
			continue;
		if (!claim_segment(replay, segment))
		{
			TombstoneWriter *located =
				&replay->located[foreach_current_index(cell)];

			if (located->pending == NULL)
				tombstones_begin(located, replay->writer, segment);
			tombstones_add_located(located, key, &place);
		}
		segment_delete_row(segment, &place);
		return;
	}

	/* A snapshot that sees a tombstone also sees its row. */
	if (replay->left == NIL)
		report_damaged_index();
	tombstones_add(&replay->unmatched, key);
}

/* A place is of no use if its segment is gone, or its row has died since. */
static void
cancel_located(PendingReplay *replay, ByteReader body)
{
	Segment *segment = find_segment(replay, (int64) bytes_read_fixed64(&body));

	if (segment && !claim_segment(replay, segment))
		segment = NULL;
	while (bytes_left(&body))
	{
		uint64 key = bytes_read_fixed64(&body);
		RowPlace place = row_place_read(&body);

		if (segment == NULL || !segment_delete_row(segment, &place))
			cancel_key(replay, key);
	}
}

static void
cancel_tombstones(PendingReplay *replay)
{
	ListCell *cell;

	if (replay->tombstone_rows)
		sort_new_rows(replay);
	foreach(cell, replay->tombstone_rows)
	{
		ByteReader body;
		PendingKind kind = fetch_row(replay, lfirst(cell), &body);

		if (kind == PENDING_LOCATED)
			cancel_located(replay, body);
		else if (kind != PENDING_TOMBSTONES)
			report_damaged_index();
		else
			while (bytes_left(&body))
				cancel_key(replay, bytes_read_fixed64(&body));
	}
}

static void
finish_segment(PendingReplay *replay, Inverter *inverter)
{
	IndexContents *contents = replay->contents;

	if (inverter && inverter_row_count(inverter) > 0)
		contents->segments = lappend(
			contents->segments,
			inverter_flush(inverter, replay->merger ? contents->store
													: blocks_in_memory()));
}

static void
invert_new_rows(PendingReplay *replay, WordFilter filter, void *arg)
{
	Inverter *inverter = NULL;
	int cancelled = 0;
	ListCell *cell;

	foreach(cell, replay->new_rows)
	{
		ListedRow *row = lfirst(cell);
		MemoryContext caller;
		ByteReader body;

		cancelled += row->cancelled;
		if (cancelled > 0)
		{
			cancelled--;
			continue;
		}
		if (inverter == NULL)
			inverter = word_index_inverter(replay->contents->index);
		fetch_row(replay, row, &body);
		caller = MemoryContextSwitchTo(replay->scratch);
		pending_invert(body, inverter, filter, arg);
		MemoryContextSwitchTo(caller);
		if (inverter_memory(inverter) > inverter_budget(work_mem))
			finish_segment(replay, inverter);
	}
	finish_segment(replay, inverter);
}

static void
run_replay(PendingReplay *replay, Snapshot snapshot, WordFilter filter,
		   void *arg)
{
	replay->scan = pending_begin_scan(replay->contents->index->derived,
									  snapshot, replay->merger != NULL);
	replay->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex pending row", ALLOCSET_DEFAULT_SIZES);
	list_rows(replay, snapshot);
	cancel_tombstones(replay);
	invert_new_rows(replay, filter, arg);
	MemoryContextDelete(replay->scratch);
	blocks_end_scan(&replay->scan);
}

/*
 * Bring the pending rows that an MVCC snapshot sees into "contents", which has
 * the stored segments of the same snapshot.  Tombstones mark rows dead, and new
 * rows become scratch segments, all in the current memory context.  Nothing is
 * written.  The filter is as for pending_invert().
 */
void
pending_replay(IndexContents *contents, Snapshot snapshot, WordFilter filter,
			   void *arg)
{
	run_replay(&(PendingReplay){.contents = contents}, snapshot, filter, arg);
}

/*
 * A position is flushed if no row was left there, and no transaction can write
 * there any more.
 */
static void
write_bookmark(PendingReplay *replay)
{
	int64 own = position_for_writing();
	List *open =
		list_concat(positions_unseen(replay->merger->snapshot), replay->left);

	open = positions_add(open, NOTE_POSITION, NOTE_POSITION);
	open = positions_add(open, own, position_lane_end(own));
	open = positions_add(open, PG_INT64_MAX, PG_INT64_MAX);
	pending_append_bookmark(replay->writer, positions_outside(positions_without(
												open, replay->flushed)));
}

/*
 * Move the pending rows that a merger can claim out of their table and into its
 * contents.  It must then save the segments that it has claimed or gained.
 */
void
pending_flush(Merger *merger)
{
	IndexContents *contents = &merger->contents;
	int count = list_length(contents->segments);
	PendingReplay replay = {
		.contents = contents,
		.merger = merger,
		.writer = table_writer_open(
			derived_part(contents->index->derived, PENDING_PART)),
		.budget = merger->budget,
		.located = palloc0(count * sizeof(TombstoneWriter)),
	};

	position_advance();
	tombstones_begin(&replay.unmatched, replay.writer, NULL);
	run_replay(&replay, merger->snapshot, NULL, NULL);
	tombstones_write(&replay.unmatched);
	for (int i = 0; i < count; i++)
		if (replay.located[i].pending)
			tombstones_write(&replay.located[i]);
	if (!replay.has_stray_rows)
		write_bookmark(&replay);
	table_writer_close(replay.writer);
}
