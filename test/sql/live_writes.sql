-- Every kind of write reaches the grid.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on

-- Runs a command, then compares the grid of a table with the table.
CREATE FUNCTION written(command text, source text DEFAULT 'roads') RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    result text := outcome(command);
    total bigint;
BEGIN
    EXECUTE format('SELECT count(*) FROM %s_grid', source) INTO total;
    RETURN format('%s; %s rows; grid %s', result, total, check_grid(source::regclass));
END $$;

CALL create_sample('roads');
SELECT grid_partition('roads', layout => g());

-- An empty cell, far outside the extent, and no box at all
INSERT INTO roads VALUES (5, 'empty cell', 'POINT(35 25)'), (6, 'outside', 'POINT(-1e9 1e9)'),
                         (7, 'infinite', ST_Point('Infinity', 1)), (8, 'empty', 'POLYGON EMPTY');
SELECT id, cell_id FROM roads_cells WHERE id > 4 ORDER BY id;
SELECT written($$UPDATE roads SET geom = 'LINESTRING(5 5, 15 15)' WHERE id = 1$$);
SELECT written($$UPDATE roads SET geom = CASE WHEN geom IS NULL THEN ST_Point(1, 1) END
                 WHERE id IN (2, 4)$$);
SELECT written($$UPDATE roads SET label = label$$);
SELECT written($$UPDATE roads SET id = id + 100 WHERE id > 4$$);
SELECT written($$DELETE FROM roads WHERE id > 100$$);
COPY roads FROM stdin;
5	copied	POINT(1 39)
6	\N	\N
\.
SELECT written('SELECT');
SELECT written($$INSERT INTO roads VALUES (5, 'new', 'POINT(69 1)'), (7, 'new', 'POINT(2 2)')
                 ON CONFLICT (id) DO UPDATE SET geom = excluded.geom$$);
SELECT written($$INSERT INTO roads VALUES (5, 'lost', NULL) ON CONFLICT DO NOTHING$$);
SELECT written($$MERGE INTO roads USING generate_series(6, 9) n ON id = n
                 WHEN MATCHED AND id = 6 THEN DELETE
                 WHEN MATCHED THEN UPDATE SET geom = ST_Point(44, 22)
                 WHEN NOT MATCHED THEN INSERT VALUES (n, 'merged', ST_Point(n, n))$$);
SELECT written($$WITH gone AS (DELETE FROM roads WHERE id = 8 RETURNING *),
                      moved AS (UPDATE roads SET geom = ST_Point(50, 5) WHERE id = 9)
                 INSERT INTO roads SELECT * FROM gone$$);

-- A statement that fails halfway, and another SRID
SELECT written($$INSERT INTO roads VALUES (20, '', 'POINT(1 1)'), (1, '', NULL)$$);
SELECT written($$INSERT INTO roads VALUES (20, '', 'SRID=4326;POINT(1 1)')$$);
SELECT written($$UPDATE roads SET geom = ST_SetSRID(geom, 4326) WHERE id = 1$$);

-- Values stored out of line
SELECT written($$UPDATE roads SET geom = ST_Buffer(ST_Point(30, 20), 15, 500),
                     label = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 999) n)
                 WHERE id = 3$$);
SELECT written($$UPDATE roads SET id = 30 WHERE id = 3$$);
SELECT written($$DELETE FROM roads WHERE id = 30$$);

-- Savepoints
BEGIN;
INSERT INTO roads VALUES (10, 'kept', 'POINT(1 1)');
SAVEPOINT a;
DELETE FROM roads WHERE id < 5;
SAVEPOINT b;
TRUNCATE roads;
SELECT written('SELECT');
ROLLBACK TO b;
SELECT written('SELECT');
ROLLBACK TO a;
UPDATE roads SET geom = 'POINT(61 31)' WHERE id = 10;
COMMIT;
SELECT written('SELECT');

-- As a replica
SET session_replication_role = replica;
SELECT written($$INSERT INTO roads VALUES (11, '', 'POINT(1 1)')$$);
SELECT written($$UPDATE roads SET geom = 'POINT(22 22)' WHERE id = 11$$);
SELECT written($$DELETE FROM roads WHERE id = 10$$);
SELECT written($$TRUNCATE roads$$);
RESET session_replication_role;

-- More changes than fit in memory
SET work_mem = '64kB';
SELECT written($$INSERT INTO roads SELECT n, '', ST_Point(n % 70, n % 41)
                 FROM generate_series(1, 4000) n$$);
SELECT written($$UPDATE roads SET geom = ST_Translate(geom, 9, 9)$$);
SELECT written($$DELETE FROM roads WHERE id > 3$$);
RESET work_mem;

-- Counts stay exact while they are folded.
DO $$ BEGIN
    FOR n IN 1..2000 LOOP
        UPDATE roads SET geom = ST_Point(n % 7 * 10, n % 4 * 10) WHERE id = 1;
        COMMIT;
    END LOOP;
END $$;
SELECT written('SELECT');

-- Users' triggers that write the table again, named to fire before and after ours
CREATE FUNCTION write_again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF pg_trigger_depth() = 1 THEN
        UPDATE roads SET geom = ST_Translate(geom, 10, 0) WHERE id = NEW.id;
        BEGIN
            DELETE FROM roads;
            RAISE division_by_zero;
        EXCEPTION WHEN division_by_zero THEN
            INSERT INTO roads VALUES (-NEW.id, 'echo', NEW.geom) ON CONFLICT (id)
            DO UPDATE SET label = roads.label || '!';
        END;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER "A" AFTER INSERT OR UPDATE ON roads FOR EACH ROW EXECUTE FUNCTION write_again();
CREATE TRIGGER z AFTER INSERT OR UPDATE ON roads FOR EACH ROW EXECUTE FUNCTION write_again();
CREATE TRIGGER b BEFORE INSERT ON roads FOR EACH ROW EXECUTE FUNCTION write_again();
SELECT written($$INSERT INTO roads VALUES (4, '', 'POINT(1 1)'), (5, '', 'POINT(1 11)')$$);
SELECT written($$UPDATE roads SET label = 'again' WHERE id > 0$$);
DROP TRIGGER b ON roads;
DROP TRIGGER z ON roads;
CREATE CONSTRAINT TRIGGER z AFTER INSERT ON roads INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION write_again();
INSERT INTO roads VALUES (6, '', 'POINT(1 21)');
SELECT written('SELECT');
DROP FUNCTION write_again CASCADE;

-- A rebuild in the middle of a statement would count its rows twice.
CREATE FUNCTION refresh_roads() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM grid_refresh('roads');
    RETURN NULL;
END $$;
CREATE TRIGGER "A" AFTER INSERT ON roads FOR EACH ROW EXECUTE FUNCTION refresh_roads();
SELECT written($$INSERT INTO roads VALUES (7, '', 'POINT(1 1)')$$);
DROP FUNCTION refresh_roads CASCADE;

-- A writer needs privileges on the source only.
CREATE ROLE regress_live_writer;
GRANT INSERT, UPDATE, DELETE, TRUNCATE ON roads TO regress_live_writer;
SET ROLE regress_live_writer;
TRUNCATE roads;
INSERT INTO roads VALUES (1, '', 'POINT(1 1)');
DELETE FROM roads;
INSERT INTO roads VALUES (2, '', 'POINT(1 1)');
UPDATE roads SET geom = 'LINESTRING(1 1, 11 1)';
RESET ROLE;
SELECT written('SELECT');
DROP TABLE roads;
DROP ROLE regress_live_writer;

-- Cascades, from another table and from the source itself
CREATE TABLE towns (id int PRIMARY KEY);
CREATE TABLE roads (id int PRIMARY KEY, parent int REFERENCES roads ON DELETE CASCADE,
                    town int REFERENCES towns ON UPDATE CASCADE ON DELETE SET NULL, geom geometry);
INSERT INTO towns VALUES (1), (2);
INSERT INTO roads SELECT n, nullif(n - 1, 0), n % 2 + 1, ST_Point(n * 9, 1) FROM generate_series(1, 6) n;
SELECT grid_partition('roads', layout => g());
SELECT written($$UPDATE towns SET id = id + 10$$);
SELECT written($$DELETE FROM towns WHERE id = 11$$);
SELECT written($$DELETE FROM roads WHERE id = 3$$);
SELECT written($$TRUNCATE towns CASCADE$$);
DROP TABLE roads, towns;

-- A deferrable key of two columns, whose values are equal but look different
CREATE TABLE roads (a numeric, b text, geom geometry, PRIMARY KEY (b, a) DEFERRABLE);
INSERT INTO roads VALUES (1, 'x', 'POINT(1 1)'), (2, 'x', 'POINT(1 1)'), (3, 'x', 'POINT(2 2)');
SELECT grid_partition('roads', layout => g());
SELECT written($$UPDATE roads SET a = 4 - a$$);
SELECT written($$UPDATE roads SET a = a * 1.00$$);
DROP TABLE roads;

-- No key, duplicates, and a type without equality
CREATE TABLE roads (tags json, width float8, geom geometry);
INSERT INTO roads SELECT '{}', 0, 'LINESTRING(5 5, 25 5)' FROM generate_series(1, 4);
INSERT INTO roads VALUES ('{}', '-0', 'LINESTRING(5 5, 25 5)'), (NULL, NULL, NULL), (NULL, NULL, NULL);
SELECT grid_partition('roads', layout => g());
SELECT grid_partition('roads', 2, 2, extent => ST_MakeEnvelope(0, 0, 20, 20), name => 'coarse');
SELECT written($$DELETE FROM roads WHERE ctid IN ('(0,2)', '(0,7)')$$);
SELECT written($$UPDATE roads SET tags = '{ }' WHERE ctid = '(0,1)'$$);
SELECT written($$DELETE FROM roads WHERE width::text = '-0'$$);
SELECT written($$INSERT INTO roads TABLE roads$$);
SELECT written($$UPDATE roads SET width = width + 1$$);
SELECT check_grid('roads', 'coarse');
DROP TABLE roads;

-- Partitions, one with its columns in another order, and a foreign key to them
CREATE TABLE roads (id int PRIMARY KEY, label text, geom geometry) PARTITION BY RANGE (id);
CREATE TABLE roads_a PARTITION OF roads FOR VALUES FROM (0) TO (10);
CREATE TABLE roads_b (geom geometry, gone int, label text, id int NOT NULL);
ALTER TABLE roads_b DROP gone;
ALTER TABLE roads ATTACH PARTITION roads_b FOR VALUES FROM (10) TO (20);
CREATE TABLE roads_c PARTITION OF roads FOR VALUES FROM (20) TO (40) PARTITION BY RANGE (id);
CREATE TABLE roads_c1 PARTITION OF roads_c FOR VALUES FROM (20) TO (30);
CREATE TABLE roads_c2 PARTITION OF roads_c FOR VALUES FROM (30) TO (40);
SELECT grid_partition('roads', layout => g());
SELECT grid_partition('roads_c', layout => g());
SELECT written($$INSERT INTO roads SELECT n, '', ST_Point(n, n) FROM generate_series(1, 31, 10) n$$);
SELECT written($$INSERT INTO roads_b VALUES ('POINT(1 1)', 'direct', 12)$$);
SELECT written($$UPDATE roads_c1 SET geom = 'POINT(60 1)'$$);
SELECT written($$UPDATE roads SET id = (id + 13) % 40$$);
SELECT written($$MERGE INTO roads USING (VALUES (4)) v (n) ON id = n
                 WHEN MATCHED THEN UPDATE SET id = 15$$);
CREATE TABLE signs (road int REFERENCES roads ON UPDATE CASCADE);
INSERT INTO signs SELECT id FROM roads;
SELECT written($$UPDATE roads SET id = 5 WHERE id = 15$$);
SELECT written($$UPDATE roads SET id = 26 WHERE id = 5$$);
SELECT written($$UPDATE roads SET id = 36 WHERE id = 26$$);
SELECT written($$UPDATE roads SET id = 16 WHERE id = 36$$);
SELECT check_grid('roads_c');
DROP TABLE signs;
SELECT written($$DELETE FROM roads_b WHERE id = 16$$);
COPY roads FROM stdin;
7	copied	POINT(1 1)
17	copied	POINT(11 1)
27	copied	POINT(21 1)
\.
SELECT written($$INSERT INTO roads VALUES (17, '', 'POINT(5 35)'), (18, '', NULL)
                 ON CONFLICT (id) DO UPDATE SET geom = excluded.geom$$);
SELECT written($$DELETE FROM roads WHERE id IN (7, 17, 18, 27)$$);
SELECT written($$TRUNCATE roads_c1$$), check_grid('roads_c');
SELECT written($$TRUNCATE roads$$), check_grid('roads_c');
DROP TABLE roads;

-- A source that inherits is written through its parent.
CREATE TABLE ways (id int, geom geometry);
CREATE TABLE roads (label text) INHERITS (ways);
INSERT INTO roads VALUES (1, 'POINT(1 1)', 'a'), (2, 'POINT(2 2)', 'b');
SELECT grid_partition('roads', layout => g());
SELECT written($$UPDATE ways SET geom = 'POINT(33 33)'$$);
SELECT written($$DELETE FROM ways WHERE id = 1$$);
SELECT written($$ALTER TABLE ways ALTER id TYPE bigint USING id + 1$$);
SELECT written($$TRUNCATE ways$$);
DROP TABLE roads, ways;

DROP FUNCTION written;
SELECT drop_grids();
