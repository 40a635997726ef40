-- Balanced layouts.
SET client_min_messages = warning;

-- A tree worked out by hand: cell 1 is left of x = 35, and 2 is below 3.
\set tree 'SRID=0;kd (0 0,70 40) x=35(1,y=12.5(2,3))'
SELECT * FROM grid_cells(:'tree');
SELECT shape, p.*
FROM unnest(ARRAY['POINT(35 12.5)', 'POINT(-9 99)', 'LINESTRING(5 5, 35 12.5)',
                  'LINESTRING(5 20, 99 20)', 'POINT EMPTY']) shape,
     gridindex_internal.placements(:'tree', shape::geometry) p;

-- Text
SELECT ' srid=0; STR 2x1 (0 0, 1 1) X = 1e-320 ( 1 , 2 ) '::grid_layout;
SELECT tree, state_of(format('SELECT %L::grid_layout', 'SRID=0;' || tree))
FROM unnest(ARRAY['kd (0 0,9 9) 1', 'kd (0 0,9 9)', 'kd (0 0,9 9) x=9(1,2)',
                  'kd (0 0,9 9) x=nan(1,2)', 'kd (0 0,9 9) x=5(2,1)', 'kd (0 0,9 9) x=5(1,2',
                  'kd (0 0,9 9) x=5(x=6(1,2),3)', 'kd 2x1 (0 0,9 9) x=5(1,2)',
                  'str 1x1 (0 0,9 9) x=5(1,2)', 'uniform 2x1 (0 0,9 9) x=5(1,2)']) tree;
SELECT depth, state_of(format('SELECT %L::grid_layout',
           (SELECT 'SRID=0;quad (0 0,1e6 1) ' || string_agg(format('x=%s(%s,', i, i), '')
                   || depth + 1 || repeat(')', depth) FROM generate_series(1, depth) i)))
FROM unnest(ARRAY[64, 65, 100000]) depth;

-- Skewed points and lines, with what has no box or an infinite one.
CREATE TABLE skewed (id int PRIMARY KEY, geom geometry);
SELECT setseed(0.5);
INSERT INTO skewed
SELECT id, CASE WHEN id % 4 > 0 THEN p ELSE ST_MakeLine(p, ST_Translate(p, 0.01, 0.02)) END
FROM (SELECT id, ST_MakePoint(100 * random() ^ 4, 50 * random() ^ 3) AS p
      FROM generate_series(1, 3000) id) points;
INSERT INTO skewed VALUES (-1, NULL), (-2, 'POINT EMPTY'), (-3, ST_MakePoint('inf', 1)),
                          (-4, 'LINESTRING(0 0, 100 50)');
SELECT grid_partition('skewed', 4, 3, method => 'str', name => 'by_str'),
       grid_partition('skewed', cells => 13, name => 'by_kd'),
       grid_partition('skewed', cells => 14, method => 'quad', name => 'by_quad');
CREATE VIEW methods AS
SELECT method, cell_count, skew, 'by_' || method AS name,
       grid_layout_of(('by_' || method || '_grid')::regclass) AS layout
FROM grid_tables WHERE grid_name LIKE 'public.by\_%' ORDER BY 1;
SELECT method, cell_count, skew < 1.15 AS even, check_grid('skewed', name),
       layout::text::grid_layout = layout AS round_trip
FROM methods;

-- Shapes written later, on the corners of cells.
INSERT INTO skewed
SELECT 10000 + row_number() OVER (), geom
FROM methods, grid_cells(layout),
     unnest(ARRAY[ST_MakePoint(x1, y1), ST_MakeEnvelope(x1, y1, x2, y2)]) geom;
SELECT method, check_grid('skewed', name) FROM methods;
DROP VIEW methods;
SELECT drop_grids();

-- The order of rows plays no part, even if the sample is only some of them.
CREATE TABLE forward AS
SELECT id, ST_MakePoint(random() ^ 6, random() ^ 6) AS geom FROM generate_series(1, 70000) id;
CREATE TABLE backward AS SELECT * FROM forward ORDER BY id DESC;
SELECT grid_partition('forward'), grid_partition('backward');
SELECT grid_layout_of('forward') = grid_layout_of('backward') AS same, method, cell_count,
       skew < 1.15 AS even
FROM grid_tables WHERE grid_name = 'public.forward';

-- A skewed uniform grid says so.
TRUNCATE backward;
INSERT INTO backward SELECT id, ST_MakePoint(id / 2000, 0) FROM generate_series(1, 2000) id;
RESET client_min_messages;
SELECT grid_partition('backward', 8, 1, replace => true);
SET client_min_messages = warning;

-- A layout that is stored out of line.
SELECT grid_partition('skewed', cells => 200);
INSERT INTO skewed VALUES (-5, 'LINESTRING(0 1, 9 1)');
SELECT grid_refresh('skewed');
SELECT count(*) FROM grid_cells(grid_layout_of('skewed'));
SELECT * FROM grid_verify('skewed');

-- Nothing to cut
CREATE TABLE same AS SELECT id, 'POINT(1 1)'::geometry AS geom FROM generate_series(1, 10000) id;
SELECT grid_partition('same', 8, 8, method => 'str', name => 'same_str'),
       grid_partition('same', cells => 64, name => 'same_kd'),
       grid_partition('same', cells => 64, method => 'quad', name => 'same_quad');
SELECT method, cell_count, row_count FROM grid_tables WHERE source_name = 'public.same' ORDER BY 1;

-- No rows: the extent is divided evenly.
CREATE TABLE vacant (geom geometry);
SELECT grid_partition('vacant', method => m, name => m, extent => ST_MakeEnvelope(0, 0, 8, 6))
FROM unnest(ARRAY['kd', 'quad']) m;
SELECT grid_layout_of('kd_grid') UNION ALL SELECT grid_layout_of('quad_grid');

-- A layout that no longer fits is made again by the same method.
CREATE TABLE moved AS SELECT ST_MakePoint(i, 0) AS geom FROM generate_series(1, 6) i;
SELECT grid_partition('moved', cells => 3);
SELECT grid_layout_of('moved');
ALTER TABLE moved ALTER geom TYPE geometry(Point, 4326)
    USING ST_SetSRID(ST_Translate(geom, 10, 0), 4326);
SELECT grid_layout_of('moved');

SELECT outcome(format('SELECT grid_partition(''vacant'', %s)', arguments))
FROM unnest(ARRAY['cells => 0', 'cells => 5000', 'cells => 4', 'method => ''str''',
                  '2, 2, method => ''kd''', '2, 2, cells => 4']) arguments;

SELECT drop_grids();
DROP TABLE skewed, forward, backward, same, vacant, moved;
