#!/usr/bin/perl
# A hot standby answers from its grids, and keeps them up once promoted.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Cluster;
use Test::More;
use Workload qw(create_sources derive_all write_sources start_writers contents layouts
  differences all_agree stays_current);

my $primary = start_node( 'wal_level = replica', 'max_wal_senders = 4', 'jit = off' );
my $standby = PostgreSQL::Test::Cluster->new('standby');

$primary->backup('base');
$standby->init_from_backup( $primary, 'base', has_streaming => 1 );
$standby->start;

sub check_standby {
    my ($name) = @_;

    $primary->wait_for_catchup( $standby, 'replay', $primary->lsn('flush') );
    is( contents( $standby, 'postgres' ), contents( $primary, 'postgres' ), "$name: same rows" );
    is( layouts( $standby, 'postgres' ),  layouts( $primary, 'postgres' ),  "$name: same layouts" );
    return all_agree( $standby, 'postgres', "$name: agrees" );
}

create_sources( $primary, 'postgres' );
write_sources( $primary, 'postgres' );
derive_all( $primary, 'postgres' );
check_standby('built');

my ( $report, $seen ) = ( '', '' );
my $writers = start_writers( $primary, 'READ COMMITTED', 100, \$report );

while ( $writers->pumpable ) {
    $seen .= differences( $standby, 'postgres' );
    $writers->pump_nb;
}
ok( $writers->finish, 'the writers succeed' ) or diag($report);
is( $seen, '', 'no difference during replay' );
check_standby('written');

$primary->safe_psql( 'postgres', <<'SQL' );
SELECT grid_partition('keyed', 2, 4, replace => true);
TRUNCATE parted_a;
ALTER TABLE keyless ADD lanes int DEFAULT 2;
SQL
check_standby('rebuilt');

for my $call ( q{grid_refresh('keyed')}, q{grid_drop('keyed')},
    q{grid_partition('keyed', 2, 2, name => 'other')} )
{
    my ( undef, undef, $error ) =
      $standby->psql( 'postgres', "SELECT $call", extra_params => ['--set=VERBOSITY=sqlstate'] );

    like( $error, qr/ERROR:\s+25006/x, "$call is refused as a write" );
}

$standby->promote;
stays_current( $standby, 'postgres', 'promoted' );

done_testing();
