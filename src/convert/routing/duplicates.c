/*
 * duplicates.c
 *		Reporting a duplicate in one cell as a plain table would.
 *
 * A cell's key (../repack.c) sees a duplicate in that cell before the table's
 * key does.  Programs go by the name in the error, so it gets the table's.
 *
 * Two SERIALIZABLE transactions may each see that a key is free, and insert it.
 * The server then gives the second a serialization failure, so that it retries.
 * To that end a unique index looks for predicate locks before it reports the
 * duplicate.  But here the locks are on the keys table or on the cells' parent.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "storage/predicate.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/indexes.h"
#include "convert/routing/routing.h"
#include "derived/access.h"
#include "serializable/predicate_locks.h"

/* Check the pages of a key's index that have the key of a cell's row. */
static void
check_key_pages(const KeyLookup *key, TupleTableSlot *row)
{
	Form_pg_index form = key->index->rd_index;
	ScanKey equalities = key_search_equalities(key);
	IndexScanDesc scan = begin_index_scan(key->keys, key->index, SnapshotAny,
										  form->indnkeyatts, 0);

	for (int i = 0; i < form->indnkeyatts; i++)
	{
		char *name = get_attname(form->indrelid, form->indkey.values[i], false);
		bool isnull;

		equalities[i].sk_argument =
			slot_getattr(row, get_attnum(row->tts_tableOid, name), &isnull);
		Assert(!isnull);
	}
	index_rescan(scan, equalities, form->indnkeyatts, NULL, 0);
	while (index_getnext_tid(scan, ForwardScanDirection))
		CheckForSerializableConflictIn(
			key->index, NULL, ((BTScanOpaque) scan->opaque)->currPos.currPage);
	index_endscan(scan);
}

/* Raise the serialization failure, if any, for the row that a cell refused. */
static void
check_conflicts(Derived *table, Oid cell, Oid cell_key, const EState *estate)
{
	/* ExecInsertIndexTuples() has left the row here. */
	const ExprContext *context = estate->es_per_tuple_exprcontext;
	TupleTableSlot *row = context ? context->ecxt_scantuple : NULL;
	KeyLookup key = {.table = table};
	List *indexes;
	ListCell *item;

	if (!IsolationIsSerializable() || TupIsNull(row) ||
		row->tts_tableOid != cell || derived_staleness(table))
		return;
	predicate_locks_check_parent(table->source);
	key.keys = table_open(derived_part(table, KEYS_PART), AccessShareLock);
	indexes = RelationGetIndexList(key.keys);
	foreach(item, indexes)
	{
		key.index = index_open(lfirst_oid(item), AccessShareLock);
		if (index_is_complete(key.index) && key_search_has_twin(&key, cell_key))
			check_key_pages(&key, row);
		index_close(key.index, NoLock);
	}
	table_close(key.keys, NoLock);
}

/* The table whose cell has a violated index, if that is the cell's key. */
static Derived *
table_of_cell_key(Oid cell, const char *index)
{
	Derived *table =
		get_rel_relispartition(cell)
			? derived_partitioning(get_partition_parent(cell, true))
			: NULL;

	for (int i = 0; table && i < cells_of(table)->ranges.count; i++)
	{
		if (cells_of(table)->tables[i] == cell &&
			strstr(index,
				   psprintf("_%s", cell_role(cells_of(table)->ids[i]))) &&
			!get_rel_relispartition(index_of(cell, index)))
			return table;
	}
	return NULL;
}

/*
 * Call this in PG_CATCH(), in a context other than the error's.  It returns
 * unless the error is a violation of a cell's key.
 */
void
report_cell_duplicate(const EState *estate)
{
	ErrorData *error =
		geterrcode() == ERRCODE_UNIQUE_VIOLATION ? CopyErrorData() : NULL;
	Oid cell =
		error && error->schema_name && error->table_name &&
				error->constraint_name
			? get_relname_relid(error->table_name,
								get_namespace_oid(error->schema_name, true))
			: InvalidOid;
	Derived *table = OidIsValid(cell)
						 ? table_of_cell_key(cell, error->constraint_name)
						 : NULL;
	const char *key = table ? derived_setting(table, CELL_KEYS_SETTING) : NULL;
	char *place = key ? strstr(error->message, error->constraint_name) : NULL;

	if (place == NULL)
		return;
	FlushErrorState();
	check_conflicts(table, cell, index_of(cell, error->constraint_name),
					estate);
	error->message =
		psprintf("%.*s%s%s", (int) (place - error->message), error->message,
				 key, place + strlen(error->constraint_name));
	error->constraint_name = pstrdup(key);
	ReThrowError(error);
}
