-- The words that a query word stands for, by accents, typos and prefixes, against
-- edit distances that are worked out in SQL for every word of the index.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
SET jit = off;
CREATE SCHEMA expanded;
SET search_path = expanded, public;

-- The edits between a word and each prefix of another, the empty one first.
CREATE FUNCTION edits(typed text, word text) RETURNS int[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    a text[] := string_to_array(typed, NULL);
    b text[] := string_to_array(word, NULL);
    older int[];
    old int[];
    new int[] := ARRAY(SELECT generate_series(0, length(word)));
BEGIN
    FOR i IN 1 .. length(typed) LOOP
        older := old;
        old := new;
        new[1] := i;
        FOR j IN 1 .. length(word) LOOP
            new[j + 1] := least(old[j + 1] + 1, new[j] + 1, old[j] + (a[i] <> b[j])::int,
                                CASE WHEN a[i] = b[j - 1] AND a[i - 1] = b[j]
                                     THEN older[j - 1] + 1 END);
        END LOOP;
    END LOOP;
    RETURN new;
END $$;
SELECT edits('abcd', 'bacd'), edits('kitten', 'sitting');

CREATE FUNCTION bare(word text) RETURNS text IMMUTABLE
RETURN replace(translate(regexp_replace(normalize(word, NFD), '[\u0300-\u036f]', '', 'g'), 'ł', 'l'),
               'æ', 'ae');

-- A word of 3 letters may have a typo and one of 6 two.  A prefix needs one more.
CREATE FUNCTION stands_for(typed text, word text, typos int, is_prefix boolean) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    costs int[] := edits(typed, word);
BEGIN
    RETURN costs[cardinality(costs)] <= least(typos, length(typed) / 3) OR
           is_prefix AND least(typos, (length(typed) - 1) / 3) >= ANY (costs);
END $$;

-- Few letters make many near misses.  A word is a document, in any of several segments.
SELECT FROM setseed(0.25);
CREATE FUNCTION random_word(longest int) RETURNS text VOLATILE
RETURN (SELECT string_agg((ARRAY['a', 'a', 'a', 'e', 'e', 'l', 'l', 'l', 'z', 'á', 'é', 'ệ', 'æ', 'ł',
                                 U&'z\0327', 'е', 'ё'])[1 + floor(random() * 17)], '')
        FROM generate_series(0, floor(random() * longest)::int));
CREATE TABLE lexicon (word text PRIMARY KEY);
INSERT INTO lexicon SELECT random_word(8) FROM generate_series(1, 1200) ON CONFLICT DO NOTHING;
SELECT FROM word_index('lexicon', 'word', name => 'folded');
SELECT FROM word_index('lexicon', 'word', name => 'exact', fold_accents => false);
SELECT FROM word_index('lexicon', 'word', name => 'spaced', tokenizer => 'whitespace');
INSERT INTO lexicon SELECT random_word(8) FROM generate_series(1, 900) ON CONFLICT DO NOTHING;
INSERT INTO lexicon SELECT random_word(8) FROM generate_series(1, 40) ON CONFLICT DO NOTHING;
DELETE FROM lexicon WHERE word LIKE 'ale%';

-- The views keep the words as they are.
SELECT differences('SELECT word FROM folded_words', 'TABLE lexicon');

CREATE TABLE queries AS
SELECT n, random_word(8) AS typed, n % 3 AS typos, n % 2 = 0 AS is_prefix FROM generate_series(1, 36) n;
CREATE VIEW asked AS SELECT *, typed || CASE WHEN is_prefix THEN '*' ELSE '' END AS query FROM queries;
CREATE TABLE wanted AS
SELECT n, word, stands_for(bare(typed), bare_word, typos, is_prefix) AS when_folded,
       stands_for(typed, word, typos, is_prefix) AS when_exact
FROM queries, (SELECT word, bare(word) AS bare_word FROM folded_words OFFSET 0) w;
SELECT count(*) FILTER (WHERE when_folded) > 2 * count(*) FILTER (WHERE when_exact),
       count(DISTINCT n) FILTER (WHERE when_folded) > 18, count(*) FILTER (WHERE when_exact) > 300
FROM wanted;

SELECT name, differences(format('SELECT n, doc FROM asked, %s_search(query, 10000, typos => typos)', name),
                         format('SELECT n, word FROM wanted WHERE when_%s', rule))
FROM (VALUES ('folded', 'folded'), ('exact', 'exact'), ('spaced', 'exact')) i (name, rule);

-- Highlighting tests each word on its own, without the walk.
SELECT differences($$SELECT n, word FROM asked, lexicon
                     WHERE folded_highlight(word, query, typos => typos) = '<b>' || word || '</b>'$$,
                   'SELECT n, word FROM wanted WHERE when_folded');

-- An excluded word takes no typos.
INSERT INTO lexicon VALUES ('wild horse'), ('wild house'), ('wild hôrse');
SELECT ARRAY(SELECT doc FROM folded_search('wlid -horse', typos => 2));

-- The walk reads a small part of a large vocabulary.
CREATE TABLE many AS SELECT id, translate(md5(id::text), '0123456789', 'ghijklmnop') AS word
FROM generate_series(1, 60000) id;
ALTER TABLE many ADD PRIMARY KEY (id);
SELECT FROM word_index('many', 'word');
CREATE FUNCTION buffers(query text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE query;
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN (plan #>> '{0,Plan,Shared Hit Blocks}')::int + (plan #>> '{0,Plan,Shared Read Blocks}')::int;
END $$;
SELECT oid::regclass AS blocks FROM pg_class WHERE relname LIKE 'many%\_blocks' \gset
SELECT ARRAY(SELECT doc FROM many_search('x' || word, typos => 1)),
       buffers(format('SELECT many_search(%L, typos => 1)', 'x' || word)) * 5 <
       (SELECT count(*) FROM :blocks WHERE key >= 'w')
FROM many WHERE id = 7;

RESET search_path;
DROP SCHEMA expanded CASCADE;
