/*
 * pattern.c
 *		Testing a word against a pattern, and finding the next that may pass.
 *
 * Each spelling of a pattern is a Levenshtein automaton, which reads a word a
 * letter at a time.  Its state is a row of the usual table of edit distances,
 * in which swapping two neighbours is one edit ("optimal string alignment").
 * Only the cells near the diagonal can be small enough to matter.  An accented
 * letter is read as the letters that it has without its accents.
 *
 * When no cell is small enough, no word that starts with the letters read can
 * match.  The states on the way there tell which letters could have gone on,
 * and so give the first later string that a match may start with.  A walk
 * through sorted words jumps to that.
 */
#include "postgres.h"

#include "words/text/encoding.h"
#include "words/text/letters.h"
#include "words/text/pattern.h"

/* A text of so many letters may have one more typo; a prefix needs one more. */
#define LETTERS_PER_TYPO 3

#define BAND (2 * MAX_TYPOS + 1)
#define TOO_FAR (MAX_TYPOS + 1)

/* Cells may look this far before and after an automaton's letters. */
#define MARGIN (2 * MAX_TYPOS + 2)

typedef struct Automaton
{
	const Letter *letters; /* with zeroes in both margins */
	int count;
	int typos;
	bool folds_accents;
	bool is_prefix;
} Automaton;

/*
 * edits[i] is the distance between the "depth" letters that have been read and
 * the automaton's first depth + i - MAX_TYPOS, or any number above its typos.
 */
typedef struct AutomatonState
{
	uint8 edits[BAND + 1];
	uint8 edits_before[BAND + 1]; /* the row of one letter less */
	uint8 least;				  /* of "edits" */
	uint8 prefix_edits; /* the fewest for all its letters, at any depth */
	uint16 offset;		/* the bytes that have been read */
	int depth;
	Letter last;
} AutomatonState;

typedef struct CompiledSpelling
{
	Spelling spelling;
	bool has_accent;
	Automaton automaton;
	Automaton as_typed; /* the same, but it keeps accents */
} CompiledSpelling;

struct WordPattern
{
	int count;
	CompiledSpelling spellings[FLEXIBLE_ARRAY_MEMBER];
};

static Automaton
make_automaton(const char *text, bool folds_accents, bool is_prefix)
{
	const char *end = text + strlen(text);
	Letter *letters = palloc0((end - text + 2 * MARGIN) * sizeof(Letter));
	Automaton automaton = {.letters = letters + MARGIN,
						   .folds_accents = folds_accents,
						   .is_prefix = is_prefix};

	while (text < end)
		letters[MARGIN + automaton.count++] = letter_read(&text, end);
	return automaton;
}

static void
compile_spelling(CompiledSpelling *compiled, const Spelling *spelling)
{
	bool is_prefix = spelling->reach == REACH_PREFIX;
	const char *bare = spelling->folds_accents ? without_accents(spelling->text)
											   : spelling->text;
	Automaton *automaton = &compiled->automaton;

	compiled->spelling = *spelling;
	compiled->spelling.text = pstrdup(spelling->text);
	compiled->as_typed = make_automaton(spelling->text, false, is_prefix);

	/* A word of nothing but accents would be a prefix of all words. */
	compiled->has_accent = *bare != '\0' && strcmp(bare, spelling->text) != 0;
	*automaton = compiled->has_accent ? make_automaton(bare, true, is_prefix)
									  : compiled->as_typed;
	automaton->folds_accents = spelling->folds_accents && *bare != '\0';
	automaton->typos = compiled->as_typed.typos =
		Min(spelling->typos, (automaton->count - is_prefix) / LETTERS_PER_TYPO);
	if (bare != spelling->text)
		pfree(unconstify(char *, bare));
}

/*
 * Make the pattern of all words that match any of the spellings, none of whose
 * texts is empty.  It is in the current memory context, and has its own copies.
 */
WordPattern *
pattern_create(const List *spellings)
{
	WordPattern *pattern =
		palloc(offsetof(WordPattern, spellings) +
			   list_length(spellings) * sizeof(CompiledSpelling));

	pattern->count = list_length(spellings);
	for (int i = 0; i < pattern->count; i++)
		compile_spelling(&pattern->spellings[i], list_nth(spellings, i));
	return pattern;
}

static inline void
start_state(const Automaton *automaton, AutomatonState *state)
{
	*state = (AutomatonState){.prefix_edits = TOO_FAR};
	memset(state->edits, TOO_FAR, sizeof(state->edits));
	for (int i = 0; i <= automaton->typos; i++)
		state->edits[MAX_TYPOS + i] = (uint8) i;
}

/* The edits between what has been read and all the automaton's letters. */
static inline int
whole_edits(const Automaton *automaton, const AutomatonState *state)
{
	int cell = automaton->count - state->depth + MAX_TYPOS;

	return cell >= 0 && cell < BAND ? state->edits[cell] : TOO_FAR;
}

/* Read a letter that has no accents to drop.  The state must be alive. */
static inline void
read_bare_letter(const Automaton *automaton, AutomatonState *state,
				 Letter letter)
{
	/* Cell i is about to cover the letters up to wanted[i]. */
	const Letter *wanted = automaton->letters + state->depth - MAX_TYPOS;
	int last_cell = automaton->count - state->depth - 1 + MAX_TYPOS;
	int left = TOO_FAR;
	int least = TOO_FAR;

	for (int i = MAX_TYPOS - automaton->typos;
		 i <= MAX_TYPOS + automaton->typos; i++)
	{
		int edits = state->edits[i] + (wanted[i] != letter);

		edits = Min(edits, Min(left, state->edits[i + 1]) + 1);
		if (wanted[i - 1] == letter && wanted[i] == state->last)
			edits = Min(edits, state->edits_before[i] + 1);
		left = i > last_cell ? TOO_FAR : edits;
		least = Min(least, left);
		state->edits_before[i] = state->edits[i];
		state->edits[i] = (uint8) left;
	}
	state->least = (uint8) least;
	state->last = letter;
	state->depth++;
	if (automaton->is_prefix)
		state->prefix_edits =
			Min(state->prefix_edits, whole_edits(automaton, state));
}

static inline bool
is_alive(const Automaton *automaton, const AutomatonState *state)
{
	return state->least <= automaton->typos;
}

/*
 * Read a word for as long as the automaton is alive, and return the word's
 * distance without regard to accents.  If there is a trail, it gets the state
 * before each letter, and after the last if that is alive; *steps counts them.
 */
static pg_attribute_always_inline int
run(const Automaton *automaton, const char *word, int length,
	AutomatonState *trail, int *steps)
{
	const char *next = word;
	const char *end = word + length;
	AutomatonState state;
	int edits = TOO_FAR;

	for (start_state(automaton, &state); is_alive(automaton, &state);)
	{
		if (trail)
		{
			state.offset = (uint16) (next - word);
			trail[(*steps)++] = state;
		}
		if (next == end)
		{
			edits = whole_edits(automaton, &state);
			break;
		}

		Letter letter = letter_read(&next, end);
		const AccentedLetter *accents =
			automaton->folds_accents ? letter_accents(letter) : NULL;
		const Letter *bare = accents ? accents->bare : &letter;

		for (int i = 0;
			 i < (accents ? accents->count : 1) && is_alive(automaton, &state);
			 i++)
			read_bare_letter(automaton, &state, bare[i]);
	}
	if (edits <= Min(automaton->typos, state.prefix_edits))
		return edits * DISTANCE_TYPO;
	return state.prefix_edits <= automaton->typos
			   ? state.prefix_edits * DISTANCE_TYPO + DISTANCE_LONGER
			   : NO_MATCH;
}

static pg_noinline int
run_without_trail(const Automaton *automaton, const char *word, int length)
{
	return run(automaton, word, length, NULL, NULL);
}

static bool
has_accent(const char *word, const char *end)
{
	while (word < end)
	{
		if (letter_accents(letter_read(&word, end)))
			return true;
	}
	return false;
}

/*
 * Has the automaton a letter more often than the word has?  If not, the word
 * is the likelier one: there is one way to drop a letter or to swap two, and
 * there are dozens to hit a wrong one.
 */
static bool
has_stray_letter(const Automaton *automaton, const char *word, const char *end)
{
	/* Letters that share a counter are rare, and only tip a ranking. */
	int16 spare[251] = {0};

	while (word < end)
	{
		Letter letter = letter_read(&word, end);
		const AccentedLetter *accents =
			automaton->folds_accents ? letter_accents(letter) : NULL;

		for (int i = 0; i < (accents ? accents->count : 1); i++)
			spare[(accents ? accents->bare[i] : letter) % lengthof(spare)]++;
	}
	for (int i = 0; i < automaton->count; i++)
		if (--spare[automaton->letters[i] % lengthof(spare)] < 0)
			return true;
	return false;
}

/* Complete the distance that a spelling's automaton has given a word. */
static int
full_distance(const CompiledSpelling *compiled, int distance, const char *word,
			  int length)
{
	if (distance == NO_MATCH)
		return NO_MATCH;
	if (compiled->automaton.folds_accents &&
		(compiled->has_accent || has_accent(word, word + length)))
	{
		if (compiled->spelling.needs_accent && !has_accent(word, word + length))
			return NO_MATCH;
		if (run_without_trail(&compiled->as_typed, word, length) != distance)
			distance += DISTANCE_ACCENTS;
	}
	else if (compiled->spelling.needs_accent)
		return NO_MATCH;
	if (distance >= DISTANCE_TYPO && !(distance & DISTANCE_LONGER) &&
		has_stray_letter(&compiled->automaton, word, word + length))
		distance += DISTANCE_STRAY;
	return distance | compiled->spelling.distance;
}

static int
infix_distance(const char *part, const char *word, int length)
{
	const char *end = word + length;
	int part_length = (int) strlen(part);

	for (; end - word >= part_length; word += encoding_step(word, end))
		if (*word == *part && memcmp(word, part, part_length) == 0)
			return part_length == length ? 0 : DISTANCE_LONGER;
	return NO_MATCH;
}

static inline int
nearer(int a, int b)
{
	return a == NO_MATCH || (b != NO_MATCH && b < a) ? b : a;
}

/* Does an ASCII first letter rule a word out?  That settles most words. */
static inline bool
starts_otherwise(const Automaton *automaton, const char *word)
{
	return automaton->typos == 0 && !IS_HIGHBIT_SET(*word) &&
		   automaton->letters[0] != (Letter) *word << 24;
}

/* How far a word is from what was typed, or NO_MATCH. */
int
pattern_distance(const WordPattern *pattern, const char *word, int length)
{
	int best = NO_MATCH;

	for (int i = 0; i < pattern->count && length > 0; i++)
	{
		const CompiledSpelling *compiled = &pattern->spellings[i];

		if (compiled->spelling.reach == REACH_INFIX)
			best = nearer(
				best, infix_distance(compiled->spelling.text, word, length));
		else if (!starts_otherwise(&compiled->automaton, word))
			best = nearer(best,
						  full_distance(compiled,
										run_without_trail(&compiled->automaton,
														  word, length),
										word, length));
	}
	return best;
}

/* Could any letter at all come next? */
static inline bool
takes_any_letter(const Automaton *automaton, const AutomatonState *state)
{
	return state->least < automaton->typos ||
		   state->prefix_edits <= automaton->typos;
}

/*
 * No letter from "from" up to the result leaves a state alive that has no edit
 * to spare.  *is_bare tells that the result is one that the automaton wants.
 */
static Letter
next_wanted_letter(const Automaton *automaton, const AutomatonState *state,
				   Letter from, bool *is_bare)
{
	const Letter *letters = automaton->letters + state->depth - MAX_TYPOS;
	Letter wanted[BAND];
	int count = 0;
	Letter best = NO_LETTER;

	/* A swap that is half done wants one of these letters too. */
	for (int i = MAX_TYPOS - automaton->typos;
		 i <= MAX_TYPOS + automaton->typos; i++)
	{
		if (state->edits[i] > automaton->typos || letters[i] == 0)
			continue;
		wanted[count++] = letters[i];
		if (letters[i] >= from)
			best = Min(best, letters[i]);
	}
	*is_bare = best < FIRST_WIDE_LETTER || !automaton->folds_accents;
	if (*is_bare)
		return best;

	/* The next word will show which accented letter there is, if any. */
	if (from <= FIRST_WIDE_LETTER)
		return FIRST_WIDE_LETTER;
	for (const AccentedLetter *accents = accented_from(from);
		 accents->letter < best; accents++)
	{
		if (accents->count == 0)
			return accents->letter;
		for (int i = 0; i < count; i++)
			if (accents->bare[0] == wanted[i])
				return accents->letter;
	}
	*is_bare = true;
	return best;
}

/*
 * Append to a bound the least letter, from "from" on, that may follow a state,
 * and then the least that must follow that.  Returns false if there is none.
 */
static bool
append_least(const Automaton *automaton, AutomatonState state, Letter from,
			 WordBound *bound)
{
	bool is_bare = false;
	Letter letter = takes_any_letter(automaton, &state)
						? from
						: next_wanted_letter(automaton, &state, from, &is_bare);

	if (letter == NO_LETTER)
		return false;
	while (letter != NO_LETTER && bound->length <= MAX_WORD_BYTES)
	{
		bound->length += letter_write(letter, bound->bytes + bound->length);
		if (!is_bare)
			break;
		read_bare_letter(automaton, &state, letter);
		if (takes_any_letter(automaton, &state) ||
			whole_edits(automaton, &state) <= automaton->typos)
			break;
		letter = next_wanted_letter(automaton, &state, 0, &is_bare);
	}
	return true;
}

/*
 * Find the bound after a word, given the automaton's trail.  The later that a
 * string parts from the word, the sooner it comes.
 */
static void
find_bound(const Automaton *automaton, const char *word, int length,
		   const AutomatonState *trail, int steps, WordBound *bound)
{
	memcpy(bound->bytes, word, trail[steps - 1].offset);
	while (--steps >= 0)
	{
		const char *next = word + trail[steps].offset;
		Letter from = 0;

		if (next < word + length)
		{
			Letter letter = letter_read(&next, word + length);
			int size = letter < FIRST_WIDE_LETTER ? 1 : letter_size(letter);

			/* A letter that is cut short is the start of others. */
			if (next - word - trail[steps].offset < size)
			{
				bound->length = length;
				memcpy(bound->bytes, word, length);
				return;
			}
			from = letter + ((Letter) 1 << (32 - 8 * size));
			if (from < letter)
				continue;
		}
		bound->length = trail[steps].offset;
		if (append_least(automaton, trail[steps], from, bound))
			return;
	}
	bound->length = -1;
}

static void
lower_bound_to(WordBound *bound, const char *bytes, int length)
{
	int order;

	if (length < 0)
		return;
	order = memcmp(bytes, bound->bytes, Min(length, Max(bound->length, 0)));
	if (bound->length < 0 || order < 0 ||
		(order == 0 && length < bound->length))
	{
		memcpy(bound->bytes, bytes, length);
		bound->length = length;
	}
}

/*
 * As pattern_distance(), for a walk through words in byte order, which starts
 * with the empty word.  It also sets the bound for the words after this one.
 * The bound is not before the word, and may be the word itself.
 */
int
pattern_examine(const WordPattern *pattern, const char *word, int length,
				WordBound *next)
{
	static AutomatonState trail[MAX_WORD_BYTES + 1];
	WordBound bound;
	int best = NO_MATCH;

	Assert(length <= MAX_WORD_BYTES);
	next->length = -1;
	for (int i = 0; i < pattern->count; i++)
	{
		const CompiledSpelling *compiled = &pattern->spellings[i];
		const Automaton *automaton = &compiled->automaton;
		int steps = 0;
		int distance;

		if (compiled->spelling.reach == REACH_INFIX)
		{
			best = nearer(
				best, infix_distance(compiled->spelling.text, word, length));
			lower_bound_to(next, word, length);
			continue;
		}

		distance = run(automaton, word, length, trail, &steps);
		best = nearer(best, full_distance(compiled, distance, word, length));
		if (distance != NO_MATCH && automaton->is_prefix)
			lower_bound_to(next, word, length);
		else
		{
			find_bound(automaton, word, length, trail, steps, &bound);
			lower_bound_to(next, bound.bytes, bound.length);
		}
	}
	next->length = Min(next->length, MAX_WORD_BYTES);
	return best;
}
