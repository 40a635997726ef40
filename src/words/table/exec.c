/*
 * exec.c
 *		Running a WordMatch or a WordRank.
 *
 * Both take documents from a search, and fetch their rows.  A WordMatch takes
 * them in large batches, and a WordRank one at a time, best first.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/custom_scan.h"
#include "base/explain.h"
#include "derived/access.h"
#include "words/table/converted.h"
#include "words/table/node.h"
#include "words/table/statement.h"

/* Batches start small, as a LIMIT or an EXISTS may want only a few rows. */
#define FIRST_BATCH_DOCS 32
#define BATCH_GROWTH 8
#define MAX_BATCH_DOCS 32768

typedef struct MatchScan
{
	CustomScanState node;
	bool is_ranked;
	RowSource source;
	FuncExpr *call;
	List *arguments; /* an ExprState for each of a SearchCall's */
	Oid doc_type;
	RowFetcher *fetcher;   /* NULL unless rows come from the table */
	AttrNumber doc_column; /* set if they do not */
	PlanState *filter;	   /* NULL if there is none */
	ExprState *recheck;	   /* the call, made for the first recheck */
	RunningStatement *statement;
	int64 times_filtered; /* for EXPLAIN */

	/* The rest is of one run, and in this context. */
	MemoryContext run_context;
	MemoryContext doc_context; /* holds the batch, or the current hit */
	bool has_begun;
	WordSearch *search; /* NULL once it has no more documents */
	const WordIndex *index;
	CurrentHit current;
	int batch_docs;
	int64 rows_to_count;

	/* For a WordRank that has a filter */
	bool may_filter;
	WordSearch *filtered; /* the search that is being given the filter's rows */
	int64 filter_rows;
	int64 hits;
	int64 useful_hits;	 /* those of which a row was returned */
	bool hit_was_useful; /* the current one is among them */
} MatchScan;

static int
private_number(const MatchScan *scan, int item)
{
	return intVal(list_nth(
		castNode(CustomScan, scan->node.ss.ps.plan)->custom_private, item));
}

/* Only a converted table is scanned in place of its partitions. */
static bool
scans_cells(const MatchScan *scan)
{
	return scan->node.ss.ss_currentRelation->rd_rel->relkind ==
		   RELKIND_PARTITIONED_TABLE;
}

static RowFetcher *
begin_fetcher(MatchScan *scan)
{
	CustomScan *plan = castNode(CustomScan, scan->node.ss.ps.plan);
	List *items = plan->custom_private;
	Oid index = linitial_oid(list_nth(items, PRIVATE_LOOKUP_INDEX));
	List *operators = list_nth(items, PRIVATE_LOOKUP_OPERATORS);

	if (scans_cells(scan))
		return converted_methods->begin_fetcher(
			&scan->node.ss, index, linitial_oid(operators), scan->doc_type);
	return fetcher_begin(&scan->node.ss, index,
						 list_nth(items, PRIVATE_LOOKUP_COLUMNS), operators,
						 list_copy_tail(plan->custom_exprs, 1), scan->doc_type);
}

static void
begin_scan(CustomScanState *node, EState *estate, int flags)
{
	MatchScan *scan = (MatchScan *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	Node *doc;

	scan->is_ranked = plan->methods == &word_rank_methods;

	/* The index does not tell how many rows a document has. */
	scan->source = may_see_key_twice()
					   ? ROWS_FROM_TABLE
					   : private_number(scan, PRIVATE_ROW_SOURCE);
	scan->call = linitial_node(FuncExpr, plan->custom_exprs);
	doc = list_nth(scan->call->args, CALL_SUBJECT);
	scan->doc_type = getBaseType(exprType(doc));
	if (scan->source != ROWS_FROM_TABLE)
		scan->doc_column =
			linitial_node(Var, pull_var_clause(doc, 0))->varattno;
	else if (!scans_cells(scan))
		use_table_slot(&node->ss);
	scan->arguments = ExecInitExprList(
		list_truncate(list_copy(scan->call->args), CALL_SUBJECT), &node->ss.ps);
	if (plan->custom_plans != NIL)
	{
		scan->filter =
			ExecInitNode(linitial(plan->custom_plans), estate, flags);
		node->custom_ps = list_make1(scan->filter);
	}
	if (scan->source == ROWS_FROM_TABLE && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		scan->fetcher = begin_fetcher(scan);
	scan->run_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex word scan", ALLOCSET_DEFAULT_SIZES);
	scan->doc_context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex documents", ALLOCSET_DEFAULT_SIZES);
}

static WordSearch *
begin_search(MatchScan *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->run_context);
	WordSearch *search =
		search_call_begin(&scan->current.call, scan->doc_type,
						  scan->node.ss.ps.state->es_snapshot, &scan->index);

	MemoryContextSwitchTo(caller);
	return search;
}

static void
end_searches(MatchScan *scan)
{
	if (scan->search)
		search_end(scan->search);
	if (scan->filtered)
		search_end(scan->filtered);
	scan->search = scan->filtered = NULL;
}

static void
start_ranking(const MatchScan *scan, int item)
{
	int wanted = private_number(scan, item);

	search_rank(scan->search, wanted > 0 ? wanted : ALL_HITS, false);
}

static void
begin_run(MatchScan *scan)
{
	PlanState *node = &scan->node.ss.ps;
	MemoryContext caller = MemoryContextSwitchTo(scan->run_context);
	NullableDatum values[CALL_SUBJECT];
	SearchCall call;

	for (int i = 0; i < CALL_SUBJECT; i++)
		values[i].value =
			ExecEvalExprSwitchContext(list_nth(scan->arguments, i),
									  node->ps_ExprContext, &values[i].isnull);
	search_call_read(&call, values);
	scan->current.call = search_call_copy(&call);
	scan->has_begun = true;
	if (scan->fetcher == NULL ||
		scan->fetcher->restart(scan->fetcher, node->ps_ExprContext))
		scan->search = begin_search(scan);
	MemoryContextSwitchTo(caller);
	if (scan->search == NULL)
		return;

	scan->statement = statement_owning(node->state->es_query_cxt);
	scan->current.doc_type = scan->index->doc_type;
	scan->batch_docs = FIRST_BATCH_DOCS;
	scan->filter_rows = scan->hits = scan->useful_hits = 0;

	/* A search takes one restriction, and a role's own comes first. */
	scan->may_filter =
		scan->filter && sees_all_rows(scan->index->derived->source);
	if (scan->is_ranked)
		start_ranking(scan, PRIVATE_WANTED_HITS);
	else if (scan->source == ROWS_FROM_COUNT)
		scan->rows_to_count = search_count(scan->search);
	else
		search_list(scan->search);
}

/*
 * Give the filter its share of the time, in proportion to the hits that were
 * of no use.  Once it has returned all its rows, its search takes the place of
 * the one that has streamed so far, and this returns true.
 */
static bool
advance_filter(MatchScan *scan)
{
	int64 overdue =
		scan->hits - scan->useful_hits - private_number(scan, PRIVATE_PATIENCE);
	int64 allowed = private_number(scan, PRIVATE_HEAD_START) +
					overdue * FILTER_ROWS_PER_HIT;

	for (; overdue >= 0 && scan->filter_rows < allowed; scan->filter_rows++)
	{
		TupleTableSlot *row = ExecProcNode(scan->filter);
		bool isnull;
		Datum doc;

		if (scan->filtered == NULL)
		{
			scan->filtered = begin_search(scan);
			search_restrict(scan->filtered, false);
		}
		if (TupIsNull(row))
		{
			search_end(scan->search);
			scan->search = scan->filtered;
			scan->filtered = NULL;
			scan->may_filter = false;
			scan->times_filtered++;
			start_ranking(scan, PRIVATE_WANTED_ROWS);
			return true;
		}
		doc = slot_getattr(row, 1, &isnull);
		if (!isnull)
			search_allow(scan->filtered, doc);
	}
	return false;
}

static bool
ranks_after(DocType *type, const SearchHit *a, const SearchHit *b)
{
	return a->score != b->score ? a->score < b->score
								: doc_compare(type, a->doc, b->doc) > 0;
}

static Datum
keep_doc(const MatchScan *scan, Datum doc)
{
	const DocType *type = scan->current.doc_type;
	MemoryContext caller = MemoryContextSwitchTo(scan->doc_context);

	doc = datumCopy(doc, type->by_value, type->length);
	MemoryContextSwitchTo(caller);
	return doc;
}

/* A search that takes over starts from the top, so it must first catch up. */
static bool
next_hit(MatchScan *scan)
{
	bool is_behind = scan->may_filter && advance_filter(scan) && scan->hits > 0;
	SearchHit hit;

	do
	{
		if (!search_next_hit(scan->search, &hit))
			return false;
	} while (is_behind &&
			 !ranks_after(scan->current.doc_type, &hit, &scan->current.hit));

	MemoryContextReset(scan->doc_context);
	scan->current.hit = (SearchHit){keep_doc(scan, hit.doc), hit.score};
	scan->hits++;
	scan->hit_was_useful = false;
	if (scan->fetcher)
		scan->fetcher->find(scan->fetcher, &scan->current.hit.doc, 1);
	return true;
}

/* Returns false if the search has no more documents. */
static bool
next_batch(MatchScan *scan)
{
	bool by_value = scan->current.doc_type->by_value;
	Size room = (Size) work_mem * 1024 / 4;
	int count = 0;
	Datum *docs;
	Datum doc;

	MemoryContextReset(scan->doc_context);
	docs =
		MemoryContextAlloc(scan->doc_context, scan->batch_docs * sizeof(Datum));
	while (count < scan->batch_docs && search_next_match(scan->search, &doc))
	{
		docs[count++] = keep_doc(scan, doc);
		if (!by_value && MemoryContextMemAllocated(scan->doc_context, false) >
							 room + scan->batch_docs * sizeof(Datum))
			break;
	}
	scan->batch_docs = Min(scan->batch_docs * BATCH_GROWTH, MAX_BATCH_DOCS);
	if (count > 0)
		scan->fetcher->find(scan->fetcher, docs, count);
	return count > 0;
}

static bool
next_table_row(MatchScan *scan, TupleTableSlot *row)
{
	while (!scan->fetcher->next(scan->fetcher, row))
	{
		if (!(scan->is_ranked ? next_hit(scan) : next_batch(scan)))
			return false;
	}
	return true;
}

/* Make a row that has at most its document. */
static bool
next_bare_row(MatchScan *scan, TupleTableSlot *row)
{
	Datum doc = 0;

	if (scan->source == ROWS_FROM_COUNT ? scan->rows_to_count-- <= 0
		: scan->is_ranked				? !next_hit(scan)
						  : !search_next_match(scan->search, &doc))
		return false;
	if (TTS_EMPTY(row))
		ExecStoreAllNullTuple(row);
	row->tts_values[scan->doc_column - 1] =
		scan->is_ranked ? scan->current.hit.doc : doc;
	row->tts_isnull[scan->doc_column - 1] = scan->source == ROWS_FROM_COUNT;
	return true;
}

/* Tell score() of the current hit, or that ours is about to be freed. */
static void
show_hit(const MatchScan *scan, bool has_one)
{
	if (scan->statement && has_one)
		scan->statement->current = &scan->current;
	else if (scan->statement && scan->statement->current == &scan->current)
		scan->statement->current = NULL;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	TupleTableSlot *row = node->ss_ScanTupleSlot;

	if (!scan->has_begun)
		begin_run(scan);
	if (scan->search == NULL ||
		!(scan->fetcher ? next_table_row(scan, row) : next_bare_row(scan, row)))
	{
		end_searches(scan);
		return ExecClearTuple(row);
	}
	if (scan->is_ranked)
		show_hit(scan, true);
	return row;
}

/* A row that was updated meanwhile may have another document now. */
static bool
recheck_row(ScanState *node, TupleTableSlot *row)
{
	MatchScan *scan = (MatchScan *) node;

	if (scan->recheck == NULL)
		scan->recheck = ExecInitQual(list_make1(scan->call), &node->ps);
	node->ps.ps_ExprContext->ecxt_scantuple = row;
	return ExecQualAndReset(scan->recheck, node->ps.ps_ExprContext);
}

static TupleTableSlot *
execute_scan(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;
	TupleTableSlot *row = ExecScan(&node->ss, next_row, recheck_row);

	scan->useful_hits += !scan->hit_was_useful;
	scan->hit_was_useful = true;
	return row;
}

static void
end_run(MatchScan *scan)
{
	show_hit(scan, false);
	end_searches(scan);
	ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	MemoryContextReset(scan->run_context);
	scan->has_begun = false;
}

static void
restart_scan(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;

	end_run(scan);
	if (scan->filter && node->ss.ps.chgParam)
		UpdateChangedParamSet(scan->filter, node->ss.ps.chgParam);
	if (scan->filter && scan->filter->chgParam == NULL)
		ExecReScan(scan->filter);
	ExecScanReScan(&node->ss);
}

static void
end_scan(CustomScanState *node)
{
	MatchScan *scan = (MatchScan *) node;

	end_run(scan);
	if (scan->fetcher)
		scan->fetcher->end(scan->fetcher);
	if (scan->filter)
		ExecEndNode(scan->filter);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *state)
{
	MatchScan *scan = (MatchScan *) node;
	CustomScan *plan = castNode(CustomScan, node->ss.ps.plan);
	List *index = list_nth(plan->custom_private, PRIVATE_LOOKUP_INDEX);

	explain_expressions("Query",
						list_make1(list_nth(scan->call->args, CALL_QUERY)),
						&plan->scan.plan, ancestors, state);
	ExplainPropertyText("Rows From",
						scan->source == ROWS_FROM_TABLE
							? get_rel_name(linitial_oid(index))
							: "the word index alone",
						state);
	if (scan->filter)
		ExplainPropertyText("Begins With",
							private_number(scan, PRIVATE_PATIENCE) > 0
								? "the ranking"
								: "the filter",
							state);
	if (scan->filter && state->analyze)
		ExplainPropertyInteger("Rankings Within Filter", NULL,
							   scan->times_filtered, state);
}

static const CustomExecMethods match_exec_methods = {
	.CustomName = "WordMatch",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = execute_scan,
	.ReScanCustomScan = restart_scan,
	.EndCustomScan = end_scan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	CustomScanState *node =
		(CustomScanState *) newNode(sizeof(MatchScan), T_CustomScanState);

	node->methods = &match_exec_methods;
	return (Node *) node;
}

const CustomScanMethods word_match_methods = {
	.CustomName = "WordMatch",
	.CreateCustomScanState = create_state,
};

const CustomScanMethods word_rank_methods = {
	.CustomName = "WordRank",
	.CreateCustomScanState = create_state,
};
