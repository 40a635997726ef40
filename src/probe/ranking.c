/*
 * ranking.c
 *		Taking a store's rows in the order of their distance from a shape.
 *
 * This is the incremental best-first search of Hjaltason and Samet.  A queue
 * holds nodes and rows, each under a lower bound on its distance.  The caller
 * takes the first row, finds a better bound for it, and puts it back if that
 * makes it lose its place.
 *
 * Most children of a node are never needed.  So a node gives up only its
 * nearest child, and goes back into the queue under the bound of the next.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/compat.h"
#include "kernels/distance.h"
#include "kernels/gaps.h"
#include "probe/ranking.h"

StaticAssertDecl(POINTS_PER_GROUP <= MAX_GAP_SLOTS, "a slot is in a SlotGap");

/*
 * To break ties, every entry that could tie must be measured before the first
 * of them is returned.  Otherwise the one that is nearest to that goes first.
 */
static inline bool
comes_before(const NearRanking *ranking, const RankEntry *a, const RankEntry *b)
{
	if (likely(a->range.low != b->range.low))
		return a->range.low < b->range.low;
	if (!ranking->breaks_ties)
		return a->stage < b->stage;
	return a->stage != b->stage ? a->stage > b->stage : a->number < b->number;
}

static pg_noinline void
enlarge_queue(NearRanking *ranking)
{
	Size size;

	ranking->capacity += 32 + ranking->capacity / 4;
	size = ranking->capacity * sizeof(RankEntry);
	ranking->queue = ranking->queue
						 ? repalloc_huge(ranking->queue, size)
						 : MemoryContextAlloc(ranking->store->context, size);
}

static inline void
push(NearRanking *ranking, RankEntry entry)
{
	uint32 place;

	if (entry.range.low > ranking->reach)
		return;
	if (unlikely(ranking->count == ranking->capacity))
		enlarge_queue(ranking);
	for (place = ranking->count++;
		 place > 0 &&
		 comes_before(ranking, &entry, &ranking->queue[(place - 1) / 2]);
		 place = (place - 1) / 2)
		ranking->queue[place] = ranking->queue[(place - 1) / 2];
	ranking->queue[place] = entry;
}

/* Take the first entry out of the queue, and put another in. */
static inline RankEntry
exchange(NearRanking *ranking, RankEntry entry)
{
	RankEntry *queue = ranking->queue;
	RankEntry first = queue[0];
	uint32 place = 0;

	for (uint32 child = 1; child < ranking->count; child = 2 * place + 1)
	{
		child += child + 1 < ranking->count &&
				 comes_before(ranking, &queue[child + 1], &queue[child]);
		if (!comes_before(ranking, &queue[child], &entry))
			break;
		queue[place] = queue[child];
		place = child;
	}
	queue[place] = entry;
	return first;
}

static inline bool
is_overtaken(const NearRanking *ranking, const RankEntry *entry)
{
	return ranking->count > 0 && comes_before(ranking, ranking->queue, entry);
}

/* An entry for a node, a group or a row, of which nothing has been taken. */
static inline RankEntry
whole_entry(const NearRanking *ranking, int stage, uint32 number, double low)
{
	uint32 slots = 0;

	if (stage >= 0)
		slots = used_slots(ranking->tree, stage, number);
	else if (stage == RANK_GROUP)
		slots = (1U << Min(ranking->store->count - number * POINTS_PER_GROUP,
						   POINTS_PER_GROUP)) -
				1;
	return (RankEntry){{low, INFINITY}, number, (uint16) slots, (int16) stage};
}

/* Begin anew.  The queue is kept for as long as the store is the same. */
void
ranking_start(NearRanking *ranking)
{
	const Rect *from = &ranking->from;

	ranking->tree = box_index_tree(ranking->store->index, &ranking->items);
	ranking->margin =
		ranking->radius > 0
			? EDGE_SLACK * ranking->radius
			: DISTANCE_MARGIN * (fabs(from->xmin) + fabs(from->xmax) +
								 fabs(from->ymin) + fabs(from->ymax));
	ranking->count = 0;
	if (ranking->store->count > 0)
		push(ranking, whole_entry(ranking, ranking->tree->height - 1, 0, 0));
}

/* A lower bound on what PostGIS finds between shapes whose boxes have a gap. */
static inline double
distance_of_gap(const NearRanking *ranking, SlotGap gap)
{
	double distance = sqrt(slot_gap_value(gap));

	if (ranking->radius > 0)
		distance = 2 * asin(Min(distance, 1)) * ranking->radius;
	distance -= distance_slack(distance, ranking->margin);
	return Max(distance, 0);
}

static inline void
find_nearest_boxes(const NearRanking *ranking, const RankEntry *entry,
				   SlotGap nearest[2])
{
	const BoxTree *tree = ranking->tree;
	const BoxNode *node =
		&tree->nodes[tree->level_starts[entry->stage] + entry->number];
	Rect from = ranking->from;
	double gaps[BOX_FANOUT];

	if (ranking->radius > 0)
	{
		for (int i = 0; i < BOX_FANOUT; i++)
			gaps[i] = globe_gap(&from, slot_rect(node, i));
	}
	else
	{
		for (int i = 0; i < BOX_FANOUT; i++)
			gaps[i] = plane_gap(&from, slot_rect(node, i));
	}
	two_least_gaps(gaps, BOX_FANOUT, entry->slots, nearest);
}

static inline void
find_nearest_points(const NearRanking *ranking, const RankEntry *entry,
					SlotGap nearest[2])
{
	const ProbeStore *store = ranking->store;
	uint32 start = entry->number * POINTS_PER_GROUP;
	Rect from = ranking->from;
	Vertex points[POINTS_PER_GROUP];
	double gaps[POINTS_PER_GROUP];

	for (uint32 i = 0; i < POINTS_PER_GROUP; i++)
		points[i] =
			store->points[store->grouped[Min(start + i, store->count - 1)]];
	if (ranking->radius > 0)
	{
		for (int i = 0; i < POINTS_PER_GROUP; i++)
			gaps[i] = globe_gap(&from, vertex_box(points[i]));
	}
	else
	{
		for (int i = 0; i < POINTS_PER_GROUP; i++)
			gaps[i] = plane_gap(&from, vertex_box(points[i]));
	}
	two_least_gaps(gaps, POINTS_PER_GROUP, entry->slots, nearest);
}

/*
 * An upper bound on the distance of a shape that has a box, if the search is
 * from a point on the plane.  For small shapes, that is often enough to order
 * them.
 */
static inline double
farthest_in_box(const NearRanking *ranking, FloatBox box)
{
	const Rect *from = &ranking->from;
	double dx = Max(from->xmin - box.xmin, box.xmax - from->xmin);
	double dy = Max(from->ymin - box.ymin, box.ymax - from->ymin);
	double distance = sqrt(dx * dx + dy * dy);

	if (!ranking->is_from_point || ranking->radius > 0 ||
		distance > MAX_DISTANCE)
		return INFINITY;
	return distance + distance_slack(distance, ranking->margin);
}

/* Start fetching what the caller will read of the rows in a leaf's slots. */
static pg_attribute_always_inline void
prefetch_rows(const NearRanking *ranking, const RankEntry *leaf)
{
	const ProbeStore *store = ranking->store;

	for (uint32 slots = leaf->slots; slots; slots &= slots - 1)
	{
		uint32 id = ranking->items[leaf->number * BOX_FANOUT +
								   pg_rightmost_one_pos32(slots)];

		prefetch(&store->cache.shapes[id]);
		prefetch(&store->cache.shapes[id].segment);
		for (int i = 0; i < store->column_count; i++)
			prefetch(&store->columns[i].values[id]);
	}
}

/* Return the nearest child of a node or group, and queue the others. */
static inline RankEntry
split(NearRanking *ranking, RankEntry entry)
{
	const ProbeStore *store = ranking->store;
	SlotGap nearest[2];
	uint32 slot;
	double low;

	if (entry.stage == RANK_GROUP)
		find_nearest_points(ranking, &entry, nearest);
	else
		find_nearest_boxes(ranking, &entry, nearest);
	slot = slot_gap_slot(nearest[0]);
	low = distance_of_gap(ranking, nearest[0]);
	if (nearest[1] != NO_SLOT_GAP)
	{
		entry.slots &= ~(1U << slot);
		entry.range.low = distance_of_gap(ranking, nearest[1]);
		push(ranking, entry);
	}

	if (entry.stage == RANK_GROUP)
		return whole_entry(
			ranking, RANK_BOXED,
			store->grouped[entry.number * POINTS_PER_GROUP + slot], low);
	slot += entry.number * BOX_FANOUT;
	if (entry.stage > 0)
	{
		entry = whole_entry(ranking, entry.stage - 1, slot, low);
		if (entry.stage == 0 && !store->has_only_points)
			prefetch_rows(ranking, &entry);
		return entry;
	}
	if (store->has_only_points)
		return whole_entry(ranking, RANK_GROUP, ranking->items[slot], low);
	entry = whole_entry(ranking, RANK_BOXED, ranking->items[slot], low);
	entry.range.high =
		farthest_in_box(ranking, box_node_get(ranking->tree->nodes, slot));
	return entry;
}

/*
 * Take the row with the least lower bound out of the queue.  Returns false if
 * none is left within reach.
 */
bool
ranking_take(NearRanking *ranking, RankEntry *row)
{
	RankEntry entry;

	if (ranking->count == 0)
		return false;
	entry = exchange(ranking, ranking->queue[--ranking->count]);
	while (entry.range.low <= ranking->reach)
	{
		CHECK_FOR_INTERRUPTS();
		if (entry.stage < RANK_GROUP)
		{
			*row = entry;
			return true;
		}
		entry = split(ranking, entry);
		if (is_overtaken(ranking, &entry))
			entry = exchange(ranking, entry);
	}
	return false;
}

/*
 * Call this when the row that was just taken has got a new range and stage.  If
 * it is no longer first or within reach, this takes it back and returns true.
 */
bool
ranking_defer(NearRanking *ranking, const RankEntry *row)
{
	if (row->range.low <= ranking->reach && !is_overtaken(ranking, row))
		return false;
	push(ranking, *row);
	return true;
}
