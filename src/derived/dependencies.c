/*
 * dependencies.c
 *		What pg_depend says of a Derived.
 *
 * Three sets of rows make the server treat it as it would an index:
 *
 * - Ties.  Every object goes with the source, and needs the extension.  A
 *   snapshot's views also need its refill.
 * - Memberships.  The manifest and the stored tables belong to the extension,
 *   so that pg_dump leaves them out.
 * - Guards.  The manifest depends on each column and partition of a live
 *   source, so that the server refuses to retype or drop one behind our back.
 *   A view of the source depends on its columns too.
 *
 * The last two stand in the way of commands that we can follow, so our event
 * trigger lifts them for the length of such a command.  pg_upgrade keeps only
 * the memberships; the rest come back when a command first needs them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "rewrite/rewriteSupport.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/dependents.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/loader.h"
#include "derived/views.h"

static bool
object_exists(const ObjectAddress *object)
{
	return SearchSysCacheExists1(
		object->classId == RelationRelationId ? RELOID : PROCOID,
		ObjectIdGetDatum(object->objectId));
}

/* The ObjectAddresses of the manifest and the parts that still exist. */
List *
derived_objects(const Derived *derived)
{
	ObjectAddress *manifest = palloc(sizeof(ObjectAddress));
	List *objects = NIL;
	ListCell *cell;

	ObjectAddressSet(*manifest, RelationRelationId, derived_manifest(derived));
	if (object_exists(manifest))
		objects = lappend(objects, manifest);
	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (object_exists(&part->object))
			objects = lappend(objects, &part->object);
	}
	return objects;
}

/* The relations that hold derived rows or list them, and so are in no dump. */
List *
derived_undumped_relations(const Derived *derived)
{
	List *relations =
		lcons_oid(derived_manifest(derived), derived_relations(derived));
	ListCell *cell;

	if (derived_is_successor(derived))
		return relations;
	foreach(cell, relations)
	{
		Oid relid = lfirst_oid(cell);

		if (get_rel_namespace(relid) != store_schema() ||
			relid == derived_part(derived, REFILL_PART) ||
			(relid == derived_part(derived, STATE_PART) &&
			 derived->kind->restore))
			relations = foreach_delete_current(relations, cell);
	}
	return relations;
}

static void
tie(const Derived *derived)
{
	List *objects = derived_objects(derived);
	ObjectAddress source = {RelationRelationId, derived->source, 0};
	ObjectAddress extension = {ExtensionRelationId, extension_oid(), 0};
	ListCell *cell;

	foreach(cell, objects)
	{
		ObjectAddress *object = lfirst(cell);

		if (list_member_oid(dependent_objects(source.classId, source.objectId,
											  0, object->classId),
							object->objectId))
			continue;
		recordDependencyOn(object, &source, DEPENDENCY_AUTO);
		recordDependencyOn(object, &extension, DEPENDENCY_NORMAL);
	}
}

/*
 * A restore refreshes a materialized view after those that its query leads to,
 * which pg_dump finds through the dependencies of rules.  So a snapshot's views
 * depend on its refill, and whatever is made from them waits for the build.
 */
static void
tie_views_to_refill(const Derived *derived)
{
	ObjectAddress refill = {RelationRelationId,
							derived_part(derived, REFILL_PART), 0};
	List *relations = derived_relations(derived);
	ListCell *cell;

	if (!object_exists(&refill))
		return;
	relations =
		list_difference_oid(relations, dependent_views(refill.objectId, 0));
	foreach(cell, relations)
	{
		Oid relid = lfirst_oid(cell);

		if (get_rel_relkind(relid) == RELKIND_VIEW)
			recordDependencyOn(
				&(ObjectAddress){
					RewriteRelationId,
					get_rewrite_oid(relid, ViewSelectRuleName, false), 0},
				&refill, DEPENDENCY_NORMAL);
	}
}

static void
enrol(const Derived *derived)
{
	List *members = derived_undumped_relations(derived);
	ObjectAddress extension = {ExtensionRelationId, extension_oid(), 0};
	ListCell *cell;

	foreach(cell, members)
	{
		if (!OidIsValid(
				getExtensionOfObject(RelationRelationId, lfirst_oid(cell))))
			recordDependencyOn(
				&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0},
				&extension, DEPENDENCY_EXTENSION);
	}
	members =
		list_append_unique_oid(members, derived_part(derived, STATE_PART));
	foreach(cell, members)
		hide_from_decoding(lfirst_oid(cell), true);
	if (derived->live && !derived_is_successor(derived))
		loader_install(derived);
}

/*
 * Take a relation out of the extension, or dropping it would drop that too.
 * From PostgreSQL 17 on, pg_upgrade makes its row type and the array of that
 * members as well.
 */
void
release_member(Oid relid)
{
	Oid type = get_rel_type_id(relid);
	long count = delete_membership(RelationRelationId, relid);

	if (OidIsValid(type))
		count += delete_membership(TypeRelationId, type) +
				 delete_membership(TypeRelationId, get_array_type(type));
	if (count > 0)
		CommandCounterIncrement();
}

/*
 * The manifest's rule guards the columns, and the view itself the partitions.
 */
static List *
guards_of(const Derived *derived)
{
	Oid manifest = derived_manifest(derived);
	List *edges = list_concat(
		dependencies_of(RewriteRelationId,
						get_rewrite_oid(manifest, ViewSelectRuleName, true)),
		dependencies_of(RelationRelationId, manifest));
	ListCell *cell;

	foreach(cell, edges)
	{
		const Dependency *edge = lfirst(cell);

		if (edge->on.classId != RelationRelationId ||
			edge->type != DEPENDENCY_NORMAL ||
			(edge->of.classId == RewriteRelationId &&
			 edge->on.objectSubId == 0))
			edges = foreach_delete_current(edges, cell);
	}
	return edges;
}

/* The cells of a converted table come and go by our own hand. */
static List *
partitions_to_guard(const Derived *derived)
{
	return derived_partitioning(derived->source)
			   ? NIL
			   : list_delete_first(
					 find_all_inheritors(derived->source, NoLock, NULL));
}

/* The rule of the source's view, or InvalidOid. */
static Oid
source_view_rule(const Derived *derived)
{
	return get_rewrite_oid(derived_source_view(derived), ViewSelectRuleName,
						   true);
}

/*
 * Lift the guards until derived_fasten().  The caller has at least
 * ShareUpdateExclusiveLock on the state table.
 */
void
derived_unguard(const Derived *derived)
{
	List *guards = guards_of(derived);
	List *of_view =
		dependencies_of(RewriteRelationId, source_view_rule(derived));
	ListCell *cell;

	foreach(cell, of_view)
	{
		const Dependency *edge = lfirst(cell);

		if (edge->on.classId == RelationRelationId &&
			edge->on.objectId == derived->source)
			guards = lappend(guards, lfirst(cell));
	}
	foreach(cell, guards)
		dependency_delete(lfirst(cell));
	CommandCounterIncrement();
}

static void
guard(const Derived *derived)
{
	ObjectAddress manifest = {RelationRelationId, derived_manifest(derived), 0};
	ObjectAddress rule = {
		RewriteRelationId,
		get_rewrite_oid(manifest.objectId, ViewSelectRuleName, false), 0};
	ObjectAddress view_rule = {RewriteRelationId, source_view_rule(derived), 0};
	List *columns = column_names(derived->source);
	List *partitions = partitions_to_guard(derived);
	ListCell *cell;

	derived_unguard(derived);
	foreach(cell, columns)
	{
		ObjectAddress column = {RelationRelationId, derived->source,
								get_attnum(derived->source, lfirst(cell))};

		recordDependencyOn(&rule, &column, DEPENDENCY_NORMAL);
		if (OidIsValid(view_rule.objectId))
			recordDependencyOn(&view_rule, &column, DEPENDENCY_NORMAL);
	}
	foreach(cell, partitions)
		recordDependencyOn(
			&manifest,
			&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0},
			DEPENDENCY_NORMAL);
	CommandCounterIncrement();
}

/*
 * Record whichever rows are missing, for the source as it is now.  The manifest
 * is written, and is new or locked as for derived_unguard().  A Derived of an
 * earlier format has no definition to restore it from, and so gets only ties.
 */
void
derived_fasten(const Derived *derived)
{
	List *guarded;
	ListCell *cell;

	tie(derived);
	tie_views_to_refill(derived);
	if (derived->format == MANIFEST_FORMAT)
		enrol(derived);
	CommandCounterIncrement();

	/*
	 * Its siblings may have been restored first, and must let go of its cells.
	 */
	guarded = derived->kind->partitions_source
				  ? derived_from_source(derived->source)
				  : list_make1(unconstify(Derived *, derived));
	foreach(cell, guarded)
	{
		const Derived *each = lfirst(cell);

		if (each->live && each->format == MANIFEST_FORMAT &&
			!derived_is_successor(each))
			guard(each);
	}
}

/* Leave only the ties, for a DROP that may reach it, under the same lock. */
void
derived_loosen(const Derived *derived)
{
	List *members = derived_undumped_relations(derived);
	ListCell *cell;

	tie(derived);
	derived_unguard(derived);
	foreach(cell, members)
		release_member(lfirst_oid(cell));
	loader_release(loader_of(derived));
}

static bool
guarded_partitions_differ(const Derived *derived)
{
	List *guards = guards_of(derived);
	List *actual = partitions_to_guard(derived);
	List *guarded = NIL;
	ListCell *cell;

	foreach(cell, guards)
	{
		const Dependency *edge = lfirst(cell);

		if (edge->on.objectSubId == 0)
			guarded = lappend_oid(guarded, edge->on.objectId);
	}
	list_sort(guarded, list_oid_cmp);
	list_sort(actual, list_oid_cmp);
	return guards != NIL && !equal(guarded, actual);
}

/*
 * Has a partition come or gone while our event triggers were off?  This takes
 * no lock, so a second look rules out a commit in the middle of the first.
 */
bool
derived_missed_partition(const Derived *derived)
{
	for (int look = 0; look < 2; look++)
	{
		if (!guarded_partitions_differ(derived))
			return false;
	}
	return true;
}
