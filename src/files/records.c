/*
 * records.c
 *		Finding the records among the lines of a file.
 *
 * A record is one line, unless a quoted field goes on in the next.  Text that
 * only starts with a quote must not swallow the records after it, so where such
 * text is usual, a line that holds a shape starts a new one.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "files/records.h"

typedef struct RecordReader
{
	const Dialect *dialect;
	LineReader *lines;
	Line ahead; /* a line that was read too early, if it has a text */
} RecordReader;

static bool
starts_with_shape(const Dialect *dialect)
{
	return dialect_field_kind(dialect, 0) != FIELD_OTHER;
}

/* Is it a comment, or the header again, as in files that were concatenated? */
static bool
is_remark(const Dialect *dialect, const char *text)
{
	return (is_comment(text) && starts_with_shape(dialect)) ||
		   (dialect->header && strcmp(text, dialect->header) == 0);
}

/*
 * Must a quote that opens a field close it too?  It need not in the files of
 * Hadoop and of COPY's text format, which quote nothing.
 */
static bool
has_strict_quotes(const Dialect *dialect)
{
	return !strchr("\t ", dialect->separator);
}

/* Add the lines over which a record's open quote goes on, if there are any. */
static void
continue_record(RecordReader *reader, Line *line, Fields *fields)
{
	const Dialect *dialect = reader->dialect;
	StringInfoData record;
	bool has_text = false;
	Line next;

	initStringInfo(&record);
	appendStringInfoString(&record, line->text);
	line->text = pstrdup(line->text);
	while (lines_next(reader->lines, &next))
	{
		if (!has_strict_quotes(dialect) &&
			dialect_holds_shape(dialect, next.text) &&
			(starts_with_shape(dialect) || !strchr(next.text, '"')))
		{
			reader->ahead = next;
			break;
		}
		appendStringInfo(&record, "\n%s", next.text);
		has_text |= *next.text != '\0';
		if (strchr(next.text, '"'))
		{
			Fields longer = fields_split(dialect, record.data);

			if (longer.has_open_quote)
				continue;
			if (longer.has_stray_quote)
				break;
			line->text = record.data;
			*fields = longer;
			return;
		}
	}
	if (has_text)
		lines_reject(line, "the quote is not closed", NULL);
}

/*
 * Visit the records of a file, and return how many there were.  The visitor
 * runs in a memory context that is reset after each.
 */
int64
records_visit(const char *path, int encoding, const Dialect *dialect,
			  RecordVisitor visit, void *arg)
{
	RecordReader reader = {.dialect = dialect,
						   .lines = lines_open(path, encoding)};
	MemoryContext record_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex record", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(record_context);
	int64 count = 0;
	Line line;

	while (reader.ahead.text || lines_next(reader.lines, &line))
	{
		Fields fields;

		if (reader.ahead.text)
			line = reader.ahead;
		reader.ahead.text = NULL;
		line.text = trim(line.text, dialect->keeps_tabs ? " " : " \t");
		fields = fields_split(dialect, line.text);
		if (line.number >= dialect->first_line && !fields.is_blank &&
			!is_remark(dialect, line.text))
		{
			if (fields.has_open_quote)
				continue_record(&reader, &line, &fields);
			visit(&line, &fields, arg);
			count++;
		}
		MemoryContextReset(record_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(record_context);
	lines_close(reader.lines);
	return count;
}
