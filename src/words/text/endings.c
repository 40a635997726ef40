/*
 * endings.c
 *		Endings of words that stemmers take off.
 *
 * They are only guesses, which spellings.c has the dictionary check.  So they
 * need not be sorted by language, and a missing one only means that a prefix
 * which stops inside it finds less.  Of the forms of an ending, the shortest
 * that a stemmer takes off will do.  No stored word depends on them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "words/text/encoding.h"
#include "words/text/endings.h"
#include "words/text/letters.h"

/* These strings are UTF-8, and have a space after each ending. */
static const char common_endings[] =
	"a e i o u y s n t r d m é ed en er es ing а е и о у ы я й ";

static const char other_endings[] =
	/* English */
	"able ably ability al ally ality alism alize alization ance ancy ant ate "
	"ately ation ational ative atively ator edly ement ence ency ent ently ful "
	"fully fulness ible ibly ibility ic ical ically icate ication icity ied ies "
	"ily iness ingly ion ional ionally ism ity ities ive ively iveness ivity ize "
	"ization izer ly ment ness nesses ous ously ousness 's "
	/* German, Dutch and the Scandinavian languages */
	"ern em est end ung ig igkeit ik isch lich lichkeit heit keit nisse erin "
	"heid heden lijk baar bar arna erna orna ande ende ade are ast aren het "
	"heten hed heden ene ane ede ere eren eret erne et lig elig "
	/* French */
	"ique isme iste ité ités eux euse atrice ateur logie usion ution ements "
	"amment emment issement ivité abilité if aux és ée ées èrent erai erais "
	"erait eraient erons eront erez ez iez ions ais ait aient âmes ât âtes "
	"asse assent ante ir ira irent issant issent issait issez issons ière ier "
	"ières îmes îtes irons iront "
	/* Spanish, Portuguese, Italian and Catalan */
	"á à í ì ó ò è ê ú ás ís ió ía ías ían án én ará erá irá aré eré iré aría "
	"ería iría arán erán irán ábamos íamos áis éis ación aciones ución ador "
	"adora ancia encia anza amiento imiento amente mente idad ico ica ismo ista "
	"oso osa ivo iva ado ada ido ida ando iendo aba aban aron ieron iera iese "
	"amos emos imos ar as os an logía ação ações ância ência ável ível amento "
	"imento idade eza ão ões aram eram iram avam ava ou eu iu endo indo ità "
	"ività abilità azione atore abile ibile enza erà erò irà irò ato ata ito ita "
	"uto uta ire ano ono iamo avano evano ivano arono erebbe isce iscono ació "
	"itat ativa ativo abilidade eranno iranno ereste eresti ireste iresti irebbe "
	"essero armos ermos irmos ámos ávamos áveis áramos áreis éreis íreis íeis "
	"ássemos êssemos íssemos ásseis êsseis ísseis aríeis eríeis iríeis aríamos "
	"eríamos iríamos "
	/* Romanian, Hungarian, Finnish and Turkish */
	"ă ul ului ele elor ilor ile itate ează ește ban ben nak nek ból ből ról "
	"ről tól től hoz hez höz nál nél val vel ra re ba be ok ek ök ak át ét ssa "
	"ssä sta stä lla llä lta ltä lle ksi na nä ä kin kaan nsa mme ı ü lar ler "
	"ları leri dan den tan ten da de ın in un ün nın nin sı si dır dir "
	/* Russian */
	"ая яя ое ее ые ие ый ий ой ей ого его ому ему ым им ом ем ых их ую юю ыми "
	"ими ами ями ах ях ам ям ов ев ия ию ием ией иях иями ость ости ать ять ить "
	"еть ает ают ует уют ит ят ал ил ся сь ться тся вший ющий нный ейший "
	/* Greek */
	"ος ός ου ού ους ούς ων ών ες ές ας άς ης ής ει εί ουν ούν ουμε ματα ματος "
	"ικός ική ικό ά ή ό ί ώ ";

static Ending *all_endings;
static Ending *accented_endings;

static void
add_endings(StringInfo all, StringInfo accented, const char *utf8,
			bool is_common)
{
	StringInfoData text;

	initStringInfo(&text);
	for (const char *space; (space = strchr(utf8, ' ')) != NULL;
		 utf8 = space + 1)
	{
		resetStringInfo(&text);
		if (!encoding_append_from_utf8(&text, utf8, (int) (space - utf8)))
			continue;

		char *bare = without_accents(text.data);
		Ending ending = {.text = pstrdup(text.data),
						 .bare = pstrdup(bare),
						 .length = text.len,
						 .bare_length = (int) strlen(bare),
						 .is_common = is_common,
						 .is_latin = !IS_HIGHBIT_SET(*bare)};

		Assert(text.len <= MAX_ENDING_BYTES);
		appendBinaryStringInfo(all, (char *) &ending, sizeof(ending));
		if (strcmp(bare, text.data) != 0)
			appendBinaryStringInfo(accented, (char *) &ending, sizeof(ending));
		pfree(bare);
	}
	pfree(text.data);
}

static void
load_endings(void)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "gridindex endings", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	StringInfoData all;
	StringInfoData accented;
	Ending last = {0};

	initStringInfo(&all);
	initStringInfo(&accented);
	add_endings(&all, &accented, common_endings, true);
	add_endings(&all, &accented, other_endings, false);
	appendBinaryStringInfo(&all, (char *) &last, sizeof(last));
	appendBinaryStringInfo(&accented, (char *) &last, sizeof(last));
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(context, TopMemoryContext);
	all_endings = (Ending *) all.data;
	accented_endings = (Ending *) accented.data;
}

/* All that the server's encoding can spell.  They last as the backend does. */
const Ending *
endings_list(void)
{
	if (all_endings == NULL)
		load_endings();
	return all_endings;
}

/* Those of them that have an accent. */
const Ending *
endings_accented(void)
{
	if (accented_endings == NULL)
		load_endings();
	return accented_endings;
}
