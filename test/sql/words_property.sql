-- After random writes, the views equal GROUP BY and search equals plain BM25.
\set ECHO none
\i test/sql/words_oracle.psql
\set ECHO all
SELECT FROM setseed(0.42);

-- In "single" a row is a document; in "shared" about four rows are.
CREATE TABLE single (id serial, doc int UNIQUE, body text, geom geometry);
CREATE TABLE shared (id serial, doc int, body text, geom geometry);
CREATE SEQUENCE docs;

CREATE PROCEDURE write(source text, statements int) LANGUAGE plpgsql AS $$
DECLARE
    doc text := 'CASE WHEN random() > 0.02 THEN ' ||
        CASE source WHEN 'single' THEN 'nextval(''docs'') * 7919 % 100003'
                    ELSE 'floor(random() * 400)' END || ' END';
    add text := 'INSERT INTO %1$s (doc, body, geom) SELECT %2$s, random_text(), random_shape()
                 FROM generate_series(1, %3$s)';
BEGIN
    FOR n IN 1..statements LOOP
        BEGIN
            EXECUTE format((ARRAY[
                add, add,
                'INSERT INTO %1$s (doc, body, geom) SELECT CASE WHEN %1$L = ''shared'' THEN doc END,
                 body, geom FROM %1$s WHERE %4$s',
                'UPDATE %1$s SET body = random_text() WHERE %4$s',
                'UPDATE %1$s SET geom = random_shape() WHERE %4$s',
                'UPDATE %1$s SET doc = %2$s WHERE %4$s',
                'DELETE FROM %1$s WHERE %4$s'])[1 + n % 7],
                source, doc, size,
                format('id IN (SELECT id FROM %s ORDER BY random() LIMIT %s)', source, size))
            FROM (SELECT CASE WHEN random() < 0.06 THEN 300 ELSE ceil(30 ^ random()) END) s (size);
            IF random() < 0.1 THEN
                RAISE transaction_rollback;
            END IF;
        EXCEPTION WHEN transaction_rollback THEN
        END;
        IF random() < 0.3 THEN
            COMMIT;
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION random_term() RETURNS text VOLATILE
RETURN (ARRAY['', '', '', '', '+', '-'])[1 + floor(random() * 6)] || CASE floor(random() * 8)
    WHEN 0 THEN random_word() || '*'
    WHEN 1 THEN format('"w%s w%s"', floor(5 ^ random()), floor(9 ^ random()))
    ELSE random_word() END;

-- The searches that differ from the oracle.  Many must find something.
CREATE FUNCTION wrong_searches(source text, searches int) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    s record;
    result record;
    fruitful int := 0;
BEGIN
    CALL remember(source);
    FOR s IN SELECT ARRAY(SELECT random_term() FROM generate_series(0, n % 4)) AS terms,
                    (ARRAY[1, 3, 10, 10, 5000])[1 + n % 5] AS k,
                    CASE floor(random() * 5)
                        WHEN 0 THEN ST_Expand(ST_Point(floor(random() * 100), 50), 15)
                        WHEN 1 THEN ST_Buffer(ST_Point(random() * 100, random() * 100), 30, 2)
                    END AS within,
                    (ARRAY[1.2, 0.9, 0, 1.2, 5, 1.2, 1.2])[1 + n % 7] AS k1,
                    (ARRAY[0.75, 0.4, 0.75, 0, 1, 0.75, 0.75])[1 + n % 7] AS b
             FROM generate_series(1, searches) n
    LOOP
        result := check_search(source, s.terms, s.k, s.within, s.k1, s.b);
        fruitful := fruitful + (result.matches > 0)::int;
        IF result.problem IS NOT NULL THEN
            RETURN NEXT format('%s k=%s k1=%s b=%s window=%s: %s', s.terms, s.k, s.k1, s.b,
                               s.within IS NOT NULL, result.problem);
        END IF;
    END LOOP;
    IF fruitful < searches / 3 THEN
        RETURN NEXT 'too few searches found anything';
    END IF;
END $$;

\pset format unaligned
CALL write('single', 100);
CALL write('shared', 100);
SELECT word_index(t, 'body', 'doc') FROM unnest('{single,shared}'::regclass[]) t;
PREPARE compare AS SELECT t, check_words(t), ARRAY(SELECT wrong_searches(t, 60)) AS wrong
                   FROM unnest('{single,shared}'::text[]) t;
EXECUTE compare;
CALL write('single', 10);
CALL write('shared', 10);
EXECUTE compare;
CALL write('single', 300);
CALL write('shared', 300);
EXECUTE compare;

-- Uncommitted writes, and pending rows that exceed work_mem.
BEGIN;
SET LOCAL work_mem = '64kB';
DELETE FROM single WHERE id % 2 = 0;
UPDATE shared SET body = body || ' w1' WHERE id % 40 = 0;
EXECUTE compare;
ROLLBACK;

-- Conditions on the word give what they give on a copy of the view.
INSERT INTO shared (doc, body) VALUES (1, 'w_1 é éa ê z 北京 ÿ');
CREATE TABLE words_copy AS TABLE shared_words;
CREATE TABLE postings_copy AS TABLE shared_postings;
CREATE TABLE wanted AS SELECT unnest(ARRAY['w1', 'w1', 'w20', 'none', NULL]) AS w;
ANALYZE wanted;
SELECT condition, view FROM unnest(ARRAY[
    $$word = 'w1'$$, $$'w12' = word$$, $$word = 'W1'$$, $$word = ''$$, $$word <> 'w1'$$,
    $$word = repeat('w', 300)$$, $$word < repeat('w', 300)$$, $$word > repeat('w', 300)$$,
    $$word = (SELECT NULL::text)$$, $$word IS NULL$$, $$word = 'w1' AND word = 'w2'$$,
    $$word IN ('w3', 'w1', 'w3', NULL, 'none')$$, $$word NOT IN ('w3', 'w1')$$,
    $$word = ANY ('{}')$$, $$word = ANY (NULL::text[])$$, $$word = ALL ('{}')$$,
    $$word = ANY ('{{w1},{w2}}')$$, $$word > ANY ('{w8,w9}')$$,
    $$word IN ('w1', 'w2') AND word IN ('w2', 'w3')$$, $$word IN ('w1', 'w2') AND word > 'w1'$$,
    $$word < 'w2'$$, $$word <= 'w2'$$, $$word > 'w8'$$, $$word >= 'w8'$$, $$'w2' > word$$,
    $$'w8' <= word$$, $$word BETWEEN 'w2' AND 'w3'$$, $$word BETWEEN 'w3' AND 'w2'$$,
    $$word > 'X' COLLATE caseless$$, $$word = 'w1'::varchar$$, $$word = 'w1'::name$$,
    $$word LIKE 'w1%'$$, $$word LIKE 'w1'$$, $$word LIKE 'w_1%'$$, $$word LIKE 'w\_%'$$,
    $$word LIKE '%1'$$, $$word LIKE 'é%'$$, $$word LIKE ''$$, $$word ILIKE 'W1%'$$,
    $$'w1' LIKE word$$, $$word NOT LIKE 'w1%'$$, $$word ^@ 'w2'$$, $$word ~ '^w2'$$,
    $$word = 'w1' OR word = 'z'$$, $$word = lower(word)$$, $$word = (SELECT 'w7')$$,
    $$word IN (TABLE wanted)$$, $$word = ANY (ARRAY(TABLE wanted))$$]) condition,
    unnest('{words,postings}'::text[]) view
WHERE differences(format('SELECT * FROM shared_%s WHERE %s', view, condition),
                  format('SELECT * FROM %s_copy WHERE %s', view, condition)) > 0;
SELECT query FROM unnest(ARRAY[
    'SELECT w, doc_count FROM wanted LEFT JOIN %s ON word = w',
    'SELECT w, (SELECT count(*) FROM %s WHERE word LIKE w || ''%%'') FROM wanted',
    'SELECT w, (SELECT word FROM %s WHERE word > w ORDER BY word LIMIT 1) FROM wanted',
    'SELECT a.word, b.postings FROM %1$s a JOIN %1$s b ON b.word = a.word || 0',
    'SELECT word FROM %s ORDER BY word DESC LIMIT 3',
    'SELECT word FROM %s ORDER BY word COLLATE caseless LIMIT 3',
    'SELECT count(*) FROM %s', 'SELECT v::text FROM %s v',
    'SELECT word FROM %s WHERE postings LIKE ''(1,%%''']) query
WHERE differences(format(query, 'shared_words'), format(query, 'words_copy')) > 0;

SET plan_cache_mode = force_generic_plan;
PREPARE lookup (text) AS
SELECT ARRAY(SELECT total_count FROM shared_words WHERE word = $1) =
       ARRAY(SELECT total_count FROM words_copy WHERE word = $1) AS same;
EXECUTE lookup('w1');
EXECUTE lookup('w2');
EXECUTE lookup(NULL);

CREATE FUNCTION plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        CONTINUE WHEN line !~ 'WordScan|Words Read';
        RETURN NEXT regexp_replace(line, '^[ >-]*', '');
    END LOOP;
END $$;
SELECT plan_of($$SELECT doc_count FROM shared_words WHERE word = 'w1'$$);
SELECT plan_of($$SELECT postings FROM shared_words WHERE word IN ('w1', 'w2')$$);
SELECT plan_of($$SELECT doc FROM shared_postings WHERE word LIKE 'w1%'$$);
SELECT plan_of($$SELECT doc FROM shared_postings WHERE word BETWEEN 'w1' AND 'w2'$$);
SELECT plan_of($$SELECT doc FROM wanted JOIN shared_postings ON word = w$$);
SELECT plan_of($$SELECT doc FROM shared_postings WHERE doc = 1$$);

-- Everything can go, and come back.
DELETE FROM shared;
SELECT check_words('shared'), (SELECT count(*) FROM shared_search('w1'));
CALL write('shared', 20);
SELECT check_words('shared');

RESET ROLE;
DROP SCHEMA library CASCADE;
