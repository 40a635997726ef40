-- A table with every feature, in use after its conversion.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_keeper;
CREATE ROLE regress_clerk;
\set ECHO none
\i test/sql/convert_table.psql
\set ECHO all
ALTER DEFAULT PRIVILEGES IN SCHEMA town GRANT SELECT ON TABLES TO regress_clerk;
RESET ROLE;
CREATE TEMP TABLE original AS TABLE town.roads;
SELECT count(*) AS relations FROM pg_class \gset

-- A dry run changes nothing, and lists what the real one does.
SET ROLE regress_clerk;
SELECT outcome($$SELECT grid_convert('town.roads', dry_run => true)$$);
SET ROLE regress_keeper;
BEGIN READ ONLY;
SELECT string_agg(object || ': ' || action, E'\n') AS plan
FROM grid_convert('town.roads', 4, dry_run => true) \gset
COMMIT;
\echo :plan
SELECT count(*) = :relations FROM pg_class;
SELECT string_agg(object || ': ' || action, E'\n') = :'plan' FROM grid_convert('town.roads', 4);

-- No row is lost, not even those that the policy hides from the owner.
SELECT count(*), town.road_count() FROM town.roads;
RESET ROLE;
SELECT relkind, relowner::regrole, obj_description(oid) FROM pg_class WHERE oid = 'town.roads'::regclass;
SELECT differences('TABLE original', 'TABLE town.roads');
SELECT tableoid::regclass, count(*) FROM town.roads GROUP BY 1 ORDER BY 1;
SELECT cell_id, record_count, partition_name FROM town.roads_master ORDER BY 1;
SELECT grid_name, cell_count, srid, row_count, in_place, live FROM grid_tables;
SELECT DISTINCT reloptions FROM pg_class JOIN pg_inherits ON inhrelid = oid
WHERE inhparent = 'town.roads'::regclass;
SELECT dependencies FROM pg_stats_ext WHERE statistics_name = 'lanes_and_width' AND inherited;

-- Identities, defaults, generated columns, triggers and views
SET ROLE regress_keeper;
INSERT INTO town.roads ("Name", lanes, code, geom) VALUES ('new', 2, 201, 'POINT(1 1)')
RETURNING id, serial_no, kind, width, speed;
TABLE town.wide;
TABLE town.journal;
UPDATE town.roads SET "Name" = ' moved ', geom = 'POINT(19 9)' WHERE id = 201 RETURNING "Name";
REFRESH MATERIALIZED VIEW town.total;
TABLE town.total;

-- Constraints, with the other row in another cell
CREATE FUNCTION town.add(columns text, "values" text) RETURNS text
RETURN outcome(format('INSERT INTO town.roads (%s, geom) OVERRIDING SYSTEM VALUE
                       VALUES (%s, ''POINT(65 35)'')', columns, "values"));
SELECT town.add('id, code', '1, 300');
SELECT town.add('serial_no, code', '1, 300');
SELECT town.add('code', '2');
SELECT town.add('code', 'NULL');
SELECT town.add('"Name", code', $$'ROAD 2', 300$$);
SELECT town.add('"Name", code', $$'ROAD 10', 300$$);
SELECT left(town.add('lanes, code', '0, 301'), 5), left(town.add('speed, code', '300, 301'), 5),
       left(town.add('kind, code', $$'path', 301$$), 5), left(town.add('is_open, code', 'false, 301'), 5);
RESET ROLE;
SELECT outcome('UPDATE town.roads SET is_open = true WHERE id = 10');
UPDATE town.kinds SET kind = 'way' WHERE kind = 'lane';
SELECT kind, count(*) FROM town.roads GROUP BY 1;

-- Grants and policies hold, and the cells are no way around them.
SET ROLE regress_clerk;
SELECT count(*) FROM town.roads;
INSERT INTO town.roads (kind, code, geom) VALUES ('street', 302, 'POINT(3 3)');
UPDATE town.roads SET geom = 'POINT(18 8)' WHERE code = 302 RETURNING code;
SELECT outcome('UPDATE town.roads SET lanes = 2');
SELECT state_of('TABLE town.roads_cell_1'), state_of('TABLE town.roads_master'),
       state_of($$SELECT grid_split('town.roads', 1)$$), state_of($$SELECT grid_revert('town.roads')$$);
RESET ROLE;
GRANT SELECT ON ALL TABLES IN SCHEMA town TO regress_clerk;
SET ROLE regress_clerk;
SELECT state_of('TABLE town.roads_cell_1');
RESET ROLE;
GRANT pg_read_all_data TO regress_clerk;
SET ROLE regress_clerk;
SELECT outcome('TABLE town.roads_cell_1');
SET ROLE regress_keeper;
DELETE FROM town.kinds WHERE kind = 'street';
SELECT count(*) FROM town.roads WHERE code = 302;

-- Splitting and reverting keep hidden rows too.
RESET ROLE;
TRUNCATE original;
INSERT INTO original TABLE town.roads;
SET ROLE regress_keeper;
SELECT grid_split('town.roads', 2);
RESET ROLE;
SELECT differences('TABLE original', 'TABLE town.roads'), count(*) FROM grid_verify('town.roads');
SET ROLE regress_keeper;
SELECT grid_revert('town.roads');
SELECT town.add('id, kind, code', $$1, 'way', 400$$);
RESET ROLE;
SELECT differences('TABLE original', 'TABLE town.roads'), count(*) FROM grid_tables;
SELECT reltuples, (SELECT count(*) > 0 FROM pg_statistic WHERE starelid = c.oid)
FROM pg_class c WHERE oid = 'town.roads'::regclass;

DROP OWNED BY regress_keeper;
DROP ROLE regress_keeper, regress_clerk;
