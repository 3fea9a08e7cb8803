"""Turning the records of one file or topic into events, whatever their format."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from tocsin.config import InputSettings
from tocsin.errors import TocsinError
from tocsin.events import Rows
from tocsin.formats import envelopes, kdd, limits
from tocsin.formats.aws_vpc import AwsVpc
from tocsin.formats.mapped import Mapped
from tocsin.formats.native import Native
from tocsin.formats.outcomes import Ignored, NoRecord, Rejected, Skip, Skipped, shown
from tocsin.formats.rows import pack, packable
from tocsin.formats.shapes import Decode, Format, Shape
from tocsin.formats.suricata import Suricata
from tocsin.formats.tables import Header, Layout, Tables
from tocsin.formats.zeek import Zeek

MAX_ENVELOPES = 3
MAX_SKIPPED_PARTS = 1000

_BOM = b"\xef\xbb\xbf"
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass
class Reading:
    """What became of a batch. Each record, or each part of one that holds several, is counted once."""

    events: Rows
    """Their `offset` is the position of their record in the batch."""
    skips: list[Skip]
    headers: list[tuple[int, Header]]
    clamped: int


@dataclass
class _Progress:
    """A batch that is being read."""

    flows: list[Any] = field(default_factory=list)
    indexes: dict[int, list[int]] = field(default_factory=dict)
    """For each record read the careful way, which of its parts gave flows."""
    skips: list[Skip] = field(default_factory=list)
    headers: list[tuple[int, Header]] = field(default_factory=list)


def formats(settings: InputSettings) -> list[Format]:
    known = [
        *(Mapped(*mapping) for mapping in settings.mappings.items()),
        Zeek(),
        Suricata(),
        AwsVpc(),
        Native(),
    ]
    chosen = [family for family in known if settings.format in (None, family.name)]
    if not chosen:
        names = ", ".join(family.name for family in known)
        raise TocsinError(f"there is no format {settings.format!r}; choose from {names}")
    return chosen


class Reader:
    """Reads a record carefully, then tries that record's fast decoder on those that follow.

    A fast decoder accepts only what the careful way would read in the same way, so the result does not
    depend on how records are batched.
    """

    def __init__(self, settings: InputSettings, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._clock = clock
        self._formats = formats(settings)
        self._tables = Tables(self._formats, settings.columns)
        self._fast: Decode | None = None
        self._fast_layout: Layout | None = None

    def learn(self, header: Header) -> None:
        """Take a header that was read elsewhere, or before a restart."""
        self._tables.learn(header)
        self._fast = None

    def read(self, records: Sequence[bytes | None], sender: Callable[[int], str] = lambda position: "") -> Reading:
        """Never raises for a bad record. `sender` tells apart writers that have different headers."""
        progress = self._decode(records, sender)
        counts = np.ones(len(records), np.intp)
        counts[list(progress.indexes)] = [len(indexes) for indexes in progress.indexes.values()]
        positions = np.repeat(np.arange(len(records)), counts)
        try:
            events = pack(progress.flows)
        except ValueError:
            # A fast decoder checks types, but leaves texts such as addresses to be checked here.
            sound = np.fromiter(map(packable, progress.flows), bool, len(positions))
            events = pack([flow for flow, keep in zip(progress.flows, sound, strict=True) if keep])
            for position in positions[~sound].tolist():
                progress.skips.append(self._explain(records[position], position, sender(position)))
            progress.skips.sort(key=lambda skip: skip.position)
            positions = positions[sound]
        events["offset"] = positions
        for position, indexes in progress.indexes.items():
            if any(indexes):
                events["index"][np.searchsorted(positions, position) :][: len(indexes)] = indexes
        now = self._clock()
        future = events["time"] > now + self._settings.max_future_seconds
        events["time"][future] = now
        return Reading(events, progress.skips, progress.headers, int(future.sum()))

    def _decode(self, records: Sequence[bytes | None], sender: Callable[[int], str]) -> _Progress:
        progress = _Progress()
        screened = limits.screen(records, self._settings.max_record_bytes)
        as_arrays: dict[Layout, list[bytes]] = {}
        position = 0
        while position < len(records):
            if self._fast:
                inputs = screened
                if layout := self._fast_layout:
                    if layout not in as_arrays:
                        as_arrays[layout] = layout.as_arrays(screened)
                    inputs = as_arrays[layout]
                before = len(progress.flows)
                with suppress(Exception):  # What came before stays in the list.
                    rest = map(inputs.__getitem__, range(position, len(inputs))) if position else inputs
                    progress.flows.extend(map(self._fast, rest))
                position += len(progress.flows) - before
            if position < len(records):
                self._read_carefully(records[position], position, sender(position), progress)
                position += 1
        return progress

    def _read_carefully(self, record: bytes | None, position: int, sender: str, progress: _Progress) -> None:
        indexes = progress.indexes[position] = []
        try:
            parts = list(_parts(limits.check(record, self._settings.max_record_bytes)))
        except Rejected as fault:
            progress.skips.append(Skip(position, 0, fault.with_traceback(None), record))
            return
        for index, part in enumerate(parts):
            if index - len(indexes) == MAX_SKIPPED_PARTS:
                too_many = Rejected(f"{MAX_SKIPPED_PARTS} parts of the record gave no event, so the rest was not read")
                progress.skips.append(Skip(position, index, too_many, record))
                break
            try:
                progress.flows.append(self._read_guarded(part, sender))
                indexes.append(index)
            except Skipped as cause:
                cause.__context__ = None
                kept = part if len(parts) > 1 else record
                progress.skips.append(Skip(position, index, cause.with_traceback(None), kept))
        if self._tables.new_headers:
            progress.headers += [(position, header) for header in self._tables.new_headers]
            self._tables.new_headers.clear()
            self._fast = None

    def _explain(self, record: bytes | None, position: int, sender: str) -> Skip:
        again = _Progress()
        self._read_carefully(record, position, sender, again)
        cause = Rejected("an address, protocol, state or time is not valid")
        return again.skips[0] if again.skips else Skip(position, 0, cause, record)

    def _read_guarded(self, part: bytes, sender: str) -> Any:
        """A record that trips up a reader would otherwise stop its partition at every restart."""
        try:
            return self._read_part(part, sender, ())
        except Skipped:
            raise
        except Exception as error:  # noqa: BLE001
            raise Rejected(f"the reader failed on it ({type(error).__name__}); please report this") from None

    def _read_part(self, part: bytes, sender: str, wrappers: tuple[str, ...]) -> Any:
        if part.lstrip()[:1] == b"{":
            try:
                document = msgspec.json.decode(part)
            except (msgspec.DecodeError, RecursionError) as error:
                if not self._tables.known_layout(part.decode(), sender):  # A cell may begin with a brace.
                    raise Rejected(_json_fault(part, error)) from None
            else:
                return self._read_document(document, sender, wrappers, ())
        line = part.decode().strip("\r\n")
        if not line.strip('\t,;|" \x1a'):
            raise NoRecord("a blank line")
        if kdd.is_kdd(part):
            raise Ignored("a KDD record has no time or address; `tocsin scan` classifies a file of them")
        layout = self._tables.find(line, sender)
        if layout.shape is None and (flow := self._tables.flow_despite(layout, line, self._settings.timezone)):
            return flow
        flow = layout.read(line, self._settings.timezone)
        if layout.decoder and self._tables.is_sole(layout):
            if not wrappers:
                self._fast, self._fast_layout = layout.decoder, layout
            else:
                self._use(layout.line_decoder, wrappers)
        return flow

    def _read_document(
        self, document: dict[str, Any], sender: str, wrappers: tuple[str, ...], path: tuple[str, ...]
    ) -> Any:
        """`wrappers` are the keys of envelopes that held it as text, and `path` of those that nest it."""
        if shape := self._recognise(document):
            flow = shape.read_json(document, self._settings.timezone)
            for key in reversed(path):
                shape = envelopes.nested(key, shape)
            self._use(shape.json_decoder, wrappers)
            return flow
        envelope = envelopes.open_envelope(document)
        if envelope is None or len(wrappers) + len(path) >= MAX_ENVELOPES:
            raise Rejected(
                f"a JSON object with the keys {shown(list(document))} is in none of the formats "
                f"{', '.join(family.name for family in self._formats)}; describe it in input.mappings"
            )
        sender += envelope.sender
        if isinstance(envelope.payload, dict):
            return self._read_document(envelope.payload, sender, wrappers, (*path, envelope.key))
        return self._read_part(limits.shallow(envelope.payload.encode()), sender, (*wrappers, *path, envelope.key))

    def _recognise(self, document: dict[str, Any]) -> Shape | None:
        return next(filter(None, (family.recognise(document) for family in self._formats)), None)

    def _use(self, decode: Decode, wrappers: tuple[str, ...]) -> None:
        for key in reversed(wrappers):
            decode = envelopes.unwrapping(key, decode)
        self._fast, self._fast_layout = decode, None


def _parts(record: bytes) -> Iterator[bytes]:
    """A record is one line or JSON object, a JSON array of them, or several lines."""
    record = record.removeprefix(_BOM)
    text = record.strip()
    if text[:1] == b"[":
        with suppress(msgspec.DecodeError):
            yield from list(map(bytes, _decode_array(text))) or [b""]
            return
    if b"\n" in text and not (text[:1] == b"{" and not text.partition(b"\n")[0].rstrip().endswith(b"}")):
        yield from record.strip(b"\r\n").splitlines()
    else:
        yield record


def _json_fault(part: bytes, error: Exception) -> str:
    hint = "; JSON has no NaN or Infinity" if b"NaN" in part or b"Infinity" in part else ""
    return f"the JSON is broken ({str(error).removeprefix('JSON is malformed: ')}){hint}"
