/*
 * postponed.c
 *		Pairs that wait for PostGIS, to reach it grouped by their inner shape.
 *
 * PostGIS prepares a shape that it sees twice in a row, and then tests it many
 * times faster.  The outer shape repeats by itself.  When the inner one is the
 * larger, the pair waits here with a copy of its outer row.
 */
#include "postgres.h"

#include "join/postponed.h"

/* The outer row follows, as a PackedRow. */
typedef struct PostponedPair
{
	uint32 inner_id;
	uint32 arrival;
} PostponedPair;

/*
 * Add the current outer row and an inner one.  None may have been handed out.
 */
void
postponed_add(PostponedPairs *postponed, const JoinSide *outer, uint32 inner_id)
{
	MemoryContext caller = MemoryContextSwitchTo(postponed->context);
	Size size = side_packed_size(outer);
	PostponedPair *pair =
		palloc_extended(sizeof(PostponedPair) + size, MCXT_ALLOC_HUGE);

	Assert(postponed->taken == 0);
	*pair = (PostponedPair){inner_id, list_length(postponed->pairs)};
	side_pack(outer, pair + 1, size);
	postponed->pairs = lappend(postponed->pairs, pair);
	postponed->used += GetMemoryChunkSpace(pair) + 2 * sizeof(ListCell);
	MemoryContextSwitchTo(caller);
}

static int
compare_pairs(const ListCell *left, const ListCell *right)
{
	const PostponedPair *a = lfirst(left);
	const PostponedPair *b = lfirst(right);

	if (a->inner_id != b->inner_id)
		return a->inner_id < b->inner_id ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/*
 * Fetch the next pair, and make its outer row the current one.  After the last,
 * this returns false and makes room for new pairs.
 */
bool
postponed_next(PostponedPairs *postponed, JoinSide *outer, uint32 *inner_id)
{
	const PostponedPair *pair;

	if (postponed->taken == list_length(postponed->pairs))
	{
		postponed_clear(postponed);
		return false;
	}
	if (postponed->taken == 0)
		list_sort(postponed->pairs, compare_pairs);
	pair = list_nth(postponed->pairs, postponed->taken++);
	side_unpack(outer, (const PackedRow *) (pair + 1));
	*inner_id = pair->inner_id;
	return true;
}

/* Drop all pairs. */
void
postponed_clear(PostponedPairs *postponed)
{
	reset_if_used(postponed->context);
	*postponed = (PostponedPairs){.context = postponed->context,
								  .memory = postponed->memory};
}
