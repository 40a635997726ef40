# A query on a table or on its grid's view never waits for its grid, and never fails because of it.

setup
{
	SET client_min_messages = warning;
	CREATE TABLE spots AS
	SELECT n AS id, repeat('x', 500) AS filler, ST_Point(n % 50, n / 50) AS geom FROM generate_series(0, 2499) n;
	CREATE INDEX ON spots USING gist (geom);
	ANALYZE spots;
	DO $$ BEGIN PERFORM grid_partition('spots', 2, 2); END $$;
	CREATE FUNCTION read_window(OUT rows bigint, OUT cells jsonb) LANGUAGE plpgsql AS $$
	DECLARE
		query text := 'SELECT count(*) FROM spots WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 19, 39))';
	BEGIN
		EXECUTE query INTO rows;
		EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO cells;
		cells := jsonb_path_query_first(cells, 'strict $.**."Cells Read"');
	END $$;
}

teardown { DROP TABLE spots; DROP FUNCTION read_window; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step read { SELECT * FROM read_window(); }
step view { SELECT count(*), (SELECT count(*) FROM spots_nearest('POINT(1 1)', 3)) AS nearest FROM spots_grid; }
step end { END; }

session owner
step begin { BEGIN; }
step delete { DELETE FROM spots WHERE id < 10; }
step refresh { DO $$ BEGIN PERFORM grid_refresh('spots'); END $$; }
step replace { DO $$ BEGIN PERFORM grid_partition('spots', 3, 1, replace => true); END $$; }
step truncate { TRUNCATE spots; }
step rename { ALTER TABLE spots RENAME filler TO padding; }
step commit { COMMIT; }

session other
step hold { BEGIN; LOCK spots IN ACCESS SHARE MODE; }
step release { END; }

permutation read begin delete refresh read commit read
permutation snapshot delete read end read
permutation snapshot delete refresh read end read
permutation begin delete refresh view replace view commit view

# A reader of the view that queues behind a command on the table does not deadlock with it.
permutation hold truncate view(truncate) release
permutation hold rename view(rename) release
