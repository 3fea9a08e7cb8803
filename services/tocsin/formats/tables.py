"""Rows of separated values, and the headers that give them meaning."""

import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tocsin.errors import TocsinError
from tocsin.events import Flow
from tocsin.formats.arrays import as_arrays
from tocsin.formats.outcomes import HeaderMissing, Ignored, NoRecord, Rejected, Skipped, Unrecognised
from tocsin.formats.shapes import Decode, Format, Shape, type_name

SEPARATORS = "\t,;| "
MAX_HEADERS = 1024
MIN_COLUMNS, MAX_COLUMNS = 3, 512
_NO_FLOW = "its header lacks a column that every flow needs: ts, id.orig_h, id.resp_h or proto"

_DIRECTIVE = re.compile(r"#(fields|unset_field)(\W)(.*)")


class Header(msgspec.Struct, frozen=True):
    """What a header line said. The router stores these, since a topic carries each only once."""

    sender: str
    separator: str
    columns: tuple[str, ...]
    unset: str | None = None

    @property
    def slot(self) -> tuple[str, int]:
        """A sender may mix several logs; a later header replaces only the one of its width."""
        return self.sender, len(self.columns)


def column_key(name: str) -> str:
    return re.sub(r"[\s._-]+", "_", name.strip(" \"'\ufeff").lower())


def split_cells(line: str, separator: str) -> list[str]:
    if separator in "\t " or '"' not in line:
        return line.split(separator)
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


@dataclass(frozen=True, eq=False)
class Layout:
    """How to read the rows under one header."""

    separator: str
    width: int
    unset: str
    shape: Shape | None
    positions: tuple[int | None, ...] = ()
    """The column of each field of the shape."""
    ignored: str | None = None
    """Why the rows are ignored. With neither this nor a shape, they are rejected."""
    by_type: Mapping[str, "Layout"] = field(default_factory=dict)
    """Where the header has the columns of several native events, the others. Their first field is the type."""

    def fits(self, line: str) -> bool:
        cells = split_cells(line, self.separator)
        return len(cells) >= self.width and not "".join(cells[self.width :]).strip()

    def read(self, line: str, zone: tzinfo | None) -> Any:
        if self.shape is None:
            raise Ignored(self.ignored) if self.ignored else Rejected(_NO_FLOW)
        cells = [cell.strip().strip('"') for cell in split_cells(line, self.separator)]
        if self.by_type and (other := self.by_type.get(cells[self.positions[0] or 0].lower())):
            return other.read(line, zone)
        values = [None if at is None or cells[at] == self.unset else cells[at] for at in self.positions]
        return self.shape.read(values, zone)

    @cached_property
    def decoder(self) -> Decode | None:
        """The fast way, for what `as_arrays` gives."""
        return self.shape.row_decoder(self.positions) if self.shape and self.separator.isascii() else None

    def line_decoder(self, line: bytes) -> Any:
        """The fast way for one row alone."""
        assert self.decoder
        return self.decoder(self.as_arrays([line.rstrip(b"\r\n")])[0])

    def as_arrays(self, rows: Sequence[bytes]) -> list[bytes]:
        return as_arrays(rows, self.separator, self.unset, self._wanted)

    @cached_property
    def _wanted(self) -> NDArray[np.bool_]:
        return np.array([column in self.positions for column in range(self.width)])


class Tables:
    """The headers seen in one file or topic. A row takes the first layout that fits it, from:

    1. a header of its own sender,
    2. the `input.columns` setting,
    3. a header of another sender, latest first,
    4. a format's default layout.
    """

    def __init__(self, formats: Sequence[Format], columns: Sequence[str]) -> None:
        self._formats = formats
        self._learned: dict[tuple[str, int, bool], tuple[Header, Layout]] = {}
        self._layouts: dict[tuple[Any, ...], Layout | None] = {}
        self._unset: tuple[str, str] | None = None
        self._configured: list[Layout] = []
        self._ambiguous: set[int] = set()
        self.new_headers: list[Header] = []
        if columns:
            layouts = [self._layout(separator, tuple(columns)) for separator in SEPARATORS]
            self._configured = [layout for layout in layouts if layout and layout.shape]
            if not self._configured:
                raise TocsinError(
                    "input.columns must name a flow's time, both addresses and protocol, a login's time and outcome, "
                    "or a click's time and action"
                )

    def learn(self, header: Header) -> bool:
        """Returns whether the header is news."""
        layout = self._layout(header.separator, header.columns, header.unset)
        layout = layout or Layout(header.separator, len(header.columns), "", None)
        slot = *header.slot, layout.shape is None
        known, _ = self._learned.pop(slot, (None, None))
        self._learned[slot] = header, layout
        if len(self._learned) > MAX_HEADERS:
            del self._learned[next(iter(self._learned))]
        layouts = [*self._configured, *(layout for _, layout in self._learned.values())]
        if len({other.positions for other in layouts if other.width == layout.width}) > 1:
            self._ambiguous.add(layout.width)
        else:
            self._ambiguous.discard(layout.width)
        return header != known

    def flow_despite(self, layout: Layout, line: str, zone: tzinfo | None) -> Any:
        """Two logs of one width may share a topic. A row with a flow's state in its place is still a flow."""
        for _, other in reversed(self._learned.values()):
            if other.shape and other.shape.native is Flow and other.width == layout.width and other.fits(line):
                with suppress(Skipped):
                    flow = other.read(line, zone)
                    return flow if flow.state else None
        return None

    def is_sole(self, layout: Layout) -> bool:
        """Whether every row of this width has this layout, whoever sent it."""
        return layout.width not in self._ambiguous

    def find(self, line: str, sender: str) -> Layout:
        """The layout of a row. For a header, this learns it and raises `NoRecord`."""
        if line.startswith("#"):
            self._read_directive(line, sender)
        if not any(map(str.isdigit, line[:1])):
            self._read_header(line, sender)
        if layout := self.known_layout(line, sender):
            return layout
        for layout in self._own(sender):
            if (width := len(split_cells(line, layout.separator))) > 1:
                raise Rejected(f"the row has {width} columns, but its header names {layout.width}")
        return self._default_layout(line)

    def known_layout(self, line: str, sender: str) -> Layout | None:
        others = (layout for _, layout in reversed(self._learned.values()))
        candidates = dict.fromkeys([*self._own(sender), *self._configured, *others])
        return next((layout for layout in candidates if layout.fits(line)), None)

    def _own(self, sender: str) -> list[Layout]:
        return [layout for header, layout in reversed(self._learned.values()) if header.sender == sender]

    def _default_layout(self, line: str) -> Layout:
        for family in self._formats:
            usual = family.usual_columns(line)
            if usual and (layout := self._layout(usual[0], tuple(usual[1]))) and layout.fits(line):
                return layout
        if max(map(line.count, SEPARATORS.strip(" "))) >= 3:
            raise HeaderMissing(
                "no header names this row's columns as a flow's (time, src_ip, dst_ip, protocol, or Zeek's "
                "or AWS's names), a login's (time, outcome, user or ip), a click's (time, action, user or ip) or a "
                "reading's (time, patient, HR and so on); add one, or set input.columns"
            )
        raise Unrecognised(f"the line is in none of the formats {', '.join(f.name for f in self._formats)}")

    def _read_directive(self, line: str, sender: str) -> None:
        name, separator, value = match.groups() if (match := _DIRECTIVE.fullmatch(line)) else ("", "", "")
        if name == "unset_field":
            self._unset = sender, value
        elif name == "fields" and value.count(separator) + 1 >= MIN_COLUMNS:
            unset = self._unset[1] if self._unset and self._unset[0] == sender else None
            self._accept(Header(sender, separator, tuple(value.rstrip().split(separator)), unset))
        self._read_header(line.lstrip("# "), sender)
        raise NoRecord("a comment or header line")

    def _read_header(self, line: str, sender: str) -> None:
        for separator in SEPARATORS:
            columns = tuple(split_cells(line.rstrip(separator), separator))
            names_only = not any(column[:1].isdigit() for column in columns)
            if len(columns) >= MIN_COLUMNS and names_only and self._layout(separator, columns):
                self._accept(Header(sender, separator, tuple(split_cells(line, separator))))

    def _accept(self, header: Header) -> None:
        if len(header.columns) > MAX_COLUMNS:
            raise Rejected(f"the header names {len(header.columns)} columns, but the limit is {MAX_COLUMNS}")
        if self.learn(header):
            self.new_headers.append(header)
        raise NoRecord("a comment or header line")

    def _layout(self, separator: str, columns: tuple[str, ...], unset: str | None = None) -> Layout | None:
        key = separator, columns, unset
        if key not in self._layouts:
            if len(self._layouts) >= MAX_HEADERS:
                self._layouts.clear()
            self._layouts[key] = self._match(separator, [column_key(name) for name in columns], unset)
        return self._layouts[key]

    def _match(self, separator: str, keys: list[str], unset: str | None) -> Layout | None:
        if len(keys) > MAX_COLUMNS:
            return None
        for family in self._formats:
            if reason := family.other_table(keys):
                return Layout(separator, len(keys), family.unset, None, ignored=reason)
            empty = family.unset if unset is None else unset
            found = [
                (type_name(shape.native), Layout(separator, len(keys), empty, shape, positions))
                for shape in family.shapes_of(keys)
                if (positions := _positions(shape, keys))
            ]
            if found:
                return replace(found[0][1], by_type=dict(found[1:]) if "type" in keys else {})
        return None


def _positions(shape: Shape, keys: list[str]) -> tuple[int | None, ...] | None:
    names = [column_key(one.path[0]) for one in shape.fields]
    needed = (name for name, one in zip(names, shape.fields, strict=True) if one.required or one.name in shape.columns)
    if not set(needed) <= set(keys):
        return None
    if twice := [name for name in names if keys.count(name) > 1]:
        raise Rejected(f"the header names {twice[0]} twice; remove one of the columns")
    return tuple(keys.index(name) if name in keys else None for name in names)
