/*
 * index.c
 *		Opening a word index: its settings and its tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "base/extension.h"
#include "base/indexes.h"
#include "derived/source.h"
#include "sync/reading.h"
#include "words/index/index.h"

#define MIN_WEIGHT 0.001
#define MAX_WEIGHT 1000.0

const DerivedFamily word_family = {.name = "word", .noun = "word index"};

/* The names of the text columns, as a list in the current memory context. */
List *
word_index_text_columns(const Derived *derived)
{
	List *names;

	SplitIdentifierString(
		pstrdup(derived_setting(derived, TEXT_COLUMNS_SETTING)), ',', &names);
	return names;
}

/*
 * A new list of the names of the columns that the index reads: the document,
 * the texts and any geometry.
 */
List *
word_index_source_columns(const WordIndex *index)
{
	List *names = lcons(unconstify(char *, index->doc_column),
						list_copy(index->text_columns));

	return index->geom_column
			   ? lappend(names, unconstify(char *, index->geom_column))
			   : names;
}

/* The index's text search dictionary, or InvalidOid. */
Oid
word_index_dictionary(const Derived *derived)
{
	const char *dictionary = derived_setting(derived, DICTIONARY_SETTING);

	return dictionary ? atooid(dictionary) : InvalidOid;
}

/*
 * The weight of each text column, or NULL if none were given.  A setting that
 * does not fit the columns is an error.
 */
double *
word_index_weights(const Derived *derived)
{
	const char *setting = derived_setting(derived, WEIGHTS_SETTING);
	int count = list_length(word_index_text_columns(derived));
	double *weights;
	List *numbers;

	if (setting == NULL)
		return NULL;
	if (!SplitGUCList(pstrdup(setting), ',', &numbers) ||
		list_length(numbers) != count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("weights must have one number for each text column"));
	weights = palloc(count * sizeof(double));
	for (int i = 0; i < count; i++)
	{
		weights[i] = DatumGetFloat8(DirectFunctionCall1(
			float8in, CStringGetDatum(list_nth(numbers, i))));
		if (!(weights[i] >= MIN_WEIGHT && weights[i] <= MAX_WEIGHT))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("weights must be between %g and %g", MIN_WEIGHT,
						   MAX_WEIGHT));
	}
	return weights;
}

/* Does a query word also find those that differ from it only in accents? */
bool
word_index_folds_accents(const Derived *derived)
{
	return derived_setting(derived, KEEP_ACCENTS_SETTING) == NULL &&
		   tokenizer_kind_named(derived_setting(derived, TOKENIZER_SETTING)) !=
			   TOKENIZER_WHITESPACE;
}

static bool
is_unique_on(Relation index, const void *column)
{
	Form_pg_index form = index->rd_index;

	return form->indisunique && form->indimmediate && form->indisvalid &&
		   form->indnkeyatts == 1 &&
		   form->indkey.values[0] == *(const AttrNumber *) column &&
		   RelationGetIndexPredicate(index) == NIL;
}

static bool
column_is_unique(Oid relid, const char *name)
{
	return OidIsValid(find_index(relid, is_unique_on,
								 &(AttrNumber){get_attnum(relid, name)}));
}

/* A snapshot's source may have changed since.  A successor has no views. */
static Oid
stored_doc_type(const Derived *derived)
{
	if (derived_is_successor(derived))
		return get_atttype(
			derived->source,
			get_attnum(derived->source,
					   derived_setting(derived, DOC_COLUMN_SETTING)));
	return get_atttype(derived_part(derived, POSTINGS_VIEW_PART),
					   POSTINGS_DOC_COLUMN);
}

/*
 * Read an index's settings into the current memory context.  Unlike
 * word_index_open(), this does not cache them, so that it serves a build.
 * The index's tables exist, and the caller has locked them
 * and the source.
 */
WordIndex *
word_index_describe(Derived *derived)
{
	WordIndex *index = palloc(sizeof(WordIndex));

	*index = (WordIndex){
		.derived = derived,
		.links = palloc0(sizeof(LinkCache)),
		.kept_documents = palloc0(sizeof(KeptDocuments)),
		.unflushed_weight = -1,
		.text_columns = word_index_text_columns(derived),
		.doc_column = derived_setting(derived, DOC_COLUMN_SETTING),
		.geom_column = derived_setting(derived, GEOM_COLUMN_SETTING),
		.tokenizer =
			tokenizer_kind_named(derived_setting(derived, TOKENIZER_SETTING)),
		.dictionary = word_index_dictionary(derived),
		.weights = word_index_weights(derived),
		.fold_accents = word_index_folds_accents(derived),
		.doc_type = doc_type_for(stored_doc_type(derived)),
	};
	index->links->context = CurrentMemoryContext;
	index->docs_are_unique =
		derived->live &&
		column_is_unique(key_holder_of(derived->source), index->doc_column);
	return index;
}

/*
 * The settings of an index that the caller has locked.  They are cached in the
 * Derived, and last as long as it does.
 */
WordIndex *
word_index_open(Derived *derived)
{
	if (derived->cache == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(derived->context);
		WordIndex *index = word_index_describe(derived);

		MemoryContextSwitchTo(caller);
		derived->cache = index;
	}
	return derived->cache;
}

/*
 * Might the active snapshot see two rows with one unique key?  If it lasts for
 * a transaction, one may be a row that another has deleted since, and one its
 * own.
 */
bool
may_see_key_twice(void)
{
	return IsolationUsesXactSnapshot() &&
		   TransactionIdIsValid(GetTopTransactionIdIfAny());
}

/* word_index_open() for reading under the active snapshot. */
WordIndex *
word_index_for_reading(Derived *derived)
{
	WordIndex *index = word_index_open(derived);

	if (!index->docs_are_unique || !may_see_key_twice())
		return index;
	if (index->for_repeated_keys == NULL)
	{
		WordIndex *copy =
			MemoryContextAlloc(derived->context, sizeof(WordIndex));

		*copy = *index;
		copy->docs_are_unique = false;
		index->for_repeated_keys = copy;
	}
	return index->for_repeated_keys;
}

/*
 * Open the index that has this part, for a query.  It is locked until the
 * transaction ends, and it is an error if the current user may not read it.
 */
WordIndex *
word_index_for_query(Oid part)
{
	return word_index_for_reading(derived_open_target(&word_family, part));
}

/* The name of the B-tree on the blocks or the pending table. */
char *
word_index_btree_name(const Derived *derived, const char *role)
{
	return psprintf("%s_%s_key", derived->store_name, role);
}

/* That B-tree's OID, which the caller's lock on the index keeps valid. */
Oid
word_index_btree(const Derived *derived, const char *role)
{
	Oid relid =
		get_relname_relid(word_index_btree_name(derived, role), store_schema());

	if (!OidIsValid(relid))
		report_damaged_index();
	return relid;
}

/*
 * Make an inverter for the index's rows.  See inverter_create() for the terms.
 */
Inverter *
word_index_inverter(const WordIndex *index)
{
	return inverter_create(index->doc_type, list_length(index->text_columns));
}

/* Open the index's block store.  See blocks_in_table() for the terms. */
BlockStore *
word_index_blocks(const WordIndex *index, Snapshot snapshot, bool for_merge)
{
	return blocks_in_table(derived_part(index->derived, BLOCKS_PART),
						   word_index_btree(index->derived, BLOCKS_PART),
						   snapshot, for_merge);
}
