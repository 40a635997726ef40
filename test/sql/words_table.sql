-- docs_matches, docs_score and docs_highlight in ordinary queries, against the
-- exhaustive scorer.
\set ECHO none
\i test/sql/words_oracle.psql
\i test/sql/words_table.psql
\set ECHO all

SELECT FROM setseed(0.17);
CREATE TABLE docs (doc int PRIMARY KEY, tenant int, kind int, made int, body text, geom geometry,
                   filler char(300) DEFAULT '');
INSERT INTO docs SELECT n, n % 200, n % 3, n * 7919 % 6007, random_text() FROM generate_series(1, 6000) n;
CREATE INDEX ON docs (tenant);
CREATE INDEX ON docs (made);
CREATE TABLE tenants AS SELECT n AS tenant, n % 4 AS region FROM generate_series(0, 199) n;
ALTER TABLE tenants ADD PRIMARY KEY (tenant);
CREATE TABLE asked AS SELECT 'w' || n AS query FROM generate_series(100, 120) n;
SELECT word_index('docs', 'body');
UPDATE docs SET body = random_text() WHERE doc % 97 = 0;
DELETE FROM docs WHERE doc % 101 = 0;
VACUUM ANALYZE docs, tenants, asked;
SELECT ARRAY['w1', 'w2 w30', 'w250', '+w1 -w2', '"w1 w2"', 'w2*', 'none'] || ARRAY(TABLE asked) AS queries \gset
CALL remember_hits('docs', VARIADIC :'queries');

-- A new connection plans its first query with our nodes.
\c
EXPLAIN (COSTS off)
SELECT doc, body FROM library.docs WHERE library.docs_matches(doc, 'w1') AND tenant = 7
ORDER BY library.docs_score(doc, 'w1') DESC LIMIT 10;
SET search_path = library, public;
SET client_min_messages = warning;
SET jit = off;

-- The best ten under conditions of any selectivity
CREATE FUNCTION best(query text, condition text, source text DEFAULT 'docs') RETURNS text
RETURN format('SELECT doc, kind, short(%3$s_score(doc, %1$L)) FROM %3$s WHERE %3$s_matches(doc, %1$L) AND %2$s
               ORDER BY %3$s_score(doc, %1$L) DESC, doc LIMIT 10', query, condition, source);
SELECT query, condition, c.*
FROM unnest(ARRAY['w1', 'w2 w30', 'w250', '+w1 -w2', '"w1 w2"', 'w2*', 'none']) query,
     unnest(ARRAY['true', 'kind = 1', 'tenant = 7', 'tenant = -1']) condition,
     check_query(best(query, condition)) c;

-- Each of these estimates is wrong, and the node ends in the other way than it began.
SELECT condition, c.*
FROM unnest(ARRAY['tenant < 100 AND tenant + 0 > 97', 'tenant > 99 AND doc % 200 < 101',
                  'tenant BETWEEN (SELECT 0) AND (SELECT 190)']) condition,
     check_query(best('w1', condition)) c;

-- A volatile condition is tested once for each row.
CREATE SEQUENCE tested;
SELECT count(*), currval('tested') FROM (
    SELECT FROM docs WHERE docs_matches(doc, 'w1') AND tenant = 7 AND nextval('tested') > 0
    ORDER BY docs_score(doc, 'w1') DESC LIMIT 5) best;

CREATE VIEW sorted AS SELECT doc AS id, kind FROM docs WHERE kind < 2;
CREATE VIEW fenced WITH (security_barrier) AS SELECT doc, kind FROM docs WHERE kind < 2;
SELECT label, c.* FROM (VALUES
    ('count', $$SELECT count(*) FROM docs WHERE docs_matches(doc, 'w1')$$),
    ('keys', $$SELECT doc FROM docs WHERE docs_matches(doc, 'w2 w30') AND doc % 2 = 0$$),
    ('ranked keys', $$SELECT doc FROM docs WHERE docs_matches(doc, 'w1') ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 7$$),
    ('facet, rare', $$SELECT kind, count(*) FROM docs WHERE docs_matches(doc, 'w100') GROUP BY 1$$),
    ('facet, common', $$SELECT kind, count(*) FROM docs WHERE docs_matches(doc, 'w1') GROUP BY 1$$),
    ('newest, rare', $$SELECT doc FROM docs WHERE docs_matches(doc, 'none') ORDER BY made DESC LIMIT 10$$),
    ('newest, common', $$SELECT doc FROM docs WHERE docs_matches(doc, 'w1') ORDER BY made DESC LIMIT 10$$),
    ('a page', $$SELECT made FROM docs WHERE docs_matches(doc, 'w1') ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 10 OFFSET 50$$),
    ('other ties', $$SELECT made FROM docs WHERE docs_matches(doc, 'w1') ORDER BY docs_score(doc, 'w1') DESC, made LIMIT 10$$),
    ('worst', $$SELECT made FROM docs WHERE docs_matches(doc, 'w100') ORDER BY docs_score(doc, 'w100'), doc LIMIT 10$$),
    ('another score', $$SELECT made FROM docs WHERE docs_matches(doc, 'w100') ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 10$$),
    ('no condition', $$SELECT made FROM docs ORDER BY docs_score(doc, 'w250') DESC, doc LIMIT 50$$),
    ('two searches', $$SELECT made FROM docs WHERE docs_matches(doc, 'w100') AND docs_matches(doc, 'w1')$$),
    ('OR and NOT', $$SELECT made FROM docs WHERE docs_matches(doc, 'w100') OR NOT docs_matches(doc, 'w1')$$),
    ('in the select list', $$SELECT count(*) FILTER (WHERE docs_matches(doc, 'w1')), short(sum(docs_score(doc, 'w2 w30'))) FROM docs$$),
    ('system columns', $$SELECT ctid, xmin, tableoid, docs FROM docs WHERE docs_matches(doc, 'w250')$$),
    ('a subquery', $$SELECT made FROM docs WHERE docs_matches(doc, (SELECT min(query) FROM asked)) AND kind IN (SELECT region FROM tenants t WHERE t.tenant = docs.tenant)$$),
    ('join', $$SELECT doc FROM docs JOIN tenants USING (tenant) WHERE docs_matches(doc, 'w1') AND region = 1 ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 10$$),
    ('self-join', $$SELECT a.doc, b.doc, short(docs_score(b.doc, 'w100')) FROM docs a JOIN docs b USING (kind) WHERE docs_matches(a.doc, 'w100') AND docs_matches(b.doc, 'w100')$$),
    ('outer join', $$SELECT t.tenant, doc, short(docs_score(doc, 'w100')) FROM tenants t LEFT JOIN docs d ON d.tenant = t.tenant AND docs_matches(doc, 'w100')$$),
    ('another table', $$SELECT region FROM tenants WHERE docs_matches(tenant, 'w2 w30')$$),
    ('queries in a table', $$SELECT query, made, short(docs_score(doc, query)) FROM asked JOIN docs ON docs_matches(doc, query) WHERE query < 'w103'$$),
    ('queries in turn', $$SELECT doc, (SELECT count(*) FROM asked WHERE docs_matches(doc, query)) FROM docs WHERE doc < 100$$),
    ('LATERAL query', $$SELECT query, made FROM asked, LATERAL (SELECT made FROM docs WHERE docs_matches(doc, query) ORDER BY docs_score(doc, query) DESC, doc LIMIT 2) d WHERE query < 'w103'$$),
    ('LATERAL filter', $$SELECT t.tenant, made FROM tenants t, LATERAL (SELECT made FROM docs WHERE docs_matches(doc, 'w1') AND tenant = t.tenant ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 2) d WHERE region = 1$$),
    ('view', $$SELECT kind, id FROM sorted WHERE docs_matches(id, 'w1') ORDER BY docs_score(id, 'w1') DESC, id LIMIT 10$$),
    ('barrier', $$SELECT doc FROM fenced WHERE docs_matches(doc, 'w100')$$),
    ('FOR UPDATE', $$SELECT doc FROM docs WHERE docs_matches(doc, 'w250') FOR UPDATE$$)
) q (label, query), check_query(query) c;

-- With little memory, the session forgets what it kept while a scan is open.
SET work_mem = 64;
SELECT * FROM check_query($$SELECT doc, short(docs_score(doc, 'w1')), (SELECT count(*) FROM docs WHERE docs_matches(doc, 'w' || 100 + d.kind))
                            FROM docs d WHERE docs_matches(doc, 'w1') AND kind < 2 ORDER BY docs_score(doc, 'w1') DESC, doc LIMIT 12$$);
RESET work_mem;

-- The score is that of docs_search to the bit, and a null finds nothing.
SELECT count(*), bool_and(score = docs_score(doc, 'w2 w30')) FROM docs_search('w2 w30', NULL);
SELECT docs_matches(NULL, 'w1'), docs_matches(1, NULL), docs_score(NULL, 'w1'), docs_score(-1, 'w1'),
       docs_highlight(NULL, 'w1') IS NULL AS null_text, docs_highlight('w1 <', NULL) AS null_query;

-- match and typos reach the search.
SELECT differences($$SELECT doc, short(docs_score(doc, 'w1 w2', 'all')) FROM docs WHERE docs_matches(doc, 'w1 w2', 'all')$$,
                   $$SELECT doc, short(score) FROM exhaustive('{+w1,+w2}', NULL, 1.2, 0.75)$$) AS functions,
       differences($$SELECT doc, short(score) FROM docs_search('w1 w2', NULL, match => 'all')$$,
                   $$SELECT doc, short(score) FROM exhaustive('{+w1,+w2}', NULL, 1.2, 0.75)$$) AS search;

-- A generic plan, and a cursor that goes both ways
SET plan_cache_mode = force_generic_plan;
PREPARE page (text, int, int) AS
SELECT doc FROM docs WHERE docs_matches(doc, $1) AND tenant < $2 ORDER BY docs_score(doc, $1) DESC, doc LIMIT $3;
SELECT nodes_of($$EXECUTE page('w1', 50, 3)$$);
CREATE TABLE paged AS EXECUTE page('w1', 2, 30);
SELECT count(*), differences('TABLE paged', $$SELECT doc FROM docs WHERE slow_matches(doc, 'w1') AND tenant < 2
                                              ORDER BY slow_score(doc, 'w1') DESC, doc LIMIT 30$$) FROM paged;
EXECUTE page(NULL, 2, 30);
RESET plan_cache_mode;
BEGIN;
DECLARE found CURSOR FOR SELECT FROM docs WHERE docs_matches(doc, 'w250') FOR UPDATE;
MOVE 2 IN found;
DELETE FROM docs WHERE CURRENT OF found RETURNING slow_matches(doc, 'w250');
DECLARE keys CURSOR FOR SELECT doc FROM docs WHERE docs_matches(doc, 'w250');
MOVE 1 IN keys;
DELETE FROM docs WHERE CURRENT OF keys RETURNING slow_matches(doc, 'w250');
ROLLBACK;

-- Estimates follow the query and k.
SELECT query, (SELECT bool_and(abs((plan_of(format(form, query)) -> 'Plan Rows')::int - least(actual, k)) <= 2 + actual / 10)
               FROM (VALUES ('SELECT * FROM docs WHERE docs_matches(doc, %L)', NULL),
                            ('SELECT * FROM docs_search(%L, NULL)', NULL),
                            ('SELECT * FROM docs_search(%L, 1000000)', NULL),
                            ('SELECT * FROM docs_search(%L, 100)', 100)) f (form, k)) AS is_near
FROM unnest(ARRAY['w1', 'w100', 'none']) q (query),
     LATERAL (SELECT count(*) FROM known_hits h WHERE h.query = q.query) a (actual);

-- A statement finds the rows as they were when it began.
BEGIN;
SELECT nodes_of($$UPDATE docs SET kind = kind WHERE docs_matches(doc, 'w250')$$);
WITH changed AS (UPDATE docs SET body = 'w250 changed', doc = -doc WHERE docs_matches(doc, 'w250')
                 RETURNING short(docs_score(-doc, 'w250')) = short(slow_score(-doc, 'w250')) AS same)
SELECT count(*) = (SELECT count(*) FROM known_hits WHERE query = 'w250') AS all_once, bool_and(same) FROM changed;
DELETE FROM docs WHERE docs_matches(doc, 'changed');
SELECT count(*) FROM docs WHERE doc < 0 OR docs_matches(doc, 'w250');
ROLLBACK;

-- PL/pgSQL evaluates one expression under many snapshots.
CREATE FUNCTION after_each(VARIADIC commands text[]) RETURNS boolean[] LANGUAGE plpgsql AS $$
DECLARE
    command text;
    answers boolean[];
BEGIN
    FOREACH command IN ARRAY commands LOOP
        EXECUTE command;
        answers := answers || docs_matches(1, 'novel');
    END LOOP;
    RETURN answers;
END $$;
BEGIN;
SELECT after_each('SELECT', $$UPDATE docs SET body = 'novel' WHERE doc = 1$$, $$SELECT word_refresh('docs')$$,
                  'DELETE FROM docs WHERE doc = 1');
ROLLBACK;

-- Documents of several rows, in partitions under a key of two columns
CREATE TABLE parts (tenant int, doc int, kind int, body text, geom geometry, filler char(300) DEFAULT '',
                    PRIMARY KEY (tenant, doc, kind)) PARTITION BY LIST (tenant);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES IN (0);
CREATE TABLE parts_1 (filler char(300), geom geometry, body text, kind int NOT NULL, doc int NOT NULL, tenant int NOT NULL);
ALTER TABLE parts ATTACH PARTITION parts_1 FOR VALUES IN (1);
INSERT INTO parts SELECT doc % 2, doc / 5, doc % 5, body FROM docs;
SELECT word_index('parts', 'body', 'doc');
VACUUM ANALYZE parts;
CALL remember_hits('parts', 'w1', 'w250');
CREATE FUNCTION best_parts(condition text) RETURNS text
RETURN replace(best('w1', condition, 'parts'), 'doc LIMIT', 'doc, kind LIMIT');
SELECT * FROM check_query(best_parts('tenant = 1'));
SELECT * FROM check_query($$SELECT * FROM parts WHERE parts_matches(doc, 'w250') AND tenant = (SELECT 1)$$);
SELECT * FROM check_query($$SELECT count(*) FROM parts WHERE parts_matches(doc, 'w1')$$);
CREATE INDEX ON parts (doc);
SELECT * FROM check_query(best_parts('true'));
SELECT * FROM check_query(best_parts('kind = 2'));
SELECT * FROM check_query($$SELECT doc FROM parts WHERE parts_matches(doc, 'w250')$$);

-- A partition that has none of the hits does not go through them all.
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2);
ANALYZE parts_2;
SELECT node ->> 'Begins With' AS begins_with
FROM jsonb_path_query(plan_of(best_parts('true')), 'strict $.**?(@."Relation Name" == "parts_2" && exists(@.Query))') node;

-- A table that has a grid, and one that is converted
CREATE TABLE placed AS SELECT doc, kind, body, ST_Point(doc % 70, doc % 41) AS geom, filler FROM docs;
ALTER TABLE placed ADD PRIMARY KEY (doc);
SELECT FROM word_index('placed', 'body'), grid_partition('placed', 2, 2);
ANALYZE placed;
CALL remember_hits('placed', 'w1');
CREATE VIEW in_window AS
SELECT c.* FROM unnest('{30,1}'::int[]) size,
     check_query(best('w1', format('ST_Intersects(geom, ST_MakeEnvelope(0, 0, %s, 30))', size), 'placed')) c;
SELECT * FROM check_query(replace(best('w1', 'true', 'placed'), 'FROM placed', 'FROM placed_grid'));
SELECT nodes ~ 'WordRank' AS is_ranked, rows, same FROM in_window;
SELECT FROM grid_drop('placed');
SELECT FROM grid_convert('placed', 2);
ANALYZE placed;
SELECT nodes ~ 'WordRank' AS is_ranked, rows, same FROM in_window;

-- Documents of other types
CREATE DOMAIN code AS varchar(20) NOT NULL;
CREATE FUNCTION with_key(type text, value text) RETURNS text LANGUAGE plpgsql SET enable_sort = off AS $$
DECLARE
    query text := $q$SELECT n FROM keyed WHERE keyed_matches(key, 'rare') $q$;
    ranked text := query || $q$ORDER BY keyed_score(key, 'rare') DESC LIMIT 2$q$;
    result text;
BEGIN
    EXECUTE format($q$CREATE TABLE keyed (key %s PRIMARY KEY, n int, body text, filler char(500) DEFAULT '');
                      INSERT INTO keyed SELECT %s, n, CASE WHEN n < 4 THEN repeat('rare ', n) ELSE 'common' END
                      FROM generate_series(1, 900) n; ANALYZE keyed$q$, type, value);
    PERFORM word_index('keyed', 'body');
    result := concat_ws(' ', nodes_of(query), rows_in_order(query), nodes_of(ranked), rows_in_order(ranked),
                        rows_in_order(replace(query, 'WHERE', 'WHERE n < 0 OR')));
    DROP TABLE keyed;
    RETURN result;
END $$;
SELECT type, with_key(type, value)
FROM (VALUES ('bigint', 'n'), ('text', 'md5(n::text)'), ('code', 'n'), ('char(9)', 'n'),
             ('uuid', 'md5(n::text)::uuid'), ('numeric', 'n / 8.0'), ('float8', 'n / 8.0'),
             ('date', $$date '2000-01-01' + n$$)) t (type, value);

-- Highlighting follows the index's settings.
CREATE TABLE notes (id int PRIMARY KEY, title text, body text);
INSERT INTO notes VALUES (1, 'Café', 'Wild horses & <tame> ones run by the café');
SELECT word_index('notes', '{title,body}'::text[], dictionary => 'english_stem', weights => '{3,0.5}');
SELECT word_index('notes', 'body', name => 'exact', fold_accents => false);
SELECT index_name, weights, fold_accents FROM word_indexes WHERE source_name = 'library.notes' ORDER BY 1;
SELECT unnest(ARRAY[notes_highlight(body, 'horse cafe'), exact_highlight(body, 'horse cafe wild'),
                    notes_highlight(body, 'tame', '[', ']'), exact_highlight(body, 'wild hor', match => 'typeahead'),
                    exact_highlight(body, 'hroses', typos => 1)])
FROM notes;
SELECT notes_highlight(body, 'run', max_words => 1) ~ '<b>run</b>' AND
       notes_highlight(body, 'run', max_words => 1) !~ 'Wild' AS is_cut FROM notes;
SELECT query, notes_highlight('wild horse', query) FROM unnest('{wild,horse,horse}'::text[]) query;

SELECT outcome(command) FROM unnest(ARRAY[
    $$SELECT docs_matches(1, 'a', 'most')$$,
    $$SELECT docs_score(1, 'a', typos => 3)$$,
    $$SELECT docs_search('a', typos => -1)$$,
    $$SELECT docs_matches(1, repeat('a', 65537))$$,
    $$SELECT docs_highlight('a', 'a', max_words => 0)$$,
    $$SELECT word_index('notes', 'body', name => 'x', weights => '{1,2}')$$,
    $$SELECT word_index('notes', 'body', name => 'x', weights => '{}')$$,
    $$SELECT word_index('notes', 'body', name => 'x', weights => '{0}')$$,
    $$SELECT word_index('notes', 'body', name => 'x', weights => '{NaN}')$$,
    $$SELECT word_index('notes', 'body', name => 'x', weights => '{NULL}')$$]) command;

-- The extension's own functions check the types that they are given.
SELECT substring(pg_get_functiondef('docs_score'::regproc) FROM '''(docs_\w+)''') AS store \gset
SELECT outcome(format(command, :'store')) FROM unnest(ARRAY[
    $$SELECT gridindex_internal.matches(%L, 'w1', 'any', 0, 'a'::text)$$,
    $$SELECT FROM known_hits WHERE gridindex_internal.matches(%L, 'w1', 'any', 0, query)$$,
    $$SELECT gridindex_internal.best(%L, 'w1', 'any', 0, 1, 1, 1, 1, 1)$$]) command;

-- The functions follow their table's name and key, and go with the index.
CREATE VIEW generated AS
SELECT string_agg(format('%s(%s)', proname, proargtypes[0]::regtype), ' ' ORDER BY proname) FROM pg_proc
WHERE proname ~ '^(notes|memos)_' AND pronamespace = 'library'::regnamespace;
SELECT word_drop('exact_words');
ALTER TABLE notes ALTER id TYPE bigint;
ALTER TABLE notes RENAME TO memos;
TABLE generated;
SELECT id FROM memos WHERE memos_matches(id, 'horse');
CREATE VIEW horses AS SELECT id FROM memos WHERE memos_matches(id, 'horse');
SELECT outcome($$SELECT word_drop('memos')$$);
DROP VIEW horses;

-- A user's function of the same name is never replaced or overloaded.
CREATE FUNCTION notes_score(text) RETURNS int RETURN 1;
ALTER TABLE memos RENAME TO notes;
TABLE generated;
SELECT word_drop('notes');
SELECT outcome($$SELECT word_index('notes', 'body')$$);
TABLE generated;

RESET search_path;
DROP SCHEMA library CASCADE;
