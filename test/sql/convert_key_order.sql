-- The first rows of a converted table in the order of a key.  The oracle is a plain table without indexes.
SET client_min_messages = warning;
SET jit = off;
\pset format unaligned
\pset tuples_only on
SELECT setseed(0.4);

CREATE TABLE posts (
    id int PRIMARY KEY, code varchar(9) COLLATE "C" UNIQUE, zone int, slot int, score int, geom geometry,
    UNIQUE (zone, slot));
CREATE UNIQUE INDEX ON posts (score) WHERE score > 100;
CREATE INDEX ON posts (score);
CREATE INDEX ON posts (code NULLS FIRST);
INSERT INTO posts
SELECT n, CASE WHEN n % 2000 <> 0 THEN 'c' || n END, n / 1000, n % 1000, n, ST_Point(100 * random(), 100 * random())
FROM generate_series(1, 6000) n;
SELECT count(*) > 0 FROM grid_convert('posts', 30);
DELETE FROM posts WHERE id IN (1, 6000);
UPDATE posts SET geom = ST_Point(ST_Y(geom), ST_X(geom)) WHERE id < 4;
INSERT INTO posts (id, zone, slot) VALUES (0, 0, 0);
CREATE TABLE posts_plain AS TABLE posts;
ANALYZE posts;

CREATE VIEW searches AS
SELECT indrelid AS cell, sum(pg_stat_get_xact_numscans(indexrelid)) AS total
FROM pg_inherits JOIN pg_index ON indrelid = inhrelid WHERE inhparent = 'posts'::regclass GROUP BY 1;

-- Whether both tables give the same rows in the same order, and how many cells were searched.
CREATE FUNCTION try(form text, OUT agrees boolean, OUT cells text) LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT ARRAY(SELECT r::text FROM (' || form || ') r)';
    before searches[] := array_agg(searches) FROM searches;
    got text[];
    wanted text[];
BEGIN
    SET LOCAL enable_sort = off;
    EXECUTE format(query, 'posts') INTO got;
    cells := CASE WHEN count(*) < 10 THEN count(*)::text ELSE 'many' END FROM searches WHERE searches <> ALL (before);
    EXECUTE format(query, 'posts_plain') INTO wanted;
    agrees := got = wanted;
END $$;

-- These search only the cells of their rows.
SELECT try.*, form FROM unnest(ARRAY[
    'SELECT * FROM %s ORDER BY id LIMIT 3',
    'SELECT * FROM %s ORDER BY id DESC LIMIT 1',
    'SELECT min(id), max(id) FROM %s',
    'SELECT min(id), max(id), min(code), max(code) FROM %s',
    'SELECT * FROM %s WHERE id > 3000 ORDER BY id LIMIT 2 OFFSET 1',
    'SELECT * FROM %s WHERE id < 3000 ORDER BY id DESC LIMIT 2',
    'SELECT * FROM %s WHERE id > 9000 ORDER BY id LIMIT 2',
    'SELECT * FROM %s WHERE id > (SELECT NULL::int) ORDER BY id LIMIT 2',
    'SELECT * FROM %s WHERE id IN (50, 10, 40, 20, 30) ORDER BY id DESC LIMIT 2',
    'SELECT code FROM %s ORDER BY code LIMIT 2',
    'SELECT code FROM %s ORDER BY code DESC LIMIT 5',
    'SELECT * FROM %s WHERE zone = 3 ORDER BY slot LIMIT 2',
    'SELECT n, (SELECT min(id) FROM %s WHERE id > n) FROM generate_series(1000, 3000, 1000) n']) form, try(form);

-- These read too many keys to go on so, or have no key in their order.
SELECT try.*, form FROM unnest(ARRAY[
    'SELECT * FROM %s ORDER BY id LIMIT 7000',
    'SELECT * FROM %s WHERE score %% 1500 = 0 ORDER BY id LIMIT 3',
    'SELECT * FROM %s WHERE geom && ST_MakeEnvelope(0, 0, 90, 90) AND id %% 40 = 0 ORDER BY id LIMIT 50',
    'SELECT * FROM %s ORDER BY zone DESC, slot DESC LIMIT 3',
    'SELECT * FROM %s WHERE zone IN (2, 3) ORDER BY zone, slot LIMIT 3 OFFSET 999',
    'SELECT code FROM %s ORDER BY code NULLS FIRST LIMIT 5',
    'SELECT * FROM %s ORDER BY score LIMIT 3']) form, try(form);

-- A window on many cells leaves the other indexes in use.  Only the last query has no use for them.
CREATE FUNCTION scan_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN coalesce(jsonb_path_query_first(plan, '$.**."Index Name"'),
                    jsonb_path_query_first(plan, '$.**."Custom Plan Provider"'));
END $$;
SELECT (try(form)).agrees, scan_of(format(form, 'posts')), rest
FROM unnest(ARRAY['ORDER BY id LIMIT 2', 'ORDER BY score DESC LIMIT 2', 'ORDER BY geom <-> ''POINT(95 95)'' LIMIT 2',
                  'AND score = 4', 'ORDER BY id']) rest,
     concat('SELECT * FROM %s WHERE geom && ST_MakeEnvelope(0, 0, 90, 90) ', rest) form;

-- Nor does a GridScan take such a window that is not a constant, or a subquery for the nearest rows.
SELECT (try(form)).agrees, scan_of(format(form, 'posts')) FROM unnest(ARRAY[
    'SELECT * FROM %s WHERE geom && (SELECT ST_MakeEnvelope(0, 0, 90, 90)) AND score = 4',
    'SELECT near.* FROM generate_series(10, 90, 20) n, LATERAL (
         SELECT * FROM %s WHERE ST_DWithin(geom, ST_Point(n, n), 40) ORDER BY geom <-> ST_Point(n, n) LIMIT 2) near']) form;

-- A transaction sees its own keys.
BEGIN;
INSERT INTO posts (id, geom) VALUES (7000, 'POINT(5 5)');
SELECT max(id) FROM posts;
UPDATE posts SET id = 7001, geom = 'POINT(95 95)' WHERE id = 7000;
SELECT max(id) FROM posts;
ROLLBACK;

-- The keys of hidden rows must not choose the cells, which would tell where those rows are.
CREATE ROLE regress_key_order;
GRANT SELECT ON posts, posts_plain, searches TO regress_key_order;
ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON posts USING (score > 5);
SET ROLE regress_key_order;
SELECT * FROM try('SELECT * FROM %s WHERE score + 0 > 5 ORDER BY id LIMIT 1');
RESET ROLE;

-- This policy cannot be tested on the keys, so they are not read at all.
CREATE INDEX ON posts (id) WHERE score > 5 AND geom IS NOT NULL;
ALTER POLICY shown ON posts USING (score > 5 AND geom IS NOT NULL);
SET ROLE regress_key_order;
SELECT * FROM try('SELECT * FROM %s WHERE score + 0 > 5 ORDER BY id LIMIT 1');
RESET ROLE;

DROP FUNCTION try, scan_of;
DROP VIEW searches;
DROP TABLE posts, posts_plain;
DROP ROLE regress_key_order;
