-- The k nearest rows, against ORDER BY on the plain table.
SET client_min_messages = warning;

-- Whole coordinates give ties, and shapes on cell edges.
CREATE FUNCTION random_shape() RETURNS geometry LANGUAGE sql AS $$
    SELECT CASE kind WHEN 0 THEN ST_MakeEnvelope(x, y, x + abs(w) + 1, y + abs(h) + 1)
                     WHEN 1 THEN ST_MakeLine(ST_MakePoint(x, y), ST_MakePoint(x + w, y + h))
                     WHEN 2 THEN ST_Collect(ST_MakePoint(x, y), ST_MakePoint(x + w, y + h))
                     ELSE ST_MakePoint(x, y) END
    FROM (SELECT floor(8 * random())::int AS kind,
                 floor(90 * random()) - 10 AS x, floor(60 * random()) - 10 AS y,
                 floor(30 * random()) - 15 AS w, floor(30 * random()) - 15 AS h) draws
$$;
SELECT setseed(0.25);
CREATE TABLE shapes (id int PRIMARY KEY, geom geometry);
INSERT INTO shapes SELECT id, random_shape() FROM generate_series(1, 600) id;
INSERT INTO shapes VALUES (-1, NULL), (-2, 'POINT EMPTY'), (-3, ST_MakePoint('inf', 1)),
                          (-4, 'CIRCULARSTRING(8 5, 13 11, 18 5)');
SELECT grid_partition('shapes', layout => g(), name => 'by_uniform'),
       grid_partition('shapes', 5, 3, method => 'str', name => 'by_str'),
       grid_partition('shapes', cells => 21, name => 'by_kd'),
       grid_partition('shapes', cells => 22, method => 'quad', name => 'by_quad');
UPDATE shapes SET geom = random_shape() WHERE id % 10 = 0;
DELETE FROM shapes WHERE id % 10 = 1;

CREATE TABLE queries AS
SELECT shape, k, ARRAY(SELECT geom <-> shape FROM shapes ORDER BY 1 LIMIT k) AS distances
FROM (SELECT random_shape() FROM generate_series(1, 100)
      UNION ALL VALUES ('POINT(1e9 -1e9)'::geometry), ('POINT(30 20)'), ('POINT EMPTY'),
                       (ST_MakeEnvelope(-99, -99, 99, 99))) s (shape),
     unnest(ARRAY[0, 1, 7, 60, 543, 2147483647]) k;

-- Rows at equal distance may differ, so compare distances, and rule out repeats.
CREATE FUNCTION wrong_answers(prefix text, OUT wrong bigint) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($sql$
        SELECT count(*) FROM queries, LATERAL (
            SELECT coalesce(array_agg(n.geom <-> shape ORDER BY ordinality), '{}') AS found,
                   count(DISTINCT id) AS ids
            FROM %I(shape, k) WITH ORDINALITY n) answer
        WHERE found <> distances OR ids <> cardinality(distances)$sql$, prefix || '_nearest')
    INTO wrong;
END $$;
SELECT method, wrong_answers('by_' || method), (SELECT count(*) FROM queries) AS queries,
       differences(format('SELECT * FROM by_%s_nearest(''POINT(1 1)'', 9999)', method),
                   'TABLE shapes')
FROM unnest(ARRAY['uniform', 'str', 'kd', 'quad']) method;

-- Only the cells that can matter are opened.
CALL create_sample('sites');
SELECT grid_partition('sites', layout => g());
BEGIN;
CREATE TEMP VIEW scans AS
SELECT substring(relname FROM '\d+$') AS cell, seq_scan + idx_scan AS scans
FROM pg_stat_xact_all_tables WHERE relid IN (SELECT relid FROM pg_partition_tree('sites_cells'));
CREATE TEMP TABLE before AS TABLE scans;
SELECT id FROM sites_nearest('POINT(15 6)', 1);
SELECT cell FROM (TABLE scans EXCEPT TABLE before) since;
DROP VIEW scans;
COMMIT;

SELECT id, label FROM sites_nearest('POINT(11 11)', 9);
SELECT count(*) FROM sites_nearest(NULL, 1);
SELECT outcome($$SELECT sites_nearest('POINT(1 1)', -1)$$) UNION ALL
SELECT outcome($$SELECT sites_nearest('SRID=4326;POINT(1 1)', 1)$$);

CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT outcome($$SELECT sites_nearest('POINT(1 1)', 1)$$);
RESET ROLE;
GRANT SELECT ON sites TO regress_stranger;
SET ROLE regress_stranger;
SELECT id FROM sites_nearest('POINT(1 1)', 1);
RESET ROLE;

-- The function, and views on it, follow the source.
CREATE VIEW closest AS SELECT id, ST_AsText(geom) AS shape FROM sites_nearest('POINT(11 11)', 1);
CREATE VIEW counted AS SELECT count(*) FROM sites_nearest('POINT(11 11)', 3);
PREPARE first_site AS SELECT id FROM sites_nearest('POINT(11 11)', 1);
EXECUTE first_site;
ALTER TABLE sites ADD size int DEFAULT 7;
SELECT id, label, size FROM sites_nearest('POINT(11 11)', 1);
ALTER TABLE sites DROP label;
ALTER TABLE sites ALTER size TYPE text USING size || ' m';
ALTER TABLE sites RENAME geom TO place;
SELECT outcome('ALTER TABLE sites ALTER id TYPE bigint');
EXECUTE first_site;
ALTER TABLE sites RENAME TO spots;
SELECT grid_partition('spots', cells => 2, replace => true);
SELECT id, ST_AsText(place), size FROM spots_nearest('POINT(11 11)', 1);
SELECT * FROM closest, counted;
DROP VIEW closest;
SELECT outcome($$SELECT grid_drop('spots')$$);
DROP VIEW counted;

-- A grid that has lost its layout keeps every row in cell 0.
CREATE TABLE lost (id int PRIMARY KEY, geom geometry);
SELECT grid_partition('lost', layout => g());
ALTER TABLE lost ALTER geom TYPE geometry(Geometry, 4326) USING ST_SetSRID(geom, 4326);
INSERT INTO lost VALUES (1, NULL), (2, 'POINT(9 9)'), (3, 'POINT EMPTY'), (4, 'POINT(1 1)');
SELECT cell_id, record_count FROM lost_master;
SELECT ARRAY(SELECT id FROM lost_nearest('SRID=4326;POINT(0 0)', 2)),
       (SELECT count(*) FROM lost_nearest('SRID=4326;POINT(0 0)', 9));

SELECT drop_grids();
SELECT count(*) AS functions_left FROM pg_proc WHERE proname LIKE '%\_nearest';
DROP TABLE shapes, queries, spots, lost;
DROP FUNCTION random_shape, wrong_answers;
DROP ROLE regress_stranger;
