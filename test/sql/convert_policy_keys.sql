-- Under row-level security, a statement by key reads only the rows that it may see.
SET client_min_messages = warning;
SET jit = off;
\pset format unaligned
\pset tuples_only on

CREATE ROLE regress_farmer;
CREATE ROLE regress_landlord;
GRANT CREATE ON SCHEMA public TO regress_landlord;
SET ROLE regress_landlord;
CREATE DOMAIN farm_kind AS int NOT NULL;
CREATE TABLE plain_farms (
    id int PRIMARY KEY, gone int, tenant int, holder text, deleted boolean, kind farm_kind, remark text,
    hits int DEFAULT 0, twice int GENERATED ALWAYS AS (2 * tenant) STORED, geom geometry(Point));
INSERT INTO plain_farms (id, tenant, holder, deleted, kind, remark, geom)
SELECT n, n % 2, CASE n % 2 WHEN 1 THEN 'regress_farmer' END, n % 2 = 0, n % 2,
       CASE n % 2 WHEN 1 THEN '1' ELSE 'no number' END, ST_Point(n, n)
FROM generate_series(1, 8000) n;
CREATE TABLE farms (LIKE plain_farms INCLUDING ALL);
INSERT INTO farms (id, tenant, holder, deleted, kind, remark, geom)
SELECT id, tenant, holder, deleted, kind, remark, geom FROM plain_farms;
CREATE TABLE members AS SELECT 'regress_farmer'::name AS member, 1 AS tenant;
GRANT ALL ON farms, plain_farms, members TO regress_farmer;

CREATE PROCEDURE on_both(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format(command, 'farms');
    EXECUTE format(command, 'plain_farms');
END $$;
CALL on_both('ALTER TABLE %s DROP gone, ENABLE ROW LEVEL SECURITY');
CALL on_both('CREATE POLICY own ON %s USING (tenant = 1)');
SELECT count(*) > 0 FROM grid_convert('farms', 4);
ANALYZE farms, plain_farms, members;
RESET ROLE;
SET regress.tenant = 1;

CREATE FUNCTION keys_table() RETURNS regclass LANGUAGE sql AS $$
    SELECT indrelid FROM pg_index JOIN pg_class ON oid = indexrelid
    WHERE relname = 'farms_pkey' AND relnamespace::regnamespace::text = 'gridindex_store'
$$;
CREATE VIEW stored AS SELECT columns_of(keys_table());
TABLE stored;

-- Does each page of the keys, but the last, have some of every cell?
CREATE FUNCTION is_shuffled(OUT yes boolean) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT count(*) <= 1 FROM (SELECT FROM %s GROUP BY (ctid::text::point)[0]
                                               HAVING count(DISTINCT gridindex_cell) < 4) p', keys_table()) INTO yes;
END $$;
SELECT is_shuffled();

-- For each cell, the scans and the rows that this session has read so far.
CREATE VIEW work_done AS
SELECT inhrelid AS cell, sum(pg_stat_get_xact_numscans(relid)) AS scans,
       sum(pg_stat_get_xact_tuples_returned(relid)) AS tuples
FROM pg_inherits, LATERAL (SELECT inhrelid UNION SELECT indexrelid FROM pg_index WHERE indrelid = inhrelid) r (relid)
WHERE inhparent = to_regclass('farms') GROUP BY 1;

-- What a statement returns to the farmer.  It is undone.
CREATE FUNCTION answer(statement text, OUT answer text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL ROLE regress_farmer;
    IF statement ~ '^MERGE' THEN
        EXECUTE statement;
        GET DIAGNOSTICS answer = ROW_COUNT;
    ELSE
        EXECUTE format('WITH s AS (%s) SELECT array_agg(s ORDER BY s::text)::text FROM s', statement) INTO answer;
    END IF;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;

-- The same, with the number of cells that it searched and whether it read any of them whole.
CREATE FUNCTION try(form text, OUT answer text, OUT cells bigint, OUT reads_whole boolean) LANGUAGE plpgsql AS $$
DECLARE
    earlier work_done[] := ARRAY(SELECT w FROM work_done w);
BEGIN
    answer := answer(format(form, 'farms'));
    SELECT count(*) FILTER (WHERE w.scans > e.scans), sum(w.tuples - e.tuples) > 100 INTO cells, reads_whole
    FROM work_done w JOIN unnest(earlier) e USING (cell);
    IF answer IS DISTINCT FROM answer(format(form, 'plain_farms')) THEN
        answer := 'unlike the plain table: ' || coalesce(answer, 'nothing');
    END IF;
END $$;

-- Odd keys are visible, and each 2,000 keys are in another cell.
CREATE TABLE forms (form text, cells int);
INSERT INTO forms VALUES
    ('SELECT id, remark FROM %s WHERE id = 7001', 1),
    ('SELECT id FROM %s WHERE id = 7002', 0),
    ('SELECT id FROM %s WHERE id = 9001', 0),
    ('SELECT id FROM %s WHERE id = 7001 AND id IS NOT NULL AND hits = 0', 1),
    ('SELECT id FROM %s WHERE id IN (1001, 1002, 3002, 7001)', 2),
    ('SELECT id FROM %s WHERE id BETWEEN 7001 AND 7006 ORDER BY id DESC LIMIT 2', 1),
    ('SELECT id FROM %s ORDER BY id LIMIT 3', 1),
    ('SELECT id FROM %s WHERE id < 7002 AND hits = 0 ORDER BY id DESC LIMIT 3', 1),
    ('SELECT min(id), max(id) FROM %s', 2),
    ('SELECT n, id FROM (VALUES (1001), (3002), (7001)) v (n) LEFT JOIN %s ON id = n', 2),
    ('SELECT (SELECT remark FROM %s WHERE id = n) FROM generate_series(7001, 7004) n', 1),
    ('SELECT n, x FROM (VALUES (7001), (3002)) v (n)
      LEFT JOIN (SELECT id, coalesce(hits, 5) AS x FROM %s) f ON id = n', 1),
    ('SELECT id FROM (TABLE %1$s UNION ALL TABLE %1$s) u WHERE id = 7001', 1),
    ('SELECT id FROM %s WHERE id IN (3002, 7001) FOR UPDATE', 1),
    ('UPDATE %s SET hits = hits + 1 WHERE id IN (3002, 7001) RETURNING id, hits', 1),
    ('UPDATE %s SET hits = n FROM (VALUES (3002), (7001)) v (n) WHERE id = n RETURNING id, hits', 1),
    ('SELECT id FROM (SELECT id FROM %s UNION ALL SELECT 1) u WHERE id = 7001 AND now() IS NULL', 0),
    ('DELETE FROM %s WHERE id = 7001 AND now() IS NULL RETURNING id', 0),
    ('DELETE FROM %s WHERE id IN (3002, 7001) RETURNING id', 1),
    ('MERGE INTO %s USING (VALUES (3002), (7001)) v (n) ON id = n WHEN MATCHED THEN DELETE', 1);
SELECT tried.* FROM forms, try(form) tried;

-- How the forms fare under the present policies, or under this one.
CREATE FUNCTION verdict(policy text DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF policy IS NOT NULL THEN
        CALL on_both('ALTER POLICY own ON %1$s USING (' || policy || ')');
    END IF;
    RETURN (SELECT CASE WHEN bool_or(answer ~ '^unlike') THEN string_agg(answer, E'\n')
                        WHEN bool_and(reads_whole OR t.cells = 0) AND bool_or(reads_whole) THEN 'reads whole cells'
                        ELSE coalesce(string_agg(form, E'\n') FILTER (WHERE reads_whole OR t.cells <> f.cells), 'by key') END
            FROM forms f, try(form) t);
END $$;

CREATE FUNCTION stable_tenants() RETURNS int[] STABLE LANGUAGE plpgsql AS 'BEGIN RETURN ARRAY[1, 5]; END';
CREATE FUNCTION volatile_tenant() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
SELECT policy, verdict(policy) FROM unnest(ARRAY[
    $$tenant = current_setting('regress.tenant')::int$$,
    $$tenant::text = current_setting('regress.tenant')$$,
    $$tenant = ANY (stable_tenants())$$,
    $$tenant = (SELECT volatile_tenant())$$,
    $$tenant = (SELECT tenant FROM members WHERE member = current_user)$$,
    $$tenant IN (SELECT tenant FROM members WHERE member = current_user)$$,
    $$EXISTS (SELECT FROM members m WHERE m.tenant <= %1$s.tenant)$$,
    $$EXISTS (SELECT FROM members m WHERE m.tenant = %1$s.tenant)$$,
    $$holder = current_user$$,
    $$tenant < 5 AND NOT deleted$$,
    $$twice = 2 OR holder = 'nobody'$$,
    $$id %% 2 = 1$$,
    $$tenant = 1 AND current_setting('regress.tenant') = '1'$$,
    $$remark::int = 1 AND kind = 1$$,
    $$tenant = volatile_tenant()$$,
    $$tenant IN (SELECT volatile_tenant())$$,
    $$ST_X(geom)::int %% 2 = 1$$,
    $$to_jsonb(%1$s) ->> 'tenant' = '1'$$,
    $$tenant = 1 AND tableoid <> 0$$]) policy;

-- Several policies come in the server's order, which here spares the cast its error.
CALL on_both('CREATE POLICY numbered ON %s AS RESTRICTIVE USING (remark::int = 1)');
SELECT verdict('kind = 1');
CALL on_both('DROP POLICY numbered ON %s');
CALL on_both('CREATE POLICY held ON %s USING (holder = current_user AND id > 4000)');
SELECT verdict('tenant = 1 AND id <= 4000');
CALL on_both('DROP POLICY held ON %s');

-- A policy's function meets no other row than it does in the plain table.
CREATE FUNCTION told(id int) RETURNS boolean STABLE LANGUAGE plpgsql AS $$
BEGIN RAISE WARNING 'tests %', id; RETURN id % 2 = 1; END $$;
CALL on_both('ALTER POLICY own ON %s USING (told(id))');
DELETE FROM farms WHERE id = 5001;
DELETE FROM plain_farms WHERE id = 5001;
SELECT answer('SELECT id FROM farms WHERE id IN (1001, 1002, 5001, 9001)');
SELECT answer('SELECT id FROM plain_farms WHERE id IN (1001, 1002, 5001, 9001)');

-- The plan for cell 0 serves even if that has a constraint of its own.
ALTER TABLE farms_cell_0 ADD CONSTRAINT is_empty CHECK (id < 0);
SELECT verdict('tenant = 1');
ALTER TABLE farms_cell_0 DROP CONSTRAINT is_empty;

-- A policy for writes alone hides a row from those.
CALL on_both('CREATE POLICY far ON %s AS RESTRICTIVE FOR UPDATE USING (hits > 0)');
SELECT * FROM try('SELECT id FROM %s WHERE id = 7001');
SELECT * FROM try('UPDATE %s SET hits = 1 WHERE id = 7001 RETURNING id');
CALL on_both('DROP POLICY far ON %s');

-- Columns that no policy names any more go at the next refresh.
TABLE stored;
SELECT FROM grid_refresh('farms');
TABLE stored;

-- A cached plan follows updates of a policy's column, and a policy on another one.
SET plan_cache_mode = force_generic_plan;
SET ROLE regress_farmer;
PREPARE look (int) AS SELECT count(*) FROM farms WHERE id = $1;
EXECUTE look(5002);
RESET ROLE;
CALL on_both('UPDATE %s SET tenant = 1 WHERE id = 5002');
SET ROLE regress_farmer;
EXECUTE look(5002);
RESET ROLE;
SELECT verdict('NOT deleted');
SET ROLE regress_farmer;
EXECUTE look(5002);
EXECUTE look(5003);
RESET ROLE;
DEALLOCATE look;
RESET plan_cache_mode;

-- So does a generated column.
SELECT verdict('twice = 2');
CALL on_both('UPDATE %s SET tenant = 1 WHERE id = 5004');
SELECT * FROM try('SELECT id FROM %s WHERE id = 5004');

-- A value can be too large for any index, and for a page.
CALL on_both($$UPDATE %s SET remark = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)
               WHERE id IN (5005, 5006)$$);
CALL on_both('ALTER POLICY own ON %s USING (length(remark) = 64000)');
CALL on_both('UPDATE %s SET remark = reverse(remark) WHERE id = 5005');
CALL on_both('UPDATE %s SET geom = ST_Point(1, 1) WHERE id = 5005');
CALL on_both('UPDATE %s SET remark = NULL WHERE id = 5006');
SELECT * FROM try('SELECT id, md5(remark) FROM %s WHERE id IN (5005, 5006, 7001)');
SELECT * FROM grid_verify('farms');

-- The column can be renamed.  Without its policy, it can be retyped or dropped.
SELECT verdict('tenant = 1');
CALL on_both('ALTER TABLE %s RENAME tenant TO lessee');
SELECT verdict(), * FROM stored;
SELECT verdict('kind = 1');
CALL on_both('ALTER POLICY own ON %s USING (true)');
CALL on_both('ALTER TABLE %s ALTER kind TYPE bigint USING 1 - kind');
ANALYZE farms;
SELECT verdict('kind = 0');
TABLE stored;
CALL on_both('ALTER TABLE %s DROP kind CASCADE');
TABLE stored;
CREATE TYPE tenure AS ENUM ('let', 'own');
CALL on_both($$ALTER TABLE %s ADD tenure tenure DEFAULT 'let'$$);
CALL on_both($$CREATE POLICY own ON %s USING (tenure = 'let' AND NOT deleted)$$);
ANALYZE farms;
SELECT verdict(), * FROM stored;
DROP TYPE tenure CASCADE;
CALL on_both('DELETE FROM %s WHERE id = 5007');
SELECT * FROM grid_verify('farms');

-- Without row-level security, the keys have nothing for the policies.
CALL on_both('ALTER TABLE %s DISABLE ROW LEVEL SECURITY');
CALL on_both('CREATE POLICY own ON %s USING (holder = current_user)');
SELECT FROM grid_refresh('farms');
SELECT is_shuffled(), * FROM stored;
CALL on_both('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
SELECT verdict(), is_shuffled(), * FROM stored;

-- A policy that needs no new column leaves the keys as they are.
SELECT pg_relation_filenode(keys_table()) AS file \gset
CALL on_both('DROP POLICY own ON %s');
CALL on_both('CREATE POLICY own ON %s USING (holder = session_user OR id > 0)');
SELECT pg_relation_filenode(keys_table()) = :file;

-- A policy that was made behind our back is slow until the next refresh.
ALTER EVENT TRIGGER gridindex_after_ddl DISABLE;
SELECT verdict('NOT deleted');
ALTER EVENT TRIGGER gridindex_after_ddl ENABLE ALWAYS;
SELECT FROM grid_refresh('farms');
SELECT verdict();

-- A split takes the columns along.
SELECT grid_split('farms', 3);
SELECT verdict(), (SELECT count(*) FROM grid_verify('farms')), is_shuffled();

-- Neither the keys nor their statistics are for the farmer, even with pg_read_all_data.
SELECT outcome(format('ANALYZE %s', keys_table()));
CREATE VIEW key_statistics WITH (security_invoker) AS
SELECT count(*) FROM pg_stats WHERE format('%I.%I', schemaname, tablename) = keys_table()::text;
GRANT SELECT ON key_statistics TO regress_farmer;
TABLE key_statistics;
SET ROLE regress_farmer;
SELECT state_of(format('TABLE %s', keys_table())), * FROM key_statistics;
RESET ROLE;
GRANT pg_read_all_data TO regress_farmer;
SET ROLE regress_farmer;
SELECT state_of(format('TABLE %s', keys_table())), * FROM key_statistics;
RESET ROLE;

SELECT FROM grid_revert('farms');
SELECT differences('TABLE farms', 'TABLE plain_farms');

-- A key may be a unique constraint with nulls, which many rows can share.
DROP TABLE farms, plain_farms;
CREATE TABLE plain_farms AS
SELECT n / 4 AS plot, nullif(n % 4 / 2 * n, 0) AS part, n % 2 AS tenant, ST_Point(n, n) AS geom
FROM generate_series(1, 8000) n;
CREATE TABLE farms AS TABLE plain_farms;
CALL on_both('ALTER TABLE %s ADD UNIQUE (plot, part), ENABLE ROW LEVEL SECURITY');
SELECT count(*) > 0 FROM grid_convert('farms', 4);
CALL on_both('CREATE POLICY own ON %s USING (tenant = 1)');
CALL on_both('UPDATE %s SET tenant = 1 WHERE plot = 1500');
CALL on_both('DELETE FROM %s WHERE plot = 1501');
SELECT * FROM try('SELECT part FROM %s WHERE plot = 1500 AND part = 6002');
SELECT * FROM try('SELECT part FROM %s WHERE plot = 1500');
SELECT * FROM grid_verify('farms');

DROP TABLE farms, plain_farms, members, forms;
DROP VIEW stored, key_statistics;
DROP ROUTINE on_both, keys_table, is_shuffled, answer, try, verdict, stable_tenants, volatile_tenant, told;
DROP VIEW work_done;
DROP OWNED BY regress_farmer, regress_landlord;
DROP ROLE regress_farmer, regress_landlord;
