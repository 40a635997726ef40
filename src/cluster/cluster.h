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
extern void cluster_keep_text_exact(void);
extern void cluster_detach_functions(const Derived *derived);
extern List *cluster_tie_cells(void);
extern void cluster_untie_cells(List *tied);

/* roles.c */
extern void cluster_roles_init(void);
extern void cluster_note_writer(Oid role);
extern bool another_role_wrote_shards(void);
extern bool is_under_row_security(Oid cells);
extern bool owner_may_create_beside(Oid relid);
extern Oid cluster_role_for_ddl(Oid cells, bool owner_suffices);
extern void cluster_check_owner(Oid source);
extern void cluster_check_all_rows_are_visible(Oid source, Oid owner);

/* survey.c */
extern Survey cluster_survey(Oid relid, const char *column, int32 sample_size);

/* cells.c */
extern void cluster_clear_cells(const Derived *grid);
extern Oid cluster_index(const Derived *grid, const char *suffix);
extern void cluster_complete_indexes(const Derived *grid);
extern CellCount *cluster_load_cells(const Derived *grid, const Layout *layout,
									 Oid rows_from, Progress *progress);
extern void cluster_drop_cells(const Derived *grid, DropBehavior behavior);

/* apply.c */
extern void cluster_insert_copies(const Derived *grid, List *copies);
extern void cluster_remove_copies(const Derived *grid, int32 cell,
								  List *copies);

/* queries.c */
extern char *cluster_master_query(const Derived *grid, const char *plain_query);
extern NullableDatum *cluster_cell_sizes(const Derived *grid);
extern void cluster_nearest(const Derived *grid, Datum geometry, int32 k,
							ReturnSetInfo *result);

/* stand_in.c */
extern bool grid_needs_stand_in(Derived *grid);
extern void stand_in_for_cells(const Query *query, RangeTblEntry *entry,
							   Derived *grid);

/* rewrite.c */
extern void cluster_rewrite(Query *query, ParamListInfo parameters);

/* hooks.c */
extern void cluster_install_hooks(void);
extern Derived *distributed_grid_of(Oid cells);

#endif
