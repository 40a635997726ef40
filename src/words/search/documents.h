/*
 * documents.h
 *		Adding up the rows of each document, within work_mem.
 */
#ifndef GRIDINDEX_DOCUMENTS_H
#define GRIDINDEX_DOCUMENTS_H

#include "words/search/engine.h"

/* How often a term occurs in a document. */
typedef struct TermCount
{
	uint32 term; /* its place among the search's terms */
	int clause;
	int64 count;
} TermCount;

/* The postings of a search's terms, on their way to documents. */
typedef struct TermPostings
{
	Sorter *by_row; /* sorted TermCounts, keyed as in EngineSearch.first_rows */

	/* Only terms with lower numbers are among a DocumentSum's matches. */
	uint32 summed_terms;

	/*
	 * Receives the TermCounts of any others, not yet added up.  The upper half
	 * of a key is the term, and the lower is how many documents came before.
	 */
	Sorter *by_term;
} TermPostings;

/* The sums over the rows of one document. */
typedef struct DocumentSum
{
	Datum doc;
	int64 length;
	WindowOverlap overlap; /* the best of its rows' */
	int match_count;
	TermCount *matches;
} DocumentSum;

/* Documents as tuples, for sorting and storing. */
enum
{
	DOCUMENT_DOC,
	DOCUMENT_LENGTH,
	DOCUMENT_OVERLAP,
	DOCUMENT_MATCHES,
	DOCUMENT_COLUMNS
};

typedef void (*DocumentVisitor)(const DocumentSum *document, void *arg);

extern void documents_visit(IndexContents *contents,
							const TermPostings *postings,
							const SearchWindow *window, DocumentVisitor visit,
							void *arg);
extern int64 documents_count(IndexContents *contents);

extern TupleDesc columns_of_types(const Oid *types, int count);
extern TupleDesc document_columns(const DocType *type);
extern void document_to_values(const DocumentSum *document, Datum *values);
extern DocumentSum document_from_slot(TupleTableSlot *slot);

#endif
