"""Publishing events to Tocsin from an application.

from tocsin.client import Flow, Producer

with Producer("localhost:9092") as producer:
    producer.send(Flow(time.time(), "10.0.0.5", "10.0.0.9", "tcp", dst_port=22, state="REJ"))
"""

from collections import deque
from typing import TYPE_CHECKING, Any, Self

import msgspec
from kafka import KafkaProducer
from kafka.errors import KafkaError

from tocsin.config import KafkaSettings, Settings
from tocsin.errors import Unavailable
from tocsin.events import Click, Event, Flow, Login, Vitals
from tocsin.formats.native import checked

if TYPE_CHECKING:
    from tocsin.node import Node

__all__ = ["Click", "Flow", "Login", "Node", "Producer", "Unavailable", "Vitals"]

MAX_UNACKNOWLEDGED = 20_000


def __getattr__(name: str) -> Any:
    """Only those who use a `Node` load gRPC."""
    if name != "Node":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tocsin.node import Node

    return Node


def connection_options(settings: KafkaSettings) -> dict[str, Any]:
    """For any of kafka-python's clients."""
    timeout_ms = int(settings.timeout_seconds * 1000)
    return {
        "bootstrap_servers": settings.bootstrap_servers,
        "client_id": "tocsin",
        "request_timeout_ms": timeout_ms,
        "bootstrap_timeout_ms": timeout_ms,
    }


class Producer:
    """Sends in the background. Only `flush`, or leaving the `with` block, shows that Kafka has the events.

    Without arguments it follows the `TOCSIN_*` variables. Methods raise `Unavailable` when Kafka cannot be
    reached or has not taken an earlier record.
    """

    def __init__(self, kafka: str | KafkaSettings | None = None, *, topic: str | None = None) -> None:
        if not isinstance(kafka, KafkaSettings):
            servers = {"bootstrap_servers": kafka.split(",")} if kafka else {}
            kafka = Settings.load().kafka.model_copy(update=servers)
        self.topic = topic or kafka.topic("raw")
        self._pending: deque[Any] = deque()
        options = connection_options(kafka)
        try:
            self._producer = KafkaProducer(
                **options,
                max_block_ms=options["request_timeout_ms"],
                delivery_timeout_ms=2 * options["request_timeout_ms"],
                allow_auto_create_topics=False,
                batch_size=262_144,
                linger_ms=5,
            )
        except KafkaError as error:
            raise Unavailable(f"Kafka at {','.join(kafka.bootstrap_servers)} failed: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, event: Event, *, key: str | None = None) -> None:
        """Raises ValueError, and sends nothing, for an event that the router would reject."""
        if key is None and isinstance(event, Vitals):
            key = str(event.patient)  # A patient's readings must stay in order.
        self.send_record(msgspec.json.encode(checked(event)), key=key)

    def send_record(self, record: bytes, *, key: str | None = None) -> None:
        """Send a log line as it is; those with one key keep their order. Blocks while Kafka is far behind."""
        try:
            self._pending.append(self._producer.send(self.topic, record, None if key is None else key.encode()))
        except KafkaError as error:
            raise Unavailable(f"cannot send to {self.topic} (has `tocsin topics` been run?): {error}") from None
        if len(self._pending) >= MAX_UNACKNOWLEDGED:
            self._confirm(MAX_UNACKNOWLEDGED // 2)

    def flush(self) -> None:
        """Blocks until Kafka has acknowledged all that was sent."""
        self._confirm(len(self._pending))

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self._producer.close(timeout=0)

    def _confirm(self, count: int) -> None:
        failures = []
        for _ in range(count):
            try:
                self._pending.popleft().get()
            except KafkaError as error:
                failures.append(error)
            except IndexError:
                break  # Another thread is confirming them.
        if failures:
            raise Unavailable(f"Kafka did not take {len(failures)} records for {self.topic}: {failures[0]}")
