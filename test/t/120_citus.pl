# Grids on a coordinator and two workers.  With GRIDINDEX_LAYERS set to a folder
# of real layers (see docs/performance.md), the queries run on those too.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $coordinator = new_node('coordinator');
$coordinator->start;
my $has_citus =
  sql(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'});
$coordinator->stop;
plan skip_all => 'Citus is not installed' if !$has_citus;

sub new_node {
    my ($name) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name);

    $node->init( extra => [ '--encoding=UTF8', '--no-locale' ] );
    return $node;
}

sub sql {
    my ( $query, $role ) = @_;

    return $coordinator->safe_psql( 'postgres',
        ( $role ? "SET ROLE $role; " : q{} ) . $query );
}

sub error_of {
    my ( $query, $role ) = @_;
    my ( undef, undef, $error ) = $coordinator->psql( 'postgres',
        ( $role ? "SET ROLE $role; " : q{} ) . $query );

    return $error;
}

sub agrees {
    my ( $table, $name ) = @_;
    my $digest = q{count(*), md5(string_agg(t::text, ',' ORDER BY id))};

    return is(
        sql(<<~"SQL"),
            SELECT $digest FROM ${table}_grid t;
            SELECT sum(home_count) FROM ${table}_master;
            SELECT * FROM grid_verify('${table}_grid');
            SQL
        sql("SELECT $digest FROM $table t; SELECT count(*) FROM $table"),
        $name
    );
}

# Runs each query on the plain tables and on their grids.  @name is either.
sub same_answers {
    my ( $name, @queries ) = @_;
    my $script = join ";\n", @queries;
    my $plain  = $script =~ s/\@(\w+)/$1/gr;

    return is( sql( $script =~ s/\@(\w+)/$1_grid/gr ),
        sql("SET gridindex.enable_join = off; $plain"), $name );
}

sub windows {
    my ( $table, $srid, $count, @extent ) = @_;
    my @forms = (
        'geom && %s',            'ST_Intersects(geom, %s)',
        'ST_Contains(%s, geom)', 'ST_DWithin(geom, %s, 0.7)'
    );
    my @queries;

    for my $i ( 1 .. $count ) {
        my ( $x, $y ) = map { $extent[$_] + int rand $extent[ $_ + 2 ] } 0, 1;
        my $window = sprintf 'ST_MakeEnvelope(%d, %d, %d, %d, %d)', $x, $y,
          $x + 1 + int rand 15, $y + 1 + int rand 15, $srid;

        push @queries, "SELECT count(*), sum(id) FROM \@$table WHERE "
          . sprintf $forms[ $i % @forms ], $window;
    }
    return @queries;
}

sub pairs {
    my ( $one, $other, $predicate ) = @_;

    return 'SELECT count(*), sum(hashint8(a.id * 1000003::int8 + b.id)) '
      . "FROM $one a JOIN $other b ON $predicate(a.geom, b.geom)";
}

srand 9;
my @workers = map { new_node("worker$_") } 1, 2;
for my $node ( $coordinator, @workers ) {
    $node->append_conf( 'postgresql.conf', <<~'CONF' );
        shared_preload_libraries = 'citus, gridindex'
        citus.enable_statistics_collection = off
        citus.shard_count = 8
        listen_addresses = '127.0.0.1'
        wal_level = logical
        max_wal_senders = 10
        max_connections = 50
        log_statement = none
        jit = off
        CONF
    $node->start;
    $node->safe_psql( 'postgres', 'CREATE EXTENSION citus' );
}
sql( sprintf q{SELECT citus_set_coordinator_host('127.0.0.1', %d)}, $coordinator->port );
sql( sprintf q{SELECT citus_add_node('127.0.0.1', %d)}, $_->port ) for @workers;

sql(<<~'SQL');
    CREATE EXTENSION gridindex CASCADE;
    CREATE ROLE maker LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE stranger LOGIN;
    GRANT CREATE ON SCHEMA public TO maker;
    SQL
sql( <<~'SQL', 'maker' );
    SELECT setseed(0.9);
    CREATE TABLE roads (id int PRIMARY KEY, name text, geom geometry);
    INSERT INTO roads
    SELECT id, 'road ' || id % 7, ST_MakeLine(ST_Point(x, y), ST_Point(x + id % 12, y + 1 + id % 5))
    FROM (SELECT id, round(random() * 70) AS x, round(random() * 40) AS y
          FROM generate_series(1, 4000) id) starts;
    INSERT INTO roads VALUES (-1, 'none', NULL), (-2, 'empty', 'POINT EMPTY');
    CREATE TABLE zones (id int PRIMARY KEY, geom geometry);
    INSERT INTO zones
    SELECT id, ST_Buffer(ST_Point(random() * 70, random() * 40), 1 + id % 6)
    FROM generate_series(1, 200) id;
    GRANT SELECT, INSERT ON roads TO reader;
    SELECT grid_partition('roads', 7, 4, extent => ST_MakeEnvelope(0, 0, 70, 40),
                          distributed => true);
    SELECT grid_partition('zones', layout => grid_layout_of('roads'), distributed => true);
    SQL
agrees( 'roads', 'a local table is partitioned onto the workers' );
is( sql(q{SELECT count(DISTINCT node), bool_and(shard_id > 0), sum(size_bytes) > 0 FROM roads_master}),
    '2|t|t', 'the master names shards and nodes' );

same_answers( 'windows give the rows of the plain table', windows( 'roads', 0, 120, -5, -5, 75, 45 ) );
like( sql(q{EXPLAIN SELECT * FROM zones_grid WHERE ST_Intersects(geom, ST_MakeEnvelope(1, 1, 2, 2))}),
    qr/Task Count: 1\n/, 'a window reaches one shard' );
same_answers(
    'prepared windows do too',
    'PREPARE w(geometry) AS SELECT count(*) FROM @roads WHERE geom && $1',
    map { "EXECUTE w(ST_MakeEnvelope($_, 0, $_ + 10, 10))" } 1 .. 10
);
same_answers(
    'joins of co-located grids give the single-node pairs',
    map { pairs( '@zones', '@roads', $_ ) } qw(ST_Intersects ST_Contains ST_Crosses)
);
like( sql( 'EXPLAIN ' . pairs( 'zones_grid', 'roads_grid', 'ST_Intersects' ) ),
    qr/Task Count: 8\n.*Node: host=.*GridJoin/s, 'they run on the workers, with GridJoin' );
same_answers(
    'other queries are right too',
    'SELECT count(*) FROM @zones a JOIN @roads b ON ST_DWithin(a.geom, b.geom, 1) WHERE a.id < 9',
    'SELECT count(*), count(b.id) FROM @zones a LEFT JOIN @roads b ON ST_Contains(a.geom, b.geom) WHERE a.id < 9',
    'SELECT name, count(*) FROM @roads GROUP BY 1 ORDER BY 1'
);

my $box  = 'ST_MakeEnvelope(12, 8, 33, 25)';
my $pair = '@zones a JOIN @roads b ON ST_Intersects(a.geom, b.geom)';
my $sums = 'SELECT count(*), sum(a.id), sum(b.id) FROM';
same_answers(
    'so are windows under outer joins and in subqueries',
    ( map { "$sums \@zones a $_ JOIN \@roads b ON a.id = b.id AND b.geom && $box" } qw(LEFT RIGHT FULL) ),
    "SELECT count(*) FROM \@zones WHERE id IN (SELECT id FROM \@roads WHERE geom && $box)",
    "WITH near AS (SELECT * FROM \@roads WHERE geom && $box) $sums near a JOIN near b USING (id)",
    "SELECT count(*) FROM (SELECT * FROM \@roads ORDER BY id LIMIT 900) first WHERE geom && $box"
);
same_answers(
    'and joins with a window, a third table or the same grid',
    "$sums $pair WHERE b.geom && $box",
    "WITH found AS MATERIALIZED ($sums $pair WHERE b.geom && $box) TABLE found",
    "$sums $pair JOIN \@zones c ON ST_Intersects(b.geom, c.geom) WHERE a.id < 9",
    "SELECT a.id, count(DISTINCT b.name) FROM $pair GROUP BY 1 ORDER BY 1",
    pairs( '@zones', '@zones', 'ST_Intersects' )
);

sql( <<~'SQL', 'maker' );
    CREATE TABLE shared_zones AS TABLE zones;
    SELECT create_reference_table('shared_zones');
    SQL
is( sql( pairs( 'shared_zones', 'roads_grid', 'ST_Intersects' ) ),
    sql( pairs( 'zones', 'roads', 'ST_Intersects' ) ), 'so does a join with a reference table' );
is( sql(q{SET plan_cache_mode = force_generic_plan;
          SELECT geom <-> 'POINT(33.3 7.1)' FROM roads_nearest('POINT(33.3 7.1)', 25)}),
    sql(q{SELECT geom <-> 'POINT(33.3 7.1)' FROM roads ORDER BY 1 LIMIT 25}), 'the nearest rows are found' );

sql( <<~'SQL', 'maker' );
    INSERT INTO roads SELECT id + 5000, name, ST_Translate(geom, 3, 3) FROM roads WHERE id < 500;
    UPDATE roads SET geom = ST_Translate(geom, 9, -4), name = 'it''s' WHERE id % 3 = 0;
    DELETE FROM roads WHERE id % 10 = 1;
    BEGIN; DELETE FROM roads; ROLLBACK;
    ALTER TABLE roads ADD lanes int DEFAULT 2;
    SQL
sql( q{INSERT INTO roads VALUES (9001, 'new', 'POINT(500 500)')}, 'reader' );
agrees( 'roads', 'writes and DDL are followed' );

is( sql( 'SELECT count(*) FROM roads_grid', 'reader' ), sql('SELECT count(*) FROM roads'),
    'a reader of the source reads the grid' );
like( error_of( "SELECT count(*) FROM $_", 'stranger' ), qr/permission denied/, "others are refused $_" )
  for 'roads_grid', 'roads_cells WHERE cell_id = 1', 'roads_master';
like( error_of( $_, 'maker' ), qr/cannot change the rows of grid/, "refused: $_" )
  for 'DELETE FROM roads_grid', 'DELETE FROM roads_cells WHERE cell_id = 1', 'TRUNCATE roads_cells';

sql(<<~'SQL');
    CREATE TABLE stops (junk int, id int, line text, geom geometry, PRIMARY KEY (line, id));
    ALTER TABLE stops DROP junk, OWNER TO maker;
    GRANT ALL ON stops TO reader;
    SELECT grid_partition('stops', layout => grid_layout_of('roads'), distributed => true);
    CREATE FUNCTION shift() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN UPDATE stops SET geom = ST_Translate(geom, 20, 0) WHERE id = new.id; RETURN new; END';
    CREATE TRIGGER shift AFTER INSERT ON stops FOR EACH ROW EXECUTE FUNCTION shift();
    SET ROLE reader;
    INSERT INTO stops VALUES (1, 'a', 'POINT(1 1)');
    TRUNCATE stops;
    COPY stops FROM stdin (FORMAT csv);
    2,it's,"LINESTRING(1 1,30 30)"
    3,b,
    \.
    SQL
agrees( 'stops', 'so are COPY, TRUNCATE and a trigger that moves the row' );
sql( <<~'SQL', 'maker' );
    ALTER TABLE stops ENABLE ROW LEVEL SECURITY;
    CREATE POLICY everyone ON stops USING (true);
    ALTER TABLE stops RENAME TO halts;
    SELECT grid_partition('halts', 2, 2, replace => true);
    UPDATE halts SET line = 'c';
    SQL
agrees( 'halts', 'and row-level security, a new name and a new layout' );
like( error_of( 'TABLE halts_grid', 'reader' ), qr/permission denied for grid/,
    'a role under row-level security is refused' );
like( error_of('ALTER TABLE halts FORCE ROW LEVEL SECURITY'), qr/cannot have a source with FORCE/,
    'and so is forcing it on the owner' );

sql( <<~'SQL', 'maker' );
    CREATE TABLE spread (LIKE roads INCLUDING ALL);
    SELECT create_distributed_table('spread', 'id');
    INSERT INTO spread TABLE roads;
    SQL
like( error_of( q{SET client_min_messages = debug1; SELECT grid_partition('spread', cells => 8)}, 'maker' ),
    qr/performing repartitioned INSERT/, 'a distributed source is partitioned on the workers' );
agrees( 'spread', 'and gives the same rows' );
sql( q{SELECT word_index('spread', 'name'); DELETE FROM spread WHERE id = 2}, 'maker' );
is( sql(q{SELECT live FROM grid_tables WHERE grid_name = 'public.spread'; SELECT live FROM word_indexes;
          SELECT count(*) > 0 FROM grid_verify('spread_grid'); SELECT doc FROM spread_search('new')}),
    "f\nf\nt\n9001", 'its grid and word index are snapshots' );
sql( q{SELECT grid_refresh('spread_grid')}, 'maker' );
agrees( 'spread', 'which grid_refresh renews' );

my $rows = sql('SELECT count(*) FROM roads');
$workers[0]->stop('immediate');
like( error_of($_), qr/connection to the remote node/, "with a worker down, this fails: $_" )
  for 'SELECT count(*) FROM roads_grid', 'DELETE FROM roads', q{SELECT grid_refresh('roads')};
is( sql('SELECT count(*) FROM roads'), $rows, 'and nothing is lost' );
$workers[0]->start;
agrees( 'roads', 'after a restart, the grid is whole' );

sql( sprintf q{SELECT citus_drain_node('127.0.0.1', %d, shard_transfer_mode => 'block_writes')}, $workers[0]->port );
is( sql('SELECT count(DISTINCT node) FROM roads_master'), 1, 'shards move' );
sql( sprintf q{SELECT citus_set_node_property('127.0.0.1', %d, 'shouldhaveshards', true)}, $workers[0]->port );
sql(q{SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count', shard_transfer_mode => 'block_writes')});
is( sql('SELECT count(DISTINCT node) FROM roads_master'), 2, 'and move back' );
agrees( 'roads', 'after a rebalance, the grid is whole' );

if ( my $folder = $ENV{GRIDINDEX_LAYERS} ) {
    sql(<<~"SQL");
        \\cd '$folder'
        \\i load.sql
        SELECT grid_partition('cities', cells => 32, distributed => true);
        SELECT grid_partition(layer, layout => grid_layout_of('cities'), distributed => true)
        FROM unnest('{admin1,rivers,shorelines}'::regclass[]) layer;
        CREATE INDEX ON cities USING gist (geom);
        CREATE INDEX ON admin1 USING gist (geom);
        CREATE INDEX ON shorelines USING gist (geom);
        CREATE INDEX ON rivers USING gist (geom);
        SQL
    same_answers( "windows on the real $_", windows( $_, 4326, 60, -180, -60, 350, 130 ) )
      for qw(cities shorelines admin1);

    # LEFT JOIN keeps PostGIS from its slowest plan, and finds the same pairs.
    for my $layer (qw(cities rivers shorelines admin1)) {
        my $plain = pairs( 'admin1', $layer, 'ST_Intersects' );

        is( sql( pairs( 'admin1_grid', "${layer}_grid", 'ST_Intersects' ) ),
            sql( 'SET gridindex.enable_join = off; ' . $plain =~ s/count[(][*][)](.*)JOIN/count(b.id)$1LEFT JOIN/r ),
            "real admin1 joined to $layer" );
    }
}

sql( q{SELECT grid_drop('roads'), grid_drop('spread_grid'); DROP TABLE zones, halts}, 'maker' );
sql('CALL citus_cleanup_orphaned_resources()');
is( $_->safe_psql( 'postgres', q{SET citus.show_shards_for_app_name_prefixes = '*';
        SELECT relname FROM pg_class WHERE relname ~ '^(roads|zones|spread|stops|halts)_cells'} ),
    q{}, 'dropping leaves no shard on ' . $_->name )
  for @workers;

done_testing();
