#!/usr/bin/perl
# What version 0.1.0 stored comes along, through ALTER EXTENSION UPDATE or a dump.
#
# GRIDINDEX_RELEASE names a folder with the library and the script of 0.1.0, which
# scripts/run-tests builds.  Without it, only the stored dump is tested.
use strict;
use warnings;
use feature 'state';

use Digest::SHA            qw(sha256_hex);
use GridTest               qw(start_node);
use IO::Uncompress::Gunzip qw(gunzip);
use JSON::PP               qw(decode_json);
use PostgreSQL::Test::Utils;
use Release qw(table_checks object_checks health_checks conversion_checks failures);
use Test::More;
use Workload qw(contents);

my $FOLDER = 'test/releases/0.1.0';
my @TABLES = qw(roads places keyless parted inplace);
my %STEPS  = (
    ( map { $_ => slurp_file("$FOLDER/$_.sql") } qw(roles sources derive bulk_writes writes) ),
    'new column' => join( '', map { "ALTER TABLE $_ ADD lanes int DEFAULT 2;" } @TABLES ),
    refill       => 'TRUNCATE ' . join( ', ', @TABLES ) . ";\n" . slurp_file("$FOLDER/writes.sql") x 3,
    refresh      => <<~'SQL',
        SET ROLE keeper;
        DELETE FROM archive WHERE id % 7 = 0;
        REFRESH MATERIALIZED VIEW materialized;
        SELECT grid_refresh('viewed_grid'), grid_refresh('materialized_grid'), word_refresh('viewed_words');
        RESET ROLE;
        SQL
);

my $node     = start_node('jit = off');
my $release  = $ENV{GRIDINDEX_RELEASE};
my $dumps    = PostgreSQL::Test::Utils::tempdir();
my @versions = slurp_file('CHANGELOG.md') =~ /^## (\d\S*)/mg;
my $meta     = decode_json( slurp_file('META.json') );

# The steps that each database has had since it was made or restored.
my %history;

# The definition, privileges and comment of each member of the extension.
sub definitions {
    my ($database) = @_;

    return [ split /\n/, $node->safe_psql( $database, <<~'SQL' ) ];
        SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
          CASE classid
          WHEN 'pg_proc'::regclass THEN
            (SELECT (pg_get_functiondef(oid), proacl)::text FROM pg_proc WHERE oid = objid)
          WHEN 'pg_class'::regclass THEN
            (SELECT (relkind, relacl, reloptions, pg_get_viewdef(c.oid), c.oid = ANY (e.extconfig),
                     ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attnotnull, attacl)
                           FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped ORDER BY attnum),
                     ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
                     ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1))::text
             FROM pg_class c WHERE c.oid = objid)
          WHEN 'pg_type'::regclass THEN
            (SELECT (typlen, typalign, typstorage, typinput, typoutput, typreceive, typsend, typacl)::text
             FROM pg_type WHERE oid = objid)
          WHEN 'pg_operator'::regclass THEN
            (SELECT (oprcode, oprcom::regoperator, oprrest, oprjoin)::text FROM pg_operator WHERE oid = objid)
          WHEN 'pg_namespace'::regclass THEN (SELECT nspacl::text FROM pg_namespace WHERE oid = objid)
          WHEN 'pg_event_trigger'::regclass THEN
            (SELECT (evtevent, evtfoid::regproc, evtenabled, evttags)::text FROM pg_event_trigger WHERE oid = objid)
          END
        FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
        WHERE extname = 'gridindex' AND deptype = 'e'
          AND (pg_identify_object(classid, objid, 0)).schema IS DISTINCT FROM 'gridindex_store' ORDER BY 1
        SQL
}

# The same for the views and functions outside the extension, once the given SQL
# has run.  The names of stored tables have a part that differs between builds.
sub generated_definitions {
    my ( $database, $sql ) = @_;
    my $definitions = $node->safe_psql( $database, 'BEGIN;' . ( $sql // '' ) . <<~'SQL' );
        SELECT name, definition
        FROM (SELECT tableoid, oid, relnamespace, relname::text,
                     (relowner::regrole, ARRAY(SELECT unnest(relacl)::text ORDER BY 1), reloptions,
                      obj_description(oid, 'pg_class'), pg_get_viewdef(oid),
                      ARRAY(SELECT (attname, format_type(atttypid, atttypmod), attcollation::regcollation)
                            FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum))::text
              FROM pg_class c WHERE relkind = 'v'
              UNION ALL
              SELECT tableoid, oid, pronamespace, oid::regprocedure::text,
                     (proowner::regrole, ARRAY(SELECT unnest(proacl)::text ORDER BY 1),
                      obj_description(oid, 'pg_proc'), pg_get_functiondef(oid))::text
              FROM pg_proc WHERE prokind = 'f') o (class, id, schema, name, definition)
        WHERE schema = 'public'::regnamespace AND name !~ '^(my_.*|layouts|grants)$'
          AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (class, id, 'e'))
        ORDER BY 1
        SQL

    return [ split /\n/, $definitions =~ s/_[0-9a-f]{8}(?![0-9a-z])/_ID/gr ];
}

sub create_database {
    my ( $database, $template ) = @_;

    $node->safe_psql( 'postgres', "CREATE DATABASE $database TEMPLATE $template" );
    $history{$database} = [];
    return;
}

sub build_everything {
    my ( $database, $version ) = @_;

    create_database( $database, 'with_postgis' );
    $node->safe_psql( $database, join "\n", "CREATE EXTENSION gridindex VERSION '$version';",
        @STEPS{qw(sources derive bulk_writes writes)} );
    return;
}

sub run_step {
    my ( $database, $step ) = @_;

    $node->safe_psql( $database, $STEPS{$step} );
    push @{ $history{$database} }, $step;
    return;
}

# What the tables would hold after the same steps without the extension.
sub plain_contents {
    my ($database) = @_;
    state %known;
    my @steps = grep { $_ ne 'refresh' } @{ $history{$database} };

    return $known{"@steps"} //= do {
        create_database( 'replay', 'plain' );
        run_step( 'replay', $_ ) for @steps;
        my $contents = contents( $node, 'replay', @TABLES );
        $node->safe_psql( 'postgres', 'DROP DATABASE replay' );
        $contents;
    };
}

sub has_rows_and_no_failures {
    my ( $database, $when, @failures ) = @_;

    is( contents( $node, $database, @TABLES ), plain_contents($database), "$database, $when: the rows of plain tables" );
    return is( join( "\n", @failures ), '', "$database, $when: the checks" );
}

# Until the update, a generated object may refuse to answer.
sub is_never_wrong {
    my ( $database, $when ) = @_;

    return has_rows_and_no_failures(
        $database, $when,
        failures( $node, $database, table_checks() ),
        grep { !/: 55000 / } failures( $node, $database, object_checks() )
    );
}

sub is_whole {
    my ( $database, $when ) = @_;

    return has_rows_and_no_failures( $database, $when,
        failures( $node, $database, table_checks(), object_checks(), health_checks() ) );
}

sub is_whole_and_live {
    my ( $database, $when ) = @_;

    is_whole( $database, $when );
    is( $node->safe_psql( $database, <<~'SQL' ), 't|t|<b>road</b>', "$database, $when: searching on the table" );
        SELECT array_agg(id ORDER BY id) = ARRAY(SELECT doc FROM my_roads_search ORDER BY doc),
               bool_and(round(roads_score(id, 'road')::numeric, 6) IN (SELECT score FROM my_roads_search)),
               roads_highlight('road', 'road')
        FROM (SELECT DISTINCT id FROM roads WHERE roads_matches(id, 'road')) found
        SQL
    is( join( "\n", failures( $node, $database, conversion_checks() ) ), '', "$database, $when: the view and the keys" );
    run_step( $database, $_ ) for qw(writes refresh);
    return is_whole( $database, "$when and written" );
}

sub updates_well {
    my ($database) = @_;
    my $ddl = join '', map { $STEPS{$_} } grep { $_ eq 'new column' } @{ $history{$database} };

    $node->safe_psql( $database, 'ALTER EXTENSION gridindex UPDATE' );
    is_deeply( definitions($database), definitions('postgres'), "$database: the objects of a new installation" );
    is_deeply(
        generated_definitions($database),
        generated_definitions( 'fresh', $ddl ),
        "$database: the views and functions of a new build"
    );
    return is_whole_and_live( $database, 'updated' );
}

# "edit" may change the dump's text, which it finds in $_.
sub restore_stored_dump {
    my ( $database, $edit ) = @_;

    gunzip( "$FOLDER/dump.sql.gz", \my $text ) or die "could not unpack the stored dump\n";
    $edit->() for $edit ? $text : ();
    unlink "$dumps/plain";
    append_to_file( "$dumps/plain", $text );
    return command_ok( [ qw(psql -X --quiet --set ON_ERROR_STOP=1 --file), "$dumps/plain", $node->connstr($database) ],
        "$database: psql restores the stored dump" );
}

# Restarts the server, which then looks for libraries in the given folders.
sub restart_with_libraries {
    my ($path) = @_;

    $node->append_conf( 'postgresql.conf', "dynamic_library_path = '$path'" );
    $node->restart;
    return;
}

sub runs_release {
    return $node->safe_psql( 'postgres', "LOAD 'gridindex'; SELECT strpos(pg_read_file('/proc/self/maps'), '$release/') > 0" );
}

is_deeply(
    [
        $versions[0], $meta->{version},
        $meta->{provides}{gridindex}{version},
        slurp_file('debian/changelog') =~ /\Agridindex \((.*?)\)/
    ],
    [ ( $node->safe_psql( 'postgres', q{SELECT extversion FROM pg_extension WHERE extname = 'gridindex'} ) ) x 4 ],
    'the changelogs and META.json name the installed version'
);

my $script = $node->safe_psql( 'postgres', q{SELECT setting FROM pg_config WHERE name = 'SHAREDIR'} )
  . '/extension/gridindex--0.1.0.sql';
is(
    sha256_hex( slurp_file($script) ),
    '14ec06b136a9e7f28908136390f0f9a1f6a81cc2e0b79938fd2eb684ea5f47b4',
    'the script of 0.1.0 is as it was released'
);

$node->safe_psql( 'postgres', $STEPS{roles} );
create_database( 'with_postgis', 'template0' );
$node->safe_psql( 'with_postgis', 'CREATE EXTENSION postgis' );
create_database( 'plain', 'with_postgis' );
run_step( 'plain', $_ ) for qw(sources bulk_writes writes);
build_everything( 'fresh', $versions[0] );
is_whole( 'fresh', 'built' );

SKIP: {
    skip 'the library of 0.1.0 is not at hand', 1 unless $release;

    my $path = $node->safe_psql( 'postgres', 'SHOW dynamic_library_path' );

    is( slurp_file("$release/gridindex--0.1.0.sql"), slurp_file($script), 'the commit of 0.1.0 builds that script' );
    restart_with_libraries("$release:$path");
    is( runs_release(), 't', 'the server runs the library of 0.1.0' );
    build_everything( 'idle', '0.1.0' );
    is_whole( 'idle', 'on 0.1.0' );
    create_database( $_, 'idle' ) for qw(written altered);
    create_database( 'drifted', 'with_postgis' );
    $node->safe_psql( 'drifted', <<~'SQL' );
        CREATE EXTENSION gridindex VERSION '0.1.0';
        CREATE TABLE plain AS
        SELECT ST_QuantizeCoordinates(postgis_addbbox(ST_Point(x, y)), -3) AS geom
        FROM generate_series(64.9, 127, 2) x, generate_series(64.9, 127, 2) y;
        CREATE TABLE gridded AS TABLE plain;
        CREATE TABLE converted AS TABLE plain;
        SELECT grid_partition('gridded', 5, 5);
        SELECT grid_convert('converted', 16);
        CREATE TABLE noted AS
        SELECT row_number() OVER () AS id, 'pin' AS label, ST_SetSRID(geom, 3857)::geometry(Point, 3857) AS geom FROM plain;
        UPDATE noted SET geom = ST_QuantizeCoordinates(postgis_addbbox(ST_Translate(geom, 0.9, 0.9)), -3);
        SELECT word_index('noted', 'label', 'id');
        CREATE FUNCTION noted_score(numeric, text) RETURNS int RETURN 7;
        SET allow_in_place_tablespaces = on;
        CREATE TABLESPACE aside LOCATION '';
        CREATE TABLE checked TABLESPACE aside AS SELECT n, ST_Point(n, n) AS geom FROM generate_series(1, 90) n;
        ALTER TABLE checked ADD CHECK (n > 10) NOT VALID;
        SELECT grid_convert('checked', 2);
        CREATE TABLE guarded AS SELECT n AS id, n % 2 AS tenant, ST_Point(n, n) AS geom FROM generate_series(1, 90) n;
        ALTER TABLE guarded ADD PRIMARY KEY (id), ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON guarded USING (tenant = 1);
        SELECT grid_convert('guarded', 2);
        SQL
    create_database( 'refilled', 'with_postgis' );
    $node->safe_psql( 'refilled', <<~'SQL' );
        CREATE EXTENSION gridindex VERSION '0.1.0';
        CREATE MATERIALIZED VIEW north AS SELECT 1 AS id, 'St.Gallen' AS name;
        CREATE MATERIALIZED VIEW south AS SELECT 2 AS id, 'St.Moritz' AS name;
        CREATE VIEW towns AS TABLE north UNION ALL TABLE south;
        SELECT word_index('north', 'name', 'id'), word_index('towns', 'name', 'id');
        SQL
    command_ok( [ qw(pg_dump --format=custom --file), "$dumps/refilled", $node->connstr('refilled') ],
        '0.1.0 dumps word indexes over materialized views' );
    command_ok( [ qw(pg_dump --format=custom --file), "$dumps/custom", $node->connstr('idle') ], '0.1.0 is dumped' );

    restart_with_libraries($path);
    is( runs_release(), 'f', 'the server runs the new library' );

    # A write may replace what 0.1.0 stored, so one database is left untouched.
    updates_well('idle');

    # The update has changed the privileges on cells, which a dump repeats.
    create_database( 'updated_dump', 'template0' );
    $history{updated_dump} = [ @{ $history{idle} } ];
    command_ok( [ qw(pg_dump --format=custom --file), "$dumps/updated", $node->connstr('idle') ], 'the update is dumped' );
    command_ok( [ qw(pg_restore --single-transaction --dbname), $node->connstr('updated_dump'), "$dumps/updated" ],
        'and restored' );
    is_whole( 'updated_dump', 'restored' );
    is( $node->safe_psql( $_, <<~'SQL' ), '0', "$_: no cell is listed for its owner" ) for qw(idle updated_dump);
        SET ROLE keeper;
        SELECT count(*) FROM geometry_columns WHERE f_table_schema = 'gridindex_store' AND f_table_name ~ '_[0-9]+$';
        SQL

    $node->safe_psql( 'drifted', 'ALTER EXTENSION gridindex UPDATE' );
    is( $node->safe_psql( 'drifted', <<~'SQL' ), "10\n1\nt", 'the update mends a converted table' );
        SELECT count(*) FROM checked WHERE n <= 10;
        SELECT count(*) FROM pg_shdepend WHERE objid = 'checked'::regclass AND deptype = 't';
        SELECT ST_EstimatedExtent('checked', 'geom') ~ 'POINT(9 9)'::geometry;
        SQL
    like( $node->safe_psql( 'drifted', <<~'SQL' ), qr/\A7\n.*by[ ]key.*Index[ ]Scan/sx, 'and has its policies tested on the keys' );
        SET ROLE pg_read_all_data;
        SELECT id FROM guarded WHERE id IN (7, 8);
        EXPLAIN SELECT id FROM guarded WHERE id = 7;
        SQL
    is( $node->safe_psql( 'drifted', <<~'SQL' ), "t\n0", 'the update mends a word index with stale boxes' );
        DELETE FROM noted WHERE id % 2 = 0;
        SELECT ARRAY(SELECT doc FROM noted_search('pin', 999, within => w) ORDER BY 1)
             = ARRAY(SELECT id FROM noted WHERE ST_Intersects(geom, w) ORDER BY 1)
        FROM ST_MakeEnvelope(60, 60, 96.1, 96.1, 3857) w;
        SELECT count(*) FROM word_verify('noted');
        SQL
    is( $node->safe_psql( 'drifted', <<~'SQL' ), "t|7\nt", q{the update leaves a user's function its name} );
        SELECT noted_matches(1, 'pin'), noted_score(1, 'pin');
        DROP FUNCTION noted_score;
        DO $$ BEGIN PERFORM word_refresh('noted'); END $$;
        SELECT noted_score(1, 'pin') > 0;
        SQL
    for my $table (qw(gridded_grid converted)) {
        is( $node->safe_psql( 'drifted', <<~"SQL" ), 1024, "$table: each cached box is found after the update" );
            SELECT sum((SELECT count(*) FROM $table WHERE geom && (SELECT ST_Point(x, y))))
            FROM generate_series(64.9, 127, 2) x, generate_series(64.9, 127, 2) y
            SQL
    }

    is_never_wrong( 'written', 'before the update' );
    run_step( 'written', 'writes' );
    is_never_wrong( 'written', 'after writes' );
    updates_well('written');

    for my $step ( 'new column', 'refill' ) {
        run_step( 'altered', $step );
        is_never_wrong( 'altered', "after a $step" );
    }
    updates_well('altered');

    create_database( 'custom_dump', 'template0' );
    command_ok( [ qw(pg_restore --jobs=2 --exit-on-error --dbname), $node->connstr('custom_dump'), "$dumps/custom" ],
        'custom_dump: pg_restore restores it in parallel' );
    is_whole_and_live( 'custom_dump', 'restored' );

    for my $jobs ( 1, 3 ) {
        create_database( "refilled_$jobs", 'template0' );
        my ( undef, $messages ) =
          run_command( [ 'pg_restore', "--jobs=$jobs", '--dbname', $node->connstr("refilled_$jobs"), "$dumps/refilled" ] );
        is( $messages, '', "with $jobs jobs, they are restored without a warning" );
        is( $node->safe_psql( "refilled_$jobs", <<~'SQL' ), "1\n2", 'and answer once the views are filled' );
            SELECT doc FROM north_search('gallen');
            SELECT doc FROM towns_search('moritz');
            SQL
    }
}

create_database( 'stored_dump', 'template0' );
restore_stored_dump('stored_dump');

# Under another ICU than the dump's, a snapshot rightly waits for a refresh.
$node->safe_psql( 'stored_dump',
    q{SELECT word_refresh('viewed_words') FROM word_verify('viewed_words') v WHERE v::text ~ 'built with ICU'} );
is_whole_and_live( 'stored_dump', 'restored' );

# This tests the update even without the old library.
create_database( 'not_updated', 'with_postgis' );
$node->safe_psql( 'not_updated', q{CREATE EXTENSION gridindex VERSION '0.1.0'} );
restore_stored_dump('not_updated');
is_never_wrong( 'not_updated', 'restored' );
updates_well('not_updated');

# An update can add an argument to a generated function.  Here roads_search starts without "b".
create_database( 'shorter', 'with_postgis' );
$node->safe_psql( 'shorter', q{CREATE EXTENSION gridindex VERSION '0.1.0'} );
restore_stored_dump(
    'shorter',
    sub {
        s/(roads_search[(]query[^)]*),[ ]b[ ]double[ ]precision[^)]*/$1/gx;
        s/(roads_search[(]text[^)]*),[ ]?double[ ]precision/$1/gx;
        s/roads_search[.]b\b/0.75/gx;
    }
);
is( $node->safe_psql( 'shorter', <<~'SQL' ), 4, 'shorter: the function lacks an argument' );
    CREATE VIEW my_named AS SELECT * FROM roads_search('road', k1 => 2, k => 3);
    CREATE MATERIALIZED VIEW my_kept AS SELECT * FROM roads_search('road', 3, NULL, 2) WITH NO DATA;
    CREATE FUNCTION my_best() RETURNS float8 RETURN (SELECT score FROM roads_search('road', 1, k1 => 2));
    SELECT pronargs FROM pg_proc WHERE proname = 'roads_search';
    SQL
updates_well('shorter');
is( $node->safe_psql( 'shorter', <<~'SQL' ), 't|t|t', 'shorter: older calls get the default of the new argument' );
    REFRESH MATERIALIZED VIEW my_kept;
    SELECT scores = ARRAY(SELECT score FROM my_named), scores = ARRAY(SELECT score FROM my_kept), scores[1] = my_best()
    FROM (SELECT array_agg(score) FROM roads_search('road', 3, k1 => 2, b => 0.75)) best (scores)
    SQL
create_database( 'longer', 'template0' );
command_ok( [ qw(pg_dump --format=custom --file), "$dumps/longer", $node->connstr('shorter') ], 'shorter: it is dumped' );
command_ok( [ qw(pg_restore --exit-on-error --dbname), $node->connstr('longer'), "$dumps/longer" ], 'and restored' );

# The same holds for the extension's own functions, whose grants a dump names by their old arguments.
my $revoke = <<~'SQL';
    REVOKE ALL ON FUNCTION public.grid_import(text, text, text, int),
      public.grid_partition(regclass, int, int, text, geometry, text, int, grid_layout, text, boolean, boolean),
      public.word_index(regclass, text, text, text, text, regdictionary, text, boolean),
      public.word_index(regclass, text[], text, text, text, regdictionary, text, boolean) FROM PUBLIC;
    GRANT EXECUTE ON FUNCTION public.grid_import(text, text, text, int) TO keeper;
    SQL
my $allowed = <<~'SQL';
    SELECT proname FROM pg_proc
    WHERE proname IN ('grid_import', 'grid_partition', 'word_index') AND has_function_privilege('keeper', oid, 'EXECUTE')
    SQL
create_database( $_, 'with_postgis' ) for qw(restricted restricted_dump);
is( $node->safe_psql( 'restricted_dump', "CREATE EXTENSION gridindex; $revoke $allowed" ),
    'grid_import', 'a dump keeps the grants on functions that have gained arguments' );
is( $node->safe_psql( 'restricted', <<~"SQL" ), "pins_grid|pins_words\ngrid_import", 'so does the update, and their callers' );
    CREATE EXTENSION gridindex VERSION '0.1.0';
    $revoke
    CREATE FUNCTION my_grid(source regclass) RETURNS regclass RETURN grid_partition(source, 2, 2);
    CREATE VIEW my_words AS SELECT word_index('pins'::text::regclass, 'label', doc_column => 'id');
    ALTER EXTENSION gridindex UPDATE;
    CREATE TABLE pins AS SELECT n AS id, 'pin' AS label, ST_Point(n, n) AS geom FROM generate_series(1, 9) n;
    SELECT my_grid('pins'), (TABLE my_words);
    $allowed
    SQL

for my $version ( grep { $_ ne '0.1.0' } @versions ) {
    create_database( 'empty', 'with_postgis' );
    $node->safe_psql( 'empty', "CREATE EXTENSION gridindex VERSION '$version'; ALTER EXTENSION gridindex UPDATE" );
    is_deeply( definitions('empty'), definitions('postgres'), "$version: the objects of a new installation" );
    $node->safe_psql( 'postgres', 'DROP DATABASE empty' );
}

for my $slip (
    'ALTER FUNCTION grid_home COST 11',
    'REVOKE SELECT ON grid_tables FROM PUBLIC',
    q{COMMENT ON TYPE grid_layout IS 'stale'},
    'ALTER EXTENSION gridindex DROP FUNCTION grid_cells'
  )
{
    my $before = definitions('postgres');

    $node->safe_psql( 'postgres', $slip );
    isnt( "@{ definitions('postgres') }", "@$before", "the comparison notices $slip" );
}

isnt(
    "@{ generated_definitions( 'fresh', 'ALTER FUNCTION roads_search COST 11;' ) }",
    "@{ generated_definitions('fresh') }",
    'the comparison notices another search function'
);

done_testing();
