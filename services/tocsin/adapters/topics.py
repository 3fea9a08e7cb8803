"""Tocsin's Kafka topics, and creating them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from kafka import KafkaAdminClient
from kafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from tocsin.client import connection_options
from tocsin.config import KafkaSettings
from tocsin.detectors.catalogue import VIEWS
from tocsin.detectors.contract import View
from tocsin.errors import Unavailable

_DAY_MS = 86_400_000


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    partitions: int


def keyed_topic(settings: KafkaSettings, view: View) -> str:
    return settings.topic(f"keyed.{view.name}")


class Topics:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        # Raw records may hold secrets, so they are kept briefly. Keyed events are what state is rebuilt from.
        self.plan = {
            settings.topic("raw"): 3,
            settings.topic("dead-letters"): 3,
            **{keyed_topic(settings, view): 7 for view in VIEWS},
            settings.topic("findings"): 30,
        }
        """Days of retention for each topic that is Tocsin's to create."""
        with self._reaching():
            self._admin = KafkaAdminClient(**connection_options(settings))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._admin.close()

    def find(self, names: Sequence[str]) -> dict[str, Topic]:
        """Those of the topics that exist."""
        with self._reaching():
            described = self._admin.describe_topics(list(names))
        found = {
            topic["name"]: Topic(topic["name"], str(topic["topic_id"]), len(topic["partitions"]))
            for topic in described
            if not topic["error_code"]
        }
        return {name: found[name] for name in names if name in found}

    def ensure(self, names: Sequence[str]) -> dict[str, Topic]:
        """Create those of Tocsin's own that are missing. Existing topics are left as they are."""
        found = self.find(names)
        if missing := [name for name in names if name not in found and name in self.plan]:
            self._create(missing)
            found = self.find(names)
        if absent := [name for name in names if name not in found]:
            raise Unavailable(f"the topic {absent[0]} does not exist, or this client may not see it")
        return found

    def _create(self, names: list[str]) -> None:
        layout = {
            "num_partitions": self._settings.partitions,
            "replication_factor": self._settings.replication_factor or -1,
        }
        wanted = {
            name: layout | {"configs": {"retention.ms": str(self.plan[name] * _DAY_MS), "cleanup.policy": "delete"}}
            for name in names
        }
        with self._reaching():
            for topic in self._admin.create_topics(wanted, raise_errors=False)["topics"]:
                if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
                    cause = topic["error_message"] or for_code(topic["error_code"]).__name__
                    raise Unavailable(f"cannot create the topic {topic['name']}: {cause}")
            self._admin.wait_for_topics(names, timeout_ms=self._settings.timeout_seconds * 1000)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (KafkaError, OSError) as error:
            servers = ",".join(self._settings.bootstrap_servers)
            raise Unavailable(f"Kafka at {servers} (kafka.bootstrap_servers) failed: {error}") from None
