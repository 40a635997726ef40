/*
 * window_test.c
 *		Deciding a window's condition for a row without PostGIS.
 *
 * The exact test is most of the time that a large window takes.  A row that
 * lies well inside a rectangle is settled by its box in the index, and its
 * shape is never read.  The kernels settle nearly all others.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "join/join.h"
#include "planner/window_test.h"

/* Far more than the tolerance within which PostGIS finds a point on an edge. */
#define EDGE_MARGIN 1e-9

/*
 * If the window is a rectangle in the SRID, find a box so far inside it that a
 * shape whose cached box is in there is itself strictly inside.
 */
bool
find_interior(Datum window, int32 srid, double drift, Rect *interior)
{
	const Rect floats = {-FLT_MAX, -FLT_MAX, FLT_MAX, FLT_MAX};
	Geom geom;
	Rect box;
	double margin;

	geom_open(&geom, window);
	if (geom.srid != srid || !geom_is_rectangle(&geom) ||
		!geom_box(&geom, &box) || !rect_contains(&floats, &box))
		return false;

	margin =
		EDGE_MARGIN + (drift + geom_drift(&geom, &box)) * (1 + FLT_EPSILON);

	/* The sides are floats, which PostGIS's outward rounding does not move. */
	*interior = (Rect){
		float_step_up(box.xmin + margin), float_step_up(box.ymin + margin),
		float_step_down(box.xmax - margin), float_step_down(box.ymax - margin)};
	return !rect_is_empty(interior);
}

/*
 * Take up a window that is not null.  What this keeps is in the current memory
 * context, which must last as long as the window does.
 */
void
window_test_prepare(WindowTest *test, Datum shape, double distance)
{
	test->distance = distance;
	test->memory = (ShapeMemory){.context = CurrentMemoryContext,
								 .spare = (Size) work_mem * 1024};

	/* PostGIS compares two boxes without expanding a toasted shape. */
	test->uses_kernel = enable_join_kernels &&
						!test->predicate->compares_boxes &&
						kernel_read_shape(&test->shape, &test->box, shape,
										  test->predicate, distance);
}

/*
 * Is the predicate true of every row in a rectangle's interior?  GEOS decides
 * these four by the boxes alone then, whatever the row's type or validity.
 */
static bool
holds_inside(const WindowTest *test)
{
	const PredicateInfo *predicate = test->predicate;

	return (test->row_is_left ? predicate->holds_for_left_inside
							  : predicate->holds_for_right_inside) &&
		   (test->rows_are_points || predicate->kernel == KERNEL_INTERSECTS ||
			predicate->kernel == KERNEL_CONTAINS ||
			predicate->kernel == KERNEL_COVERS ||
			predicate->kernel == KERNEL_WITHIN);
}

/*
 * Where a row needs no test against a window that has a box.  Every row must
 * have a box too, the given SRID, and at most the given drift.
 */
SureArea
window_test_sure_area(const WindowTest *test, Datum shape, int32 srid,
					  double drift)
{
	Geom geom;
	Rect box;

	if (!enable_join_kernels)
		return NO_SURE_AREA;
	if (test->predicate->kernel != KERNEL_BOXES_MEET)
		return holds_inside(test) && find_interior(shape, srid, drift, &box)
				   ? (SureArea){box, false}
				   : NO_SURE_AREA;
	geom_open(&geom, shape);
	if (geom.cached_box)
		return (SureArea){geom_cached_box(&geom), true};
	return geom_box(&geom, &box) ? (SureArea){box, true} : NO_SURE_AREA;
}

/* Test a row's shape, which is not null.  This raises no error of PostGIS's. */
Verdict
window_test_decide(WindowTest *test, Datum row)
{
	MemoryContext caller = MemoryContextSwitchTo(test->row_memory.context);
	JoinShape shape;
	FloatBox box;
	KernelOperand operands[] = {{&shape, &test->row_memory},
								{&test->shape, &test->memory}};
	Verdict verdict = VERDICT_ASK_POSTGIS;

	Assert(test->uses_kernel);
	if (kernel_read_shape(&shape, &box, row, test->predicate, 0) &&
		box.xmin <= test->box.xmax && test->box.xmin <= box.xmax &&
		box.ymin <= test->box.ymax && test->box.ymin <= box.ymax)
		verdict =
			kernel_decide(test->predicate->kernel, operands[!test->row_is_left],
						  operands[test->row_is_left], test->distance);
	MemoryContextSwitchTo(caller);
	return verdict;
}
