-- DDL on a converted table, and grids and word indexes on one.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_heir;
CREATE SCHEMA here;
CREATE SCHEMA there AUTHORIZATION regress_heir;
SET search_path = here, there, public;

CREATE TABLE roads (id int PRIMARY KEY, code text UNIQUE, label text, geom geometry);
INSERT INTO roads SELECT n, n, 'road ' || n, ST_Point(n % 10, n / 10) FROM generate_series(1, 100) n;

-- What is derived from the table stays, and is not listed.
SELECT grid_partition('roads', 2, 2, name => 'early'), word_index('roads', 'label');
SELECT object FROM grid_convert('roads', 2) WHERE object ~ 'roads|early';
SELECT grid_partition('roads', 3, 1, name => 'late'), word_index('roads', 'code', doc_column => 'id', name => 'codes');
UPDATE roads SET geom = ST_Point(9 - id % 10, 9 - id / 10), label = 'lane' WHERE id % 4 = 0;
CREATE VIEW agreement AS
SELECT check_grid('roads', 'early') AS early, check_grid('roads', 'late') AS late,
       (SELECT count(*) FROM word_verify('roads_words')) + (SELECT count(*) FROM word_verify('codes_words')),
       (SELECT count(*) FROM roads_search('lane', 100));
TABLE agreement;
SELECT grid_split('roads', 1);
DELETE FROM roads WHERE id = 4;
TABLE agreement;
SELECT grid_revert('roads');
DELETE FROM roads WHERE id = 8;
TABLE agreement;
DROP VIEW agreement;
SELECT count(*) > 0 FROM grid_convert('roads', 2);
SELECT grid_drop('early_grid'), grid_drop('late_grid'), word_drop('roads_words'), word_drop('codes_words');
SELECT state_of('INSERT INTO roads VALUES (1)');

-- The cells stay in the store, and follow the table's owner.
ALTER TABLE roads RENAME TO "My Ways";
ALTER TABLE "My Ways" SET SCHEMA there;
CREATE ROLE regress_giver IN ROLE regress_heir;
ALTER TABLE "My Ways" OWNER TO regress_giver;
SET ROLE regress_giver;
ALTER TABLE "My Ways" OWNER TO regress_heir;
RESET ROLE;
DROP ROLE regress_giver;
SELECT relnamespace::regnamespace, relname, relowner::regrole FROM pg_class
WHERE relnamespace IN ('here'::regnamespace, 'there'::regnamespace) AND relkind IN ('r', 'p', 'v') ORDER BY 2;
CREATE VIEW here.cells AS
SELECT oid::regclass AS cell, substring(relname FROM '\d+$')::int AS id, relnamespace, relowner
FROM pg_class JOIN pg_inherits ON inhrelid = oid WHERE inhparent = '"My Ways"'::regclass;
SELECT id, relnamespace::regnamespace, relowner::regrole FROM cells ORDER BY id;
SELECT cell AS cell_0 FROM cells WHERE id = 0 \gset
SELECT cell AS cell_1 FROM cells WHERE id = 1 \gset
DROP VIEW cells;
SET ROLE regress_heir;
ALTER TABLE "My Ways" RENAME TO ways;

-- The command's outcome, that of adding a second id 1, and the problems.
CREATE FUNCTION there.try(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := outcome(command) || ', ' || state_of($q$INSERT INTO ways VALUES ('1')$q$);
BEGIN
    RETURN regexp_replace(result, '_[0-9a-f]{8}_', '_X_') || ', ' || count(*) FROM grid_verify('ways');
END $$;
SELECT try('ALTER TABLE ways ADD lanes int DEFAULT 2, ADD n serial');
SELECT try('ALTER TABLE ways ALTER lanes TYPE text, DROP label');
SELECT try('ALTER TABLE ways RENAME id TO way_id');
SELECT try('ALTER TABLE ways RENAME geom TO shape');
SELECT try('ALTER TABLE ways ALTER way_id TYPE bigint');
SELECT left(try('ALTER TABLE ways ALTER way_id TYPE int USING way_id % 5'), 5);
SELECT try('ALTER TABLE ways ALTER way_id DROP NOT NULL');
SELECT try('ALTER TABLE ways ALTER code TYPE int USING code::int + 1');
SELECT state_of('INSERT INTO ways VALUES (500, 101)');
SELECT try('ALTER TABLE ways DROP code');
SELECT try('ALTER TABLE ways DISABLE TRIGGER USER');
SELECT try('ALTER INDEX roads_pkey RENAME TO ways_pkey');
SELECT try('DROP INDEX ways_pkey');
SELECT try('ALTER TABLE ways DROP shape');
SELECT try('ALTER TABLE ways DETACH PARTITION ' || :'cell_1');
SELECT try('DROP TABLE ' || :'cell_1');
SELECT try('ALTER TABLE ' || :'cell_1' || ' SET SCHEMA there');
SELECT try('TRUNCATE ' || :'cell_0');

-- The owner indexes the table without the right to create in the store.  After
-- a split, some cells number their columns differently.
SELECT grid_split('ways', 2);
SELECT try('CREATE INDEX ON ways (lanes)');
SELECT try('CREATE INDEX by_sum ON ways ((ways.n + 1 + 1) DESC) INCLUDE (lanes) WHERE n > 5 AND true');
SELECT try('CREATE INDEX IF NOT EXISTS by_sum ON ways (n)');
SELECT try('CREATE INDEX by_sum ON ways (n)');
SELECT try('CREATE INDEX ON ways ((1 / (n - 50)))');
SELECT try('CREATE INDEX ON ways ((ways IS NULL))');
SELECT left(try('CREATE UNIQUE INDEX ON ways (n)'), 5);
SELECT try('CREATE INDEX ON ' || :'cell_1' || ' (n)');
SELECT try('ALTER TABLE ways ALTER n TYPE bigint');
SELECT substring(pg_get_indexdef(indexrelid) FROM 'USING .*'), count(*), bool_and(indisvalid)
FROM pg_partition_tree('ways') JOIN pg_index ON indrelid = relid GROUP BY 1 ORDER BY 1;
SET enable_seqscan = off;
SELECT count(*) FROM ways WHERE n + 1 + 1 > 50 AND n > 5;
RESET enable_seqscan;
DROP INDEX by_sum;

CLUSTER ways USING roads_geom_idx;
VACUUM FULL ways;
VACUUM ways;
REINDEX TABLE ways;
REINDEX TABLE CONCURRENTLY ways;
SELECT try('ANALYZE ways'), count(*) FROM ways_master;
BEGIN;
TRUNCATE ways;
SELECT count(*), state_of('INSERT INTO ways VALUES (1)') FROM ways_master;
ROLLBACK;
SELECT grid_revert('ways');
SELECT indexdef FROM pg_indexes WHERE tablename = 'ways' ORDER BY 1;
SELECT count(*) > 0 FROM grid_convert('ways', 2);
ALTER TABLE ways DROP way_id;
INSERT INTO ways (shape) VALUES ('POINT(1 1)');
DELETE FROM ways WHERE n % 2 = 0;
SELECT count(*), (SELECT count(*) FROM grid_verify('ways')) FROM ways;
RESET ROLE;

-- Nobody else can index it.
CREATE ROLE regress_installer SUPERUSER;
CREATE ROLE regress_guest;
GRANT ALL ON SCHEMA there TO regress_guest;
GRANT ALL ON ways TO regress_guest;
SET ROLE regress_guest;
SELECT outcome('CREATE INDEX ON ways (n)');
RESET ROLE;

-- The cells do not go with the store, or with whoever owns it or one of them.
SELECT partition_name AS cell FROM ways_master WHERE cell_id = 1 \gset
SELECT state_of('DROP SCHEMA gridindex_store CASCADE');
BEGIN;
ALTER EXTENSION gridindex DROP SCHEMA gridindex_store;
SELECT outcome('DROP SCHEMA gridindex_store CASCADE');
ROLLBACK;
BEGIN;
ALTER TABLE :cell OWNER TO regress_guest;
SELECT outcome('DROP OWNED BY regress_guest CASCADE');
ROLLBACK;
BEGIN;
ALTER SCHEMA gridindex_store OWNER TO regress_installer;
SELECT state_of('DROP OWNED BY regress_installer CASCADE');
ROLLBACK;
DROP OWNED BY regress_guest;
DROP ROLE regress_installer, regress_guest;

-- No cascade from an extension takes the table, even in a new session.
\c
SET client_min_messages = warning;
DROP EXTENSION gridindex CASCADE;
\c
SET client_min_messages = warning;
DROP EXTENSION postgis CASCADE;
SELECT count(*) FROM there.ways;

DROP SCHEMA here, there CASCADE;
DROP ROLE regress_heir;
SELECT drop_grids();
