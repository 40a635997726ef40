"""Turns a seed into an endless series of steps, without regard to any state.

Because each step has a seed of its own, any selection of steps is a history too.
"""

import random
from typing import Callable, NamedTuple

import changes
import control
import reads
import writes
from history import SESSIONS, SLOTS

WRITES = {
    writes.write_with(writes.insert_one): 60,
    writes.write_with(writes.insert_many): 12,
    writes.write_with(writes.copy): 8,
    writes.write_with(writes.upsert): 8,
    writes.write_with(writes.update): 40,
    writes.write_with(writes.delete): 30,
    writes.write_with(writes.merge): 8,
    writes.write_with(writes.move_keys): 8,
    writes.write_with(writes.move_shapes): 2,
    writes.write_with(writes.delete_window): 4,
    writes.write_with(writes.delete_and_insert): 4,
    writes.write_with(writes.fail_midway): 4,
    writes.function_writes: 4,
    writes.function_writes_elsewhere: 4,
    writes.function_changes_new_rows: 4,
    writes.function_reads: 2,
    writes.trigger_writes: 6,
    writes.trigger_reads: 3,
    writes.trigger_edits: 3,
    writes.write_under_cursor: 2,
    writes.write_from_grid: 3,
    writes.write_as_replica: 3,
    writes.write_in_bulk: 0.4,
}
READS = {
    reads.all_rows: 15,
    reads.window: 30,
    reads.join: 2,
    reads.master: 3,
    reads.nearest: 10,
    reads.word_counts: 10,
    reads.search: 15,
    reads.read_as_role: 2,
    reads.verify: 0.3,
}
CONTROL = {
    control.begin: 120,
    control.take_snapshot: 10,
    control.commit: 50,
    control.rollback: 15,
    control.savepoint: 80,
    control.release: 35,
    control.rollback_to: 45,
    control.set_option: 5,
    control.reconnect: 0.15,
    changes.vacuum: 3,
    changes.grid_refresh_concurrently: 6,
    changes.word_refresh_concurrently: 6,
    changes.drop_our_part: 1,
}
CHANGES = {
    changes.recreate: 3,
    changes.rename: 2,
    changes.set_schema: 1,
    changes.alter_column: 3,
    changes.rewrite_shapes: 1,
    changes.drop_needed_column: 1,
    changes.add_or_drop_key: 2,
    changes.add_or_drop_partition: 3,
    changes.add_or_drop_trigger: 3,
    changes.truncate: 1,
    changes.cluster: 1,
    changes.reindex: 0.5,
    changes.disable_triggers: 1,
    changes.grant: 2,
    changes.grid_partition: 4,
    changes.grid_drop: 2,
    changes.grid_refresh: 1,
    changes.convert_or_revert: 5,
    changes.grid_split: 3,
    changes.word_index: 4,
    changes.word_drop: 2,
    changes.word_refresh: 1,
    changes.change_under_view: 2,
    writes.function_rebuilds: 1,
}
TRAFFIC = WRITES | READS | CONTROL
OPERATIONS = [*TRAFFIC, *CHANGES, control.dump_and_restore]

# Changes and dumps cost as much as tens and hundreds of other steps.  They are dense
# in the first rounds of a history, which are all that a short run has, and then rare.
DENSE_ROUNDS = 12
MIGRATION_CHANCES = (1, 0.06)
DUMP_CHANCES = (0.06, 0.002)


class Step(NamedTuple):
    operation: Callable
    session: int
    slot: str
    seed: int


def draw(rng, weights, count):
    return rng.choices(list(weights), list(weights.values()), k=count)


def traffic(rng):
    """All sessions read and write."""
    for operation in draw(rng, TRAFFIC, 50):
        yield operation, rng.randrange(SESSIONS), rng.choice(SLOTS)


def migration(rng):
    """One session works on one table, while the others sometimes get in its way.

    It repeats a few kinds of change, which makes long chains of those likely.
    """
    session, slot = rng.randrange(SESSIONS), rng.choice(SLOTS)
    for other in range(SESSIONS):
        if rng.random() < 0.9:
            yield control.commit, other, slot
            if other != session and rng.random() < 0.3:
                yield control.take_snapshot, other, slot
    if rng.random() < 0.6:
        yield control.begin, session, slot
    kinds = draw(rng, CHANGES, rng.randint(2, 4))
    for _ in range(rng.randint(3, 10)):
        yield rng.choice(kinds), session, slot
        for operation in draw(rng, TRAFFIC, rng.randrange(4)):
            yield operation, rng.choice((session,) * 4 + (0, 1, 2)), slot
    yield rng.choice((control.commit, control.commit, control.rollback)), session, slot


def moves(rng):
    for slot in SLOTS:
        yield changes.grid_partition, 0, slot
        yield changes.word_index, 0, slot
        yield changes.add_or_drop_trigger, 0, slot
    rounds = 0
    while True:
        is_late = rounds >= DENSE_ROUNDS
        if rng.random() < MIGRATION_CHANCES[is_late]:
            yield from migration(rng)
        yield from traffic(rng)
        if rng.random() < DUMP_CHANCES[is_late]:
            yield control.dump_and_restore, 0, SLOTS[0]
        rounds += 1


def steps(seed, without):
    rng = random.Random(seed)
    for move in moves(rng):
        step = Step(*move, rng.getrandbits(32))
        if step.operation.__name__ not in without:
            yield step
