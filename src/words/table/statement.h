/*
 * statement.h
 *		Finding the running statement that a function is called from.
 */
#ifndef GRIDINDEX_WORDS_STATEMENT_H
#define GRIDINDEX_WORDS_STATEMENT_H

#include "lib/ilist.h"
#include "nodes/execnodes.h"

#include "words/table/call.h"

/* The document that a WordRank returned last. */
typedef struct CurrentHit
{
	SearchCall call;
	DocType *doc_type;
	SearchHit hit;
} CurrentHit;

typedef struct RunningStatement
{
	dlist_node link;
	MemoryContextCallback forget;
	EState *estate;
	const CurrentHit *current; /* NULL if there is none */
} RunningStatement;

extern void statement_init(void);
extern RunningStatement *statement_owning(MemoryContext context);

#endif
