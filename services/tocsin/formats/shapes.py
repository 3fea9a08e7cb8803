"""A shape says where one kind of record keeps each value.

From that one description come both ways to read the record: a careful one that forgives untidy values
and explains faults, and a typed msgspec decoder that reads tidy records at full speed and fails on others.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from operator import attrgetter
from typing import Any, Literal, Self, TypeAlias

import msgspec

from tocsin.events import Count, Port, Seconds, Time
from tocsin.formats.codes import ABSENT
from tocsin.formats.outcomes import Rejected, shown
from tocsin.formats.values import read_value

Path: TypeAlias = tuple[str, ...]
Decode: TypeAlias = Callable[[bytes], Any]
"""Gives an object with the attributes of a `Flow`, or raises."""

REQUIRED = ("time", "src_ip", "dst_ip", "protocol")
FLOW_KINDS: dict[str, Any] = {
    "time": Time,
    "src_ip": str,
    "src_port": Port,
    "dst_ip": str,
    "dst_port": Port,
    "protocol": str | int,
    "service": str,
    "duration": Seconds,
    "src_bytes": Count,
    "dst_bytes": Count,
    "state": str,
    "src_packets": Count,
    "dst_packets": Count,
}


@dataclass(frozen=True)
class Field:
    name: str
    path: Path
    kind: Any
    required: bool = False

    @property
    def annotation(self) -> Any:
        return self.kind if self.required else self.kind | None


def flow_fields(paths: Mapping[str, Path]) -> tuple[Field, ...]:
    """Fields that are a flow's own, under other names."""
    return tuple(Field(name, path, FLOW_KINDS[name], name in REQUIRED) for name, path in paths.items())


def guard(path: Path, values: Sequence[str | None], *, required: bool) -> Field:
    """A field that only keeps the fast decoder from reading records of another kind."""
    return Field("", path, Literal[tuple(values)], required)


def lookup(document: Any, path: Path) -> Any:
    for key in path:
        if not isinstance(document, dict):
            return None
        document = document.get(key)
    return document


@dataclass(frozen=True, eq=False)
class Shape:
    fields: tuple[Field, ...]
    guards: tuple[Field, ...] = ()
    finish: Callable[[Any], Any] | None = None
    """Derives the flow from the fields, where they are not a flow already. It may raise `Skipped`."""

    def under(self, key: str) -> Self:
        """The same record, nested under a key."""
        return replace(
            self,
            fields=tuple(replace(field, path=(key, *field.path)) for field in self.fields),
            guards=tuple(replace(field, path=(key, *field.path)) for field in self.guards),
        )

    def read(self, values: Sequence[Any], zone: tzinfo | None) -> Any:
        """The careful way, from one raw value for each field."""
        record = self._record(*map(_read_field, self.fields, values, [zone] * len(values)))
        return self.finish(record) if self.finish else record

    def read_json(self, document: dict[str, Any], zone: tzinfo | None) -> Any:
        return self.read([lookup(document, field.path) for field in self.fields], zone)

    @cached_property
    def json_decoder(self) -> Decode:
        guards = [replace(field, name=f"guard{n}") for n, field in enumerate(self.guards)]
        struct, attributes = self._json_struct([*self.fields, *guards], depth=0)
        decode = msgspec.json.Decoder(struct, strict=False).decode
        if all(len(field.path) == 1 for field in self.fields):
            return self._finishing(decode)
        record, values = self._record, attrgetter(*(attributes[field.name] for field in self.fields))
        return self._finishing(lambda raw: record(*values(decode(raw))))

    def row_decoder(self, positions: Sequence[int | None]) -> Decode:
        """Decodes a JSON array of the cells at these positions, from left to right."""
        placed = {at: field for at, field in zip(positions, self.fields, strict=True) if at is not None}
        struct = self._struct([(placed[at].name, placed[at].annotation) for at in sorted(placed)], array_like=True)
        return self._finishing(msgspec.json.Decoder(struct, strict=False).decode)

    @cached_property
    def _record(self) -> Any:
        return self._struct([(field.name, Any) for field in self.fields])

    def _struct(self, members: Sequence[tuple[Any, ...]], **options: Any) -> Any:
        """A struct on which every field of the shape and of a flow can be read, if only as None."""
        names = {*FLOW_KINDS, *(field.name for field in self.fields)} - {member[0] for member in members}
        return msgspec.defstruct("Record", members, namespace=dict.fromkeys(names), gc=False, **options)

    def _json_struct(self, fields: Sequence[Field], depth: int) -> tuple[Any, dict[str, str]]:
        """A struct for the keys at one depth, and the dotted attribute that leads to each field."""
        members: list[tuple[str, Any, Any]] = []
        attributes: dict[str, str] = {}
        for key in dict.fromkeys(field.path[depth] for field in fields):
            group = [field for field in fields if field.path[depth] == key]
            required = any(field.required for field in group)
            if len(group[0].path) == depth + 1:
                name, kind, default = group[0].name, group[0].annotation, None
                attributes |= {field.name: name for field in group}
            else:
                name = f"object{len(members)}"
                kind, inner = self._json_struct(group, depth + 1)
                default = None if required else kind()
                attributes |= {field: f"{name}.{attribute}" for field, attribute in inner.items()}
            spec = msgspec.field(name=key) if required else msgspec.field(name=key, default=default)
            members.append((name, kind, spec))
        return self._struct(members, kw_only=True, frozen=True), attributes

    def _finishing(self, decode: Decode) -> Decode:
        finish = self.finish
        return (lambda raw: finish(decode(raw))) if finish else decode


def _read_field(field: Field, value: Any, zone: tzinfo | None) -> Any:
    if isinstance(value, str):
        value = value.strip()
    if value is None or (isinstance(value, str) and value in ABSENT):
        if field.required:
            raise Rejected(f"{'.'.join(field.path)} is missing, but every flow needs one")
        return None
    try:
        return read_value(field.name, field.kind, value, zone)
    except ValueError as error:
        raise Rejected(f"{'.'.join(field.path)} is {shown(value)}, but {error}") from None


class Format:
    """A family of records. Each method gives None for what is not of this family."""

    name: str
    table: Shape | None = None
    """The shape of its rows, if it comes as a table. Paths are column names."""
    unset = "-"
    """What its rows have in an empty cell."""

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        """The shape of a JSON object. Raises `Ignored` for a record of this family that is no flow."""
        return None

    def usual_columns(self, line: str) -> tuple[str, Sequence[str]] | None:
        """The separator and columns of a row that is evidently in this family's default layout."""
        return None

    def other_table(self, columns: Sequence[str]) -> str | None:
        """Why rows under this header are ignored, if they are of this family but no flows."""
        return None
