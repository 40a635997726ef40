/*
 * verify.c
 *		grid_verify(): comparing a grid with its source, in one snapshot.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "build/verify.h"
#include "catalog/source.h"
#include "catalog/store.h"
#include "cluster/cluster.h"
#include "convert/convert.h"
#include "sync/ddl.h"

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

static bool
has_indexes(const Derived *grid, Oid table)
{
	return OidIsValid(grid_cell_index(table, GEOM_INDEX)) &&
		   (!grid->live || OidIsValid(grid_cell_index(table, KEY_INDEX)));
}

/* pg_restore -j may bring a cell's indexes after the last trigger. */
static void
check_cell_tables(Verification *check, const Layout *layout)
{
	List *tables = grid_cell_tables(check->derived);

	for (int32 cell = 0; cell <= layout->cell_count; cell++)
	{
		Oid table = cell < list_length(tables) ? list_nth_oid(tables, cell)
											   : InvalidOid;

		if (!OidIsValid(table))
			report_problem(check, "missing cell",
						   psprintf("cell %d has no table", cell));
		else if (!restore_is_checking() && !has_indexes(check->derived, table))
			report_problem(check, "missing index",
						   psprintf("cell %d lacks an index", cell));
	}
}

/* Every expected copy counts 1 and every stored one -1; all must cancel. */
static void
compare_rows(Verification *check, const Layout *layout)
{
	const Derived *grid = check->derived;
	bool is_spread =
		grid_is_distributed(grid) || table_is_distributed(grid->source);
	char *columns = quoted_names(grid_source_columns(grid));
	List *key = primary_key_names(grid->source);
	char *example =
		key == NIL ? "NULL"
				   : psprintf("%s || ROW(%s)::text",
							  quote_literal_cstr(psprintf(", such as (%s)=",
														  quoted_names(key))),
							  quoted_names(key));
	char *copy = psprintf("cell_id, starts_x, starts_y, "
						  "%s.%s(ROW(%s)) AS hash, %s AS example",
						  INTERNAL_SCHEMA, is_spread ? "text_hash" : "row_hash",
						  columns, example);

	report_query(
		check,
		psprintf(
			"SELECT CASE WHEN balance > 0 THEN 'missing rows' "
			"            ELSE 'surplus rows' END, "
			"       format('cell %%s: %%s%%s', cell_id, sum(abs(balance)), "
			"              min(example)) "
			"FROM (SELECT cell_id, sum(weight) AS balance, "
			"             min(example) AS example "
			"      FROM (SELECT %s, 1 AS weight "
			"            FROM %s "
			"            UNION ALL SELECT %s, -1 FROM %s) AS copies "
			"      GROUP BY cell_id, starts_x, starts_y, hash "
			"      HAVING sum(weight) <> 0) AS differences "
			"GROUP BY cell_id, balance > 0 ORDER BY cell_id, 1",
			copy, grid_copies_sql(grid, layout, grid->source), copy,
			relation_sql_name(derived_part(grid, CELLS_PART))));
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

static void
verify(Verification *check)
{
	Derived *grid = check->derived;
	Oid view = derived_part(grid, GRID_VIEW_PART);
	const Layout *layout;

	if (grid->kind->is_in_place)
	{
		converted_verify(check);
		return;
	}
	if ((layout = grid_layout(grid)) == NULL)
	{
		report_problem(
			check, "missing layout",
			"the grid was restored without its data, so every row is in "
			"cell 0 until grid_refresh");
		return;
	}
	if (!grid_is_distributed(grid))
		check_cell_tables(check, layout);
	if (compare_columns(check, grid->source, view, "missing column") &&
		compare_columns(check, view, grid->source, "surplus column"))
		compare_rows(check, layout);
	compare_counts(check);
}

PG_FUNCTION_INFO_V1(grid_verify);
Datum
grid_verify(PG_FUNCTION_ARGS)
{
	return run_verification(fcinfo, &grid_kind, verify);
}
