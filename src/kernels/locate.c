/*
 * locate.c
 *		Where a point is in a shape.
 *
 * For an area we cast a ray, and look at the edges that it crosses.  PostGIS
 * takes each ring's winding number, and subtracts holes from shells.  GEOS
 * counts crossings over all rings.  For valid polygons the two agree; we work
 * out both, and are unsure where they differ.
 *
 * A polygon that is tested often gets bands (see bands.c), which make a ray
 * cheap unless the point is very near an edge.
 *
 * If its rays are still costly, it gets a raster of squares over its box, a
 * byte for each.  A square that no edge comes near has one Location throughout,
 * which the first point in it finds for all later ones.  The other squares are
 * LOCATION_UNSURE, and each point there needs its own ray.
 */
#include "postgres.h"

#include "kernels/bands.h"
#include "kernels/locate.h"
#include "kernels/star.h"

#define UNKNOWN_SQUARE 0
#define FIRST_RASTER_SIDE 16
#define MAX_RASTER_SIDE 2048

/* A raster grows once it has let this many slow tests through per square. */
#define TESTS_PER_SQUARE 0.125

/* Bands cost about as much to make as a ray for every few chains. */
#define CHAINS_PER_RAY 2

/* A band of more blocks is slower than a raster, or than the outline's tree. */
#define MAX_QUICK_BLOCKS 6
#define MAX_USEFUL_BLOCKS 64

/* Follows a ray from the point to the right, ring by ring. */
typedef struct RayCrossings
{
	const Polyline *ring;
	int winding; /* of that ring */
	int rings_around;
	uint32 polygon;	 /* the last whose shell is around the point */
	bool in_polygon; /* and no hole of it so far */
	int polygons_around;
	uint32 polygon_sum; /* of their numbers */
	bool is_ambiguous;
	bool starts_on_edge;
} RayCrossings;

/*
 * Count the ring that the ray has just been through, if it is around the point.
 */
static inline void
finish_ring(RayCrossings *ray)
{
	if (ray->winding == 0)
		return;
	ray->is_ambiguous |= abs(ray->winding) > 1;
	ray->rings_around++;
	ray->winding = 0;

	if (ray->ring->vertices.ring == 0)
	{
		ray->polygon = ray->ring->polygon;
		ray->in_polygon = true;
		ray->polygons_around++;
		ray->polygon_sum += ray->polygon;
	}
	else if (ray->in_polygon && ray->polygon == ray->ring->polygon)
	{
		ray->in_polygon = false;
		ray->polygons_around--;
		ray->polygon_sum -= ray->polygon;
	}
	else
		ray->is_ambiguous = true;
}

/* Go on to a ring's edges.  Those of one ring must come together. */
static inline void
enter_ring(RayCrossings *ray, const Polyline *ring)
{
	if (ray->ring != ring)
		finish_ring(ray);
	ray->ring = ring;
}

/* Where the ray starts, once it has been through all edges. */
static inline Location
finish_ray(RayCrossings *ray)
{
	finish_ring(ray);
	if (ray->starts_on_edge)
		return LOCATION_BOUNDARY;
	if (ray->is_ambiguous || ray->polygons_around > 1)
		return LOCATION_UNSURE;
	return ray->polygons_around == 1 ? LOCATION_INSIDE : LOCATION_OUTSIDE;
}

/*
 * Add a chain's crossings to the winding number.  False if rounding could
 * decide one.
 */
static inline bool
cross_chain(RayCrossings *ray, const Outline *area, const EdgeChain *chain,
			Vertex point)
{
	const Vertices *vertices = chain_vertices(area, chain);
	uint32 first = chain->first_vertex;
	uint32 last = chain_end(area, chain);
	uint32 below = 0;
	uint32 above = 0;

	/* For a chain that is all to the right, only its two ends matter. */
	if (chain_box(area, chain).xmin > point.x + area->margin)
	{
		ray->winding += (vertex_y(vertices, first) <= point.y) -
						(vertex_y(vertices, last) <= point.y);
		return true;
	}

	/* Find the edges that are level with the point, without branching. */
	for (uint32 i = 0; i <= EDGES_PER_CHAIN; i++)
	{
		double y = vertex_y(vertices, Min(first + i, last));

		below |= (uint32) (y < point.y) << i;
		above |= (uint32) (y > point.y) << i;
	}
	for (uint32 level = ~((below & below >> 1) | (above & above >> 1)) &
						((1U << (last - first)) - 1);
		 level; level &= level - 1)
	{
		uint32 i = first + pg_rightmost_one_pos32(level);
		Vertex from = vertex_at(vertices, i);
		Vertex to = vertex_at(vertices, i + 1);
		int side;

		if (Max(from.x, to.x) < point.x - area->margin)
			continue;
		if (from.y == to.y && Min(from.x, to.x) > point.x + area->margin)
			continue;

		side = orientation(from, to, point);
		if (unlikely(side == 0))
		{
			if (!is_exactly_collinear((Edge){from, to}, point))
				return false;
			ray->starts_on_edge |= edge_box_holds(&(Edge){from, to}, point);
		}
		ray->winding += ((side > 0) & (point.y < to.y) & (from.y <= point.y)) -
						((side < 0) & (point.y < from.y) & (to.y <= point.y));
	}
	return true;
}

/*
 * Locate a point from the edges alone, without those of the ring "ignored",
 * which may be NULL.  If it is inside, "polygon" says in which.
 */
Location
locate_by_ray(const Outline *area, Vertex point, const Polyline *ignored,
			  uint32 *polygon)
{
	RayCrossings ray = {0};
	ChainCursor cursor;
	const EdgeChain *chain;

	/* The chains come ring by ring. */
	chain_cursor_begin(
		&cursor, area,
		&(Rect){point.x - area->margin, point.y, FLT_MAX, point.y});
	while ((chain = chain_cursor_next(&cursor)) != NULL)
	{
		enter_ring(&ray, &area->polylines[chain->polyline]);
		if (ray.ring != ignored && !cross_chain(&ray, area, chain, point))
			return LOCATION_UNSURE;
	}
	finish_ring(&ray);

	*polygon = ray.polygon_sum;
	return finish_ray(&ray);
}

/*
 * Locate a point in the area's box from its bands.  LOCATION_UNSURE leaves the
 * matter to the real edges.  "is_slow" is set if the band is a long one.
 */
static inline Location
locate_by_bands(const Outline *area, Vertex point, bool *is_slow)
{
	EdgeBands *bands = area->bands;
	LatticePoint spot = lattice_point(area, bands->steps_per_unit, point);
	Band *band = &bands->bands[band_of(bands->count, spot.y)];
	uint64 column = band_column(spot.x);
	RayCrossings ray = {.ring = area->polylines};
	Location location;

	if (band->known & column)
		return band->inside & column ? LOCATION_INSIDE : LOCATION_OUTSIDE;
	*is_slow = band->block_count > MAX_QUICK_BLOCKS;
	if (band->block_count > MAX_USEFUL_BLOCKS)
		return LOCATION_UNSURE;
	for (uint32 first = 0; first < band->block_count; first += 8)
	{
		const EdgeBlock *blocks = &bands->blocks[band->first_block + first];
		uint64 edges = 0;

		/* One mask for eight blocks spares mispredicted branches. */
		for (uint32 i = 0; i < Min(band->block_count - first, 8); i++)
			edges |= (uint64) edge_block_search(&blocks[i], spot)
					 << (i * EDGES_PER_BLOCK);
		for (; edges; edges &= edges - 1)
		{
			uint32 edge = pg_rightmost_one_pos64(edges);
			const EdgeBlock *block = &blocks[edge / EDGES_PER_BLOCK];
			uint32 slot = edge % EDGES_PER_BLOCK;

			enter_ring(&ray, &area->polylines[block->origin[slot] / 2]);
			if (unlikely(!edge_block_cross(block, slot, spot, &ray.winding)))
				return LOCATION_UNSURE;
		}
	}
	location = finish_ray(&ray);
	if (location != LOCATION_UNSURE)
		band_remember(band, column, location == LOCATION_INSIDE);
	return location;
}

/* Locate a point in the area's box, and count the test if it was slow. */
static Location
cast_ray(Outline *area, Vertex point, ShapeMemory *memory)
{
	uint32 polygon;

	if (area->bands)
	{
		bool is_slow = false;
		Location location = locate_by_bands(area, point, &is_slow);

		if (likely(location != LOCATION_UNSURE))
		{
			Assert(locate_by_ray(area, point, NULL, &polygon) == location ||
				   locate_by_ray(area, point, NULL, &polygon) ==
					   LOCATION_UNSURE);
			area->slow_tests += is_slow;
			memory->band_answers++;
			return location;
		}
	}
	area->slow_tests++;
	return locate_by_ray(area, point, NULL, &polygon);
}

/* Halve the squares.  What was known of a whole one holds for its quarters. */
static void
grow_raster(Outline *area, ShapeMemory *memory)
{
	int32 old_side = area->raster ? area->raster_side : 0;
	int32 side = Max(2 * old_side, FIRST_RASTER_SIDE);
	Size size = (Size) side * side;
	uint8 *raster;

	if (side > MAX_RASTER_SIDE || size > memory->spare)
		return;
	memory->spare -= size - (Size) old_side * old_side;
	raster = MemoryContextAllocZero(area->context, size);
	for (int32 row = 0; row < old_side; row++)
	{
		const uint8 *from = &area->raster[row * old_side];
		uint8 *to = &raster[2 * row * side];

		for (int32 column = 0; column < old_side; column++)
			to[2 * column] = to[2 * column + 1] =
				from[column] == LOCATION_UNSURE ? UNKNOWN_SQUARE : from[column];
		memcpy(to + side, to, side);
	}
	if (area->raster)
		pfree(area->raster);

	area->raster = raster;
	area->raster_side = side;
	area->columns_per_unit = side / (area->box.xmax - area->box.xmin);
	area->rows_per_unit = side / (area->box.ymax - area->box.ymin);
}

/* Give an area its bands when they are due, and after that a finer raster. */
static pg_noinline void
prepare_further(Outline *area, ShapeMemory *memory)
{
	double side;

	if (area->chain_count == 1)
	{
		area->slow_tests_allowed = PG_UINT32_MAX;
		return;
	}
	if (area->has_tried_bands)
		grow_raster(area, memory);
	else if (area->slow_tests_allowed == 0)
	{
		area->slow_tests_allowed = area->chain_count / CHAINS_PER_RAY;
		return;
	}
	else
	{
		area->bands = bands_create(area, &memory->spare);
		area->has_tried_bands = true;
	}
	side = Max(area->raster_side, FIRST_RASTER_SIDE);
	area->slow_tests = 0;
	area->slow_tests_allowed = (uint32) (side * side * TESTS_PER_SQUARE);
}

static bool
edges_near_square(const Outline *area, int32 column, int32 row)
{
	const Rect *box = &area->box;

	return outline_comes_near(
		area,
		&(Rect){box->xmin + column / area->columns_per_unit - area->margin,
				box->ymin + row / area->rows_per_unit - area->margin,
				box->xmin + (column + 1) / area->columns_per_unit +
					area->margin,
				box->ymin + (row + 1) / area->rows_per_unit + area->margin},
		1);
}

/*
 * The rest of locate_point(), for a point in the area's box that the raster has
 * no answer for.
 */
Location
locate_by_edges(Outline *area, Vertex point, ShapeMemory *memory)
{
	Assert(area->dimension == DIMENSION_AREA);
	if (area->raster)
	{
		int32 column;
		int32 row;
		uint8 *square;

		locate_square(area, point, &column, &row);
		square = &area->raster[row * area->raster_side + column];
		if (*square == UNKNOWN_SQUARE)
			*square = edges_near_square(area, column, row)
						  ? LOCATION_UNSURE
						  : cast_ray(area, point, memory);
		if (*square != LOCATION_UNSURE)
			return (Location) *square;
	}

	if (unlikely(area->slow_tests > area->slow_tests_allowed))
		prepare_further(area, memory);
	return cast_ray(area, point, memory);
}

static bool
has_point(const Outline *points, Vertex point)
{
	Rect spot = vertex_box(point);
	ChainCursor cursor;
	const EdgeChain *chain;

	chain_cursor_begin(&cursor, points, &spot);
	while ((chain = chain_cursor_next(&cursor)) != NULL)
	{
		if (same_vertex(vertex_at(chain_vertices(points, chain), 0), point))
			return true;
	}
	return false;
}

/* Locate a point in a shape of any dimension. */
Location
locate_in_figure(Figure figure, Vertex point)
{
	Star star;

	if (figure.outline->dimension == DIMENSION_AREA)
		return locate_point(figure.outline, point, figure.memory);
	if (figure.outline->dimension == DIMENSION_POINTS)
		return has_point(figure.outline, point) ? LOCATION_INSIDE
												: LOCATION_OUTSIDE;
	return star_gather(&star, figure.outline, point)
			   ? location_on_lines(star.count)
			   : LOCATION_UNSURE;
}
