/*
 * text.c
 *		The text form of a grid_layout.
 *
 *		SRID=4326;uniform 7x4 (0 0,70 40)
 *
 * Numbers are written with the fewest digits that read back exactly, whatever
 * extra_float_digits says.
 */
#include "postgres.h"

#include <ctype.h>

#include "common/shortest_dec.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"

#include "layout/layout.h"

#define MAX_SRID 999999

typedef struct Parser
{
	const char *input;
	const char *next;
} Parser;

static void
report_expected(const Parser *parser, const char *expected)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("invalid input syntax for type %s: \"%s\"", "grid_layout",
				   parser->input),
			errdetail("Expected %s at character %d.", expected,
					  (int) (parser->next - parser->input) + 1));
}

static void
skip_spaces(Parser *parser)
{
	while (isspace((unsigned char) *parser->next))
		parser->next++;
}

static void
expect(Parser *parser, const char *token)
{
	skip_spaces(parser);
	if (pg_strncasecmp(parser->next, token, strlen(token)) != 0)
		report_expected(parser, psprintf("\"%s\"", token));
	parser->next += strlen(token);
}

static int32
parse_integer(Parser *parser, int32 min, int32 max)
{
	char *end;
	long long value = strtoll(parser->next, &end, 10);

	if (end == parser->next || value < min || value > max)
		report_expected(parser, psprintf("an integer from %d to %d", min, max));
	parser->next = end;
	return (int32) value;
}

static double
parse_number(Parser *parser, double min)
{
	char *end;
	double value = strtod(parser->next, &end);

	if (end == parser->next || !isfinite(value))
		report_expected(parser, "a finite number");
	if (value < min)
		report_expected(parser, psprintf("a number of at least %s",
										 double_to_shortest_decimal(min)));
	parser->next = end;
	return value;
}

static LayoutMethod
parse_method(Parser *parser)
{
	LayoutMethod method = LAYOUT_UNIFORM;
	size_t length = 0;

	skip_spaces(parser);
	while (isalpha((unsigned char) parser->next[length]))
		length++;
	if (!layout_method_from_name(pnstrdup(parser->next, length), &method))
		report_expected(parser, "a method");
	parser->next += length;
	return method;
}

static Rect
parse_extent(Parser *parser)
{
	Rect extent;

	expect(parser, "(");
	extent.xmin = parse_number(parser, -INFINITY);
	extent.ymin = parse_number(parser, -INFINITY);
	expect(parser, ",");
	extent.xmax = parse_number(parser, extent.xmin);
	extent.ymax = parse_number(parser, extent.ymin);
	expect(parser, ")");
	return extent;
}

static Layout *
parse_layout(const char *input)
{
	Parser parser = {input, input};
	int32 srid;
	int32 columns;
	int32 rows;
	Rect extent;

	expect(&parser, "SRID=");
	srid = parse_integer(&parser, 0, MAX_SRID);
	expect(&parser, ";");
	parse_method(&parser);
	columns = parse_integer(&parser, 1, PG_INT32_MAX);
	expect(&parser, "x");
	rows = parse_integer(&parser, 1, PG_INT32_MAX);
	extent = parse_extent(&parser);

	skip_spaces(&parser);
	if (*parser.next != '\0')
		report_expected(&parser, "the end");
	return layout_uniform(srid, &extent, columns, rows);
}

char *
layout_to_text(const Layout *layout)
{
	return psprintf("SRID=%d;%s %dx%d (%s %s,%s %s)", layout->srid,
					layout_method_name(layout->method), layout->columns,
					layout->rows,
					double_to_shortest_decimal(layout->extent.xmin),
					double_to_shortest_decimal(layout->extent.ymin),
					double_to_shortest_decimal(layout->extent.xmax),
					double_to_shortest_decimal(layout->extent.ymax));
}

PG_FUNCTION_INFO_V1(grid_layout_in);
Datum
grid_layout_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(parse_layout(PG_GETARG_CSTRING(0)));
}

PG_FUNCTION_INFO_V1(grid_layout_out);
Datum
grid_layout_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(layout_to_text(PG_GETARG_LAYOUT(0)));
}

/* The text is exact, so it serves binary clients too. */
PG_FUNCTION_INFO_V1(grid_layout_recv);
Datum
grid_layout_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	PG_RETURN_POINTER(parse_layout(
		pq_getmsgtext(message, message->len - message->cursor, &length)));
}

PG_FUNCTION_INFO_V1(grid_layout_send);
Datum
grid_layout_send(PG_FUNCTION_ARGS)
{
	char *text = layout_to_text(PG_GETARG_LAYOUT(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, text, (int) strlen(text));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}
