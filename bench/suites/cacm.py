"""The quality of the ranking: mean average precision on the CACM collection."""

import re
import statistics
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..harness import Bench

# What Anserini publishes for BM25 with these parameters.
PUBLISHED_MAP = 0.3123
K1 = 0.9
B = 0.4
DEPTH = 1000


def documents(folder: Path) -> Iterator[tuple[str, str]]:
    with tarfile.open(folder / "cacm.tar.gz") as archive:
        for member in archive:
            if page := archive.extractfile(member):
                yield (Path(member.name).stem,
                       re.sub(r"</?(html|pre)>", " ", page.read().decode()))


def topics(folder: Path) -> dict[str, str]:
    """Plain words, without the characters that a query takes for operators."""
    found = re.findall(r"<DOCNO>\s*(\d+)\s*</DOCNO>(.*?)</DOC>",
                       (folder / "topics.cacm.txt").read_text(), re.DOTALL)
    return {number: re.sub(r'[-+"*]', " ", text) for number, text in found}


def judgments(folder: Path) -> dict[str, set[str]]:
    """Ids that lack their leading zeros match nothing, as in the published run."""
    relevant = defaultdict(set)
    for line in (folder / "qrels.cacm.txt").read_text().splitlines():
        topic, _, document, grade = line.split()
        if int(grade) > 0:
            relevant[topic].add(document)
    return relevant


def average_precision(ranking: list[str], relevant: set[str]) -> float:
    ranks = [rank for rank, doc in enumerate(ranking, 1) if doc in relevant]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(relevant)


def run(bench: Bench) -> None:
    db, folder = bench.db, bench.folder
    print(f"\nCACM, english_stem, k1 = {K1}, b = {B}", flush=True)
    if not folder or not (folder / "cacm.tar.gz").is_file():
        bench.note("skipped", "DATA must name a folder with cacm.tar.gz")
        return

    db.execute("CREATE TABLE cacm (name text PRIMARY KEY, body text)")
    db.insert("cacm", documents(folder))
    db.execute("SELECT word_index('cacm', 'body', dictionary => 'english_stem')")

    def ranking(text: str) -> list[str]:
        return [doc for doc, in db.rows(
            "SELECT doc FROM cacm_search(%s, %s, k1 => %s, b => %s)",
            text, DEPTH, K1, B)]

    texts = topics(folder)
    precisions = [average_precision(ranking(texts[topic]), relevant)
                  for topic, relevant in judgments(folder).items()]
    bench.at_least(f"MAP over {len(precisions)} judged topics",
                   100 * statistics.mean(precisions), 100 * PUBLISHED_MAP, "%")
    db.execute("DROP TABLE cacm")
