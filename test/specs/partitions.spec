# Attaching and detaching against a writer of a partition.
# The steps rc, rr and ser begin a transaction and take its snapshot.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int, geom geometry) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF roads FOR VALUES FROM (0) TO (10);
    CREATE TABLE high AS SELECT 11 AS id, 'POINT(1 1)'::geometry AS geom;
    INSERT INTO low VALUES (1, 'POINT(1 1)');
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

teardown { DROP TABLE IF EXISTS roads, low, high; DROP FUNCTION compare; }

session a
setup { SET client_min_messages = warning; }
step a_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step a_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step a_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step a_begin { BEGIN; }
step a_attach { ALTER TABLE roads ATTACH PARTITION high FOR VALUES FROM (10) TO (20); }
step a_detach { ALTER TABLE roads DETACH PARTITION low; }
step a_refresh { DO $$ BEGIN PERFORM grid_refresh('roads'); END $$; }
step a_compare { SELECT compare(); }
step a_commit { COMMIT; }

session b
setup { SET client_min_messages = warning; }
step b_rc { BEGIN ISOLATION LEVEL READ COMMITTED; DO $$ BEGIN PERFORM 1; END $$; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_ser { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM 1; END $$; }
step b_begin { BEGIN; }
step b_low { INSERT INTO low VALUES (2, 'POINT(15 1)'); }
step b_high { INSERT INTO high VALUES (12, 'POINT(15 1)'); }
step b_commit { COMMIT; }

# It waits for the writer.
permutation a_rc b_begin b_low b_high a_attach b_commit a_commit a_compare
permutation a_rr b_begin b_low b_high a_attach b_commit a_commit a_compare
permutation a_ser b_begin b_low b_high a_attach b_commit a_commit a_compare
permutation a_rc b_begin b_low b_high a_detach b_commit a_commit a_compare
permutation a_rr b_begin b_low b_high a_detach b_commit a_commit a_compare
permutation a_ser b_begin b_low b_high a_detach b_commit a_commit a_compare
permutation a_rc b_begin b_low b_high a_refresh b_commit a_commit a_compare
permutation a_rr b_begin b_low b_high a_refresh b_commit a_commit a_compare
permutation a_ser b_begin b_low b_high a_refresh b_commit a_commit a_compare

# The writer waits for it.
permutation b_rc a_begin a_attach b_high a_commit b_commit a_compare
permutation b_rr a_begin a_attach b_high a_commit b_commit a_compare
permutation b_ser a_begin a_attach b_high a_commit b_commit a_compare
permutation b_rc a_begin a_attach b_low a_commit b_commit a_compare
permutation b_rr a_begin a_attach b_low a_commit b_commit a_compare
permutation b_ser a_begin a_attach b_low a_commit b_commit a_compare
permutation b_rc a_begin a_detach b_low a_commit b_commit a_compare
permutation b_rr a_begin a_detach b_low a_commit b_commit a_compare
permutation b_ser a_begin a_detach b_low a_commit b_commit a_compare
permutation b_rc a_begin a_refresh b_low a_commit b_commit a_compare
permutation b_rr a_begin a_refresh b_low a_commit b_commit a_compare
permutation b_ser a_begin a_refresh b_low a_commit b_commit a_compare
