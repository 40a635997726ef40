/*
 * key_order.c
 *		Walking a converted table's keys in the order that a query asks for.
 *
 * ORDER BY id LIMIT 10 and max(id) need only the cells of the first few keys.
 * The keys table names those, in a merge that would otherwise read the first
 * row of every cell.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/indexes.h"
#include "convert/routing/routing.h"
#include "derived/access.h"

/* How many leading columns of its index a search fixes to one value each. */
static int
fixed_columns(const KeyLookup *search)
{
	int count = 0;

	for (int i = 0; i < search->key_count; i++)
	{
		const ScanKeyData *key = &search->scan_keys[i];

		count += key->sk_attno == count + 1 &&
				 key->sk_strategy == BTEqualStrategyNumber &&
				 !(key->sk_flags & SK_SEARCHARRAY);
	}
	return count;
}

/* Turn a search so that it finds its keys in an order, if it can. */
static bool
take_order(KeyLookup *search, const KeyOrder *order)
{
	Relation index = search->index;
	int next = fixed_columns(search);
	AttrNumber column =
		get_attnum(RelationGetRelid(search->keys),
				   get_attname(search->table->source, order->column, false));
	int strategy;
	bool is_backward;

	if (column == InvalidAttrNumber || next == index->rd_index->indnkeyatts ||
		index->rd_index->indkey.values[next] != column ||
		index->rd_indcollation[next] != order->collation)
		return false;
	strategy = get_op_opfamily_strategy(order->opno, index->rd_opfamily[next]);
	is_backward = (strategy == BTGreaterStrategyNumber) !=
				  ((index->rd_indoption[next] & INDOPTION_DESC) != 0);
	if (strategy == InvalidStrategy ||
		(order->nulls_first != is_backward) !=
			((index->rd_indoption[next] & INDOPTION_NULLS_FIRST) != 0))
		return false;
	search->order_column = column;
	search->is_backward = is_backward;
	return true;
}

/* A search for all keys in an order, or NULL. */
static KeyLookup *
search_all_keys(Derived *table, const KeyOrder *order)
{
	KeyLookup *search = palloc0(sizeof(KeyLookup));
	Oid keys = derived_part(table, KEYS_PART);
	List *indexes;
	ListCell *cell;

	search->table = table;
	search->keys = table_open(keys, AccessShareLock);
	search->cell_column = get_attnum(keys, KEYS_CELL_COLUMN);
	indexes = RelationGetIndexList(search->keys);
	foreach(cell, indexes)
	{
		search->index = index_open(lfirst_oid(cell), AccessShareLock);
		if (search->index->rd_rel->relam == BTREE_AM_OID &&
			index_is_complete(search->index) && take_order(search, order))
			return search;
		index_close(search->index, NoLock);
	}
	table_close(search->keys, NoLock);
	return NULL;
}

/*
 * A search that finds a locked table's keys in an order, or NULL.  If the scan
 * has a search already, only that will do.  Otherwise the result is a new one
 * for all keys.  The table's backlog has been applied.
 *
 * The order would lead to the cells of hidden rows, so policies rule it out.
 * Under those, fetch_by_key.c gives the order.
 */
KeyLookup *
key_order_begin(Derived *table, Relation parent, KeyLookup *search,
				const KeyOrder *order)
{
	if (!keys_name_cells(table) || derived_staleness(table) ||
		(parent->rd_rel->relrowsecurity && !derived_is_readable(table)))
		return NULL;
	if (search == NULL)
		return search_all_keys(table, order);
	return search->policies == NULL && take_order(search, order) ? search
																 : NULL;
}

/* What the key that key_search_next() has found is ordered by. */
NullableDatum
key_order_value(const KeyLookup *search)
{
	NullableDatum key;

	key.value = slot_getattr(search->row, search->order_column, &key.isnull);
	return key;
}
