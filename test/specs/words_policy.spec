# An old snapshot may see a hidden row and one of its own under one unique key.
# A search must still show nothing of the hidden one.

setup
{
	SET client_min_messages = warning;
	CREATE ROLE regress_searcher;
	CREATE TABLE notes (doc int PRIMARY KEY, is_public boolean, body text);
	INSERT INTO notes VALUES (1, false, 'secret');
	DO $$ BEGIN PERFORM word_index('notes', 'body'); END $$;
	GRANT SELECT, INSERT ON notes TO regress_searcher;
	ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
	CREATE POLICY public ON notes USING (is_public);
}

teardown
{
	DROP TABLE notes;
	DROP ROLE regress_searcher;
}

session owner
step delete { DELETE FROM notes; }

session searcher
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL ROLE regress_searcher; TABLE notes; }
step insert { INSERT INTO notes VALUES (1, true, 'mine'); }
step search { SELECT notes_matches(1, 'secret') AS secret, notes_matches(1, 'mine') AS mine; COMMIT; }

permutation begin delete insert search
