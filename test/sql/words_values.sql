-- Word indexes on arrays of text and on jsonb.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE SCHEMA valued;
SET search_path = valued, public;

CREATE DOMAIN labels AS varchar(30)[];
CREATE TABLE items (id int PRIMARY KEY, tags text[], labels labels, props jsonb);
INSERT INTO items VALUES
    (1, '{wild horse,art}', '{red}', '{"name": "Old Mill", "zip": 9490, "open": true, "no": null}'),
    (2, '{{wild,NULL},{horse,""}}', NULL, '["old", {"deep": [["mill", 3.14]]}]'),
    (3, '{}', '{NULL}', '"just a string"'),
    (4, NULL, '{state,the art}', '{}');
CREATE VIEW frozen AS TABLE items;
SELECT FROM word_index('items', '{tags,labels,props}'::text[]);
SELECT FROM word_index('items', '{tags,labels,props}'::text[], dictionary => 'english_stem', name => 'stems');
SELECT FROM word_index('frozen', '{tags,labels,props}'::text[], 'id');

SELECT string_agg(word || postings, ' ' ORDER BY word) FROM items_words;

-- No phrase reaches from one value to the next, however many stop words it has.
SELECT query, ARRAY(SELECT doc FROM items_search(query) ORDER BY doc),
       ARRAY(SELECT doc FROM frozen_search(query) ORDER BY doc)
FROM unnest(ARRAY['+wild +horse', '"wild horse"', '"horse art"', '"old mill"', 'props:9490', 'tags:art',
                  'name zip true null']) query;
SELECT count(doc) FROM generate_series(0, 200) n,
     stems_search('"state ' || repeat('of ', n) || 'art"');

-- The words of every element and value, as SQL finds them.
CREATE VIEW expected AS
SELECT word, id, count(*)
FROM items,
     LATERAL (SELECT unnest(tags || labels::text[])
              UNION ALL
              SELECT value #>> '{}' FROM jsonb_path_query(props, 'strict $.**') value
              WHERE jsonb_typeof(value) IN ('string', 'number')) v (value),
     word_tokens(value) word
GROUP BY word, id;
CREATE FUNCTION faults(prefix text) RETURNS bigint
RETURN differences(format('SELECT word, doc, count FROM %s_postings', prefix), 'TABLE expected') +
       (SELECT count(*) FROM word_verify((prefix || '_words')::regclass));
SELECT faults('items'), faults('frozen');

-- Few writes and many, and values that are stored out of line
INSERT INTO items
SELECT id, ARRAY['t' || id % 7, 'u' || id % 11 || ' v'], NULL,
       jsonb_build_object('n', id % 13, 'list', jsonb_build_array('w' || id % 5, false))
FROM generate_series(10, 3000) id;
UPDATE items SET tags = ARRAY(SELECT md5(n::text) FROM generate_series(1, 2000) n),
                 props = (SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 2000) n)
WHERE id = 3;
UPDATE items SET props = jsonb_set(props, '{zip}', '9490.0'), tags = '{wild,horse art}' WHERE id = 1;
UPDATE items SET labels = '{blue}' WHERE id % 3 = 0;
DELETE FROM items WHERE id % 4 = 0;
SELECT faults('items'), faults('frozen') > 0, ARRAY(SELECT doc FROM items_search('"horse art"'));
SELECT FROM word_refresh('frozen_words');
SELECT faults('frozen');

CREATE TABLE others (id int PRIMARY KEY, numbers int[], raw json);
SELECT outcome(format('SELECT word_index(''others'', %L)', c)) FROM unnest('{numbers,raw}'::text[]) c;

RESET search_path;
DROP SCHEMA valued CASCADE;
