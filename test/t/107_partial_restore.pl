#!/usr/bin/perl
# After a partial restore, grids and word indexes are right or refuse to answer.
use strict;
use warnings;

use GridTest qw(start_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('jit = off');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';

# The owner may use the schema only once the restore has come to the grants.
$node->safe_psql( 'template1', 'CREATE DATABASE blank TEMPLATE postgres' );
$node->safe_psql( 'postgres',  <<'SQL' );
CREATE ROLE regress_owner;
CREATE SCHEMA town;
GRANT ALL ON SCHEMA town TO regress_owner;
SET ROLE regress_owner;
CREATE TABLE town.roads (id int, name text, geom geometry) PARTITION BY RANGE (id);
CREATE TABLE town.low PARTITION OF town.roads FOR VALUES FROM (0) TO (10);
CREATE TABLE town.high PARTITION OF town.roads DEFAULT;
INSERT INTO town.roads SELECT n, 'road' || n, ST_MakePoint(n, n % 3) FROM generate_series(1, 20) n;
SELECT grid_partition('town.roads', 2, 1);
SELECT word_index('town.roads', 'name', doc_column => 'id');
SQL

my %agrees = (
    grid => q{SELECT (SELECT array_agg(g::text ORDER BY id) FROM town.roads_grid g)
              IS NOT DISTINCT FROM (SELECT array_agg(s::text ORDER BY id) FROM town.roads s)},
    word => q{SELECT (SELECT array_agg(word::text ORDER BY doc) FROM town.roads_postings)
              IS NOT DISTINCT FROM (SELECT array_agg(name COLLATE "C" ORDER BY id) FROM town.roads)},
);

sub answer {
    my ($kind) = @_;
    my ( undef, $out, $error ) = $node->psql( 'copy', $agrees{$kind} );

    return $error =~ /out[ ]of[ ]date.*Run[ ]${kind}_refresh/sx ? 'refuses' : "$out$error";
}

sub answers { return answer('grid') . ' ' . answer('word') }

sub start_over {
    my (@options) = @_;

    $node->safe_psql( 'postgres',
        'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE blank' );
    return $node->command_ok( [ 'pg_dump', '-Fc', "--file=$dump", @options, 'postgres' ],
        "pg_dump @options" );
}

# Only with -v does pg_restore show the server's warnings.
sub restore {
    my ( $messages, @options ) = @_;

    return $node->command_checks_all( [ 'pg_restore', '-v', '--dbname=copy', @options, $dump ],
        0, [], [$messages], "pg_restore @options" );
}

sub refresh_mends {
    my ($name) = @_;

    is( answers(), 'refuses refuses', "$name: no answers" );
    $node->safe_psql( 'copy', q{INSERT INTO town.roads VALUES (30, 'lane', 'POINT(1 1)')} );
    $node->safe_psql( 'copy', q{SELECT grid_refresh('town.roads')} );
    is( answers(), 't refuses', "$name: a refresh mends only its own" );
    $node->safe_psql( 'copy',
        q{SELECT word_refresh('town.roads'); DELETE FROM town.roads WHERE id = 15} );
    return is( answers(), 't t', "$name: both follow writes" );
}

my $silence = qr/\A(?!.*WARNING)/sx;
my $differs = qr/WARNING:.*differs[ ]from[ ]its[ ]source/x;

start_over();
restore( $silence, '--jobs=4' );
is( answers(), 't t', 'a whole restore answers' );

restore( $silence, '--clean' );
is( answers(), 't t', 'and so does one over it' );

restore( qr/WARNING:.*dropped[ ]partition/x, '--clean', '--table=low' );
is( answers(), 'refuses refuses', 'a replaced partition: no answers' );
restore( qr/WARNING:[ ]+grid[ ]"roads"[ ]is[ ]dropped/x, '--clean', '--table=roads' );

for my $excluded (qw(town.low gridindex_store.*)) {
    start_over("--exclude-table-data=$excluded");
    restore( $differs, '--jobs=4' );
    refresh_mends("without $excluded");
}

start_over('--exclude-table-data=gridindex_store.*_(counts|blocks)');
restore($differs);
refresh_mends('without counts and blocks');

start_over('--schema-only');
restore($silence);
$node->safe_psql( 'copy', q{INSERT INTO town.roads VALUES (30, 'lane', 'POINT(1 1)')} );
is( answers(), 't t', 'a restore without any rows follows writes' );

# The number of rows stays the same.
start_over();
restore( $silence, '--section=pre-data', '--section=data' );
$node->safe_psql( 'copy', q{UPDATE town.roads SET name = 'lane' WHERE id = 3} );
restore( $differs, '--section=post-data' );
refresh_mends('an update between the sections');

done_testing();
