"""Publishing to the raw topic for many callers at once, each of which waits only for its own records."""

import logging
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from tocsin.adapters import metrics
from tocsin.adapters.kafka import make_producer
from tocsin.adapters.topics import Topics
from tocsin.config import KafkaSettings
from tocsin.errors import Unavailable

log = logging.getLogger(__name__)

CHECK_SECONDS = 2
QUEUE_KIB = 262_144


class Publisher:
    """It starts without Kafka, creates the topic when it can, and recovers by itself."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings, self._topic = settings, settings.topic("raw")
        self._problem: str | None = None
        self._has_topic = self._has_failed = False
        self._producer = self._open()
        self._lock, self._stop = threading.Lock(), threading.Event()
        metrics.REACHABLE.labels("kafka").set_function(lambda: self.is_reachable)
        self._reporter = threading.Thread(target=self._report, name="deliveries")
        self._reporter.start()
        threading.Thread(target=self._watch, name="kafka", daemon=True).start()

    @property
    def is_reachable(self) -> bool:
        return self._has_topic and not self._problem

    def put(self, key: bytes, record: bytes) -> Future[None]:
        if self._problem:
            raise Unavailable(self._problem)
        delivered: Future[None] = Future()
        try:
            with self._lock:
                if self._stop.is_set():
                    raise Unavailable("the gateway is stopping")
                self._producer.produce(self._topic, record, key, on_delivery=partial(self._settle, delivered))
        except BufferError:
            raise Unavailable("Kafka is too far behind") from None
        except KafkaException as error:
            self._has_failed = True
            raise Unavailable(f"Kafka did not take a record: {error.args[0].str()}") from None
        return delivered

    def close(self) -> None:
        self._stop.set()
        self._reporter.join()

    def _open(self) -> Producer:
        return make_producer(self._settings, "gateway", {"linger.ms": 0, "queue.buffering.max.kbytes": QUEUE_KIB})

    def _settle(self, delivered: Future[None], error: KafkaError | None, _: object) -> None:
        if error:
            self._has_failed = True
            delivered.set_exception(Unavailable(f"Kafka did not take a record: {error.str()}"))
        else:
            delivered.set_result(None)

    def _report(self) -> None:
        while not self._stop.is_set():
            try:
                self._producer.poll(0.1)
            except KafkaException:
                self._has_failed = True
            if self._has_failed:
                # What was queued behind a failed record must not land without it.
                with self._lock:
                    self._abandon()
                    self._producer, self._has_failed = self._open(), False
        with self._lock:
            self._abandon()

    def _abandon(self) -> None:
        """Fails every record that is still unacknowledged, so that no caller waits for ever."""
        self._producer.purge()
        for _ in range(len(self._producer) + 1):
            with suppress(KafkaException):  # A fatal error is raised once, in place of the reports.
                if not self._producer.flush(0.1):
                    return
            self._producer.purge()

    def _watch(self) -> None:
        while not self._stop.is_set():
            try:
                with Topics(self._settings) as topics:
                    while not self._stop.is_set():
                        topics.ensure([self._topic])
                        self._has_topic, self._problem = True, None
                        self._stop.wait(CHECK_SECONDS)
            except Unavailable as error:
                if not self._problem:
                    log.warning("events are refused until Kafka answers", extra={"cause": str(error)})
                self._problem = str(error)
                self._stop.wait(CHECK_SECONDS / 4)
