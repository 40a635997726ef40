#!/usr/bin/perl
# Damaged and random files are imported or refused, and do no other harm.
use strict;
use warnings;

use Folders  qw(folder_with);
use GridTest qw(start_node);
use Test::More;

my $node = start_node();
srand 20_130_803;

my %sample = (
    point => "1.5,2\n-3.0E-4,4\n",
    rect  => "1,2,3,4.5\n0,0,1.0E7,9\n",
    wkt   => "\"LINESTRING(0 0,9 9)\",x\n010100000000000000000010400000000000001040\n",
    osm   => "1\tPOINT(1 1)\t[a#b\\x2C,c#\\x00]\n2\tEMPTY\t\n",
);
my @pieces = ( split( //x, "\t\n\r,#[]()\"'\\ -.0E" ), qw(NaN \\x SRID= EMPTY), '9' x 20 );

# Mostly a few edits of a good text, since noise fails at its first byte.
sub damaged {
    my ($text) = @_;

    return join q{}, map { chr 1 + rand 255 } 0 .. rand 200 if rand() < 0.05;
    return substr $text, 0, rand length $text if rand() < 0.1;
    substr $text, rand length $text, rand 3, rand() < 0.2 ? chr rand 256 : $pieces[ rand @pieces ]
      for 0 .. rand 2;
    return $text;
}

$node->safe_psql( 'postgres', <<~'SQL' );
    CREATE FUNCTION attempt(path text, shape text) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM grid_import(path, 'got', shape);
        PERFORM max(got::text) FROM got;
        RAISE SQLSTATE 'UNDO0';
    EXCEPTION
        WHEN SQLSTATE 'UNDO0' THEN RETURN 'imported';
        WHEN bad_copy_file_format OR feature_not_supported OR undefined_file THEN RETURN 'refused';
    END $$
    SQL

for my $target ( 'master', sort keys %sample ) {
    my $shape = $target eq 'master' ? 'rect' : $target;
    my @paths;

    for ( 1 .. 300 ) {
        my %files = ( '_master.grid' => "1,0.0,0.0,5.0,5.0,2,20,a\n", a => $sample{$shape} );
        my $name  = $target eq 'master' ? '_master.grid' : 'a';

        $files{$name} = damaged( $files{$name} );
        push @paths, folder_with(%files);
    }
    my $list = join ',', map { "'$_'" } @paths;
    is( $node->safe_psql( 'postgres', <<~"SQL" ), "imported\nrefused", "random damage to $target" );
        SET client_min_messages = error;
        SELECT DISTINCT attempt(path, '$shape') FROM unnest(ARRAY[$list]) path ORDER BY 1
        SQL
}

done_testing();
