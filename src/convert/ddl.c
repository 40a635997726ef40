/*
 * ddl.c
 *		Commands that would go wrong because the cells are in another schema.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "parser/parse_utilcmd.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "rewrite/rewriteManip.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "catalog/source.h"
#include "compat.h"
#include "convert/convert.h"

static Node *
for_cell(Node *expression, const AttrMap *columns)
{
	bool has_whole_row;
	Node *mapped = map_variable_attnos(expression, 1, 0, columns, InvalidOid,
									   &has_whole_row);

	if (has_whole_row)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot index the whole row of a partitioned table"));
	return mapped;
}

static void
index_cell(Oid table, Oid cell, const IndexStmt *definition)
{
	IndexStmt *index = copyObjectImpl(definition);
	AttrMap *columns =
		attribute_map_by_name(relation_columns(cell), relation_columns(table));
	ListCell *item;

	index->idxname = NULL;
	index->if_not_exists = false;
	index->whereClause = for_cell(index->whereClause, columns);
	foreach(item, index->indexParams)
	{
		IndexElem *element = lfirst(item);

		element->expr = for_cell(element->expr, columns);
	}
	define_index_unchecked(cell, index);
	CommandCounterIncrement();
}

/*
 * CREATE INDEX wants the right to create in each partition's schema, which only
 * superusers have in the store.  But it adopts a matching index that it finds,
 * so we build those first.  The rights that we skip here, it then checks for
 * the table itself.
 */
void
converted_prepare_index(const IndexStmt *command)
{
	Oid table = RangeVarGetRelid(command->relation, NoLock, true);
	IndexStmt *definition;
	List *cells;
	ListCell *cell;

	/* The server refuses the first two, and ONLY leaves the cells alone. */
	if (command->concurrent || command->unique || !command->relation->inh ||
		!OidIsValid(table) || converted_table(table) == NULL ||
		schema_aclcheck(store_schema(), GetUserId(), ACL_CREATE) == ACLCHECK_OK)
		return;

	table = RangeVarGetRelidExtended(command->relation, ShareLock, 0,
									 RangeVarCallbackOwnsRelation, NULL);
	if (converted_table(table) == NULL)
		return;

	/* If the name is taken, the server fails or skips the command. */
	cells = find_inheritance_children(table, ShareLock);
	if (command->idxname && OidIsValid(get_relname_relid(
								command->idxname, get_rel_namespace(table))))
		return;

	definition = transformIndexStmt(table, copyObjectImpl(command), NULL);
	foreach(cell, cells)
		index_cell(table, lfirst_oid(cell), definition);
}

static bool
is_partitioned_by_curve(Relation table)
{
	PartitionKey key = RelationGetPartitionKey(table);
	Node *first = key && key->partexprs ? linitial(key->partexprs) : NULL;

	return first && key->strategy == PARTITION_STRATEGY_RANGE &&
		   IsA(first, FuncExpr) &&
		   castNode(FuncExpr, first)->funcid == cell_key_function();
}

static bool
covers_all_keys(PartitionDesc cells)
{
	PartitionBoundInfo bounds = cells->boundinfo;

	return cells->nparts > 0 && bounds->ndatums == cells->nparts + 1 &&
		   bounds->kind[0][0] == PARTITION_RANGE_DATUM_MINVALUE &&
		   bounds->kind[cells->nparts][0] == PARTITION_RANGE_DATUM_MAXVALUE;
}

/*
 * For a table whose triggers a restore has reached.  A dump that lacks the
 * store lacks the manifest too, and would leave the table without its rows.
 */
void
converted_check_restored(const RangeVar *name)
{
	Relation table = table_openrv(name, AccessShareLock);

	if (is_partitioned_by_curve(table) &&
		!covers_all_keys(RelationGetPartitionDesc(table, false)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the dump lacks rows of %s",
					   relation_sql_name(RelationGetRelid(table))),
				errdetail("They are in its cell tables, in schema %s.",
						  STORE_SCHEMA),
				errhint("Dump it again with -n %s, or with -t for every cell.",
						STORE_SCHEMA));
	table_close(table, AccessShareLock);
}
