/*
 * window_test.h
 *		Deciding a window's condition for a row without PostGIS.
 */
#ifndef GRIDINDEX_PLANNER_WINDOW_TEST_H
#define GRIDINDEX_PLANNER_WINDOW_TEST_H

#include "kernels/kernels.h"
#include "planner/box_search.h"

typedef struct WindowTest
{
	/* The caller sets these once. */
	const PredicateInfo *predicate;
	bool row_is_left;
	bool rows_are_points;
	ShapeMemory row_memory; /* which it resets after each row */

	/* The current window */
	bool uses_kernel;
	JoinShape shape;
	FloatBox box;
	double distance;
	ShapeMemory memory;
} WindowTest;

extern bool find_interior(Datum window, int32 srid, double drift,
						  Rect *interior);
extern void window_test_prepare(WindowTest *test, Datum shape, double distance);
extern SureArea window_test_sure_area(const WindowTest *test, Datum shape,
									  int32 srid, double drift);
extern Verdict window_test_decide(WindowTest *test, Datum row);

#endif
