#!/usr/bin/perl
# The examples for Django, SQLAlchemy, Alembic and GDAL give the answers of plain SQL.
use strict;
use warnings;

use Clients  qw(python has_module run_client);
use Cwd      qw(getcwd);
use GridTest qw(start_node grid_agrees);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;

my $top       = getcwd();
my $folder    = PostgreSQL::Test::Utils::tempdir();
my $node      = start_node('jit = off');
my $window    = 'ST_MakeEnvelope(9.51, 47.13, 9.53, 47.15, 4326)';
my @python    = python();
my @manage    = ( @python, "$top/examples/geodjango/manage.py" );
my @relations = qw(grid_master grid_tables gridindex_progress municipalities
  places places_grid places_master roads roads_cells roads_grid roads_master roads_postings roads_words
  word_indexes);

local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ( $node->host, $node->port, 'postgres' );

sub sql {
    my ($query) = @_;

    return $node->safe_psql( 'postgres', $query );
}

sub list_of {
    my ($query) = @_;

    return decode_json( sql("SELECT to_json(ARRAY($query))") );
}

# Returns what a client prints.  It must neither fail nor warn.
sub client {
    my (@command) = @_;
    my ( $output, $errors ) = run_client( 'env', '-C', $folder, @command );

    is( $errors, '', "no warning from $command[-1]" );
    return $output;
}

sub features_in {
    my ($file) = @_;
    my @features = sort { $a->{id} <=> $b->{id} } @{ decode_json( slurp_file("$folder/$file") )->{features} };

    return @features;
}

sub all_verified {
    my ($name) = @_;

    grid_agrees( $node, 'postgres', 'roads', "$name: the grid follows" );
    return is( sql(q{SELECT word_verify('roads'); SELECT grid_verify('places')}),
        '', "$name: so do the words and the converted table" );
}

sub check_tour {
    my ( $name, $found ) = @_;
    my $named = list_of(q{SELECT id FROM roads WHERE name ~* '\mlandstrasse\M' ORDER BY id});
    my $words = '\m(?:landstrasse|schl[oö]ss\w*)\M';
    my ($cells) = delete( $found->{plan} ) =~ /Cells Read: (.*)/;

    is( $cells, sql("SELECT string_agg(cell_id::text, ', ' ORDER BY cell_id) FROM roads_master WHERE geom && $window"),
        "$name: a filter reads only the window's cells" );
    like( delete $found->{search_plan}, qr/WordRank/, "$name: a page of a search is read from the ranking" );
    return is_deeply(
        $found,
        {
            window => list_of("SELECT id FROM roads WHERE ST_Intersects(geom, $window) ORDER BY id"),
            cells  => list_of(<<~'SQL'),
                SELECT json_build_array(cell, count(*) FILTER (WHERE cell = grid_home(layout, geom)))
                FROM roads, grid_layout_of('roads') layout, grid_assign(layout, geom) cell
                GROUP BY cell ORDER BY cell
                SQL
            doc_count      => scalar @$named,
            postings       => $named,
            posting_by_key => $named->[0],
            page           => list_of(<<~"SQL"),
                SELECT json_build_array(id, regexp_replace(name, '$words', '<b>\\&</b>', 'gi'))
                FROM roads JOIN roads_search('landstrasse schloss*', NULL) ON doc = id
                WHERE highway <> 'primary' ORDER BY score DESC, id LIMIT 5 OFFSET 5
                SQL
            count  => sql("SELECT count(*) FROM roads WHERE name ~* '$words' AND highway <> 'primary'"),
            facets => { split /[|\n]/, sql("SELECT highway, count(*) FROM roads WHERE name ~* '$words' GROUP BY 1") },
            new_road    => 'Neuweg',
            moved_place => [ 9.62, 47.26 ],
            duplicate   => 'refused',
        },
        "$name: models read and write"
    );
}

client( 'env', '-C', "$top/demo", qw(psql -X --quiet --set ON_ERROR_STOP=1 -f load.sql) );

subtest 'Django' => sub {
    client( @manage, qw(migrate --fake-initial roads 0003) );
    is( sql('SELECT DISTINCT lanes FROM roads_grid'), '2', 'a migration adds a column' );
    all_verified('added');
    client( @manage, 'migrate' );
    is( sql(q{SELECT count(*) FROM pg_attribute WHERE attname = 'lanes'}), '0', 'and drops it' );
    all_verified('dropped');

    check_tour( 'Django', decode_json( client( @manage, 'tour' ) ) );
    all_verified('written');

    my $models = client( @manage, qw(inspectdb --include-views) );
    my %tables = map { /db_table = '(\w+)'/ ? ( $1 => $_ ) : () } split /^class /m, $models;

    delete $tables{django_migrations};
    is_deeply( [ sort keys %tables ], \@relations, 'no cell tables' );
    unlike( join( '', values %tables ), qr/is a guess|Unable to inspect/, 'no unknown types' );
    like( $tables{roads_grid},   qr/geom = models\.LineStringField\(blank/, 'the type of the grid' );
    like( $tables{roads_master}, qr/geom = models\.PolygonField\(blank/,    'and of the master' );
};

like( ( run_client( @manage, qw(test --no-input roads) ) )[1],
    qr/^Ran 2 tests.*^OK$/ms, "Django builds its test database, and flushes it between tests" );

subtest 'Alembic' => sub {
    plan skip_all => 'Alembic is not installed' unless has_module('alembic');
    sql('CREATE DATABASE migrated');
    $node->safe_psql( 'migrated', 'CREATE EXTENSION postgis' );
    local $ENV{PGDATABASE} = 'migrated';
    my ( $unchanged, $changed ) = @{ decode_json( scalar run_client( @python, 'test/clients/alembic_changes.py' ) ) };

    is_deeply( $unchanged, [], 'autogenerate proposes nothing for unchanged models' );
    is_deeply(
        $changed,
        [ ('add_column height') x 2, 'add_index lamps_height', 'add_index posts_height', 'remove_table old_cells' ],
        'and still finds real changes'
    );
};

subtest 'SQLAlchemy' => sub {
    my $found = decode_json( client( @python, "$top/examples/sqlalchemy_tour.py" ) );
    my $types = delete $found->{types};

    delete @$types{ 'django_migrations', grep { /^spatial_ref_sys$|_columns$/ } keys %$types };
    is_deeply( [ sort keys %$types ], \@relations, 'no cell tables' );
    unlike( join( ' ', map { @$_ } values %$types ), qr/NullType/, 'no unknown types' );
    like( $types->{roads_grid}[-1],   qr/'LINESTRING', srid=4326/, 'the type of the grid' );
    like( $types->{roads_master}[-1], qr/'POLYGON', srid=4326/,    'and of the master' );
    check_tour( 'SQLAlchemy', $found );
};

subtest 'GDAL' => sub {
    my $extent = sql(<<~'SQL');
        SELECT ST_XMin(box), ST_YMin(box), ST_XMax(box), ST_YMax(box)
        FROM (SELECT ST_Extent(geom) AS box FROM roads) e
        SQL
    my $bounds = sprintf 'Extent: (%f, %f) - (%f, %f)', split /\|/, $extent;
    my %layers = ( roads_grid => [ 'Line String', 'roads' ], roads_master => ['Polygon'] );
    my %count  = map { $_ => sql( 'SELECT count(*) FROM ' . ( $layers{$_}[1] // $_ ) ) } keys %layers;
    my $query  = "WHERE ST_Intersects(geom, $window)";
    my %added  = map { $_ => sql("SELECT 100000 + id, name FROM $_ $query ORDER BY 1") } qw(roads places);

    client( qw(ogr2ogr -spat 9.51 47.13 9.53 47.15 -preserve_fid source.json PG:dbname=postgres roads) );

    my $output  = client("$top/examples/gdal_tour.sh");
    my %summary = map { /^(\w+)/ ? ( $1 => $_ ) : () } split /^Layer name: /m, $output;

    like( $output, qr/^\d+: roads_grid /m, 'the grid is listed' );
    unlike( $output, qr/gridindex_store/, 'and its cells are not' );
    for my $layer ( sort keys %layers ) {
        like(
            $summary{$layer},
            qr/Geometry: $layers{$layer}[0]\nFeature Count: $count{$layer}\n\Q$bounds\E.*"EPSG",4326/s,
            "the type, count, extent and SRID of $layer"
        );
    }

    my @source = features_in('source.json');
    my @grid   = features_in('window.json');
    cmp_ok( scalar @source, '>', 200, 'the window has features' );
    is_deeply( \@grid, \@source, '-spat gives the features of the source' );

    for my $table ( sort keys %added ) {
        isnt( $added{$table}, '', "there are $table to append" );
        is( sql("SELECT id, name FROM $table $query AND id > 100000 ORDER BY 1"),
            $added{$table}, "-append adds $table" );
    }
    all_verified('appended');
};

client( @manage, qw(migrate roads 0001) );
is( sql('SELECT grid_name FROM grid_tables UNION ALL SELECT index_name FROM word_indexes'),
    '', 'the migrations can be reversed' );

done_testing();
