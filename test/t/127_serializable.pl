#!/usr/bin/perl
# Every kind of read and write has its conflicts once a grid is locked whole.
# test/specs/convert_serializable.spec explains the two transactions.
use strict;
use warnings;

use GridTest qw(start_node);
use Test::More;

my $node = start_node( 'max_prepared_transactions = 1', 'jit = off' );
$node->safe_psql( 'postgres', <<~'SQL' );
    CREATE TABLE flag AS SELECT false AS is_set;
    CREATE TABLE posts (id int PRIMARY KEY, kind int, tags int[], hits int, geom geometry) WITH (fillfactor = 50);
    INSERT INTO posts SELECT n, n, ARRAY[n], 0, ST_Point(n, 0) FROM generate_series(1, 400) n;
    CREATE INDEX ON posts USING gist (geom);
    CREATE INDEX ON posts (kind);
    CREATE INDEX ON posts USING gin (tags);
    CREATE INDEX ON posts USING brin ((kind + 0));
    CREATE TABLE lamps AS TABLE posts;
    CREATE VIEW signs AS SELECT id, geom FROM lamps;
    SELECT grid_convert('posts', 40);
    SELECT grid_partition('lamps', 40, 1), grid_partition('signs', 40, 1);
    CREATE FUNCTION add_post() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO posts VALUES (0, 395, '{395}', 0, 'POINT(395 0)');
        RETURN NULL;
    END $$;
    CREATE TABLE orders ();
    CREATE CONSTRAINT TRIGGER later AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION add_post();
    SQL
my $cell = $node->safe_psql( 'postgres', 'SELECT tableoid::regclass FROM posts WHERE id = 395' );
my ( $reader, $writer ) = map { $node->background_psql( 'postgres', on_error_stop => 0 ) } 1 .. 2;

my $row  = q{(0, 395, '{395}', 0, 'POINT(395 0)')};
my $east = 'geom && ST_MakeEnvelope(390, 0, 400, 0)';

# What the reader runs to lock a parent.  It fails if that has not happened.
my %west = (
    posts       => 'SELECT count(*) FROM posts WHERE geom && ST_MakeEnvelope(0, 0, 300, 0)',
    lamps_cells => 'SELECT count(*) FROM lamps_cells WHERE cell_id < 30',
    signs_cells => 'SELECT count(*) FROM signs_cells WHERE cell_id < 30',
);
$west{$_} .= "; SELECT 1 / count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation = '$_'::regclass" for keys %west;

# Runs two transactions, one after the other but from one snapshot, and returns their errors.
sub errors_of {
    my ( $first, $parent, $read, $write ) = @_;
    my @turns = ( [ $reader, "$west{$parent}; $read; COMMIT" ], [ $writer, "$write; COMMIT" ] );
    my $errors = q{};

    $reader->query_safe('BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE flag SET is_set = true');
    $writer->query_safe('BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE flag');
    for my $turn ( $first eq 'reader' ? @turns : reverse @turns ) {
        my ( $session, $sql ) = @{$turn};

        $session->query($sql);
        $errors .= join q{}, $session->{stderr} =~ /ERROR:\s+(.*)/;
        $session->{stderr} = q{};
    }
    $writer->query_safe( <<~'SQL' );
        DELETE FROM posts WHERE id = 0;
        INSERT INTO posts SELECT * FROM lamps WHERE id = 395 AND NOT EXISTS (SELECT FROM posts WHERE id = 395)
        SQL
    return $errors;
}

sub conflicts {
    my ( $name, @case ) = @_;

    return is( errors_of(@case), 'could not serialize access due to read/write dependencies among transactions', $name );
}

my $no_scan   = 'SET LOCAL enable_seqscan = off';
my $by_index  = "$no_scan; SET LOCAL enable_bitmapscan = off";
my $by_bitmap = "$no_scan; SET LOCAL enable_indexscan = off";
my %reads     = (
    'a whole scan'      => 'SELECT sum(hits) FROM posts',
    'a sample'          => 'SELECT sum(hits) FROM posts TABLESAMPLE system (100)',
    'a scan of a cell'  => "SELECT hits FROM $cell",
    'a window'          => "SELECT sum(hits) FROM posts WHERE $east",
    'an index scan'     => "$by_index; SELECT hits FROM posts WHERE kind = 395",
    'an index-only one' => "$by_index; SELECT kind FROM posts WHERE kind = 395",
    'a merge of cells'  => "$by_index; SELECT hits FROM posts ORDER BY kind DESC LIMIT 9",
    'a bitmap'          => "$by_bitmap; SELECT hits FROM posts WHERE tags @> '{395}'",
    'a lossy bitmap'    => "$by_bitmap; SELECT hits FROM posts WHERE kind + 0 = 395",
    'a range of ctids'  => "$no_scan; SELECT hits FROM posts WHERE ctid > '(0,0)'",
    'a list of keys'    => 'SELECT hits FROM posts WHERE id IN (0, 395)',
    'the nearest rows'  => "$by_index; SELECT hits FROM posts ORDER BY geom <-> 'POINT(395 0)' LIMIT 3",
    'those in a window' => "$by_index; SELECT hits FROM posts WHERE $east ORDER BY geom <-> 'POINT(395 0)' LIMIT 3",
    'posts_nearest'     => q{SELECT hits FROM posts_nearest('POINT(395 0)', 3)},
    'an UPDATE'         => "$by_index; UPDATE posts SET hits = 0 WHERE kind = 395 AND hits < 0",
);
my %writes = (
    UPDATE => 'UPDATE posts SET hits = hits + 1 WHERE id = 395',
    INSERT => "INSERT INTO posts VALUES $row",
    DELETE => 'DELETE FROM posts WHERE id = 395',
);

# The writer has gone by the time of the lock, so each read must find its versions.
for my $write ( sort keys %writes ) {
    is( errors_of( 'writer', 'posts', 'SELECT', $writes{$write} ), q{}, "the lock alone misses an earlier $write" );
    conflicts( "$_ meets an earlier $write", 'writer', 'posts', $reads{$_}, $writes{$write} ) for sort keys %reads;
}

# The reader has gone by the time of the write, which must find its lock.
%writes = (
    %writes,
    'COPY'               => "COPY posts (id, geom) FROM STDIN;\n0\tPOINT(395 0)\n\\.\nSELECT",
    'MERGE'              => 'MERGE INTO posts USING (SELECT 395 AS n) s ON id = n WHEN MATCHED THEN UPDATE SET hits = 7',
    'a move'             => q{UPDATE posts SET geom = 'POINT(350 0)' WHERE id = 395},
    'a write to a cell'  => "UPDATE $cell SET hits = 7 WHERE id = 395",
    'a write to a view'  => 'UPDATE posts_grid SET hits = 7 WHERE id = 395',
    'a write in WITH'    => "WITH w AS ($writes{UPDATE}) SELECT",
    'a subtransaction'   => "SAVEPOINT s; $writes{UPDATE}; RELEASE s",
    'a deferred trigger' => 'INSERT INTO orders DEFAULT VALUES',
    'a replica'          => "SET LOCAL session_replication_role = replica; $writes{INSERT}",
    'PREPARE'            => "$writes{UPDATE}; PREPARE TRANSACTION 'w'; COMMIT PREPARED 'w'; BEGIN",
    'TRUNCATE of a cell' => "TRUNCATE $cell",
);
conflicts( "$_ finds the lock", 'reader', 'posts', $reads{'a window'}, $writes{$_} ) for sort keys %writes;
is( errors_of( 'reader', 'posts', $reads{'a window'}, 'UPDATE lamps SET hits = 0 WHERE id = 1' ),
    q{}, 'a write to another table does not' );

for my $first (qw(reader writer)) {
    conflicts( "a live grid's cells, $first first",
        $first, 'lamps_cells', 'SELECT sum(hits) FROM lamps_cells', 'UPDATE lamps SET hits = hits + 1 WHERE id = 395' );
}
conflicts( "a snapshot's refresh", 'reader', 'signs_cells', 'SELECT', q{SELECT grid_refresh('signs_grid')} );

$_->quit for $reader, $writer;
done_testing();
