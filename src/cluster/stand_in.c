/*
 * stand_in.c
 *		Answering from a live grid's source, where its shards will not do.
 *
 * Whoever may read a grid may read its source, and the source has the same
 * rows in every snapshot.  So the query loses its workers but keeps its answer.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "parser/parse_relation.h"
#include "parser/parser.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"

#include "base/citus.h"
#include "base/relation.h"
#include "cluster/cluster.h"

/*
 * Must the source answer for the shards, in this transaction and for this role?
 * Citus has no snapshot across nodes, and so none for a whole transaction.
 */
bool
grid_needs_stand_in(Derived *grid)
{
	return grid->live &&
		   (IsolationUsesXactSnapshot() || citus_has_other_writer() ||
			is_under_row_security(derived_part(grid, CELLS_PART)));
}

/* The cells table's columns, each in its place, as the source gives them. */
static char *
stand_in_sql(Derived *grid)
{
	TupleDesc columns = relation_columns(derived_part(grid, CELLS_PART));
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 column->attisdropped
							 ? "0"
							 : quote_identifier(NameStr(column->attname)));
	}
	return psprintf("SELECT %s FROM %s", list.data,
					grid_copies_sql(grid, grid_layout(grid), grid->source));
}

/* Only a table has system columns, or can be sampled. */
static bool
needs_table(const Query *query, RangeTblEntry *entry)
{
#if PG_VERSION_NUM >= 160000
	Bitmapset *columns =
		getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols;
#else
	Bitmapset *columns = entry->selectedCols;
#endif
	int first = bms_next_member(columns, -1);

	return entry->tablesample ||
		   (first >= 0 && first + FirstLowInvalidHeapAttributeNumber < 0);
}

/* Turn a query's reference to the cells of a live grid into a subquery. */
void
stand_in_for_cells(const Query *query, RangeTblEntry *entry, Derived *grid)
{
	char *sql;

	if (needs_table(query, entry))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot sample grid %s, or read its system columns",
					   derived_sql_name(grid)),
				errdetail("In this transaction it answers from its source."));
	sql = stand_in_sql(grid);
	*entry = (RangeTblEntry){
		.type = T_RangeTblEntry,
		.rtekind = RTE_SUBQUERY,
		.subquery = linitial(pg_analyze_and_rewrite_fixedparams(
			linitial(raw_parser(sql, RAW_PARSE_DEFAULT)), sql, NULL, 0, NULL)),
		.alias = entry->alias,
		.eref = entry->eref,
		.inFromCl = entry->inFromCl,
	};
}
