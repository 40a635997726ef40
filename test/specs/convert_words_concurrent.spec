# A word search that fetches a converted table's rows by key, beside a writer.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE inns AS
    SELECT id, 'w' || id % 1000 AS name, 0 AS guests, ST_Point(id % 50, id / 50) AS geom
    FROM generate_series(1, 2000) id;
    ALTER TABLE inns ADD PRIMARY KEY (id);
    DO $$ BEGIN PERFORM word_index('inns', 'name'); PERFORM grid_convert('inns', 64); END $$;
    ANALYZE inns;
}

teardown { DROP TABLE inns; }

session a
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_plan
{
    EXPLAIN (COSTS OFF) SELECT id, guests FROM inns WHERE inns_matches(id, 'w7');
}
step a_search { SELECT id, guests FROM inns WHERE inns_matches(id, 'w7') ORDER BY id, guests; }
step a_book { UPDATE inns SET guests = 1 WHERE id = 8; }
step a_commit { COMMIT; }

session b
step b_begin { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_search { SELECT id, guests FROM inns WHERE inns_matches(id, 'w8') ORDER BY id; }
step b_book { UPDATE inns SET guests = 1 WHERE id = 7; }
step b_book_other { UPDATE inns SET guests = 1 WHERE id = 1500; }
step b_commit { COMMIT; }
step b_move { UPDATE inns SET geom = ST_Point(49, 39), guests = 2 WHERE id = 7; }
step b_delete { DELETE FROM inns WHERE id = 7; }

session c
step c_begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM inns; }
step c_insert { INSERT INTO inns VALUES (7, 'w7', 3, ST_Point(7, 0)); }
step c_search { SELECT id, guests FROM inns WHERE inns_matches(id, 'w7') ORDER BY id, guests; }
step c_end { ROLLBACK; }

# Each writes a row that the other has found, so one must fail.
permutation a_plan b_begin a_search b_search a_book b_book a_commit b_commit

# A row that was not found makes no conflict.
permutation b_begin a_search b_search a_book b_book_other a_commit b_commit

# A row that has moved is found where the snapshot has it.
permutation a_search b_move a_search a_commit

# A key that the snapshot sees twice in one cell gives each row once.
permutation a_commit c_begin b_delete c_insert c_search c_end
