"""Other engines, which "scripts/install-deps peers" puts in a virtualenv."""

import pickle
import select
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "build/peers/bin"
MODULES = {"SedonaDB": "sedonadb", "DuckDB": "duckdb_extension_spatial",
           "Tantivy": "tantivy"}

# The seconds that a query took, and its rows
Answer = tuple[float, list[tuple[Any, ...]]]


def is_installed(name: str) -> bool:
    python = PROGRAMS / "python"
    return python.exists() and subprocess.run(
        [python, "-c", f"import {MODULES[name]}"], capture_output=True).returncode == 0


class Peer:
    """An engine in a process of its own, which loads the data when first asked."""

    def __init__(self, name: str, folder: Path,
                 server: str = "bench.peer_server") -> None:
        self.name = name
        self._server = server
        self._folder = folder
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> str:
        """Returns the engine's version, once it has loaded the data."""
        self._process = subprocess.Popen(
            [PROGRAMS / "python", "-B", "-E", "-m", self._server, self.name,
             self._folder.resolve()],
            cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return str(self._receive())

    def run(self, sql: str, digest: str | None, limit: float) -> Answer | None:
        """Returns None if the query was stopped at the limit.

        With a digest, the result stays in the engine as the table `result`, and
        the rows are those of that query, which is not timed.
        """
        if not self._process:
            self.start()
        assert self._process and self._process.stdin
        pickle.dump((sql, digest), self._process.stdin)
        self._process.stdin.flush()
        if not select.select([self._process.stdout], [], [], limit)[0]:
            self.stop()
            return None
        answer: Answer = self._receive()
        return answer

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def _receive(self) -> Any:
        assert self._process and self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            raise SystemExit(f"bench: {self.name} failed") from None
