/*
 * relate.c
 *		The topological predicates, for any two outlines.
 *
 * Each predicate is a pattern in the DE-9IM matrix, which says whether the
 * interior, boundary and exterior of one shape meet those of the other.  We
 * collect such facts until the pattern is decided, and construct no point.
 *
 * The places where edges of the two shapes meet cut their polylines into
 * pieces, each of which is wholly inside, outside or along the other shape.  A
 * piece begins at a crossing, at a node (a vertex of one shape that lies
 * exactly on the other), or at the start of its polyline.  So it is enough to
 * look at those three kinds of place.
 *
 * A fact that is found is certain, whatever else is in doubt.  That a fact is
 * absent is certain only if nothing was.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "kernels/relate.h"
#include "kernels/star.h"
#include "kernels/validity.h"

/* A shape with this many times the edges of another is far the larger. */
#define LOPSIDED_RATIO 4096

/* A set of facts.  The first nine bits are the cells of the matrix. */
typedef uint32 Facts;

#define CELL(in_a, in_b)                                                       \
	((Facts) 1 << (3 * ((in_a) -LOCATION_OUTSIDE) + (in_b) -LOCATION_OUTSIDE))
#define INTERIORS_MEET CELL(LOCATION_INSIDE, LOCATION_INSIDE)
#define A_LEAVES_B CELL(LOCATION_INSIDE, LOCATION_OUTSIDE)
#define B_LEAVES_A CELL(LOCATION_OUTSIDE, LOCATION_INSIDE)
#define B_ON_BOUNDARY_OF_A                                                     \
	(CELL(LOCATION_BOUNDARY, LOCATION_INSIDE) |                                \
	 CELL(LOCATION_BOUNDARY, LOCATION_BOUNDARY))
#define SHAPES_MEET ((Facts) 1 << 9)
#define LINES_OVERLAP ((Facts) 1 << 10)
#define IMPOSSIBLE ((Facts) 1 << 11)

/*
 * A predicate holds if all the required facts do, and none of the forbidden.
 * No pattern needs to know whether a boundary leaves the other shape, because
 * then the interior beside it does too.
 */
typedef struct Pattern
{
	Facts required;
	Facts forbidden;

	/*
	 * GEOS may raise an error for an invalid polygon however it is called, and
	 * wherever the other shape is.
	 */
	bool needs_validity;
} Pattern;

/* The state of one test.  Shape 0 is called A, and shape 1 is B. */
typedef struct Relating
{
	Figure shapes[2];
	Pattern pattern;
	double clearance;
	Facts found;
	bool is_unsure;

	/* For two lines.  An overlap is a fact only if no edges cross. */
	bool lines_cross;
	bool lines_overlap;
} Relating;

static Pattern
pattern_of(PredicateKernel kernel, Dimension a, Dimension b)
{
	bool are_lines = a == DIMENSION_LINES && b == DIMENSION_LINES;
	Pattern never = {IMPOSSIBLE, 0, true};

	switch (kernel)
	{
		case KERNEL_INTERSECTS:
			return (Pattern){SHAPES_MEET, 0, false};
		case KERNEL_CONTAINS:
			return (Pattern){INTERIORS_MEET, B_LEAVES_A, false};
		case KERNEL_WITHIN:
			return (Pattern){INTERIORS_MEET, A_LEAVES_B, false};
		case KERNEL_COVERS:
			return (Pattern){SHAPES_MEET, B_LEAVES_A, false};
		case KERNEL_COVERED_BY:
			/* PostGIS 3.3 prepares nothing here, but locates points itself. */
			return (Pattern){SHAPES_MEET, A_LEAVES_B, a != DIMENSION_POINTS};
		case KERNEL_CONTAINS_PROPERLY:
			return (Pattern){INTERIORS_MEET, B_LEAVES_A | B_ON_BOUNDARY_OF_A,
							 false};
		case KERNEL_TOUCHES:
			return (Pattern){SHAPES_MEET, INTERIORS_MEET, true};
		case KERNEL_CROSSES:
			if (are_lines)
				return (Pattern){INTERIORS_MEET, LINES_OVERLAP, true};
			if (a == b)
				return never;
			return (Pattern){INTERIORS_MEET | (a < b ? A_LEAVES_B : B_LEAVES_A),
							 0, true};
		case KERNEL_OVERLAPS:
			if (a != b)
				return never;
			return (Pattern){(are_lines ? LINES_OVERLAP : INTERIORS_MEET) |
								 A_LEAVES_B | B_LEAVES_A,
							 0, true};
		case KERNEL_EQUALS:
			return (Pattern){INTERIORS_MEET, A_LEAVES_B | B_LEAVES_A, true};
		default:
			elog(ERROR, "kernel %d is not a topological one", (int) kernel);
	}
}

static inline Outline *
outline_in(const Relating *state, int shape)
{
	return state->shapes[shape].outline;
}

static inline bool
is_area(const Relating *state, int shape)
{
	return outline_in(state, shape)->dimension == DIMENSION_AREA;
}

/* Could no further fact change the answer? */
static inline bool
is_decided(const Relating *state)
{
	if (state->pattern.forbidden != 0)
		return (state->found & state->pattern.forbidden) != 0;
	return (state->pattern.required & ~state->found) == 0;
}

/* PostGIS is quicker than a proof if the other shape is far the simpler. */
static inline bool
is_valid_beside(Outline *own, const Outline *other)
{
	return outline_is_valid(own, other->dimension == DIMENSION_POINTS ||
									 own->chain_count / LOPSIDED_RATIO >=
										 other->chain_count);
}

static bool
both_are_valid(const Relating *state)
{
	return is_valid_beside(outline_in(state, 0), outline_in(state, 1)) &&
		   is_valid_beside(outline_in(state, 1), outline_in(state, 0));
}

/* The facts of a point that is at "own" in a shape and "other" in the other. */
static inline Facts
point_facts(int shape, Location own, Location other)
{
	return (shape == 0 ? CELL(own, other) : CELL(other, own)) |
		   (own != LOCATION_OUTSIDE && other != LOCATION_OUTSIDE ? SHAPES_MEET
																 : 0);
}

/*
 * The facts of a piece of a shape that is inside or outside the other.  A piece
 * of a ring has its area's interior on one side, and the exterior on the other.
 */
static inline Facts
piece_facts(const Relating *state, int shape, Location location)
{
	Facts facts = point_facts(shape, LOCATION_INSIDE, location);

	if (is_area(state, shape))
		facts |= point_facts(shape, LOCATION_BOUNDARY, location) |
				 point_facts(shape, LOCATION_OUTSIDE, location);
	return facts;
}

/* Note facts that hold if both shapes are valid.  Check only if it matters. */
static void
note_if_valid(Relating *state, Facts facts)
{
	facts &= state->pattern.required | state->pattern.forbidden;
	if ((facts & ~state->found) == 0 || is_decided(state))
		return;
	if (both_are_valid(state))
		state->found |= facts;
	else
		state->is_unsure = true;
}

/* Note a piece that both shapes have. */
static void
note_shared_piece(Relating *state, bool interiors_on_one_side)
{
	bool a_is_area = is_area(state, 0);
	bool b_is_area = is_area(state, 1);

	state->found |= CELL(a_is_area ? LOCATION_BOUNDARY : LOCATION_INSIDE,
						 b_is_area ? LOCATION_BOUNDARY : LOCATION_INSIDE);
	if (a_is_area && b_is_area)
		state->found |=
			interiors_on_one_side ? INTERIORS_MEET : A_LEAVES_B | B_LEAVES_A;
	state->lines_overlap |= !a_is_area && !b_is_area;
}

/* Note where each spoke of a shape at a node leads in the other shape. */
static void
follow_spokes(Relating *state, int shape, const Star *own, const Star *other)
{
	for (const Spoke *spoke = own->spokes; spoke < own->spokes + own->count;
		 spoke++)
	{
		bool coincides;
		const Spoke *before = star_spoke_before(other, spoke->toward, NULL,
												state->clearance, &coincides);

		if (before == NULL)
			state->is_unsure = true;
		else if (coincides)
			note_shared_piece(state, spoke->interior_is_left ==
										 before->interior_is_left);
		else if (is_area(state, !shape) && before->interior_is_left)
			state->found |= piece_facts(state, shape, LOCATION_INSIDE);
		else
			state->found |= piece_facts(state, shape, LOCATION_OUTSIDE);
	}
}

static void
visit_node(Relating *state, Vertex node)
{
	Star stars[2];
	Location locations[2];

	for (int shape = 0; shape < 2; shape++)
	{
		if (!star_gather(&stars[shape], outline_in(state, shape), node))
		{
			state->is_unsure = true;
			return;
		}
		locations[shape] = is_area(state, shape)
							   ? LOCATION_BOUNDARY
							   : location_on_lines(stars[shape].count);
	}

	/* Edges also cross or overlap here, where GEOS may construct a point. */
	if (stars[0].splits_edge && stars[1].splits_edge)
	{
		state->is_unsure = true;
		return;
	}
	state->found |= CELL(locations[0], locations[1]);
	follow_spokes(state, 0, &stars[0], &stars[1]);
	follow_spokes(state, 1, &stars[1], &stars[0]);
}

/* Does the edge end where its line does?  A ring has no end. */
static inline bool
ends_line(const OutlineEdge *edge)
{
	const Vertices *vertices = &edge->polyline->vertices;

	return vertices->type == GEOM_LINE &&
		   same_vertex(edge->edge.to, vertex_at(vertices, vertices->count - 1));
}

/* Visit an end of one edge, if it lies between the ends of another. */
static inline void
visit_if_between(Relating *state, Vertex end, const Edge *edge)
{
	int side;

	if (edge_ends_at(edge, end) || !edge_box_holds(edge, end))
		return;
	side = side_of_edge(*edge, end, 0);
	if (side == 0)
		visit_node(state, end);
	state->is_unsure |= side == SIDE_UNSURE;
}

/*
 * Visit the vertex that two edges start from.  Along a common border both
 * polylines have the same vertices before and after, and need no stars.  If a
 * third passes here, its own edges will lead to them.
 */
static inline void
visit_common_start(Relating *state, const OutlineEdge *a, const OutlineEdge *b)
{
	if (a->index > 0 && b->index > 0)
	{
		Vertex a_before = vertex_at(&a->polyline->vertices, a->index - 1);
		Vertex b_before = vertex_at(&b->polyline->vertices, b->index - 1);
		bool run_together = same_vertex(a->edge.to, b->edge.to) &&
							same_vertex(a_before, b_before) &&
							!same_vertex(a_before, a->edge.from);

		if (run_together || (same_vertex(a->edge.to, b_before) &&
							 same_vertex(a_before, b->edge.to)))
		{
			note_shared_piece(state,
							  run_together == (a->polyline->interior_is_left ==
											   b->polyline->interior_is_left));
			return;
		}
	}
	visit_node(state, a->edge.from);
}

/* Visit the nodes of two edges.  An edge leaves its last vertex to the next. */
static void
visit_ends(Relating *state, const OutlineEdge *a, const OutlineEdge *b)
{
	if (same_vertex(a->edge.from, b->edge.from))
		visit_common_start(state, a, b);

	for (int turn = 0; turn < 2; turn++)
	{
		const OutlineEdge *own = turn == 0 ? a : b;
		const Edge *other = turn == 0 ? &b->edge : &a->edge;

		visit_if_between(state, own->edge.from, other);
		if (!ends_line(own))
			continue;
		if (edge_ends_at(other, own->edge.to))
			visit_node(state, own->edge.to);
		else
			visit_if_between(state, own->edge.to, other);
	}
}

/* Does a third edge pass where two cross?  GEOS might join it to them. */
static bool
crossing_is_crowded(const Relating *state, const Edge *a, const Edge *b)
{
	Vertex along = {a->to.x - a->from.x, a->to.y - a->from.y};
	Vertex normal = {b->to.y - b->from.y, b->from.x - b->to.x};
	double share = ((b->from.x - a->from.x) * normal.x +
					(b->from.y - a->from.y) * normal.y) /
				   (along.x * normal.x + along.y * normal.y);
	Rect spot = vertex_box(
		(Vertex){a->from.x + share * along.x, a->from.y + share * along.y});

	spot = rect_widened(&spot, outline_in(state, 0)->margin +
								   outline_in(state, 1)->margin);
	return outline_comes_near(outline_in(state, 0), &spot, 2) ||
		   outline_comes_near(outline_in(state, 1), &spot, 2);
}

static void
visit_crossing(Relating *state, const Edge *a, const Edge *b)
{
	if (!is_area(state, 0) && !is_area(state, 1))
	{
		state->lines_cross = true;
		if (crossing_is_crowded(state, a, b))
			state->is_unsure = true;
		else
			state->found |= INTERIORS_MEET;
	}

	/* Whatever crosses the edge of an area is both inside and outside it. */
	for (int shape = 0; shape < 2; shape++)
	{
		if (is_area(state, !shape))
			state->found |= piece_facts(state, shape, LOCATION_INSIDE) |
							piece_facts(state, shape, LOCATION_OUTSIDE);
	}
}

static bool
visit_edges(const OutlineEdge *a, const OutlineEdge *b, void *arg)
{
	Relating *state = arg;
	Contact contact = edges_contact(&a->edge, &b->edge, state->clearance);
	bool is_narrow = contact == CONTACT_UNSURE;

	if (is_narrow)
	{
		contact = edges_contact(&a->edge, &b->edge, 0);

		/* Lines may cross themselves nearby, but valid rings do not. */
		is_narrow = contact == CONTACT_CROSSING || contact == CONTACT_UNSURE ||
					!is_area(state, 0) || !is_area(state, 1);
		state->is_unsure |= is_narrow;
	}
	if (contact == CONTACT_NONE || contact == CONTACT_UNSURE)
		return false;

	state->found |= SHAPES_MEET;
	if (is_decided(state))
		return true;
	if (!both_are_valid(state))
	{
		state->is_unsure = true;
		return true;
	}
	if (is_narrow)
		return false;
	if (contact == CONTACT_CROSSING)
		visit_crossing(state, &a->edge, &b->edge);
	else
		visit_ends(state, a, b);
	return is_decided(state);
}

/* Locate the first vertex of each polyline of a shape in the other shape. */
static void
visit_starts(Relating *state, int shape)
{
	const Outline *own = outline_in(state, shape);

	for (uint32 i = 0; i < own->polyline_count && !is_decided(state); i++)
	{
		const Vertices *vertices = &own->polylines[i].vertices;
		Location location =
			locate_in_figure(state->shapes[!shape], vertex_at(vertices, 0));

		CHECK_FOR_INTERRUPTS();
		if (location == LOCATION_UNSURE)
			state->is_unsure = true;
		else if (own->dimension == DIMENSION_POINTS)
		{
			Facts facts = point_facts(shape, LOCATION_INSIDE, location);

			/* An invalid area may hide its boundary from PostGIS. */
			if (location == LOCATION_BOUNDARY && !both_are_valid(state))
				state->is_unsure = true;
			else
				state->found |= facts;
		}
		else if (location == LOCATION_OUTSIDE ||
				 (location == LOCATION_INSIDE && is_area(state, !shape)))
		{
			/* A line or shell is part of its shape, valid or not. */
			if (vertices->ring == 0)
				state->found |= point_facts(shape, LOCATION_INSIDE, location);
			else if (location == LOCATION_INSIDE)
				state->found |= SHAPES_MEET;
			note_if_valid(state, piece_facts(state, shape, location));
		}
	}
}

/* A shape leaves one that has a smaller box or dimension. */
static void
compare_extents(Relating *state, int shape)
{
	const Outline *own = outline_in(state, shape);
	const Outline *other = outline_in(state, !shape);
	Facts leaves = point_facts(shape, LOCATION_INSIDE, LOCATION_OUTSIDE);

	if (!rect_contains(&other->box, &own->box))
		state->found |= leaves;
	else if (own->dimension > other->dimension)
		note_if_valid(state, leaves);
}

static void
collect_facts(Relating *state)
{
	Outline *a = outline_in(state, 0);
	Outline *b = outline_in(state, 1);

	if (Min(a->dimension, b->dimension) > DIMENSION_POINTS &&
		outline_pair_edges(a, b, visit_edges, state) && is_decided(state))
		return;
	if (a->dimension <= b->dimension)
		visit_starts(state, 0);
	if (b->dimension <= a->dimension)
		visit_starts(state, 1);

	/* A rounded crossing may bend two overlapping lines apart. */
	state->is_unsure |= state->lines_cross && state->lines_overlap;
	if (state->lines_overlap && !state->is_unsure)
		state->found |= LINES_OVERLAP;
}

/*
 * Would comparing the boxes settle points that are within rounding of an area?
 * PostGIS locates points without GEOS, and may take such a one for inside.
 */
static bool
boxes_nearly_agree(const Outline *points, const Outline *area)
{
	Rect near = rect_widened(&area->box, area->margin);

	return points->dimension == DIMENSION_POINTS &&
		   area->dimension == DIMENSION_AREA &&
		   (rects_intersect(&near, &points->box) !=
				rects_intersect(&area->box, &points->box) ||
			rect_contains(&near, &points->box) !=
				rect_contains(&area->box, &points->box));
}

/* Decide one of the predicates that pattern_of() knows. */
Verdict
relate_decide(PredicateKernel kernel, Figure a, Figure b)
{
	Relating state = {.shapes = {a, b},
					  .pattern = pattern_of(kernel, a.outline->dimension,
											b.outline->dimension)};

	if (boxes_nearly_agree(a.outline, b.outline) ||
		boxes_nearly_agree(b.outline, a.outline))
		return VERDICT_ASK_POSTGIS;
	if (!rects_intersect(&a.outline->box, &b.outline->box))
		return VERDICT_NO;

	/* GEOS, too, goes by the boxes before it looks at anything else. */
	compare_extents(&state, 0);
	compare_extents(&state, 1);
	if (is_decided(&state))
		return VERDICT_NO;
	if (state.pattern.needs_validity && !both_are_valid(&state))
		return VERDICT_ASK_POSTGIS;
	if (state.pattern.required == IMPOSSIBLE)
		return VERDICT_NO;

	/* Whether shapes meet at all does not depend on where edges cross. */
	if (kernel != KERNEL_INTERSECTS)
		state.clearance =
			Max(outline_clearance(a.outline), outline_clearance(b.outline));
	collect_facts(&state);

	if (state.is_unsure && !is_decided(&state))
		return VERDICT_ASK_POSTGIS;
	return verdict_of((state.found & state.pattern.forbidden) == 0 &&
					  (state.pattern.required & ~state.found) == 0);
}
