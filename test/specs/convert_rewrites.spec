# A cell is rewritten after a statement has read its rows, and before it locks or
# writes them.  The first cells that gave a row are locked against that.  For the
# others the statement must fail, since their rows may have new ctids.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE posts (id int PRIMARY KEY, tag int, geom geometry);
    INSERT INTO posts SELECT n, n, ST_Point(n % 20, n / 20) FROM generate_series(0, 399) n;
    DO $$ BEGIN PERFORM grid_convert('posts', 40); END $$;
    CREATE FUNCTION pause(int) RETURNS int LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT $1';
}

teardown { DROP TABLE posts; DROP FUNCTION pause; }

session keeper
step hold { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step release { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step rewrite_first { VACUUM FULL posts_cell_1; }
step rewrite_last { VACUUM FULL posts_cell_40; }

session writer
step declare { BEGIN; DECLARE rows CURSOR FOR SELECT id FROM posts ORDER BY tag FOR UPDATE; FETCH rows; }
step scroll { BEGIN; DECLARE rows SCROLL CURSOR FOR TABLE posts; MOVE ALL IN rows; }
step go_back { MOVE BACKWARD 400 IN rows; }
step fetch_all { MOVE ALL IN rows; }

# The table is hashed before the first row is written.
step write
{
    BEGIN;
    SET LOCAL enable_nestloop = off;
    SET LOCAL enable_mergejoin = off;
    UPDATE posts SET tag = -pause(n) FROM generate_series(0, 99999) n WHERE tag = n;
}
step end { COMMIT; }
step count { SELECT count(*) FROM posts WHERE tag = -id; }

permutation declare rewrite_first fetch_all end
permutation declare rewrite_last fetch_all end
permutation hold write rewrite_last release end count
permutation hold write release end count

# A cursor that goes back might find the rows in another order.
permutation scroll rewrite_first go_back end
