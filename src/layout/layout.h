/*
 * layout.h
 *		A tiling of the plane by half-open rectangles.
 */
#ifndef GRIDINDEX_LAYOUT_H
#define GRIDINDEX_LAYOUT_H

#include "fmgr.h"

#include "geometry/geom.h"

#define LAYOUT_VERSION 1

/* The cell of everything that has no usable box. */
#define BOXLESS_CELL 0

typedef enum LayoutMethod
{
	LAYOUT_UNIFORM
} LayoutMethod;

/* The stored form of the SQL type grid_layout. */
typedef struct Layout
{
	int32 vl_len_;
	uint16 version;
	uint16 method;
	int32 srid;
	int32 cell_count; /* without BOXLESS_CELL */
	int32 columns;
	int32 rows;
	Rect extent;
} Layout;

/* One of the cells that a box touches. */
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

extern char *layout_to_text(const Layout *layout);

extern Rect layout_extent_of(const Geom *extent);
extern Layout *layout_uniform(int32 srid, const Rect *extent, int32 columns,
							  int32 rows);
extern Rect layout_cell_bounds(const Layout *layout, int32 cell);
extern bool layout_box_of(const Layout *layout, Datum geometry, bool isnull,
						  Rect *box);

extern void placements_begin(PlacementCursor *cursor, const Layout *layout,
							 const Rect *box);
extern bool placements_next(PlacementCursor *cursor, Placement *placement);

#endif
