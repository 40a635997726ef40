# Writers of equal rows in a table without a key.
# The steps rc, rr and ser begin a transaction and take its snapshot.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int, geom geometry);
    INSERT INTO roads SELECT 1, 'LINESTRING(1 1, 15 1)' FROM generate_series(1, 2);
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
step a_begin { BEGIN; }
step a_delete { DELETE FROM roads WHERE ctid = '(0,2)'; }
step a_insert { INSERT INTO roads VALUES (1, 'LINESTRING(1 1, 15 1)'); }
step a_delete_new { DELETE FROM roads WHERE ctid = '(0,3)'; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_delete { DELETE FROM roads WHERE ctid = '(0,1)'; }
step b_update { UPDATE roads SET id = 2 WHERE ctid = '(0,1)'; }
step b_delete_all { DELETE FROM roads; }
step b_delete_old { DELETE FROM roads WHERE ctid < '(0,3)'; }
step b_compare { SELECT compare(); }
step b_commit { COMMIT; }

# Each takes one of two equal rows, without waiting.
permutation a_begin b_rc a_delete b_delete b_compare a_commit b_commit a_compare
permutation a_begin b_rr a_delete b_delete b_compare a_commit b_commit a_compare
permutation a_begin b_ser a_delete b_delete b_compare a_commit b_commit a_compare
permutation a_begin b_rc a_delete b_update b_compare a_commit b_commit a_compare
permutation a_begin b_rr a_delete b_update b_compare a_commit b_commit a_compare
permutation a_begin b_ser a_delete b_update b_compare a_commit b_commit a_compare
permutation a_begin b_rc a_delete b_delete b_compare a_rollback b_commit a_compare
permutation a_begin b_rr a_delete b_delete b_compare a_rollback b_commit a_compare
permutation a_begin b_ser a_delete b_delete b_compare a_rollback b_commit a_compare
permutation a_begin b_rc a_delete b_update b_compare a_rollback b_commit a_compare
permutation a_begin b_rr a_delete b_update b_compare a_rollback b_commit a_compare
permutation a_begin b_ser a_delete b_update b_compare a_rollback b_commit a_compare

# The other has committed since b's snapshot.
permutation b_rc a_delete b_delete b_compare b_commit a_compare
permutation b_rr a_delete b_delete b_compare b_commit a_compare
permutation b_ser a_delete b_delete b_compare b_commit a_compare

# An equal row has come.
permutation b_rc a_insert b_delete_all b_compare b_commit a_compare
permutation b_rr a_insert b_delete_all b_compare b_commit a_compare
permutation b_ser a_insert b_delete_all b_compare b_commit a_compare

# An equal row has come and gone.
permutation b_rc a_insert a_delete_new b_delete_all b_commit a_compare
permutation b_rr a_insert a_delete_new b_delete_all b_commit a_compare
permutation b_ser a_insert a_delete_new b_delete_all b_commit a_compare

# An equal row has come and is going: b does not wait.
permutation b_rc a_insert a_begin a_delete_new b_delete_old a_commit b_commit a_compare
permutation b_rr a_insert a_begin a_delete_new b_delete_old a_commit b_commit a_compare
permutation b_ser a_insert a_begin a_delete_new b_delete_old a_commit b_commit a_compare

# An equal row comes and goes within an open transaction.
permutation b_rc a_begin a_insert a_delete_new b_delete_old b_compare a_commit b_commit a_compare
permutation b_rr a_begin a_insert a_delete_new b_delete_old b_compare a_commit b_commit a_compare
permutation b_ser a_begin a_insert a_delete_new b_delete_old b_compare a_commit b_commit a_compare
