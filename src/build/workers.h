/*
 * workers.h
 *		Choosing how many parallel workers a build gets.
 */
#ifndef GRIDINDEX_BUILD_WORKERS_H
#define GRIDINDEX_BUILD_WORKERS_H

extern int64 source_pages(Oid source);
extern int workers_for_build(Oid source);

#endif
