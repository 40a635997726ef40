-- The kernels against PostGIS, for each predicate and each pairing of points,
-- lines and polygons.  The shapes are valid; join_invalid has the others.
\set ECHO none
\i test/sql/join_oracle.psql
\i test/sql/lattice_shapes.psql
\set ECHO all
SET client_min_messages = warning;
SELECT setseed(0.14);

CREATE TEMP TABLE shapes AS
SELECT id, ST_Translate(geom, id % 3, id % 5) AS geom
FROM (SELECT id, pg_temp.lattice_shape(4) AS geom FROM generate_series(1, 170) id OFFSET 0) s
WHERE ST_IsValid(geom, 0);

-- The same shapes stored in other ways, and some that no kernel takes.
INSERT INTO shapes SELECT 1000 + id, ST_Force3D(ST_Reverse(geom), id) FROM shapes WHERE id % 10 = 0;
INSERT INTO shapes SELECT 2000 + id, ST_Simplify(geom, 0) FROM shapes WHERE id % 10 = 1;
INSERT INTO shapes VALUES (-1, NULL), (-2, 'LINESTRING EMPTY'), (-3, 'MULTIPOINT EMPTY'),
    (-4, 'GEOMETRYCOLLECTION(POINT(1 1), POINT(2 3))');
ANALYZE shapes;

-- Are the rows PostGIS's, and did the kernels settle this share of the candidates?
CREATE FUNCTION pg_temp.check_kernel(a text, b text, condition text, share numeric,
                                     OUT rows text, OUT mostly_settled boolean)
LANGUAGE sql AS $$
    SELECT pg_temp.check_join(query, '{in memory}'),
           (nodes -> 0 -> 'Sent to PostGIS')::numeric < (1 - share) * (nodes -> 0 -> 'Candidates')::numeric
    FROM format('SELECT a.id, b.id FROM %s a JOIN %s b ON %s', a, b, condition) query,
         pg_temp.run(query, 'in memory')
$$;
CREATE TEMP VIEW conditions (condition) AS
SELECT format('ST_%s(a.geom, b.geom)', name)
FROM unnest('{Intersects, Contains, ContainsProperly, Within, Covers, CoveredBy,
              Touches, Crosses, Overlaps, Equals}'::text[]) name
UNION ALL VALUES ('ST_DWithin(a.geom, b.geom, 0.3)'), ('ST_DWithin(a.geom, b.geom, 1)');

SELECT condition, c.* FROM conditions, pg_temp.check_kernel('shapes', 'shapes', condition, 0.8) c;

-- No pairing of dimensions is left to PostGIS.
SELECT a, b, c.*
FROM generate_series(0, 2) a, generate_series(0, 2) b,
     pg_temp.check_kernel(format('(SELECT * FROM shapes WHERE id > 0 AND ST_Dimension(geom) = %s)', a),
                          format('(SELECT * FROM shapes WHERE id > 0 AND ST_Dimension(geom) = %s)', b),
                          CASE WHEN a + b = 0 THEN 'ST_Overlaps' ELSE 'ST_Touches' END || '(a.geom, b.geom)', 0.7) c
ORDER BY a, b;

-- A coverage off the lattice, with long common borders, and lines and points on them.
CREATE TEMP TABLE coverage AS
SELECT row_number() OVER () AS id, ST_Rotate(geom, 0.3) AS geom
FROM (SELECT ST_Union(ST_MakeEnvelope(x, y, x + 1, y + 1))
      FROM generate_series(0, 39) x, generate_series(0, 39) y
      GROUP BY floor((x + 2 * random()) / 10), floor((y + 2 * random()) / 10)) zones (geom);
INSERT INTO coverage
SELECT 100 * k + id, (ARRAY[ST_Boundary(geom), ST_Points(geom), ST_PointOnSurface(geom),
                            ST_Translate(geom, 0.37, 0.21)])[k]
FROM coverage, generate_series(1, 4) k WHERE id % 4 = k - 1;
ANALYZE coverage;

-- Its edges are in line but for rounding, so more distances go to PostGIS.
SELECT condition, c.*
FROM conditions, pg_temp.check_kernel('coverage', 'coverage', condition,
                                      CASE WHEN condition ~ 'DWithin' THEN 0.7 ELSE 0.95 END) c
WHERE condition !~ ', 1'; -- many pairs are that far apart, to within rounding

-- One line has a vertex on the other, and crosses it a rounding error away.
-- GEOS 3.11 takes that for an overlap, so PostGIS has to be asked.
SELECT nodes -> 0 -> 'Sent to PostGIS' AS asked
FROM pg_temp.run($$
    SELECT FROM unnest('{"LINESTRING(100.39999999999999 8.1, 100.6 7.7, 100.5 7.9)"}'::geometry[]) a
    JOIN unnest('{"LINESTRING(100.5 7.8, 100.5 8.1)"}'::geometry[]) b ON ST_Crosses(a, b)$$, 'in memory');

-- PostGIS 3.3 stops measuring at a part that is empty, and the join follows it.
CREATE TEMP TABLE empty_parts AS
SELECT id, geom FROM unnest('{"MULTIPOLYGON(EMPTY, ((0 0, 3 0, 3 3, 0 0)))", "MULTIPOLYGON(((0 0, 3 0, 3 3, 0 0)), EMPTY)",
                              "MULTILINESTRING(EMPTY, (0 0, 3 3))", "MULTIPOINT(EMPTY, 1 1)"}'::text[]) WITH ORDINALITY u (wkt, id),
                     ST_GeomFromText(wkt) geom;
SELECT pg_temp.check_join('SELECT a.id, b.id FROM shapes a JOIN empty_parts b ON ST_DWithin(a.geom, b.geom, 0.3)',
                          '{in memory}');

-- It crashes when it locates several points in the second shape, so it gets none.
SELECT rows, nodes -> 0 -> 'Sent to PostGIS' AS asked
FROM pg_temp.run($$
    SELECT FROM empty_parts a JOIN (SELECT ST_Point(x, 1) AS geom FROM generate_series(0, 4) x OFFSET 0) b
    ON ST_Intersects(a.geom, b.geom) WHERE a.id = 2$$, 'in memory');

-- Of two edges that are in line but for rounding, PostGIS sometimes finds that
-- they cross, although they are a unit apart.  The join follows it.
CREATE TEMP TABLE in_line AS
SELECT id, ST_Translate(ST_Rotate('LINESTRING(0 0, 1 0, 1 3, 7 3)'::geometry, angle), shift, shift) AS bent,
       ST_Translate(ST_Rotate('LINESTRING(2 0, 5 0)'::geometry, angle), shift, shift) AS straight
FROM (SELECT id, 6 * random(), -3 * random() FROM generate_series(1, 3000) id) turns (id, angle, shift);
DELETE FROM in_line WHERE id > 20 AND NOT ST_DWithin(bent, straight, 0.5);
ANALYZE in_line;
SELECT count(*) > 0 AS misjudged FROM in_line WHERE ST_DWithin(bent, straight, 0.5);
SELECT pg_temp.check_join('SELECT a.id, b.id FROM in_line a JOIN in_line b ON ST_DWithin(a.bent, b.straight, 0.5)',
                          '{in memory}');

-- Polygons that meet so many points that they get bands of rounded edges: jagged
-- ones with a hole, a comb of long teeth, and one whose parts are far apart.  The
-- points lie on vertices, level with them, and at all distances from the edges.
CREATE TEMP TABLE jagged AS
SELECT id, ST_MakePolygon(ring, ARRAY[ST_Scale(ring, 0.3, 0.3)]) AS geom
FROM (SELECT id, ST_MakeLine(array_agg(vertex ORDER BY i) || (array_agg(vertex ORDER BY i))[1])
      FROM (SELECT id, i, ST_Rotate(ST_Point(1 + random(), 0), 2 * pi() * i / (20 * id))
            FROM generate_series(1, 4) id, generate_series(1, 20 * id) i) v (id, i, vertex)
      GROUP BY id) rings (id, ring);
INSERT INTO jagged
SELECT 5, ST_Union(ST_MakeEnvelope(x / 16.0, -2, x / 16.0 + 0.03125, 2)) FROM generate_series(-30, 30) x
UNION ALL SELECT 6, ST_Collect(geom, ST_Translate(geom, 300, 100)) FROM jagged WHERE id = 2;
CREATE TEMP TABLE near_edges AS
SELECT row_number() OVER () AS id, spot AS geom
FROM jagged, ST_DumpPoints(ST_Segmentize(geom, 0.5)) vertex, generate_series(0, 6) digits,
     LATERAL (SELECT CASE WHEN digits = 0 THEN vertex.geom
                          ELSE ST_Translate(vertex.geom, (random() - 0.5) / 10 ^ digits,
                                            digits % 2 * (random() - 0.5) / 10 ^ digits) END) s (spot)
ORDER BY random();
ANALYZE jagged, near_edges;
SELECT condition, c.*
FROM unnest('{"ST_Contains(a.geom, b.geom)", "ST_Intersects(a.geom, b.geom)"}'::text[]) condition,
     pg_temp.check_kernel('jagged', 'near_edges', condition, 0.9) c;
SELECT pg_temp.check_join('SELECT a.id, b.id FROM jagged a JOIN (SELECT * FROM near_edges ORDER BY id LIMIT 8000) b
                           ON ST_Covers(a.geom, b.geom)', '{by bands}');

-- PostGIS's rounding takes a point that is just outside this box for inside.
SELECT name, pg_temp.check_join(format(
    $$SELECT a, b FROM unnest('{"POLYGON((-3 -3, 3 -3, 3 3, -3 -3))"}'::geometry[]) a
      JOIN unnest('{"POINT(-3.0000000000000004 -3)":"MULTIPOINT(-3.0000000000000004 -3, 1 0)":
                    "MULTIPOINT(-3.0000000000000004 -3, -9 0)":"POINT(1 0)"}'::geometry[]) b ON %s(a, b)$$, name),
    '{in memory}')
FROM unnest('{ST_Intersects, ST_Contains, ST_Covers}'::text[]) name;
