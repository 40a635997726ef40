-- Subqueries for the nearest rows, compared with PostGIS's own plans.  The
-- comparison is of the rows' text, which shows every bit of a distance.
\set ECHO none
\i test/sql/probe_oracle.psql
\set ECHO all
CREATE SCHEMA probe_nearest;
SET search_path = probe_nearest, public;
SET work_mem = '4MB';
SET client_min_messages = warning;
SELECT setseed(0.15);

-- A wavy ring of so many vertices round a point.
CREATE FUNCTION pg_temp.ring(centre geometry, size float8, vertices int) RETURNS geometry
RETURN (SELECT ST_AddPoint(line, ST_StartPoint(line))
        FROM (SELECT ST_MakeLine(ST_Translate(centre, r * cos(2 * pi() * i / vertices),
                                                      r * sin(2 * pi() * i / vertices)) ORDER BY i)
              FROM (SELECT i, size * (0.6 + 0.4 * random()) FROM generate_series(1, vertices) i) v (i, r)) l (line));

-- Shapes at random places, so that only distances of 0 tie.
CREATE FUNCTION pg_temp.shapes(count int, kinds int[], width float8 = 100, height float8 = 100)
RETURNS TABLE (id int, tag int, name text, geom geometry) LANGUAGE sql AS $$
    SELECT id, id % 7, nullif('n' || id % 50, 'n0'), CASE kinds[1 + id % cardinality(kinds)]
        WHEN 0 THEN c
        WHEN 1 THEN ST_RemovePoint(pg_temp.ring(c, 2, 3 + id % 90), 0)
        WHEN 2 THEN ST_MakePolygon(pg_temp.ring(c, 2, 3 + id % 90))
        WHEN 3 THEN ST_MakePolygon(pg_temp.ring(c, 5, 40), ARRAY[pg_temp.ring(c, 2, 30)])
        WHEN 4 THEN ST_Collect(c, ST_Translate(c, 1, 2))
        WHEN 5 THEN ST_Collect(pg_temp.ring(c, 2, 30), pg_temp.ring(c, 1, 30))
        WHEN 6 THEN ST_Collect(c, pg_temp.ring(c, 2, 5)) END
    FROM (SELECT id, ST_Point((random() - 0.5) * width, (random() - 0.5) * height, 4326)
          FROM generate_series(1, count) id) centres (id, c)
$$;
CREATE TABLE near_points AS SELECT * FROM pg_temp.shapes(600, '{0}');
CREATE TABLE near_shapes AS SELECT * FROM pg_temp.shapes(150, '{0,1,2,3,4,5,6}');
CREATE TABLE near_from AS SELECT * FROM pg_temp.shapes(200, '{0,0,0,0,0,0,0,0,0,0,0,0,0,1,2,3,4,5,6}');
INSERT INTO near_points VALUES (-1, 1, 'null', NULL);
CREATE TABLE near_unindexed AS TABLE near_points;
INSERT INTO near_unindexed VALUES (-2, 1, 'empty', 'SRID=4326;POINT EMPTY');
CREATE INDEX ON near_points USING gist (geom);
CREATE INDEX ON near_shapes USING gist (geom);
ANALYZE near_points, near_shapes, near_from, near_unindexed;

EXPLAIN (COSTS OFF)
SELECT a.id, b.* FROM near_from a, LATERAL (
    SELECT b.id, b.geom <-> a.geom FROM near_points b
    WHERE b.id <> a.id AND b.tag > 0 AND ST_DWithin(a.geom, b.geom, 50) ORDER BY 2 LIMIT 3) b;

-- Each form, on each table.  Where rows may tie, a form returns only distances,
-- or has a second sort key.
CREATE TABLE near_forms (number int GENERATED ALWAYS AS IDENTITY, form text, subquery text);
INSERT INTO near_forms (form, subquery) VALUES
    ('operator', 'SELECT b.geom <-> a.geom FROM {b} b ORDER BY 1 LIMIT 3'),
    ('function', 'SELECT ST_Distance(a.geom, b.geom) FROM {b} b ORDER BY 1 LIMIT 3'),
    ('whole row', 'SELECT * FROM {b} b ORDER BY a.geom <-> b.geom, id LIMIT 2'),
    ('more keys', 'SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, name DESC NULLS LAST, id LIMIT 4'),
    ('computed key', 'SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, tag % 2, -id LIMIT 3'),
    ('offset', 'SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, id OFFSET 2 LIMIT 1 + a.tag'),
    ('with ties', 'SELECT id FROM {b} b ORDER BY b.geom <-> a.geom FETCH FIRST 2 ROWS WITH TIES'),
    ('own condition', 'SELECT id FROM {b} b WHERE tag > 2 AND name LIKE ''%1%'' ORDER BY b.geom <-> a.geom, id LIMIT 2'),
    ('other row', 'SELECT id FROM {b} b WHERE b.id <> a.id AND b.tag = a.tag ORDER BY b.geom <-> a.geom, id LIMIT 2'),
    ('outer row', 'SELECT name, b.geom <-> a.geom FROM {b} b WHERE a.tag > 1 ORDER BY 2, id LIMIT 2'),
    ('too few pass', 'SELECT id, b.geom <-> a.geom FROM {b} b WHERE b.id < 4 * a.tag ORDER BY 2, 1 LIMIT 20'),
    ('dwithin', 'SELECT id FROM {b} b WHERE ST_DWithin(b.geom, a.geom, a.tag + 20) ORDER BY b.geom <-> a.geom, id LIMIT 30'),
    ('below', 'SELECT id FROM {b} b WHERE b.geom <-> a.geom < 3 ORDER BY b.geom <-> a.geom, id LIMIT 3'),
    ('above', 'SELECT id FROM {b} b WHERE b.geom <-> a.geom > 3 ORDER BY b.geom <-> a.geom, id LIMIT 3');
CREATE FUNCTION pg_temp.check_nearest(subquery text, a text, b text) RETURNS text
RETURN pg_temp.check_probe(format('SELECT a.id AS a_id, b.* FROM %s a LEFT JOIN LATERAL (%s) b ON true',
                                  a, replace(subquery, '{b}', b)));
SELECT form, pg_temp.check_nearest(subquery, 'near_from', 'near_points') AS points,
       pg_temp.check_nearest(subquery, 'near_from', 'near_shapes') AS shapes,
       pg_temp.check_nearest(subquery, 'near_from', 'near_unindexed') AS unindexed
FROM near_forms ORDER BY number;

-- Scalar and ARRAY subqueries show the order too.  With no second key and no
-- distance to return, PostGIS is hardly asked.
SELECT pg_temp.check_probe('SELECT id, (SELECT b.geom <-> a.geom FROM near_shapes b ORDER BY 1 LIMIT 1) FROM near_from a');
\set query 'SELECT id, ARRAY(SELECT id FROM near_points b ORDER BY b.geom <-> a.geom LIMIT 9) FROM near_from a WHERE ST_NPoints(geom) = 1'
SELECT pg_temp.check_probe(:'query'), pg_temp.probes(:'query') -> 0 -> 'Sent to PostGIS' AS asked;

-- The server sorts ties by a key that names the outer row.  That takes an index,
-- which the server uses for an order of two keys only from version 17.
SELECT pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, a.id - b.id LIMIT 3', 'near_from', 'near_points')
       = CASE WHEN current_setting('server_version_num')::int < 170000 THEN 'no GridProbe' ELSE 'in memory' END AS is_right;

-- Other relations, and other shapes than columns.
CREATE TABLE near_gridded AS TABLE near_shapes;
CREATE TABLE near_converted AS TABLE near_points;
DO $$ BEGIN PERFORM grid_partition('near_gridded', cells => 4); PERFORM grid_convert('near_converted', cells => 4); END $$;
ANALYZE near_converted;
SELECT form, pg_temp.check_nearest(subquery, 'near_from', 'near_gridded_grid') AS grid,
       pg_temp.check_nearest(subquery, 'near_from', 'near_converted') AS converted,
       pg_temp.check_nearest(subquery, 'near_from', '(SELECT * FROM near_unindexed WHERE id < 100 OFFSET 0)') AS subquery
FROM near_forms ORDER BY number;
SELECT pg_temp.check_nearest('SELECT id, ST_Centroid(b.geom) FROM {b} b ORDER BY ST_Centroid(b.geom) <-> ST_Translate(a.geom, 1, 1), id LIMIT 2',
                             'near_from', 'near_shapes');
SELECT pg_temp.check_probe('WITH c AS MATERIALIZED (TABLE near_shapes)
    SELECT id, ARRAY(SELECT id FROM c WHERE c.tag <> a.tag ORDER BY c.geom <-> a.geom, id LIMIT 2) FROM near_from a');
SELECT pg_temp.check_write('UPDATE near_points a SET geom = (SELECT geom FROM near_points b WHERE b.id <> a.id ORDER BY b.geom <-> a.geom, id LIMIT 1)
                            WHERE id > 0', 'near_points');

-- Relations that have members.  One partition is divided again, and has its
-- columns in another order.
CREATE TABLE near_parted (LIKE near_shapes) PARTITION BY LIST (tag);
CREATE TABLE near_parted_low PARTITION OF near_parted FOR VALUES IN (0, 1, 2);
CREATE TABLE near_parted_high (geom geometry, name text, tag int, id int) PARTITION BY RANGE (id);
CREATE TABLE near_parted_early PARTITION OF near_parted_high FOR VALUES FROM (0) TO (50);
CREATE TABLE near_parted_late PARTITION OF near_parted_high DEFAULT;
ALTER TABLE near_parted ATTACH PARTITION near_parted_high DEFAULT;
INSERT INTO near_parted TABLE near_shapes;
CREATE TABLE near_parent AS SELECT * FROM near_unindexed WHERE id < 100;
CREATE TABLE near_child (extra int) INHERITS (near_parent);
INSERT INTO near_child SELECT * FROM near_unindexed WHERE id BETWEEN 100 AND 200;
ANALYZE near_parted, near_parent, near_child;
SELECT form, pg_temp.check_nearest(subquery, 'near_from', 'near_parted') AS partitions,
       pg_temp.check_nearest(subquery, 'near_from', 'near_parent') AS children,
       pg_temp.check_nearest(subquery, 'near_from',
           $$(TABLE near_parted UNION ALL SELECT id, 3, 'n1', geom FROM near_child)$$) AS union_all,
       pg_temp.check_nearest(subquery, 'near_from',
           '(SELECT id, tag, name, ST_Centroid(geom) AS geom FROM near_child UNION ALL SELECT * FROM near_parted WHERE tag = 1)') AS subqueries
FROM near_forms ORDER BY number;

-- With indexes, the route depends on the server's version.  The rows must not.
CREATE INDEX ON near_parted USING gist (geom);
SELECT count(*) FILTER (WHERE route IN ('in memory', 'filtered')) AS right_rows, count(*) AS forms
FROM near_forms, pg_temp.check_nearest(subquery, 'near_from', 'near_parted') route;

-- A row of a grid counts once, also in a UNION ALL.
SELECT pg_temp.check_nearest('SELECT ST_Distance(a.geom, b.geom) FROM {b} b ORDER BY 1 LIMIT 9', 'near_from',
                             '(SELECT geom FROM near_gridded_grid UNION ALL SELECT geom FROM near_child)');

-- The own plan still leaves out the partitions that a probe does not need.
SELECT jsonb_path_query_array(pg_temp.probes(
           'SELECT (SELECT id FROM near_parted b WHERE b.tag = a.tag ORDER BY b.geom <-> a.geom LIMIT 1) FROM near_from a WHERE id = 1'),
           'strict $.** ? (@."Actual Loops" > 0)."Relation Name"') AS scanned;

-- On a lattice, most distances tie.  Some shapes are invalid, null, empty or have a NaN.
CREATE TABLE near_lattice AS SELECT * FROM pg_temp.scattered(120, 12,
    'POINT(0 0)', 'POINT Z(0 0 1)', 'LINESTRING(0 0, 2 1)', 'POLYGON((0 0, 1 0, 1 1, 0 1, 0 0))',
    'POLYGON((0 0, 2 2, 2 0, 0 2, 0 0))', 'CIRCULARSTRING(0 0, 1 1, 2 0)', 'POINT(0 0)');
INSERT INTO near_lattice VALUES (-3, 3, 'nan', ST_MakeLine('{POINT(1 1):POINT(2 2)}'::geometry[] || ST_Point('NaN', 3) || ST_Point(9, 9))),
                                (-4, 4, 'far', 'POINT(1e35 0)'), (-5, 5, 'too far', 'POINT(1e200 0)');
ANALYZE near_lattice;
SELECT form, pg_temp.check_nearest(subquery, 'near_lattice', 'near_lattice')
FROM near_forms WHERE form <> 'dwithin' ORDER BY number;

-- The planner copies a subquery whose value is used twice.  The copies run for
-- different rows, and must still choose alike among ties.
CREATE TABLE near_corners AS
    SELECT row_number() OVER (ORDER BY md5(x || ' ' || y)) AS id, x % 2 AS tag, ST_Point(x, y) AS geom
    FROM generate_series(0, 20) x, generate_series(0, 20) y;
CREATE TABLE near_middles AS SELECT id, ST_Translate(geom, 0.5 * (id % 2), 0.3) AS geom FROM near_corners;
CREATE INDEX ON near_corners USING gist (geom);
ANALYZE near_corners, near_middles;
SELECT sort_keys, pg_temp.check_probe(query)
FROM unnest(ARRAY['b.geom <-> a.geom', 'ST_Distance(b.geom, a.geom), tag / 2', 'b.geom <-> a.geom, id']) sort_keys,
     format('SELECT * FROM (SELECT id, (SELECT id FROM near_corners b ORDER BY %s LIMIT 1) AS b FROM near_middles a) s
             WHERE b %% 10 = 0', sort_keys) query;

-- So must those that take any one of several matches.
SELECT pg_temp.check_probe('SELECT * FROM (
    SELECT id, (SELECT id FROM near_corners b WHERE ST_DWithin(b.geom, a.geom, 0.6) LIMIT 1) AS b FROM near_middles a) s
    WHERE b % 10 = 0');

-- A null OFFSET comes first, and the probes after it have a bound.  A null shape
-- ties with all rows, which an Incremental Sort puts in a sort of their own.
SELECT pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, id OFFSET a.skip LIMIT 2',
    '(SELECT id, nullif(id, 0) AS skip, CASE WHEN id > 2 THEN ST_Point(id, 0.1) END AS geom
      FROM generate_series(0, 99) id OFFSET 0)', 'near_corners');

-- A sort key fails for a row that the index never reaches.  Before version 17 the
-- server uses no index here, and so fails by itself.
INSERT INTO near_corners VALUES (0, 0, ST_Point(900, 900));
SELECT CASE WHEN current_setting('server_version_num')::int < 170000 THEN true
            ELSE pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, 1.0 / id LIMIT 1',
                                       'near_middles', 'near_corners') = 'in memory' END AS is_right;

-- PostGIS 3.3 gives no distance for some shapes with an empty part.
CREATE TABLE near_hollow AS SELECT * FROM pg_temp.scattered(42, 40,
    'POINT(0 0)', 'MULTIPOINT(EMPTY, 0 0)', 'MULTIPOINT(0 0, EMPTY)', 'MULTILINESTRING(EMPTY, (0 0, 0.1 0))',
    'MULTIPOLYGON(EMPTY, ((0 0, 0.1 0, 0 0.1, 0 0)))', 'GEOMETRYCOLLECTION(POINT EMPTY, POINT(0 0))', 'LINESTRING(0 0, 0.1 0)');
ANALYZE near_hollow;
SELECT a, pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY b.geom <-> a.geom, id LIMIT 2', a, 'near_hollow')
FROM unnest('{near_middles, near_hollow}'::text[]) a;

-- Geography, all over the globe and round a pole and the antimeridian.
CREATE TABLE near_globe AS
    SELECT id, tag, geom::geography AS geog, geom FROM pg_temp.shapes(150, '{0}', 360, 180)
    UNION ALL SELECT 200 + id, tag, moved::geography, moved
    FROM pg_temp.shapes(60, '{0}', 360, 2), ST_Translate(geom, 0, 89) moved
    UNION ALL SELECT 300 + id, tag, moved::geography, moved
    FROM pg_temp.shapes(60, '{0}', 2, 2), ST_Translate(geom, CASE WHEN ST_X(geom) < 0 THEN 180 ELSE -180 END, 0) moved;
CREATE TABLE near_lands AS SELECT id, tag, geom::geography AS geog, geom FROM pg_temp.shapes(30, '{0,1,2,4}', 350, 170);
INSERT INTO near_lands VALUES (-1, 1, NULL, NULL), (-2, 1, 'POINT EMPTY', 'SRID=4326;POINT EMPTY');
CREATE INDEX ON near_globe USING gist (geog);
ANALYZE near_globe, near_lands;

-- Except between points, the last digit of PostGIS's ST_Distance depends on the
-- calls before it.  There we compare only the rows.
SELECT distance, pg_temp.check_nearest(measured, 'near_globe', 'near_globe') AS points,
       pg_temp.check_nearest(subquery, 'near_globe', 'near_lands') AS to_shapes,
       pg_temp.check_nearest(subquery, 'near_lands', 'near_lands') AS shapes
FROM unnest(ARRAY['b.geog <-> a.geog', 'ST_Distance(a.geog, b.geog)', 'ST_Distance(b.geog, a.geog, false)',
                  'b.geom::geography <-> a.geom::geography', 'ST_DistanceSphere(a.geom, b.geom)']) distance,
     format('SELECT id, %s FROM {b} b WHERE b.id <> a.id ORDER BY 2, 1 LIMIT 3', distance) measured,
     format(CASE WHEN distance LIKE '%<->%' THEN measured
                 ELSE 'SELECT ARRAY(SELECT id FROM {b} b ORDER BY %s, id LIMIT 3)' END, distance) subquery;
SELECT pg_temp.check_nearest('SELECT id FROM {b} b WHERE ST_DWithin(a.geog, b.geog, 3e6) ORDER BY b.geog <-> a.geog, id LIMIT 9',
                             'near_globe', 'near_globe');

-- The cast leaves the column as it is, and reads a compressed one.
CREATE TABLE near_bare AS SELECT id, ST_SetSRID(geom, 0) AS geom FROM near_lands
    UNION ALL SELECT 99, ST_Segmentize('LINESTRING(0 0, 0 50)'::geometry, 0.05);
ANALYZE near_bare;
SELECT pg_temp.check_nearest('SELECT * FROM {b} b WHERE ST_SRID(geom) = 0 ORDER BY b.geom::geography <-> a.geog, id LIMIT 2',
                             'near_globe', 'near_bare');

-- Two SRIDs raise PostGIS's error, unless a condition keeps them apart.
CREATE TABLE near_mixed AS SELECT id, CASE WHEN id = 190 THEN ST_SetSRID(geom, 3857) ELSE geom END AS geom FROM near_from;
\set VERBOSITY sqlstate
SELECT count((SELECT id FROM near_points b ORDER BY b.geom <-> a.geom LIMIT 1)) FROM near_mixed a;
\set VERBOSITY default
SELECT pg_temp.check_nearest('SELECT id FROM {b} b WHERE ST_SRID(b.geom) = ST_SRID(a.geom) ORDER BY b.geom <-> a.geom, id LIMIT 1',
                             'near_mixed', 'near_mixed');
SELECT pg_temp.check_nearest('SELECT id FROM {b} b WHERE ST_SRID(b.geom) = 4326 ORDER BY ST_DistanceSphere(b.geom, a.geom), id LIMIT 1',
                             '(SELECT * FROM near_points WHERE id < 30)', 'near_mixed');

-- A policy's hidden rows are never found.
CREATE ROLE regress_near;
GRANT SELECT ON near_from, near_points TO regress_near;
GRANT ALL ON SCHEMA probe_nearest TO regress_near;
ALTER TABLE near_points ENABLE ROW LEVEL SECURITY;
CREATE POLICY half ON near_points USING (id >= 300);
SET ROLE regress_near;
SELECT pg_temp.check_nearest('SELECT id FROM {b} b WHERE 1 / (id / 300) >= 0 ORDER BY b.geom <-> a.geom, id LIMIT 2', 'near_from', 'near_points');
SELECT pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY ST_Distance(b.geom, a.geom), id LIMIT 2', 'near_from',
                             '(TABLE near_points UNION ALL TABLE near_from)');
RESET ROLE;
DROP OWNED BY regress_near;
DROP ROLE regress_near;

-- One outer row keeps to the index.
SELECT pg_temp.check_nearest('SELECT id FROM {b} b ORDER BY b.geom <-> a.geom LIMIT 2', '(TABLE near_from LIMIT 1)', 'near_points');

-- With little memory, the store keeps no columns, then gives way to the own
-- plan.  So it does for a probe that meets more ties than it has room for.
CREATE TABLE near_wide AS SELECT id, repeat(name, 100) AS name, geom FROM pg_temp.shapes(1500, '{0}');
CREATE TABLE near_heaped AS TABLE near_wide UNION ALL
    SELECT -i, '', ST_Point(0.1, 0.1, 4326) FROM generate_series(1, 200) i;
ANALYZE near_wide, near_heaped;
\set subquery 'SELECT * FROM {b} b WHERE b.id <> a.id ORDER BY b.geom <-> a.geom, id LIMIT 20'
SET work_mem = '64kB';
SELECT pg_temp.check_nearest(:'subquery', 'near_from', 'near_wide') AS wide,
       pg_temp.check_nearest(:'subquery', 'near_from', 'near_heaped') AS heaped;
SET hash_mem_multiplier = 1;
INSERT INTO near_wide SELECT id + 2000, name, geom FROM pg_temp.shapes(3000, '{0}');
SELECT pg_temp.check_nearest(:'subquery', 'near_from', 'near_wide');

-- The planner may know that already.  The own plan alone checks the conditions.
ANALYZE near_wide;
SELECT pg_temp.check_nearest('SELECT name FROM {b} b WHERE b.id <> a.id ORDER BY b.geom <-> a.geom LIMIT 2',
                             '(SELECT * FROM near_from WHERE id < 13)', 'near_wide');
RESET hash_mem_multiplier;
RESET work_mem;

-- Wide rows do not put off a load, which reads only their shapes.
CREATE TABLE near_padded AS
SELECT id, ST_Point(id % 71, id / 71) AS geom, repeat('x', 1000) AS padding
FROM generate_series(1, 5000) id;
CREATE INDEX ON near_padded USING gist (geom);
ANALYZE near_padded;
SELECT pg_temp.check_probe($$
    SELECT i, (SELECT geom <-> ST_Point(i / 20.0, 7) FROM near_padded ORDER BY 1 LIMIT 1)
    FROM generate_series(1, 1500) i $$) AS padded;

-- Workers share the outer rows.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
ALTER TABLE near_points SET (parallel_workers = 2);
SET parallel_leader_participation = off;
\set lateral 'SELECT a.id, b.* FROM near_points a, LATERAL (SELECT b.geom <-> a.geom FROM near_shapes b WHERE b.tag <> a.tag ORDER BY 1 LIMIT 2) b'
\set scalar 'SELECT id, (SELECT id FROM near_shapes b ORDER BY b.geom <-> a.geom, id LIMIT 1) AS b FROM near_points a'
CREATE TEMP TABLE near_private AS TABLE near_shapes;
CREATE TEMP TABLE near_private_child () INHERITS (near_parent);

-- The route is the leader's, which runs no probe if the workers can.
SELECT form, pg_temp.check_probe(query) AS leader,
       pg_temp.probes(query) @? '$[0].Plans[1] ? (@."Actual Loops" > 0)' AS was_loaded
FROM (VALUES ('lateral', :'lateral'), ('scalar', :'scalar'),
             ('grid', replace(:'lateral', 'near_shapes', 'near_gridded_grid')),
             ('partitions', replace(:'lateral', 'near_shapes', 'near_parted')),
             ('temporary child', replace(:'lateral', 'near_shapes', 'near_parent')),
             ('temporary', replace(:'lateral', 'near_shapes', 'near_private'))) forms (form, query);

DROP SCHEMA probe_nearest CASCADE;
