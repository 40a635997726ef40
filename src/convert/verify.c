/*
 * verify.c
 *		grid_verify() for a converted table.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/extension.h"
#include "base/query.h"
#include "base/relation.h"
#include "convert/convert.h"

typedef struct CellTally
{
	const Cells *cells;
	int range;
	const CellSummary *summary;
	int64 rows;
	int64 misplaced;
	int64 uncovered;
} CellTally;

static void
check_row(TupleTableSlot *row, void *arg)
{
	CellTally *cell = arg;
	Rect box;
	int64 key = curve_key_of(&cell->cells->curve, row->tts_values[0],
							 row->tts_isnull[0], &box);

	cell->rows++;
	cell->misplaced += range_of_key(&cell->cells->ranges, key) != cell->range;
	cell->uncovered +=
		cell->range > 0 && !rect_contains(&cell->summary->bounds, &box);
}

static void
check_cell(Verification *check, CellTally *cell)
{
	int32 id = cell->summary->id;

	visit_query_and_unlock(
		psprintf("SELECT %s FROM %s",
				 quote_identifier(grid_geom_column(check->derived)),
				 relation_sql_name(cell->summary->table)),
		check_row, cell);
	if (cell->rows != cell->summary->count.copies)
		report_problem(
			check, "wrong count",
			psprintf("cell %d has %lld rows, but the master says %lld", id,
					 (long long) cell->rows,
					 (long long) cell->summary->count.copies));
	if (cell->misplaced > 0)
		report_problem(
			check, "misplaced rows",
			psprintf("cell %d: %lld", id, (long long) cell->misplaced));
	if (cell->uncovered > 0)
		report_problem(check, "wrong bounds",
					   psprintf("cell %d has %lld rows outside its bounds", id,
								(long long) cell->uncovered));
}

static void
compare_keys(Verification *check)
{
	const Derived *table = check->derived;
	char *columns = quoted_names(keys_columns(table));
	char *key = psprintf(
		"%s.row_hash(ROW(%s)) AS hash, ROW(%s)::text AS example, 1 AS weight",
		INTERNAL_SCHEMA, columns, columns);

	report_query(
		check,
		psprintf(
			"SELECT CASE WHEN expected > stored THEN 'missing keys' ELSE 'surplus keys' END, "
			"       format('%%s, such as %%s', sum(abs(expected - stored)), min(example)) "
			"FROM %s GROUP BY expected > stored ORDER BY 1",
			differences_sql(
				"hash",
				psprintf("SELECT %s FROM %s", key,
						 relation_sql_name(table->source)),
				psprintf("SELECT %s FROM %s", key,
						 relation_sql_name(derived_part(table, KEYS_PART))))));
}

/* DerivedKind.verify. */
void
converted_verify(Verification *check)
{
	List *summaries = converted_summaries(check->derived);
	ListCell *cell;

	foreach(cell, summaries)
		check_cell(check, &(CellTally){.cells = cells_of(check->derived),
									   .range = foreach_current_index(cell),
									   .summary = lfirst(cell)});
	if (keys_columns(check->derived) != NIL)
		compare_keys(check);
}
