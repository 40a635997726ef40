# Rebuilds and DDL against writers, readers and each other.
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
step a_refresh { DO $$ BEGIN PERFORM grid_refresh('roads'); END $$; }
step a_replace { DO $$ BEGIN PERFORM grid_partition('roads', 1, 2, extent => ST_MakeEnvelope(0, 0, 20, 10), replace => true); END $$; }
step a_truncate { TRUNCATE roads; }
step a_add { ALTER TABLE roads ADD width int; }
step a_retype { ALTER TABLE roads ALTER id TYPE bigint; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_begin { BEGIN; }
step b_write { INSERT INTO roads VALUES (6, 'POINT(1 1)'); UPDATE roads SET geom = 'POINT(6 2)' WHERE id = 3; DELETE FROM roads WHERE id = 4; }
step b_refresh { DO $$ BEGIN PERFORM grid_refresh('roads'); END $$; }
step b_replace { DO $$ BEGIN PERFORM grid_partition('roads', 1, 2, extent => ST_MakeEnvelope(0, 0, 20, 10), replace => true); END $$; }
step b_truncate { TRUNCATE roads; }
step b_read { SELECT count(*) FROM roads_cells WHERE starts_x AND starts_y; }
step b_add { ALTER TABLE roads ADD lanes int DEFAULT 2; }
step b_compare { SELECT compare(); }
step b_commit { COMMIT; }

# It waits for a writer, and loses nothing.
permutation a_rc b_begin b_write a_refresh b_commit a_commit a_compare
permutation a_rr b_begin b_write a_refresh b_commit a_commit a_compare
permutation a_ser b_begin b_write a_refresh b_commit a_commit a_compare
permutation a_rc b_begin b_write a_replace b_commit a_commit a_compare
permutation a_rr b_begin b_write a_replace b_commit a_commit a_compare
permutation a_ser b_begin b_write a_replace b_commit a_commit a_compare
permutation a_rc b_begin b_write a_truncate b_commit a_commit a_compare
permutation a_rr b_begin b_write a_truncate b_commit a_commit a_compare
permutation a_ser b_begin b_write a_truncate b_commit a_commit a_compare
permutation a_rc b_begin b_write a_add b_commit a_commit a_compare
permutation a_rr b_begin b_write a_add b_commit a_commit a_compare
permutation a_ser b_begin b_write a_add b_commit a_commit a_compare
permutation a_rc b_begin b_write a_retype b_commit a_commit a_compare
permutation a_rr b_begin b_write a_retype b_commit a_commit a_compare
permutation a_ser b_begin b_write a_retype b_commit a_commit a_compare

# A writer waits for it.
permutation b_rc a_begin a_refresh b_write a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_write a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_write a_commit b_commit a_compare
permutation b_rc a_begin a_replace b_write a_commit b_commit a_compare
permutation b_rr a_begin a_replace b_write a_commit b_commit a_compare
permutation b_ser a_begin a_replace b_write a_commit b_commit a_compare
permutation b_rc a_begin a_truncate b_write a_commit b_commit a_compare
permutation b_rr a_begin a_truncate b_write a_commit b_commit a_compare
permutation b_ser a_begin a_truncate b_write a_commit b_commit a_compare
permutation b_rc a_begin a_add b_write a_commit b_commit a_compare
permutation b_rr a_begin a_add b_write a_commit b_commit a_compare
permutation b_ser a_begin a_add b_write a_commit b_commit a_compare
permutation b_rc a_begin a_retype b_write a_commit b_commit a_compare
permutation b_rr a_begin a_retype b_write a_commit b_commit a_compare
permutation b_ser a_begin a_retype b_write a_commit b_commit a_compare

# A reader waits for it.
permutation b_rc a_begin a_refresh b_read a_commit b_commit
permutation b_rr a_begin a_refresh b_read a_commit b_commit
permutation b_ser a_begin a_refresh b_read a_commit b_commit
permutation b_rc a_begin a_replace b_read a_commit b_commit
permutation b_rr a_begin a_replace b_read a_commit b_commit
permutation b_ser a_begin a_replace b_read a_commit b_commit
permutation b_rc a_begin a_truncate b_read a_commit b_commit
permutation b_rr a_begin a_truncate b_read a_commit b_commit
permutation b_ser a_begin a_truncate b_read a_commit b_commit
permutation b_rc a_begin a_add b_read a_commit b_commit
permutation b_rr a_begin a_add b_read a_commit b_commit
permutation b_ser a_begin a_add b_read a_commit b_commit
permutation b_rc a_begin a_retype b_read a_commit b_commit
permutation b_rr a_begin a_retype b_read a_commit b_commit
permutation b_ser a_begin a_retype b_read a_commit b_commit

# It waits for a reader, who goes on to write.
permutation b_rc b_compare a_refresh b_write b_commit a_compare
permutation b_rr b_compare a_refresh b_write b_commit a_compare
permutation b_ser b_compare a_refresh b_write b_commit a_compare
permutation b_rc b_compare a_replace b_write b_commit a_compare
permutation b_rr b_compare a_replace b_write b_commit a_compare
permutation b_ser b_compare a_replace b_write b_commit a_compare
permutation b_rc b_compare a_truncate b_write b_commit a_compare
permutation b_rr b_compare a_truncate b_write b_commit a_compare
permutation b_ser b_compare a_truncate b_write b_commit a_compare
permutation b_rc b_compare a_add b_write b_commit a_compare
permutation b_rr b_compare a_add b_write b_commit a_compare
permutation b_ser b_compare a_add b_write b_commit a_compare
permutation b_rc b_compare a_retype b_write b_commit a_compare
permutation b_rr b_compare a_retype b_write b_commit a_compare
permutation b_ser b_compare a_retype b_write b_commit a_compare

# Two of them take turns.
permutation b_rc a_begin a_refresh b_refresh a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_refresh a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_refresh a_commit b_commit a_compare
permutation b_rc a_begin a_truncate b_refresh a_commit b_commit a_compare
permutation b_rr a_begin a_truncate b_refresh a_commit b_commit a_compare
permutation b_ser a_begin a_truncate b_refresh a_commit b_commit a_compare
permutation b_rc a_begin a_retype b_refresh a_commit b_commit a_compare
permutation b_rr a_begin a_retype b_refresh a_commit b_commit a_compare
permutation b_ser a_begin a_retype b_refresh a_commit b_commit a_compare
permutation b_rc a_begin a_refresh b_replace a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_replace a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_replace a_commit b_commit a_compare
permutation b_rc a_begin a_truncate b_replace a_commit b_commit a_compare
permutation b_rr a_begin a_truncate b_replace a_commit b_commit a_compare
permutation b_ser a_begin a_truncate b_replace a_commit b_commit a_compare
permutation b_rc a_begin a_retype b_replace a_commit b_commit a_compare
permutation b_rr a_begin a_retype b_replace a_commit b_commit a_compare
permutation b_ser a_begin a_retype b_replace a_commit b_commit a_compare
permutation b_rc a_begin a_refresh b_truncate a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_truncate a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_truncate a_commit b_commit a_compare
permutation b_rc a_begin a_truncate b_truncate a_commit b_commit a_compare
permutation b_rr a_begin a_truncate b_truncate a_commit b_commit a_compare
permutation b_ser a_begin a_truncate b_truncate a_commit b_commit a_compare
permutation b_rc a_begin a_retype b_truncate a_commit b_commit a_compare
permutation b_rr a_begin a_retype b_truncate a_commit b_commit a_compare
permutation b_ser a_begin a_retype b_truncate a_commit b_commit a_compare
permutation b_rc a_begin a_refresh b_add a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_add a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_add a_commit b_commit a_compare
permutation b_rc a_begin a_truncate b_add a_commit b_commit a_compare
permutation b_rr a_begin a_truncate b_add a_commit b_commit a_compare
permutation b_ser a_begin a_truncate b_add a_commit b_commit a_compare
permutation b_rc a_begin a_retype b_add a_commit b_commit a_compare
permutation b_rr a_begin a_retype b_add a_commit b_commit a_compare
permutation b_ser a_begin a_retype b_add a_commit b_commit a_compare
