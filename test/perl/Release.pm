# What must hold in a database made by the scripts in test/releases/0.1.0.
#
# The checks use only the documented interface, so they outlast any change to
# what is stored.  Each compares a generated object with a query on its source,
# written so that no index or grid can answer it.
package Release;

use strict;
use warnings;

use Exporter 'import';
use Workload qw(unequal);

our @EXPORT_OK = qw(table_checks object_checks health_checks conversion_checks failures);

my $WINDOW = 'ST_MakeEnvelope(0, 0, 15, 15, 4326)';
my $POINT  = 'ST_Point(9.3, 7.1, 4326)';

# The source of each grid.
my %GRIDS = ( quarters => 'places', map { $_ => $_ } qw(roads places keyless parted viewed materialized) );

# The source of each word index, and the words of one of its rows.
my %WORD_INDEXES = (
    places => [ places => q{word_tokens(note, 'whitespace')} ],
    stems  => [ places => q{word_tokens(note, dictionary => 'english_stem')} ],
    map { $_ => [ $_ => 'word_tokens(note)' ] } qw(roads keyless parted inplace viewed)
);

sub ids_in_window {
    my ($source) = @_;

    return "SELECT id FROM $source WHERE ST_Intersects(geom, $WINDOW) IS TRUE";
}

# The next four return pairs: a name, and [the oracle, the query that it judges].
sub nearest_queries {
    my ( $name, $source ) = @_;

    return "${name}_nearest" => [
        "(SELECT 0 + (geom <-> $POINT) FROM $source WHERE NOT ST_IsEmpty(geom) ORDER BY 1 LIMIT 9)",
        "SELECT geom <-> $POINT FROM ${name}_nearest($POINT, 9)"
    ];
}

sub grid_queries {
    my ( $name, $source ) = @_;
    my $layout = "(SELECT layout::grid_layout FROM first_layouts WHERE grid_name = 'public.$name')";
    my $copies = "$source, grid_assign($layout, geom) cell";

    return (
        nearest_queries( $name, $source ),
        "rows of ${name}_grid" => [ "SELECT s::text FROM $source s", "SELECT g::text FROM ${name}_grid g" ],
        "${name}_grid" => [ ids_in_window($source), "SELECT id FROM ${name}_grid WHERE ST_Intersects(geom, $WINDOW)" ],
        "${name}_cells"  => [ "SELECT id, cell FROM $copies", "SELECT id, cell_id FROM ${name}_cells" ],
        "${name}_master" => [
            "SELECT cell, count(*), count(*) FILTER (WHERE cell = grid_home($layout, geom)) FROM $copies GROUP BY 1",
            "SELECT cell_id, record_count, home_count FROM ${name}_master"
        ],
    );
}

sub conversion_queries {
    my ($table) = @_;

    return (
        nearest_queries( $table, $table ),
        "${table}_master" => [
            "SELECT tableoid::regclass::text, count(*) FROM $table GROUP BY 1",
            "SELECT partition_name::regclass::text, record_count FROM ${table}_master"
        ],
    );
}

sub word_queries {
    my ( $name, $source, $tokens ) = @_;
    my $postings = "SELECT word, id, count(*) AS tf FROM $source, $tokens word GROUP BY 1, 2";
    my $scores   = <<~"SQL";
        SELECT id, round(ln(1 + (n - df + 0.5) / (df + 0.5)) * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * len / avglen)), 6)
        FROM (SELECT *, count(*) OVER () AS n, count(tf) OVER () AS df, avg(len) OVER () AS avglen
              FROM (SELECT id, sum(tf) AS len, sum(tf) FILTER (WHERE word = 'road') AS tf
                    FROM ($postings) p GROUP BY 1) d) d
        WHERE tf > 0
        SQL
    my $search = "SELECT doc, round(score::numeric, 6) FROM ${name}_search";

    return (
        "${name}_postings" => [ $postings, "SELECT word, doc, count FROM ${name}_postings" ],
        "${name}_words"    => [
            "SELECT word, count(*), sum(tf), string_agg((id, tf)::text, '' ORDER BY id) FROM ($postings) p GROUP BY 1",
            "SELECT word, doc_count, total_count, postings FROM ${name}_words"
        ],
        "${name}_search"           => [ $scores, "$search('road', 100000)" ],
        "window in ${name}_search" =>
          [ "$scores AND id IN (${\ ids_in_window($source) })", "$search('road', 100000, $WINDOW)" ],
        "phrase in ${name}_search" => [
            "SELECT DISTINCT id FROM $source WHERE note LIKE '%wild horses%'",
            "SELECT doc FROM ${name}_search('\"wild horses\"', 100000)"
        ],
    );
}

# A check has a name, a role, a statement and the outcome that is right: "no rows"
# or a SQLSTATE.  An oracle without rows would prove nothing, so that fails too.
sub agreement {
    my ( $name, $role, $oracle, $query ) = @_;

    return [
        $name, $role,
        "WITH oracle AS ($oracle), answer AS ($query) SELECT FROM (${\ unequal( 'TABLE oracle', 'TABLE answer' ) }) d
         UNION ALL SELECT WHERE NOT EXISTS (TABLE oracle)",
        'no rows'
    ];
}

# The converted table and the grants, which must work whatever else does.
sub table_checks {
    return (
        agreement( 'window on inplace', 'reader', ids_in_window('inplace'),
            "SELECT id FROM inplace WHERE ST_Intersects(geom, $WINDOW)" ),
        [
            'primary key of inplace', 'keeper',
            'INSERT INTO inplace (id) SELECT id FROM inplace WHERE geom IS NOT NULL LIMIT 1 RETURNING id', '23505'
        ],
        [
            'unique key of inplace', 'keeper',
            'INSERT INTO inplace (id, note) SELECT -1, min(note) FROM inplace RETURNING id', '23505'
        ],
        agreement( 'grants', 'keeper', 'TABLE first_grants', 'TABLE grants' ),
    );
}

# The generated objects, the users' views on them, and who may read them.
sub object_checks {
    my %queries = (
        conversion_queries('inplace'),
        ( map { grid_queries( $_, $GRIDS{$_} ) } keys %GRIDS ),
        ( map { word_queries( $_, @{ $WORD_INDEXES{$_} } ) } keys %WORD_INDEXES ),
        layouts => [ 'TABLE first_layouts', 'TABLE layouts' ],
    );
    my @viewed = ( qw(inplace_master inplace_nearest), map { "roads_$_" } qw(grid cells master nearest words postings search) );
    my @closed = ( qw(places_grid places_cells places_master places_words places_postings), "places_search('road')" );

    return (
        ( map { agreement( $_,      'keeper', @{ $queries{$_} } ) } sort keys %queries ),
        ( map { agreement( "my_$_", 'keeper', $queries{$_}[0], "TABLE my_$_" ) } @viewed ),
        ( map { [ "reader of my_$_", 'reader', "SELECT WHERE NOT EXISTS (TABLE my_$_)", 'no rows' ] } @viewed ),
        ( map { [ "reader of $_",    'reader', "SELECT * FROM $_",                      '42501' ] } @closed ),
    );
}

# What the extension says of its objects: all are there, verify, and are live
# unless they are snapshots.
sub health_checks {
    my $listed = sub {
        return "SELECT 'public.' || name, name NOT IN ('viewed', 'materialized') FROM unnest('{${\ join ',', @_ }}'::text[]) name";
    };

    return (
        agreement( 'grid_tables', 'keeper', $listed->( 'inplace', keys %GRIDS ), 'SELECT grid_name, live FROM grid_tables' ),
        agreement( 'word_indexes', 'keeper', $listed->( keys %WORD_INDEXES ), 'SELECT index_name, live FROM word_indexes' ),
        map { [ $_, 'keeper', "SELECT * FROM $_", 'no rows' ] }
          ( map { "grid_verify('${_}_master')" } 'inplace', sort keys %GRIDS ),
        ( map { "word_verify('${_}_words')" } sort keys %WORD_INDEXES )
    );
}

# What a converted table of 0.1.0 gains.
sub conversion_checks {
    return (
        agreement( 'view of inplace', 'keeper', 'SELECT id, note FROM inplace', 'SELECT id, note FROM inplace_grid' ),
        agreement( 'keys of the cells', 'keeper', q{SELECT inhrelid FROM pg_inherits WHERE inhparent = 'inplace'::regclass},
            q{SELECT indrelid FROM pg_index WHERE indisunique AND indrelid::regclass::text ~ '^inplace_cell_'} ),
        agreement( 'lookups by key', 'keeper', 'SELECT id, note FROM inplace',
            'SELECT id, (SELECT note FROM inplace i WHERE i.id = o.id) FROM inplace o' ),
        agreement( 'cells of the keys', 'keeper', 'SELECT 1::bigint',
            q{SELECT count(*) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
              WHERE relname ~ '^inplace_.*_keys$' AND attname = 'gridindex_cell'} ),
    );
}

# Runs checks, and returns "name: outcome" for each whose outcome is not right.
sub failures {
    my ( $node, $database, @checks ) = @_;
    my $sql = <<~'SQL';
        CREATE FUNCTION pg_temp.outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
        DECLARE
          first record;
          total bigint;
        BEGIN
          EXECUTE statement INTO first;
          GET DIAGNOSTICS total = ROW_COUNT;
          RETURN CASE total WHEN 0 THEN 'no rows' ELSE 'wrong rows ' || first::text END;
        EXCEPTION WHEN OTHERS THEN
          RETURN SQLSTATE || ' ' || SQLERRM;
        END $$;
        SQL

    for my $check (@checks) {
        my ( $name, $role, $statement, $right ) = @$check;

        $sql .= "SET ROLE $role; SELECT \$q\$$name: \$q\$ || o FROM pg_temp.outcome(\$q\$$statement\$q\$) o
                 WHERE NOT starts_with(o, '$right');\n";
    }
    return grep { length } split /\n/, $node->safe_psql( $database, $sql );
}

1;
