
-- Grids on Citus

CREATE FUNCTION gridindex_internal.finite_box(
    geom geometry, OUT srid int, OUT x1 float8, OUT y1 float8, OUT x2 float8, OUT y2 float8)
  AS 'MODULE_PATHNAME', 'gridindex_finite_box' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.finite_box IS 'The SRID of a geometry, and the box of its finite coordinates';

CREATE FUNCTION gridindex_internal.text_hash(anyelement) RETURNS bigint
  LANGUAGE sql STABLE STRICT PARALLEL SAFE
  SET bytea_output = hex SET datestyle = iso SET extra_float_digits = 3 SET intervalstyle = postgres
  SET lc_monetary = 'C' SET search_path = pg_catalog, pg_temp SET timezone = 'UTC'
  AS 'SELECT hashtextextended($1::text, 0)';
COMMENT ON FUNCTION gridindex_internal.text_hash IS
  'A hash of a row that is the same on every node, as that of its bytes is not';
