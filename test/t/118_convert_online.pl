#!/usr/bin/perl
# A converted table's cells are indexed and repacked while it is read and written.
use strict;
use warnings;

use GridTest qw(start_node create_lattice);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('max_connections = 20');
local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ( $node->host, $node->port, 'postgres' );

sub sql {
    my ($query) = @_;

    return $node->safe_psql( 'postgres', $query );
}

create_lattice( $node, 'posts', 40 );
sql(<<~'SQL');
    ALTER TABLE posts ADD hits int NOT NULL DEFAULT 0;
    CREATE TABLE twin AS TABLE posts;
    ALTER TABLE twin ADD PRIMARY KEY (id);
    SELECT grid_convert('posts', 3);
    SQL

# Each client has rows of its own, and writes them in a plain twin too.  Any
# statement that finds the two different fails.
my $script = PostgreSQL::Test::Utils::tempdir() . '/script';
append_to_file( $script, <<~'SQL' );
    \set id random(0, 9) * 160 + :client_id + 1
    \set x random(1, 40)
    \set other random(0, 9) * 160 + 2 - :client_id
    BEGIN;
    UPDATE posts SET hits = hits + 1, geom = ST_MakePoint(:x, :x) WHERE id = :id RETURNING hits \gset
    UPDATE twin SET hits = hits + 1, geom = ST_MakePoint(:x, :x) WHERE id = :id RETURNING 1 / (hits = :hits)::int;
    COMMIT;
    SELECT 1 / count(*) FROM twin WHERE id = :other AND hits = (SELECT hits FROM posts WHERE id = :other);
    SQL

# Runs some work while two clients keep writing.
sub under_writes {
    my ( $name, $work ) = @_;
    my ( $output, $errors ) = ( '', '' );
    my $before  = sql('SELECT sum(hits) FROM twin');
    my $writers = IPC::Run::start( [ qw(env PGAPPNAME=pgbench pgbench -n -c 2 -T 600 -R 400 -M prepared -f), $script ], \undef, \$output, \$errors );

    $node->poll_query_until( 'postgres', "SELECT sum(hits) > $before + 20 FROM twin" );
    $work->();
    is( sql(q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'}), 2, "$name: the writers last" );
    $writers->kill_kill;
    is( $errors, '', "$name: none of their statements fails" );
    return is(
        sql(q{SELECT count(*) FROM ((TABLE posts EXCEPT TABLE twin) UNION ALL (TABLE twin EXCEPT TABLE posts)) d;
              SELECT grid_verify('posts')}),
        0,
        "$name: the rows and keys are right"
    );
}

# The manual's steps.
under_writes(
    'adding an index',
    sub {
        my ($recipe) = slurp_file('docs/converted.md') =~ /^```\w+\n(CREATE INDEX roads_name_idx ON ONLY .*?)^```/ms;

        sql( $recipe =~ s/roads_name/posts_hits/gr =~ s/roads/posts/gr =~ s/\bname\b|(?<=_)name(?=_)/hits/gr );
    }
);
is( sql(q{SELECT indisvalid FROM pg_index WHERE indexrelid = 'posts_hits_idx'::regclass}), 't', 'the index is valid' );
under_writes( 'reindexing', sub { sql('REINDEX TABLE CONCURRENTLY posts') } );

SKIP: {
    skip 'pg_repack is not installed', 1 unless sql(q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});
    my $files = q{SELECT pg_relation_filenode(inhrelid) FROM pg_inherits WHERE inhparent = 'posts'::regclass};

    sql("CREATE EXTENSION pg_repack; CREATE TABLE old_files AS $files");
    under_writes( 'repacking',
        sub { $node->command_ok( [qw(pg_repack --parent-table posts --order-by geom)], 'pg_repack runs' ) } );
    is( sql("SELECT count(*) FROM ($files EXCEPT TABLE old_files) f"), 4, 'it has rewritten every cell' );
    under_writes(
        'repacking everything',
        sub {
            my ( undef, $errors ) = run_command( ['pg_repack'] );

            like( $errors, qr/cannot create a trigger on the keys/, 'pg_repack must leave the keys alone' );
            $node->command_ok( [qw(pg_repack --exclude-extension=gridindex --exclude-extension=postgis)], 'and can be told to' );
        }
    );

    sql(q{SELECT grid_partition('twin', 2, 2); ALTER TABLE twin ADD label text; SELECT word_index('twin', 'label')});
    is( sql(<<~'SQL'), 'keys', 'it would take on no other stored table' );
        SELECT string_agg(substring(relname FROM '[a-z0-9]+$'), ' ') FROM repack.tables
        WHERE schemaname = 'gridindex_store' AND pkid IS NOT NULL
        SQL
    my $segments = sql(q{SELECT relname FROM repack.tables WHERE relname LIKE '%segments'});
    sql("CREATE UNIQUE INDEX ON $segments (segment)");
    my ( undef, $errors ) = run_command( [ qw(pg_repack --table), $segments ] );
    like( $errors, qr/cannot repack .* which belongs to word index/, 'and one with a unique index is refused' );

    is( sql(q{SELECT grid_split('posts', 1); SELECT grid_revert('posts'); SELECT count(*) FROM posts}),
        "4\n\n1600", 'the table can still be split and reverted' );
}

done_testing();
