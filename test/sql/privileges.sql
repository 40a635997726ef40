-- Who may read: the view as the source, and the rest only with all of its rows and columns.
SET client_min_messages = warning;
CREATE ROLE regress_owner;
CREATE ROLE regress_reader;
CREATE ROLE regress_member IN ROLE regress_reader;
CREATE ROLE regress_stranger;
CREATE ROLE regress_some_columns;
CREATE ROLE regress_all_columns;
CREATE ROLE regress_read_all IN ROLE pg_read_all_data;
CREATE ROLE regress_bypass BYPASSRLS;
CREATE ROLE regress_bypass_reader BYPASSRLS;
CREATE ROLE regress_writer IN ROLE pg_write_all_data;
CREATE SCHEMA town AUTHORIZATION regress_owner;
GRANT USAGE ON SCHEMA town TO PUBLIC;
SET search_path = town, public;

-- What each role gets from a grid.  "listed" counts its rows in the views over
-- all grids, and "leaks" says whether cell tables or statistics show it anything.
CREATE FUNCTION town.access(prefix text, VARIADIC roles text[])
RETURNS TABLE (role text, grid text, cells text, master text, layout text, verify text,
               listed bigint, leaks boolean)
LANGUAGE plpgsql AS $$
DECLARE
    cell_tables regclass[] := ARRAY(SELECT relid FROM pg_partition_tree(prefix || '_cells'));
    cell regclass;
BEGIN
    FOREACH role IN ARRAY roles LOOP
        EXECUTE format('SET ROLE %I', 'regress_' || role);
        grid := state_of(format('SELECT count(*) FROM %s_grid', prefix));
        cells := state_of(format('SELECT count(*) FROM %s_cells', prefix));
        master := state_of(format('SELECT count(*) FROM %s_master', prefix));
        layout := state_of(format('SELECT grid_layout_of(%L)', prefix || '_grid'));
        verify := state_of(format('SELECT grid_verify(%L)', prefix || '_grid'));
        listed := (SELECT count(*) FROM grid_tables WHERE grid_name = 'town.' || prefix) +
                  (SELECT count(*) FROM grid_master WHERE grid_name = 'town.' || prefix);
        leaks := false;
        IF grid = 'ok' THEN
            EXECUTE format('SELECT %L || count(*) FROM %s_grid', 'rows: ', prefix) INTO grid;
        END IF;
        IF cells <> 'ok' THEN
            leaks := EXISTS (SELECT FROM pg_stats JOIN pg_class c ON relname = tablename
                             WHERE c.oid = ANY (cell_tables));
            FOREACH cell IN ARRAY cell_tables LOOP
                leaks := leaks OR state_of(format(
                    'SELECT 1 / (count(*) = 0)::int FROM %s', cell)) NOT IN ('ok', '42501');
            END LOOP;
        END IF;
        RESET ROLE;
        RETURN NEXT;
    END LOOP;
END $$;

-- An ordinary owner builds.  Default privileges must not reach what is made.
SET ROLE regress_owner;
CALL create_sample('roads');
GRANT SELECT ON roads TO regress_reader, regress_bypass_reader;
GRANT SELECT (id, geom) ON roads TO regress_some_columns;
GRANT SELECT (id, label, geom) ON roads TO regress_all_columns;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_stranger, regress_bypass;
SELECT grid_partition('roads', layout => g());
SELECT check_grid('roads');
RESET ROLE;
SELECT * FROM access('roads', 'owner', 'reader', 'member', 'all_columns', 'read_all', 'bypass_reader',
                     'stranger', 'some_columns', 'bypass', 'writer');
SET ROLE regress_stranger;
SELECT count(*) FROM geometry_columns WHERE f_table_schema = 'gridindex_store';
SELECT state_of($$SELECT grid_extent('roads', 'geom')$$) AS extent,
       state_of('SELECT * FROM roads_grid WHERE id = -1') AS no_match,
       state_of('SELECT * FROM roads_cells WHERE cell_id = 5') AS empty_cell,
       state_of('COPY (TABLE roads_cells) TO STDOUT') <> 'ok' AS no_copy;

-- Only the owner builds, refreshes or drops, and nobody writes.
RESET ROLE;
GRANT CREATE ON SCHEMA town TO regress_reader;
SET ROLE regress_reader;
SELECT command, state_of(command) FROM (VALUES
    ($$SELECT grid_partition('roads', 2, 2, name => 'theirs')$$),
    ($$SELECT grid_partition('roads_grid', 2, 2, name => 'theirs')$$),
    ($$SELECT grid_partition('roads', 2, 2, replace => true)$$),
    ($$SELECT grid_refresh('roads')$$),
    ($$SELECT grid_drop('roads')$$)) v (command);
SET ROLE regress_owner;
SELECT command, state_of(command) FROM (VALUES
    ('UPDATE roads_cells SET id = -id'),
    ('DELETE FROM roads_cells'),
    ('TRUNCATE roads_cells'),
    ('CREATE TABLE gridindex_store.mine ()'),
    ('CREATE TABLE gridindex_internal.mine ()')) v (command);
SET ROLE regress_writer;
SELECT state_of('INSERT INTO roads_cells VALUES (9, NULL, NULL, 0, true, true)') <> 'ok' AS refused;
RESET ROLE;

-- The owner needs the right to create in the source's schema.
CALL create_sample('public.lent');
ALTER TABLE lent OWNER TO regress_owner;
SET ROLE regress_owner;
SELECT outcome($$SELECT grid_partition('lent', 2, 2)$$);
RESET ROLE;

-- Later grants count at once, even in a prepared statement.
SET ROLE regress_reader;
PREPARE counted AS SELECT count(*) FROM roads_grid;
EXECUTE counted;
RESET ROLE;
REVOKE SELECT ON roads FROM regress_reader;
GRANT SELECT (label) ON roads TO regress_some_columns;
SELECT * FROM access('roads', 'reader', 'member', 'some_columns');
SET ROLE regress_reader;
\set VERBOSITY sqlstate
EXECUTE counted;
\set VERBOSITY default
RESET ROLE;
GRANT SELECT ON roads TO regress_reader;

-- A policy limits the view, and shuts all whom it limits out of the rest.
ALTER TABLE roads ENABLE ROW LEVEL SECURITY;
CREATE POLICY first_only ON roads USING (id = 1);
SELECT * FROM access('roads', 'owner', 'bypass_reader', 'reader', 'read_all', 'bypass');
SET ROLE regress_reader;
SELECT state_of($$SELECT 1 / (record_count = 1)::int FROM grid_extent('roads', 'geom')$$)
       IN ('ok', '42501') AS extent_within_policy;
RESET ROLE;

-- With FORCE that includes the owner, whose builds still lose no row.
ALTER TABLE roads FORCE ROW LEVEL SECURITY;
SET ROLE regress_owner;
SELECT grid_partition('roads', 2, 2, name => 'forced');
SELECT FROM grid_refresh('roads_grid');
RESET ROLE;
SELECT check_grid('roads'), check_grid('roads', 'forced');
SELECT * FROM access('forced', 'owner', 'bypass_reader');
ALTER TABLE roads NO FORCE ROW LEVEL SECURITY, DISABLE ROW LEVEL SECURITY;

-- A grid from a grid follows the rights on the original table, and a grid that
-- a superuser builds is the owner's to manage.
SELECT grid_partition('roads_cells', 2, 2, name => 'second');
SELECT * FROM access('second', 'owner', 'reader', 'stranger');
SET ROLE regress_owner;
SELECT FROM grid_refresh('second_grid');
SELECT FROM grid_drop('second_grid');

-- A snapshot of a view is for its builder alone.
CREATE VIEW lines AS SELECT * FROM roads WHERE id = 1;
GRANT SELECT ON lines TO regress_reader;
SELECT grid_partition('lines', 2, 1);
RESET ROLE;
SELECT * FROM access('lines', 'owner', 'reader', 'read_all', 'bypass');

SELECT drop_grids();
DROP SCHEMA town CASCADE;
DROP OWNED BY regress_owner;
DROP ROLE regress_owner, regress_reader, regress_member, regress_stranger, regress_some_columns,
          regress_all_columns, regress_read_all, regress_bypass, regress_bypass_reader, regress_writer;
