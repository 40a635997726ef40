/*
 * encoding.c
 *		Characters in the server's encoding, and their UTF-8 form.
 *
 * A character without a counterpart is never an error here, because it would
 * make a write to the source fail.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"

#include "words/text/encoding.h"

#define CONVERSION_BYTES 1024

/* Unicode's White_Space beyond ASCII.  Stored words depend on this list. */
static const pg_wchar wide_space_codes[] = {
	0x0085, 0x00A0, 0x1680, 0x2000, 0x2001, 0x2002, 0x2003,
	0x2004, 0x2005, 0x2006, 0x2007, 0x2008, 0x2009, 0x200A,
	0x2028, 0x2029, 0x202F, 0x205F, 0x3000};

/* Those of them that the server's encoding has. */
static struct
{
	bool ready;
	bool is_first_byte[256];
	int count;
	char bytes[lengthof(wide_space_codes)][MAX_MULTIBYTE_CHAR_LEN + 1];
} wide_spaces;

/* Appends as much as can be converted, and returns how many bytes that took. */
static int
convert(StringInfo out, const char *text, int length, bool to_utf8)
{
	static Oid procedures[2];
	Oid *procedure = &procedures[to_utf8];
	int from = to_utf8 ? GetDatabaseEncoding() : PG_UTF8;
	int to = to_utf8 ? PG_UTF8 : GetDatabaseEncoding();
	int done = 0;

	if (!OidIsValid(*procedure))
		*procedure = FindDefaultConversionProc(from, to);
	if (!OidIsValid(*procedure))
		return 0;

	while (done < length)
	{
		char converted[CONVERSION_BYTES];
		int taken = pg_do_encoding_conversion_buf(
			*procedure, from, to, (unsigned char *) text + done, length - done,
			(unsigned char *) converted, sizeof(converted), true);

		if (taken == 0)
			break;
		appendStringInfoString(out, converted);
		done += taken;
		CHECK_FOR_INTERRUPTS();
	}
	return done;
}

/*
 * Append text in the server's encoding to "out" as UTF-8.  A character that
 * Unicode lacks becomes a space.
 */
void
encoding_append_as_utf8(StringInfo out, const char *text, int length)
{
	const char *end = text + length;

	if (encoding_is_utf8())
	{
		appendBinaryStringInfo(out, text, length);
		return;
	}
	while ((text += convert(out, text, (int) (end - text), true)) < end)
	{
		appendStringInfoChar(out, ' ');
		text += encoding_step(text, end);
		CHECK_FOR_INTERRUPTS();
	}
}

/*
 * Append UTF-8 text to "out" in the server's encoding.  If that encoding lacks
 * one of the characters, append nothing and return false.
 */
bool
encoding_append_from_utf8(StringInfo out, const char *utf8, int length)
{
	int old_length = out->len;

	if (encoding_is_utf8())
		appendBinaryStringInfo(out, utf8, length);
	else if (convert(out, utf8, length, false) < length)
	{
		out->len = old_length;
		out->data[old_length] = '\0';
		return false;
	}
	return true;
}

/*
 * The number of bytes from "text", which must be before "end", to the next
 * place where a character may start.  In UTF-8 it is always 1: a search may try
 * every byte, since no character matches inside another.
 */
int
encoding_step(const char *text, const char *end)
{
	Assert(text < end);
	if (!IS_HIGHBIT_SET(*text) || encoding_is_utf8())
		return 1;

	int length = pg_encoding_mblen(GetDatabaseEncoding(), text);

	return (int) Min(length, end - text);
}

static void
load_wide_spaces(void)
{
	StringInfoData space;

	initStringInfo(&space);
	wide_spaces.count = 0;
	for (size_t i = 0; i < lengthof(wide_space_codes); i++)
	{
		unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN];

		unicode_to_utf8(wide_space_codes[i], utf8);
		resetStringInfo(&space);
		if (!encoding_append_from_utf8(&space, (char *) utf8,
									   pg_utf_mblen(utf8)))
			continue;
		strlcpy(wide_spaces.bytes[wide_spaces.count++], space.data,
				sizeof(wide_spaces.bytes[0]));
		wide_spaces.is_first_byte[(unsigned char) space.data[0]] = true;
	}
	pfree(space.data);
	wide_spaces.ready = true;
}

static int
wide_space_length(const char *text, const char *end)
{
	if (unlikely(!wide_spaces.ready))
		load_wide_spaces();
	if (!wide_spaces.is_first_byte[(unsigned char) *text])
		return 0;

	for (int i = 0; i < wide_spaces.count; i++)
	{
		const char *space = wide_spaces.bytes[i];
		int same = 0;

		while (space[same] && text + same < end && text[same] == space[same])
			same++;
		if (!space[same])
			return same;
	}
	return 0;
}

/* The bytes of the white space character at text, or 0 if it is none. */
static inline int
space_length(const char *text, const char *end)
{
	return IS_HIGHBIT_SET(*text) ? wide_space_length(text, end)
								 : encoding_is_ascii_space(*text);
}

/* The first character from "text" on that is not white space, or "end". */
const char *
encoding_skip_space(const char *text, const char *end)
{
	for (int length; text < end && (length = space_length(text, end)) > 0;)
		text += length;
	return text;
}

/* The first white space character from "text" on, or "end". */
const char *
encoding_find_space(const char *text, const char *end)
{
	for (;;)
	{
		/* Pass over the visible characters of ASCII. */
		while (text < end && (int8) *text > ' ')
			text++;
		if (text == end || space_length(text, end) > 0)
			break;
		text += encoding_step(text, end);
	}
	return text;
}
