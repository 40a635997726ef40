-- DDL on a source is followed or refused.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- Runs a command and rewrites every row, comparing the grid after each.
CREATE FUNCTION altered(command text, source text DEFAULT 'roads', geom text DEFAULT 'geom')
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := outcome(command);
    before_write text := check_grid(source::regclass, geom_column => geom);
BEGIN
    EXECUTE format('UPDATE %s SET %I = ST_Translate(%2$I, 1, 0)', source, geom);
    RETURN format('%s; grid %s, %s', result, before_write,
                  check_grid(source::regclass, geom_column => geom));
END $$;

CREATE FUNCTION our_triggers(source regclass) RETURNS text
RETURN (SELECT coalesce(string_agg(tgenabled::text, ''), 'none') FROM pg_trigger
        WHERE tgrelid = source AND tgname LIKE '\_gridindex%');

CALL create_sample('roads');
SELECT grid_partition('roads', layout => g());
SELECT grid_partition('roads', 2, 2, name => 'coarse');

-- Names, schemas and owners
SELECT altered('ALTER TABLE roads RENAME TO streets', 'streets');
SELECT to_regclass('roads_grid') IS NULL, check_grid('streets', 'coarse');
CREATE TABLE roads_cells ();
ALTER TABLE streets RENAME TO roads;
SELECT check_grid('roads', 'streets');
DROP TABLE roads_cells;
ALTER TABLE roads RENAME TO streets;
SELECT altered('ALTER TABLE streets RENAME TO roads');
CREATE SCHEMA live;
SELECT altered('ALTER TABLE roads SET SCHEMA live', 'live.roads');
SELECT altered('ALTER SCHEMA live RENAME TO moved', 'moved.roads');
SELECT altered('ALTER TABLE moved.roads SET SCHEMA public');
DROP SCHEMA moved;
CREATE ROLE regress_live_owner;
SELECT altered('ALTER TABLE roads OWNER TO regress_live_owner');
SELECT DISTINCT relowner::regrole FROM pg_class
WHERE relname IN ('roads_grid', 'roads_cells', 'roads_master');
SELECT check_grid('roads', 'coarse'), grid_drop('coarse_grid');

-- Columns, changed by an owner who may not create tables here
CREATE VIEW ids AS SELECT id, geom FROM roads_grid;
SET ROLE regress_live_owner;
SELECT altered('ALTER TABLE roads RENAME label TO name');
SELECT altered('ALTER TABLE roads RENAME geom TO shape', geom => 'shape');
SELECT altered('ALTER TABLE roads RENAME shape TO geom');
SELECT altered('ALTER TABLE roads ADD a int');
SELECT altered('ALTER TABLE roads ADD b int NOT NULL DEFAULT 7, ADD c float8 DEFAULT random()');
SELECT altered('ALTER TABLE roads ADD IF NOT EXISTS b text, DROP IF EXISTS nothing');
SELECT altered('ALTER TABLE roads ADD d int GENERATED ALWAYS AS (id * 2) STORED');
SELECT altered('ALTER TABLE roads ALTER b TYPE bigint');
SELECT altered('ALTER TABLE roads ALTER b TYPE bigint USING id + 1');
SELECT altered('ALTER TABLE roads ALTER name TYPE varchar(20) COLLATE "POSIX"');
SELECT altered('ALTER TABLE roads DROP b, ADD b text');
SELECT altered('ALTER TABLE roads DROP a, DROP c, DROP d');
RESET ROLE;
SELECT altered('ALTER TABLE roads ADD e serial, ADD f int GENERATED ALWAYS AS IDENTITY');
SELECT altered('ALTER TABLE roads ADD h int DEFAULT 5, ALTER name SET DEFAULT 1');
SELECT altered('ALTER TABLE roads ADD i int DEFAULT 5, ALTER i SET DEFAULT NULL');
SELECT altered('ALTER TABLE roads ADD j int, ALTER j SET DEFAULT 5');
SELECT altered('ALTER TABLE roads DROP e, DROP f, DROP h, DROP i, DROP j');
SELECT count(*) FROM ids;

-- What cannot be followed
ALTER TABLE roads DROP id;
ALTER TABLE roads ALTER id TYPE bigint;
DROP VIEW ids;
ALTER TABLE roads ALTER geom TYPE text;
ALTER TABLE roads ADD cell_id int;
ALTER TABLE roads RENAME name TO starts_x;
ALTER TABLE roads SET UNLOGGED;
CREATE TABLE lanes () INHERITS (roads);
CREATE TABLE lanes (LIKE roads);
ALTER TABLE lanes INHERIT roads;
CREATE TYPE road AS (id int, name varchar(20) COLLATE "POSIX", geom geometry, b text);
ALTER TABLE roads OF road;
SELECT altered('SELECT');

-- Types of columns
CREATE DOMAIN width AS int NOT NULL DEFAULT 3;
CREATE TYPE surface AS ENUM ('tar');
CREATE TYPE pair AS (a int);
SELECT altered($$ALTER TABLE roads ADD w width, ADD s surface DEFAULT 'tar', ADD p pair DEFAULT ROW(1)$$);
SELECT altered($$ALTER TABLE roads ALTER b TYPE width USING 1$$);
SELECT altered($$ALTER TYPE surface RENAME VALUE 'tar' TO 'asphalt'$$);
SELECT altered($$ALTER TYPE pair ADD ATTRIBUTE b int$$);
SELECT altered($$ALTER TABLE roads DROP b$$);
SELECT altered($$ALTER TABLE roads DROP s, DROP p$$);
DROP TYPE surface, pair;
-- A type takes only its column with it.
DROP DOMAIN width CASCADE;
SELECT altered('SELECT'), our_triggers('roads');

-- Keys come and go.
SELECT altered('ALTER TABLE roads ALTER id TYPE text');
SELECT altered('ALTER TABLE roads DROP CONSTRAINT roads_pkey, ALTER id DROP NOT NULL');
SELECT altered($$INSERT INTO roads SELECT NULL, name, geom FROM roads, generate_series(1, 2)$$);
SELECT altered('ALTER TABLE roads DROP id');
SELECT altered('ALTER TABLE roads ADD k int');
SELECT altered('ALTER TABLE roads DROP name');
SELECT altered('ALTER TABLE roads ADD id serial PRIMARY KEY');
CLUSTER roads USING roads_pkey;
VACUUM FULL roads;
SELECT altered('SELECT');

-- The geometry's type
SELECT altered('ALTER TABLE roads ALTER geom TYPE geometry(Point) USING ST_Centroid(geom)');
SELECT grid_layout_of('roads')::text = g()::text;
SELECT altered('ALTER TABLE roads ALTER geom TYPE geometry(Point, 3857) USING ST_SetSRID(geom, 3857)');
SELECT srid, cell_count FROM grid_tables;
SELECT altered('TRUNCATE roads');
SELECT outcome('ALTER TABLE roads ALTER geom TYPE geometry(Point, 4326) USING ST_Transform(geom, 4326)');
INSERT INTO roads (geom) VALUES ('SRID=4326;POINT(1 1)'), ('SRID=4326;POINT(9 9)');
SELECT differences('TABLE roads', 'TABLE roads_grid');
SELECT grid_refresh('roads');
SELECT altered('SELECT'), srid FROM grid_tables;

-- Our triggers stay on, and stay.
SELECT altered('ALTER TABLE roads DISABLE TRIGGER ALL'), our_triggers('roads');
SELECT altered('ALTER TABLE roads DISABLE TRIGGER USER');
SELECT altered('ALTER TABLE roads ENABLE TRIGGER ALL');
SELECT our_triggers('roads');
SELECT DISTINCT outcome(format(command, tgname))
FROM (SELECT array_agg(tgname) FROM pg_trigger WHERE tgrelid = 'roads'::regclass) t (names),
     unnest(names) tgname,
     unnest(ARRAY['ALTER TABLE roads ENABLE REPLICA TRIGGER %I', 'DROP TRIGGER %I ON roads']) command
ORDER BY 1;
SELECT altered('SELECT'), our_triggers('roads');

-- Nor can they be replaced.
CREATE FUNCTION replace_trigger(source regclass, pattern text) RETURNS text
RETURN (SELECT outcome(format('CREATE OR REPLACE TRIGGER %I BEFORE UPDATE ON %s FOR EACH ROW
                               EXECUTE FUNCTION suppress_redundant_updates_trigger()',
                              min(tgname), source))
        FROM pg_trigger WHERE tgrelid = source AND tgname LIKE pattern);
SELECT replace_trigger('roads', '%update');

-- If a restore drops one, the grid does not answer until it is refreshed.
SELECT tgname FROM pg_trigger WHERE tgrelid = 'roads'::regclass AND tgname LIKE '%update' \gset
BEGIN;
SET LOCAL check_function_bodies = off;
SET LOCAL row_security = off;
SELECT FROM set_config('search_path', '', true) \gset
DROP TRIGGER :tgname ON public.roads;
COMMIT;
UPDATE roads SET k = 1;
SELECT outcome('TABLE roads_cells'), differences('TABLE roads', 'TABLE roads_grid');
SELECT grid_refresh('roads');
SELECT altered('SELECT'), our_triggers('roads');

-- Generated objects
SELECT outcome('DROP TABLE ' || min(partition_name)) FROM roads_master;
SELECT altered('ALTER TABLE roads_cells ADD x int');
SELECT altered('ALTER VIEW roads_grid RENAME id TO x');
DROP VIEW roads_grid CASCADE;
SELECT to_regclass('roads_cells') IS NULL, our_triggers('roads'), drop_grids();
DROP TABLE roads;
DROP ROLE regress_live_owner;

-- Sources that cannot be followed
CREATE UNLOGGED TABLE unlogged (geom geometry);
CREATE TEMP TABLE temporary (geom geometry);
CREATE TABLE typed OF road;
CREATE TABLE child () INHERITS (lanes);
SELECT source, state_of(format('SELECT grid_partition(%L, layout => g())', source))
FROM unnest(ARRAY['unlogged', 'temporary', 'typed', 'lanes']) source;
DROP TABLE unlogged, temporary, typed, child, lanes;
DROP TYPE road;

-- Partitions
CREATE TABLE roads (id int, geom geometry) PARTITION BY LIST (id);
SELECT grid_partition('roads', layout => g());
SELECT altered($$CREATE TABLE one PARTITION OF roads FOR VALUES IN (1);
                 INSERT INTO one VALUES (1, 'POINT(1 1)')$$);
CREATE TABLE two AS SELECT 'POINT(22 22)'::geometry AS geom, 2 AS id;
SELECT altered('ALTER TABLE roads ATTACH PARTITION two FOR VALUES IN (2)');
SELECT replace_trigger('two', '%update');
SELECT replace_trigger('two', '%truncate');
SELECT altered('ALTER TABLE two DISABLE TRIGGER ALL');
SELECT altered($$ALTER TABLE roads ADD label text DEFAULT 'a'$$);
SELECT altered('ALTER TABLE roads RENAME label TO name');
SELECT altered('ALTER TABLE two SET UNLOGGED');
SELECT altered('CREATE UNLOGGED TABLE three PARTITION OF roads FOR VALUES IN (3)');
CREATE FOREIGN DATA WRAPPER live_wrapper;
CREATE SERVER live_server FOREIGN DATA WRAPPER live_wrapper;
SELECT altered('CREATE FOREIGN TABLE three PARTITION OF roads FOR VALUES IN (3) SERVER live_server');
DROP FOREIGN DATA WRAPPER live_wrapper CASCADE;
ALTER TABLE roads DETACH PARTITION two CONCURRENTLY;
SELECT altered('ALTER TABLE roads DETACH PARTITION two');
SELECT our_triggers('two'), count(*) FROM roads_grid;
SELECT altered('ALTER TABLE roads ATTACH PARTITION two DEFAULT');
SELECT altered('TRUNCATE two');
SELECT altered('DROP TABLE one');
SELECT count(*) FROM roads_grid;

-- Nothing is left behind.
DROP TABLE roads;
SELECT count(*) FROM pg_class WHERE relname LIKE 'roads%';
CREATE SCHEMA live;
CALL create_sample('live.roads');
SELECT grid_partition('live.roads', layout => g());
DROP SCHEMA live CASCADE;
SELECT count(*) FROM pg_class WHERE relname LIKE 'roads%';
CALL create_sample('roads');
SELECT grid_partition('roads', layout => g());
BEGIN;
DROP EXTENSION gridindex CASCADE;
DELETE FROM roads WHERE id = 1;
SELECT our_triggers('roads'), count(*) FROM roads;
SELECT relname FROM pg_class WHERE relname LIKE 'roads%' ORDER BY 1;
SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'gridindex%';
ROLLBACK;
DROP TABLE roads;

DROP FUNCTION altered, our_triggers;
SELECT drop_grids();
