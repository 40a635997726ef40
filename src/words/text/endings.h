/*
 * endings.h
 *		Endings of words that stemmers take off.
 */
#ifndef GRIDINDEX_ENDINGS_H
#define GRIDINDEX_ENDINGS_H

#define MAX_ENDING_BYTES 40

/* It is in the server's encoding.  A NULL text ends a list. */
typedef struct Ending
{
	const char *text;
	const char *bare; /* without accents */
	int length;
	int bare_length;
	bool is_common; /* worth a try even if none of it has been typed */
	bool is_latin;
} Ending;

extern const Ending *endings_list(void);
extern const Ending *endings_accented(void);

#endif
