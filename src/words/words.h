/*
 * words.h
 *		Making and verifying a word index.  See the README in this folder.
 */
#ifndef GRIDINDEX_WORDS_H
#define GRIDINDEX_WORDS_H

#include "build/verify.h"
#include "words/index/index.h"

/* build.c */
extern int64 word_index_build(Derived *derived, Oid owner);

/* create.c */
extern char *word_index_creation_call(Derived *derived);

/* functions.c */
extern void word_index_check_function_names(const Derived *derived);
extern void word_index_publish_functions(Derived *derived, Oid doc_type,
										 Oid shape_type);

/* objects.c */
extern void word_index_check_columns(const Derived *derived);
extern void word_index_create_tables(Derived *derived);
extern void word_index_publish(Derived *derived);

/* renew.c */
extern void word_index_renew_snapshot(Derived *derived);

/* verify.c */
extern uint64 word_index_sum_keys(const WordIndex *index, int64 *rows);
extern void word_index_verify(Verification *check);

#endif
