-- However a grid of many cells is read, few locks are held, and the rows are
-- those of the server's own plan over all cells.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA locking;
SET search_path = locking, public;
SET jit = off;
CREATE TABLE roads (id int PRIMARY KEY, tag int, geom geometry);
INSERT INTO roads
SELECT n, n % 7, CASE WHEN n % 500 = 0 THEN NULL WHEN n % 3 = 0 THEN ST_MakeLine(p, ST_Translate(p, 3, 2)) ELSE p END
FROM generate_series(1, 6000) n, ST_Point(n * 37 % 101, n * 53 % 103) p;
CREATE TABLE posts (LIKE roads INCLUDING INDEXES);
INSERT INTO posts TABLE roads;
CREATE INDEX ON posts (tag);
CREATE VIEW past AS TABLE roads;
CREATE TABLE few AS SELECT id, geom FROM roads WHERE id % 600 = 1;
SELECT FROM grid_partition('roads', 10, 10);
SELECT FROM grid_partition('past', 10, 10);
SELECT count(*) > 0 FROM grid_convert('posts', 100);
ANALYZE roads, posts, few;

CREATE FUNCTION held() RETURNS bigint
RETURN (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND relation >= 16384);

-- A query's rows, the most locks that it holds while it runs, and those that it leaves.
CREATE FUNCTION run(query text, prunes boolean, OUT rows text[], OUT most bigint, OUT locks bigint)
LANGUAGE plpgsql AS $$
DECLARE
    r record;
BEGIN
    PERFORM set_config('gridindex.enable_pruning', prunes::text, true),
            set_config('gridindex.enable_join', prunes::text, true);
    FOR r IN EXECUTE query LOOP
        rows := rows || r::text;
        IF prunes AND cardinality(rows) % 100 = 1 THEN
            most := greatest(most, held());
        END IF;
    END LOOP;
    locks := held();
    IF query !~ 'ORDER BY' THEN
        rows := ARRAY(SELECT unnest(rows) ORDER BY 1);
    END IF;
    RAISE SQLSTATE 'UNLCK';
EXCEPTION WHEN SQLSTATE 'UNLCK' THEN
END $$;

CREATE FUNCTION try(query text) RETURNS text
RETURN (SELECT coalesce(nullif(concat_ws(', ',
                   CASE WHEN ours.most > 56 THEN ours.most || ' LOCKS HELD' END,
                   CASE WHEN ours.locks > 24 THEN ours.locks || ' LOCKS LEFT' END,
                   CASE WHEN ours.rows IS DISTINCT FROM plain.rows THEN 'OTHER ROWS' END,
                   CASE WHEN plain.rows[1] IS NULL THEN 'NO ROWS' END), ''), 'ok')
        FROM run(query, true) ours, run(query, false) plain);

-- Each form on each of some relations, which take the place of "#".
CREATE FUNCTION try_all(relations text[], VARIADIC forms text[]) RETURNS SETOF text
BEGIN ATOMIC
    SELECT (SELECT string_agg(try(replace(form, '#', name)), ' / ') FROM unnest(relations) name) || ': ' || form
    FROM unnest(forms) form;
END;

-- The oracle does lock every cell.
SELECT name, locks > 200 FROM unnest('{roads_cells,past_grid,posts}'::text[]) name, run('TABLE ' || name, false);

\set wide 'ST_MakeEnvelope(5, 5, 95, 95)'
SELECT try_all('{roads,roads_cells,past_grid,past_cells,posts,posts_grid}',
    'SELECT t FROM # t',
    'SELECT * FROM # WHERE id = 7',
    'SELECT tag, count(*) FROM # GROUP BY 1',
    'SELECT id FROM # WHERE ST_Intersects(geom, ST_MakeEnvelope(5, 5, 95, 95))',
    'SELECT id FROM # WHERE geom && ST_MakeEnvelope(5, 5, 45, 45)',
    'SELECT id FROM # WHERE geom && (SELECT ST_MakeEnvelope(5, 5, 95, 95))',
    'SELECT id FROM # WHERE geom && ST_Point(37, 53) OR tag = 3',
    'SELECT id FROM # UNION ALL SELECT id FROM few',
    'SELECT id FROM (SELECT id, geom FROM # UNION ALL TABLE few) u WHERE geom && ST_MakeEnvelope(5, 5, 15, 95)',
    'SELECT id FROM (SELECT id, geom FROM # UNION ALL TABLE few) u ORDER BY geom <-> ST_Point(9, 9), id LIMIT 9',
    'SELECT a.id FROM # a JOIN # b USING (id)',
    'SELECT a.id, b.id FROM # a JOIN # b ON ST_Intersects(a.geom, b.geom) WHERE a.id < 50',
    'SELECT f.id, t.id FROM few f LEFT JOIN # t ON ST_DWithin(t.geom, f.geom, 2)',
    'SELECT (SELECT count(*) FROM # t WHERE t.geom && ST_Expand(f.geom, 2)) FROM few f',
    'SELECT d FROM few f, LATERAL (SELECT t.geom <-> f.geom AS d FROM # t ORDER BY 1 LIMIT 3) n',
    'SELECT id FROM # ORDER BY id LIMIT 3000',
    'SELECT id FROM # ORDER BY id DESC LIMIT 5 OFFSET 2500',
    'SELECT tag FROM # ORDER BY tag LIMIT 2000',
    'SELECT geom <-> ST_Point(50, 50) FROM # ORDER BY 1 LIMIT 4000',
    'SELECT min(id), max(id) FROM #',
    'SELECT id FROM # WHERE id % 1000 = 1 FOR UPDATE',
    'SELECT id FROM # WHERE geom && (SELECT ST_MakeEnvelope(5, 5, 15, 15)) FOR SHARE',
    'SELECT t.id FROM few f JOIN # t USING (id) WHERE t.id % 1000 = 1 FOR UPDATE OF f',
    'UPDATE few f SET geom = t.geom FROM # t WHERE t.id = f.id AND t.id % 1000 = 1 RETURNING f.id');

SELECT try_all('{roads_cells,posts,posts_grid}', 'SELECT id FROM # ORDER BY id LIMIT 3 FOR UPDATE SKIP LOCKED');

-- A merge that is started again, and whose cells are read in several batches.
SET enable_sort = off;
SELECT try_all('{roads_cells,posts}',
    'SELECT (SELECT sum(id) FROM (SELECT id FROM # WHERE id > f.id ORDER BY id LIMIT 4000) t) FROM few f',
    'SELECT (SELECT sum(d) FROM (SELECT t.geom <-> f.geom AS d FROM # t ORDER BY 1 LIMIT 3000) t) FROM few f',
    'SELECT count(*), sum(id) FROM (SELECT id FROM (SELECT * FROM # ORDER BY tag LIMIT 99999) t) t');
RESET enable_sort;

-- What only a table has.
SELECT try_all('{roads_cells,past_cells,posts}',
    'SELECT tableoid, ctid, xmin, id FROM #',
    'SELECT tableoid, ctid FROM # WHERE geom && ST_MakeEnvelope(5, 5, 95, 95)',
    'SELECT tableoid, ctid FROM # WHERE ST_DWithin(geom, (SELECT ST_Point(20, 20)), 9)',
    'SELECT t.ctid FROM few f JOIN # t ON t.geom && f.geom',
    'SELECT tableoid, id FROM # WHERE ctid = ''(0,2)''',
    'SELECT tableoid, ctid FROM # ORDER BY id, 1 LIMIT 900',
    'SELECT id FROM # TABLESAMPLE bernoulli (20) REPEATABLE (4)',
    'SELECT id FROM # TABLESAMPLE system (100)');

-- A subquery is hashed once and not for each cell, so a volatile one has one result.
CREATE SEQUENCE runs;
CREATE FUNCTION count_runs(relation text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint := nextval('runs');
BEGIN
    EXECUTE format('SELECT count(*) FROM %s WHERE id NOT IN (SELECT nextval(''runs''))', relation);
    RETURN currval('runs') - before;
END $$;
SELECT count_runs('roads_cells'), count_runs('past_grid'), count_runs('posts');
SELECT try_all('{roads_cells,past_grid,posts}',
    'SELECT t FROM # t WHERE id NOT IN (SELECT id FROM few) AND tag = 3',
    'SELECT id FROM # WHERE tag NOT IN (SELECT id FROM few) ORDER BY id LIMIT 900',
    'SELECT (SELECT count(*) FROM # WHERE id NOT IN (SELECT id FROM few WHERE id < f.id)) FROM few f',
    'SELECT x FROM few f LEFT JOIN (SELECT id, coalesce(7 / tag, 0) AS x FROM # '
    'WHERE tag NOT IN (SELECT id - 1 FROM few)) t USING (id)');

-- A sample stays the same while a nested loop reads it again.
SET enable_material = off;
SELECT count(DISTINCT n) FROM (SELECT count(t) AS n FROM few f LEFT JOIN roads_cells t TABLESAMPLE bernoulli (50) ON true
                               GROUP BY f.id) counts;
RESET enable_material;

SELECT try_all('{roads_cells}',
    'SELECT id FROM # WHERE cell_id = 7',
    'SELECT id FROM # WHERE cell_id BETWEEN 5 AND 90',
    'SELECT id FROM # WHERE cell_id = ANY (ARRAY(SELECT generate_series(0, 99, 2)))',
    'SELECT id FROM # WHERE cell_id = 0 OR cell_id > 95 OR tag = 1',
    'SELECT id FROM # WHERE cell_id <> 9 AND 100 / (cell_id - 9) > 2',
    'SELECT id FROM # WHERE CASE tag WHEN cell_id THEN true END',
    'SELECT id FROM # JOIN roads_master USING (cell_id) WHERE record_count > 60',
    'SELECT (SELECT count(*) FROM # c WHERE c.cell_id = m.cell_id) FROM roads_master m');

-- Conditions still spare the other cells.
CREATE FUNCTION cells_read(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "GridCells")."Cells Read"');
END $$;
SELECT cells_read('SELECT FROM roads_cells WHERE cell_id = 7 OR cell_id > (SELECT 98)'),
       cells_read('SELECT FROM (TABLE roads_cells UNION ALL TABLE roads_cells) u WHERE cell_id IN (3, 5)'),
       jsonb_array_length(cells_read('SELECT ctid FROM posts WHERE geom && (SELECT ST_Point(37, 53))')) < 9;

-- Small windows do not add up within a transaction.
BEGIN;
SELECT name, sum(differences(format(query, name, x, y), format(query, 'roads', x, y)))
FROM unnest('{past_grid,posts}'::text[]) name, generate_series(5, 95, 15) x, generate_series(5, 95, 15) y,
     concat('SELECT id FROM %s WHERE ST_DWithin(geom, ST_Point(%s, %s), 3)') query
GROUP BY 1 ORDER BY 1;
SELECT held() <= 48;
COMMIT;

-- Nor do the cells that repeated scans keep open, by key or by window.
BEGIN;
DECLARE many CURSOR FOR
SELECT (SELECT max(tag) FROM posts WHERE id BETWEEN r.id AND r.id + 1),
       (SELECT min(tag) FROM posts WHERE id BETWEEN r.id AND r.id + 2),
       (SELECT count(*) FROM posts WHERE geom && r.geom),
       (SELECT count(*) FROM past_grid WHERE geom && r.geom)
FROM roads r;
MOVE 200 IN many;
SELECT held() BETWEEN 42 AND 72;
CLOSE many;
SELECT held() <= 24;
COMMIT;

-- Generic plans, parallel workers, cursors and COPY.
SET plan_cache_mode = force_generic_plan;
PREPARE by_cell (int) AS SELECT id FROM roads_cells WHERE cell_id > $1;
PREPARE by_window (geometry) AS SELECT tableoid, ctid FROM posts WHERE geom && $1;
BEGIN;
CREATE TABLE got_cells AS EXECUTE by_cell(40);
CREATE TABLE got_window (cell, place) AS EXECUTE by_window(:wide);
DECLARE back SCROLL CURSOR FOR SELECT ctid FROM roads_cells;
MOVE 5000 IN back;
MOVE BACKWARD 4000 IN back;
COPY (SELECT count(xmin) FROM posts) TO stdout;
SELECT held() <= 24;
SET LOCAL gridindex.enable_pruning = off;
SELECT differences('TABLE got_cells', 'SELECT id FROM roads_cells WHERE cell_id > 40'),
       differences('TABLE got_window', 'SELECT tableoid, ctid FROM posts WHERE geom && ' || :'wide');
ROLLBACK;
RESET plan_cache_mode;
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT count(*) AS copies FROM roads_cells WHERE cell_id > 40 \gset
SELECT held() <= 24, :copies = sum(record_count) FROM roads_master WHERE cell_id > 40;
COMMIT;

-- The functions that read every cell.
CREATE FUNCTION distances(relation text) RETURNS SETOF float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'SELECT geom <-> ST_Point(20, 50) FROM ' || relation;
END $$;
SELECT try_all('{roads,past_grid,posts}',
    'SELECT count(*) FROM grid_verify(''#'')',
    'SELECT md5(grid_plot(''#'')::text)',
    'SELECT * FROM grid_extent(''#'')');
SELECT try_all('{roads,past,posts}',
    'SELECT * FROM #_master',
    'SELECT count(*) FROM #_nearest(ST_Point(50, 50), 5000)');
SELECT name, k, ARRAY(SELECT d FROM distances(format('%s_nearest(ST_Point(20, 50), %s)', name, k)) d) =
                ARRAY(SELECT geom <-> ST_Point(20, 50) FROM roads ORDER BY 1 LIMIT k)
FROM unnest('{roads,posts}'::text[]) name, unnest('{3000,9999}'::int[]) k;
SELECT try('SELECT ST_EstimatedExtent(''locking'', ''posts'', ''geom'')');

-- A write to another table lets go of the cells when it ends.
BEGIN;
UPDATE few f SET id = t.id FROM posts t WHERE t.id + 0 = f.id;
SELECT held() <= 24;
ROLLBACK;

-- A row is locked in its own cell, which alone stays locked beside the first.
BEGIN;
SELECT id FROM posts WHERE id % 2000 = 1 ORDER BY id + 0 FOR UPDATE;
SELECT array_agg(id ORDER BY id) FROM posts WHERE xmax = pg_current_xact_id()::xid;
SELECT count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation
WHERE pid = pg_backend_pid() AND inhparent = 'posts'::regclass AND mode = 'RowShareLock';
SELECT count(*) FILTER (WHERE a = b) FROM (SELECT random() a, random() b FROM posts WHERE id % 2000 = 1 FOR UPDATE) r;
COMMIT;

-- A SERIALIZABLE query on a table takes no predicate lock on each cell, even with an older plan.
CREATE TABLE spots AS SELECT n AS id, repeat('x', 200) AS filler, ST_Point(n % 80, n / 80) AS geom FROM generate_series(0, 6399) n;
CREATE INDEX ON spots USING gist (geom);
SELECT FROM grid_partition('spots', 10, 10);
ANALYZE spots;
PREPARE in_window AS SELECT count(*) FROM spots WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 59, 59));
EXECUTE in_window;
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE in_window;
SELECT count(*) FROM spots_grid WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 59, 59));
SELECT DISTINCT relation::regclass::text FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND mode = 'SIReadLock' AND relname LIKE 'spots%' ORDER BY 1;
COMMIT;

-- The cells table has good estimates, whether the server plans each cell or one for all.
CREATE FUNCTION estimate(query text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT json) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan' -> 'Plan Rows';
END $$;
SELECT FROM grid_partition('spots', 2, 2, name => 'quarters');
SELECT estimate(format('SELECT FROM %s WHERE geom && ST_MakeEnvelope(0, 0, 59, 59)', name)) BETWEEN 1800 AND 7200
FROM unnest('{spots_cells,quarters_cells}'::text[]) name;

-- A cursor keeps the index that it is going to search.
BEGIN;
SET LOCAL enable_seqscan = off;
DECLARE by_tag CURSOR FOR SELECT id FROM posts WHERE tag = 3;
\set VERBOSITY sqlstate
DROP INDEX posts_tag_idx;
\set VERBOSITY default
ROLLBACK;

-- What is known of the first cell alone says nothing about the others.
BEGIN;
UPDATE posts SET tag = NULL WHERE id = 7;
DO $$ BEGIN
    IF current_setting('server_version_num')::int >= 180000 THEN
        EXECUTE 'ALTER TABLE posts ADD CONSTRAINT tagged NOT NULL tag NOT VALID';
        ALTER TABLE posts_cell_0 VALIDATE CONSTRAINT tagged;
    END IF;
END $$;
SELECT id FROM posts WHERE tag IS NULL;
ROLLBACK;

-- Cells that come after a column was dropped are like the others.
SELECT FROM grid_drop('past');
ALTER TABLE roads DROP tag CASCADE;
SELECT FROM grid_partition('roads', 11, 10, replace => true);
SELECT try('SELECT ctid, * FROM roads_cells');

-- So are those that come after a concurrent refresh has put an added column in its place.
ALTER TABLE roads ADD lanes int DEFAULT 2;
CALL grid_refresh_concurrently('roads_grid');
SELECT FROM grid_partition('roads', 12, 10, replace => true);
SELECT try('SELECT id, lanes FROM roads_cells'), array_agg(DISTINCT lanes) FROM roads_cells;
SELECT count(*) FROM grid_verify('roads');

DROP SCHEMA locking CASCADE;
