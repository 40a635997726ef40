# A snapshot older than a converted table's cells fails, and never finds them empty.
setup
{
    CREATE TABLE marks (id int PRIMARY KEY, geom geometry);
    INSERT INTO marks SELECT n, ST_Point(n % 10, n / 10) FROM generate_series(0, 99) n;
}
teardown { DROP TABLE marks; }

session owner
step begin { BEGIN; }
step convert { SELECT count(*) > 0 AS converted FROM grid_convert('marks', 2); }
step split { SELECT grid_split('marks', 1); }
step commit { COMMIT; }

session reader
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step count { SELECT count(*) FROM marks; }
step insert { INSERT INTO marks VALUES (100, 'POINT(1 1)'); }
step nearest { SELECT id FROM marks_nearest('POINT(1 1)', 1); }
step end { ROLLBACK; }

permutation snapshot convert count end count
permutation snapshot convert insert end
permutation convert snapshot split count end count
permutation convert snapshot split nearest end nearest

# A statement that waited for the conversion sees its rows.
permutation begin convert count commit
