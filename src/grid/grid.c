/*
 * grid.c
 *		A grid as a kind of Derived.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "grid/grid.h"

static const Layout *
layout_in_state(const TupleTableSlot *state)
{
	return state && !state->tts_isnull[0]
			   ? layout_from_datum(state->tts_values[0])
			   : NULL;
}

static void
refresh(Derived *grid)
{
	grid_rebuild(grid, grid_layout(grid));
}

static void
restore(Derived *grid, TupleTableSlot *state)
{
	grid_rebuild(grid, layout_in_state(state));
}

const DerivedKind grid_kind = {
	.stored_name = "grid",
	.name = "grid",
	.noun = "grid",
	.main_part = CELLS_PART,
	.refresh = refresh,
	.restore = restore,
	.apply = grid_apply,
	.follow_columns = grid_follow_columns,
};

/*
 * The caller holds a lock on the cells table.  NULL if the grid was restored
 * without its data; it then keeps every row in BOXLESS_CELL.
 */
const Layout *
grid_layout(Derived *grid)
{
	const Layout *layout;

	if (grid->cache == NULL &&
		(layout = layout_in_state(derived_read_state(grid))))
	{
		MemoryContext caller = MemoryContextSwitchTo(grid->context);

		grid->cache =
			DatumGetPointer(datumCopy(PointerGetDatum(layout), false, -1));
		MemoryContextSwitchTo(caller);
	}
	return grid->cache;
}

const char *
grid_geom_column(const Derived *grid)
{
	return derived_setting(grid, GEOM_COLUMN_SETTING);
}

bool
grid_is_distributed(const Derived *grid)
{
	return derived_setting(grid, DISTRIBUTED_SETTING) != NULL;
}
