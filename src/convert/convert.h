/*
 * convert.h
 *		A table partitioned in place.  See the README in this folder.
 */
#ifndef GRIDINDEX_CONVERT_H
#define GRIDINDEX_CONVERT_H

#include "utils/hsearch.h"

#include "build/verify.h"
#include "build/writer.h"
#include "cells/storage.h"
#include "convert/curve.h"

#include "sync/changes.h"
#include "sync/reach.h"
#include "sync/rebuild.h"

/* The part that has the table's unique indexes, if it had any. */
#define KEYS_PART "keys"

/* Its column for the id of the row's cell.  Those of 0.1.0 lack it. */
#define KEYS_CELL_COLUMN "gridindex_cell"

#define CELL_IDS_SETTING "cell_ids" /* in the order of their ranges */
#define KEYS_SETTING "unique_keys"	/* see keys_describe() */
#define SRID_SETTING "srid"
#define CELL_KEYS_SETTING "cell_keys"	 /* the key that the cells have too */
#define SHUFFLED_SETTING "keys_shuffled" /* see keys_load() */

/* What grid_revert() must put back. */
#define ADDED_INDEX_SETTING "added_index"
#define CLUSTERED_INDEX_SETTING "clustered_index"
#define REPLICA_IDENTITY_SETTING "replica_identity"
#define REPLICA_INDEX_SETTING "replica_index"
#define PUBLICATIONS_SETTING "publications"

/* The internal function that is the partition key. */
#define CELL_KEY_FUNCTION "cell_key"

/* For the last cell's end. */
#define NO_END PG_INT64_MAX

/* The cells of a converted table, in the order of their ranges. */
typedef struct Cells
{
	Curve curve;
	KeyRanges ranges;
	Oid *tables;
	int32 *ids;
	int32 id_limit; /* above every id */

	/* Only from cells_of() */
	int *positions; /* by id */
	List *being_repacked;
	TableSize size; /* when they were read */
	HTAB *related_indexes;
	List **capture_condition; /* its text and its plan; see updates.c */
	CellCount **known_bounds; /* by id; see updates.c */
	Rect **range_boxes;		  /* see nearest_cells.c */
	List **key_matches;		  /* see key_search.c */
	List *key_columns;		  /* the names of those in the keys table */
	Oid apply_function;		  /* of the triggers that capture changes */
} Cells;

/* A key on plain columns, as one that was a constraint is. */
typedef struct KeyConstraint
{
	const char *name;
	List *columns;
	bool is_primary;
	bool is_index; /* it was a unique index, and no constraint */
} KeyConstraint;

typedef struct KeyKeeper KeyKeeper;

extern const CellStorage converted_storage;

/* storage.c */
extern void convert_init(void);

/* cells.c */
extern Cells *cells_read(const Derived *table);
extern const Cells *cells_of(Derived *table);
extern int cells_place(const Cells *cells, Datum geometry, bool isnull,
					   Rect *box);
extern int cells_position(Derived *table, int32 id);
extern Oid cells_related_index(Derived *table, Oid relid, Oid index);
extern void cells_save_ids(Derived *table, const int32 *ids, int count);
extern void cells_forget_later_splits(Derived *table);
extern char *cell_role(int32 id);
extern char *tablespace_sql_name(Oid relid);
extern Oid cell_create(const Derived *table, int32 id, int64 start, int64 end,
					   Oid neighbour, const char *options);
extern void cells_follow_table(Derived *table);
extern char *storage_options_of(Oid relid);
extern void check_cell_count(Oid source, int32 cell_count);

/* orphan.c */
extern void orphan_check_write(Oid relid, ChangeLog *changes);
extern Derived *orphan_adopt(Oid relid);
extern bool converted_is_restored(const Derived *table);
extern void converted_prepare_revival(Derived *table);

/* protect.c */
extern void protect_before_drop(Node *command, const DropReach *reach);

/* reshape.c */
extern void record_tablespaces(Oid relid);
extern void make_partitioned(Oid relid, const char *geom_column,
							 const Curve *curve);
extern void make_plain(Oid relid);
extern void narrow_partition(Oid partition, int64 end);

/* dropped_columns.c */
extern List *dropped_columns_of(Oid relid);
extern void create_with_dropped_columns(const char *name, Oid parent,
										List *dropped, const char *storage);

/* key_columns.c */
extern List *keys_columns(const Derived *table);
extern AttrNumber keys_column_number(const Derived *table, AttrNumber column);
extern bool keys_name_cells(const Derived *table);
extern List *columns_of_indexes(List *indexes);
extern bool keys_serve_policies(const Derived *table);
extern bool keys_need_refill(const Derived *table);
extern void keys_fit_columns(const Derived *table);

/* keys.c */
extern bool keys_exist(const Derived *table);
extern List *keys_constraints(const Derived *table);
extern List *keys_to_show(const Derived *table);
extern Oid keys_lookup_index(const Derived *table, bool *is_primary);
extern void keys_describe(Derived *table);
extern bool keys_have_stand_ins(const Derived *table);
extern void keys_restore(Derived *table);
extern List *keys_take_over(Derived *table);
extern void keys_give_back(const Derived *table);
extern void keys_check_drop(Oid index);
extern void keys_follow_drop(Oid relid, const char *name);
extern void keys_follow_rename(Oid index, const char *old_name);
extern void keys_follow_columns(Derived *table, const SourceChange *change);
extern void keys_check_not_null(const Derived *table);

/* key_rows.c */
extern void keys_load(Derived *table, Progress *progress);
extern void keys_follow_split(Derived *table, Oid cell, int32 from, int32 to,
							  Progress *progress);
extern KeyKeeper *key_keeper_begin(const Derived *table, TupleDesc source);
extern bool key_keeper_is_concerned(const KeyKeeper *keeper,
									const RowChange *change);
extern void key_keeper_apply(KeyKeeper *keeper, const RowChange *change,
							 int32 cell_id);
extern void key_keeper_end(KeyKeeper *keeper);

/* declared.c */
extern bool is_declaration(Oid relid);
extern void declarations_drop(Oid table);
extern void declarations_update(const Derived *table);

/* view.c */
extern void view_publish(Derived *table);

/* repack.c */
extern List *repack_find_cells(const Cells *cells);
extern void repack_notice_trigger(Oid relid, const char *name, bool may_refuse);
extern void repack_lock_cells(Derived *table, Query *query);
extern void cell_keys_drop(const Derived *table, const KeyConstraint *key);
extern void cell_keys_follow_table(const Derived *table);
extern void cell_keys_create(Derived *table);

/* revert.c */
extern Derived *lock_converted(FunctionCallInfo fcinfo, const char *function);
extern void check_cell_is_bare(Oid cell);
extern void publish_via_root(const Derived *table, bool is_on);
extern void revert_before_column_drop(Derived *table,
									  const AlterTableCmd *action);

/* upkeep.c */
extern void count_rows(const Derived *table, const Cells *cells, Oid relid,
					   Progress *progress);
extern void converted_create_tables(Derived *table);
extern void converted_fill(Derived *table, Progress *progress);
extern void converted_publish(Derived *table);
extern void converted_finish_build(Derived *table);
extern void converted_refresh(Derived *table);
extern void converted_follow_columns(Derived *table,
									 const SourceChange *change);
extern void converted_apply(Derived *table, ChangeLog *changes);
extern List *converted_summaries(Derived *table);

/* pruning.c */
extern List *converted_visits(Derived *table, const WindowBox *window);
extern void converted_estimate_rows(Derived *table, PlannerInfo *root,
									RelOptInfo *rel, bool any_window);

/* verify.c */
extern void converted_verify(Verification *check);

/* commands.c */
extern void check_cells_are_unpublished(Oid table);
extern void converted_after_command(Node *command);

/* constraints.c */
extern void constraints_release_cells(Oid relid);
extern void constraints_follow_table(Oid relid);

/* extent.c */
extern void extent_hide_indexes(Oid relid, bool is_hidden);

/* move.c */
extern Maintenance move_begin(Oid source, Oid owner);
extern void move_end(Oid source, Maintenance saved);
extern CellWriter *sort_versions(const Derived *table, const Curve *curve,
								 const KeyRanges *ranges, const Oid *targets,
								 Progress *progress);
extern CellWriter *take_rows_from(const Derived *table, Oid cell,
								  const Curve *curve, int64 first_key,
								  const Oid *target, Progress *progress);

/* plans.c */
extern void plans_outdate(Oid table);
extern void plans_init(void);

#endif
