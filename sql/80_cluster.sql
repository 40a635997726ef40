
-- Grids on Citus

CREATE FUNCTION gridindex_internal.finite_box(
    geom geometry, OUT srid int, OUT x1 float8, OUT y1 float8, OUT x2 float8, OUT y2 float8)
  AS 'MODULE_PATHNAME', 'gridindex_finite_box' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.finite_box IS 'The SRID of a geometry, and the box of its finite coordinates';
