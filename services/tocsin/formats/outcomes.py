"""The two ways in which a record yields no event."""

import msgspec


class Skipped(Exception):
    """The message says why."""


class Ignored(Skipped):
    """A sound record of a kind that Tocsin has no use for."""


class NoRecord(Ignored):
    """A header, comment or blank line: ignored, but no proof that the rest of the input can be read."""


class Rejected(Skipped):
    """A record that is broken, past a limit or in no known format."""


class Unrecognised(Rejected):
    """A record in no known format."""


class HeaderMissing(Unrecognised):
    """A row that may make sense once its header has been read."""


class Skip(msgspec.Struct, gc=False):
    position: int
    """Which record of the batch."""
    index: int
    """Which part of that record, if it held several."""
    cause: Skipped
    record: bytes | None

    @property
    def rejected(self) -> bool:
        return isinstance(self.cause, Rejected)


def shown(value: object) -> str:
    """A value from a record, short and printable enough for a message."""
    text = msgspec.json.encode(value).decode().encode("ascii", "backslashreplace").decode()
    return text if len(text) <= 60 else f"{text[:57]}..."
