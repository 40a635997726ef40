-- GridJoin within larger queries.  join_shapes tests its predicates.
\set ECHO none
\i test/sql/join_oracle.psql
\set ECHO all
CREATE SCHEMA joins;
SET search_path = joins, public;
SELECT setseed(0.6);

CREATE TABLE spots AS
SELECT id, nullif(id % 5, 0) AS kind, repeat('s', id % 40) AS label,
       nullif(id % 4, 3) * 0.5::float8 AS reach,
       CASE WHEN id % 50 > 0 THEN ST_Point(floor(random() * 140) / 2, floor(random() * 80) / 2) END
           AS geom
FROM generate_series(1, 700) id;
CREATE TABLE zones AS
SELECT id, id % 5 AS kind, repeat('z', id % 40) AS label, id % 3 * 0.5::float8 AS reach,
       ST_Expand(ST_Point(floor(random() * 70), floor(random() * 40)), 1 + id % 3) AS geom
FROM generate_series(1, 300) id;
ANALYZE spots, zones;

EXPLAIN (COSTS OFF)
SELECT z.id, count(s.id)
FROM zones z LEFT JOIN spots s ON ST_Contains(z.geom, s.geom) AND z.kind <> s.kind GROUP BY z.id;

-- Cases worked out by hand.  Distant rows on both sides make the join spill.
CREATE TABLE far AS
SELECT id, ST_Point(id, 1000) AS north, ST_Point(id, -1000) AS south
FROM generate_series(1, 1000) id;
CREATE FUNCTION by_hand(a geometry[], kind text, b geometry[], condition text)
RETURNS TABLE (mode text, spilled boolean, rows bigint) LANGUAGE sql AS $$
    SELECT mode, nodes @? '$[*] ? (@.Batches > 1)', rows
    FROM unnest('{in memory, spilling}'::text[]) mode, pg_temp.run(format(
        'SELECT FROM (SELECT unnest(%L::geometry[]), 0 UNION ALL SELECT north, id FROM far) a (geom, id)
         %s JOIN (SELECT unnest(%L::geometry[]), 0 UNION ALL SELECT south, id FROM far) b (geom, id)
         ON %s WHERE a.id * coalesce(b.id, 1) = 0', a, kind, b, condition), mode)
$$;
SELECT * FROM by_hand('{POINT(9.9999999 1)}', 'INNER', '{POINT(10 1)}', 'a.geom && b.geom');
SELECT * FROM by_hand('{POINT(9.9 5)}', 'INNER', '{POINT(10.1 5)}',
                      'ST_DWithin(a.geom, b.geom, 0.3)');
SELECT * FROM by_hand('{POINT(1 1):NULL:POINT(2 2)}', 'INNER', '{POINT(1 1):NULL:POINT(2 2)}',
                      'ST_Intersects(a.geom, b.geom)');
SELECT * FROM by_hand('{LINESTRING(5 5, 25 5):NULL:POINT(65 35)}', 'LEFT', '{POINT(24 5)}',
                      'ST_Intersects(a.geom, b.geom)');
SELECT outcome($$SELECT pg_temp.run('SELECT FROM zones z JOIN spots s
                 ON ST_Intersects(z.geom, ST_SetSRID(s.geom, 4326))', 'in memory')$$)
       ~ 'mixed SRID' AS postgis_refuses;

-- A condition that needs no row is kept, whichever node the server's version allows.
SET enable_nestloop = off;
SELECT count(*) AS pairs FROM spots a JOIN zones b ON ST_Intersects(a.geom, b.geom) AND current_user = 'nobody';
SELECT count(b.id) AS pairs FROM spots a LEFT JOIN zones b ON ST_Intersects(a.geom, b.geom) AND current_user = 'nobody';
RESET enable_nestloop;

-- Further conditions, expressions and distances that vary by row.
SELECT condition, pg_temp.check_kinds('spots', 'zones', condition) FROM unnest(ARRAY[
    'ST_Within(a.geom, b.geom) AND a.kind <> b.kind AND length(a.label) < length(b.label)',
    'a.geom && b.geom AND ST_Touches(a.geom, b.geom)',
    'ST_Intersects(ST_Translate(a.geom, a.kind, 0), ST_Expand(b.geom, b.reach))',
    'ST_DWithin(a.geom, b.geom, a.reach)',
    'ST_DWithin(b.geom, a.geom, b.reach)']) condition;

SELECT name, pg_temp.check_join(query) FROM (VALUES
    ('every column', 'SELECT * FROM zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom)'),
    ('whole rows', 'SELECT z, s FROM zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom)'),
    ('filter above', 'SELECT z.id, s.id FROM zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom)
                      WHERE coalesce(s.kind, 1) = z.kind'),
    ('placeholder', 'SELECT s.id, z.one, z.kind FROM spots s
                     LEFT JOIN (SELECT 1 AS one, coalesce(kind, 9) AS kind, geom FROM zones) z
                     ON ST_Intersects(s.geom, z.geom)'),
    ('placeholder as argument',
     'SELECT s.id, z.geom, t.id FROM spots s
      LEFT JOIN (SELECT id, coalesce(geom, ''POINT(1 1)'') AS geom FROM zones) z ON z.id = s.id
      LEFT JOIN spots t ON ST_Intersects(z.geom, t.geom)'),
    ('outer joins in a row',
     'SELECT s.id, z.id, t.id FROM spots s LEFT JOIN zones z ON ST_Touches(s.geom, z.geom)
      LEFT JOIN spots t ON ST_Contains(z.geom, t.geom) AND t.kind > z.kind'),
    ('nested outer joins',
     'SELECT s.id, z.id, t.id, t.one FROM spots s
      LEFT JOIN (zones z LEFT JOIN (SELECT *, 1 AS one FROM spots) t ON ST_Contains(z.geom, t.geom))
      ON ST_Touches(s.geom, z.geom)'),
    ('either side',
     'SELECT z.id, s.id FROM zones z JOIN spots s ON ST_Covers(z.geom, s.geom)
      WHERE z.id < 9 OR s.id < 9')
) cases (name, query);
SELECT pg_temp.check_join(
    'SELECT f.id, z.id, s.id FROM far f
     FULL JOIN (zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom)) ON f.id = s.id',
    '{in memory, spilling}');

-- A trigger that changes one pair leaves the outer row's other pairs alone.
CREATE TABLE sink (id int, label text, spot geometry, area geometry) PARTITION BY RANGE (id);
CREATE TABLE whole_sink PARTITION OF sink DEFAULT;
CREATE FUNCTION exclaim() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.label := NEW.label || '!';
    RETURN NEW;
END $$;
CREATE TRIGGER exclaim BEFORE INSERT ON sink FOR EACH ROW EXECUTE FUNCTION exclaim();
\set pairs 'FROM spots s LEFT JOIN zones z ON z.geom && s.geom'
EXPLAIN (COSTS OFF) INSERT INTO sink SELECT s.id, s.label, s.geom, z.geom :pairs;
INSERT INTO sink SELECT s.id, s.label, s.geom, z.geom :pairs;
SELECT differences('TABLE sink', 'SELECT s.id, s.label || ''!'', s.geom, z.geom ' || :'pairs');

-- A condition that names neither side still counts.
SELECT count(*) FROM zones z JOIN spots s ON ST_Covers(z.geom, s.geom) AND now() < '2000-01-01';
SELECT count(*), count(s.id)
FROM zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom) AND now() < '2000-01-01';
SELECT count(*)
FROM zones z LEFT JOIN spots s ON ST_Covers(z.geom, s.geom) WHERE now() < '2000-01-01';

-- Rescans, with a parameter in each place, and after stopping half way.
SELECT condition, pg_temp.check_join(format(
    'SELECT n, (SELECT sum(z.id * s.id) FROM zones z JOIN spots s ON %s) FROM generate_series(0, 2) n',
    condition), '{in memory, spilling}')
FROM unnest(ARRAY['ST_Covers(z.geom, s.geom) AND z.kind <> n',
                  'ST_Covers(z.geom, s.geom) AND s.id % 9 <> n',
                  'ST_Covers(z.geom, s.geom) AND s.kind + z.kind > n',
                  'ST_Covers(ST_Expand(z.geom, n), s.geom)',
                  'ST_DWithin(z.geom, s.geom, n)']) condition;
SELECT pg_temp.check_join(
    'SELECT n, EXISTS (SELECT FROM zones z JOIN spots s ON ST_Covers(z.geom, s.geom)
                       WHERE z.id + s.id > 200 * n) FROM generate_series(0, 6) n',
    '{in memory, spilling}');

-- Many points are held in blocks.  Wide rows and others pass by.
CREATE TABLE swarm AS
SELECT id, repeat('w', CASE WHEN id % 97 = 0 THEN 900 ELSE id % 9 END) AS label,
       CASE WHEN id % 50 = 0 THEN NULL WHEN id % 51 = 0 THEN ST_Expand(geom, 1) ELSE geom END AS geom
FROM (SELECT id, ST_Point(70 * random(), 40 * random()) FROM generate_series(1, 11000) id) p (id, geom);
CREATE TABLE tiles AS SELECT id, repeat(md5(id::text), 50) AS label, geom FROM zones WHERE id <= 30;
ANALYZE swarm, tiles;
SELECT pg_temp.check_join('SELECT s, left(t.label, 3) FROM swarm s
                           LEFT JOIN tiles t ON ST_Intersects(s.geom, t.geom)',
                          '{in memory, spilling}');
SELECT pg_temp.check_join(
    'SELECT n, (SELECT count(*) FROM (SELECT t.id FROM swarm s LEFT JOIN tiles t ON s.geom && t.geom
                                      LIMIT n) firsts)
     FROM unnest(ARRAY[10000, 20000]) n', '{in memory}');

-- More batches than there are queues, and both sides all at one point.
CREATE TABLE heap AS SELECT id, ST_Point(1, 1) AS geom FROM generate_series(1, 2500) id;
ANALYZE heap;
SELECT (nodes->0->'Batches')::int > 4 AS many_batches, rows
FROM pg_temp.run('SELECT FROM heap a LEFT JOIN heap b
                  ON ST_Intersects(a.geom, b.geom) AND a.id - b.id = 1 AND b.id + 0 > 0
                  WHERE nullif(a.id <= 100, false) IS NOT NULL', 'spilling');

-- Sorting 6 MB of long lines takes the memory of a few of them.
CREATE VIEW threads AS
SELECT id, ST_Segmentize(ST_MakeLine(ST_Point(id, 1000), ST_Point(id + 0.5, 1000)), 0.0005) AS geom
FROM generate_series(1, 400) id OFFSET 0;
SELECT (nodes->0->'Peak Memory Usage')::int < 500 AS within_bounds, rows
FROM pg_temp.run('SELECT FROM far f LEFT JOIN threads t ON f.north && t.geom
                  WHERE f.id = coalesce(t.id, 0)', 'spilling');

-- Scrolling back, and locking rows.
BEGIN;
DECLARE pairs SCROLL CURSOR FOR SELECT 1 FROM zones z JOIN spots s ON ST_Covers(z.geom, s.geom);
MOVE 5 IN pairs;
FETCH BACKWARD 2 FROM pairs;
COMMIT;
EXPLAIN (COSTS OFF)
SELECT z.id FROM zones z JOIN spots s ON z.geom && s.geom FOR UPDATE OF z;

-- Grids on different layouts, and the cell-wise SQL of docs/joins.md on one.
ALTER TABLE spots ADD PRIMARY KEY (id);
ALTER TABLE zones ADD PRIMARY KEY (id);
SELECT grid_partition('spots', 3, 5), grid_partition('zones', 7, 4) \g /dev/null
SELECT pg_temp.check_kinds('spots_grid', 'zones_grid', 'ST_Intersects(a.geom, b.geom)',
                           '{in memory, spilling}');
SELECT differences('SELECT s.id, z.id FROM spots_grid s JOIN zones_grid z ON s.geom && z.geom',
                   'SELECT s.id, z.id FROM spots s JOIN zones z ON (s.geom && z.geom) IS TRUE');
SELECT grid_partition('spots', layout => grid_layout_of('zones_grid'), replace => true) \g /dev/null
SELECT name, differences(
    format('SELECT a.id, b.id FROM zones_cells a JOIN spots_cells b
            ON a.cell_id = b.cell_id AND (a.starts_x OR b.starts_x) AND (a.starts_y OR b.starts_y)
            AND ST_%s(a.geom, b.geom)', name),
    format('SELECT a.id, b.id FROM zones a JOIN spots b ON ST_%s(a.geom, b.geom) IS TRUE', name))
FROM unnest('{Intersects, Contains, Touches}'::text[]) name;
SELECT differences(
    'SELECT a.id, b.id FROM zones_cells a JOIN zones_cells b
     ON a.cell_id = b.cell_id AND (a.starts_x OR b.starts_x) AND (a.starts_y OR b.starts_y)
     AND ST_Intersects(a.geom, b.geom)',
    'SELECT a.id, b.id FROM zones a JOIN zones b ON ST_Intersects(a.geom, b.geom) IS TRUE');

-- A join of 10^10 pairs can be cancelled.
CREATE TABLE pile AS SELECT ST_Point(1, 1) AS geom FROM generate_series(1, 100000);
BEGIN;
SET LOCAL statement_timeout = '300ms';
SELECT count(*) FROM pile a JOIN pile b ON ST_Intersects(a.geom, b.geom);
ROLLBACK;

SELECT drop_grids();
SET client_min_messages = warning;
DROP SCHEMA joins CASCADE;
