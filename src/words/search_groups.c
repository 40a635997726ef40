/*
 * search_groups.c
 *		Search where several rows may make one document.
 *
 * A document's length and counts are then sums over rows, which no stored
 * bound covers.  So we group all rows by document, and score every posting.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "words/search.h"

#define FIRST_RECHECK_BATCH 16

typedef struct Document
{
	Hit hit;
	const char *bytes;
	uint32 size;
	struct Document *same; /* itself, or an equal document spelled otherwise */
	int64 length;
	int64 count; /* of the current term */
	int requirements_met;
	bool is_near; /* a row's box meets the window's */
	bool is_excluded;
} Document;

typedef struct DocumentSlot
{
	Document *group;
	char status;
} DocumentSlot;

static inline bool
groups_equal(const Document *a, const Document *b)
{
	return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

#define SH_PREFIX groups
#define SH_ELEMENT_TYPE DocumentSlot
#define SH_KEY_TYPE Document *
#define SH_KEY group
#define SH_HASH_KEY(table, key)                                                \
	hash_bytes((const uint8 *) (key)->bytes, (int) (key)->size)
#define SH_EQUAL(table, a, b) groups_equal(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Grouping
{
	Contents *contents;
	List *groups;
	Document ***of_row; /* by segment and row; NULL for a dead row */
} Grouping;

static Document *
group_for(Grouping *grouping, groups_hash *table, const RowEntry *row)
{
	Document wanted = {.bytes = row->doc, .size = row->doc_size};
	bool found;
	DocumentSlot *slot = groups_insert(table, &wanted, &found);

	if (!found)
	{
		slot->group =
			memcpy(palloc(sizeof(Document)), &wanted, sizeof(Document));
		slot->group->bytes =
			memcpy(palloc(wanted.size), wanted.bytes, wanted.size);
		slot->group->same = slot->group;
		slot->group->hit.doc = doc_from_bytes(
			grouping->contents->index->doc_type, row->doc, row->doc_size);
		grouping->groups = lappend(grouping->groups, slot->group);
	}
	return slot->group;
}

static int
compare_groups(const void *a, const void *b, void *doc_type)
{
	return doc_compare(doc_type,
					   ((Document *) lfirst((const ListCell *) a))->hit.doc,
					   ((Document *) lfirst((const ListCell *) b))->hit.doc);
}

/* Such as 1.0 and 1.00. */
static void
unite_equal_groups(Grouping *grouping)
{
	DocType *type = grouping->contents->index->doc_type;
	List *groups = grouping->groups;
	Document *kept = NULL;
	ListCell *cell;

	if (groups == NIL)
		return;
	qsort_interruptible(groups->elements, list_length(groups), sizeof(ListCell),
						compare_groups, type);
	foreach(cell, groups)
	{
		Document *group = lfirst(cell);

		if (kept == NULL ||
			doc_compare(type, kept->hit.doc, group->hit.doc) != 0)
		{
			kept = group;
			continue;
		}
		group->same = kept;
		kept->length += group->length;
		kept->is_near |= group->is_near;
		kept->hit.is_inside |= group->hit.is_inside;
		group->length = 0;
	}
}

/* "search" may be NULL. */
static Grouping
group_rows(Contents *contents, const Search *search)
{
	Grouping grouping = {
		contents, NIL,
		palloc(list_length(contents->segments) * sizeof(Document **))};
	groups_hash *table = groups_create(CurrentMemoryContext, 256, NULL);
	bool has_window = search && search->window;
	ListCell *cell;

	foreach(cell, contents->segments)
	{
		Segment *segment = lfirst(cell);
		Document **of_row =
			palloc_extended(segment->row_count * sizeof(Document *),
							MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);

		grouping.of_row[foreach_current_index(cell)] = of_row;
		for (uint32 row = 0; row < segment->row_count; row++)
		{
			const RowEntry *entry;
			Document *group;

			if (row_is_dead(segment, row))
				continue;
			entry = segment_row(segment, row);
			group = of_row[row] = group_for(&grouping, table, entry);
			group->length += entry->length;
			group->is_near |= !has_window ||
							  rects_intersect(&entry->box, &search->window_box);
			group->hit.is_inside |=
				!has_window || box_is_inside(search, &entry->box);
		}
	}
	groups_destroy(table);
	unite_equal_groups(&grouping);
	return grouping;
}

static int64
count_worded(const Grouping *grouping, int64 *words)
{
	int64 docs = 0;
	ListCell *cell;

	*words = 0;
	foreach(cell, grouping->groups)
	{
		docs += ((Document *) lfirst(cell))->length > 0;
		*words += ((Document *) lfirst(cell))->length;
	}
	return docs;
}

/* Those that have at least one word. */
int64
count_documents(Contents *contents)
{
	int64 docs = 0;
	ListCell *cell;

	if (!contents->index->docs_are_unique)
	{
		Grouping grouping = group_rows(contents, NULL);
		int64 words;

		return count_worded(&grouping, &words);
	}
	foreach(cell, contents->segments)
		docs += ((Segment *) lfirst(cell))->worded_rows;
	return docs;
}

/* Append the groups that hold a term, and add to their counts. */
static List *
add_holders(List *holders, const Grouping *grouping, const Term *term)
{
	ListCell *cell;

	foreach(cell, grouping->contents->segments)
	{
		int number = foreach_current_index(cell);
		PostingCursor cursor = {0};

		if (term->lists[number] == NULL)
			continue;
		postings_open(&cursor, lfirst(cell), term->lists[number]);
		foreach_live_posting(posting, &cursor)
		{
			Document *group = grouping->of_row[number][posting->row]->same;

			if (group->count == 0)
				holders = lappend(holders, group);
			group->count += posting->count;
		}
	}
	return holders;
}

static void
mark_holders(const Grouping *grouping, List *terms, bool excludes)
{
	List *holders = NIL;
	ListCell *cell;

	foreach(cell, terms)
		holders = add_holders(holders, grouping, lfirst(cell));
	foreach(cell, holders)
	{
		Document *group = lfirst(cell);

		group->count = 0;
		group->is_excluded |= excludes;
		group->requirements_met += !excludes;
	}
	list_free(holders);
}

static void
score_term(const Search *search, const Grouping *grouping, const Term *term)
{
	List *holders = add_holders(NIL, grouping, term);
	double idf = bm25_idf(search, list_length(holders));
	ListCell *cell;

	foreach(cell, holders)
	{
		Document *group = lfirst(cell);

		group->hit.score += idf * bm25_weight(search, (double) group->count,
											  (double) group->length);
		group->count = 0;
	}
	list_free(holders);
}

/* Each recheck may scan the source, so the batches grow. */
static int
keep_best(Search *search, Hit *hits, int count)
{
	int64 batch = Max(search->k, FIRST_RECHECK_BATCH);
	int kept = 0;

	qsort_interruptible(hits, count, sizeof(Hit), compare_hits,
						search->index->doc_type);
	for (int next = 0; next < count && kept < search->k; batch *= 4)
	{
		int end = (int) Min(next + batch, count);

		recheck_hits(search, hits + next, end - next);
		for (; next < end && kept < search->k; next++)
		{
			if (hits[next].passes)
				hits[kept++] = hits[next];
		}
	}
	return kept;
}

Hit *
search_groups(Search *search, int *count)
{
	Grouping grouping = group_rows(search->contents, search);
	Hit *hits = palloc_extended(list_length(grouping.groups) * sizeof(Hit),
								MCXT_ALLOC_HUGE);
	int candidates = 0;
	int64 words;
	int64 docs = count_worded(&grouping, &words);
	ListCell *cell;

	search_set_totals(search, docs, words);
	foreach(cell, search->scored)
		score_term(search, &grouping, lfirst(cell));
	foreach(cell, search->requirements)
		mark_holders(&grouping, lfirst(cell), false);
	mark_holders(&grouping, search->excluded, true);

	foreach(cell, grouping.groups)
	{
		Document *group = lfirst(cell);

		if (group->hit.score > 0 && group->is_near && !group->is_excluded &&
			group->requirements_met == list_length(search->requirements))
			hits[candidates++] = group->hit;
	}
	*count = keep_best(search, hits, candidates);
	return hits;
}
