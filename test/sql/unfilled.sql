-- Grids and word indexes that are created without data, or on an empty table.
CREATE SCHEMA unfilled;
SET search_path = unfilled, public;

CREATE TABLE roads (id int PRIMARY KEY, name text, geom geometry(Point, 4326));
CREATE FUNCTION add_roads(first int, last int, x float8) RETURNS void LANGUAGE sql AS $$
    INSERT INTO roads
    SELECT i, 'road ' || i % 10, ST_Point(x + i * 7 % 701 / 100.0, i * 11 % 401 / 100.0, 4326)
    FROM generate_series(first, last) i
$$;
CREATE VIEW grids AS
SELECT method, cell_count, x1, y1, x2, y2, row_count, state, advice
FROM grid_tables WHERE grid_name = 'unfilled.roads';
CREATE VIEW indexes AS
SELECT doc_count, word_count, state FROM word_indexes WHERE index_name = 'unfilled.roads';
SELECT add_roads(1, 1000, 0);

-- Until the first refresh they refuse to answer, whatever happens to the table.
SELECT grid_partition('roads', 7, 4, with_data => false),
       word_index('roads', 'name', with_data => false);
UPDATE roads SET name = 'lane' WHERE id < 10;
DELETE FROM roads WHERE id = 10;
ALTER TABLE roads ADD lanes int DEFAULT 2;
ALTER TABLE roads DROP lanes;
TRUNCATE roads;
SELECT add_roads(1, 1000, 0);
TABLE grids;
TABLE indexes;
SELECT outcome('SELECT FROM ' || part)
FROM unnest(ARRAY['roads_cells', 'roads_master', 'roads_words', 'roads_postings',
                  'roads_search(''road'')']) AS part;
SELECT * FROM grid_verify('roads') UNION ALL SELECT * FROM word_verify('roads');
SELECT count(*) FROM roads WHERE geom && ST_MakeEnvelope(-1, -1, 9, 9, 4326);

SELECT grid_refresh('roads'), word_refresh('roads');
TABLE grids;
TABLE indexes;
SELECT check_grid('roads'), (SELECT count(*) FROM word_verify('roads')) AS problems;

-- The first refresh cuts what grid_partition would have cut.
SET client_min_messages = warning;
CREATE FUNCTION cuts_alike(arguments text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    at_once grid_layout;
BEGIN
    EXECUTE format('SELECT grid_partition(''roads'', %s, replace => true)', arguments);
    at_once := grid_layout_of('roads');
    EXECUTE format('SELECT grid_partition(''roads'', %s, replace => true, with_data => false)', arguments);
    PERFORM grid_refresh('roads');
    RETURN grid_layout_of('roads')::text = at_once::text AND check_grid('roads') = 'ok';
END $$;
SELECT arguments, cuts_alike(arguments)
FROM (VALUES ('3, 2, extent => ST_MakeEnvelope(-0.1, 1 / 3.0, 5, 5)'),
             ('3, 2, method => ''str'''),
             ('method => ''kd'''),
             ('method => ''quad'', cells => 12, extent => ST_MakeEnvelope(0, 0, 16, 16, 4326)'),
             ('layout => grid_uniform(ST_MakeEnvelope(0, 0, 2, 2, 4326), 2, 2)')) AS v (arguments);
SELECT outcome($$SELECT grid_partition('roads', 2, 2, extent => ST_MakeEnvelope(0, 0, 1, 1, 3857),
                                       replace => true, with_data => false)$$),
       state_of($$SELECT grid_partition('roads', 100, 100, replace => true, with_data => false)$$);

-- A snapshot
CREATE VIEW few AS SELECT * FROM roads WHERE id <= 10;
SELECT grid_partition('few', 2, 2, with_data => false);
SELECT state_of('TABLE few_grid');
SELECT grid_refresh('few');
SELECT count(*) FROM few_grid;

-- An empty table gets its cells from the first refresh that finds shapes.
SELECT grid_drop('roads');
TRUNCATE roads;
RESET client_min_messages;
SELECT grid_partition('roads', 7, 4);
SELECT grid_refresh('roads');
INSERT INTO roads VALUES (0, 'nowhere', NULL);
TABLE grids;
SELECT add_roads(1, 2000, 0);
DELETE FROM roads WHERE id = 7;
TABLE grids;
SELECT differences('TABLE roads', 'TABLE roads_grid'), grid_layout_of('roads') IS NULL AS uncut,
       (SELECT count(*) FROM grid_verify('roads')) AS problems,
       (SELECT id FROM roads_nearest(ST_Point(0.07, 0.11, 4326), 1)) AS nearest;
SELECT grid_refresh('roads');
TABLE grids;
SELECT check_grid('roads');

-- The advice returns when the rows move away, but not if no cut would be better.
SELECT add_roads(2001, 8000, 7);
SELECT advice FROM grids;
DELETE FROM roads WHERE id > 2000;
INSERT INTO roads SELECT i, 'heap', ST_Point(3.5, 2.5, 4326) FROM generate_series(2001, 4000) i;
SELECT skew > 10 AS skewed, advice FROM grid_tables WHERE grid_name = 'unfilled.roads';

SET client_min_messages = warning;
DROP SCHEMA unfilled CASCADE;
