#!/usr/bin/perl
# Words in databases that are not in UTF-8.
use strict;
use warnings;

use Digest::SHA qw(sha256_hex);
use GridTest    qw(start_node);
use Test::More;

my $node = start_node();

# This file and the client speak UTF-8; each database is named for its encoding.
local $ENV{PGCLIENTENCODING} = 'UTF8';
for my $encoding (qw(LATIN1 WIN1252 EUC_JP SQL_ASCII)) {
    $node->safe_psql( 'postgres',
        qq{CREATE DATABASE "$encoding" ENCODING '$encoding' TEMPLATE template0} );
    $node->safe_psql( $encoding, 'CREATE EXTENSION gridindex CASCADE' );
}

sub tokens_are {
    my ( $encoding, $arguments, $expected, $name ) = @_;
    my $words =
      $node->safe_psql( $encoding, "SELECT string_agg(w, '|') FROM word_tokens($arguments) w" );

    return is( $words, $expected, "$encoding: $name" );
}

sub abridged {
    my ( $start, $bytes ) = @_;

    return "$start#" . substr sha256_hex($bytes), 0, 32;
}

sub raw {
    my ($hex) = @_;

    return "convert_from('\\x$hex', getdatabaseencoding())";
}

tokens_are( 'LATIN1', q{'CAFÉ, Straße'}, 'café|strasse', 'folding' );
tokens_are( 'LATIN1', q{'5 µM'},         '5|µm',         'a folding that the encoding lacks' );
tokens_are( 'LATIN1', raw('41a0c9') . q{, 'whitespace'}, 'A|É', 'a no-break space' );
tokens_are( 'LATIN1', q{'The Cafés', 'unicode', 'english_stem'}, 'café',    'a dictionary' );
tokens_are( 'LATIN1', q{repeat('É', 1500)},                      'é' x 1500, 'a long word' );

is( $node->safe_psql( 'LATIN1', <<~'SQL' ), '254|255|256|257|3000', 'LATIN1: words of the greatest byte' );
    CREATE TABLE last AS SELECT id, repeat('ÿ', id) AS body FROM unnest('{254,255,256,257,3000}'::int[]) id;
    DO $$ BEGIN PERFORM word_index('last', 'body', 'id'); END $$;
    SELECT string_agg(doc::text, '|' ORDER BY id) FROM last, last_search(body);
    SQL

tokens_are( 'WIN1252', raw('4181c9'), 'a|é', 'a character that Unicode lacks' );

tokens_are( 'EUC_JP', q{'東京の天気、ＡＢＣ ｶﾀｶﾅ'}, '東京|の|天気|abc|カタカナ', 'breaks and folding' );
tokens_are( 'EUC_JP', q{repeat('東京、', 2000)}, join( '|', ('東京') x 2000 ), 'a long text' );
tokens_are( 'EUC_JP', q{repeat('東', 1200), 'whitespace'}, abridged( '東' x 1000, "\xc5\xec" x 1200 ), 'a long word' );

# An ideographic space is A1A1, and so are the bytes where the first two meet.
tokens_are( 'EUC_JP', raw('b0a1a1a2a1a141') . q{, 'whitespace'}, '亜、|A', 'a wide space' );

tokens_are( 'SQL_ASCII', q{'CAFÉ 北京'},         'café|北京', 'UTF-8' );
tokens_are( 'SQL_ASCII', raw('41e92042ff43e5'), 'a|b|c',   'invalid UTF-8' );
tokens_are( 'SQL_ASCII', q{'a' || repeat('é', 1200), 'whitespace'}, abridged( 'a' . 'é' x 999, 'a' . 'é' x 1200 ), 'a long word' );

# Accents, typos and marks go by characters, whatever their bytes are.
for my $case (
    [ 'LATIN1',    'Ærø, Zürich',  'aero zurihc', '[Ærø], [Zürich]' ],
    [ 'WIN1252',   'l’Œuvre, Škoda', 'oeuvre skod*', 'l’[Œuvre], [Škoda]' ],
    [ 'EUC_JP',    'Café、東京の天気', 'cafe 天',      '[Café]、東京の[天気]' ],
    [ 'SQL_ASCII', 'Łódź, 北京',     'lodz 京',      '[Łódź], [北京]' ]
  )
{
    my ( $encoding, $body, $query, $marked ) = @{$case};

    is( $node->safe_psql( $encoding, <<~"SQL" ), $marked, "$encoding: searching and highlighting" );
        CREATE TABLE names AS SELECT * FROM (VALUES (1, '$body'), (2, 'filler')) v (id, body);
        DO \$\$ BEGIN PERFORM word_index('names', 'body', 'id'); END \$\$;
        SELECT names_highlight(body, '$query', '[', ']', typos => 1)
        FROM names_search('$query', match => 'all', typos => 1) JOIN names ON id = doc;
        SQL
}

is( $node->safe_psql( 'SQL_ASCII', <<~'SQL' ), '1|2|3|4', 'SQL_ASCII: typos among invalid bytes' );
    CREATE TABLE broken AS
    SELECT id, convert_from(bytes, 'SQL_ASCII') AS body
    FROM unnest(ARRAY['abc\303', 'abc\303\251', 'abc\377', '\377abc', 'a\303', 'xy\342\202']::bytea[])
         WITH ORDINALITY u (bytes, id);
    DO $$ BEGIN PERFORM word_index('broken', 'body', 'id', tokenizer => 'whitespace'); END $$;
    SELECT string_agg(doc::text, '|' ORDER BY doc) FROM broken_search('abc', typos => 1);
    SQL

for my $case (
    [ 'LATIN1',    'café', 123_043_501 ],
    [ 'EUC_JP',    '索引',   98_758_794 ],
    [ 'SQL_ASCII', '北京',   4_230_951 ]
  )
{
    my ( $encoding, $word, $hash ) = @{$case};

    is( $node->safe_psql( $encoding, "SELECT word_partition('$word', 2147483647)" ),
        $hash, "$encoding: the partition comes from UTF-8" );
}

done_testing();
