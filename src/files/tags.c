/*
 * tags.c
 *		Reading the tags of an OSM record as jsonb.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "files/record_parser.h"

typedef struct OsmTag
{
	char *key;
	char *value;
	int position;
} OsmTag;

/*
 * Find the end of a tag's value.  Other programs do not escape its commas, so
 * only ",key#" ends it.
 */
static const char *
end_of_value(const char *value, const char *end)
{
	const char *comma = NULL;

	for (; value < end; value++)
	{
		if (*value == ',')
			comma = value;
		else if (*value == '#' && comma)
			return comma;
	}
	return end;
}

/* By key, and equal keys in the order of the line. */
static int
compare_tags(const ListCell *a, const ListCell *b)
{
	const OsmTag *left = lfirst(a);
	const OsmTag *right = lfirst(b);
	int order = strcmp(left->key, right->key);

	return order != 0 ? order : left->position - right->position;
}

static void
push_string(JsonbParseState **state, JsonbIteratorToken token, char *string)
{
	JsonbValue value = {.type = jbvString};

	value.val.string.val = string;
	value.val.string.len = (int) strlen(string);
	pushJsonbValue(state, token, &value);
}

/*
 * Make a jsonb object of tags.  A key with different values gets an array of
 * them, so that none is lost.
 */
static Datum
tags_object(List *tags)
{
	JsonbParseState *state = NULL;

	list_sort(tags, compare_tags);
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int start = 0, end = 0; start < list_length(tags); start = end)
	{
		const OsmTag *first = list_nth(tags, start);
		bool values_differ = false;

		while (++end < list_length(tags))
		{
			const OsmTag *next = list_nth(tags, end);

			if (strcmp(next->key, first->key) != 0)
				break;
			values_differ |= strcmp(next->value, first->value) != 0;
		}
		push_string(&state, WJB_KEY, first->key);
		if (!values_differ)
		{
			push_string(&state, WJB_VALUE, first->value);
			continue;
		}
		pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
		for (int i = start; i < end; i++)
			push_string(&state, WJB_ELEM,
						((OsmTag *) list_nth(tags, i))->value);
		pushJsonbValue(&state, WJB_END_ARRAY, NULL);
	}
	return JsonbPGetDatum(
		JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

/*
 * Parse a field of tags, which may be empty, into the current memory context.
 */
Datum
tags_parse(const Line *line, const char *next)
{
	const char *end = next + strlen(next);
	List *tags = NIL;

	if (next < end && (*next++ != '[' || *--end != ']'))
		lines_reject(line, "expected tags as [key#value,key#value]", NULL);
	while (next < end)
	{
		const char *mark = next + strcspn(next, "#");
		const char *value_end;
		OsmTag *tag = palloc(sizeof(OsmTag));

		if (mark >= end)
			lines_reject(line, "expected tags as [key#value,key#value]", NULL);
		value_end = end_of_value(mark + 1, end);
		*tag =
			(OsmTag){format_get_text(next, mark),
					 format_get_text(mark + 1, value_end), list_length(tags)};
		tags = lappend(tags, tag);
		next = value_end + 1;
	}
	return tags_object(tags);
}
