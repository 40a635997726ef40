/*
 * gist_pack.h
 *		Building a GiST index from rows that arrive in spatial order.
 */
#ifndef GRIDINDEX_GIST_PACK_H
#define GRIDINDEX_GIST_PACK_H

#include "storage/itemptr.h"
#include "utils/relcache.h"

typedef struct GistPacker GistPacker;

extern bool gist_can_pack(Relation index, AttrNumber sorted_column);
extern GistPacker *gist_pack_begin(Relation index);
extern void gist_pack_add(GistPacker *packer, Datum value, bool isnull,
						  ItemPointer row);
extern void gist_pack_end(GistPacker *packer);

#endif
