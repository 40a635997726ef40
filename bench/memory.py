"""Samples the private memory of a backend and its parallel workers (Linux)."""

import threading
from pathlib import Path

SAMPLE_SECONDS = 0.02


def read_proc(pid: int, name: str) -> str:
    """Returns a file of /proc/<pid>, or nothing if the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status_field(pid: int, name: str) -> int:
    for line in read_proc(pid, "status").splitlines():
        if line.startswith(f"{name}:"):
            return int(line.split()[1])
    return 0


def private_megabytes(pid: int) -> float:
    """Resident anonymous memory, which leaves out shared buffers and files."""
    return status_field(pid, "RssAnon") / 1024


class PeakMemory:
    """A context that records how far memory rose above its level on entry."""

    def __init__(self, backend: int) -> None:
        self.backend_megabytes = 0.0
        self.with_workers_megabytes = 0.0
        self._backend = backend
        postmaster = status_field(backend, "PPid")
        self._children = Path(f"/proc/{postmaster}/task/{postmaster}/children")
        self._idle = private_megabytes(backend)
        if self._idle == 0 or not self._children.exists():
            raise SystemExit("bench: cannot see the server's processes in /proc")
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._sampler.join()

    def _workers(self) -> list[int]:
        title = f"parallel worker for PID {self._backend} "
        return [pid for pid in map(int, self._children.read_text().split())
                if title in read_proc(pid, "cmdline").replace("\0", " ")]

    def _sample(self) -> None:
        while not self._done.wait(SAMPLE_SECONDS):
            backend = private_megabytes(self._backend) - self._idle
            total = backend + sum(map(private_megabytes, self._workers()))
            self.backend_megabytes = max(self.backend_megabytes, backend)
            self.with_workers_megabytes = max(self.with_workers_megabytes, total)
