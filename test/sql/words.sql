-- Word indexes on answers worked out by hand, and on bad arguments.
\set ECHO none
\i test/sql/words_oracle.psql
\set ECHO all

CREATE TABLE docs (doc text, body text, geom geometry);
INSERT INTO docs VALUES ('b.txt', 'Hello world'), ('a.txt', 'hello, HELLO x x'),
    ('a.txt', 'x x x'), ('B.txt', 'world'), ('blank', ' '), ('null', NULL), (NULL, 'orphan');
SELECT word_index('docs', 'body', doc_column => 'doc');
TABLE docs_words ORDER BY word;
TABLE docs_postings ORDER BY id;
SELECT columns_of('docs_words') UNION ALL SELECT columns_of('docs_postings');
SELECT index_name, source_name, tokenizer, dictionary, doc_count, word_count,
       size_bytes > 0 AS has_size, live
FROM word_indexes;

CREATE FUNCTION found(query text) RETURNS text LANGUAGE sql
AS 'SELECT string_agg(doc, '' '') FROM docs_search(query)';

-- A phrase lies within one row, but other conditions hold for the document.
SELECT query, found(query) FROM unnest(ARRAY[
    'world', 'hello world', '+hello +world', 'hello -world', '-hello', 'wor*', '+hel* -x',
    '"hello world"', '"world hello"', '"x x x"', '"x x x x"', 'world -"hello world"',
    '"hello world', 'orphan', '', '*', '+', '""', NULL]) query;

-- Counts are not capped; long words are abridged after 2,000 bytes.
TRUNCATE docs;
INSERT INTO docs VALUES ('often', repeat('oak ', 1000));
INSERT INTO docs VALUES ('late', repeat('elm ', 17000) || repeat('oak ', 50));
INSERT INTO docs VALUES ('long', repeat('é', 1600));
INSERT INTO docs VALUES ('huge', repeat('ash fir y ', 1000000));
INSERT INTO docs VALUES (repeat('name', 5000), 'yew');
SELECT left(word, 5), octet_length(word), total_count, left(postings, 30) AS postings
FROM docs_words ORDER BY word;
SELECT found(repeat('é', 1600)), found('"fir y ash"');

TRUNCATE docs;
INSERT INTO docs VALUES ('beijing', '北京市朝阳区建国路'), ('cafe', U&'Cafe\0301');
SELECT found('朝阳'), found('北京'), found('CAFÉ'), found('+北京 +朝阳'), found('上海');
INSERT INTO docs VALUES ('joined', 'file_データ');
SELECT found('file_データ'), found('データ');

-- A row that crosses cells counts once: the score is the idf, ln(8 / 7).
TRUNCATE docs;
INSERT INTO docs VALUES ('a', 'road', 'LINESTRING(5 5, 25 5)'), ('b', 'road', 'POINT(1 1)'),
                        ('c', 'road', 'LINESTRING(0 20, 20 0)');
SELECT grid_partition('docs', layout => g());
SELECT doc, round(score::numeric, 4) FROM docs_search('road');
SELECT doc, round(score::numeric, 4) FROM docs_search('road', within => ST_MakeEnvelope(0, 0, 2, 2));
SELECT count(*) FROM docs_search('road', within => 'POINT EMPTY');

-- Other tokenizers, dictionaries and several columns.
CREATE TABLE notes (id int PRIMARY KEY, title varchar(20), body text);
INSERT INTO notes VALUES (10, 'The Horses', E'at  12:30\t\n\nrunning'), (9, NULL, 'horse runs at');
SELECT word_index('notes', 'body', tokenizer => 'whitespace', name => 'raw');
TABLE raw_words ORDER BY word;
SELECT word_index('notes', ARRAY['title', 'body'], dictionary => 'english_stem');
TABLE notes_words ORDER BY word;
SELECT query, ARRAY(SELECT doc FROM notes_search(query))
FROM unnest(ARRAY['Horses', 'the', '+the horse', 'running*', '"horses running"']) query;

-- Documents of other types sort in their own order.  Equal values are one.
CREATE TABLE typed (n numeric, f float8, d date, u uuid, c char(3), body text);
INSERT INTO typed VALUES (10, 0, '2001-01-01', md5('a')::uuid, 'b', 'x'),
    (9, '-0', '2001-01-01', md5('a')::uuid, 'b ', 'x'),
    (9.0, -1, '2000-01-01', md5('b')::uuid, 'a', 'x');
SELECT word_index('typed', 'body', doc_column => c, name => c) FROM unnest('{n,f,d,u,c}'::text[]) c;
SELECT doc_count, total_count FROM (TABLE n_words UNION ALL TABLE f_words UNION ALL
    TABLE d_words UNION ALL TABLE u_words UNION ALL TABLE c_words) w;
SELECT postings FROM u_words UNION ALL SELECT postings FROM c_words;

-- A domain's constraints and a column's collation do not get in the way.
CREATE DOMAIN code AS varchar(5) NOT NULL CHECK (VALUE <> '');
CREATE TABLE coded (id code PRIMARY KEY, title text COLLATE caseless);
INSERT INTO coded VALUES ('a', 'Old oak'), ('A', 'old Oak');
SELECT word_index('coded', 'title'), word_index('coded', 'title', 'title', name => 'titled');
SELECT doc FROM coded_search('"old oak"') UNION ALL SELECT doc FROM titled_search('"old oak"');
SELECT id FROM coded_postings UNION ALL SELECT id FROM titled_postings;
SELECT count(*) = ('oak' = 'OAK' COLLATE caseless)::int AS found
FROM coded_words WHERE word = 'OAK' COLLATE caseless;
SELECT * FROM word_verify('coded_words') UNION ALL SELECT * FROM word_verify('titled_words');

-- Names stay names.
CREATE TABLE "Odd ""one""; --" ("Key, 1" int PRIMARY KEY, "it's ""A"", b" text);
SELECT word_index('"Odd ""one""; --"', 'it''s "A", b');
INSERT INTO "Odd ""one""; --" VALUES (1, 'odd name');
SELECT doc FROM "Odd ""one""; --_search"('"odd name"');

-- Any text is a query.
SELECT FROM setseed(0.1);
SELECT count(*) FROM generate_series(1, 2000) n,
    LATERAL (SELECT count(*) FROM docs_search((
        SELECT string_agg((ARRAY['+', '-', '"', '*', ' ', 'road', 'r', '北', '\', '%',
                                 chr(1 + (random() * 3000)::int)])[1 + random() * 10], '')
        FROM generate_series(0, n % 15)))) s
WHERE s.count <= 3;
SELECT found(repeat('road ', 5000));

CREATE TABLE bad (id int, j json, body text);
CREATE TABLE taken_words ();
\pset format unaligned
SELECT call, outcome('SELECT ' || call) FROM unnest(ARRAY[
    $$word_index(NULL, 'body')$$, $$word_index('bad', NULL::text)$$,
    $$word_index('bad', '{}'::text[])$$, $$word_index('bad', '{body,NULL}'::text[])$$,
    $$word_index('bad', '{body,body}'::text[], 'id')$$, $$word_index('bad', 'body')$$,
    $$word_index('bad', 'none', 'id')$$, $$word_index('bad', 'id', 'id')$$,
    $$word_index('bad', 'body', 'none')$$, $$word_index('bad', 'body', 'j')$$,
    $$word_index('bad', 'body', 'ctid')$$, $$word_index('bad', 'body', 'id', 'j')$$,
    $$word_index('bad', 'body', 'id', tokenizer => 'none')$$,
    $$word_index('bad', 'body', 'id', name => '')$$,
    $$word_index('bad', 'body', 'id', name => 'taken')$$,
    $$word_index('bad', 'body', 'id', name => 'notes', replace => true)$$,
    $$word_index('notes', 'body')$$, $$word_index('notes_pkey', 'id')$$,
    $$word_refresh('bad')$$, $$word_drop('notes')$$, $$word_verify('docs_grid')$$,
    $$docs_search('road', 0)$$, $$docs_search('road', -1)$$, $$docs_search('road', NULL)$$,
    $$docs_search('road', 2147483647)$$,
    $$docs_search('road', k1 => -1)$$, $$docs_search('road', k1 => 'NaN')$$,
    $$docs_search('road', k1 => 'Infinity')$$, $$docs_search('road', b => 1.1)$$,
    $$docs_search('road', b => 'NaN')$$, $$docs_search('road', b => NULL)$$,
    $$notes_search('horse', within => 'POINT(1 1)')$$]) call;
SELECT state_of($$SELECT docs_search('road', within => 'SRID=4326;POINT(1 1)')$$) <> 'ok';
SELECT state_of($$INSERT INTO docs_words VALUES ('x')$$), state_of('DELETE FROM docs_postings');

RESET ROLE;
DROP SCHEMA library CASCADE;
