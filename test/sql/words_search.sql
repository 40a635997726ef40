-- Searches with many terms, many ties and little memory equal plain BM25.
\set ECHO none
\i test/sql/words_oracle.psql
\set ECHO all
\pset format unaligned
CREATE TABLE terms (terms text[], k int, within geometry);
INSERT INTO terms VALUES
    ('{lot*}', 10, NULL), ('{lot*}', 3000, NULL), ('{lot7,lot1*,oak}', 10, NULL),
    ('{+lot1*,+elm,-lot13,oak}', 10, NULL),
    ('{lot*}', 10, ST_MakeEnvelope(0, 0, 10, 10)),
    ('{oak}', 2000, 'POLYGON((0 0, 90 0, 0 90, 0 0))'),
    ('{lot*,lot*,+lot*,oak,oak}', 10, NULL), ('{l*,lo*,lot*,lot1*,o*,e*}', 10, NULL),
    ('{l*,+lo*,+lot2*,-lot21*,oak}', 50, NULL), ('{l*,lo*,+fir*}', 10, NULL), ('{-l*,-lo*}', 10, NULL),
    ('{l*,lo*}', 10, 'POLYGON((0 0, 30 0, 0 30, 0 0))'),
    (ARRAY['l*', 'lo*', '"elm oak"', '"elm oak"', '-"lot0 oak"'], 5, NULL),
    (ARRAY['"elm oak"'], 100, NULL), (ARRAY['oak', '-"oak elm"'], 10, NULL);
PREPARE compare (text) AS
SELECT terms, k, within IS NOT NULL AS within, c.* FROM terms, check_search($1, terms, k, within) c;

-- Each row is a document.  Words that are next to each other have rows far apart.
CREATE TABLE single (doc int PRIMARY KEY, body text, geom geometry(Point, 4326));
INSERT INTO single
SELECT n * 7919 % 10007,
       'lot' || n % 211 || CASE WHEN n % 1000 = 0 THEN ' elm oak' ELSE ' oak elm' END,
       CASE WHEN n % 9 > 0 THEN ST_Point(n % 101, n % 97, 4326) END
FROM generate_series(1, 9000) n;
UPDATE terms SET within = ST_SetSRID(within, 4326);
SELECT word_index('single', 'body');
CALL remember('single');
EXECUTE compare('single');
SELECT problem FROM check_search('single', '{lot7}', 10,
    ST_MakeEnvelope('-Infinity', '-Infinity', 'Infinity', 'Infinity', 4326));

-- A document's rows are scattered, and document 0 has every word.
CREATE TABLE shared (LIKE single);
INSERT INTO shared SELECT doc % 4000, body, geom FROM single;
SELECT word_index('shared', 'body', 'doc');
INSERT INTO shared SELECT 0, body, NULL FROM single WHERE doc % 7 = 0;
DELETE FROM shared WHERE doc % 50 = 1;
CALL remember('shared');
EXECUTE compare('shared');

-- The same from temporary files, with more terms than fit in memory.  The oracle
-- keeps its memory.
CREATE VIEW scores AS
SELECT terms, s.* FROM terms, LATERAL (SELECT * FROM single_search(array_to_string(terms, ' '), k, within) UNION ALL
                                       SELECT * FROM shared_search(array_to_string(terms, ' '), k, within)) s;
CREATE TABLE scores_in_memory AS TABLE scores;
ALTER FUNCTION exhaustive SET work_mem = '16MB';
SET work_mem = '64kB';
SELECT differences('TABLE scores', 'TABLE scores_in_memory');
EXECUTE compare('shared');
SELECT doc_count = (SELECT n FROM known_totals) AS same_count
FROM word_indexes WHERE index_name = 'library.shared';

-- The same with unique documents in several segments, some dead and some pending.
INSERT INTO single SELECT doc + 20000, body, geom FROM single WHERE doc % 3 = 0;
DELETE FROM single WHERE doc % 40 = 1;
UPDATE single SET body = 'lot2 lot21 long elm oak' WHERE doc % 1000 = 2;
CALL remember('single');
EXECUTE compare('single');

-- The views read their postings in batches, and their documents past a full cache.
SELECT check_words('single'), check_words('shared');

-- Documents that are passed by reference, some of them spelled in two ways.
CREATE TABLE spelled AS
SELECT round(doc, length(body) % 2) AS number, lpad(doc::text, 200, '0') AS name, body FROM shared;
SELECT word_index('spelled', 'body', c, name => c) FROM unnest('{number,name}'::text[]) c;
SELECT c, query, differences(format('SELECT doc::int, score FROM %s_search(%L, 500)', c, query),
                             format('SELECT * FROM shared_search(%L, 500)', query))
FROM unnest('{number,name}'::text[]) c, unnest(ARRAY['lot*', '"elm oak"']) query;
SELECT c, differences(format('SELECT word, doc::int, count FROM %s_postings', c),
                      'SELECT word, doc, count FROM shared_postings')
FROM unnest('{number,name}'::text[]) c;

-- What does not fit in work_mem goes to a file, and does not stay in memory.
SET temp_file_limit = 0;
PREPARE spill AS
SELECT state_of(query), query FROM unnest(ARRAY[
    $$SELECT shared_search('lot*')$$, $$SELECT single_search('l* lo* lot* o* e*')$$,
    $$SELECT single_search('"oak elm"', 1000000)$$, $$SELECT count(*) FROM single_postings$$,
    $$SELECT single_search(repeat('oak ', 10000))$$]) query;
EXECUTE spill;
SET work_mem = '16MB';
EXECUTE spill;
RESET temp_file_limit;

-- A query has up to 65,536 bytes, and a repeat only multiplies the score.
SELECT bool_and(many.score = 16384 * once.score), count(*)
FROM single_search('lo*') once JOIN single_search(repeat('lo* ', 16384)) many USING (doc);
SELECT state_of($$SELECT single_search(repeat('a', 65537))$$);

-- A prefix finds stems that start with another letter.
CREATE TABLE fruit AS SELECT * FROM (VALUES (1, 'Äpfel'), (2, 'Apfelsaft'), (3, 'Birnen')) v (doc, body);
SELECT word_index('fruit', 'body', 'doc', dictionary => 'german_stem');
SELECT doc FROM fruit_search('äpfel* birnen*') ORDER BY doc;

DROP SCHEMA library CASCADE;
