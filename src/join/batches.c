/*
 * batches.c
 *		Joining an inner side that does not fit in memory.
 *
 * The inner rows are sorted along a Hilbert curve and cut into batches that
 * fit, so each batch covers a compact area and no skew can overfill it.  An
 * outer row visits, in order, the batches that have a box near it, and waits in
 * a queue for each.  As every inner row is in one batch, no pair is found
 * twice.  As an outer row is in one place at a time, it can carry whether it
 * has matched.
 *
 * To tell which batches are near an outer row, we keep in memory a box around
 * every few consecutive inner rows.  We call such a box a route.
 *
 * All tapes are in one temporary file, and hold PackedRows (see side.h) end to
 * end:
 *
 *	inner_rows   | rows of batch 0 | rows of batch 1 | ...    see "lengths"
 *	queues[i]    outer rows that wait for batch first_queued + i
 *	later        outer rows that wait for any batch beyond those
 *
 * The calls come in this order: batches_create(), batches_add_inner() for each
 * further row, batches_sort(), batches_cut(), and then batches_next_table() for
 * each batch.  After batches_rewind(), they can be gone through again.
 */
#include "postgres.h"

#include "commands/tablespace.h"
#include "miscadmin.h"
#include "utils/logtape.h"
#include "utils/memutils.h"

#include "build/sorter.h"
#include "join/batches.h"
#include "layout/hilbert.h"

/* Shares of the join's memory */
#define SORT_MEMORY_SHARE 0.35
#define ROUTE_MEMORY_SHARE 0.12
#define TAPE_MEMORY_SHARE 0.08
#define MIN_QUEUES 4

/* A batch of this size stays in the processor's cache. */
#define IDEAL_BATCH_BYTES (1024.0 * 1024)
#define NARROW_ROW_BYTES 96

/* Room for one row. */
typedef struct RowBuffer
{
	PackedRow *row;
	Size size;
} RowBuffer;

/*
 * A batch's caches get this much for each byte of its rows, if there is room.
 */
#define CACHE_BYTES_PER_BYTE 1.25

struct JoinBatches
{
	MemoryContext context;
	JoinSide *inner;
	JoinSide *outer;
	Size memory;
	Size table_memory; /* for a batch and its caches */
	RowBuffer packed;  /* a row on its way out */
	RowBuffer loaded;  /* and on its way in */

	Sorter *sorter;
	uint64 inner_count;
	double inner_bytes;
	LogicalTapeSet *tapes;
	LogicalTape *inner_rows; /* by batch */
	List *lengths;			 /* of the batches, in rows */
	int current;			 /* the batch in memory; -1 before the first */
	bool is_last_visit;		 /* of the current outer row */
	uint64 rows_read;		 /* from "inner_rows" */
	bool *matched;			 /* by place there; NULL until a table's are kept */

	/* Boxes around a few inner rows each, and their batches */
	BoxIndex *routes;
	uint32 *route_batches;

	/* Outer rows for the batches from first_queued on, and for all later */
	int first_queued;
	int queue_count;
	LogicalTape **queues;
	LogicalTape *later;
};

/*
 * Map the middle of a range onto an axis of the curve.  The extent is not yet
 * known, so this uses the float's own bits, arranged to sort as the floats do.
 */
static uint32
curve_ordinate(float low, float high)
{
	float middle = low / 2 + high / 2;
	uint32 bits;

	memcpy(&bits, &middle, sizeof(bits));
	bits = (bits >> 31) ? ~bits : bits | 1U << 31;
	return bits >> (32 - HILBERT_AXIS_BITS);
}

static void
sort_inner(JoinBatches *batches, const PackedRow *row, const FloatBox *box)
{
	sorter_add(batches->sorter,
			   hilbert_encode(curve_ordinate(box->xmin, box->xmax),
							  curve_ordinate(box->ymin, box->ymax)),
			   row, row->size);
	batches->inner_count++;
}

/*
 * Take over the rows of a table that has become too large, and free it.  The
 * table must have no index yet.  The result is in a child of the current memory
 * context.
 */
JoinBatches *
batches_create(JoinSide *inner, JoinSide *outer, JoinTable *full, Size memory)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex join batches", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	JoinBatches *batches = palloc(sizeof(JoinBatches));

	*batches = (JoinBatches){.context = context,
							 .inner = inner,
							 .outer = outer,
							 .memory = memory,
							 .inner_bytes = (double) full->used,
							 .current = -1};
	batches->sorter =
		sorter_begin((Size) ((double) memory * SORT_MEMORY_SHARE));
	batches->queue_count =
		(int) Max((double) memory * TAPE_MEMORY_SHARE / BLCKSZ, MIN_QUEUES);
	for (uint32 id = 0; id < full->count; id++)
		sort_inner(batches, join_table_row(full, id), &full->boxes[id]);
	join_table_free(full);
	MemoryContextSwitchTo(caller);
	return batches;
}

/* Give back the memory of a large row, once it has been used. */
static inline void
release(RowBuffer *buffer)
{
	if (likely(buffer->size <= BLCKSZ))
		return;
	pfree(buffer->row);
	*buffer = (RowBuffer){0};
}

/* Make room for a row, in place of the buffer's last. */
static inline PackedRow *
reserve(const JoinBatches *batches, RowBuffer *buffer, Size size)
{
	release(buffer);
	if (size > buffer->size)
	{
		if (buffer->row)
			pfree(buffer->row);
		*buffer = (RowBuffer){MemoryContextAlloc(batches->context, size), size};
	}
	return buffer->row;
}

/*
 * Add the inner side's current row.  "packed_size" is from side_packed_size().
 */
void
batches_add_inner(JoinBatches *batches, Size packed_size)
{
	batches->inner_bytes +=
		(double) join_table_footprint(batches->inner, packed_size);
	sort_inner(batches,
			   side_pack(batches->inner,
						 reserve(batches, &batches->packed, packed_size),
						 packed_size),
			   &batches->inner->box);
	release(&batches->packed);
}

/* The next row of a tape, valid until another is read, or NULL at the end. */
static PackedRow *
read_row(JoinBatches *batches, LogicalTape *tape)
{
	PackedRow header;
	PackedRow *row;

	release(&batches->loaded);
	if (LogicalTapeRead(tape, &header, sizeof(header)) == 0)
		return NULL;
	row = reserve(batches, &batches->loaded, header.size);
	*row = header;
	if (LogicalTapeRead(tape, row + 1, header.size - sizeof(header)) !=
		header.size - sizeof(header))
		elog(ERROR, "unexpected end of a join's temporary file");
	return row;
}

/* The state of batches_cut(). */
typedef struct BatchCutter
{
	double batch_bytes;
	uint64 rows_per_route;
	FloatBox *routes;
	uint32 route_count;
	uint32 route_capacity;
	uint64 rows_in_route;
	Size used; /* by the last batch */
} BatchCutter;

/* Cover an inner row's box by the last route, or by a new one. */
static void
add_to_route(JoinBatches *batches, BatchCutter *cutter, const FloatBox *box)
{
	FloatBox *route;

	if (cutter->rows_in_route++ % cutter->rows_per_route == 0)
	{
		if (cutter->route_count == cutter->route_capacity)
		{
			cutter->route_capacity *= 2;
			cutter->routes = repalloc(cutter->routes, cutter->route_capacity *
														  sizeof(FloatBox));
			batches->route_batches =
				repalloc(batches->route_batches,
						 cutter->route_capacity * sizeof(uint32));
		}
		batches->route_batches[cutter->route_count] =
			list_length(batches->lengths) - 1;
		cutter->routes[cutter->route_count++] = *box;
	}
	route = &cutter->routes[cutter->route_count - 1];
	*route = float_box_union(*route, *box);
}

/* Append the next inner row to the last batch, or start a new one with it. */
static void
cut_row(JoinBatches *batches, BatchCutter *cutter, PackedRow *row)
{
	Size footprint;

	side_unpack(batches->inner, row);
	footprint = join_table_footprint(batches->inner, row->size);
	if (batches->lengths == NIL ||
		llast_int(batches->lengths) == MAX_TABLE_ROWS ||
		(double) (cutter->used + footprint) > cutter->batch_bytes)
	{
		batches->lengths = lappend_int(batches->lengths, 0);
		cutter->used = cutter->rows_in_route = 0;
	}
	llast_int(batches->lengths)++;
	cutter->used += footprint;
	add_to_route(batches, cutter, &batches->inner->box);
	LogicalTapeWrite(batches->inner_rows, row, row->size);
}

/*
 * Small batches are faster to probe, as long as each has a queue.  But more
 * outer rows must wait for them, which costs more than that if rows are wide.
 */
static double
choose_batch_bytes(const JoinBatches *batches)
{
	double most = (double) batches->memory * ROW_MEMORY_SHARE;
	double least = 1.25 * batches->inner_bytes / batches->queue_count;

	if (batches->outer->input->plan->plan_width > NARROW_ROW_BYTES)
		return most;
	return clamp(IDEAL_BATCH_BYTES, least, most);
}

/* Sort the inner rows, after the last has been added. */
void
batches_sort(JoinBatches *batches)
{
	sorter_sort(batches->sorter);
}

/*
 * Divide the sorted rows into batches, and return their number.  "unneeded" is
 * set to the memory that they leave to the caller.  This overwrites the inner
 * side's current row.
 */
uint32
batches_cut(JoinBatches *batches, Size *unneeded)
{
	MemoryContext caller = MemoryContextSwitchTo(batches->context);
	Size route_memory = Min(
		(Size) ((double) batches->memory * ROUTE_MEMORY_SHARE), MaxAllocSize);
	BatchCutter cutter = {.rows_per_route =
							  batches->inner_count /
								  (route_memory / 3 / INDEX_BYTES_PER_BOX + 1) +
							  1,
						  .route_capacity = 64};
	SortedItem item;
	double left;

	cutter.batch_bytes = choose_batch_bytes(batches);
	PrepareTempTablespaces();
	batches->tapes = LogicalTapeSetCreate(false, NULL, -1);
	batches->inner_rows = LogicalTapeCreate(batches->tapes);
	cutter.routes = palloc(cutter.route_capacity * sizeof(FloatBox));
	batches->route_batches = palloc(cutter.route_capacity * sizeof(uint32));

	while (sorter_next(batches->sorter, &item))
	{
		CHECK_FOR_INTERRUPTS();
		cut_row(batches, &cutter,
				memcpy(reserve(batches, &batches->loaded, item.size), item.data,
					   item.size));
	}
	sorter_end(batches->sorter);
	batches->sorter = NULL;
	LogicalTapeFreeze(batches->inner_rows, NULL);

	batches->routes = box_index_build(cutter.routes, cutter.route_count,
									  route_memory / 3 * 2);
	pfree(cutter.routes);
	batches->queue_count =
		Min(batches->queue_count, list_length(batches->lengths));
	batches->queues = palloc0(batches->queue_count * sizeof(LogicalTape *));
	left =
		(double) batches->memory * (1 - ROUTE_MEMORY_SHARE - TAPE_MEMORY_SHARE);
	batches->table_memory =
		(Size) Min(left, cutter.batch_bytes * (1 + CACHE_BYTES_PER_BYTE));
	*unneeded = (Size) left - batches->table_memory;
	MemoryContextSwitchTo(caller);
	return list_length(batches->lengths);
}

/* Write an outer row to the tape for the batch that it waits for. */
static void
enqueue(JoinBatches *batches, PackedRow *row)
{
	MemoryContext caller = MemoryContextSwitchTo(batches->context);
	int position = (int) row->number - batches->first_queued;
	LogicalTape **tape = position < batches->queue_count
							 ? &batches->queues[position]
							 : &batches->later;

	Assert(position >= 0 && (int) row->number >= batches->current);
	if (*tape == NULL)
		*tape = LogicalTapeCreate(batches->tapes);
	LogicalTapeWrite(*tape, row, row->size);
	MemoryContextSwitchTo(caller);
}

/*
 * Give queues to the batches from the current one on, and deal out the rows
 * that waited in "later".  Each queue takes a buffer, so only so many batches
 * have one at a time.
 */
static void
open_next_queues(JoinBatches *batches)
{
	LogicalTape *waiting = batches->later;
	PackedRow *row;

	batches->first_queued = batches->current;
	batches->later = NULL;
	if (waiting == NULL)
		return;
	LogicalTapeRewindForRead(waiting, BLCKSZ);
	while ((row = read_row(batches, waiting)))
	{
		CHECK_FOR_INTERRUPTS();
		enqueue(batches, row);
	}
	LogicalTapeClose(waiting);
}

static LogicalTape **
current_queue(JoinBatches *batches)
{
	Assert(batches->current - batches->first_queued < batches->queue_count);
	return &batches->queues[batches->current - batches->first_queued];
}

/*
 * Load and index the next batch.  Unless the caller "needs_all", those after
 * the first are skipped if no outer row waits for them. Returns NULL if none is
 * left.  The caller frees each table before it asks for the next.  This
 * overwrites the inner side's current row.
 */
JoinTable *
batches_next_table(JoinBatches *batches, bool needs_all)
{
	MemoryContext caller = MemoryContextSwitchTo(batches->context);
	JoinTable *table = NULL;

	while (table == NULL && ++batches->current < list_length(batches->lengths))
	{
		if (batches->current == batches->first_queued + batches->queue_count)
			open_next_queues(batches);
		if (*current_queue(batches))
			LogicalTapeRewindForRead(*current_queue(batches), BLCKSZ);
		if (*current_queue(batches) || batches->current == 0 || needs_all)
			table = join_table_create();

		for (int i = 0; i < list_nth_int(batches->lengths, batches->current);
			 i++)
		{
			PackedRow *row = read_row(batches, batches->inner_rows);

			CHECK_FOR_INTERRUPTS();
			batches->rows_read++;
			if (table == NULL)
				continue;
			side_unpack(batches->inner, row);
			join_table_add(table, batches->inner, row->size);
		}
	}
	release(&batches->loaded);
	if (table)
		join_table_index(table, batches->table_memory, NULL);
	for (uint32 id = 0; table && batches->matched && id < table->count; id++)
	{
		if (batches->matched[batches->rows_read - table->count + id])
			join_table_mark(table, id);
	}
	MemoryContextSwitchTo(caller);
	return table;
}

/* How many inner rows there are. */
uint64
batches_row_count(const JoinBatches *batches)
{
	return batches->inner_count;
}

/* What they would take in one table. */
double
batches_bytes(const JoinBatches *batches)
{
	return batches->inner_bytes;
}

/*
 * Remember which of the present table's rows have found a partner, for when it
 * is loaded again.  That takes a byte for each inner row of any batch.
 */
void
batches_keep_matches(JoinBatches *batches, const JoinTable *table)
{
	if (table->matched == NULL)
		return;
	if (batches->matched == NULL)
		batches->matched =
			MemoryContextAllocZero(batches->context, batches->inner_count);
	memcpy(&batches->matched[batches->rows_read - table->count], table->matched,
		   table->count);
}

/* Go back to before the first batch, once the last has been left. */
void
batches_rewind(JoinBatches *batches)
{
	Assert(batches->rows_read == batches->inner_count && !batches->later);
	LogicalTapeRewindForRead(batches->inner_rows, BLCKSZ);
	batches->current = -1;
	batches->first_queued = 0;
	batches->rows_read = 0;
	batches->is_last_visit = false;
}

/*
 * Queue the current outer row for the next batch that has a box near it.
 * Returns false if there is none.  This may allocate in the current memory
 * context, as side_packed_size() does.
 */
bool
batches_defer_outer(JoinBatches *batches, bool has_matched)
{
	const uint32 *routes;
	uint32 count;
	uint32 next = PG_UINT32_MAX;
	uint32 last = 0;
	PackedRow *row;
	Size size;

	Assert(batches->outer->can_match);
	if (batches->is_last_visit ||
		batches->current == list_length(batches->lengths) - 1)
		return false;
	count = box_index_search(batches->routes, &batches->outer->box, &routes);
	for (uint32 i = 0; i < count; i++)
	{
		uint32 batch = batches->route_batches[routes[i]];

		if (batch > (uint32) batches->current)
			next = Min(next, batch);
		last = Max(last, batch);
	}
	if (next == PG_UINT32_MAX)
		return false;

	size = side_packed_size(batches->outer);
	row = side_pack(batches->outer, reserve(batches, &batches->packed, size),
					size);
	row->number = next;
	row->is_last_visit = next == last;
	row->has_matched = has_matched;
	enqueue(batches, row);
	release(&batches->packed);
	return true;
}

/*
 * Make the next row that waits for the current batch the outer side's current
 * one.  Returns false at the end of the queue.
 */
bool
batches_next_outer(JoinBatches *batches, bool *has_matched)
{
	LogicalTape **queue = current_queue(batches);
	MemoryContext caller = MemoryContextSwitchTo(batches->context);
	PackedRow *row = *queue ? read_row(batches, *queue) : NULL;

	MemoryContextSwitchTo(caller);
	if (row == NULL)
	{
		if (*queue)
			LogicalTapeClose(*queue);
		*queue = NULL;
		return false;
	}
	side_unpack(batches->outer, row);
	*has_matched = row->has_matched;
	batches->is_last_visit = row->is_last_visit;
	return true;
}

/* Close the temporary files, and free the batches and any table from them. */
void
batches_free(JoinBatches *batches)
{
	if (batches->sorter)
		sorter_end(batches->sorter);
	if (batches->tapes)
		LogicalTapeSetClose(batches->tapes);
	MemoryContextDelete(batches->context);
}
