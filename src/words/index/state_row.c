/*
 * state_row.c
 *		How a word index was stored, and whether that still holds.
 *
 *   +------------+---------------+------------------------+
 *   | format int | encoding text | tokenizer_version text |
 *   +------------+---------------+------------------------+
 *
 * The last is ICU's version, a semicolon, and the dictionary's fingerprint.
 * Either is empty if the index does not use it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/extension.h"
#include "derived/access.h"
#include "words/index/index.h"
#include "words/text/dictionary.h"

/* The version of every stored format that the README lists. */
#define WORD_FORMAT 2

enum
{
	STATE_FORMAT,
	STATE_ENCODING,
	STATE_TOKENIZER_VERSION,
	STATE_COLUMNS
};

static char *
state_text(TupleTableSlot *state, int column)
{
	return TextDatumGetCString(state->tts_values[column]);
}

static char *
icu_version_of(const Derived *derived)
{
	return tokenizer_version(
		tokenizer_kind_named(derived_setting(derived, TOKENIZER_SETTING)));
}

static char *
fingerprint_of(const Derived *derived)
{
	Oid dictionary = word_index_dictionary(derived);

	return OidIsValid(dictionary)
			   ? psprintf(
					 "%016llx",
					 (unsigned long long) dictionary_fingerprint(dictionary))
			   : pstrdup("");
}

/*
 * What decides an index's words now, for word_index_write_state().  A build
 * asks before it reads any text.
 */
char *
word_index_tokenizer_version(const Derived *derived)
{
	return psprintf("%s;%s", icu_version_of(derived), fingerprint_of(derived));
}

/* Write the state row, as the last step of a build and under its locks. */
void
word_index_write_state(Derived *derived, const char *version)
{
	derived_write_state(
		derived,
		(Datum[]){Int32GetDatum(WORD_FORMAT),
				  CStringGetTextDatum(GetDatabaseEncodingName()),
				  CStringGetTextDatum(version)},
		(bool[STATE_COLUMNS]){0});
}

static bool
is_readable(TupleTableSlot *state)
{
	return DatumGetInt32(state->tts_values[STATE_FORMAT]) == WORD_FORMAT &&
		   strcmp(state_text(state, STATE_ENCODING),
				  GetDatabaseEncodingName()) == 0;
}

/* A restore makes the B-trees after it has loaded the rows. */
static bool
has_btree(const Derived *derived, const char *role)
{
	return OidIsValid(get_relname_relid(word_index_btree_name(derived, role),
										store_schema()));
}

/*
 * Why the stored words are not those that a build would store now, as a
 * sentence, or NULL.  The caller has locked the state table.
 */
char *
word_index_outdated(Derived *derived)
{
	TupleTableSlot *state = derived_read_state(derived);
	char *icu;
	char *fingerprint;

	if (state == NULL)
		return NULL;
	if (!is_readable(state))
		return psprintf(
			"It is stored in format %d and encoding %s, which this database cannot read.",
			DatumGetInt32(state->tts_values[STATE_FORMAT]),
			state_text(state, STATE_ENCODING));

	icu = state_text(state, STATE_TOKENIZER_VERSION);
	fingerprint = strchr(icu, ';');
	if (fingerprint)
		*fingerprint++ = '\0';
	if (strcmp(icu, icu_version_of(derived)) != 0)
		return psprintf(
			"It was built with ICU %s, but the server now has ICU %s.", icu,
			icu_version_of(derived));
	if (!has_btree(derived, PENDING_PART) || !has_btree(derived, BLOCKS_PART))
		return pstrdup("A B-tree of its tables is missing.");
	if (pending_has_missed_write(derived))
		return pstrdup(MISSED_WRITE_REASON);

	/* The costly test comes last, as each write to a stale index asks again. */
	if (fingerprint == NULL ||
		strcmp(fingerprint, fingerprint_of(derived)) != 0)
		return pstrdup("Its dictionary has changed since it was built.");
	if (OidIsValid(word_index_dictionary(derived)))
		dictionary_load(word_index_dictionary(derived));
	return NULL;
}

/*
 * Could an index that is stale now become current without a rebuild or a
 * comparison with its source?  The caller has locked the state table.
 */
bool
word_index_may_recover(const Derived *derived)
{
	TupleTableSlot *state = derived_read_state(derived);

	return state && is_readable(state) && !derived->is_stale &&
		   has_btree(derived, PENDING_PART);
}
