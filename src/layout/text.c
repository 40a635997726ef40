/*
 * text.c
 *		The text form of a grid_layout.
 *
 *	SRID=4326;uniform 7x4 (0 0,70 40)
 *	SRID=4326;kd (0 0,70 40) x=35(1,y=12.5(2,3))
 *
 * Dumps hold this form, and binary clients get it too.  The grammar is:
 *
 *	layout = "SRID=" integer ";" method [size] extent [tree]
 *	size   = columns "x" rows                only for uniform and str
 *	extent = "(" xmin ymin "," xmax ymax ")"
 *	tree   = cell id                         for all but uniform
 *	       | ("x" | "y") "=" number "(" low tree "," high tree ")"
 *
 * Case does not matter, nor do spaces between the tokens.  Cell ids count from
 * 1 in the order of the text.  Numbers are written with the fewest digits that
 * read back exactly, whatever extra_float_digits says.
 */
#include "postgres.h"

#include <ctype.h>

#include "common/shortest_dec.h"
#include "lib/stringinfo.h"
#include "libpq/pqformat.h"

#include "layout/tree.h"

#define MAX_SRID 999999

typedef struct LayoutParser
{
	const char *input;
	const char *next;
} LayoutParser;

static void
report_expected(const LayoutParser *parser, const char *expected)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("invalid input syntax for type %s: \"%s\"", "grid_layout",
				   parser->input),
			errdetail("Expected %s at character %d.", expected,
					  (int) (parser->next - parser->input) + 1));
}

static void
skip_spaces(LayoutParser *parser)
{
	while (isspace((unsigned char) *parser->next))
		parser->next++;
}

static void
expect(LayoutParser *parser, const char *token)
{
	skip_spaces(parser);
	if (pg_strncasecmp(parser->next, token, strlen(token)) != 0)
		report_expected(parser, psprintf("\"%s\"", token));
	parser->next += strlen(token);
}

static int32
parse_integer(LayoutParser *parser, int32 min, int32 max)
{
	char *end;
	long long value = strtoll(parser->next, &end, 10);

	if (end == parser->next || value < min || value > max)
		report_expected(parser, psprintf("an integer from %d to %d", min, max));
	parser->next = end;
	return (int32) value;
}

static double
parse_number(LayoutParser *parser, double min)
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
parse_method(LayoutParser *parser)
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
parse_extent(LayoutParser *parser)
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

/* Appends to an array of Cut, and returns the number of cells. */
static int32
parse_subtree(LayoutParser *parser, StringInfo cuts, Rect bounds,
			  int32 first_cell, int depth)
{
	int32 position = cuts->len / (int) sizeof(Cut);
	Cut cut = {0};
	int32 high_cells;
	char letter;

	skip_spaces(parser);
	letter = (char) pg_ascii_tolower(*parser->next);
	if ((letter != 'x' && letter != 'y') || depth == MAX_TREE_DEPTH)
	{
		char *end;

		if (strtoll(parser->next, &end, 10) != first_cell)
			report_expected(parser,
							psprintf(depth == MAX_TREE_DEPTH
										 ? "cell %d, as cuts nest no deeper,"
										 : "a cut or cell %d",
									 first_cell));
		parser->next = end;
		return 1;
	}

	parser->next++;
	expect(parser, "=");
	cut.axis = letter == 'x' ? AXIS_X : AXIS_Y;
	cut.at = parse_number(parser, -INFINITY);
	if (!cut_is_inside(&bounds, cut.axis, cut.at))
		report_expected(parser, "a cut within the bounds that it divides");
	appendBinaryStringInfo(cuts, (const char *) &cut, sizeof(Cut));

	expect(parser, "(");
	cut.low_cells =
		parse_subtree(parser, cuts, low_part(bounds, cut.axis, cut.at),
					  first_cell, depth + 1);
	expect(parser, ",");
	high_cells =
		parse_subtree(parser, cuts, high_part(bounds, cut.axis, cut.at),
					  first_cell + cut.low_cells, depth + 1);
	expect(parser, ")");
	((Cut *) cuts->data)[position] = cut;
	return cut.low_cells + high_cells;
}

static Layout *
parse_tree(LayoutParser *parser, const LayoutShape *shape, int32 srid,
		   Rect extent)
{
	StringInfoData cuts;
	int32 cells;

	initStringInfo(&cuts);
	cells = parse_subtree(parser, &cuts, extent, 1, 0);
	if (layout_has_columns(shape->method) && cells > layout_shape_cells(shape))
		report_expected(parser, "no more cells than columns times rows");
	return layout_create(shape, srid, &extent, (Cut *) cuts.data, cells - 1);
}

/* The inverse of layout_to_text(), which checks its input. */
Layout *
layout_from_text(const char *input)
{
	LayoutParser parser = {input, input};
	LayoutShape shape = {0};
	Layout *tree = NULL;
	int32 srid;
	Rect extent;

	expect(&parser, "SRID=");
	srid = parse_integer(&parser, 0, MAX_SRID);
	expect(&parser, ";");
	shape.method = parse_method(&parser);
	if (layout_has_columns(shape.method))
	{
		shape.columns = parse_integer(&parser, 1, PG_INT32_MAX);
		expect(&parser, "x");
		shape.rows = parse_integer(&parser, 1, PG_INT32_MAX);
	}
	extent = parse_extent(&parser);
	if (shape.method != LAYOUT_UNIFORM)
		tree = parse_tree(&parser, &shape, srid, extent);

	skip_spaces(&parser);
	if (*parser.next != '\0')
		report_expected(&parser, "the end");
	return tree ? tree
				: layout_uniform(srid, &extent, shape.columns, shape.rows);
}

static void
append_subtree(StringInfo text, Subtree tree)
{
	if (tree.cell_count == 1)
	{
		appendStringInfo(text, "%d", tree.first_cell);
		return;
	}
	appendStringInfo(text, "%c=%s(", tree.cut->axis == AXIS_X ? 'x' : 'y',
					 double_to_shortest_decimal(tree.cut->at));
	append_subtree(text, tree_low(tree));
	appendStringInfoChar(text, ',');
	append_subtree(text, tree_high(tree));
	appendStringInfoChar(text, ')');
}

/* The text form of a layout, in the current memory context. */
char *
layout_to_text(const Layout *layout)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "SRID=%d;%s", layout->srid,
					 layout_method_name(layout->method));
	if (layout_has_columns(layout->method))
		appendStringInfo(&text, " %dx%d", layout->columns, layout->rows);
	appendStringInfo(&text, " (%s %s,%s %s)",
					 double_to_shortest_decimal(layout->extent.xmin),
					 double_to_shortest_decimal(layout->extent.ymin),
					 double_to_shortest_decimal(layout->extent.xmax),
					 double_to_shortest_decimal(layout->extent.ymax));
	if (layout->method != LAYOUT_UNIFORM)
	{
		appendStringInfoChar(&text, ' ');
		append_subtree(&text, tree_root(layout));
	}
	return text.data;
}

/* The type's input function, which checks all that layout_is_valid() does. */
PG_FUNCTION_INFO_V1(grid_layout_in);
Datum
grid_layout_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(layout_from_text(PG_GETARG_CSTRING(0)));
}

/* The type's output function. */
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

	PG_RETURN_POINTER(layout_from_text(
		pq_getmsgtext(message, message->len - message->cursor, &length)));
}

/* The type's send function: the text again. */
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
