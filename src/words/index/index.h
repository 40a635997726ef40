/*
 * index.h
 *		A whole word index: its settings, tables and contents.
 *
 * This layer keeps segments (../segment) and pending changes in the tables of a
 * Derived.  See the README in the folder above.
 */
#ifndef GRIDINDEX_WORD_INDEX_H
#define GRIDINDEX_WORD_INDEX_H

#include "access/transam.h"

#include "build/scan.h"
#include "derived/derived.h"
#include "base/table_writer.h"
#include "words/segment/documents.h"
#include "words/text/column_text.h"

#define WORD_STORED_NAME "word"

extern const DerivedFamily word_family;

/* The roles of a word index's parts */
#define SEGMENTS_PART "segments"
#define BLOCKS_PART "blocks"
#define PENDING_PART "pending"
#define WORDS_VIEW_PART "words"
#define POSTINGS_VIEW_PART "postings"
#define SEARCH_PART "search"
#define MATCHES_PART "matches"
#define SCORE_PART "score"
#define HIGHLIGHT_PART "highlight"

/* This column of the postings view has the type of the stored documents. */
#define POSTINGS_DOC_COLUMN 2

/* The names of its settings in the manifest */
#define TEXT_COLUMNS_SETTING "text_columns"
#define DOC_COLUMN_SETTING "doc_column"
#define TOKENIZER_SETTING "tokenizer"
#define WEIGHTS_SETTING "weights"
#define KEEP_ACCENTS_SETTING "keep_accents"

/* The DocumentCaches that a session keeps between its searches. */
typedef struct KeptDocuments
{
	MemoryContext blocks; /* what they hold; NULL until there is one */
	List *caches;
} KeptDocuments;

/* A word index's settings, ready for use. */
typedef struct WordIndex
{
	Derived *derived;
	List *text_columns;
	const char *doc_column;
	const char *geom_column; /* NULL if there is none */
	TokenizerKind tokenizer;
	Oid dictionary;
	double *weights;   /* one for each text column; NULL if none were given */
	bool fold_accents; /* never under the whitespace tokenizer */
	DocType *doc_type;
	bool docs_are_unique;				 /* so that a row is a document */
	struct WordIndex *for_repeated_keys; /* a copy without that, or NULL */
	LinkCache *links;
	KeptDocuments *kept_documents;
	int64 unflushed_weight; /* of this session's writes; -1 before the first */
	FullTransactionId last_merger; /* this session's last that merged */
} WordIndex;

/* index.c */
extern List *word_index_text_columns(const Derived *derived);
extern List *word_index_source_columns(const WordIndex *index);
extern WordIndex *word_index_describe(Derived *derived);
extern WordIndex *word_index_open(Derived *derived);
extern bool may_see_key_twice(void);
extern WordIndex *word_index_for_reading(Derived *derived);
extern WordIndex *word_index_for_query(Oid part);
extern char *word_index_btree_name(const Derived *derived, const char *role);
extern Oid word_index_btree(const Derived *derived, const char *role);
extern Oid word_index_dictionary(const Derived *derived);
extern double *word_index_weights(const Derived *derived);
extern bool word_index_folds_accents(const Derived *derived);
extern Inverter *word_index_inverter(const WordIndex *index);
extern BlockStore *word_index_blocks(const WordIndex *index, Snapshot snapshot,
									 bool for_merge);

/* state_row.c */
#define MISSED_WRITE_REASON                                                    \
	"Its source was written while its words were outdated."

extern char *word_index_tokenizer_version(const Derived *derived);
extern void word_index_write_state(Derived *derived, const char *version);
extern char *word_index_outdated(Derived *derived);
extern bool word_index_may_recover(const Derived *derived);

/* row_reader.c */

/* Picks what is indexed out of the source's rows. */
typedef struct RowReader
{
	const WordIndex *index;
	Tokenizer *tokenizer;
	List *columns;		   /* numbers: the document, the texts, any geometry */
	TextColumnKind *kinds; /* of each of those */
	StringInfoData doc;

	/* The current row; its entry has only the key and the box */
	RowEntry entry;
	text **texts;
} RowReader;

extern RowReader *row_reader_create(const WordIndex *index, TupleDesc columns);
extern bool row_reader_take(RowReader *reader, TupleTableSlot *row);
extern Size row_reader_text_bytes(const RowReader *reader);
extern void row_reader_visit(RowReader *reader, int column, TokenVisitor visit,
							 void *arg);

/* segment_table.c */
extern List *segment_table_load(const WordIndex *index, BlockStore *store,
								Snapshot snapshot, bool for_merge);
extern void segment_table_save(const WordIndex *index, Segment *segment);
extern bool segment_table_claim(const WordIndex *index, Segment *segment);
extern bool row_is_own(TupleTableSlot *row);
extern TransactionId row_writer(TupleTableSlot *row);

/* pending.c */

/* Does a reader need this word? */
typedef bool (*WordFilter)(const char *word, int length, void *arg);

/* The index as one snapshot sees it. */
typedef struct IndexContents
{
	const WordIndex *index;
	BlockStore *store;
	List *segments; /* the stored ones, then those made of pending rows */
} IndexContents;

extern Datum pending_entry(RowReader *reader);
extern void pending_invert(ByteReader entry, Inverter *inverter,
						   WordFilter filter, void *arg);
extern void pending_append(TableWriter *pending, Datum entry);
extern void pending_start(const Derived *derived);
extern bool pending_has_missed_write(const Derived *derived);
extern void pending_note_missed_write(const Derived *derived);

/* contents.c */
extern IndexContents *contents_open(const WordIndex *index, Snapshot snapshot,
									WordFilter filter, void *arg);
extern IndexContents *contents_open_roughly(const WordIndex *index,
											Snapshot snapshot,
											WordFilter filter, void *arg);
extern DocumentMap *contents_documents(const IndexContents *contents);
extern IndexContents *contents_from_query(const WordIndex *index,
										  const char *query, WordFilter filter,
										  void *arg);
extern void contents_keep_documents(const IndexContents *contents);
extern void contents_close(IndexContents *contents);

/* merge_policy.c */

/* One round of flushing and merging. */
typedef struct Merger
{
	IndexContents contents;
	Snapshot snapshot;
	bool is_first; /* in its transaction, so that it takes on others' rows */
	int64 budget;  /* the words and rows that it may still merge */
} Merger;

extern bool merger_may_delete_from(const Merger *merger,
								   const Segment *segment);
extern double merger_cost(const Segment *segment);
extern List *merger_choose(Merger *merger);

/* merge.c */
extern void word_index_merge(WordIndex *index, int64 weight);

/* replay.c */
extern void pending_replay(IndexContents *contents, Snapshot snapshot,
						   WordFilter filter, void *arg);
extern void pending_flush(Merger *merger);

/* apply.c */
extern void word_index_apply(Derived *derived, struct ChangeLog *changes);
extern void word_index_pass_over(const Derived *derived,
								 struct ChangeLog *changes);

#endif
