/*
 * stock.h
 *		Comparing a source after a command with what it was before.
 */
#ifndef GRIDINDEX_SYNC_STOCK_H
#define GRIDINDEX_SYNC_STOCK_H

#include "sync/rebuild.h"

/* A Derived and its source, as they were when a command began. */
typedef struct Stock
{
	Derived *derived; /* a private copy */
	bool was_stale;
	bool was_defined; /* it had its definition */
	char *source_name;
	Oid source_schema;
	List *columns; /* names by attribute number; NULL where one was dropped */

	/* These are set only if the command may change columns or partitions. */
	List *tables;	 /* the source and its partitions, ascending */
	List *generated; /* the Derived's relations */

	/* These are set only if the command may drop the source. */
	char *sql_name;
	char *creation_call;
} Stock;

extern bool stocks_include(List *stocks, const Derived *derived);
extern List *stock_take(List *stocks, const Derived *derived,
						bool is_structural);
extern void stock_follow(const Stock *stock, SourceChange change,
						 List *defaulted);

#endif
