/*
 * store.c
 *		The rows that a GridProbe holds in memory, and their index.
 *
 * A join can cut its inner side into batches, but a scan must have every row at
 * hand for each probe.  So this keeps far less of a row than a join's table
 * does: 20 bytes of a point, and the box and the TID of any large shape.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/sysattr.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "geometry/window.h"
#include "layout/hilbert.h"
#include "probe/store.h"

#define MAX_STORED_ROWS (1 << 30)
#define GROUPS_AT_ONCE 4

/* A larger shape is fetched from its table when it is needed. */
#define MAX_COPIED_SHAPE 128

/* The cache of shapes gets at least this share of the memory. */
#define CACHE_SHARE 4

#define ST_SORT sort_ids
#define ST_ELEMENT_TYPE uint32
#define ST_COMPARE(a, b) (*(a) < *(b) ? -1 : *(a) > *(b))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Find the box of a toasted shape from its header, if that tells it. */
static bool
peek_at_shape(RowShape *row, const PredicateInfo *predicate)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(row->value);
	Geom header;
	Rect box;

	if (!(VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)) ||
		kernel_reads_vertices(predicate))
		return false;
	geom_open_header(&header, row->value);
	if (header.cached_box == NULL)
		return false;
	box = geom_cached_box(&header);
	row->box = float_box(&box);
	row->srid = header.srid;
	return rect_is_finite(&box) && !rect_is_empty(&box);
}

/*
 * Find what kernel_read_shape() would of a value that is not null, but without
 * expanding it if that can be helped.  This uses the current memory context.
 */
void
row_shape_read(RowShape *row, Datum value, const PredicateInfo *predicate,
			   double distance)
{
	row->value = value;
	row->is_read = !peek_at_shape(row, predicate);
	row->can_match =
		!row->is_read ||
		kernel_read_shape(&row->shape, &row->box, value, predicate, distance);
	if (row->is_read)
		row->srid = row->shape.srid;
}

/*
 * Make an empty store in a child of the current memory context, for the columns
 * of a row type at these positions.  The caller then sets the fields that
 * shape_cache_begin() asks for, from "predicate" on, and clears has_only_points
 * if the rows' boxes are widened.
 */
ProbeStore *
store_create(Size limit, TupleDesc row_type, const Bitmapset *columns)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex probe store", 0, 2048, 8192);
	ProbeStore *store = MemoryContextAllocZero(context, sizeof(ProbeStore));
	int position = -1;

	store->context = context;
	store->values = GenerationContextCreate(context, "gridindex probe values",
											0, 1024, 8192);
	store->limit = limit;
	store->has_only_points = true;
	store->columns = MemoryContextAllocZero(context, bms_num_members(columns) *
														 sizeof(StoredColumn));
	while ((position = bms_next_member(columns, position)) >= 0)
	{
		Form_pg_attribute type = TupleDescAttr(row_type, position);

		store->columns[store->column_count++] =
			(StoredColumn){.position = position,
						   .length = type->attlen,
						   .by_value = type->attbyval};
	}
	return store;
}

/* What a row takes in the store's arrays, and in its index. */
static Size
bytes_per_row(const ProbeStore *store)
{
	return store->column_count * STORE_BYTES_PER_COLUMN +
		   (store->fetched_columns ? sizeof(ItemPointerData) : 0) +
		   (store->has_only_points
				? STORE_BYTES_PER_POINT
				: sizeof(CachedShape) + INDEX_BYTES_PER_BOX + sizeof(uint32));
}

/* Would the store keep to its limit with arrays for this many rows? */
static bool
has_room(const ProbeStore *store, uint32 capacity)
{
	return capacity <= MAX_STORED_ROWS &&
		   MemoryContextMemAllocated(store->values, false) +
				   capacity * bytes_per_row(store) <=
			   store->limit -
				   store->limit / (store->has_only_points ? 16 : CACHE_SHARE);
}

static void *
resize(const ProbeStore *store, void *array, Size item_size)
{
	Size size = store->capacity * item_size;

	return array ? repalloc_huge(array, size)
				 : MemoryContextAllocHuge(store->context, size);
}

static void
resize_arrays(ProbeStore *store)
{
	if (store->has_only_points)
		store->points = resize(store, store->points, sizeof(Vertex));
	else
	{
		store->boxes = resize(store, store->boxes, sizeof(FloatBox));
		store->cache.shapes =
			resize(store, store->cache.shapes, sizeof(CachedShape));
	}
	if (store->fetched_columns)
		store->tids = resize(store, store->tids, sizeof(ItemPointerData));
	for (int i = 0; i < store->column_count; i++)
	{
		StoredColumn *column = &store->columns[i];

		column->values = resize(store, column->values, sizeof(Datum));
		column->nulls = resize(store, column->nulls, sizeof(bool));
	}
}

/* A value that is toasted on disk stays there.  Any other is flattened. */
static Datum
copy_value(const ProbeStore *store, Datum value, int16 length)
{
	struct varlena *pointer = (struct varlena *) DatumGetPointer(value);
	MemoryContext caller = MemoryContextSwitchTo(store->values);

	if (length == -1 && VARATT_IS_EXTERNAL(pointer) &&
		!VARATT_IS_EXTERNAL_ONDISK(pointer))
		value = PointerGetDatum(detoast_external_attr(pointer));
	else
		value = datumCopy(value, false, length);
	MemoryContextSwitchTo(caller);
	return value;
}

/* Do only its coordinates set a shape apart from the earlier ones? */
static bool
is_plain_point(ProbeStore *store, const RowShape *row)
{
	const char *value = DatumGetPointer(row->shape.value);

	if (!row->is_read || row->shape.kind != SHAPE_POINT ||
		VARSIZE_ANY_EXHDR(value) != sizeof(PlainPoint) - VARHDRSZ)
		return false;
	if (store->count == 0)
	{
		SET_VARSIZE(&store->point, sizeof(PlainPoint));
		memcpy(store->point.header, VARDATA_ANY(value),
			   sizeof(store->point.header));
		store->point_shape = row->shape;
		store->point_shape.value = PointerGetDatum(&store->point);
	}
	return memcmp(store->point.header, VARDATA_ANY(value),
				  sizeof(store->point.header)) == 0;
}

/* Turn a store of points into one of any shapes, if there is room for that. */
static bool
expand_points(ProbeStore *store)
{
	store->has_only_points = false;
	if (store->count == 0)
		return true;
	if (!has_room(store, 2 * store->capacity))
		return false;
	resize_arrays(store);
	for (uint32 id = 0; id < store->count; id++)
	{
		Vertex point = store->point.vertex = store->points[id];

		CHECK_FOR_INTERRUPTS();
		store->boxes[id] =
			float_box(&(Rect){point.x, point.y, point.x, point.y});
		store->cache.shapes[id] = (CachedShape){
			.stored = copy_value(store, PointerGetDatum(&store->point), -1)};
	}
	pfree(store->points);
	return true;
}

/*
 * Add a row whose shape is not null, and whose columns are deformed.  "tid" is
 * NULL if the shape cannot be fetched again.  Returns false if the store has
 * outgrown its limit, and must be freed.
 */
bool
store_add(ProbeStore *store, const RowShape *shape, TupleTableSlot *row,
		  ItemPointer tid)
{
	uint32 id = store->count;
	bool has_copied = false;

	store->srid = store->has_srid && store->srid != shape->srid ? MIXED_SRIDS
																: shape->srid;
	store->has_srid = true;
	if (!shape->can_match)
		return true;
	if (store->has_only_points && !is_plain_point(store, shape) &&
		!expand_points(store))
		return false;
	if (id == store->capacity)
	{
		/* Near the limit, the steps are smaller, so that less goes unused. */
		store->capacity +=
			16 + id / (has_room(store, id + 16 + id / 16) ? 16 : 256);
		if (!has_room(store, store->capacity))
			return false;
		resize_arrays(store);
	}

	if (store->has_only_points)
		store->points[id] = shape->shape.point;
	else
	{
		has_copied = tid == NULL ||
					 toast_raw_datum_size(shape->value) <= MAX_COPIED_SHAPE;
		store->boxes[id] = shape->box;
		store->cache.shapes[id] =
			has_copied
				? (CachedShape){.stored = copy_value(store, shape->value, -1)}
				: (CachedShape){.tid = *tid};
	}
	if (store->tids && tid)
		store->tids[id] = *tid;
	for (int i = 0; i < store->column_count; i++)
	{
		StoredColumn *column = &store->columns[i];

		column->values[id] = row->tts_values[column->position];
		column->nulls[id] = row->tts_isnull[column->position];
		if (column->by_value || column->nulls[id])
			continue;
		column->values[id] =
			copy_value(store, column->values[id], column->length);
		has_copied = true;
	}
	store->count++;
	return !has_copied || has_room(store, store->capacity);
}

#define ST_SORT sort_keys
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b) (*(a) < *(b) ? -1 : *(a) > *(b))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Set store->grouped, and return the box of each group. */
static FloatBox *
group_points(ProbeStore *store, uint32 groups)
{
	uint32 count = store->count;
	uint64 *keys = palloc_extended(count * sizeof(uint64), MCXT_ALLOC_HUGE);
	uint64 id_mask = (UINT64CONST(2) << pg_leftmost_one_pos32(count | 1)) - 1;
	FloatBox *boxes =
		palloc_extended(groups * sizeof(FloatBox), MCXT_ALLOC_HUGE);
	Rect extent = EMPTY_RECT;

	for (uint32 id = 0; id < count; id++)
		rect_extend_finite(&extent, store->points[id].x, store->points[id].y);
	for (uint32 id = 0; id < count; id++)
	{
		Vertex point = store->points[id];
		uint64 code =
			hilbert_code(&extent, &(Rect){point.x, point.y, point.x, point.y});

		CHECK_FOR_INTERRUPTS();
		keys[id] = (code << (64 - HILBERT_CODE_BITS) & ~id_mask) | id;
	}
	sort_keys(keys, count);

	/* The ids take the first half of the keys' memory, and results the rest. */
	store->grouped = (uint32 *) keys;
	store->found = store->grouped + count;
	for (uint32 group = 0; group < groups; group++)
	{
		Rect box = EMPTY_RECT;

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = group * POINTS_PER_GROUP;
			 i < Min(count, (group + 1) * POINTS_PER_GROUP); i++)
		{
			uint32 id = (uint32) (keys[i] & id_mask);

			memcpy(&store->grouped[i], &id, sizeof(id));
			rect_extend_finite(&box, store->points[id].x, store->points[id].y);
		}
		boxes[group] = float_box(&box);
	}
	return boxes;
}

/* Build the index, after the last row.  The caches get the memory left. */
void
store_finish(ProbeStore *store)
{
	MemoryContext caller = MemoryContextSwitchTo(store->context);
	Size used = MemoryContextMemAllocated(store->values, false) +
				store->capacity * bytes_per_row(store);
	Size spare = store->limit - Min(used, store->limit);
	uint32 boxes = store->count;

	if (store->has_only_points)
	{
		boxes = (store->count + POINTS_PER_GROUP - 1) / POINTS_PER_GROUP;
		store->boxes = group_points(store, boxes);
		store->index = box_index_build(store->boxes, boxes, spare / 2);
	}
	else
	{
		store->index = box_index_build(store->boxes, boxes, spare / 16);
		store->found = resize(store, NULL, sizeof(uint32));
		store->cache.count = store->count;
		shape_cache_begin(&store->cache, spare - spare / 16);
	}
	if (store->fetched_columns)
		store->fetched_row = table_slot_create(store->cache.table, NULL);
	if (store->boxes)
		pfree(store->boxes);
	MemoryContextSwitchTo(caller);
}

/* Put in store->found the search's points from the next so many groups. */
static uint32
search_groups(ProbeStore *store, uint32 group_count)
{
	const Rect open = store->search_box;
	uint32 count = 0;

	store->groups_left -= group_count;
	while (group_count-- > 0)
	{
		uint32 start = *store->groups++ * POINTS_PER_GROUP;
		uint32 end = Min(start + POINTS_PER_GROUP, store->count);

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = start; i < end; i++)
		{
			Vertex point = store->points[store->grouped[i]];

			store->found[count] = store->grouped[i];
			count += (point.x > open.xmin) & (point.x < open.xmax) &
					 (point.y > open.ymin) & (point.y < open.ymax);
		}
	}
	return count;
}

/*
 * Start a search for the rows whose boxes meet a box.  store_next_candidate()
 * then yields them, by ascending id if "in_order".
 */
void
store_search(ProbeStore *store, const FloatBox *box, bool in_order)
{
	const uint32 *found;
	uint32 count = box_index_search(store->index, box, &found);

	if (store->has_only_points)
	{
		/*
		 * Rounded outward, a point reaches the box unless it is a float away.
		 */
		store->search_box =
			(Rect){float_step_down(box->xmin), float_step_down(box->ymin),
				   float_step_up(box->xmax), float_step_up(box->ymax)};
		store->groups = found;
		store->groups_left = count;
		count = in_order ? search_groups(store, count) : 0;
		found = store->found;
	}
	else if (in_order && count > 1)
		found = memcpy(store->found, found, count * sizeof(uint32));
	if (in_order && count > 1)
		sort_ids(store->found, count);
	store->candidates = found;
	store->candidates_left = count;
}

/*
 * The rest of store_next_candidate().  Groups are opened a few at a time,
 * because EXISTS needs only the first match.
 */
bool
store_search_further(ProbeStore *store)
{
	while (store->candidates_left == 0 && store->groups_left > 0)
		store->candidates_left =
			search_groups(store, Min(store->groups_left, GROUPS_AT_ONCE));
	store->candidates = store->found;
	return store->candidates_left > 0;
}

/* The part of store_get_columns() that reads the table. */
void
store_fetch_columns(const ProbeStore *store, uint32 id, TupleTableSlot *row)
{
	ListCell *cell;

	shape_cache_fetch_row(&store->cache, &store->tids[id], store->fetched_row);
	foreach(cell, store->fetched_columns)
	{
		const TargetEntry *column = lfirst(cell);

		row->tts_values[column->resno - 1] =
			slot_getattr(store->fetched_row, ((Var *) column->expr)->varattno,
						 &row->tts_isnull[column->resno - 1]);
	}
}

/* Free the store, whether it is finished or not. */
void
store_free(ProbeStore *store)
{
	shape_cache_end(&store->cache);
	if (store->fetched_row)
		ExecDropSingleTupleTableSlot(store->fetched_row);
	MemoryContextDelete(store->context);
}
