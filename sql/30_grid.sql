
-- Grids

CREATE FUNCTION grid_partition(
    source regclass, columns int DEFAULT NULL, rows int DEFAULT NULL,
    geom_column text DEFAULT NULL, extent geometry DEFAULT NULL, method text DEFAULT NULL,
    cells int DEFAULT NULL, layout grid_layout DEFAULT NULL, name text DEFAULT NULL,
    replace boolean DEFAULT false, distributed boolean DEFAULT NULL, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_partition IS 'Copy each row to the cells that it touches, and return the grid view';

CREATE FUNCTION grid_refresh(target regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_refresh IS 'Rebuild a grid from its source, on the same layout';

CREATE PROCEDURE grid_refresh_concurrently(target regclass, recut boolean DEFAULT false)
  AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE grid_refresh_concurrently IS 'Fill or rebuild a grid while readers and writers go on';

CREATE FUNCTION grid_drop(target regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_drop IS 'Remove everything that was generated for a grid';

CREATE FUNCTION grid_verify(target regclass) RETURNS TABLE (problem text, detail text)
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL UNSAFE ROWS 1;
COMMENT ON FUNCTION grid_verify IS 'The differences between a grid and its source';

CREATE FUNCTION grid_layout_of(target regclass) RETURNS grid_layout
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION grid_layout_of IS 'The layout of a grid';

CREATE FUNCTION grid_extent(
    source regclass, geom_column text DEFAULT NULL,
    OUT x1 float8, OUT y1 float8, OUT x2 float8, OUT y2 float8,
    OUT record_count bigint, OUT size_bytes bigint)
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_extent IS 'The exact extent, row count and size of any table';

CREATE FUNCTION gridindex_internal.each_row_once(starts_x boolean, starts_y boolean) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gridindex_each_row_once' LANGUAGE c IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.each_row_once IS
  'True for the home copy of a row; lets the planner choose another copy instead';

CREATE FUNCTION gridindex_internal.master(part regclass)
  RETURNS TABLE (cell_id int, x1 float8, y1 float8, x2 float8, y2 float8,
                 record_count bigint, home_count bigint, cell_table regclass, partition_name text)
  AS 'MODULE_PATHNAME', 'grid_master_rows' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 64;
COMMENT ON FUNCTION gridindex_internal.master IS 'The non-empty cells of a grid';

CREATE FUNCTION gridindex_internal.cell_size(cell_table regclass, cell_id int) RETURNS bigint
  AS 'MODULE_PATHNAME', 'grid_cell_size' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION gridindex_internal.cell_size IS 'The bytes that a cell takes on disk';

-- A dump of a function in this language names no C symbol, and its owner may restore it.
CREATE FUNCTION gridindex_internal.nearest_handler() RETURNS language_handler
	AS 'MODULE_PATHNAME', 'grid_nearest' LANGUAGE c;
COMMENT ON FUNCTION gridindex_internal.nearest_handler IS 'Handler of the language gridindex_nearest';

CREATE TRUSTED LANGUAGE gridindex_nearest HANDLER gridindex_internal.nearest_handler;
COMMENT ON LANGUAGE gridindex_nearest IS 'Runs the nearest function of each grid';

CREATE FUNCTION gridindex_internal.grids()
  RETURNS TABLE (part regclass, grid_name text, source_name text, method text, cell_count int,
                 srid int, x1 float8, y1 float8, x2 float8, y2 float8, in_place boolean, live boolean,
                 state text)
  AS 'MODULE_PATHNAME', 'grid_list' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.grids IS 'The grids that the caller may read';

CREATE FUNCTION gridindex_internal.advice(part regclass) RETURNS text
  AS 'MODULE_PATHNAME', 'grid_advice' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION gridindex_internal.advice IS 'The command that would give a grid better cells, or null';

CREATE VIEW grid_master AS
SELECT g.grid_name || ':' || m.cell_id AS id, g.grid_name,
       m.cell_id, m.x1, m.y1, m.x2, m.y2, m.record_count,
       gridindex_internal.cell_size(m.cell_table, m.cell_id) AS size_bytes, m.partition_name, m.home_count
FROM gridindex_internal.grids() AS g, gridindex_internal.master(g.part) AS m;
COMMENT ON VIEW grid_master IS 'The non-empty cells of every grid';

CREATE VIEW grid_tables AS
SELECT g.grid_name, g.source_name, g.method, g.cell_count, g.srid, g.x1, g.y1, g.x2, g.y2,
       t.row_count, t.record_count, t.size_bytes, t.skew, g.in_place, g.live,
       g.state, gridindex_internal.advice(g.part) AS advice
FROM gridindex_internal.grids() AS g,
     LATERAL (SELECT coalesce(sum(m.home_count), 0)::bigint AS row_count,
                     coalesce(sum(m.record_count), 0)::bigint AS record_count,
                     coalesce(sum(gridindex_internal.cell_size(m.cell_table, m.cell_id)), 0)::bigint AS size_bytes,
                     (max(m.record_count) FILTER (WHERE m.cell_id > 0))::float8 * g.cell_count
                       / (sum(m.record_count) FILTER (WHERE m.cell_id > 0))::float8 AS skew
              FROM gridindex_internal.master(g.part) AS m) AS t;
COMMENT ON VIEW grid_tables IS 'A row for every grid';

GRANT SELECT ON grid_master, grid_tables TO PUBLIC;
