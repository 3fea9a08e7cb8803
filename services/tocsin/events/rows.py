"""What the events of every stream share: their stamps, their addresses, and batches of them."""

import ipaddress
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Self, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Rows: TypeAlias = NDArray[Any]
"""An array with a structured dtype."""
Row: TypeAlias = Any
"""One element of `Rows`. Compiled code reads its fields as attributes."""
Bytes: TypeAlias = NDArray[np.uint8]

MAX_TEXT = 512
Time: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1e19)] | Annotated[datetime, msgspec.Meta(tz=True)]
Text: TypeAlias = Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]
Name: TypeAlias = Text | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

ABSENT = frozenset(["", "-", "(empty)", "null", "NULL", "None", "N/A", "n/a", "NA"])

# The high and low halves of an IPv6 address. IPv4 is mapped into ::ffff:0:0/96.
ADDRESS = np.dtype(("<u8", (2,)))

# When an event happened and where it was read. The rows of every stream begin with these fields.
STAMP = [("time", "<f8"), ("source", "<u8"), ("offset", "<i8"), ("index", "<u4")]
# Where a row's values of no fixed width lie in its batch's `texts`, as MessagePack.
TEXT_SPAN = [("text_start", "<u4"), ("text_size", "<u4")]
NO_TEXTS: Bytes = np.empty(0, np.uint8)


class Source(msgspec.Struct, frozen=True):
    """A file, or one partition of a raw topic."""

    name: str
    partition: int | None = None

    def origin(self, offset: int, index: int) -> dict[str, str | int]:
        """Where a person can find the record. A file's offsets are its line numbers."""
        if self.partition is None:
            return {"file": self.name, "line": offset}
        return {"topic": self.name, "partition": self.partition, "offset": offset, "index": index}


@dataclass(frozen=True, slots=True)
class Batch:
    """Events of one stream in log order, the sources that their stamps refer to, and their texts."""

    events: Rows
    sources: Mapping[int, Source] = field(default_factory=dict)
    texts: Bytes = field(default_factory=lambda: NO_TEXTS)

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> Self:
        """By a slice, positions or a mask. The texts are shared, not copied."""
        if isinstance(chosen, slice):
            return type(self)(self.events[chosen], self.sources, self.texts)
        rows = self.events.compress(chosen) if chosen.dtype == bool else self.events.take(chosen)
        return type(self)(rows, self.sources, self.texts)

    def text_values(self, count: int) -> list[Any]:
        """The `count` values in each row's span of the texts. With no texts, all are None."""
        if not len(self.texts):
            return [(None,) * count] * len(self)
        header, texts, decode = bytes([0x90 + count]), self.texts.data, msgspec.msgpack.decode
        spans = zip(self.events["text_start"].tolist(), self.events["text_size"].tolist(), strict=True)
        return [decode(header + texts[start : start + size]) for start, size in spans]

    def origins(self) -> list[dict[str, str | int]]:
        stamps = zip(*(self.events[name].tolist() for name in ("source", "offset", "index")), strict=True)
        return [self.sources[source].origin(offset, index) for source, offset, index in stamps]


def join_rows(parts: Iterable[Any], dtype: np.dtype[Any]) -> Rows:
    """Join arrays or buffers of rows. `np.concatenate` would copy them field by field."""
    return np.frombuffer(bytearray().join(parts), dtype)


def given(value: object) -> str | None:
    """A text without the spaces around it, or None if it stands for no value."""
    text = "" if value is None else str(value).strip()
    return None if text in ABSENT else text


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def address_halves(address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> tuple[int, int]:
    return divmod(int(address) | (0xFFFF << 32 if address.version == 4 else 0), 1 << 64)


@lru_cache(maxsize=4096)
def address_text(high: int, low: int) -> str:
    if high == 0 and low >> 32 == 0xFFFF:
        return socket.inet_ntoa((low & 0xFFFFFFFF).to_bytes(4))
    return str(ipaddress.IPv6Address(high << 64 | low))
