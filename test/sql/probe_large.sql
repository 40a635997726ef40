-- Large shapes that a GridProbe tests only once, or many times in a row.
\set ECHO none
\i test/sql/probe_oracle.psql
\set ECHO all
\pset format unaligned
\pset tuples_only on
SELECT setseed(0.16);

-- Shapes of 2 kB or more that lie apart, overlap, nest or cross the antimeridian.  The geographies are stored out of line.
CREATE TABLE lands (id int PRIMARY KEY, reach float8, geog geography, geom geometry);
ALTER TABLE lands ALTER geog SET STORAGE EXTERNAL;
CREATE FUNCTION pg_temp.land(x float8, y float8, radius float8) RETURNS geometry
RETURN ST_Buffer(ST_Point(x, y)::geography, radius, 'quad_segs=33')::geometry;
INSERT INTO lands
SELECT id, 1e5 * (id % 3), geom, geom
FROM unnest(ARRAY[pg_temp.land(10, 50, 3e5), pg_temp.land(10, 50, 1e5), pg_temp.land(10.1, 50, 1e5),
                  ST_Boundary(pg_temp.land(13, 50, 1e5)), pg_temp.land(179, 50, 3e5),
                  ST_Collect(pg_temp.land(10, 50, 5e4), pg_temp.land(20, 50, 5e4)),
                  pg_temp.land(14, 49, 2e5)]) WITH ORDINALITY l (geom, id);
CREATE TABLE spots AS
SELECT id, shape::geography AS geog, shape AS geom
FROM (SELECT id, ST_Point(5 + 12 * random(), 47 + 6 * random(), 4326) FROM generate_series(1, 16) id) p (id, at),
     LATERAL (SELECT CASE WHEN id % 2 = 0 THEN at ELSE ST_MakeLine(at, ST_Translate(at, 0.1, 0)) END) s (shape);
ALTER TABLE spots ADD PRIMARY KEY (id);
ANALYZE lands, spots;

CREATE TABLE conditions AS SELECT unnest(ARRAY[
    'ST_Intersects(a.geog, b.geog)', 'ST_DWithin(a.geog, b.geog, 5e4)', 'ST_DWithin(b.geog, a.geog, a.reach)',
    'ST_Distance(a.geog, b.geog) < a.reach', 'ST_Covers(a.geog, b.geog)', 'ST_CoveredBy(a.geom::geography, b.geog)',
    'ST_Intersects(a.geom, b.geom)', 'ST_DWithin(a.geom, b.geom, a.reach / 1e5)']) AS condition;

-- Each land is the probe, and then the row, for many rescans in a row; and then both change each time.
SELECT pg_temp.check_probe(format(form, condition)) AS verdict, count(*)
FROM conditions, unnest(ARRAY[
    'SELECT a.id, n, EXISTS (SELECT FROM spots b WHERE b.id = n AND %s)
     FROM (SELECT * FROM lands, generate_series(1, 16) n ORDER BY id, n) a',
    'SELECT b.id, land, EXISTS (SELECT FROM lands a WHERE a.id = land AND %s)
     FROM (SELECT * FROM spots, generate_series(1, 7) land ORDER BY land, id) b',
    'SELECT a.id, n, EXISTS (SELECT FROM lands b WHERE b.id = n AND %s)
     FROM (SELECT * FROM lands, generate_series(1, 7) n ORDER BY (id + n) %% 7, id) a']) form
GROUP BY 1 ORDER BY 1;

INSERT INTO lands (id, geog) VALUES (8, ST_Segmentize(pg_temp.land(14, 49, 2e5), 0.005));

-- Whether a node has a tree of arcs for its probe or its last row.  That is larger than the shape itself.
CREATE FUNCTION pg_temp.has_tree(context text, query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    result refcursor;
    held bigint;
BEGIN
    OPEN result FOR EXECUTE query;
    MOVE FORWARD 3 FROM result;
    SELECT used_bytes INTO STRICT held FROM pg_backend_memory_contexts WHERE name = context;
    CLOSE result;
    RETURN held > 2 * length(geog::bytea) FROM lands WHERE id = 8;
END $$;

-- The first vertices settle these, so the probe gets its tree only if it is kept for a second test.
SELECT pg_temp.has_tree('gridindex probe', format(
           'SELECT EXISTS (SELECT FROM lands b WHERE b.id = n AND %s) FROM lands a, unnest(%L::int[]) n WHERE id = 8',
           condition, partners)), condition, partners
FROM (VALUES ('ST_DWithin(a.geog, b.geog, 1e6)', '{2}'), ('ST_CoveredBy(a.geog, b.geog)', '{1}'),
             ('ST_DWithin(a.geog, b.geog, 1e6)', '{2, 3}')) AS t (condition, partners);

-- So does a row that comes again.
SELECT pg_temp.has_tree('gridindex last row', format(
           'SELECT EXISTS (SELECT FROM lands a WHERE a.id = 8 AND ST_Intersects(a.geog, b.geog))
            FROM lands b WHERE id = ANY (%L)', probes)), probes
FROM unnest(ARRAY['{1}', '{1, 4}']) probes;

DROP TABLE lands, spots, conditions;
