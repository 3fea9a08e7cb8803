"""Reading files into batches of events, with an account of every record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tocsin.config import InputSettings
from tocsin.events import Batch, Source
from tocsin.formats.files import LogFile
from tocsin.formats.outcomes import Skip
from tocsin.formats.reader import Reader


@dataclass(frozen=True)
class FileBatch:
    file: LogFile
    batch: Batch
    skips: list[tuple[int, Skip]]
    """Each with its line."""
    clamped: int
    has_header: bool


def read_files(files: Sequence[LogFile], settings: InputSettings) -> Iterator[FileBatch]:
    sources = {number: Source(file.name) for number, file in enumerate(files)}
    for number, file in enumerate(files):
        reader = Reader(settings)
        for chunk in file.chunks():
            reading = reader.read(chunk.records)
            reading.events["source"] = number
            reading.events["offset"] = chunk.lines[reading.events["offset"]]
            skips = [(int(chunk.lines[skip.position]), skip) for skip in reading.skips]
            yield FileBatch(
                file, Batch(reading.events, sources), skips, reading.clamped, bool(reading.headers)
            )
