/*
 * copies.c
 *		Turning a source row into its copies.
 *
 * A copy is the source's row, followed by three columns:
 *
 * 	cell_id   int   a cell that the row's box touches
 * 	starts_x  bool  the box's left side is in this cell's range of x
 * 	starts_y  bool  its lower side is in this cell's range of y
 *
 * Exactly one copy has both flags.  It holds the box's lower-left corner, and
 * its cell is the row's home.  Columns that the source gains later come after
 * these.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/extension.h"
#include "base/relation.h"
#include "copies/copies.h"
#include "geometry/columns.h"

static AttrNumber
column_number(Oid cells, const char *name)
{
	AttrNumber number = get_attnum(cells, name);

	if (number <= 0)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("%s has lost its column \"%s\"",
					   relation_sql_name(cells), name));
	return number;
}

/*
 * Prepare, in the current memory context, to copy rows that have these columns
 * to a grid's cells table.  Without a layout, every row has one copy, in
 * BOXLESS_CELL.
 */
CopyMaker *
copy_maker_create(Oid cells, const char *geom_column, const Layout *layout,
				  TupleDesc source_columns)
{
	CopyMaker *maker = palloc0(sizeof(CopyMaker));
	TupleDesc columns = relation_columns(cells);

	maker->layout = layout;
	maker->columns = columns;
	maker->from_source = palloc0(columns->natts * sizeof(AttrNumber));
	maker->geom_column = column_number(cells, geom_column);
	maker->cell_id_column = column_number(cells, CELL_ID_COLUMN);
	maker->starts_x_column = column_number(cells, STARTS_X_COLUMN);
	maker->starts_y_column = column_number(cells, STARTS_Y_COLUMN);
	maker->values = palloc0(columns->natts * sizeof(Datum));
	maker->nulls = palloc(columns->natts * sizeof(bool));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Form_pg_attribute origin;

		maker->nulls[i] = column->attisdropped;
		if (column->attisdropped || is_copy_column(NameStr(column->attname)))
			continue;
		origin = find_column(source_columns, NameStr(column->attname));
		if (origin == NULL || origin->atttypid != column->atttypid)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("column \"%s\" of %s differs from the source's",
						   NameStr(column->attname), relation_sql_name(cells)),
					errhint("Run grid_refresh."));
		maker->from_source[i] = origin->attnum;
	}
	return maker;
}

/* Find the current row's box, if it has one, and note its leeway. */
static bool
measure_row(CopyMaker *maker)
{
	int column = maker->geom_column - 1;
	Geom geom;

	if (maker->layout == NULL || maker->nulls[column])
		return false;
	geom_open(&geom, maker->values[column]);
	if (!layout_box_of(maker->layout, geom.value, false, &maker->box))
		return false;
	leeway_add(&maker->leeway, &geom, &maker->box);
	return true;
}

/* The row must be deformed, and must outlive its copies. */
void
copies_begin(CopyMaker *maker, const TupleTableSlot *row)
{
	for (int i = 0; i < maker->columns->natts; i++)
	{
		AttrNumber from = maker->from_source[i];

		if (from == 0)
			continue;
		maker->values[i] = row->tts_values[from - 1];
		maker->nulls[i] = row->tts_isnull[from - 1];
	}
	placements_begin(&maker->cursor, maker->layout,
					 measure_row(maker) ? &maker->box : NULL);
}

/* Move the maker to the row's next copy, by ascending cell, or return false. */
bool
copies_next(CopyMaker *maker)
{
	Placement *place = &maker->placement;

	if (!placements_next(&maker->cursor, place))
		return false;
	maker->values[maker->cell_id_column - 1] = Int32GetDatum(place->cell);
	maker->values[maker->starts_x_column - 1] = BoolGetDatum(place->starts_x);
	maker->values[maker->starts_y_column - 1] = BoolGetDatum(place->starts_y);
	return true;
}

/* The same in SQL: a FROM list with the columns of the cells table. */
char *
grid_copies_sql(const Derived *grid, const Layout *layout, Oid rows_from)
{
	if (layout == NULL)
		return psprintf(
			"%s AS source, (VALUES (%d, true, true)) AS placements (cell_id, starts_x, starts_y)",
			relation_sql_name(rows_from), BOXLESS_CELL);
	return psprintf("%s AS source, %s.placements(%s, %s)",
					relation_sql_name(rows_from), INTERNAL_SCHEMA,
					quote_literal_cstr(layout_to_text(layout)),
					geometry_column_box_sql(rows_from, grid_geom_column(grid)));
}
