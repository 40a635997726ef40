/*
 * commands.c
 *		Following or refusing commands that mean something else on a converted
 *		table than on a plain one.
 *
 * What would have blocked the conversion is refused afterwards too.  A dump may
 * be of a version that allowed it, so nothing is refused while
 * check_function_bodies is off, which is how a dump asks to be taken as it is.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/command.h"
#include "base/dependents.h"
#include "base/extension.h"
#include "base/indexes.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"
#include "derived/access.h"

/*
 * The relations whose definition calls the partition key.  A restore creates a
 * converted table long before its manifest.
 */
static List *
relations_on_curve(void)
{
	return dependent_objects(ProcedureRelationId,
							 internal_function(CELL_KEY_FUNCTION), 0,
							 RelationRelationId);
}

static bool
is_converted(Oid relid)
{
	return get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE &&
		   list_member_oid(relations_on_curve(), relid);
}

/* The blockers are SQL functions, which the update installs. */
static bool
may_refuse(void)
{
	return check_function_bodies && extension_is_updated();
}

static void
refuse(Oid table, const char *noun, const char *name, const char *reason,
	   const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s \"%s\" does not suit %s, which is partitioned in place",
				   noun, name, relation_sql_name(table)),
			errdetail("It %s.", reason), errhint("%s", hint));
}

static List *
query_catalogs(const char *query)
{
	Maintenance saved = maintenance_begin(GetUserId());
	List *rows = query_rows(query);

	maintenance_end(saved);
	return rows;
}

/* The fields of a row of publications_of(). */
enum
{
	PUBLICATION_NAME,
	PUBLICATION_OWNER,
	PUBLICATION_VIA_ROOT,
	PUBLICATION_HAS_PARTITIONED,
	PUBLICATION_BLOCKER
};

/* Those of a table, or only the one of that name. */
static List *
publications_of(Oid table, const char *only)
{
	return query_catalogs(psprintf(
		"SELECT * FROM %s.publications_of('%u') WHERE pubname = %s",
		INTERNAL_SCHEMA, table, only ? quote_literal_cstr(only) : "pubname"));
}

static bool
is_true(List *publication, int field)
{
	return strcmp(list_nth(publication, field), "t") == 0;
}

static void
check_publication(Oid table, List *publication)
{
	if (list_nth(publication, PUBLICATION_BLOCKER))
		refuse(table, "publication", list_nth(publication, PUBLICATION_NAME),
			   list_nth(publication, PUBLICATION_BLOCKER),
			   "Change the publication, or use grid_revert first.");
}

/*
 * Refuse to change the cells of a table whose subscribers know them by name.
 * They would get no changes to the rows that move.
 */
void
check_cells_are_unpublished(Oid table)
{
	List *publications = publications_of(table, NULL);
	ListCell *cell;

	foreach(cell, publications)
	{
		if (!is_true(lfirst(cell), PUBLICATION_VIA_ROOT))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"cannot change the cells of %s, which publication \"%s\" sends under their own names",
					relation_sql_name(table),
					(char *) list_nth(lfirst(cell), PUBLICATION_NAME)),
				errhint(
					"Set its publish_via_partition_root, and refresh its subscriptions."));
	}
}

/*
 * A new publication has no subscriber yet, so it can be made to send the
 * table's name, unless its command or another table has a say in that.
 */
static void
follow_publication(Oid table, List *publication, bool is_new,
				   bool sets_via_root)
{
	const char *name = list_nth(publication, PUBLICATION_NAME);

	check_publication(table, publication);
	if (is_true(publication, PUBLICATION_VIA_ROOT))
		return;
	if (sets_via_root && !is_new)
		refuse(
			table, "publication", name,
			"would send the names of cells to subscribers that know the table",
			"Keep publish_via_partition_root, or use grid_revert first.");
	if (!is_new || sets_via_root ||
		is_true(publication, PUBLICATION_HAS_PARTITIONED))
		return;
	run_sql("ALTER PUBLICATION %s SET (publish_via_partition_root = true)",
			quote_identifier(name));
	ereport(
		NOTICE,
		errmsg(
			"publication \"%s\" gets publish_via_partition_root, since %s is partitioned in place",
			name, relation_sql_name(table)));
}

static void
after_publication(const char *name, List *options, bool is_new)
{
	List *relids = may_refuse() ? relations_on_curve() : NIL;
	bool sets_via_root = false;
	ListCell *cell;

	foreach(cell, options)
		sets_via_root |= strcmp(lfirst_node(DefElem, cell)->defname,
								"publish_via_partition_root") == 0;
	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		List *found = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
						  ? publications_of(relid, name)
						  : NIL;

		if (found != NIL)
			follow_publication(relid, linitial(found), is_new, sets_via_root);
	}
}

/* The table may have entered a published schema. */
static void
after_set_schema(AlterObjectSchemaStmt *command)
{
	Oid relid =
		command->relation
			? get_relname_relid(command->relation->relname,
								get_namespace_oid(command->newschema, true))
			: InvalidOid;
	List *publications = is_converted(relid) && may_refuse()
							 ? publications_of(relid, NULL)
							 : NIL;
	ListCell *cell;

	foreach(cell, publications)
		check_publication(relid, lfirst(cell));
}

static void
after_trigger(CreateTrigStmt *command)
{
	Oid relid = RangeVarGetRelid(command->relation, NoLock, true);
	const char *blocker;

	repack_notice_trigger(relid, command->trigname, may_refuse());
	if (!command->row || !is_converted(relid) || !may_refuse())
		return;
	blocker = linitial((List *) linitial(query_catalogs(
		psprintf("SELECT %s.trigger_blocker(%d)", INTERNAL_SCHEMA,
				 TRIGGER_TYPE_ROW | command->timing | command->events))));
	if (blocker)
		refuse(
			relid, "trigger", command->trigname, blocker,
			"Use a statement trigger with transition tables, or use grid_revert first.");
}

/* The server would only note the tablespace for cells yet to come. */
static void
move_partitions(Oid relid)
{
	List *partitions = find_inheritance_children(relid, NoLock);
	ListCell *cell;

	foreach(cell, partitions)
		run_sql("ALTER TABLE %s SET TABLESPACE %s",
				relation_sql_name(lfirst_oid(cell)),
				tablespace_sql_name(relid));
}

/* conversion_plan() says the same of a table that has it from the start. */
static void
explain_row_security(Oid table)
{
	ereport(
		NOTICE,
		errmsg(
			"under row-level security, %s is searched only by its keys and by indexes that test the policies too",
			relation_sql_name(table)),
		errdetail(
			"The table is partitioned in place, and any other index would tell the cell of a hidden row. For the same reason, pg_repack now skips it."));
}

/*
 * After a command that has locked a table exclusively, and may have put a
 * policy in force.  Stale keys catch up when they are refreshed.
 */
static void
follow_policies(const RangeVar *name)
{
	Derived *table = derived_partitioning(RangeVarGetRelid(name, NoLock, true));

	if (table && keys_need_refill(table) && !derived_staleness(table))
		follow_change(table, &(SourceChange){.rows_changed = true});
}

static void
after_alter(AlterTableStmt *command)
{
	Oid relid = RangeVarGetRelid(command->relation, NoLock, true);
	Oid table = get_rel_relkind(relid) == RELKIND_PARTITIONED_INDEX
					? IndexGetRelation(relid, true)
					: relid;
	bool may_have_defined = false;
	ListCell *cell;

	foreach(cell, is_converted(table) ? command->cmds : NIL)
	{
		AlterTableCmd *action = lfirst(cell);

		if (action->subtype == AT_SetTableSpace && command->relation->inh)
			move_partitions(relid);
		if (action->subtype == AT_DropConstraint)
			keys_follow_drop(table, action->name);
		if (action->subtype == AT_EnableRowSecurity)
			follow_policies(command->relation);
		if (action->subtype == AT_EnableRowSecurity && may_refuse())
			explain_row_security(table);
		if (action->subtype == AT_ReplicaIdentity && may_refuse() &&
			castNode(ReplicaIdentityStmt, action->def)->identity_type !=
				REPLICA_IDENTITY_FULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"%s must keep REPLICA IDENTITY FULL while it is partitioned in place",
					relation_sql_name(table)),
				errdetail(
					"It has no declared key by which subscribers could find a row."));

		/*
		 * A change of type defines the column's constraints and indexes anew.
		 */
		may_have_defined |= action->subtype == AT_AddColumn ||
							action->subtype == AT_AddConstraint ||
							action->subtype == AT_AlterColumnType;
#if PG_VERSION_NUM >= 170000
		may_have_defined |= action->subtype == AT_SetExpression;
#endif
	}
	if (may_have_defined)
	{
		constraints_follow_table(table);
		extent_hide_indexes(table, true);
	}
}

/* A key goes by the name of its index on the table, so that must follow. */
static void
after_rename(RenameStmt *command)
{
	Oid relid = command->renameType == OBJECT_TABCONSTRAINT
					? RangeVarGetRelid(command->relation, NoLock, true)
					: InvalidOid;
	Oid index;

	if (!is_converted(relid) ||
		!is_declaration(index_of(relid, command->newname)))
		return;
	declarations_drop(relid);
	if (!OidIsValid(index = index_of(relid, command->subname)))
		return;
	run_sql("ALTER INDEX %s RENAME TO %s", relation_sql_name(index),
			quote_identifier(command->newname));
	keys_follow_rename(index, command->subname);
}

static void
after_index(IndexStmt *command)
{
	Oid relid = RangeVarGetRelid(command->relation, NoLock, true);

	if (is_converted(relid))
		extent_hide_indexes(relid, true);
}

/* DerivedKind.after_command. */
void
converted_after_command(Node *command)
{
	if (IsA(command, AlterTableStmt))
		after_alter((AlterTableStmt *) command);
	else if (IsA(command, AlterObjectSchemaStmt))
		after_set_schema((AlterObjectSchemaStmt *) command);
	else if (IsA(command, CreateTrigStmt))
		after_trigger((CreateTrigStmt *) command);
	else if (IsA(command, RenameStmt))
		after_rename((RenameStmt *) command);
	else if (IsA(command, CreatePolicyStmt))
		follow_policies(((CreatePolicyStmt *) command)->table);
	else if (IsA(command, AlterPolicyStmt))
		follow_policies(((AlterPolicyStmt *) command)->table);
	else if (IsA(command, IndexStmt))
		after_index((IndexStmt *) command);
	else if (IsA(command, CreatePublicationStmt))
		after_publication(((CreatePublicationStmt *) command)->pubname,
						  ((CreatePublicationStmt *) command)->options, true);
	else if (IsA(command, AlterPublicationStmt) &&
			 ((AlterPublicationStmt *) command)->action != AP_DropObjects)
		after_publication(((AlterPublicationStmt *) command)->pubname,
						  ((AlterPublicationStmt *) command)->options, false);
}
