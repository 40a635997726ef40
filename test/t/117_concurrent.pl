#!/usr/bin/perl
# Concurrent refreshes among writers, with cancels, a crash, dumps and replicas.
use strict;
use warnings;

use GridTest qw(start_node);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(create_sources derive_all write_sources start_writers all_agree stays_current);

my $node = start_node(
    'restart_after_crash = on',
    'max_prepared_transactions = 1',
    'jit = off',
    'wal_level = logical',
    'max_wal_senders = 4',
    'max_replication_slots = 4'
);
my @calls = (
    ( map { "CALL grid_refresh_concurrently('$_')" } qw(keyed keyless parted) ),
    ( map { "CALL word_refresh_concurrently('$_')" } qw(keyed keyless parted inplace) )
);

sub sql {
    my ( $query, $database ) = @_;

    return $node->safe_psql( $database // 'postgres', $query );
}

sub stored_names {
    return sql(<<~'SQL');
        SELECT relname FROM pg_class WHERE relnamespace = 'gridindex_store'::regnamespace ORDER BY 1
        SQL
}

sub start_call {
    my ( $call, $output ) = @_;

    return IPC::Run::start( [ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', $call ],
        '>&', $output );
}

sub await_phase {
    my ($phase) = @_;

    $node->poll_query_until( 'postgres',
        "SELECT EXISTS (SELECT FROM gridindex_progress WHERE phase = '$phase')" )
      or BAIL_OUT("no refresh is $phase");
    return sql('SELECT pid FROM gridindex_progress') || BAIL_OUT('no refresh is running');
}

sub restores {
    my ($name) = @_;
    my $file = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

    system_or_bail( 'pg_dump', '-f', $file, $node->connstr('postgres') );
    unlike( slurp_file($file), qr/_[[:xdigit:]]{8}_[[:xdigit:]]{5}_|gridindex_old/x, "$name: no successor in it" );
    sql('DROP DATABASE IF EXISTS restored; CREATE DATABASE restored');
    sql( "\\i $file", 'restored' );
    return all_agree( $node, 'restored', "$name: restores" );
}

create_sources( $node, 'postgres' );
write_sources( $node, 'postgres' );
derive_all( $node, 'postgres' );
my $names = stored_names();

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $node, 'base', has_streaming => 1 );
$standby->start;

# Refreshes and cancels at random moments, while the writers run to their end.
srand 1;
{
    my $report  = '';
    my $writers = start_writers( $node, 'READ COMMITTED', 400, \$report );
    my $rounds  = 0;

    while ( $rounds == 0 || $report !~ /failed[ ]transactions|aborted/x ) {
        for my $call (@calls) {
            $node->psql( 'postgres', sprintf "SET statement_timeout = %d;\n$call", 1 + rand 80 );
            sql($call);
        }
        all_agree( $node, 'postgres', 'among writers, round ' . ++$rounds );
        last if !$writers->pumpable;
        $writers->pump_nb;
    }
    ok( $writers->finish, 'no writer met an error' ) or diag $report;
    like( $report, qr/number[ ]of[ ]failed[ ]transactions:[ ]0[ ]/x, 'nor a deadlock' );
    is( stored_names(), $names, 'nothing is left over' );
    stays_current( $node, 'postgres', 'afterwards' );
    $node->wait_for_catchup($standby);
    all_agree( $standby, 'postgres', 'on a standby' );
    $standby->stop;
}

# A prepared writer holds the refresh up, and a crash ends it.
{
    my $output = '';

    sql(q{BEGIN; DELETE FROM keyed WHERE id = (SELECT min(id) FROM keyed); PREPARE TRANSACTION 'writer'});
    my $call   = start_call( $calls[0], \$output );
    my $pid    = await_phase('waiting for writers');
    my $offset = -s $node->logfile;
    my $journal =
      sql(q{SELECT oid::regclass FROM pg_class WHERE relname LIKE 'keyed\_%\_journal' AND relkind = 'r'});

    is( sql(qq{INSERT INTO keyed VALUES (-1, 'new', 'POINT(1 1)'); SELECT count(*) FROM $journal}),
        1, 'writers keep the journal' );
    restores('a dump during a refresh');
    system_or_bail( qw(pg_ctl kill KILL), $pid );
    $call->finish;
    $node->wait_for_log( qr/ready[ ]to[ ]accept[ ]connections/x, $offset );

    is( sql(qq{INSERT INTO keyed VALUES (-2, 'new', 'POINT(1 1)'); SELECT count(*) FROM $journal}),
        1, 'after a crash it no longer grows' );
    all_agree( $node, 'postgres', 'and the old state answers' );

    $call = start_call( $calls[0], \$output );
    await_phase('waiting for writers');
    sql(q{COMMIT PREPARED 'writer'});
    ok( $call->finish, 'the next call outwaits the prepared writer' ) or diag $output;
    is( stored_names(), $names, 'and clears up' );
    stays_current( $node, 'postgres', 'after the crash' );
}

# Logical decoding sees the source's changes, and none of the refresh.
sql(q{CREATE PUBLICATION everything FOR ALL TABLES});
sql(q{SELECT pg_create_logical_replication_slot('watcher', 'pgoutput')});
sql(q{BEGIN; LOCK keyed IN ROW EXCLUSIVE MODE; PREPARE TRANSACTION 'idle'});
{
    my $output = '';
    my $call   = start_call( $calls[0], \$output );

    await_phase('waiting for writers');
    sql(q{DELETE FROM keyed WHERE id = (SELECT max(id) FROM keyed); ROLLBACK PREPARED 'idle'});
    $call->finish;
    sql( $calls[3] );
    is( sql(<<~'SQL'), 'D', 'a publication carries only the one deletion' );
        SELECT string_agg(chr(get_byte(data, 0)), '')
        FROM pg_logical_slot_get_binary_changes('watcher', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything')
        WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D', 'T')
        SQL
}
sql(q{SELECT pg_drop_replication_slot('watcher'); DROP PUBLICATION everything});

# A restore leaves unfilled what was unfilled, with its arguments.
{
    my $file = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

    sql('CREATE DATABASE unfilled');
    sql( <<~'SQL', 'unfilled' );
        CREATE EXTENSION gridindex CASCADE;
        CREATE TABLE t AS SELECT n AS id, 'word' AS note, ST_Point(n, n) AS geom FROM generate_series(1, 9) n;
        CREATE VIEW v AS TABLE t;
        SELECT grid_partition(source, 3, 2, extent => ST_MakeEnvelope(0, 0, 30, 20), with_data => false),
               word_index(source, 'note', 'id', with_data => false)
        FROM unnest('{t, v}'::regclass[]) source;
        CREATE DATABASE copy;
        SQL
    system_or_bail( 'pg_dump', '-f', $file, $node->connstr('unfilled') );
    sql( "\\i $file", 'copy' );
    is( sql( 'SELECT state FROM grid_tables UNION ALL SELECT state FROM word_indexes', 'copy' ),
        join( "\n", ('unfilled') x 4 ), 'restored unfilled' );
    is( sql( <<~'SQL', 'copy' ), "6|30|9\n6|30|9\n9\n9", 'and filled as was asked' );
        SELECT format('CALL %s_refresh_concurrently(%L)', family, source)
        FROM unnest('{grid, word}'::text[]) family, unnest('{t, v}'::text[]) source \gexec
        SELECT cell_count, x2, row_count FROM grid_tables;
        SELECT doc_count FROM word_indexes;
        SQL
}

done_testing();
