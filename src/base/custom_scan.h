/*
 * custom_scan.h
 *		What a custom node needs to read a table as the server's own nodes do.
 */
#ifndef GRIDINDEX_BASE_CUSTOM_SCAN_H
#define GRIDINDEX_BASE_CUSTOM_SCAN_H

#include "access/htup_details.h"
#include "nodes/execnodes.h"

/* The rows of one page that a bitmap may have. */
typedef struct BitmapPage
{
	BlockNumber block;
	bool needs_recheck;
	int count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];
} BitmapPage;

#if PG_VERSION_NUM >= 180000
#define BitmapPages TBMPrivateIterator
#define bitmap_pages_begin tbm_begin_private_iterate
#define bitmap_pages_end tbm_end_private_iterate
#else
#define BitmapPages TBMIterator
#define bitmap_pages_begin tbm_begin_iterate
#define bitmap_pages_end tbm_end_iterate
#endif

extern bool bitmap_pages_next(BitmapPages *pages, BitmapPage *page);
extern void use_table_slot(ScanState *node);
extern Expr *make_supplied_value(Oid type);

#endif
