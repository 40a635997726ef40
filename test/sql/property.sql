-- Random shapes on random layouts, against the oracle.
SET client_min_messages = warning;
SET jit = off;
SELECT FROM setseed(0.42);

-- Half of all coordinates lie on an edge, or a double or a float away from one.
CREATE FUNCTION pg_temp.coordinate(lo float8, hi float8, n int) RETURNS float8
LANGUAGE sql VOLATILE AS $$
    SELECT CASE WHEN random() < 0.5 THEN lo + (hi - lo) * (random() * 1.4 - 0.2)
           ELSE edge(lo, hi, floor(random() * (n + 1))::int, n) *
                (1 + (ARRAY[0, 0, 2.3e-16, -1.2e-16, 3e-8, -3e-8])[1 + floor(random() * 6)]::float8)
           END
$$;

CREATE FUNCTION pg_temp.shape(kind int, a geometry, b geometry, c geometry) RETURNS geometry
LANGUAGE sql AS $$
    SELECT CASE kind
        WHEN 0 THEN a
        WHEN 1 THEN ST_Force4D(a, 7, 8)
        WHEN 2 THEN ST_Multi(a)
        WHEN 3 THEN ST_MakeLine(a, b)
        WHEN 4 THEN ST_Multi(ST_Force3DM(ST_MakeLine(a, b), 9))
        WHEN 5 THEN ST_MakeLine(ARRAY[a, b, c])
        WHEN 6 THEN ST_Force3DZ(ST_MakePolygon(ST_MakeLine(ARRAY[a, b, c, a])), 9)
        WHEN 7 THEN ST_Collect(a, b)
        WHEN 8 THEN ST_Collect(a, ST_MakeLine(b, c))
        WHEN 9 THEN ST_Multi(ST_MakePolygon(ST_MakeLine(ARRAY[a, b, c, a])))
        WHEN 10 THEN 'LINESTRING EMPTY'
    END
$$;

CREATE FUNCTION pg_temp.trial(seq int, OUT grid text, OUT functions bigint, OUT extent bigint)
LANGUAGE plpgsql AS $$
DECLARE
    scale float8 := 10 ^ (random() * 12 - 5);
    x1 float8 := (random() - 0.5) * scale * 10 ^ (seq % 4 * 2);
    y1 float8 := (random() - 0.5) * scale;
    x2 float8 := x1 + (0.1 + random()) * scale;
    y2 float8 := y1 + (0.1 + random()) * scale;
    nx int := 1 + floor(random() * 8);
    ny int := 1 + floor(random() * 6);
    layout grid_layout;
BEGIN
    CREATE TABLE shapes (id int PRIMARY KEY, geom geometry);
    INSERT INTO shapes
    SELECT id, pg_temp.shape(id % 12, p[1], p[2], p[3])
    FROM (SELECT id, array_agg(ST_MakePoint(pg_temp.coordinate(x1, x2, nx),
                                            pg_temp.coordinate(y1, y2, ny))) AS p
          FROM generate_series(1, 240) id, generate_series(1, 3) GROUP BY id) points;
    PERFORM grid_partition('shapes', nx, ny,
                           extent => CASE WHEN seq % 5 > 0 THEN ST_MakeEnvelope(x1, y1, x2, y2) END);
    layout := grid_layout_of('shapes');

    grid := check_grid('shapes');
    SELECT count(*) INTO functions
    FROM shapes, LATERAL (SELECT array_agg(cell_id ORDER BY cell_id) AS ids
                          FROM copies_of(layout, geom)) c
    WHERE ARRAY(SELECT grid_assign(layout, geom)) IS DISTINCT FROM ids
       OR grid_home(layout, geom) IS DISTINCT FROM ids[1];
    extent := differences(
        $q$SELECT x1, y1, x2, y2, record_count FROM grid_extent('shapes', 'geom')$q$,
        'SELECT min(ST_XMin(geom)), min(ST_YMin(geom)), max(ST_XMax(geom)), max(ST_YMax(geom)),
                count(*) FROM shapes');
    PERFORM grid_drop('shapes');
    DROP TABLE shapes;
END $$;

-- One transaction a trial, which keeps the locks few.
CREATE TEMP TABLE results (seq int, grid text, functions bigint, extent bigint);
DO $$
BEGIN
    FOR seq IN 1..20 LOOP
        INSERT INTO results SELECT seq, * FROM pg_temp.trial(seq);
        COMMIT;
    END LOOP;
END $$;
SELECT grid, functions, extent, count(*) AS trials FROM results GROUP BY 1, 2, 3;

-- A build that does not fit in memory, and its indexes.
CREATE TABLE many (id int PRIMARY KEY, label text, geom geometry);
INSERT INTO many
SELECT id, md5(id::text), CASE WHEN id % 1000 = 0 THEN NULL
                               WHEN id % 10 = 0 THEN ST_Expand(p, 0.5) ELSE p END
FROM (SELECT id, ST_MakePoint(random() ^ 3 * 70, random() * 40) AS p
      FROM generate_series(1, 60000) id) points;
SET maintenance_work_mem = '1MB';
SELECT grid_partition('many', 3, 2);
RESET maintenance_work_mem;
SELECT differences('TABLE many', 'SELECT id, label, geom FROM many_cells WHERE starts_x AND starts_y'),
       differences('SELECT id, cell_id FROM many_cells',
                   format('SELECT id, grid_assign(%L, geom) FROM many', grid_layout_of('many')));

CREATE TABLE windows AS
SELECT n, ST_Expand(ST_MakePoint(random() * 70, random() * 40), random() * 3) AS box
FROM generate_series(1, 40) n;
CREATE TABLE hits AS SELECT n, id FROM windows JOIN many ON geom && box;
SELECT format('SELECT n, id FROM windows, LATERAL (%s OFFSET 0) found',
              'SELECT id FROM many_cells WHERE starts_x AND starts_y AND geom && box') AS by_window,
       format('SELECT n, (%s) FROM generate_series(1, 60000, 7) n',
              'SELECT label FROM many_cells WHERE starts_x AND starts_y AND id = n') AS by_key \gset
CREATE FUNCTION pg_temp.plan(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE 'EXPLAIN ' || query;
END $$;
SET enable_seqscan = off;
-- A GridScan does not show its index scans, so first leave them to the server.
SET gridindex.enable_pruning = off;
SELECT (SELECT count(*) >= 6 FROM pg_temp.plan(:'by_window') l WHERE l ~ 'Index Cond.*&&') AS indexed,
       (SELECT count(*) > 1000 FROM hits) AS many_hits, differences(:'by_window', 'TABLE hits');
RESET gridindex.enable_pruning;
SELECT differences(:'by_window', 'TABLE hits');
SELECT (SELECT count(*) >= 6 FROM pg_temp.plan(:'by_key') l WHERE l ~ 'Index Cond.*id =') AS indexed,
       differences(:'by_key', 'SELECT n, md5(n::text) FROM generate_series(1, 60000, 7) n');
RESET enable_seqscan;

SELECT drop_grids();
DROP TABLE many, windows, hits;
