-- An UPDATE is captured only if it changes a key, or the bounds or count of a cell.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA updates;
SET search_path = updates, public;

CREATE TABLE roads (gone int, id int PRIMARY KEY, hits int, label text, geom geometry);
ALTER TABLE roads DROP gone;
INSERT INTO roads SELECT n, 0, 'road', ST_Point(n % 10, n / 10) FROM generate_series(1, 100) n;
CREATE TABLE coded (id int PRIMARY KEY, base int, code int GENERATED ALWAYS AS (base * 2) STORED UNIQUE, geom geometry);
INSERT INTO coded (id, base, geom) SELECT id, id, geom FROM roads;
SELECT count(*) > 0 FROM grid_convert('roads', 4);
SELECT count(*) > 0 FROM grid_convert('coded', 4);

SET track_functions = 'all';
CREATE FUNCTION is_captured(command text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    capture regproc := 'gridindex_internal.capture';
    calls bigint := pg_stat_get_xact_function_calls(capture);
BEGIN
    EXECUTE command;
    RETURN pg_stat_get_xact_function_calls(capture) IS DISTINCT FROM calls;
END $$;

SELECT is_captured('UPDATE roads SET hits = hits + 1 WHERE id = 7');
SELECT is_captured('UPDATE roads SET hits = hits + 1');
SELECT is_captured('UPDATE roads SET id = 107 WHERE id = 7');
SELECT is_captured('UPDATE roads SET geom = ST_Point(9, 9) WHERE id = 1');
SELECT sum(hits) FROM roads;

-- A move within the bounds of a cell, by key and by window, and one beyond them
SELECT is_captured('UPDATE roads SET geom = ST_Point(1.01, 1.01) WHERE id = 11');
SELECT is_captured('UPDATE roads SET geom = ST_Point(1, 1) WHERE geom && ST_Point(1.01, 1.01)');
SELECT is_captured('UPDATE roads SET geom = ST_Point(-0.01, 1) WHERE id = 10');
SELECT count(*) FROM grid_verify('roads');

-- Bounds do not count if they were rolled back, or have shrunk since.
SELECT grid_refresh('roads');
BEGIN;
SAVEPOINT before;
INSERT INTO roads VALUES (300, 0, NULL, ST_Point(-0.03, 1));
UPDATE roads SET geom = ST_Point(-0.02, 1) WHERE id = 10;
ROLLBACK TO before;
SELECT is_captured('UPDATE roads SET geom = ST_Point(-0.02, 1) WHERE id = 10');
COMMIT;
SELECT is_captured('UPDATE roads SET geom = ST_Point(0, 1) WHERE id = 10');
SELECT grid_refresh('roads');
SELECT is_captured('UPDATE roads SET geom = ST_Point(-0.02, 1) WHERE id = 10');
SELECT count(*) FROM grid_verify('roads');

-- A generated key
SELECT state_of('UPDATE coded SET base = 99 WHERE id = 1');

-- A trigger may move the row.
CREATE FUNCTION move() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.geom := ST_Point(9, 9);
    RETURN NEW;
END $$;
CREATE TRIGGER move BEFORE UPDATE ON roads FOR EACH ROW EXECUTE FUNCTION move();
UPDATE roads SET hits = 0 WHERE id = 2;
DROP TRIGGER move ON roads;
SELECT count(*), count(DISTINCT tableoid) FROM roads WHERE geom ~= ST_Point(9, 9);

-- A function may write the table meanwhile, but not build on it.
UPDATE roads SET label = state_of('INSERT INTO roads VALUES (200), (99)') WHERE id = 3 RETURNING label;
UPDATE roads SET label = state_of('INSERT INTO roads VALUES (200)') WHERE id = 3;
SELECT count(*) FROM roads WHERE id = 200;
UPDATE roads SET label = state_of($$SELECT word_index('roads', 'label')$$) WHERE id = 3 RETURNING label;

-- A word index needs the changes.
SELECT count(*) > 0 FROM word_index('roads', 'label');
SELECT is_captured($$UPDATE roads SET label = 'lane' WHERE id = 4$$);
SELECT count(*) FROM grid_verify('roads');
SELECT count(*) FROM word_verify('roads');

DROP SCHEMA updates CASCADE;
