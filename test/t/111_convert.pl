#!/usr/bin/perl
# A conversion can be undone, and survives a crash and a restore.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(contents);

# At this level, new storage is synced at commit instead of being logged.
my $node = start_node( 'wal_level = minimal', 'max_wal_senders = 0', 'jit = off' );
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

$node->safe_psql( 'template1', 'CREATE DATABASE blank TEMPLATE postgres' );
$node->safe_psql( 'postgres',
        'CREATE ROLE regress_keeper; CREATE ROLE regress_clerk;'
      . slurp_file('test/sql/convert_table.psql')
      . 'RESET ROLE; CREATE PUBLICATION feed FOR TABLE town.roads WHERE (serial_no > 0);'
      . 'ALTER PUBLICATION feed OWNER TO regress_keeper' );

sub as_owner {
    my ( $database, $sql ) = @_;

    return $node->safe_psql( $database, "SET ROLE regress_keeper; $sql" );
}

# As lines, without the random key that newer versions put in each dump.
sub schema_of {
    my ($database) = @_;
    my ($schema) = run_command( [ 'pg_dump', '--schema-only', $node->connstr($database) ] );

    return [ grep { !/^\\(un)?restrict/x } split /\n/x, $schema ];
}

# The SQLSTATE of a command that is rolled back, or "ok".
sub state_of {
    my ( $database, $sql ) = @_;
    my ( undef, undef, $error ) =
      $node->psql( $database, "BEGIN; $sql", extra_params => ['--set=VERBOSITY=sqlstate'] );

    return $error =~ /ERROR:\s+(\w+)/x ? $1 : 'ok';
}

# From 18 on, a published table must publish its whole replica identity.
if ( $node->safe_psql( 'postgres', 'SHOW server_version_num' ) >= 180_000 ) {
    is( state_of( 'postgres', q{SELECT grid_convert('town.roads')} ),
        '0A000', 'an unpublished generated column blocks' );
    as_owner( 'postgres', 'ALTER PUBLICATION feed SET (publish_generated_columns = stored)' );
}

my $schema    = schema_of('postgres');
my $rows      = contents( $node, 'postgres', 'town.roads' );
my $duplicate = q{INSERT INTO town.roads (id, serial_no, code, geom) OVERRIDING SYSTEM VALUE
                  VALUES (1, -1, -1, 'POINT(65 35)')};

sub is_whole {
    my ( $database, $name ) = @_;

    is( contents( $node, $database, 'town.roads' ), $rows, "$name: same rows" );
    is( $node->safe_psql( $database, <<~'SQL' ), "100\n4", "$name: the indexes find them" );
        SET enable_seqscan = off;
        SELECT count(*) FROM town.roads WHERE id > 100;
        SELECT count(*) FROM town.roads WHERE geom && ST_MakeEnvelope(1, 1, 2, 2, 4326);
        SQL
    is( state_of( $database, 'UPDATE town.roads SET lanes = 2' ), 'ok', "$name: takes updates" );
    return is( state_of( $database, $duplicate ), '23505', "$name: the key holds" );
}

# New files are synced if they are larger than the threshold, and else logged.
for my $threshold (qw(0 1GB)) {
    for my $call ( q{convert('town.roads', 4)}, q{split('town.roads', 1)}, q{revert('town.roads')} )
    {
        for my $end (qw(ROLLBACK COMMIT)) {
            as_owner( 'postgres',
                "SET wal_skip_threshold = '$threshold'; BEGIN; SELECT grid_$call; $end" );
        }
        $node->stop('immediate');
        $node->start;
        is_whole( 'postgres', "a crash after grid_$call, threshold $threshold" );
    }
    is_deeply( schema_of('postgres'), $schema, 'the schema is as it was' );
}

sub restore_copy {
    my (@options) = @_;

    $node->safe_psql( 'postgres',
        'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE blank' );
    $node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", @options, 'postgres' ],
        "pg_dump @options" );
    return $node->command_ok( [ 'pg_restore', '--dbname=copy', $dump ], 'pg_restore' );
}

as_owner( 'postgres', q{SELECT grid_convert('town.roads', 4)} );
restore_copy();
is_whole( 'copy', 'restored' );
as_owner( 'copy', q{SELECT grid_revert('town.roads')} );
is_whole( 'copy', 'restored and reverted' );
is_deeply( schema_of('copy'), $schema, 'with the first schema' );

# A duplicate that came before the keys did keeps them from being built.
$node->safe_psql( 'postgres', 'DROP DATABASE copy; CREATE DATABASE copy TEMPLATE blank' );
$node->command_ok( [ qw(pg_restore --dbname=copy --section=pre-data --section=data), $dump ], 'the rows' );
$node->safe_psql( 'copy', $duplicate );
$node->command_ok( [ qw(pg_restore --dbname=copy --section=post-data), $dump ], 'the rest' );
is( state_of( 'copy', 'INSERT INTO town.roads (code) VALUES (-5)' ), '55000', 'without its keys, the table takes no insert' );
is( state_of( 'copy', 'UPDATE town.roads SET code = 2' ), '55000', 'and no update' );
as_owner( 'copy', q{DELETE FROM town.roads WHERE serial_no = -1; SELECT grid_refresh('town.roads')} );
is_whole( 'copy', 'refreshed' );

# Without the store, a dump of the table's schema still has every row.
$node->safe_psql( 'postgres', 'DROP DATABASE copy; CREATE DATABASE copy TEMPLATE blank' );
$node->safe_psql( 'copy',     <<'SQL' );
ALTER ROLE regress_keeper LOGIN;
GRANT CREATE ON SCHEMA public TO regress_keeper;
SET ROLE regress_keeper;
CREATE TABLE pins (id int PRIMARY KEY, geom geometry);
INSERT INTO pins SELECT n, ST_Point(n % 10, n / 10) FROM generate_series(1, 100) n;
INSERT INTO pins VALUES (0, NULL);
GRANT SELECT ON pins TO regress_clerk;
SQL
my $pins = contents( $node, 'copy', 'pins' );

sub dump_pins {
    my (@options) = @_;

    return $node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", @options, 'copy' ],
        "pg_dump @options" );
}

# Returns the errors, which pg_restore passes over.
sub restore_pins {
    my (@options) = @_;
    my ( undef, $errors ) =
      run_command( [ 'pg_restore', '--dbname=' . $node->connstr('copy'), @options, $dump ] );

    return $errors;
}

sub pins_are_whole {
    my ($name) = @_;

    is( contents( $node, 'copy', 'pins' ),                 $pins,   "$name: same rows" );
    is( state_of( 'copy', 'INSERT INTO pins VALUES (-1)' ), 'ok',    "$name: takes inserts" );
    return is( state_of( 'copy', 'INSERT INTO pins VALUES (1)' ), '23505', "$name: the key holds" );
}

sub mend_pins {
    my ($name) = @_;
    my ( undef, undef, $error ) = $node->psql( 'copy', 'INSERT INTO pins VALUES (1)' );

    is( contents( $node, 'copy', 'pins' ), $pins, "$name: every row is there" );
    like( $error, qr/without[ ]its[ ]keys.*Run[ ]grid_revert/sx, "$name: a write says what to run" );
    is( state_of( 'copy', 'DROP EXTENSION gridindex CASCADE' ), '2BP01', "$name: outlives the extension" );
    is( state_of( 'copy', 'REVOKE ALL ON pins FROM regress_clerk; SET ROLE regress_clerk; TABLE pins_cell_1' ),
        '42501', "$name: the cells are no way around the grants" );
    is( state_of( 'copy', 'DELETE FROM pins' ), 'ok', "$name: takes deletes" );
    is( state_of( 'copy', q{SET ROLE regress_clerk; SELECT grid_revert('pins')} ),
        '42501', "$name: only the owner reverts it" );
    as_owner( 'copy', <<~'SQL' );
        SELECT grid_revert('pins');
        DROP INDEX pins_pkey;
        ALTER TABLE pins ADD PRIMARY KEY (id);
        DROP FUNCTION IF EXISTS pins_nearest;
        SELECT grid_convert('pins', 2);
        SQL
    return pins_are_whole("$name, mended");
}

as_owner( 'copy', q{SELECT grid_convert('pins', 2)} );
dump_pins( '--schema=public', '--data-only' );
as_owner( 'copy', 'TRUNCATE pins' );
is( restore_pins(), '', '-n, data only: no errors' );
pins_are_whole('-n, data only');

dump_pins('--schema=public');
as_owner( 'copy', 'DROP TABLE pins' );
restore_pins();
pins_are_whole('-n');

# A partial dump by 0.1.0 has no definition of the table.
my ($entries) = run_command( [ 'pg_restore', '--list', $dump ] );
append_to_file( "$dump.list", $entries =~ s/^.*(?:[ ]gridindex_pins_|pins_master|pins_grid).*$//mgrx );
as_owner( 'copy', 'DROP TABLE pins' );
restore_pins("--use-list=$dump.list");
mend_pins('no definition');

dump_pins('--username=regress_keeper');
as_owner( 'copy', 'DELETE FROM pins WHERE id > 50' );
restore_pins( '--username=regress_keeper', '--clean' );
pins_are_whole('--clean by the owner');

dump_pins('--table=pins');
$node->safe_psql( 'postgres', 'CREATE DATABASE bare TEMPLATE blank' );
$node->command_fails_like( [ 'pg_restore', '--dbname=bare', $dump ],
    qr/none[ ]of[ ]the[ ]rows[ ]of[ ]public[.]pins/x, 'a dump without the cells fails to restore' );

dump_pins('--table=pins*');
as_owner( 'copy', 'DROP TABLE pins' );
is( restore_pins(), '', '-t with the cells: no errors' );
pins_are_whole('-t with the cells');

dump_pins();
restore_pins( '--clean', '--schema=gridindex_store' );
is( contents( $node, 'copy', 'pins' ), $pins, '--clean of the store: same rows' );
as_owner( 'copy', q{SELECT grid_refresh('pins')} );
pins_are_whole('--clean of the store');

# --clean replaces another conversion than the dump's, and one that the dump lacks.
as_owner( 'copy',
    q{SELECT grid_revert('pins'); INSERT INTO pins VALUES (500); SELECT grid_convert('pins', 4)} );
restore_pins( '--clean', '--if-exists' );
pins_are_whole('--clean over a later conversion');
is( $node->safe_psql( 'copy', 'SELECT cell_count FROM grid_tables' ), 2, 'one conversion is left' );

as_owner( 'copy', q{SELECT grid_refresh('pins'); SELECT grid_revert('pins')} );
dump_pins();
as_owner( 'copy', q{INSERT INTO pins VALUES (500); SELECT grid_convert('pins', 4)} );
is( restore_pins( '--clean', '--if-exists' ), '', '--clean from before the conversion: no errors' );
pins_are_whole('--clean from before the conversion');

done_testing();
