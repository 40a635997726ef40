/*
 * window.h
 *		The box within which a spatial predicate can be true.
 */
#ifndef GRIDINDEX_WINDOW_H
#define GRIDINDEX_WINDOW_H

#include "geometry/geom.h"

/* What a window's value depends on in its predicate. */
#define WINDOW_ACCEPTS_BOXLESS 0x01 /* an empty shape may match any other */
#define WINDOW_CHECKS_SRID 0x02		/* a row in another SRID is an error */
#define WINDOW_GEOCENTRIC 0x04		/* it is && on geography */
#define WINDOW_ON_CAST 0x08 /* it tests geom::geography, and not the column */

typedef enum WindowKind
{
	WINDOW_NULL,	 /* no row matches */
	WINDOW_EMPTY,	 /* only a row without a box can */
	WINDOW_BOX,		 /* a matching row's exact box meets this one */
	WINDOW_UNBOUNDED /* any row may; the box is the whole plane */
} WindowKind;

/* The part of the plane that a query asks about. */
typedef struct WindowBox
{
	WindowKind kind;
	Rect box;
	bool has_srid; /* PostGIS raises an error for a row in another SRID */
	int32 srid;
	bool is_geography; /* the shape is, and so the box is in degrees */
	bool is_on_cast;   /* the rows are geometries, taken for geographies */
} WindowBox;

#define UNBOUNDED_WINDOW                                                       \
	((WindowBox){.kind = WINDOW_UNBOUNDED, .box = WHOLE_PLANE})

/* The SRID of several windows together, if theirs differ.  No row has it. */
#define MIXED_SRIDS (-1)

/* An edge width that says nothing of where a shape's cast to geography is. */
#define ANY_EDGE_WIDTH 360

/* How far PostGIS may take some rows to be from their boxes.  Starts at 0. */
typedef struct Leeway
{
	double drift; /* the greatest geom_drift() */

	/*
	 * No edge spans more degrees of longitude than this, or than one degree.
	 * That limits how far its arc leaves the box, after a cast to geography.
	 */
	double edge_width;

	/* That may not hold of the rows in a converted table's cell 0. */
	bool has_strays;
} Leeway;

/* What a window must allow for in the rows that it is put on. */
typedef struct WindowedRows
{
	bool has_srid; /* is it known which SRID they have? */
	int32 srid;
	Leeway leeway;
} WindowedRows;

#define NO_DISTANCE ((NullableDatum){Float8GetDatum(0), false})

extern void leeway_add(Leeway *leeway, const Geom *geom, const Rect *box);
extern Rect leeway_around_casts(const Leeway *leeway, const Rect *box);
extern WindowBox window_value(int flags, NullableDatum shape,
							  NullableDatum distance);
extern void window_allow_for(WindowBox *window, const WindowedRows *rows);
extern Datum window_index_key(const WindowBox *window, Datum shape,
							  Datum distance);

#endif
