-- Every kind of source, column and name.
SET client_min_messages = warning;
CALL create_sample('roads');

CREATE TABLE keyless AS TABLE roads UNION ALL TABLE roads;
CREATE TABLE parted (LIKE roads, PRIMARY KEY (id)) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (2);
CREATE TABLE parted_high (geom geometry, label text, id int NOT NULL);
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
INSERT INTO parted TABLE roads;
CREATE VIEW moved AS SELECT id, ST_Translate(geom, 10, 10) AS geom FROM roads WHERE id <> 2;
CREATE MATERIALIZED VIEW frozen AS TABLE roads;
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE remote (id int, geom geometry) SERVER files
OPTIONS (program 'printf "1,POINT(1 1)\n2,POINT(65 35)\n3,\n"', format 'csv');

CREATE TABLE kinds AS SELECT unnest('{roads,keyless,parted,parted_high,
                                      moved,frozen,remote}'::regclass[]) AS source;
SELECT count(grid_partition(source, 3, 2)) FROM kinds;
SELECT source, check_grid(source), row_count
FROM kinds LEFT JOIN grid_tables ON source_name = 'public.' || source ORDER BY source::text;
SELECT grid_name, live FROM grid_tables WHERE grid_name ~ 'moved|frozen|remote' ORDER BY 1;

-- A snapshot says that it is one, and stays as it is until it is refreshed.
RESET client_min_messages;
SELECT grid_partition('moved', layout => g(), replace => true);
SET client_min_messages = warning;
INSERT INTO roads VALUES (5, 'new', 'POINT(1 1)');
SELECT count(*) FROM moved_grid;
SELECT FROM grid_refresh('moved');
SELECT count(*), check_grid('moved') FROM moved_grid;

-- From another grid, each shape is taken once.
SELECT grid_partition('keyless_cells', 2, 2, name => 'from_cells'),
       grid_partition('keyless_grid', 5, 1, name => 'from_view');
SELECT check_grid('keyless', 'from_cells'), check_grid('keyless', 'from_view');
SELECT grid_name, source_name, row_count, live FROM grid_tables WHERE grid_name ~ 'from_' ORDER BY 1;
SELECT FROM grid_drop('keyless_grid');
SELECT FROM grid_refresh('from_cells_grid');
SELECT check_grid('keyless', 'from_cells');

-- The build sees its own transaction's writes, and no dead rows.
BEGIN;
CALL create_sample('fresh');
DELETE FROM fresh WHERE id = 3;
UPDATE fresh SET geom = 'POINT(30 30)' WHERE id = 2;
SELECT grid_partition('fresh', 2, 2);
SELECT check_grid('fresh'), grid_layout_of('fresh');
COMMIT;

-- Dropped, generated, identity, late, domain, collated and toasted columns.
CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
CREATE TABLE odd (
    gone int, id bigint GENERATED ALWAYS AS IDENTITY, x float8, lanes positive,
    geom geometry(Point, 4326) GENERATED ALWAYS AS (ST_Point(x, x, 4326)) STORED,
    "Odd ""name""" varchar(9) COLLATE "POSIX", tags jsonb, plain json, essay text,
    PRIMARY KEY (lanes, id));
INSERT INTO odd (x, lanes, "Odd ""name""", tags, plain, essay)
SELECT n, n, 'é' || n, '{"a": 1}', '{"a":  1}',
       (SELECT string_agg(md5(i::text), '') FROM generate_series(1, n * n * 100) i)
FROM generate_series(1, 5) n;
ALTER TABLE odd DROP gone, ADD late int DEFAULT 7;
SELECT grid_partition('odd', 2, 2);
SELECT check_grid('odd');
SELECT collation for ("Odd ""name""") FROM odd_grid LIMIT 1;
-- The copies own their toasted values.
VACUUM FULL odd;
SELECT check_grid('odd');

-- Two geometry columns; a domain over geometry.
CREATE TABLE trips AS SELECT geom AS origin, ST_Translate(geom, 30, 0) AS goal FROM roads;
CREATE DOMAIN place AS geometry;
CREATE TABLE places AS SELECT id, geom::place FROM roads;
SELECT grid_partition('trips', layout => g(), geom_column => 'goal'), grid_partition('places', 2, 2);
SELECT check_grid('trips', geom_column => 'goal'), check_grid('places');

-- Names.
CREATE SCHEMA "Other schema";
CALL create_sample('"Other schema".roads');
DELETE FROM "Other schema".roads WHERE id = 1;
CALL create_sample('"道路 Roads"');
CALL create_sample($$"it's ""%s"" \ $1"$$);
SELECT grid_partition(source, 2, 2), check_grid(source)
FROM unnest(ARRAY['"Other schema".roads', '"道路 Roads"', $$"it's ""%s"" \ $1"$$]::regclass[]) source;
SELECT grid_name, row_count FROM grid_tables WHERE grid_name ~* '[."]roads|道|%' ORDER BY 1;

-- Long names that differ only at the end, cut inside a character or not.
SELECT repeat('a', 60) || '1' AS long1, repeat('a', 60) || '2' AS long2,
       'ab' || repeat('道', 20) AS long3 \gset
CALL create_sample(:'long1');
CALL create_sample(:'long2');
CALL create_sample(:'long3');
DELETE FROM :long2 WHERE id = 1;
SELECT count(DISTINCT grid) AS grids, sum(differences('TABLE ' || source, 'TABLE ' || grid))
FROM unnest(ARRAY[:'long1', :'long2', :'long3']::regclass[]) source, grid_partition(source, 2, 2) grid;

-- Nothing depends on the search path.
SET search_path = '';
SELECT public.grid_partition('public.roads', 2, 2, name => 'pathless');
SELECT sum(home_count) FROM public.pathless_master;
SELECT * FROM public.grid_verify('public.pathless_grid');
RESET search_path;

SELECT drop_grids();
DROP TABLE roads, keyless, parted, kinds, fresh, odd, trips, places,
           "道路 Roads", "it's ""%s"" \ $1", :long1, :long2, :long3 CASCADE;
DROP DOMAIN positive, place;
DROP SCHEMA "Other schema" CASCADE;
DROP EXTENSION file_fdw CASCADE;
