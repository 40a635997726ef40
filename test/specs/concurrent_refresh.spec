# Concurrent refreshes against writers, readers, DDL and each other.  A step that
# is not shown as waiting was not held up.
#
# An index expression stops the grid's build at its first row, while session
# "gate" holds an advisory lock.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE roads (id int PRIMARY KEY, name text, geom geometry);
    INSERT INTO roads SELECT n, 'road', 'LINESTRING(1 1, 15 1)' FROM generate_series(1, 4) n;
    CREATE FUNCTION pause(id int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN
        IF current_setting('application_name') LIKE '%/a' THEN
            PERFORM pg_advisory_xact_lock_shared(1);
        END IF;
        RETURN id;
    END $$;
    DO $$ BEGIN PERFORM grid_partition('roads', 2, 1, extent => ST_MakeEnvelope(0, 0, 20, 10)), word_index('roads', 'name'); END $$;
    CREATE INDEX ON roads_cells (pause(id));
    CREATE FUNCTION compare() RETURNS text LANGUAGE plpgsql STABLE AS $$
    BEGIN
        RETURN format('source %s, cells %s, words %s, problems %s',
                      (SELECT array_agg(id ORDER BY id) FROM roads),
                      (SELECT array_agg(id ORDER BY id) FROM roads_cells WHERE starts_x AND starts_y),
                      (SELECT array_agg(DISTINCT doc) FROM roads_postings),
                      (SELECT count(*) FROM (SELECT grid_verify('roads') UNION ALL SELECT word_verify('roads')) p));
    END $$;
    CREATE ROLE regress_stranger;
}

teardown { DROP TABLE IF EXISTS roads; DROP FUNCTION compare, pause; DROP ROLE regress_stranger; }

session a
setup { SET client_min_messages = warning; }
step a_grid { CALL grid_refresh_concurrently('roads'); }
step a_words { CALL word_refresh_concurrently('roads'); }
step a_unfilled { DO $$ BEGIN PERFORM grid_partition('roads', 2, 2, name => 'other', with_data => false); END $$; }
step a_convert { DO $$ BEGIN PERFORM grid_convert('roads', 2, name => 'tiled'); END $$; }
step a_compare { SELECT compare(); }

session b
setup { SET client_min_messages = warning; }
step b_begin { BEGIN; }
step b_rr { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step b_write { INSERT INTO roads VALUES (6, 'lane', 'POINT(1 1)'); DELETE FROM roads WHERE id = 4; }
step b_read { SELECT count(*) FROM roads_cells; }
step b_search { SELECT count(*) FROM roads_search('road'); }
step b_window { SELECT array_agg(id ORDER BY id) FROM roads_grid WHERE geom && ST_MakeEnvelope(0, 0, 5, 5); }
step b_commit { COMMIT; }
step b_again { CALL grid_refresh_concurrently('roads', recut => true); }
step b_refresh { DO $$ BEGIN PERFORM grid_refresh('roads'); END $$; }
step b_add { ALTER TABLE roads ADD lanes int DEFAULT 2; }
step b_truncate { TRUNCATE roads; }
step b_drop { DROP TABLE roads; }

session c
step c_write { INSERT INTO roads VALUES (7, 'path', 'POINT(11 1)'); UPDATE roads SET geom = 'POINT(6 2)', name = 'way' WHERE id = 3; DELETE FROM roads WHERE id = 2; }
step c_compare { SELECT compare(); }
step c_watch { SELECT name, source, is_concurrent, phase FROM gridindex_progress; }
step c_peek { SET ROLE regress_stranger; SELECT pid > 0 AS has_pid, name, source, phase, rows_done FROM gridindex_progress; RESET ROLE; }
step c_cancel { DO $$ BEGIN PERFORM pg_cancel_backend(pid) FROM gridindex_progress; END $$; }
step c_stored { SELECT count(*) FROM pg_class WHERE relnamespace = 'gridindex_store'::regnamespace AND relkind = 'v'; }

session gate
step close { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step open { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

# It waits for an open writer, and no one waits for it.
permutation b_begin b_write a_grid c_watch c_peek c_write c_compare b_commit a_compare
permutation b_begin b_write a_words c_watch c_write c_compare b_commit a_compare
permutation b_begin b_write a_unfilled c_watch c_write b_commit

# A conversion is in the view too.
permutation b_begin b_write a_convert c_watch b_commit c_watch

# Writes during the build, one of which commits only after it.
permutation close a_grid c_watch c_write c_compare open a_compare
permutation close a_grid b_begin b_write c_write open c_compare b_commit a_compare

# An open reader delays the swap, and writers meanwhile keep both sides up.
permutation b_begin b_read a_grid c_watch c_write c_compare b_read b_commit a_compare
permutation b_begin b_search a_words c_watch c_write c_compare b_search b_commit a_compare

# An old snapshot keeps the table's answers, and may write.
permutation b_rr c_write a_grid a_compare b_window b_write b_commit a_compare

# DDL and other refreshes wait for it, most of them without holding up writers.
permutation close a_grid b_again c_write open a_compare
permutation close a_grid b_refresh c_write open a_compare
permutation close a_grid b_add c_write open a_compare
permutation close a_grid b_truncate open a_compare
permutation close a_grid b_drop open c_stored

# A cancel leaves a successor, which the next refresh, change or drop takes away.
permutation close a_grid c_cancel(a_grid) c_stored open c_write c_compare a_grid c_stored a_compare
permutation b_begin b_read a_grid c_cancel(a_grid) c_stored b_commit c_write b_add c_stored a_compare
permutation b_begin b_search a_words c_cancel(a_words) c_stored b_commit c_write b_drop c_stored
