/*
 * box_tree.c
 *		Building a BoxTree.
 */
#include "postgres.h"

#include "join/box_tree.h"

static uint32
nodes_for(uint32 items)
{
	return Max((items + BOX_FANOUT - 1) / BOX_FANOUT, 1);
}

/* The caller then gives each item its box, by set_node_box(tree->nodes). */
void
box_tree_begin(BoxTree *tree, uint32 count)
{
	uint32 total = 0;

	tree->count = count;
	tree->height = 0;
	do
	{
		tree->level_starts[tree->height++] = total;
		count = nodes_for(count);
		total += count;
	} while (count > 1);
	tree->nodes = palloc_extended(total * sizeof(BoxNode), MCXT_ALLOC_HUGE);
}

static FloatBox
box_around(const BoxNode *node, uint32 slots)
{
	FloatBox box = node_box(node, 0);

	for (uint32 i = 1; i < slots; i++)
	{
		box.xmin = Min(box.xmin, node->xmin[i]);
		box.ymin = Min(box.ymin, node->ymin[i]);
		box.xmax = Max(box.xmax, node->xmax[i]);
		box.ymax = Max(box.ymax, node->ymax[i]);
	}
	return box;
}

void
box_tree_finish(BoxTree *tree)
{
	uint32 items = tree->count;

	for (int level = 0; level < tree->height; level++)
	{
		BoxNode *nodes = tree->nodes + tree->level_starts[level];
		uint32 node_count = nodes_for(items);

		/* NaN meets nothing, not even an infinite query. */
		for (uint32 unused = items; unused < node_count * BOX_FANOUT; unused++)
			set_node_box(nodes, unused, (FloatBox){NAN, NAN, NAN, NAN});
		for (uint32 i = 0; level + 1 < tree->height && i < node_count; i++)
			set_node_box(
				nodes + node_count, i,
				box_around(&nodes[i], Min(items - i * BOX_FANOUT, BOX_FANOUT)));
		items = node_count;
	}
}
