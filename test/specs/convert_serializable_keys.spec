# Under SERIALIZABLE, small transactions on a converted table conflict when they
# would on a plain twin.
#
# Where a sets the flag that b has read, one must fail if b writes what a reads.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE flag AS SELECT false AS is_set;
    CREATE TABLE wells (id int PRIMARY KEY, hits int, geom geometry(Point, 4326)) WITH (fillfactor = 50);
    INSERT INTO wells SELECT n, 0, ST_Point(n % 80, n / 80, 4326) FROM generate_series(1, 4000) n;
    CREATE INDEX ON wells USING gist (geom);
    CREATE TABLE twin (LIKE wells INCLUDING ALL) WITH (fillfactor = 50);
    INSERT INTO twin TABLE wells;
    DO $$ BEGIN PERFORM grid_convert('wells', 40); END $$;
}

teardown { DROP TABLE wells, twin, flag; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; }
step a_flag { UPDATE flag SET is_set = true; }
step a_keys { SELECT count(hits) FROM wells WHERE id = ANY (ARRAY(SELECT generate_series(150, 3750, 150))); }
step a_keys_twin { SELECT count(hits) FROM twin WHERE id = ANY (ARRAY(SELECT generate_series(150, 3750, 150))); }
step a_nearest { SELECT id FROM wells ORDER BY geom <-> ST_Point(10.1, 10.1, 4326) LIMIT 1; }
step a_nearest_call { SELECT id FROM wells_nearest(ST_Point(10.1, 10.1, 4326), 1); }
step a_nearest_outside { SELECT id FROM wells ORDER BY geom <-> ST_Point(900, 10, 4326) LIMIT 1; }
step a_cast { SELECT id FROM wells WHERE ST_DWithin(geom::geography, ST_Point(70, 10, 4326)::geography, 9); }
step a_cast_twin { SELECT id FROM twin WHERE ST_DWithin(geom::geography, ST_Point(70, 10, 4326)::geography, 9); }
step a_free { SELECT FROM wells WHERE id = 5000; }
step a_free_twin { SELECT FROM twin WHERE id = 5000; }
step a_count { SELECT count(hits) FROM wells; }
step a_insert { INSERT INTO wells VALUES (5000, 0, ST_Point(60, 40, 4326)); }
step a_insert_twin { INSERT INTO twin VALUES (5000, 0, ST_Point(60, 40, 4326)); }
step a_commit { COMMIT; }

session b
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off; DO $$ BEGIN PERFORM FROM flag; END $$; }
step b_update_other { UPDATE wells SET hits = 1 WHERE id = 3751; }
step b_update_other_twin { UPDATE twin SET hits = 1 WHERE id = 3751; }
step b_update { UPDATE wells SET hits = 1 WHERE id = 3750; }
step b_delete { DELETE FROM wells WHERE id = 3750; }
step b_free { SELECT FROM wells WHERE id = 5000; }
step b_free_twin { SELECT FROM twin WHERE id = 5000; }
step b_count { SELECT count(hits) FROM wells; }
step b_insert { INSERT INTO wells VALUES (5000, 0, ST_Point(60, 40, 4326)); }
step b_insert_twin { INSERT INTO twin VALUES (5000, 0, ST_Point(60, 40, 4326)); }
step b_insert_near { INSERT INTO wells VALUES (5000, 0, ST_Point(10.1, 10.1, 4326)); }
step b_insert_outside { INSERT INTO wells VALUES (5000, 0, ST_Point(800, 10, 4326)); }
step b_insert_wrapped { INSERT INTO wells VALUES (5000, 0, ST_Point(70 - 360, 10, 4326)); }
step b_insert_wrapped_twin { INSERT INTO twin VALUES (5000, 0, ST_Point(70 - 360, 10, 4326)); }
step b_commit { COMMIT; }

# Keys in many cells lock just their rows.
permutation a_flag a_keys a_commit b_update_other b_commit
permutation a_flag a_keys_twin a_commit b_update_other_twin b_commit
permutation a_flag a_keys a_commit b_update b_commit
permutation a_flag a_keys a_commit b_delete b_commit
permutation a_flag a_free a_commit b_insert b_commit

# A search for the nearest rows conflicts only with a row that could be nearer.
permutation a_flag a_nearest a_nearest_call a_commit b_insert b_commit
permutation a_flag a_nearest a_commit b_insert_near b_commit
permutation a_flag a_nearest_call a_commit b_insert_near b_commit
permutation a_flag a_nearest_outside a_commit b_insert_outside b_commit

# The cast to geography brings a row from a distant cell into the window.
permutation a_flag a_cast a_commit b_insert_wrapped b_commit
permutation a_flag a_cast_twin a_commit b_insert_wrapped_twin b_commit

# A key that both have seen to be free is a serialization failure, in any cell.
permutation a_free b_free a_insert b_insert a_commit b_commit
permutation a_free_twin b_free_twin a_insert_twin b_insert_twin a_commit b_commit
permutation a_free b_free a_insert a_commit b_insert b_commit
permutation a_free_twin b_free_twin a_insert_twin a_commit b_insert_twin b_commit
permutation a_free b_free a_insert a_commit b_insert_near b_commit
permutation a_count b_count a_insert a_commit b_insert b_commit
permutation a_count b_count a_insert a_commit b_insert_near b_commit

# Otherwise it is a duplicate.
permutation a_insert a_commit b_insert b_commit
permutation a_insert_twin a_commit b_insert_twin b_commit
