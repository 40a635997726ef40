-- The function that marks a query's matches in a text.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA marked;
SET search_path = marked, public;
CREATE TABLE docs (id int PRIMARY KEY, body text);
SELECT FROM word_index('docs', 'body');
SELECT FROM word_index('docs', 'body', dictionary => 'english_stem', name => 'stems');
SELECT FROM word_index('docs', 'body', tokenizer => 'whitespace', name => 'spaced');

SELECT docs_highlight(body, query) FROM (VALUES
    ('Café, CAFE and cafés', 'cafe'),
    ('A horse, horses and a hose', 'hors*'),
    ('wild horse, wild art, tame horse', '"wild horse"'),
    ('New York, new Yorkers, old York', '"new yor*"'),
    ('a a a b a', '"a a b"'),
    ('wild horse and art', 'art -horse -(wild OR and)'),
    ('Rue de l’Église 12a', 'eglise 12'),
    ('我住在北京市朝阳区', '京 朝阳'),
    ('부산에서 출발', '부산'),
    (U&'Cafe\0301 ﬁn Straße', 'café fin strasse'),
    ('nothing here', 'horse'), ('', 'horse'), ('no query', '')) c (body, query);
SELECT docs_highlight('horse house hose harsh', 'hrose', typos => 1),
       docs_highlight('San Juan, Santa Ana', 'san ju', match => 'typeahead');
SELECT stems_highlight('The horses ran. A horse is running.', 'the horse runs');
SELECT stems_highlight('state art, state of the art', '"state of the art"');
SELECT spaced_highlight('Café cafe cafe, (cafe)', 'cafe');

-- The default markers make HTML.  Any others leave the text as it is.
SELECT docs_highlight($$<i>Tom's</i> & "amp"$$, $$i tom's amp$$);
SELECT docs_highlight($$<i>Tom's</i> & "amp"$$, 'amp', '[', ']');

-- A snippet has the most of the query's words, in its middle.
SELECT query, size, docs_highlight('(One horse, horse, horse ran by. Later a wild horse came to the old mill.)',
                                   query, '[', ']', size)
FROM (VALUES ('wild horse', 4), ('horse', 3), ('"wild horse"', 2), ('"wild horse"', 1), ('mill', 3),
             ('one', 2), ('absent', 3), ('mill', 15), ('mill', 2147483647)) q (query, size);

-- Random texts of single letters, against regular expressions.
SELECT FROM setseed(0.5);
INSERT INTO docs
SELECT id, (SELECT string_agg(chr(97 + floor(random() * 5)::int), ' ') FROM generate_series(0, id % 30))
FROM generate_series(1, 600) id;
SELECT count(*) FILTER (WHERE marks LIKE '%[%') > 400,
       count(*) FILTER (WHERE marks <> regexp_replace(body, '(a|b(?= c)|(?<=b )c)', '[\1]', 'g')),
       count(*) FILTER (WHERE marks LIKE '%[%' <> (id IN (SELECT doc FROM docs_search('a OR "b c"', 1000))))
FROM docs, docs_highlight(body, 'a OR "b c"', '[', ']') marks;

-- No stretch of four words has more of the query's words than the snippet.
CREATE FUNCTION kinds_in(stretch text) RETURNS int
RETURN (stretch LIKE '%a%')::int + (stretch LIKE '%b%')::int + (stretch LIKE '%c%')::int;
SELECT count(*) FILTER (WHERE length(snippet) <> least(7, length(body)) OR strpos(body, snippet) = 0),
       count(*) FILTER (WHERE kinds_in(snippet) <> (SELECT max(kinds_in(substr(body, start, 7)))
                                                    FROM generate_series(1, length(body), 2) start))
FROM docs, docs_highlight(body, 'a b c', '', '', 4) snippet;

RESET search_path;
DROP SCHEMA marked CASCADE;
