/*
 * pack.h
 *		Building a cell's indexes while its rows are written.
 */
#ifndef GRIDINDEX_PACK_H
#define GRIDINDEX_PACK_H

#include "storage/bufpage.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

typedef struct GistPacker GistPacker;
typedef struct BtreePacker BtreePacker;

/* pack_page.c */
extern bool index_is_blank(Relation index);
extern BlockNumber write_index_page(Relation index, Page page,
									BlockNumber block);

/* pack_gist.c */
extern bool gist_can_pack(Relation index, AttrNumber sorted_column);
extern GistPacker *gist_pack_begin(Relation index);
extern void gist_pack_add(GistPacker *packer, Datum value, bool isnull,
						  ItemPointer row);
extern void gist_pack_end(GistPacker *packer);

/* pack_btree.c */
extern bool btree_can_pack(Relation index);
extern BtreePacker *btree_pack_begin(Relation index, Size memory);
extern void btree_pack_add(BtreePacker *packer, Datum value, bool isnull,
						   ItemPointer row);
extern bool btree_pack_end(BtreePacker *packer);

#endif
