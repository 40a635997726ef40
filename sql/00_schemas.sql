\echo Use "CREATE EXTENSION gridindex CASCADE" to load this file. \quit

CREATE SCHEMA gridindex_internal;
COMMENT ON SCHEMA gridindex_internal IS
  'Functions that generated objects call; not an interface';

CREATE SCHEMA gridindex_store;
COMMENT ON SCHEMA gridindex_store IS
  'Cell tables and other storage of grids and word indexes';

-- Default privileges must not let anyone create objects here.
DO $$
DECLARE
  grantee text;
BEGIN
  FOR grantee IN
    SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
    FROM pg_catalog.pg_namespace n, pg_catalog.aclexplode(n.nspacl) a
    WHERE n.nspname IN ('gridindex_internal', 'gridindex_store') AND a.grantee <> n.nspowner
  LOOP
    EXECUTE 'REVOKE ALL ON SCHEMA gridindex_internal, gridindex_store FROM ' || grantee;
  END LOOP;
END
$$;
GRANT USAGE ON SCHEMA gridindex_internal, gridindex_store TO PUBLIC;
