-- An index whose words would now be split or stemmed differently is stale.
\set ECHO none
\i test/sql/words_oracle.psql
\set ECHO all
\pset format unaligned
\pset tuples_only on
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english, STOPWORDS = english);
CREATE TABLE tales (id int PRIMARY KEY, body text, reads int);
INSERT INTO tales VALUES (1, 'running horses'), (2, 'a quiet river');
CREATE VIEW shown AS TABLE tales;
SELECT FROM word_index('tales', 'body', dictionary => 'stems', name => 'stemmed');
SELECT FROM word_index('shown', 'body', 'id', dictionary => 'stems', name => 'viewed');
SELECT FROM word_index('tales', 'body', name => 'plain');
SELECT FROM word_index('tales', 'body', tokenizer => 'whitespace', name => 'spaced');

-- What each index finds, or its error's code.
CREATE FUNCTION answers(query text DEFAULT 'running') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    name text;
    answer text;
    answers text;
BEGIN
    FOREACH name IN ARRAY '{stemmed,viewed,plain,spaced}'::text[] LOOP
        BEGIN
            EXECUTE format('SELECT ARRAY(SELECT doc FROM %s_search($1) ORDER BY 1)', name)
            INTO answer USING query;
        EXCEPTION WHEN OTHERS THEN
            answer := SQLSTATE;
        END;
        answers := concat_ws(' ', answers, name || '=' || answer);
    END LOOP;
    RETURN answers;
END $$;

CREATE PROCEDURE set_versions(expression text) LANGUAGE plpgsql AS $$
DECLARE
    state regclass;
BEGIN
    FOR state IN SELECT oid FROM pg_class WHERE relname ~ '^(stemmed|viewed|plain|spaced)_.*_state$' LOOP
        EXECUTE format('ALTER TABLE %1$s DISABLE TRIGGER ALL; UPDATE %1$s SET tokenizer_version = %2$s;
                        ALTER TABLE %1$s ENABLE TRIGGER ALL', state, expression);
    END LOOP;
END $$;

CREATE PROCEDURE refresh_all() LANGUAGE sql AS $$
    SELECT word_refresh((name || '_words')::regclass) FROM unnest('{stemmed,viewed,plain,spaced}'::text[]) name
$$;
SELECT answers();

-- A new name, or the same options in another order, change nothing.
ALTER TEXT SEARCH DICTIONARY stems RENAME TO roots;
ALTER TEXT SEARCH DICTIONARY roots (LANGUAGE = english);
SELECT answers();

-- Other options do, until they are changed back.
ALTER TEXT SEARCH DICTIONARY roots (LANGUAGE = german);
SELECT answers();
SELECT * FROM stemmed_search('running');
UPDATE tales SET reads = 1;
BEGIN;
INSERT INTO tales VALUES (3, 'running water');
ROLLBACK;
ALTER TEXT SEARCH DICTIONARY roots (LANGUAGE = english);
SELECT answers();
BEGIN;
ALTER TEXT SEARCH DICTIONARY roots (STOPWORDS);
SELECT answers();
ROLLBACK;
SELECT answers();

-- An index that has missed a write stays stale.
ALTER TEXT SEARCH DICTIONARY roots (LANGUAGE = german);
INSERT INTO tales VALUES (3, 'running water');
ALTER TEXT SEARCH DICTIONARY roots (LANGUAGE = english);
SELECT answers();
SELECT * FROM stemmed_search('running');
CALL refresh_all();
SELECT answers();

-- Another ICU concerns only its tokenizer.
CALL set_versions($$regexp_replace(tokenizer_version, '^[0-9.]+', '1.0')$$);
DELETE FROM tales WHERE id = 3;
SELECT answers();
CALL refresh_all();
SELECT answers();

-- Long words are told apart, pending or in a segment, and found by a prefix.
INSERT INTO tales SELECT size + ascii(ending), repeat('a', size) || ending
FROM unnest('{300,5000}'::int[]) size, unnest('{x,z}'::text[]) ending;
SELECT answers(query) FROM unnest(ARRAY[repeat('a', 300) || 'z', repeat('a', 5000) || 'z']) query;
CALL refresh_all();
SELECT answers(query) FROM unnest(ARRAY[repeat('a', 300) || 'z', repeat('a', 5000) || 'z',
                                        repeat('a', 301) || '*', repeat('a', 255)]) query;
SELECT answers(repeat('a', 2000) || '*'), answers(repeat('a', 2001) || '*');

-- A state row that is cut short is not trusted.
CALL set_versions($$split_part(tokenizer_version, ';', 1)$$);
SELECT answers();
CALL refresh_all();
SELECT answers();

RESET ROLE;
DROP SCHEMA library CASCADE;
