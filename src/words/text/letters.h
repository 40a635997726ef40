/*
 * letters.h
 *		The characters of words, and what they are without their accents.
 */
#ifndef GRIDINDEX_LETTERS_H
#define GRIDINDEX_LETTERS_H

#include "mb/pg_wchar.h"

/*
 * A character's bytes in the server's encoding, from the highest byte down and
 * filled up with zeroes.  Letters thus sort as the words of an index do.
 */
typedef uint32 Letter;

#define FIRST_WIDE_LETTER ((Letter) 0x80 << 24)
#define NO_LETTER PG_UINT32_MAX /* beyond all letters */

/* No character stands for more letters than "æ" does. */
#define MAX_BARE_LETTERS 2

/* A character that has an accent, or is one. */
typedef struct AccentedLetter
{
	Letter letter;
	int count; /* 0 for an accent on its own */
	Letter bare[MAX_BARE_LETTERS];
} AccentedLetter;

extern int letter_size(Letter letter);
extern int letter_write(Letter letter, char *out);
extern const AccentedLetter *accented_from(Letter letter);
extern char *without_accents(const char *word);

/*
 * Read the letter at *next, which is before "end", and move on.  In SQL_ASCII,
 * it may be no valid character, or be cut short.
 */
static inline Letter
letter_read(const char **next, const char *end)
{
	Letter letter = (Letter) (uint8) * (*next)++ << 24;

	if (letter >= FIRST_WIDE_LETTER)
	{
		int size = letter_size(letter);

		for (int i = 1; i < size && *next < end; i++)
			letter |= (Letter) (uint8) * (*next)++ << (24 - 8 * i);
	}
	return letter;
}

/* What a letter is without its accents, or NULL if it has none. */
static inline const AccentedLetter *
letter_accents(Letter letter)
{
	const AccentedLetter *found =
		letter < FIRST_WIDE_LETTER ? NULL : accented_from(letter);

	return found && found->letter == letter ? found : NULL;
}

#endif
