#!/usr/bin/perl
# pg_upgrade keeps grids, though it renumbers functions, triggers and schemas.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(sources create_sources derive_all write_sources contents layouts stays_current
  create_variants variants_work);

my $old = start_node('jit = off');
my $new = PostgreSQL::Test::Cluster->new('new');

create_sources( $old, 'postgres' );
write_sources( $old, 'postgres' );
derive_all( $old, 'postgres' );
write_sources( $old, 'postgres' );
create_variants( $old, 'postgres' );

my $contents = contents( $old, 'postgres' );
my $layouts  = layouts( $old, 'postgres' );
my $programs = $old->safe_psql( 'postgres', q{SELECT setting FROM pg_config WHERE name = 'BINDIR'} );

$old->safe_psql( 'template1', 'CREATE DATABASE chain' );
$old->safe_psql( 'chain',     <<'SQL' );
CREATE EXTENSION IF NOT EXISTS gridindex CASCADE;
CREATE VIEW lower AS SELECT ST_Point(n, n) AS geom FROM generate_series(1, 9) n;
SELECT grid_partition('lower', 2, 2);
CREATE VIEW upper AS SELECT geom FROM lower_cells;
SELECT grid_partition('upper', 2, 2);
SQL

$old->stop;
$new->init( extra => [ '--encoding=UTF8', '--no-locale' ] );
$new->append_conf( 'postgresql.conf', 'jit = off' );
command_ok(
    [
        'pg_upgrade',    '--no-sync',    '--old-bindir',  $programs,
        '--old-datadir', $old->data_dir, '--new-datadir', $new->data_dir,
        '--old-port',    $old->port,     '--new-port',    $new->port,
        '--socketdir',   $new->host,     '--new-bindir',  $programs
    ],
    'pg_upgrade'
);
$new->start;

is( contents( $new, 'postgres' ), $contents, 'same rows' );
is( layouts( $new, 'postgres' ),  $layouts,  'same layouts' );
stays_current( $new, 'postgres', 'upgraded' );
variants_work( $new, 'postgres', 'upgraded' );

$new->safe_psql( 'postgres', "ALTER TABLE $_ ADD lanes int DEFAULT 2" ) for sources();
stays_current( $new, 'postgres', 'altered' );

is( $new->safe_psql( 'postgres', <<"SQL" ), '0', 'the sources take everything with them' );
DROP TABLE @{[ join ', ', sources() ]};
SELECT count(*) FROM pg_class WHERE relnamespace = 'gridindex_store'::regnamespace;
SQL

is( $new->safe_psql( 'chain', <<'SQL' ), '0', 'a cascade goes on through a grid to the next' );
DROP VIEW lower CASCADE;
SELECT count(*) FROM pg_class WHERE relnamespace = 'gridindex_store'::regnamespace;
SQL

done_testing();
