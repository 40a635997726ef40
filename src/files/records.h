/*
 * records.h
 *		Finding the records among the lines of a file.
 */
#ifndef GRIDINDEX_FILES_RECORDS_H
#define GRIDINDEX_FILES_RECORDS_H

#include "files/dialect.h"

/*
 * The line's text is the whole record, and its number that of its first line.
 */
typedef void (*RecordVisitor)(const Line *line, const Fields *fields,
							  void *arg);

extern int64 records_visit(const char *path, int encoding,
						   const Dialect *dialect, RecordVisitor visit,
						   void *arg);

#endif
