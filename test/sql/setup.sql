-- The extension, and the slow but obviously right SQL that the other tests
-- compare it with.
SET client_min_messages = warning;
CREATE EXTENSION gridindex CASCADE;

-- 'ok', or the error that a command raises.
CREATE FUNCTION outcome(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END $$;

-- The same without the message, which may hold a generated name.
CREATE FUNCTION state_of(command text) RETURNS text
RETURN split_part(outcome(command), ' ', 1);

-- The number of rows that only one of two queries returns.  Rows are compared
-- as text, which for a geometry is every byte of its EWKB.
CREATE FUNCTION differences(a text, b text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    total bigint;
BEGIN
    EXECUTE format('WITH a AS (SELECT ROW(r.*)::text FROM (%s) r),
                         b AS (SELECT ROW(r.*)::text FROM (%s) r)
                    SELECT count(*) FROM ((TABLE a EXCEPT ALL TABLE b) UNION ALL
                                          (TABLE b EXCEPT ALL TABLE a)) d', a, b)
    INTO total;
    RETURN total;
END $$;

CREATE FUNCTION columns_of(relation regclass) RETURNS text
RETURN (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)),
                          ', ' ORDER BY attnum)
        FROM pg_attribute
        WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped);

CREATE FUNCTION has_box(geom geometry) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(NOT ST_IsEmpty(geom) AND
                    'NaN' <> ALL (ARRAY[ST_XMin(geom), ST_XMax(geom),
                                        ST_YMin(geom), ST_YMax(geom)]), false)
$$;

-- Edge i of n, as SpatialHadoop computes it.
CREATE FUNCTION edge(lo float8, hi float8, i int, n int) RETURNS float8 IMMUTABLE
RETURN CASE WHEN i = n THEN hi ELSE lo + ((hi - lo) * i) / n END;

-- A layout's cells, with the outer ones reaching to infinity.
CREATE FUNCTION open_cells(layout grid_layout)
RETURNS TABLE (cell_id int, x1 float8, y1 float8, x2 float8, y2 float8)
LANGUAGE sql IMMUTABLE AS $$
    SELECT cell_id,
           nullif(x1, min(x1) OVER ()), nullif(y1, min(y1) OVER ()),
           nullif(x2, max(x2) OVER ()), nullif(y2, max(y2) OVER ())
    FROM grid_cells(layout)
$$;

-- The copies that a shape must have, found by testing every cell.
CREATE FUNCTION copies_of(layout grid_layout, geom geometry)
RETURNS TABLE (cell_id int, starts_x boolean, starts_y boolean)
LANGUAGE sql IMMUTABLE AS $$
    SELECT cell_id, (ST_XMin(geom) >= x1) IS NOT FALSE, (ST_YMin(geom) >= y1) IS NOT FALSE
    FROM open_cells(layout)
    WHERE has_box(geom)
      AND (ST_XMax(geom) >= x1 AND ST_XMin(geom) < x2 AND
           ST_YMax(geom) >= y1 AND ST_YMin(geom) < y2) IS NOT FALSE
    UNION ALL
    SELECT 0, true, true WHERE NOT has_box(geom)
$$;

-- 'ok', or the parts of a grid that disagree with its source.
CREATE FUNCTION check_grid(source regclass, prefix text DEFAULT NULL,
                           geom_column text DEFAULT 'geom')
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    stem text := (SELECT format('%s.%s', relnamespace::regnamespace,
                                '"' || replace(coalesce(prefix, relname), '"', '""'))
                  FROM pg_class WHERE oid = source);
    grid regclass := stem || '_grid"';
    cells regclass := stem || '_cells"';
    master regclass := stem || '_master"';
    layout grid_layout := grid_layout_of(grid);
    copies text := format('SELECT s.*, c.* FROM %s s, copies_of(%L, s.%I) c',
                          source, layout, geom_column);
    -- A column that is added later follows cell_id in the cells.
    names text := (SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute
                   WHERE attrelid IN (source, cells) AND attnum > 0 AND NOT attisdropped);
BEGIN
    RETURN coalesce(string_agg(part, ', ') FILTER (WHERE differences(actual, expected) > 0), 'ok')
    FROM (VALUES
        ('columns', format('SELECT columns_of(%L)', grid), format('SELECT columns_of(%L)', source)),
        ('view', 'TABLE ' || grid, 'TABLE ' || source),
        ('copies', format('SELECT %s FROM %s', names, cells),
         format('SELECT %s FROM (%s) c', names, copies)),
        ('counts',
         format('SELECT cell_id, record_count, home_count, partition_name::regclass FROM %s', master),
         format('SELECT cell_id, count(*), count(*) FILTER (WHERE starts_x AND starts_y),
                        tableoid::regclass FROM %s GROUP BY cell_id, tableoid', cells)),
        ('bounds',
         format('SELECT cell_id, x1, y1, x2, y2 FROM %s', master),
         format('SELECT * FROM (SELECT DISTINCT cell_id FROM %s) c
                 LEFT JOIN grid_cells(%L) USING (cell_id)', cells, layout)),
        ('grid_verify', format('SELECT 1 FROM grid_verify(%L)', grid), 'SELECT 1 WHERE false')
    ) parts (part, actual, expected);
END $$;

-- Drops every grid, and counts the relations left in the store.
CREATE FUNCTION drop_grids(OUT left_in_store bigint) LANGUAGE plpgsql AS $$
DECLARE
    master regclass;
BEGIN
    FOR master IN SELECT DISTINCT attrelid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                  WHERE attname = 'home_count' AND relkind = 'v' AND relname <> 'grid_master'
                    AND relnamespace::regnamespace::text NOT LIKE 'gridindex\_%'
    LOOP
        PERFORM grid_drop(master);
    END LOOP;
    SELECT count(*) INTO left_in_store FROM pg_class c
    WHERE relnamespace = 'gridindex_store'::regnamespace AND relkind <> 'i'
      AND NOT EXISTS (SELECT FROM pg_depend
                      WHERE classid = c.tableoid AND objid = c.oid AND deptype = 'e');
END $$;

-- A collation that ignores case, if the server was built with ICU.
DO $$
BEGIN
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION caseless FROM "POSIX";
END $$;

-- The 7 x 4 grid of 10 x 10 cells that most tests use.
CREATE FUNCTION g() RETURNS grid_layout IMMUTABLE
RETURN grid_uniform(ST_MakeEnvelope(0, 0, 70, 40), 7, 4);

-- A keyed table of a line over cells 1 to 3, points in 9 and 28, and a NULL.
CREATE PROCEDURE create_sample(name text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE %s (id int PRIMARY KEY, label text, geom geometry)', name);
    EXECUTE format($sql$INSERT INTO %s VALUES
        (1, 'line', 'LINESTRING(5 5, 25 5)'), (2, 'corner', 'POINT(10 10)'),
        (3, 'far', 'POINT(70 40)'), (4, 'nowhere', NULL)$sql$, name);
END $$;

-- The oracle itself, on answers worked out by hand.
SELECT * FROM copies_of(g(), 'LINESTRING(5 5, 10 15)') ORDER BY 1;
SELECT differences('VALUES (1), (1), (2)', 'VALUES (1), (3)');
