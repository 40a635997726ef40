/*
 * long_words.c
 *		Giving words of any length a form that fits the index.
 *
 * Words are keys of a B-tree, which limits their size.  A longer word is
 * abridged to its start and a digest of the whole, so that it still differs
 * from every other word:
 *
 *   +------------------------------+---+-------------------------------+
 *   | the whole characters within  | # | the first half of the word's  |
 *   | MAX_WHOLE_WORD_BYTES         |   | SHA-256, in hexadecimal       |
 *   +------------------------------+---+-------------------------------+
 */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "utils/builtins.h"

#include "words/text/encoding.h"
#include "words/text/long_words.h"

static void
write_digest(char *hex, const char *word, int length)
{
	pg_cryptohash_ctx *state = pg_cryptohash_create(PG_SHA256);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];

	if (pg_cryptohash_init(state) < 0 ||
		pg_cryptohash_update(state, (const uint8 *) word, length) < 0 ||
		pg_cryptohash_final(state, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash a word: %s", pg_cryptohash_error(state));
	pg_cryptohash_free(state);
	hex_encode((char *) digest, WORD_DIGEST_BYTES / 2, hex);
}

/*
 * Return the length that a word has in the index.  If it must be abridged for
 * that, *word is pointed to the buffer, which has room for MAX_WORD_BYTES.
 */
int
abridge_word(const char **word, int length, char *buffer)
{
	int kept;

	if (length <= MAX_FF_PREFIX_BYTES)
		return length;
	if (has_ff_prefix(*word, length))
		kept = MAX_FF_PREFIX_BYTES;
	else if (length > MAX_WHOLE_WORD_BYTES)
		kept = pg_encoding_mbcliplen(encoding_is_utf8() ? PG_UTF8
														: GetDatabaseEncoding(),
									 *word, length, MAX_WHOLE_WORD_BYTES);
	else
		return length;
	memcpy(buffer, *word, kept);
	buffer[kept] = '#';
	write_digest(buffer + kept + 1, *word, length);
	*word = buffer;
	return kept + 1 + WORD_DIGEST_BYTES;
}
