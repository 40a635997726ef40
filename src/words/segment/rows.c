/*
 * rows.c
 *		The stored form of a row's entry and of a box.
 *
 * A row entry is the same in a segment and in the pending table:
 *
 *   +-----------------+--------------------+---------+---------+-----------+
 *   | length * 3 plus | passages * 2, plus | first   | row key | 0, 2 or 4 |
 *   | the kind of box | 1 if the first     | passage |         | floats    |
 *   |                 | follows            |         |         |           |
 *   | varint          | varint             | varint  | fixed64 | fixed32   |
 *   +-----------------+--------------------+---------+---------+-----------+
 *
 * The length is in words.  The first passage is left out if it is 0.  The
 * floats are xmin, ymin, xmax and ymax, of which a point's box needs only the
 * first two.
 */
#include "postgres.h"

#include "words/segment/rows.h"

enum
{
	NO_BOX,
	POINT_BOX, /* one float step wide and high */
	FULL_BOX,
	BOX_KINDS
};

/*
 * The least float that is greater than a value, even if the value is a float
 * itself.  Stored boxes and row keys depend on this, so float_at_or_above()
 * cannot stand in for it.
 */
static float
float_above(double value)
{
	return nextafterf(float_at_or_below(value), INFINITY);
}

/* The box of floats that is stored for an exact box, and contains it. */
Rect
row_box_around(const Rect *box)
{
	return (Rect){float_at_or_below(box->xmin), float_at_or_below(box->ymin),
				  float_above(box->xmax), float_above(box->ymax)};
}

static void
append_float(StringInfo buffer, double value)
{
	float narrow = (float) value;
	uint32 bits;

	memcpy(&bits, &narrow, sizeof(bits));
	bytes_append_fixed32(buffer, bits);
}

static double
read_float(ByteReader *reader)
{
	uint32 bits = bytes_read_fixed32(reader);
	float value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

/* Append the four floats of a box from row_box_around(). */
void
row_box_append(StringInfo buffer, const Rect *box)
{
	append_float(buffer, box->xmin);
	append_float(buffer, box->ymin);
	append_float(buffer, box->xmax);
	append_float(buffer, box->ymax);
}

static Rect
read_box(ByteReader *reader, int kind)
{
	Rect box = EMPTY_RECT;

	if (kind == NO_BOX)
		return box;
	box.xmin = read_float(reader);
	box.ymin = read_float(reader);
	box.xmax = kind == FULL_BOX ? read_float(reader) : float_above(box.xmin);
	box.ymax = kind == FULL_BOX ? read_float(reader) : float_above(box.ymin);
	return box;
}

/* Read what row_box_append() wrote. */
Rect
row_box_read(ByteReader *reader)
{
	return read_box(reader, FULL_BOX);
}

static int
kind_of_box(const Rect *box)
{
	if (rect_is_empty(box))
		return NO_BOX;
	return box->xmax == float_above(box->xmin) &&
				   box->ymax == float_above(box->ymin)
			   ? POINT_BOX
			   : FULL_BOX;
}

/* Append a row's entry, whose box is empty or from row_box_around(). */
void
row_entry_append(StringInfo buffer, const RowEntry *row)
{
	int kind = kind_of_box(&row->box);

	bytes_append_varint(buffer, (uint64) row->length * BOX_KINDS + kind);
	bytes_append_varint(buffer,
						(uint64) row->passages << 1 | (row->first_passage > 0));
	if (row->first_passage > 0)
		bytes_append_varint(buffer, row->first_passage);
	bytes_append_fixed64(buffer, row->key);
	if (kind == FULL_BOX)
		row_box_append(buffer, &row->box);
	else if (kind == POINT_BOX)
	{
		append_float(buffer, row->box.xmin);
		append_float(buffer, row->box.ymin);
	}
}

/* Read a row's entry. */
RowEntry
row_entry_read(ByteReader *reader)
{
	uint64 head = bytes_read_varint(reader);
	uint64 passages = bytes_read_varint(reader);
	RowEntry row = {.length = (uint32) (head / BOX_KINDS),
					.passages = (uint32) (passages >> 1)};

	if (passages & 1)
		row.first_passage = bytes_read_bounded(reader, PG_UINT32_MAX);
	row.key = bytes_read_fixed64(reader);
	row.box = read_box(reader, (int) (head % BOX_KINDS));
	return row;
}
