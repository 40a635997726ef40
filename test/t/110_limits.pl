#!/usr/bin/perl
# A grid is built, or refused up front with the name of the limit or setting.
use strict;
use warnings;

use GridTest qw(start_node create_lattice grid_agrees catalog_state);
use Test::More;

# The server's defaults, which a test node lowers.  WAL senders add to the locks.
my $node = start_node( 'max_locks_per_transaction = 64', 'max_connections = 100',
    'wal_level = replica', 'max_wal_senders = 10' );

create_lattice( $node, 'points', 64 );

sub is_refused {
    my ( $arguments, $reason, $name ) = @_;
    my $before = catalog_state($node);
    my ( undef, undef, $error ) =
      $node->psql( 'postgres', "SELECT grid_partition('points', $arguments)" );

    like( $error, $reason, $name );
    unlike( $error, qr/out[ ]of[ ]shared[ ]memory/x, "$name: before the locks run out" );
    is( catalog_state($node), $before, "$name: nothing changes" );
    return;
}

is_refused( '60, 60', qr/max_locks_per_transaction/x, '60 x 60 on default settings' );

$node->safe_psql( 'postgres', q{SELECT grid_partition('points', 32, 32)} );
grid_agrees( $node, 'postgres', 'points', '32 x 32 on default settings' );

# Replacing locks the old cells as well as the new.
my ( $status, undef, $message ) =
  $node->psql( 'postgres', q{SELECT grid_partition('points', 32, 32, replace => true)} );
ok( $status == 0 || $message =~ /max_locks_per_transaction/x, 'replacing works or says why not' );
unlike( $message, qr/out[ ]of[ ]shared[ ]memory/x, 'and does not run out of locks' );
is( scalar $node->psql( 'postgres', q{SELECT grid_drop('points')} ), 0, 'it can be dropped' );

$node->append_conf( 'postgresql.conf', 'max_locks_per_transaction = 512' );
$node->restart;
is_refused( '4097, 1', qr/4,?096/x, 'one cell too many' );
$node->safe_psql( 'postgres', q{SELECT grid_partition('points', 64, 64)} );
is( $node->safe_psql( 'postgres', 'SELECT count(*), max(record_count) FROM points_master' ),
    '4096|1', 'the most cells, with locks to match' );

done_testing();
