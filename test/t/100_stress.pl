#!/usr/bin/perl
# While four clients write and roll back, no snapshot shows a difference.
use strict;
use warnings;

use GridTest qw(start_node);
use Test::More;
use Workload qw(create_sources derive_all write_sources start_writers contents
  differences all_agree);

my $transactions = $ENV{STRESS_TRANSACTIONS} // 150;
my $node         = start_node('jit = off');

create_sources( $node, 'postgres' );
write_sources( $node, 'postgres' );
derive_all( $node, 'postgres' );

for my $isolation ( 'READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE' ) {
    my $before  = contents( $node, 'postgres' );
    my $report  = '';
    my $seen    = '';
    my $writers = start_writers( $node, $isolation, $transactions, \$report );

    while ( $writers->pumpable ) {
        $seen .= differences( $node, 'postgres' );
        $node->safe_psql( 'postgres', 'VACUUM keyed_cells, keyless_cells' );
        $writers->pump_nb;
    }
    ok( $writers->finish, "$isolation: no error but serialization failures" ) or diag($report);
    note($report);

    like( $report, qr/^number[ ]of[ ]deadlock[ ]failures:[ ]0[ ]/mx, "$isolation: no deadlock" );
    like( $report, qr/^number[ ]of[ ]failed[ ]transactions:[ ]0[ ]/mx, "$isolation: none fails" )
      if $isolation eq 'READ COMMITTED';
    isnt( contents( $node, 'postgres' ), $before, "$isolation: rows have changed" );
    is( $seen, '', "$isolation: the reader saw no difference" );
    all_agree( $node, 'postgres', "$isolation: none is left" );
}

done_testing();
