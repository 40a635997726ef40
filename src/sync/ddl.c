/*
 * ddl.c
 *		The event trigger that carries DDL over to what is derived.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/event_trigger.h"

#include "catalog/access.h"
#include "catalog/maintenance.h"

PG_FUNCTION_INFO_V1(gridindex_follow_ddl);
Datum
gridindex_follow_ddl(PG_FUNCTION_ARGS)
{
	EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	Node *command;
	bool before;
	List *all;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	if (running_generated_sql() || restoring_dump())
		PG_RETURN_VOID();

	command = event->parsetree;
	before = strcmp(event->event, "ddl_command_start") == 0;
	if (IsA(command, GrantStmt) && before)
		lock_out_builders();

	all = derived_in_database();
	foreach(cell, all)
	{
		if (before && (IsA(command, DropStmt) || IsA(command, DropOwnedStmt)))
			derived_record_dependencies(lfirst(cell));
		if (!before &&
			(IsA(command, GrantStmt) || IsA(command, AlterTableStmt)))
			derived_mirror_access(lfirst(cell), derived_owner(lfirst(cell)));
	}
	PG_RETURN_VOID();
}
