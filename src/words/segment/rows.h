/*
 * rows.h
 *		What the index stores about one row of the source.
 */
#ifndef GRIDINDEX_WORD_ROWS_H
#define GRIDINDEX_WORD_ROWS_H

#include "geometry/rect.h"
#include "words/segment/bytes.h"

/* What a segment knows of one row of the source. */
typedef struct RowEntry
{
	uint64 key;			  /* a hash of the document, the texts and the box */
	uint32 length;		  /* in words */
	uint32 first_passage; /* among its document's; see WordPosition */
	uint32 passages;
	Rect box; /* in floats, so a little wide; empty if there is none */
} RowEntry;

extern Rect row_box_around(const Rect *box);
extern void row_box_append(StringInfo buffer, const Rect *box);
extern void row_entry_append(StringInfo buffer, const RowEntry *row);
extern RowEntry row_entry_read(ByteReader *reader);
extern Rect row_box_read(ByteReader *reader);

#endif
