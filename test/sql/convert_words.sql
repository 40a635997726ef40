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

CREATE FUNCTION pg_temp.searches_cells(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    RETURN plan @? '$.** ? (@."Custom Plan Provider" == "GridCells").** ? (@."Custom Plan Provider" starts with "Word")';
END $$;
SELECT pg_temp.searches_cells($$SELECT name FROM signs WHERE signs_matches(id, 'w7')$$);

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

DROP TABLE signs, plain_signs;
