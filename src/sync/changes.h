/*
 * changes.h
 *		The row changes that a statement made to a source.
 */
#ifndef GRIDINDEX_CHANGES_H
#define GRIDINDEX_CHANGES_H

#include "executor/tuptable.h"

typedef struct ChangeLog ChangeLog;

/*
 * Deformed rows with the source's columns; NULL where the change has none.
 * They last until the next change is read.
 */
typedef struct RowChange
{
	TupleTableSlot *old_row;
	TupleTableSlot *new_row;
} RowChange;

/* For the kinds of Derived */

/* For capture.c */

extern ChangeLog *changes_create(Oid source);
extern bool changes_append(ChangeLog *log, Oid table, ItemPointer old_row,
						   ItemPointer new_row);
extern void changes_append_image(ChangeLog *log, Datum image, bool is_new);
extern int64 changes_length(const ChangeLog *log);
extern void changes_roll_back(ChangeLog *log, SubTransactionId aborted);
extern int64 changes_end_of_command(const ChangeLog *log, int64 start,
									CommandId *command);
extern void changes_select(ChangeLog *log, int64 start, int64 end);
extern void changes_rewind(ChangeLog *log);
extern TupleDesc changes_columns(const ChangeLog *log);
extern bool changes_next(ChangeLog *log, RowChange *change);
extern bool change_touches(const RowChange *change, AttrNumber column);
extern bool changes_add_rows(ChangeLog *log);
extern void changes_release(ChangeLog *log);
extern void changes_free(ChangeLog *log);

#endif
