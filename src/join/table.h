/*
 * table.h
 *		The inner rows that a join holds in memory.
 */
#ifndef GRIDINDEX_JOIN_TABLE_H
#define GRIDINDEX_JOIN_TABLE_H

#include "join/box_index.h"
#include "join/side.h"

#define MAX_TABLE_ROWS (1 << 30)

typedef struct JoinTable
{
	ShapeMemory memory; /* its context holds everything here */
	Size used;			/* as table_footprint() counts it */
	uint32 count;
	uint32 capacity;
	Shape *shapes; /* each value is that of a PackedRow */
	FloatBox *boxes;
	BoxIndex *index;

	char *chunk;
	Size chunk_free;
} JoinTable;

extern Size table_footprint(const Side *inner, Size packed_size);
extern JoinTable *table_create(void);
extern void table_add(JoinTable *table, const Side *inner, Size packed_size);
extern void table_index(JoinTable *table, Size memory);
extern void table_free(JoinTable *table);

static inline const PackedRow *
table_row(const JoinTable *table, uint32 id)
{
	return (const PackedRow *) DatumGetPointer(table->shapes[id].value) - 1;
}

#endif
