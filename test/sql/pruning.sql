-- Which cells a query on a snapshot reads.  Cell ids on G run from 1 to 7 along the bottom.
SET client_min_messages = warning;
CALL create_sample('spots');
INSERT INTO spots VALUES (5, 'near miss', 'POINT(9.9999999 1)'), (6, 'empty', 'POLYGON EMPTY');
INSERT INTO spots SELECT 100 + n, 'lattice', ST_Point(0.25 + n % 140 / 2.0, 0.25 + n / 140 / 2.0)
FROM generate_series(0, 140 * 80 - 1) n;
ANALYZE spots;
CREATE VIEW all_spots AS TABLE spots;
SELECT grid_partition('all_spots', layout => g(), name => 'spots');

CREATE FUNCTION plan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0;
END $$;

CREATE FUNCTION cells_in(plan jsonb) RETURNS text
RETURN (SELECT CASE WHEN count(*) >= 28 THEN 'all'
                    ELSE string_agg(cell_id::text, ' ' ORDER BY cell_id) END
        FROM (SELECT cell_id FROM spots_master JOIN pg_class c ON c.oid = partition_name::regclass
              WHERE to_jsonb(relname) IN (SELECT jsonb_path_query(plan,
                        'strict $.** ? (@."Actual Loops" > 0)."Relation Name"', '{}', true))
              UNION
              SELECT (jsonb_path_query(plan, 'lax $.**."Cells Read"[*]') #>> '{}')::int) cells);

-- The cells that a query reads, its rows, and how many differ from the table's.
CREATE FUNCTION try(query text, OUT cells text, OUT matches bigint, OUT wrong bigint)
LANGUAGE plpgsql AS $$
BEGIN
    cells := cells_in(plan_of(query));
    EXECUTE format('SELECT count(*) FROM (%s) q', query) INTO matches;
    wrong := differences(query, replace(query, 'spots_grid', 'spots'));
END $$;

-- Every predicate, in both orders, with a constant and with a subquery.
SELECT form, string_agg(DISTINCT cells, ', ') AS cells, sum(wrong) AS wrong
FROM unnest(ARRAY['%s && %s', '%s @ %s', '%s ~ %s', 'ST_Intersects(%s, %s)',
        'ST_Contains(%s, %s)', 'ST_ContainsProperly(%s, %s)', 'ST_Within(%s, %s)',
        'ST_Covers(%s, %s)', 'ST_CoveredBy(%s, %s)', 'ST_Touches(%s, %s)', 'ST_Crosses(%s, %s)',
        'ST_Overlaps(%s, %s)', 'ST_Equals(%s, %s)', 'ST_DWithin(%s, %s, 0.5)',
        'ST_Distance(%s, %s) < 0.5', '0.5 >= ST_Distance(%s, %s)', 'ST_Distance(%s, %s) > 0.5',
        'ST_Disjoint(%s, %s)']) form,
     unnest(ARRAY['ST_MakeEnvelope(11, 4, 12, 6)', '(SELECT ST_MakeEnvelope(11, 4, 12, 6))']) box,
     LATERAL (VALUES (format(form, 'geom', box)), (format(form, box, 'geom'))) v (condition),
     try('SELECT id FROM spots_grid WHERE ' || condition)
GROUP BY form ORDER BY form;

-- Windows.  Cell 0 is read because it has rows.
SELECT condition, t.*
FROM unnest(ARRAY[
        'ST_Intersects(geom, ST_MakeEnvelope(1, 1, 2, 2))',
        'ST_Intersects(geom, ''LINESTRING(24 4, 24 6)'')',
        'geom && ST_MakeEnvelope(1, 4.9, 29, 5.1)',
        'geom && ST_MakeEnvelope(10, 0, 20, 10) AND id = 5',
        'geom && ST_SetSRID(''BOX3D(1 1, 2 2)''::box3d, 0)',
        'geom && ST_MakeEnvelope(69, 39, ''Infinity'', ''Infinity'')',
        'geom && ''POINT(6 5)'' AND geom && ''POINT(24 5)''',
        'ST_DWithin(geom, ''POINT(9.9 15.25)'', 0.4)',
        'ST_DWithin(geom, ''POINT(5 5)'', NULL)',
        'geom && NULL::geometry',
        'geom && (SELECT NULL::geometry)',
        'ST_Intersects(geom, ''POINT EMPTY'')',
        'ST_Equals(geom, ''POLYGON EMPTY'')',
        'ST_Equals(geom, (SELECT ''POLYGON EMPTY''::geometry))',
        'geom && ''POINT(6 5)'' OR id = 3',
        'geom && ''POINT(6 5)'' OR (geom && ''POINT(24 5)'' AND id > 0)',
        'geom && ''POINT(6 5)'' OR geom && (SELECT ST_Point(65, 35))',
        'geom && ST_Point(6 + 0 * random(), 5)']) condition,
     try('SELECT id FROM spots_grid WHERE ' || condition) t;

-- Some versions of PostGIS find that an empty box holds, and is in, every other.
SELECT sum(wrong) AS wrong
FROM unnest('{@,~}'::text[]) operator,
     unnest(ARRAY['''POINT EMPTY''::geometry', '(SELECT ''POINT EMPTY''::geometry)']) empty,
     try(format('SELECT id FROM spots_grid WHERE geom %s %s', operator, empty));

-- A GridScan keeps a condition that needs no row.
SELECT role = current_user AS is_us, matches > 0 AS has_rows, wrong
FROM unnest(ARRAY[current_user, 'nobody']) role,
     try(format('SELECT id FROM spots_grid WHERE geom && (SELECT ST_MakeEnvelope(1, 1, 25, 2)) AND current_user = %L', role));

-- Query shapes.
CREATE TABLE visits (id int, geom geometry);
INSERT INTO visits VALUES (1, 'POINT(24 5)'), (2, NULL), (3, 'POINT(65 35)');
ANALYZE visits;
CREATE VIEW over_spots_grid AS SELECT id, geom AS shape FROM spots_grid;
CREATE VIEW over_spots AS SELECT id, geom AS shape FROM spots;
SELECT shape, t.*
FROM (VALUES
    ('view', 'SELECT id FROM over_spots_grid WHERE shape && ''POINT(24 5)'''),
    ('CTE', 'WITH s AS (TABLE spots_grid) SELECT id FROM s WHERE geom && ''POINT(24 5)'''),
    ('UNION ALL', 'SELECT id FROM (SELECT id, geom FROM spots_grid UNION ALL TABLE visits) u
                   WHERE geom && ''POINT(24 5)'''),
    ('FOR UPDATE', 'SELECT id FROM spots_grid WHERE geom && ''POINT(24 5)'' FOR UPDATE'),
    ('join', 'SELECT s.id FROM visits v JOIN spots_grid s ON ST_Intersects(s.geom, v.geom)'),
    ('outer join', 'SELECT v.id, s.id FROM visits v LEFT JOIN spots_grid s ON s.geom && v.geom'),
    ('WHERE over outer join', 'SELECT v.id FROM visits v LEFT JOIN spots_grid s USING (id)
                               WHERE s.geom && ''POINT(24 5)'''),
    ('semi-join', 'SELECT id FROM visits v
                   WHERE EXISTS (SELECT FROM spots_grid s WHERE s.geom && v.geom)'),
    ('anti-join', 'SELECT id FROM visits v
                   WHERE NOT EXISTS (SELECT FROM spots_grid s WHERE s.geom && v.geom)'),
    ('LATERAL', 'SELECT n FROM visits v, LATERAL (SELECT count(*) AS n FROM spots_grid s
                                                  WHERE ST_DWithin(s.geom, v.geom, 1)) c')
    ) v (shape, query), try(query) t;

-- The cells table keeps its copies.
SELECT cell_id FROM spots_cells WHERE geom && ST_MakeEnvelope(23.9, 4.9, 24.1, 5.1) ORDER BY 1;

-- A generic plan, and a cursor that runs backward.
SET plan_cache_mode = force_generic_plan;
PREPARE near (geometry, float8) AS SELECT id FROM spots_grid WHERE ST_DWithin(geom, $1, $2);
SELECT cells_in(plan_of('EXECUTE near(''POINT(1 1)'', 1)')) AS one,
       cells_in(plan_of('EXECUTE near(''POINT(19 19)'', 2)')) AS four;
EXECUTE near('POINT(24 5)', 0);
RESET plan_cache_mode;
BEGIN;
DECLARE back SCROLL CURSOR FOR SELECT id FROM spots_grid WHERE geom && (SELECT ST_Point(24, 5));
FETCH ALL back;
FETCH BACKWARD ALL back;
COMMIT;

-- Settings.
\set window 'SELECT id FROM spots_grid WHERE geom && ST_MakeEnvelope(11, 1, 29, 9)'
SET gridindex.enable_pruning = off;
SELECT * FROM try(:'window');
RESET gridindex.enable_pruning;
SET enable_partition_pruning = off;
SELECT * FROM try(:'window');
RESET enable_partition_pruning;

-- Workers come only when the scan is large by the server's own measure.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SELECT plan_of(:'window') @? '$.**."Workers Planned"' AS has_workers;
SET min_parallel_table_scan_size = 0;
SELECT plan_of(:'window') @? '$.**."Workers Planned"' AS has_workers, * FROM try(:'window');
SELECT matches, wrong
FROM try('SELECT b.id FROM spots a JOIN spots_grid b ON a.geom && b.geom WHERE a.id < 300');

-- A GridScan in a worker.  The setting's name depends on the version.
SELECT count(set_config(name, 'on', false)) FROM pg_settings
WHERE name IN ('force_parallel_mode', 'debug_parallel_query');
SELECT count(*) FROM visits v JOIN spots_grid s ON ST_DWithin(s.geom, v.geom, 0.4);
RESET ALL;

-- No JIT, however low its threshold.
SET jit = on;
SET jit_above_cost = 0;
SELECT plan_of(query) ? 'JIT' AS is_compiled
FROM unnest(ARRAY[:'window', 'SELECT FROM visits v JOIN spots_grid s ON s.geom && v.geom',
                  'SELECT (SELECT max(label) FROM spots_grid)']) query;
RESET ALL;

-- Estimates are near the table's.
SELECT condition,
       (plan_of('SELECT * FROM spots_grid WHERE ' || condition) #> '{Plan,Plan Rows}')::float8 /
       (plan_of('SELECT * FROM spots WHERE ' || condition) #> '{Plan,Plan Rows}')::float8
       BETWEEN 0.67 AND 1.5 AS is_near
FROM unnest(ARRAY['true', 'id < 3000', 'geom && ST_MakeEnvelope(1, 1, 5, 5)',
                  'ST_Intersects(geom, ST_MakeEnvelope(5, 5, 45, 35))',
                  'geom && (SELECT ST_MakeEnvelope(5, 5, 45, 35))']) condition;

-- The first query of a connection, with nothing loaded.
\c
SELECT plan_of(:'window') AS plan \gset
SELECT cells_in(:'plan');

-- Without boxless rows, cell 0 is left out until one is written.
SET client_min_messages = warning;
DELETE FROM spots WHERE NOT has_box(geom);
SELECT grid_refresh('spots_grid');
PREPARE small AS SELECT id FROM spots_grid WHERE ST_Intersects(geom, ST_MakeEnvelope(1, 1, 2, 2));
SELECT cells_in(plan_of('EXECUTE small'));
INSERT INTO spots VALUES (7, 'not a number', ST_Point('NaN', 1.5));
SELECT grid_refresh('spots_grid');
SELECT cells_in(plan_of('EXECUTE small'));

DROP FUNCTION try, cells_in, plan_of;
DROP TABLE spots, visits CASCADE;
