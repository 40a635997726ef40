-- Reaching a converted table's rows by key, and reading it without locking every cell.
SET client_min_messages = warning;
SET jit = off;
\pset format unaligned
\pset tuples_only on
SELECT setseed(0.5);

CREATE TABLE posts (
    id int PRIMARY KEY, gone int, code text UNIQUE, zone int NOT NULL, slot int NOT NULL,
    tags int[], geom geometry(Point, 3857), UNIQUE (zone, slot));
ALTER TABLE posts DROP gone;
INSERT INTO posts
SELECT n, 'c' || n, n / 100, n % 100, ARRAY[n % 7, n % 501], ST_Point(100 * random(), 100 * random(), 3857)
FROM generate_series(1, 4000) n;
INSERT INTO posts VALUES (-1, NULL, -1, 1, NULL, NULL), (-2, NULL, -1, 2, NULL, 'POINT EMPTY');
CREATE INDEX ON posts (slot);
CREATE INDEX ON posts USING gin (tags);
CREATE TABLE posts_plain AS TABLE posts;
SELECT count(*) > 0 FROM grid_convert('posts', 32);
SELECT grid_split('posts', 5);
CREATE TABLE picks AS SELECT n * 397 AS n, ST_Point(9 * n, 100 - 9 * n, 3857) AS spot FROM generate_series(0, 11) n;
INSERT INTO picks VALUES (NULL, NULL);
ANALYZE posts, posts_plain, picks;

-- Runs a command on both tables and undoes it.  "cells" are those that it read,
-- and "locked" those that stayed locked.
CREATE FUNCTION try(form text, OUT agrees boolean, OUT cells bigint, OUT locked bigint)
LANGUAGE plpgsql AS $$
DECLARE
    name text;
    line text;
    plan text[];
    answers text[];
    answer text;
BEGIN
    FOREACH name IN ARRAY ARRAY['posts', 'posts_plain'] LOOP
        BEGIN
            IF form ~ '^MERGE' THEN
                EXECUTE format(form, name);
                answer := NULL;
            ELSE
                EXECUTE format('WITH r AS (%s) SELECT array_agg(r::text%s) FROM r', format(form, name),
                               CASE WHEN form !~ 'LIMIT \d+$' THEN ' ORDER BY r::text' END) INTO answer;
            END IF;
            EXECUTE format('SELECT $1 || sum(hashtext(t::text)) FROM %I t', name) INTO answer USING concat(answer);
            answers := answers || answer;
            ASSERT name <> 'posts' OR form ~ '^SELECT' OR NOT EXISTS (SELECT grid_verify('posts'));
            RAISE SQLSTATE 'UNDO0';
        EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
        END;
    END LOOP;
    agrees := answers[1] = answers[2];
    FOR line IN EXECUTE 'EXPLAIN (ANALYZE) ' || format(form, 'posts') LOOP
        plan := plan || line;
    END LOOP;
    locked := count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation
              WHERE pid = pg_backend_pid() AND inhparent = 'posts'::regclass;
    RAISE SQLSTATE 'UNDO1';
EXCEPTION WHEN SQLSTATE 'UNDO1' THEN
    SELECT count(DISTINCT cell) INTO cells
    FROM unnest(plan) step,
         string_to_table(coalesce(substring(step FROM 'Scan .*on posts_cell_(\d+) .*actual'),
                                  substring(step FROM 'Cells Read: (.*)')), ', ') cell;
END $$;

SELECT try.*, form FROM unnest(ARRAY[
    'SELECT * FROM %s WHERE id = 7',
    'SELECT t FROM %s t WHERE 7::bigint = id',
    'SELECT * FROM %s WHERE id = -1',
    'SELECT * FROM %s WHERE id = 0',
    'SELECT * FROM %s WHERE id = 7 AND id = 8',
    'SELECT * FROM %s WHERE id = (SELECT max(n) FROM picks WHERE n < 1000)',
    'SELECT * FROM %s WHERE id IN (7, 8, NULL, 0)',
    'SELECT * FROM %s WHERE id = 7 OR 8 = id OR id = 7',
    'SELECT * FROM %s WHERE code = ''c7'' OR code = (SELECT NULL::text) OR code = ''c8''',
    'SELECT * FROM %s WHERE id < 3 OR id < 2',
    'SELECT * FROM %s WHERE id = 7 OR id = 8::bigint',
    'SELECT * FROM %s WHERE id = 7 OR slot = 8',
    'SELECT * FROM %s WHERE (zone, slot) IN ((0, 7), (1, 8), (2, NULL))',
    'SELECT * FROM %s WHERE (id, slot) IN ((7, 7), (8, 9))',
    'SELECT * FROM %s WHERE id BETWEEN 7 AND 8 OR id BETWEEN 5 AND 6',
    'SELECT * FROM %s WHERE (id = 7 AND slot = 7) OR (zone = 1 AND slot = 8)',
    'DELETE FROM %s WHERE id = 7 OR id = 8 RETURNING *',
    'SELECT * FROM %s WHERE id BETWEEN 7 AND 8',
    'SELECT * FROM %s WHERE id > 100',
    'SELECT * FROM %s WHERE code = ''c7''',
    'SELECT * FROM %s WHERE code IS NULL',
    'SELECT * FROM %s WHERE slot = 7 AND zone = 3',
    'SELECT * FROM %s WHERE slot = 7',
    'SELECT * FROM %s WHERE tags @> ''{500}'' OR slot = 7',
    'SELECT * FROM %s WHERE id = 7 AND geom && ST_MakeEnvelope(0, 0, 100, 100, 3857)',
    'SELECT * FROM %s WHERE geom && ST_MakeEnvelope(0, 0, 100, 100, 3857)',
    'SELECT id, ctid IS NULL FROM %s WHERE geom && ST_MakeEnvelope(0, 0, 100, 100, 3857)',
    'SELECT * FROM (TABLE %s UNION ALL TABLE posts_plain) u WHERE id = 7',
    'SELECT count(*), sum(id) FROM %s',
    'SELECT min(code), max(id) FROM %s',
    'SELECT id FROM %s ORDER BY id DESC LIMIT 40',
    'SELECT code FROM %s WHERE slot < 50 ORDER BY code NULLS FIRST LIMIT 40',
    'SELECT id FROM %s ORDER BY geom <-> ST_Point(50, 50, 3857) LIMIT 5',
    'SELECT id FROM %s WHERE slot < 9 AND id + 0 > 0 ORDER BY geom <-> ST_Point(-50, 50, 3857) LIMIT 300',
    'SELECT n, id FROM picks, LATERAL (SELECT id FROM %s WHERE spot IS NOT NULL ORDER BY geom <-> spot LIMIT 2) near',
    'SELECT n, code FROM picks LEFT JOIN %s ON id = n',
    'SELECT n, (SELECT code FROM %s WHERE id = n) FROM picks',
    'SELECT n, (SELECT count(*) FROM %s WHERE slot = n %% 100 AND zone NOT IN (SELECT q.n %% 40 FROM picks q WHERE q.n < p.n)) FROM picks p',
    'SELECT id FROM %s WHERE lower(code) = (SELECT ''c'' || max(n) FROM picks WHERE n < 1000)',
    'SELECT id FROM %s WHERE slot = 7 AND zone < (SELECT n FROM picks WHERE n > id ORDER BY n LIMIT 1)',
    'SELECT n, id FROM picks LEFT JOIN %s ON id = 7 AND n < 1000',
    'SELECT n, id FROM picks RIGHT JOIN %s ON id = 7 AND n < 1000',
    'SELECT * FROM %s WHERE id = 7 FOR UPDATE',
    'UPDATE %s SET tags = NULL WHERE id = 7 RETURNING *',
    'UPDATE %s SET id = 0, code = NULL WHERE code = ''c7'' RETURNING *',
    'UPDATE %s SET geom = ST_Point(100 - ST_X(geom), 0, 3857) WHERE id = 7 RETURNING *',
    'UPDATE %s SET geom = ST_Point(1, 1, 3857) WHERE id IN (-1, 7, 8, 7) RETURNING *',
    'UPDATE %s SET tags = NULL WHERE id = 0 RETURNING *',
    'UPDATE %s SET tags = NULL WHERE id = 7 AND id = 8 RETURNING *',
    'UPDATE %1$s a SET tags = b.tags FROM %1$s b WHERE a.id = 7 AND b.id = 8 RETURNING a.*',
    'UPDATE %s SET tags = NULL WHERE slot = 7 RETURNING *',
    'DELETE FROM %s WHERE zone = 3 AND slot = 7 RETURNING *',
    'MERGE INTO %s USING (VALUES (7)) s (n) ON id = n WHEN MATCHED THEN UPDATE SET geom = NULL',
    'MERGE INTO %s USING (VALUES (0)) s (n) ON id = n WHEN NOT MATCHED THEN INSERT VALUES (n, NULL, -2, 0)']) form,
    try(form);

-- The merge by distance agrees with a sort, inside the cells and far outside.
SET gridindex.enable_join = off;
SELECT count(*), count(*) FILTER (
           WHERE ARRAY(SELECT geom <-> spot FROM posts ORDER BY geom <-> spot LIMIT 30)
              <> ARRAY(SELECT geom <-> spot FROM posts_plain WHERE id > 0 ORDER BY 1 LIMIT 30))
FROM (SELECT ST_Expand(ST_Point(50 + 60 * tan(3 * random()), 120 * random() - 10, 3857), n % 3)
      FROM generate_series(1, 60) n
      UNION ALL SELECT ST_Point(100 * random(), 100 * random(), 3857) FROM generate_series(1, 90)) s (spot);
RESET gridindex.enable_join;

-- Generic plans follow a row from cell to cell, and find every row.
SET plan_cache_mode = force_generic_plan;
DO $$
DECLARE
    post posts_plain;
    seen posts;
BEGIN
    FOR post IN SELECT * FROM posts_plain WHERE id % 10 = 0 LOOP
        UPDATE posts SET geom = ST_Point(ST_Y(geom), ST_X(geom), 3857) WHERE id = post.id RETURNING * INTO STRICT seen;
        SELECT * INTO STRICT seen FROM posts WHERE code = post.code FOR UPDATE;
        UPDATE posts SET geom = post.geom WHERE id IN (post.id, NULL + post.id);
        SELECT * INTO STRICT seen FROM posts WHERE id = post.id;
        ASSERT seen::text = post::text;
    END LOOP;
END $$;
RESET plan_cache_mode;

-- A function finds the rows that its statement has written so far.
CREATE FUNCTION post_exists(int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM posts WHERE id = $1 FOR SHARE;
    RETURN FOUND AND EXISTS (SELECT FROM posts WHERE id = $1);
END $$;
BEGIN;
INSERT INTO posts SELECT n, post_exists(n - 1) || ' ' || n, 50, n, NULL, ST_Point(n % 10 * 30, 5, 3857)
FROM generate_series(5001, 5003) n RETURNING code;
ROLLBACK;

-- Workers share the cells.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
EXPLAIN (COSTS OFF) SELECT count(*), sum(id) FROM posts;
SELECT count(*), sum(id) FROM posts;

-- A search that reads few of the table's pages gets none.
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 30;
EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE slot + 0 = 7;
EXPLAIN (COSTS OFF) SELECT * FROM posts WHERE slot = 7;
ROLLBACK;

-- What holds for the first cell alone must not shape the plan for the others.
BEGIN;
ALTER TABLE posts_cell_0 ADD CHECK (id < 0);
UPDATE posts SET code = CASE WHEN id < 0 THEN id::text END WHERE id IN (-2, -1, 8);
UPDATE posts_plain SET code = CASE WHEN id < 0 THEN id::text END WHERE id IN (-2, -1, 8);
ALTER TABLE posts_cell_0 ALTER code SET NOT NULL;
SELECT try.*, form FROM unnest(ARRAY[
    'SELECT * FROM %s WHERE id = 7',
    'SELECT * FROM %s WHERE id > 0 AND slot = 7',
    'SELECT * FROM %s WHERE id = 7 AND false',
    'SELECT * FROM %s WHERE code IS NULL',
    'SELECT * FROM %s WHERE code IS NOT NULL AND id < 9',
    'SELECT n, code FROM picks JOIN %s ON id = n AND id > 0',
    'SELECT id FROM %s WHERE id > 0 ORDER BY id LIMIT 3',
    'SELECT id FROM %s TABLESAMPLE system (100) WHERE id = 7',
    'DELETE FROM %s WHERE id > 0 AND zone = 3 AND slot + 0 = 7 RETURNING *']) form, try(form);
ROLLBACK;
BEGIN;
CREATE INDEX ON posts_cell_0 (lower(code));
SELECT try.* FROM try('SELECT * FROM %s WHERE lower(code) = ''c7''');
ROLLBACK;

-- A cell that pg_repack has begun on is locked from the start, needed or not.
BEGIN;
CREATE SCHEMA repack;
SELECT format('CREATE TABLE repack.log_%s ()', 'posts_cell_9'::regclass::oid) AS command \gset
:command;
CREATE TRIGGER log AFTER UPDATE ON posts_cell_9 EXECUTE FUNCTION suppress_redundant_updates_trigger();
SELECT FROM posts WHERE id = 0;
SELECT relation::regclass FROM pg_locks JOIN pg_inherits ON inhrelid = relation
WHERE pid = pg_backend_pid() AND inhparent = 'posts'::regclass AND mode = 'AccessShareLock' ORDER BY 1;
ROLLBACK;

-- A cached plan outlives a cell's index.
PREPARE by_slot AS SELECT count(*) FROM posts WHERE slot = 7;
EXECUTE by_slot;
REINDEX TABLE CONCURRENTLY posts_cell_3;
EXECUTE by_slot;

-- Policies hold, on the table and through its view, which its writers may write.
CREATE ROLE regress_poster;
GRANT SELECT, UPDATE (tags) ON posts TO regress_poster;
ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
CREATE POLICY odd ON posts USING (id % 2 = 1);
SET ROLE regress_poster;
SELECT id FROM posts WHERE id IN (7, 8);
UPDATE posts_grid SET tags = tags WHERE id IN (7, 8) RETURNING id;
SELECT has_table_privilege('posts_grid', 'UPDATE'), has_table_privilege('posts_grid', 'INSERT, DELETE');
UPDATE posts_grid SET slot = 0 WHERE id = 7;
RESET ROLE;

-- The nearest function gives the table's rows and columns too.
REVOKE SELECT ON posts FROM regress_poster;
GRANT SELECT (id, zone, geom) ON posts TO regress_poster;
SELECT ARRAY(SELECT (id, zone) FROM posts_plain WHERE id % 2 = 1
             ORDER BY geom <-> ST_Point(9, 9, 3857) LIMIT 5) AS nearest \gset
SET ROLE regress_poster;
SELECT ARRAY(SELECT (id, zone) FROM posts_nearest(ST_Point(9, 9, 3857), 5))::text = :'nearest';
SELECT code FROM posts_nearest(ST_Point(9, 9, 3857), 5);
RESET ROLE;
DROP POLICY odd ON posts;
ALTER TABLE posts DISABLE ROW LEVEL SECURITY;

-- A plan does not tell a row's cell to a role that may not read every column.
SET ROLE regress_poster;
CREATE FUNCTION pg_temp.told(form text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY EXECUTE form; END $$;
SELECT count(*) > 0, count(*) FILTER (WHERE line ~ 'Cells Read|posts_cell_[1-9]')
FROM unnest(ARRAY['EXPLAIN ANALYZE SELECT FROM posts WHERE id = 8',
                  'EXPLAIN UPDATE posts SET tags = NULL WHERE id = 8']) form, pg_temp.told(form) line;
DROP FUNCTION pg_temp.told;
RESET ROLE;
REVOKE ALL ON posts FROM regress_poster;
SELECT has_table_privilege('regress_poster', 'posts_grid', 'UPDATE');
DROP ROLE regress_poster;

-- A duplicate names the table's key, in whichever cell it is.
INSERT INTO posts SELECT id, NULL, -5, 0, NULL, geom FROM posts WHERE id = 7;
INSERT INTO posts VALUES (7, NULL, -5, 0);

-- The keys show in the catalogs, and they and the view follow DDL.
CREATE VIEW shown AS
SELECT coalesce(conname, 'primary') AS name, pg_get_indexdef(indexrelid, 1, true) AS first_column
FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid
WHERE indrelid = 'posts'::regclass AND (indisprimary OR contype = 'u') ORDER BY 1;
TABLE shown;
ALTER TABLE posts RENAME id TO post_id;
ALTER TABLE posts ALTER code TYPE varchar(9), ADD note text DEFAULT 'n', DROP tags;
ALTER TABLE posts RENAME CONSTRAINT posts_code_key TO one_code;
TABLE shown;
SELECT post_id, pg_typeof(code), note FROM posts_grid WHERE code = 'c7';
INSERT INTO posts_grid VALUES (0, 'c7', -5, 0);

-- The view has the table's defaults, and keeps none of them from going.
ALTER TABLE posts ADD serial_no serial, ALTER note SET DEFAULT 'o';
ALTER TABLE posts RENAME TO poles;
INSERT INTO poles_grid (post_id, zone, slot) VALUES (-3, -5, 1) RETURNING note, serial_no;
ALTER TABLE poles RENAME TO posts;
ALTER TABLE posts DROP serial_no, ALTER note DROP DEFAULT;
SELECT count(*) FROM pg_attrdef WHERE adrelid = 'posts_grid'::regclass;

-- A unique constraint can be dropped, and the primary key cannot.
ALTER TABLE posts DROP CONSTRAINT one_code;
ALTER TABLE posts DROP CONSTRAINT IF EXISTS posts_zone_slot_key;
ALTER TABLE posts DROP CONSTRAINT IF EXISTS posts_pkey;
DROP INDEX posts_pkey_shown;
INSERT INTO posts_grid VALUES (0, 'c7', 0, 7);
SELECT post_id FROM posts WHERE code = 'c7' AND zone = 0 AND slot = 7 ORDER BY 1;
TABLE shown;

-- The keys follow a split after these changes.
SELECT grid_split('posts', 6);
SELECT count(*) FROM posts_plain p WHERE id % 20 = 0 AND (SELECT code FROM posts WHERE post_id = p.id) = p.code;
SELECT count(*) FROM grid_verify('posts');
SELECT count(*), count(indexrelid) FROM pg_inherits LEFT JOIN pg_index ON indrelid = inhrelid AND indisunique
WHERE inhparent = 'posts'::regclass;

SELECT grid_revert('posts');
SELECT to_regclass('posts_grid') IS NULL;
SELECT indexname FROM pg_indexes WHERE tablename = 'posts' ORDER BY 1;

DROP VIEW shown;
DROP FUNCTION try, post_exists;
DROP TABLE posts, posts_plain, picks;
