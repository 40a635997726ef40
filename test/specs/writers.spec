# Two writers, and a writer and a reader.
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
step a_write { INSERT INTO roads VALUES (5, 'POINT(1 1)'); UPDATE roads SET geom = 'POINT(5 2)' WHERE id = 1; DELETE FROM roads WHERE id = 2; }
step a_fold { DO $$ BEGIN FOR n IN 1..1500 LOOP UPDATE roads SET geom = ST_Point(n % 2 * 15, 1) WHERE id = 1; END LOOP; END $$; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_write { INSERT INTO roads VALUES (6, 'POINT(1 1)'); UPDATE roads SET geom = 'POINT(6 2)' WHERE id = 3; DELETE FROM roads WHERE id = 4; }
step b_update { UPDATE roads SET geom = ST_Translate(geom, 10, 0) WHERE id = 1; }
step b_delete { DELETE FROM roads WHERE id = 1; }
step b_upsert { INSERT INTO roads VALUES (5, 'POINT(19 1)') ON CONFLICT (id) DO UPDATE SET geom = excluded.geom; }
step b_fold { DO $$ BEGIN FOR n IN 1..1500 LOOP UPDATE roads SET geom = ST_Point(n % 2 * 15, 1) WHERE id = 3; END LOOP; END $$; }
step b_compare { SELECT compare(); }
step b_commit { COMMIT; }

# Writers of different rows in the same cells do not wait.
permutation a_rc b_rc a_write b_write a_commit b_commit a_compare
permutation a_rr b_rr a_write b_write a_commit b_commit a_compare
permutation a_ser b_ser a_write b_write a_commit b_commit a_compare

# Nor when both write enough to fold the counts.
permutation a_rc b_rc a_fold b_fold a_commit b_fold b_commit a_compare
permutation a_rr b_rr a_fold b_fold a_commit b_fold b_commit a_compare
permutation a_ser b_ser a_fold b_fold a_commit b_fold b_commit a_compare

# Writers of the same row fare as on a plain table.
permutation a_begin b_rc a_write b_update a_commit b_commit a_compare
permutation a_begin b_rr a_write b_update a_commit b_commit a_compare
permutation a_begin b_ser a_write b_update a_commit b_commit a_compare
permutation a_begin b_rc a_write b_delete a_commit b_commit a_compare
permutation a_begin b_rr a_write b_delete a_commit b_commit a_compare
permutation a_begin b_ser a_write b_delete a_commit b_commit a_compare
permutation a_begin b_rc a_write b_upsert a_commit b_commit a_compare
permutation a_begin b_rr a_write b_upsert a_commit b_commit a_compare
permutation a_begin b_ser a_write b_upsert a_commit b_commit a_compare

# The first writer gives up.
permutation a_begin b_rc a_write b_update a_rollback b_commit a_compare
permutation a_begin b_rr a_write b_update a_rollback b_commit a_compare
permutation a_begin b_ser a_write b_update a_rollback b_commit a_compare

# A reader's grid is that of its snapshot.
permutation b_rc a_begin a_write a_fold b_compare a_commit b_compare b_commit
permutation b_rr a_begin a_write a_fold b_compare a_commit b_compare b_commit
permutation b_ser a_begin a_write a_fold b_compare a_commit b_compare b_commit
