/*
 * cluster.h
 *		Grids on a Citus cluster.  See the README in this folder.
 */
#ifndef GRIDINDEX_CLUSTER_H
#define GRIDINDEX_CLUSTER_H

#include "nodes/execnodes.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "copies/copies.h"

/* storage.c */
extern void cluster_init(void);

/* citus.c */
extern List *cluster_tie_cells(Node *command);
extern void cluster_untie_cells(List *tied);
extern bool is_under_row_security(Oid cells);
extern bool grid_is_distributed(const Derived *derived);
extern Derived *distributed_grid_of(Oid cells);

/* cells.c */
extern void cluster_create_table(Derived *grid, Oid like);
extern List *cluster_cell_tables(const Derived *grid);
extern void cluster_clear_cells(const Derived *grid, int32 cell_count);
extern Oid cluster_index(const Derived *grid, const char *suffix);
extern void cluster_complete_indexes(const Derived *grid);
extern CellCount *cluster_load_cells(Derived *grid, const Layout *layout,
									 int32 cell_count, Oid rows_from,
									 Progress *progress);

/* swap.c */
extern void cluster_check_replaceable(const Derived *grid);
extern void cluster_take_over(Derived *grid, Derived *successor);

/* apply.c */
extern void cluster_apply_copies(const Derived *grid, TupleDesc columns,
								 const Copy *copies, int count);

/* queries.c */
extern char *cluster_master_query(const Derived *grid, const char *plain_query);
extern NullableDatum *cluster_cell_sizes(const Derived *grid);
extern void cluster_nearest(Derived *grid, Datum geometry, int32 k,
							ReturnSetInfo *result);

/* stand_in.c */
extern bool grid_needs_stand_in(Derived *grid);
extern void stand_in_for_cells(const Query *query, RangeTblEntry *entry,
							   Derived *grid);

/* rewrite.c */
extern Oid expanded_view_of(const RangeTblEntry *entry);
extern bool cluster_rewrite(Query *query, ParamListInfo parameters);

/* live_views.c */
extern bool has_live_views(Query *query);
extern Query *cluster_route(Query *query, ParamListInfo parameters);

/* hooks.c */
extern void cluster_install_hooks(void);

#endif
