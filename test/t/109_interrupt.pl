#!/usr/bin/perl
# An error, a cancel or a crash in a build leaves nothing behind.
use strict;
use warnings;

use GridTest qw(start_node create_lattice grid_agrees catalog_state);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node( 'restart_after_crash = on', 'max_locks_per_transaction = 256' );

create_lattice( $node, $_, 100 ) for qw(fresh gridded);
$node->safe_psql( 'postgres', <<'SQL' );
SELECT grid_partition('gridded', 2, 2);
CREATE VIEW failing AS SELECT geom, 1 / (9000 - id) AS ratio FROM fresh;
CREATE VIEW stalling AS SELECT geom, pg_sleep((id = 9000)::int * 600)::text AS pause FROM fresh;
SQL

my $before = catalog_state($node);
my $files  = list_files();

# When to interrupt which build.  The sleep after each keeps it from committing
# if the interruption comes late.
my $writing = q{(SELECT count(*) > 50 FROM pg_locks l
                 WHERE l.pid = a.pid AND mode = 'AccessExclusiveLock')};
my $sleeping = q{wait_event = 'PgSleep'};
my @builds   = (
    [ 'while scanning',  q{'stalling', 4, 4},                   $sleeping ],
    [ 'while writing',   q{'fresh', 20, 20},                    $writing ],
    [ 'while replacing', q{'gridded', 20, 20, replace => true}, $writing ],
    [ 'before commit',   q{'gridded', 3, 3, replace => true},   $sleeping ],
);

# A checkpoint removes the files of dropped relations.
sub list_files {
    my $database = $node->safe_psql( 'postgres',
        'CHECKPOINT; SELECT oid FROM pg_database WHERE datname = current_database()' );

    return join ' ', sort grep { /^\d+$/x } slurp_dir( $node->data_dir . "/base/$database" );
}

# Starts a build, hands its process to $action at the given moment, and returns
# what the client was told.
sub interrupt {
    my ( $arguments, $moment, $action ) = @_;
    my $output  = '';
    my $builder = q{FROM pg_stat_activity a WHERE application_name = 'builder'};
    my $client  = IPC::Run::start(
        [
            'psql', '-X', $node->connstr('postgres') . ' application_name=builder',
            '-c',   "SELECT grid_partition($arguments); SELECT pg_sleep(600)"
        ],
        '>&', \$output
    );

    $node->poll_query_until( 'postgres', "SELECT $moment $builder" )
      or BAIL_OUT('the build never got that far');
    $action->( $node->safe_psql( 'postgres', "SELECT pid $builder" ) );
    $client->finish;
    return $output;
}

sub cancel {
    my ($pid) = @_;

    return $node->safe_psql( 'postgres', "SELECT pg_cancel_backend($pid)" );
}

sub crash {
    my ($pid) = @_;
    my $offset = -s $node->logfile;

    # Unless it is on disk, recovery has nothing of the build to ignore.
    $node->safe_psql( 'postgres', 'CHECKPOINT' );
    system_or_bail( 'pg_ctl', 'kill', 'KILL', $pid );
    return $node->wait_for_log( qr/ready[ ]to[ ]accept[ ]connections/x, $offset );
}

my ( undef, undef, $error ) = $node->psql( 'postgres', q{SELECT grid_partition('failing', 4, 4)} );
like( $error, qr/division[ ]by[ ]zero/x, 'the error of the source is reported' );
is( catalog_state($node), $before, 'error: same catalogs' );
is( list_files(),         $files,  'error: same files' );

for my $build (@builds) {
    my ( $name, $arguments, $moment ) = @$build;

    like( interrupt( $arguments, $moment, \&cancel ), qr/canceling[ ]statement/x, "cancel $name" );
    is( catalog_state($node), $before, "cancel $name: same catalogs" );
    is( list_files(),         $files,  "cancel $name: same files" );
}

# After a crash PostgreSQL keeps the files of any uncommitted table, so only the
# catalogs can be compared.
for my $build (@builds) {
    my ( $name, $arguments, $moment ) = @$build;

    like( interrupt( $arguments, $moment, \&crash ), qr/connection/x, "crash $name" );
    is( catalog_state($node), $before, "crash $name: same catalogs" );
}
grid_agrees( $node, 'postgres', 'gridded', 'the old grid outlives every attempt to replace it' );

# A committed build survives a crash, indexes included, whether or not its pages
# went through the log.
for my $level (qw(minimal replica)) {
    $node->append_conf( 'postgresql.conf', "wal_level = $level" );
    $node->restart;
    $node->safe_psql( 'postgres', q{SELECT grid_partition('fresh', 3, 2, replace => true)} );
    $node->stop('immediate');
    $node->start;
    grid_agrees( $node, 'postgres', 'fresh', "wal_level $level: the rows are recovered" );
    is( $node->safe_psql( 'postgres', <<~'SQL' ), "2500\n5000", "wal_level $level: and indexes" );
        SET enable_seqscan = off;
        SELECT count(*) FROM fresh_grid WHERE geom && ST_MakeEnvelope(21, 21, 70, 70);
        SELECT count(*) FROM fresh_grid WHERE id > 5000;
        SQL
}

done_testing();
