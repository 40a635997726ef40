-- Queries on a table partitioned in place, against a plain copy.
SET client_min_messages = warning;
SET jit = off;
\i test/differential.sql
SELECT setseed(0.25);

-- Small shapes set the margin.  Most of the later ones are wider, and overflow.
CREATE TABLE scraps (id int PRIMARY KEY, gone int, geom geometry);
ALTER TABLE scraps DROP COLUMN gone;
INSERT INTO scraps SELECT 2 * id, geom FROM pg_temp.shapes(g(), 400)
WHERE (greatest(ST_XMax(geom) - ST_XMin(geom), ST_YMax(geom) - ST_YMin(geom)) < 8) IS NOT FALSE;
SELECT count(*) > 0 AS converted FROM grid_convert('scraps', 12);
INSERT INTO scraps SELECT 2 * id - 1, geom FROM pg_temp.shapes(g(), 50);
SELECT grid_split('scraps', 3);
CREATE TABLE scraps_plain AS TABLE scraps;
ANALYZE scraps, scraps_plain;
INSERT INTO query_forms VALUES
    ('SELECT t.id FROM {t} t WHERE {param} AND t.tableoid <> 0'),
    ('SELECT t.id FROM {t} t TABLESAMPLE bernoulli (100) WHERE {subquery}'),
    ('SELECT t.id FROM (TABLE {t} UNION ALL TABLE probes) t WHERE {param}'),
    ('SELECT p.id, t.id, t.ctid IS NULL FROM probes p JOIN {t} t ON {join}'),
    ('SELECT t FROM {t} t WHERE {param}'),
    ('UPDATE {t} t SET geom = ST_Translate(geom, 20, 5) WHERE {a} RETURNING t.*'),
    ('UPDATE {t} t SET geom = ST_Translate(geom, 20, 5) WHERE {param} RETURNING t.*'),
    ('DELETE FROM {t} t WHERE {a} RETURNING t.id'),
    ('DELETE FROM {t} t WHERE {subquery} RETURNING t.id'),
    ('DELETE FROM {t} t USING probes p WHERE {join} RETURNING t.id');
SELECT * FROM pg_temp.compare_queries('scraps_plain', 'scraps', g(), 780, 0.1);

-- The nearest rows have the plain table's distances, and boxless ones come last.
SELECT sum(differences(
           format('SELECT geom <-> %L FROM scraps_nearest(%1$L, %s)', geom, k),
           format('SELECT geom <-> %L FROM scraps_plain WHERE has_box(geom) ORDER BY 1 LIMIT %s',
                  geom, k))) AS wrong
FROM pg_temp.shapes(g(), 30), unnest('{1,7,60}'::int[]) k WHERE has_box(geom);
SELECT differences('SELECT * FROM scraps_nearest(''POINT(1 1)'', 9999)', 'TABLE scraps_plain'),
       differences('SELECT * FROM scraps_nearest(''POINT EMPTY'', 9999)', 'TABLE scraps_plain');

-- A lattice in 16 cells.  The window holds 4 points, well inside one of them.
CREATE TABLE pins (id int PRIMARY KEY, geom geometry(Point, 3857));
INSERT INTO pins SELECT n, ST_Point(n % 64, n / 64, 3857) FROM generate_series(0, 4095) n;
INSERT INTO pins VALUES (-1, NULL), (-2, 'SRID=3857;POINT EMPTY');
CREATE TABLE pins_plain AS TABLE pins;
SELECT count(*) > 0 AS converted FROM grid_convert('pins', 16);
CREATE TABLE frames AS SELECT 1 AS id, ST_MakeEnvelope(3.5, 3.5, 5.5, 5.5, 3857) AS box;
ANALYZE frames;

CREATE FUNCTION explained(command text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'EXPLAIN ' || command;
END $$;

-- How many cells a command reads, with the overflow, and whether by GridScan.
CREATE FUNCTION pins_read(command text, OUT cells bigint, OUT grid_scan boolean)
LANGUAGE plpgsql SET max_parallel_workers_per_gather = 0 AS $$
DECLARE
    plan text[];
BEGIN
    plan := ARRAY(SELECT explained('(ANALYZE) ' || command));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    grid_scan := plan::text ~ 'GridScan';
    SELECT count(DISTINCT cell) INTO cells
    FROM unnest(plan) line,
         string_to_table(coalesce(substring(line FROM 'Scan .*on pins_cell_(\d+) .*actual'),
                                  substring(line FROM 'Cells Read: (.*)')), ', ') cell;
END $$;

CREATE VIEW pin_commands WITH (security_invoker) AS
SELECT form, fixed.cells AS constant, late.cells AS late, late.grid_scan
FROM unnest(ARRAY[
        'SELECT * FROM pins WHERE %s',
        'SELECT ctid FROM pins WHERE %s',
        'SELECT * FROM pins WHERE %s FOR UPDATE',
        'SELECT * FROM pins TABLESAMPLE system (100) WHERE %s',
        'SELECT * FROM (TABLE pins UNION ALL TABLE pins_plain) u WHERE %s',
        'UPDATE pins SET geom = ST_Translate(geom, 50, 50) WHERE %s',
        'DELETE FROM pins WHERE %s',
        'MERGE INTO pins p USING frames f ON f.id < p.id AND %s WHEN MATCHED THEN DELETE '
        'WHEN NOT MATCHED THEN DO NOTHING']) form,
     pins_read(format(form, 'ST_Intersects(geom, ST_MakeEnvelope(3.5, 3.5, 5.5, 5.5, 3857))')) fixed,
     pins_read(format(form, 'ST_Intersects(geom, (SELECT box FROM frames))')) late;
TABLE pin_commands;
SELECT * FROM pins_read('SELECT * FROM pins');
SELECT * FROM pins_read('SELECT * FROM frames JOIN pins ON ST_DWithin(geom, box, 1)');

-- Joins that a GridScan cannot serve, generic plans, and windows under OR.
SET plan_cache_mode = force_generic_plan;
PREPARE move_pins (geometry) AS UPDATE pins SET geom = ST_Translate(geom, 50, 50) WHERE geom && $1;
PREPARE drop_pins (geometry, float8) AS DELETE FROM pins WHERE ST_DWithin(geom, $1, $2);
SELECT command, cells
FROM unnest(ARRAY[
        'UPDATE pins SET id = -pins.id FROM frames WHERE ST_Contains(box, geom)',
        'DELETE FROM pins USING frames WHERE ST_DWithin(geom, box, frames.id)',
        'MERGE INTO pins USING frames ON geom && box WHEN MATCHED THEN DELETE',
        'SELECT FROM frames JOIN pins ON geom && box FOR UPDATE',
        'EXECUTE move_pins(ST_Point(4, 4, 3857))',
        'EXECUTE drop_pins(ST_Point(4, 4, 3857), 1)',
        'DELETE FROM pins WHERE geom && ST_Point(4, 4) OR geom && ST_Point(5, 5)']) command,
     pins_read(command);
RESET plan_cache_mode;

-- Each probe finds the plain table's rows, whatever the size and place of its window.
CREATE TABLE squares AS
SELECT n, ST_Expand(ST_Point(70 * random() - 3, 70 * random() - 3, 3857), 20 * random() ^ 4) AS box
FROM generate_series(1, 200) n;
INSERT INTO squares VALUES (0, NULL), (-1, 'POINT EMPTY'), (-2, ST_MakeEnvelope(-1e9, 9, 1e9, 9));
ANALYZE squares;
SET gridindex.enable_join = off;
\set probe 'SELECT n, id FROM squares JOIN pins ON geom && box FOR SHARE OF squares'
SELECT EXISTS (SELECT FROM explained(:'probe') line WHERE line ~ 'Index Cond') AS probes,
       differences(format('SELECT * FROM (%s) pairs', :'probe'),
                   'SELECT n, id FROM squares JOIN pins_plain ON geom && box');

RESET gridindex.enable_join;
SET gridindex.enable_pruning = off;
SELECT DISTINCT constant, late FROM pin_commands;
RESET gridindex.enable_pruning;

-- Rectangles whose sides pass through points, and both joins.
SELECT sum(differences(format(query, 'pins', n), format(query, 'pins_plain', n))) AS wrong
FROM generate_series(2, 62, 6) n,
     unnest(ARRAY['SELECT id FROM %s WHERE ST_Intersects(geom, ST_MakeEnvelope(1, 1, %s, 40, 3857))',
                  'SELECT id FROM %s WHERE ST_Within(geom, ST_MakeEnvelope(1, 1, %s, 40, 3857))']) query;
\set pairs 'SELECT a.id, b.id FROM pins a JOIN pins b ON ST_DWithin(a.geom, b.geom, 1)'
SELECT EXISTS (SELECT FROM explained(:'pairs') line WHERE line ~ 'GridJoin') AS grid_join,
       differences(:'pairs',
           'SELECT n, m FROM generate_series(0, 4095) n, unnest(ARRAY[n, n - 1, n + 1, n - 64, n + 64]) m
            WHERE m BETWEEN 0 AND 4095 AND (m / 64 = n / 64 OR m % 64 = n % 64)');

-- No JIT.
BEGIN;
SET LOCAL jit = on;
SET LOCAL jit_above_cost = 0;
SELECT count(*) AS compiled FROM explained('SELECT sum(id) FROM pins') line WHERE line ~ 'JIT';
ROLLBACK;

-- MERGE inserts what the window hides from it, and a cursor can update its row.
BEGIN;
MERGE INTO pins p USING (VALUES (260), (4000)) s (id)
ON p.id = s.id AND geom && ST_MakeEnvelope(3.5, 3.5, 5.5, 5.5, 3857)
WHEN MATCHED THEN UPDATE SET geom = ST_Point(60.5, 60.5, 3857)
WHEN NOT MATCHED THEN INSERT VALUES (s.id + 1000, ST_Point(60.5, 60.5, 3857));
DECLARE moved CURSOR FOR
SELECT id FROM pins WHERE geom && ST_Point(60.5, 60.5, 3857) AND id = 260 FOR UPDATE;
FETCH moved;
UPDATE pins SET id = 6000 WHERE CURRENT OF moved;
SELECT id FROM pins_nearest(ST_Point(60.5, 60.5, 3857), 2) ORDER BY id;
ROLLBACK;

-- A constraint of the overflow cell says nothing of the others.
BEGIN;
ALTER TABLE pins_cell_0 ADD CHECK (id < 0);
SELECT count(*) FROM pins WHERE geom && (SELECT box FROM frames) AND id > 0;

-- Nor does it let a worker run a condition that only the leader can.
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SELECT count(*) FROM pins WHERE id < (SELECT -1000000 WHERE geom IS NOT NULL);
ROLLBACK;

-- Policies hold, and so does pruning.
CREATE ROLE regress_pin_reader;
GRANT ALL ON pins, pins_plain, frames, pin_commands TO regress_pin_reader;
ALTER TABLE pins ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON pins USING (id % 2 = 0);
SET ROLE regress_pin_reader;
SELECT DISTINCT constant, late FROM pin_commands;
SELECT id FROM pins WHERE geom && ST_MakeEnvelope(3.5, 3.5, 5.5, 5.5, 3857) ORDER BY id;
SELECT id FROM pins WHERE geom && (SELECT box FROM frames) ORDER BY id;
SELECT pins.id FROM frames JOIN pins ON geom && box ORDER BY 1;
SELECT * FROM pins_read('SELECT * FROM frames JOIN pins ON ST_Intersects(geom, box)');
SELECT ARRAY(SELECT id FROM pins_nearest(ST_Point(4.1, 4.3, 3857), 3))
     = ARRAY(SELECT id FROM pins ORDER BY ST_Distance(geom, ST_Point(4.1, 4.3, 3857)) LIMIT 3);
RESET ROLE;

-- A small window gets a GridScan, unless the server's scans have more to offer.
SELECT read.*, rest FROM unnest(ARRAY['', 'AND id + 0 > 0', 'ORDER BY id', 'FOR UPDATE']) rest,
    pins_read('SELECT * FROM pins WHERE geom && ST_Point(4, 4, 3857) ' || rest) read;

-- The first query of a connection prunes.
\c
SELECT * FROM pins_read('SELECT * FROM pins WHERE geom && ST_Point(4, 4, 3857)');

SET client_min_messages = warning;
DROP VIEW pin_commands;
DROP FUNCTION pins_read, explained;
DROP TABLE scraps, scraps_plain, pins, pins_plain, frames, squares;
DROP ROLE regress_pin_reader;
