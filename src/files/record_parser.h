/*
 * record_parser.h
 *		From the fields of a record to its values.
 */
#ifndef GRIDINDEX_RECORD_PARSER_H
#define GRIDINDEX_RECORD_PARSER_H

#include "files/dialect.h"
#include "geometry/geom.h"

/* Valid until the next record is parsed. */
typedef struct PartRecord
{
	int64 id; /* osm only */
	bool has_geom;
	Geom geom;
	Datum tags; /* osm only */
	NullableDatum extra;
} PartRecord;

typedef struct RecordParser RecordParser;

/* record_parser.c */
extern RecordParser *record_parser_create(int32 srid);
extern void record_parse(RecordParser *parser, const Dialect *dialect,
						 const Line *line, const Fields *fields,
						 PartRecord *record);

/* tags.c */
extern Datum tags_parse(const Line *line, const char *next);

#endif
