#!/usr/bin/perl
# The examples of the manual run, and print what their page shows.
#
# A page's sql blocks run in order in one session, on the database that
# "make demo" leaves.  A block with no language straight after one is the end of
# its output.
use strict;
use warnings;

use Cwd qw(getcwd);
use GridTest qw(start_node can_make_tiles);
use PostgreSQL::Test::Utils;
use Test::More;

my $node  = start_node('jit = off');
my @pages = ( 'README.md', glob 'docs/*.md' );

# Returns the page's examples, each with its line, its SQL and any output.
sub examples_of {
    my ($page) = @_;
    my $text = slurp_file($page);
    my @examples;

    while ( $text =~ /^[ ]*```sql\n (.*?) ^[ ]*```(?=\n) (?: \s*^```\n (.*?) ^``` )?/xmsg ) {
        my %example = ( sql => $1, output => $2 );

        $example{line} = 1 + substr( $text, 0, $-[0] ) =~ tr/\n//;
        push @examples, \%example;
    }
    return @examples;
}

sub trim_lines {
    my ($text) = @_;

    return $text =~ s/^\(\d+ rows?\)$//mgr =~ s/ +$//mgr =~ s/\s+\z//r;
}

# Runs a script as a reader's psql would, and returns its output and its errors.
sub run_script {
    my ( $database, $script ) = @_;
    my ( undef, $output, $errors ) = $node->psql(
        $database, "SET client_min_messages = warning;\n$script",
        extra_params => [ '--pset=format=aligned', '--pset=tuples_only=off' ]
    );

    return ( $output, $errors );
}

sub check_page {
    my ( $page, $template ) = @_;
    my @examples = grep { $_->{sql} !~ /ST_AsMVT/ || can_make_tiles( $node, $template ) } examples_of($page)
      or return;
    my $folder = PostgreSQL::Test::Utils::tempdir();

    # Files that an example writes must not outlive the test.
    my $script = join q{}, "\\cd '$folder'\n", map { $_->{sql} =~ s{/tmp/}{$folder/}gr . "\\echo <end>\n" } @examples;

    $node->safe_psql( 'postgres', "CREATE DATABASE page TEMPLATE $template" );
    my ( $output, $errors ) = run_script( 'page', $script );
    $node->safe_psql( 'postgres', 'DROP DATABASE page' );

    my @outputs = split /^<end>$/m, "$output\n", -1;
    pop @outputs;
    is( $errors, q{}, "$page gives no error or warning" );
    for my $example (@examples) {
        my $name   = "$page:$example->{line}";
        my $actual = shift @outputs;

        ok( defined $actual, "$name runs" ) or last;
        next if !defined $example->{output};

        my $shown = "\n" . trim_lines( $example->{output} );
        is( substr( "\n" . trim_lines($actual), -length $shown ), $shown, "$name prints what it shows" );
    }
    return;
}

# GitHub's names for the headings of a page.
sub anchors_of {
    my ($page) = @_;

    return map { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } slurp_file($page) =~ /^#+ (.*)/mg;
}

sub broken_links {
    my ($page) = @_;
    my $folder = $page =~ s{[^/]*\z}{}r;

    return grep {
        my ( $file, $anchor ) = split /#/;
        my $target = $file eq q{} ? $page : "$folder$file";

        !-e $target || ( defined $anchor && !grep { $_ eq $anchor } anchors_of($target) );
    } grep { !m{^https?:|LICENSE|\.\./(?:src|bench)/} } slurp_file($page) =~ /\]\((.*?)\)/g;
}

for my $template ( [ loaded => 'load.sql' ], [ demo => 'demo.sql' ] ) {
    my ( $database, $file ) = @$template;

    $node->safe_psql( 'postgres', "CREATE DATABASE $database TEMPLATE postgres" );
    $node->safe_psql( $database,  "\\cd '@{[ getcwd() ]}/demo'\n\\i $file" );
}

check_page( 'README.md', 'loaded' );
for my $page (@pages) {
    check_page( $page, 'demo' );
    is_deeply( [ broken_links($page) ], [], "the links of $page lead somewhere" );
}

my $readme = slurp_file('README.md');
is_deeply( [ grep { $readme !~ /^\| \[.*\]\(\Q$_\E\)/m } glob 'docs/*.md' ], [], 'the README lists every page' );

my $reference = slurp_file('docs/reference.md');
my @names     = split /\n/, $node->safe_psql( 'postgres', <<~'SQL' );
    SELECT DISTINCT unnest(proname::text || proargnames) FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace AND probin LIKE '%gridindex'
    SQL
cmp_ok( scalar @names, '>', 0, 'the extension has functions' );
is_deeply( [ grep { $reference !~ /\b$_\b/ } @names ], [], 'the reference names every function and argument' );

done_testing();
