#!/usr/bin/perl
# Exports are what Hadoop would write, and import back bit for bit.
use strict;
use warnings;

use Folders  qw(new_path folder_with files_in);
use GridTest qw(start_node);
use Test::More;

my $node = start_node();

sub sql {
    my ($commands) = @_;
    return $node->safe_psql( 'postgres', "SET client_min_messages = error; $commands" );
}

sub messages_of {
    my ($commands) = @_;
    return ( $node->psql( 'postgres', $commands ) )[2];
}

# Calls a function with a target, a new path and more, and returns the files.
sub exported {
    my ( $function, $target, $option ) = @_;
    my $path = new_path();

    sql("SELECT $function('$target', '$path', '$option')");
    return files_in($path);
}

sub round_trips {
    my ( $table, $shape, $srid, $row ) = @_;
    my $path = new_path();
    my $rows = "SELECT array_agg(($row)::text ORDER BY ($row)::text) FROM";

    sql(<<~"SQL");
        DROP TABLE IF EXISTS back;
        SELECT grid_export('$table', '$path', '$shape');
        SELECT grid_import('$path', 'back', '$shape', $srid);
        SQL
    return is( sql("SELECT ($rows $table) = ($rows back)"), 't', "$table comes back from $shape" );
}

# Cell 2 is empty.  The line ends on the extent, and the point lies beyond it.
sql(<<~'SQL');
    CREATE TABLE roads (id int PRIMARY KEY, name text, geom geometry);
    INSERT INTO roads VALUES (1, E'a\tb\nc,d]#\\x41', 'LINESTRING(0 5, 5 15)'),
        (2, '', 'POINT(32 12)'), (3, 'none', NULL), (4, NULL, 'POINT EMPTY');
    SELECT grid_partition('roads', 2, 2, extent => ST_MakeEnvelope(0, 0, 20, 20));
    SQL
is_deeply(
    exported( 'grid_export', 'roads', 'wkt' ),
    {   '_master.grid' => <<~'MASTER',
            1,-5.0E-324,0.0,10.0,10.0,1,21,part-00001
            3,-5.0E-324,10.0,10.0,20.0,1,21,part-00003
            4,10.0,10.0,32.00000000000001,20.0,1,13,part-00004
            MASTER
        'part-00001' => "LINESTRING(0 5,5 15)\n",
        'part-00003' => "LINESTRING(0 5,5 15)\n",
        'part-00004' => "POINT(32 12)\n",
        '_unplaced'  => "EMPTY\nPOINT EMPTY\n",
    },
    'outer sides are widened, and only they'
);
is( exported( 'grid_export', 'roads', 'rect' )->{'part-00003'}, "0.0,5.0,5.0,15.0\n", 'a box' );
is( exported( 'grid_export', 'roads', 'osm' )->{'part-00001'},
    "1\tLINESTRING(0 5,5 15)\t" . '[name#a\x09b\x0Ac\x2Cd\x5D\x23\x5Cx41]' . "\n",
    'tags are escaped'
);
like(
    messages_of( "SELECT grid_export('roads', '" . new_path() . q{')} ),
    qr/WARNING:[ ]+2[ ]rows[ ]are[ ]in[ ]no[ ]part/x,
    'rows without a box are reported'
);
round_trips( 'roads', 'osm', 0, 'id, geom' );
is( sql(q{SELECT count(*) FROM roads JOIN back USING (id) WHERE name IS NOT DISTINCT FROM tags ->> 'name'}),
    4, 'and so does their text' );
sql(q{ALTER TABLE back RENAME TO tagged; SELECT grid_partition('tagged', 2, 2)});
round_trips( 'tagged', 'osm', 0, 'id, geom, tags' );

sql(<<~'SQL');
    CREATE TABLE numbers AS SELECT ST_MakePoint(n, -n) AS geom
    FROM unnest('{0, 1, 0.001, 1e-4, 1.25e-5, 9999999.5, 1e7, 123456780, 1.5e300}'::float8[]) n;
    SELECT grid_partition('numbers', 1, 1);
    SQL
is_deeply(
    [ sort split /\n/x, exported( 'grid_export', 'numbers', 'point' )->{'part-00001'} ],
    [   sort map { "$_,-$_" }
          qw(0.0 1.0 0.001 1.0E-4 1.25E-5 9999999.5 1.0E7 1.2345678E8 1.5E300)
    ],
    q{doubles are spelled as Java's}
);

# Twins, shapes on edges and outside, every magnitude, and what WKT cannot hold.
sql(<<~'SQL');
    SELECT setseed(0.7);
    CREATE TABLE points AS
    SELECT ST_Point((random() - 0.5) * 10 ^ (n % 60 - 30), floor(random() * 12) - 1, 4326) AS geom
    FROM generate_series(1, 3000) n;
    INSERT INTO points SELECT geom FROM points LIMIT 100;
    CREATE TABLE boxes AS SELECT ST_Expand(geom, floor(random() * 5)) AS geom FROM points;
    -- Few, since PostGIS 3.6 is slow to analyze a column that mixes dimensions.
    CREATE TABLE shapes AS (TABLE points LIMIT 180) UNION ALL (TABLE boxes LIMIT 60) UNION ALL
    SELECT ST_SetSRID(geom, 4326) FROM unnest(ARRAY[
        NULL, 'POLYGON EMPTY', 'POINT ZM (1 2 3 4)', 'LINESTRING M (0 0 1, 9 9 2)',
        'MULTIPOINT(EMPTY, 1 1)', 'GEOMETRYCOLLECTION(POINT EMPTY, LINESTRING(0 0, 9 9))',
        'CIRCULARSTRING(0 0, 4 4, 8 0)', 'TIN(((0 0, 0 9, 9 0, 0 0)))',
        '01020000000100000000000000000000400000000000000040', ST_MakePoint('-0', 1),
        ST_MakePoint('NaN', 1), ST_MakeLine(ST_MakePoint(0, 0), ST_MakePoint('Infinity', 9))
    ]::geometry[]) geom, generate_series(1, 2);
    CREATE TABLE balanced AS TABLE shapes;
    CREATE TABLE converted AS TABLE shapes;
    SELECT grid_partition(t, 4, 5, extent => ST_MakeEnvelope(-4, 0, 4, 10))
    FROM unnest('{points,boxes,shapes}'::regclass[]) t;
    SELECT grid_partition('balanced', cells => 12);
    SELECT grid_convert('converted', 5);
    SQL
round_trips( 'points', 'point', 4326, 'geom' );
round_trips( 'boxes',  'rect',  4326, 'geom' );
round_trips( $_,       'wkt',   4326, 'geom' ) for qw(shapes balanced converted);
ok( exported( 'grid_export', 'converted', 'wkt' )->{'_master.hilbert'}, 'in place has no copies' );

# Hadoop's hash is 31 + b for one byte, and -1017 for the two of U+00E9.
sql(<<~'SQL');
    CREATE TABLE docs (name text PRIMARY KEY, body text);
    INSERT INTO docs VALUES ('a.txt', E'b a b \u00e9'), (E'tab\t\n', 'a c Z');
    SELECT word_index('docs', 'body', tokenizer => 'whitespace');
    SQL
my $escaped = '(tab\x09\x0A,1)';
is_deeply(
    exported( 'word_export', 'docs', 4 ),
    {   'part-r-00000' => "a\t(a.txt,1)$escaped\n",
        'part-r-00001' => "Z\t$escaped\nb\t(a.txt,2)\n",
        'part-r-00002' => "c\t$escaped\n",
        'part-r-00003' => "\xC3\xA9\t(a.txt,1)\n",
        '_SUCCESS'     => q{},
    },
    'words go to their reducers, in byte order'
);
is( scalar keys %{ exported( 'word_export', 'docs', 1024 ) }, 1025, 'the most reducers' );

my $taken = folder_with( 'part-00001' => 'mine' );
my $path  = new_path();
sql('CREATE ROLE writer IN ROLE pg_write_server_files; CREATE ROLE reader IN ROLE pg_read_all_data');
for (
    [ "SELECT grid_export('roads', '$taken')",                 'is not empty' ],
    [ "SELECT word_export('docs', '$taken')",                  'is not empty' ],
    [ "SELECT grid_export('roads', '$path', 'point')",         'only two-dimensional points' ],
    [ "SELECT grid_export('points', '$path', 'osm')",          'no column to give osm records' ],
    [ "SELECT grid_export('roads', '$path', 'shp')",           'unknown shape' ],
    [ "SELECT grid_export('roads', '$path/a/b')",              'could not create directory' ],
    [ q{SELECT grid_export('roads', 'base')},                  'not an absolute path' ],
    [ q{SELECT grid_export('roads', NULL)},                    'directory must not be null' ],
    [ "SELECT word_export('docs', '$path', 0)",                'between 1 and 1024' ],
    [ "SET ROLE reader; SELECT grid_export('roads', '$path')", 'pg_write_server_files' ],
    [ "SET ROLE reader; SELECT word_export('docs', '$path')",  'pg_write_server_files' ],
    [ "SET ROLE writer; SELECT grid_export('roads', '$path')", 'permission denied for grid' ],
    [ "SET ROLE writer; SELECT word_export('docs', '$path')",  'permission denied for word' ],
  )
{
    my ( $command, $reason ) = @{$_};
    like( messages_of($command), qr/\Q$reason\E/x, "refused: $reason" );
}
ok( !-e $path, 'a failed export leaves nothing' );
is_deeply( files_in($taken), { 'part-00001' => 'mine' }, 'and overwrites nothing' );

sql('GRANT SELECT ON roads, docs TO writer');
is( sql("SET ROLE writer; SELECT grid_export('roads', '$path'), word_export('docs', '$path.words')"),
    '4|5', 'a reader of the source may export' );

$path = new_path();
sql(<<~"SQL");
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    SELECT count(*) FROM roads;
    \\! psql -X -d "@{[ $node->connstr('postgres') ]}" -c "DELETE FROM roads"
    SELECT grid_export('roads', '$path');
    SQL
is( sql("SELECT count(*) FROM roads; SELECT grid_import('$path', 'old'); SELECT count(*) FROM old"),
    "0\nold\n4", q{an export reads the transaction's snapshot} );

# In WIN1252 the euro sign sorts before U+00E9, and in UTF-8 after it.
$path = new_path();
sql(q{CREATE DATABASE western ENCODING 'WIN1252' TEMPLATE template0});
is( $node->safe_psql( 'western', <<~"SQL" ), 't', 'text comes back in another encoding' );
    CREATE EXTENSION gridindex CASCADE;
    CREATE TABLE t (id int PRIMARY KEY, name text, geom geometry);
    INSERT INTO t VALUES (1, chr(128) || ' ' || chr(233), 'POINT(1 1)');
    SELECT grid_partition('t', 1, 1), word_index('t', 'name', tokenizer => 'whitespace') \\gset
    SELECT grid_export('t', '$path', 'osm'), word_export('t', '$path.words') \\gset
    SELECT grid_import('$path', 'back', 'osm') \\gset
    SELECT name = tags ->> 'name' FROM t, back;
    SQL
is( files_in("$path.words")->{'part-r-00000'},
    "\xC3\xA9\t(1,1)\n\xE2\x82\xAC\t(1,1)\n",
    'and the files are UTF-8, in its order'
);

$path = folder_with( part => "POINT(1 1)\tplain\nPOINT(2 2)\t\xE4\xB8\xAD\n" );
like(
    ( $node->psql( 'western', "SELECT grid_import('$path', 'lacking', 'wkt')" ) )[2],
    qr/no[ ]equivalent.*line[ ]2[ ]of/sx,
    'a character that the database lacks is located'
);

done_testing();
