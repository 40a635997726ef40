/*
 * upkeep.c
 *		Keeping up what is derived from a converted table: its keys and counts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/command.h"
#include "base/relation.h"
#include "build/scan.h"
#include "convert/convert.h"
#include "derived/access.h"
#include "derived/store.h"
#include "derived/view_inserts.h"
#include "serializable/predicate_locks.h"

/* In degrees.  The arc of such an edge leaves its box by 8 km at most. */
#define WIDEST_OVERFLOW_EDGE 8

typedef struct Counter
{
	const Cells *cells;
	MemoryContext context;
	CellCount *counts; /* by cell id; NULL until there is one */
	Leeway leeway;	   /* of the added rows */
} Counter;

/* The overflow is always read, so its wide edges need not widen any window. */
static void
allow_for_overflow(Leeway *leeway, const Geom *geom, const Rect *box)
{
	Leeway own = {0};

	if (rect_is_empty(box))
	{
		leeway->has_strays |= !geom_is_empty(geom);
		return;
	}
	leeway_add(&own, geom, box);
	leeway->drift = fmax(leeway->drift, own.drift);
	if (own.edge_width > WIDEST_OVERFLOW_EDGE)
		leeway->has_strays = true;
	else
		leeway->edge_width = fmax(leeway->edge_width, own.edge_width);
}

static void
count_row(Counter *counter, Datum geometry, bool isnull, int sign)
{
	const Cells *cells = counter->cells;
	Geom geom = {0};
	Rect box;
	int range;
	CellCount *count;

	if (counter->counts == NULL)
		counter->counts = MemoryContextAllocZero(
			counter->context, cells->id_limit * sizeof(CellCount));
	if (!isnull)
		geom_open(&geom, geometry);
	range = cells_place(cells, geom.value, isnull, &box);
	count = &counter->counts[cells->ids[range]];
	count->copies += sign;
	count->homes += sign;
	if (sign < 0 || isnull)
		return;
	if (range == 0)
		allow_for_overflow(&counter->leeway, &geom, &box);
	else
	{
		cell_count_cover(count, &box);
		leeway_add(&counter->leeway, &geom, &box);
	}
}

/* The id of the cell in which a change took place. */
static int32
cell_of_change(const Cells *cells, const RowChange *change, AttrNumber geom)
{
	const TupleTableSlot *row =
		change->new_row ? change->new_row : change->old_row;
	Rect box;

	return cells->ids[cells_place(cells, row->tts_values[geom - 1],
								  row->tts_isnull[geom - 1], &box)];
}

static void
store_counts(const Derived *table, const Counter *counter)
{
	if (counter->counts == NULL)
		return;
	counts_append(table, counter->counts, counter->cells->id_limit);
	grid_note_leeway(table, counter->leeway);
}

static void
count_scanned_row(TupleTableSlot *row, void *counter)
{
	count_row(counter, row->tts_values[0], row->tts_isnull[0], 1);
}

/*
 * Add the rows of the table, or of one cell, to the counts.  Call it between
 * build_begin() and build_end(); it advances the active snapshot to our own
 * writes.
 */
void
count_rows(const Derived *table, const Cells *cells, Oid relid,
		   Progress *progress)
{
	Counter counter = {.cells = cells, .context = CurrentMemoryContext};

	CommandCounterIncrement();
	UpdateActiveSnapshotCommandId();
	progress_phase(progress, "counting rows", estimated_rows(relid));
	scan_relation(relid, quote_identifier(grid_geom_column(table)), progress,
				  count_scanned_row, &counter);
	store_counts(table, &counter);
}

/* Create the state table and the counts of a new Derived. */
void
converted_create_tables(Derived *table)
{
	storage_create_table(table, STATE_PART, "unused boolean");
	storage_create_table(table, COUNTS_PART, COUNTS_COLUMNS_SQL);
}

/*
 * Fill the empty counts and keys, and publish, between build_begin() and
 * build_end().
 */
void
converted_fill(Derived *table, Progress *progress)
{
	Assert(InSecurityRestrictedOperation() && ActiveSnapshotSet());
	count_rows(table, cells_read(table), table->source, progress);
	if (keys_columns(table) != NIL)
		keys_load(table, progress);
	converted_finish_build(table);
}

/* DerivedKind.publish. */
void
converted_publish(Derived *table)
{
	bool is_current = table->format == MANIFEST_FORMAT;

	if (keys_need_refill(table))
	{
		converted_refresh(table);
		return;
	}

	/* A dump that has the cells' keys may have yet to create them. */
	if (is_current &&
		!(table->is_upgrading && derived_setting(table, CELL_KEYS_SETTING)))
		cell_keys_create(table);
	declarations_update(table);
	constraints_follow_table(table->source);
	extent_hide_indexes(table->source, true);
	if (table->is_upgrading)
	{
		grid_measure_leeway(table);
		record_tablespaces(table->source);
	}
	view_publish(table);
	publish_master(table, pg_strtoint32(derived_setting(table, SRID_SETTING)));
	publish_row_function(table, prepare_nearest_function(table, table->source),
						 table->source);
	derived_mirror_access(table, GetUserId());
	source_view_follow_defaults(table);
	keys_describe(table);
	derived_write(table);
}

/* Older snapshots cannot see rows that were moved, and must not miss them. */
void
converted_finish_build(Derived *table)
{
	derived_write_state(table, &(Datum){0}, &(bool){true});
	predicate_locks_note_build(table);
	converted_publish(table);
}

/* DerivedKind.refresh.  The rows stay where they are. */
void
converted_refresh(Derived *table)
{
	Maintenance saved = build_begin(table->source, derived_owner(table), true);
	Oid keys = derived_part(table, KEYS_PART);
	Oid counts = derived_part(table, COUNTS_PART);

	storage_truncate(OidIsValid(keys) ? list_make2_oid(counts, keys)
									  : list_make1_oid(counts));
	if (OidIsValid(keys))
		keys_fit_columns(table);
	converted_fill(table, progress_begin(derived_sql_name(table)));
	build_end(saved);
}

/* DerivedKind.follow_columns.  The server has already altered the cells. */
void
converted_follow_columns(Derived *table, const SourceChange *change)
{
	List *names = keys_columns(table);
	Oid view = derived_part(table, GRID_VIEW_PART);
	bool keys_changed = change->rewrote_table;
	ListCell *cell;

	foreach(cell, names)
		keys_changed |= names_contain(change->dropped, lfirst(cell)) ||
						names_contain(change->rewritten, lfirst(cell));
	keys_follow_columns(table, change);
	if (change->renamed_from && OidIsValid(view))
		run_sql_as_installer("ALTER VIEW %s RENAME %s TO %s",
							 relation_sql_name(view),
							 quote_identifier(change->renamed_from),
							 quote_identifier(change->renamed_to));
	if (change->renamed_from &&
		strcmp(change->renamed_from, grid_geom_column(table)) == 0)
		derived_set_setting(table, GEOM_COLUMN_SETTING, change->renamed_to);

	if (keys_changed)
		converted_refresh(table);
	else
		converted_publish(table);
}

/* DerivedKind.apply, to the keys and the counts. */
void
converted_apply(Derived *table, ChangeLog *changes)
{
	const Cells *cells = cells_of(table);
	Counter counter = {.cells = cells, .context = CurrentMemoryContext};
	AttrNumber geom = get_attnum(table->source, grid_geom_column(table));
	KeyKeeper *keeper = OidIsValid(derived_part(table, KEYS_PART))
							? key_keeper_begin(table, changes_columns(changes))
							: NULL;
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex row", ALLOCSET_DEFAULT_SIZES);
	RowChange change;

	while (changes_next(changes, &change))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);
		bool has_moved = change_touches(&change, geom);

		if (keeper && key_keeper_is_concerned(keeper, &change))
			key_keeper_apply(keeper, &change,
							 cell_of_change(cells, &change, geom));
		if (has_moved && change.old_row)
			count_row(&counter, change.old_row->tts_values[geom - 1],
					  change.old_row->tts_isnull[geom - 1], -1);
		if (has_moved && change.new_row)
			count_row(&counter, change.new_row->tts_values[geom - 1],
					  change.new_row->tts_isnull[geom - 1], 1);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
	}

	if (keeper)
		key_keeper_end(keeper);
	store_counts(table, &counter);
}

/*
 * CellStorage.summaries, in the order of the cells' ranges.  The caller may go
 * on to read the cells one by one.
 */
List *
converted_summaries(Derived *table)
{
	const Cells *cells = cells_of(table);
	CellCount *counts =
		counts_read(table, cells->id_limit, GetActiveSnapshot());
	List *summaries = NIL;

	repack_lock_cells(table, NULL);
	for (int i = 0; i < cells->ranges.count; i++)
	{
		CellSummary *summary = palloc(sizeof(CellSummary));
		CellCount *count = &counts[cells->ids[i]];

		*summary = (CellSummary){
			cells->ids[i], cells->tables[i],
			i > 0 && count->has_box ? count->box : EMPTY_RECT, *count};
		summaries = lappend(summaries, summary);
	}
	return summaries;
}
