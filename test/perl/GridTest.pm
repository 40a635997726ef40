# What the TAP tests share: a server with the extension, and plain SQL checks.
package GridTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT_OK = qw(start_node can_make_tiles create_lattice grid_agrees catalog_state);

# Starts a server with the given lines in postgresql.conf.
sub start_node {
    my (@settings) = @_;
    my $node = PostgreSQL::Test::Cluster->new('main');

    $node->init( extra => [ '--encoding=UTF8', '--no-locale' ] );
    $node->append_conf( 'postgresql.conf', join "\n", 'autovacuum = off',
        'log_statement = none', @settings );
    $node->start;
    $node->safe_psql( 'postgres', 'CREATE EXTENSION gridindex CASCADE' );
    return $node;
}

# Some builds of PostGIS lack the library for vector tiles.
sub can_make_tiles {
    my ( $node, $database ) = @_;

    return $node->safe_psql( $database, 'SELECT postgis_libprotobuf_version() IS NOT NULL' ) eq 't';
}

# Makes a table of side x side points, one for each cell of such a grid.
sub create_lattice {
    my ( $node, $table, $side ) = @_;

    $node->safe_psql( 'postgres', <<~"SQL" );
        CREATE TABLE $table (id serial PRIMARY KEY, geom geometry);
        INSERT INTO $table (geom) SELECT ST_MakePoint(x, y)
        FROM generate_series(1, $side) x, generate_series(1, $side) y;
        SQL
    return;
}

# Tests that a grid and its master hold exactly the rows of the source.
sub grid_agrees {
    my ( $node, $database, $source, $name ) = @_;
    my $result = $node->safe_psql( $database, <<~"SQL" );
        SELECT (SELECT array_agg(s::text ORDER BY s::text) FROM $source s) =
               (SELECT array_agg(g::text ORDER BY g::text) FROM ${source}_grid g),
               (SELECT count(*) FROM $source) = (SELECT sum(home_count) FROM ${source}_master),
               (SELECT count(*) FROM grid_verify('${source}_grid'))
        SQL

    return is( $result, 't|t|0', $name );
}

# Everything that a build adds to, in a form to compare before and after.
sub catalog_state {
    my ($node) = @_;
    my $counts = join ', ',
      map { "(SELECT count(*) FROM $_)" }
      qw(pg_class pg_type pg_proc pg_trigger pg_depend pg_policy pg_statistic);

    return $node->safe_psql( 'postgres',
        "SELECT $counts; SELECT * FROM grid_tables ORDER BY grid_name" );
}

1;
