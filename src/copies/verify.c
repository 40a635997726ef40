/*
 * verify.c
 *		Comparing a grid's copies with its source, in one snapshot.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/citus.h"
#include "base/extension.h"
#include "base/relation.h"
#include "copies/copies.h"
#include "derived/source.h"

static bool
compare_columns(Verification *check, Oid from, Oid to, const char *problem)
{
	TupleDesc columns = relation_columns(from);
	TupleDesc others = relation_columns(to);
	bool same = true;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		char *name = NameStr(column->attname);
		Form_pg_attribute other = find_column(others, name);

		if (column->attisdropped ||
			(other &&
			 strcmp(column_type_sql(column), column_type_sql(other)) == 0))
			continue;
		report_problem(check, problem,
					   psprintf("%s has no column %s %s", relation_sql_name(to),
								quote_identifier(name),
								column_type_sql(column)));
		same = false;
	}
	return same;
}

/* Bytes may change on the way to a Citus worker, so there text is compared. */
static void
compare_rows(Verification *check, const Layout *layout)
{
	const Derived *grid = check->derived;
	bool is_spread = table_is_distributed(derived_part(grid, CELLS_PART)) ||
					 table_is_distributed(grid->source);
	char *columns = quoted_names(grid_source_columns(grid));
	List *key = primary_key_names(grid->source);
	char *example =
		key == NIL ? "NULL::text"
				   : psprintf("%s || ROW(%s)::text",
							  quote_literal_cstr(psprintf(", such as (%s)=",
														  quoted_names(key))),
							  quoted_names(key));
	char *copy = psprintf("cell_id, starts_x, starts_y, "
						  "%s.%s(ROW(%s)) AS hash, %s AS example, 1 AS weight",
						  INTERNAL_SCHEMA, is_spread ? "text_hash" : "row_hash",
						  columns, example);

	report_query(
		check,
		psprintf(
			"SELECT CASE WHEN expected > stored THEN 'missing rows' ELSE 'surplus rows' END, "
			"       format('cell %%s: %%s%%s', cell_id, sum(abs(expected - stored)), min(example)) "
			"FROM %s GROUP BY cell_id, expected > stored ORDER BY cell_id, 1",
			differences_sql(
				"cell_id, starts_x, starts_y, hash",
				psprintf("SELECT %s FROM %s", copy,
						 grid_copies_sql(grid, layout, grid->source)),
				psprintf("SELECT %s FROM %s", copy,
						 relation_sql_name(derived_part(grid, CELLS_PART))))));
}

static void
compare_counts(Verification *check)
{
	const Derived *grid = check->derived;

	report_query(
		check,
		psprintf(
			"SELECT 'wrong count', "
			"       format('cell %%s has %%s records and %%s homes, but the "
			"master says %%s and %%s', cell_id, "
			"              coalesce(c.copies, 0), coalesce(c.homes, 0), "
			"              coalesce(m.copies, 0), coalesce(m.homes, 0)) "
			"FROM (SELECT cell_id, count(*) AS copies, "
			"             count(*) FILTER (WHERE starts_x AND starts_y) AS homes "
			"      FROM %s GROUP BY 1) AS c "
			"FULL JOIN (SELECT cell_id, sum(copies) AS copies, "
			"                  sum(homes) AS homes "
			"           FROM %s GROUP BY 1) AS m USING (cell_id) "
			"WHERE coalesce(c.copies, 0) <> coalesce(m.copies, 0) "
			"   OR coalesce(c.homes, 0) <> coalesce(m.homes, 0) "
			"ORDER BY cell_id",
			relation_sql_name(derived_part(grid, CELLS_PART)),
			relation_sql_name(derived_part(grid, COUNTS_PART))));
}

/* DerivedKind.verify. */
void
copies_verify(Verification *check)
{
	Derived *grid = check->derived;
	Oid view = derived_part(grid, GRID_VIEW_PART);
	const Layout *layout;

	if ((layout = grid_layout(grid)) == NULL && !grid_is_uncut(grid))
	{
		report_problem(
			check, "missing layout",
			"the grid was restored without its data, so every row is in "
			"cell 0 until grid_refresh");
		return;
	}
	if (layout && cell_storage(grid)->check_cells)
		cell_storage(grid)->check_cells(check, layout);
	if (compare_columns(check, grid->source, view, "missing column") &&
		compare_columns(check, view, grid->source, "surplus column"))
		compare_rows(check, layout);
	compare_counts(check);
}
