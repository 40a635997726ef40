# The first build against writers, readers and another build.
# The steps rc, rr and ser begin a transaction and take its snapshot.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int PRIMARY KEY, geom geometry);
    INSERT INTO roads SELECT n, 'LINESTRING(1 1, 15 1)' FROM generate_series(1, 4) n;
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
step a_build { DO $$ BEGIN PERFORM grid_partition('roads', 2, 1, extent => ST_MakeEnvelope(0, 0, 20, 10)); END $$; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_begin { BEGIN; }
step b_write { INSERT INTO roads VALUES (6, 'POINT(1 1)'); UPDATE roads SET geom = 'POINT(6 2)' WHERE id = 3; DELETE FROM roads WHERE id = 4; }
step b_build { DO $$ BEGIN PERFORM grid_partition('roads', 2, 1, extent => ST_MakeEnvelope(0, 0, 20, 10)); END $$; }
step b_compare { SELECT compare(); }
step b_commit { COMMIT; }

# The build waits for a writer.  It fails if its snapshot lacks the write.
permutation a_rc b_begin b_write a_build b_commit a_commit a_compare
permutation a_rr b_begin b_write a_build b_commit a_commit a_compare
permutation a_ser b_begin b_write a_build b_commit a_commit a_compare

# A writer waits for the build.
permutation b_rc a_begin a_build b_write a_commit b_commit a_compare
permutation b_rr a_begin a_build b_write a_commit b_commit a_compare
permutation b_ser a_begin a_build b_write a_commit b_commit a_compare

# A reader's snapshot is older than the grid.
permutation b_rc a_build b_compare b_commit
permutation b_rr a_build b_compare b_commit
permutation b_ser a_build b_compare b_commit

# The write came after the builder's snapshot, but before its lock.
permutation a_rc b_write a_build a_commit b_compare
permutation a_rr b_write a_build a_commit b_compare
permutation a_ser b_write a_build a_commit b_compare

# The second of two builds is refused.
permutation b_rc a_begin a_build b_build a_commit b_commit a_compare
permutation b_rr a_begin a_build b_build a_commit b_commit a_compare
permutation b_ser a_begin a_build b_build a_commit b_commit a_compare
