-- Updates gridindex from 0.1.0 to 0.2.0.  It must leave the same objects as the
-- numbered parts in this folder create in a new installation.

\echo Use "ALTER EXTENSION gridindex UPDATE TO '0.2.0'" to load this file. \quit

-- Adds arguments to a function, which keeps its grants and all that depends on it.
CREATE FUNCTION gridindex_internal.transplant(donor regproc, heir regprocedure) RETURNS void
	AS 'MODULE_PATHNAME', 'gridindex_transplant' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;

CREATE FUNCTION gridindex_internal.state_table(store_name text) RETURNS regclass
	AS 'MODULE_PATHNAME', 'gridindex_state_table' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.state_table IS 'The state table of a grid or word index';

CREATE FUNCTION gridindex_internal.load_grid(store_name text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gridindex_load_grid' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.load_grid IS 'True if a grid has been built, or else an error; makes the planner load the library';

CREATE FUNCTION gridindex_internal.definition(
	format int, kind text, name text, store_name text, source regclass, dictionary regdictionary, settings text[])
RETURNS boolean
	AS 'MODULE_PATHNAME', 'gridindex_definition' LANGUAGE c IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.definition IS 'False; its arguments carry a grid or word index through a dump';

CREATE FUNCTION gridindex_internal.defined() RETURNS trigger
	AS 'MODULE_PATHNAME', 'gridindex_defined' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION gridindex_internal.defined IS 'Does nothing; marks the trigger that holds a definition';

CREATE FUNCTION gridindex_internal.revive(store_name text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'gridindex_revive' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION gridindex_internal.revive IS 'Builds a restored snapshot from its definition';

CREATE FUNCTION gridindex_internal.next_identity(source regclass, column_name text) RETURNS bigint
  AS 'MODULE_PATHNAME', 'gridindex_next_identity' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION gridindex_internal.next_identity IS 'The next value of an identity column, for a role that could draw it on the table';

CREATE FUNCTION gridindex_internal.insert_through_view() RETURNS trigger
  AS 'MODULE_PATHNAME', 'gridindex_insert_through_view' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION gridindex_internal.insert_through_view IS 'Passes a new row on to a table whose identity is GENERATED ALWAYS';

CREATE FUNCTION gridindex_internal.sentinel_handler(internal) RETURNS table_am_handler
	AS 'MODULE_PATHNAME', 'gridindex_sentinel_handler' LANGUAGE c STRICT;
COMMENT ON FUNCTION gridindex_internal.sentinel_handler IS 'Handler of the access method gridindex_sentinel';

CREATE ACCESS METHOD gridindex_sentinel TYPE TABLE HANDLER gridindex_internal.sentinel_handler;
COMMENT ON ACCESS METHOD gridindex_sentinel IS 'The heap, by way of the library';

-- Unlogged, so that no publication of all tables has it.
CREATE UNLOGGED TABLE gridindex_internal.sentinel () USING gridindex_sentinel;
COMMENT ON TABLE gridindex_internal.sentinel IS 'Loads the library when the extension is dropped';

CREATE FUNCTION gridindex_internal.upgrade() RETURNS void
	AS 'MODULE_PATHNAME', 'gridindex_upgrade' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION gridindex_internal.upgrade IS 'Brings every grid and word index to the present format';

-- A dump of a function in this language names no C symbol, and its owner may restore it.
CREATE FUNCTION gridindex_internal.nearest_handler() RETURNS language_handler
	AS 'MODULE_PATHNAME', 'grid_nearest' LANGUAGE c;
COMMENT ON FUNCTION gridindex_internal.nearest_handler IS 'Handler of the language gridindex_nearest';

CREATE TRUSTED LANGUAGE gridindex_nearest HANDLER gridindex_internal.nearest_handler;
COMMENT ON LANGUAGE gridindex_nearest IS 'Runs the nearest function of each grid';

CREATE FUNCTION gridindex_internal.word_scan_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.word_scan_support IS 'Planner support for the views of word indexes';

CREATE FUNCTION gridindex_internal.words(store_name text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'word_scan_placeholder' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gridindex_internal.word_scan_support;
COMMENT ON FUNCTION gridindex_internal.words IS 'What each generated words view selects from';

CREATE FUNCTION gridindex_internal.postings(store_name text) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'word_scan_placeholder' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
	SUPPORT gridindex_internal.word_scan_support;
COMMENT ON FUNCTION gridindex_internal.postings IS 'What each generated postings view selects from';

DROP FUNCTION gridindex_internal.publications_of;
CREATE FUNCTION gridindex_internal.publications_of(source regclass)
  RETURNS TABLE (pubname name, pubowner oid, pubviaroot boolean, has_partitioned boolean, blocker text)
  LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
  WITH members AS (
    SELECT p.oid AS publication, c.oid AS member, c.relkind, r.prattrs
    FROM pg_publication AS p
    JOIN pg_class AS c ON c.oid = source OR c.relkind = 'p'
    LEFT JOIN pg_publication_rel AS r ON (r.prpubid, r.prrelid) = (p.oid, c.oid)
    WHERE p.puballtables OR r.oid IS NOT NULL
       OR (p.oid, c.relnamespace) IN (SELECT pnpubid, pnnspid FROM pg_publication_namespace))
  SELECT p.pubname, p.pubowner, p.pubviaroot,
         EXISTS (SELECT FROM members AS other
                 WHERE other.publication = p.oid AND other.member <> source),
         CASE WHEN m.prattrs IS NOT NULL THEN 'has a column list, which REPLICA IDENTITY FULL rules out'
              WHEN p.pubupdate <> p.pubinsert OR p.pubupdate <> p.pubdelete
                THEN 'publishes only some of insert, update and delete, though a move between cells is a delete and an insert'
              -- Only from PostgreSQL 18 on, which has pubgencols, does that stop updates.
              WHEN p.pubupdate AND EXISTS (
                SELECT FROM pg_attribute
                WHERE attrelid = source AND attgenerated <> '' AND NOT attisdropped
                  AND attgenerated::text <> to_jsonb(p) ->> 'pubgencols')
                THEN 'leaves out a generated column, which REPLICA IDENTITY FULL rules out' END
  FROM pg_publication AS p JOIN members AS m ON m.publication = p.oid AND m.member = source
$$;
COMMENT ON FUNCTION gridindex_internal.publications_of IS
  'The publications that include a table, and why one cannot if it is converted';

-- In a trigger's type, 1 is ROW, 2 BEFORE, 4 INSERT, 8 DELETE and 16 UPDATE.
CREATE FUNCTION gridindex_internal.trigger_blocker(tgtype int) RETURNS text
  LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
  SELECT CASE WHEN tgtype & 1 = 0 THEN NULL
              WHEN tgtype & 6 = 6 THEN 'could fill in the geometry too late, and would fire when a row moves between cells'
              WHEN tgtype & 12 <> 0 THEN 'would fire when a row moves between cells'
              WHEN tgtype & 2 = 0 THEN 'would not fire when a row moves between cells' END
$$;
COMMENT ON FUNCTION gridindex_internal.trigger_blocker IS 'Why a converted table cannot have a trigger of this type';

DROP FUNCTION gridindex_internal.conversion_plan;
-- Whatever this does not know blocks a conversion.
CREATE FUNCTION gridindex_internal.conversion_plan(
    source regclass, geom_column name, master name, grid name, nearest name, added_index name, cells name[])
  RETURNS TABLE (object text, action text, blocks boolean)
  LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
WITH t AS (SELECT tableoid, * FROM pg_class WHERE oid = source),
-- The manifests of the table's grids and word indexes, and what they name.
manifests AS (
  SELECT r.tableoid AS classid, r.oid AS objid
  FROM pg_rewrite AS r JOIN pg_class AS c ON c.oid = r.ev_class
  WHERE c.relnamespace = 'gridindex_store'::regnamespace),
generated AS (
  TABLE manifests
  UNION ALL
  SELECT coalesce(r.tableoid, refclassid), coalesce(r.oid, refobjid)
  FROM manifests JOIN pg_depend USING (classid, objid)
  LEFT JOIN pg_rewrite AS r ON refclassid = 'pg_class'::regclass AND r.ev_class = refobjid
  WHERE refobjid <> source),
dependents AS (
  SELECT DISTINCT classid::regclass::text AS catalog, classid, objid FROM pg_depend
  WHERE (refclassid, refobjid) = ('pg_class'::regclass, source) AND objid <> source
    AND (classid, objid) NOT IN (TABLE generated)),
constraints AS (
  SELECT *, pg_describe_object(tableoid, oid, 0) AS label FROM pg_constraint
  WHERE source IN (conrelid, confrelid) AND contype <> 't'),
-- Stored queries, which may name the table in ways that change their meaning.
queries AS (
  SELECT CASE WHEN r.rulename = '_RETURN' THEN pg_describe_object('pg_class'::regclass, r.ev_class, 0)
              ELSE pg_describe_object(classid, objid, 0) END AS label,
         CASE catalog WHEN 'pg_rewrite' THEN pg_get_ruledef(objid)
                      WHEN 'pg_proc' THEN pg_get_function_sqlbody(objid)
                      ELSE concat(pg_get_expr(p.polqual, p.polrelid), pg_get_expr(p.polwithcheck, p.polrelid))
         END AS body
  FROM dependents
  LEFT JOIN pg_rewrite AS r ON catalog = 'pg_rewrite' AND r.oid = objid
  LEFT JOIN pg_policy AS p ON catalog = 'pg_policy' AND p.oid = objid
  WHERE catalog IN ('pg_rewrite', 'pg_proc', 'pg_policy')),
steps (rank, object, action, blocker) AS (
  SELECT 1, pg_describe_object(tableoid, oid, 0),
         'is partitioned in place; its owner, grants, comments and storage options are kept',
         CASE WHEN relkind = 'p' THEN 'is already partitioned'
              WHEN relkind <> 'r' THEN 'is not a table'
              WHEN EXISTS (SELECT FROM pg_inherits WHERE source IN (inhrelid, inhparent))
                THEN 'is a partition or takes part in inheritance'
              WHEN relpersistence <> 'p' THEN 'is unlogged'
              WHEN reloftype <> 0 THEN 'is a typed table'
              WHEN relam <> (SELECT oid FROM pg_am WHERE amname = 'heap') THEN 'is not a heap'
              WHEN (SELECT option_value::boolean FROM pg_options_to_table(reloptions)
                    WHERE option_name = 'user_catalog_table') THEN 'is a catalog for logical decoding'
              WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = source)
                THEN 'is subscribed to, which needs a declared key'
              WHEN EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (t.tableoid, source, 'e'))
                THEN 'belongs to an extension' END
  FROM t
  UNION ALL
  SELECT 2, pg_describe_object('pg_class'::regclass, source, attnum),
         CASE WHEN attidentity <> '' THEN 'keeps its identity'
              WHEN attgenerated <> '' THEN 'stays generated' ELSE 'keeps its default' END,
         CASE WHEN attname = geom_column AND attgenerated <> ''
              THEN 'is generated, which a partition key cannot be' END
  FROM pg_attribute
  WHERE attrelid = source AND NOT attisdropped AND (attidentity <> '' OR atthasdef)
  UNION ALL
  SELECT 3, label,
         CASE WHEN contype IN ('p', 'u') THEN 'is enforced across cells' ELSE 'is kept' END,
         CASE WHEN confrelid = source THEN 'refers to the table, which will have no declared key'
              WHEN contype = 'x' THEN 'is an exclusion constraint'
              WHEN contype IN ('p', 'u') AND (SELECT indisexclusion FROM pg_index WHERE indexrelid = conindid)
                THEN 'is WITHOUT OVERLAPS'
              WHEN contype IN ('p', 'u') AND condeferrable THEN 'is deferrable'
              WHEN contype = 'f' AND NOT convalidated THEN 'is NOT VALID'
              WHEN contype IN ('c', 'n') AND connoinherit THEN 'is NO INHERIT' END
  FROM constraints WHERE contype <> 'n' OR connoinherit
  UNION ALL
  SELECT 3, CASE WHEN r.rulename = '_RETURN' THEN pg_describe_object('pg_class'::regclass, r.ev_class, 0)
                 ELSE pg_describe_object(d.classid, d.objid, 0) END,
         NULL, 'relies on ' || label
  FROM constraints AS c
  JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = ('pg_constraint'::regclass, c.oid, 'n')
  LEFT JOIN pg_rewrite AS r ON d.classid = r.tableoid AND r.oid = d.objid
  WHERE c.contype IN ('p', 'u')
  UNION ALL
  SELECT 4, pg_describe_object('pg_class'::regclass, indexrelid, 0),
         CASE WHEN indisunique THEN 'is enforced across cells, and built on each' ELSE 'is built on each cell' END,
         CASE WHEN NOT indisvalid THEN 'is invalid'
              WHEN indisunique AND EXISTS (
                SELECT FROM regexp_matches(concat(indexprs, indpred), ':varattno 0 '))
              THEN 'is unique on the whole row' END
  FROM pg_index
  WHERE indrelid = source AND indexrelid NOT IN (SELECT conindid FROM constraints WHERE conrelid = source AND contype <> 'f')
  UNION ALL
  SELECT 5, pg_describe_object(g.tableoid, g.oid, 0), 'is kept', gridindex_internal.trigger_blocker(tgtype)
  FROM pg_trigger AS g JOIN pg_proc AS f ON f.oid = tgfoid
  WHERE tgrelid = source AND NOT tgisinternal AND f.pronamespace <> 'gridindex_internal'::regnamespace
  UNION ALL
  SELECT DISTINCT 6, label, 'is kept',
         CASE WHEN marked ~ 'ONLY <table>(?![a-z0-9_])' THEN 'reads ONLY the table, which will be empty'
              WHEN marked ~ 'INTO <table>(?![a-z0-9_]).*ON CONFLICT' THEN 'uses ON CONFLICT' END
  FROM queries, replace(body, source::text, '<table>') AS marked
  UNION ALL
  SELECT 7, 'publication ' || quote_ident(pubname),
         CASE WHEN pubviaroot THEN 'is kept' ELSE 'gets publish_via_partition_root' END
           || '; the replica identity becomes FULL',
         CASE WHEN blocker IS NOT NULL THEN blocker
              WHEN NOT pubviaroot AND (has_partitioned OR NOT pg_has_role(pubowner, 'USAGE'))
              THEN 'needs publish_via_partition_root = true' END
  FROM gridindex_internal.publications_of(source)
  UNION ALL
  SELECT 8, pg_describe_object(classid, objid, 0), 'is kept',
         CASE WHEN catalog NOT IN ('pg_class', 'pg_statistic_ext') THEN 'depends on the table in an unknown way' END
  FROM dependents LEFT JOIN pg_class AS c ON catalog = 'pg_class' AND c.oid = objid
  WHERE catalog NOT IN ('pg_attrdef', 'pg_constraint', 'pg_policy', 'pg_proc', 'pg_publication_rel',
                        'pg_rewrite', 'pg_trigger', 'pg_type')
    AND coalesce(c.relkind = 'S', true)
    AND NOT EXISTS (SELECT FROM pg_statistic_ext AS s
                    WHERE (s.tableoid, s.oid) = (classid, objid) AND stxnamespace = 'gridindex_store'::regnamespace)
  UNION ALL
  SELECT 9, format('view %s.%I', relnamespace::regnamespace, name), 'is created' || purpose,
         CASE WHEN to_regclass(format('%s.%I', relnamespace::regnamespace, name)) IS NOT NULL
              THEN 'already exists; pass name =>, or drop the grid of that name' END
  FROM t, (VALUES (master, ''), (grid, '; use it in QGIS, and name its key column')) AS views (name, purpose)
  UNION ALL
  SELECT 9, format('function %s.%I', relnamespace::regnamespace, nearest), 'is created',
         CASE WHEN EXISTS (
                SELECT FROM pg_proc JOIN pg_type AS first ON first.oid = proargtypes[0]
                WHERE (pronamespace, proname, pronargs) = (relnamespace, nearest, 2)
                  AND first.typtype = 'b' AND proargtypes[1] = 'int'::regtype
                  -- A domain has the output function of its base type.
                  AND first.typoutput = (SELECT typoutput FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
                                         WHERE (attrelid, attname) = (source, geom_column)))
              THEN 'already exists; pass name =>, or drop the grid of that name' END
  FROM t
  UNION ALL
  -- The server renames an array type that is in a new table's way.
  SELECT 9, format('%s %s.%I', CASE WHEN c.oid IS NULL THEN 'type' ELSE 'relation' END,
                   t.relnamespace::regnamespace, cell),
         NULL, 'already exists; pass name =>'
  FROM t CROSS JOIN unnest(cells) AS cell
  LEFT JOIN pg_class AS c ON (c.relname, c.relnamespace) = (cell, t.relnamespace)
  LEFT JOIN pg_type AS y ON (y.typname, y.typnamespace, y.typelem) = (cell, t.relnamespace, 0)
  WHERE t.relkind = 'r' AND coalesce(c.oid, y.oid) IS NOT NULL
  UNION ALL
  SELECT 9, format('index %s.%I', relnamespace::regnamespace, added_index),
         'is created, since the geometry has none', NULL
  FROM t WHERE added_index IS NOT NULL
  UNION ALL
  SELECT 10, *, NULL FROM (VALUES
    ('ON CONFLICT', 'can no longer name a key; use MERGE'),
    ('the primary key', 'is not declared, so no foreign key can refer to it'),
    ('a move between cells', 'deletes the row from one and inserts it into the other'),
    ('a writer that waits for a row that moves', 'fails with SQLSTATE 40001')) AS changes
  UNION ALL
  SELECT 11, changes.*, NULL FROM t, (VALUES
    ('an index that is no key', 'serves a role under row-level security only if it tests the policies too'),
    ('pg_repack', 'skips a table with row-level security; run VACUUM FULL on one cell at a time')
  ) AS changes
  WHERE relrowsecurity)
SELECT object, coalesce('blocks the conversion: it ' || blocker, action), blocker IS NOT NULL
FROM steps ORDER BY blocker IS NULL, rank, object COLLATE "C"
$$;
COMMENT ON FUNCTION gridindex_internal.conversion_plan IS 'What grid_convert does with each object of a table';

CREATE OR REPLACE FUNCTION gridindex_internal.objects_of_cell(cell regclass) RETURNS SETOF text
  LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$
  SELECT pg_describe_object(classid, objid, 0)
  FROM (SELECT classid, objid FROM pg_depend AS d
        WHERE refclassid = 'pg_class'::regclass AND refobjid = cell AND deptype IN ('a', 'n')
          AND classid <> 'pg_attrdef'::regclass
          AND NOT EXISTS (SELECT FROM pg_depend
                          WHERE (classid, objid, deptype) = (d.classid, d.objid, 'P'))
        EXCEPT
        SELECT tableoid, oid FROM pg_constraint WHERE conrelid = cell AND NOT conislocal
        EXCEPT
        SELECT c.tableoid, c.oid FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid
        WHERE indrelid = cell AND indisunique AND relname ~ '_cell_[0-9]+$'
        EXCEPT
        SELECT tableoid, oid FROM pg_policy WHERE polrelid = cell AND polname = 'source_readers'
        EXCEPT
        SELECT tableoid, oid FROM pg_trigger
        WHERE tgrelid = cell AND (tgisinternal OR starts_with(tgname, '_gridindex_'))) AS own
  ORDER BY 1
$$;

ALTER FUNCTION gridindex_internal.cell_key_support RENAME TO loader_support;

CREATE FUNCTION gridindex_internal.load_library() RETURNS boolean
  AS 'MODULE_PATHNAME', 'gridindex_load' LANGUAGE c STABLE PARALLEL SAFE
  SUPPORT gridindex_internal.loader_support;
COMMENT ON FUNCTION gridindex_internal.load_library IS 'The expression of the statistics object on each source';

-- Files

CREATE FUNCTION gridindex_donor(directory text, table_name text, shape text DEFAULT 'wkt', srid int DEFAULT 0,
                                encoding text DEFAULT 'UTF8')
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'grid_import' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
SELECT gridindex_internal.transplant('gridindex_donor',
  'grid_import(text, text, text, int)');

-- Building without blocking

CREATE FUNCTION gridindex_donor(
    source regclass, columns int DEFAULT NULL, rows int DEFAULT NULL,
    geom_column text DEFAULT NULL, extent geometry DEFAULT NULL, method text DEFAULT NULL,
    cells int DEFAULT NULL, layout grid_layout DEFAULT NULL, name text DEFAULT NULL,
    replace boolean DEFAULT false, distributed boolean DEFAULT NULL, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'grid_partition' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
SELECT gridindex_internal.transplant('gridindex_donor',
  'grid_partition(regclass, int, int, text, geometry, text, int, grid_layout, text, boolean, boolean)');

CREATE PROCEDURE grid_refresh_concurrently(target regclass, recut boolean DEFAULT false)
  AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE grid_refresh_concurrently IS 'Fill or rebuild a grid while readers and writers go on';

CREATE PROCEDURE word_refresh_concurrently(target regclass)
  AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON PROCEDURE word_refresh_concurrently IS 'Fill or rebuild a word index while readers and writers go on';

CREATE FUNCTION gridindex_internal.progress()
  RETURNS TABLE (pid int, name text, source regclass, is_concurrent boolean, phase text,
                 rows_done bigint, rows_total bigint)
  AS 'MODULE_PATHNAME', 'gridindex_progress' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.progress IS 'The builds that are running in this database';

CREATE VIEW gridindex_progress AS
SELECT pid, name, source::text AS source, is_concurrent, phase, rows_done, rows_total
FROM gridindex_internal.progress();
COMMENT ON VIEW gridindex_progress IS 'A row for every running build, refresh or conversion';

GRANT SELECT ON gridindex_progress TO PUBLIC;

ALTER FUNCTION gridindex_internal.grids RENAME TO old_grids;
CREATE FUNCTION gridindex_internal.grids()
  RETURNS TABLE (part regclass, grid_name text, source_name text, method text, cell_count int,
                 srid int, x1 float8, y1 float8, x2 float8, y2 float8, in_place boolean, live boolean,
                 state text)
  AS 'MODULE_PATHNAME', 'grid_list' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.grids IS 'The grids that the caller may read';

CREATE FUNCTION gridindex_internal.advice(part regclass) RETURNS text
  AS 'MODULE_PATHNAME', 'grid_advice' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION gridindex_internal.advice IS 'The command that would give a grid better cells, or null';

CREATE OR REPLACE VIEW grid_master AS
SELECT g.grid_name || ':' || m.cell_id AS id, g.grid_name,
       m.cell_id, m.x1, m.y1, m.x2, m.y2, m.record_count,
       gridindex_internal.cell_size(m.cell_table, m.cell_id) AS size_bytes, m.partition_name, m.home_count
FROM gridindex_internal.grids() AS g, gridindex_internal.master(g.part) AS m;

CREATE OR REPLACE VIEW grid_tables AS
SELECT g.grid_name, g.source_name, g.method, g.cell_count, g.srid, g.x1, g.y1, g.x2, g.y2,
       t.row_count, t.record_count, t.size_bytes, t.skew, g.in_place, g.live,
       g.state, gridindex_internal.advice(g.part) AS advice
FROM gridindex_internal.grids() AS g,
     LATERAL (SELECT coalesce(sum(m.home_count), 0)::bigint AS row_count,
                     coalesce(sum(m.record_count), 0)::bigint AS record_count,
                     coalesce(sum(gridindex_internal.cell_size(m.cell_table, m.cell_id)), 0)::bigint AS size_bytes,
                     (max(m.record_count) FILTER (WHERE m.cell_id > 0))::float8 * g.cell_count
                       / (sum(m.record_count) FILTER (WHERE m.cell_id > 0))::float8 AS skew
              FROM gridindex_internal.master(g.part) AS m) AS t;
DROP FUNCTION gridindex_internal.old_grids;

-- Geography

CREATE FUNCTION gridindex_internal.box_of(geography) RETURNS geometry
  AS 'MODULE_PATHNAME', 'gridindex_box_of' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.box_of IS 'A geometry with the box by which a geography is placed';

-- Queries on converted tables

DROP FUNCTION gridindex_internal.window_meets_keys, gridindex_internal.window_corner_key;

-- Word search

COMMENT ON FUNCTION gridindex_internal.search IS 'What the search functions in a dump of version 0.1.0 call';

CREATE FUNCTION gridindex_internal.best_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'word_best_support' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.best_support IS 'Estimates the rows of a search';

CREATE FUNCTION gridindex_internal.best(
    store_name text, query text, match text, typos int, doc_type anyelement,
    k int, within anycompatible, k1 float8, b float8)
  RETURNS TABLE (doc anyelement, score float8)
  AS 'MODULE_PATHNAME', 'word_best' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED
  SUPPORT gridindex_internal.best_support;
COMMENT ON FUNCTION gridindex_internal.best IS 'What each generated search function calls';

CREATE FUNCTION gridindex_internal.word_call_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION gridindex_internal.word_call_support IS 'Planner support for searching on a table';

CREATE FUNCTION gridindex_internal.matches(store_name text, query text, match text, typos int, doc anyelement)
  RETURNS boolean
  AS 'MODULE_PATHNAME', 'word_matches' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.matches IS 'What each generated matches function calls';

CREATE FUNCTION gridindex_internal.score(store_name text, query text, match text, typos int, doc anyelement)
  RETURNS float8
  AS 'MODULE_PATHNAME', 'word_score' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 20
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.score IS 'What each generated score function calls';

CREATE FUNCTION gridindex_internal.highlight(
    store_name text, query text, match text, typos int, input text, start_sel text, stop_sel text, max_words int)
  RETURNS text
  AS 'MODULE_PATHNAME', 'word_highlight' LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 200
  SUPPORT gridindex_internal.word_call_support;
COMMENT ON FUNCTION gridindex_internal.highlight IS 'What each generated highlight function calls';

CREATE FUNCTION gridindex_donor(
    source regclass, text_column text, doc_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, tokenizer text DEFAULT 'unicode',
    dictionary regdictionary DEFAULT NULL, name text DEFAULT NULL, replace boolean DEFAULT false,
    weights float8[] DEFAULT NULL, fold_accents boolean DEFAULT true, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'word_index_of_column' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
SELECT gridindex_internal.transplant('gridindex_donor',
  'word_index(regclass, text, text, text, text, regdictionary, text, boolean)');

CREATE FUNCTION gridindex_donor(
    source regclass, text_column text[], doc_column text DEFAULT NULL,
    geom_column text DEFAULT NULL, tokenizer text DEFAULT 'unicode',
    dictionary regdictionary DEFAULT NULL, name text DEFAULT NULL, replace boolean DEFAULT false,
    weights float8[] DEFAULT NULL, fold_accents boolean DEFAULT true, with_data boolean DEFAULT true)
  RETURNS regclass
  AS 'MODULE_PATHNAME', 'word_index_of_columns' LANGUAGE c VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
SELECT gridindex_internal.transplant('gridindex_donor',
  'word_index(regclass, text[], text, text, text, regdictionary, text, boolean)');

-- The view is replaced in place, since users' views may depend on it.
ALTER FUNCTION gridindex_internal.word_indexes RENAME TO old_word_indexes;
CREATE FUNCTION gridindex_internal.word_indexes()
  RETURNS TABLE (part regclass, index_name text, source_name text, tokenizer text,
                 dictionary regdictionary, size_bytes bigint, live boolean,
                 weights float8[], fold_accents boolean, state text)
  AS 'MODULE_PATHNAME', 'word_index_list' LANGUAGE c STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION gridindex_internal.word_indexes IS 'The word indexes that the caller may read';

CREATE OR REPLACE VIEW word_indexes AS
SELECT index_name, source_name, tokenizer, dictionary::text AS dictionary,
       gridindex_internal.doc_count(part) AS doc_count,
       gridindex_internal.word_count(part) AS word_count, size_bytes, live,
       weights::text AS weights, fold_accents, state
FROM gridindex_internal.word_indexes();
DROP FUNCTION gridindex_internal.old_word_indexes;

DROP FUNCTION gridindex_internal.transplant;

-- These two stay last.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA gridindex_internal TO PUBLIC;
SELECT gridindex_internal.upgrade();
