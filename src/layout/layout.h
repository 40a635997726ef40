/*
 * layout.h
 *		A tiling of the plane by half-open rectangles.
 */
#ifndef GRIDINDEX_LAYOUT_H
#define GRIDINDEX_LAYOUT_H

#include "fmgr.h"

#include "geometry/geom.h"
#include "layout/sample.h"

#define LAYOUT_VERSION 1

/* The cell of everything that has no usable box. */
#define BOXLESS_CELL 0

#define MAX_DEFAULT_CELLS 128

/*
 * All but the first are balanced, and kept as a tree of cuts.  The numbers are
 * stored.
 */
typedef enum LayoutMethod
{
	LAYOUT_UNIFORM, /* equal columns and rows */
	LAYOUT_STR,		/* Sort-Tile-Recursive: strips, each cut into cells */
	LAYOUT_KD,		/* a k-d tree */
	LAYOUT_QUAD		/* a quadtree */
} LayoutMethod;

/* A method and its size.  What the method does not take is 0. */
typedef struct LayoutShape
{
	LayoutMethod method;
	int32 columns;
	int32 rows;
	int32 cells;
} LayoutShape;

/* Is the size given as columns and rows, and not as a number of cells? */
static inline bool
layout_has_columns(LayoutMethod method)
{
	return method == LAYOUT_UNIFORM || method == LAYOUT_STR;
}

/* How many cells are asked for.  A balanced layout may end up with fewer. */
static inline int64
layout_shape_cells(const LayoutShape *shape)
{
	return layout_has_columns(shape->method)
			   ? (int64) shape->columns * shape->rows
			   : shape->cells;
}

typedef enum Axis
{
	AXIS_X,
	AXIS_Y
} Axis;

/* Ordinates below "at" are on the low side, the others on the high. */
typedef struct Cut
{
	double at;
	int32 axis;
	int32 low_cells; /* how many cells the low side has */
} Cut;

/*
 * The stored form of the SQL type grid_layout, in the machine's byte order.
 * There is no padding, so equal layouts have equal bytes.  The text form is in
 * text.c.
 *
 *	 0        4         6        8      12      16        20     24
 *	 | length | version | method | srid | cells | columns | rows |
 *	 24                       56
 *	 | xmin, ymin, xmax, ymax | cuts ...
 *
 * A uniform layout has no cuts.  Its cells are numbered from 1, row by row from
 * the lower left.  Any other has one cut fewer than cells, in the order that
 * tree.c draws, and each takes 16 bytes:
 *
 *	 0    8      12          16
 *	 | at | axis | low_cells |
 */
typedef struct Layout
{
	int32 vl_len_;
	uint16 version;
	uint16 method;
	int32 srid;
	int32 cell_count; /* without BOXLESS_CELL */
	int32 columns;	  /* 0 unless layout_has_columns() */
	int32 rows;
	Rect extent;
	Cut cuts[FLEXIBLE_ARRAY_MEMBER]; /* see tree.c; none if uniform */
} Layout;

StaticAssertDecl(sizeof(Layout) == 56 && sizeof(Cut) == 16,
				 "grid_layout is stored, so its form cannot change");

/*
 * One of the cells that a box touches.  The cell with both flags holds the
 * box's lower left corner, its reference point, and is the box's home.
 */
typedef struct Placement
{
	int32 cell;
	bool starts_x; /* the box's left side is in this cell's x range */
	bool starts_y;
} Placement;

/* Yields the placements of a box, by ascending cell. */
typedef struct PlacementCursor
{
	const Layout *layout;
	bool boxless;

	/* In a tree */
	Rect box;
	int32 next_cell; /* 0 if this is no tree */

	/* Otherwise */
	int32 first_column;
	int32 last_column;
	int32 first_row;
	int32 last_row;
	int32 column;
	int32 row;
} PlacementCursor;

extern const Layout *layout_from_datum(Datum value);
#define PG_GETARG_LAYOUT(n) layout_from_datum(PG_GETARG_DATUM(n))

extern const char *layout_method_name(LayoutMethod method);
extern bool layout_method_from_name(const char *name, LayoutMethod *method);

extern bool layout_equal(const Layout *a, const Layout *b);
extern char *layout_to_text(const Layout *layout);
extern Layout *layout_from_text(const char *input);

extern Rect layout_extent_of(const Geom *extent);
extern Layout *layout_create(const LayoutShape *shape, int32 srid,
							 const Rect *extent, const Cut *cuts,
							 int32 cut_count);
extern Layout *layout_uniform(int32 srid, const Rect *extent, int32 columns,
							  int32 rows);
extern Layout *layout_balanced(const LayoutShape *shape, int32 srid,
							   const Rect *extent, const Sample *sample);
extern int32 layout_default_cell_count(int64 rows);
extern Rect layout_cell_bounds(const Layout *layout, int32 cell);
extern Rect *layout_cell_regions(const Layout *layout);
extern bool layout_box_of(const Layout *layout, Datum geometry, bool isnull,
						  Rect *box);

extern void placements_begin(PlacementCursor *cursor, const Layout *layout,
							 const Rect *box);
extern bool placements_next(PlacementCursor *cursor, Placement *placement);

#endif
