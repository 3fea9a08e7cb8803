"""Delivering the outbox to a channel. It runs beside the notifier, which a slow receiver never holds up."""

import logging
import time
from contextlib import ExitStack

from tocsin.adapters import metrics
from tocsin.adapters.channels import Channel, DeliveryFailed, Webhook
from tocsin.adapters.mail import Email
from tocsin.adapters.sql import connect
from tocsin.config import EmailSettings, Settings
from tocsin.incidents.outbox import Notification, Outbox

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2
MAX_RETRY_AFTER_SECONDS = 3600


class Courier:
    is_ready = True

    def __init__(self, channel: str, settings: Settings, stack: ExitStack) -> None:
        engine = connect(settings.incidents)
        stack.callback(engine.dispose)
        self._name, own = channel, settings.channels[channel]
        self._channel: Channel = Email(own) if isinstance(own, EmailSettings) else Webhook(own)
        self._outbox = Outbox(engine, channel)
        self._paused_until = 0.0
        for outcome in ("delivered", "failed"):
            metrics.DELIVERIES.labels(self._name, outcome)

    def poll(self) -> Notification | None:
        metrics.OUTBOX.labels(self._name).set(self._outbox.pending())
        notification = (
            self._outbox.take(self._channel.longest_seconds + 1) if time.monotonic() >= self._paused_until else None
        )
        if notification is None:
            time.sleep(IDLE_SECONDS)
        return notification

    def process(self, notification: Notification | None) -> None:
        if notification is None:
            return
        try:
            self._channel.send(notification)
        except DeliveryFailed as failure:
            pause = min(failure.retry_after, MAX_RETRY_AFTER_SECONDS)
            self._paused_until = time.monotonic() + pause
            self._outbox.failed(notification, str(failure), pause)
            metrics.DELIVERIES.labels(self._name, "failed").inc()
            log.warning("delivery failed", extra={"notification": notification.id, "cause": str(failure)})
        else:
            self._outbox.delivered(notification)
            metrics.DELIVERIES.labels(self._name, "delivered").inc()
