"""Turning the records of one file or topic into events, whatever their format."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.config import InputSettings
from tocsin.events import Batch
from tocsin.formats import catalogue, envelopes, kdd, limits, parcels, parts
from tocsin.formats.outcomes import Ignored, NoRecord, Rejected, Skip, Skipped, Unrecognised, shown
from tocsin.formats.shapes import Decode, Several, Shape
from tocsin.formats.tables import Header, Layout, Tables

MAX_ENVELOPES = 3
MAX_SKIPPED_PARTS = 1000
# A topic may mix formats, so the latest few fast decoders are kept.
FAST_DECODERS = 4


@dataclass
class Reading:
    """What became of a batch. Each record, or each part of one that holds several, is counted once."""

    batches: dict[str, Batch]
    """By stream. An event's `offset` is the position of its record in the batch."""
    skips: list[Skip]
    headers: list[tuple[int, Header]]
    clamped: int

    @property
    def accepted(self) -> int:
        return sum(map(len, self.batches.values()))


@dataclass
class _Progress:
    """A batch that is being read."""

    events: list[Any] = field(default_factory=list)
    streams: set[str] = field(default_factory=set)
    indexes: dict[int, Sequence[int]] = field(default_factory=dict)
    """For each record that may not have given exactly one event, which of its parts gave one."""
    skips: list[Skip] = field(default_factory=list)
    headers: list[tuple[int, Header]] = field(default_factory=list)


class _Fast(NamedTuple):
    decode: Decode
    layout: Layout | None = None
    """If it reads what this makes of a row, instead of the record itself."""


class Reader:
    """Reads a record carefully, then tries that record's fast decoder on those that follow.

    A fast decoder accepts or ignores only what the careful way would, so the result does not depend on how
    records are batched.
    """

    def __init__(
        self,
        settings: InputSettings,
        clock: Callable[[], float] = time.time,
        latest: Callable[[], float] | None = None,
        title: str | None = None,
    ) -> None:
        """A file's `title` names the patient of a recording that names none."""
        self._settings = settings
        self._clock = clock
        self._formats = catalogue.formats(settings, latest or clock, title)
        self._packers = catalogue.packers(settings)
        self._tables = Tables(self._formats, settings.columns)
        self._fast: list[_Fast] = []

    def learn(self, header: Header) -> None:
        """Take a header that was read elsewhere, or before a restart."""
        self._tables.learn(header)
        self._fast = []

    def read(self, records: Sequence[bytes | None], sender: Callable[[int], str] = lambda position: "") -> Reading:
        """Never raises for a bad record. `sender` tells apart writers that have different headers."""
        progress = self._decode(records, sender)
        stamps = _stamps(progress.indexes, len(records))
        reading, now = Reading({}, progress.skips, progress.headers, 0), self._clock()
        for stream in sorted(progress.streams):
            events, own = progress.events, stamps
            if len(progress.streams) > 1:
                chosen = [event.stream == stream for event in events]
                events, own = list(compress(events, chosen)), stamps[:, chosen]
            try:
                batch = self._packers[stream].pack(events)
            except ValueError:
                # A fast decoder checks types, but leaves texts such as addresses to be checked here.
                sound = np.fromiter(map(self._is_sound, events), bool, len(events))
                batch = self._packers[stream].pack(list(compress(events, sound)))
                reading.skips += self._explain(records, own[:, ~sound], sender)
                reading.skips.sort(key=lambda skip: (skip.position, skip.index))
                own = own[:, sound]
            batch.events["offset"], batch.events["index"] = own
            future = batch.events["time"] > now + self._settings.max_future_seconds
            batch.events["time"][future] = now
            reading.clamped += int(future.sum())
            if len(batch):
                reading.batches[stream] = batch
        return reading

    def _decode(self, records: Sequence[bytes | None], sender: Callable[[int], str]) -> _Progress:
        progress = _Progress()
        inputs: dict[Layout | None, Sequence[bytes]] = {None: limits.screen(records, self._settings.max_record_bytes)}
        position = 0
        while position < len(records):
            start = position
            for decode, layout in self._fast:
                if layout and layout not in inputs:
                    inputs[layout] = layout.as_arrays(inputs[None])
                if (position := _read_quickly(decode, inputs[layout], start, progress)) > start:
                    break
            else:
                self._read_carefully(records[position], position, sender(position), progress)
                position += 1
        return progress

    def _read_carefully(self, record: bytes | None, position: int, sender: str, progress: _Progress) -> None:
        indexes: list[int] = []
        progress.indexes[position] = indexes
        try:
            if record and parcels.is_parcel(record):
                self._take_parcel(parcels.unwrap(record), position, progress)
                return
            pieces = parts.split(limits.check(record, self._settings.max_record_bytes))
        except Rejected as fault:
            progress.skips.append(Skip(position, 0, fault.with_traceback(None), record))
            return
        at = skipped = faults = 0
        while at < len(pieces):
            if len(pieces) > 1 and self._fast and not self._fast[0].layout:
                before, ignored = len(progress.events), None
                try:
                    _run(self._fast[0].decode, pieces, at, progress)
                except Ignored as cause:
                    ignored = cause.with_traceback(None)
                count = len(progress.events) - before
                indexes += range(len(indexes) + skipped, len(indexes) + skipped + count)
                if (at := at + count) == len(pieces):
                    break
                if ignored:
                    progress.skips.append(Skip(position, len(indexes) + skipped, ignored, None))
                    at, skipped = at + 1, skipped + 1
                    continue
            index = len(indexes) + skipped
            if faults == MAX_SKIPPED_PARTS:
                too_many = Rejected(
                    f"{MAX_SKIPPED_PARTS} parts of the record were bad or blank, so the rest was not read"
                )
                progress.skips.append(Skip(position, index, too_many, record))
                break
            try:
                events = self._read_guarded(pieces[at], sender)
                progress.events += events
                progress.streams.add(events[0].stream)
                indexes += range(index, index + len(events))
            except Skipped as cause:
                cause.__context__ = None
                kept = pieces[at] if len(pieces) > 1 else record
                progress.skips.append(Skip(position, index, cause.with_traceback(None), kept))
                skipped += 1
                faults += isinstance(cause, Rejected | NoRecord)
            if self._tables.new_headers:
                progress.headers += [(position, header) for header in self._tables.new_headers]
                self._tables.new_headers.clear()
                self._fast = []
            at += 1

    def _take_parcel(self, events: list[Any], position: int, progress: _Progress) -> None:
        kinds: set[Any] = set(map(type, events))
        streams = {kind.stream for kind in kinds}
        progress.indexes[position] = range(len(events))
        if unread := streams - self._packers.keys():
            cause = Ignored(f"no detector reads {' or '.join(sorted(unread))}")
            progress.skips += [Skip(position, at, cause, None) for at, one in enumerate(events) if one.stream in unread]
            progress.indexes[position] = kept = [at for at, one in enumerate(events) if one.stream not in unread]
            events = [events[at] for at in kept]
        progress.events += events
        progress.streams |= streams - unread

    def _is_sound(self, event: Any) -> bool:
        try:
            self._packers[event.stream].check(event)
        except Rejected:
            return False
        return True

    def _explain(
        self, records: Sequence[bytes | None], stamps: NDArray[np.int64], sender: Callable[[int], str]
    ) -> list[Skip]:
        """Read the parts at these positions and indexes again, the careful way."""
        skips, split = [], {}
        for position, index in stamps.T.tolist():
            if position not in split:
                split = {position: parts.split(records[position] or b"")}
            pieces = split[position]
            cause: Skipped = Rejected("an address, a time or a word in it is not valid")
            try:
                self._read_guarded(piece := pieces[min(index, len(pieces) - 1)], sender(position))
            except Rejected as fault:
                cause = fault.with_traceback(None)
            except Ignored:
                pass
            skips.append(Skip(position, index, cause, piece if len(pieces) > 1 else records[position]))
        return skips

    def _read_guarded(self, part: bytes, sender: str) -> list[Any]:
        """A record that trips up a reader would otherwise stop its partition at every restart."""
        try:
            events = [self._read_part(part, sender, ())]
        except Several as several:
            events = several.events
        except Skipped:
            raise
        except Exception as error:  # noqa: BLE001
            raise Rejected(f"the reader failed on it ({type(error).__name__}); please report this") from None
        for event in events:
            self._packers[event.stream].check(event)
        return events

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
        for family in self._formats:
            if decode := family.line_decoder(line):
                self._use(decode, wrappers)
                return decode(line.encode())
        return self._read_row(line, sender, wrappers)

    def _read_row(self, line: str, sender: str, wrappers: tuple[str, ...]) -> Any:
        layout = self._tables.find(line, sender)
        if layout.shape is None and (flow := self._tables.flow_despite(layout, line, self._settings.timezone)):
            return flow
        event = layout.read(line, self._settings.timezone)
        if layout.decoder and self._tables.is_sole(layout):
            if wrappers:
                self._use(layout.line_decoder, wrappers)
            else:
                self._prefer(_Fast(layout.decoder, layout))
        return event

    def _read_document(
        self, document: dict[str, Any], sender: str, wrappers: tuple[str, ...], path: tuple[str, ...]
    ) -> Any:
        """`wrappers` are the keys of envelopes that held it as text, and `path` of those that nest it."""
        if shape := self._recognise(document):
            outer = shape
            for key in reversed(path):
                outer = envelopes.nested(key, outer)
            self._use(outer.json_decoder, wrappers)
            return shape.read_json(document, self._settings.timezone)
        try:
            return self._open_envelope(document, sender, wrappers, path)
        except Unrecognised:
            if reason := next(filter(None, (family.other_entry(document) for family in self._formats)), None):
                raise Ignored(reason) from None
            raise

    def _open_envelope(
        self, document: dict[str, Any], sender: str, wrappers: tuple[str, ...], path: tuple[str, ...]
    ) -> Any:
        envelope = envelopes.open_envelope(document)
        if envelope is None or len(wrappers) + len(path) >= MAX_ENVELOPES:
            raise Unrecognised(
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
        self._prefer(_Fast(decode))

    def _prefer(self, fast: _Fast) -> None:
        self._fast = [fast, *(other for other in self._fast if other != fast)][:FAST_DECODERS]


def _run(decode: Decode, inputs: Sequence[bytes], start: int, progress: _Progress) -> None:
    """Decode from `start` until one fails. Only `Ignored` is raised; what came before it stays."""
    events, before = progress.events, len(progress.events)
    try:
        events.extend(map(decode, map(inputs.__getitem__, range(start, len(inputs))) if start else inputs))
    except Ignored:
        raise
    except Exception:  # noqa: BLE001 (the careful way will say what is wrong)
        return
    finally:
        if len(events) > before:
            progress.streams.add(events[before].stream)


def _read_quickly(decode: Decode, inputs: Sequence[bytes], position: int, progress: _Progress) -> int:
    """Returns the position of the first record that the decoder can neither read nor ignore."""
    while True:
        before = len(progress.events)
        try:
            _run(decode, inputs, position, progress)
        except Ignored as cause:
            position += len(progress.events) - before
            progress.indexes[position] = ()
            progress.skips.append(Skip(position, 0, cause.with_traceback(None), None))
            position += 1
        else:
            return position + len(progress.events) - before


def _stamps(indexes: dict[int, Sequence[int]], records: int) -> NDArray[np.int64]:
    """The position and the index of each event."""
    counts = np.ones(records, np.intp)
    counts[list(indexes)] = list(map(len, indexes.values()))
    stamps = np.zeros((2, counts.sum()), np.int64)
    stamps[0] = np.repeat(np.arange(records), counts)
    for position, own in indexes.items():
        if any(own):
            stamps[1, np.searchsorted(stamps[0], position) :][: len(own)] = own
    return stamps


def _json_fault(part: bytes, error: Exception) -> str:
    hint = "; JSON has no NaN or Infinity" if b"NaN" in part or b"Infinity" in part else ""
    return f"the JSON is broken ({str(error).removeprefix('JSON is malformed: ')}){hint}"
