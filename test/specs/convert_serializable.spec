# A transaction that has locked a converted table whole still has the conflicts
# that it would have on a plain twin.
#
# In each case a reads the east and writes the flag, and b reads the flag and
# writes in the east, so one must fail.  Before that, a reads enough of the west
# to lock the table.  If b commits later, only its check of that lock can tell.
# If b has committed by then, only a's look at the row's versions can.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE flag AS SELECT false AS is_set;
    CREATE TABLE posts (id int, hits int, geom geometry) WITH (fillfactor = 50);
    INSERT INTO posts SELECT n, 0, ST_Point(n, 0) FROM generate_series(1, 400) n;
    CREATE INDEX ON posts USING gist (geom);
    CREATE TABLE twin (LIKE posts INCLUDING ALL);
    INSERT INTO twin TABLE posts;
    DO $$ BEGIN PERFORM grid_convert('posts', 40); END $$;
    INSERT INTO posts VALUES (401, 0, 'LINESTRING(0 50, 4000 50)');
}

teardown { DROP TABLE posts, twin, flag; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; UPDATE flag SET is_set = true; }
step a_west
{
    SELECT count(*) FROM posts WHERE geom && ST_MakeEnvelope(0, 0, 300, 0);
    SELECT count(*) AS locks_on_table FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 'posts'::regclass;
}
step a_east { SELECT count(*), sum(hits) FROM posts WHERE geom && ST_MakeEnvelope(390, 0, 400, 0); }
step a_east_twin { SELECT count(*), sum(hits) FROM twin WHERE geom && ST_MakeEnvelope(390, 0, 400, 0); }
step a_nearest { SELECT id FROM posts ORDER BY geom <-> 'POINT(5000 0)' LIMIT 1; }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; DO $$ BEGIN PERFORM FROM flag; END $$; }
step b_update { UPDATE posts SET hits = 1 WHERE geom && ST_Point(395, 0); }
step b_update_twin { UPDATE twin SET hits = 1 WHERE geom && ST_Point(395, 0); }
step b_insert { INSERT INTO posts VALUES (0, 0, 'POINT(395.5 0)'); }
step b_insert_twin { INSERT INTO twin VALUES (0, 0, 'POINT(395.5 0)'); }
step b_insert_west { INSERT INTO posts VALUES (0, 0, 'POINT(5.5 0)'); }
step b_move { UPDATE posts SET geom = 'POINT(5000 0)' WHERE geom && ST_Point(400, 0); }
step b_commit { COMMIT; }

session c
step c_widen { INSERT INTO posts VALUES (0, 0, 'POINT(9000 0)'); }

# Write skew
permutation a_west a_east b_update b_commit a_commit
permutation a_east_twin b_update_twin b_commit a_commit
permutation b_update b_commit a_west a_east a_commit
permutation b_update_twin b_commit a_east_twin a_commit

# A phantom
permutation a_west a_east b_insert b_commit a_commit
permutation a_east_twin b_insert_twin b_commit a_commit
permutation b_insert b_commit a_west a_east a_commit
permutation b_insert_twin b_commit a_east_twin a_commit

# The lock outlasts its transaction.
permutation a_west a_east a_commit b_insert b_commit
permutation a_east_twin a_commit b_insert_twin b_commit

# Without the read of the east, or with that alone and a write elsewhere, both commit.
permutation b_update b_commit a_west a_commit
permutation a_east b_insert_west b_commit a_commit

# A search for the nearest rows conflicts with a move within a cell's bounds,
# even if only b can see how wide those have become.
permutation a_nearest c_widen b_move b_commit a_commit
