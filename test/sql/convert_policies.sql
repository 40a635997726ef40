-- A role under row-level security cannot tell in which cell a hidden row is.
SET client_min_messages = warning;
SET jit = off;
\pset format unaligned
\pset tuples_only on

CREATE TABLE depots (
    id int PRIMARY KEY, gone int, tenant int NOT NULL, name text, is_open boolean, geom geometry(Point),
    UNIQUE (tenant, id));
ALTER TABLE depots DROP gone;
INSERT INTO depots SELECT n, n % 2, 'n' || n, true, ST_Point(n, n) FROM generate_series(1, 8000) n
WHERE n NOT IN (7014, 7024);
CREATE INDEX ON depots (name);
CREATE INDEX ON depots (tenant, name) WHERE is_open;
SELECT count(*) > 0 FROM grid_convert('depots', 4);
ANALYZE depots;
CREATE ROLE regress_tenant;
GRANT SELECT, INSERT, UPDATE, DELETE ON depots TO regress_tenant;

-- The owner is told what it costs, whether it comes after the conversion or before.
RESET client_min_messages;
ALTER TABLE depots ENABLE ROW LEVEL SECURITY;
SET client_min_messages = warning;
CREATE TABLE sheds (LIKE depots);
SELECT * FROM grid_convert('sheds', dry_run => true) step WHERE step::text ~ 'row-level';
ALTER TABLE sheds ENABLE ROW LEVEL SECURITY;
SELECT * FROM grid_convert('sheds', dry_run => true) step WHERE step::text ~ 'row-level';
SELECT object FROM grid_convert('sheds') step WHERE step::text ~ 'row-level';
DROP TABLE sheds;

CREATE POLICY own ON depots USING (tenant = current_setting('regress.tenant')::int);
SET regress.tenant = 1;

-- All that a role can see of the cells after a command on one key, which is undone.
-- Predicate locks outlast that, so each call needs a transaction of its own.
CREATE FUNCTION traces(form text, key int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    cells oid[] := ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = 'depots'::regclass ORDER BY 1);
    earlier bigint[] := ARRAY(SELECT pg_stat_get_xact_tuples_fetched(indexrelid) + pg_stat_get_xact_tuples_returned(indexrelid)
                                     + pg_stat_get_xact_numscans(indexrelid)
                              FROM pg_index WHERE indrelid = ANY (cells) ORDER BY indexrelid);
    seen text := '';
    line text;
BEGIN
    BEGIN
        FOR line IN EXECUTE 'EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF, SUMMARY OFF, BUFFERS OFF) '
                            || format(form, key) LOOP
            seen := seen || replace(line, key::text, '');
        END LOOP;
        seen := seen || ARRAY(SELECT DISTINCT (relation, mode) FROM pg_locks
                              WHERE pid = pg_backend_pid() AND relation = ANY (cells) ORDER BY 1)::text;
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION
        WHEN SQLSTATE 'UNDO0' THEN
        WHEN unique_violation THEN
            GET STACKED DIAGNOSTICS seen = TABLE_NAME, line = PG_EXCEPTION_DETAIL;
            RETURN seen || line;
    END;
    RETURN seen || ARRAY(SELECT pg_stat_get_xact_tuples_fetched(indexrelid) + pg_stat_get_xact_tuples_returned(indexrelid)
                                + pg_stat_get_xact_numscans(indexrelid) - earlier[row_number() OVER (ORDER BY indexrelid)]
                         FROM pg_index WHERE indrelid = ANY (cells) ORDER BY indexrelid)::text;
END $$;

-- The commands whose traces differ for two keys in different cells.
CREATE PROCEDURE compare(one int, other int, also text[] DEFAULT '{}', INOUT telling text DEFAULT '')
LANGUAGE plpgsql AS $$
DECLARE
    form text;
    first text;
BEGIN
    FOREACH form IN ARRAY also || ARRAY[
        'SELECT * FROM depots WHERE id = %s',
        'SELECT * FROM depots JOIN unnest(ARRAY[1001, %s]) n ON id = n',
        'SELECT * FROM depots WHERE id BETWEEN %1$s AND %1$s',
        'SELECT * FROM depots WHERE name = ''n%s''',
        'SELECT * FROM depots WHERE tenant = 0 AND id = %s',
        'SELECT * FROM depots WHERE tenant IN (0, 1) AND id = %s FOR UPDATE',
        'SELECT * FROM (TABLE depots UNION ALL TABLE depots) both_halves WHERE id = %s',
        'SELECT (SELECT name FROM depots WHERE id = n) FROM generate_series(%1$s, %1$s) n',
        'UPDATE depots SET name = NULL WHERE id = %s',
        'DELETE FROM depots WHERE name = ''n%s'' AND is_open',
        'INSERT INTO depots VALUES (%s, 1, NULL, true, ST_Point(1002, 1002)) ON CONFLICT DO NOTHING'] LOOP
        -- A first run clears away the index entries that earlier commands left.
        PERFORM traces(form, 0);
        COMMIT;
        first := traces(form, one);
        COMMIT;
        IF first <> traces(form, other) THEN
            telling := telling || form || E'\n';
        END IF;
    END LOOP;
END $$;

-- The traces do tell the cells of visible rows apart.  They tell nothing of hidden ones.
SET default_transaction_isolation = serializable;
SET ROLE regress_tenant;
CALL compare(1001, 7001);
CALL compare(1002, 7002);

-- How often an index is searched for a list depends on its values, so these keys are close.
-- In each pair one is hidden and one absent.  Only the INSERT tells that, as it does on a plain table.
\set list 'ARRAY[''SELECT * FROM depots WHERE id IN (1001, %s)'']'
CALL compare(7012, 7014, :list);
SET gridindex.enable_pruning = off;
CALL compare(7022, 7024, :list);
CALL compare(1002, 7002);

-- Nor do the estimates for each cell.
CREATE FUNCTION pg_temp.estimates(key int) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY EXECUTE format('EXPLAIN SELECT FROM depots WHERE id > %s', key); END $$;
SELECT count(*), count(*) FILTER (WHERE line ~ ' rows=1 ')
FROM pg_temp.estimates(4000) line WHERE line ~ 'Scan .*on depots_cell_[1-4]';
RESET gridindex.enable_pruning;
DROP FUNCTION pg_temp.estimates;

-- A key leads to one cell.
EXPLAIN (COSTS OFF) SELECT name FROM depots WHERE id = 7001;
EXPLAIN (COSTS OFF) UPDATE depots SET name = NULL WHERE id = 7001;
UPDATE depots SET name = name WHERE id IN (7001, 7002, 1001) AND id > 2000 RETURNING id;
SELECT name FROM depots WHERE id IN (1001, 1002, 7001) ORDER BY 1;

-- A write finds that cell through a subquery without FROM, or by naming one of many tenants.
CREATE FUNCTION pg_temp.written(command text, OUT ids text, OUT cells bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('WITH w AS (%s RETURNING id) SELECT array_agg(id ORDER BY id) FROM w', command) INTO ids;
    SELECT count(DISTINCT relation) INTO cells FROM pg_locks JOIN pg_inherits ON inhrelid = relation
    WHERE pid = pg_backend_pid() AND inhparent = 'depots'::regclass AND inhrelid <> 'depots_cell_0'::regclass;
END $$;
RESET ROLE;
ALTER POLICY own ON depots USING (tenant = (SELECT current_setting('regress.tenant'))::int);
SET ROLE regress_tenant;
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE id = 7001');
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE id = (SELECT 7001)');
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE id = (SELECT 7001 WHERE now() IS NULL)');
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE id = (SELECT 7001 + 0 * random()::int)');
CALL compare(1502, 7502);
RESET ROLE;
ALTER POLICY own ON depots USING (tenant = ANY (string_to_array(current_setting('regress.tenant'), ',')::int[]));
SET ROLE regress_tenant;
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE tenant = 1 AND id = 7001');
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE tenant = 0 AND id = 7002');
SELECT * FROM pg_temp.written('UPDATE depots SET name = name WHERE tenant >= 0 AND id = 7001');
CALL compare(1502, 7502);
RESET ROLE;
ALTER POLICY own ON depots USING (tenant = current_setting('regress.tenant')::int);
DROP FUNCTION pg_temp.written;

-- A partial index can test the rest of a policy, and the index of shapes stays.
RESET ROLE;
CREATE POLICY only_open ON depots AS RESTRICTIVE USING (is_open);
UPDATE depots SET is_open = false WHERE id IN (1003, 7003);
VACUUM depots;
SET ROLE regress_tenant;
CALL compare(1003, 7003);
EXPLAIN (COSTS OFF) SELECT id FROM depots WHERE name > 'n7' ORDER BY name LIMIT 1;
EXPLAIN (COSTS OFF) SELECT id FROM depots ORDER BY geom <-> ST_Point(1, 1) LIMIT 1;

-- No index tests these two, but the keys do.
RESET ROLE;
DROP POLICY only_open ON depots;
ALTER POLICY own ON depots USING (tenant = 1 OR name IS NULL);
SET ROLE regress_tenant;
CALL compare(1002, 7002);
RESET ROLE;
ALTER POLICY own ON depots USING (current_setting('regress.tenant') = '2') WITH CHECK (true);
SET ROLE regress_tenant;
CALL compare(1002, 7002);

-- Without a key that has the policy's column, a hidden key is still like an absent one.
RESET ROLE;
ALTER TABLE depots DROP CONSTRAINT depots_tenant_id_key;
ALTER POLICY own ON depots USING (tenant::text = current_setting('regress.tenant') OR name IS NULL);
SET ROLE regress_tenant;
EXPLAIN (COSTS OFF) SELECT name FROM depots WHERE id IN (1001, 1002);
CALL compare(1001, 7001, :list);
CALL compare(1002, 7002, :list);
CALL compare(1002, 9002, :list);
RESET ROLE;
ALTER POLICY own ON depots USING (tenant IN (SELECT generate_series(1, 9, 2)));
SET ROLE regress_tenant;
CALL compare(1002, 7002, :list);

-- Nor does a search tell the page of a hidden key, even if its neighbours are on the same one.
RESET ROLE;
SELECT indrelid AS keys FROM pg_index JOIN pg_class ON oid = indexrelid
WHERE relname = 'depots_pkey' AND relnamespace::regnamespace::text = 'gridindex_store' \gset
SELECT outcome(format('CLUSTER %s USING depots_pkey', :keys::regclass));
SET ROLE regress_tenant;
BEGIN;
SELECT pg_stat_get_xact_blocks_fetched(:keys) AS before \gset
SELECT id FROM depots WHERE id IN (1001, 1002);
SELECT pg_stat_get_xact_blocks_fetched(:keys) AS between \gset
SELECT id FROM depots WHERE id IN (1001, 7002);
SELECT :between - :before, pg_stat_get_xact_blocks_fetched(:keys) - :between;
SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation = :keys AND mode = 'SIReadLock';
COMMIT;

-- A role that may read every row has nothing to learn.
RESET ROLE;
ALTER POLICY own ON depots USING (current_setting('regress.tenant') = '2');
CREATE POLICY everyone ON depots FOR SELECT USING (true);
SET ROLE regress_tenant;
EXPLAIN (COSTS OFF) UPDATE depots SET name = NULL WHERE id = 7002;
RESET ROLE;
RESET default_transaction_isolation;

-- The cells get their own keys back at a refresh without row-level security.
CREATE VIEW cell_keys AS
SELECT count(*) FROM pg_inherits JOIN pg_index ON indrelid = inhrelid
WHERE inhparent = 'depots'::regclass AND indisunique;
SELECT FROM grid_refresh('depots');
TABLE cell_keys;
ALTER TABLE depots DISABLE ROW LEVEL SECURITY;
SELECT FROM grid_refresh('depots');
TABLE cell_keys;

DROP VIEW cell_keys;
DROP ROUTINE traces, compare;
DROP TABLE depots;
DROP ROLE regress_tenant;
