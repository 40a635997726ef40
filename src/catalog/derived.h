/*
 * derived.h
 *		What was derived from what.  See the README in this folder.
 */
#ifndef GRIDINDEX_DERIVED_H
#define GRIDINDEX_DERIVED_H

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "executor/tuptable.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

typedef struct Derived Derived;
struct ChangeLog;
struct SourceChange;

/* What grids and word indexes do differently. */
typedef struct DerivedKind
{
	const char *stored_name;
	const char *name; /* starts the names of the functions that take it */
	const char *noun; /* for messages */

	/* The table that every query on the views reads, and that users may too. */
	const char *main_part;

	/* The source's partitions are ours, and it cannot do without us. */
	bool is_in_place;

	/* Bring storage and views in line with the source, from scratch. */
	void (*refresh)(Derived *derived);

	/* The same, but with the state row of a dump or a publisher. */
	void (*restore)(Derived *derived, TupleTableSlot *state);

	/* These two run as the owner. */
	void (*apply)(Derived *derived, struct ChangeLog *changes);
	void (*follow_columns)(Derived *derived, const struct SourceChange *change);

	/* Optional: after any other DDL on the source or its partitions. */
	void (*follow_table)(Derived *derived);
} DerivedKind;

#define kinds_are_alike(a, b) (strcmp((a)->name, (b)->name) == 0)

/* A relation or function that belongs to a Derived. */
typedef struct Part
{
	char *role; /* also the suffix of its name */
	ObjectAddress object;
} Part;

typedef struct Setting
{
	char *name;
	char *value;
} Setting;

/* A grid or a word index.  Valid until the end of the transaction. */
struct Derived
{
	Oid manifest;
	char *store_name; /* the manifest's name, and the prefix of stored parts */
	const DerivedKind *kind;
	char *name; /* the prefix of the parts in the source's schema */
	Oid source;
	bool live;
	List *parts;
	List *settings;

	MemoryContext context; /* holds all of this */
	bool capture_checked;  /* its standing and triggers were in order */
	void *cache;		   /* for the kind's own use */
};

/* Every Derived has a one-row table that each build writes anew. */
#define STATE_PART "state"

/* Whether a live Derived is known to have the rows of its source. */
typedef enum Standing
{
	STANDING_CURRENT,
	STANDING_UNCHECKED, /* a restore is under way, or never finished */
	STANDING_STALE
} Standing;

/* Has the unique indexes of a table partitioned in place. */
#define KEYS_PART "keys"

#define GEOM_COLUMN_SETTING "geom_column"

/* Holds an OID, which the manifest stores as a regdictionary. */
#define DICTIONARY_SETTING "dictionary"

extern const DerivedKind grid_kind;
extern const DerivedKind converted_kind;
extern const DerivedKind word_kind;

/* manifest.c */
extern Derived *derived_new(const DerivedKind *kind, Oid source,
							const char *name, bool live);
extern Derived *derived_read(Oid manifest);
extern void derived_write(Derived *derived);
extern void derived_unwrite(Derived *derived);
extern Oid derived_part(const Derived *derived, const char *role);
extern void derived_set_part(Derived *derived, const char *role, Oid catalog,
							 Oid object);
extern const char *derived_setting(const Derived *derived, const char *name);
extern void derived_set_setting(Derived *derived, const char *name,
								const char *value);
extern List *derived_relations(const Derived *derived);

/* lookup.c */
extern void derived_lookup_init(void);
extern List *derived_from_source(Oid source);
extern Derived *converted_table(Oid relid);
extern Derived *derived_with_part(Oid relid);
extern Derived *derived_with_relation(Oid relid);
extern List *derived_in_database(void);
extern Derived *derived_named(const DerivedKind *kind, Oid schema,
							  const char *name);
extern Derived *derived_for_target(const DerivedKind *kind, Oid target);

/* locks.c */
extern Derived *derived_lock(const Derived *derived, LOCKMODE mode);
extern Derived *derived_lock_if_exists(const Derived *derived,
									   LOCKMODE source_mode);
extern Derived *derived_lock_for_change(const Derived *derived,
										LOCKMODE source_mode);
extern bool holds_exclusive_lock(Oid relid);
extern void check_lock_budget(int64 locks, const char *purpose);

/* state.c */
extern TupleTableSlot *derived_read_state(const Derived *derived);
extern void derived_write_state(const Derived *derived, Datum *values,
								bool *nulls);
extern bool derived_is_visible(const Derived *derived, Snapshot snapshot);
extern Standing derived_standing(const Derived *derived);
extern void derived_set_standing(const Derived *derived, Standing standing);

/* rename.c */
extern void derived_rename(Derived *derived, const char *name);
extern void derived_move(const Derived *derived);

/* lifetime.c */
extern void derived_record_dependencies(const Derived *derived);
extern void derived_check_no_user_views(const Derived *derived);
extern void derived_drop(const Derived *derived, DropBehavior behavior);

/* names.c */
extern char *derived_sql_name(const Derived *derived);
extern char *public_part_name(const char *prefix, const char *role);
extern char *public_part_sql_name(const Derived *derived, const char *role);
extern char *stored_part_sql_name(const Derived *derived, const char *role);
extern char *choose_store_name(const char *name);

#endif
