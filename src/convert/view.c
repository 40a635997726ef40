/*
 * view.c
 *		The updatable view of a converted table.
 *
 * QGIS can be told the key of a view, but not that of a table.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/command.h"
#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"

/*
 * Give the view the table's defaults, without which QGIS would insert nulls.  A
 * column's own sequence is looked up by name, so that the view does not keep it
 * from being dropped.  A default would be refused where the identity is ALWAYS.
 */
void
view_follow_defaults(const Derived *table)
{
	Oid view = derived_part(table, GRID_VIEW_PART);
	Maintenance saved = maintenance_begin(derived_owner(table));
	List *changes;
	ListCell *cell;

	maintenance_keep_text_exact();
	changes = query_rows(psprintf(
		"SELECT v.attname, coalesce('SET DEFAULT ' || wanted, 'DROP DEFAULT') "
		"FROM pg_attribute AS v JOIN pg_attribute AS t USING (attname, atttypid) "
		"LEFT JOIN pg_attrdef AS vd ON (vd.adrelid, vd.adnum) = (v.attrelid, v.attnum) "
		"LEFT JOIN pg_attrdef AS td ON (td.adrelid, td.adnum) = (t.attrelid, t.attnum) AND t.attgenerated = '', "
		"LATERAL (SELECT CASE WHEN t.attidentity = 'd' OR pg_get_expr(td.adbin, td.adrelid) IN ("
		"                       SELECT format('nextval(%%L::regclass)', objid::regclass) FROM pg_depend "
		"                       WHERE (classid, refobjid, refobjsubid) = ('pg_class'::regclass, t.attrelid, t.attnum)) "
		"                THEN format('nextval((pg_get_serial_sequence(%%L::text, %%L::text))::regclass)', "
		"                            t.attrelid::regclass, t.attname) "
		"                ELSE pg_get_expr(td.adbin, td.adrelid) END) AS w (wanted) "
		"WHERE v.attrelid = %u AND t.attrelid = %u AND t.attnum > 0 "
		"  AND wanted IS DISTINCT FROM pg_get_expr(vd.adbin, vd.adrelid)",
		view, table->source));
	foreach(cell, changes)
		run_sql("ALTER VIEW %s ALTER %s %s", relation_sql_name(view),
				quote_identifier(linitial((List *) lfirst(cell))),
				(char *) lsecond((List *) lfirst(cell)));
	maintenance_end(saved);
}

/*
 * Create or replace the view, as publish_view() does.  The call in it is how a
 * restore tells it from a user's.  Version 0.1.0 left its name free for others.
 */
void
view_publish(Derived *table)
{
	if (!OidIsValid(derived_part(table, GRID_VIEW_PART)) &&
		OidIsValid(public_part_relid(table, GRID_VIEW_PART)))
	{
		if (table->is_upgrading)
			ereport(WARNING,
					errmsg("%s gets no view, because %s already exists",
						   relation_sql_name(table->source),
						   public_part_sql_name(table, GRID_VIEW_PART)),
					errhint("Rename that relation, and run grid_refresh."));
		return;
	}
	publish_view(table, GRID_VIEW_PART,
				 psprintf("SELECT %s FROM %s WHERE %s.load('%u')",
						  quoted_names(column_names(table->source)),
						  relation_sql_name(table->source), INTERNAL_SCHEMA,
						  table->source),
				 "The table, for clients that need a view to be told its key");
}
