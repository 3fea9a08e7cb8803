"""Clicks."""

from typing import Annotated, ClassVar, TypeAlias

import msgspec
import numpy as np

from tocsin.events.rows import ADDRESS, STAMP, TEXT_SPAN, Batch, Name, Text, Time, address_text, given, to_datetime

Status: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=999)]


class Click(msgspec.Struct, tag="click", omit_defaults=True, gc=False):
    """One request, page view or tracked event. It names a user, an address or both."""

    stream: ClassVar[str] = "clicks"
    method: ClassVar[str | None] = None
    """Set by access logs, in which fetching a login page is no attempt to log in."""

    time: Time
    action: Text
    user: Name | None = None
    ip: str | None = None
    session: Name | None = None
    status: Status | None = None
    user_agent: Text | None = None


class Request(Click):
    method: str | None = None  # type: ignore[misc]


# The bits of a row's `marks`. ATTEMPT is an attempt to log in, and REFUSED one that is known to have failed.
ASSET, SENSITIVE, ATTEMPT, REFUSED, PLAY, CRAWLER = 1, 2, 4, 8, 16, 32

# Keyed topics store these bytes: a change needs a new block version. What is absent is 0.
CLICK = np.dtype(
    [
        *STAMP,
        ("action", "<u4"),  # A hash of its template.
        *TEXT_SPAN,  # User, template, session and user agent, one after the other.
        ("user", "<u8", (2,)),
        ("ip", ADDRESS),
        ("item", "<u4"),  # A hash of the action with its ids and query, to tell new pages from one page again.
        ("session", "<u4"),
        ("status", "<u4"),
        ("marks", "<u4"),
    ]
)


def to_clicks(batch: Batch) -> list[Click]:
    numbers = zip(*(batch.events[name].tolist() for name in ("time", "ip", "status")), strict=True)
    return [
        Click(
            to_datetime(time), action, user, address_text(*ip) if any(ip) else None, given(session), status or None,
            given(agent),
        )
        for (time, ip, status), (user, action, session, agent) in zip(numbers, batch.text_values(4), strict=True)
    ]  # fmt: skip
