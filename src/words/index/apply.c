/*
 * apply.c
 *		Applying a statement's changes to a word index.
 *
 * A deleted row becomes a tombstone.  A few new rows become pending, and many
 * become a segment of their own.  Either way a writer only appends, and so
 * never waits for another.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "derived/access.h"
#include "sync/changes.h"
#include "words/index/pending.h"
#include "words/index/runs.h"

/*
 * Pending rows slow every reader, so they are flushed at about this weight.  A
 * new row weighs 1, and 1 more for every so many bytes.
 */
#define FLUSH_WEIGHT 256
#define BYTES_PER_WEIGHT 1024
#define TOMBSTONE_WEIGHT 4

typedef struct WordApplier
{
	const WordIndex *index;
	MemoryContext context;
	RowReader *reader;
	TableWriter *pending;
	TombstoneWriter tombstones;
	int64 weight;
	List *new_rows;	  /* their pending entries, as bytea */
	int64 new_weight; /* theirs alone */
	RunWriter *bulk;  /* takes over when they are too many */
} WordApplier;

/* Send the new rows so far, and all later ones, to a segment of their own. */
static void
switch_to_bulk(WordApplier *applier)
{
	MemoryContext caller = MemoryContextSwitchTo(applier->context);
	ListCell *cell;

	applier->bulk = run_writer_create(
		applier->index, inverter_budget(maintenance_work_mem), NULL);
	foreach(cell, applier->new_rows)
		pending_invert(bytes_unseal(PointerGetDatum(lfirst(cell))),
					   applier->bulk->inverter, NULL, NULL);
	applier->new_rows = NIL;
	MemoryContextSwitchTo(caller);
}

static void
add_row(WordApplier *applier)
{
	MemoryContext caller;
	Size bytes = row_reader_text_bytes(applier->reader);
	Datum entry;

	applier->new_weight += 1 + (int64) (bytes / BYTES_PER_WEIGHT);
	if (applier->bulk == NULL && applier->new_weight > FLUSH_WEIGHT)
		switch_to_bulk(applier);
	if (applier->bulk)
	{
		run_writer_add(applier->bulk, applier->reader);
		return;
	}

	caller = MemoryContextSwitchTo(applier->context);
	entry = pending_entry(applier->reader);
	applier->new_rows = lappend(applier->new_rows, DatumGetPointer(entry));
	MemoryContextSwitchTo(caller);
}

static bool
touches_columns(List *columns, const RowChange *change)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (change_touches(change, (AttrNumber) lfirst_int(cell)))
			return true;
	}
	return false;
}

static void
apply_change(WordApplier *applier, const RowChange *change)
{
	if (!touches_columns(applier->reader->columns, change))
		return;
	if (change->old_row && row_reader_take(applier->reader, change->old_row))
	{
		tombstones_add(&applier->tombstones, applier->reader->entry.key);
		applier->weight += TOMBSTONE_WEIGHT;
	}
	if (change->new_row && row_reader_take(applier->reader, change->new_row))
		add_row(applier);
}

/*
 * Each session counts its own writes.  It starts at random, so that sessions
 * which write one row each flush as often as they should.
 */
static bool
is_time_to_flush(WordIndex *index, int64 weight)
{
	bool is_time;

	if (index->unflushed_weight < 0)
		index->unflushed_weight = (int64) pg_prng_uint64_range(
			&pg_global_prng_state, 0, FLUSH_WEIGHT - 1);
	index->unflushed_weight += weight;
	is_time = index->unflushed_weight >= FLUSH_WEIGHT;
	if (is_time)
		index->unflushed_weight = 0;
	return is_time;
}

/*
 * ALTER TEXT SEARCH DICTIONARY waits for nobody, so the words that were just
 * written may be another dictionary's.  The cache has then been reset.
 */
static void
recheck_dictionary(const WordIndex *index)
{
	Derived *latest =
		derived_with_relation(derived_part(index->derived, STATE_PART));

	if (latest && derived_staleness(latest))
		pending_note_missed_write(latest);
}

/*
 * Write the changes of a live index's source to the index, and merge if it is
 * time.  The caller has locked the index and runs as its owner, in a memory
 * context that it frees afterwards.  Many new rows take up to
 * maintenance_work_mem.
 */
void
word_index_apply(Derived *derived, ChangeLog *changes)
{
	WordIndex *index = word_index_open(derived);
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex row", ALLOCSET_DEFAULT_SIZES);
	WordApplier applier = {
		.index = index,
		.context = CurrentMemoryContext,
		.reader = row_reader_create(index, changes_columns(changes)),
		.pending = table_writer_open(derived_part(derived, PENDING_PART)),
	};
	RowChange change;
	ListCell *cell;

	tombstones_begin(&applier.tombstones, applier.pending, NULL);
	while (changes_next(changes, &change))
	{
		MemoryContextSwitchTo(row_context);
		apply_change(&applier, &change);
		MemoryContextSwitchTo(applier.context);
		MemoryContextReset(row_context);
	}

	tombstones_write(&applier.tombstones);
	foreach(cell, applier.new_rows)
		pending_append(applier.pending, PointerGetDatum(lfirst(cell)));
	table_writer_close(applier.pending);
	if (applier.bulk)
		run_writer_store(applier.bulk, index, NULL);
	if (OidIsValid(index->dictionary))
		recheck_dictionary(index);

	if (!storage_is_backdated() &&
		is_time_to_flush(index, applier.weight + applier.new_weight))
		word_index_merge(index, applier.weight + applier.new_weight);
}

/*
 * Take note of changes that an outdated index misses, so that it stays stale
 * if its dictionary or ICU is changed back.  The caller has locked the state
 * table against a rebuild.
 */
void
word_index_pass_over(const Derived *derived, ChangeLog *changes)
{
	List *names;
	List *columns = NIL;
	RowChange change;
	ListCell *cell;

	if (!word_index_may_recover(derived) || pending_has_missed_write(derived))
		return;
	names = word_index_source_columns(
		word_index_describe(unconstify(Derived *, derived)));
	foreach(cell, names)
		columns =
			lappend_int(columns, get_attnum(derived->source, lfirst(cell)));

	changes_rewind(changes);
	while (changes_next(changes, &change))
	{
		if (list_member_int(columns, InvalidAttrNumber) ||
			touches_columns(columns, &change))
		{
			pending_note_missed_write(derived);
			return;
		}
	}
}
