
-- What stands in the way of a conversion, a split or a revert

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

CREATE FUNCTION gridindex_internal.objects_of_cell(cell regclass) RETURNS SETOF text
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
COMMENT ON FUNCTION gridindex_internal.objects_of_cell IS
  'What depends on a cell of a converted table, and does not come from the table';
