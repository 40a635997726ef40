/*
 * distance.c
 *		Whether two shapes are within a distance of each other.
 *
 * They are if two of their edges are, or if a part of one begins inside the
 * other.  We settle only pairs that clear the distance by more than rounding,
 * so it makes no difference whether the comparison is strict.
 *
 * PostGIS measures to the one ring that it takes to be nearest, which is right
 * only if holes are where they should be.  So an area with holes must be valid.
 * PostGIS 3.3 stops measuring at an empty polygon, so it gets those shapes.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "kernels/distance.h"

/* A search for edges that are near each other. */
typedef struct NearSearch
{
	const Outline *a;
	const Outline *b;
	Threshold threshold;
	double least; /* squared distance so far */
} NearSearch;

/* Decide for a shape and a point.  See threshold_of() for the distance. */
Verdict
distance_decide_point(Figure shape, Vertex point, double distance)
{
	Outline *outline = shape.outline;
	Threshold threshold = threshold_of(distance, outline->margin);
	Rect reach = vertex_box(point);
	Location location = LOCATION_OUTSIDE;
	double least = INFINITY;
	ChainCursor cursor;
	const EdgeChain *chain;

	if (outline->has_empty_polygon)
		return VERDICT_ASK_POSTGIS;
	if (outline->dimension == DIMENSION_AREA)
		location = locate_point(outline, point, shape.memory);
	if (location == LOCATION_INSIDE)
		return threshold_verdict(&threshold, 0);

	reach = rect_widened(&reach, threshold.far);
	chain_cursor_begin(&cursor, outline, &reach);
	while (least >= threshold.near_squared &&
		   (chain = chain_cursor_next(&cursor)) != NULL)
	{
		double squared = squared_distance_to_chain(point, outline, chain);

		CHECK_FOR_INTERRUPTS();
		least = Min(least, squared);
	}

	if (least > threshold.far_squared)
		return location == LOCATION_OUTSIDE ? VERDICT_NO : VERDICT_ASK_POSTGIS;
	return holes_are_in_place(outline) ? threshold_verdict(&threshold, least)
									   : VERDICT_ASK_POSTGIS;
}

/* Measure from each vertex of one chain to the edges of another. */
static inline bool
vertices_are_near(NearSearch *search, const Outline *own,
				  const EdgeChain *own_chain, const Outline *other,
				  const EdgeChain *other_chain)
{
	const Vertices *vertices = chain_vertices(own, own_chain);

	for (uint32 i = own_chain->first_vertex, end = chain_end(own, own_chain);
		 i <= end; i++)
	{
		double squared = squared_distance_to_chain(vertex_at(vertices, i),
												   other, other_chain);

		search->least = Min(search->least, squared);
		if (squared < search->threshold.near_squared)
			return true;
	}
	return false;
}

static bool
chains_are_near(const EdgeChain *a, const EdgeChain *b, void *arg)
{
	NearSearch *search = arg;

	return vertices_are_near(search, search->a, a, search->b, b) ||
		   vertices_are_near(search, search->b, b, search->a, a);
}

/* Edges that do not cross are nearest at an end of one. */
static bool
edges_cross(const OutlineEdge *a, const OutlineEdge *b, void *arg)
{
	NearSearch *search = arg;
	Contact contact = edges_contact(&a->edge, &b->edge, 0);

	if (contact == CONTACT_UNSURE)
		search->least = Min(search->least, search->threshold.far_squared);
	return contact == CONTACT_CROSSING;
}

/* LOCATION_INSIDE if a part of the shape begins in the area. */
static Location
locate_parts(const Outline *shape, Figure area)
{
	Location result = LOCATION_OUTSIDE;

	if (area.outline->dimension != DIMENSION_AREA)
		return LOCATION_OUTSIDE;
	for (uint32 i = 0; i < shape->polyline_count; i++)
	{
		const Vertices *vertices = &shape->polylines[i].vertices;
		Location location;

		CHECK_FOR_INTERRUPTS();
		if (vertices->ring > 0)
			continue;
		location =
			locate_point(area.outline, vertex_at(vertices, 0), area.memory);
		if (location == LOCATION_INSIDE)
			return location;
		if (location != LOCATION_OUTSIDE)
			result = LOCATION_UNSURE;
	}
	return result;
}

/* Has a chain an edge that is nearly, but not exactly, in line with one? */
static bool
chain_lines_up(const Outline *outline, const EdgeChain *chain, Edge edge)
{
	const Vertices *vertices = chain_vertices(outline, chain);

	for (uint32 i = chain->first_vertex, end = chain_end(outline, chain);
		 i < end; i++)
	{
		Edge other = edge_at(vertices, i);
		int first = side_of_edge(edge, other.from, outline->margin);

		if (abs(first) != 1 && !same_vertex(other.from, other.to))
		{
			int second = side_of_edge(edge, other.to, outline->margin);

			if (abs(second) != 1 && (first != 0 || second != 0))
				return true;
		}
	}
	return false;
}

/* The same for all chains below a node of the tree, or at height 0 for one. */
static bool
branch_lines_up(const Outline *outline, int height, uint32 number, Edge edge)
{
	const BoxTree *tree = &outline->tree;
	const BoxNode *node;

	if (height == 0)
		return chain_lines_up(outline, &outline->chains[number], edge);
	node = &tree->nodes[tree->level_starts[height - 1] + number];
	for (uint32 slot = 0; slot < BOX_FANOUT && !isnan(node->xmin[slot]); slot++)
	{
		FloatBox box = box_node_get(node, slot);
		Rect rect = float_box_rect(&box);

		rect = rect_widened(&rect, outline->margin);
		if (line_may_enter(edge, &rect) &&
			branch_lines_up(outline, height - 1, number * BOX_FANOUT + slot,
							edge))
			return true;
	}
	return false;
}

/*
 * If the shapes' boxes meet, PostGIS asks of every two edges whether they
 * cross. Where they are in line to within rounding, it may find that they do,
 * however far apart they are, and so give a distance of 0.
 */
static bool
postgis_may_see_crossing(const Outline *a, const Outline *b)
{
	FloatBox floats = float_box(&a->box);
	Rect box = float_box_rect(&floats);

	if (a->chain_count > b->chain_count)
		return postgis_may_see_crossing(b, a);
	floats = float_box(&b->box);
	if (!rects_intersect(
			&box, &(Rect){floats.xmin, floats.ymin, floats.xmax, floats.ymax}))
		return false;
	for (uint32 i = 0; i < a->polyline_count; i++)
	{
		const Vertices *vertices = &a->polylines[i].vertices;

		for (uint32 j = 0; j + 1 < vertices->count; j++)
		{
			Edge edge = edge_at(vertices, j);

			CHECK_FOR_INTERRUPTS();
			if (!same_vertex(edge.from, edge.to) &&
				branch_lines_up(b, b->tree.height, 0, edge))
				return true;
		}
	}
	return false;
}

/* Decide for two shapes.  See threshold_of() for the distance. */
Verdict
distance_decide(Figure a, Figure b, double distance)
{
	NearSearch search = {
		a.outline, b.outline,
		threshold_of(distance, a.outline->margin + b.outline->margin),
		INFINITY};

	if (a.outline->has_empty_polygon || b.outline->has_empty_polygon ||
		!holes_are_in_place(a.outline) || !holes_are_in_place(b.outline))
		return VERDICT_ASK_POSTGIS;
	if (outline_pair_chains(a.outline, b.outline, search.threshold.far,
							chains_are_near, &search))
		return VERDICT_YES;

	for (int turn = 0; turn < 2; turn++)
	{
		Location location =
			turn == 0 ? locate_parts(a.outline, b) : locate_parts(b.outline, a);

		if (location == LOCATION_INSIDE)
			return threshold_verdict(&search.threshold, 0);
		if (location == LOCATION_UNSURE)
			search.least = Min(search.least, search.threshold.far_squared);
	}
	if (outline_pair_edges(a.outline, b.outline, edges_cross, &search))
		search.least = 0;
	else if (postgis_may_see_crossing(a.outline, b.outline))
		return VERDICT_ASK_POSTGIS;
	return threshold_verdict(&search.threshold, search.least);
}
