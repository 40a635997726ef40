-- Random predicates, windows and query shapes on each method, against the table.
SET client_min_messages = warning;
\i test/differential.sql
SELECT setseed(0.5);
CREATE TABLE shapes AS SELECT * FROM pg_temp.shapes(g(), 200);
CREATE TABLE plain_shapes AS TABLE shapes;
ALTER TABLE shapes ADD PRIMARY KEY (id);
ANALYZE shapes;

SELECT grid_partition('shapes', layout => g());
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'shapes_grid', g(), 1200, 0.1);

SELECT grid_partition('shapes', 4, 3, method => 'str', replace => true);
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'shapes_grid', grid_layout_of('shapes'), 400, 0.2);

SELECT grid_partition('shapes', method => 'kd', cells => 12, replace => true);
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'shapes_grid', grid_layout_of('shapes'), 400, 0.3);

SELECT grid_partition('shapes', method => 'quad', cells => 12, replace => true);
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'shapes_grid', grid_layout_of('shapes'), 400, 0.4);

-- A snapshot has plans of its own, for few cells and for many.
CREATE VIEW past AS TABLE plain_shapes;
SELECT grid_partition('past', layout => g());
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'past_grid', g(), 300, 0.6);
SELECT grid_partition('past', 7, 6, replace => true);
SELECT * FROM pg_temp.compare_queries('plain_shapes', 'past_grid', grid_layout_of('past'), 150, 0.7);

-- A column declared as points has a shortcut for rectangles.
CREATE TABLE dots (id int PRIMARY KEY, geom geometry(Point));
INSERT INTO dots SELECT id, geom FROM pg_temp.shapes(g(), 900)
WHERE geom IS NULL OR GeometryType(geom) = 'POINT';
CREATE TABLE plain_dots AS TABLE dots;
ANALYZE dots;
SELECT grid_partition('dots', layout => g());
SELECT differing FROM pg_temp.compare_queries('plain_dots', 'dots_grid', g(), 400, 0.5);
SELECT sum(differences(format(query, 'plain_dots', geom), format(query, 'dots_grid', geom))) AS wrong
FROM (SELECT geom FROM shapes WHERE ST_Dimension(geom) = 2 ORDER BY id LIMIT 40) windows,
     unnest(ARRAY['SELECT id FROM %s WHERE ST_Intersects(geom, %L::geometry)',
                  'SELECT id FROM %s WHERE ST_Contains(%L::geometry, geom)',
                  'SELECT id FROM %s WHERE ST_Contains(geom, %L::geometry)']) query;

DROP TABLE shapes, dots, plain_shapes, plain_dots CASCADE;
