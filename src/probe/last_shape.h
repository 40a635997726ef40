/*
 * last_shape.h
 *		Recognizing a large shape that comes twice in a row.
 *
 * The executor calls a parameter changed whenever it is set, and a rescan may
 * find the same row again.  So one country can come once for each of its
 * cities.  PostGIS keeps such a shape prepared, and so must we.
 */
#ifndef GRIDINDEX_PROBE_LAST_SHAPE_H
#define GRIDINDEX_PROBE_LAST_SHAPE_H

#include "utils/datum.h"

/* A smaller shape is soon prepared again. */
#define MIN_REMEMBERED_BYTES 512

typedef struct LastShape
{
	Datum value;	 /* a copy, as toasted as it came; 0 if there is none */
	double distance; /* that came with it */
} LastShape;

/* Is this the shape that was remembered?  Neither is expanded to tell. */
static inline bool
last_shape_is(const LastShape *last, Datum value, double distance)
{
	return unlikely(last->value) && last->distance == distance &&
		   datumIsEqual(value, last->value, false, -1);
}

/* Is it large, and told by its bytes?  A pointer into memory is not. */
static inline bool
is_worth_remembering(Datum value)
{
	struct varlena *given = (struct varlena *) DatumGetPointer(value);

	if (VARATT_IS_EXTERNAL(given))
		return VARATT_IS_EXTERNAL_ONDISK(given);
	return VARSIZE_ANY(given) >= MIN_REMEMBERED_BYTES;
}

/* Copy a value that is worth it into the current memory context. */
static inline LastShape
last_shape_of(Datum value, double distance)
{
	return (LastShape){datumCopy(value, false, -1), distance};
}

#endif
