/*
 * column_text.h
 *		The text that is indexed for a column's value.
 */
#ifndef GRIDINDEX_COLUMN_TEXT_H
#define GRIDINDEX_COLUMN_TEXT_H

typedef enum TextColumnKind
{
	TEXT_COLUMN_NONE, /* it cannot be indexed */
	TEXT_COLUMN_STRING,
	TEXT_COLUMN_ARRAY,
	TEXT_COLUMN_JSONB
} TextColumnKind;

extern TextColumnKind text_column_kind(Oid type);
extern text *column_text(TextColumnKind kind, Datum value);

#endif
