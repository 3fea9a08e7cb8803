"""Reading files into batches of events, with an account of every record."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.events import Batch, Login, Source
from tocsin.formats import kdd
from tocsin.formats.files import Chunk, LogFile
from tocsin.formats.outcomes import Ignored, Skip
from tocsin.formats.reader import Reader, Reading
from tocsin.formats.sshd import last_stamp
from tocsin.formats.wall_clock import DAY, WallClock
from tocsin.methods.attempts import LINES, find_echoes

KDD_LINES = 5
# Lines of a syslog file may be this much newer than its last one.
DISORDER_SECONDS = 31 * DAY
CONNECTION_SETS = 4096

Item = TypeVar("Item")

_ECHO = Ignored("another line of an attempt that has been counted")


@dataclass(frozen=True)
class FileBatch:
    file: LogFile
    batches: dict[str, Batch]
    skips: list[tuple[int, Skip]]
    """Each with its line."""
    clamped: int
    has_header: bool
    records: list[bytes]
    positions: dict[str, NDArray[np.int64]]
    """Of each event's record among `records`."""

    @property
    def accepted(self) -> int:
        return sum(map(len, self.batches.values()))

    def in_order(self, items: Sequence[Sequence[Item]]) -> Sequence[Item]:
        """From an item for each event of each of the batches, one list in the file's order."""
        if len(items) < 2:
            return items[0] if items else ()
        indexes = np.concatenate([batch.events["index"] for batch in self.batches.values()])
        order = np.lexsort([indexes, np.concatenate(list(self.positions.values()))])
        return list(map(list(chain(*items)).__getitem__, order.tolist()))


def _read_kdd(records: list[bytes]) -> Reading:
    rows, skips = kdd.read(records)
    return Reading({kdd.NAME: Batch(rows)} if len(rows) else {}, skips, headers=[], clamped=0)


def _latest(file: LogFile, first: Chunk, settings: InputSettings) -> Callable[[], float]:
    """A file whose lines state no year is dated from its end, so that one that crosses New Year stays in order."""
    clock = WallClock(settings.timezone, time.time)
    if last_stamp(first.records[:100], clock) is None or (end := last_stamp(file.tail(), clock)) is None:
        return time.time
    latest = min(end + DISORDER_SECONDS, time.time())
    return lambda: latest


def _reading(file: LogFile, title: str, first: Chunk, settings: InputSettings) -> Callable[[list[bytes]], Reading]:
    """A file that begins with KDD records holds nothing else."""
    if settings.format == kdd.NAME or (not settings.format and any(map(kdd.is_kdd, first.records[:KDD_LINES]))):
        return _read_kdd
    return Reader(settings, latest=_latest(file, first, settings), title=title).read


def _drop_echoes(reading: Reading, connections: NDArray[np.void]) -> None:
    """A file is in order, so its lines can be merged at once. From Kafka they are merged after routing."""
    batch = reading.batches.get(Login.stream)
    if batch is None or not batch.events["line"].any():
        return
    echoes = find_echoes(connections, batch.events)
    batch.events["line"] = 0
    stamps = batch.events[echoes][["offset", "index"]].tolist()
    reading.skips += [Skip(position, index, _ECHO, None) for position, index in stamps]
    reading.skips.sort(key=lambda skip: skip.position)
    reading.batches[Login.stream] = batch[~echoes]


def _titles(files: Sequence[LogFile]) -> list[str]:
    """Their bare names, or the ends of their paths where those would be the same."""
    names = [Path(file.name.removesuffix(".gz")).stem for file in files]
    counts = Counter(names)
    return [name if counts[name] == 1 else file.name[-100:] for name, file in zip(names, files, strict=True)]


def read_files(files: Sequence[LogFile], settings: InputSettings) -> Iterator[FileBatch]:
    sources = {number: Source(file.name) for number, file in enumerate(files)}
    titles = _titles(files)
    connections = np.zeros(CONNECTION_SETS, LINES)
    if settings.format != kdd.NAME:
        Reader(settings)  # Bad settings are refused even for an empty file.
    for number, file in enumerate(files):
        read = None
        for chunk in file.chunks():
            read = read or _reading(file, titles[number], chunk, settings)
            reading = read(chunk.records)
            _drop_echoes(reading, connections)
            batches = {name: replace(batch, sources=sources) for name, batch in reading.batches.items() if len(batch)}
            positions = {name: batch.events["offset"].copy() for name, batch in batches.items()}
            for name, batch in batches.items():
                batch.events["source"], batch.events["offset"] = number, chunk.lines[positions[name]]
            lines = chunk.lines[[skip.position for skip in reading.skips]].tolist()
            skips = list(zip(lines, reading.skips, strict=True))
            yield FileBatch(file, batches, skips, reading.clamped, bool(reading.headers), chunk.records, positions)
