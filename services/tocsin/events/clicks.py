"""Clicks."""

from typing import Annotated, ClassVar, TypeAlias

import msgspec

from tocsin.events.rows import Name, Text, Time

Status: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=999)]


class Click(msgspec.Struct, tag="click", omit_defaults=True, gc=False):
    """One request, page view or tracked event. It names a user, an address or both."""

    stream: ClassVar[str] = "clicks"

    time: Time
    action: Text
    user: Name | None = None
    ip: str | None = None
    session: Name | None = None
    status: Status | None = None
    user_agent: Text | None = None
