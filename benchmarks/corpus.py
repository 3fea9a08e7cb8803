"""The flows that every contender reads, as Zeek JSON and as Zeek TSV."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

from tocsin.training.simulation import office_log

START = 1_700_000_000
COLUMNS: dict[str, Any] = {
    "ts": float, "uid": str, "id.orig_h": str, "id.orig_p": int, "id.resp_h": str, "id.resp_p": int,
    "proto": str, "service": str, "duration": float, "orig_bytes": int, "resp_bytes": int, "conn_state": str,
    "local_orig": "T".__eq__, "local_resp": "T".__eq__, "missed_bytes": int, "history": str,
    "orig_pkts": int, "orig_ip_bytes": int, "resp_pkts": int, "resp_ip_bytes": int, "tunnel_parents": str,
}  # fmt: skip

Record = dict[str, Any]


@dataclass(frozen=True)
class Corpus:
    json: Path
    tsv: Path
    flows: int
    description: str

    def lines(self, limit: int | None = None) -> Iterator[bytes]:
        with self.json.open("rb") as file:
            yield from (line.rstrip() for line in islice(file, limit))


def _zeek_records(path: Path) -> Iterator[Record]:
    names: list[str] = []
    for line in gzip.decompress(path.read_bytes()).decode().splitlines():
        cells = re.split(r"\t|\||   ", line)
        if line.startswith("{"):
            yield {name.replace("id_", "id."): value for name, value in json.loads(line).items()}
        elif cells[0] in ("#fields", "ts"):
            names = cells[1:] if cells[0] == "#fields" else cells
        elif not line.startswith("#"):
            pairs = zip(names, cells, strict=False)
            yield {
                name: COLUMNS[name](cell) for name, cell in pairs if name in COLUMNS and cell not in ("-", "(empty)")
            }


def _moved(address: str, copy: int) -> str:
    """Each copy of the captures has addresses of its own, so that repetition warms no cache."""
    if ":" in address:
        return address
    first, second, third, fourth = address.split(".")
    return f"{first}.{second}.{(int(third) + 17 * copy) % 256}.{fourth}"


def _end_to_end(captures: list[list[Record]]) -> Iterator[Record]:
    clock = START
    for copy in count():
        for records in captures:
            times = [record["ts"] for record in records]
            shift = clock - min(times)
            clock = max(times) + shift
            for record in records:
                moved = {name: _moved(record[name], copy) for name in ("id.orig_h", "id.resp_h")}
                yield record | moved | {"ts": round(record["ts"] + shift, 6)}


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "T" if value else "F"
    return f"{value:.6f}" if isinstance(value, float) else "-" if value in (None, []) else str(value)


def build(data: Path | None, flows: int, folder: Path) -> Corpus:
    if data:
        captures = [list(_zeek_records(path)) for path in sorted(data.glob("network/*/*.conn.*"))]
        description = f"{sum(map(len, captures)):,} real flows of {len(captures)} Zeek captures"
    else:
        captures = [list(map(json.loads, office_log(START, hosts=200)))]
        description = f"{len(captures[0]):,} SIMULATED flows (TOCSIN_DATA is not set)"
    corpus = Corpus(folder / "conn.json", folder / "conn.tsv", flows, f"{description}, repeated up to {flows:,}")
    with corpus.json.open("wb") as as_json, corpus.tsv.open("w") as as_tsv:
        print("#fields", *COLUMNS, sep="\t", file=as_tsv)
        for record in islice(_end_to_end(captures), flows):
            as_json.write(msgspec.json.encode({name: record[name] for name in COLUMNS if name in record}) + b"\n")
            as_tsv.write("\t".join(_cell(record.get(name)) for name in COLUMNS) + "\n")
    return corpus
