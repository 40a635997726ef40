/*
 * loader.h
 *		Creating and filling the table of an import.
 */
#ifndef GRIDINDEX_LOADER_H
#define GRIDINDEX_LOADER_H

#include "files/record_parser.h"

typedef struct Loader Loader;

extern Loader *loader_begin(const char *table_name, Shape shape, int32 srid);
extern void loader_add(Loader *loader, const Record *record);
extern bool loader_is_empty(const Loader *loader);
extern Oid loader_end(Loader *loader);

#endif
