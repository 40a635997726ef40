-- Tables filtered by one shape through GridProbe, against PostGIS's own plans.
\set ECHO none
\i test/sql/probe_oracle.psql
\set ECHO all
CREATE SCHEMA probe_filter;
SET search_path = probe_filter, public;
SELECT setseed(0.15);

-- Both regions have a vertex at each quarter of a unit, so points lie on many.
CREATE TABLE regions (name text, geom geometry);
INSERT INTO regions
SELECT name, ST_Segmentize(wkt, 0.25)
FROM (VALUES ('wide', 'POLYGON((0 0, 200 0, 0 200, 0 0), (20 20, 20 40, 40 40, 40 20, 20 20))'::geometry),
             ('narrow', 'POLYGON((10 10, 40 10, 40 30, 10 30, 10 10))'),
             ('empty', 'POLYGON EMPTY'), ('null', NULL)) v (name, wkt);
SELECT geom AS wide FROM regions WHERE name = 'wide' \gset
CREATE TABLE spots AS SELECT * FROM pg_temp.scattered(52000, 250, 'POINT(0 0)', 'POINT(0.3 0.1)');
CREATE INDEX ON spots USING gist (geom);
CREATE TABLE shapes AS SELECT * FROM pg_temp.scattered(1500, 50,
    'POINT(0 0)', 'MULTIPOINT(0 0, 2 1)', 'LINESTRING(0 0, 2 0)', 'LINESTRING(0 0, 1 1, 3 0)',
    'POLYGON((0 0, 0 4, 4 0, 0 0))', 'POLYGON EMPTY');
ANALYZE regions, spots, shapes;

SELECT condition, pg_temp.check_probe(format(
    'SELECT id FROM shapes WHERE ' || condition, '(SELECT geom FROM regions WHERE name = ''narrow'')'))
FROM unnest(ARRAY['ST_Intersects(geom, %s)', 'ST_Contains(%s, geom)', 'ST_CoveredBy(geom, %s)',
                  'ST_ContainsProperly(%s, geom)', 'ST_Touches(geom, %s)', 'ST_Crosses(geom, %s)',
                  'ST_Overlaps(%s, geom)', 'ST_DWithin(geom, %s, 2)', 'ST_DWithin(geom, %s, tag)',
                  'ST_Within(ST_Centroid(geom), %s) AND tag > 2']) condition;

-- The index is passed over for a shape that turns out to cover much of the table.
SELECT name, pg_temp.check_probe(query),
       pg_temp.probes(query) @? '$[0].Plans[*] ? (@."Node Type" == "Seq Scan" && @."Relation Name" == "spots"
                                                  && @."Actual Loops" > 0)' AS reads_all
FROM regions, format('SELECT count(*), sum(id) FROM spots WHERE id %% 3 > 0
                      AND ST_Contains((SELECT geom FROM regions WHERE name = %L), geom)', name) query;

-- Constants.  A small window is left alone.
SELECT pg_temp.check_probe(format('SELECT * FROM spots WHERE ST_Intersects(geom, %L)', :'wide')) AS large,
       pg_temp.check_probe('SELECT * FROM spots WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 5, 5))') AS small;

-- A parameter of a generic plan
SET plan_cache_mode = force_generic_plan;
PREPARE inside (geometry) AS SELECT count(*), sum(id) FROM spots WHERE ST_Within(geom, $1);
SELECT pg_temp.route(pg_temp.probes(format('EXECUTE inside(%L)', :'wide')));
EXECUTE inside(:'wide') \gset ours_
SET gridindex.enable_join = off;
SELECT (count(*), sum(id)) = (:ours_count, :ours_sum) AS same FROM spots WHERE ST_Within(geom, :'wide');
RESET gridindex.enable_join;
EXECUTE inside(NULL);
RESET plan_cache_mode;

-- Bitmaps that have lost their rows' places, and parallel workers
SET work_mem = '64kB';
SET enable_indexscan = off;
SELECT pg_temp.check_probe('SELECT id FROM spots WHERE ST_Covers((SELECT ST_Simplify(geom, 1) FROM regions
                                                                  WHERE name = ''wide''), geom)');
RESET work_mem;
RESET enable_indexscan;
BEGIN;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL parallel_setup_cost = 0;
SELECT pg_temp.check_probe(query), pg_temp.probes(query) @? '$[0].Plans[0] ? (@."Parallel Aware" == true)' AS parallel
FROM format('SELECT count(*), sum(id) FROM spots WHERE ST_Intersects(geom, %L)', :'wide') query;
COMMIT;

SELECT pg_temp.check_write(command || ' WHERE ST_Within(geom, (SELECT geom FROM regions WHERE name = ''narrow''))',
                           'shapes')
FROM unnest(ARRAY['UPDATE shapes SET geom = ST_Translate(geom, 1, 1)', 'DELETE FROM shapes']) command;

-- The server joins a few large shapes by a nested loop, whose scan gets the node.
SELECT pg_temp.check_probe(query)
FROM unnest(ARRAY[
    'SELECT s.id FROM regions r JOIN spots s ON ST_Intersects(r.geom, s.geom) WHERE r.name = ''wide''',
    'SELECT r.name, s.* FROM regions r LEFT JOIN spots s ON ST_Within(s.geom, r.geom) AND s.tag > 2 WHERE r.name = ''narrow''',
    'SELECT s.id FROM regions r JOIN spots s ON ST_DWithin(s.geom, r.geom, 1) AND s.tag < length(r.name)',
    'SELECT s.id FROM regions r JOIN spots s ON ST_Covers(r.geom, s.geom) AND ST_Distance(s.geom, ST_Centroid(r.geom)) < 9',
    'SELECT name FROM regions r WHERE NOT EXISTS (SELECT FROM spots s WHERE ST_Contains(r.geom, s.geom))']) query;
SELECT pg_temp.check_write('DELETE FROM spots s USING regions r WHERE ST_Contains(r.geom, s.geom) AND r.name = ''narrow''',
                           'spots');

-- A cursor can go backward, and name its current row.
\set query 'SELECT id FROM shapes WHERE ST_Within(geom, (SELECT geom FROM regions WHERE name = ''narrow''))'
SELECT pg_temp.route(pg_temp.probes('DECLARE c CURSOR FOR ' || :'query'));
BEGIN;
DECLARE c CURSOR FOR :query;
MOVE 3 IN c;
FETCH BACKWARD 1 FROM c \gset fetched_
DELETE FROM shapes WHERE CURRENT OF c RETURNING id = :fetched_id AS is_fetched;
ROLLBACK;
SET gridindex.enable_join = off;
SELECT id = :fetched_id AS is_second FROM (:query OFFSET 1 LIMIT 1) s;
RESET gridindex.enable_join;

-- Mixed SRIDs
SELECT state_of(format('SELECT count(*) FROM shapes WHERE ST_Intersects(geom, ST_SetSRID(ST_Translate(%L::geometry, 900, 0), 4326))',
                       :'wide'));

SET client_min_messages = warning;
DROP SCHEMA probe_filter CASCADE;
