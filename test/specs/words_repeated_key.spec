# An old snapshot may see two rows with one unique key: one that another
# transaction has deleted since, and its own.  They are then one document, as
# they would be without the key.  "notes" is a converted table.

setup
{
    SET client_min_messages = warning;
    CREATE TABLE inns (id int PRIMARY KEY, name text, guests int, geom geometry);
    INSERT INTO inns SELECT n, 'w' || n % 1000, 0, ST_Point(n % 50, n / 50) FROM generate_series(1, 2000) n;
    CREATE TABLE notes (LIKE inns INCLUDING INDEXES);
    INSERT INTO notes TABLE inns;
    CREATE TABLE keyless AS TABLE inns;
    DO $$ BEGIN PERFORM grid_convert('notes', 20); END $$;
    DO $$ BEGIN PERFORM word_index(t, 'name', 'id') FROM unnest(ARRAY['inns', 'notes', 'keyless']::regclass[]) t; END $$;
    ANALYZE inns, notes, keyless;
    CREATE FUNCTION ask(form text) RETURNS TABLE (source text, node text, answer text) LANGUAGE plpgsql AS $$
    DECLARE
        plan text;
    BEGIN
        FOREACH source IN ARRAY ARRAY['inns', 'notes', 'keyless']::text[] LOOP
            EXECUTE 'EXPLAIN (FORMAT json) ' || replace(form, '#', source) INTO plan;
            node := substring(plan FROM 'Word(?:Match|Rank)');
            EXECUTE format('SELECT array_agg(r ORDER BY r)::text FROM (%s) r', replace(form, '#', source)) INTO answer;
            RETURN NEXT;
        END LOOP;
    END $$;
}

teardown { DROP TABLE inns, notes, keyless; DROP FUNCTION ask; }

session other
step delete { DELETE FROM inns WHERE id = 7; DELETE FROM notes WHERE id = 7; DELETE FROM keyless WHERE id = 7; }

session searcher
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL enable_sort = off; SELECT FROM inns LIMIT 0; }
step insert
{
    INSERT INTO inns VALUES (7, 'w7 new', 3, 'POINT(40 30)');
    INSERT INTO notes VALUES (7, 'w7 new', 3, 'POINT(40 30)');
    INSERT INTO keyless VALUES (7, 'w7 new', 3, 'POINT(40 30)');
}
step best { SELECT * FROM ask($$SELECT id, guests FROM # WHERE #_matches(id, 'w7') ORDER BY #_score(id, 'w7') DESC LIMIT 9$$); }
step keys { SELECT * FROM ask($$SELECT id FROM # WHERE #_matches(id, 'new')$$); }
step count { SELECT * FROM ask($$SELECT count(*) FROM # WHERE #_matches(id, 'new')$$); }
step search { SELECT * FROM ask($$SELECT doc, round(score::numeric, 3) FROM #_search('w7')$$); }
step view { SELECT * FROM ask($$SELECT w FROM #_words w WHERE word = 'w7'$$); COMMIT; }

permutation begin delete insert best keys count search view
