/*
 * kept_rows.h
 *		The copy of its source's shapes that a snapshot keeps for rechecks.
 */
#ifndef GRIDINDEX_KEPT_ROWS_H
#define GRIDINDEX_KEPT_ROWS_H

#include "words/index/index.h"

#define KEPT_ROWS_PART "rows"

extern char *kept_rows_columns(void);
extern Oid kept_rows_shape_type(const Derived *derived);
extern void kept_rows_set_shape_type(const Derived *derived, Oid type);
extern TableWriter *kept_rows_begin(const WordIndex *index);
extern void kept_rows_add(TableWriter *writer, const RowReader *reader,
						  TupleTableSlot *row);
extern bool kept_rows_intersect(const WordIndex *index, Datum doc,
								FmgrInfo *intersects, Datum window);

#endif
