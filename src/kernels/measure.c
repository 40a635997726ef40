/*
 * measure.c
 *		Bounds on the distance between two geometries.
 *
 * We find the nearest edges by branch and bound.  The result is a range, since
 * the last bits of PostGIS's distance depend on how it rounds.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "kernels/gaps.h"
#include "kernels/measure.h"

/* PostGIS takes no longer to measure this many edges than we take to choose. */
#define FEW_EDGES 24

typedef struct ChainSearch ChainSearch;

/* A search of an outline for the chains that are near a box. */
struct ChainSearch
{
	const Outline *outline;
	Rect from;
	double least; /* the square of the greatest distance of interest */
	void (*visit)(ChainSearch *search, const EdgeChain *chain);
	void *arg;
};

/* A chain, and its outline. */
typedef struct ChainOf
{
	const Outline *outline;
	const EdgeChain *chain;
} ChainOf;

/* Some consecutive edges of one polyline, by their first vertices. */
typedef struct EdgeRun
{
	const Vertices *vertices; /* NULL until an edge is found */
	uint32 first;
	uint32 last;
	bool is_scattered; /* over several polylines */
} EdgeRun;

/* Visit the chains below a node, nearest first, while they are near enough. */
static void
search_node(ChainSearch *search, int level, uint32 number)
{
	const BoxTree *tree = &search->outline->tree;
	const BoxNode *node = &tree->nodes[tree->level_starts[level] + number];
	uint32 slots = used_slots(tree, level, number);
	Rect from = search->from;
	double gaps[BOX_FANOUT];
	SlotGap nearest[2];

	for (int i = 0; i < BOX_FANOUT; i++)
		gaps[i] = plane_gap(&from, slot_rect(node, i));
	do
	{
		uint32 slot;

		two_least_gaps(gaps, BOX_FANOUT, slots, nearest);
		if (slot_gap_value(nearest[0]) > search->least)
			return;
		slot = slot_gap_slot(nearest[0]);
		slots &= ~(1U << slot);
		if (level > 0)
			search_node(search, level - 1, number * BOX_FANOUT + slot);
		else
			search->visit(search,
						  &search->outline->chains[number * BOX_FANOUT + slot]);
		CHECK_FOR_INTERRUPTS();
	} while (slot_gap_value(nearest[1]) <= search->least);
}

/* Run a search, and return what it leaves in search.least. */
static double
search_outline(ChainSearch search)
{
	if (search.outline->tree.height > 0)
		search_node(&search, search.outline->tree.height - 1, 0);
	else
		search.visit(&search, search.outline->chains);
	return search.least;
}

static inline Vertex
searching_point(const ChainSearch *search)
{
	return (Vertex){search->from.xmin, search->from.ymin};
}

static void
measure_chain(ChainSearch *search, const EdgeChain *chain)
{
	double squared = squared_distance_to_chain(searching_point(search),
											   search->outline, chain);

	search->least = Min(search->least, squared);
}

/* Bound the distance between a shape and a point. */
DistanceRange
measure_from_point(Figure shape, Vertex point)
{
	Outline *outline = shape.outline;
	DistanceRange range;

	if (outline->dimension == DIMENSION_AREA)
	{
		Location location = locate_point(outline, point, shape.memory);

		if (location == LOCATION_INSIDE)
			return (DistanceRange){0, 0};
		if (location != LOCATION_OUTSIDE)
			return ANY_DISTANCE;
	}
	range = range_around(
		sqrt(search_outline((ChainSearch){outline, vertex_box(point), INFINITY,
										  measure_chain, NULL})),
		outline->margin);
	if (!holes_are_in_place(outline))
		range.high = INFINITY;
	return range;
}

/* The least of "least" and the squares from one chain's vertices to another. */
static double
measure_vertices(ChainOf from, ChainOf to, double least)
{
	const Vertices *vertices = chain_vertices(from.outline, from.chain);
	uint32 end = chain_end(from.outline, from.chain);

	for (uint32 i = from.chain->first_vertex; i <= end; i++)
	{
		double squared = squared_distance_to_chain(vertex_at(vertices, i),
												   to.outline, to.chain);

		least = Min(least, squared);
	}
	return least;
}

static void
measure_chains(ChainSearch *search, const EdgeChain *chain)
{
	ChainOf a = {search->outline, chain};
	ChainOf b = *(ChainOf *) search->arg;

	search->least =
		measure_vertices(a, b, measure_vertices(b, a, search->least));
}

/* Search the other outline, which is search->arg, from a chain of this one. */
static void
search_from_chain(ChainSearch *search, const EdgeChain *chain)
{
	const Outline *own = search->outline;
	Rect box = own->box;

	if (own->tree.height > 0)
	{
		FloatBox leaf = box_node_get(own->tree.nodes, chain - own->chains);

		box = float_box_rect(&leaf);
	}
	search->least =
		search_outline((ChainSearch){search->arg, box, search->least,
									 measure_chains, &(ChainOf){own, chain}});
}

/* Bound the distance between two shapes. */
DistanceRange
measure_between(Figure a, Figure b)
{
	/* Shapes that do not meet are nearest at a vertex of one of them. */
	if (distance_decide(a, b, 0) != VERDICT_NO)
		return ANY_DISTANCE;
	return range_around(
		sqrt(search_outline((ChainSearch){a.outline, b.outline->box, INFINITY,
										  search_from_chain, b.outline})),
		a.outline->margin + b.outline->margin);
}

static void
extend_run(ChainSearch *search, const EdgeChain *chain)
{
	const Vertices *vertices = chain_vertices(search->outline, chain);
	uint32 end = chain_end(search->outline, chain);
	EdgeRun *run = search->arg;

	for (uint32 i = chain->first_vertex; i < end; i++)
	{
		if (squared_distance_to_edge(
				searching_point(search), vertex_at(vertices, i),
				vertex_at(vertices, i + 1)) > search->least)
			continue;
		run->is_scattered |= run->vertices && run->vertices != vertices;
		run->vertices = vertices;
		run->first = Min(run->first, i);
		run->last = Max(run->last, i);
	}
}

/*
 * A geometry for which PostGIS finds the very same distance from a point as for
 * a shape, only sooner.  It is the shape itself, or a short line in the current
 * memory context.  "range" is from measure_from_point(), or is ANY_DISTANCE.
 *
 * For a point outside a shape, PostGIS takes the least of the distances to each
 * edge and to each polyline's first vertex.  The line has every edge that could
 * give that least.  It begins where the polyline does, or else at the end of an
 * edge that is too far away to count.
 */
Datum
measure_nearest_edges(const JoinShape *shape, Vertex point, DistanceRange range)
{
	EdgeRun run = {.first = PG_UINT32_MAX};

	if (shape->kind != SHAPE_OUTLINED ||
		shape->outline->chain_count <= FEW_EDGES / EDGES_PER_CHAIN ||
		range.low == 0 || isinf(range.high))
		return shape->value;
	search_outline((ChainSearch){shape->outline, vertex_box(point),
								 range.high * range.high, extend_run, &run});
	if (run.vertices == NULL || run.is_scattered)
		return shape->value;
	return geom_line(run.vertices, run.first, run.last - run.first + 2,
					 shape->srid);
}
