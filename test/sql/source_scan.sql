-- A query on a table reads its grid, or passes over it, and has the rows of a twin without one.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA unnamed;
SET search_path = unnamed, public;
SELECT FROM setseed(0.16);
CREATE TABLE shapes (id int PRIMARY KEY, gone int, tag int, geom geometry, note text);
INSERT INTO shapes
SELECT n, 0, n % 1000,
       CASE WHEN n % 997 = 0 THEN NULL WHEN n % 991 = 0 THEN 'SRID=3857;POINT EMPTY'
            WHEN n % 3 = 0 THEN p WHEN n % 3 = 1 THEN ST_MakeLine(p, ST_Translate(p, random() * 9, random() * 9 - 4))
            ELSE ST_Buffer(p, random() * 3, 2) END,
       CASE WHEN n % 500 = 0 THEN (SELECT string_agg(md5(n || '.' || i), '') FROM generate_series(1, 300) i) END
FROM (SELECT n, ST_Point(floor(random() * 400) / 4, random() * 100, 3857) AS p FROM generate_series(1, 12000) n) s;
ALTER TABLE shapes DROP gone;
CREATE INDEX ON shapes USING gist (geom);
CREATE INDEX ON shapes (tag);
CREATE TABLE twin AS TABLE shapes;
SELECT grid_partition('shapes', 5, 4, extent => ST_MakeEnvelope(0, 0, 100, 100, 3857));
ANALYZE shapes, twin;

CREATE FUNCTION way(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
  scan jsonb;
BEGIN
  EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
  scan := jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "GridScan")');
  scan := coalesce(scan, jsonb_path_query_first(plan, 'strict $.** ? (@."Custom Plan Provider" == "GridCells")'));
  RETURN CASE WHEN scan IS NULL THEN 'plain plan' WHEN NOT scan ? 'Cells Read' THEN 'untold'
              WHEN scan->>'Parallel Aware' = 'true' THEN 'parallel' WHEN scan->'Cells Read' = '[]' THEN 'passed over' ELSE 'cells' END;
END $$;
CREATE FUNCTION compare(condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  query text := 'SELECT md5(string_agg(t::text, '''' ORDER BY t::text)) FROM %s t WHERE %s';
  actual text;
  expected text;
BEGIN
  EXECUTE format(query, 'shapes', condition) INTO actual;
  SET LOCAL gridindex.enable_join = off;
  EXECUTE format(query, 'twin', condition) INTO expected;
  RESET gridindex.enable_join;
  RETURN way(format(query, 'shapes', condition)) || CASE WHEN actual = expected THEN '' ELSE ', OTHER ROWS' END;
END $$;
\set window 'ST_Intersects(geom, ST_MakeEnvelope(10, 10, 70, 80, 3857))'

SELECT form, compare(format(form, shape)), count(*)
FROM unnest(ARRAY['geom && %s', 'ST_Intersects(geom, %s)', 'ST_Contains(%s, geom)',
                  'ST_CoveredBy(geom, %s)', 'ST_DWithin(%s, geom, 3)', 'ST_Intersects(geom, %s) AND id %% 7 = 0']) form,
     (SELECT format(CASE n % 2 WHEN 0 THEN 'ST_Expand(%s, %s)' ELSE 'ST_Buffer(%s, %s)' END,
                    format('ST_Point(%s, %s, 3857)', 5 * floor(random() * 20), 5 * floor(random() * 20)),
                    20 + 5 * n) AS shape
      FROM generate_series(1, 6) n) s
GROUP BY 1, 2 ORDER BY 1, 2;

-- An index that stops at a LIMIT keeps the query, however wide the window is.
SELECT way('SELECT * FROM shapes WHERE ST_DWithin(geom, ST_Point(50, 50, 3857), 45) ' || rest), rest
FROM unnest(ARRAY['ORDER BY geom <-> ST_Point(50, 50, 3857) LIMIT 50',
                  'ORDER BY geom <-> ST_Point(50, 50, 3857)', 'ORDER BY note LIMIT 1']) rest;
SELECT way('SELECT * FROM shapes WHERE ' || :'window' || ' ORDER BY id LIMIT ' || wanted), wanted
FROM unnest(ARRAY[1000, 12000]) wanted;

-- PostGIS tests none of the rows inside a rectangle or a polygon.
BEGIN;
SET LOCAL track_functions = 'all';
SELECT count(*) > 4000 FROM shapes WHERE :window;
SELECT count(*) > 4000 FROM shapes WHERE ST_Contains(ST_Buffer(ST_Point(50, 50, 3857), 45), geom);
SELECT coalesce(sum(calls), 0) < 100 FROM pg_stat_xact_user_functions WHERE funcname IN ('st_intersects', 'st_contains');
ROLLBACK;
SELECT compare('ST_Intersects(geom, (SELECT ST_Buffer(geom, 30) FROM twin WHERE id = 3))'),
       compare(:'window' || ' AND tag NOT IN (SELECT id FROM twin WHERE id % 3 = 0)');

-- Workers share the cells, or leave the table to one of them.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SELECT compare(:'window'), compare('geom && ST_MakeEnvelope(0, 0, 60, 60, 3857)');
SET LOCAL parallel_leader_participation = off;
SELECT compare(:'window');
SELECT grid_refresh('shapes');
SELECT compare(:'window');
ROLLBACK;

-- The table's own indexes keep what they do better, and all that needs the table's rows.
SELECT way(format('SELECT %s FROM shapes WHERE %s %s', output, :'window', rest)), output, rest
FROM (VALUES ('*', ''), ('*', 'AND id = 7'), ('*', 'AND tag = 7'),
             ('*', 'ORDER BY geom <-> ST_Point(50, 50, 3857) LIMIT 5'), ('ctid', ''), ('id', 'FOR SHARE')) v(output, rest);
SELECT way('SELECT * FROM shapes WHERE geom && ST_MakeEnvelope(10, 10, 10.1, 10.1, 3857)');
BEGIN; SET LOCAL gridindex.enable_pruning = off; SELECT compare(:'window'); ROLLBACK;
SELECT count(*) FROM shapes WHERE ST_Intersects(geom, ST_MakeEnvelope(10, 10, 70, 80, 4326));

-- Such a scan can be the first plan of a subquery that goes on in memory.
\set ECHO none
\i test/sql/probe_oracle.psql
\set ECHO all
DROP INDEX shapes_geom_idx;
SELECT way(query), pg_temp.check_probe(query)
FROM format('SELECT (SELECT sum(t.id) FROM shapes t WHERE t.geom && %s AND ST_Distance(t.geom, o.geom) < 2)
             FROM twin o WHERE o.id <= 3000', 'ST_MakeEnvelope(10, 10, 70, 80, 3857)') query;

-- On a table without GiST, the grid serves a window of any size, and a join's.
SET gridindex.enable_join = off;
SELECT way(query), differences(query, replace(query, 'shapes', 'twin'))
FROM unnest(ARRAY['SELECT o.id, t.id FROM twin o JOIN shapes t ON ST_Intersects(t.geom, o.geom) WHERE o.id <= 20',
                  'SELECT (SELECT sum(t.id) FROM shapes t WHERE t.geom && o.geom) FROM twin o WHERE o.id <= 20']) query;
RESET gridindex.enable_join;
SELECT compare('ST_DWithin(geom, ST_Point(10, 10, 3857), 0.3)');
CREATE INDEX ON shapes USING gist (geom);

-- A scan of all cells keeps none of them locked.
BEGIN;
SELECT way('SELECT * FROM shapes WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 100, 100, 3857))');
SELECT count(*) < 10 FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace = 'gridindex_store'::regnamespace;
COMMIT;

-- Writes show at once, also to a trigger that runs before the grid has them.
CREATE FUNCTION copy_and_compare() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO twin SELECT NEW.*;
  RAISE WARNING '%', compare(TG_ARGV[0]);
  RETURN NULL;
END $$;
CREATE TRIGGER "0 first" AFTER INSERT ON shapes FOR EACH ROW EXECUTE FUNCTION copy_and_compare(:'window');
INSERT INTO shapes VALUES (-1, 0, ST_Point(50, 50, 3857));
DROP TRIGGER "0 first" ON shapes;
BEGIN;
DELETE FROM shapes WHERE id % 5 = 0;
DELETE FROM twin WHERE id % 5 = 0;
SELECT compare(:'window');
ROLLBACK;

-- A cursor's row can be changed.
BEGIN;
DECLARE rows CURSOR FOR SELECT id FROM shapes WHERE :window;
FETCH rows \gset fetched_
DELETE FROM shapes WHERE CURRENT OF rows RETURNING id = :fetched_id;
ROLLBACK;

-- The cells stay as they are under a cursor, even one that has yet to open any.
\set VERBOSITY sqlstate
BEGIN;
DECLARE rows NO SCROLL CURSOR FOR SELECT id FROM shapes_grid WHERE :window;
DELETE FROM shapes WHERE id % 20 = 0;
SAVEPOINT declared;
SELECT grid_refresh('shapes');
ROLLBACK TO declared;
SELECT grid_partition('shapes', 2, 2, replace => true);
ROLLBACK TO declared;
MOVE ALL IN rows;
SELECT count(*) = :ROW_COUNT FROM twin WHERE :window;
CLOSE rows;
DECLARE rows NO SCROLL CURSOR FOR SELECT id FROM shapes_cells WHERE geom && (SELECT ST_Point(1, 1, 3857));
SELECT grid_refresh('shapes');
ROLLBACK;
\set VERBOSITY default

-- Policies and column privileges are the table's.
CREATE ROLE regress_unnamed;
GRANT USAGE ON SCHEMA unnamed TO regress_unnamed;
GRANT SELECT (id, geom) ON shapes TO regress_unnamed;
SET ROLE regress_unnamed;
SELECT way('SELECT id FROM shapes WHERE ' || :'window');
SELECT tag FROM shapes WHERE :window;
RESET ROLE;
BEGIN;
ALTER TABLE shapes ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON shapes USING (id < 0 OR id % 4000 = 9);
COMMIT;
BEGIN;
SET LOCAL ROLE regress_unnamed;
SELECT way('SELECT id FROM shapes WHERE ' || :'window');
SELECT array_agg(id ORDER BY id) AS seen FROM shapes WHERE :window AND 1 / (id < 0 OR id % 4000 = 9)::int = 1 \gset
SET LOCAL gridindex.enable_pruning = off;
SELECT array_agg(id ORDER BY id), array_agg(id ORDER BY id) = :'seen' FROM shapes WHERE :window;
RESET gridindex.enable_pruning;
DO $$
DECLARE
  plan jsonb;
BEGIN
  EXPLAIN (ANALYZE, FORMAT json) SELECT id FROM shapes WHERE geom && ST_MakeEnvelope(1, 1, 30, 30, 3857) INTO plan;
  RAISE WARNING 'rows removed: %', plan #> '{0,Plan,Rows Removed by Filter}';
END $$;
ROLLBACK;

-- A partitioned source, unless the server can leave out partitions.
CREATE TABLE years (year int, id int, geom geometry(Point, 4326)) PARTITION BY LIST (year);
CREATE TABLE year_1 PARTITION OF years FOR VALUES IN (1);
CREATE TABLE year_2 (geom geometry(Point, 4326), id int, year int);
ALTER TABLE years ATTACH PARTITION year_2 DEFAULT;
INSERT INTO years SELECT 1 + n % 2, n, ST_Point(random() * 60, random() * 60, 4326) FROM generate_series(1, 20000) n;
CREATE INDEX ON years USING gist (geom);
SELECT grid_partition('years', 8, 8);
VACUUM ANALYZE years;
CREATE FUNCTION unpruned(query text, OUT rows text) SET gridindex.enable_pruning = off LANGUAGE plpgsql AS
'BEGIN EXECUTE query INTO rows; END';
CREATE FUNCTION both_ways(relation text, condition text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  query text := format('SELECT md5(string_agg(t::text, '''' ORDER BY t::text)) FROM %s t WHERE %s', relation, condition);
  actual text;
BEGIN
  EXECUTE query INTO actual;
  RETURN way(query) || CASE WHEN actual = unpruned(query) THEN '' ELSE ', OTHER ROWS' END;
END $$;
\set square 'ST_Intersects(geom, ST_MakeEnvelope(5, 5, 25, 35, 4326))'
SELECT both_ways('years', :'square'), both_ways('years', :'square' || ' AND year = 2'),
       both_ways('years', $$ST_DWithin(geom::geography, 'POINT(30 50)', 3e5)$$);
BEGIN;
LOCK years_cells;
SELECT both_ways('years', :'square');
ROLLBACK;

-- No query keeps the cells locked, be it on the cells themselves or on a snapshot.
CREATE VIEW past AS TABLE years;
SELECT grid_partition('past', 8, 8);
BEGIN;
SELECT count(*) FROM years_grid WHERE id = 7;
SELECT count(*) FROM years_nearest('SRID=4326;POINT(1 1)', 20000);
SELECT count(size_bytes) FROM years_master;
SELECT count(*) FROM years_cells WHERE id = 7;
SELECT count(*) FROM past_grid WHERE id = 7;
SELECT count(*) FROM past_grid WHERE geom && ST_MakeEnvelope(0, 0, 60, 60);
SELECT count(*) < 10 FROM pg_locks JOIN pg_class c ON c.oid = relation
WHERE pid = pg_backend_pid() AND relnamespace = 'gridindex_store'::regnamespace;
COMMIT;
SELECT grid_partition('shapes', 8, 8, name => 'fine');
SELECT both_ways('fine_cells', :'window'), both_ways('fine_cells', 'tag = 7'), both_ways('fine_cells', 'cell_id = 7'),
       both_ways('past_grid', 'id < 900'), both_ways('past_grid', 'geom && ST_MakeEnvelope(3, 3, 55, 55)');
SELECT grid_drop('fine_cells');

-- A grid that has missed a write is passed over, also by a plan that was made before.
PREPARE counted AS SELECT count(*) FROM shapes WHERE :window;
SELECT way('EXECUTE counted');
ALTER EVENT TRIGGER gridindex_before_ddl DISABLE;
ALTER EVENT TRIGGER gridindex_after_ddl DISABLE;
ALTER TABLE shapes DISABLE TRIGGER ALL;
ALTER EVENT TRIGGER gridindex_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER gridindex_after_ddl ENABLE ALWAYS;
DELETE FROM shapes WHERE id % 5 = 0;
DELETE FROM twin WHERE id % 5 = 0;
SELECT way('EXECUTE counted'), compare(:'window');
SELECT grid_refresh('shapes');
SELECT way('EXECUTE counted'), compare(:'window');

DROP SCHEMA unnamed CASCADE;
DROP ROLE regress_unnamed;
