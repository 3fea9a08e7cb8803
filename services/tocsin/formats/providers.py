"""What the readers of identity providers share.

Their shapes take any value as it comes, so that an odd one cannot get a record rejected that is no login anyway.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from tocsin.events.logins import Country, LoggedLogin, Login
from tocsin.events.rows import ABSENT, MAX_TEXT, Time
from tocsin.formats.codes import CODES, Codes
from tocsin.formats.mapped import Mapped
from tocsin.formats.outcomes import Ignored, Rejected
from tocsin.formats.shapes import Field, Format, Path, Shape, guard, lookup

_PLACEHOLDERS = ABSENT | {"unknown", "Unknown", "UNKNOWN"}
_KINDS = {"time": Time, "country": Country, "dotted_country": Country}


def path(keys: str | Path) -> Path:
    return tuple(keys.split(".")) if isinstance(keys, str) else keys


def shape(
    finish: Callable[[Any], LoggedLogin],
    paths: Mapping[str, str | Path | None],
    having: Sequence[str | Path],
    lacking: Sequence[str] = (),
) -> Shape:
    """Of the records that have some keys and lack others. A name with no path is always None."""
    fields = tuple(Field(name, path(keys), _KINDS.get(name, Any)) for name, keys in paths.items() if keys)
    guards = (
        *(Field("", path(keys), Any, required=True) for keys in having),
        *(guard(path(keys), [None], required=False) for keys in lacking),
    )
    return Shape(fields, guards, finish, Login, absent=tuple(paths))


def text(value: Any) -> str | None:
    """None for a placeholder, and for what is neither text nor a whole number."""
    if type(value) is str:
        value = value.strip()
        return None if value in _PLACEHOLDERS else value[:MAX_TEXT]
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return str(int(value))[:MAX_TEXT] if is_whole else None


def is_true(value: Any) -> bool:
    return value is True or (value is not False and text(value) in ("true", "True"))


def _number(value: Any, lowest: float, highest: float) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if lowest <= number <= highest else None


def _address(value: str) -> str | None:
    """A client can often choose it, through a proxy's header, so a bad one must not hide the attempt."""
    if value.count(":") == 1 or "]:" in value:
        value = value.rpartition(":")[0]  # A port.
    try:
        halves = CODES["ip"][value]
    except ValueError:
        return None
    return value if any(halves) and value != "0.0.0.0" else None


_ADDRESSES = Codes(_address)


def address(value: Any) -> str | None:
    return _ADDRESSES[value] if type(value) is str else None


def login(time: Any, outcome: str, user: str | None, ip: str | None, session: str | None = None) -> LoggedLogin:
    if not (user or ip):
        raise Ignored("the login names neither an account nor an address")
    if time is None:
        raise Rejected("the record has no time, but every login needs one")
    return LoggedLogin(time, outcome, user, ip, session)


def place(one: LoggedLogin, country: str | None, asn: Any, latitude: Any, longitude: Any) -> LoggedLogin:
    one.country = None if country is None or country.strip().lower() == "unknown" else country
    one.asn = int(_number(asn, 0, 2**32 - 1) or 0)
    one.latitude, one.longitude = _number(latitude, -90, 90), _number(longitude, -180, 180)
    return one


def _passes(document: dict[str, Any], check: Field) -> bool:
    if not check.required:
        return lookup(document, check.path) is None
    parent = lookup(document, check.path[:-1])
    return isinstance(parent, dict) and check.path[-1] in parent


@cache
def _avoiding(own: Shape, paths: tuple[Path, ...]) -> Shape:
    """The shape, with a fast decoder that leaves records with any of these keys to the careful way."""
    used = [field.path for field in (*own.fields, *own.guards)]
    free = [one for one in paths if not any(one[: len(other)] == other[: len(one)] for other in used)]
    return replace(own, guards=(*own.guards, *(guard(one, [None], required=False) for one in free)))


class Provider(Format):
    """Comes before the user's mappings, which claim any similar record, but leaves them the flows they describe."""

    shapes: tuple[Shape, ...]

    def __init__(self, mappings: Sequence[Mapped]) -> None:
        self._mappings = mappings
        self._flow_keys = tuple(keys for mapping in mappings for keys in mapping.destinations)

    def recognise(self, document: dict[str, Any]) -> Shape | None:
        for own in self.shapes:
            if own.guards[0].path[0] in document and all(_passes(document, check) for check in own.guards):
                if self.claims(document) and not any(mapping.describes(document) for mapping in self._mappings):
                    return _avoiding(own, self._flow_keys)
                break
        return None

    def claims(self, document: dict[str, Any]) -> bool:
        """Whether a record with the keys of a shape is really its own. If not, `finish` must raise Rejected."""
        return True
