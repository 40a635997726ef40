-- Random query trees over weighted columns, an array and stop words equal plain BM25,
-- while the rows of a document lie in several segments and some of them are dead.
\set ECHO none
\i test/sql/words_oracle.psql
\set ECHO all
\pset format unaligned
SELECT FROM setseed(0.7);
CREATE TEXT SEARCH DICTIONARY stops (TEMPLATE = simple, STOPWORDS = english);
CREATE FUNCTION some_word() RETURNS text VOLATILE
RETURN CASE WHEN random() < 0.2 THEN 'é' ELSE 'e' END || floor(14 ^ random());
CREATE FUNCTION some_text(longest int) RETURNS text VOLATILE
RETURN (SELECT string_agg(CASE WHEN random() < 0.2 THEN 'the' ELSE some_word() END, ' ')
        FROM generate_series(1, floor(random() * (longest + 1))::int));
CREATE TABLE notes (id serial, doc int, title text DEFAULT some_text(2), body text DEFAULT some_text(8),
                    tags text[] DEFAULT ARRAY[some_text(2), some_text(2)]);

-- Each word that is no stop word, with its place in its own text.
CREATE TABLE tokens (doc int, col text, weight float8, passage text, place bigint,
                     is_first boolean, is_last boolean, word text, len float8);
CREATE PROCEDURE remember_tokens() LANGUAGE sql AS $$
    TRUNCATE tokens, known_totals;
    INSERT INTO tokens
    SELECT doc, col, weight, (id, n)::text, place, place = min(place) OVER passage,
           place = max(place) OVER passage, word, count(*) OVER (PARTITION BY doc)
    FROM notes, LATERAL (VALUES (1, 'title', 3, title), (2, 'body', 1, body),
                                (3, 'tags', 0.3, tags[1]), (4, 'tags', 0.3, tags[2])) t (n, col, weight, value),
         string_to_table(value, ' ') WITH ORDINALITY w (word, place)
    WHERE word <> 'the' WINDOW passage AS (PARTITION BY id, n);
    INSERT INTO known_totals SELECT count(DISTINCT doc), count(*)::float8 / count(DISTINCT doc) FROM tokens;
    ANALYZE tokens;
$$;

-- The occurrences of a query word.  Other accents make a distance of 1, and more letters one of 4.
CREATE FUNCTION occurrences(typed text, wanted_col text)
RETURNS TABLE (token tokens, distance int) LANGUAGE sql STABLE AS $$
    SELECT t, (left(word, 1) <> left(typed, 1))::int + 4 * (length(word) > length(rtrim(typed, '*')))::int
    FROM tokens t WHERE substr(word, 2) LIKE replace(substr(typed, 2), '*', '%') AND col = coalesce(wanted_col, col)
$$;

CREATE FUNCTION word_scores(typed text, wanted_col text, is_weighted boolean)
RETURNS TABLE (doc int, score float8, idf float8) LANGUAGE sql STABLE AS $$
    WITH counted AS (
        SELECT (token).doc, (token).len, min(distance) AS distance,
               sum(CASE WHEN is_weighted THEN (token).weight ELSE 1 END) AS tf
        FROM occurrences(typed, wanted_col) GROUP BY 1, 2
    ), weighed AS (
        SELECT doc, distance / 4 AS distance, min(distance / 4) OVER () AS nearest,
               ln(1 + (n - count(*) OVER () + 0.5) / (count(*) OVER () + 0.5)) AS idf,
               tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * len / avglen)) * 0.85 ^ (distance % 2) AS weight
        FROM counted, known_totals)
    SELECT doc, idf * weight * CASE WHEN distance = nearest THEN 1 ELSE
               (1.0 + nearest) / (1 + distance) *
               least(1, min(weight) FILTER (WHERE distance = nearest) OVER () /
                        max(weight) FILTER (WHERE distance > nearest) OVER ()) END, idf
    FROM weighed
$$;

-- The documents with a phrase, and whether that is a whole text, up to accents.
CREATE FUNCTION phrase_docs(words text[], wanted_col text)
RETURNS TABLE (doc int, is_whole boolean) LANGUAGE sql STABLE AS $$
    SELECT doc, bool_or(is_whole)
    FROM (SELECT (token).doc, bool_or((token).is_first) AND bool_or((token).is_last) AND max(distance) <= 1
          FROM unnest(words) WITH ORDINALITY w (typed, n), occurrences(typed, wanted_col)
          WHERE typed <> 'the' GROUP BY 1, (token).passage, (token).place - n
          HAVING count(*) = cardinality(array_remove(words, 'the'))) p (doc, is_whole)
    GROUP BY doc
$$;

-- A node has a sign, and either words and a column or children.
CREATE FUNCTION node_scores(node jsonb, is_weighted boolean)
RETURNS TABLE (doc int, score float8) LANGUAGE plpgsql STABLE AS $$
DECLARE
    words text[] := ARRAY(SELECT jsonb_array_elements_text(node->'words'));
BEGIN
    IF node ? 'words' THEN
        RETURN QUERY
        SELECT s.doc, sum(s.score)
        FROM unnest(array_remove(words, 'the')) typed, word_scores(typed, node->>'column', is_weighted) s
        WHERE s.doc IN (SELECT p.doc FROM phrase_docs(words, node->>'column') p) GROUP BY 1;
    ELSE
        RETURN QUERY
        SELECT s.doc, sum(s.score)
        FROM jsonb_array_elements(node->'children') child, node_scores(child, is_weighted) s GROUP BY 1
        HAVING NOT bool_or(child->>'sign' = '-') AND count(*) FILTER (WHERE child->>'sign' = '+') =
               jsonb_array_length(jsonb_path_query_array(node, '$.children[*] ? (@.sign == "+")'));
    END IF;
END $$;

-- Quotes alone would make a phrase required, so only OR leaves one without a sign.
CREATE FUNCTION some_node(depth int, is_alternative boolean) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    sign text := CASE WHEN is_alternative THEN '' ELSE (ARRAY['', '', '', '+', '-'])[1 + floor(random() * 5)] END;
    has_or boolean := random() < 0.4;
    words text[] := ARRAY[some_word() || CASE WHEN random() < 0.3 THEN '*' ELSE '' END];
BEGIN
    IF depth = 0 OR random() < 0.5 - depth * 0.2 THEN
        RETURN jsonb_build_object('sign', sign, 'between', CASE WHEN has_or THEN ' OR ' ELSE ' ' END, 'children',
            (SELECT jsonb_agg(some_node(depth + 1, has_or)) FROM generate_series(1, 2 + floor(random() * 2)::int)));
    END IF;
    IF (is_alternative OR sign <> '') AND random() < 0.6 THEN
        words := some_word() || (ARRAY['{}', '{}', '{the}', '{e1}'])[1 + floor(random() * 4)]::text[] || words;
    END IF;
    RETURN jsonb_build_object('sign', sign, 'words', words,
                              'column', (ARRAY['title', 'body', 'tags'])[1 + floor(random() * 9)]);
END $$;

CREATE FUNCTION node_text(node jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat(node->>'sign', node->>'column' || ':', CASE
        WHEN node ? 'children' THEN (SELECT '(' || string_agg(node_text(child), node->>'between') || ')'
                                     FROM jsonb_array_elements(node->'children') child)
        WHEN jsonb_array_length(node->'words') = 1 THEN node->'words'->>0
        ELSE (SELECT '"' || string_agg(word, ' ') || '"' FROM jsonb_array_elements_text(node->'words') word) END);
END $$;

-- Do all the hits have these documents and scores, and are the best three the first of them?
CREATE FUNCTION agrees(prefix text, query text, match text, docs int[], scores float8[])
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    agrees boolean;
BEGIN
    EXECUTE format($q$
        WITH every AS (SELECT * FROM %1$s_search($1, NULL, match => $2))
        SELECT NOT EXISTS (SELECT FROM every a FULL JOIN unnest($3, $4) e (doc, score) USING (doc)
                           WHERE (abs(a.score - e.score) < 1e-9) IS NOT TRUE) AND
               ARRAY(SELECT best::text FROM %1$s_search($1, 3, match => $2) best) =
               ARRAY(SELECT every::text FROM every ORDER BY score DESC, doc LIMIT 3)$q$, prefix)
    INTO agrees USING query, match, docs, scores;
    RETURN agrees;
END $$;

CREATE VIEW indexes (prefix, is_weighted) AS VALUES ('plain', false), ('weighted', true);
CREATE VIEW trees AS
WITH query AS MATERIALIZED (SELECT jsonb_set(some_node(0, false), '{sign}', '""') AS node FROM generate_series(1, 20))
SELECT count(docs) > 20 AS most_have_hits,
       array_agg(prefix || ' ' || node_text(node))
           FILTER (WHERE NOT agrees(prefix, node_text(node), 'any', docs, scores)) AS wrong
FROM query, indexes,
     LATERAL (SELECT array_agg(doc), array_agg(score) FROM node_scores(node, is_weighted)) e (docs, scores);

-- Under 'typeahead' all words are required, and a text that equals them gains the most that they can score.
CREATE VIEW typeaheads AS
SELECT bool_and(has_whole) AS all_have_whole_texts,
       array_agg(prefix || ' ' || typed) FILTER (WHERE NOT agrees(prefix, typed, 'typeahead', docs, scores)) AS wrong
FROM unnest(ARRAY['e1', 'é2', 'e1 e2', 'e2 e1', 'e3 the e1']) typed, string_to_array(typed || '*', ' ') words, indexes,
     LATERAL (SELECT array_agg(doc), array_agg(score + CASE WHEN is_whole THEN idf * 2.2 ELSE 0 END), bool_or(is_whole)
              FROM (SELECT doc, sum(score) AS score, sum(idf) AS idf
                    FROM unnest(array_remove(words, 'the')) word, word_scores(word, NULL, is_weighted)
                    GROUP BY doc HAVING count(*) = cardinality(array_remove(words, 'the'))) s
              LEFT JOIN phrase_docs(words, NULL) USING (doc)) e (docs, scores, has_whole);

CREATE VIEW outcome AS
SELECT trees, typeaheads, (SELECT count(*) FROM indexes, word_verify((prefix || '_words')::regclass)) AS problems
FROM trees, typeaheads;

-- One segment, with one to three rows to a document.
INSERT INTO notes (doc) SELECT n % 200 FROM generate_series(1, 450) n;
SELECT word_index('notes', '{title,body,tags}'::text[], 'doc', dictionary => 'stops', name => prefix,
                  weights => CASE WHEN is_weighted THEN '{3,1,0.3}'::float8[] END) FROM indexes;
CALL remember_tokens();
TABLE outcome;

-- A second segment, dead rows, and pending ones.
INSERT INTO notes (doc) SELECT 150 + n % 100 FROM generate_series(1, 270) n;
DELETE FROM notes WHERE id % 11 = 0 OR doc = 160;
UPDATE notes SET title = some_text(2) WHERE id % 97 = 0;
CALL remember_tokens();
SET work_mem = '64kB';
ALTER FUNCTION node_scores SET work_mem = '16MB';
TABLE outcome;
RESET work_mem;

-- Merges join the parts of documents, and drop the dead rows.
DO $$ BEGIN
    FOR round IN 1..4 LOOP
        INSERT INTO notes (doc) SELECT floor(random() * 260) FROM generate_series(1, 260);
        DELETE FROM notes WHERE random() < 0.4;
    END LOOP;
END $$;
CALL remember_tokens();
TABLE outcome;

-- The word as typed comes first, however often another text has longer ones, and a title outweighs a body.
CREATE TABLE few (doc int PRIMARY KEY, title text, body text);
INSERT INTO few VALUES (1, NULL, 'cart carp card cargo'), (2, NULL, 'a car' || repeat(' filler', 50)),
                       (3, 'Pony', 'horse horse'), (4, 'Horse', 'a large animal');
SELECT word_index('few', '{title,body}'::text[], weights => '{3,1}');
SELECT query, ARRAY(SELECT doc FROM few_search(query)) FROM unnest('{car*,horse,body:horse}'::text[]) query;

DROP SCHEMA library CASCADE;
