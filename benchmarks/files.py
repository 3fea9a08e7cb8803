"""`tocsin scan` against a bare decode of the same file."""

import sys
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.corpus import Corpus
from benchmarks.measure import Cost, run

SMALL, ROUNDS = 1000, 5


def _head(path: Path) -> Path:
    small = path.with_stem("small")
    with path.open("rb") as file:
        small.write_bytes(b"".join(islice(file, SMALL)))
    return small


def measure(corpus: Corpus) -> dict[str, float]:
    scan = [sys.executable, "-m", "tocsin", "scan"]
    contenders = {
        "bare msgspec decode": ([sys.executable, "-m", "benchmarks.floor", "flows", "file"], corpus.json),
        "tocsin scan, JSON": (scan, corpus.json),
        "tocsin scan, TSV": (scan, corpus.tsv),
    }
    run([*scan, corpus.json])  # Compiles, and warms the page cache.
    rounds = [
        {name: (run([*command, path]), run([*command, _head(path)])) for name, (command, path) in contenders.items()}
        for _ in range(ROUNDS)
    ]
    costs = {
        name: Cost(
            corpus.flows,
            median(r[name][0].cpu for r in rounds),
            SMALL,
            median(r[name][1].cpu for r in rounds),
        )
        for name in contenders
    }
    floor, as_json, as_tsv = costs.values()
    for name, cost in costs.items():
        print(cost.row(name, floor))
    small_seconds = median(r["tocsin scan, JSON"][1].wall for r in rounds)
    print(f"a file of {SMALL} flows takes {small_seconds:.2f} s")
    return {
        "scan_ratio": as_json.net / floor.net,
        "scan_ratio_with_start_up": as_json.gross / floor.gross,
        "tsv_ratio": as_tsv.net / as_json.net,
        "small_scan_seconds": small_seconds,
    }
