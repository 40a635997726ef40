"""DDL, which goes to a table and its twin alike, and the extension's own calls."""

import values
from history import DATA_ERRORS, KEY, Table, WordIndex, expect, require
from reads import compare, pick, prefixes
from writes import ALL_IDS, columns, some_ids

BAD_ARGUMENT = "22023"
WRONG_STATE = "55000"
REFUSALS = ("2BP01", "0A000", "42809")
BOUNDS = {"p0": "(0) TO (100)", "p1": "(100) TO (190)", "p2": "(190) TO (200)"}
TRIGGERS = {
    "before_update": "BEFORE UPDATE ON {} FOR EACH ROW",
    "before_row": "BEFORE INSERT OR UPDATE OR DELETE ON {} FOR EACH ROW",
    "after_row": "AFTER INSERT OR UPDATE OR DELETE ON {} FOR EACH ROW",
    "after_statement": "AFTER INSERT OR UPDATE OR DELETE ON {}",
}
TRIGGERS_OF_CONVERTED = ("before_update", "after_statement")


def toggled(items, item):
    return tuple(sorted(set(items) ^ {item}))


def definition(h, key, partitioned):
    """Returns a new table for the current slot, and the SQL that makes and fills it."""
    slot = h.slot
    table = Table(slot, slot, key, tuple(BOUNDS) if partitioned else ())
    sql = f"CREATE TABLE {slot}# (id int NOT NULL, tag int, body text, geom geometry)"
    if partitioned:
        sql += " PARTITION BY RANGE (id)"
        for name, bounds in BOUNDS.items():
            sql += (
                f"; CREATE TABLE {slot}_{name}# PARTITION OF {slot}# "
                f"FOR VALUES FROM {bounds}"
            )
        sql += f"; CREATE INDEX {slot}_p1_order# ON {slot}_p1# (tag)"
    if key:
        sql += f"; ALTER TABLE {slot}# ADD CONSTRAINT {slot}_key# {key}"
    rows = values.values_list(values.rows(h.random, 16))
    return table, f"{sql}; INSERT INTO {slot}# VALUES {rows}"


def recreate(h):
    table, sql = definition(h, KEY if h.chance(0.6) else "", h.chance(0.3))
    h.change(f"DROP TABLE {h.table.name}#; {sql}", **table._asdict())


def rename(h):
    t = h.table
    kind = h.random.choice(("name", "geom", "body"))
    old = getattr(t, kind)
    new = old[:-4] if old.endswith("_new") else f"{old}_new"
    clause = f"TO {new}#" if kind == "name" else f"{old} TO {new}"
    h.change(f"ALTER TABLE {t.name}# RENAME {clause}", **{kind: new})


def set_schema(h):
    schema = h.random.choice(("here", "there"))
    h.change(f"ALTER TABLE {h.table.name}# SET SCHEMA {schema}")


def alter_column(h):
    t = h.table
    default = h.random.choice(("", "DEFAULT 7", "GENERATED ALWAYS AS (id * 2) STORED"))
    clause, extra = h.random.choice(
        (
            (f"ADD COLUMN IF NOT EXISTS extra int {default}", True),
            (f"ADD COLUMN IF NOT EXISTS extra int {default}", True),
            ("DROP COLUMN IF EXISTS extra", False),
            (f"ALTER {t.body} TYPE {h.random.choice(('text', 'varchar'))}", t.extra),
            (f"ALTER {t.body} TYPE text USING lower({t.body})", t.extra),
            (f"ALTER tag TYPE {h.random.choice(('int', 'bigint'))}", t.extra),
            ("ALTER tag TYPE int USING (tag + 1) % 6", t.extra),
        )
    )
    h.change(f"ALTER TABLE {t.name}# {clause}", extra=extra)


def rewrite_shapes(h):
    t = h.table
    require(not t.converted)
    h.change(
        f"ALTER TABLE {t.name}# ALTER {t.geom} TYPE geometry "
        f"USING ST_FlipCoordinates({t.geom})"
    )


def drop_needed_column(h):
    """Drops a column and what needs it, and adds one of the same name."""
    t = h.table
    column = h.random.choice(("tag", t.body) + (() if t.converted else (t.geom,)))
    if column == t.geom:
        kind, changes = "geometry DEFAULT 'POINT(3 3)'", {"grids": (), "words": ()}
    elif column == t.body:
        kind, changes = "text DEFAULT 'park lane'", {"words": ()}
    else:
        require(not t.partitions)
        words = tuple(index for index in t.words if index.doc != "tag")
        kind, changes = "int", {"words": words}
    alter = f"ALTER TABLE {t.name}#"
    h.change(f"{alter} DROP {column}; {alter} ADD {column} {kind}", **changes)


def add_or_drop_key(h):
    t = h.table
    require(not t.converted)
    key = "" if t.key else h.random.choice((KEY, KEY, f"{KEY} DEFERRABLE"))
    clause = f"{'ADD' if key else 'DROP'} CONSTRAINT {t.slot}_key# {key}"
    h.change(f"ALTER TABLE {t.name}# {clause}", DATA_ERRORS, key=key)


def add_or_drop_partition(h):
    t = h.table
    require(t.partitions)
    name, bounds = f"{t.slot}_p2#", f"FOR VALUES FROM {BOUNDS['p2']}"
    if "p2" in t.partitions:
        sql = f"DROP TABLE {name}"
        if h.chance(0.6):
            sql = f"ALTER TABLE {t.name}# DETACH PARTITION {name}; {sql}"
    elif t.extra or h.chance(0.3):
        sql = f"CREATE TABLE {name} PARTITION OF {t.name}# {bounds}"
    else:
        # The partition has its columns in another order than its parent.
        rows = values.values_list(values.rows(h.random, 3, range(190, 200)))
        sql = (
            f"CREATE TABLE {name} AS SELECT {t.geom}, {t.body}, tag, id "
            f"FROM {t.name}# WITH NO DATA; ALTER TABLE {name} ALTER id SET NOT NULL; "
            f"INSERT INTO {name} {columns(t)} VALUES {rows}; "
            f"ALTER TABLE {t.name}# ATTACH PARTITION {name} {bounds}"
        )
    h.change(sql, partitions=toggled(t.partitions, "p2"))


def add_or_drop_trigger(h):
    t = h.table
    name = h.random.choice(TRIGGERS_OF_CONVERTED if t.converted else tuple(TRIGGERS))
    if name in t.triggers:
        sql = f"DROP TRIGGER {name} ON {t.name}#"
    else:
        event = TRIGGERS[name].format(f"{t.name}#")
        sql = f"CREATE TRIGGER {name} {event} EXECUTE FUNCTION run_setting()"
    h.change(sql, triggers=toggled(t.triggers, name))


def table_or_partition(h):
    t = h.table
    return h.random.choice([t.name] + [f"{t.slot}_{name}" for name in t.partitions])


def truncate(h):
    h.change(f"TRUNCATE {table_or_partition(h)}#")


def cluster(h):
    t = h.table
    if t.partitions:
        h.change(f"CLUSTER {t.slot}_p1# USING {t.slot}_p1_order#")
    else:
        require(t.key and not t.converted)
        h.change(f"CLUSTER {t.name}# USING {t.slot}_key#")


def reindex(h):
    require(not h.table.partitions and not h.table.converted)
    h.change(f"REINDEX TABLE {h.table.name}#")


def disable_triggers(h):
    """Ours stay on, so a write in between is followed."""
    t = h.table
    name, (low, high) = f"{t.name}#", some_ids(h, ALL_IDS, 60)
    h.change(
        f"ALTER TABLE {name} DISABLE TRIGGER {h.random.choice(('ALL', 'USER'))}; "
        f"DELETE FROM {name} WHERE id BETWEEN {low} AND {high}; "
        f"ALTER TABLE {name} ENABLE TRIGGER ALL"
    )


def vacuum(h):
    """Vacuums the table, or a part of its grids and word indexes."""
    require(not h.session.isolation and not h.is_changed_by_another())
    options = h.random.choice(("FULL", "FREEZE", "ANALYZE"))
    # To cut off empty pages, VACUUM waits seconds for a lock, despite the timeout.
    alone = not any(other.isolation for other in h.others())
    command = f"VACUUM ({options}, TRUNCATE {alone})"
    query = f"SELECT '{command} {table_or_partition(h)}'"
    if h.chance(0.5):
        query = on_stored_relation(h, command, "r")
    h.attempt(lambda: h.session.connection.run_result_of(query), (), True)


def on_stored_relation(h, command, kind):
    """A query for a command on one of the table's relations in gridindex_store."""
    return (
        f"SELECT '{command} ' || oid::regclass FROM pg_class WHERE relkind = '{kind}' "
        "AND relnamespace = 'gridindex_store'::regnamespace "
        f"AND starts_with(relname, '{h.slot}_') "
        f"ORDER BY oid OFFSET {h.random.randrange(8)} LIMIT 1"
    )


def drop_our_part(h):
    """Dropping one of our triggers, or an index of our storage, is refused."""
    t = h.table
    require((t.grids or t.words) and not h.session.isolation)
    query = on_stored_relation(h, "DROP INDEX", "i")
    if h.chance(0.5):
        query = (
            f"SELECT format('DROP TRIGGER %I ON {t.name}', tgname) FROM pg_trigger "
            f"WHERE tgrelid = '{t.name}'::regclass "
            "AND tgfoid <> 'run_setting'::regproc "
            f"ORDER BY oid OFFSET {h.random.randrange(4)} LIMIT 1"
        )
    run = h.session.connection.run_result_of
    expect(h.attempt(lambda: run(query), REFUSALS, True), [], "a drop is not refused")


def grant(h):
    name = f"{h.table.name}#"
    commands = (
        f"GRANT SELECT ON {name} TO model_reader",
        f"REVOKE SELECT ON {name} FROM model_reader",
        f"ALTER TABLE {name} OWNER TO model_owner",
        f"ALTER TABLE {name} OWNER TO CURRENT_USER",
    )
    h.change(h.random.choice(commands))


def grid_partition(h):
    t = h.table
    name = f"{t.slot}_g{h.random.choice((1, 1, 2))}"
    size = f"{h.random.randint(1, 2)}, {h.random.randint(1, 2)}"
    cells = f"cells => {h.random.randint(1, 4)}"
    layout = h.random.choice(
        (size, f"{size}, method => 'str'", cells, f"{cells}, method => 'quad'")
    )
    # A table that has rows but no shapes has no extent of its own.
    extent = f"'{values.box(h.random)}'" if h.chance(0.7) else None
    if extent:
        layout += f", extent => {extent}"
    h.call(
        f"SELECT grid_partition('{t.name}', {layout}, name => '{name}', "
        f"replace => {name in t.grids})",
        () if extent else (BAD_ARGUMENT,),
        grids=tuple(sorted({*t.grids, name})),
    )


def grid_drop(h):
    name = pick(h, h.table.grids)
    h.call(f"SELECT grid_drop('{name}_grid')", grids=toggled(h.table.grids, name))


def grid_refresh(h):
    h.call(f"SELECT grid_refresh('{pick(h, prefixes(h.table))}_master')")


def call_concurrently(h, sql):
    """Other sessions' locks end it at some step, which must change no answer."""
    require(not h.session.isolation and not h.is_changed_by_another())
    # It waits a second for an older snapshot, so that is kept rare.
    has_snapshot = ("REPEATABLE READ", "SERIALIZABLE")
    require(all(o.isolation not in has_snapshot for o in h.others()) or h.chance(0.1))
    # It may have swapped before it fails.
    h.changed_at[h.slot] = h.clock
    h.attempt(lambda: h.session.run(sql), (), True)


def grid_refresh_concurrently(h):
    grid, recut = pick(h, h.table.grids), h.chance(0.5)
    call_concurrently(h, f"CALL grid_refresh_concurrently('{grid}_grid', {recut})")


def word_refresh_concurrently(h):
    index = pick(h, h.table.words)
    call_concurrently(h, f"CALL word_refresh_concurrently('{index.name}_words')")


def convert_or_revert(h):
    t = h.table
    if t.converted:
        h.call(f"SELECT grid_revert('{t.name}')", converted=False)
        return
    require(not t.partitions and t.key in ("", KEY))
    blockers = [name for name in t.triggers if name not in TRIGGERS_OF_CONVERTED]
    if blockers:
        sql = "; ".join(f"DROP TRIGGER {name} ON {t.name}#" for name in blockers)
        kept = tuple(name for name in t.triggers if name not in blockers)
        h.change(sql, triggers=kept)
        return
    h.call(
        f"SELECT count(*) FROM grid_convert('{t.name}', "
        f"cells => {h.random.randint(1, 4)}, name => '{t.slot}_c')",
        converted=True,
    )


def grid_split(h):
    t = h.table
    require(t.converted)
    cells = h.read(f"SELECT cell_id FROM {t.slot}_c_master WHERE cell_id > 0")
    if 0 < len(cells) < 6:
        # A cell whose rows are all in one place cannot be split.
        cell = h.random.choice(sorted(cells))
        h.call(f"SELECT grid_split('{t.name}', {cell})", (WRONG_STATE,))


def word_index(h):
    t = h.table
    tokenizer = h.random.choice(("unicode", "whitespace"))
    index = WordIndex(
        name=f"{t.slot}_w{h.random.choice((1, 1, 2))}",
        doc=h.random.choice(("id", "id", "tag")),
        tokenizer=tokenizer,
        stems=tokenizer == "unicode" and h.chance(0.3),
    )
    others = tuple(other for other in t.words if other.name != index.name)
    dictionary = "dictionary => 'english_stem', " if index.stems else ""
    h.call(
        f"SELECT word_index('{t.name}', '{t.body}', doc_column => '{index.doc}', "
        f"tokenizer => '{tokenizer}', {dictionary}name => '{index.name}', "
        f"replace => {others != t.words})",
        words=others + (index,),
    )


def word_drop(h):
    index = pick(h, h.table.words)
    words = toggled(h.table.words, index)
    h.call(f"SELECT word_drop('{index.name}_words')", words=words)


def word_refresh(h):
    h.call(f"SELECT word_refresh('{pick(h, h.table.words).name}_words')")


def change_under_view(h):
    """A user's view on a grid keeps its meaning through a change."""
    t = h.table
    grid = pick(h, t.grids)
    require(not h.is_changed_by_another())
    kinds = (rename, set_schema, alter_column, grant, grid_partition, grid_refresh)

    def action():
        view = f"{t.slot}_view"
        h.read(f"CREATE VIEW {view} (id, g) AS SELECT id, {t.geom} FROM {grid}_grid")
        h.random.choice(kinds)(h)
        name, geom = h.table.name, h.table.geom
        compare(
            h,
            f"SELECT (id, g)::text FROM {view} WHERE g && $1::geometry",
            f"SELECT (id, {geom})::text FROM {name}# WHERE {geom} && $1::geometry",
            values.box(h.random),
        )
        h.session.run(f"DROP VIEW {view}")
        h.session.changed[h.slot] = h.table

    h.atomically(action)
