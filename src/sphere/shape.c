/*
 * shape.c
 *		Preparing a geography.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "sphere/shape.h"

/*
 * The course of an arc whose ends are this nearly opposite turns on rounding.
 */
#define NEARLY_ANTIPODAL_SQUARED (4 - 1e-8)

/* What a first walk over a shape finds out. */
typedef struct ArcCensus
{
	ArcTree tree; /* only its counts */
	uint32 leaf_count;
	Vertices first_part;
	bool is_odd; /* a part is empty, curved or too short */
} ArcCensus;

typedef struct ArcBuilder
{
	ArcTree *tree;
	uint32 vertex_count; /* so far */
	uint32 part_count;
	uint32 node_count;
	uint32 next_part; /* where the next leaf starts */
	uint32 next_vertex;
	bool is_odd;
} ArcBuilder;

static void
count_part(const Vertices *vertices, void *arg)
{
	ArcCensus *census = arg;

	if (census->tree.part_count++ == 0)
		census->first_part = *vertices;
	census->tree.vertex_count += vertices->count;
	census->leaf_count += (Max(vertices->count, 2) - 2) / ARCS_PER_LEAF + 1;
	switch (vertices->type)
	{
		case GEOM_POINT:
			census->is_odd |= vertices->count != 1;
			break;
		case GEOM_LINE:
			census->is_odd |= vertices->count < 2;
			break;
		case GEOM_POLYGON:
			census->tree.ring_count++;
			census->tree.polygon_count += vertices->ring == 0;
			census->is_odd |= vertices->count < 4;
			break;
		default:
			census->is_odd = true;
	}
}

static Size
census_size(const ArcCensus *census)
{
	return sizeof(ArcTree) + census->tree.vertex_count * sizeof(Vector) +
		   census->tree.part_count * sizeof(SpherePart) +
		   2 * (Size) census->leaf_count * sizeof(ArcNode);
}

/* The bytes that arc_tree_create() would ask for. */
Size
arc_tree_size(const Geom *geom)
{
	ArcCensus census = {0};

	geom_walk(geom, count_part, &census);
	return census_size(&census);
}

/*
 * Find a shape's first vertex without building its tree.  Returns false if a
 * part is empty or degenerate.  All vertices must be on the globe.
 */
bool
sphere_first_vertex(const Geom *geom, Vector *vertex)
{
	ArcCensus census = {0};

	if (!geom_walk(geom, count_part, &census) || census.is_odd ||
		census.leaf_count == 0)
		return false;
	*vertex = vector_on_globe(vertex_x(&census.first_part, 0),
							  vertex_y(&census.first_part, 0));
	return true;
}

static void
add_part(const Vertices *vertices, void *arg)
{
	ArcBuilder *builder = arg;
	Vector *vectors = builder->tree->vertices + builder->vertex_count;

	builder->tree->parts[builder->part_count++] =
		(SpherePart){vertices->type, vertices->ring, builder->vertex_count};
	builder->vertex_count += vertices->count;
	for (uint32 i = 0; i < vertices->count; i++)
	{
		double x = vertex_x(vertices, i);
		double y = vertex_y(vertices, i);

		CHECK_FOR_INTERRUPTS();
		builder->is_odd |= !is_on_globe(x, y);
		vectors[i] = vector_on_globe(x, y);
	}
	if (vertices->type == GEOM_POLYGON)
		builder->is_odd |=
			chord_squared(vectors[0], vectors[vertices->count - 1]) != 0;
}

/* Make a leaf of the next few vertices. */
static void
fill_leaf(ArcBuilder *builder, ArcNode *leaf)
{
	ArcTree *tree = builder->tree;
	const Vector *vertices = tree->vertices + builder->next_vertex;
	uint32 part_end = arc_part_end(tree, builder->next_part);
	Vector low = vertices[0];
	Vector high = low;
	double longest = 0;
	double margin;

	leaf->part = builder->next_part;
	leaf->first_vertex = builder->next_vertex;
	leaf->vertex_count = Min(part_end - leaf->first_vertex, ARCS_PER_LEAF + 1);
	builder->next_vertex += leaf->vertex_count - 1;
	if (builder->next_vertex + 1 == part_end)
	{
		builder->next_vertex++;
		builder->next_part++;
	}

	for (uint32 i = 1; i < leaf->vertex_count; i++)
	{
		Vector v = vertices[i];
		double length = chord_squared(vertices[i - 1], v);

		longest = Max(longest, length);
		tree->repeats_vertex |= length < TINY_ARC_SQUARED;
		low = (Vector){Min(low.x, v.x), Min(low.y, v.y), Min(low.z, v.z)};
		high = (Vector){Max(high.x, v.x), Max(high.y, v.y), Max(high.z, v.z)};
	}
	builder->is_odd |= longest > NEARLY_ANTIPODAL_SQUARED;

	/* This is more than an arc's height above its chord. */
	margin = longest / 4 + EDGE_SLACK;
	leaf->low[0] = float_at_or_below(low.x - margin);
	leaf->low[1] = float_at_or_below(low.y - margin);
	leaf->low[2] = float_at_or_below(low.z - margin);
	leaf->high[0] = float_at_or_above(high.x + margin);
	leaf->high[1] = float_at_or_above(high.y + margin);
	leaf->high[2] = float_at_or_above(high.z + margin);
}

/* Make a balanced subtree over the next leaves, and return its root. */
static const ArcNode *
add_subtree(ArcBuilder *builder, uint32 leaf_count)
{
	ArcNode *node = &builder->tree->nodes[builder->node_count++];
	const ArcNode *first;
	const ArcNode *second;

	if (leaf_count == 1)
	{
		fill_leaf(builder, node);
		return node;
	}
	first = add_subtree(builder, leaf_count / 2);
	*node = (ArcNode){.second_child = builder->node_count};
	second = add_subtree(builder, leaf_count - leaf_count / 2);
	for (int axis = 0; axis < 3; axis++)
	{
		node->low[axis] = Min(first->low[axis], second->low[axis]);
		node->high[axis] = Max(first->high[axis], second->high[axis]);
	}
	return node;
}

/*
 * Index the arcs of a shape from geography_open(), in one allocation in the
 * current memory context.  The tree does not point into the shape.
 *
 * Returns NULL for a shape that only PostGIS can judge: one that is empty or
 * has an empty or degenerate part, a NaN, an edge halfway round the globe, or
 * polygons whose inside is in doubt.
 */
ArcTree *
arc_tree_create(const Geom *geom)
{
	ArcCensus census = {0};
	ArcBuilder builder = {0};
	ArcTree *tree;

	if (!geom_walk(geom, count_part, &census) || census.is_odd ||
		census.leaf_count == 0 ||
		(census.tree.polygon_count > 0 &&
		 !geography_outside_point(geom, &census.tree.outside)))
		return NULL;

	builder.tree = tree =
		palloc_extended(census_size(&census), MCXT_ALLOC_HUGE);
	*tree = census.tree;
	tree->vertices = (Vector *) (tree + 1);
	tree->parts = (SpherePart *) (tree->vertices + tree->vertex_count);
	tree->nodes = (ArcNode *) (tree->parts + tree->part_count);
	geom_walk(geom, add_part, &builder);
	if (!builder.is_odd)
		add_subtree(&builder, census.leaf_count);
	if (builder.is_odd)
	{
		pfree(tree);
		return NULL;
	}
	Assert(builder.next_vertex == tree->vertex_count);
	return tree;
}

/*
 * Prepare a shape from geography_open().  A single point takes no memory.
 * Returns false where arc_tree_create() returns NULL.
 */
bool
sphere_shape_prepare(SphereShape *shape, const Geom *geom)
{
	double x;
	double y;

	if (geom_point(geom, &x, &y) && is_on_globe(x, y))
	{
		*shape = sphere_shape_of_point(x, y);
		return true;
	}
	*shape = (SphereShape){.arcs = arc_tree_create(geom)};
	return shape->arcs != NULL;
}
