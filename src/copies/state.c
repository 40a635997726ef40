/*
 * state.c
 *		The layout of a grid of copies, which is the one column of its state
 *		row.
 */
#include "postgres.h"

#include "utils/datum.h"

#include "copies/copies.h"

/* The layout in a deformed state row, or NULL if either is missing. */
const Layout *
layout_in_state(const TupleTableSlot *state)
{
	return state && !state->tts_isnull[0]
			   ? layout_from_datum(state->tts_values[0])
			   : NULL;
}

/*
 * The caller holds a lock on the cells table.  NULL if the grid is uncut, or
 * was restored without its data; it then keeps every row in BOXLESS_CELL.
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
