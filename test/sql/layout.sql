-- The grid_layout type and the functions on it.
SELECT g(), grid_uniform(ST_MakeEnvelope(0, 0, 70, 40, 4326), 7, 4);
SELECT grid_uniform('LINESTRING(0.1 0.7, -0.3 0.2)', 1, 1);
SELECT * FROM grid_cells(grid_uniform(ST_MakeEnvelope(0, 0, 1, 4), 3, 2));

-- Text keeps every bit, whatever extra_float_digits says.
SELECT FROM setseed(0.25);
CREATE TABLE layouts AS
SELECT x1, y1, x2, y2, nx, ny, grid_uniform(ST_MakeEnvelope(x1, y1, x2, y2, 3857), nx, ny) AS layout
FROM (SELECT -random() * scale AS x1, random() * scale AS y1,
             random() * scale AS x2, (1 + random()) * scale AS y2,
             1 + floor(random() * 9)::int AS nx, 1 + floor(random() * 9)::int AS ny
      FROM generate_series(-300, 300, 3) e, power(10::float8, e) scale) r;
SET extra_float_digits = -5;
CREATE TABLE reread AS SELECT x1, y1, x2, y2, nx, ny, layout::text::grid_layout FROM layouts;
RESET extra_float_digits;
SELECT count(*), differences('TABLE layouts', 'TABLE reread') FROM reread;
SELECT differences(
    'SELECT c.* FROM reread, grid_cells(layout) c',
    'SELECT j * nx + i + 1, edge(x1, x2, i, nx), edge(y1, y2, j, ny),
            edge(x1, x2, i + 1, nx), edge(y1, y2, j + 1, ny)
     FROM layouts, generate_series(0, nx - 1) i, generate_series(0, ny - 1) j');

-- A corner belongs to its cell, and a point just below it to a neighbour.
SELECT count(*) FILTER (WHERE grid_home(layout, ST_Point(c.x1, c.y1, 3857)) <> cell_id) AS corner,
       count(*) FILTER (WHERE grid_home(layout, ST_Point(c.x1 - abs(c.x1) * 1.2e-16, c.y1, 3857))
                              <> cell_id - (c.x1 > l.x1)::int) AS just_left,
       count(*) FILTER (WHERE grid_home(layout, ST_Point(c.x1, c.y1 - abs(c.y1) * 1.2e-16, 3857))
                              <> cell_id - nx * (c.y1 > l.y1)::int) AS just_below
FROM layouts l, grid_cells(layout) c;
DROP TABLE layouts, reread;

-- Bad text.
SELECT input, state_of(format('SELECT %L::grid_layout', input)) FROM (VALUES
    (''), ('uniform'), ('SRID=4326;'), ('SRID=x;uniform 7x4 (0 0,70 40)'),
    ('SRID=4326;hexagons 7x4 (0 0,70 40)'),
    ('SRID=4326;uniform 7x4 (0 0,70 40'),
    ('SRID=4326;uniform 7x4 (0 0,70)'),
    ('SRID=4326;uniform 7x4 (0 0,70 40) more'),
    ('SRID=4326;uniform 0x4 (0 0,70 40)'),
    ('SRID=4326;uniform 7x-4 (0 0,70 40)'),
    ('SRID=4326;uniform 4294967303x4 (0 0,70 40)'),
    ('SRID=4326;uniform 65536x65536 (0 0,70 40)'),
    ('SRID=4326;uniform 7x4 (70 0,0 40)'),
    ('SRID=4326;uniform 7x4 (0 0,NaN 40)'),
    ('SRID=4326;uniform 7x4 (0 0,Infinity 40)'),
    ('SRID=4326;uniform 7x4 (0 0,1e999 40)'),
    ('SRID=4326;uniform 7x4 (-1e308 0,1e308 40)')) v (input);

-- Bad arguments.
\pset format unaligned
SELECT call, outcome('SELECT ' || call) FROM (VALUES
    ($$grid_uniform('LINESTRING(0 0, 1 1)', 0, 1)$$),
    ($$grid_uniform('LINESTRING(0 0, 1 1)', 1, -1)$$),
    ($$grid_uniform('LINESTRING(0 0, 1 1)', 100000, 100000)$$),
    ($$grid_uniform('POLYGON EMPTY', 2, 2)$$),
    ($$grid_uniform(ST_MakePoint('NaN', 1), 2, 2)$$),
    ($$grid_uniform(ST_MakeEnvelope(0, 0, 'Infinity', 1), 2, 2)$$),
    ($$grid_home('SRID=4326;uniform 7x4 (0 0,70 40)', 'SRID=3857;POINT(1 1)')$$),
    ($$grid_assign('SRID=4326;uniform 7x4 (0 0,70 40)', 'SRID=3857;POINT(1 1)')$$)) v (call);
\pset format aligned
SELECT grid_home(NULL, 'POINT(1 1)') IS NULL AS no_home,
       (SELECT count(*) FROM grid_assign(NULL, 'POINT(1 1)')) AS assigned,
       (SELECT count(*) FROM grid_cells(NULL)) AS cells;

-- 1.6 billion cells take no room.
SELECT grid_uniform(ST_MakeEnvelope(0, 0, 40000, 40000), 40000, 40000) AS fine \gset
SELECT pg_column_size(:'fine'::grid_layout) = pg_column_size(g()) AS small,
       grid_home(:'fine', 'POINT(39999 39999)') AS last,
       ARRAY(SELECT grid_assign(:'fine', 'LINESTRING(1.5 2.5, 2 3)')) AS assigned;
SELECT grid_assign(:'fine', 'LINESTRING(0 0, 40000 40000)') LIMIT 2;
SELECT grid_cells(:'fine') LIMIT 2;
SELECT grid_home(grid_uniform(ST_MakeEnvelope(0, 0, 1, 1), 2000000000, 1), 'POINT(1 1)');
