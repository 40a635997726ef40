/*
 * estimate.c
 *		How many rows a query will get from a grid's cells.
 *
 * The cells' own estimates do not add up well, so we ask about their parent,
 * which a build analyzes.
 */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"

#include "base/relation.h"
#include "grid/grid.h"

/*
 * CellStorage.estimate_rows.  It changes nothing if nothing has been analyzed.
 */
void
local_estimate_rows(Derived *grid, PlannerInfo *root, RelOptInfo *rel,
					bool any_window)
{
	double rows = (double) estimated_rows(derived_part(grid, CELLS_PART));
	List *clauses = extract_actual_clauses(rel->baserestrictinfo, false);

	if (rows <= 0)
		return;
	rel->tuples = rows;
	rel->rows = clamp_row_est(
		rows * clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL));
}
