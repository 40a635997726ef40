
-- Tables partitioned in place

CREATE FUNCTION grid_convert(
    source regclass, cells int DEFAULT NULL, geom_column text DEFAULT NULL,
    name text DEFAULT NULL, dry_run boolean DEFAULT false)
  RETURNS TABLE (object text, action text)
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 20;
COMMENT ON FUNCTION grid_convert IS 'Partition a table in place, and list what becomes of its objects';

CREATE FUNCTION grid_split(target regclass, cell_id int) RETURNS int
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_split IS 'Divide a cell of a converted table at its median, and return the new cell';

CREATE FUNCTION grid_revert(target regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION grid_revert IS 'Make a converted table a plain one again';

CREATE FUNCTION gridindex_internal.cell_key(
    geom geometry, x1 float8, y1 float8, x2 float8, y2 float8, margin float8)
  RETURNS bigint
  AS 'MODULE_PATHNAME', 'gridindex_cell_key' LANGUAGE c IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
  SUPPORT gridindex_internal.loader_support;
COMMENT ON FUNCTION gridindex_internal.cell_key IS 'The partition key of a converted table';
