-- What grid_convert refuses.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE SCHEMA blocked;
SET search_path = blocked, public;

CREATE TABLE kinds (kind int PRIMARY KEY);
CREATE TABLE roads (
    id int PRIMARY KEY, code int UNIQUE DEFERRABLE, kind int, x float8,
    geom geometry GENERATED ALWAYS AS (ST_Point(x, x)) STORED,
    EXCLUDE (x WITH =), CONSTRAINT local CHECK (x > 0) NO INHERIT);
ALTER TABLE roads ADD FOREIGN KEY (kind) REFERENCES kinds NOT VALID;
CREATE TABLE signs (road int REFERENCES roads);
CREATE VIEW grouped AS SELECT id, x FROM roads GROUP BY id;
CREATE VIEW shallow AS SELECT id FROM ONLY roads;
CREATE FUNCTION upsert() RETURNS void
BEGIN ATOMIC INSERT INTO roads (id) VALUES (1) ON CONFLICT DO NOTHING; END;
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER fill BEFORE INSERT ON roads FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER bury AFTER DELETE ON roads FOR EACH ROW EXECUTE FUNCTION pass();
CREATE TRIGGER audit AFTER UPDATE ON roads FOR EACH ROW EXECUTE FUNCTION pass();
CREATE PUBLICATION narrow FOR TABLE roads (id, x);
CREATE TABLE roads_master ();
CREATE UNIQUE INDEX whole ON roads ((roads.* IS NULL));
CREATE INDEX broken ON roads (x);
UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'broken'::regclass;

-- All at once, in the error and in a dry run.
SELECT grid_convert('roads');
SELECT count(*) FROM grid_convert('roads', dry_run => true) WHERE action LIKE 'blocks%';
SELECT relkind FROM pg_class WHERE oid = 'roads'::regclass;
DROP PUBLICATION narrow;

-- Relations of the wrong sort
CREATE TABLE parent (geom geometry);
CREATE TABLE child () INHERITS (parent);
CREATE TABLE parted (id int, geom geometry) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parted DEFAULT;
CREATE UNLOGGED TABLE fleeting (geom geometry);
CREATE TYPE shape AS (geom geometry);
CREATE TABLE typed OF shape;
CREATE VIEW seen AS TABLE parent;
SELECT object, action
FROM unnest('{parent, child, parted, part, fleeting, typed, seen}'::regclass[]) source,
     grid_convert(source, dry_run => true)
WHERE action LIKE 'blocks%';

-- Tables that something else relies on.  No known kind of object depends on a
-- table in an unknown way, so a collation is made to.
BEGIN;
CREATE ACCESS METHOD regress_other TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE unheaped (geom geometry) USING regress_other;
CREATE TABLE member (geom geometry);
ALTER EXTENSION postgis ADD TABLE member;
CREATE TABLE subscribed (geom geometry);
CREATE SUBSCRIPTION regress_feed CONNECTION '' PUBLICATION feed WITH (connect = false, slot_name = NONE);
INSERT INTO pg_subscription_rel
SELECT oid, 'subscribed'::regclass, 'r' FROM pg_subscription WHERE subname = 'regress_feed';
CREATE TABLE needed (geom geometry);
CREATE COLLATION stranger FROM "C";
INSERT INTO pg_depend
SELECT tableoid, oid, 0, 'pg_class'::regclass, 'needed'::regclass, 0, 'n'
FROM pg_collation WHERE collname = 'stranger';
SELECT object, action, state_of(format('SELECT grid_convert(%L)', source))
FROM unnest('{unheaped, member, subscribed, needed}'::regclass[]) source,
     grid_convert(source, dry_run => true)
WHERE action LIKE 'blocks%';
ROLLBACK;

-- Another table whose name starts with this one's blocks nothing.
CREATE TABLE lanes (id int, geom geometry);
CREATE TABLE lanes_seen (id int PRIMARY KEY);
CREATE VIEW unseen AS SELECT id FROM lanes EXCEPT SELECT id FROM ONLY lanes_seen;
CREATE FUNCTION see() RETURNS void
BEGIN ATOMIC INSERT INTO lanes_seen SELECT id FROM lanes ON CONFLICT DO NOTHING; END;
SELECT * FROM grid_convert('lanes', dry_run => true) WHERE object ~ 'see';

-- Names that are taken.  Cell 3 and the other signature are not in the way.
CREATE TABLE "Taken" (geom geometry);
CREATE TABLE "Taken_cell_0" ();
CREATE TYPE "Taken_cell_2" AS ENUM ();
CREATE TABLE "Taken_cell_3" ();
CREATE FUNCTION "Taken_nearest"(geometry, int) RETURNS int RETURN 1;
CREATE FUNCTION free_nearest(geometry) RETURNS int RETURN 1;
SELECT grid_convert('"Taken"', 2);
SELECT * FROM grid_convert('"Taken"', dry_run => true) WHERE object ~ '_(cell|nearest)';
SELECT count(*) > 0 FROM grid_convert('"Taken"', 2, name => 'free');
SELECT grid_revert('"Taken"');

-- Bad calls
CALL create_sample('plain');
SELECT outcome('SELECT ' || call) FROM unnest(ARRAY[
    $$grid_convert(NULL)$$, $$grid_convert('plain', 0)$$, $$grid_convert('plain', 5000)$$,
    $$grid_convert('plain', geom_column => 'label')$$, $$grid_convert('kinds')$$,
    $$grid_convert('plain') FROM plain$$, $$grid_split('plain', 1)$$, $$grid_revert('plain')$$,
    $$grid_convert('plain', 2)$$, $$grid_convert('plain')$$, $$grid_convert('plain', name => 'again')$$,
    $$grid_drop('plain')$$, $$grid_split('plain', 0)$$, $$grid_split('plain', 9)$$,
    $$grid_split('plain', NULL)$$, $$grid_revert(NULL)$$]) call;

DROP SCHEMA blocked CASCADE;
