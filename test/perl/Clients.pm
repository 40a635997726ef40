# Running other people's programs against a test's server.
package Clients;

use strict;
use warnings;

use Exporter 'import';
use IPC::Run;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(python has_program has_module run_client);

my $home = PostgreSQL::Test::Utils::tempdir();

# Debian's packages serve the system's Python, which may not be the first in PATH.
sub python {
    return qw(/usr/bin/python3 -B);
}

sub has_program {
    my ($name) = @_;

    return scalar grep { -x "$_/$name" } split /:/, $ENV{PATH};
}

sub has_module {
    my ($name) = @_;
    my $output;

    return has_program('python3')
      && IPC::Run::run( [ python(), '-c', "import importlib.util as u; assert u.find_spec('$name')" ],
        \undef, \$output, \$output );
}

# Returns what a program prints, and in a list also its messages.  It must not fail.
sub run_client {
    my (@command) = @_;
    my ( $output, $errors );

    local @ENV{qw(QT_QPA_PLATFORM HOME XDG_RUNTIME_DIR)} = ( 'offscreen', $home, $home );
    IPC::Run::run( \@command, \undef, \$output, \$errors ) or die "@command failed: $errors";
    return wantarray ? ( $output, $errors ) : $output;
}

1;
