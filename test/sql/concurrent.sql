-- Concurrent refreshes, as one connection sees them.  The isolation test of the
-- same kind and 117_concurrent.pl add the others.
SET client_min_messages = warning;
CREATE SCHEMA concurrent;
SET search_path = concurrent, public;

CREATE TABLE roads (id int PRIMARY KEY, name text, geom geometry);
CREATE FUNCTION add_roads(first int, last int, x float8) RETURNS void LANGUAGE sql AS $$
    INSERT INTO roads
    SELECT i, 'road ' || i % 10, ST_Point(x + i * 7 % 701 / 100.0, i * 11 % 401 / 100.0, 4326)
    FROM generate_series(first, last) i
$$;
CREATE VIEW status AS
SELECT g.state, cell_count, x2, row_count, advice IS NOT NULL AS advised, check_grid('roads'),
       w.state AS word_state, doc_count, (SELECT count(*) FROM word_verify('roads')) AS word_problems
FROM grid_tables g, word_indexes w WHERE grid_name = 'concurrent.roads' AND index_name = grid_name;

-- What is stored for this schema's tables.
CREATE VIEW stored AS
SELECT c.oid, c.relname FROM pg_class c
WHERE relnamespace = 'gridindex_store'::regnamespace AND relname ~ '^(roads|few|gridindex_old)_';
CREATE TABLE others AS TABLE stored;

-- The first refresh fills them, and gives the master its SRID.
SELECT add_roads(1, 1000, 0);
SELECT grid_partition('roads', 7, 4, with_data => false), word_index('roads', 'name', with_data => false);
CALL grid_refresh_concurrently('roads');
CALL word_refresh_concurrently('roads');
TABLE status;
SELECT DISTINCT ST_SRID(geom) FROM roads_master;

-- Later ones replace the tables, and keep their names and what users have added.
CREATE VIEW lanes AS SELECT id FROM roads_cells WHERE cell_id = 1;
CREATE VIEW common AS SELECT word FROM roads_words WHERE doc_count > 100;
CREATE INDEX roads_by_name ON roads_cells (name);
COMMENT ON TABLE roads_cells IS 'mine';
CREATE ROLE regress_concurrent;
GRANT USAGE ON SCHEMA concurrent TO regress_concurrent;
GRANT SELECT ON roads TO regress_concurrent;
CREATE TABLE before AS SELECT * FROM stored WHERE relname !~ 'name_idx';
CALL grid_refresh_concurrently('roads_grid');
CALL word_refresh_concurrently('roads_words');
TABLE status;
SELECT differences('SELECT relname FROM before', $$SELECT relname FROM stored WHERE relname !~ 'name_idx'$$) AS renamed,
       (SELECT count(*) FROM (TABLE before INTERSECT TABLE stored EXCEPT TABLE others) kept) AS kept,
       (SELECT count(*) FROM pg_partition_tree('roads_by_name') WHERE isleaf) AS indexed_cells,
       obj_description('roads_cells'::regclass),
       (SELECT count(*) FROM pg_stats WHERE tablename = 'roads_cells' AND schemaname = 'concurrent') AS statistics;
SET enable_seqscan = off;
SELECT count(*) FROM roads_cells WHERE name = 'road 3';
RESET enable_seqscan;
SET ROLE regress_concurrent;
SELECT count(*) FROM roads_cells;
CALL grid_refresh_concurrently('roads');
RESET ROLE;
SELECT (SELECT count(*) > 0 FROM lanes), (TABLE common);
DROP INDEX roads_by_name;

-- The command that grid_tables advises does cut better cells.
SELECT add_roads(1001, 6000, 7);
CALL grid_refresh_concurrently('roads');
TABLE status;
SELECT advice FROM grid_tables WHERE grid_name = 'concurrent.roads' \gexec
TABLE status;

-- A number of cells that was left to the table's size grows with it.
TRUNCATE roads;
CALL grid_refresh_concurrently('roads', recut => true);
SELECT grid_layout_of('roads') IS NULL AS uncut, (SELECT count(*) FROM grid_verify('roads')) AS problems;
SELECT add_roads(1, 10, 0);
SELECT grid_partition('roads', replace => true);
SELECT add_roads(11, 3000, 7);
SELECT advice FROM grid_tables WHERE grid_name = 'concurrent.roads' \gexec
SELECT skew < 1.5 AS even, advice FROM grid_tables WHERE grid_name = 'concurrent.roads';

-- They mend what is stale, here for lack of triggers and of a column.
ALTER EVENT TRIGGER gridindex_before_ddl DISABLE;
ALTER EVENT TRIGGER gridindex_after_ddl DISABLE;
ALTER TABLE roads ADD width int DEFAULT 3, DISABLE TRIGGER USER;
ALTER EVENT TRIGGER gridindex_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER gridindex_after_ddl ENABLE ALWAYS;
DELETE FROM roads WHERE id > 100;
CALL grid_refresh_concurrently('roads');
SELECT state FROM word_indexes WHERE index_name = 'concurrent.roads';
DO $$ BEGIN CALL word_refresh_concurrently('roads'); END $$;
DELETE FROM roads WHERE id > 50;
TABLE status;

-- A failed refresh leaves the old state, and the next one clears up after it.
CREATE TABLE divisor AS SELECT 1 AS n;
CREATE VIEW few AS SELECT id / n AS id, name, geom FROM roads, divisor WHERE id <= 10;
SELECT grid_partition('few', 2, 2), word_index('few', 'name', 'id');
TRUNCATE before;
INSERT INTO before TABLE stored;
UPDATE divisor SET n = 0;
CALL grid_refresh_concurrently('few');
CALL grid_refresh_concurrently('few');
CALL word_refresh_concurrently('few');
SELECT count(*), (SELECT count(*) FROM few_search('road')), (SELECT count(*) FROM gridindex_progress) FROM few_grid;
SELECT count(*) AS manifests FROM stored WHERE relname ~ '^few_[0-9a-f]{8}(_[0-9a-f]{5})?$';
UPDATE divisor SET n = 1;
DELETE FROM roads WHERE id = 1;
CREATE OR REPLACE VIEW few AS SELECT id / n AS id, name, geom, width FROM roads, divisor WHERE id <= 10;
CALL grid_refresh_concurrently('few');
CALL word_refresh_concurrently('few');
SELECT check_grid('few'), (SELECT count(*) FROM few_search('road')),
       differences('SELECT relname FROM before', 'SELECT relname FROM stored');

-- What is refused.
BEGIN;
CALL grid_refresh_concurrently('roads');
ROLLBACK;
SET default_transaction_read_only = on;
CALL word_refresh_concurrently('roads');
RESET default_transaction_read_only;
CALL grid_refresh_concurrently(NULL);
CALL grid_refresh_concurrently('divisor');
CREATE TABLE in_place AS SELECT id, geom FROM roads;
SELECT count(*) > 0 FROM grid_convert('in_place', 2);
CALL grid_refresh_concurrently('in_place');
SELECT format('CREATE VIEW one_cell AS SELECT id FROM %s', min(partition_name)) AS command FROM roads_master \gset
:command;
CALL grid_refresh_concurrently('roads');

DROP SCHEMA concurrent CASCADE;
DROP ROLE regress_concurrent;
