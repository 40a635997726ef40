/*
 * cluster.h
 *		Grids on a Citus cluster.  See the README in this folder.
 */
#ifndef GRIDINDEX_CLUSTER_H
#define GRIDINDEX_CLUSTER_H

#include "nodes/execnodes.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "grid/grid.h"

/* citus.c */
extern void cluster_init(void);
extern bool cluster_is_present(void);
extern bool table_is_distributed(Oid relid);
extern void cluster_check_available(void);
extern void cluster_keep_ddl_local(void);
extern void cluster_detach_functions(const Derived *derived);
extern List *cluster_tie_cells(void);
extern void cluster_untie_cells(List *tied);

/* cells.c */
extern Survey cluster_survey(Oid relid, const char *column, int32 sample_size);
extern void cluster_check_key(const Derived *grid);
extern void refuse_forced_row_security(const Derived *grid);
extern void cluster_clear_cells(const Derived *grid);
extern CellCount *cluster_load_cells(const Derived *grid, const Layout *layout,
									 Oid rows_from, Progress *progress);
extern void cluster_drop_cells(const Derived *grid, DropBehavior behavior);
extern char *cluster_master_query(const Derived *grid, const char *plain_query);
extern void cluster_nearest(const Derived *grid, Datum geometry, int32 k,
							ReturnSetInfo *result);

/* apply.c */
extern void cluster_apply(Derived *grid, struct ChangeLog *changes);

/* rewrite.c */
extern void cluster_rewrite(Query *query, ParamListInfo parameters);

/* hooks.c */
extern void cluster_install_hooks(void);
extern Derived *distributed_grid_of(Oid cells);

#endif
