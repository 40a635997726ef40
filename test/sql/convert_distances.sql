-- Ordering a converted table by each distance that an index can order by.  The oracle sorts a table
-- without an index.
SET client_min_messages = warning;
SET jit = off;
SET gridindex.enable_join = off;
\pset format unaligned
\pset tuples_only on
SELECT setseed(0.31);

CREATE DOMAIN track AS geometry;
CREATE TABLE tracks (geom track);
CREATE INDEX ON tracks USING gist (geom);
CREATE INDEX ON tracks USING gist (geom gist_geometry_ops_nd);
CREATE INDEX tracks_cast ON tracks USING gist ((geom::geography));
INSERT INTO tracks
SELECT ST_MakeLine(ST_MakePoint(x, y, random(), 0), ST_MakePoint(x + random(), y + random(), random(), 1))
FROM (SELECT 358 * random() - 179, 160 * random() - 80 FROM generate_series(1, 3000)) p (x, y);
CREATE TABLE tracks_plain AS TABLE tracks;
SELECT count(*) > 0 FROM grid_convert('tracks', 40);
ANALYZE tracks;

CREATE TABLE origins AS
SELECT ST_MakeLine(ST_MakePoint(x, y, 0, 0), ST_MakePoint(x, y + 0.1, 1, 1)) AS origin
FROM (SELECT 360 * random() - 180, 178 * random() - 89 FROM generate_series(1, 20)) p (x, y);

CREATE VIEW searches AS
SELECT sum(pg_stat_get_xact_numscans(indexrelid)) AS total
FROM pg_inherits JOIN pg_index ON indrelid = inhrelid WHERE inhparent = 'tracks'::regclass;

-- Whether the least distances from each origin are right, and whether under a quarter of the cells were searched.
CREATE FUNCTION try(distance text, wanted int, OUT agrees boolean, OUT searches_few boolean) LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT array_agg(ARRAY(SELECT %s FROM %s ORDER BY 1 LIMIT %s)::text) FROM origins';
    before bigint := total FROM searches;
    got text[];
    expected text[];
BEGIN
    SET LOCAL enable_seqscan = off;
    EXECUTE format(query, distance, 'tracks', wanted) INTO got;
    searches_few := total - before BETWEEN 1 AND 10 * cardinality(got) FROM searches;
    EXECUTE format(query, distance, 'tracks_plain', wanted) INTO expected;
    agrees := got = expected;
END $$;

SELECT try.*, distance FROM unnest(ARRAY[
    'geom <-> origin', 'geom <#> origin', 'origin <#> geom', 'geom <<->> origin', 'origin <<->> geom',
    'geom |=| origin', 'origin |=| geom', 'geom::geography <-> origin::geography',
    'origin::geography <-> geom::geography', 'geom <#> ST_Expand(origin, 90)']) distance, try(distance, 5);

-- Floats are 8 apart here, so rounding brings boxes much nearer than their shapes are.
TRUNCATE tracks, tracks_plain, origins;
SELECT FROM grid_revert('tracks');
DROP INDEX tracks_cast;
INSERT INTO tracks SELECT ST_Point(1e8 + 400 * random(), 1e8 + 400 * random()) FROM generate_series(1, 3000);
INSERT INTO tracks_plain TABLE tracks;
INSERT INTO origins SELECT ST_Point(1e8 + 400 * random(), 1e8 + 400 * random()) FROM generate_series(1, 40);
SELECT count(*) > 0 FROM grid_convert('tracks', 40);
SELECT * FROM try('geom <#> origin', 30);

-- These origins' cached boxes stay behind when their vertices move.
SELECT agrees FROM try('geom <#> ST_QuantizeCoordinates(postgis_addbbox(origin), -3)', 30);

-- Floats end before these.
INSERT INTO tracks VALUES ('POINT(1e50 1e8)'), ('POINT(2e50 1e8)'), ('POINT EMPTY'), (NULL);
INSERT INTO tracks_plain VALUES ('POINT(1e50 1e8)'), ('POINT(2e50 1e8)'), ('POINT EMPTY'), (NULL);
SELECT agrees FROM try('geom <#> ST_Translate(origin, 1e60, 0)', 2);

-- As a geography, a wide edge bends out of its cell's box, and past the rows of other cells.
TRUNCATE tracks, tracks_plain, origins;
SELECT FROM grid_revert('tracks');
CREATE INDEX tracks_cast ON tracks USING gist ((geom::geography));
INSERT INTO tracks
SELECT ST_MakeLine(ST_Point(x, y), ST_Point(x + CASE WHEN y < 50 THEN 60 ELSE 0.1 END, y))
FROM (SELECT 60 * random(), 40 + 20 * random() FROM generate_series(1, 2000)) p (x, y);
INSERT INTO tracks_plain TABLE tracks;
INSERT INTO origins SELECT ST_Point(30 + 30 * random(), 52 + 2 * random()) FROM generate_series(1, 10);
SELECT count(*) > 0 FROM grid_convert('tracks', 40);
SELECT agrees FROM try('geom::geography <-> origin::geography', 5);

DROP FUNCTION try;
DROP VIEW searches;
DROP TABLE tracks, tracks_plain, origins;
DROP DOMAIN track;
