/*
 * distance.c
 *		Bounds on the distance that PostGIS finds between two geographies.
 *
 * PostGIS finds the nearest two points on a sphere, and then measures between
 * them on the spheroid.  We find the shortest chord, by branch and bound, and
 * widen it by PostGIS's rounding and by the range of the spheroid's curvature.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "sphere/distance.h"
#include "sphere/inside.h"

/* A search for the shortest chord between the edges of two shapes. */
typedef struct ChordSearch
{
	double best;   /* its square so far, or that of the longest of interest */
	double enough; /* it may stop at a square below this */
	bool is_found; /* "best" is a real chord's */
	bool touches;  /* edges clearly cross, or have a vertex in common */
	bool may_cross;
} ChordSearch;

/* A subtree. */
typedef struct ArcBranch
{
	const ArcTree *tree;
	const ArcNode *node;
} ArcBranch;

static inline bool
is_worth_visiting(const ChordSearch *search, double gap_squared)
{
	return gap_squared <= search->best && search->best >= search->enough &&
		   !search->touches;
}

static inline ArcBranch
child_of(ArcBranch branch, int which)
{
	branch.node = which == 0 ? branch.node + 1
							 : &branch.tree->nodes[branch.node->second_child];
	return branch;
}

static inline const Vector *
leaf_vertices(ArcBranch leaf)
{
	return leaf.tree->vertices + leaf.node->first_vertex;
}

static void
measure_leaf(ChordSearch *search, ArcBranch leaf, Vector point)
{
	const Vector *vertices = leaf_vertices(leaf);
	uint32 last = leaf.node->vertex_count - 1;

	/* A leaf of one vertex has one arc, from there to there. */
	for (uint32 i = 0; i < Max(last, 1); i++)
	{
		Vector end = vertices[Min(i + 1, last)];
		double square = arc_chord_squared(vertices[i], end, point);

		if (square < TINY_ARC_SQUARED)
			search->touches |= chord_squared(vertices[i], point) == 0 ||
							   chord_squared(end, point) == 0;
		if (square <= search->best)
		{
			search->best = square;
			search->is_found = true;
		}
	}
}

static void
search_from_point(ChordSearch *search, ArcBranch branch, Vector point)
{
	double gaps[2];

	if (branch.node->vertex_count > 0)
	{
		measure_leaf(search, branch, point);
		return;
	}
	for (int i = 0; i < 2; i++)
		gaps[i] = arc_node_gap_squared(child_of(branch, i).node, point);
	for (int i = 0, which = gaps[1] < gaps[0]; i < 2; i++, which = !which)
	{
		if (is_worth_visiting(search, gaps[which]))
			search_from_point(search, child_of(branch, which), point);
	}
}

/*
 * Does an arc pass through the plane of another?  If so, say where, and clear
 * *is_clear if one of its ends is within EDGE_SLACK of the plane.
 */
static inline bool
passes_plane(const Vector *arc, Vector normal, Vector *crossing, bool *is_clear)
{
	double start = vector_dot(normal, arc[0]);
	double end = vector_dot(normal, arc[1]);

	if ((start > 0) == (end > 0))
		return false;
	*crossing = arc_crossing(arc[0], arc[1], start, end);
	*is_clear &= Min(start * start, end * end) >
				 EDGE_SLACK * EDGE_SLACK * vector_square(normal);
	return true;
}

static void
cross_leaves(ChordSearch *search, ArcBranch a, ArcBranch b)
{
	for (uint32 i = 0; i + 1 < a.node->vertex_count; i++)
	{
		const Vector *first = leaf_vertices(a) + i;
		Vector normal = arc_normal(first[0], first[1]);

		for (uint32 j = 0; j + 1 < b.node->vertex_count; j++)
		{
			const Vector *second = leaf_vertices(b) + j;
			bool is_clear = true;
			Vector here;
			Vector there;

			/* Two great circles meet twice, on opposite sides of the globe. */
			if (passes_plane(second, normal, &here, &is_clear) &&
				passes_plane(first, arc_normal(second[0], second[1]), &there,
							 &is_clear) &&
				vector_dot(here, there) > 0)
			{
				search->may_cross = true;
				search->touches |= is_clear;
			}
		}
	}
}

/* Arcs that do not cross are nearest at an end of one of them. */
static void
measure_vertices(ChordSearch *search, ArcBranch from, ArcBranch to)
{
	for (uint32 i = 0; i < from.node->vertex_count; i++)
	{
		Vector vertex = leaf_vertices(from)[i];

		if (is_worth_visiting(search, arc_node_gap_squared(to.node, vertex)))
			measure_leaf(search, to, vertex);
	}
}

static double
nodes_gap_squared(const ArcNode *a, const ArcNode *b)
{
	double sum = 0;

	for (int axis = 0; axis < 3; axis++)
	{
		double gap = Max((double) a->low[axis] - b->high[axis],
						 (double) b->low[axis] - a->high[axis]);

		sum += gap > 0 ? gap * gap : 0;
	}
	return sum;
}

/* How much there is to gain by splitting a node.  A leaf cannot be split. */
static float
node_girth(const ArcNode *node)
{
	if (node->vertex_count > 0)
		return -1;
	return (node->high[0] - node->low[0]) + (node->high[1] - node->low[1]) +
		   (node->high[2] - node->low[2]);
}

static void
search_branches(ChordSearch *search, ArcBranch a, ArcBranch b)
{
	double gaps[2];

	if (node_girth(a.node) < node_girth(b.node))
	{
		search_branches(search, b, a);
		return;
	}
	if (a.node->vertex_count > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (nodes_gap_squared(a.node, b.node) == 0)
			cross_leaves(search, a, b);
		measure_vertices(search, a, b);
		measure_vertices(search, b, a);
		return;
	}
	for (int i = 0; i < 2; i++)
		gaps[i] = nodes_gap_squared(child_of(a, i).node, b.node);
	for (int i = 0, which = gaps[1] < gaps[0]; i < 2; i++, which = !which)
	{
		if (is_worth_visiting(search, gaps[which]))
			search_branches(search, child_of(a, which), b);
	}
}

/* Search between the edges of two shapes, of which "a" is not a point. */
static void
search_shapes(ChordSearch *search, const ArcTree *a, const SphereShape *b)
{
	ArcBranch root = {a, a->nodes};
	double parallel = PARALLEL_SLACK * PARALLEL_SLACK;

	if (b->arcs == NULL)
	{
		search_from_point(search, root, b->point);
		return;
	}
	search->best = Max(search->best, parallel);
	search_branches(search, root, (ArcBranch){b->arcs, b->arcs->nodes});

	/* PostGIS may take these to cross, as it may any two edges of no length. */
	search->may_cross |= (search->is_found && search->best <= parallel) ||
						 (a->repeats_vertex && b->arcs->repeats_vertex);
}

/* The angle of a chord of the unit sphere, which may be out of range. */
static inline double
chord_angle(double chord)
{
	return 2 * asin(clamp(chord / 2, 0, 1));
}

static inline MetreRange
chord_metres(double chord, double slack, const Spheroid *spheroid)
{
	return (MetreRange){chord_angle(chord - slack) * spheroid->least_radius,
						chord_angle(chord + slack) * spheroid->greatest_radius};
}

static inline bool
is_round_enough(const Spheroid *spheroid)
{
	return spheroid->greatest_radius <= spheroid->least_radius * ROUND_ENOUGH;
}

/* Where a longitude and latitude lie on the spheroid, in metres. */
static Vector
position_on(const Spheroid *spheroid, Vector normal)
{
	double major = spheroid->major_axis * spheroid->major_axis;
	double minor = spheroid->minor_axis * spheroid->minor_axis;
	Vector scaled = {normal.x * major, normal.y * major, normal.z * minor};

	return vector_times(scaled, 1 / sqrt(vector_dot(scaled, normal)));
}

static MetreRange
points_distance(Vector a, Vector b, const Spheroid *spheroid, MetreRange wanted)
{
	double chord = sqrt(chord_squared(a, b));
	double radius = spheroid->least_radius;
	double slack = POINT_SLACK * radius;
	double straight;
	MetreRange range;

	if (chord == 0)
		return (MetreRange){0, 0};

	/*
	 * An arc exceeds its chord by less than this share.  Most pairs end here.
	 */
	range = (MetreRange){Max(chord - POINT_SLACK, 0) * radius,
						 (chord + POINT_SLACK) * (1 + chord * chord / 6) *
							 spheroid->greatest_radius};
	if (range.low > wanted.high || range.high < wanted.low)
		return range;

	range = chord_metres(chord, POINT_SLACK, spheroid);
	if (spheroid->major_axis == spheroid->minor_axis || chord > 1)
		return range;

	/*
	 * A geodesic is longer than the straight line between its ends, but bends
	 * no more than the spheroid's tightest circle does.  At 10 km these two
	 * bounds are a millimetre apart.
	 */
	straight =
		sqrt(chord_squared(position_on(spheroid, a), position_on(spheroid, b)));
	return (MetreRange){
		Max(range.low, straight - slack),
		Min(range.high, chord_angle(straight / radius) * radius + slack)};
}

/* The same for any other pair, of which "a" is not a point. */
static MetreRange
arcs_distance(const SphereShape *a, const SphereShape *b,
			  const Spheroid *spheroid, MetreRange wanted)
{
	/* These err towards more searching: a chord is shorter than its angle. */
	double longest = wanted.high / spheroid->least_radius + 2 * EDGE_SLACK;
	double angle = Min(wanted.low / spheroid->greatest_radius, 2);
	double enough = Max(angle * (1 - angle * angle / 24) - 2 * EDGE_SLACK, 0);
	ChordSearch search = {.best = longest * longest, .enough = enough * enough};
	Inclusion inclusion = sphere_locate_parts(a->arcs, b);
	MetreRange range;

	if (inclusion != INCLUSION_INSIDE && b->arcs != NULL)
	{
		Inclusion reverse = sphere_locate_parts(b->arcs, a);

		inclusion = Max(inclusion, reverse);
	}
	if (inclusion != INCLUSION_INSIDE)
		search_shapes(&search, a->arcs, b);
	if (inclusion == INCLUSION_INSIDE || search.touches)
		return (MetreRange){0, 0};

	range = chord_metres(sqrt(search.best), EDGE_SLACK, spheroid);
	if (!search.is_found)
		range.high = INFINITY;
	if (search.best < search.enough || search.may_cross ||
		inclusion == INCLUSION_UNSURE)
		range.low = 0;
	return range;
}

/*
 * Bound what ST_Distance, ST_DWithin and <-> would find between two shapes of
 * one SRID.  "spheroid" is from geography_spheroid(); <-> uses the sphere.  The
 * upper bound is 0 only if the shapes certainly intersect.
 *
 * The bounds always hold, but they may be loose if both lie on one side of
 * "wanted", which is not negative.  Pass a limit as both its ends to test that
 * limit, and ANY_METRES to measure.
 */
MetreRange
sphere_distance_bounds(const SphereShape *a, const SphereShape *b,
					   const Spheroid *spheroid, MetreRange wanted)
{
	Assert(0 <= wanted.low && wanted.low <= wanted.high);
	if (!is_round_enough(spheroid))
		return ANY_METRES;
	if (a->arcs != NULL)
		return arcs_distance(a, b, spheroid, wanted);
	if (b->arcs != NULL)
		return arcs_distance(b, a, spheroid, wanted);
	return points_distance(a->point, b->point, spheroid, wanted);
}

/* An upper bound for any two shapes that have these vertices. */
double
sphere_distance_at_most(Vector a, Vector b, const Spheroid *spheroid)
{
	double chord = sqrt(chord_squared(a, b));

	if (!is_round_enough(spheroid))
		return INFINITY;
	return chord == 0 ? 0 : chord_metres(chord, EDGE_SLACK, spheroid).high;
}

/*
 * A lower bound for a point and a shape, by the box in the shape's header.  The
 * inside of its polygons must not be in doubt.
 */
double
sphere_distance_at_least(const Geom *geom, Vector point,
						 const Spheroid *spheroid)
{
	float sides[3][2];
	ArcNode box;

	if (geom->geocentric_box == NULL || !is_round_enough(spheroid))
		return 0;
	memcpy(sides, geom->geocentric_box, sizeof(sides));
	box = (ArcNode){.low = {sides[0][0], sides[1][0], sides[2][0]},
					.high = {sides[0][1], sides[1][1], sides[2][1]}};
	return chord_metres(sqrt(arc_node_gap_squared(&box, point)), PARALLEL_SLACK,
						spheroid)
		.low;
}

/*
 * Are all edges and points of one shape clear of the other's?  One may still
 * lie inside the other.  "a" is not a single point.
 */
bool
sphere_edges_are_apart(const SphereShape *a, const SphereShape *b)
{
	double near = EDGE_SLACK * EDGE_SLACK;
	ChordSearch search = {.best = near, .enough = near};

	search_shapes(&search, a->arcs, b);
	return !search.is_found && !search.may_cross;
}
