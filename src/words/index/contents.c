/*
 * contents.c
 *		Opening a word index for reading.
 */
#include "postgres.h"

#include "words/index/index.h"

/*
 * Open the index as a snapshot sees it, pending changes included.  The caller
 * has locked the index, and the snapshot and the current memory context must
 * last until contents_close().
 *
 * A caller that will look up only some words may pass a filter, to save
 * inverting the other words of pending rows.
 */
IndexContents *
contents_open(const WordIndex *index, Snapshot snapshot, WordFilter filter,
			  void *arg)
{
	IndexContents *contents = palloc(sizeof(IndexContents));

	contents->index = index;
	contents->store = word_index_blocks(index, snapshot, false);
	contents->segments =
		segment_table_load(index, contents->store, snapshot, false);
	pending_replay(contents, snapshot, filter, arg);
	return contents;
}

/*
 * Number the documents of an open index, in the current memory context.  Unless
 * they are unique, a session looks those of each segment up in the larger ones
 * the first time that it meets them.
 */
DocumentMap *
contents_documents(const IndexContents *contents)
{
	return documents_map(contents->segments, !contents->index->docs_are_unique,
						 contents->index->links);
}

/*
 * Close the index's tables.  The locks stay until the transaction ends, and the
 * memory until its context goes.
 */
void
contents_close(IndexContents *contents)
{
	blocks_close(contents->store);
}
