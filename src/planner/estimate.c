/*
 * estimate.c
 *		How many rows a query will get from a grid.
 *
 * The cells' own estimates do not add up well, and autovacuum never analyzes
 * their parent.  A live grid has the source's rows, so we ask about those.
 */
#include "postgres.h"

#include "access/table.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/planner.h"

#define ROW_OVERHEAD_BYTES 28

typedef struct Renumbering
{
	int relid;
	Oid from;
	Oid to;
} Renumbering;

static bool
renumber_columns(Node *node, Renumbering *columns)
{
	Var *var = (Var *) node;

	if (node == NULL)
		return false;
	if (IsA(var, Var) && var->varno == columns->relid && var->varattno > 0)
		var->varattno = get_attnum(
			columns->to, get_attname(columns->from, var->varattno, false));
	return expression_tree_walker(node, renumber_columns, columns);
}

/* Estimators find statistics through the range table, PostGIS's included. */
static Selectivity
selectivity_in(PlannerInfo *root, RelOptInfo *rel, Oid model)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	Renumbering columns = {(int) rel->relid, entry->relid, model};
	List *clauses =
		copyObject(extract_actual_clauses(rel->baserestrictinfo, false));
	Selectivity selectivity;

	renumber_columns((Node *) clauses, &columns);
	entry->relid = model;
	entry->inh = get_rel_relkind(model) == RELKIND_PARTITIONED_TABLE;
	selectivity = clauselist_selectivity(root, clauses, 0, JOIN_INNER, NULL);
	entry->relid = columns.from;
	entry->inh = true;
	return selectivity;
}

static bool
has_statistics(Oid table, const char *column)
{
	return SearchSysCacheExists3(
		STATRELATTINH, ObjectIdGetDatum(table),
		Int16GetDatum(get_attnum(table, column)),
		BoolGetDatum(get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE));
}

static void
estimate_pages(RelOptInfo *rel, GridRel *state, Oid table)
{
	rel->tuples = Max(rel->tuples, rel->rows);
	state->pages = rel->tuples *
				   (get_relation_data_width(table, NULL) + ROW_OVERHEAD_BYTES) /
				   BLCKSZ;
}

/* Sets the relation's rows and tuples, unless nothing has been analyzed. */
void
estimate_grid_rows(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	const Derived *grid = state->grid;
	Oid model = grid->live && estimated_rows(grid->source) > 0 &&
						has_statistics(grid->source, grid_geom_column(grid))
					? grid->source
					: derived_part(grid, CELLS_PART);

	if (estimated_rows(model) > 0)
	{
		rel->tuples = (double) estimated_rows(model);
		rel->rows =
			clamp_row_est(rel->tuples * selectivity_in(root, rel, model));
	}
	estimate_pages(rel, state, derived_part(grid, CELLS_PART));
}

static double
rows_in_partitions(PlannerInfo *root, Oid relid)
{
	Relation table = table_open(relid, NoLock);
	PartitionDesc partitions =
		PartitionDirectoryLookup(root->glob->partition_directory, table);
	double rows = 0;

	for (int i = 0; i < partitions->nparts; i++)
		rows += (double) estimated_rows(partitions->oids[i]);
	table_close(table, NoLock);
	return rows;
}

/*
 * A converted table's cells are analyzed in full, so their sum stands.  But a
 * GridScan may read any cell, and not only those that were planned.
 */
void
estimate_converted_rows(PlannerInfo *root, RelOptInfo *rel, GridRel *state)
{
	if (state->late_window || rel->joininfo)
		rel->tuples = rows_in_partitions(root, state->grid->source);
	if (state->late_window)
		rel->rows = clamp_row_est(
			rel->tuples * clauselist_selectivity(root, rel->baserestrictinfo, 0,
												 JOIN_INNER, NULL));
	estimate_pages(rel, state, state->grid->source);
}
