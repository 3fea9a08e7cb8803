"""Cutting a log file into records, in constant memory."""

import gzip
import io
import re
import select
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tocsin.errors import TocsinError
from tocsin.formats.parts import is_hl7, size_limit

CHUNK_BYTES, TAIL_BYTES = 1 << 20, 1 << 16

# An array of objects, or an object whose first line does not finish it.
_DOCUMENT = re.compile(rb'\s*(\[\s*[{\]]|\{[ \t\r]*\n\s*"|\{[^\n]*[,{\[]\r?\n[ \t]+["{])')
_NOT_READ = {
    b"PK\x03\x04": "a zip archive or a workbook; extract it, or save it as CSV",
    b"BZh": "bzip2; decompress it first",
    b"\xfd7zXZ": "xz; decompress it first",
    b"\x28\xb5\x2f\xfd": "zstd; decompress it first",
    b"PAR1": "Parquet; export it as text",
    b"\xd4\xc3\xb2\xa1": "a packet capture; make a conn.log of it with `zeek -r`",
    b"\x0a\x0d\x0d\x0a": "a packet capture; make a conn.log of it with `zeek -r`",
    b"\xff\xfe": "UTF-16; save it as UTF-8",
    b"\xfe\xff": "UTF-16; save it as UTF-8",
}


@dataclass(frozen=True)
class Chunk:
    records: list[bytes]
    lines: NDArray[np.int64]
    """The line on which each record starts."""


def _has_more(pipe: io.BufferedReader) -> bool:
    """A pipe that has run dry is being written live, so its records should not wait for a full chunk."""
    return sys.platform != "win32" and bool(select.select([pipe], [], [], 0.05)[0])


class LogFile:
    """A plain or gzip file, or standard input for `-`."""

    def __init__(self, path: Path, max_record_bytes: int) -> None:
        self._path = None if str(path) == "-" else path
        self._limit = max_record_bytes
        self.name = str(path) if self._path else "standard input"
        self.position = 0
        """Bytes of the file read so far, if it has a size."""
        self.damage: str | None = None
        """Why the file could not be read to its end. What came before the damage is still given."""
        try:
            self.size = path.stat().st_size if self._path and not path.is_fifo() else None
        except OSError as error:
            raise TocsinError(f"cannot read {path}: {error.strerror}") from None
        if self._path and path.is_dir():
            raise TocsinError(f"{path} is a folder; name the files in it")

    def chunks(self) -> Iterator[Chunk]:
        """A record over the limit comes cut short, but still over it, for the reader to reject."""
        blocks = self._blocks()
        first = b""
        while first.count(b"\n") < 2 and len(first) < 4096 and (block := next(blocks, b"")):
            first += block
        for magic, advice in _NOT_READ.items():
            if first.startswith(magic):
                self.damage = f"{self.name} is {advice}"
                return iter(())
        first = first.removeprefix(b"\xef\xbb\xbf")
        if is_hl7(first):
            return self._messages(self._lines(chain([first], blocks)))
        cut = self._documents if _DOCUMENT.match(first) else self._lines
        return cut(chain([first], blocks))

    def tail(self) -> list[bytes]:
        """Its last lines, or none for a pipe. A gzip file has to be read through for them."""
        if not (self._path and self.size):
            return []
        with self._path.open("rb") as file:
            if not file.peek(1).startswith(b"\x1f"):
                file.seek(max(self.size - TAIL_BYTES, 0))
                return file.read().splitlines()
        blocks = deque(LogFile(self._path, self._limit)._blocks(), maxlen=2)
        return b"".join(blocks)[-TAIL_BYTES:].splitlines()

    def _blocks(self) -> Iterator[bytes]:
        pieces: list[bytes] = []
        size = 0
        try:
            with ExitStack() as stack:
                raw = stack.enter_context(self._path.open("rb")) if self._path else sys.stdin.buffer
                assert isinstance(raw, io.BufferedReader)
                stream = gzip.GzipFile(fileobj=raw) if raw.peek(1).startswith(b"\x1f") else raw
                # read1 keeps what precedes any damage, but gives little at a time.
                while piece := stream.read1(CHUNK_BYTES):
                    pieces.append(piece)
                    size += len(piece)
                    if size >= CHUNK_BYTES or not (self.size or _has_more(raw)):
                        self.position = raw.tell() if self.size else 0
                        yield b"".join(pieces)
                        pieces, size = [], 0
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.damage = f"{self.name} is a damaged gzip file: {error}"
        except OSError as error:
            self.damage = f"cannot read {self.name}: {error.strerror}"
        self.position = self.size or 0
        yield b"".join(pieces)

    def _lines(self, blocks: Iterator[bytes]) -> Iterator[Chunk]:
        rest, line, after_return = b"", 1, False
        for block in blocks:
            if after_return:
                block = block.removeprefix(b"\n")
            after_return = block.endswith(b"\r")
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            records = block.split(b"\n")
            records[0] = rest + records[0]
            rest = records.pop()
            rest = rest[: size_limit(rest, self._limit) + 1]
            if records:
                yield Chunk(records, np.arange(line, line + len(records)))
                line += len(records)
        if rest:
            yield Chunk([rest], np.array([line]))

    def _messages(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """An HL7 message has a line for each segment."""
        message, start = bytearray(), 1
        for chunk in chunks:
            records, lines = [], []
            for segment, line in zip(chunk.records, chunk.lines.tolist(), strict=True):
                if is_hl7(segment) and message.strip():
                    records.append(bytes(message))
                    lines.append(start)
                    message, start = bytearray(), line
                if len(message) <= self._limit:
                    message += segment + b"\r"
            if records:
                yield Chunk(records, np.array(lines))
        yield Chunk([bytes(message)], np.array([start]))

    def _documents(self, blocks: Iterator[bytes]) -> Iterator[Chunk]:
        from tocsin.formats.documents import find_records  # Loads numba, which files of lines do not need.

        spans = np.empty((8192, 3), np.int64)
        rest, line = b"", 1
        for block in blocks:
            rest += block
            count = len(spans)
            while count == len(spans):
                count, done = find_records(np.frombuffer(rest, np.uint8), spans)
                if count:
                    records = [rest[start:end] for start, end, _ in spans[:count].tolist()]
                    yield Chunk(records, spans[:count, 2] + line)
                line += rest.count(b"\n", 0, done)
                rest = rest[done:]
            if len(rest) > size_limit(rest, self._limit):
                # What follows is cut into whatever objects it holds, so each is still read or rejected.
                yield Chunk([rest], np.array([line]))
                rest, line = b"", line + rest.count(b"\n")
        if rest.strip():
            yield Chunk([rest], np.array([line]))
