-- Searches find what people type: word breaks, stems and the query's syntax.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA typed;
SET search_path = typed, public;

-- Each case says whether a query finds a text.  Only the wrong ones are shown.
CREATE TABLE cases (id serial PRIMARY KEY, body text, dictionary text, query text,
                    match text, wanted boolean);
CREATE PROCEDURE expect(body text, dictionary text, found text[], missed text[] DEFAULT '{}',
                        match text DEFAULT 'all')
LANGUAGE sql AS $$
    INSERT INTO cases (body, dictionary, query, match, wanted)
    SELECT body, dictionary, query, match, query = ANY (found) FROM unnest(found || missed) query
$$;
CREATE TEXT SEARCH DICTIONARY spelling (
    TEMPLATE = ispell, DictFile = ispell_sample, AffFile = ispell_sample);
CREATE EXTENSION unaccent SCHEMA typed;

-- Accents
CALL expect('Café Zürich', NULL, '{cafe,zurich,CAFÈ,caf*,zür*,zur*,"\"cafe zurich\""}', '{cafes,-cafe zurich}');
CALL expect('Łódź Ærøskøbing Đà Nẵng Þórshöfn', NULL, '{lodz,aeroskobing,da nang,thorshofn,ærø*,aer*}');
CALL expect('Ёлка Αθήνα שָׁלוֹם مَدِينَة', NULL, '{елка,ΑΘΗΝΑ,שלום,مدينة}');
CALL expect('ガス किताब', NULL, '{ガス,किताब}', '{カス,कताब}');
CALL expect('résumé', 'english_stem', '{resume,résumé}');
CALL expect('resume experimental', 'english_stem', '{résumé}', '{experiment}');
CALL expect('université', 'french_stem', '{universite,universit*}');
CALL expect('informação', 'portuguese_stem', '{informacao,informaç*}');

-- Prefixes under a dictionary
CALL expect('Mühlenweg', 'german_stem', '{müh*,muh*,mühle*,mühlen*}', '{mühs*}');
CALL expect('Zürich', 'unaccent', '{zür*,zurich}');
CALL expect('Old University', 'english_stem', '{univers*,universi*,universit*,university*}');
CALL expect('organization running', 'english_stem', '{organizat*,runn*,runnin*,running*}');
CALL expect('car runway foot', 'english_stem', '{car*}', '{carpet*,running*,football*}');
CALL expect('Московский', 'russian_stem', '{московски*,московск*}');
CALL expect('books', 'spelling', '{booking,+booking}');
CALL expect('ball', 'spelling', '{}', '{+footballklubber}');

-- Word breaks
CALL expect('King’s Road', NULL, '{king''s,king’s,kingʼs}');
CALL expect('King’s Road', 'english_stem', '{king,king''s}');
CALL expect('Rue de l''Église, L’Aquila', NULL, '{église,aquila,l aquila,l''eglise,+l’aquila}');
CALL expect('Piazza dell''Unità', 'italian_stem', '{unità,unita}');
CALL expect('İzmir Caddesi', NULL, '{izmir,İZMİR,IZMIR}');
CALL expect('İzmir Caddesi', 'turkish_stem', '{izmir,İZMİR,IZMIR}');
CALL expect('Ankara''da', NULL, '{ankara}');
CALL expect('St.Gallen 12;14 amenity:cafe 3.14 me@home', NULL,
            '{gallen,st.gallen,14,cafe,amenity:cafe,3.14,home}', '{3}');
CALL expect('Mill Lane 12 a', NULL, '{+mill +12a,12a}', '{12b}');
CALL expect('Mill Lane 12a', NULL, '{+mill +12a,12 a,12}', '{12b}');
CALL expect('a lane of 12', NULL, '{}', '{12a}', 'any');
CALL expect('부산에서 출발', NULL, '{부산,부산에서}', '{산,"\"부산 출발\"",출발 -부산}');

-- Phrases
CALL expect('state art', 'english_stem', '{"\"state art\""}', '{"\"state of the art\""}');
CALL expect('state of the art', 'english_stem', '{"\"the state of the art\"","\"state in an art\""}',
            '{"\"state art\"","\"state of art\""}');
CALL expect('New York', NULL, '{"\"new yor*\"","\"new yor\"*",+new-yor*}',
            '{"\"new yor\"","\"ne* york\"","\"york ne*\"",new -new-yor*}');

-- OR and brackets
CALL expect('wild horse', NULL, ARRAY['"wild horse" OR "art show"', 'wild (art OR horse)',
            'wild art OR horse', '(art show) OR (wild horse)', 'wild (-art)', '((wild', 'wild)',
            'wild -(horse art)', 'art OR(horse)', '() wild ""', 'art OR horse OR show',
            repeat('(', 5000) || 'wild', repeat('wild (art OR (', 8) || 'horse'],
            ARRAY['art or horse', 'wild OR', 'OR wild', 'art wild OR horse', 'wild (-horse)',
            'wild -(horse OR art)', '"horse wild" OR "art show"', '(', '-(-wild)'], 'all');
CALL expect('art show', NULL, ARRAY['+(university show)', 'art -(+show +horse)', '+horse OR art',
            '"wild horse" OR art', '("wild horse") art'],
            ARRAY['+(university horse) art', 'art -(show horse)', 'art +wild OR horse',
            'art "wild horse" OR "horse show"'], 'any');

-- Typeahead
CALL expect('San José del Cabo', NULL, ARRAY['s', 'san jo', 'cabo jose d', 'san (jos', '"san jos',
            'san -jo', 'san j '], ARRAY['sa jose', 'san x', 'san -jose'], 'typeahead');
CALL expect('state of the art', 'english_stem', '{state of,state of the,state of the ar}',
            '{state of the x}', 'typeahead');
CALL expect('theory', 'english_stem', '{the}', '{}', 'typeahead');
CALL expect(repeat('x', 3000), NULL, ARRAY[repeat('x', 3000), 'xx'], '{}', 'typeahead');

-- A name is found at each keystroke, although the next one may move a break.
INSERT INTO cases (body, dictionary, query, match, wanted)
SELECT name, dictionary, format(form, left(name, letters)), match, true
FROM unnest(ARRAY['O''Malley', 'O’Sullivan', 'O''Reilly', 'Sa''dah', 'Nikol’sk', 'S.Giovanni',
                  'U.S.Navy', 'Club 4x4', '1Y4', 'Horse''ll']) name,
     generate_series(1, length(name)) letters, unnest('{NULL,simple}'::text[]) dictionary,
     (VALUES ('%s', 'typeahead'), ('"%s*"', 'any')) f (form, match);
CALL expect('Malley O Neill', NULL, '{}', ARRAY['o''m'], 'typeahead');
CALL expect('Club 4x4', NULL, '{4x*,club -4y*}', '{4x,4y*,club -4x*}');

CREATE FUNCTION wrong_cases(dictionary text, fold_accents boolean DEFAULT true)
RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM word_index('cases', 'body', dictionary => dictionary::regdictionary,
                       fold_accents => fold_accents, replace => true);
    RETURN QUERY
    SELECT format('%s %s %s', query, CASE WHEN wanted THEN 'misses' ELSE 'finds' END, body)
    FROM cases c
    WHERE c.dictionary IS NOT DISTINCT FROM wrong_cases.dictionary AND
          wanted <> (id IN (SELECT doc FROM cases_search(query, 1000, match => c.match)))
    ORDER BY id;
END $$;
SELECT count(*), count(*) FILTER (WHERE wanted) FROM cases;
SELECT ARRAY(SELECT DISTINCT dictionary FROM cases ORDER BY 1) AS dictionaries \gset
SELECT wrong_cases(dictionary) FROM unnest(:'dictionaries'::text[]) dictionary;

-- A dictionary that drops accents does so from a prefix, whatever fold_accents is.
SELECT wrong_cases('german_stem', false) UNION ALL SELECT wrong_cases('unaccent', false);

-- Every prefix of a word finds it, although the index holds only its stem.
TRUNCATE cases;
INSERT INTO cases (body, dictionary, query, match, wanted)
SELECT word, language || '_stem', left(word, letters), 'typeahead', true
FROM (VALUES ('english', 'universities nationalization happiness connections beautifully stopped'),
             ('german', 'Häusern Möglichkeiten Bedeutungen freundlichsten'),
             ('french', 'nationalités heureusement finissaient générations'),
             ('spanish', 'universidades rápidamente canciones información'),
             ('italian', 'università velocemente organizzazione'),
             ('russian', 'красивыми возможности библиотеками')) l (language, words),
     string_to_table(words, ' ') word, generate_series(4, length(word)) letters;
SELECT ARRAY(SELECT DISTINCT dictionary FROM cases ORDER BY 1) AS dictionaries \gset
SELECT wrong_cases(dictionary) FROM unnest(:'dictionaries'::text[]) dictionary;

-- The word as typed ranks first, and under 'typeahead' the text as typed.
CREATE TABLE names (name text PRIMARY KEY);
INSERT INTO names VALUES ('Parisi'), ('Pariswani'), ('Paris'), ('París'), ('Paris Paris'), ('Parks'),
                         ('car'), ('cart carp card cargo'), ('San José'), ('José San'), ('San Jose'),
                         ('Sète'), ('Sete Lagoas'), ('Bern'), ('Berlin'), ('Belin');
SELECT FROM word_index('names', 'name');
SELECT query, (SELECT doc FROM names_search(query, 1, match => match, typos => typos))
FROM (VALUES ('car*', 'any', 0), ('parís', 'any', 0), ('parks', 'any', 1), ('paris', 'typeahead', 1),
             ('san josé', 'typeahead', 0), ('san jose', 'typeahead', 0),
             ('jose san', 'typeahead', 0), ('sete', 'any', 0), ('berln', 'any', 1),
             ('belrin', 'any', 1)) q (query, match, typos);

-- A column's name is one only if the index has that column.
CREATE TABLE posts (id int PRIMARY KEY, title text, "Main text" text);
INSERT INTO posts VALUES (1, 'wild horse', 'art show'), (2, 'art show', 'wild horse'),
                         (3, 'author title', 'horse');
SELECT FROM word_index('posts', ARRAY['title', 'Main text']);
SELECT query, ARRAY(SELECT doc FROM posts_search(query, match => 'all') ORDER BY doc)
FROM unnest(ARRAY['title:horse', 'TITLE:hor*', 'main text:horse', 'title:"art show"', 'horse -title:wild',
                  'title:(art OR wild)', 'title:(wild main text:art)', 'author:horse', 'title: horse']) query;

-- Any text is a valid query, and a row that it finds has a mark.
SELECT FROM setseed(0.75);
SELECT count(*) FILTER (WHERE found) > 200, count(*) FILTER (WHERE found AND marks NOT LIKE '%[%')
FROM (SELECT n, string_agg((ARRAY['wild', 'horse', 'art', 'ho', 'é', '北', '12', ' ', ' ', ' ', ' OR ', '(', ')',
                                  '"', '+', '-', '*', 'title:', '''', U&'\0301'])[1 + floor(random() * 20)], '')
      FROM generate_series(1, 1500) n, generate_series(0, n % 16) GROUP BY n) q (n, query),
     LATERAL (SELECT (ARRAY['any', 'all', 'typeahead'])[1 + n % 3] AS match, n / 3 % 3 AS typos) o,
     LATERAL (SELECT 1 IN (SELECT doc FROM posts_search(query, match => match, typos => typos)) AS found,
                     posts_highlight('wild horse; art show', query, '[', ']', NULL, match, typos) AS marks) r;

RESET search_path;
DROP SCHEMA typed CASCADE;
