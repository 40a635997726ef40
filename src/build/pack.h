/*
 * pack.h
 *		Writing a new table and its indexes a page at a time.
 *
 * A packer writes the pages of a relation itself, and a parallel worker may use
 * one.  The relation must be new in this transaction, or have new storage, and
 * be locked so that no one else can use it.  The caller keeps it open until the
 * packer has ended.
 */
#ifndef GRIDINDEX_PACK_H
#define GRIDINDEX_PACK_H

#include "access/htup.h"
#include "storage/bufpage.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

typedef struct HeapPacker HeapPacker;
typedef struct ToastPacker ToastPacker;
typedef struct GistPacker GistPacker;
typedef struct BtreePacker BtreePacker;

/* pack_heap.c */
extern HeapPacker *pack_heap_begin(Relation table);
extern void pack_heap_add(HeapPacker *packer, HeapTuple row);
extern void pack_heap_end(HeapPacker *packer);

/* pack_toast.c */
extern ToastPacker *pack_toast_begin(Relation table);
extern HeapTuple pack_toast_row(ToastPacker *packer, HeapTuple row);
extern void pack_toast_end(ToastPacker *packer);

/* pack_page.c */
extern bool pack_index_is_blank(Relation index);
extern BlockNumber pack_write_page(Relation index, Page page,
								   BlockNumber block);

/* pack_gist.c */
extern bool pack_gist_is_possible(Relation index, AttrNumber sorted_column);
extern GistPacker *pack_gist_begin(Relation index);
extern void pack_gist_add(GistPacker *packer, Datum value, bool isnull,
						  ItemPointer row);
extern void pack_gist_end(GistPacker *packer);

/* pack_btree.c */
extern bool pack_btree_is_possible(Relation index);
extern BtreePacker *pack_btree_begin(Relation index, Size memory);
extern void pack_btree_add(BtreePacker *packer, Datum value, bool isnull,
						   ItemPointer row);
extern bool pack_btree_end(BtreePacker *packer);

#endif
