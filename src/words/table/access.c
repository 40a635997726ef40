/*
 * access.c
 *		Searching a word index with the rights of the current role.
 *
 * A live index gives a role what its table does.  The role needs the right to
 * select the document and the text columns.  If row-level security applies to
 * it, the server says which rows it sees: we select them as that role, and the
 * search then answers as if the table had no others.  That query is planned for
 * each search.  A kept plan could outlive a role's membership, or hold a value
 * that a policy's function returned for another tenant.
 *
 * A snapshot has rows that its source may have lost, so no policy can judge
 * them.  It keeps the rule of derived/access.c.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/acl.h"
#include "base/compat.h"
#include "base/query.h"
#include "base/relation.h"
#include "derived/access.h"
#include "sync/apply.h"
#include "words/table/access.h"

/* A policy may search under other settings or roles, but not without end. */
#define MAX_POLICY_DEPTH 8

/* How many searches are selecting their visible rows, each inside the last */
static int policy_depth = 0;

static bool
may_search(const Derived *derived)
{
	Oid source = derived->source;
	List *texts;
	ListCell *cell;

	if (!derived->live)
		return derived_is_readable(derived);
	texts = word_index_text_columns(derived);
	foreach(cell, texts)
	{
		if (!has_column_right(source, lfirst(cell), ACL_SELECT))
			return false;
	}
	return has_column_right(source,
							derived_setting(derived, DOC_COLUMN_SETTING),
							ACL_SELECT) &&
		   schema_aclcheck(get_rel_namespace(source), GetUserId(), ACL_USAGE) ==
			   ACLCHECK_OK;
}

/* May the current role search an index, with no row hidden?  Takes no lock. */
bool
may_search_all_rows(const Derived *derived)
{
	return may_search(derived) && sees_all_rows(derived->source);
}

static void
refuse(const Derived *derived, const char *needs)
{
	ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for word index %s",
				   derived_sql_name(derived)),
			errdetail("This search takes the right to read %s of %s.", needs,
					  relation_sql_name(derived->source)));
}

/*
 * Open a word index for a search by the current role in the active snapshot, or
 * raise an error.  It stays locked until the transaction ends.
 */
WordIndex *
word_index_for_search(const Derived *derived)
{
	Derived *locked;

	Assert(derived->kind->family == &word_family);
	if (!derived->live)
		derived_check_privilege(derived);
	else if (!may_search(derived))
		refuse(derived, "the document and text columns");
	if ((locked = derived_lock(derived, AccessShareLock)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("word index \"%s\" does not exist", derived->name));

	/* It may have been built on other columns while we waited. */
	if (locked != derived)
		return word_index_for_search(locked);
	derived_check_current(locked);
	apply_before_reading(locked);
	return word_index_for_reading(locked);
}

/* A window tells about the geometry column, which the index must have. */
void
check_may_search_within(const WordIndex *index)
{
	if (index->derived->live &&
		!has_column_right(index->derived->source, index->geom_column,
						  ACL_SELECT))
		refuse(index->derived, "the geometry column");
}

typedef struct VisibleRows
{
	WordSearch *search;
	int64 count;
	bool has_other_spelling;
} VisibleRows;

static void
allow_row(TupleTableSlot *row, void *arg)
{
	VisibleRows *visible = arg;

	if (row->tts_isnull[0])
		return;
	if (!search_allow(visible->search, row->tts_values[0]))
		visible->has_other_spelling = true;
	visible->count++;
}

static char *
select_sql(const WordIndex *index, const char *columns)
{
	return psprintf("SELECT %s FROM %s", columns,
					relation_sql_name(index->derived->source));
}

/* The role may lack the right to the geometry, which only a window needs. */
static char *
indexed_columns_sql(const SearchRequest *request)
{
	const WordIndex *index = request->index;
	List *names = word_index_source_columns(index);

	return index->geom_column && request->window == NULL
			   ? psprintf("%s, NULL", quoted_names(list_delete_last(names)))
			   : quoted_names(names);
}

static WordSearch *
search_visible_rows(SearchRequest request, text *query, Snapshot snapshot)
{
	const WordIndex *index = request.index;
	VisibleRows visible = {.search = search_begin(&request, query, snapshot)};

	search_restrict(visible.search, true);
	visit_query(select_sql(index, quote_identifier(index->doc_column)),
				allow_row, &visible);
	if (!visible.has_other_spelling &&
		(index->docs_are_unique ||
		 search_allowed_rows(visible.search) == visible.count))
		return visible.search;

	/* A document's hidden rows would add their words, or spell its key. */
	search_end(visible.search);
	request.rows_query = select_sql(index, indexed_columns_sql(&request));
	return search_begin(&request, query, snapshot);
}

static void
report_recursive_policy(const Derived *derived)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		errmsg("infinite recursion detected in policy for relation %s",
			   relation_sql_name(derived->source)),
		errdetail(
			"The policy searches word index %s, and a search applies the policy.",
			derived_sql_name(derived)),
		errhint(
			"Search in a SECURITY DEFINER function of a role that sees all rows."));
}

/*
 * As search_begin(), for an index from word_index_for_search().  The snapshot
 * must agree with the active one.  Unless the role sees all rows, the search is
 * restricted already, and its estimate must not be shown.
 */
WordSearch *
search_begin_for_role(const SearchRequest *request, text *query,
					  Snapshot snapshot)
{
	WordSearch *search;

	if (sees_all_rows(request->index->derived->source))
		return search_begin(request, query, snapshot);
	if (policy_depth == MAX_POLICY_DEPTH)
		report_recursive_policy(request->index->derived);

	policy_depth++;
	PG_TRY();
	{
		search = search_visible_rows(*request, query, snapshot);
	}
	PG_FINALLY();
	{
		policy_depth--;
	}
	PG_END_TRY();
	return search;
}
