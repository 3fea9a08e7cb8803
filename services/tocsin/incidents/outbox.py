"""Notifications that wait to be delivered. One leaves only when its receiver has taken it."""

import time
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from tocsin.config.settings import CLINICAL
from tocsin.findings import Finding
from tocsin.incidents.grouping import Incident
from tocsin.incidents.schema import outbox

BODY_VERSION = 1
MAX_BACKOFF_SECONDS = 300


@dataclass(frozen=True)
class Notification:
    id: str
    body: str
    attempts: int


class Body(msgspec.Struct):
    version: int
    id: str
    incident: Incident
    finding: Finding


def outbox_row(channel: str, incident: Incident, finding: Finding) -> dict[str, Any]:
    """`finding` is the one that opened the incident or raised its severity, or on the clinical route any new one."""
    name = f"{incident.id}-{finding.id if channel.startswith(CLINICAL) else incident.severity}"
    body = msgspec.json.encode(Body(BODY_VERSION, name, incident, finding))
    return {"id": name, "channel": channel, "body": body.decode(), "due": time.time(), "attempts": 0}


class Outbox:
    def __init__(self, engine: sa.Engine, channel: str) -> None:
        self._engine = engine
        self._ours = outbox.c.channel == channel

    def pending(self) -> int:
        with self._engine.begin() as connection:
            return connection.execute(sa.select(sa.func.count()).where(self._ours)).scalar_one()

    def take(self, seconds: float) -> Notification | None:
        """The one longest due. It is due again after `seconds`, in case its sender dies."""
        now = time.time()
        due = sa.select(outbox.c.id, outbox.c.body, outbox.c.attempts).where(self._ours, outbox.c.due <= now)
        with self._engine.begin() as connection:
            if row := connection.execute(due.order_by(outbox.c.due).limit(1)).first():
                connection.execute(outbox.update().where(self._ours, outbox.c.id == row.id).values(due=now + seconds))
        return Notification(*row) if row else None

    def delivered(self, notification: Notification) -> None:
        with self._engine.begin() as connection:
            connection.execute(outbox.delete().where(self._ours, outbox.c.id == notification.id))

    def failed(self, notification: Notification, cause: str, pause: float) -> None:
        """It is tried again after `pause` or a doubling back-off, whichever is longer, and never given up."""
        backoff = min(2 ** min(notification.attempts, 16), MAX_BACKOFF_SECONDS)
        retry = {
            "due": time.time() + max(backoff, pause),
            "attempts": notification.attempts + 1,
            "last_error": cause,
        }
        with self._engine.begin() as connection:
            connection.execute(outbox.update().where(self._ours, outbox.c.id == notification.id).values(retry))
