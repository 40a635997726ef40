-- A search on a converted table gives the rows and scores of its plain twin.
SET client_min_messages = warning;
CREATE TABLE signs AS
SELECT id, id % 7 AS kind, concat_ws(' ', 'w' || id % 500, 'v' || id % 3, repeat('x ', id % 5)) AS name,
       ST_Point(id % 141, id / 141) AS geom
FROM generate_series(1, 10000) id;
CREATE TABLE plain_signs AS TABLE signs;
ALTER TABLE signs ADD PRIMARY KEY (id);
ALTER TABLE plain_signs ADD PRIMARY KEY (id);
SELECT word_index('signs', 'name'), word_index('plain_signs', 'name');
SELECT count(*) > 0 AS converted FROM grid_convert('signs', cells => 64);
ANALYZE signs, plain_signs;

CREATE FUNCTION pg_temp.plan_has(query text, node jsonpath) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan @? node;
END $$;
CREATE FUNCTION pg_temp.searches_cells(query text) RETURNS boolean
RETURN pg_temp.plan_has(query, '$.** ? (@."Custom Plan Provider" == "GridCells").** ? (@."Custom Plan Provider" starts with "Word")');
CREATE FUNCTION pg_temp.searches_once(query text) RETURNS boolean
RETURN pg_temp.plan_has(query, '$.** ? (@."Custom Plan Provider" starts with "Word" && @."Relation Name" like_regex "^(signs|labels)$")');
SELECT pg_temp.searches_once($$SELECT name FROM signs WHERE signs_matches(id, 'w7')$$);

-- Only a stand-in's plan can lock rows, or give their system columns.
SELECT pg_temp.searches_cells($$SELECT name FROM signs WHERE signs_matches(id, 'w7') FOR UPDATE$$),
       pg_temp.searches_cells($$SELECT ctid FROM signs WHERE signs_matches(id, 'w7')$$);

SELECT differences(format(query, 'signs'), format(query, 'plain_signs'))
FROM unnest(ARRAY[
    $$SELECT id, name FROM %1$s WHERE %1$s_matches(id, 'w7')$$,
    $$SELECT count(*) FROM %1$s WHERE %1$s_matches(id, 'w7 w8')$$,
    $$SELECT id FROM %1$s WHERE %1$s_matches(id, 'w7') AND id IN (7, 8, 9507)$$,
    $$SELECT kind, count(*) FROM %1$s WHERE %1$s_matches(id, 'v1') GROUP BY kind$$,
    $$SELECT id FROM %1$s WHERE %1$s_matches(id, 'v1') AND geom && ST_MakeEnvelope(0, 0, 30, 30)$$,
    $$SELECT id, %1$s_score(id, 'w7 v1') FROM %1$s WHERE %1$s_matches(id, 'w7 v1') AND kind = 2
      ORDER BY 2 DESC, id LIMIT 10$$,
    $$SELECT n, (SELECT max(name) FROM %1$s WHERE %1$s_matches(id, 'w' || n)) FROM generate_series(1, 5) n$$]) query;
UPDATE signs SET kind = -1 WHERE signs_matches(id, 'w7') AND id IN (7, 8, 9507) RETURNING id IN (7, 9507) AS matches;

UPDATE plain_signs SET kind = -1 WHERE id IN (7, 9507);

-- Whether the table is searched once, how many rows differ from the twin's, and how many cells are read.
CREATE VIEW cell_scans AS
SELECT inhrelid AS cell, pg_stat_get_xact_numscans(inhrelid) +
       (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = inhrelid) AS scans
FROM pg_inherits WHERE inhparent = 'signs'::regclass;
CREATE FUNCTION pg_temp.try(query text, OUT once boolean, OUT differences bigint, OUT cells bigint)
LANGUAGE plpgsql AS $$
DECLARE
    before cell_scans[];
BEGIN
    once := pg_temp.searches_once(format(query, 'signs'));
    before := ARRAY(SELECT c FROM cell_scans c);
    differences := differences(format(query, 'signs'), format(query, 'plain_signs'));
    cells := count(*) FROM (TABLE cell_scans EXCEPT SELECT * FROM unnest(before)) changed;
END $$;
\set best 'SELECT *, %1$s_score(id, ''w7 v1'') FROM %1$s WHERE %1$s_matches(id, ''w7 v1'')'
SELECT what, once, differences, cells BETWEEN least(most, 1) AND most AS few_cells
FROM (VALUES
    ('the best', 5, :'best' || ' ORDER BY 5 DESC, id LIMIT 5'),
    ('a page', 6, :'best' || ' ORDER BY 5 DESC, id LIMIT 3 OFFSET 3'),
    ('the best keys', 0, $$SELECT id FROM %1$s WHERE %1$s_matches(id, 'v1') ORDER BY %1$s_score(id, 'v1') DESC, id LIMIT 5$$),
    ('a count', 0, $$SELECT count(*) FROM %1$s WHERE %1$s_matches(id, 'v1')$$),
    ('matches', 20, $$SELECT s FROM %1$s s WHERE %1$s_matches(id, 'w7')$$),
    ('none', 0, $$SELECT * FROM %1$s WHERE %1$s_matches(id, 'absent')$$),
    ('a filter', 20, $$SELECT * FROM %1$s WHERE %1$s_matches(id, 'w7') AND kind IN (SELECT generate_series(-1, 2))$$),
    ('a parameter', 9, $$SELECT * FROM generate_series(1, 3) n, LATERAL (
        SELECT * FROM %1$s WHERE %1$s_matches(id, 'w' || n) ORDER BY %1$s_score(id, 'w' || n) DESC, id LIMIT 3) s$$),
    ('a join', 40, $$SELECT * FROM (VALUES ('w1'), ('w2'), (NULL)) v (word) LEFT JOIN %1$s ON %1$s_matches(id, word)$$),
    ('a window', 12, :'best' || ' AND geom && ST_MakeEnvelope(0, 0, 130, 65) ORDER BY 5 DESC, id LIMIT 5'),
    ('a range of keys', 12, :'best' || ' AND id > 3000 ORDER BY 5 DESC, id LIMIT 5'),
    ('a filter that changes', 65, 'SELECT * FROM generate_series(1, 3) n, LATERAL (' || :'best' ||
                                  ' AND id %% 1000 = n ORDER BY 5 DESC, id LIMIT 3) s'),
    ('a rare filter', 65, :'best' || ' AND id %% 1000 > 997 ORDER BY 5 DESC, id LIMIT 5'),
    ('several batches', 65, $$SELECT * FROM %1$s WHERE %1$s_matches(id, 'w1 w2 w3 w4 w5 w6 w7 w8 w9 w10')$$)
) queries (what, most, query), pg_temp.try(query);

-- The search sees the transaction's own writes, and leaves no cell locked but the stand-in.
BEGIN;
SELECT count(name) FROM signs WHERE signs_matches(id, 'w7 w8');
SELECT count(*) AS locked_cells FROM pg_locks JOIN cell_scans ON relation = cell WHERE pid = pg_backend_pid();
SELECT format($$UPDATE %1$s SET geom = ST_Point(140, 70) WHERE id = 7; DELETE FROM %1$s WHERE id = 507;
                INSERT INTO %1$s VALUES (0, 0, 'w7', NULL)$$, name)
FROM unnest(ARRAY['signs', 'plain_signs']) name \gexec
SELECT once, differences FROM pg_temp.try($$SELECT * FROM %1$s WHERE %1$s_matches(id, 'w7')$$);

-- A cursor knows its row.
DECLARE sign CURSOR FOR SELECT name FROM signs WHERE signs_matches(id, 'w7') AND id + 0 = 5007;
FETCH sign;
DELETE FROM signs WHERE CURRENT OF sign RETURNING id;
ROLLBACK;

-- Under SERIALIZABLE, either way ends in one predicate lock for all the cells.
CREATE FUNCTION pg_temp.locks_are_promoted() RETURNS boolean
RETURN (SELECT bool_or(relation = 'signs'::regclass) AND count(*) FILTER (WHERE relation::regclass::text ~ '^signs_cell') <= 56
        FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'SIReadLock');
\set many 'SELECT * FROM %1$s WHERE %1$s_matches(id, ''w1 w2 w3 w4 w5 w6 w7 w8 w9 w10'')'
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT once, differences, pg_temp.locks_are_promoted() FROM pg_temp.try(:'many');
COMMIT;
\set many :many ' AND tableoid <> 0'
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT pg_temp.searches_cells(format(:'many', 'signs')), differences, pg_temp.locks_are_promoted() FROM pg_temp.try(:'many');
COMMIT;

-- A cached plan follows a split.
SET plan_cache_mode = force_generic_plan;
PREPARE best (text) AS
SELECT id, name FROM signs WHERE signs_matches(id, $1) ORDER BY signs_score(id, $1) DESC, id LIMIT 2;
SELECT pg_temp.searches_once($$EXECUTE best('w7')$$);
EXECUTE best('w7');
SELECT count(*) >= 0 AS split FROM grid_split('signs', 1);
EXECUTE best('w7');
RESET plan_cache_mode;

-- A role from which a policy hides rows is left to the stand-in's plan.
CREATE ROLE regress_sign_reader;
GRANT SELECT ON signs, plain_signs, cell_scans TO regress_sign_reader;
SELECT format('ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON %1$s USING (kind %% 2 = 1)', name)
FROM unnest(ARRAY['signs', 'plain_signs']) name \gexec
SET ROLE regress_sign_reader;
SELECT once, differences FROM pg_temp.try(:'best' || ' ORDER BY 5 DESC, id LIMIT 5');
RESET ROLE;

-- A key of text, behind a dropped column.
CREATE TABLE labels AS SELECT 0 AS gone, name, ('n' || id)::varchar AS code, geom FROM plain_signs;
ALTER TABLE labels DROP gone, ADD PRIMARY KEY (code);
SELECT word_index('labels', 'name');
SELECT count(*) > 0 AS converted FROM grid_convert('labels', cells => 64);
ANALYZE labels;
SELECT pg_temp.searches_once(query), differences(query, $$SELECT * FROM labels WHERE name ~ '^w7 '$$)
FROM (VALUES ($$SELECT * FROM labels WHERE labels_matches(code, 'w7')$$)) v (query);

DROP FUNCTION pg_temp.locks_are_promoted();
DROP VIEW cell_scans;
DROP TABLE signs, plain_signs, labels;
DROP ROLE regress_sign_reader;
