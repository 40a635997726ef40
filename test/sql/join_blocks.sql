-- Blocks of outer points, in which each inner row looks for its partners.  The
-- first 8,192 points are never held, so every table of points starts with filler.
\set ECHO none
\i test/sql/join_oracle.psql
\set ECHO all
SET client_min_messages = error;
SELECT setseed(0.15);

CREATE FUNCTION pg_temp.closed(line geometry) RETURNS geometry RETURN ST_AddPoint(line, ST_StartPoint(line));
CREATE FUNCTION pg_temp.jagged(corners int) RETURNS geometry VOLATILE
RETURN (SELECT pg_temp.closed(ST_MakeLine(ST_Rotate(ST_Point(2 + 2 * random(), 0), 2 * pi() * i / corners) ORDER BY i))
        FROM generate_series(1, corners) i);

-- Shapes that overlap each other, with holes, islands in holes, shared and level
-- edges, and some that have no kernel or no partner.
CREATE TABLE areas AS
SELECT row_number() OVER ()::int AS id, geom
FROM (SELECT ST_MakePolygon(ring, ARRAY[ST_Scale(ring, 0.1, 0.1)])
      FROM generate_series(1, 3) n, pg_temp.jagged(30 * n) ring
      UNION ALL SELECT ST_Union(ST_MakeEnvelope(x / 4.0, -4, x / 4.0 + 0.125, 4)) FROM generate_series(-8, 8) x
      UNION ALL SELECT ST_MakeEnvelope(x, 0, x + 1, 1) FROM generate_series(-2, 2) x
      UNION ALL VALUES
          ('MULTIPOLYGON(((1 1, 2 1, 2 2, 1 1)), ((-4 -4, 4 -4, 4 4, -4 4, -4 -4), (0 0, 0 3, 3 3, 3 0, 0 0)))'::geometry),
          ('POLYGON Z((-3 -3 1, 3 -2 2, 0 3 3, -3 -3 1))'), ('POLYGON((-1e9 -1e9, 1e9 -1e9, 1e9 1e9, -1e9 -1e9))'),
          ('POLYGON((3 3, 3.0000001 3, 3 3.0000001, 3 3))'), ('LINESTRING(-2 -2, 0 0, 2 0)'), ('POINT(1 1)'),
          ('POLYGON((50 50, 51 50, 50 51, 50 50))'), ('POLYGON EMPTY'), (NULL)) s (geom);

-- Points on vertices and edges, level with them, and at all distances from them;
-- on a lattice, whose lines become the cuts of the block's grid; and odd ones.
CREATE TABLE dots AS
SELECT row_number() OVER ()::int AS id, geom
FROM (SELECT ST_Point(100 + random(), random()) FROM generate_series(1, 8192)
      UNION ALL (
          SELECT * FROM (
              SELECT CASE WHEN digits = 0 THEN spot
                          ELSE ST_Translate(spot, (random() - 0.5) / 10 ^ digits,
                                            id % 2 * (random() - 0.5) / 10 ^ digits) END
              FROM areas, ST_DumpPoints(geom) vertex, ST_Force2D(vertex.geom) spot,
                   unnest('{0, 2, 4, 5, 6, 7, 15}'::int[]) digits
              UNION ALL SELECT ST_Point(x / 8.0, y / 4.0) FROM generate_series(-32, 32) x, generate_series(-16, 16) y
              UNION ALL SELECT ST_Point(8 * random() - 4, 8 * random() - 4) FROM generate_series(1, 4000)
              UNION ALL VALUES ('POINT EMPTY'::geometry), (NULL), ('POINT Z(0.5 0.5 1)'), ('POINT(1e20 -1e20)'),
                               ('MULTIPOINT(0.5 0.5, 9 9)'), (postgis_addbbox('POINT(0.5 0.5)')),
                               ('POINT(-3.0000000000000004 -3)')) s
          ORDER BY random())) s (geom);
CREATE INDEX ON dots USING gist (geom);
CREATE INDEX ON areas USING gist (geom);
ANALYZE areas, dots;

SELECT condition, pg_temp.check_join('SELECT a.id, d.id FROM areas a JOIN dots d ON ' || condition, modes)
FROM (VALUES ('ST_Contains(a.geom, d.geom)', '{bulk, no kernels}'::text[]),
             ('ST_CoveredBy(d.geom, a.geom)', '{bulk}'),
             ('ST_Intersects(d.geom, a.geom) AND (a.id + d.id) % 3 > 0 AND md5(d.id::text) < md5(a.id::text)', '{bulk}'),
             ('ST_Intersects(ST_Force4D(d.geom), a.geom)', '{bulk}'),
             ('ST_Within(a.geom, d.geom)', '{in memory}'),
             ('a.geom && d.geom', '{in memory}'),
             ('ST_DWithin(a.geom, d.geom, 0.125)', '{in memory}'),
             ('ST_DWithin(a.geom, d.geom, d.id % 3 / 8.0)', '{in memory}')) c (condition, modes);

-- All of a block on one line, or in one place.
SELECT pg_temp.check_join(format(
           'SELECT a.id, d.id FROM areas a
            JOIN (SELECT id, CASE WHEN id > 8000 THEN ST_Point(%s) ELSE geom END FROM dots OFFSET 0) d (id, geom)
            ON ST_Intersects(a.geom, d.geom)', place), '{bulk}')
FROM unnest('{"id % 999 / 111.0 - 4, 0.3", "0.3, id % 999 / 111.0 - 4", "0.7, 0.3"}'::text[]) place;

-- Two SRIDs are an error, also if only held points have the second.
SET enable_nestloop = off;
SELECT count(*) FROM areas a
JOIN dots d ON ST_Intersects(a.geom, ST_SetSRID(d.geom, CASE WHEN d.id < 8192 THEN 0 ELSE 4326 END)) \g /dev/null
RESET enable_nestloop;

-- For invalid polygons, PostGIS's answer can depend on whether it has seen one
-- twice in a row.  Ours must be one of the two.
CREATE TABLE faulty AS
SELECT row_number() OVER ()::int AS id, geom
FROM (VALUES ('POLYGON((-3 -3, 3 3, 3 -3, -3 3, -3 -3))'::geometry),
             ('POLYGON((-3 -3, 3 -3, 3 3, -2 3, -2 -2, 2 -2, 2 2, -3 2, -3 -3))'),
             ('POLYGON((-3 -3, 3 -3, 3 3, -3 3, -3 -3), (-2 -2, 1 -2, 1 1, -2 1, -2 -2), (0 0, 0 2, 2 2, 2 0, 0 0))'),
             ('POLYGON((-3 -3, 3 -3, -3 3, -3 -3), (1 1, 2 1, 2 2, 1 1))'),
             ('MULTIPOLYGON(((-3 -3, 1 -3, 1 1, -3 1, -3 -3)), ((0 0, 0 3, 3 3, 3 0, 0 0)))'),
             ('POLYGON((-3 -3, 3 -3, 3 0, 4 0, 3 0, 3 3, -3 -3))')) s (geom);
ANALYZE faulty;
SET gridindex.enable_join = off;
CREATE TABLE answers AS
SELECT f.id AS shape, d.id AS dot, inside
FROM (SELECT * FROM dots WHERE id > 8192 AND ST_NPoints(geom) = 1) d,
     LATERAL (SELECT id, ST_Intersects(geom, d.geom) AS inside FROM faulty OFFSET 0) f
UNION ALL
SELECT f.id, d.id, inside
FROM faulty f, LATERAL (SELECT id, ST_Intersects(f.geom, geom) AS inside FROM dots
                        WHERE id > 8192 AND ST_NPoints(geom) = 1 OFFSET 0) d;
RESET gridindex.enable_join;
\set query 'SELECT f.id AS shape, d.id AS dot FROM faulty f JOIN dots d ON ST_Intersects(f.geom, d.geom)'
SELECT nodes @? '$[0] ? (2 * @."Located in Bulk" > @.Candidates)' AS in_bulk FROM pg_temp.run(:'query', 'bulk');
SET enable_nestloop = off;
CREATE TABLE ours AS :query;
RESET enable_nestloop;
SELECT count(*) FILTER (WHERE always) > 10000 AS has_pairs,
       count(*) FILTER (WHERE always AND ours.dot IS NULL) AS missing,
       count(*) FILTER (WHERE NOT ever AND ours.dot IS NOT NULL) AS extra
FROM (SELECT shape, dot, bool_and(inside) AS always, bool_or(inside) AS ever FROM answers GROUP BY 1, 2) a
LEFT JOIN ours USING (shape, dot);

-- Every kind of join, over several blocks.  In 4 MB the discs take batches, which
-- are read again for each block.  Later points lie further east, so a disc may
-- have partners in one block only.  Squares among the points go through queues.
-- Semi and anti joins hold their points too, but probe with them one by one.
CREATE TABLE discs AS
SELECT id, ST_Buffer(ST_Point(100 * random(), 12 * random()), 1, 250) AS geom FROM generate_series(1, 200) id
UNION ALL VALUES (-1, NULL::geometry), (-2, 'POLYGON EMPTY');
CREATE TABLE rain AS
SELECT id, CASE WHEN id % 500 = 0 THEN NULL WHEN id % 501 = 0 THEN ST_Expand(geom, 1) ELSE geom END AS geom
FROM (SELECT id, ST_Point(id / 600.0 + 5 * random(), 10 * random()) FROM generate_series(1, 48000) id) p (id, geom);
CREATE INDEX ON rain USING gist (geom);
ANALYZE discs, rain;
SET gridindex.enable_join = off;
CREATE TABLE pairs AS
SELECT r.id AS drop, d.id AS disc
FROM discs d, LATERAL (SELECT id FROM rain WHERE ST_Intersects(d.geom, geom) OFFSET 0) r;
RESET gridindex.enable_join;
ANALYZE pairs;

SELECT nodes -> 0 ->> 'Join Type' AS kind, mode, (actual.rows, actual.hash) = (expected.rows, expected.hash) AS same,
       nodes @? '$[0] ? (2 * @."Located in Bulk" > @.Candidates)' AS in_bulk,
       nodes @? '$[0] ? (@.Batches > 1)' AS in_batches,
       mode !~ 'rounds' OR nodes @? '$[0] ? (@."Peak Memory Usage" <= 4096)' AS fits
FROM (VALUES ('SELECT r.id, d.id FROM rain r JOIN discs d ON %s', 'TABLE pairs'),
             ('SELECT r.id, d.id FROM rain r LEFT JOIN discs d ON %s',
              'SELECT id, disc FROM rain LEFT JOIN pairs ON id = drop'),
             ('SELECT r.id, d.id FROM rain r RIGHT JOIN discs d ON %s',
              'SELECT drop, id FROM discs LEFT JOIN pairs ON id = disc'),
             ('SELECT r.id, d.id FROM rain r FULL JOIN discs d ON %s',
              'SELECT r.id, d.id FROM rain r LEFT JOIN pairs ON r.id = drop FULL JOIN discs d ON d.id = disc'),
             ('SELECT id FROM rain r WHERE EXISTS (SELECT FROM discs d WHERE %s)', 'SELECT DISTINCT drop FROM pairs'),
             ('SELECT id FROM discs d WHERE EXISTS (SELECT FROM rain r WHERE %s)', 'SELECT DISTINCT disc FROM pairs'),
             ('SELECT id FROM rain r WHERE NOT EXISTS (SELECT FROM discs d WHERE %s)',
              'SELECT id FROM rain EXCEPT SELECT drop FROM pairs'),
             ('SELECT id FROM discs d WHERE NOT EXISTS (SELECT FROM rain r WHERE %s)',
              'SELECT id FROM discs EXCEPT SELECT disc FROM pairs')) kinds (query, oracle),
     pg_temp.digest(oracle) expected, unnest('{in memory, rounds, parallel}'::text[]) mode,
     pg_temp.run(format(query, 'ST_Intersects(d.geom, r.geom)'), mode) actual
ORDER BY 1, 2;

-- A rescan in the middle of a block.
SELECT n, nodes @? '$[0] ? (@."Located in Bulk" > 0 && @."Actual Loops" == 3)' AS in_bulk,
       (actual.rows, actual.hash) = (expected.rows, expected.hash) AS same
FROM unnest('{in memory, rounds}'::text[]) n,
     pg_temp.digest('SELECT least(n, (SELECT count(*) FROM pairs)) FROM unnest(ARRAY[9000, 15000, 99000]) n') expected,
     pg_temp.run('SELECT (SELECT count(*) FROM (SELECT r.id FROM rain r JOIN discs d
                                                ON ST_Intersects(d.geom, r.geom) LIMIT n) firsts)
                  FROM unnest(ARRAY[9000, 15000, 99000]) n', n) actual;

DROP TABLE areas, dots, faulty, answers, ours, discs, rain, pairs;
