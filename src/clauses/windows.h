/*
 * windows.h
 *		Finding the windows that a query puts on a geometry column.
 */
#ifndef GRIDINDEX_WINDOWS_H
#define GRIDINDEX_WINDOWS_H

#include "nodes/parsenodes.h"

#include "geometry/window.h"

/*
 * A condition that only rows near a shape can meet.  Once the expressions have
 * values, window_value() turns them into a box.
 */
typedef struct Window
{
	Expr *shape;
	Expr *distance; /* may be NULL */
	int flags;		/* WINDOW_CHECKS_SRID and the like */
	Expr *clause;	/* the predicate that it comes from, if just one */
} Window;

extern Window *window_in_clause(Node *clause, int relid, AttrNumber column);
extern Expr *window_box_constant(const Rect *box, int32 srid);
extern List *window_find_fixed(Query *query, int relid, AttrNumber column);
extern List *window_find_among(List *clauses, int relid, AttrNumber column);
extern List *window_list_without_casts(List *windows);
extern bool window_narrowest_constant(List *windows, WindowBox *box);

#endif
