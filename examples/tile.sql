-- A vector tile of the demo's roads.  The window is transformed to the column's
-- SRID, and not the column to the tile's, so that only the tile's cells are read.
CREATE FUNCTION roads_tile(z int, x int, y int) RETURNS bytea
LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT ST_AsMVT(tile, 'roads')
    FROM (SELECT id, name, ST_AsMVTGeom(ST_Transform(geom, 3857), ST_TileEnvelope(z, x, y)) AS geom
          FROM roads
          WHERE geom && ST_Transform(ST_TileEnvelope(z, x, y), 4326)) AS tile
$$;
