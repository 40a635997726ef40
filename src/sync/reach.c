/*
 * reach.c
 *		Finding out, before a DROP runs, what it may take with it.
 *
 * The server's own search locks every object that it finds, and is not
 * exported.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_shdepend.h"
#include "commands/user.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/dependents.h"
#include "base/relation.h"
#include "derived/derived.h"
#include "sync/reach.h"

static void
add_target(DropReach *reach, Oid catalog, Oid object)
{
	ObjectAddress *target = palloc(sizeof(ObjectAddress));

	ObjectAddressSet(*target, catalog, object);
	if (OidIsValid(object))
		reach->targets = lappend(reach->targets, target);
}

/* May the current role drop what is in a schema, whoever owns that? */
static bool
owns_schema_of(const ObjectAddress *object)
{
	Oid schema = get_object_namespace(object);

	return OidIsValid(schema) && owns_schema(schema, GetUserId());
}

static bool
may_drop_relation(Oid relid)
{
	return relid >= FirstNormalObjectId && relation_exists(relid) &&
		   (owns_relation(relid, GetUserId()) ||
			owns_schema(get_rel_namespace(relid), GetUserId()));
}

/*
 * The relation, unless the server is going to refuse the current role.  It
 * locks a partition's parent first, and so must we.
 */
static Oid
lock_table(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);

	if (!may_drop_relation(relid))
		return InvalidOid;
	if (relation_is_table(relid) && get_rel_relispartition(relid))
		LockRelationOid(get_partition_parent(relid, true), AccessExclusiveLock);
	return RangeVarGetRelid(name, AccessExclusiveLock, true);
}

static void
add_named_object(DropReach *reach, ObjectType type, Node *name)
{
	Relation table = NULL;
	ObjectAddress object;
	Oid index;

	switch (type)
	{
		case OBJECT_INDEX:
			index = RangeVarGetRelid(makeRangeVarFromNameList((List *) name),
									 NoLock, true);
			if (may_drop_relation(index))
				add_target(reach, RelationRelationId, index);
			break;
		case OBJECT_FOREIGN_TABLE:
		case OBJECT_MATVIEW:
		case OBJECT_SEQUENCE:
		case OBJECT_TABLE:
		case OBJECT_VIEW:
			add_target(reach, RelationRelationId,
					   lock_table(makeRangeVarFromNameList((List *) name)));
			break;
		default:
			object = get_object_address(type, name, &table, AccessExclusiveLock,
										true);

			/* Nothing else may be locked for a role that has no say. */
			if (OidIsValid(object.objectId) && !owns_schema_of(&object))
				check_object_ownership(GetUserId(), type, object, name, table);
			add_target(reach, object.classId, object.objectId);
			if (table)
				table_close(table, NoLock);
	}
}

static void
add_owned_objects(DropReach *reach, Oid role)
{
	Relation pg_shdepend = table_open(SharedDependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_shdepend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(AuthIdRelationId));
	ScanKeyInit(&keys[1], Anum_pg_shdepend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(role));
	scan = systable_beginscan(pg_shdepend, SharedDependReferenceIndexId, true,
							  NULL, 2, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_shdepend row = (Form_pg_shdepend) GETSTRUCT(tuple);

		if (row->dbid == MyDatabaseId &&
			row->deptype == SHARED_DEPENDENCY_OWNER)
			add_target(reach, row->classid, row->objid);
	}
	systable_endscan(scan);
	table_close(pg_shdepend, AccessShareLock);
}

static void add_dependents(DropReach *reach, Oid catalog, Oid object);

/* After pg_upgrade, pg_depend does not say yet that these go with a source. */
static void
add_parts(DropReach *reach, Oid source)
{
	List *all = derived_from_source(source);
	ListCell *derived;
	ListCell *cell;

	foreach(derived, all)
	{
		foreach(cell, ((Derived *) lfirst(derived))->parts)
		{
			const ObjectAddress *part = &((Part *) lfirst(cell))->object;

			add_dependents(reach, part->classId, part->objectId);
		}
	}
}

/*
 * An object takes along what it is an internal part of, as a rule does its view
 * and a generation expression its column.  A column is taken for its table.
 */
static void
add_dependents(DropReach *reach, Oid catalog, Oid object)
{
	List *edges;
	ListCell *cell;
	bool is_known;

	check_stack_depth();
	hash_search(reach->objects, &(ObjectAddress){catalog, object, 0},
				HASH_ENTER, &is_known);
	if (is_known)
		return;
	if (catalog == RelationRelationId)
	{
		reach->relations = lappend_oid(reach->relations, object);
		add_parts(reach, object);
	}

	edges = list_concat(dependencies_on(catalog, object),
						dependencies_of(catalog, object));
	foreach(cell, edges)
	{
		const Dependency *edge = lfirst(cell);

		add_dependents(reach, edge->of.classId, edge->of.objectId);
		if (edge->type == DEPENDENCY_INTERNAL)
			add_dependents(reach, edge->on.classId, edge->on.objectId);
	}
	list_free_deep(edges);
}

static DropReach *
reach_create(void)
{
	DropReach *reach = palloc0(sizeof(DropReach));
	HASHCTL options = {.keysize = sizeof(ObjectAddress),
					   .entrysize = sizeof(ObjectAddress),
					   .hcxt = CurrentMemoryContext};

	reach->objects = hash_create("gridindex drop", 32, &options,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return reach;
}

/*
 * For DROP or DROP OWNED, in the current memory context.  It errs on the side
 * of too much.  It writes nothing, and takes only the locks that the command
 * itself is about to take on the objects that it names.
 */
DropReach *
reach_of_drop(Node *command)
{
	DropReach *reach = reach_create();
	List *roles = IsA(command, DropOwnedStmt)
					  ? roleSpecsToIds(((DropOwnedStmt *) command)->roles)
					  : NIL;
	ListCell *cell;

	foreach(cell, roles)
	{
		if (has_privs_of_role(GetUserId(), lfirst_oid(cell)))
			add_owned_objects(reach, lfirst_oid(cell));
	}
	foreach(cell,
			IsA(command, DropStmt) ? ((DropStmt *) command)->objects : NIL)
		add_named_object(reach, ((DropStmt *) command)->removeType,
						 lfirst(cell));

	foreach(cell, reach->targets)
		add_dependents(reach, ((ObjectAddress *) lfirst(cell))->classId,
					   ((ObjectAddress *) lfirst(cell))->objectId);
	return reach;
}

static void
add_column_dependents(DropReach *reach, Oid relid, const char *column)
{
	List *edges = dependencies_on(RelationRelationId, relid);
	AttrNumber number = get_attnum(relid, column);
	ListCell *cell;

	foreach(cell, number > 0 ? edges : NIL)
	{
		const Dependency *edge = lfirst(cell);

		/* The column's own generation expression leads back to the table. */
		if (edge->on.objectSubId == number && edge->type != DEPENDENCY_INTERNAL)
			add_dependents(reach, edge->of.classId, edge->of.objectId);
	}
}

/*
 * The same for the columns and constraints that ALTER TABLE or ALTER TYPE drops
 * from a relation, which the caller has locked.  It has no targets.
 */
DropReach *
reach_of_alter(const AlterTableStmt *command, Oid relid)
{
	DropReach *reach = reach_create();
	ListCell *cell;
	ListCell *table;

	foreach(cell, command->cmds)
	{
		const AlterTableCmd *action = lfirst(cell);

		if (action->subtype != AT_DropColumn &&
			action->subtype != AT_DropConstraint)
			continue;
		foreach(table, find_all_inheritors(relid, NoLock, NULL))
		{
			Oid constraint;

			if (action->subtype == AT_DropColumn)
				add_column_dependents(reach, lfirst_oid(table), action->name);
			else if (OidIsValid(constraint = get_relation_constraint_oid(
									lfirst_oid(table), action->name, true)))
				add_dependents(reach, ConstraintRelationId, constraint);
		}
	}
	return reach;
}

/* May the command drop this object? */
bool
reach_includes(const DropReach *reach, Oid catalog, Oid object)
{
	return hash_search(reach->objects, &(ObjectAddress){catalog, object, 0},
					   HASH_FIND, NULL) != NULL;
}

/*
 * A private copy of each readable Derived whose manifest the command may drop.
 */
List *
reach_derived(const DropReach *reach)
{
	List *found = NIL;
	ListCell *cell;

	foreach(cell, reach->relations)
	{
		Derived *derived = derived_read(lfirst_oid(cell), true);

		if (derived && !derived_is_successor(derived))
			found = lappend(found, derived);
	}
	return found;
}
