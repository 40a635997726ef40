# Folders of files for the tests of import and export.
package Folders;

use strict;
use warnings;

use Exporter 'import';
use File::Spec;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(new_path folder_with files_in);

my $root  = File::Spec->rel2abs( PostgreSQL::Test::Utils::tempdir() );
my $count = 0;

# An absolute path at which there is nothing yet.
sub new_path {
    return "$root/" . ++$count;
}

# Makes a folder from pairs of name and content, and returns its path.
sub folder_with {
    my (%files) = @_;
    my $path = new_path();

    mkdir $path or die "could not create $path: $!\n";
    append_to_file( "$path/$_", $files{$_} ) for keys %files;
    return $path;
}

# The reverse, as a reference to a hash.
sub files_in {
    my ($path) = @_;

    return { map { $_ => slurp_file("$path/$_") } grep { -f "$path/$_" } slurp_dir($path) };
}

1;
