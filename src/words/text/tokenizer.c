/*
 * tokenizer.c
 *		Splitting text into words.
 *
 * A tokenizer works in two steps.  It splits the text, at white space or by
 * Unicode's rules, and then passes each word through a text search dictionary,
 * if it has one.  The index and its queries use the same tokenizer, so any
 * change in the words that it finds outdates every stored index.
 */
#include "postgres.h"

#include "common/string.h"

#include "words/text/encoding.h"
#include "words/text/lexizer.h"
#include "words/text/tokenizer.h"
#include "words/text/tokenizer_icu.h"

struct Tokenizer
{
	TokenizerKind kind;
	Lexizer *lexizer; /* NULL without a dictionary */
};

typedef struct LexemeSink
{
	Lexizer *lexizer;
	WordVisitor visit;
	void *arg;
} LexemeSink;

static const char *const kind_names[] = {
	[TOKENIZER_UNICODE] = "unicode",
	[TOKENIZER_WHITESPACE] = "whitespace",
};

/* The kind that users call by this name.  An unknown name is an error. */
TokenizerKind
tokenizer_kind_named(const char *name)
{
	for (size_t i = 0; i < lengthof(kind_names); i++)
		if (pg_strcasecmp(name, kind_names[i]) == 0)
			return (TokenizerKind) i;
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unknown tokenizer \"%s\"", name),
			errhint("Use 'unicode' or 'whitespace'."));
}

/* The name of a kind, as users write it and as the manifest stores it. */
const char *
tokenizer_kind_name(TokenizerKind kind)
{
	return kind_names[kind];
}

/*
 * The version of the library behind a kind, as a palloc'd string that is empty
 * if there is none.  Another version may find other words in the same text.
 */
char *
tokenizer_version(TokenizerKind kind)
{
	return kind == TOKENIZER_UNICODE ? icu_version() : pstrdup("");
}

/*
 * Make a tokenizer.  "dictionary" may be InvalidOid.  Whatever it keeps, now or
 * later, belongs to the memory context that is current now.
 */
Tokenizer *
tokenizer_create(TokenizerKind kind, Oid dictionary)
{
	if (kind == TOKENIZER_UNICODE && GetDatabaseEncoding() == PG_MULE_INTERNAL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("tokenizer \"unicode\" does not support encoding \"%s\"",
					   GetDatabaseEncodingName()),
				errhint("Use the tokenizer 'whitespace'."));

	Tokenizer *tokenizer = palloc(sizeof(Tokenizer));

	tokenizer->kind = kind;
	tokenizer->lexizer =
		OidIsValid(dictionary) ? lexizer_create(dictionary) : NULL;
	return tokenizer;
}

static const char *
find_non_ascii(const char *text, const char *end)
{
	for (uint64 bytes; end - text >= (int) sizeof(bytes); text += sizeof(bytes))
	{
		memcpy(&bytes, text, sizeof(bytes));
		if (bytes & UINT64CONST(0x8080808080808080))
			break;
	}
	while (text < end && !IS_HIGHBIT_SET(*text))
		text++;
	return text;
}

/* The white space before the next stretch of pure ASCII, or the end. */
static const char *
find_ascii_stretch(const char *text, const char *end)
{
	const char *space = NULL;

	for (; text < end; text++)
	{
		if (IS_HIGHBIT_SET(*text))
			space = NULL;
		else if (encoding_is_ascii_space(*text))
		{
			if (space)
				break;
			space = text;
		}
	}
	return space ? space : end;
}

/*
 * ICU gets only the stretches between white space that are not pure ASCII.
 * It always breaks before such a space, but an accent after one clings to it,
 * so the space goes along with the stretch that follows.
 */
static void
unicode_split(const char *text, int length, WordVisitor visit, void *arg)
{
	const char *end = text + length;

	while (text < end)
	{
		const char *non_ascii = find_non_ascii(text, end);
		const char *stretch = non_ascii;

		if (non_ascii == end)
		{
			ascii_split(text, (int) (end - text), visit, arg);
			break;
		}
		while (stretch > text && !encoding_is_ascii_space(*stretch))
			stretch--;
		ascii_split(text, (int) (stretch - text), visit, arg);
		text = find_ascii_stretch(non_ascii, end);
		icu_split(stretch, (int) (text - stretch), visit, arg);
	}
}

/* Visit the words of a text as they are before the dictionary sees them. */
void
tokenizer_split(const Tokenizer *tokenizer, const char *text, int length,
				WordVisitor visit, void *arg)
{
	if (tokenizer->kind == TOKENIZER_UNICODE)
		unicode_split(text, length, visit, arg);
	else
		visit_between_spaces(text, length, visit, arg);
}

/* Visit what the dictionary, if any, makes of a word from tokenizer_split(). */
void
tokenizer_lexize(Tokenizer *tokenizer, const char *word, int length,
				 WordVisitor visit, void *arg)
{
	if (tokenizer->lexizer)
		lexizer_lexize(tokenizer->lexizer, word, length, visit, arg);
	else
		visit(word, length, arg);
}

static void
visit_lexemes(const char *word, int length, void *arg)
{
	const LexemeSink *sink = arg;

	lexizer_lexize(sink->lexizer, word, length, sink->visit, sink->arg);
}

/*
 * Visit the words of a text in order, as the index stores them.  It may be
 * called in a short-lived memory context.
 */
void
tokenizer_tokenize(Tokenizer *tokenizer, const char *text, int length,
				   WordVisitor visit, void *arg)
{
	LexemeSink sink = {tokenizer->lexizer, visit, arg};

	if (tokenizer->lexizer)
		tokenizer_split(tokenizer, text, length, visit_lexemes, &sink);
	else
		tokenizer_split(tokenizer, text, length, visit, arg);
}

typedef struct TokenSink
{
	Tokenizer *tokenizer;
	TokenVisitor visit;
	void *arg;
	uint32 position;
	uint32 last_visited;
} TokenSink;

static void
visit_token(const char *word, int length, void *arg)
{
	TokenSink *sink = arg;

	sink->last_visited = sink->position;
	sink->visit(word, length, sink->position, sink->arg);
}

static void
count_word(const char *word, int length, void *arg)
{
	TokenSink *sink = arg;

	tokenizer_lexize(sink->tokenizer, word, length, visit_token, sink);
	if (sink->position + 1 < sink->last_visited + VALUE_GAP)
		sink->position++;
}

/* As tokenizer_tokenize(), with each word's position. */
void
tokenizer_visit(Tokenizer *tokenizer, const char *text, int length,
				TokenVisitor visit, void *arg)
{
	TokenSink sink = {tokenizer, visit, arg};

	tokenizer_split(tokenizer, text, length, count_word, &sink);
}

/*
 * Did the tokenizer have to guess where this word starts and ends?  That is so
 * in Chinese and Japanese, where the writer of a query may guess otherwise.
 */
bool
tokenizer_guessed_breaks(const Tokenizer *tokenizer, const char *word)
{
	return tokenizer->kind == TOKENIZER_UNICODE && !pg_is_ascii(word) &&
		   icu_is_chinese_or_japanese(word);
}
