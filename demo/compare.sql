-- Shows the query in the psql variable "query" and its rows, and then times it
-- with and without gridindex's joins.
CREATE OR REPLACE FUNCTION pg_temp.run(query text, enable_join boolean, OUT ms numeric, OUT result text)
LANGUAGE plpgsql AS $$
DECLARE
    started timestamptz := clock_timestamp();
BEGIN
    PERFORM set_config('gridindex.enable_join', enable_join::text, true);
    EXECUTE format('SELECT array_agg(q)::text FROM (%s) q', rtrim(query, ';')) INTO result;
    ms := round(1000 * extract(epoch FROM clock_timestamp() - started));
END
$$;

\echo :query
:query

SELECT format('It took %s ms. PostGIS alone, with GiST indexes, took %s ms for %s rows.',
              ours.ms, theirs.ms,
              CASE ours.result WHEN theirs.result THEN 'the same' ELSE 'other' END) AS timing
FROM pg_temp.run(:'query', true) ours, pg_temp.run(:'query', false) theirs \gset
\echo :timing
\echo
