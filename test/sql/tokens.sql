-- word_tokens and word_partition.
\pset format unaligned
\pset tuples_only on
CREATE FUNCTION tokens(input text, tokenizer text DEFAULT 'unicode',
                       dictionary regdictionary DEFAULT NULL) RETURNS text[] PARALLEL SAFE
RETURN ARRAY(SELECT word_tokens(input, tokenizer, dictionary));

-- The words do not depend on what the backend has seen before.
SELECT tokens('ー北京市');
SELECT tokens('北京'), tokens('ー北京市');

SELECT tokens('The dog''s 3.14, 1,000 well-known snake_case U.S.A. 12:30 ___ (x)');
SELECT tokens(U&'Cafe\0301 CAFÉ Straße ΣΟΦΟΣ ﬁn Ｗｉｄｅ Acme™ co\00ADop 😀');
SELECT tokens('北京市朝阳区'), tokens('ภาษาไทย'), tokens('ｶﾀｶﾅ');
SELECT tokens(''), tokens(' ,. '), tokens(NULL), tokens('A-b', NULL);

-- Marks inside what Unicode takes for a word, on every version of ICU
SELECT tokens('St.Gallen J.R.R.Tolkien e.g. 12;14 a:b me@home 1''000 12a 3.5mm 4x4 a1 é:ü 1；2');
SELECT tokens('King’s we''ll l''Église O’Brien Ankara''da Şan‘ā’ мʼясо col·legi İzmir');

-- Folding can make white space, or nothing at all.
SELECT cardinality(tokens(U&'\FDFA')), tokens(U&'oui\202F! \3164');

SELECT tokens(U&' 12:30  The\0009dog,\000A\000Aa\00A0b\3000北京市朝阳区 ', 'whitespace');

-- A long word keeps the whole characters that fit in 2,000 bytes, and a digest.
SELECT tokenizer, array_agg(octet_length(word) ORDER BY c COLLATE "C")
FROM unnest('{unicode,whitespace}'::text[]) tokenizer, unnest('{X,é,ḃ,𐐨}'::text[]) c,
     word_tokens(repeat(c, 200000), tokenizer) word
GROUP BY 1 ORDER BY 1;

-- Words that differ anywhere stay different, in any case and normal form.
SELECT size, count(DISTINCT word) AS words, bool_and(word = lower(text)) AS whole,
       bool_and(word = left(lower(text), 2000) || '#' ||
                left(encode(sha256(lower(text)::bytea), 'hex'), 32)) AS abridged
FROM unnest('{254,255,256,1999,2000,70000}'::int[]) size, unnest('{x,y,Y}'::text[]) ending,
     concat(repeat('a', size), ending) text, word_tokens(text) word
GROUP BY 1 ORDER BY 1;
SELECT count(*) AS texts, count(DISTINCT word) AS words
FROM unnest(ARRAY['é', 'É', U&'e\0301']) c, unnest('{x,y}'::text[]) ending,
     word_tokens('a' || repeat(c, 3000) || ending, dictionary => 'english_stem') word;

-- Nothing is lost where a text without spaces is handed to ICU in pieces.
SELECT word, count(*) FROM word_tokens(repeat('朝阳，Été/', 50000)) word GROUP BY 1 ORDER BY 1;
SELECT word, count(*) FROM word_tokens(repeat('北京', 50000)) word GROUP BY 1;
SELECT word, count(*) FROM word_tokens(repeat('Oak ', 2500000)) word GROUP BY 1;

-- Dictionaries: stop words, unknown words, several lexemes, a thesaurus.
CREATE TEXT SEARCH DICTIONARY spelling (
    TEMPLATE = ispell, DictFile = ispell_sample, AffFile = ispell_sample);
CREATE TEXT SEARCH DICTIONARY synonyms (TEMPLATE = synonym, Synonyms = synonym_sample);
CREATE TEXT SEARCH DICTIONARY topics (
    TEMPLATE = thesaurus, DictFile = thesaurus_sample, Dictionary = english_stem);
SELECT tokens('The horses were RUNNING, the horse runs', 'unicode', 'english_stem');
SELECT tokens('booking Elsewhere', 'whitespace', 'spelling');
SELECT tokens('Postgres indices stay', 'unicode', 'synonyms');
SELECT tokens('supernovae booking', 'unicode', 'topics');

-- The same stems as ts_lexize, with more words than the cache holds.
SET maintenance_work_mem = '1MB';
SELECT tokens(input, 'unicode', 'english_stem') =
       ARRAY(SELECT unnest(ts_lexize('english_stem', word)) FROM string_to_table(input, ' ') word)
FROM (SELECT string_agg('the talk' || i % 9000 || 'ings', ' ')
      FROM generate_series(1, 20000) i) t (input);
RESET maintenance_work_mem;

-- The ASCII path against ICU.  Em spaces break words as spaces do, but send
-- the whole text to ICU.
CREATE FUNCTION icu_tokens(input text) RETURNS text[] PARALLEL SAFE
RETURN tokens(regexp_replace(input || ' ', '[ \t-\r]', U&'\2003', 'g'));

SELECT count(*), count(*) FILTER (WHERE tokens(input) <> icu_tokens(input))
FROM generate_series(1, 127) a, generate_series(1, 127) b,
     unnest('{a%sb,1%s2}'::text[]) pattern, format(pattern, chr(a) || chr(b)) input;

-- Most words are folded a character at a time.  A soft hyphen, which folding
-- drops, makes ICU fold the whole word.
SELECT count(*) FILTER (WHERE tokens(input) <> tokens(input || U&'\00AD'))
FROM (SELECT generate_series(128, 13311) UNION ALL SELECT generate_series(64256, 65533)) c (c),
     concat('e', chr(c), chr(c)) input;

SELECT FROM setseed(0.5);
CREATE TABLE samples AS
SELECT string_agg(substr(alphabet, 1 + floor(random() * length(alphabet))::int, 1), '') AS input
FROM (VALUES ('aZ19_@.,:;''"- '),
             ((SELECT string_agg(chr(c), '') FROM generate_series(1, 127) c)),
             (U&'aZ1_@.:''"    \0009\000A\000Dé’א北京カーก\0E31\0301\200D\00AD\202F\FF9Eℹ🇳😀')
     ) a (alphabet), generate_series(1, 10000) sample, generate_series(0, sample % 40)
GROUP BY alphabet, sample;

SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*), sum(cardinality(tokens(input))) > 50000,
       count(*) FILTER (WHERE tokens(input) <> icu_tokens(input)),
       count(*) FILTER (WHERE '' = ANY (tokens(input, 'unicode', 'simple')))
FROM samples;
RESET ALL;

SELECT outcome($$SELECT word_tokens('a', 'ngram')$$);
SELECT outcome($$SELECT word_tokens('a', 'unicode', 1)$$);

-- Hash codes of Hadoop's Text.
SELECT word, bool_and(word_partition(word, reducers) = (hash & 2147483647) % reducers)
FROM (VALUES ('', 1), ('a', 128), ('hello', 127791473), ('Hadoop', -1253493882),
             ('MapReduce', -1617517855), ('partition', -1996323831), ('café', 123043501),
             ('中', 568), ('北京', 4230951), ('索引', 98758794), ('倒排索引', 2041878429)
     ) known (word, hash), unnest('{1,3,4,7,2147483647}'::int[]) reducers
GROUP BY word ORDER BY word;
SELECT outcome($$SELECT word_partition('a', 0)$$);

DROP TABLE samples;
DROP FUNCTION icu_tokens, tokens;
DROP TEXT SEARCH DICTIONARY spelling, synonyms, topics;
