# The policies are tested on the keys that a statement's snapshot sees.

setup
{
    SET client_min_messages = warning;
    CREATE ROLE regress_poster;
    CREATE TABLE posts (id int PRIMARY KEY, is_mine boolean, hits int DEFAULT 0, geom geometry);
    INSERT INTO posts SELECT n, n % 2 = 1, 0, ST_Point(n, n) FROM generate_series(1, 4000) n;
    GRANT ALL ON posts TO regress_poster;
    ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
    CREATE POLICY mine ON posts USING (is_mine IN (SELECT true));
    DO $$ BEGIN PERFORM grid_convert('posts', 4); END $$;
}

teardown
{
    DROP TABLE posts;
    DROP ROLE regress_poster;
}

session a
step a_begin { BEGIN; }
step a_serial { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_hit { UPDATE posts SET hits = hits + 1 WHERE id = 1; }
step a_hide { UPDATE posts SET is_mine = false WHERE id = 1; }
step a_show { UPDATE posts SET is_mine = true WHERE id = 2; }
step a_look { SELECT hits FROM posts WHERE id = 3001; }
step a_delete { DELETE FROM posts WHERE id IN (1, 2); }
step a_policy { ALTER POLICY mine ON posts USING (hits = 0); }
step a_commit { COMMIT; }

session b
setup { SET ROLE regress_poster; }
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step b_serial { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT id, hits FROM posts WHERE id IN (1, 2, 3) ORDER BY 1, 2; }
step b_look { SELECT id FROM posts WHERE id = 2; }
step b_hit { UPDATE posts SET hits = hits + 1 WHERE id = 1 RETURNING hits; }
step b_hit_far { UPDATE posts SET hits = hits + 1 WHERE id = 3001; }
step b_add_again { INSERT INTO posts VALUES (1, true, 5, 'POINT(1 1)'), (2, true, 5, 'POINT(2 2)'); }
step b_commit { COMMIT; }
teardown { RESET ROLE; }

# A writer that waits tests the policy on the new version.
permutation a_begin a_hit b_hit a_commit
permutation a_begin a_hide b_hit a_commit

# An older snapshot goes by the older values.
permutation b_repeatable a_hide a_show b_read b_commit b_read

# It sees a key twice if it adds one that has been deleted since, unless one is hidden.
permutation b_repeatable a_delete b_add_again b_read b_commit

# Passing over a hidden key conflicts with making it visible, whichever comes first.
permutation a_serial b_serial a_look b_look a_show b_hit_far a_commit b_commit
permutation a_serial b_serial a_look a_show b_look b_hit_far a_commit b_commit

# A policy on another column fills the keys again, which an older snapshot cannot read.
permutation a_begin a_policy b_read a_commit
permutation b_repeatable a_policy b_read b_commit
