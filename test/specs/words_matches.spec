# A write that found its rows by a search, and waited for another, checks each
# again.  It sees the row's new key and columns, and the texts of its snapshot.

setup
{
	SET client_min_messages = warning;
	CREATE TABLE notes (doc int PRIMARY KEY, is_open boolean, body text);
	INSERT INTO notes SELECT n, true, CASE WHEN n < 6 THEN repeat('oak ', n) ELSE 'elm' END
	FROM generate_series(1, 500) n;
	DO $$ BEGIN PERFORM word_index('notes', 'body'); END $$;
	ANALYZE notes;
}

teardown
{
	DROP TABLE notes;
}

session first
step change
{
	BEGIN;
	UPDATE notes SET doc = 1000 WHERE doc = 5;
	UPDATE notes SET is_open = false WHERE doc = 4;
	UPDATE notes SET body = 'oak tree' WHERE doc = 3;
	DELETE FROM notes WHERE doc = 2;
}
step commit { COMMIT; }

session second
setup { SET enable_seqscan = off; SET enable_sort = off; RESET enable_indexscan; }
step by_rows { SET enable_indexscan = off; SET enable_seqscan = on; }
step explain
{
	EXPLAIN (COSTS off) SELECT doc FROM notes WHERE notes_matches(doc, 'oak') FOR UPDATE;
	EXPLAIN (COSTS off) SELECT doc FROM notes WHERE notes_matches(doc, 'oak')
	ORDER BY notes_score(doc, 'oak') DESC LIMIT 2 FOR UPDATE;
}
step delete { DELETE FROM notes WHERE notes_matches(doc, 'oak') AND is_open RETURNING doc, body; }
step lock
{
	SELECT doc, body, notes_score(doc, 'oak') > 0 AS scores FROM notes
	WHERE notes_matches(doc, 'oak') AND is_open ORDER BY notes_score(doc, 'oak') DESC LIMIT 2 FOR UPDATE;
}

permutation explain change delete commit
permutation change lock commit
permutation by_rows change delete commit
