/*
 * rename.c
 *		Renaming and moving generated objects along with their source.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/relation.h"
#include "derived/derived.h"

static bool
is_public(const Part *part)
{
	return part->object.classId != RelationRelationId ||
		   get_rel_namespace(part->object.objectId) != store_schema();
}

static void
alter_part(const Derived *derived, const Part *part, const char *action,
		   const char *name)
{
	bool is_relation = part->object.classId == RelationRelationId;
	Maintenance saved = ddl_begin(part->object.objectId,
								  owner_may_create_beside(derived->source));

	run_sql("ALTER %s %s %s %s", is_relation ? "TABLE" : "FUNCTION",
			is_relation ? relation_sql_name(part->object.objectId)
						: format_procedure_qualified(part->object.objectId),
			action, quote_identifier(name));
	maintenance_end(saved);
}

/*
 * Give the public parts a new prefix, unless one of the names is taken.  The
 * caller has locked the Derived for a change.
 */
void
derived_rename(Derived *derived, const char *name)
{
	Oid schema = get_rel_namespace(derived->source);
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);
		char *new_name = public_part_name(name, part->role);

		if (is_public(part) &&
			(part->object.classId == RelationRelationId
				 ? OidIsValid(get_relname_relid(new_name, schema))
				 : functions_named(schema, new_name) != NIL))
		{
			ereport(NOTICE, errmsg("%s %s keeps its name because \"%s\" exists",
								   derived->kind->family->noun,
								   derived_sql_name(derived), new_name));
			return;
		}
	}
	foreach(cell, derived->parts)
	{
		Part *part = lfirst(cell);

		if (is_public(part))
			alter_part(derived, part, "RENAME TO",
					   public_part_name(name, part->role));
	}
	derived->name = pstrdup(name);
	derived_write(derived);
}

/*
 * Move the public parts into the source's present schema, under the same lock.
 */
void
derived_move(const Derived *derived)
{
	ListCell *cell;

	foreach(cell, derived->parts)
	{
		if (is_public(lfirst(cell)))
			alter_part(derived, lfirst(cell), "SET SCHEMA",
					   get_namespace_name(get_rel_namespace(derived->source)));
	}
}
