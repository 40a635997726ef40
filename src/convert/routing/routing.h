/*
 * routing.h
 *		Finding the cells of a converted table that a statement needs, when one
 *		has been planned for all.  See ../README.
 */
#ifndef GRIDINDEX_CONVERT_ROUTING_H
#define GRIDINDEX_CONVERT_ROUTING_H

#include "access/genam.h"
#include "executor/execdesc.h"
#include "nodes/extensible.h"
#include "nodes/pathnodes.h"

#include "convert/convert.h"
#include "nearest/nearest.h"
#include "sync/backlog.h"

/* A condition "column operator value". */
typedef struct Comparison
{
	AttrNumber column;
	Oid opno;
	Oid collation;
	bool is_any; /* the value is an array */
	Node *value;
} Comparison;

/* Comparisons of a table's columns with values that do not come from it. */
typedef struct KeyConditions
{
	List *tests;   /* for each, an OID list with the fields below */
	List *values;  /* for each, an expression */
	List *sources; /* for each, its RestrictInfo, if it came from one */
} KeyConditions;

enum
{
	KEY_TEST_COLUMN,
	KEY_TEST_OPERATOR, /* with the column on its left */
	KEY_TEST_COLLATION,
	KEY_TEST_IS_ANY /* the value is an array */
};

/* What row-level security asks of a search of the keys, or all zero. */
typedef struct KeyPolicies
{
	bool forbid_search; /* they cannot be tested on the keys */
	List *conditions;	/* in terms of the table */
} KeyPolicies;

/* A search of the keys table by one of its indexes. */
typedef struct KeyLookup
{
	Derived *table;
	Relation keys;
	Relation index;
	AttrNumber cell_column;
	ScanKey scan_keys;
	int *positions; /* of each scan key among the tests */
	int key_count;
	bool is_exact; /* each column of the index must equal a value */

	ExprState *policies; /* NULL unless they hide keys */
	ExprContext *policy_context;

	AttrNumber order_column; /* of the keys table; see key_order_begin() */
	bool is_backward;

	IndexScanDesc scan;	 /* NULL until the first start */
	TupleTableSlot *row; /* of the last key that was found */
} KeyLookup;

/* An order by one column of the table. */
typedef struct KeyOrder
{
	AttrNumber column;
	Oid opno;
	Oid collation;
	bool nulls_first;
} KeyOrder;

typedef struct NearestCells NearestCells;

/* A place in a plan that names an index of a stand-in. */
typedef struct IndexReference
{
	Oid *place;
	Oid planned;
} IndexReference;

/* policies.c */
extern List *policy_conditions(PlannerInfo *root, Index relid, Derived *table);
extern List *cell_policy_conditions(PlannerInfo *root, const RelOptInfo *rel);
extern List *withhold_telling_indexes(PlannerInfo *root, RelOptInfo *rel);
extern List *telling_index_paths(PlannerInfo *root, RelOptInfo *rel,
								 IndexOptInfo *index);

/* key_policies.c */
extern KeyPolicies key_policies_of(PlannerInfo *root, Index relid,
								   Derived *table);
extern List *key_policies_on_keys(PlannerInfo *root, Index relid,
								  Derived *table);
extern void key_policies_begin(KeyLookup *search, List *on_keys,
							   PlanState *node);
extern bool key_policies_pass(KeyLookup *search);

/* key_conditions.c */
extern bool comparison_match(Expr *clause, Index relid, Comparison *match);
extern KeyConditions key_conditions_fixed(PlannerInfo *root, Index relid,
										  List *policies);
extern KeyConditions key_conditions_among(PlannerInfo *root, Index relid,
										  List *restrictions);

/* key_search.c */
extern KeyLookup *key_search_begin(Derived *table, List *tests, Oid twin);
extern KeyLookup *key_search_again(Derived *table, List *tests, Oid twin);
extern bool key_search_has_twin(const KeyLookup *search, Oid index);
extern bool key_search_is_futile(const KeyLookup *search, PlannerInfo *root,
								 const RelOptInfo *rel, List *sources);
extern bool key_search_finds_nulls(const KeyLookup *search);
extern ScanKey key_search_equalities(const KeyLookup *search);
extern bool key_search_is_exact(const KeyLookup *search);
extern bool key_search_start(KeyLookup *search, List *values,
							 ExprContext *context, Snapshot snapshot);
extern int key_search_next(KeyLookup *search);
extern Bitmapset *key_search_run(KeyLookup *search, List *values,
								 ExprContext *context, Snapshot snapshot);
extern void key_search_end(KeyLookup *search);

/* key_order.c */
extern KeyLookup *key_order_begin(Derived *table, Relation parent,
								  KeyLookup *search, const KeyOrder *order);
extern NullableDatum key_order_value(const KeyLookup *search);

/* duplicates.c */
extern void report_cell_duplicate(const EState *estate);

/* nearest_cells.c */
extern Expr *nearest_cells_origin(Derived *table, AttrNumber column, Expr *key);
extern NearestTable *nearest_cells_regions(Derived *table, Snapshot snapshot);
extern NearestCells *nearest_cells_begin(Derived *table, const Expr *origin,
										 Snapshot snapshot);
extern bool nearest_cells_start(NearestCells *list, Datum shape,
								const Bitmapset *among);
extern int nearest_cells_next(NearestCells *list, double *bound);

/* aim.c */
extern bool is_stand_in(const RangeTblEntry *entry);
extern bool path_can_be_aimed(const Path *path);
extern bool is_scan(const Plan *plan);
extern List *plan_inputs(Plan *plan);
extern List *find_index_references(Plan *plan, Index scanned);
extern void aim_references(List *references, Derived *table, Oid cell);

/* targets.c */
extern ResultRelInfo *target_create(ModifyTableState *writer, Relation cell);

/* updates.c */
extern Backlog *lighten_update(QueryDesc *query);
extern void lighten_target(const ModifyTableState *writer, ResultRelInfo *cell);

#endif
