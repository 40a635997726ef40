"""Queries on grids, converted tables and word indexes, each with its oracle."""

import math
from collections import Counter

import values
from history import Statement, expect, require
from server import literal

PREDICATES = (
    "{} && $1::geometry",
    "ST_Intersects({}, $1::geometry)",
    "ST_Covers($1::geometry, {})",
    "ST_DWithin({}, $1::geometry, 2)",
    "{} && (SELECT $1::geometry)",
)


def pick(h, choices):
    require(choices)
    return h.random.choice(choices)


def prefixes(table):
    """The prefixes of the table's masters and nearest functions."""
    return table.grids + ((f"{table.slot}_c",) if table.converted else ())


def relations(table):
    """The relations that must hold the twin's rows."""
    grids = [f"{grid}_grid" for grid in table.grids]
    return grids + [table.name] if table.converted or not grids else grids


def compare(h, sql, oracle, *arguments, prepared=False):
    actual = h.read(sql, *arguments, prepared=prepared)
    expected = h.read(oracle, *arguments, twin=True, prepared=True)
    expect(Counter(actual) - Counter(expected), {}, f"rows too many: {sql} {arguments}")
    expect(Counter(expected) - Counter(actual), {}, f"rows missing: {sql} {arguments}")


def compare_rows(h, relation, condition="true", *arguments, prepared=False):
    query = "SELECT r::text FROM {} r WHERE " + condition
    oracle = query.format(h.table.name + "#")
    compare(h, query.format(relation), oracle, *arguments, prepared=prepared)


def all_rows(h):
    compare_rows(h, pick(h, relations(h.table) + [h.table.name]), prepared=True)


def window(h):
    condition = h.random.choice(PREDICATES).format(h.table.geom)
    relation = pick(h, relations(h.table))
    compare_rows(h, relation, condition, values.box(h.random), prepared=h.chance(0.7))


def join(h):
    t = h.table
    sql = (
        "SELECT l.id || ' ' || r.id FROM {0} l JOIN {0} r "
        f"ON ST_DWithin(l.{t.geom}, r.{t.geom}, $1::int)"
    )
    relation, distance = pick(h, relations(t)), h.random.randrange(4)
    compare(h, sql.format(relation), sql.format(t.name + "#"), distance)


def master(h):
    t = h.table
    prefix = pick(h, prefixes(t))
    if prefix not in t.grids:
        compare(
            h,
            f"SELECT coalesce(sum(record_count), 0)::int FROM {prefix}_master",
            f"SELECT count(*)::int FROM {t.name}#",
        )
        return
    [layout] = h.read(f"SELECT grid_layout_of('{prefix}_grid')::text")
    if layout is None:
        compare(
            h,
            f"SELECT (cell_id, record_count, home_count)::text FROM {prefix}_master",
            f"SELECT (0, count(*), count(*))::text FROM {t.name}# HAVING count(*) > 0",
        )
        return
    layout = literal(layout)
    compare(
        h,
        f"SELECT (cell_id, record_count, home_count)::text FROM {prefix}_master",
        f"SELECT (cell, count(*), sum((cell = grid_home({layout}, {t.geom}))::int))"
        f"::text FROM {t.name}#, grid_assign({layout}, {t.geom}) cell GROUP BY cell",
    )


def nearest(h):
    t = h.table
    distance = f"CASE WHEN NOT ST_IsEmpty({t.geom}) THEN {t.geom} <-> $1::geometry END"
    query = f"SELECT concat({distance}, '|', r) FROM "
    point, k = values.point(h.random), h.random.randrange(8)
    function = f"{pick(h, prefixes(t))}_nearest($1, $2::int)"
    actual = h.read(f"{query}{function} r", point, k, prepared=h.chance(0.7))
    ranked = h.read(
        f"{query}{t.name}# r ORDER BY {distance}", point, twin=True, prepared=True
    )
    expect(Counter(actual) - Counter(ranked), {}, "nearest rows are not the table's")
    expect(
        [row.split("|")[0] for row in actual],
        [row.split("|")[0] for row in ranked[:k]],
        f"the distances of the {k} nearest rows to {point} differ",
    )


def tokens(index, text):
    if index.tokenizer == "unicode":
        text = text.lower()
    return (text.replace("roads", "road") if index.stems else text).split()


def documents(h, index, within=None):
    """Returns the words of each document's rows, and the documents within a shape."""
    t = h.table
    lines, inside = {}, set()
    for row in h.read(
        f"SELECT concat({index.doc}, '|', ST_Intersects({t.geom}, $1::geometry), '|', "
        f"{t.body}) FROM {t.name}# WHERE {index.doc} IS NOT NULL",
        within,
        twin=True,
        prepared=True,
    ):
        doc, intersects, text = row.split("|")
        lines.setdefault(int(doc), []).append(tokens(index, text))
        if within is None or intersects == "t":
            inside.add(int(doc))
    return lines, inside


def postings(lines):
    """Maps each word to its count in each document, in order of document."""
    counts = {}
    for doc in sorted(lines):
        for word, count in Counter(sum(lines[doc], [])).items():
            counts.setdefault(word, {})[doc] = count
    return counts


def compare_words(h, index, start=""):
    actual = h.read(
        f"SELECT concat_ws(' ', word, doc_count, total_count, postings) "
        f"FROM {index.name}_words WHERE word >= $1::text",
        start,
        prepared=h.chance(0.7),
    )
    expected = [
        f"{word} {len(docs)} {sum(docs.values())} "
        + "".join(f"({doc},{count})" for doc, count in docs.items())
        for word, docs in postings(documents(h, index)[0]).items()
        if word >= start
    ]
    expect(sorted(actual), sorted(expected), f"word counts differ: {index.name}")


def word_counts(h):
    compare_words(h, pick(h, h.table.words), h.random.choice(("", "m", "road")))


def term_scores(counts, lengths, typed, words):
    """What the words that one query word finds add to each document's score."""
    average = sum(lengths.values()) / max(len(lengths), 1)
    together = sum((Counter(counts.get(word)) for word in words), Counter())
    weights = {
        doc: tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * lengths[doc] / average))
        for doc, tf in together.items()
    }
    as_typed = counts.get(typed, {})
    longer = weights.keys() - as_typed.keys()
    if as_typed and longer:
        ratio = min(map(weights.get, as_typed)) / max(map(weights.get, longer))
        for doc in longer:
            weights[doc] *= min(1, ratio) / 2
    idf = math.log(1 + (len(lengths) - len(weights) + 0.5) / (len(weights) + 0.5))
    return {doc: idf * weight for doc, weight in weights.items()}


def bm25(index, lines, terms):
    """Scores every document that matches, by the formula of the manual."""
    counts = postings(lines)
    lengths = {doc: sum(map(len, rows)) for doc, rows in lines.items() if any(rows)}
    scores, allowed = Counter(), set(lengths)
    for term in terms:
        words = tokens(index, term.strip('+-"*'))
        if term.endswith("*"):
            found = [word for word in counts if word.startswith(words[0])]
            parts = [term_scores(counts, lengths, words[0], found)]
            hits = set(parts[0])
        else:
            parts = [term_scores(counts, lengths, word, [word]) for word in words]
            phrase = f" {' '.join(words)} "
            hits = {
                doc
                for doc, rows in lines.items()
                if any(phrase in f" {' '.join(row)} " for row in rows)
            }
        if term[0] == "-":
            allowed -= hits
            continue
        if term[0] in '+"':
            allowed &= hits
        for part in parts:
            scores.update(part)
    return {doc: score for doc, score in scores.items() if doc in allowed}


def search(h):
    index = pick(h, h.table.words)
    forms = ("{}", "{}", "{}", "+{}", "-{}", '"{} {}"', '-"{} {}"', "{:.2}*")
    terms = [
        form.format(*h.random.sample(values.WORDS, 2))
        for form in h.random.choices(forms, k=h.random.randint(1, 3))
    ]
    k = h.random.choice((1, 3, 100))
    within = values.box(h.random) if h.chance(0.3) else None
    found = h.read(
        f"SELECT doc || ' ' || score FROM {index.name}_search($1, $2, $3)",
        " ".join(terms),
        k,
        within,
        prepared=h.chance(0.7),
    )
    lines, inside = documents(h, index, within)
    scores = {d: s for d, s in bm25(index, lines, terms).items() if d in inside}
    best = sorted(scores.values(), reverse=True)[:k]
    actual = {int(doc): float(score) for doc, score in map(str.split, found)}
    # Scores that are equal on paper may differ in their last bits, and so in order.
    if not (
        len(found) == len(actual) == len(best)
        and all(map(math.isclose, actual.values(), best))
        and all(math.isclose(s, scores.get(d, -1)) for d, s in actual.items())
    ):
        expect(found, scores, f"a search differs: {index.name}, best {k} of {terms}")


def read_as_role(h):
    """A role may read a grid or a word index exactly if it may read the twin."""
    t = h.table
    relation = pick(h, relations(t) + [f"{index.name}_words" for index in t.words])
    role = h.random.choice(("model_owner", "model_reader"))
    query = f"SET LOCAL ROLE {role}; SELECT count(*) FROM {{}}; RESET ROLE"
    statement = Statement(query.format(relation), twin_sql=query.format(t.name + "#"))
    h.atomically(lambda: h.on_both(statement, allowed=("42501",)))


def verify(h):
    t = h.table
    calls = [f"grid_verify('{prefix}_master')" for prefix in prefixes(t)]
    calls += [f"word_verify('{index.name}_words')" for index in t.words]
    require(calls)
    for call in calls:
        expect(h.read(f"SELECT v::text FROM {call} v"), [], f"{call} finds a problem")


def compare_everything(h):
    t = h.table
    for relation in dict.fromkeys([t.name] + relations(t)):
        compare_rows(h, relation)
        compare_rows(h, relation, PREDICATES[0].format(t.geom), values.box(h.random))
    for index in t.words:
        compare_words(h, index)


def assertion(h):
    """SQL that compares a grid or word index with its table, in mid-statement."""
    t = h.table
    pairs = [
        (f"SELECT r::text FROM {grid}_grid r", f"SELECT r::text FROM {t.name} r")
        for grid in t.grids
    ] + [
        (
            f"SELECT (doc, sum(count))::text FROM {index.name}_postings GROUP BY doc",
            f"SELECT ({index.doc}, count(*))::text FROM {t.name}, "
            f"string_to_table({t.body}, ' ') WHERE {index.doc} >= 0 "
            f"GROUP BY {index.doc}",
        )
        for index in t.words
    ]
    actual, expected = pick(h, pairs)
    return (
        f"SELECT assert_same(ARRAY({actual} ORDER BY 1), ARRAY({expected} ORDER BY 1))"
    )
