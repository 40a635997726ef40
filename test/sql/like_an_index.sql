-- Commands treat a grid as they would an index, or it goes stale.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CALL create_sample('roads');
ALTER TABLE roads ADD lanes int DEFAULT 2;
SELECT grid_partition('roads', layout => g()), word_index('roads', 'label');
RESET client_min_messages;
CREATE VIEW listed AS SELECT (SELECT count(*) FROM grid_tables), (SELECT count(*) FROM word_indexes) AS words;

-- A command that changes nothing rewrites nothing.
SELECT pg_relation_filenode(min(partition_name)) AS file FROM roads_master \gset
ALTER TABLE roads ADD IF NOT EXISTS lanes int DEFAULT 2, ADD IF NOT EXISTS label text DEFAULT 'x';
SELECT pg_relation_filenode(min(partition_name)) = :file FROM roads_master;

-- It goes with a column that it needs, unless a view needs it.
BEGIN; ALTER TABLE roads DROP label; TABLE listed; SELECT check_grid('roads'); ROLLBACK;
BEGIN; ALTER TABLE roads DROP id; TABLE listed; ROLLBACK;
BEGIN; ALTER TABLE roads DROP geom; TABLE listed;
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'roads'::regclass;
ROLLBACK;
CREATE VIEW mine AS SELECT word FROM roads_words;
ALTER TABLE roads DROP label;
BEGIN; ALTER TABLE roads DROP label CASCADE; TABLE listed; ROLLBACK;
DROP VIEW mine;

-- Without a key, a cell that came after a column hashes that column too.
CREATE TABLE keyless AS SELECT n, ST_Point(n, n) AS geom FROM generate_series(1, 10) n;
SELECT grid_partition('keyless', 1, 1);
ALTER TABLE keyless ADD extra int;
SELECT grid_partition('keyless', 1, 2, replace => true);
ALTER TABLE keyless DROP extra;
DELETE FROM keyless WHERE n = 10;
SELECT check_grid('keyless');
DROP TABLE keyless;

-- The indexes of the stored tables stay, under their names.
SELECT DISTINCT outcome(format(command, c.oid::regclass))
FROM pg_class c, unnest(ARRAY['DROP INDEX %s', 'ALTER INDEX %s RENAME TO x']) command
WHERE relkind = 'i' AND relnamespace = 'gridindex_store'::regnamespace ORDER BY 1;

-- The settings with which a dump begins do not keep a command from being followed.
SET client_min_messages = warning;
CALL create_sample('pins');
SELECT count(*) > 0 FROM grid_convert('pins', 2);
CREATE ROLE regress_grantee;
CREATE SCHEMA elsewhere;
BEGIN;
SET LOCAL check_function_bodies = off;
SET LOCAL row_security = off;
SELECT FROM set_config('search_path', '', true) \gset
GRANT SELECT ON public.roads TO regress_grantee;
ALTER TABLE public.pins SET SCHEMA elsewhere;
COMMIT;
SELECT has_table_privilege('regress_grantee', 'roads_cells', 'SELECT'), to_regclass('elsewhere.pins_cell_1');

-- Without our event triggers, a change is refused or makes it stale.
CREATE TABLE parts (id int, label text, geom geometry) PARTITION BY LIST (id);
CREATE TABLE one PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE two AS SELECT 2 AS id, 'b' AS label, 'POINT(2 2)'::geometry AS geom;
INSERT INTO parts VALUES (1, 'a', 'POINT(1 1)');
SELECT grid_partition('parts', layout => g());

CREATE FUNCTION unseen(command text, source text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    ALTER EVENT TRIGGER gridindex_before_ddl DISABLE;
    ALTER EVENT TRIGGER gridindex_after_ddl DISABLE;
    result := state_of(command);
    ALTER EVENT TRIGGER gridindex_before_ddl ENABLE ALWAYS;
    ALTER EVENT TRIGGER gridindex_after_ddl ENABLE ALWAYS;

    -- A command that we do follow must not cover it up.
    EXECUTE format('ALTER TABLE %s ADD later int', source);
    result := result || ', ' || state_of(format('TABLE %s_cells', source));
    PERFORM grid_refresh(source);
    RAISE SQLSTATE 'UNDO0' USING MESSAGE = result || ', ' || check_grid(source);
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
    RETURN SQLERRM;
END $$;
SELECT command, unseen(command, 'roads') FROM unnest(ARRAY[
    'ALTER TABLE roads ALTER label TYPE text USING upper(label)', 'ALTER TABLE roads DROP lanes',
    'ALTER TABLE roads ADD width int DEFAULT 3', 'ALTER TABLE roads RENAME lanes TO ways',
    'ALTER TABLE roads DISABLE TRIGGER ALL', 'DROP TABLE roads CASCADE',
    'ALTER TABLE elsewhere.pins ALTER id TYPE int USING 1', 'DROP EXTENSION gridindex CASCADE'
]) command;
SELECT command, unseen(command, 'parts') FROM unnest(ARRAY[
    'ALTER TABLE parts ATTACH PARTITION two DEFAULT', 'ALTER TABLE parts DETACH PARTITION one',
    'DROP TABLE one'
]) command;

-- The same in a session that has not loaded the library.
ALTER EVENT TRIGGER gridindex_before_ddl DISABLE;
ALTER EVENT TRIGGER gridindex_after_ddl DISABLE;
\connect
SET client_min_messages = warning;
DROP EXTENSION gridindex CASCADE;
ALTER EVENT TRIGGER gridindex_before_ddl ENABLE ALWAYS;
ALTER EVENT TRIGGER gridindex_after_ddl ENABLE ALWAYS;
SELECT count(*) FROM elsewhere.pins;

-- A definition that an owner makes up claims nothing of another's.
GRANT CREATE ON SCHEMA public TO regress_grantee;
SELECT substring(tgname FROM 11) AS store_name FROM pg_trigger
WHERE tgrelid = 'parts'::regclass AND tgname LIKE 'gridindex%' \gset
SET ROLE regress_grantee;
CREATE TABLE forged AS SELECT 'POINT(5 5)'::geometry AS geom;
CREATE TRIGGER copied AFTER TRUNCATE ON forged WHEN (gridindex_internal.definition(
    2, 'grid', 'forged', :'store_name', NULL, NULL, '{geom_column,geom,method,kd,cell_count,1}'))
EXECUTE FUNCTION gridindex_internal.defined();
SELECT grid_refresh('forged');
SELECT check_grid('forged');
CREATE TRIGGER incomplete AFTER TRUNCATE ON forged WHEN (gridindex_internal.definition(
    2, 'word', 'forged', 'forged_00000000', NULL, NULL, '{}'))
EXECUTE FUNCTION gridindex_internal.defined();
SELECT word_refresh('forged');
RESET ROLE;
SELECT check_grid('parts');

-- CASCADE also reaches a grid through a generated column, and from ALTER.
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN 2 * $1;
CREATE TYPE span AS (low int, high int);
CREATE TABLE base (id int PRIMARY KEY, geom geometry, width int, lanes span, doubled int GENERATED ALWAYS AS (twice(id)) STORED);
INSERT INTO base SELECT n, ST_Point(n, n) FROM generate_series(1, 9) n;
CREATE VIEW by_column AS SELECT geom, width FROM base;
CREATE VIEW by_key AS SELECT geom FROM base GROUP BY id;
CREATE VIEW by_attribute AS SELECT geom, (lanes).low FROM base;
CREATE VIEW untouched AS SELECT geom FROM base;
SELECT count(grid_partition(name, 2, 2)) FROM unnest('{base, by_column, by_key, by_attribute, untouched}'::regclass[]) name;
DROP FUNCTION twice CASCADE;
ALTER TABLE base DROP width CASCADE, DROP CONSTRAINT base_pkey CASCADE;
ALTER TYPE span DROP ATTRIBUTE low CASCADE;
SELECT string_agg(relname, ' ') AS left_over FROM pg_class WHERE relname ~ '^by_(column|key|attribute)';
SELECT name, (SELECT count(*) FROM grid_verify(name)) AS problems FROM unnest('{base, untouched}'::regclass[]) name;
SELECT * FROM base_grid WHERE id = 1;
DROP TABLE base CASCADE;
DROP TYPE span;

DROP VIEW listed;
DROP TABLE roads, parts, two;
DROP SCHEMA elsewhere CASCADE;
DROP OWNED BY regress_grantee;
DROP ROLE regress_grantee;
DROP FUNCTION unseen;
SELECT drop_grids();
