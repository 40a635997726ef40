/*
 * lines.c
 *		Reading a text file line by line.
 *
 * As in Hadoop, a line ends at LF, CR or CRLF, or at the end of the file.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/namespace.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "files/lines.h"

#define CHUNK_BYTES (64 * 1024)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define QUOTED_BYTES 60

struct LineReader
{
	const char *path;
	int encoding;
	int file;
	int64 count;
	bool after_cr;
	StringInfoData text;
	const char *next; /* what is left of the chunk */
	char chunk[CHUNK_BYTES + 1];
};

/*
 * Append one character of UTF-8 in the server's encoding, or else one byte as
 * an escape.  Returns the number of bytes that were taken.
 */
static int
append_shown(StringInfo shown, const char *text)
{
	int length = pg_encoding_verifymbchar(
		PG_UTF8, text, (int) strnlen(text, MAX_MULTIBYTE_CHAR_LEN));
	int encoding = GetDatabaseEncoding();
	char converted[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];
	Oid conversion;

	if (length == 1
			? (*text >= ' ' || *text == '\t')
			: length > 1 && (encoding == PG_UTF8 || encoding == PG_SQL_ASCII))
	{
		appendBinaryStringInfo(shown, text, length);
		return length;
	}
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	if (length > 1 && OidIsValid(conversion) &&
		pg_do_encoding_conversion_buf(
			conversion, PG_UTF8, encoding, (uint8 *) unconstify(char *, text),
			length, (uint8 *) converted, sizeof(converted), true) == length)
	{
		appendStringInfoString(shown, converted);
		return length;
	}
	appendStringInfo(shown, "\\x%02X", (uint8) *text);
	return 1;
}

/*
 * Raise an error that names a line and quotes its start.  The hint may be NULL.
 * It does not return.
 */
void
lines_reject(const Line *line, const char *problem, const char *hint)
{
	StringInfoData start;

	initStringInfo(&start);
	for (int i = 0; i < QUOTED_BYTES && line->text[i];)
		i += append_shown(&start, line->text + i);
	ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("line %lld of \"%s\": %s", (long long) line->number,
				   line->path, problem),
			errdetail("The line starts with \"%s\".", start.data),
			hint ? errhint("%s", hint) : 0);
}

static void
report_binary(const char *path)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("file \"%s\" is binary, or is UTF-16 text", path),
		errhint("Decompress it, or save it as CSV in UTF-8. The parts of an "
				"rtree or r+tree index cannot be read."));
}

/* A link could lead out of the directory, and a pipe could block for ever. */
static int
open_plain_file(const char *path)
{
	struct stat status;
	int file;

	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a regular file", path),
				errdetail("Links and subdirectories are not followed."));
	file = OpenTransientFile(path, O_RDONLY | O_NOFOLLOW);
	if (file < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\": %m", path));
	return file;
}

/*
 * Open a file of text in that encoding, in the current memory context.  The
 * caller has checked that the user may read the server's files.
 */
LineReader *
lines_open(const char *path, int encoding)
{
	LineReader *reader = palloc0(sizeof(LineReader));

	reader->path = path;
	reader->encoding = encoding;
	reader->file = open_plain_file(path);
	reader->next = reader->chunk;
	initStringInfo(&reader->text);
	return reader;
}

/* Returns false at the end of the file. */
static bool
read_chunk(LineReader *reader)
{
	ssize_t size = read(reader->file, reader->chunk, (size_t) CHUNK_BYTES);

	CHECK_FOR_INTERRUPTS();
	if (size < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", reader->path));
	if (memchr(reader->chunk, '\0', size))
		report_binary(reader->path);
	reader->chunk[size] = '\0';
	reader->next = reader->chunk;
	return size > 0;
}

/* Gather the bytes of a line.  Returns false at the end of the file. */
static bool
read_line(LineReader *reader)
{
	resetStringInfo(&reader->text);
	while (*reader->next || read_chunk(reader))
	{
		size_t length;

		if (reader->after_cr && *reader->next == '\n')
			reader->next++;
		length = strcspn(reader->next, "\r\n");
		appendBinaryStringInfo(&reader->text, reader->next, (int) length);
		reader->next += length;
		reader->after_cr = *reader->next == '\r';
		if (*reader->next)
		{
			reader->next++;
			return true;
		}
	}
	return reader->text.len > 0;
}

/* Read the next line, which may be blank, or return false at the end. */
bool
lines_next(LineReader *reader, Line *line)
{
	int length;
	char *utf8;

	if (!read_line(reader))
		return false;
	*line = (Line){reader->path, ++reader->count, reader->text.data};

	/* On any line, since files get concatenated. */
	if (strncmp(line->text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		line->text += strlen(BYTE_ORDER_MARK);
	length = reader->text.len - (int) (line->text - reader->text.data);
	if (!pg_verify_mbstr(reader->encoding, line->text, length, true))
		lines_reject(
			line,
			psprintf("invalid %s", reader->encoding == PG_UTF8
									   ? "UTF-8"
									   : pg_encoding_to_char(reader->encoding)),
			"Pass the file's encoding, such as encoding => 'WIN1252'.");
	utf8 = (char *) pg_do_encoding_conversion((uint8 *) line->text, length,
											  reader->encoding, PG_UTF8);
	if (utf8 != line->text)
	{
		resetStringInfo(&reader->text);
		appendStringInfoString(&reader->text, utf8);
		line->text = reader->text.data;
		pfree(utf8);
	}
	return true;
}

/* Close the file, and free the reader. */
void
lines_close(LineReader *reader)
{
	CloseTransientFile(reader->file);
	pfree(reader->text.data);
	pfree(reader);
}

/* Cut some characters from both ends of a text, in place. */
char *
trim(char *text, const char *blanks)
{
	char *start = text + strspn(text, blanks);
	char *end = start + strlen(start);

	while (end > start && strchr(blanks, end[-1]))
		*--end = '\0';
	return start;
}
