"""Citing logins and clicks without what would let a reader pass as their user."""

from collections.abc import Sequence

from tocsin.events import Batch, Click, Login
from tocsin.findings import Evidence

# A longer id may be a cookie. Its start is enough to tell it from others.
MAX_ID, KEPT = 20, 8


def _abridged(name: str | int | None) -> str | int | None:
    return f"{name[:KEPT]}…" if isinstance(name, str) and len(name) > MAX_ID else name


def cite(events: Sequence[Login | Click], batch: Batch) -> list[Evidence]:
    """`events` is the batch in its native form."""
    for event in events:
        event.session = _abridged(event.session)
        if isinstance(event, Login):
            event.device, event.keystrokes = _abridged(event.device), None
    return list(map(Evidence, events, batch.origins()))
