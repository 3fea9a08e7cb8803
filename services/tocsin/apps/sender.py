"""Publishing the records of files to a raw topic."""

from collections.abc import Sequence

from tocsin.adapters.kafka import Outgoing, Writer
from tocsin.adapters.topics import Topics
from tocsin.config import KafkaSettings


class Sender:
    def __init__(self, settings: KafkaSettings, topic: str | None) -> None:
        self.topic = topic or settings.topic("raw")
        self.sent = 0
        with Topics(settings) as topics:
            topics.ensure([self.topic])
        self._writer = Writer(settings, "send")

    def send(self, file_name: str, records: Sequence[bytes]) -> None:
        """The file's name is the key, so its lines stay in order and with their header."""
        key = file_name.encode(errors="replace")
        self._writer.write(Outgoing(self.topic, record, key=key) for record in records)
        self.sent += len(records)
