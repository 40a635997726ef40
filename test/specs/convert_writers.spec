# Writers of a converted table, against each other and against its rewrites.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int PRIMARY KEY, geom geometry);
    INSERT INTO roads SELECT n, ST_Point(n, n) FROM generate_series(1, 8) n;
    DO $$ BEGIN PERFORM grid_convert('roads', 2); END $$;
}

teardown { DROP TABLE roads; }

session a
step a_begin { BEGIN; }
step a_insert { INSERT INTO roads VALUES (9, 'POINT(1 1)'); }
step a_widen { INSERT INTO roads VALUES (9, 'POINT(-90 -90)'); }
step a_delete { DELETE FROM roads WHERE id = 1; }
step a_move { UPDATE roads SET geom = 'POINT(8 8)' WHERE id = 1; }
step a_convert { DO $$ BEGIN PERFORM grid_convert('roads', 2); END $$; }
step a_split { DO $$ BEGIN PERFORM grid_split('roads', 1); END $$; }
step a_revert { DO $$ BEGIN PERFORM grid_revert('roads'); END $$; }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_insert { INSERT INTO roads VALUES (9, 'POINT(8 8)'); }
step b_insert_1 { INSERT INTO roads VALUES (1, 'POINT(8 8)'); }
step b_update { UPDATE roads SET id = 10 WHERE id = 1; }
step b_move_other { UPDATE roads SET geom = 'POINT(1 1)' WHERE id = 8; }
step b_move_out { UPDATE roads SET geom = 'POINT(-80 1)' WHERE id = 1; }
step b_cursor { DECLARE c CURSOR FOR SELECT FROM roads WHERE id = 1; MOVE c; }
step b_current { UPDATE roads SET id = 10 WHERE CURRENT OF c; }
step b_convert { DO $$ BEGIN PERFORM grid_convert('roads', 2); END $$; }
step b_split { DO $$ BEGIN PERFORM grid_split('roads', 1); END $$; }
step b_revert { DO $$ BEGIN PERFORM grid_revert('roads'); END $$; }
step b_commit { COMMIT; }
step rows
{
    SELECT array_agg(id ORDER BY id) AS ids,
           (SELECT count(*) FROM grid_tables, grid_verify(source_name)) AS problems
    FROM roads;
}

# One id into two cells: exactly one gets in.
permutation a_begin a_insert b_insert a_commit rows
permutation a_begin a_insert b_insert a_rollback rows
permutation b_rr a_insert b_insert b_commit rows

# A key is free once its delete commits, and never during a move.
permutation a_begin a_delete b_insert_1 a_commit rows
permutation a_begin a_delete b_insert_1 a_rollback rows
permutation a_begin a_move b_insert_1 a_commit rows

# Moves block only a writer of the same row, which then fails.
permutation a_begin a_move b_move_other b_update a_commit rows
permutation b_begin b_cursor a_move b_current b_commit rows
permutation b_begin b_cursor a_begin a_move b_current a_rollback b_commit rows

# A move stays within the bounds that its own snapshot sees.
permutation b_rr a_widen b_move_out rows b_commit rows

# A rewrite waits for a writer, and keeps its row.
permutation b_begin b_insert a_split b_commit a_insert rows
permutation b_begin b_insert a_revert b_commit a_insert rows
permutation a_revert b_begin b_insert a_convert b_commit a_insert rows

# A writer waits for a rewrite, and writes to what it leaves.
permutation a_begin a_split b_update a_commit rows
permutation a_begin a_revert b_update a_commit rows
permutation a_revert a_begin a_convert b_insert_1 a_commit b_update rows

# A rewrite loses no row that its transaction's snapshot lacks.
permutation b_rr a_insert b_split b_commit rows
permutation b_rr a_insert b_revert b_commit rows
permutation a_revert b_rr a_insert b_convert b_commit rows

# Two rewrites
permutation a_begin a_split b_split a_commit rows
permutation a_begin a_revert b_split a_commit rows
permutation a_revert a_begin a_convert b_convert a_commit rows
