# Rows of a converted table that are locked, written or rechecked without naming their
# keys.  One cell is planned for all, and the outcome must be a plain table's,
# but for a row that moves.  Only cell 0 stores the default of "kind" in its rows.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE posts (id int PRIMARY KEY, tag int, geom geometry);
    INSERT INTO posts SELECT n, n, ST_Point(n % 20, n / 20) FROM generate_series(0, 399) n;
    CREATE TABLE notes (tag int, note text);
    INSERT INTO notes VALUES (7, 'old'), (390, 'old'), (999, 'old');
    DO $$ BEGIN PERFORM grid_convert('posts', 20); END $$;
    ALTER TABLE posts ADD kind text DEFAULT 'post';
}
setup { VACUUM FULL posts_cell_0; }

teardown { DROP TABLE posts, notes; }

session writer
setup { BEGIN; }
step retag { UPDATE posts SET tag = tag + CASE id WHEN 7 THEN 1000 ELSE 0 END WHERE id IN (7, 390); }
step move { UPDATE posts SET geom = 'POINT(0 0)' WHERE id = 390; }
step note { UPDATE notes SET note = 'new'; }
step add_trigger { CREATE TRIGGER same BEFORE UPDATE ON posts FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); COMMIT; BEGIN; }
step remove { DELETE FROM posts WHERE id = 390; }
step commit { COMMIT; }

session locker
setup { BEGIN; }
step plan
{
    DO $$
    DECLARE
        plan jsonb;
    BEGIN
        EXECUTE 'EXPLAIN (FORMAT json) SELECT FROM posts WHERE tag = 7 FOR UPDATE' INTO plan;
        RAISE NOTICE '%', jsonb_path_query_array(plan, 'strict $.**."Custom Plan Provider"');
    END $$;
}
step lock { SELECT id, tag, kind FROM posts WHERE tag IN (7, 200, 390) ORDER BY tag DESC FOR UPDATE; }
step skip { SELECT id FROM posts WHERE tag IN (7, 200, 390) ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED; }
step lock_both { SELECT id, kind, note FROM posts JOIN notes USING (tag) ORDER BY id FOR UPDATE; }
step lock_notes { SELECT tag, id, kind, note FROM notes LEFT JOIN posts USING (tag) ORDER BY tag FOR UPDATE OF notes; }
step write_notes
{
    WITH written AS (UPDATE notes SET note = note || ' ' || kind || ' ' || id FROM posts WHERE posts.tag = notes.tag RETURNING note)
    SELECT note FROM written ORDER BY 1;
}
step write { WITH w AS (UPDATE posts SET kind = kind || tag WHERE tag IN (7, 200, 390) RETURNING id, kind) SELECT * FROM w ORDER BY 1; }
step write_by_key { WITH w AS (UPDATE posts SET kind = kind || tag WHERE id IN (7, 390) RETURNING id, kind) SELECT * FROM w ORDER BY 1; }
step write_joined { WITH w AS (DELETE FROM posts p USING notes n WHERE p.tag = n.tag RETURNING id, kind) SELECT * FROM w ORDER BY 1; }
step merge
{
    MERGE INTO posts p USING notes n ON p.tag = n.tag
    WHEN MATCHED THEN UPDATE SET kind = kind || p.tag
    WHEN NOT MATCHED THEN INSERT VALUES (-n.tag, n.tag, NULL, 'new');
    SELECT id, kind FROM posts WHERE kind <> 'post' ORDER BY 1;
}
step cells_held { SELECT count(*) FROM pg_locks JOIN pg_inherits ON inhrelid = relation
                  WHERE inhparent = 'posts'::regclass AND pid = pg_backend_pid(); }
step end { COMMIT; }

# The first query of a session is the one that loads the library.
permutation lock plan retag end commit
permutation retag lock commit end
permutation retag skip cells_held commit end
permutation move lock commit end
permutation retag lock_both commit end
permutation note lock_both commit end
permutation note lock_notes commit end
permutation note write_notes commit end
permutation retag write commit end
permutation retag write_by_key commit end
permutation retag write_joined commit end
permutation add_trigger retag write commit end
permutation move write commit end
permutation remove write commit end
permutation retag merge commit end
permutation add_trigger retag merge commit end
permutation remove merge commit end
