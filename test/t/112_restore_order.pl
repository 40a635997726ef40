#!/usr/bin/perl
# pg_restore -j may restore objects in any order that their dependencies allow.
# Here one job takes seeded orders, so that a failure can be repeated.
use strict;
use warnings;

use GridTest   qw(start_node);
use List::Util qw(all first shuffle);
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(create_sources derive_all write_sources stays_current);

my $node   = start_node('jit = off');
my $folder = PostgreSQL::Test::Utils::tempdir();
my $dump   = "$folder/dump";

$node->safe_psql( 'template1', 'CREATE DATABASE tables TEMPLATE postgres' );
create_sources( $node, 'postgres' );
write_sources( $node, 'postgres' );
derive_all( $node, 'postgres' );
write_sources( $node, 'postgres' );
$node->safe_psql( 'postgres', 'ALTER TABLE keyed ENABLE ROW LEVEL SECURITY' );
$node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", 'postgres' ], 'pg_dump' );
$node->command_ok( [ 'pg_restore', '--dbname=tables', '--section=pre-data', $dump ],
    'the tables are restored' );

# The other entries of the dump.  What needs a table waits for its rows too.
sub remaining_entries {
    my ($restored) = run_command( [ qw(pg_restore --list --section=pre-data), $dump ] );
    my ($listing)  = run_command( [ qw(pg_restore --list --verbose),          $dump ] );
    my ( @entries, %rows_of );

    while ( $listing =~ /^((\d+);.*)(?:\n;\s+depends[ ]on:(.*))?/gmx ) {
        push @entries, { line => $1, id => $2, needs => [ split q{ }, $3 // q{} ] };
    }
    @entries = grep { $restored !~ /^$_->{id};/mx } @entries;
    $rows_of{ $_->{needs}[0] } = $_->{id} for grep { $_->{line} =~ /TABLE[ ]DATA/x } @entries;
    for my $entry ( grep { $_->{line} !~ /TABLE[ ]DATA/x } @entries ) {
        $entry->{needs} = [ map { $rows_of{$_} // $_ } @{ $entry->{needs} } ];
    }
    return @entries;
}

# Each step takes the first entry that waits for no other.
sub restore_preferring {
    my ( $name, @entries ) = @_;
    my %waiting = map { $_->{id} => 1 } @entries;

    while (%waiting) {
        my $next = first {
            $waiting{ $_->{id} } && all { !$waiting{$_} } @{ $_->{needs} }
        } @entries;

        append_to_file( "$folder/$name", "$next->{line}\n" );
        delete $waiting{ $next->{id} };
    }
    $node->safe_psql( 'postgres',
        'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE tables' );
    $node->command_ok(
        [
            qw(pg_restore --dbname=copy --section=data --section=post-data),
            "--use-list=$folder/$name", $dump
        ],
        "$name: restores"
    );
    return stays_current( $node, 'copy', $name );
}

my @entries = remaining_entries();

restore_preferring(
    'triggers first',
    ( grep { $_->{line} =~ /TRIGGER|TABLE[ ]DATA/x } @entries ),
    ( grep { $_->{line} !~ /TRIGGER|TABLE[ ]DATA/x } @entries )
);
restore_preferring( 'backwards', reverse @entries );
for my $seed ( 1 .. 4 ) {
    srand $seed;
    restore_preferring( "seed $seed", shuffle @entries );
}

done_testing();
