#!/usr/bin/perl
# After kill -9 among writers, recovery brings back source and grid alike.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(create_sources derive_all write_sources start_writers all_agree stays_current);

my $node = start_node( 'restart_after_crash = on', 'max_prepared_transactions = 1', 'jit = off' );

create_sources( $node, 'postgres' );
write_sources( $node, 'postgres' );
derive_all( $node, 'postgres' );
write_sources( $node, 'postgres' );
$node->safe_psql( 'postgres', <<'SQL' );
BEGIN;
INSERT INTO keyed VALUES (-1, 'prepared', 'LINESTRING(1 1, 29 19)');
PREPARE TRANSACTION 'waiting';
SQL

# Given an empty id, pg_ctl would signal our whole process group.
sub a_writer {
    return $node->safe_psql( 'postgres',
        q{SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'writer'} )
      || BAIL_OUT('no writer is connected');
}

for my $round ( 1 .. 2 ) {
    my $report  = '';
    my $offset  = -s $node->logfile;
    my $start   = $node->lsn('insert');
    my $writers = start_writers( $node, 'READ COMMITTED', 100_000, \$report );

    $node->poll_query_until( 'postgres', "SELECT pg_current_wal_lsn() - '$start' > 500000" )
      or BAIL_OUT('the writers made no progress');
    system_or_bail( qw(pg_ctl kill KILL), a_writer() );
    ok( !$writers->finish, "crash $round: the writers were cut off" );
    $node->wait_for_log( qr/ready[ ]to[ ]accept[ ]connections/x, $offset );
    stays_current( $node, 'postgres', "crash $round" );
}

is( $node->safe_psql( 'postgres', <<'SQL' ), "0\n6", 'a prepared write appears at its commit' );
SELECT count(*) FROM keyed_cells WHERE id = -1;
COMMIT PREPARED 'waiting';
SELECT count(*) FROM keyed_cells WHERE id = -1;
SQL
all_agree( $node, 'postgres', 'and is counted' );

done_testing();
