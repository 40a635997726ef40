#!/usr/bin/perl
# Each way to restore a dump leaves grids that agree and follow writes.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(sources create_sources derive_all write_sources contents layouts stays_current
  create_variants variants_work);

my $node   = start_node('jit = off');
my $folder = PostgreSQL::Test::Utils::tempdir();
my $dump   = "$folder/whole";

# Copying a database is much faster than creating PostGIS in it.
$node->safe_psql( 'template1', 'CREATE DATABASE blank TEMPLATE postgres' );
create_sources( $node, 'postgres' );
write_sources( $node, 'postgres' );
derive_all( $node, 'postgres' );
write_sources( $node, 'postgres' );
$node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", 'postgres' ], 'custom dump' );

my $contents = contents( $node, 'postgres' );
my $layouts  = layouts( $node, 'postgres' );

sub start_from {
    my ($template) = @_;

    return $node->safe_psql( 'postgres',
        "DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE $template" );
}

sub restore {
    my (@options) = @_;

    return $node->command_ok( [ 'pg_restore', '--dbname=copy', @options, $dump ],
        "pg_restore @options" );
}

sub restore_script {
    my (@options) = @_;

    $node->command_ok( [ 'pg_dump', @options, "--file=$folder/script", 'postgres' ],
        "pg_dump @options" );
    return $node->command_ok(
        [ 'psql', '-Xq', '--set=ON_ERROR_STOP=1', "--file=$folder/script", 'copy' ],
        "psql after pg_dump @options" );
}

sub check_copy {
    my ($name) = @_;

    is( contents( $node, 'copy' ), $contents, "$name: same rows" );
    is( layouts( $node, 'copy' ),  $layouts,  "$name: same layouts" );
    return stays_current( $node, 'copy', $name );
}

start_from('blank');
restore_script();
check_copy('plain');

for my $option (qw(--single-transaction --jobs=4)) {
    start_from('blank');
    restore($option);
    check_copy($option);
}

# With or without a grid, --clean fails to drop the keys of partitions.
$node->safe_psql( 'copy', 'ALTER TABLE parted DROP CONSTRAINT parted_pkey' );
restore( '--clean', '--if-exists' );
check_copy('--clean');

start_from('blank');
restore('--schema-only');
$node->safe_psql( 'postgres', 'CREATE DATABASE schema_only TEMPLATE copy' );
write_sources( $node, 'copy' );
is( $node->safe_psql( 'copy', 'SELECT (SELECT count(*) FROM keyed_grid), count(*) FROM keyed' ),
    '53|53', 'a grid without its layout has every row' );
$node->safe_psql( 'copy', 'SELECT grid_refresh(source_name) FROM grid_tables' );
stays_current( $node, 'copy', 'schema only, refreshed' );

for my $options ( [], ['--disable-triggers'], ['--jobs=4'], [qw(--jobs=4 --disable-triggers)] ) {
    start_from('schema_only');
    restore( '--data-only', @$options );
    check_copy("--data-only @$options");
}

start_from('schema_only');
restore_script( '--data-only', '--inserts' );
check_copy('--inserts');

# One table's rows, into a database that has its grid.
$node->safe_psql( 'copy', 'TRUNCATE keyed' );
restore( '--data-only', '--table=keyed' );
is( contents( $node, 'copy', 'keyed' ), contents( $node, 'postgres', 'keyed' ), '-t: same rows' );
stays_current( $node, 'copy', '-t, data only' );

# Without the store, each grid cuts a new layout by its old method.
sub check_partial_copy {
    my ($name) = @_;

    is( contents( $node, 'copy' ), $contents, "$name: same rows" );
    return stays_current( $node, 'copy', $name );
}

start_from('blank');
restore_script( map { "--table=$_" } sources(), qw(parted_a parted_b inplace_cell_*) );
check_partial_copy('-t');

start_from('blank');
$node->safe_psql( 'postgres', 'CREATE VIEW mine AS SELECT id FROM keyed_grid, keyed_words, keyed_master' );
$node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", 'postgres' ], 'dump with a view' );
restore( '--schema=public', '--single-transaction' );
check_partial_copy('-n');
is( $node->safe_psql( 'copy', 'SELECT count(*) FROM (TABLE mine LIMIT 1) m' ), 1, '-n: the view works' );

# pg_restore -t takes no triggers, as it takes no indexes.
$node->safe_psql( 'copy', 'DROP VIEW mine' );
restore( '--clean', '--table=keyed' );
is( $node->safe_psql( 'copy', q{SELECT to_regclass('keyed_grid'), count(*) FROM grid_tables} ),
    '|3', '-t --clean: no grid is left to go stale' );

start_from('blank');
create_variants( $node, 'copy' );
$node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", 'copy' ], 'dump of the variants' );
start_from('blank');
restore();
variants_work( $node, 'copy', 'restored' );

done_testing();
