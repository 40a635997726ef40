/*
 * format.h
 *		The names, numbers and escapes in Hadoop's files.
 *
 * SpatialHadoop keeps an index as a directory of UTF-8 text files:
 *
 *	_master.TYPE   a line for each part: id,x1,y1,x2,y2,records,bytes,file
 *	part-00001     a record on each line, for the shapes of one cell
 *	...
 *	_unplaced      our addition: records that belong to no cell
 *
 * TYPE says how the shapes were divided, and so whether one can be in several
 * parts; see listing.c.  The files do not say how a record is spelled, so the
 * user does:
 *
 *	wkt     geometry [TAB any text]
 *	point   x,y
 *	rect    x1,y1,x2,y2
 *	osm     id TAB geometry TAB [key#value,key#value]
 *
 * A geometry is WKT or hex WKB, perhaps in quotes.  The brackets round the tags
 * are part of the line.  An import also takes the variations in dialect.h.
 *
 * A word index is written as the output of a MapReduce job:
 *
 *	part-r-00000   a line for each of one reducer's words: word TAB postings
 *	...
 *	_SUCCESS       empty
 */
#ifndef GRIDINDEX_FORMAT_H
#define GRIDINDEX_FORMAT_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "geometry/rect.h"

/* Hadoop's jobs skip files whose names start with an underscore. */
#define MASTER_PREFIX "_master."
#define UNPLACED_FILE "_unplaced"	  /* rows that no rectangle can hold */
#define INCOMPLETE_FILE "_incomplete" /* there until an export ends */

/* Stands for a null geometry. */
#define NO_GEOMETRY "EMPTY"

/* What to escape in a tag, and in any other text. */
#define TAG_SEPARATORS "\t\n\r#,]"
#define LINE_SEPARATORS "\t\n\r"

/* How a part file spells a record.  SpatialHadoop calls this its shape. */
typedef enum RecordShape
{
	RECORD_WKT,
	RECORD_POINT,
	RECORD_RECT,
	RECORD_OSM
} RecordShape;

/* UNPLACED_FILE needs a spelling that can hold any geometry. */
static inline RecordShape
unplaced_shape(RecordShape shape)
{
	return shape == RECORD_OSM ? RECORD_OSM : RECORD_WKT;
}

extern char *required_text(FunctionCallInfo fcinfo, int position,
						   const char *argument);
extern char *path_argument(FunctionCallInfo fcinfo, int position, Oid role);
extern RecordShape shape_argument(FunctionCallInfo fcinfo, int position);

extern void format_put_double(StringInfo line, double value);
extern void format_put_rect(StringInfo line, const Rect *rect);
extern bool format_get_doubles(const char **cursor, double *values, int count);
extern bool format_get_integer(const char **cursor, int64 *value);

extern void format_put_text(StringInfo line, const text *value,
							const char *separators);
extern char *format_get_text(const char *start, const char *end);

#endif
