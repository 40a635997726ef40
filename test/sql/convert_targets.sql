-- A converted table of many cells is written through one stand-in.  That must do
-- what it does to a plain table, and leave only the written cells locked.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
SET jit = off;
CREATE SCHEMA targets;
SET search_path = targets, public;

CREATE TABLE kinds (kind int PRIMARY KEY);
INSERT INTO kinds SELECT generate_series(0, 1000);
CREATE TABLE journal (entry text);
CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO journal SELECT concat(TG_OP, ' ', count(*), ' ', sum(hashtext(o::text))) FROM old_rows o;
    RETURN NULL;
END $$;

-- Only some cells store the default of "label" in their rows.
\set ECHO none
SELECT format($$
    CREATE TABLE %1$s (gone int, id int PRIMARY KEY, tag int CHECK (tag < 5000),
                       kind int REFERENCES kinds ON DELETE CASCADE,
                       twice int GENERATED ALWAYS AS (2 * tag) STORED, geom geometry);
    ALTER TABLE %1$s DROP gone;
    INSERT INTO %1$s (id, tag, kind, geom)
    SELECT n, n, n %% 1000, ST_Point(n * 37 %% 101, n * 53 %% 103) FROM generate_series(1, 3000) n;
    CREATE INDEX ON %1$s (kind);
    CREATE TRIGGER updated AFTER UPDATE ON %1$s REFERENCING OLD TABLE old_rows EXECUTE FUNCTION note_rows();
    CREATE TRIGGER deleted AFTER DELETE ON %1$s REFERENCING OLD TABLE old_rows EXECUTE FUNCTION note_rows();
    CREATE VIEW %1$s_small AS SELECT * FROM %1$s WHERE tag < 4000 WITH CHECK OPTION$$, name)
FROM unnest('{plain,posts}'::text[]) name \gexec
\set ECHO all
SELECT count(*) > 0 FROM grid_convert('posts', 60);
ALTER TABLE plain ADD label text DEFAULT 'post';
ALTER TABLE posts ADD label text DEFAULT 'post';
VACUUM FULL posts_cell_0, posts_cell_7;
CREATE TABLE few AS SELECT id, geom FROM plain WHERE id % 1000 = 1;
ANALYZE plain, posts, few;

CREATE FUNCTION cells_locked() RETURNS bigint
RETURN (SELECT count(DISTINCT relation) FROM pg_locks JOIN pg_inherits ON inhrelid = relation
        WHERE pid = pg_backend_pid() AND inhparent = 'posts'::regclass);

-- Runs a command on the table that takes the place of "#", and undoes it.
CREATE FUNCTION run(command text, name text, OUT outcome text, OUT locked bigint) LANGUAGE plpgsql AS $$
DECLARE
    written bigint;
BEGIN
    command := replace(command, '#', name);
    IF command ~ 'RETURNING' AND command !~ '^WITH' THEN
        EXECUTE format('WITH r AS (%s) SELECT array_agg(r::text ORDER BY r::text) FROM r', command) INTO outcome;
    ELSE
        EXECUTE command;
        GET DIAGNOSTICS written = ROW_COUNT;
    END IF;
    locked := cells_locked();

    -- The server's MERGE reports a row that changes partitions as deleted.
    DELETE FROM journal WHERE command ~ '^MERGE';
    EXECUTE format('SELECT concat_ws('' '', $1, $2, sum(hashtext(t::text)), ARRAY(SELECT * FROM journal ORDER BY 1)) FROM %I t', name)
    INTO outcome USING outcome, written;
    ASSERT name = 'plain' OR NOT EXISTS (SELECT grid_verify('posts'));
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN
    WHEN OTHERS THEN outcome := SQLSTATE;
END $$;

-- Whether the tables agree, then the SQLSTATE or the number of locked cells.  The
-- stand-in is one of those.
CREATE FUNCTION try(VARIADIC commands text[]) RETURNS SETOF text
BEGIN ATOMIC
    SELECT concat_ws('|', ours.outcome = plain.outcome, coalesce(ours.locked::text, ours.outcome), command)
    FROM unnest(commands) command, run(command, 'posts') ours, run(command, 'plain') plain;
END;

\set ECHO none
SELECT try(
    'UPDATE # SET tag = -tag WHERE tag = 7 RETURNING *',
    'UPDATE # t SET label = label || id WHERE tag % 1000 = 7 RETURNING t',
    'UPDATE # SET tag = -1 WHERE tag = 0',
    'UPDATE # SET tag = tag + 1',
    'UPDATE # SET id = -id, geom = ST_Point(ST_Y(geom), ST_X(geom)) RETURNING *',
    'UPDATE # SET geom = NULL WHERE kind = 7 RETURNING *',
    'UPDATE # SET (tag, label) = (SELECT min(id), ''least'' FROM few WHERE id > tag) WHERE kind = 7',
    'UPDATE # SET tag = 0 WHERE id BETWEEN 7 AND 8',
    'UPDATE # SET tag = 0 WHERE id = ANY (ARRAY(SELECT id FROM few))',
    'UPDATE # t SET tag = 0 FROM few f WHERE t.id = f.id RETURNING t.*, f.id',
    'UPDATE # t SET tag = 0 FROM few f WHERE t.tag = f.id',
    'UPDATE # t SET tag = 0 FROM few f WHERE ST_DWithin(t.geom, f.geom, 0.1)',
    'UPDATE # a SET tag = b.kind FROM # b WHERE a.tag = b.tag + 2998',
    'UPDATE # SET tag = 0 WHERE id IN (SELECT id FROM # ORDER BY tag LIMIT 2 FOR UPDATE SKIP LOCKED)',
    'UPDATE # SET tag = 5000 WHERE tag = 7',
    'UPDATE # SET id = 8 WHERE tag = 7',
    'UPDATE # SET kind = -1 WHERE tag = 7',
    'UPDATE #_small SET tag = 4000 WHERE tag = 7',
    'UPDATE #_small SET tag = 3999 WHERE tag = 7',
    'DELETE FROM # WHERE tag = 7 RETURNING *',
    'DELETE FROM # WHERE tag < 4 AND id NOT IN (SELECT id FROM few)',
    'DELETE FROM # WHERE geom && ST_MakeEnvelope(5, 5, 95, 95) AND kind = 7',
    'DELETE FROM # WHERE geom && (SELECT geom FROM few WHERE id = 1)',
    'DELETE FROM # WHERE false',
    'DELETE FROM #',
    'DELETE FROM kinds WHERE kind = 7',
    'WITH a AS (DELETE FROM # WHERE tag = 7 RETURNING id), b AS (UPDATE # SET tag = 0 WHERE tag = 8) TABLE a',
    'MERGE INTO # t USING (VALUES (7), (8), (9), (-1)) s (n) ON t.id = n '
    'WHEN MATCHED AND n = 7 THEN DELETE WHEN MATCHED AND n = 8 THEN UPDATE SET tag = -tag, label = label || n '
    'WHEN MATCHED THEN UPDATE SET geom = NULL WHEN NOT MATCHED THEN INSERT (id) VALUES (n)',
    'MERGE INTO # t USING generate_series(-500, 2000) n ON t.tag = n '
    'WHEN MATCHED AND n % 3 = 0 THEN UPDATE SET geom = ST_Point(n % 99, 5) '
    'WHEN MATCHED THEN UPDATE SET tag = -n WHEN NOT MATCHED THEN INSERT (id, geom) VALUES (n, ST_Point(-n % 99, 9))',
    'SELECT FROM # t JOIN few f ON t.tag = f.id FOR UPDATE OF t',
    'SELECT FROM # ORDER BY geom <-> ST_Point(9, 9) LIMIT 1 FOR UPDATE');
\set ECHO all

-- The oracle does lock every cell.
SET gridindex.enable_pruning = off;
SELECT try('UPDATE # SET tag = 0 WHERE tag = 7');
RESET gridindex.enable_pruning;

-- A cell's own trigger and constraint apply to that cell alone.
CREATE FUNCTION move_away() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.geom := NULL;
    RETURN NEW;
END $$;
BEGIN;
SELECT count(*) AS in_cell FROM posts_cell_7 \gset
CREATE TRIGGER move_away BEFORE UPDATE ON posts_cell_7 FOR EACH ROW EXECUTE FUNCTION move_away();
UPDATE posts SET tag = 0;
SELECT count(*) = :in_cell, (SELECT count(*) FROM grid_verify('posts')) FROM posts_cell_0;
ALTER TABLE posts_cell_9 ADD CHECK (tag = 0);
SELECT state_of('UPDATE posts SET tag = 1 WHERE tableoid <> ''posts_cell_9''::regclass'),
       state_of('UPDATE posts SET tag = 1');
ROLLBACK;

-- Cursors.  The function writes each row of a query twice, by WHERE CURRENT OF.
CREATE FUNCTION write_all(query text, name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor := 'rows';
    r record;
BEGIN
    OPEN rows FOR EXECUTE query;
    LOOP
        FETCH rows INTO r;
        EXIT WHEN NOT FOUND;
        IF name = 'posts' THEN
            UPDATE posts SET tag = -r.id WHERE CURRENT OF rows;
        ELSE
            UPDATE plain SET tag = -r.id WHERE CURRENT OF rows;
        END IF;
        EXECUTE format('UPDATE %I SET label = tag WHERE CURRENT OF rows', name);
    END LOOP;
    CLOSE rows;
END $$;
\set ECHO none
SELECT try(format('SELECT write_all(%L, ''#'')', query)) FROM unnest(ARRAY[
    'SELECT id FROM # WHERE tag % 1000 = 7 FOR UPDATE',
    'SELECT id FROM # WHERE id IN (7, 8) FOR UPDATE',
    'SELECT id FROM # ORDER BY tag LIMIT 3 FOR SHARE',
    'SELECT id FROM # WHERE geom && ST_Point(37, 53) FOR UPDATE',
    'SELECT t.id FROM few f JOIN # t ON t.tag = f.id FOR UPDATE OF t',
    'SELECT id FROM # WHERE tag % 1000 = 7',
    'SELECT id FROM # WHERE id IN (7, 8)',
    'SELECT id FROM # WHERE id BETWEEN 7 AND 8',
    'SELECT id FROM # WHERE kind = 7',
    'SELECT a.id FROM # a, # b WHERE a.id = 7 AND b.id = 8 FOR UPDATE',
    'SELECT t.id FROM few f JOIN # t USING (id) FOR UPDATE OF f',
    'SELECT min(id) AS id FROM # GROUP BY tag',
    'SELECT id FROM few']) query;
SELECT try('DELETE FROM # WHERE CURRENT OF nothing',
           'DECLARE c CURSOR FOR TABLE # FOR UPDATE; DELETE FROM # WHERE CURRENT OF c');
\set ECHO all

-- A sequential scan moves both ways without SCROLL, and knows its row with it.
-- The oracle is the list of rows that it gave on its first way through.
CREATE FUNCTION wander(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rows refcursor := 'rows';
    ids int[];
    id int;
    place int := 0;
    step int;
BEGIN
    EXECUTE 'DECLARE rows CURSOR FOR ' || query;
    LOOP
        FETCH rows INTO id;
        EXIT WHEN NOT FOUND;
        ids := ids || id;
    END LOOP;
    place := cardinality(ids) + 1;
    FOR i IN 1 .. 300 LOOP
        step := hashint4(i) % (ARRAY[2, 100, 5000])[i % 3 + 1];
        place := least(greatest(place + step, 0), cardinality(ids) + 1);
        IF i % 7 = 0 THEN
            FETCH ABSOLUTE place FROM rows INTO id;
        ELSE
            FETCH RELATIVE step FROM rows INTO id;
        END IF;
        ASSERT id IS NOT DISTINCT FROM ids[place];
    END LOOP;
    CLOSE rows;
    RETURN cardinality(ids) > 20;
END $$;
SELECT wander('SELECT id FROM posts'), wander('SELECT id FROM posts_grid WHERE tag % 100 NOT IN (SELECT generate_series(1, 99))');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT wander('SELECT id FROM posts LIMIT 2000 OFFSET 100');
COMMIT;
SELECT try('DECLARE c SCROLL CURSOR FOR SELECT FROM # WHERE tag = 7; MOVE ALL c; MOVE PRIOR c; DELETE FROM # WHERE CURRENT OF c');

-- A cursor cannot follow its row to another cell, so a write there must not pass for done.
SELECT state_of(format('DECLARE c CURSOR FOR SELECT FROM posts WHERE id = 7 %s; MOVE c; '
                       'UPDATE posts SET tag = 0 WHERE CURRENT OF c; UPDATE posts SET geom = NULL WHERE CURRENT OF c; '
                       'DELETE FROM posts WHERE CURRENT OF c', locking))
FROM unnest(ARRAY['', 'FOR UPDATE']) locking;
SELECT try('DECLARE c CURSOR FOR SELECT FROM # WHERE id = 7; MOVE c; UPDATE # SET tag = 0 WHERE CURRENT OF c; '
           'DELETE FROM # WHERE CURRENT OF c; DELETE FROM # WHERE CURRENT OF c');

-- An open cursor holds few cells, even if it has sorted the rows of all.
BEGIN;
DECLARE sorted CURSOR FOR SELECT id FROM posts ORDER BY tag DESC FOR UPDATE;
FETCH sorted;
SELECT cells_locked() < 25;
DELETE FROM posts WHERE CURRENT OF sorted RETURNING id;
CLOSE sorted;
SELECT cells_locked();
ROLLBACK;

-- Its own session cannot pull a cell from under it.
BEGIN;
DECLARE sorted CURSOR FOR SELECT id FROM posts WHERE tag < 9 ORDER BY tag FOR UPDATE;
FETCH sorted;
SELECT tableoid::regclass AS cell FROM posts WHERE id = 2 \gset
SELECT state_of('TRUNCATE ' || :'cell');
SELECT state_of(format('CLUSTER %s USING %1$s_kind_idx', :'cell'));
FETCH sorted;
ROLLBACK;

DROP SCHEMA targets CASCADE;
