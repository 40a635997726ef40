-- Which cells a shape goes to.
SET client_min_messages = warning;
CREATE TABLE shapes (label text, expected int[], geom geometry);
INSERT INTO shapes VALUES
    ('line over three cells', '{1,2,3}', 'LINESTRING(5 5, 25 5)'),
    ('inner corner', '{9}', 'POINT(10 10)'),
    ('outer corner', '{28}', 'POINT(70 40)'),
    ('within a float of an edge', '{1}', 'POINT(9.9999999 1)'),
    ('cached box crosses an edge', '{1}', 'LINESTRING(1 1, 2 2, 9.9999999 9.9999999)'),
    ('line on an edge', '{2}', 'LINESTRING(10 1, 10 5)'),
    ('box that ends on edges', '{1,2,8,9}', ST_MakeEnvelope(0, 0, 10, 10)),
    ('beyond the extent', '{28}', 'POINT(100 100)'),
    ('before the extent', '{1}', 'POINT(-100 -100)'),
    ('beyond any float', '{7}', 'LINESTRING(1e300 1, 2e300 2, 3e300 1)'),
    ('infinity', '{7}', ST_MakePoint('Infinity', 1)),
    ('minus infinity', '{8}', ST_MakePoint('-Infinity', 11)),
    ('null', '{0}', NULL),
    ('empty polygon', '{0}', 'POLYGON EMPTY'),
    ('empty point', '{0}', 'POINT EMPTY'),
    ('collection of empties', '{0}', 'GEOMETRYCOLLECTION(POINT EMPTY, LINESTRING EMPTY)'),
    ('NaN x', '{0}', ST_MakePoint('NaN', 2)),
    ('NaN y', '{0}', ST_MakePoint(2, 'NaN')),
    ('NaN z', '{1}', ST_MakePoint(2, 2, 'NaN')),
    ('z', '{2}', 'POINT Z (11 1 35)'),
    ('m', '{2,3}', 'LINESTRING M (11 1 65, 21 1 35)'),
    ('zm', '{9,10}', 'POLYGON ZM ((11 11 1 2, 20 11 3 4, 11 19 5 6, 11 11 1 2))'),
    ('multipoint of one', '{9}', 'MULTIPOINT(10 10)'),
    ('multiline of one', '{1,2}', 'MULTILINESTRING((1 1, 10 1))'),
    ('polygon with a hole', '{2}', 'POLYGON((10 0, 19 0, 19 9, 10 0), (16 1, 18 1, 18 3, 16 1))'),
    ('nested collection', '{2,3}',
     'GEOMETRYCOLLECTION(POINT EMPTY, GEOMETRYCOLLECTION(POINT(10 1)), POINT(20 1))'),
    ('arc past its vertices', '{1,2,8,9}', 'CIRCULARSTRING(4 3, 7 9, 19 3)'),
    ('arc within one cell', '{2}', 'COMPOUNDCURVE(CIRCULARSTRING(12 1, 14 3, 16 1), (16 1, 10 1))'),
    ('circle', '{1,2,8,9}', 'CURVEPOLYGON(CIRCULARSTRING(6 9, 12 9, 6 9))'),
    ('triangle', '{1,2}', 'TRIANGLE((0 0, 10 0, 0 9, 0 0))'),
    ('tin', '{1,8}', 'TIN Z (((0 0 0, 0 10 0, 1 1 50, 0 0 0)))'),
    ('surface', '{1,2}', 'POLYHEDRALSURFACE Z (((0 0 0, 0 1 0, 10 1 0, 0 0 0)))'),
    ('toasted', '{1,2,3}', ST_Segmentize('LINESTRING(5 5, 25 6)'::geometry, 0.001)),
    ('toasted, at an edge', '{1}', ST_Segmentize('LINESTRING(1 1, 9.9999999 6)'::geometry, 0.001));

SELECT label, actual, home
FROM shapes, grid_home(g(), geom) home, LATERAL (SELECT ARRAY(SELECT grid_assign(g(), geom))) a (actual)
WHERE actual <> expected OR home IS DISTINCT FROM expected[1];
SELECT grid_partition('shapes', 7, 4, extent => ST_MakeEnvelope(0, 0, 70, 40));
SELECT check_grid('shapes'),
       differences('SELECT label, cell_id FROM shapes_cells',
                   'SELECT label, unnest(expected) FROM shapes');

-- Copies are uncut, and the view shows one of them.
SELECT cell_id, starts_x, starts_y, ST_AsText(geom) FROM shapes_cells
WHERE label = 'line over three cells' ORDER BY 1;
SELECT count(*), sum(ST_Length(geom)) FROM shapes_grid WHERE label = 'line over three cells';

-- What has no box is kept, and stays out of the extent.  So does infinity.
CREATE TABLE boxless (geom geometry);
INSERT INTO boxless VALUES
    (NULL), ('POLYGON EMPTY'), (ST_MakePoint('NaN', 2)), ('POINT(1 1)'), ('POINT(5 5)');
SELECT grid_partition('boxless', 2, 2);
SELECT check_grid('boxless'), grid_layout_of('boxless');
SELECT cell_id, x1, y1, x2, y2, record_count, home_count, ST_AsText(geom)
FROM boxless_master ORDER BY 1;
CREATE TABLE endless (geom geometry);
INSERT INTO endless VALUES ('POINT(1 1)'), ('POINT(5 5)'),
    (ST_MakePoint('Infinity', 2)), (ST_MakePoint(2, '-Infinity'));
SELECT grid_partition('endless', 2, 2);
SELECT check_grid('endless'), grid_layout_of('endless');

-- No rows; one point; points on one vertical line.
CREATE TABLE no_rows (geom geometry(Point, 4326));
CREATE TABLE one_point AS SELECT ST_MakePoint(1, 1) AS geom FROM generate_series(1, 10000);
CREATE TABLE upright AS SELECT ST_MakePoint(5, y) AS geom FROM generate_series(1, 8) y;
SELECT grid_partition('no_rows', 7, 4, extent => ST_MakeEnvelope(0, 0, 70, 40, 4326)),
       grid_partition('one_point', 7, 4), grid_partition('upright', 7, 4);
SELECT grid_name, row_count, record_count FROM grid_tables
WHERE grid_name ~ 'no_rows|one_point|upright' ORDER BY 1;
INSERT INTO no_rows VALUES ('SRID=4326;POINT(15 15)');
INSERT INTO one_point VALUES ('POINT(-3 9)');
INSERT INTO upright VALUES ('LINESTRING(0 0, 9 9)');
SELECT FROM grid_refresh('no_rows') a, grid_refresh('one_point') b, grid_refresh('upright') c;
SELECT name, differences('TABLE ' || name, 'TABLE ' || name || '_grid'),
       (SELECT count(*) FROM grid_verify(name::regclass)) AS problems
FROM unnest('{no_rows,one_point,upright}'::text[]) name;

SELECT drop_grids();
DROP TABLE shapes, boxless, endless, no_rows, one_point, upright;
