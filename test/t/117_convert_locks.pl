#!/usr/bin/perl
# At default settings, open transactions that have read a grid or a converted
# table of 1,024 cells, or written a few rows of that, do not exhaust the lock table.
# Nor do SERIALIZABLE ones exhaust the table of predicate locks.
use strict;
use warnings;

use GridTest qw(start_node create_lattice);
use PostgreSQL::Test::Utils;
use Test::More;

# The conversion itself locks everything that it creates.
my $node = start_node( 'max_connections = 100', 'max_locks_per_transaction = 128' );
create_lattice( $node, 'posts', 64 );
$node->safe_psql( 'postgres', q{SELECT grid_convert('posts', 1024)} );
create_lattice( $node, 'lamps', 64 );
$node->safe_psql( 'postgres', q{SELECT grid_partition('lamps', 32, 32)} );
$node->append_conf( 'postgresql.conf', 'max_locks_per_transaction = 64' );
$node->restart;
is( $node->safe_psql( 'postgres', 'SELECT count(*) FROM posts_master' ), 1024, 'the table has its cells' );

# Each client counts itself in once it has run its queries, and keeps its
# transaction open until all have.  Three in a hundred also read every cell.
my $script = PostgreSQL::Test::Utils::tempdir() . '/script';
append_to_file( $script, <<~'SQL' );
    \set id :client_id * 40 + 1
    BEGIN;
    SELECT * FROM posts WHERE id = :id;
    SELECT * FROM posts_grid WHERE id BETWEEN :id AND :id + 20;
    SELECT * FROM posts WHERE id = :id FOR UPDATE;
    UPDATE posts SET geom = ST_Point(:id % 64, 1) WHERE id = :id;
    DELETE FROM posts WHERE id = :id + 1;
    UPDATE posts SET geom = geom FROM (VALUES (:id + 2), (:id + 3)) v (n) WHERE id = n;
    SELECT * FROM generate_series(1, 4000, 200) n JOIN posts ON id = n;
    SELECT * FROM posts ORDER BY geom <-> ST_Point(:id % 64, 9) LIMIT 5;
    SELECT * FROM posts WHERE geom && ST_MakeEnvelope(1, 1, 3, 3);
    SELECT tableoid, ctid FROM lamps_cells WHERE cell_id BETWEEN 5 AND 40;
    \if :client_id % 40 = 0
    SELECT count(xmin) FROM (SELECT xmin FROM lamps_cells UNION ALL SELECT xmin FROM posts) u;
    SELECT * FROM grid_verify('lamps');
    SELECT count(*) FROM posts;
    SELECT * FROM posts WHERE id % 1000 = 0 ORDER BY id LIMIT 3;
    SELECT count(*) FROM posts WHERE geom && ST_MakeEnvelope(0, 0, 64, 64);
    SELECT count(*) FROM (TABLE posts UNION ALL TABLE posts_grid) u;
    UPDATE posts SET geom = geom WHERE id + 0 = :id + 4;
    DECLARE one CURSOR FOR SELECT * FROM posts WHERE id + 0 = :id + 5 FOR UPDATE;
    FETCH one;
    UPDATE posts SET geom = geom WHERE CURRENT OF one;
    \endif
    SELECT count(*) AS held FROM pg_locks WHERE pid = pg_backend_pid() \gset
    SELECT 1 / (:held <= 64)::int, nextval('arrived');
    SELECT await_all();
    COMMIT;
    SQL
$node->safe_psql( 'postgres', <<~'SQL' );
    CREATE SEQUENCE arrived;
    CREATE FUNCTION await_all() RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        FOR i IN 1 .. 300 LOOP
            IF (SELECT last_value FROM arrived) = 100 THEN
                RETURN;
            END IF;
            PERFORM pg_sleep(0.2);
        END LOOP;
        RAISE 'a client did not arrive';
    END $$;
    SQL
$node->command_like(
    [ qw(pgbench -n -c 100 -t 1 -f), $script, 'postgres' ],
    qr{processed: 100/100},
    '100 transactions are open at once, each within its share of the locks'
);
is( $node->safe_psql( 'postgres', q{SELECT count(*) FROM posts; SELECT grid_verify('posts')} ), 3996, 'and all commit' );

# Each client runs one of these, and so reads most of the cells.
my @reads = (
    'SELECT sum(ST_X(geom)) FROM posts',
    'SELECT count(*) FROM posts WHERE geom && ST_MakeEnvelope(0, 0, 60, 60)',
    'SELECT * FROM posts ORDER BY id % 1000 LIMIT 3',
    'SELECT count(*) FROM generate_series(1, 4000, 4) n, LATERAL (SELECT FROM posts WHERE id = n OFFSET 0) p',
    'SELECT count(*) FROM posts_nearest(ST_Point(9, 9), 3000)',
    'SELECT * FROM posts ORDER BY geom <-> ST_Point(9, 9) LIMIT 3000',
    'SELECT * FROM lamps_cells WHERE id = 7',
);
my $cases = join q{}, map { "\\elif :client_id % 7 = $_\n$reads[$_];\n" } 0 .. $#reads;
append_to_file( "${script}_serializable", <<~"SQL" );
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    \\if :client_id = 0
    SELECT grid_verify('posts'), length(grid_plot('lamps_grid'));
    $cases\\endif
    SELECT count(*) AS held FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'SIReadLock' \\gset
    SELECT 1 / (:held <= 64)::int, nextval('arrived');
    SELECT await_all();
    COMMIT;
    SQL
$node->safe_psql( 'postgres', 'ALTER SEQUENCE arrived RESTART' );
$node->command_like(
    [ qw(pgbench -n -c 100 -t 1 -f), "${script}_serializable", 'postgres' ],
    qr{processed: 100/100},
    'and so are 100 SERIALIZABLE ones, each within its share of the predicate locks'
);

done_testing();
