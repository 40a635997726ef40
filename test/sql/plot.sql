-- grid_plot, read back as XML.
SET client_min_messages = warning;
CREATE FUNCTION drawn(target regclass, path text) RETURNS text[]
RETURN xpath(path, grid_plot(target)::xml, '{{s,http://www.w3.org/2000/svg}}')::text[];

-- 70 x 40 takes 256 x 146 dots of 2.5 pixels, and y runs down.
CALL create_sample('sample');
SELECT grid_partition('sample', layout => g());
SELECT unnest(drawn('sample', '//s:text/text()')) AS words;
SELECT cardinality(drawn('sample', '//s:path/s:title')) AS cells,
       drawn('sample', '//s:path[s:title = "cell 1: 1"]/@d') AS lower_left;
-- The points (70 40) and (10 10), then the line from (5 5) to (25 5).
SELECT drawn('sample', '//s:g[@fill = "none"]/s:path[@d != ""]/@d') AS dots;

-- Every count is the master's, in a grid and in a table partitioned in place.
CREATE TABLE cloud AS
SELECT id, ST_MakePoint(id % 97, id * id % 89) AS geom FROM generate_series(1, 900) id;
CREATE TABLE converted AS TABLE cloud;
SELECT grid_partition('cloud', cells => 9);
SELECT count(*) > 0 AS converted FROM grid_convert('converted', 4);
SELECT name, differences(
    format($$SELECT unnest(drawn(%L, '//s:path/s:title/text()'))$$, name),
    format($$SELECT 'cell ' || cell_id || ': ' || record_count FROM %s_master$$, name))
FROM unnest('{cloud,converted}'::text[]) name;

-- Names stay text.
CREATE TABLE U&"</text><b>&\0001" (geom geometry);
SELECT grid_partition(U&'"</text><b>&\0001"', layout => g()) IS NOT NULL AS built;
SELECT drawn(U&'"</text><b>&\0001"', '/s:svg/s:title/text()') AS title;

-- No extent or coordinate spoils a number.
CREATE TABLE odd AS SELECT ST_MakePoint(3, 3) AS geom;
SELECT grid_partition('odd', 2, 2, name => 'flat');
INSERT INTO odd VALUES (ST_MakePoint('NaN', 1)), ('POLYGON EMPTY'),
    (ST_MakeLine(ST_MakePoint('-Infinity', 0), ST_MakePoint(1e308, -1e308)));
SELECT grid_partition('odd', 2, 2, extent => 'LINESTRING(-1e307 0, 1e307 1e-300)');
SELECT name, grid_plot(name)::xml::text ~* 'nan|inf' AS spoiled
FROM unnest('{flat_grid,odd_grid}'::regclass[]) name;

-- The most strokes that the raster can take: each dot differs from the next.
-- That leaves 500 kB for 4,096 cells.
CREATE TABLE noise AS
SELECT ST_MakePoint(x + 0.5, y + 0.5) AS geom
FROM generate_series(0, 255) x, generate_series(0, 255) y, generate_series(0, x % 2);
SELECT grid_partition('noise', 2, 2, extent => ST_MakeEnvelope(0, 0, 256, 256));
SELECT octet_length(grid_plot('noise')) BETWEEN 350000 AND 500000 AS bounded;

-- It shows rows, so the rule on who may read applies.
CREATE ROLE regress_plot_reader;
SET ROLE regress_plot_reader;
SELECT outcome($$SELECT grid_plot('sample')$$);
RESET ROLE;
GRANT SELECT ON sample TO regress_plot_reader;
SET ROLE regress_plot_reader;
SELECT outcome($$SELECT grid_plot('sample')$$);
RESET ROLE;

DROP FUNCTION drawn;
DROP TABLE sample, cloud, converted, U&"</text><b>&\0001", odd, noise;
DROP ROLE regress_plot_reader;
