-- Under SERIALIZABLE, each kind of scan gives a plain table's rows while its predicate locks are promoted.
SET client_min_messages = warning;
SET jit = off;
SET gridindex.enable_join = off;
\pset format unaligned
\pset tuples_only on
SELECT setseed(0.16);

CREATE TABLE stalls (id int PRIMARY KEY, kind int, price int, code name, tags int[], label text, hits int,
                     geom geometry) WITH (fillfactor = 80);
INSERT INTO stalls
SELECT n, n % 20, n * 7919 % 6007, 'c' || n, ARRAY[n % 7], 'w' || n % 9, 0,
       ST_MakeLine(ST_Point(x, y), ST_Point(x + random(), y + random()))
FROM (SELECT n, 64 * random(), 64 * random() FROM generate_series(1, 6000) n) p (n, x, y);
CREATE TABLE stalls_plain AS TABLE stalls;
CREATE INDEX ON stalls USING gist (geom);
CREATE INDEX ON stalls (kind);
CREATE INDEX ON stalls (price);
CREATE INDEX ON stalls (code);
CREATE INDEX ON stalls USING gin (tags);
CREATE INDEX ON stalls USING brin ((id + 0));
CREATE INDEX ON stalls USING hash (label);
SELECT count(*) > 0 FROM grid_convert('stalls', 64);
SELECT word_index('stalls', 'label') IS NOT NULL;
CREATE VIEW booths AS SELECT id, geom FROM stalls_plain;
VACUUM ANALYZE stalls, stalls_plain;

-- Some pages stay all-visible.  The others get HOT chains, and dead and aborted versions.
SELECT format(change, name)
FROM unnest(ARRAY['stalls', 'stalls_plain']) name,
     unnest(ARRAY['UPDATE %s SET hits = hits + 1 WHERE id %% 150 = 0',
                  'UPDATE %s SET hits = hits + 1 WHERE id %% 300 = 0',
                  'UPDATE %s SET kind = 3, price = price + 7000 WHERE id %% 170 = 0',
                  'DELETE FROM %s WHERE id %% 190 = 0',
                  'BEGIN; UPDATE %s SET kind = 3, hits = -1 WHERE id %% 210 = 0; ROLLBACK']) change \gexec
SELECT grid_partition('booths', 8, 8) IS NOT NULL, grid_partition('stalls_plain', 8, 8, name => 'kiosks') IS NOT NULL;
SET default_transaction_isolation = serializable;

CREATE VIEW predicate_locks AS
SELECT locktype, relation::regclass FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'SIReadLock';

-- Whether the plan has a node, how many rows differ from the oracle's, and whether one of few locks is on the parent.
CREATE FUNCTION try(node text, query text, oracle text DEFAULT NULL, parent regclass DEFAULT 'stalls',
                    OUT is_planned boolean, OUT differences bigint, OUT is_promoted boolean)
LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    is_planned := plan ~ node;
    differences := differences(query, coalesce(oracle, replace(query, 'stalls', 'stalls_plain')));
    is_promoted := count(*) <= 64 AND bool_or(relation = parent) FROM predicate_locks;
END $$;

SELECT try('Seq Scan', 'SELECT * FROM stalls');
SELECT try('Sample Scan', 'SELECT * FROM stalls TABLESAMPLE bernoulli (100)');
SELECT try('GridScan', 'SELECT * FROM stalls WHERE geom && ST_MakeEnvelope(5, 5, 60, 50)');
SELECT try('by key', 'SELECT * FROM stalls WHERE id = ANY (ARRAY(SELECT generate_series(10, 6000, 70)))');
SELECT try('Function Scan', $$SELECT * FROM stalls_nearest('POINT(9 9)', 4000)$$,
           $$SELECT * FROM stalls_plain ORDER BY geom <-> 'POINT(9 9)' LIMIT 4000$$);
SELECT try('Function Scan', $$SELECT * FROM grid_verify('stalls')$$, $$SELECT '', '' WHERE false$$);
SELECT try('GridScan', 'SELECT * FROM booths_grid WHERE geom && ST_MakeEnvelope(5, 5, 60, 50)',
           'SELECT * FROM booths WHERE geom && ST_MakeEnvelope(5, 5, 60, 50)', 'booths_cells');
SELECT try('GridCells', 'SELECT id FROM kiosks_cells WHERE starts_x AND starts_y', 'SELECT id FROM booths', 'kiosks_cells');

SET enable_seqscan = off;
SELECT try('Tid Scan', $$SELECT id FROM stalls WHERE ctid = ANY (ARRAY(SELECT format('(0,%s)', generate_series(1, 99))::tid))$$,
           $$SELECT id FROM stalls WHERE ctid::text LIKE '(0,%'$$);
SELECT try('Tid Range Scan', $$SELECT * FROM stalls WHERE ctid > '(0,0)' AND kind + 0 = 3$$);
SELECT try('Index Only Scan', $$SELECT code FROM stalls WHERE code > 'c3'$$);
SELECT try('WordMatch', $$SELECT * FROM stalls WHERE stalls_matches(id, 'w3')$$, $$SELECT * FROM stalls_plain WHERE label = 'w3'$$);

SET enable_bitmapscan = off;
SELECT try('Index Scan', 'SELECT * FROM stalls WHERE kind IN (3, 10)');
SELECT try('Index Scan', $$SELECT * FROM stalls WHERE label = 'w3'$$);
SELECT try('Backward', 'SELECT * FROM stalls ORDER BY price DESC LIMIT 300');
SELECT try('One-Time Filter.*Index Scan', 'SELECT * FROM stalls WHERE kind = 3 AND (SELECT now() IS NOT NULL)');
SELECT try('Index Scan', 'SELECT k, (SELECT sum(hits) FROM stalls WHERE kind = k) FROM generate_series(0, 3) k');
SELECT try('by distance', $$SELECT * FROM stalls ORDER BY geom <-> 'POINT(9 9)' LIMIT 4000$$);

-- The index's order is by boxes, and a subquery in the filter leaves the reordering to the plan.
SELECT try('by distance', $$SELECT ARRAY(SELECT id FROM stalls WHERE kind <> (SELECT 1 WHERE id > 0)
                                         ORDER BY geom <-> ST_Point(x, 9) LIMIT 2000) FROM generate_series(9, 59, 25) x$$);
RESET enable_bitmapscan;

SET enable_indexscan = off;
SELECT try('Bitmap Heap Scan', 'SELECT * FROM stalls WHERE tags @> ARRAY[3]');
SELECT try('BitmapOr', 'SELECT * FROM stalls WHERE kind = 3 OR price < 100');
SELECT try('Bitmap Heap Scan', 'SELECT * FROM stalls WHERE id + 0 BETWEEN 100 AND 3000');
SELECT try('Bitmap Heap Scan', 'SELECT k, (SELECT sum(hits) FROM stalls WHERE kind = k) FROM generate_series(0, 3) k');
RESET enable_indexscan;

-- A write finds each row once, and the transaction then sees its own versions.
BEGIN;
UPDATE stalls SET kind = kind + 1, hits = hits + 1 WHERE kind BETWEEN 3 AND 5;
UPDATE stalls_plain SET kind = kind + 1, hits = hits + 1 WHERE kind BETWEEN 3 AND 5;
DECLARE cheap CURSOR FOR SELECT price FROM stalls WHERE price = 1912;
FETCH cheap;
DELETE FROM stalls WHERE CURRENT OF cheap;
DELETE FROM stalls_plain WHERE price = 1912;
SELECT try('Index', 'SELECT * FROM stalls WHERE kind < 7');
ROLLBACK;
RESET enable_seqscan;

-- Workers lock the parent too.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
BEGIN;
EXPLAIN (COSTS OFF) SELECT sum(hits) FROM stalls;
SELECT sum(hits) = (SELECT sum(hits) FROM stalls_plain) FROM stalls;
SELECT relation FROM predicate_locks WHERE relation::text NOT LIKE '%plain%';
COMMIT;
SET max_parallel_workers_per_gather = 0;

-- A few reads lock only rows and pages.  More of them lock cells, and not yet the table.
BEGIN;
SELECT count(*) FROM stalls WHERE id IN (1, 2);
SELECT count(*) > 0 FROM stalls WHERE geom && ST_MakeEnvelope(1, 1, 3, 3);
SELECT DISTINCT locktype FROM predicate_locks JOIN pg_inherits ON inhrelid = relation ORDER BY 1;
SELECT count(*) > 0 FROM stalls WHERE geom && ST_MakeEnvelope(1, 1, 17, 17);
SELECT bool_or(locktype = 'relation'), bool_or(relation = 'stalls'::regclass) FROM predicate_locks;
COMMIT;

-- The server plans a snapshot's small window, whose cells and indexes are then locked whole.
BEGIN;
SELECT count(*) > 0 FROM booths_grid WHERE geom && ST_MakeEnvelope(1, 1, 1.9, 9);
SELECT DISTINCT locktype FROM predicate_locks;
COMMIT;

RESET default_transaction_isolation;
DROP FUNCTION try;
DROP VIEW predicate_locks;
DROP TABLE stalls, stalls_plain CASCADE;
