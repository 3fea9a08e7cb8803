"""Any other JSON source, as the `input.mappings` setting describes it."""

from typing import Any

from tocsin.config import JsonMapping
from tocsin.events import Flow
from tocsin.formats.outcomes import Ignored, shown
from tocsin.formats.shapes import Format, Path, Shape, guard, lookup, native_fields


def _shape(mapping: JsonMapping, *, nested: bool) -> Shape:
    def path(keys: str | list[str]) -> Path:
        return tuple(keys) if isinstance(keys, list) else tuple(keys.split(".")) if nested else (keys,)

    return Shape(
        native_fields(Flow, {name: path(keys) for name, keys in mapping.fields.items()}),
        guards=tuple(guard(path(key), [value], required=True) for key, value in mapping.match.items()),
    )


class Mapped(Format):
    def __init__(self, name: str, mapping: JsonMapping) -> None:
        self.name = name
        self._match = mapping.match
        # A dot may be part of a key or a step into an object. Each record shows which.
        self._shapes = _shape(mapping, nested=False), _shape(mapping, nested=True)
        self.destinations = [field.path for shape in self._shapes for field in shape.fields if field.name == "dst_ip"]

    def describes(self, document: dict[str, Any]) -> bool:
        """Whether the record has all that a flow needs, and matches."""
        return any(
            all(lookup(document, field.path) is not None for field in shape.fields if field.required)
            and [lookup(document, field.path) for field in shape.guards] == list(self._match.values())
            for shape in self._shapes
        )

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        shape = max(self._shapes, key=lambda shape: _found(shape, document))
        if _found(shape, document) < 2:
            return None
        for field, (key, wanted) in zip(shape.guards, self._match.items(), strict=True):
            if (value := lookup(document, field.path)) != wanted:
                raise Ignored(f"{key} is {shown(value)}, and the mapping {self.name} reads {shown(wanted)}")
        return shape


def _found(shape: Shape, document: dict[str, Any]) -> int:
    return sum(lookup(document, field.path) is not None for field in (*shape.fields, *shape.guards))
