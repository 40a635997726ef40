# Sources, writes and checks for the tests of operations.
#
# To put something new through all of those tests, add it to @DERIVED.  What
# differs only in its stored form goes into create_variants() instead.
package Workload;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(sources create_sources derive_all write_sources start_writers
  contents layouts differences all_agree stays_current unequal create_variants variants_work);

my $COLUMNS = 'id int NOT NULL, note text, geom geometry';
my %SOURCES = (
    inplace => "CREATE TABLE inplace ($COLUMNS, PRIMARY KEY (id))",
    keyed   => "CREATE TABLE keyed ($COLUMNS, PRIMARY KEY (id))",
    keyless => "CREATE TABLE keyless ($COLUMNS)",
    parted  => <<~"SQL",
        CREATE TABLE parted ($COLUMNS, PRIMARY KEY (id)) PARTITION BY HASH (id);
        CREATE TABLE parted_a PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE parted_b PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1)
        SQL
);

# Each has a source, the SQL that builds it, and queries that return no rows.
my @DERIVED = map { ( $_ eq 'inplace' ? conversion_of($_) : grid_on($_), words_on($_) ) } sources();

sub sources {
    my @names = sort keys %SOURCES;

    return @names;
}

sub unequal {
    my ( $expected, $actual ) = @_;

    return "($expected EXCEPT ALL $actual) UNION ALL ($actual EXCEPT ALL $expected)";
}

sub grid_on {
    my ($table) = @_;

    return {
        source => $table,
        build  => "SELECT grid_partition('$table', 3, 2, extent => ST_MakeEnvelope(0, 0, 30, 20))",
        checks => {
            "${table}_grid" =>
              unequal( "SELECT s::text FROM $table s", "SELECT g::text FROM ${table}_grid g" ),
            "${table}_cells" => unequal(
                "SELECT id, grid_assign(grid_layout_of('$table'), geom) FROM $table",
                "SELECT id, cell_id FROM ${table}_cells"
            ),
            "${table}_master" => unequal(
                "SELECT cell_id, count(*), count(*) FILTER (WHERE starts_x AND starts_y)
                 FROM ${table}_cells GROUP BY 1",
                "SELECT cell_id, record_count, home_count FROM ${table}_master"
            ),
            "grid_verify of $table" => "SELECT FROM grid_verify('${table}_grid')",
        },
    };
}

# So many far rows would leave all others in one cell; later writes add some.
sub conversion_of {
    my ($table) = @_;

    return {
        source => $table,
        build  => "DELETE FROM $table WHERE ST_YMax(geom) > 100; SELECT FROM grid_convert('$table', 4)",
        checks => {
            "key of $table"   => "SELECT FROM $table GROUP BY id HAVING count(*) > 1",
            "${table}_master" => unequal(
                "SELECT tableoid::regclass, count(*) FROM $table GROUP BY 1",
                "SELECT partition_name::regclass, record_count FROM ${table}_master"
            ),
            "window on $table" => unequal(
                "SELECT id FROM $table WHERE (geom && ST_MakeEnvelope(0, 0, 9, 9)) IS TRUE",
                "SELECT id FROM $table WHERE geom && ST_MakeEnvelope(0, 0, 9, 9)"
            ),
            "grid_verify of $table" => "SELECT FROM grid_verify('$table')",
        },
    };
}

sub words_on {
    my ($table) = @_;

    return {
        source => $table,
        build  => "SELECT word_index('$table', 'note', doc_column => 'id')",
        checks => {
            "${table}_postings" => unequal(
                "SELECT word, id, count(*) FROM $table, word_tokens(note) word GROUP BY 1, 2",
                "SELECT word, doc, count FROM ${table}_postings"
            ),
            "${table}_search" => unequal(
                "(SELECT id FROM $table WHERE note LIKE 'road%' INTERSECT
                  SELECT id FROM $table WHERE ST_Intersects(geom, ST_MakeEnvelope(0, 0, 15, 15)))",
                "SELECT doc FROM ${table}_search('road', 100000, ST_MakeEnvelope(0, 0, 15, 15))"
            ),
            "word_verify of $table" => "SELECT FROM word_verify('${table}_words')",
        },
    };
}

# SQL for shape number $n: missing, far outside, a point, or a line across cells.
sub shape {
    my ($n) = @_;

    return <<~"SQL";
        CASE WHEN ($n) % 17 = 0 THEN NULL
             WHEN ($n) % 13 = 0 THEN ST_MakePoint(-1000 * ($n), 1e9)
             WHEN ($n) % 2 = 0 THEN ST_MakePoint(($n) % 31, ($n) % 21)
             ELSE ST_MakeLine(ST_MakePoint(($n) % 31, ($n) % 21),
                              ST_MakePoint(($n) % 23, ($n) % 19)) END
        SQL
}

sub create_sources {
    my ( $node, $database ) = @_;

    return $node->safe_psql( $database, join ';', @SOURCES{ sources() } );
}

sub derive_all {
    my ( $node, $database ) = @_;

    return $node->safe_psql( $database, join ';', map { $_->{build} } @DERIVED );
}

# Adds, moves and removes rows, among them toasted ones and duplicates.
sub write_sources {
    my ( $node, $database, @tables ) = @_;
    my ( $placed, $moved ) = ( shape('n'), shape('id + length(note)') );
    my $sql = '';

    for my $table ( @tables ? @tables : sources() ) {
        $sql .= <<~"SQL";
            INSERT INTO $table
            SELECT n, CASE n % 20 WHEN 0 THEN (SELECT string_agg(md5(w::text), ' ')
                                               FROM generate_series(1, 300) w)
                                  ELSE 'road ' || n END, $placed
            FROM (SELECT coalesce(max(id), 0) AS top FROM $table) t,
                 generate_series(top + 1, top + 60) n;
            UPDATE $table SET geom = $moved WHERE id % 4 = 0;
            UPDATE $table SET note = note || ' mended' WHERE id % 5 = 1;
            DELETE FROM $table WHERE id IN (SELECT id FROM $table ORDER BY id LIMIT 7);
            SQL
        $sql .= "INSERT INTO $table SELECT * FROM $table WHERE id % 9 = 0;" if $table eq 'keyless';
    }
    return $node->safe_psql( $database, $sql );
}

# A pgbench transaction.  The four clients never want the same row, so only what
# is derived could make one wait.  In "keyless" they do want equal rows.
sub writer_script {
    my ( $table,  $isolation ) = @_;
    my ( $placed, $moved )     = ( shape('n + :shape'), shape(':shape') );
    my $insert = "INSERT INTO $table SELECT n, 'road ' || :shape, $placed
                  FROM generate_series(:id, :id + 4 * :span, 4) n
                  ON CONFLICT (id) DO UPDATE SET geom = excluded.geom";
    my $chosen = 'id % 4 = :client_id AND id BETWEEN :other AND :other + 4 * :span';

    if ( $table eq 'inplace' ) {
        $insert = "MERGE INTO $table USING generate_series(:id, :id + 4 * :span, 4) n ON id = n
                   WHEN MATCHED THEN UPDATE SET geom = $placed
                   WHEN NOT MATCHED THEN INSERT VALUES (n, 'road ' || :shape, $placed)";
    }
    if ( $table eq 'keyless' ) {
        $insert = "INSERT INTO $table SELECT 0, 'road', $moved FROM generate_series(0, :span)";
        $chosen = "ctid = ANY (ARRAY(SELECT ctid FROM $table LIMIT :span FOR UPDATE SKIP LOCKED))";
    }
    return <<~"SQL";
        \\set id 4 * random(0, 50) + :client_id
        \\set other random(0, 200)
        \\set span random(0, 5)
        \\set shape random(11, 17)
        \\set fate random(1, 8)
        BEGIN ISOLATION LEVEL $isolation;
        $insert;
        SAVEPOINT inserted;
        UPDATE $table SET geom = $moved, note = 'lane' WHERE $chosen;
        \\if :fate <= 2
            ROLLBACK TO inserted;
        \\endif
        \\set other random(0, 200)
        DELETE FROM $table WHERE $chosen;
        \\if :fate = 8
            ROLLBACK;
        \\else
            COMMIT;
        \\endif
        SQL
}

# Starts four seeded clients on the database "postgres"; returns their harness.
sub start_writers {
    my ( $node, $isolation, $transactions, $output ) = @_;
    my $folder  = PostgreSQL::Test::Utils::tempdir();
    my @command = (
        qw(pgbench --no-vacuum --client=4 --random-seed=1 --failures-detailed --max-tries=1),
        "--transactions=$transactions"
    );

    for my $table ( sources() ) {
        append_to_file( "$folder/$table", writer_script( $table, $isolation ) );
        push @command, "--file=$folder/$table";
    }
    push @command, $node->connstr('postgres') . ' application_name=writer';
    return IPC::Run::start( \@command, '>&', $output );
}

# The sources' rows, in a form to compare between databases.
sub contents {
    my ( $node, $database, @tables ) = @_;

    return $node->safe_psql( $database, join ';',
        map { "SELECT count(*), md5(string_agg(s::text, '' ORDER BY s::text)) FROM $_ s" }
          @tables ? @tables : sources() );
}

sub layouts {
    my ( $node, $database ) = @_;

    return $node->safe_psql( $database, <<~'SQL' );
        SELECT grid_name, cell_count, CASE WHEN in_place THEN pg_get_partkeydef(source_name::regclass)
                                           WHEN state <> 'unfilled' THEN grid_layout_of((grid_name || '_grid')::regclass)::text END
        FROM grid_tables ORDER BY 1
        SQL
}

# Names the checks that fail.  They are one statement, so they share a snapshot.
sub differences {
    my ( $node, $database ) = @_;
    my %checks = map { %{ $_->{checks} } } @DERIVED;

    return $node->safe_psql( $database, join ' UNION ALL ',
        map { "SELECT '$_' WHERE EXISTS ($checks{$_})" } sort keys %checks );
}

sub all_agree {
    my ( $node, $database, $name ) = @_;

    return is( differences( $node, $database ), '', $name );
}

sub stays_current {
    my ( $node, $database, $name ) = @_;

    all_agree( $node, $database, "$name: agrees" );
    write_sources( $node, $database );
    return all_agree( $node, $database, "$name: follows writes" );
}

# Each option and kind of column that is stored in a way of its own.
sub create_variants {
    my ( $node, $database ) = @_;

    return $node->safe_psql( $database, <<~'SQL' );
        CREATE TABLE cafes (id serial PRIMARY KEY, name text UNIQUE, tags text[], facts jsonb,
                            place geography(Point, 4326));
        INSERT INTO cafes (name, tags, facts, place)
        SELECT 'Café ' || n, ARRAY['seats', 'tag' || n % 3], jsonb_build_object('menu', 'dish' || n % 5),
               ST_Point(n * 7 % 360 - 180, n % 120 - 60, 4326)
        FROM generate_series(1, 200) n;
        CREATE TABLE bars (LIKE cafes INCLUDING ALL);
        INSERT INTO bars TABLE cafes;
        CREATE VIEW odd_cafes AS SELECT * FROM cafes WHERE id % 2 = 1;

        SELECT grid_partition('cafes', cells => 3),
               grid_partition('cafes', method => 'quad', cells => 4, name => 'later', with_data => false),
               grid_partition('odd_cafes', 2, 1, method => 'str'),
               word_index('cafes', ARRAY['name', 'tags', 'facts'], weights => '{3, 2, 1}',
                          dictionary => 'english_stem'),
               word_index('cafes', 'name', fold_accents => false, name => 'later', with_data => false),
               word_index('odd_cafes', 'tags', 'id', tokenizer => 'whitespace');
        SELECT FROM grid_convert('bars', 3);
        SELECT grid_split('bars', 1);
        ALTER TABLE bars ENABLE ROW LEVEL SECURITY;
        CREATE POLICY tagged ON bars USING ('tag1' = ANY (tags));
        SQL
}

# Tests them in a copy of that database, and changes them.
sub variants_work {
    my ( $node, $database, $name ) = @_;
    my $sql    = sub { $node->safe_psql( $database, shift ) };
    my $near   = 'ST_DWithin(place, ST_Point(0, 0, 4326)::geography, 5e6)';
    my $scan   = "SELECT id FROM cafes WHERE $near IS TRUE";
    my %checks = (
        ( map { $_ => unequal( $scan, "SELECT id FROM $_ WHERE $near" ) } qw(cafes_grid later_grid bars_grid) ),
        snapshot => unequal( "$scan AND id % 2 = 1", "SELECT id FROM odd_cafes_grid WHERE $near" ),
        words    => unequal(
            q{SELECT id FROM cafes WHERE 'tag1' = ANY (tags) AND facts ->> 'menu' = 'dish2'},
            q{SELECT doc FROM cafes_search('cafe seat tag1 dish2', NULL, match => 'all')}
        ),
        'words of the snapshot' =>
          unequal( q{SELECT id FROM odd_cafes WHERE 'tag1' = ANY (tags)}, q{SELECT doc FROM odd_cafes_search('tag1', NULL)} ),
        grid_verify => q{SELECT FROM unnest('{cafes_grid, odd_cafes, bars}'::regclass[]) t, grid_verify(t)},
        word_verify => q{SELECT FROM unnest('{cafes_words, odd_cafes}'::regclass[]) t, word_verify(t)},
    );
    my $failing = join ' UNION ALL ', map { "SELECT '$_' WHERE EXISTS ($checks{$_})" } sort keys %checks;

    is( $sql->($failing), '', "$name: the variants agree" );
    is( $sql->(<<~'SQL'), "{3,2,1}\nunfilled\nunfilled|f", "$name: and keep their options" );
        SELECT weights FROM word_indexes WHERE index_name = 'public.cafes';
        SELECT state FROM grid_tables WHERE grid_name = 'public.later';
        SELECT state, fold_accents FROM word_indexes WHERE index_name = 'public.later';
        SQL
    like( $sql->(<<~'SQL'), qr/\A7\n.*by[ ]key.*Index[ ]Scan/sx, "$name: a policy is tested on the keys" );
        SET ROLE pg_read_all_data;
        SELECT id FROM bars WHERE id IN (7, 8);
        EXPLAIN SELECT id FROM bars WHERE id = 7;
        SQL
    like(
        ( $node->psql( $database, "INSERT INTO bars_grid ($_" ) )[2],
        qr/duplicate key/, "$name: the converted table's view refuses a duplicate"
    ) for 'id) VALUES (7)', q{name) VALUES ('Café 7')};

    $sql->(<<~'SQL');
        INSERT INTO cafes VALUES (-2, 'Café', '{seats, tag1}', '{"menu": "dish2"}', 'POINT(1 1)');
        INSERT INTO bars_grid SELECT * FROM cafes WHERE id = -2;
        CALL grid_refresh_concurrently('later_grid');
        SELECT word_refresh('later_words'), grid_refresh('odd_cafes'), grid_refresh('bars');
        SQL
    is( $sql->($failing), '', "$name: they follow writes" );
    is( $sql->(<<~'SQL'), "quad|201\n201|0\nbars_name_key\nbars_pkey_shown", "$name: they are filled, and show their keys" );
        SELECT method, row_count FROM grid_tables WHERE grid_name = 'public.later';
        SELECT (SELECT count(*) FROM later_search('café', NULL)), (SELECT count(*) FROM later_search('cafe'));
        SELECT conname FROM pg_constraint WHERE conrelid = 'bars'::regclass AND contype = 'u';
        SELECT indexrelid::regclass FROM pg_index WHERE indrelid = 'bars'::regclass AND indisprimary;
        SQL
    return $sql->('DROP TABLE bars, cafes CASCADE');
}

1;
