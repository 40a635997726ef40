#!/usr/bin/perl
# ALTER EXTENSION UPDATE from any version ends where a new installation does.
#
# To start a new version, keep the last release's script as
# sql/gridindex--OLD.sql and write sql/gridindex--OLD--NEW.sql.
use strict;
use warnings;

use GridTest qw(start_node);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;
use Workload qw(create_sources derive_all write_sources contents stays_current);

my $node     = start_node('jit = off');
my @versions = slurp_file('CHANGELOG.md') =~ /^## (\d\S*)/mg;
my $meta     = decode_json( slurp_file('META.json') );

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
        WHERE extname = 'gridindex' AND deptype = 'e' ORDER BY 1
        SQL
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

my $fresh = definitions('postgres');

for my $version (@versions) {
    my $database = "from_$version" =~ tr/./_/r;

    $node->safe_psql( 'postgres', "CREATE DATABASE $database" );
    $node->safe_psql( $database,  "CREATE EXTENSION gridindex VERSION '$version' CASCADE" );
    create_sources( $node, $database );
    derive_all( $node, $database );
    write_sources( $node, $database );

    my $contents = contents( $node, $database );

    $node->safe_psql( $database, 'ALTER EXTENSION gridindex UPDATE' );
    is_deeply( definitions($database), $fresh, "$version: the objects of a new installation" );
    is( contents( $node, $database ), $contents, "$version: the same rows" );
    stays_current( $node, $database, "updated from $version" );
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

done_testing();
