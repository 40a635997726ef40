"""How long readers and writers wait during concurrent refreshes.

Two writers and a reader work at a steady rate on two million points.  One
refresh in each family also meets a transaction that stays open for seconds.
"""

import random
import threading
import time
from collections.abc import Callable

from ..database import Database
from ..harness import Bench

ROWS = 2_000_000
PAUSE = 0.002
LONG_TRANSACTION = 3
TARGET = 1.0

Statement = Callable[[random.Random], str]


def window(chance: random.Random) -> str:
    x, y = chance.uniform(0, 99), chance.uniform(0, 99)
    return f"ST_MakeEnvelope({x}, {y}, {x + 0.3}, {y + 0.3})"


def write(chance: random.Random) -> str:
    key = chance.randint(1, ROWS)
    values = (f"'w{chance.randint(0, 9999)} moved', "
              f"ST_Point({chance.uniform(0, 100)}, {chance.uniform(0, 100)})")
    if chance.random() < 0.2:
        return f"DELETE FROM busy WHERE id = {key}"
    return (f"INSERT INTO busy VALUES ({key}, {values}) ON CONFLICT (id) "
            "DO UPDATE SET name = excluded.name, geom = excluded.geom")


def read_window(chance: random.Random) -> str:
    return f"SELECT count(*) FROM busy WHERE geom && {window(chance)}"


def read_cells(chance: random.Random) -> str:
    return f"SELECT count(*) FROM busy_cells WHERE geom && {window(chance)}"


def search(chance: random.Random) -> str:
    return f"SELECT * FROM busy_search('w{chance.randint(0, 9999)}')"


class Client(threading.Thread):
    """Repeats a statement on a connection of its own, and times each."""

    def __init__(self, statement: Statement, seed: int) -> None:
        super().__init__(daemon=True)
        self.statement = statement
        self.chance = random.Random(seed)
        self.db = Database()
        self.stopping = threading.Event()
        self.seconds: list[float] = []
        self.finished = False

    def run(self) -> None:
        while not self.stopping.wait(PAUSE):
            start = time.perf_counter()
            self.db.execute(self.statement(self.chance))
            self.seconds.append(time.perf_counter() - start)
        self.finished = True

    def stop(self) -> list[float]:
        self.stopping.set()
        self.join()
        self.db.close()
        if not self.finished:
            raise SystemExit("bench: a client failed during a refresh")
        return self.seconds


def hold_open(watched: Database, sql: str) -> None:
    """Once the refresh is building, runs a statement and is slow to commit."""
    building = "SELECT count(*) FROM gridindex_progress WHERE rows_done > 0"
    waiting = """SELECT count(*) FROM gridindex_progress
                 WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"""
    while not watched.value(building):
        time.sleep(0.01)
    watched.execute(f"BEGIN; {sql}")
    while not watched.value(waiting):
        watched.execute("SELECT pg_stat_clear_snapshot(), pg_sleep(0.05)")
    time.sleep(LONG_TRANSACTION)
    watched.execute("COMMIT")
    watched.close()


def measure(bench: Bench, title: str, commands: list[str], read: Statement,
            long_statement: str | None = None) -> None:
    print(f"\n{title}", flush=True)
    clients = [Client(write, 1), Client(write, 2), Client(read, 3)]
    for client in clients:
        client.start()
    if long_statement:
        threading.Thread(target=hold_open, args=(Database(), long_statement),
                         daemon=True).start()
    start = time.perf_counter()
    for command in commands:
        bench.db.execute(command)
    bench.note("refresh", f"{time.perf_counter() - start:8.2f} s")
    *writers, reads = [client.stop() for client in clients]
    writes = [seconds for writer in writers for seconds in writer]
    bench.at_most(f"slowest of {len(writes):,} writes", max(writes), TARGET, "s")
    bench.at_most(f"slowest of {len(reads):,} reads", max(reads), TARGET, "s")


def verify(bench: Bench, family: str) -> None:
    problems = bench.db.rows(f"SELECT * FROM {family}_verify('busy')")
    bench.check("result and table", "; ".join(map(str, problems[:3])))


def run(bench: Bench) -> None:
    db = bench.db
    db.execute(f"""
        SELECT setseed(0.5);
        CREATE TABLE busy AS
        SELECT id, 'w' || id % 10000 || ' road' AS name,
               ST_Point(random() * 100, random() * 100) AS geom
        FROM generate_series(1, {ROWS}) id;
        ALTER TABLE busy ADD PRIMARY KEY (id);
        CREATE INDEX ON busy USING gist (geom)""")
    db.execute("VACUUM (FREEZE, ANALYZE) busy")
    db.execute("CHECKPOINT")
    grid = "CALL grid_refresh_concurrently('busy', recut => true)"
    words = "CALL word_refresh_concurrently('busy')"

    measure(bench, "A new grid of 128 cells",
            ["SELECT grid_partition('busy', cells => 128, with_data => false)", grid],
            read_window)
    measure(bench, "Its recut, with a long writer", [grid], read_cells,
            "INSERT INTO busy VALUES (0, 'late', 'POINT(1 1)')")
    verify(bench, "grid")
    db.execute("SELECT grid_drop('busy')")
    measure(bench, "A new grid of 1,024 cells",
            ["SELECT grid_partition('busy', 32, 32, with_data => false)", grid],
            read_window)
    measure(bench, "Its recut", [grid], read_cells)
    verify(bench, "grid")
    db.execute("SELECT grid_drop('busy')")

    measure(bench, "A new word index",
            ["SELECT word_index('busy', 'name', with_data => false)", words],
            read_window)
    measure(bench, "Its refresh, with a long reader", [words], search,
            "SELECT * FROM busy_search('w1')")
    verify(bench, "word")
    db.execute("DROP TABLE busy")
