/*
 * dialect.c
 *		Finding out how a file lays out its records.
 *
 * The file is read until its first record, or for points and rectangles until
 * a number shows the decimal mark.  Only a header moves a shape from the start
 * of the line, so that "lat,lon" is never taken for "x,y".
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "files/dialect.h"

/* How many lines that are not blank may come before the first record. */
#define MAX_PREAMBLE_LINES 50

#define GEOMETRY_NAMES                                                         \
	" wkt ewkt wkb ewkb geom geometry thegeom wkbgeometry wktgeom geomwkt "    \
	"geometrywkt shape geog geography way stastext stasewkt "

static const ShapeSpelling spellings[] = {
	[RECORD_WKT] = {"WKT", 1, {{FIELD_GEOMETRY, GEOMETRY_NAMES}}},
	[RECORD_POINT] = {"x,y",
					  2,
					  {{FIELD_NUMBER,
						" x lon lng long longitude decimallongitude easting "
						"east pointx xcoord coordx stx "},
					   {FIELD_NUMBER,
						" y lat latitude decimallatitude northing north "
						"pointy ycoord coordy sty "}}},
	[RECORD_RECT] =
		{"x1,y1,x2,y2",
		 4,
		 {{FIELD_NUMBER, " x1 xmin minx left west minlon lonmin stxmin "},
		  {FIELD_NUMBER, " y1 ymin miny bottom south minlat latmin stymin "},
		  {FIELD_NUMBER, " x2 xmax maxx right east maxlon lonmax stxmax "},
		  {FIELD_NUMBER, " y2 ymax maxy top north maxlat latmax stymax "}}},
	[RECORD_OSM] = {"id,WKT,tags",
					3,
					{{FIELD_ID, " id osmid fid gid "},
					 {FIELD_GEOMETRY, GEOMETRY_NAMES},
					 {FIELD_TAGS, " tags "}}},
};

/* What a line's field at some position is. */
FieldKind
dialect_field_kind(const Dialect *dialect, int position)
{
	for (int i = 0; i < dialect->spelling->count; i++)
	{
		if (dialect->positions[i] == position)
			return dialect->spelling->fields[i].kind;
	}
	return FIELD_OTHER;
}

static bool
has_numbers(const Dialect *dialect)
{
	return dialect->spelling->fields[0].kind == FIELD_NUMBER;
}

/* Is it hex WKB, or WKT with two numbers in a row?  It may still be invalid. */
static bool
resembles_geometry(const char *text)
{
	size_t length = strlen(text);

	if (*text == '0')
		return length > 16 && strspn(text, "0123456789ABCDEFabcdef") == length;
	if (length >= strlen(NO_GEOMETRY) &&
		strcmp(text + length - strlen(NO_GEOMETRY), NO_GEOMETRY) == 0)
		return true;
	for (text = strchr(text, '('); text && *text; text++)
	{
		if (isdigit((uint8) text[0]) && text[1] == ' ' &&
			strspn(text + 1 + strspn(text + 1, " "), "+-.0123456789") > 0)
			return true;
	}
	return false;
}

/* Does a line have numbers or a geometry where the dialect puts the shape? */
bool
dialect_holds_shape(const Dialect *dialect, const char *text)
{
	Fields fields = fields_split(dialect, text);

	for (int i = 0; i < dialect->spelling->count; i++)
	{
		FieldKind kind = dialect->spelling->fields[i].kind;
		char *field = field_at(&fields, dialect->positions[i]).text;
		double value;

		if (strcmp(field, NULL_FIELD) == 0)
			continue;
		if (kind == FIELD_NUMBER
				? number_read(field, 0, &value) == NUMBER_INVALID
				: kind == FIELD_GEOMETRY && !resembles_geometry(field))
			return false;
	}
	return true;
}

/* The separators to try.  Spaces part numbers, but they are within WKT. */
static const char *
separators_for(const Dialect *dialect)
{
	return has_numbers(dialect) ? FIELD_SEPARATORS " " : FIELD_SEPARATORS;
}

/* Is a line a record?  If so, settle the separator, unless any will do. */
static bool
take_first_record(Dialect *dialect, const char *text)
{
	Dialect trial = *dialect;

	if (!has_numbers(dialect))
		return dialect_holds_shape(dialect, text);
	for (const char *next = separators_for(dialect); *next; next++)
	{
		trial.separator = *next;
		if (dialect_holds_shape(&trial, text) &&
			fields_split(&trial, text).count > 1)
		{
			dialect->separator = *next;
			return true;
		}
	}
	return false;
}

/* Without case, punctuation or a unit in brackets, and between spaces. */
static char *
comparable_name(const char *name)
{
	StringInfoData plain;

	initStringInfo(&plain);
	appendStringInfoChar(&plain, ' ');
	for (; *name && *name != '(' && *name != '['; name++)
	{
		if (IS_HIGHBIT_SET(*name) || isalnum((uint8) *name))
			appendStringInfoChar(&plain, (char) pg_ascii_tolower(*name));
	}
	appendStringInfoChar(&plain, ' ');
	return plain.data;
}

/* The first of a header's fields that has one of some names, or -1. */
static int
position_named(const Fields *header, const char *names)
{
	for (int i = 0; i < header->count; i++)
	{
		if (strstr(names, comparable_name(header->items[i].text)))
			return i;
	}
	return -1;
}

/* Does a line name all the fields of the shape?  If so, go by it. */
static bool
take_header(Dialect *dialect, const char *text)
{
	const ShapeSpelling *spelling = dialect->spelling;
	Dialect best = {0};

	for (const char *next = separators_for(dialect); *next; next++)
	{
		Dialect trial = {.spelling = &(ShapeSpelling){0}, .separator = *next};
		Fields fields = fields_split(&trial, text);
		bool has_all = true;

		for (int i = 0; i < spelling->count; i++)
		{
			trial.positions[i] =
				position_named(&fields, spelling->fields[i].names);
			has_all &= trial.positions[i] >= 0;
		}
		trial.width = fields.count;
		if (has_all && trial.width > best.width &&
			(*next != ' ' || !best.width))
			best = trial;
	}
	if (best.width == 0)
		return false;
	memcpy(dialect->positions, best.positions, sizeof(best.positions));
	dialect->separator = (char) (best.width > 1 ? best.separator : 0);
	dialect->width = best.width;
	dialect->header = pstrdup(text);
	return true;
}

/* Could a line that holds no shape be a record with a mistake in it? */
static bool
may_be_record(const Dialect *dialect, const char *text)
{
	Fields fields = fields_split(dialect, text);

	if (is_comment(text))
		return false;
	if (resembles_geometry(text))
		return true;
	for (int i = 0; i < Min(dialect->spelling->count, 2); i++)
	{
		const char *field = field_at(&fields, i).text;

		if (isdigit((uint8) field[strspn(field, "+-.")]) ||
			(i == 0 && field_is_null(field_at(&fields, i))) ||
			(dialect->spelling->fields[i].kind == FIELD_GEOMETRY &&
			 strchr(field, '(')))
			return true;
	}
	return false;
}

/*
 * A header that we do not understand is passed over, unless it leaves doubt
 * about which numbers are the shape.
 */
static void
check_unknown_header(const Dialect *dialect, const Line *header,
					 const char *record)
{
	const ShapeSpelling *spelling = dialect->spelling;
	Fields names = fields_split(dialect, header->text);
	Fields values = fields_split(dialect, record);
	double value;
	bool is_doubtful = number_read(field_at(&values, spelling->count).text, 0,
								   &value) != NUMBER_INVALID;

	for (int i = 0; i < spelling->count; i++)
	{
		int position = position_named(&names, spelling->fields[i].names);

		is_doubtful |= position >= 0 && position != i;
	}
	if (has_numbers(dialect) && names.count == values.count && is_doubtful)
		lines_reject(header,
					 "the header does not say which fields are the shape",
					 psprintf("Name them %s.", spelling->pattern));
}

/*
 * Read up to the header or, without one, the first record, and leave that in
 * "line".  If neither is near the start, no line is passed over, so that the
 * first one gets the error.
 */
static bool
read_preamble(Dialect *dialect, LineReader *reader, Line *line)
{
	Line title = {0};
	bool has_bad_record = false;

	for (int count = 0; count < MAX_PREAMBLE_LINES && lines_next(reader, line);)
	{
		char *text = trim(pstrdup(line->text), " \t");

		if (fields_split(dialect, text).is_blank)
			continue;
		if (take_first_record(dialect, text))
		{
			if (title.text == NULL || has_bad_record)
				return true;
			check_unknown_header(dialect, &title, text);
			ereport(NOTICE,
					errmsg("taking the first %lld lines of \"%s\" for a header",
						   (long long) line->number - 1, line->path));
			dialect->first_line = line->number;
			return true;
		}
		if (take_header(dialect, trim(line->text, " ")))
		{
			dialect->first_line = line->number + 1;
			return true;
		}
		has_bad_record |= may_be_record(dialect, text);
		title = (Line){line->path, line->number, text};
		count++;
	}
	return false;
}

/* Take the decimal mark from a record's numbers, if they show it. */
static bool
take_decimal_mark(Dialect *dialect, const char *text)
{
	Fields fields = fields_split(dialect, text);

	for (int i = 0; i < dialect->spelling->count && !dialect->decimal_mark; i++)
	{
		Field field = field_at(&fields, dialect->positions[i]);
		double value;

		/* Whoever parts fields by commas has no points between thousands. */
		if (dialect->separator == ',' && !field.is_quoted &&
			strchr(field.text, '.') &&
			number_read(field.text, '.', &value) == NUMBER_VALID)
			dialect->decimal_mark = '.';
		else if (strpbrk(field.text, ".,"))
			dialect->decimal_mark = number_decimal_mark(field.text);
	}
	if (dialect->decimal_mark && !dialect->header)
		dialect->width = fields.count;
	return dialect->decimal_mark != 0;
}

/*
 * Look at a file of records of some shape.  The result is in the current memory
 * context.  A file that fits no dialect gets SpatialHadoop's.
 */
Dialect *
dialect_of_file(const char *path, int encoding, RecordShape shape)
{
	Dialect *dialect = palloc(sizeof(Dialect));
	LineReader *reader = lines_open(path, encoding);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex dialect", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Line line;
	bool has_line;

	*dialect = (Dialect){.shape = shape,
						 .spelling = &spellings[shape],
						 .positions = {0, 1, 2, 3},
						 .width = spellings[shape].count};
	has_line = read_preamble(dialect, reader, &line) && has_numbers(dialect);
	if (dialect->header)
		dialect->header = MemoryContextStrdup(caller, dialect->header);
	while (has_line && !take_decimal_mark(dialect, line.text))
	{
		MemoryContextReset(scratch);
		has_line = lines_next(reader, &line);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	lines_close(reader);
	return dialect;
}
