# Dropping a grid against writers, readers and a refresh.
# The steps rc, rr and ser begin a transaction and take its snapshot.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int PRIMARY KEY, geom geometry);
    INSERT INTO roads SELECT n, 'LINESTRING(1 1, 15 1)' FROM generate_series(1, 4) n;
    DO $$ BEGIN PERFORM grid_partition('roads', 2, 1, extent => ST_MakeEnvelope(0, 0, 20, 10)); END $$;
    CREATE FUNCTION compare() RETURNS text LANGUAGE plpgsql STABLE AS $$
    BEGIN
        RETURN format('source %s, view %s, master %s, problems %s',
                      (SELECT array_agg(id ORDER BY id) FROM roads),
                      (SELECT array_agg(id ORDER BY id) FROM roads_cells WHERE starts_x AND starts_y),
                      (SELECT coalesce(sum(home_count), 0) FROM roads_master),
                      (SELECT count(*) FROM grid_verify('roads')));
    END $$;
}

teardown { DROP TABLE roads; DROP FUNCTION compare; }

session a
setup { SET client_min_messages = warning; }
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step a_begin { BEGIN; }
step a_drop { DO $$ BEGIN PERFORM grid_drop('roads'); END $$; }
step a_left { SELECT array_agg(id ORDER BY id) AS source, to_regclass('roads_cells') AS cells, (SELECT count(*) FROM pg_trigger WHERE tgrelid = 'roads'::regclass) AS triggers FROM roads; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_begin { BEGIN; }
step b_write { INSERT INTO roads VALUES (6, 'POINT(1 1)'); UPDATE roads SET geom = 'POINT(6 2)' WHERE id = 3; DELETE FROM roads WHERE id = 4; }
step b_read { SELECT count(*) FROM roads_grid; }
step b_refresh { DO $$ BEGIN PERFORM grid_refresh('roads'); END $$; }
step b_drop { DO $$ BEGIN PERFORM grid_drop('roads'); END $$; }
step b_truncate { TRUNCATE roads; }
step b_add { ALTER TABLE roads ADD width int; }
step b_commit { COMMIT; }

# The drop waits.
permutation a_rc b_begin b_write a_drop b_commit a_commit a_left
permutation a_rr b_begin b_write a_drop b_commit a_commit a_left
permutation a_ser b_begin b_write a_drop b_commit a_commit a_left
permutation a_rc b_begin b_read a_drop b_commit a_commit a_left
permutation a_rr b_begin b_read a_drop b_commit a_commit a_left
permutation a_ser b_begin b_read a_drop b_commit a_commit a_left
permutation a_rc b_begin b_refresh a_drop b_commit a_commit a_left
permutation a_rr b_begin b_refresh a_drop b_commit a_commit a_left
permutation a_ser b_begin b_refresh a_drop b_commit a_commit a_left

# The other waits.
permutation b_rc a_begin a_drop b_write a_commit b_commit a_left
permutation b_rr a_begin a_drop b_write a_commit b_commit a_left
permutation b_ser a_begin a_drop b_write a_commit b_commit a_left
permutation b_rc a_begin a_drop b_read a_commit b_commit a_left
permutation b_rr a_begin a_drop b_read a_commit b_commit a_left
permutation b_ser a_begin a_drop b_read a_commit b_commit a_left
permutation b_rc a_begin a_drop b_refresh a_commit b_commit a_left
permutation b_rr a_begin a_drop b_refresh a_commit b_commit a_left
permutation b_ser a_begin a_drop b_refresh a_commit b_commit a_left
permutation b_rc a_begin a_drop b_drop a_commit b_commit a_left
permutation b_rr a_begin a_drop b_drop a_commit b_commit a_left
permutation b_ser a_begin a_drop b_drop a_commit b_commit a_left
permutation b_rc a_begin a_drop b_truncate a_commit b_commit a_left
permutation b_rr a_begin a_drop b_truncate a_commit b_commit a_left
permutation b_ser a_begin a_drop b_truncate a_commit b_commit a_left
permutation b_rc a_begin a_drop b_add a_commit b_commit a_left
permutation b_rr a_begin a_drop b_add a_commit b_commit a_left
permutation b_ser a_begin a_drop b_add a_commit b_commit a_left

# The drop is rolled back.
permutation b_rc a_begin a_drop b_write a_rollback b_commit a_compare
permutation b_rr a_begin a_drop b_write a_rollback b_commit a_compare
permutation b_ser a_begin a_drop b_write a_rollback b_commit a_compare
