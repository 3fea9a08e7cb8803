"""Reading files into batches of events, with an account of every record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.events import Batch, Source
from tocsin.formats import kdd
from tocsin.formats.files import Chunk, LogFile
from tocsin.formats.outcomes import Skip
from tocsin.formats.reader import Reader, Reading

KDD_LINES = 5


@dataclass(frozen=True)
class FileBatch:
    file: LogFile
    batch: Batch
    skips: list[tuple[int, Skip]]
    """Each with its line."""
    clamped: int
    has_header: bool
    records: list[bytes]
    positions: NDArray[np.int64]
    """Of each event's record among `records`."""


def _is_kdd(chunk: Chunk, settings: InputSettings) -> bool:
    return not settings.format and any(map(kdd.is_kdd, chunk.records[:KDD_LINES]))


def _read_kdd(records: list[bytes]) -> Reading:
    return Reading(*kdd.read(records), headers=[], clamped=0)


def read_files(files: Sequence[LogFile], settings: InputSettings) -> Iterator[FileBatch]:
    """A file holds flows, or, if it begins with one, KDD records."""
    sources = {number: Source(file.name) for number, file in enumerate(files)}
    for number, file in enumerate(files):
        reader, read = None if settings.format == kdd.NAME else Reader(settings), None
        for chunk in file.chunks():
            read = read or (reader.read if reader and not _is_kdd(chunk, settings) else _read_kdd)
            reading = read(chunk.records)
            reading.events["source"], positions = number, reading.events["offset"].copy()
            reading.events["offset"] = chunk.lines[positions]
            skips = [(int(chunk.lines[skip.position]), skip) for skip in reading.skips]
            yield FileBatch(
                file,
                Batch(reading.events, sources),
                skips,
                reading.clamped,
                bool(reading.headers),
                chunk.records,
                positions,
            )
