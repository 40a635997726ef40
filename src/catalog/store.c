/*
 * store.c
 *		Creating, writing and emptying generated tables.
 *
 * We write through the table access method, so triggers do not fire for us,
 * and the triggers here can refuse everyone else.  Our writes stay out of
 * logical decoding: a subscriber derives its own rows from the source's.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "parser/parser.h"
#include "replication/logicalworker.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/access.h"
#include "catalog/maintenance.h"
#include "catalog/store.h"
#include "compat.h"

static bool truncating = false;

/* A column's type and collation, as CREATE TABLE wants them. */
char *
column_type_sql(Form_pg_attribute column)
{
	char *type = format_type_extended(column->atttypid, column->atttypmod,
									  FORMAT_TYPE_TYPEMOD_GIVEN |
										  FORMAT_TYPE_FORCE_QUALIFY);

	if (column->attcollation == get_typcollation(column->atttypid))
		return type;
	return psprintf("%s COLLATE %s", type,
					getObjectIdentity(&(ObjectAddress){CollationRelationId,
													   column->attcollation, 0},
									  false));
}

/* Create a part in the store schema. */
Oid
storage_create_table(Derived *derived, const char *role, const char *columns)
{
	Oid relid;

	run_sql_as_installer("CREATE TABLE %s (%s) USING heap",
						 stored_part_sql_name(derived, role), columns);
	relid = get_relname_relid(psprintf("%s_%s", derived->store_name, role),
							  store_schema());
	storage_guard(relid);
	derived_set_part(derived, role, RelationRelationId, relid);
	return relid;
}

static void
create_guard(Oid relid, char *name, bool for_each_row, int16 events)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);

	statement->trigname = name;
	statement->relation = makeRangeVar(
		get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid), -1);
	statement->funcname =
		list_make2(makeString(INTERNAL_SCHEMA), makeString("refuse_write"));
	statement->row = for_each_row;
	statement->timing = TRIGGER_TYPE_BEFORE;
	statement->events = events;
	CreateTriggerFiringOn(statement, NULL, relid, InvalidOid, InvalidOid,
						  InvalidOid, InvalidOid, InvalidOid, NULL, false,
						  false, TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

/*
 * Each partition has its own row trigger.  One inherited from the parent could
 * be restored by pg_restore -j before the partition's rows.
 */
void
storage_guard(Oid relid)
{
	Maintenance saved = installer_begin();

	create_guard(relid, "refuse_statements", false,
				 TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
					 TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE);
	if (get_rel_relkind(relid) == RELKIND_RELATION)
		create_guard(relid, "refuse_rows", true, TRIGGER_TYPE_INSERT);
	maintenance_end(saved);
}

/*
 * A data-only dump, or a subscription's first copy, brings generated rows as
 * well as the source's.  What is live derives its own, in whichever order they
 * come, and needs only the state row.  Returns the row to insert, if any.
 */
static HeapTuple
receive_copied_row(Derived *derived, TriggerData *trigger)
{
	derived_check_owner(derived);
	if (!derived->live || TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event))
		return trigger->tg_trigtuple;

	if (RelationGetRelid(trigger->tg_relation) ==
		derived_part(derived, STATE_PART))
	{
		slot_getallattrs(trigger->tg_trigslot);
		derived->kind->restore(
			derived_lock_for_change(derived, ShareRowExclusiveLock),
			trigger->tg_trigslot);
	}
	return NULL;
}

void
refuse_write(const Derived *derived)
{
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("cannot change the rows of %s %s", derived->kind->noun,
				   derived_sql_name(derived)),
			errhint("Write to its source, %s.",
					relation_sql_name(derived->source)));
}

PG_FUNCTION_INFO_V1(gridindex_refuse_write);
Datum
gridindex_refuse_write(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;
	Derived *derived;

	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	if (truncating && TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
		return PointerGetDatum(NULL);

	derived = derived_with_relation(RelationGetRelid(trigger->tg_relation));
	if (derived == NULL)
		return PointerGetDatum(trigger->tg_trigtuple);

	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event) &&
		(restoring_dump() || IsLogicalWorker()))
		return PointerGetDatum(receive_copied_row(derived, trigger));

	refuse_write(derived);
	return PointerGetDatum(NULL);
}

void
storage_truncate(List *relids)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Relation table = table_open(lfirst_oid(cell), AccessExclusiveLock);

		CheckTableNotInUse(table, "TRUNCATE");
		tables = lappend(tables, table);
	}

	truncating = true;
	PG_TRY();
	{
#if PG_VERSION_NUM >= 160000
		ExecuteTruncateGuts(tables, relids, NIL, DROP_RESTRICT, false, false);
#else
		ExecuteTruncateGuts(tables, relids, NIL, DROP_RESTRICT, false);
#endif
	}
	PG_FINALLY();
	{
		truncating = false;
	}
	PG_END_TRY();

	foreach(cell, tables)
		table_close(lfirst(cell), NoLock);
	CommandCounterIncrement();
}

/*
 * Leaves each row's position in its slot; in bulk, positions ascend.  Indexes
 * are the caller's job.
 */
void
storage_insert(Relation table, TupleTableSlot **rows, int count,
			   BulkInsertState bulk)
{
	CommandId command = GetCurrentCommandId(true);
	int options = bulk ? TABLE_INSERT_SKIP_FSM : 0;

	/* Only single inserts can be hidden from logical decoding. */
	if (count > 1 && !RelationIsLogicallyLogged(table))
		table_multi_insert(table, rows, count, command, options, bulk);
	else
	{
		for (int i = 0; i < count; i++)
			table_tuple_insert(table, rows[i], command,
							   options | TABLE_INSERT_NO_LOGICAL, bulk);
	}
}

/* For tables without indexes. */
ItemPointerData
storage_insert_values(Relation table, Datum *values, bool *nulls)
{
	TupleDesc columns = RelationGetDescr(table);
	TupleTableSlot *row = MakeSingleTupleTableSlot(columns, &TTSOpsHeapTuple);
	ItemPointerData position;

	ExecStoreHeapTuple(heap_form_tuple(columns, values, nulls), row, true);
	storage_insert(table, &row, 1, NULL);
	position = row->tts_tid;
	ExecDropSingleTupleTableSlot(row);
	return position;
}

/*
 * Test a row that a scan under SnapshotSelf has just returned.  If a
 * transaction with a fixed snapshot deleted a row that it cannot see, its own
 * queries would not add up.
 */
bool
storage_row_is_ours_to_delete(Relation table, TupleTableSlot *row)
{
	return !IsolationUsesXactSnapshot() ||
		   table_tuple_satisfies_snapshot(table, row, GetTransactionSnapshot());
}

/* Do two deformed rows of one shape have the same bytes in a column? */
bool
slot_values_equal(const TupleTableSlot *a, const TupleTableSlot *b,
				  AttrNumber column)
{
	int i = column - 1;
	Form_pg_attribute type = TupleDescAttr(a->tts_tupleDescriptor, i);

	if (a->tts_isnull[i] || b->tts_isnull[i])
		return a->tts_isnull[i] == b->tts_isnull[i];

	/* The first test spares reading a toasted value that both point to. */
	return datumIsEqual(a->tts_values[i], b->tts_values[i], type->attbyval,
						type->attlen) ||
		   datum_image_eq(a->tts_values[i], b->tts_values[i], type->attbyval,
						  type->attlen);
}

void
drop_relations(List *relids)
{
	ObjectAddresses *doomed = new_object_addresses();
	ListCell *cell;

	foreach(cell, relids)
	{
		ObjectAddress table;

		ObjectAddressSet(table, RelationRelationId, lfirst_oid(cell));
		add_exact_object_address(&table, doomed);
	}
	performMultipleDeletions(doomed, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Run CREATE INDEX as far as building, without rights on the table's schema. */
void
storage_define_index(Oid table, const char *sql)
{
	Node *statement =
		linitial_node(RawStmt, raw_parser(sql, RAW_PARSE_DEFAULT))->stmt;

	define_unbuilt_index(
		table, transformIndexStmt(table, castNode(IndexStmt, statement), sql),
		InvalidOid);
	CommandCounterIncrement();
}

/* InvalidOid unless the table has an index of that name. */
Oid
index_of(Oid table, const char *name)
{
	Oid index = get_relname_relid(name, get_rel_namespace(table));

	return IndexGetRelation(index, true) == table ? index : InvalidOid;
}

void
drop_index_of(Oid table, const char *name)
{
	if (OidIsValid(index_of(table, name)))
		drop_relations(list_make1_oid(index_of(table, name)));
}

/* Refuse if an outer query of this session is using the table. */
void
check_not_in_use(Oid relid, const char *command)
{
	Relation table = table_open(relid, NoLock);

	CheckTableNotInUse(table, command);
	table_close(table, NoLock);
}
