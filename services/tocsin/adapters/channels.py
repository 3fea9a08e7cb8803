"""Channels: the ways in which an incident reaches people."""

import asyncio
import time
from email.utils import parsedate_to_datetime
from typing import Protocol

import aiohttp

from tocsin import __version__
from tocsin.config import WebhookSettings
from tocsin.incidents.outbox import Notification


class DeliveryFailed(Exception):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Channel(Protocol):
    longest_seconds: float
    """That `send` can take."""

    def send(self, notification: Notification) -> None:
        """Blocks until the receiver has taken it, or raises `DeliveryFailed`."""


def _retry_after(header: str) -> float:
    try:
        return int(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        self._url = str(settings.url.get_secret_value()) if settings.url else ""
        self.longest_seconds = settings.timeout_seconds
        self._timeout = aiohttp.ClientTimeout(total=settings.timeout_seconds)

    def send(self, notification: Notification) -> None:
        try:
            asyncio.run(self._post(notification))
        except (aiohttp.ClientError, TimeoutError) as error:
            # The error's own text may quote the URL, which often holds a token.
            raise DeliveryFailed(type(error).__name__) from None

    async def _post(self, notification: Notification) -> None:
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": notification.id,
            "User-Agent": f"tocsin/{__version__}",
        }
        async with (
            aiohttp.ClientSession(timeout=self._timeout, trust_env=True) as session,
            session.post(self._url, data=notification.body, headers=headers, allow_redirects=False) as reply,
        ):
            if not 200 <= reply.status < 300:
                raise DeliveryFailed(f"HTTP {reply.status}", _retry_after(reply.headers.get("Retry-After", "")))
