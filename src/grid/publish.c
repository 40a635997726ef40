/*
 * publish.c
 *		The views that users query.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/access.h"
#include "catalog/source.h"
#include "catalog/views.h"
#include "cluster/cluster.h"
#include "geometry/postgis.h"
#include "grid/grid.h"

/* Workers have no state table, so there load() is given one that all have. */
static char *
grid_view_query(const Derived *grid)
{
	return psprintf(
		"SELECT %s FROM %s WHERE %s.%s(starts_x, starts_y) AND %s.load('%u')",
		quoted_names(grid_source_columns(grid)),
		relation_sql_name(derived_part(grid, CELLS_PART)), INTERNAL_SCHEMA,
		EACH_ROW_ONCE, INTERNAL_SCHEMA,
		grid_is_distributed(grid) ? RelationRelationId
								  : derived_part(grid, STATE_PART));
}

static char *
master_view_query(const Derived *grid, int32 srid)
{
	const char *postgis = postgis_schema_name();

	return psprintf(
		"SELECT cell_id, x1, y1, x2, y2, record_count, "
		"%s.cell_size(cell_table, cell_id) AS size_bytes, "
		"partition_name, home_count, "
		"%s.ST_MakeEnvelope(x1, y1, x2, y2, %d)::%s.geometry(Polygon, %d) "
		"AS geom FROM %s.master('%u')",
		INTERNAL_SCHEMA, postgis, srid, postgis, srid, INTERNAL_SCHEMA,
		derived_part(grid, STATE_PART));
}

void
publish_master(Derived *grid, int32 srid)
{
	char *query = master_view_query(grid, srid);

	publish_view(grid, MASTER_VIEW_PART,
				 grid_is_distributed(grid) ? cluster_master_query(grid, query)
										   : query,
				 "The bounds, counts and size of each non-empty cell");
}

const RowFunction *
nearest_function(void)
{
	RowFunction *nearest = palloc(sizeof(RowFunction));

	*nearest = (RowFunction){
		.role = NEAREST_PART,
		.arguments = psprintf("geom %s.geometry, k int", postgis_schema_name()),
		.body = "AS 'gridindex', 'grid_nearest' LANGUAGE c "
				"STABLE STRICT PARALLEL RESTRICTED ROWS 10",
		.comment = "The k rows nearest to a geometry, nearest first",
	};
	return nearest;
}

/*
 * Create or update the views and the manifest, as the grid's owner.  Without a
 * layout the master view stays as it is.
 */
void
grid_publish(Derived *grid, const Layout *layout)
{
	publish_view_with_function(
		grid, GRID_VIEW_PART, grid_view_query(grid),
		"Each row of the source once, read from the grid's cells",
		nearest_function());
	if (layout)
		publish_master(grid, layout->srid);
	derived_mirror_access(grid, GetUserId());
	derived_write(grid);
}
