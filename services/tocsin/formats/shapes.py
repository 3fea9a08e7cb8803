"""A shape says where one kind of record keeps each value.

From that one description come both ways to read the record: a careful one that forgives untidy values
and explains faults, and a typed msgspec decoder that reads tidy records at full speed and fails on others.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cache, cached_property, reduce
from operator import attrgetter, or_
from types import NoneType
from typing import Any, Literal, Self, TypeAlias, get_args

import msgspec

from tocsin.events import Event, Flow
from tocsin.events.logins import Country
from tocsin.events.rows import ABSENT
from tocsin.formats.codes import NAMIBIA
from tocsin.formats.outcomes import Rejected, shown
from tocsin.formats.values import read_value

Path: TypeAlias = tuple[str, ...]
Decode: TypeAlias = Callable[[bytes], Any]
"""Gives an object with the attributes of a native event, or raises."""

# No message quotes their values.
_PRIVATE = ("user", "keystrokes", "patient")


class Several(Exception):
    """One record stands for several events. It is raised, since a fast decoder gives exactly one."""

    def __init__(self, events: list[Any]) -> None:
        self.events = events


@dataclass(frozen=True)
class Field:
    name: str
    path: Path
    kind: Any
    required: bool = False

    @property
    def annotation(self) -> Any:
        return self.kind if self.required else self.kind | None


def type_name(native: type[Event]) -> str:
    return str(native.__struct_config__.tag)


@cache
def kinds(native: type[Event]) -> dict[str, Any]:
    """The type of each field of a native event, without None."""
    return {
        one.name: one.type
        if one.required
        else reduce(or_, (kind for kind in get_args(one.type) if kind is not NoneType))
        for one in msgspec.structs.fields(native)
    }


def native_fields(native: type[Event], paths: Mapping[str, Path]) -> tuple[Field, ...]:
    """Fields that are a native event's own, under other names."""
    required = {one.name for one in msgspec.structs.fields(native) if one.required}
    return tuple(Field(name, path, kinds(native)[name], name in required) for name, path in paths.items())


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
    """Derives the event from the fields, where they are not one already. It may raise `Skipped` or `Several`."""
    native: type[Event] = Flow
    absent: tuple[str, ...] = ()
    """Further names that `finish` reads, and finds None if they are no fields."""
    columns: tuple[str, ...] = ()
    """The fields that a table must have columns for, besides the required ones."""

    def under(self, key: str) -> Self:
        """The same record, nested under a key."""
        return replace(
            self,
            fields=tuple(replace(field, path=(key, *field.path)) for field in self.fields),
            guards=tuple(replace(field, path=(key, *field.path)) for field in self.guards),
        )

    def read(self, values: Sequence[Any], zone: tzinfo | None) -> Any:
        """The careful way, from one raw value for each field."""
        pairs = zip(self.fields, values, strict=True)
        record = self._record(*(_read_field(field, value, zone, self.native) for field, value in pairs))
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

    def _struct(self, members: Sequence[tuple[Any, ...]], methods: Mapping[str, Any] = {}, **options: Any) -> Any:
        """A struct on which every field of the shape and of its event can be read, if only as None."""
        names = {"line", "method", *kinds(self.native), *self.absent, *(field.name for field in self.fields)}
        constants = dict.fromkeys(names - {member[0] for member in members}) | {"stream": self.native.stream}
        return msgspec.defstruct("Record", members, namespace={**constants, **methods}, gc=False, **options)

    def _json_struct(self, fields: Sequence[Field], depth: int) -> tuple[Any, dict[str, str]]:
        """A struct for the keys at one depth, and the dotted attribute that leads to each field."""
        members: list[tuple[str, Any, Any]] = []
        attributes: dict[str, str] = {}
        empties: dict[str, Any] = {}
        for key in dict.fromkeys(field.path[depth] for field in fields):
            group = [field for field in fields if field.path[depth] == key]
            required = any(field.required for field in group)
            if len(group[0].path) == depth + 1:
                name, kind = group[0].name, group[0].annotation
                attributes |= {field.name: name for field in group}
            else:
                name = f"object{len(members)}"
                kind, inner = self._json_struct(group, depth + 1)
                if not required:
                    kind, empties[name] = kind | None, kind()
                attributes |= {field: f"{name}.{attribute}" for field, attribute in inner.items()}
            spec = msgspec.field(name=key) if required else msgspec.field(name=key, default=None)
            members.append((name, kind, spec))
        return self._struct(members, _filling(empties), kw_only=True), attributes

    def _finishing(self, decode: Decode) -> Decode:
        finish = self.finish
        return (lambda raw: finish(decode(raw))) if finish else decode


def _filling(empties: Mapping[str, Any]) -> dict[str, Any]:
    """The methods of a struct that puts an empty object in place of one that is null or missing."""
    pairs = tuple(empties.items())

    def fill(struct: Any) -> None:
        for name, empty in pairs:
            if getattr(struct, name) is None:
                setattr(struct, name, empty)

    return {"__post_init__": fill} if pairs else {}


def _read_field(field: Field, value: Any, zone: tzinfo | None, native: type[Event]) -> Any:
    if isinstance(value, str):
        value = value.strip()
    if value is None or (isinstance(value, str) and value in ABSENT and (field.kind, value) != (Country, NAMIBIA)):
        if field.required:
            raise Rejected(f"{'.'.join(field.path)} is missing, but every {type_name(native)} needs one")
        return None
    try:
        return read_value(field.name, field.kind, value, zone)
    except ValueError as error:
        said = "something else" if field.name in _PRIVATE else shown(value)
        raise Rejected(f"{'.'.join(field.path)} is {said}, but {error}") from None


class Format:
    """A family of records. Each method gives None for what is not of this family."""

    name: str
    tables: tuple[Shape, ...] = ()
    """The shapes of its rows, if it comes as a table. Paths are column names."""
    unset = "-"
    """What its rows have in an empty cell."""

    def shapes_of(self, columns: Sequence[str]) -> Sequence[Shape]:
        """Those that rows under this header may have."""
        return self.tables

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        """The shape of a JSON object. Raises `Ignored` for a record of this family that is no event."""
        return None

    def other_entry(self, document: dict[str, Any]) -> str | None:
        """Why a JSON object of this family is ignored, once its message has proved to be in no format."""
        return None

    def line_decoder(self, line: str) -> Decode | None:
        """What reads lines of text like this one, both carefully and fast."""
        return None

    def usual_columns(self, line: str) -> tuple[str, Sequence[str]] | None:
        """The separator and columns of a row that is evidently in this family's default layout."""
        return None

    def other_table(self, columns: Sequence[str]) -> str | None:
        """Why rows under this header are ignored, if they are of this family but no events."""
        return None
