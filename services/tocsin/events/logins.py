"""Logins."""

import math
from typing import Annotated, ClassVar, TypeAlias

import msgspec
import numpy as np

from tocsin.events.rows import ADDRESS, STAMP, TEXT_SPAN, Batch, Name, Text, Time, address_text, given, to_datetime

MAX_KEYSTROKES, LONGEST_TIMING = 256, 1e9

Asn: TypeAlias = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
Latitude: TypeAlias = Annotated[float, msgspec.Meta(ge=-90, le=90)]
Longitude: TypeAlias = Annotated[float, msgspec.Meta(ge=-180, le=180)]
Country: TypeAlias = Annotated[str, msgspec.Meta(max_length=64)]
Keystrokes: TypeAlias = Annotated[
    tuple[Annotated[float, msgspec.Meta(ge=-LONGEST_TIMING, le=LONGEST_TIMING)], ...],
    msgspec.Meta(max_length=MAX_KEYSTROKES),
]


class Login(msgspec.Struct, tag="login", omit_defaults=True, gc=False):
    """An attempt to log in, or the end of a session. It names a user, an address or both."""

    stream: ClassVar[str] = "logins"
    line: ClassVar[int] = 0
    """Set by formats in which one attempt writes several lines; see `methods.attempts`."""

    time: Time
    outcome: str
    user: Name | None = None
    ip: str | None = None
    session: Name | None = None
    device: Name | None = None
    user_agent: Text | None = None
    country: Country | None = None
    asn: Asn | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    keystrokes: Keystrokes | None = None
    unknown_user: bool | None = None
    """No such account exists."""
    proxy: bool | None = None
    """The address is a VPN, relay or proxy, so its location is not the user's."""
    passwordless: bool | None = None
    """By a key or a ticket, which cannot have been guessed."""


class LoggedLogin(Login):
    line: int = 0  # type: ignore[misc]


# Rows store an outcome as its position here.
OUTCOMES = ("success", "failure", "logout")
SUCCESS, FAILURE, LOGOUT = range(3)
# The bits of a row's `marks`.
UNKNOWN_USER, PROXY, PASSWORDLESS, MACHINE = 1, 2, 4, 8

# Keyed topics store these bytes: a change needs a new block version. What is absent is 0, or NaN for a place.
LOGIN = np.dtype(
    [
        *STAMP,
        ("line", "<u4"),
        *TEXT_SPAN,  # User, session, device, user agent, country and keystrokes, one after the other.
        ("user", "<u8", (2,)),  # This and the next four but the address are hashes.
        ("ip", ADDRESS),
        ("session", "<u4"),
        ("device", "<u4"),
        ("agent", "<u4"),
        ("country", "<u4"),
        ("latitude", "<f8"),
        ("longitude", "<f8"),
        ("asn", "<u4"),
        ("keystrokes", "<u2"),  # How many timings there are.
        ("outcome", "u1"),
        ("marks", "u1"),
    ]
)
_NUMBERS = ("time", "outcome", "ip", "asn", "latitude", "longitude", "marks")


def to_logins(batch: Batch) -> list[Login]:
    """The native form of `LOGIN` rows, or, with no texts, of rows with only their numbers."""
    numbers = zip(*(batch.events[name].tolist() for name in _NUMBERS), strict=True)
    return [
        Login(
            to_datetime(time),
            OUTCOMES[outcome],
            user,
            address_text(*ip) if any(ip) else None,
            given(session),
            given(device),
            given(agent),
            country,
            asn or None,
            None if math.isnan(latitude) else latitude,
            None if math.isnan(longitude) else longitude,
            tuple(keystrokes) if keystrokes else None,
            bool(marks & UNKNOWN_USER) or None,
            bool(marks & PROXY) or None,
            bool(marks & PASSWORDLESS) or None,
        )
        for (time, outcome, ip, asn, latitude, longitude, marks), (user, session, device, agent, country, keystrokes)
        in zip(numbers, batch.text_values(6), strict=True)
    ]  # fmt: skip
